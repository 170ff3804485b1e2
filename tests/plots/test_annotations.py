"""Test `[[annotation]]`: its marks, fields and summary."""

import numpy as np
import pytest
from drawn import LINE, NORMAL, create_pipeline
from plot_cases import COIN, TWO, X, find_layer, solve_conjugate
from scipy import stats

from powerpost.errors import PowerpostError
from powerpost.scene import Area, Callout, EdgeNote, Points, Rule, Span

NINE_OF_TEN = COIN | {"data": {"values": [1, 0], "counts": [9, 1]}}


def test_summary_has_each_field_for_each_curve():
    annotations = [{"x": [0.45, 0.55]}, {"x": 0.5}, {"y": 1}]
    region, line, horizontal = create_pipeline(
        NINE_OF_TEN, power=[1, 0.5], annotation=annotations
    ).build_summary()["annotations"]
    posteriors = [stats.beta(10, 2), stats.beta(5.5, 1.5)]
    assert region == {"inside": pytest.approx([each.cdf(0.55) - each.cdf(0.45) for each in posteriors])}
    assert line == {
        "below": pytest.approx([each.cdf(0.5) for each in posteriors]),
        "above": pytest.approx([each.sf(0.5) for each in posteriors]),
        "bayes_factor": pytest.approx([each.pdf(0.5) for each in posteriors]),
    }
    assert horizontal == {}


def test_bayes_factor_uses_a_tempered_prior_and_is_null_outside_the_support():
    figure = create_pipeline(NORMAL, temper="prior", power=0.25, annotation=[{"x": 0}])
    expected = stats.norm(X.sum() / 5.25, 5.25**-0.5).pdf(0) / stats.norm(0, 2).pdf(0)
    assert figure.build_summary()["annotations"][0]["bayes_factor"] == pytest.approx([expected], rel=1e-5)
    assert create_pipeline(NINE_OF_TEN, annotation=[{"x": 2}]).build_summary()["annotations"][0][
        "bayes_factor"
    ] == [None]


def test_labels_quote_each_step_and_curve():
    annotation = {"x": 1, "label": "{above:.3f} or {2.above:.3f}"}
    scenes = create_pipeline(
        NORMAL, power=[1, 0.5], animate={"values": [2, 5]}, annotation=[annotation]
    ).scenes
    labels = [find_layer(scene.panels[0], "annotation-1", Rule)[0].label for scene in scenes]
    assert labels == [
        f"{solve_conjugate(n).sf(1):.3f} or {solve_conjugate(n, 0.5).sf(1):.3f}" for n in (2, 5)
    ]


def test_each_curve_facet_quotes_its_own_value():
    annotation = {"x": 1, "label": "{above:.3f}"}
    (scene,) = create_pipeline(
        NORMAL, power=[1, 0.5], panels={"facet": "curve"}, annotation=[annotation]
    ).scenes
    labels = [find_layer(panel, "annotation-1", Rule)[0].label for panel in scene.panels]
    assert labels == [f"{solve_conjugate(power=power).sf(1):.3f}" for power in (1, 0.5)]


def test_a_quoted_bayes_factor_marks_both_densities():
    (panel,) = (
        create_pipeline(NINE_OF_TEN, annotation=[{"x": 0.5, "label": "{bayes_factor}"}]).scenes[0].panels
    )
    heights = [points.y[0] for points in find_layer(panel, "annotation-1", Points)]
    assert heights == pytest.approx([stats.beta(10, 2).pdf(0.5), 1])


def test_a_near_annotation_is_in_view_and_a_far_one_is_marked():
    annotations = [{"x": [-4, -3]}, {"x": 100, "label": "limit"}, {"x": 1, "y": 0.5, "label": "here"}]
    (panel,) = create_pipeline(NORMAL, annotation=annotations).scenes[0].panels
    (span,), (note,) = find_layer(panel, "annotation-1", Span), find_layer(panel, "annotation-2", EdgeNote)
    assert panel.x.low < span.low and note.text == "limit (at 100) ▸"
    assert [(each.x, each.y, each.text) for each in find_layer(panel, "annotation-3", Callout)] == [
        (1, 0.5, "here")
    ]


def test_an_open_region_is_shaded_under_the_curve():
    figure = create_pipeline(NORMAL, annotation=[{"x": [1, np.inf], "under_curve": True}])
    (area,) = find_layer(figure.scenes[0].panels[0], "annotation-1", Area)
    assert np.trapezoid(area.y, area.x) == pytest.approx(solve_conjugate().sf(1), abs=2e-3)
    assert figure.build_summary()["annotations"] == [{"inside": pytest.approx([solve_conjugate().sf(1)])}]


def test_an_annotation_follows_its_parameter_to_any_axis():
    annotation = [{"x": 1, "parameter": "sigma"}]
    panels = create_pipeline(NORMAL | TWO, annotation=annotation).scenes[0].panels
    assert [len(find_layer(panel, "annotation-1")) for panel in panels] == [0, 1]
    main, *_ = create_pipeline(LINE, kind="joint", annotation=[{"x": 0.5, "parameter": "b"}]).scenes[0].panels
    assert [(rule.at, rule.vertical) for rule in find_layer(main, "annotation-1")] == [(0.5, False)]


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ({"label": "a"}, "neither `x` nor `y`"),
        ({"x": [2, 1]}, "smaller first"),
        ({"x": [1, 2], "y": 1}, "one number for each"),
        ({"x": 1, "parameter": "nu"}, r"parameter.*no axis shows `nu`"),
        ({"x": 1, "label": "{inside}"}, r"label.*no value `inside`"),
    ],
)
def test_an_invalid_annotation_names_its_key(annotation, message):
    with pytest.raises(PowerpostError, match=f"annotation.*{message}"):
        create_pipeline(NORMAL, annotation=[annotation]).check_figure()
