"""MyST Markdown, as Sphinx and Jupyter Book build it. They copy only files that a directive or role names."""

import copy
import json
import re
from pathlib import Path

from powerpost.publish.figure import Figure
from powerpost.publish.markup import render_element
from powerpost.publish.targets.base import Target
from powerpost.publish.targets.markdown import format_caption


class Sphinx(Target):
    name = "myst"
    engine = "Sphinx"
    syntaxes = ("markdown",)
    config_names = ("conf.py",)

    def matches_site(self) -> bool:
        return bool(re.search(r"\bmyst_(parser|nb)\b", self.read_config_text()))

    def format_asset_name(self, output_name: str) -> str:
        """Encode punctuation, since a directive's argument loses its spaces."""
        return re.sub(r"[^\w.-]", lambda match: f"_{ord(match[0]):x}", output_name)

    def resolve_site_url(self, asset: Path) -> str:
        path = self.compute_relative_path(asset, self.post_directory)
        if match := re.search(r"[\s`<>*]", path):
            raise self.create_error(
                f"Sphinx cannot load {path}; give --assets a directory without {match[0]!r}"
            )
        return path

    def render_directive(self, figure: Figure, format: str) -> str:
        caption = format_caption(figure.caption, lambda tex: f"{{math}}`{tex.replace('`', '‘')}`")
        # Only in this form do both MyST parsers read the options as YAML, and so accept any alt text.
        options = [f"alt: {json.dumps(figure.alt, ensure_ascii=False)}", f"width: {figure.width}px"]
        lines = [f"```{{figure}} {figure.get_url(format)}", "---", *options, "---"]
        return "\n".join([*lines, *(["", caption] if caption else []), "```"])

    def render_markup(self, figure: Figure) -> str:
        """Show the still by a directive, which every builder handles, and upgrade it by script on the web.

        A page's depth depends on the builder, so the script takes each file's URL from a download link.
        """
        directive = self.render_directive(figure, "png")
        if not (figure.steps or figure.dark_theme or figure.is_interactive):
            return f"\n{directive}\n"
        paths: dict[str, None] = {}

        def record_path(format: str, theme: str | None = None) -> str:
            path = figure.get_url(format, theme)
            paths[path] = None
            return path

        linked_figure = copy.copy(figure)
        linked_figure.get_url = record_path  # type: ignore[method-assign]
        upgrade = render_element("sphinx_upgrade", linked_figure)
        links = " ".join(f"{{download}}`{Path(path).name} <{path}>`" for path in paths)
        return f"\n{directive}\n\n````{{only}} html\n{links}\n\n```{{raw}} html\n{upgrade}\n```\n````\n"


class JupyterBook(Sphinx):
    engine = "Jupyter Book"
    config_names = ("_toc.yml",)
    matches_site = Target.matches_site


class MystCli(JupyterBook):
    """Jupyter Book 2, which allows neither raw HTML nor scripts."""

    engine = "MyST or Jupyter Book 2"
    config_names = ("myst.yml",)
    animation_formats = frozenset({"gif"})

    def render_markup(self, figure: Figure) -> str:
        return f"\n{self.render_directive(figure, 'gif' if figure.steps else 'png')}\n"
