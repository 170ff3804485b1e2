"""Test regressions in the `predictive` kind: their points, limits, covariates and groups."""

import numpy as np
import pytest
from drawn import LINE, LINE_X, LINE_Y, create_pipeline
from scipy import special, stats

from powerpost.errors import PowerpostError
from powerpost.scene import Area, EdgeNote, Line, Points


def build_figure(likelihood, y, names="b", covariates=None, **keys):
    model = {"likelihood": likelihood, "prior": dict.fromkeys(names, "normal(0, 100)")}
    data = {"values": np.array(y, float), "covariates": covariates}
    return create_pipeline(kind="predictive", model=model, data=data, **keys)


def build_panel(likelihood, x, y, names="b", **keys):
    return build_figure(likelihood, y, names, {"x": np.array(x, float)}, **keys).scenes[0].panels[0]


def find_layer(panel, mark_type, layer):
    return [mark for mark in panel.marks if isinstance(mark, mark_type) and mark.layer == layer]


def get_line(panel):
    (line,) = find_layer(panel, Line, "predictive")
    return line


def test_sampled_lines_move_continuously():
    scenes = create_pipeline(LINE, kind="predictive", animate={"range": [5, 6], "frames": 11}).scenes
    lines = np.array([[line.y for line in find_layer(scene.panels[0], Line, "lines")] for scene in scenes])
    assert np.abs(np.diff(lines, axis=0)).max() < 0.25 * np.ptp(lines[-1], axis=0).max()


@pytest.mark.parametrize("count", [0, 3, 50])
def test_lines_sets_the_number_of_sampled_lines(count):
    (panel,) = create_pipeline(LINE, kind="predictive", lines=count).scenes[0].panels
    assert len(find_layer(panel, Line, "lines")) == count


def test_a_sharply_bent_line_is_accurate():
    x = np.linspace(0.3, 20, 40)
    line = get_line(build_panel("normal(b/x, 1)", x, 10 / x))
    assert (line.x[0], line.x[-1]) == (0.3, 20)
    assert line.y == pytest.approx(10 / line.x, abs=0.1)


@pytest.mark.parametrize("likelihood", ["normal(b*x, 0.1*x)", "normal(b*log(x), 1)", "normal(b*sqrt(x), 1)"])
@pytest.mark.parametrize("axes", [{}, {"x": [-5, 15]}])
def test_a_line_spans_the_data_within_the_models_domain(likelihood, axes):
    line = get_line(build_panel(likelihood, [0.2, 1, 5, 10], [0.2, 1, 5, 10], axes=axes))
    assert 0 < line.x[0] <= 0.2 and line.x[-1] >= 10
    assert np.isfinite(line.y).all()


def test_a_symmetric_prior_has_a_level_median_line_and_a_visible_band():
    panel = build_panel("normal(a + b*x, 1)", [0, 4], [0, 3], "ab", power=0)
    assert np.abs(get_line(panel).y).max() < 0.01
    (band,) = find_layer(panel, Area, "interval")
    assert panel.y.low < band.y.min() and band.y.max() < panel.y.high


def test_a_prior_predictive_holds_its_bands_and_mentions_no_data():
    (scene,) = create_pipeline(LINE, kind="predictive", data=LINE["data"] | {"n": 0}).scenes
    (panel,) = scene.panels
    (band,) = find_layer(panel, Area, "noise")
    assert panel.x.low < -1 and panel.x.high > 1
    assert panel.y.low < band.y.min() < -1.96 * 2**0.5 and band.y.max() < panel.y.high
    assert scene.title == "The prior predictive"
    assert "data" not in [entry.layer for entry in scene.legend]


def test_a_band_that_fills_the_panel_is_marked_as_cut():
    figure = build_figure("normal(a + b*x, 0.2)", LINE_Y, "ab", {"x": LINE_X}, panels={"values": [0, 9]})
    assert [len(find_layer(panel, EdgeNote, "cut-top")) for panel in figure.scenes[0].panels] == [1, 0]


def test_an_outlier_does_not_flatten_a_regression():
    panel = build_panel("student_t(3, b*x, 0.3)", range(1, 10), [*range(1, 9), 9999])
    assert panel.y.high < 15
    assert [note.text for note in find_layer(panel, EdgeNote, "data")] == ["▴ 1 point"]


@pytest.mark.parametrize("period", [2, 3, 4, 12, 13, 21])
def test_thinning_keeps_each_periodic_group_in_proportion(period):
    x = np.arange(1500 * period) % period
    panel = build_panel("normal(b*x, 1)", x, x + np.random.default_rng(0).normal(size=len(x)))
    (points,) = find_layer(panel, Points, "data")
    assert len(points.x) < 1800
    assert stats.chisquare(np.bincount(points.x.astype(int), minlength=period)).pvalue > 0.001


def test_thinning_keeps_a_rare_group_and_every_early_point():
    x = np.zeros(50_000)
    x[31_417] = 1
    y = x + np.random.default_rng(0).normal(size=len(x))
    early, late = build_figure("normal(b*x, 1)", y, "b", {"x": x}, animate={"values": [20, len(x)]}).scenes
    assert find_layer(early.panels[0], Points, "data")[0].y.tolist() == y[:20].tolist()
    assert 1 in find_layer(late.panels[0], Points, "data")[0].x
    assert [scene.legend[-1].text for scene in (early, late)] == ["Data", "Data (a sample)"]


def test_the_newest_point_is_marked():
    scenes = create_pipeline(LINE, kind="predictive", animate={"values": [0, 2.5, 3, 4]}).scenes
    rings = [
        [(*ring.x, *ring.y) for ring in find_layer(scene.panels[0], Points, "newest")] for scene in scenes
    ]
    assert rings == [[], *([(LINE_X[row], LINE_Y[row])] for row in (2, 2, 3))]


def test_a_dose_response_shows_proportions():
    model = LINE["model"] | {"likelihood": "binomial(trials, logistic(a + b*dose))"}
    data = {"values": [50, 1000, 731], "covariates": {"dose": [0, 0, 1], "trials": [100, 2000, 1000]}}
    (panel,) = create_pipeline(kind="predictive", model=model, data=data).scenes[0].panels
    assert find_layer(panel, Points, "data")[0].y.tolist() == [0.5, 0.5, 0.731]
    line = get_line(panel)
    assert line.y == pytest.approx(special.expit(line.x), abs=0.003)


def test_a_line_that_coincides_with_another_is_dashed():
    (panel,) = create_pipeline(LINE, kind="predictive", power=[1, 0.8]).scenes[0].panels
    assert [line.style.dash for line in find_layer(panel, Line, "predictive")] == ["solid", "dashed"]


def test_log_axes_sample_the_line_geometrically():
    x = np.geomspace(0.01, 100, 30)
    panel = build_panel("lognormal(b*log(x), 0.1)", x, x**0.5, axes={"xscale": "log", "yscale": "log"})
    line = get_line(panel)
    assert (panel.x.scale, panel.y.scale) == ("log", "log")
    assert np.ptp(np.diff(np.log(line.x))) < 1e-9
    assert line.y == pytest.approx(line.x**0.5, rel=0.02)
    with pytest.raises(PowerpostError, match=r"axes\.xscale: `x` reaches -1"):
        create_pipeline(LINE, kind="predictive", axes={"xscale": "log"}).check_figure()


U, V = np.tile([0.0, 1, 2, 3], 3), np.repeat([10.0, 20, 60], 4)


@pytest.mark.parametrize(
    ("keys", "heading", "expected"),
    [
        ({}, "At $v$ = 30", [lambda u: 2 * u + 3]),
        ({"along": "v", "at": {"u": 1}}, "At $u$ = 1", [lambda v: 2 + 0.1 * v]),
        ({"at": {"v": [0, 50]}}, "", [lambda u: 2 * u, lambda u: 2 * u + 5]),
    ],
)
def test_several_covariates(keys, heading, expected):
    figure = build_figure("normal(a*u + b*v, 0.1)", 2 * U + 0.1 * V, "ab", {"u": U, "v": V}, **keys)
    (panel,) = figure.scenes[0].panels
    assert panel.heading == heading
    for line, compute_line in zip(find_layer(panel, Line, "predictive"), expected, strict=True):
        assert line.y == pytest.approx(compute_line(line.x), abs=1e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"along": "w"}, "along: the likelihood has no covariate `w`"),
        ({"at": {"a": 1}}, "at.a: the likelihood has no covariate `a`"),
        ({"along": "u", "at": {"u": 1}}, "at.u: `u` is on the horizontal axis"),
        ({"at": {"v": "high"}}, "at.v: `v` is numeric"),
    ],
)
def test_invalid_covariate_options_are_located(keys, message):
    with pytest.raises(PowerpostError, match=message):
        build_figure("normal(a*u + b*v, 0.1)", U, "ab", {"u": U, "v": V}, **keys).check_figure()


GROUPS = np.repeat(["north", "south", "west"], 8)
DOSES = np.tile(np.linspace(0, 2, 8), 3)
GROUP_Y = np.repeat([0.0, 2, 5], 8) + 1.5 * DOSES + 0.5 * np.random.default_rng(0).normal(size=24)
GROUP_DESIGN = np.column_stack([np.eye(3).repeat(8, axis=0), DOSES])
GROUP_COVARIANCE = np.linalg.inv(np.eye(4) / 100**2 + GROUP_DESIGN.T @ GROUP_DESIGN / 0.25)
GROUP_MEAN = GROUP_COVARIANCE @ GROUP_DESIGN.T @ GROUP_Y / 0.25


def build_group_figure(likelihood="normal(a[site] + b*dose, 0.5)", extra=None, **keys):
    covariates = {"site": GROUPS.tolist(), "dose": DOSES} | (extra or {})
    return build_figure(likelihood, GROUP_Y, "ab", covariates, **keys)


def test_each_group_has_its_line_bands_and_points():
    figure = build_group_figure(show={"noise": True})
    (scene,), (summary,) = figure.scenes, figure.build_summary()["predictive"]["panels"]
    assert [entry.text for entry in scene.legend[:3]] == [f"site = {name}" for name in GROUPS[::8]]
    assert summary["at"] == [{"site": name} for name in GROUPS[::8]]
    colors = [line.style.color for line in find_layer(scene.panels[0], Line, "predictive")]
    points = {each.style.color: each.y.tolist() for each in find_layer(scene.panels[0], Points, "data")}
    assert [points[color] for color in colors] == GROUP_Y.reshape(3, 8).tolist()
    for index in range(3):
        design = np.column_stack([np.tile(np.eye(3)[index], (len(summary["x"]), 1)), summary["x"]])
        variance = np.vecdot(design @ GROUP_COVARIANCE, design)
        for name, noise in (("credible_band", 0), ("predictive_band", 0.25)):
            cdf = stats.norm(design @ GROUP_MEAN, np.sqrt(variance + noise)).cdf(summary[name][index])
            assert np.abs(cdf - [[0.025], [0.975]]).max() < 0.01


def test_at_selects_one_group_and_its_points():
    (panel,) = build_group_figure(at={"site": "south"}).scenes[0].panels
    assert panel.heading == "At site = south"
    assert find_layer(panel, Points, "data")[0].y.tolist() == GROUP_Y[8:16].tolist()
    with pytest.raises(PowerpostError, match=r"at\.site: `site` has no level `sooth`; did you mean `south`"):
        build_group_figure(at={"site": "sooth"}).check_figure()


def test_along_a_group_uses_each_groups_own_covariate():
    scales = np.repeat([0.5, 5, 50], 8)
    figure = build_group_figure("normal(a[site] + b*dose, s)", {"s": scales}, along="site")
    (panel,), (summary,) = figure.scenes[0].panels, figure.build_summary()["predictive"]["panels"]
    assert ([name for _, name in panel.x.names], panel.heading) == (["north", "south", "west"], "At dose = 1")
    # Eight rows leave each intercept with an eighth of the noise's variance.
    widths = np.ptp(summary["predictive_band"][0], axis=0)
    assert widths == pytest.approx(2 * 1.96 * scales[::8] * np.sqrt(1 + 1 / 8), rel=0.02)


def test_a_point_hypothesis_has_the_likelihoods_own_band():
    (panel,) = (
        create_pipeline(kind="predictive", model={"likelihood": "normal(2*x, 1)"}, data=LINE["data"])
        .scenes[0]
        .panels
    )
    (band,) = find_layer(panel, Area, "noise")
    assert np.abs(band.y - 2 * band.x) == pytest.approx(1.96, abs=1e-3)


def test_tied_points_get_a_larger_marker_and_annotations_extend_the_line():
    panel = build_panel("bernoulli(logistic(b*x))", [1, 1, 1, 1, 2], [0, 0, 0, 0, 1], annotation=[{"x": -1}])
    singles, tie = find_layer(panel, Points, "data")
    assert (*tie.x, *tie.y, tie.style.width) == (1, 0, 2 * singles.style.width)
    assert get_line(panel).x[0] < -1


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, {}),
        ({"axes": {"y": [-2, 0.4]}}, {"top": "▴ continues"}),
        ({"axes": {"y": [-1, 2]}}, {"bottom": "▾ continues"}),
        ({"axes": {"y": [-1, 0.4]}}, {"top": "▴ continues", "bottom": "▾ continues"}),
        ({"axes": {"y": [-2, 0]}, "show": {"noise": False, "interval": False}}, {"top": "▴ continues"}),
    ],
)
def test_a_band_that_the_y_axis_cuts_is_marked_at_the_cut(keys, expected):
    (panel,) = create_pipeline(LINE, keys, kind="predictive").scenes[0].panels
    notes = [mark for mark in panel.marks if isinstance(mark, EdgeNote) and mark.layer != "data"]
    assert {note.side: note.text for note in notes} == expected
    x, y = np.hstack([(mark.x, mark.y) for mark in panel.marks if mark.layer in ("noise", "predictive")])
    for note in notes:
        cut_x = x[y > panel.y.high if note.side == "top" else y < panel.y.low]
        assert cut_x.min() <= np.interp(note.position, (0, 1), (panel.x.low, panel.x.high)) <= cut_x.max()


@pytest.mark.parametrize(("start", "end"), [(5.15, 5.75), (5.3, 5.45)])
def test_band_for_new_data_shows_a_narrow_window_of_noise(start, end):
    x = np.linspace(0, 10, 11)
    likelihood = f"normal(b*x, 0.2 + 2*(x > {start})*(x < {end}))"
    figure = build_figure(likelihood, x, covariates={"x": x}, show={"noise": True})
    (summary,) = figure.build_summary()["predictive"]["panels"]
    points = np.array(summary["x"])
    is_inside = (start < points) & (points < end)
    scales = np.hypot(0.2 + 2 * is_inside, 0.2 * points / np.linalg.norm(x))
    assert is_inside.any()
    assert np.ptp(summary["predictive_band"][0], axis=0) == pytest.approx(2 * 1.96 * scales, rel=0.02)
