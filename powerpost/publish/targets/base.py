"""The behavior that every target has unless it overrides it."""

import json
import os
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

lazy import yaml

from powerpost.errors import PowerpostError, create_input_error
from powerpost.publish.figure import Figure
from powerpost.publish.markup import render_element
from powerpost.publish.post import Post


@dataclass(frozen=True)
class EmbedOptions:
    """The options of `powerpost embed`."""

    output_directory: Path | None = None
    asset_directory: Path | None = None
    url_prefix: str | None = None
    target_name: str | None = None
    check: bool = False
    force: bool = False


class Target:
    """One engine's conventions, for one post. `root` is the directory of the engine's site."""

    name: ClassVar[str]  # the value of --target
    engine: ClassVar[str]
    syntaxes: ClassVar[tuple[str, ...]] = ("markdown", "html")  # see `Post.syntax`
    config_names: ClassVar[tuple[str, ...]] = ()  # files that mark a site's root
    content_directory_name: ClassVar[str | None] = None  # locates the root where there is no such file
    still_formats: ClassVar = frozenset({"png"})
    animation_formats: ClassVar = frozenset({"png", "mp4"})

    def __init__(self, post: Post, root: Path, options: EmbedOptions) -> None:
        self.post = post
        self.post_directory = post.path.parent.resolve()
        self.root = root
        self.options = options
        self.has_interactive_figures = False  # known once the figures are rendered
        self.notes: set[str] = set()  # messages for the user

    @property
    def config_paths(self) -> list[Path]:
        return [self.root / name for name in self.config_names if (self.root / name).is_file()]

    @property
    def description(self) -> str:
        evidence = f", from {os.path.relpath(self.config_paths[0])}" if self.config_paths else ""
        return f"{self.engine} (target {self.name}{evidence})"

    @property
    def asset_directory(self) -> Path:
        return (self.options.asset_directory or self.get_default_asset_directory()).resolve()

    def matches_site(self) -> bool:
        """Return whether `root` holds a site of this engine that includes the post."""
        return bool(self.config_paths) and self.is_site_page()

    def is_site_page(self) -> bool:
        """Return False for a README, which is for GitHub, and for HTML that an engine only copies."""
        is_markdown_page = self.post.syntax != "html" and self.post.path.stem.upper() != "README"
        return self.post.front_matter is not None or is_markdown_page

    def get_default_asset_directory(self) -> Path:
        return self.post_directory / "images"

    def format_asset_name(self, output_name: str) -> str:
        return output_name

    def resolve_url(self, asset: Path) -> str:
        """Return the text by which the markup refers to the copy at `asset`."""
        if self.options.url_prefix is None:
            return self.resolve_site_url(asset)
        prefix = quote(self.options.url_prefix, safe="%/:@~+=,")
        return f"{prefix.removesuffix('/')}/{quote(asset.name)}" if prefix else quote(asset.name)

    def resolve_site_url(self, asset: Path) -> str:
        return quote(self.compute_relative_path(asset, self.post_directory))

    def render_markup(self, figure: Figure) -> str:
        return f"\n{render_element('captioned_figure', figure)}\n"

    def find_outdated_support_files(self) -> dict[Path, bytes]:
        """Return the new content of each file, besides figures, that the markup needs and we may write."""
        return {}

    def compute_relative_path(self, asset: Path, directory: Path) -> str:
        if asset.drive != directory.drive:
            raise self.create_error(f"{asset} is not on the drive of {directory}; choose other --assets")
        return Path(os.path.relpath(asset, directory)).as_posix()

    def compute_published_path(self, asset: Path, directory: Path, hidden_prefixes: str = ".") -> str:
        """Return the path of `asset` within `directory`, outside which the engine publishes nothing."""
        path = self.compute_relative_path(asset, directory)
        if any(part[0] in hidden_prefixes for part in path.split("/")):
            raise self.create_error(
                f"the site would not publish {asset}; give --assets a directory inside {directory} "
                f"whose name does not begin with `{'` or `'.join(hidden_prefixes)}`"
            )
        return path

    def create_error(self, message: str) -> PowerpostError:
        return create_input_error(message, file=str(self.post.path))

    @cached_property
    def config(self) -> dict[str, Any]:
        """The settings in the first of `config_paths`."""
        return parse_config(self.config_paths[0]) if self.config_paths else {}

    def read_config_text(self) -> str:
        return "\n".join(map(read_text, self.config_paths))


def read_text(path: Path) -> str:
    """Return the text of a file that is only searched, or an empty string if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError, ValueError:
        return ""


def parse_config(path: Path) -> dict[str, Any]:
    """Parse a TOML, JSON or YAML file. Every YAML scalar is a string, so that any tag is accepted."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        match path.suffix:
            case ".toml":
                config = tomllib.loads(text)
            case ".json":
                config = json.loads(text)
            case _:
                config = yaml.load(text, yaml.BaseLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else getattr(error, "lineno", None)
        message = "cannot parse this configuration; correct it, as the site needs it too"
        raise create_input_error(message, file=str(path), line=line) from error
    return config if isinstance(config, dict) else {}


def get_text_setting(config: dict[str, Any], key: str, default: str = "") -> str:
    return value if isinstance(value := config.get(key), str) and value else default


def is_false(value: object) -> bool:
    """Return whether `value` is one of YAML's spellings of false."""
    return str(value).lower() in ("false", "no", "off")


def list_ancestors(directory: Path) -> list[Path]:
    """Return `directory` and its parents, up to the root of its git repository."""
    directories = [directory, *directory.parents]
    root = next((each for each in directories if (each / ".git").exists()), directories[-1])
    return directories[: directories.index(root) + 1]
