"""Rebuilding of the figures that read a saved file, stills first."""

import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from powerpost.build import BuildReport, build_figures, find_orphans
from powerpost.build.discover import DEFAULT_SPEC_DIRECTORIES, find_spec_directories, find_specs
from powerpost.build.manifest import read_manifest
from powerpost.build.store import Store
from powerpost.errors import Diagnostic, PowerpostError
from powerpost.publish.gallery import write_gallery
from powerpost.publish.preview.watch import Signatures, Watcher, has_changed, read_signatures
from powerpost.publish.projects import shorten_path
from powerpost.publish.scaffold import EXAMPLE_SPEC
from powerpost.spec.chain import scan_spec


class Rebuilder:
    """`broadcast` is called whenever the figures or the list of current diagnostics may have changed."""

    def __init__(
        self, sources: Sequence[Path], output_directory: Path, broadcast: Callable[[list[Diagnostic]], None]
    ) -> None:
        self.watcher = Watcher()
        self._sources = sources
        self._output_directory = output_directory
        self._broadcast = broadcast
        self._source_signatures: Signatures = {}
        self._input_signatures: dict[Path, Signatures] = {}
        self._queue: dict[Path, bool] = {}  # whether each spec is an animation
        self._diagnostics: dict[Path | None, list[Diagnostic]] = {}  # None: those of no single spec

    def rebuild_changed(self) -> None:
        if not self._enqueue_changed():
            return
        while self._queue:
            spec = min(self._queue, key=self._queue.__getitem__)
            if (diagnostics := self._build_spec(spec)) is not None:
                del self._queue[spec]
                self._update_diagnostics(spec, diagnostics)
            self._enqueue_changed()
        try:
            store = Store(self._output_directory)
            sources = self._sources or find_spec_directories()
            if find_orphans(sources, self._output_directory):
                with store.acquire_lock():
                    for manifest in find_orphans(sources, self._output_directory):
                        store.remove_figure(manifest)
            write_gallery(self._output_directory)
        except PowerpostError as error:
            self._update_diagnostics(None, [*self._diagnostics[None], *error.problems])

    def _list_signatures(self) -> list[Signatures]:
        return [self._source_signatures, *self._input_signatures.values()]

    def _enqueue_changed(self) -> bool:
        """Queue the specs whose inputs changed or whose outputs are gone. Return whether any file changed."""
        if self._source_signatures and not any(map(has_changed, self._list_signatures())):
            return False
        self._source_signatures = read_signatures(self._sources or DEFAULT_SPEC_DIRECTORIES)
        specs, collisions = find_specs(self._sources or find_spec_directories())
        self._input_signatures = {spec: self._input_signatures.get(spec, {}) for spec in specs}
        self._diagnostics = {key: self._diagnostics.get(key, []) for key in (None, *specs)}
        self._queue = {spec: is_animation for spec, is_animation in self._queue.items() if spec in specs}
        for spec, signatures in self._input_signatures.items():
            if (
                signatures
                and not has_changed(signatures)
                and (self._diagnostics[spec] or self._has_outputs(spec))
            ):
                continue
            spec_signature = read_signatures([spec])
            _, files, is_animation = scan_spec(spec)
            # Read before the build, so that a save during it causes another.
            self._input_signatures[spec] = read_signatures(files) | spec_signature
            self._diagnostics[spec] = []  # they describe inputs that no longer exist
            if spec_signature[spec] != signatures.get(spec):  # it precedes the specs that extend it
                self._queue = {spec: is_animation} | self._queue
            self._queue[spec] = is_animation
        self.watcher.watch_paths(path for signatures in self._list_signatures() for path in signatures)
        self._update_diagnostics(None, collisions)
        return True

    def _has_outputs(self, spec: Path) -> bool:
        manifest = read_manifest(self._output_directory, spec.stem)
        return bool(manifest and all((self._output_directory / name).exists() for name in manifest.outputs))

    def _list_diagnostics(self) -> list[Diagnostic]:
        return list(dict.fromkeys(each for diagnostics in self._diagnostics.values() for each in diagnostics))

    def _update_diagnostics(self, spec: Path | None, diagnostics: Iterable[Diagnostic]) -> None:
        known_diagnostics = self._list_diagnostics()
        # Specs in different directories reach one base by different paths.
        self._diagnostics[spec] = [
            replace(each, file=str(shorten_path(Path(each.file).resolve()))) if each.file else each
            for each in diagnostics
        ]
        for diagnostic in self._diagnostics[spec]:
            if diagnostic not in known_diagnostics:
                print(diagnostic, file=sys.stderr)
        self._broadcast(self._list_diagnostics())

    def _build_spec(self, spec: Path) -> list[Diagnostic] | None:
        """Return the errors of a build, or None if it was an animation's and a save cancelled it."""

        def is_cancelled() -> bool:
            return self.watcher.wait_for_event(0) and any(map(has_changed, self._input_signatures.values()))

        def build_formats(*formats: str) -> BuildReport:
            return build_figures(
                [spec],
                self._output_directory,
                extra_formats={spec.stem: frozenset(formats)},
                is_cancelled=is_cancelled if self._queue[spec] else None,
            )

        try:
            report = build_formats("html") if self._queue[spec] else build_formats()
            if self._queue[spec] and report.diagnostics:  # the player's limits are stricter than a video's
                report = build_formats()
        except PowerpostError as error:
            return list(error.problems)
        except Exception as error:  # an internal error must not end the preview
            traceback.print_exc()
            return [Diagnostic(f"powerpost failed ({error!r}); the terminal has the traceback", str(spec))]
        return report.diagnostics if report.diagnostics or report.manifests else None


def warm_up_renderer() -> None:
    """Render a figure and discard it, so that the first save does not wait for imports and fonts."""
    with tempfile.TemporaryDirectory() as directory:
        build_figures([EXAMPLE_SPEC], Path(directory), quiet=True)
