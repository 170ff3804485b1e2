"""Draw primitives directly on matplotlib's Agg canvas, over a background that is drawn once."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox

from powerpost.render.agg import GraphicsContextBase, RendererAgg
from powerpost.render.encoders.video import Pixels, pack_color
from powerpost.render.layout import Layout
from powerpost.render.primitives import (
    HALO_WIDTH,
    RING_WIDTH,
    PathPrimitive,
    Primitive,
    TextPrimitive,
    create_closed_path,
)
from powerpost.render.theme import Theme
from powerpost.scene import Scene

_MAX_CACHED_CONTEXTS = 1024


class AggRenderer:
    def __init__(self, layout: Layout, theme: Theme, scale: float, *, transparent: bool = False) -> None:
        self._layout, self._theme, self._scale = layout, theme, scale
        self.width, self.height = round(layout.width * scale), round(layout.height * scale)
        self._canvas: Any = RendererAgg(self.width, self.height, 72)
        self._pixels: Pixels = np.asarray(self._canvas.buffer_rgba())
        self._to_device = Affine2D().scale(scale, -scale).translate(0, self.height).frozen()
        self._blank = pack_color(theme.background, 0 if transparent else 255)
        self._static: set[Primitive] | None = None
        self._background = self._pixels
        self._contexts: dict[PathPrimitive, GraphicsContextBase] = {}
        self._text_context = GraphicsContextBase()
        self._text_context.set_snap(False)
        self._text_context.set_joinstyle("round")
        self._text_context.set_foreground(theme.get_text_color("background"), isRGBA=True)

    def draw_scene(self, scene: Scene) -> Pixels:
        """Return the pixels of `scene`, in a buffer that the next call overwrites."""
        drawing = self._layout.build_drawing(scene)
        decorations = drawing.decorations
        # The background has what all frames so far have in common, so it settles within a few frames.
        if self._static is None or not self._static.issubset(decorations):
            self._static = (
                set(decorations) if self._static is None else self._static.intersection(decorations)
            )
            self._pixels.view(np.uint32)[:] = self._blank
            self._draw_primitives(primitive for primitive in decorations if primitive in self._static)
            self._background = self._pixels.copy()
        else:
            self._pixels[:] = self._background
        self._draw_primitives(primitive for primitive in decorations if primitive not in self._static)
        self._draw_primitives(drawing.marks)
        return self._pixels

    def _draw_primitives(self, primitives: Iterable[Primitive]) -> None:
        for primitive in primitives:
            if isinstance(primitive, PathPrimitive):
                self._draw_path(primitive)
            elif primitive.text.strip():
                self._draw_text(primitive)

    def _create_context(self, path: PathPrimitive) -> GraphicsContextBase:
        context, unit = GraphicsContextBase(), self._layout.unit * self._scale
        width = unit * {"line": path.style.width, "rings": RING_WIDTH}.get(path.kind, 0)
        context.set_foreground(self._theme.get_path_color(path), isRGBA=True)
        context.set_linewidth(width)
        context.set_snap(False if path.kind in ("dots", "rings") else None)
        if path.kind == "line" and (pattern := self._theme.get_dash_pattern(path)):
            context.set_dashes(0, [length * width for length in pattern])
        if clip := path.clip:
            corners = self._to_device.transform([(clip.left, clip.bottom), (clip.right, clip.top)])
            context.set_clip_rectangle(Bbox(corners))
        return context

    def _draw_path(self, path: PathPrimitive) -> None:
        if (key := path._replace(points=None)) not in self._contexts:
            if len(self._contexts) >= _MAX_CACHED_CONTEXTS:
                self._contexts.clear()
            self._contexts[key] = self._create_context(path)
        context = self._contexts[key]
        if path.kind == "line":
            line = Path(path.points)
            line.should_simplify = False  # it keeps different vertices in each frame, so curves shimmer
            self._canvas.draw_path(context, line, self._to_device)
        elif path.kind == "area":
            self._canvas.draw_path(
                context, create_closed_path(path.points), self._to_device, context.get_rgb()
            )
        else:
            radius = Affine2D().scale(path.style.width * self._layout.unit * self._scale / 2)
            fill = context.get_rgb() if path.kind == "dots" else None
            self._canvas.draw_markers(
                context, Path.unit_circle(), radius, Path(path.points), self._to_device, fill
            )

    def _get_text_transform(self, text: TextPrimitive) -> Affine2D:
        size, x, y = text.size * self._scale, text.x * self._scale, self.height - text.y * self._scale
        # A baseline on a pixel boundary keeps small text sharp.
        if text.rotation:
            sine = size * text.rotation / 90
            matrix = [[0, -sine, round(x)], [sine, 0, y], [0, 0, 1]]
        else:
            matrix = [[size, 0, x], [0, size, round(y)], [0, 0, 1]]
        return Affine2D(np.array(matrix, dtype=float))

    def _draw_text(self, text: TextPrimitive) -> None:
        transform = self._get_text_transform(text)
        outline, context = self._layout.typesetter.get_path(text.text, text.bold), self._text_context
        if text.halo:
            context.set_linewidth(HALO_WIDTH * text.size * self._scale)
            self._canvas.draw_path(context, outline, transform)
        context.set_linewidth(0)
        self._canvas.draw_path(context, outline, transform, self._theme.get_text_color(text.color))
