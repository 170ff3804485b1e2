"""The backend for SVG and PDF. It builds an ordinary matplotlib figure, which users can also add to."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.transforms import Bbox, BboxTransformTo, Transform, TransformedBbox
lazy from matplotlib.backends.backend_pdf import PdfPages

from powerpost.progress import track_progress
from powerpost.render.axes import AXIS_STYLE, AxisGeometry
from powerpost.render.layout import Layout, PanelGeometry
from powerpost.render.metrics import TICK_BASELINE, TICK_LENGTH, TICK_PADDING
from powerpost.render.options import CREATOR, RenderOptions
from powerpost.render.primitives import (
    RING_WIDTH,
    PathPrimitive,
    Primitive,
    TextPrimitive,
    create_closed_path,
)
from powerpost.render.settings import use_matplotlib_settings
from powerpost.render.shaped_text import POINTS_PER_PIXEL, ShapedText
from powerpost.render.theme import Theme, normalize_color
from powerpost.themes import CSS_DPI


class NotebookFigure(Figure):
    """A figure that Jupyter displays without pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        buffer = io.BytesIO()
        with use_matplotlib_settings():
            self.savefig(buffer, format="png")
        return buffer.getvalue(), {"width": round(self.get_figwidth() * CSS_DPI)}


class MatplotlibRenderer:
    def __init__(self, options: RenderOptions) -> None:
        self._options = options

    def render_scenes(self, layout: Layout, theme: Theme, paths: Mapping[str, Path]) -> list[str]:
        """An SVG has the last frame, and a PDF has a page for each frame."""
        if "svg" in paths:
            figure = self.create_figure(layout, theme, -1)
            figure.savefig(paths["svg"], format="svg", metadata={"Creator": CREATOR, "Date": None})
        if "pdf" in paths:
            metadata = {"Creator": CREATOR, "Producer": None, "CreationDate": None}
            with PdfPages(paths["pdf"], metadata=metadata) as pages:
                for index in track_progress("Drawing PDF pages", range(len(layout.scenes))):
                    pages.savefig(self.create_figure(layout, theme, index))
        return []

    def create_figure(self, layout: Layout, theme: Theme, index: int) -> Figure:
        figure = NotebookFigure(
            (layout.width / CSS_DPI, layout.height / CSS_DPI),
            CSS_DPI * self._options.scale,
            facecolor=normalize_color(theme.background, 0 if theme.is_transparent else 1),
        )
        FigureCanvasAgg(figure)
        builder, drawing = (
            _FigureBuilder(figure, layout, theme),
            layout.build_drawing(layout.get_scene(index)),
        )
        for geometry, marks in drawing.panels:
            axes = builder.add_axes(geometry)
            for primitive in marks:
                builder.add_mark(axes, primitive, geometry)
        for primitive in [*drawing.captions, *(each for entry in drawing.legend for each in entry)]:
            builder.add_decoration(primitive)
        return figure


class _FigureBuilder:
    def __init__(self, figure: Figure, layout: Layout, theme: Theme) -> None:
        self._figure, self._layout, self._theme = figure, layout, theme
        self._unit = layout.unit * POINTS_PER_PIXEL

    def _to_figure_fraction(self, points: Any) -> Any:
        """Convert CSS pixels of shape [..., 2]."""
        return np.asarray(points) / (self._layout.width, -self._layout.height) + (0, 1)

    def add_decoration(self, primitive: Primitive) -> None:
        points = self._to_figure_fraction(_get_points(primitive))
        self._figure.add_artist(self._create_artist(primitive, points, self._figure.transFigure))

    def add_axes(self, geometry: PanelGeometry) -> Axes:
        box, x, y = geometry.box, geometry.x.scale, geometry.y.scale
        corners = Bbox(self._to_figure_fraction([(box.left, box.bottom), (box.right, box.top)]))
        axes = self._figure.add_axes(corners.bounds, facecolor="none", axisbelow=True)
        axes.set(
            xscale="log" if x.axis.scale == "log" else "linear",
            yscale="log" if y.axis.scale == "log" else "linear",
            xlim=(x.low, x.high),
            ylim=(y.low, y.high),
        )
        axes.minorticks_off()
        color = normalize_color(self._theme.get_rgb(AXIS_STYLE.color))
        axes.spines[:].set(visible=False, color=color, linewidth=AXIS_STYLE.width * self._unit, zorder=0.5)
        axes.spines["bottom"].set_visible(x.axis.visible)
        axes.spines["left"].set_visible(y.axis.visible)
        axes.tick_params(width=AXIS_STYLE.width * self._unit, color=color, labelcolor=color)
        self._configure_axis(axes.xaxis, geometry.x, box.bottom + TICK_BASELINE * self._layout.unit)
        self._configure_axis(axes.yaxis, geometry.y, box.left - TICK_PADDING * self._layout.unit)
        return axes

    def _configure_axis(self, axis: XAxis | YAxis, geometry: AxisGeometry, label_position: float) -> None:
        """Set the ticks and the label. `label_position` is the tick labels' anchor, across the axis."""
        is_horizontal = isinstance(axis, XAxis)
        length = TICK_LENGTH if is_horizontal or geometry.scale.axis.names is None else 0
        padding = (TICK_BASELINE if is_horizontal else TICK_PADDING) - length
        axis.set_tick_params(length=length * self._unit, pad=padding * self._unit)
        axis.set_ticks([tick.value for tick in geometry.ticks])
        texts = []
        for artist, tick in zip(axis.get_major_ticks(len(geometry.ticks)), geometry.ticks, strict=True):
            if tick.lines:
                position = float(geometry.scale.to_pixels(tick.value))
                artist.label1 = self._create_text(
                    tick.lines,
                    (position, label_position) if is_horizontal else (label_position, position),
                    transform=artist.label1.get_transform(),
                    ha="center" if is_horizontal else "right",
                    va="baseline" if is_horizontal else "center_baseline",
                )
            texts.append(artist.label1.get_text() if tick.lines else "")
        axis.set_ticklabels(texts)
        if label := geometry.label:
            axis.label = self._create_text([label], (label.x, label.y))
            x, y = self._to_figure_fraction((label.x, label.y))
            axis.set_label_coords(x, y, transform=self._figure.transFigure)

    def add_mark(self, axes: Axes, primitive: Primitive, geometry: PanelGeometry) -> None:
        """Add `primitive` in data coordinates, so that it follows if a user changes the limits."""
        x, y = np.transpose(_get_points(primitive))
        points = np.column_stack([geometry.x.scale.to_values(x), geometry.y.scale.to_values(y)])
        artist = self._create_artist(primitive, points, axes.transData)
        adders: dict[type, Any] = {Line2D: axes.add_line, PathPatch: axes.add_patch}
        adders.get(type(artist), axes.add_artist)(artist)
        artist.set_clip_path(None)
        if isinstance(primitive, TextPrimitive):
            artist.set_clip_on(False)
            return
        box = geometry.box
        clip = primitive.clip or box.add_margin(2)
        corners = np.array([(clip.left, clip.bottom), (clip.right, clip.top)])
        fractions = (corners - (box.left, box.bottom)) / (box.width, -box.height)
        artist.set_clip_box(TransformedBbox(Bbox(fractions), BboxTransformTo(axes.bbox)))

    def _create_text(
        self, lines: Sequence[TextPrimitive], anchor: tuple[float, float], **properties: Any
    ) -> ShapedText:
        return ShapedText(
            lines, anchor, self._layout.typesetter, self._theme, figure=self._figure, **properties
        )

    def _create_artist(self, primitive: Primitive, points: Any, transform: Transform) -> Any:
        """`points` has shape [point, 2], in the coordinates of `transform`."""
        if isinstance(primitive, TextPrimitive):
            x, y = points[0]
            return self._create_text([primitive], (primitive.x, primitive.y), x=x, y=y, transform=transform)
        width, color = primitive.style.width * self._unit, self._theme.get_path_color(primitive)
        if primitive.kind == "area":
            path = create_closed_path(points)
            return PathPatch(path, facecolor=color, linewidth=0, transform=transform, zorder=2)
        line = Line2D(*points.T, color=color, transform=transform)
        if primitive.kind == "line":
            pattern = self._theme.get_dash_pattern(primitive)
            line.set(linewidth=width, linestyle=(0, pattern) if pattern else "-", solid_capstyle="butt")
        elif primitive.kind == "dots":
            line.set(linestyle="", marker="o", markersize=width, markeredgewidth=0)
        else:
            line.set(
                linestyle="",
                marker="o",
                markersize=width,
                markeredgewidth=RING_WIDTH * self._unit,
                mfc="none",
            )
        return line


def _get_points(primitive: Primitive) -> Any:
    return primitive.points if isinstance(primitive, PathPrimitive) else [(primitive.x, primitive.y)]
