"""The `embed` command: resolve each post's figures, render those that are stale, and update the posts."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from powerpost.build import build_figures
from powerpost.build.discover import DEFAULT_OUTPUT_DIRECTORY
from powerpost.build.manifest import BuildManifest, read_manifest, resolve_recorded_path
from powerpost.errors import Diagnostic, PowerpostError, create_input_error
from powerpost.io.digests import compute_digest, compute_text_digest
from powerpost.publish.gallery import write_gallery
from powerpost.publish.post import DIGEST_LENGTH, Post
from powerpost.publish.post_update import PostUpdate, RenderedFigure
from powerpost.publish.projects import resolve_specs
from powerpost.publish.targets import select_target
from powerpost.publish.targets.base import EmbedOptions, Target
from powerpost.spec.chain import scan_spec


@dataclass
class EmbedReport:
    figure_count: int = 0
    messages: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Record a `PowerpostError`, so that one post's errors do not stop the others."""
        try:
            yield
        except PowerpostError as error:
            self.diagnostics += error.problems


class _Source(NamedTuple):
    spec: Path
    project_directory: Path
    output_directory: Path


def embed_figures(paths: Sequence[Path], options: EmbedOptions) -> EmbedReport:
    """Bring the posts at `paths` up to date. With `options.check`, only report what is out of date."""
    report = EmbedReport()
    plans: list[tuple[Target, list[_Source]]] = []
    formats: dict[_Source, frozenset[str]] = {}
    for path in {path.resolve(): path for path in paths}.values():
        with report.collect_errors():
            post = Post.read_file(path)
            if not (regions := post.find_regions()):
                continue
            sources = [
                _Source(spec, directory, options.output_directory or directory / DEFAULT_OUTPUT_DIRECTORY)
                for directory, spec in resolve_specs(post, regions)
            ]
            target = select_target(post, options)
            report.messages.append(f"{path}: {target.description}")
            plans.append((target, sources))
            for source in sources:
                required = (
                    target.animation_formats if scan_spec(source.spec).is_animation else target.still_formats
                )
                formats[source] = formats.get(source, frozenset()) | required

    with ExitStack() as stack:
        figures: dict[_Source, RenderedFigure] = {}
        for directory in dict.fromkeys(source.output_directory for source in formats):
            selected = {
                source: each for source, each in formats.items() if source.output_directory == directory
            }
            build_directory = (
                Path(stack.enter_context(tempfile.TemporaryDirectory())) if options.check else directory
            )
            with report.collect_errors():
                figures |= _render_figures(selected, build_directory, options, report)
                if not options.check:
                    write_gallery(directory)
        for target, sources in plans:
            if all(source in figures for source in sources):
                with report.collect_errors():
                    update = PostUpdate(target, [figures[source] for source in sources])
                    report.messages += update.check_post() if options.check else update.write_post()
                    report.messages += [f"note: {target.post.path}: {note}" for note in sorted(target.notes)]
                    report.figure_count += len(sources)
    return report


def _render_figures(
    formats: dict[_Source, frozenset[str]], build_directory: Path, options: EmbedOptions, report: EmbedReport
) -> dict[_Source, RenderedFigure]:
    """Take each figure from its output directory if it is fresh there, or build it in `build_directory`."""
    located: dict[_Source, tuple[BuildManifest, Path]] = {}
    missing_formats = {}
    for source, required in formats.items():
        manifest = read_manifest(source.output_directory, source.spec.stem)
        if not (manifest and manifest.is_fresh(source.spec, source.output_directory)):
            missing_formats[source] = frozenset() if options.check else required
        elif options.check or required <= manifest.formats:
            located[source] = (manifest, source.output_directory)
        else:
            missing_formats[source] = required | manifest.formats
    if missing_formats:
        build_report = build_figures(
            [source.spec for source in missing_formats],
            build_directory,
            extra_formats={source.spec.stem: required for source, required in missing_formats.items()},
            force=options.force,
            quiet=options.check,
        )
        report.diagnostics += build_report.diagnostics
        for source in missing_formats:
            if manifest := build_report.manifests.get(source.spec.stem):
                located[source] = (manifest, build_directory)
    return {
        source: RenderedFigure(
            manifest,
            _compute_inputs_digest(manifest, directory),
            source.project_directory,
            source.output_directory,
        )
        for source, (manifest, directory) in located.items()
    }


def _compute_inputs_digest(manifest: BuildManifest, directory: Path) -> str:
    """Digest a figure's spec, bases and data. Unlike its pixels, this is the same on every machine."""
    digests = []
    for name, recorded_digest in manifest.inputs.items():
        path = resolve_recorded_path(directory, name)
        content = path.read_bytes() if path.is_file() else b""
        if compute_digest(content) != recorded_digest:
            raise create_input_error(
                "it changed while its figure was rendering; run this again", file=str(path)
            )
        digests.append(compute_text_digest(content))
    return compute_digest(" ".join(digests).encode())[:DIGEST_LENGTH]
