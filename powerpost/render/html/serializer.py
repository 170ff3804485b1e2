"""Convert layouts to the data that player.js draws. Anything that recurs is stored once, by index."""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from powerpost.progress import track_progress
from powerpost.render.html.geometry import GLYPH_RESOLUTION, encode_glyphs, encode_path
from powerpost.render.layout import Drawing, Layout, PanelGeometry
from powerpost.render.primitives import HALO_WIDTH, RING_WIDTH, PathPrimitive, Primitive, TextPrimitive
from powerpost.render.scale import Scale
from powerpost.render.theme import Rgba, Theme
from powerpost.render.typesetter import Typesetter
from powerpost.text import to_plain_text

_UNITS_PER_PIXEL = 4
_TOLERANCE = 0.2  # CSS pixels of the first layout, by which a simplified path may move
_MAX_OVERSHOOT = 8  # axis lengths by which a point may lie outside its panel


class _Reference(NamedTuple):
    """Maps a path's integers to pixels. A panel's marks are relative to its axes, so layouts share them."""

    x: float = 0
    y: float = 0
    x_unit: float = 1 / _UNITS_PER_PIXEL
    y_unit: float = 1 / _UNITS_PER_PIXEL


class _Interned(dict[Hashable, int]):
    def __missing__(self, key: Hashable) -> int:
        index = self[key] = len(self)
        return index


class SceneSerializer:
    def __init__(self, themes: Sequence[Theme], first_layout: Layout) -> None:
        """Colors are given for each of `themes`. `first_layout` sets the resolution of the paths."""
        self._themes = themes
        self._resolution = _UNITS_PER_PIXEL * np.array([first_layout.width, first_layout.height]) * 0.8
        self._styles, self._paths, self._strings, self._glyphs, self._axes = (_Interned() for _ in range(5))
        self._encode_string = functools.cache(self._encode_string_uncached)
        self._encode_path_style = functools.cache(self._encode_path_style_uncached)
        self._encode_outline = functools.cache(
            lambda outline: self._glyphs[encode_glyphs(outline.path), round(outline.width * GLYPH_RESOLUTION)]
        )
        self._encode_decoration = functools.lru_cache(maxsize=4096)(self._encode_primitive)

    def get_tables(self) -> dict[str, Any]:
        return {
            "glyphResolution": GLYPH_RESOLUTION,
            "styles": [dict(style) for style in self._styles],  # type: ignore[call-overload]
            "axes": [dict(axis) for axis in self._axes],  # type: ignore[call-overload]
            "paths": list(self._paths),
            "strings": list(self._strings),
            "glyphs": list(self._glyphs),
        }

    def encode_layout(self, layout: Layout) -> dict[str, Any]:
        """Encode every frame. A primitive is [style, path], or [style, string, x, y] for text."""
        frames, min_text_size = [], math.inf
        for index in track_progress("Writing HTML frames", range(len(layout.scenes))):
            scene = layout.get_scene(index)
            drawing = layout.build_drawing(scene)
            legend = {primitive for entry in drawing.legend for primitive in entry}
            decorations = drawing.decorations
            sizes = (each.size for each in decorations if isinstance(each, TextPrimitive))
            min_text_size = min([min_text_size, *sizes])
            frames.append(
                (
                    [self._encode_decoration(each, layout, each in legend) for each in decorations],
                    self._encode_marks(drawing, layout),
                    [self._encode_limits(panel.geometry) for panel in drawing.panels],
                    [self._encode_string(entry.text, False, layout.typesetter) for entry in scene.legend],
                )
            )
        shared = set.intersection(*(set(frame[0]) for frame in frames))
        return {
            "width": round(layout.width, 2),
            "height": round(layout.height, 2),
            "minTextSize": round(min(min_text_size, layout.height), 2),
            "legend": [_encode_legend_entry(entry, layout) for entry in drawing.legend],
            "shared": [each for each in frames[0][0] if each in shared],
            "frames": [
                [[*(each for each in decorations if each not in shared), *marks], limits, labels]
                for decorations, marks, limits, labels in frames
            ],
        }

    def _encode_marks(self, drawing: Drawing, layout: Layout) -> list[tuple[float, ...]]:
        encoded = []
        for index, (geometry, marks) in enumerate(drawing.panels):
            (left, right), (bottom, top) = map(_get_pixel_range, (geometry.x.scale, geometry.y.scale))
            units = np.array([right - left, top - bottom]) / self._resolution
            reference = _Reference(left, bottom, *units.tolist())
            encoded += [self._encode_primitive(mark, layout, False, reference, index) for mark in marks]
        return encoded

    def _encode_limits(self, geometry: PanelGeometry) -> list[float]:
        """Return, for x and then y, the axis's index and its limits, from which the player reads values."""
        encoded: list[float] = []
        for scale in (geometry.x.scale, geometry.y.scale):
            axis = scale.axis
            names = tuple((value, to_plain_text(name)) for value, name in axis.names or ())
            start, end = (round(position, 2) for position in _get_pixel_range(scale))
            description = {"label": to_plain_text(axis.label), "start": start, "end": end, "names": names}
            description |= {"isLog": axis.scale == "log", "isVisible": axis.visible}
            length = axis.low if axis.scale == "log" and axis.high > 2 * axis.low else axis.high - axis.low
            decimals = 3 - math.floor(math.log10(length))
            encoded += [
                self._axes[tuple(description.items())],
                round(axis.low, decimals),
                round(axis.high, decimals),
            ]
        return encoded

    def _encode_primitive(
        self,
        primitive: Primitive,
        layout: Layout,
        is_legend: bool,
        reference: _Reference = _Reference(),  # noqa: B008 (immutable)
        panel: int | None = None,
    ) -> tuple[float, ...]:
        identity = (("series", primitive.series), ("layer", primitive.layer), ("isLegend", is_legend))
        if isinstance(primitive, TextPrimitive):
            style = (
                ("kind", "text"),
                (
                    "colors",
                    tuple(_format_color(each.get_text_color(primitive.color)) for each in self._themes),
                ),
                ("size", round(primitive.size, 2)),
                ("rotation", primitive.rotation),
                ("halo", HALO_WIDTH if primitive.halo else 0),
            )
            string = self._encode_string(primitive.text, primitive.bold, layout.typesetter)
            return self._styles[style + identity], string, _round_half(primitive.x), _round_half(primitive.y)
        points = (np.asarray(primitive.points, dtype=float) - reference[:2]) / reference[2:]
        if panel is not None:
            points = np.clip(points, -_MAX_OVERSHOOT * self._resolution, _MAX_OVERSHOOT * self._resolution)
        path = encode_path(points, primitive.kind, _TOLERANCE * _UNITS_PER_PIXEL)
        style_index = self._encode_path_style(
            primitive._replace(points=None),
            layout.unit,
            (*identity, ("panel", panel), ("reference", reference)),
        )
        return style_index, self._paths[path]

    def _encode_path_style_uncached(self, path: PathPrimitive, unit: float, extra: tuple[Any, ...]) -> int:
        width = path.style.width * unit
        dashes = self._themes[0].get_dash_pattern(path) if path.kind == "line" else ()
        style = (
            ("kind", path.kind),
            ("colors", tuple(_format_color(theme.get_path_color(path)) for theme in self._themes)),
            ("width", round(width, 2)),
            ("ringWidth", round(RING_WIDTH * unit, 2) if path.kind == "rings" else 0),
            ("dashes", " ".join(f"{length * width:.2f}" for length in dashes)),
            ("clip", path.clip and tuple(round(edge, 2) for edge in path.clip)),
        )
        return self._styles[style + extra]

    def _encode_string_uncached(self, text: str, bold: bool, typesetter: Typesetter) -> int:
        outlines = [outline for run in typesetter.shape_text(text, bold) for outline in run.outlines]
        return self._strings[to_plain_text(text), tuple(map(self._encode_outline, outlines))]


def _get_pixel_range(scale: Scale) -> tuple[float, float]:
    start, end = scale.to_pixels([scale.axis.low, scale.axis.high]).tolist()
    return round(start, 4), round(end, 4)


def _encode_legend_entry(entry: list[Primitive], layout: Layout) -> dict[str, Any]:
    """Return what an entry toggles, and its box as [left, top, width, height]."""
    texts = [each for each in entry if isinstance(each, TextPrimitive)]
    symbols = [point for each in entry if isinstance(each, PathPrimitive) for point in each.points]
    left, padding = min(x for x, _ in symbols), 4 * layout.unit
    right = max(
        (each.x + each.size * layout.typesetter.measure_text(each.text) for each in texts), default=left
    )
    top = min((each.y - each.size for each in texts), default=symbols[0][1]) - padding / 2
    bottom = max((each.y for each in texts), default=top) + 1.5 * padding
    box = [left - padding, top, right - left + 2 * padding, bottom - top]
    return {"series": entry[0].series, "layer": entry[0].layer, "box": [round(value, 1) for value in box]}


def _round_half(value: float) -> float:
    rounded = round(2 * value) / 2
    return int(rounded) if rounded.is_integer() else rounded


def _format_color(color: Rgba) -> str:
    return "#" + bytes(round(255 * channel) for channel in color).hex()
