"""Convert a panel's marks to path primitives and label requests."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from powerpost.render.primitives import Box, PathKind, PathPrimitive
from powerpost.render.scale import Scale
from powerpost.scene import (
    Area,
    Bracket,
    Callout,
    EdgeNote,
    Label,
    Line,
    Mark,
    Points,
    Rug,
    Rule,
    Span,
    Style,
)

type Placement = Literal[
    "fixed",
    "above",
    "below",
    "x_rule",
    "y_rule",
    "x_span",
    "y_span",
    "left",
    "right",
    "top",
    "bottom",
    "arrow",
    "point",
]

_RUG_HEIGHT = 12
_ALIGNMENTS = {"left": 0.0, "center": 0.5, "right": 1.0}


class LabelRequest(NamedTuple):
    """Text to place relative to the anchor (x, y), in pixels."""

    placement: Placement
    x: float
    y: float
    text: str
    color: str
    bold: bool = False
    align: float = 0  # of a fixed label: the fraction of its width that lies left of x
    half_extent: float = 0  # of a span or bracket, across it
    series: str = ""
    layer: str = ""
    ordinal: int = 0  # among the panel's marks with the same type, series and layer

    @property
    def key(self) -> tuple[str, str, str, int]:
        """The identity of the label from frame to frame."""
        return self.placement, self.series, self.layer, self.ordinal


class PanelContent(NamedTuple):
    paths: list[PathPrimitive]  # in draw order
    rule_indices: list[int]  # of the paths that may be interrupted for a label
    labels: list[LabelRequest]


def add_span_edges(marks: Sequence[Mark]) -> list[Mark]:
    """Append a rule at each end of each span, which tells it from other fills where there is no color."""
    edges = [
        Rule(end, Style("muted", 1), vertical=mark.vertical, series=mark.series, layer=mark.layer)
        for mark in marks
        if isinstance(mark, Span)
        for end in (mark.low, mark.high)
    ]
    return [*marks, *edges]


@np.errstate(all="ignore")
def convert_marks(marks: Sequence[Mark], box: Box, x: Scale, y: Scale, unit: float) -> PanelContent:
    """Convert `marks`, tagging each result with its mark's series and layer."""
    content, counts = PanelContent([], [], []), Counter[object]()
    for mark in marks:
        identity = (
            type(mark),
            getattr(mark, "side", getattr(mark, "vertical", None)),
            mark.series,
            mark.layer,
        )
        counts[identity] += 1
        for item in _convert_mark(mark, box, x, y, unit):
            if isinstance(item, LabelRequest):
                if item.text:
                    tagged = item._replace(series=mark.series, layer=mark.layer, ordinal=counts[identity])
                    content.labels.append(tagged)
            elif len(item.points):
                if isinstance(mark, Rule):
                    content.rule_indices.append(len(content.paths))
                content.paths.append(item._replace(series=mark.series, layer=mark.layer))
    return content


def _convert_mark(
    mark: Mark, box: Box, x: Scale, y: Scale, unit: float
) -> Iterator[PathPrimitive | LabelRequest]:
    match mark:
        case Line() | Area() | Points():
            points = np.empty((len(mark.x), 2))
            points[:, 0], points[:, 1] = x.to_pixels(mark.x), y.to_pixels(mark.y)
            # A line along the panel's edge keeps its full width.
            margin = 0 if isinstance(mark, Area) else mark.style.width * unit / 2 + 0.5
            kind = _get_path_kind(mark)
            yield PathPrimitive(kind, points, mark.style, box.add_margin(margin), is_curve=kind == "line")
        case Rule(at, style, text, vertical=True) if x.contains_value(at):
            position = float(x.to_pixels(at))
            yield PathPrimitive("line", ((position, box.bottom), (position, box.top)), style, is_curve=True)
            yield LabelRequest("x_rule", position, box.top, text, style.color)
        case Rule(at, style, text, vertical=False) if y.contains_value(at):
            position = float(y.to_pixels(at))
            yield PathPrimitive("line", ((box.left, position), (box.right, position)), style, is_curve=True)
            yield LabelRequest("y_rule", box.right, position, text, style.color)
        case Span(low, high, style, text, vertical=True) if low < x.high and x.low < high:
            left, right = _clip_span(x, low, high)
            yield PathPrimitive("area", box._replace(left=left, right=right).corners, style, box)
            yield LabelRequest(
                "x_span", (left + right) / 2, box.top, text, style.color, half_extent=(right - left) / 2
            )
        case Span(low, high, style, text, vertical=False) if low < y.high and y.low < high:
            top, bottom = _clip_span(y, low, high)
            yield PathPrimitive("area", box._replace(top=top, bottom=bottom).corners, style, box)
            yield LabelRequest(
                "y_span", box.right, (top + bottom) / 2, text, style.color, half_extent=(bottom - top) / 2
            )
        case Rug(values, style):
            ticks = x.to_pixels(np.asarray(values)[x.contains_value(np.asarray(values))])
            heights = [box.bottom, box.bottom - min(_RUG_HEIGHT * unit, box.height / 8), math.nan]
            yield PathPrimitive(
                "line", np.column_stack([ticks.repeat(3), np.tile(heights, len(ticks))]), style
            )
        case Bracket():
            yield from _convert_bracket(mark, box, x, y, unit)
        case Label(_, _, text, color, align, (right, up), bold):
            anchor = float(x.to_pixels(mark.x)) + right * unit, float(y.to_pixels(mark.y)) - up * unit
            yield LabelRequest("fixed", *anchor, text, color, bold, _ALIGNMENTS[align])
        case Callout(_, _, text, color, arrow, bold) if x.contains_value(mark.x) and y.contains_value(mark.y):
            anchor = float(x.to_pixels(mark.x)), float(y.to_pixels(mark.y))
            yield LabelRequest("arrow" if arrow else "point", *anchor, text, color, bold)
        case EdgeNote(text, "left" | "right" as side, color, position):
            yield LabelRequest(side, getattr(box, side), box.bottom - position * box.height, text, color)
        case EdgeNote(text, side, color, position):
            yield LabelRequest(side, box.left + position * box.width, getattr(box, side), text, color)


def _get_path_kind(mark: Line | Area | Points) -> PathKind:
    if isinstance(mark, Points):
        return "rings" if mark.hollow else "dots"
    return "line" if isinstance(mark, Line) else "area"


def _clip_span(scale: Scale, low: float, high: float) -> Any:
    """Return the visible part of a span in ascending pixels, at least one pixel long."""
    start, end = sorted(scale.to_pixels([max(low, scale.low), min(high, scale.high)]).tolist())
    return start, max(end, start + 1)


def _convert_bracket(
    mark: Bracket, box: Box, x: Scale, y: Scale, unit: float
) -> Iterator[PathPrimitive | LabelRequest]:
    outward = -unit if mark.above else unit
    level = float(np.clip(y.to_pixels(mark.y) + 10 * outward, box.top + 22 * unit, box.bottom - 22 * unit))
    start, end = x.to_pixels([mark.left, mark.right])
    caps = [(side, level + offset * unit) for side in (start, end) for offset in (-4, 4, math.nan)]
    yield PathPrimitive(
        "line", np.array([*caps, (start, level), (end, level)]), mark.style, box.add_margin(unit)
    )
    center = (max(start, box.left) + min(end, box.right)) / 2
    half_extent = min(end, box.right) - center
    placement: Placement = "above" if mark.above else "below"
    yield LabelRequest(placement, center, level, mark.label, mark.style.color, half_extent=half_extent)
