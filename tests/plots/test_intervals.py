"""Test the scenes of the `intervals` kind."""

import numpy as np
import pytest
from drawn import NORMAL, create_pipeline
from matplotlib.path import Path
from plot_cases import GAMMA, X, find_layer, solve_conjugate
from scipy import integrate, stats

from powerpost.errors import PowerpostError
from powerpost.scene import Label

WIDTH = {
    "model": {"likelihood": "normal(mu, 1)", "prior": {"mu": "normal(0, width)"}},
    "constants": {"width": 2},
    "along": "width",
}


def create_normal_posterior(prior_precision):
    return stats.norm(X.sum() / (5 + prior_precision), (5 + prior_precision) ** -0.5)


@pytest.mark.parametrize(
    ("keys", "create_posterior"),
    [
        ({"along": "n"}, solve_conjugate),
        ({"along": "power"}, lambda power: solve_conjugate(power=power)),
        ({"along": "power", "temper": "prior"}, create_normal_posterior),
        (WIDTH, lambda width: create_normal_posterior(width**-2)),
    ],
    ids=["n", "power", "prior power", "constant"],
)
def test_median_and_band_match_closed_form(keys, create_posterior):
    [panel] = create_pipeline(NORMAL, keys, kind="intervals").scenes[0].panels
    [median], [band] = find_layer(panel, "posterior"), find_layer(panel, "interval")
    assert median.y == pytest.approx([create_posterior(x).median() for x in median.x], abs=1e-5)
    assert band.y[: len(median.x)] == pytest.approx(
        [create_posterior(x).ppf(0.025) for x in median.x], abs=1e-5
    )


def test_shaded_area_is_log_evidence():
    [panel] = (
        create_pipeline(NORMAL, kind="intervals", along="power", quantity="log_likelihood").scenes[0].panels
    )
    [line] = find_layer(panel, "posterior")
    expected = stats.multivariate_normal(cov=np.eye(5) + 1).logpdf(X)
    assert integrate.simpson(line.y, x=line.x) == pytest.approx(expected, rel=1e-4)
    assert f"{-expected:.3f}" in find_layer(panel, "area", Label)[0].text


def test_log_evidence_along_prior_width_with_point_hypothesis():
    curves = [{"model": {"likelihood": "normal(0, 1)"}}, {"model": WIDTH["model"]}]
    figure = create_pipeline(NORMAL, WIDTH, model={}, kind="intervals", quantity="log_evidence", curve=curves)
    null, alternative = find_layer(figure.scenes[0].panels[0], "posterior")
    expected = [stats.multivariate_normal(cov=np.eye(5) + width**2).logpdf(X) for width in alternative.x]
    assert alternative.y == pytest.approx(expected, abs=1e-4)
    assert null.y == pytest.approx(stats.norm.logpdf(X).sum())


@pytest.mark.parametrize(
    ("likelihood", "priors", "keys"),
    [
        (
            "normal(m, s)",
            {"m": "normal(0, 1)", "s": "halfnormal(2.5)"},
            {"temper": "prior", "power": [0.8, 1, 1.25]},
        ),
        ("student_t(2, m, 0.1)", {"m": "normal(0, 0.3)"}, {"power": [0.5, 3]}),
    ],
    ids=["prior", "likelihood"],
)
def test_medians_that_jump_along_power_stay_in_view(likelihood, priors, keys):
    model, data = {"likelihood": likelihood, "prior": priors}, {"simulate": "normal(10, 1)", "n": 25}
    figure = create_pipeline(
        keys, kind="intervals", along="power", model=model, data=data, show={"truth": False}
    )
    for panel in figure.scenes[0].panels:
        [median] = find_layer(panel, "posterior")
        assert panel.y.low < median.y.min() < median.y.max() < panel.y.high
        assert all(panel.x.low <= dot.x[0] <= panel.x.high for dot in find_layer(panel, "marked"))


def test_band_cut_by_axis_is_marked():
    model = {"likelihood": "normal(mu, 1)", "prior": {"mu": "normal(0, 100)"}}
    [panel] = create_pipeline(NORMAL, kind="intervals", model=model).scenes[0].panels
    assert {(note.side, note.text[2:]) for note in find_layer(panel, "cut")} == {
        ("top", "to 196"),
        ("bottom", "to −196"),
    }


def test_rule_legend_holds_along_whole_curve():
    x = np.random.default_rng(0).gamma(3, 0.5, 20)
    [scene] = create_pipeline(GAMMA, kind="intervals", power="calibrated", data={"values": x.tolist()}).scenes
    powers = [x[:size].mean() ** 2 / x[:size].var() for size in range(5, 21)]
    [entry] = [entry for entry in scene.legend if entry.layer == "posterior"]
    assert (
        entry.text == f"Calibrated, γ from {min(powers):.2g} to {max(powers):.2g} (not applied up to n = 4)"
    )


def test_highest_density_band_has_piece_for_each_mode():
    model = {"likelihood": "cauchy(m, 1)", "prior": {"m": "normal(0, 100)"}}
    figure = create_pipeline(kind="intervals", interval="hdi", model=model, data={"values": [-20, 20] * 3})
    [band] = find_layer(figure.scenes[0].panels[0], "interval")
    vertices = np.column_stack([band.x, band.y])
    rings = [
        Path(ring[~np.isnan(ring[:, 0])]) for ring in np.split(vertices, np.flatnonzero(np.isnan(band.x)))
    ]
    assert [any(ring.contains_point((4, y)) for ring in rings) for y in (-20, 0, 20)] == [True, False, True]


def test_truth_follows_constant_of_process():
    data = {"simulate": "normal(2*shift, 1)", "n": 5}
    figure = create_pipeline(
        NORMAL, kind="intervals", data=data, constants={"shift": 1}, along="shift", axes={"x": [-1, 1]}
    )
    [truth] = find_layer(figure.scenes[0].panels[0], "truth")
    assert truth.y == pytest.approx(2 * truth.x, abs=1e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"along": "widht"}, "did you mean `width`"),
        ({"constants": {"width": 2, "c": 0}, "along": "c"}, "`c` is 0, which sets no range"),
        ({"along": "power", "quantity": "log_evidence"}, "compares models at one power"),
    ],
)
def test_invalid_axis_is_refused(keys, message):
    with pytest.raises(PowerpostError, match=message):
        create_pipeline(NORMAL, WIDTH, keys, kind="intervals").build_summary()


def test_facet_heading_of_rule_holds_along_whole_curve():
    keys = {"power": [1, "coarsened(alpha=5)"], "panels": {"facet": "curve"}}
    panels = create_pipeline(NORMAL, keys, kind="intervals").scenes[0].panels
    assert panels[1].heading == "Coarsened, γ from 0.5 to 1"
