"""The output directory: one writer at a time, which replaces or deletes only files with a recorded digest."""

import json
import sys
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import shutil
lazy import tempfile

lazy import filelock

from powerpost.build.discover import create_collision_diagnostic
from powerpost.build.manifest import (
    LEGACY_DIRECTORY,
    STATE_DIRECTORY,
    BuildManifest,
    format_recorded_path,
    get_manifest_path,
    get_stat_signature,
    read_manifests,
    resolve_recorded_path,
)
from powerpost.build.versions import compute_product_digest
from powerpost.io.digests import compute_digest, compute_file_digest
lazy from powerpost.build.jobs import Job, JobResult
lazy from powerpost.errors import Diagnostic, PowerpostError
lazy from powerpost.io.atomic import create_write_error, write_atomically

_HISTORY_LENGTH = 8  # digests kept for each file name


def is_replaceable(path: Path, owned_digests: Container[str | None]) -> bool:
    """Return whether `path` is absent, is empty, or has one of `owned_digests`."""
    if not path.exists(follow_symlinks=False):
        return True
    digest = compute_file_digest(path)
    return digest is not None and (digest in owned_digests or digest == compute_digest(b""))


class Store:
    def __init__(self, output_directory: Path) -> None:
        self._directory = output_directory
        self._state_directory = output_directory / STATE_DIRECTORY
        self._staging_directory = self._state_directory / "staging"
        self._backup_directory = self._state_directory / "backups"
        self._history_path = self._state_directory / "history"

    def has_staged_files(self) -> bool:
        return self._staging_directory.exists()

    @contextmanager
    def acquire_lock(self, *, quiet: bool = False) -> Iterator[None]:
        """Lock the output directory against other processes, and empty the staging directory."""
        try:
            lock = filelock.FileLock(self._state_directory / "lock")
            try:
                acquired_lock = lock.acquire(blocking=False)
            except filelock.Timeout:
                if not quiet:
                    print(f"waiting for another build in {self._directory}", file=sys.stderr)
                acquired_lock = lock.acquire()
            with acquired_lock:
                shutil.rmtree(self._staging_directory, ignore_errors=True)
                self._staging_directory.mkdir(exist_ok=True)
                try:
                    yield
                finally:
                    shutil.rmtree(self._staging_directory, ignore_errors=True)
        except OSError as error:
            raise create_write_error(self._directory, error) from error

    def create_staging_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._staging_directory))

    def commit_job(self, job: Job, result: JobResult, *, force: bool) -> BuildManifest:
        """Move a finished job's files into the output directory, then write its manifest."""
        staged_paths = sorted(job.staging_directory.iterdir())
        manifest = BuildManifest(
            name=job.spec.stem,
            spec=format_recorded_path(job.spec, self._directory),
            product_digest=compute_product_digest(),
            inputs={
                format_recorded_path(path, self._directory, job.spec): digest
                for path, digest in result.inputs.items()
            },
            outputs={path.name: compute_file_digest(path) or "" for path in staged_paths},
            metadata=result.metadata,
            stat_signatures={path.name: get_stat_signature(path) for path in staged_paths},
            listings=result.listings,
        )
        manifests = read_manifests(self._directory)
        self._check_collisions(job.spec, manifest, manifests, force=force)
        history = self._read_history([*manifests, manifest])
        if not force:
            self._check_ownership(job.spec, manifest, history)
        previous = next((other for other in manifests if other.name == manifest.name), None)
        try:
            # Written first, so that the files are recognized after a kill that precedes their manifest.
            write_atomically(self._history_path, json.dumps(history).encode())
            if previous and previous.listings is None:
                legacy_path = get_manifest_path(self._directory, previous.name, LEGACY_DIRECTORY)
                write_atomically(legacy_path, previous.to_json())
            for path in staged_paths:
                path.replace(self._directory / path.name)
            if previous:
                self._delete_files(previous.outputs.keys() - manifest.outputs.keys(), history)
            write_atomically(get_manifest_path(self._directory, manifest.name), manifest.to_json())
        except OSError as error:
            raise create_write_error(self._directory, error) from error
        return manifest

    def remove_figure(self, manifest: BuildManifest) -> list[str]:
        """Delete `manifest` and its outputs, except any that were edited or that another figure now owns."""
        manifests = read_manifests(self._directory)
        other_names = {name for other in manifests if other.name != manifest.name for name in other.outputs}
        removed = self._delete_files(manifest.outputs.keys() - other_names, self._read_history(manifests))
        # Last, so that an interrupted removal is resumed.
        get_manifest_path(self._directory, manifest.name).unlink()
        return removed

    def remove_all(self) -> list[str]:
        """Delete every output that has not been edited, then all state except backups."""
        if not self._state_directory.is_dir():
            return []
        with self.acquire_lock():
            history = self._read_history(read_manifests(self._directory))
            removed = self._delete_files(history, history)
            for path in set(self._state_directory.iterdir()) - {self._backup_directory}:
                with suppress(OSError):  # Windows cannot delete the lock file while it is held
                    shutil.rmtree(path) if path.is_dir(follow_symlinks=False) else path.unlink()
            with suppress(OSError):  # not empty
                self._state_directory.rmdir()
        return removed

    def back_up_file(self, path: Path) -> Path:
        """Copy `path` to the backup directory, and return the copy's path."""
        content = path.read_bytes()
        backup_path = self._backup_directory / f"{compute_digest(content)[:8]}-{path.name}"
        write_atomically(backup_path, content)
        return backup_path

    def _read_history(self, manifests: list[BuildManifest]) -> dict[str, list[str]]:
        """Return the digests most recently written under each file name, including those in `manifests`."""
        try:
            stored = json.loads(self._history_path.read_bytes())
            history = {name: [*map(str, stored[name])] for name in stored if Path(name).name == name}
        except OSError, ValueError, TypeError, RecursionError:
            history = {}
        for name, digest in (item for manifest in manifests for item in manifest.outputs.items()):
            earlier_digests = [other for other in history.get(name, []) if other != digest]
            history[name] = [*earlier_digests, digest][-_HISTORY_LENGTH:]
        return history

    def _check_collisions(
        self, spec: Path, manifest: BuildManifest, manifests: list[BuildManifest], *, force: bool
    ) -> None:
        """Refuse a file that another figure owns. `force` takes over only a figure of the same name."""
        for other in manifests:
            other_spec = resolve_recorded_path(self._directory, other.spec)
            is_replaced = other.spec == manifest.spec or (force and other.name == manifest.name)
            if not is_replaced and other.outputs.keys() & manifest.outputs.keys() and other_spec.exists():
                raise PowerpostError([create_collision_diagnostic(spec, other_spec)])

    def _check_ownership(self, spec: Path, manifest: BuildManifest, history: dict[str, list[str]]) -> None:
        diagnostics = []
        for name in manifest.outputs:
            # Where file names are case-insensitive, a spec renamed from Coin to coin finds its old files.
            digests = {each for key in history if key.casefold() == name.casefold() for each in history[key]}
            if not is_replaceable(self._directory / name, digests):
                diagnostics.append(Diagnostic(format_ownership_error(self._directory / name), str(spec)))
        if diagnostics:
            raise PowerpostError(diagnostics)

    def _delete_files(self, names: Iterable[str], history: dict[str, list[str]]) -> list[str]:
        owned_names = sorted(
            name for name in names if compute_file_digest(self._directory / name) in history[name]
        )
        for name in owned_names:
            (self._directory / name).unlink()
        return owned_names


def format_ownership_error(path: Path) -> str:
    return f"{path} was edited, or powerpost did not make it; move it, or replace it with --force"
