"""Incremental builds: staleness, parallel jobs and the output directory."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from powerpost.build.discover import find_specs
from powerpost.build.manifest import BuildManifest, read_manifest, read_manifests, resolve_recorded_path
from powerpost.build.store import Store
from powerpost.build.versions import compute_product_digest
lazy from powerpost.build.jobs import Job, run_jobs
lazy from powerpost.build.progress import show_progress_bar
lazy from powerpost.errors import Diagnostic, PowerpostError


class BuildReport:
    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        self.manifests: dict[str, BuildManifest] = {}  # every figure that is now up to date
        self.built_names: list[str] = []
        self.removed_files: list[str] = []
        self.diagnostics = diagnostics


def build_figures(
    sources: Sequence[Path],
    output_directory: Path,
    *,
    extra_formats: Mapping[str, frozenset[str]] | None = None,
    force: bool = False,
    worker_count: int | None = None,
    quiet: bool = False,
    is_cancelled: Callable[[], bool] | None = None,
) -> BuildReport:
    """Bring the outputs of `sources` (specs, and directories of them) up to date.

    `extra_formats` maps a figure's name to formats that are required beyond those in its spec. `force`
    rebuilds every figure and overwrites files that differ from what was written. See `run_jobs` for
    `worker_count` and `is_cancelled`.
    """
    specs, diagnostics = find_specs(sources)
    report = BuildReport(diagnostics)
    formats = {spec: (extra_formats or {}).get(spec.stem, frozenset()) for spec in specs}
    compute_product_digest()  # cached from here, so that code edited in mid-build is not recorded as run

    def find_stale_specs() -> list[Path]:
        for spec in [] if force else specs:
            manifest = read_manifest(output_directory, spec.stem)
            if manifest and spec.stem not in report.manifests and manifest.is_fresh(spec, output_directory):
                if formats[spec] <= manifest.formats:
                    report.manifests[spec.stem] = manifest
                else:  # requesting one more format must not delete those requested before
                    formats[spec] |= manifest.formats
        return [spec for spec in specs if spec.stem not in report.manifests]

    store = Store(output_directory)
    if not (find_stale_specs() or find_orphans(sources, output_directory) or store.has_staged_files()):
        return report
    with store.acquire_lock(quiet=quiet):
        # Another build may have done the work while this one waited for the lock.
        jobs = [Job(spec, store.create_staging_directory(), formats[spec]) for spec in find_stale_specs()]
        with show_progress_bar(0 if quiet else len(jobs)) as advance_bar:
            for job, outcome in run_jobs(jobs, worker_count, is_cancelled):
                try:
                    if isinstance(outcome, PowerpostError):
                        raise outcome
                    manifest = store.commit_job(job, outcome, force=force)
                except PowerpostError as error:
                    report.diagnostics += error.problems
                    lines = [f"failed {job.spec}"]
                else:
                    report.manifests[manifest.name] = manifest
                    report.built_names.append(manifest.name)
                    paths = ", ".join(str(output_directory / name) for name in manifest.outputs)
                    lines = [f"built {paths} ({outcome.elapsed_seconds:.1f} s)", *outcome.notes]
                advance_bar()
                if not quiet:
                    print(*lines, sep="\n  note: ", file=sys.stderr)
        # A spec that has never been built may be an orphan under a new name: keep its files until it builds.
        if all(read_manifest(output_directory, spec.stem) for spec in specs):
            for manifest in find_orphans(sources, output_directory):
                report.removed_files += store.remove_figure(manifest)
    return report


def find_orphans(sources: Sequence[Path], output_directory: Path) -> list[BuildManifest]:
    """Return the manifests whose specs were in a directory among `sources`, and no longer exist."""
    directories = {source.resolve() for source in sources if source.is_dir()}

    def is_deleted(spec: Path) -> bool:
        if spec.parent.exists():
            return spec.parent in directories and not spec.exists()
        # git removes a directory with its last spec, and then no command can name it.
        return any(directory.parent == spec.parent.parent for directory in directories)

    manifests = read_manifests(output_directory)
    return [each for each in manifests if is_deleted(resolve_recorded_path(output_directory, each.spec))]
