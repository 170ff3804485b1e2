"""Convert scenes to primitives, under one layout that serves every frame."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from powerpost.errors import create_input_error
from powerpost.render.axes import AxisGeometry, TickFitter
from powerpost.render.grid import Grid, has_equal_aspect
from powerpost.render.header import Header
from powerpost.render.labels import LabelPlacer
from powerpost.render.marks import PanelContent, add_span_edges, convert_marks
from powerpost.render.metrics import LABEL_SIZE, LINE_HEIGHT, LayoutOverflowError
from powerpost.render.options import RenderOptions
from powerpost.render.primitives import Box, Primitive, TextPrimitive
from powerpost.render.typesetter import Typesetter
from powerpost.scene import Axis, Panel, Scene, SceneSequence
from powerpost.themes import THEMES

_SHRINK_FACTOR = 0.93
_MIN_UNIT = 0.42  # tick labels are then under 6 pixels tall
_SAMPLE_COUNT = 26  # frames from which label offsets are chosen


class PanelGeometry(NamedTuple):
    box: Box
    x: AxisGeometry
    y: AxisGeometry


class PanelDrawing(NamedTuple):
    geometry: PanelGeometry
    marks: list[Primitive]  # in draw order, labels last


class Drawing(NamedTuple):
    """The primitives of one frame. All but the panels' marks are hashable."""

    captions: list[Primitive]  # the title, counter, headings and outcome strips
    legend: list[list[Primitive]]  # for each entry, its symbol and then its text
    panels: list[PanelDrawing]

    @property
    def decorations(self) -> list[Primitive]:
        """Everything that is drawn before the marks."""
        axes = [axis for panel in self.panels for axis in (panel.geometry.x, panel.geometry.y)]
        return [
            *self.captions,
            *(primitive for entry in self.legend for primitive in entry),
            *(primitive for axis in axes for primitive in axis.primitives),
        ]

    @property
    def marks(self) -> list[Primitive]:
        return [primitive for panel in self.panels for primitive in panel.marks]


def compute_layout(scenes: SceneSequence, options: RenderOptions, typesetter: Typesetter) -> Layout:
    """Fit `scenes` into the size in `options`. Without a `font_size`, text scales with it and may shrink."""
    ratio = min(options.width / 800, options.height / 380)
    natural = ratio if ratio > 1 else math.sqrt(ratio)
    minimum = max(0.64 * min(natural, 1), _MIN_UNIT)
    unit = max(natural, minimum)
    if options.font_size:
        unit = minimum = options.font_size / LABEL_SIZE
    element = ""
    while unit >= minimum:
        try:
            strict = unit > max(0.8 * natural, minimum / _SHRINK_FACTOR)
            return Layout(scenes, options, typesetter, unit, strict=strict)
        except LayoutOverflowError as error:
            element, unit = str(error), unit * _SHRINK_FACTOR
    message = f"there is no room for {element} at {options.width:.0f} × {options.height:.0f} pixels"
    if options.font_size:
        message += f" with a font size of {options.font_size:.3g}; use a smaller one, or a larger `size`"
        raise create_input_error(message, "style", "font_size")
    raise create_input_error(f"{message}; use a larger size, or fewer or shorter parts", "output", "size")


class Layout:
    def __init__(
        self,
        scenes: SceneSequence,
        options: RenderOptions,
        typesetter: Typesetter,
        unit: float,
        *,
        strict: bool,
    ) -> None:
        """`unit` multiplies every font size, line width and gap. If `strict`, cramped panels overflow."""
        self.scenes, self.typesetter, self.unit = scenes, typesetter, unit
        self.width, self.height = options.width, options.height
        self._is_monochrome = any(THEMES[name].is_monochrome for name in options.themes)
        self._header = Header(scenes.outlines, self.width, unit, typesetter, monochrome=self._is_monochrome)
        area = Box(0, self._header.height, self.width, self.height)
        frames = [scene.panels for scene in scenes.outlines]
        self._grid = Grid(frames, area, unit, typesetter, strict=strict, shares_x=options.shares_tick_labels)
        self._fitter = TickFitter(unit, typesetter)
        self._get_geometry = functools.lru_cache(maxsize=2 * len(self._grid.cells))(self._compute_geometry)
        self._placers = [
            LabelPlacer(cell.box, unit, typesetter, functools.partial(self._convert_samples, index))
            for index, cell in enumerate(self._grid.cells)
        ]
        last = len(scenes) - 1
        self.sample_indices = sorted(
            {round(step * last / (_SAMPLE_COUNT - 1)) for step in range(_SAMPLE_COUNT)}
        )
        self._samples: dict[int, Scene] = {}

    def get_scene(self, index: int) -> Scene:
        """Return frame `index`. The sampled frames are cached, since several passes read them."""
        index %= len(self.scenes)
        scene = self._samples.get(index) or self.scenes[index]
        if index in self.sample_indices:
            self._samples[index] = scene
        return scene

    def build_drawing(self, scene: Scene) -> Drawing:
        """Convert `scene`, which must be one of `scenes`."""
        drawing = Drawing(list(self._header.build_titles(scene)), list(self._header.build_legend(scene)), [])
        for index, panel in enumerate(scene.panels):
            geometry = self._get_geometry(index, *self._resolve_axes(scene.panels, index))
            drawing.captions.extend(self._build_panel_captions(index, panel))
            marks = self._placers[index].build_primitives(self._convert_marks(panel, geometry))
            drawing.panels.append(PanelDrawing(geometry, marks))
        return drawing

    def _convert_marks(self, panel: Panel, geometry: PanelGeometry) -> PanelContent:
        marks = add_span_edges(panel.marks) if self._is_monochrome else panel.marks
        return convert_marks(marks, geometry.box, geometry.x.scale, geometry.y.scale, self.unit)

    def _convert_samples(self, index: int) -> Iterator[PanelContent]:
        for scene in map(self.get_scene, self.sample_indices):
            geometry = self._get_geometry(index, *self._resolve_axes(scene.panels, index))
            yield self._convert_marks(scene.panels[index], geometry)

    def _resolve_axes(self, panels: Sequence[Panel], index: int) -> tuple[Axis, Axis]:
        """Return the axes of panel `index`, extended for its own equal aspect or for an aligned panel's."""
        panel = panels[index]
        x, y = panel.x, panel.y
        for other, cell in zip(panels, self._grid.cells, strict=True):
            if has_equal_aspect(other):
                x_range, y_range = (other.x.low, other.x.high), (other.y.low, other.y.high)
                ratio = (
                    (x_range[1] - x_range[0]) / (y_range[1] - y_range[0]) * cell.box.height / cell.box.width
                )
                is_dependent = other is panel or not has_equal_aspect(panel)
                if (
                    is_dependent
                    and other.position.column == panel.position.column
                    and (x.low, x.high) == x_range
                ):
                    x = _extend_axis(x, 1 / ratio)
                if is_dependent and other.position.row == panel.position.row and (y.low, y.high) == y_range:
                    y = _extend_axis(y, ratio)
        return x, y

    def _compute_geometry(self, index: int, x: Axis, y: Axis) -> PanelGeometry:
        cell = self._grid.cells[index]
        return PanelGeometry(
            cell.box,
            self._fitter.build_x_axis(cell.x, x, cell.box),
            self._fitter.build_y_axis(cell.y, y, cell.box),
        )

    def _build_panel_captions(self, index: int, panel: Panel) -> Iterator[Primitive]:
        cell, unit, size = self._grid.cells[index], self.unit, LABEL_SIZE * self.unit
        box, offset = cell.box, 7 + (cell.strip.height if cell.strip else 0)
        if cell.strip and panel.strip:
            yield from cell.strip.build_primitives(panel.strip, box)
        for row, line in enumerate(reversed(self._grid.wrap_heading(panel.heading, box.width))):
            y = box.top - (offset + row * LINE_HEIGHT) * unit
            yield TextPrimitive(box.left, y, line, size, "muted", layer="heading")
        for row, line in enumerate(reversed(self._grid.wrap_heading(panel.row_heading, box.height))):
            x = box.right + (13 + row * LINE_HEIGHT) * unit
            y = (box.top + box.bottom - self.typesetter.measure_text(line) * size) / 2
            yield TextPrimitive(x, y, line, size, "muted", rotation=-90, layer="heading")


def _extend_axis(axis: Axis, factor: float) -> Axis:
    """Lengthen `axis` about its center by `factor`, if that is above 1."""
    margin = (axis.high - axis.low) * max(factor - 1, 0) / 2
    return replace(axis, low=axis.low - margin, high=axis.high + margin)
