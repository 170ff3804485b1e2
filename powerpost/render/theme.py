"""Resolve a scene's colors and dashes under one theme and the spec's `[style]`."""

import functools
import itertools
from collections.abc import Sequence
from typing import Self

from powerpost.render.options import RenderOptions
from powerpost.render.primitives import PathPrimitive
from powerpost.scene import LegendEntry
from powerpost.themes import THEMES, ThemeDefinition

type Rgb = tuple[int, int, int]
type Rgba = tuple[float, float, float, float]  # each from 0 to 1
type DashPattern = tuple[float, ...]  # alternate on and off lengths, in line widths; empty is solid

TEXT_CONTRAST = 4.5
LINE_CONTRAST = 3.0
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_DASH_PATTERNS: dict[str, DashPattern] = {
    "solid": (),
    "longdash": (7, 2),
    "dotted": (1.1, 1.7),
    "dashdot": (5, 1.6, 1.1, 1.6),
    "dashed": (3.4, 2.2),
    "dashdotdot": (5, 1.4, 1, 1.4, 1, 1.4),
}
# For monochrome figures with more curves than there are named patterns.
_EXTRA_PATTERNS: list[DashPattern] = [(2, 0.8), (12, 1.5, 3, 1.5), (1, 1, 1, 4), (3, 1, 3, 4), (1, 3.6)]


class Theme:
    def __init__(
        self,
        definition: ThemeDefinition,
        background: str | None = None,
        legend: Sequence[LegendEntry] = (),
    ) -> None:
        """`background` is a color or "transparent". A monochrome theme needs the figure's `legend`."""
        self._definition = definition
        self.is_transparent = background == "transparent"
        self._has_own_background = background not in (None, "transparent")
        # If transparent, this is the color that the page is assumed to have.
        self.background = self._look_up_color(
            background if background and self._has_own_background else "background"
        )
        self._is_dark = is_dark(self.background)
        self._curve_patterns = _assign_dash_patterns(legend) if definition.is_monochrome else {}
        self._fill_grays = _assign_fill_grays(legend) if definition.is_monochrome else {}
        self.get_rgb = functools.cache(self._compute_rgb)

    @classmethod
    def from_options(cls, name: str, options: RenderOptions, legend: Sequence[LegendEntry] = ()) -> Self:
        """Create the theme `name`, with `options.background` if that applies to it.

        A background color applies to those of `options.themes` that match its lightness. If none matches, it
        applies to all of them but the monochrome one, and they take the colors of the theme that does match.
        """
        definition, background = THEMES[name], options.background
        if background is None or background == "transparent":
            return cls(definition, background, legend)
        scheme = "dark" if is_dark(cls(definition, background).background) else "light"
        is_claimed = any(THEMES[other].color_scheme == scheme for other in options.themes)
        if definition.is_monochrome or (is_claimed and definition.color_scheme != scheme):
            return cls(definition, None, legend)
        return cls(next(each for each in THEMES.values() if each.color_scheme == scheme), background, legend)

    def _look_up_color(self, color: str) -> Rgb:
        if not color.startswith("ramp:"):
            return parse_hex(self._definition.colors.get(color, color))
        ramp = self._definition.ramp
        position = float(color.removeprefix("ramp:")) * (len(ramp) - 1)
        index = min(int(position), len(ramp) - 2)
        return blend_colors(parse_hex(ramp[index]), parse_hex(ramp[index + 1]), position - index)

    def _compute_rgb(self, color: str, *, is_text: bool = False) -> Rgb:
        """Resolve `color`, blending it towards ink until it has enough contrast with the background.

        A user's line color is left unchanged on a light background, for which it is assumed to be chosen.
        """
        if color == "background":
            return self.background
        rgb = self._look_up_color(color)
        if is_text or self._definition.is_monochrome:
            required = TEXT_CONTRAST
        else:
            required = LINE_CONTRAST if self._is_dark or not color.startswith("#") else 1
        if self._definition.is_monochrome:
            gray = round(0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2])
            rgb = (gray, gray, gray)
        shades = (blend_colors(rgb, self._look_up_color("ink"), step / 20) for step in range(21))
        return next(
            (shade for shade in shades if compute_contrast(shade, self.background) >= required),
            _WHITE if self._is_dark else _BLACK,
        )

    def get_path_color(self, path: PathPrimitive) -> Rgba:
        rgb, opacity = self.get_rgb(path.style.color), path.style.opacity
        if path.kind == "area":
            rgb = self._fill_grays.get(path.style.color, rgb)
            if self._is_dark:  # a translucent fill needs more opacity to show there
                opacity = 1 - (1 - opacity) ** 1.6
        return normalize_color(rgb, opacity)

    def get_text_color(self, color: str) -> Rgba:
        return normalize_color(self.get_rgb(color, is_text=True))

    def get_dash_pattern(self, path: PathPrimitive) -> DashPattern:
        pattern = _DASH_PATTERNS[path.style.dash]
        return (
            self._curve_patterns.get((path.style.color, path.style.dash), pattern)
            if path.is_curve
            else pattern
        )


def _assign_dash_patterns(legend: Sequence[LegendEntry]) -> dict[tuple[str, str], DashPattern]:
    """Give each (color, dash) among the legend's lines its own pattern, keeping its dash if that is free."""
    keys = dict.fromkeys((entry.style.color, entry.style.dash) for entry in legend if entry.symbol == "line")
    assigned: dict[tuple[str, str], DashPattern] = {}
    for key in sorted(keys, key=lambda key: key[0] != "ink"):
        if _DASH_PATTERNS[key[1]] not in assigned.values():
            assigned[key] = _DASH_PATTERNS[key[1]]
    patterns = [*_DASH_PATTERNS.values(), *_EXTRA_PATTERNS]
    unused = itertools.cycle([pattern for pattern in patterns if pattern not in assigned.values()])
    return assigned | {key: next(unused) for key in keys if key not in assigned}


def _assign_fill_grays(legend: Sequence[LegendEntry]) -> dict[str, Rgb]:
    """Spread the colors of the legend's areas evenly from black to light gray, if there are several."""
    colors = list(dict.fromkeys(entry.style.color for entry in legend if entry.symbol == "area"))
    return {
        color: blend_colors(_BLACK, _WHITE, 0.7 * index / (len(colors) - 1))
        for index, color in enumerate(colors if len(colors) > 1 else [])
    }


def parse_hex(code: str) -> Rgb:
    red, green, blue = bytes.fromhex(code[1:])
    return red, green, blue


def normalize_color(rgb: Rgb, opacity: float = 1.0) -> Rgba:
    return rgb[0] / 255, rgb[1] / 255, rgb[2] / 255, opacity


def blend_colors(start: Rgb, end: Rgb, fraction: float) -> Rgb:
    red, green, blue = (round(a + (b - a) * fraction) for a, b in zip(start, end, strict=True))
    return red, green, blue


def is_dark(color: Rgb) -> bool:
    return compute_contrast(color, _WHITE) > compute_contrast(color, _BLACK)


def compute_contrast(first: Rgb, second: Rgb) -> float:
    """Compute the WCAG contrast ratio, from 1 to 21."""

    def compute_luminance(color: Rgb) -> float:
        linear = (c / 255 / 12.92 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in color)
        return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    darker, lighter = sorted(map(compute_luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)
