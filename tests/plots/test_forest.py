"""Test the scenes of the `forest` kind."""

import numpy as np
import pytest
from drawn import NORMAL, create_pipeline, find_text_overlaps
from plot_cases import COIN, X, find_layer, solve_conjugate
from scipy import stats

from powerpost.errors import PowerpostError

ARMS = [
    {"label": label, "data": {"values": [1, 0], "counts": counts}}
    for label, counts in {"control": [12, 38], "high": [6, 0], "low": [9, 11]}.items()
]


def test_sorted_row_for_each_curve_with_unpooled_estimate():
    [panel] = (
        create_pipeline(COIN, kind="forest", curve=ARMS, sort=True, show={"unpooled": True}).scenes[0].panels
    )
    assert [label for _, label in panel.y.names] == ["high", "low", "control"]
    for (y, _), (successes, failures) in zip(panel.y.names, [(6, 0), (9, 11), (12, 38)], strict=True):
        frozen = stats.beta(1 + successes, 1 + failures)
        expected = {
            "posterior": [frozen.median()],
            "interval": frozen.interval(0.95),
            "quartiles": frozen.interval(0.5),
            "unpooled": [successes / (successes + failures)],
        }
        for layer, values in expected.items():
            [mark] = [mark for mark in find_layer(panel, layer) if mark.y[0] == y]
            assert mark.x == pytest.approx(values, abs=1e-4)


def test_infinite_unpooled_estimate_is_left_out():
    model = {"likelihood": "bernoulli(logistic(a))", "prior": {"a": "normal(0, 2)"}}
    rows = create_pipeline(kind="forest", model=model, curve=ARMS, show={"unpooled": True}).build_summary()[
        "forest"
    ]["rows"]
    assert [row["unpooled"] for row in rows] == pytest.approx(
        [np.log(12 / 38), None, np.log(9 / 11)], abs=1e-4
    )


def test_levels_are_rows_with_curves_side_by_side():
    model = {"likelihood": "normal(a[g], 1)", "prior": {"a": "normal(0, 1)"}}
    data = {"values": [1, 2, 6], "covariates": {"g": ["$5 or $6", "$5 or $6", "none"]}}
    figure = create_pipeline(kind="forest", model=model, data=data, power=[1, 0.5], show={"unpooled": True})
    [panel] = figure.scenes[0].panels
    assert [label for _, label in panel.y.names] == [r"\$5 or \$6", "none"]
    dots = find_layer(panel, "posterior")
    assert [dot.x[0] for dot in dots] == pytest.approx([1, 0.75, 3, 2], abs=1e-3)
    assert (np.diff([dot.y[0] for dot in dots]) < 0).all()
    assert [ring.x[0] for ring in find_layer(panel, "unpooled")] == pytest.approx([1.5, 6], abs=1e-4)


@pytest.mark.parametrize("table", ["panels", "animate"])
def test_rows_follow_steps(table):
    scenes = create_pipeline(
        NORMAL, {table: {"values": [0, 2, 5]}}, kind="forest", show={"unpooled": True}
    ).scenes
    panels = [panel for scene in scenes for panel in scene.panels]
    medians = [find_layer(panel, "posterior")[0].x[0] for panel in panels]
    assert medians == pytest.approx([solve_conjugate(n).median() for n in (0, 2, 5)], abs=1e-5)
    estimates = [ring.x[0] for panel in panels for ring in find_layer(panel, "unpooled")]
    assert estimates == pytest.approx([1.15, 1.4], abs=1e-4)


def test_interval_cut_by_axis_is_marked():
    [panel] = create_pipeline(NORMAL, kind="forest", axes={"x": [0, 1.5]}).scenes[0].panels
    assert [label.x for label in find_layer(panel, "cut")] == [1.5]


def test_imported_draws_in_forest_and_along_power(tmp_path):
    mu = solve_conjugate().ppf((np.random.default_rng(0).permutation(4000) + 0.5) / 4000)
    table = np.column_stack([mu, mu + 1, stats.norm.logpdf(X, mu[:, None])])
    header = ",".join(["a[1]", "a[2]", *(f"log_lik[{index}]" for index in range(1, 6))])
    np.savetxt(tmp_path / "draws.csv", table, delimiter=",", header=header, comments="")
    draws = {"draws": {"file": str(tmp_path / "draws.csv")}}

    [panel] = create_pipeline(draws, kind="forest", power=0.8).scenes[0].panels
    assert [label for _, label in panel.y.names] == ["1", "2"]
    median = solve_conjugate(power=0.8).median()
    assert [dot.x[0] for dot in find_layer(panel, "posterior")] == pytest.approx(
        [median, median + 1], abs=0.01
    )
    [line] = find_layer(create_pipeline(draws, kind="intervals").scenes[0].panels[0], "posterior")
    assert line.x[0] < 0.8 < 1.25 < line.x[-1]
    assert line.y == pytest.approx([solve_conjugate(power=power).median() for power in line.x], abs=0.01)
    with pytest.raises(PowerpostError, match="unpooled estimates need a model"):
        create_pipeline(draws, kind="forest", show={"unpooled": True})


def test_unpooled_estimates_of_non_centered_hierarchy():
    priors = {"z": "normal(0, 1)", "mu": "normal(0, 5)", "tau": "halfnormal(5)"}
    figure = create_pipeline(
        kind="forest",
        model={"likelihood": "normal(mu + tau*z[g], 2)", "prior": priors},
        derived={"theta": "mu + tau*z[g]"},
        data={"values": [9, 1, -3, 2], "covariates": {"g": ["A", "B", "C", "B"]}},
        parameter=["theta", "z", "tau"],
        show={"unpooled": True},
    )
    estimates = [row["unpooled"] for row in figure.build_summary()["forest"]["rows"]]
    assert estimates == pytest.approx([9, 1.5, -3, None, None, None, None], abs=1e-3)


def test_many_groups_wrap_into_columns(tmp_path):
    rows = "".join(f"g{index:02},{index / 10}\n" for index in range(40))
    (tmp_path / "data.csv").write_text(f"site,y\n{rows}")
    data = {"file": str(tmp_path / "data.csv"), "column": "y", "group": "site"}
    figure = create_pipeline(NORMAL, kind="forest", data=data)
    panels = figure.scenes[0].panels
    assert len(panels) > 1
    assert [label for panel in panels for _, label in panel.y.names] == [
        f"g{index:02}" for index in range(40)
    ]
    medians = [dot.x[0] for panel in panels for dot in find_layer(panel, "posterior")]
    assert medians == pytest.approx(np.arange(40) / 20, abs=1e-5)
    assert not find_text_overlaps(figure, figure.scenes)
