"""A rendered figure, as the markup for a page sees it."""

from collections.abc import Callable

from powerpost.build.manifest import BuildManifest
from powerpost.publish.markup import collapse_whitespace
from powerpost.themes import THEMES, format_output_name, select_dark_alternative, select_primary_theme

_SLIDER_HEIGHT = 60  # CSS pixels, until the player reports its height


class Figure:
    """`resolve_url` maps the name of a file in the output directory to the page's URL for it."""

    def __init__(self, manifest: BuildManifest, resolve_url: Callable[[str], str]) -> None:
        metadata = manifest.metadata
        self.name = manifest.name
        self.caption = collapse_whitespace(metadata.caption)
        self.alt = collapse_whitespace(metadata.alt)
        self.width, self.height = metadata.size
        self.steps = metadata.steps
        self.loop = metadata.loop
        self.is_interactive = "html" in metadata.formats
        self.slider_count = metadata.slider_count
        self.player_height = self.height + _SLIDER_HEIGHT * self.slider_count
        self.primary_theme = select_primary_theme(metadata.themes)
        self.dark_theme = select_dark_alternative(metadata.themes)
        self.paper_theme = next(
            (name for name in metadata.themes if THEMES[name].color_scheme is None), self.primary_theme
        )
        self._resolve_url = resolve_url

    def get_url(self, format: str, theme: str | None = None) -> str:
        return self._resolve_url(format_output_name(self.name, format, theme or self.primary_theme))
