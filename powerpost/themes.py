"""Themes and output formats as data. This module imports no library, so any layer can use it."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, get_args

type ThemeName = Literal["light", "dark", "print"]
type OutputFormat = Literal["png", "svg", "pdf", "gif", "mp4", "html"]

OUTPUT_FORMATS: tuple[str, ...] = get_args(OutputFormat.__value__)
CSS_DPI = 96  # sizes are in CSS pixels


class ThemeDefinition(NamedTuple):
    file_suffix: str  # between an output's stem and its extension
    color_scheme: str | None  # the CSS `prefers-color-scheme` that selects it; None if no page does
    colors: Mapping[str, str]  # "#rrggbb" by role
    ramp: tuple[str, ...]  # ordered by lightness towards ink, so that the order survives color blindness
    is_monochrome: bool = False  # every color becomes a gray, and curves differ by dash pattern


COLOR_ROLES = ("ink", "muted", "red", "blue", "gold", "green", "purple", "teal")


def _map_roles(background: str, colors: str) -> dict[str, str]:
    return {"background": background} | dict(zip(COLOR_ROLES, colors.split(), strict=True))


# In order of preference: see `select_primary_theme`.
THEMES: Mapping[str, ThemeDefinition] = {
    "light": ThemeDefinition(
        "",
        "light",
        _map_roles("#ffffff", "#1b1f24 #5f6875 #d1382a #2167b8 #c98308 #1a7f50 #7d44b8 #0f8a96"),
        ("#c98308", "#de5430", "#b82668", "#7b2a9e", "#2f3aa0"),
    ),
    "dark": ThemeDefinition(
        "-dark",
        "dark",
        _map_roles("#14171c", "#e8eaed #9aa4b2 #ff7a6b #6cb2ff #f0b445 #56c98f #c297f5 #4fcad6"),
        ("#5f72ee", "#b267e0", "#f0679e", "#ff8f5e", "#f7cc4d"),
    ),
    "print": ThemeDefinition(
        "-print",
        None,
        _map_roles("#ffffff", "#000000 #555555 #222222 #333333 #666666 #444444 #2a2a2a #5c5c5c"),
        ("#666666", "#222222"),
        is_monochrome=True,
    ),
}
DEFAULT_THEME: ThemeName = "light"


def format_output_name(stem: str, extension: str, theme: str) -> str:
    """Return the file name of one output, such as `coin-dark.png`."""
    suffix = "" if extension == "html" else THEMES[theme].file_suffix  # an HTML figure has every theme
    return f"{stem}{suffix}.{extension}"


def select_primary_theme(names: Iterable[str]) -> str:
    """Return the theme among `names` to use where only one can be shown."""
    return min(names, key=list(THEMES).index)


def select_dark_alternative(names: Iterable[str]) -> str | None:
    """Return the theme among `names` that replaces the primary one on a dark page, if there is one."""
    _, *others = sorted(set(names), key=list(THEMES).index)
    return next((name for name in others if THEMES[name].color_scheme == "dark"), None)


def is_font_file(name: str) -> bool:
    """Return whether `name`, an item of `style.font`, is a file path and not an installed family."""
    return "/" in name or name.lower().endswith((".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2"))
