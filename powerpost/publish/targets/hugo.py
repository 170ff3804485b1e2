"""Hugo, which drops raw HTML: the post calls a generated shortcode."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from powerpost.io.digests import compute_text_digest
from powerpost.publish.figure import Figure
from powerpost.publish.markup import format_prose, read_static_file, render_element
from powerpost.publish.projects import shorten_path
from powerpost.publish.targets.base import Target, parse_config

_CONFIG_SUFFIXES = ("toml", "yaml", "yml", "json")
_HEADER = (
    "{{{{- /* Written by powerpost ({}). Delete this line to keep your own changes to this file. */ -}}}}\n"
)
_LEGACY_SHORTCODE_DIGEST = "3b2ca65766ea8081398aa6538c144ffcefb63420d55018591711dbbe333d08b9"  # version 0.1


class Hugo(Target):
    name = "hugo"
    engine = "Hugo"
    config_names = tuple(
        f"{stem}.{suffix}"
        for stem in ("hugo", "config", "config/_default/hugo", "config/_default/config")
        for suffix in _CONFIG_SUFFIXES
    )
    content_directory_name = "content"

    @cached_property
    def config(self) -> dict[str, Any]:
        """The site's settings, with keys in lower case, as Hugo compares them."""
        config: dict[str, Any] = {}
        for path in self.config_paths:
            config |= {key.lower(): value for key, value in parse_config(path).items()}
        for path in (self.root / "config" / "_default" / f"module.{suffix}" for suffix in _CONFIG_SUFFIXES):
            config |= {"module": parse_config(path)} if path.is_file() else {}
        return config

    def _list_mounts(self, component: str, key: str) -> list[tuple[Path, str]]:
        """Return the site's own directories for `component`, each with its path within the component.

        Mounts replace the directories under the setting `key`, which replace the one named `component`.
        """
        module = self.config.get("module")
        mounts = [
            (str(mount.get("source", "")), Path(str(mount.get("target", ""))).parts)
            for mount in (module.get("mounts") or [] if isinstance(module, dict) else [])
            if isinstance(mount, dict)
        ]
        mounts = [(source, target) for source, target in mounts if target[:1] == (component,)]
        if not mounts:
            directories = self.config.get(key) or component
            mounts = [
                (each, (component,))
                for each in (directories if isinstance(directories, list) else [directories])
            ]
        return [
            ((self.root / source).resolve(), "".join(f"{part}/" for part in target[1:]))
            for source, target in sorted(mounts, key=lambda mount: len(mount[1]))
            if "node_modules" not in Path(source).parts and not (self.root / source).is_file()
        ]

    def _select_mount(
        self, component: str, key: str, allowed_paths: tuple[str, ...] | None = None
    ) -> tuple[Path, str]:
        for directory, path in self._list_mounts(component, key):
            if allowed_paths is None or path in allowed_paths:
                return directory, path
        raise self.create_error(
            f"the site's module.mounts leave no directory for `{component}`; "
            f'add a mount with source = "{component}" and target = "{component}"'
        )

    @property
    def _is_bundle(self) -> bool:
        """Whether the files can be page resources. Hugo takes an HTML file in a bundle for content."""
        return self.post.path.name.startswith(("index.", "_index.")) and not self.has_interactive_figures

    def matches_site(self) -> bool:
        if any("hugo" in path.name for path in self.config_paths):
            return self.post.front_matter is not None or self._is_content()
        # Many tools have a config.toml, so it takes one of Hugo's settings or directories as well.
        has_setting = re.search(r"(?i)\b(baseURL|languageCode|staticDir|theme)\b", self.read_config_text())
        has_directory = any((self.root / name).is_dir() for name in ("archetypes", "layouts", "themes"))
        return bool(self.config_paths and (has_setting or has_directory)) and self._is_content()

    def _is_content(self) -> bool:
        return any(
            self.post_directory.is_relative_to(each) for each, _ in self._list_mounts("content", "contentdir")
        )

    def get_default_asset_directory(self) -> Path:
        return (
            self.post_directory
            if self._is_bundle
            else self._select_mount("static", "staticdir")[0] / "powerpost"
        )

    def resolve_url(self, asset: Path) -> str:
        url = super().resolve_url(asset)
        return url if self.options.url_prefix is None else f"url:{url}"

    def resolve_site_url(self, asset: Path) -> str:
        """Name a resource of the page's bundle or, with a leading slash, a static file."""
        is_leaf_bundle = self._is_bundle and self.post.path.name.startswith("index.")
        if (is_leaf_bundle and asset.is_relative_to(self.post_directory)) or (
            self._is_bundle and asset.parent == self.post_directory
        ):
            return self.compute_published_path(asset, self.post_directory)
        mounts = [
            mount for mount in self._list_mounts("static", "staticdir") if asset.is_relative_to(mount[0])
        ]
        directory, prefix = mounts[0] if mounts else self._select_mount("static", "staticdir")
        return "/" + quote(prefix + self.compute_published_path(asset, directory))

    def find_outdated_support_files(self) -> dict[Path, bytes]:
        directory, prefix = self._select_mount("layouts", "layoutdir", ("", "shortcodes/", "_shortcodes/"))
        path = directory / ("" if prefix else "shortcodes") / "powerpost.html"
        body = str(read_static_file("hugo-shortcode.html"))
        for macro_name in ("autoplay_script", "color_scheme_script"):
            body = body.replace(macro_name.upper(), render_element(macro_name))
        expected = _add_header(body.encode())
        if not path.is_file():
            return {path: expected}
        content = path.read_bytes().replace(b"\r\n", b"\n")
        header, _, present_body = content.partition(b"\n")
        if content == expected or b"Written by powerpost" not in header:  # the latter is the user's own
            return {}
        is_intact = (
            content == _add_header(present_body) or compute_text_digest(content) == _LEGACY_SHORTCODE_DIGEST
        )
        if is_intact or self.options.force:
            return {path: expected}
        self.notes.add(f"{shorten_path(path)} was edited, so it is kept; --force replaces it")
        return {}

    def render_markup(self, figure: Figure) -> str:
        if figure.is_interactive:
            arguments = {"player": figure.get_url("html"), "height": str(figure.player_height)}
        else:
            arguments = self._list_media_arguments(figure) | {"height": str(figure.height)}
        arguments |= {"width": str(figure.width), "alt": figure.alt}
        lines = "".join(f'\n  {key}="{_escape_argument(value)}"' for key, value in arguments.items())
        return f"\n{{{{< powerpost{lines} >}}}}{format_prose(figure.caption)}{{{{< /powerpost >}}}}\n"

    def _list_media_arguments(self, figure: Figure) -> dict[str, str]:
        formats = {"image": "png", "video": "mp4"} if figure.steps else {"image": "png"}
        arguments = {key: figure.get_url(format) for key, format in formats.items()}
        if figure.dark_theme:
            arguments |= {
                f"dark_{key}": figure.get_url(each, figure.dark_theme) for key, each in formats.items()
            }
        if figure.steps and figure.loop:
            arguments["loop"] = "true"
        return arguments


def _add_header(body: bytes) -> bytes:
    return _HEADER.format(f"checksum {compute_text_digest(body)[:16]}").encode() + body


def _escape_argument(text: str) -> str:
    """Replace Hugo's syntax with entities, which the shortcode decodes."""
    return re.sub(r'[&"\\`<>{}]', lambda match: f"&#{ord(match[0])};", text)
