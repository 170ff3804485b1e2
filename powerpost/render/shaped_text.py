"""A matplotlib text artist that draws the layout's own lines of text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox

from powerpost.render.primitives import HALO_WIDTH, TextPrimitive
from powerpost.render.theme import Theme
from powerpost.render.typesetter import Typesetter
from powerpost.text import join_runs, split_runs, to_plain_text
from powerpost.themes import CSS_DPI

POINTS_PER_PIXEL = 72 / CSS_DPI
_ASCENT, _DESCENT = 0.8, 0.25  # in ems


class ShapedText(Text):
    """Unlike `Text`, it mixes maths with right-to-left text and fallback fonts, and is selectable in SVG.

    It reverts to the behavior of `Text` once a user changes its text, font or rotation.
    """

    def __init__(
        self,
        lines: Sequence[TextPrimitive],
        anchor: tuple[float, float],
        typesetter: Typesetter,
        theme: Theme,
        **properties: Any,
    ) -> None:
        """`lines` are drawn at their offsets from `anchor`, the layout's position for this artist."""
        self._lines, self._anchor, self._typesetter, self._theme = lines, anchor, typesetter, theme
        first = lines[0]
        face = typesetter.fonts.select_faces(bold=first.bold, italic=False)[0]
        font = FontProperties(
            fname=face.path, size=first.size * POINTS_PER_PIXEL, math_fontfamily=typesetter.fonts.math_font
        )
        # matplotlib needs an escape on every dollar that does not delimit maths.
        text = "\n".join(join_runs(split_runs(line.text)) for line in lines)
        color = theme.get_text_color(first.color)
        super().__init__(text=text, color=color, fontproperties=font, rotation=first.rotation, **properties)
        self.set_rotation_mode("anchor")
        self._initial_state = self._get_state()

    def _get_state(self) -> tuple[object, ...]:
        return self.get_text(), hash(self.get_fontproperties()), self.get_rotation()

    def _get_line_transform(self, line: TextPrimitive, pixel_size: float) -> Affine2D:
        """Map ems along `line` to display coordinates, in which a CSS pixel is `pixel_size` long."""
        origin = self.get_transform().transform(self.get_unitless_position())
        offset = np.array([line.x - self._anchor[0], self._anchor[1] - line.y]) * pixel_size
        return (
            Affine2D().scale(line.size * pixel_size).rotate_deg(line.rotation).translate(*(origin + offset))
        )

    def get_window_extent(self, renderer: Any = None, dpi: float | None = None) -> Bbox:
        figure = self.get_figure(root=True)
        if self._get_state() != self._initial_state or figure is None:
            return super().get_window_extent(renderer, dpi)
        return Bbox.union(
            [
                Bbox.from_extents(
                    0, -_DESCENT, self._typesetter.measure_text(line.text, line.bold), _ASCENT
                ).transformed(self._get_line_transform(line, figure.dpi / CSS_DPI))
                for line in self._lines
            ]
        )

    def draw(self, renderer: Any) -> None:
        if self._get_state() != self._initial_state or not self.get_visible():
            super().draw(renderer)
            return
        renderer.open_group("text", self.get_gid())
        for line in self._lines:
            transform = self._get_line_transform(line, renderer.points_to_pixels(POINTS_PER_PIXEL))
            if line.halo:
                self._draw_halo(renderer, line, transform)
            self._draw_runs(renderer, line, transform)
            if hasattr(renderer, "writer"):
                self._write_selectable_text(renderer, line, transform)
        renderer.close_group("text")
        self.stale = False

    def _draw_halo(self, renderer: Any, line: TextPrimitive, transform: Affine2D) -> None:
        context = renderer.new_gc()
        context.set_foreground(self._theme.get_text_color("background"), isRGBA=True)
        context.set_linewidth(HALO_WIDTH * line.size * POINTS_PER_PIXEL)
        context.set_joinstyle("round")
        renderer.draw_path(context, self._typesetter.get_path(line.text, line.bold), transform)
        context.restore()

    def _draw_runs(self, renderer: Any, line: TextPrimitive, transform: Affine2D) -> None:
        context, size = renderer.new_gc(), line.size * POINTS_PER_PIXEL
        context.set_foreground(self.get_color())
        context.set_alpha(self.get_alpha())
        for run in self._typesetter.shape_text(line.text, line.bold):
            x, y = transform.transform((run.x, 0))
            y = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
            if run.face is None:
                text, font = f"${run.text}$", self._typesetter.get_math_properties(size)
            else:
                text, font = run.text, FontProperties(fname=run.face.path, size=size)
            renderer.draw_text(context, x, y, text, font, line.rotation % 360, ismath=run.face is None)
        context.restore()

    def _write_selectable_text(self, renderer: Any, line: TextPrimitive, transform: Affine2D) -> None:
        """Lay invisible SVG text over the glyph outlines, which look the same without the font."""
        x, y = transform.transform((0, 0))
        size = line.size * POINTS_PER_PIXEL
        attributes = {
            "transform": f"translate({x:.2f} {renderer.height - y:.2f}) rotate({-line.rotation})",
            "textLength": f"{self._typesetter.measure_text(line.text, line.bold) * size:.2f}",
            "lengthAdjust": "spacingAndGlyphs",
            "style": f"font: {size:.2f}px sans-serif; fill-opacity: 0; unicode-bidi: plaintext",
        }
        renderer.writer.element("text", to_plain_text(line.text), attrib=attributes)
