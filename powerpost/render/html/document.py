"""The self-contained HTML file of an interactive figure."""

import io
import json
import urllib.parse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from jinja2 import Template

from powerpost.render.html.serializer import SceneSerializer
from powerpost.render.options import CREATOR
from powerpost.render.renderer import FigureRenderer
from powerpost.render.settings import use_matplotlib_settings
from powerpost.render.theme import Theme, is_dark
from powerpost.themes import THEMES, select_primary_theme


class Slider(NamedTuple):
    label: str
    values: Sequence[str]  # plain text for each step
    start: int


@dataclass(frozen=True)
class PlayerContent:
    """What the player shows beside the scenes. All text is plain."""

    title: str
    alt: str
    sliders: Sequence[Slider]  # frames run through their combinations, the last fastest
    table_header: Sequence[str]
    table_rows: Sequence[Sequence[Sequence[str]]]  # [frame, row, column]: the numbers behind each frame


def build_document(renderers: Sequence[FigureRenderer], content: PlayerContent) -> str:
    """Build the document. `renderers` lay out the same frames, from the widest to the narrowest."""
    first = renderers[0]
    names = tuple(name for name, definition in THEMES.items() if definition.color_scheme)
    themes = [Theme.from_options(name, replace(first.options, themes=names)) for name in names]
    with use_matplotlib_settings():
        serializer = SceneSerializer(themes, first.layout)
        layouts = [serializer.encode_layout(renderer.layout) for renderer in renderers]
    timing = first.options.timing
    data = {
        "alt": content.alt,
        "themes": [_encode_theme(theme) for theme in themes],
        "timing": {
            "fps": timing.fps,
            "hold": timing.hold,
            "loop": timing.loop,
            "autoplay": timing.frames > 1,
        },
        "sliders": [slider._asdict() for slider in content.sliders],
        "numbers": {"header": content.table_header, "rows": content.table_rows},
        "layouts": layouts,
        "css": _read_asset("player.css"),
        **serializer.get_tables(),
    }
    # With "<" escaped, no user text can end the script element.
    payload = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")
    template: Template = Template(_read_asset("document.html"), autoescape=True, keep_trailing_newline=True)
    return template.render(
        creator=CREATOR,
        content=content,
        width=round(first.layout.width),
        still_url=_encode_still(first, content.sliders),
        payload=payload,
        script=_read_asset("player.js"),
    )


def _encode_theme(theme: Theme) -> dict[str, object]:
    colors = {role: "#" + bytes(theme.get_rgb(role)).hex() for role in ("background", "ink", "muted", "blue")}
    return {"isDark": is_dark(theme.background), "isTransparent": theme.is_transparent, "colors": colors}


def _encode_still(renderer: FigureRenderer, sliders: Sequence[Slider]) -> str:
    """Return the starting frame as an SVG data URL, which shows where scripts do not run."""
    frame = 0
    for slider in sliders:
        frame = frame * len(slider.values) + slider.start
    buffer = io.StringIO()
    figure = renderer.create_figure(frame, select_primary_theme(renderer.options.themes))
    with use_matplotlib_settings():
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    markup = " ".join(buffer.getvalue()[buffer.getvalue().index("<svg") :].split())
    return "data:image/svg+xml," + urllib.parse.quote(markup, safe=" /:=,;()")


def _read_asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
