"""The arrangement of panels, axes and the header. `UPDATE_SNAPSHOTS=1` rewrites the snapshots."""

import itertools
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from drawn import MISSPECIFIED, assert_backends_match, create_pipeline, find_text_overlaps, list_texts
from scene_factory import X_AXIS, Y_AXIS, create_bell_curve, create_renderer, create_scene

from powerpost.errors import PowerpostError
from powerpost.render.primitives import TextPrimitive
from powerpost.render.ticks import compute_ticks
from powerpost.scene import (
    Axis,
    Bracket,
    Callout,
    EdgeNote,
    GridPosition,
    LegendEntry,
    Line,
    OutcomeStrip,
    Panel,
    Points,
    Rule,
    Scene,
    Span,
    Style,
)

NAMES = ["Aitkin", "Lake of the Woods County, in the far north of Minnesota", "St Louis"]
LEGEND = (
    LegendEntry("Standard", Style("ink"), series="a", layer="posterior"),
    LegendEntry("95% interval", Style("blue", opacity=0.2), "area", layer="interval"),
)


def create_grid(cells, x=X_AXIS, y=Y_AXIS, **fields):
    panels = (Panel(x, y, (), position=GridPosition(row, column), **fields) for row, column in cells)
    return Scene("Grid", "", (), tuple(panels))


def create_strip(count):
    outcomes = tuple(("W", "blue") if index % 3 else ("L", "gold") for index in range(count))[-200:]
    return OutcomeStrip(outcomes, f"{count} tosses", count - len(outcomes), layer="outcomes")


SCENES = {
    "annotations": create_scene(
        Span(0.1, 0.2, Style("green", opacity=0.15), "ROPE", layer="region"),
        create_bell_curve(0.5, 0.1, series="a", layer="posterior"),
        Rule(0.5, Style("blue"), "true value", layer="truth"),
        Bracket(0.3, 0.7, 0.1, "95%", Style("ink"), above=True, layer="interval"),
        Callout(0.6, 0.546, "Inflection", layer="point"),
        EdgeNote("2 points ▸", "right", layer="data"),
        title="A title that needs a second line on a narrow screen",
        legend=LEGEND,
        heading="Heading",
        strip=create_strip(4),
    ),
    "facets": create_grid(itertools.product(range(2), range(2)), heading="Column", row_heading="Row"),
    "names": create_scene(
        Points([2, 30, 400], [0, 1, 2], Style("ink", 8)),
        x=Axis(1, 1000, "Rate", "log"),
        y=Axis(-0.5, 2.5, names=tuple(enumerate(NAMES))),
    ),
    "log_y": create_scene(Line([0, 1], [1e-6, 1], Style("ink")), y=Axis(1e-6, 10, "Density", "log")),
}


def format_primitive(primitive):
    identity = f"{primitive.layer}/{primitive.series}"
    if isinstance(primitive, TextPrimitive):
        position = (
            f"({primitive.x:.0f}, {primitive.y:.0f}) size {primitive.size:.1f} angle {primitive.rotation}"
        )
        return f"{identity} text {position} {primitive.color} {primitive.text!r}"
    (left, top), (right, bottom) = np.nanmin(primitive.points, 0), np.nanmax(primitive.points, 0)
    return f"{identity} {primitive.kind} ({left:.0f}, {top:.0f}) to ({right:.0f}, {bottom:.0f})"


@pytest.mark.parametrize("width", [800, 390])
@pytest.mark.parametrize("name", SCENES)
def test_layout_matches_its_snapshot(name, width):
    renderer = create_renderer(SCENES[name], width=width, font_size=13 if width < 800 else None, scale=2)
    drawing = renderer.layout.build_drawing(SCENES[name])
    actual = "".join(f"{format_primitive(each)}\n" for each in [*drawing.decorations, *drawing.marks])
    path = Path(__file__).with_name("snapshots") / f"{name}-{width}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(actual, "utf-8")
    assert actual == path.read_text("utf-8")
    assert find_text_overlaps(renderer, [SCENES[name]]) == []
    assert_backends_match(renderer, 0)


def test_tick_labels_state_their_values():
    random = np.random.default_rng(0)
    for _ in range(500):
        width = 10 ** random.uniform(-12, 12)
        low = width * random.normal() * 10 ** random.uniform(-1, 5)
        ticks = compute_ticks(Axis(low, low + width), int(random.integers(3, 9)))
        assert len(ticks) >= 2
        for value, label in ticks:
            typed = label.replace("×10", "e").translate(str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ","))
            assert float(typed) == pytest.approx(value, abs=1e-6 * width)


def test_log_and_whole_ticks_are_round_and_in_range():
    random = np.random.default_rng(0)
    for _ in range(300):
        low, count = 10 ** random.uniform(-100, 100), int(random.integers(2, 9))
        high = low * 10 ** (10 ** random.uniform(0, 2))
        values = [value for value, _ in compute_ticks(Axis(low, high, scale="log"), count)]
        assert 1 <= len(values) <= 2 * count + 1
        assert all(low <= value <= high and f"{value:e}"[1:8] == ".000000" for value in values)
    assert compute_ticks(Axis(-0.5, 1.5, scale="whole"), 9) == ((0, "0"), (1, "1"))


@pytest.mark.parametrize("limits", [(0, 1), (-1000, 1000), (0.001, 0.002), (0, 20000), (0.25, 0.75)])
@pytest.mark.parametrize("columns", [2, 3, 5])
def test_ticks_of_adjacent_panels_keep_apart(limits, columns):
    scene = create_grid(itertools.product(range(3), range(columns)), Axis(*limits), Axis(*limits))
    boxes = [box for text, box in list_texts(create_renderer(scene).layout, scene) if text.layer == "axis"]
    assert len(boxes) >= 2 * (columns + 3) - (columns > 3) * columns
    assert not any(a.add_margin(3).intersects_box(b) for a, b in itertools.combinations(boxes, 2))
    beside = [
        (a, b) for a, b in itertools.permutations(boxes, 2) if abs(a.top - b.top) < 2 and a.left < b.left
    ]
    assert min(b.left - a.right for a, b in beside) >= 9


def test_corner_plot_fits_and_labels_only_its_outer_axes():
    scene = create_grid([(row, column) for row in range(6) for column in range(row + 1)])
    renderer = create_renderer(scene, width=700, height=700)
    texts = [text.text for text, _ in list_texts(renderer.layout, scene)]
    assert (texts.count("x"), texts.count("y")) == (6, 6)
    assert find_text_overlaps(renderer, [scene]) == []


def test_stacked_panels_can_repeat_their_x_axis():
    scene = create_grid([(row, 0) for row in range(3)])
    layout = create_renderer(scene, height=700, shares_tick_labels=False).layout
    assert [text.text for text, _ in list_texts(layout, scene)].count("x") == 3


def test_long_shared_label_spans_its_panels():
    label = "Posterior probability density"
    scene = create_grid([(row, 0) for row in range(4)], y=Axis(0, 1, label))
    assert [text.text for text, _ in list_texts(create_renderer(scene).layout, scene)].count(label) == 1


def test_equal_aspect_holds_in_every_frame_and_aligns_a_margin_panel():
    scenes = []
    for x_high, y_high in [(9, 1), (1, 7), (3, 2)]:
        x = Axis(0, x_high)
        margin = Panel(x, Axis(0, 1, visible=False), (), position=GridPosition(height=0.2))
        joint = Panel(x, Axis(0, y_high), (), position=GridPosition(1), equal_aspect=True)
        scenes.append(Scene("", "", (), (margin, joint)))
    layout = create_renderer(*scenes).layout
    for scene in scenes:
        margin, joint = (panel.geometry for panel in layout.build_drawing(scene).panels)
        x, y = joint.x.scale, joint.y.scale
        assert x.to_pixels(1) - x.to_pixels(0) == pytest.approx(y.to_pixels(0) - y.to_pixels(1))
        assert margin.x.scale.to_pixels(1) == pytest.approx(x.to_pixels(1))
    assert (x.low, x.high) == pytest.approx((0, 3), abs=0.03)  # the panel shrinks to fit the last frame


@pytest.mark.parametrize("count", [9, 500])
def test_strip_holds_still_and_marks_the_newest_outcome(count):
    scenes = [create_scene(strip=create_strip(n)) for n in (0, 1, count - 1, count)]
    renderer = create_renderer(*scenes)
    rows = [
        [text for text, _ in list_texts(renderer.layout, scene) if text.layer == "outcomes"]
        for scene in scenes
    ]
    *tiles, summary = rows[-1]
    assert summary.text == f"{count} tosses" and len({row[-1].x for row in rows}) == 1
    assert [tile.bold for tile in tiles] == [False] * (len(tiles) - 1) + [True]
    expected = "".join(text for text, _ in create_strip(count).outcomes)
    assert "".join(tile.text for tile in tiles) == (
        expected if count == 9 else "…" + expected[1 - len(tiles) :]
    )
    assert find_text_overlaps(renderer, scenes) == []


def test_long_names_wrap_and_lose_no_word():
    layout = create_renderer(SCENES["names"]).layout
    geometry = layout.build_drawing(SCENES["names"]).panels[0].geometry
    assert [" ".join(line.text for line in tick.lines) for tick in geometry.y.ticks] == NAMES
    assert geometry.box.width > 500


def test_long_legend_entry_wraps():
    scene = create_scene(legend=(replace(LEGEND[0], text=NAMES[1]), LEGEND[1]))
    renderer = create_renderer(scene, width=300, font_size=14)
    assert len(renderer.layout.build_drawing(scene).legend[0]) == 3
    assert find_text_overlaps(renderer, [scene]) == []


def test_counter_and_legend_do_not_move():
    figure = create_pipeline(MISSPECIFIED, power=[1, "calibrated"], animate={"frames": 12})
    drawings = map(figure.renderer.layout.build_drawing, figure.scenes)
    positions = {
        tuple(item[:2] for item in itertools.chain(each.captions, *each.legend)) for each in drawings
    }
    assert len({scene.counter for scene in figure.scenes}) == 12
    assert len({scene.legend[1].text for scene in figure.scenes}) > 1
    assert len(positions) == 1


@pytest.mark.parametrize("size", [[400, 300], [400, 225], [800, 450], [500, 900], [1920, 1080]])
@pytest.mark.parametrize("kind", ["posterior", "occam", "evidence", "bvm", "predictive", "intervals"])
def test_no_text_overlaps_at_any_size(kind, size):
    title = "A title that is long enough to need a second line in a small figure"
    figure = create_pipeline(MISSPECIFIED, kind=kind, title=title, power=[1, 0.05], output={"size": size})
    assert find_text_overlaps(figure, figure.scenes) == []


def test_many_named_rows_fit_a_larger_size():
    powers = [step / 20 for step in range(1, 21)]
    figure = create_pipeline(MISSPECIFIED, kind="evidence", power=powers, output={"size": [1600, 900]})
    assert find_text_overlaps(figure, figure.scenes) == []


def test_overflow_names_the_size():
    with pytest.raises(PowerpostError, match=r"output\.size.*no room.*150 × 100"):
        create_pipeline(
            MISSPECIFIED, power=[0.1 * k for k in range(24)], output={"size": [150, 100]}
        ).check_figure()


def test_overflow_names_an_explicit_font_size():
    with pytest.raises(PowerpostError, match=r"style\.font_size.*no room.*font size of 90"):
        create_renderer(SCENES["facets"], font_size=90).layout  # noqa: B018
