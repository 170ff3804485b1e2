"""Test the scenes of the `posterior` kind."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from drawn import MISSPECIFIED, NORMAL, create_pipeline, find_text_overlaps
from plot_cases import COIN, TWO, X, assert_draws, find_layer, solve_conjugate
from scipy import stats

from powerpost.errors import PowerpostError
from powerpost.scene import Area, Bracket, Callout, EdgeNote, Line, Rug, Rule

CASES = json.loads((Path(__file__).parents[1] / "reference" / "posteriors.json").read_bytes())
GLOBE = COIN | {"data": {"values": [1, 0, 1, 1, 1, 0, 1, 0, 1]}}
HEAVY_TAIL = {
    "model": {"likelihood": "normal(0, sqrt(v))", "prior": {"v": "inverse_gamma(shape=0.5, scale=1)"}},
    "data": {"values": [1.0]},
}


def build_panel(*tables, **keys):
    (panel,) = create_pipeline(*tables, **keys).scenes[0].panels
    return panel


def build_binomial(trials, successes, prior):
    model = {"likelihood": f"binomial({trials}, p)", "prior": {"p": prior}}
    return {"model": model, "data": {"values": [successes]}}


def get_line(panel, layer, series=None):
    (line,) = find_layer(panel, layer, Line, series)
    return line


def test_posterior_with_prior_interval_and_rug():
    panel = build_panel(NORMAL, power=[1, 0.5])
    standard, tempered = (get_line(panel, "posterior", series) for series in ("curve-1", "curve-2"))
    assert_draws(get_line(panel, "prior"), stats.norm.pdf)
    assert_draws(standard, solve_conjugate().pdf)
    assert_draws(tempered, solve_conjugate(power=0.5).pdf)
    assert (standard.style.color, tempered.style.color) == ("ink", "red")
    areas = [np.trapezoid(area.y, area.x) for area in find_layer(panel, "interval")]
    assert areas == pytest.approx([0.95, 0.95], abs=2e-3)
    assert find_layer(panel, "data")[0].x.tolist() == X.tolist()


def test_frames_between_observations_are_exact_posteriors():
    sizes = [0, 0.25, 1, 2.5, 5]
    for size, scene in zip(sizes, create_pipeline(NORMAL, animate={"values": sizes}).scenes, strict=True):
        assert_draws(get_line(scene.panels[0], "posterior"), solve_conjugate(size).pdf)


def test_panels_with_a_trail_and_the_likelihood():
    panels = (
        create_pipeline(NORMAL, panels={"vary": "n"}, show={"trail": True, "likelihood": True})
        .scenes[0]
        .panels
    )
    assert [panel.heading for panel in panels] == [f"n = {size}" for size in range(1, 6)]
    trail, prior, likelihood = (get_line(panels[3], layer) for layer in ("trail", "prior", "likelihood"))
    assert trail.style.dash != prior.style.dash
    assert_draws(trail, solve_conjugate(3).pdf)
    height = solve_conjugate(4).pdf(solve_conjugate(4).mean())
    assert_draws(likelihood, lambda x: height * np.exp(-2 * (x - X[:4].mean()) ** 2))


def test_likelihood_covers_its_own_domain_beyond_the_priors_support():
    panel = build_panel(build_binomial(9, 3, "uniform(0.5, 1)"), show={"likelihood": True})
    line, height = get_line(panel, "likelihood"), stats.beta(4, 7).pdf(0.5) / stats.beta(4, 7).sf(0.5)
    assert panel.x.low < 0.05
    assert_draws(line, lambda p: height * (3 * p) ** 3 * (1.5 * (1 - p)) ** 6, 5e-3)
    assert panel.marks.index(line) > panel.marks.index(get_line(panel, "posterior"))


def test_likelihood_is_zero_where_its_arguments_are_invalid():
    spec = build_binomial(4, 4, "uniform(0.2, 0.6)")
    line = get_line(build_panel(spec, show={"likelihood": True}, axes={"x": [-1, 2]}), "likelihood")
    assert line.x[line.y.argmax()] == pytest.approx(1)
    assert not line.y[(line.x < 0) | (line.x > 1)].any()


def test_likelihood_peak_is_in_view_and_its_height_ignores_the_limits():
    spec = build_binomial(20, 17, "beta(100, 100)") | {"show": {"likelihood": True}}
    whole, cropped = build_panel(spec), build_panel(spec, axes={"x": [0.4, 0.7]})
    line, tail = get_line(whole, "likelihood"), get_line(cropped, "likelihood")
    assert line.x[line.y.argmax()] == pytest.approx(0.85) and whole.x.high > 0.9
    assert tail.y == pytest.approx(np.interp(tail.x, line.x, line.y), abs=0.01)
    assert [note.text for note in find_layer(cropped, "likelihood", EdgeNote)] == [
        "likelihood peaks at 0.85 ▸"
    ]


def test_an_interval_end_is_in_view_or_marked():
    upper = stats.invgamma(1, scale=1.5).ppf(0.975)
    assert build_panel(HEAVY_TAIL).x.high > upper
    (note,) = find_layer(build_panel(HEAVY_TAIL, axes={"x": [0, 10]}), "interval", EdgeNote)
    assert (note.side, note.text) == ("right", f"95% interval extends to {upper:.1f} ▸")


def test_a_cut_peak_median_and_true_value_are_marked():
    panel = build_panel(MISSPECIFIED, axes={"x": [1, 2], "y": [0, 1]}, show={"interval": False})
    assert [note.side for note in find_layer(panel, "posterior", EdgeNote)] == ["left", "top"]
    assert [note.text for note in find_layer(panel, "truth")] == ["◂ $λ$* = 2/3"]


def test_hdi_has_a_piece_for_each_mode():
    model = {"likelihood": "cauchy(mu, 1)", "prior": {"mu": "normal(0, 10)"}}
    show = {"bounds": True}
    (scene,) = create_pipeline(
        model=model, data={"values": [-6, 6]}, interval="hdi", level=0.6, show=show
    ).scenes
    left, right = find_layer(scene.panels[0], "interval", Area)
    assert left.x.max() == pytest.approx(-right.x.min(), abs=1e-2) and left.x.max() < 0
    assert 2 * np.trapezoid(left.y, left.x) == pytest.approx(0.6, abs=3e-3)
    assert len(find_layer(scene.panels[0], "bounds", Bracket)) == 2
    assert [entry.text for entry in scene.legend if entry.layer == "interval"] == ["60% HDI"]


def test_point_estimates_are_labelled():
    panel = build_panel(GLOBE, show={"mode": True, "median": True, "mean": True})
    positions = [find_layer(panel, layer, Callout)[0].x for layer in ("mode", "median", "mean")]
    assert positions == pytest.approx([2 / 3, stats.beta(7, 4).median(), 7 / 11], abs=1e-4)


@pytest.mark.parametrize("power", [1, 0.5])
def test_laplace_approximation_of_a_beta(power):
    line = get_line(build_panel(GLOBE, power=power, show={"laplace": True}), "laplace")
    assert_draws(line, stats.norm(2 / 3, np.sqrt(2 / 9 / (9 * power))).pdf)


def test_laplace_approximation_is_exact_for_a_linear_model_and_its_derived_sum():
    x, y = np.array([0.0, 1, 2, 3]), np.array([0.1, 0.9, 2.3, 2.8])
    model = {"likelihood": "normal(a + b*x, 1)", "prior": {"a": "normal(0, 1)", "b": "normal(0, 1)"}}
    data = {"values": y.tolist(), "covariates": {"x": x.tolist()}}
    panel = build_panel(model=model, data=data, derived={"c": "a + b"}, parameter="c", show={"laplace": True})
    design = np.column_stack([np.ones(4), x])
    covariance = np.linalg.inv(np.eye(2) + design.T @ design)
    expected = stats.norm((covariance @ design.T @ y).sum(), covariance.sum() ** 0.5)
    assert_draws(get_line(panel, "laplace"), expected.pdf)
    assert_draws(get_line(panel, "posterior"), expected.pdf, 5e-3)
    assert_draws(get_line(panel, "prior"), stats.norm(0, 2**0.5).pdf, 5e-3)


def test_laplace_approximation_needs_an_interior_mode():
    with pytest.raises(PowerpostError, match=r"show\.laplace.*no smooth mode"):
        create_pipeline(build_binomial(5, 5, "beta(1, 1)"), show={"laplace": True}).check_figure()


def test_a_dependent_prior_is_drawn_as_its_marginal():
    model = {"likelihood": "normal(theta, 1)", "prior": {"theta": "normal(mu, 1)", "mu": "normal(0, 2)"}}
    panel = build_panel(model=model, data={"values": [1.0]}, parameter="theta")
    assert_draws(get_line(panel, "prior"), stats.norm(0, 5**0.5).pdf, 5e-3)


def test_a_swept_constant_changes_the_prior_and_the_posterior():
    model = NORMAL["model"] | {"prior": {"mu": "normal(0, s)"}}
    steps = {"vary": "s", "values": [0.5, 2]}
    panels = create_pipeline(NORMAL, model=model, constants={"s": 1}, panels=steps).scenes[0].panels
    for sd, panel in zip(steps["values"], panels, strict=True):
        precision = 5 + sd**-2
        assert_draws(get_line(panel, "prior"), stats.norm(0, sd).pdf)
        assert_draws(get_line(panel, "posterior"), stats.norm(X.sum() / precision, precision**-0.5).pdf)


def test_tempering_the_prior_leaves_the_likelihood_whole():
    panel = build_panel(NORMAL, temper="prior", power=0.25, show={"likelihood": True})
    expected = stats.norm(X.sum() / 5.25, 5.25**-0.5)
    assert_draws(get_line(panel, "posterior"), expected.pdf)
    height = expected.pdf(expected.mean())
    assert_draws(get_line(panel, "likelihood"), lambda x: height * np.exp(-2.5 * (x - X.mean()) ** 2))


def test_a_log_axis_shows_the_density_of_the_logarithm():
    panel = build_panel(HEAVY_TAIL, axes={"xscale": "log"})
    assert panel.x.scale == "log"
    for layer, exact in (("posterior", stats.invgamma(1, scale=1.5)), ("prior", stats.invgamma(0.5))):
        line = get_line(panel, layer)
        logarithm = Line(np.log10(line.x), line.y, line.style)
        assert_draws(logarithm, lambda z, exact=exact: exact.pdf(10**z) * 10**z * np.log(10), 3e-3)
    (area,) = find_layer(panel, "interval")
    assert np.trapezoid(area.y, np.log10(area.x)) == pytest.approx(0.95, abs=2e-3)


def test_a_log_axis_keeps_a_jump_vertical():
    model = {"likelihood": "uniform(0, t)", "prior": {"t": "halfnormal(5)"}}
    line = get_line(build_panel(model=model, data={"values": [1, 2]}, axes={"xscale": "log"}), "posterior")
    assert np.trapezoid(line.y, np.log10(line.x)) == pytest.approx(1, abs=2e-3)


def test_a_log_axis_applies_only_to_positive_variables():
    panels = (
        create_pipeline(NORMAL | TWO, axes={"xscale": "log", "limits": {"sigma": [0.1, 10]}}).scenes[0].panels
    )
    assert [panel.x.scale for panel in panels] == ["linear", "log"]
    assert (panels[1].x.low, panels[1].x.high) == (0.1, 10)
    with pytest.raises(PowerpostError, match=r"axes\.xscale.*can be logarithmic"):
        create_pipeline(NORMAL, axes={"xscale": "log"}).check_figure()
    with pytest.raises(PowerpostError, match=r"axes\.x.*lower limit is 0"):
        create_pipeline(HEAVY_TAIL, axes={"xscale": "log", "x": [0, 5]}).check_figure()


def test_many_marginals_wrap_into_a_grid():
    derived = {f"d{power}": f"p^{power}" for power in range(2, 7)}
    figure = create_pipeline(GLOBE, derived=derived)
    positions = {(panel.position.row, panel.position.column) for panel in figure.scenes[0].panels}
    assert positions == set(itertools.product(range(2), range(3)))


def test_a_derived_quantity_has_a_true_value():
    data = {"simulate": "normal(3, 2)", "n": 20}
    panel = build_panel(TWO, data=data, derived={"ratio": "mu/sigma"}, parameter="ratio")
    (rule,) = find_layer(panel, "truth", Rule)
    assert (rule.at, rule.label) == (pytest.approx(1.5, rel=1e-5), "true ratio = 1.5")


def test_prior_and_likelihood_can_be_filled():
    panel = build_panel(GLOBE, show={"prior": {"fill": True}, "likelihood": {"fill": True}})
    (prior,), (likelihood,) = (find_layer(panel, layer, Area) for layer in ("prior", "likelihood"))
    assert np.trapezoid(prior.y, prior.x) == pytest.approx(1, abs=1e-3)
    assert np.trapezoid(likelihood.y, likelihood.x) == pytest.approx(1, abs=3e-3)


def test_outcomes_arrive_with_a_running_count():
    scenes = create_pipeline(
        GLOBE, animate={"values": [0, 2.5, 9]}, show={"outcomes": {"names": ["L", "W"]}}
    ).scenes
    strips = [scene.panels[0].strip for scene in scenes]
    assert ["".join(text for text, _ in strip.outcomes) for strip in strips] == ["", "WLW", "WLWWWLWLW"]
    assert strips[-1].summary == "6 W, 3 L"
    binomial = build_binomial(10, 0, "beta(1, 1)") | {"data": {"values": [3, 5]}}
    assert create_pipeline(binomial, panels={"vary": "n"}).scenes[0].panels[1].strip.summary == "8 of 20"
    assert build_panel(GLOBE).strip is None
    with pytest.raises(PowerpostError, match="binary or count data"):
        create_pipeline(NORMAL, show={"outcomes": True}).check_figure()


def test_a_following_axis_holds_every_peak_and_never_jumps():
    scenes = create_pipeline(MISSPECIFIED, animate={"frames": 100}).scenes
    tops = np.array([scene.panels[0].y.high for scene in scenes])
    peaks = np.array([get_line(scene.panels[0], "posterior").y.max() for scene in scenes])
    assert (peaks < tops).all() and (peaks > 0.4 * tops).all()
    assert np.abs(np.diff(np.log(tops))).max() < 0.08
    assert find_layer(scenes[0].panels[0], "truth", Rule)[0].label == "$λ$* = 2/3"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_hard_posteriors_fill_their_axes(case):
    model = {"likelihood": case["likelihood"], "prior": {case["parameter"]: case["prior"]}}
    data = {"data": {"values": np.tile(case["data"], case["repeat"])}} if case["data"] else {}
    figure = create_pipeline(data, model=model, power=case["power"])
    (panel,), (low, high) = figure.scenes[0].panels, case["expected"]["interval"]
    line = get_line(panel, "posterior")
    assert panel.x.low <= case["expected"]["median"] <= panel.x.high
    assert (min(high, panel.x.high) - max(low, panel.x.low)) / (panel.x.high - panel.x.low) > 0.18
    assert line.y.max() > 0.5 * panel.y.high
    assert 0.88 < np.trapezoid(line.y, line.x) < 1.02
    assert find_text_overlaps(figure, figure.scenes) == []


def test_an_outlier_is_counted_and_a_huge_rug_is_thinned():
    model = {"likelihood": "student_t(3, mu, 1)", "prior": {"mu": "normal(0, 1)"}}
    panel = build_panel(model=model, data={"values": [*X.tolist(), 1e6]})
    assert panel.x.high < 10
    assert [note.text for note in find_layer(panel, "data", EdgeNote)] == ["1 point ▸"]
    crowded = build_panel(NORMAL, data={"simulate": "normal(0, 1)", "n": 1_000_000}, show={"data": True})
    assert len(find_layer(crowded, "data", Rug)[0].x) in range(110, 190)


def test_a_crowded_rug_does_not_flicker():
    data = {"simulate": "normal(0, 1)", "n": 200}
    scenes = create_pipeline(NORMAL, data=data, animate={"values": list(range(148, 200))}).scenes
    ticks = [set(find_layer(scene.panels[0], "data", Rug)[0].x) for scene in scenes]
    assert max(len(before ^ after) for before, after in itertools.pairwise(ticks)) <= 5


def test_imported_draws_need_no_model_or_data(tmp_path):
    draws = np.random.default_rng(0).normal(2, 0.5, 4000)
    np.savetxt(tmp_path / "draws.csv", draws, header="mu", comments="")
    spec = {"draws": {"file": str(tmp_path / "draws.csv")}}
    figure = create_pipeline(spec, interval="hdi", annotation=[{"x": 2}])
    (scene,) = figure.scenes
    assert [entry.layer for entry in scene.legend] == ["posterior", "interval"]
    assert_draws(get_line(scene.panels[0], "posterior"), stats.norm(2, 0.5).pdf, 0.06)
    assert len(find_layer(scene.panels[0], "interval", Area)) == 1
    (fields,) = figure.build_summary()["annotations"]
    assert fields["below"] == pytest.approx([np.mean(draws < 2)], abs=0.01)
    assert fields["bayes_factor"] == [None]
    for part in ("prior", "likelihood", "laplace"):
        with pytest.raises(PowerpostError, match=rf"show\.{part}: imported draws"):
            create_pipeline(spec, show={part: True}).check_figure()


@pytest.mark.parametrize(
    ("failure", "success", "symbols", "summary"),
    [
        ("Ill", "Cured", ["C", "I", "C"], "2 Cured, 1 Ill"),
        ("Sank", "Swam", ["Sw", "Sa", "Sw"], "2 Swam, 1 Sank"),
        ("Outcome: none", "Outcome: cure", ["1", "0", "1"], "2 of 3"),
    ],
)
def test_text_outcomes_keep_their_labels(failure, success, symbols, summary):
    spec = GLOBE | {"data": {"values": [success, failure, success], "success": success}}
    strip = create_pipeline(spec, show={"outcomes": True}).scenes[0].panels[0].strip
    assert ([text for text, _ in strip.outcomes], strip.summary) == (symbols, summary)


def test_limits_that_no_axis_uses_are_refused():
    with pytest.raises(PowerpostError, match="takes limits for `sigma`"):
        create_pipeline(NORMAL | TWO, parameter="mu", axes={"limits": {"sigma": [0, 3]}}).check_figure()


def test_a_distant_likelihood_is_shown_on_both_sides_of_its_peak():
    model = {"likelihood": "normal(m, 1)", "prior": {"m": "normal(0, 0.1)"}}
    panel = build_panel({"model": model, "data": {"values": [5, 6, 4]}, "show": {"likelihood": True}})
    assert panel.x.high > 5 + 2 / np.sqrt(3)


def test_each_curve_has_its_own_sort_of_interval():
    curves = [{"label": "Central"}, {"label": "HDI", "interval": "hdi"}]
    spec = build_binomial(3, 3, "beta(1, 1)") | {"level": 0.5, "curve": curves}
    (scene,) = create_pipeline(spec, panels={"facet": "curve"}).scenes
    areas = [find_layer(panel, "interval", Area)[0] for panel in scene.panels]
    ends = np.array([(min(area.x), max(area.x)) for area in areas])
    assert ends == pytest.approx(stats.beta(4, 1).ppf([[0.25, 0.75], [0.5, 1]]), abs=1e-3)
    assert [entry.text for entry in scene.legend if entry.layer == "interval"] == ["50% interval"]
    with pytest.raises(PowerpostError, match="one sort of interval"):
        create_pipeline(spec, kind="intervals").check_figure()
