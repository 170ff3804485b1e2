"""Jekyll, where a post's URL is unrelated to its path."""

import re
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from powerpost.publish.figure import Figure
from powerpost.publish.targets.base import Target, get_text_setting, is_false


class Jekyll(Target):
    name = "jekyll"
    engine = "Jekyll"
    config_names = ("_config.yml", "_config.yaml")
    content_directory_name = "_posts"

    @cached_property
    def _source_directory(self) -> Path:
        return (self.root / get_text_setting(self.config, "source", ".")).resolve()

    @cached_property
    def _renders_liquid(self) -> bool:
        """False if the post, or any of the site's defaults, sets `render_with_liquid: false`."""
        settings = f"{self.post.front_matter or ''}\n{self.read_config_text()}"
        match = re.search(r"(?m)^[^#\n]*\brender_with_liquid\s*:\s*(\w+)", settings)
        return not (match and is_false(match[1]))

    @cached_property
    def _is_chirpy(self) -> bool:
        themes = (get_text_setting(self.config, key) for key in ("theme", "remote_theme"))
        is_fork = (self._source_directory / "_includes" / "refactor-content.html").is_file()
        return is_fork or any("chirpy" in theme.lower() for theme in themes)

    def is_site_page(self) -> bool:
        return self.post_directory.is_relative_to(self._source_directory) and super().is_site_page()

    def get_default_asset_directory(self) -> Path:
        return self._source_directory / "assets" / "powerpost"

    def resolve_site_url(self, asset: Path) -> str:
        path = quote(self.compute_published_path(asset, self._source_directory, hidden_prefixes="._"))
        if self._renders_liquid:
            return Markup(f"{{{{ '/{path}' | relative_url }}}}")
        base_url = quote(get_text_setting(self.config, "baseurl").strip("/"), safe="%/")
        return f"/{base_url}/{path}" if base_url not in ("", "null", "~") else f"/{path}"

    def render_markup(self, figure: Figure) -> str:
        markup = super().render_markup(figure)
        if not self._is_chirpy:
            return markup
        # Chirpy prefixes `baseurl` and `media_subpath` to every "<img " and wraps it in a link, which breaks
        # <picture>. It skips a tag followed by a line break, and kramdown must be kept from normalizing that.
        markup = markup.replace("<img ", "<img\n")
        return f"\n{{::nomarkdown}}{markup}{{:/nomarkdown}}\n" if self.post.syntax == "markdown" else markup
