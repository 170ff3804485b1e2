"""Test the scenes of the `joint` kind."""

import numpy as np
import pytest
from drawn import LINE, LINE_X, LINE_Y, create_pipeline, find_marks, find_text_overlaps
from plot_cases import COVARIANCE, MEAN, TWO, assert_draws
from scipy import stats
from workspace import get_summary

from powerpost.errors import PowerpostError
from powerpost.scene import Line


def test_joint_contours_are_the_highest_density_regions():
    main, top, side = create_pipeline(LINE, kind="joint").scenes[0].panels
    for ring, level in zip(find_marks(main, Line), (0.95, 0.5), strict=True):
        offsets = np.column_stack([ring.x, ring.y]) - MEAN
        distances = np.einsum("pi,ij,pj->p", offsets, np.linalg.inv(COVARIANCE), offsets)
        assert stats.chi2(2).cdf(distances) == pytest.approx(level, abs=0.01)
    assert_draws(find_marks(top, Line)[0], stats.norm(MEAN[0], COVARIANCE[0, 0] ** 0.5).pdf, 5e-3)
    (vertical,) = find_marks(side, Line)
    assert_draws(Line(vertical.y, vertical.x, None), stats.norm(MEAN[1], COVARIANCE[1, 1] ** 0.5).pdf, 5e-3)


@pytest.mark.parametrize("name", ["mu", "μ"])
def test_a_new_prior_keeps_its_parameters_axis(tmp_path, name):
    (path := tmp_path / "base.toml").write_text(
        'model.likelihood = "normal(mu, sigma)"\nmodel.prior = {mu = "normal(0, 5)", sigma = "halfnormal(3)"}'
    )
    base = {"extends": str(path), "data": {"values": [1, 2, 4]}}
    (main, *_) = create_pipeline(base, kind="joint", model={"prior": {name: "normal(0, 9)"}}).scenes[0].panels
    assert (main.x.label, main.y.label) == ("$μ$", "$σ$")
    curves = [{}, {"model": {"prior": {name: "normal(0, 9)"}}}]
    assert create_pipeline(base, kind="joint", power=1, curve=curves).check_figure() == []


def test_labels_reach_every_panel():
    labels = {"a": "Intercept", "b": "Slope", "x": "Dose", "data": "Gain"}
    scene = create_pipeline(LINE, kind="joint", show={"predictive": True}, axes={"labels": labels}).scenes[0]
    visible_labels = [axis.label for panel in scene.panels for axis in (panel.x, panel.y) if axis.visible]
    assert visible_labels == list(labels.values())


def test_a_funnel_fits_its_axes():
    main = create_pipeline(TWO, kind="joint", data={"values": [1.2, 1.3]}).scenes[0].panels[0]
    outline = find_marks(main, Line)[0]
    assert main.x.low < np.nanmin(outline.x) and np.nanmax(outline.x) < main.x.high
    assert np.nanmax(outline.y) < main.y.high


QUADRATIC = LINE | {
    "model": {"likelihood": "normal(a + b*x + c*x**2, 0.2)", "prior": dict.fromkeys("abc", "normal(0, 1)")}
}


def compute_enclosed_mass(ring, names):
    """Return the mass of the exact QUADRATIC posterior of `names` within the ellipse through each point."""
    design, indices = np.vander(LINE_X, 3, increasing=True), ["abc".index(name) for name in names]
    covariance = np.linalg.inv(np.eye(3) + design.T @ design / 0.04)
    offsets = np.column_stack([ring.x, ring.y]) - (covariance @ design.T @ LINE_Y / 0.04)[indices]
    return stats.chi2(2).cdf(
        np.vecdot(offsets @ np.linalg.inv(covariance[np.ix_(indices, indices)]), offsets)
    )


def test_a_corner_plot_has_every_pair_and_marginal():
    figure = create_pipeline(QUADRATIC, kind="joint")
    panels = {(panel.position.row, panel.position.column): panel for panel in figure.scenes[0].panels}
    assert sorted(panels) == [(row, column) for row in range(3) for column in range(row + 1)]
    for row, column in ((1, 0), (2, 0), (2, 1)):
        outer, inner = (
            compute_enclosed_mass(ring, ("abc"[column], "abc"[row]))
            for ring in find_marks(panels[row, column], Line)
        )
        assert outer == pytest.approx(0.95, abs=0.03) and inner == pytest.approx(0.5, abs=0.07)
    assert find_text_overlaps(figure, figure.scenes) == []


def test_parameter_selects_and_orders_the_pair():
    main, *_ = create_pipeline(QUADRATIC, kind="joint", parameter=["c", "a"]).scenes[0].panels
    assert (main.x.label, main.y.label) == ("$c$", "$a$")
    assert compute_enclosed_mass(find_marks(main, Line)[0], "ca") == pytest.approx(0.95, abs=0.03)


def test_regions_on_a_log_axis_are_those_of_the_logarithm():
    model = {"likelihood": "normal(a, s)", "prior": {"a": "normal(0, 1)", "s": "lognormal(0, 2)"}}
    main, *_ = create_pipeline(kind="joint", model=model, axes={"yscale": "log"}).scenes[0].panels
    ring = find_marks(main, Line)[0]
    assert stats.chi2(2).cdf(ring.x**2 + (np.log(ring.y) / 2) ** 2) == pytest.approx(0.95, abs=0.01)


def test_the_likelihood_panel_shows_only_the_newest_point():
    figure = create_pipeline(
        LINE,
        kind="joint",
        show={"likelihood": True},
        animate={"values": [0, 2.5]},
        axes={"x": [-1, 1], "y": [-1, 1]},
    )
    first, second = (
        [mark for mark in scene.panels[-1].marks if mark.layer == "likelihood"] for scene in figure.scenes
    )
    assert first == []
    is_inner = np.maximum(np.abs(second[0].x), np.abs(second[0].y)) < 0.999
    residuals = (LINE_Y[2] - second[0].x - second[0].y * LINE_X[2])[is_inner]
    assert np.exp(-0.5 * (residuals / 0.2) ** 2) == pytest.approx(0.02, rel=0.02)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, False),
        ({"equal_aspect": True}, True),
        ({"axes": {"x": [-1, 1], "y": [-1, 1]}}, True),
        (
            {
                "model": {"likelihood": "normal(m[g], 1)", "prior": {"m": "normal(0, 5)"}},
                "data": {"values": [1, 2, 4], "covariates": {"g": ["u", "u", "v"]}},
            },
            True,
        ),
    ],
)
def test_equal_aspect_where_units_agree(keys, expected):
    assert create_pipeline(LINE, keys, kind="joint").scenes[0].panels[0].equal_aspect == expected


def test_the_trail_repeats_earlier_outlines():
    first, second = create_pipeline(
        LINE, kind="joint", show={"trail": True}, animate={"values": [2, 9]}
    ).scenes
    (trail,) = (mark for mark in second.panels[0].marks if mark.layer == "trail")
    assert trail.x.tolist() == find_marks(first.panels[0], Line)[0].x.tolist()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (LINE | {"parameter": "a"}, "needs two parameters or more, and has 1"),
        (QUADRATIC | {"show": {"likelihood": True}}, r"show\.likelihood: this needs a two-parameter model"),
        (LINE | {"show": {"trail": True}}, r"show\.trail"),
        (
            LINE | {"curve": [{}, {"model": {"likelihood": "normal(a*x, 1)"}}]},
            "not every model has all of a, b",
        ),
    ],
)
def test_what_cannot_be_drawn_is_explained(keys, message):
    with pytest.raises(PowerpostError, match=message):
        create_pipeline(keys, kind="joint").check_figure()


def test_a_trail_does_not_prevent_a_summary_of_the_last_step(tmp_path):
    spec = 'kind = "joint"\nshow.trail = true\nanimate.frames = 3\ndata.values = [1, 2, 4]\n[model]\n'
    spec += 'likelihood = "normal(a, b)"\nprior = {a = "normal(0, 1)", b = "halfnormal(1)"}'
    assert get_summary(spec, tmp_path / "joint.toml")["joint"]["levels"] == [0.95, 0.5]


def test_a_spike_in_one_frame_does_not_flatten_the_other_marginals():
    values = [0.1451, 0.1437, *np.random.default_rng(0).normal(size=38)]
    for scene in create_pipeline(TWO, kind="joint", data={"values": values}, animate={"frames": 40}).scenes:
        _, top, side = scene.panels
        assert find_marks(top, Line)[0].y.max() > top.y.high / 4
        assert find_marks(side, Line)[0].x.max() > side.x.high / 4
