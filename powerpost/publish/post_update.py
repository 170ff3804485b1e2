"""The changes that bring one post up to date. None is made unless all of them are safe."""

import functools
import html
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from powerpost.build.manifest import BuildManifest, read_legacy_manifest
from powerpost.build.store import Store, format_ownership_error, is_replaceable
from powerpost.errors import Diagnostic, PowerpostError, create_input_error
from powerpost.io.atomic import create_write_error, write_atomically
from powerpost.io.digests import compute_digest
from powerpost.publish.assets import AssetDirectory, AssetEntry, compute_asset_digest
from powerpost.publish.figure import Figure
from powerpost.publish.post import EmbedRegion, Post
from powerpost.publish.projects import shorten_path
from powerpost.publish.targets.base import Target
lazy from powerpost.publish import legacy

_OUT_OF_DATE = "is out of date; run `powerpost embed` without --check"


class RenderedFigure(NamedTuple):
    manifest: BuildManifest
    inputs_digest: str
    project_directory: Path
    output_directory: Path

    def read_output(self, name: str) -> bytes:
        path = self.output_directory / name
        content = _read_if_present(path) or b""
        if compute_digest(content) != self.manifest.outputs.get(name):
            raise create_input_error("another build has just changed it; run this again", file=str(path))
        return content


class _Copy(NamedTuple):
    figure: RenderedFigure
    output_name: str
    url: str
    region: EmbedRegion

    @property
    def is_linked(self) -> bool:
        """Whether the region, as it is now, refers to this copy."""
        pattern = rf"(?<![\w./-]){re.escape(unquote(str(self.url)))}"
        return bool(re.search(pattern, unquote(html.unescape(self.region.text))))


class PostUpdate:
    def __init__(self, target: Target, figures: Sequence[RenderedFigure]) -> None:
        """Prepare the markup for `target.post`. `figures` has one item for each of its regions."""
        self._target, self._post = target, target.post
        target.has_interactive_figures = any("html" in figure.manifest.metadata.formats for figure in figures)
        self._assets = AssetDirectory(target.asset_directory)
        self._regions = list(zip(self._post.find_regions(), figures, strict=True))
        self._copies: list[tuple[str, _Copy]] = []  # each with its name in the asset directory
        self._backups: dict[Path, RenderedFigure] = {}
        self._diagnostics: list[Diagnostic] = []
        self._markups = []
        for region, figure in self._regions:
            resolve_url = functools.cache(functools.partial(self._register_copy, region, figure))
            markup = target.render_markup(Figure(figure.manifest, resolve_url))
            self._markups.append(region.add_stamp(markup, target.name, figure.inputs_digest))

    def check_post(self) -> list[str]:
        """Raise an error for whatever is out of date. Rendered bytes vary by processor, so compare inputs."""
        for region, figure in self._regions:
            stamp = region.stamp or {}
            is_current = (stamp.get("target"), stamp.get("inputs")) == (
                self._target.name,
                figure.inputs_digest,
            )
            if stamp and not region.is_intact:
                self._report_edited_region(region)
            elif not (
                is_current and all(copy.is_linked for _, copy in self._copies if copy.region == region)
            ):
                self._report_error(f"`{region.name}` {_OUT_OF_DATE}", region.line)
        for name, copy in self._copies:
            path, entry = self._assets.path / name, self._assets.entries.get(name)
            content = _read_if_present(path)
            if content is None or entry is None or entry.inputs != copy.figure.inputs_digest:
                self._report_error(f"{shorten_path(path)} {_OUT_OF_DATE}")
            elif compute_asset_digest(name, content) != entry.digest:
                self._report_error(format_ownership_error(shorten_path(path)))
        for path in self._target.find_outdated_support_files():
            self._report_error(f"{shorten_path(path)} {_OUT_OF_DATE}")
        self._raise_diagnostics()
        return []

    def write_post(self) -> list[str]:
        """Write the copies and then the post. Return a message for each file that was written."""
        for region, figure in self._regions:
            self._check_region_ownership(region, figure)
        contents = {name: copy.figure.read_output(copy.output_name) for name, copy in self._copies}
        files = {}
        for name, copy in self._copies:
            path = self._assets.path / name
            if _read_if_present(path) != contents[name]:
                self._check_copy_ownership(path, copy)
                files[path] = contents[name]
        files |= self._target.find_outdated_support_files()
        if Post.read_file(self._post.path) != self._post:
            self._report_error("it was edited while its figures were rendering; run this again")
        self._raise_diagnostics()

        messages = [
            f"saved a copy of {shorten_path(path)} as {Store(figure.output_directory).back_up_file(path)}"
            for path, figure in self._backups.items()
            if path.is_file()
        ]
        for path, content in files.items():
            write_atomically(path, content)
        for name, copy in self._copies:
            project_id = self._assets.compute_project_id(copy.figure.project_directory)
            digest = compute_asset_digest(name, contents[name])
            self._assets.record_entry(name, AssetEntry(digest, copy.figure.inputs_digest, project_id))
        if (filled_post := self._post.fill_regions(self._markups)) != self._post:
            write_atomically(self._post.path, filled_post.to_bytes())
            files[self._post.path] = b""
        return [*messages, *(f"wrote {shorten_path(path)}" for path in files)]

    def _register_copy(self, region: EmbedRegion, figure: RenderedFigure, output_name: str) -> str:
        """Select a name in the asset directory for the file `output_name`, and return its URL."""

        def create_copy(name: str) -> _Copy:
            return _Copy(figure, output_name, self._target.resolve_url(self._assets.path / name), region)

        name = self._target.format_asset_name(output_name)
        entry = self._assets.entries.get(name)
        # A copy that this region was stamped with is its own, even if the post or the project has moved.
        if not (
            entry and region.stamp and entry.inputs == region.stamp["inputs"] and create_copy(name).is_linked
        ):
            name = self._assets.select_name(name, self._assets.compute_project_id(figure.project_directory))
        self._copies.append((name, create_copy(name)))
        return self._copies[-1][1].url

    def _check_region_ownership(self, region: EmbedRegion, figure: RenderedFigure) -> None:
        if region.is_intact:
            return
        is_recognized = False
        if not region.stamp:
            legacy_manifest = read_legacy_manifest(figure.output_directory, region.name)
            candidates = [manifest.metadata for manifest in (figure.manifest, legacy_manifest) if manifest]
            if legacy.is_legacy_region(region.text, region.name, candidates, exact=True):
                return
            is_recognized = not legacy_manifest and legacy.is_legacy_region(
                region.text, region.name, candidates, exact=False
            )
        if is_recognized or self._target.options.force:
            self._backups[self._post.path] = figure
        else:
            self._report_edited_region(region)

    def _check_copy_ownership(self, path: Path, copy: _Copy) -> None:
        content, entry = _read_if_present(path) or b"", self._assets.entries.get(path.name)
        legacy_manifest = read_legacy_manifest(copy.figure.output_directory, copy.figure.manifest.name)
        if is_replaceable(path, [legacy_manifest.outputs.get(copy.output_name)] if legacy_manifest else []):
            return
        if entry and compute_asset_digest(path.name, content) == entry.digest:
            return
        # A GIF's bytes vary by processor, so the local manifest may not describe a committed copy.
        is_verifiable = (
            legacy_manifest and copy.output_name in legacy_manifest.outputs and path.suffix != ".gif"
        )
        is_unrecorded = not (entry or copy.region.stamp or is_verifiable)
        if self._target.options.force or (
            is_unrecorded and copy.is_linked and legacy.is_legacy_media(content)
        ):
            self._backups[path] = copy.figure
        else:
            self._report_error(format_ownership_error(shorten_path(path)), copy.region.line)

    def _report_edited_region(self, region: EmbedRegion) -> None:
        cause = f"the text between the markers of `{region.name}` differs from what powerpost wrote"
        self._report_error(
            f"{cause}; move yours outside them and delete the rest, or use --force", region.line
        )

    def _report_error(self, message: str, line: int | None = None) -> None:
        self._diagnostics.append(Diagnostic(message, str(self._post.path), line))

    def _raise_diagnostics(self) -> None:
        if self._diagnostics:
            raise PowerpostError(self._diagnostics)


def _read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise create_write_error(path, error) from error
