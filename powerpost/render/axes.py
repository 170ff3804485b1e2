"""Choose the ticks that fit an axis, and convert the axis to primitives."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from powerpost.render.metrics import (
    LABEL_SIZE,
    TICK_BASELINE,
    TICK_LENGTH,
    TICK_LINE_HEIGHT,
    TICK_PADDING,
    TICK_SIZE,
)
from powerpost.render.primitives import (
    AXIS_LAYER,
    CENTER_TO_BASELINE,
    Box,
    PathPrimitive,
    Primitive,
    TextPrimitive,
)
from powerpost.render.scale import Scale
from powerpost.render.ticks import Ticks, compute_ticks
from powerpost.render.typesetter import Typesetter
from powerpost.scene import Axis, Style

AXIS_STYLE = Style("muted", 1)
_MAX_OVERHANG = 24
_OVERHANG_SAMPLES = 8
_NAME_WIDTH_FRACTIONS = (0.26, 0.32, 0.4, 0.48, 0.56)  # of the figure's width, tried in order
_MAX_NAME_LINES = 3


@dataclass
class AxisLayout:
    """The space around one axis of a panel, for all frames. Lengths are in units, and positions in pixels."""

    axes: list[Axis]  # its distinct states
    has_tick_labels: bool
    has_label: bool
    tick_length: float = 0  # the length that decides how many ticks there are
    thickness: float = 0  # of the tick labels, across the axis
    overhang: tuple[float, float] = (0, 0)  # of the x tick labels, past each end
    bounds: tuple[float, float] = (-math.inf, math.inf)  # positions that no x tick label may pass
    name_width: float = math.inf  # at which names wrap
    overflow: str = ""  # a name that does not fit
    label_offset: float = 0  # from the axis to its label's baseline
    label_extent: tuple[float, float] = (0, 0)  # positions between which the label is centered

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(axis.label for axis in self.axes))


class Tick(NamedTuple):
    value: float
    text: str
    lines: tuple[TextPrimitive, ...]  # empty if the label is not drawn


class AxisGeometry(NamedTuple):
    """One axis in one frame."""

    scale: Scale
    ticks: tuple[Tick, ...]
    label: TextPrimitive | None
    paths: tuple[PathPrimitive, ...]  # the axis line and the tick marks

    @property
    def primitives(self) -> Iterator[Primitive]:
        yield from self.paths
        yield from (line for tick in self.ticks for line in tick.lines)
        if self.label:
            yield self.label


class TickFitter:
    def __init__(self, unit: float, typesetter: Typesetter) -> None:
        self._unit, self._typesetter = unit, typesetter

    def _measure_tick_label(self, text: str) -> float:
        return self._typesetter.measure_text(text) * TICK_SIZE

    def _wrap_name(self, name: str, max_width: float) -> list[str]:
        return self._typesetter.wrap_text(name, max_width / TICK_SIZE)

    def fit_y(self, layout: AxisLayout, height: float, figure_width: float) -> None:
        """Set the thickness of `layout` for a panel `height` pixels tall, wrapping names where rows allow."""
        layout.tick_length = height / self._unit
        if not layout.has_tick_labels:
            return
        texts = sorted({text for axis in layout.axes for _, text in self._select_y_ticks(layout, axis)})
        if layout.axes[0].names is not None:
            max_lines = max(1, int(self._compute_name_pitch(layout) / (TICK_LINE_HEIGHT + 1)))
            for fraction in _NAME_WIDTH_FRACTIONS:
                layout.name_width = fraction * figure_width / self._unit
                if self._check_names(layout, texts, min(max_lines, _MAX_NAME_LINES)):
                    break
        lines = (line for text in texts for line in self._wrap_name(text, layout.name_width))
        layout.thickness = max(map(self._measure_tick_label, lines), default=0) + TICK_PADDING

    def fit_x(self, layout: AxisLayout, width: float) -> None:
        """Set the thickness and overhang of `layout` for a panel `width` pixels wide."""
        layout.tick_length = width / self._unit
        if not layout.has_tick_labels:
            return
        layout.thickness = TICK_BASELINE + 5
        if layout.axes[0].names is not None:
            names = sorted({name for axis in layout.axes for _, name in axis.names or ()})
            layout.name_width = self._compute_name_pitch(layout) - 6
            self._check_names(layout, names, _MAX_NAME_LINES)
            line_count = max((len(self._wrap_name(name, layout.name_width)) for name in names), default=1)
            layout.thickness += (line_count - 1) * TICK_LINE_HEIGHT
        before = after = 0.0
        for axis in [*layout.axes[:: math.ceil(len(layout.axes) / _OVERHANG_SAMPLES)], layout.axes[-1]]:
            scale = Scale.from_axis(axis, 0, layout.tick_length, 1)
            for value, text in self._select_x_ticks(layout, scale):
                position, half_width = float(scale.to_pixels(value)), self._measure_tick_label(text) / 2
                is_moving = len(layout.axes) > 1  # then any label may reach either end
                before = max(before, half_width - (0 if is_moving else position))
                after = max(after, half_width - (0 if is_moving else layout.tick_length - position))
        layout.overhang = (min(before, _MAX_OVERHANG), min(after, _MAX_OVERHANG))

    def _compute_name_pitch(self, layout: AxisLayout) -> float:
        """Return the least distance between two names, in units."""
        pitch = layout.tick_length
        for axis in layout.axes:
            scale = Scale.from_axis(axis, 0, layout.tick_length, 1)
            positions = sorted(float(scale.to_pixels(value)) for value, name in axis.names or () if name)
            pitch = min([pitch, *(b - a for a, b in itertools.pairwise(positions))])
        return pitch

    def _check_names(self, layout: AxisLayout, names: list[str], max_lines: int) -> bool:
        """Return whether all `names` fit, and record in `layout.overflow` one that does not."""
        layout.overflow = ""
        for name in names:
            lines = self._wrap_name(name, layout.name_width)
            if len(lines) > max_lines or any(
                self._measure_tick_label(line) > layout.name_width for line in lines
            ):
                layout.overflow = name
        return not layout.overflow

    def _select_y_ticks(self, layout: AxisLayout, axis: Axis) -> Ticks:
        for max_intervals in range(int(min(max(layout.tick_length / 40, 2), 7)), 0, -1):
            ticks = compute_ticks(axis, max_intervals)
            if axis.names is not None or len(ticks) < 2:
                return ticks
            last_two = Scale.from_axis(axis, 0, layout.tick_length, 1).to_pixels([ticks[-2][0], ticks[-1][0]])
            if last_two[1] - last_two[0] >= TICK_LINE_HEIGHT:
                return ticks
        return ticks[:1] + ticks[2:][-1:]

    def _select_x_ticks(self, layout: AxisLayout, scale: Scale) -> Ticks:
        """Return as many ticks as fit without their labels touching."""
        axis = replace(scale.axis, low=scale.low, high=scale.high)
        if axis.names is not None:
            return compute_ticks(axis, 0)
        scale = scale._replace(start=0, end=layout.tick_length)
        for max_intervals in range(int(min(max(layout.tick_length / 58, 3), 9)), 0, -1):
            ticks = compute_ticks(axis, max_intervals)
            centers = scale.to_pixels([value for value, _ in ticks]).tolist()
            spans = zip(centers, (self._measure_tick_label(text) / 2 for _, text in ticks), strict=True)
            if all(a + half_a + 9 < b - half_b for (a, half_a), (b, half_b) in itertools.pairwise(spans)):
                return ticks
        return (ticks[len(ticks) // 2],)

    def build_x_axis(self, layout: AxisLayout, axis: Axis, box: Box) -> AxisGeometry:
        unit, scale = self._unit, Scale.from_axis(axis, box.left, box.right, self._unit)
        ticks, segments = [], [((box.left, box.bottom), (box.right, box.bottom))] if axis.visible else []
        for value, text in self._select_x_ticks(layout, scale):
            x, lines = float(scale.to_pixels(value)), []
            segments.append(((x, box.bottom), (x, box.bottom + TICK_LENGTH * unit)))
            wrapped = self._wrap_name(text, layout.name_width) if layout.has_tick_labels else []
            for index, line in enumerate(wrapped):
                half_width = self._measure_tick_label(line) * unit / 2
                if layout.bounds[0] <= x - half_width and x + half_width <= layout.bounds[1]:
                    y = box.bottom + (TICK_BASELINE + index * TICK_LINE_HEIGHT) * unit
                    lines.append(self._create_tick_label(x - half_width, y, line, axis))
            ticks.append(Tick(value, text, tuple(lines)))
        label = None
        if layout.has_label:
            left = (
                sum(layout.label_extent) - self._typesetter.measure_text(axis.label) * LABEL_SIZE * unit
            ) / 2
            y = box.bottom + layout.label_offset * unit
            label = TextPrimitive(left, y, axis.label, LABEL_SIZE * unit, "ink", layer=AXIS_LAYER)
        return AxisGeometry(scale, tuple(ticks), label, _create_axis_paths(segments))

    def build_y_axis(self, layout: AxisLayout, axis: Axis, box: Box) -> AxisGeometry:
        unit, scale = self._unit, Scale.from_axis(axis, box.bottom, box.top, self._unit)
        ticks, segments = [], [((box.left, box.bottom), (box.left, box.top))] if axis.visible else []
        for value, text in self._select_y_ticks(layout, axis):
            y = float(scale.to_pixels(value))
            if axis.names is None:
                segments.append(((box.left, y), (box.left - TICK_LENGTH * unit, y)))
            wrapped = self._wrap_name(text, layout.name_width) if layout.has_tick_labels else []
            first_baseline = CENTER_TO_BASELINE * TICK_SIZE - (len(wrapped) - 1) / 2 * TICK_LINE_HEIGHT
            lines = tuple(
                self._create_tick_label(
                    box.left - (TICK_PADDING + self._measure_tick_label(line)) * unit,
                    y + (first_baseline + index * TICK_LINE_HEIGHT) * unit,
                    line,
                    axis,
                )
                for index, line in enumerate(wrapped)
            )
            ticks.append(Tick(value, text, lines))
        label = None
        if layout.has_label:
            start = (
                sum(layout.label_extent) + self._typesetter.measure_text(axis.label) * LABEL_SIZE * unit
            ) / 2
            x = box.left - layout.label_offset * unit
            label = TextPrimitive(
                x, start, axis.label, LABEL_SIZE * unit, "ink", rotation=90, layer=AXIS_LAYER
            )
        return AxisGeometry(scale, tuple(ticks), label, _create_axis_paths(segments))

    def _create_tick_label(self, x: float, y: float, text: str, axis: Axis) -> TextPrimitive:
        color = "muted" if axis.names is None else "ink"
        return TextPrimitive(x, y, text, TICK_SIZE * self._unit, color, layer=AXIS_LAYER)


def _create_axis_paths(
    segments: list[tuple[tuple[float, float], tuple[float, float]]],
) -> tuple[PathPrimitive, ...]:
    return tuple(PathPrimitive("line", segment, AXIS_STYLE, layer=AXIS_LAYER) for segment in segments)
