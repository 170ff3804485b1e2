"""Test facets, headings and the legend that panels share."""

import pytest
from drawn import LINE, NORMAL, create_pipeline
from plot_cases import COIN, TWO, assert_draws, find_layer, solve_conjugate
from scipy import stats

from powerpost.errors import PowerpostError
from powerpost.scene import Line

PRIORS = COIN | {
    "data": {"values": [1, 0, 1, 1]},
    "curve": [{"label": f"Prior {a}", "model": {"prior": {"p": f"beta({a}, 2)"}}} for a in (2, 8)],
}


def get_cells(scene):
    return {(panel.position.row, panel.position.column): panel for panel in scene.panels}


def test_curves_crossed_with_steps_form_a_grid_with_shared_axes():
    (scene,) = create_pipeline(PRIORS, panels={"facet": "curve", "values": [1, 2, 4]}).scenes
    cells = get_cells(scene)
    for row, a in enumerate((2, 8)):
        for column, (successes, failures) in enumerate([(1, 0), (1, 1), (3, 1)]):
            (posterior,), (prior,) = (
                find_layer(cells[row, column], each, Line) for each in ("posterior", "prior")
            )
            assert_draws(posterior, stats.beta(a + successes, 2 + failures).pdf)
            assert_draws(prior, stats.beta(a, 2).pdf)
    assert [panel.heading for panel in scene.panels] == ["n = 1", "n = 2", "n = 4", "", "", ""]
    assert [panel.row_heading for panel in scene.panels] == ["", "", "Prior 2", "", "", "Prior 8"]
    assert len({(panel.x, panel.y) for panel in scene.panels}) == 1
    assert [entry.layer for entry in scene.legend] == ["posterior", "interval", "prior"]


def test_parts_are_stacked_on_one_x_axis():
    (scene,) = create_pipeline(NORMAL, panels={"facet": "part"}).scenes
    assert list(get_cells(scene)) == [(0, 0), (1, 0), (2, 0)]
    layers = [[mark.layer for mark in panel.marks if isinstance(mark, Line)] for panel in scene.panels]
    assert layers == [["prior"], ["likelihood"], ["posterior"]]
    assert len({panel.x for panel in scene.panels}) == 1


def test_columns_and_headings_with_fields():
    panels = {"facet": "curve", "columns": 1, "heading": "{label}: {mean:.2f}"}
    (scene,) = create_pipeline(NORMAL, power=[1, 0.5], panels=panels).scenes
    assert {cell: panel.heading for cell, panel in get_cells(scene).items()} == {
        (0, 0): f"Standard, γ = 1: {solve_conjugate().mean():.2f}",
        (1, 0): f"γ = 0.5: {solve_conjugate(power=0.5).mean():.2f}",
    }


def test_parameters_crossed_with_curves():
    (scene,) = create_pipeline(NORMAL | TWO, power=[1, 0.5], panels={"facet": ["parameter", "curve"]}).scenes
    assert {cell: panel.x.label for cell, panel in get_cells(scene).items()} == {
        (row, column): label for row, label in enumerate(["$μ$", "$σ$"]) for column in range(2)
    }


def test_a_label_that_changes_between_panels_moves_to_their_headings():
    curves = [{"label": "Fit, mean {mean:.1f}"}]
    (scene,) = create_pipeline(NORMAL, curve=curves, panels={"values": [0, 5]}).scenes
    assert [panel.heading for panel in scene.panels] == ["n = 0 · Fit, mean 0.0", "n = 5 · Fit, mean 1.2"]


@pytest.mark.parametrize(("kind", "spec"), [("predictive", NORMAL), ("joint", LINE), ("occam", NORMAL)])
def test_other_kinds_take_curve_facets(kind, spec):
    (scene,) = create_pipeline(spec, kind=kind, power=[1, 0.5], panels={"facet": "curve"}).scenes
    series = [{mark.series for mark in panel.marks} - {""} for panel in scene.panels]
    assert (series[0], series[-1]) == ({"curve-1"}, {"curve-2"})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"panels": {"facet": ["curve", "part"], "vary": "n"}}, "3 dimensions"),
        ({"panels": {"facet": ["curve", "curve"]}}, "listed twice"),
        ({"panels": {"facet": "part"}, "kind": "predictive"}, "cannot be divided by part"),
        ({"panels": {"facet": "part"}} | TWO, "has 2 parameters"),
    ],
)
def test_impossible_facets_are_refused(keys, message):
    with pytest.raises(PowerpostError, match=rf"panels\.facet.*{message}"):
        create_pipeline(NORMAL, keys).check_figure()


def test_rows_of_headed_panels_share_column_headings():
    show = {"likelihood": True, "predictive": True, "marginals": False}
    panels = {"values": [1, 2], "columns": 1}
    cells = get_cells(create_pipeline(LINE, kind="joint", show=show, panels=panels).scenes[0])
    assert [cells[0, column].heading for column in (1, 2)] == ["Posterior", "Predictive"]
    assert [cells[1, column].heading for column in range(3)] == ["", "", ""]
    assert [cells[row, 2].row_heading for row in range(2)] == ["n = 1", "n = 2"]


def test_the_legend_names_a_rule_that_only_some_panels_apply():
    data = {"values": [1, 5, -3, 2, 8, 0, -6, 3, 1, 2, 9, -4]}
    spec = NORMAL | {"data": data, "power": [1, "calibrated"], "panels": {"values": [4, 12]}}
    assert create_pipeline(spec).scenes[0].legend[1].text == "Calibrated"
