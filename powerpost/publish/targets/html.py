"""Plain HTML: in a hand-written page, or in the Markdown of an engine that has no target of its own."""

import re
from pathlib import Path
from typing import ClassVar

from powerpost.publish.figure import Figure
from powerpost.publish.targets.base import Target, read_text


class PlainHtml(Target):
    name = "html"
    engine = "plain HTML"

    def render_markup(self, figure: Figure) -> str:
        markup = super().render_markup(figure)
        # ASCII is decoded correctly whichever charset the page declares.
        return (
            (markup.strip() if self.post.syntax == "html" else markup)
            .encode("ascii", "xmlcharrefreplace")
            .decode()
        )


class _OtherEngine(PlainHtml):
    """An engine whose URLs cannot be derived from its files, so that the user has to give them."""

    example_directory: ClassVar[str]
    example_prefix: ClassVar = "/figures"
    npm_package: ClassVar[str | None] = None

    def matches_site(self) -> bool:
        is_dependency = self.npm_package and re.search(
            rf'"{self.npm_package}"\s*:', read_text(self.root / "package.json")
        )
        return bool(is_dependency or self.has_own_config()) and self.is_site_page()

    def has_own_config(self) -> bool:
        return bool(self.config_paths)

    @property
    def asset_directory(self) -> Path:
        if self.options.asset_directory is None or self.options.url_prefix is None:
            raise self.create_error(
                f"this is a page of a site built by {self.engine}, which has no target; give --assets a "
                "directory that the site publishes and --url-prefix its address, as in "
                f"`--assets {self.example_directory} --url-prefix {self.example_prefix}`"
            )
        if self.has_interactive_figures:
            self.notes.add(
                f"{self.engine} must copy the .html files in {self.options.asset_directory} unchanged"
            )
        return super().asset_directory


class Hexo(_OtherEngine):
    engine = "Hexo"
    config_names = ("_config.yml",)
    npm_package = "hexo"
    example_directory = "source/figures"

    def has_own_config(self) -> bool:
        has_hexo_key = re.search(
            r"(?m)^(source_dir|public_dir|new_post_name|# Hexo)\b", self.read_config_text()
        )
        return bool(has_hexo_key or (self.config_paths and (self.root / "scaffolds").is_dir()))


class Zola(_OtherEngine):
    engine = "Zola"
    config_names = ("zola.toml", "config.toml")
    example_directory = "static/figures"

    def has_own_config(self) -> bool:
        return self.post_directory.is_relative_to(self.root / "content") and "base_url" in self.config


class Eleventy(_OtherEngine):
    engine = "Eleventy"
    config_names = (".eleventy.js", *(f"eleventy.config.{suffix}" for suffix in ("js", "mjs", "cjs", "ts")))
    npm_package = "@11ty/eleventy"
    example_directory = "public/figures"


class Pelican(_OtherEngine):
    engine = "Pelican"
    config_names = ("pelicanconf.py",)
    example_directory = "content/images"
    example_prefix = "/images"
