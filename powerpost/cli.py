"""The commands."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from powerpost.build import build_figures
from powerpost.build.discover import DEFAULT_OUTPUT_DIRECTORY, find_spec_directories, find_specs
from powerpost.build.store import Store
from powerpost.publish.gallery import remove_gallery, write_gallery
from powerpost.themes import OUTPUT_FORMATS
lazy from powerpost.errors import Diagnostic, PowerpostError, create_input_error
lazy from powerpost.pipeline import Pipeline
lazy from powerpost.plots import build_json_schema
lazy from powerpost.publish.embed import embed_figures
lazy from powerpost.publish.preview import serve_preview
lazy from powerpost.publish.scaffold import create_project, find_public_source
lazy from powerpost.publish.targets.base import EmbedOptions
lazy from powerpost.summary_table import format_summary_table

_TARGETS = ("html", "github", "jekyll", "hugo", "quarto", "mkdocs", "mdx", "myst", "latex", "beamer")
_PATH = click.Path(path_type=Path)
_DIRECTORY = click.Path(path_type=Path, file_okay=False)
_sources_argument = click.argument("sources", nargs=-1, type=_PATH, metavar="[SPEC or DIR]...")
_output_option = click.option(
    "-o",
    "--output",
    "output_directory",
    type=_DIRECTORY,
    default=DEFAULT_OUTPUT_DIRECTORY,
    show_default=True,
    help="The directory of rendered files.",
)


class _CommandGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PowerpostError as error:
            click.echo(str(error), err=True)
            sys.exit(1)
        except BrokenPipeError:
            raise  # click exits quietly
        except OSError as error:  # such as a full disk behind standard output
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("interrupted; what was finished is kept, and nothing is half-written", err=True)
            sys.exit(130)


def _resolve_sources(sources: Sequence[Path]) -> Sequence[Path]:
    if resolved := sources or find_spec_directories():
        return resolved
    raise create_input_error(
        "there is no figures/ or animations/ directory here; name a spec, or run `powerpost init`"
    )


def _raise_diagnostics(diagnostics: list[Diagnostic]) -> None:
    if diagnostics:
        raise PowerpostError(diagnostics)


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="powerpost", message="%(prog)s %(version)s")
def cli() -> None:
    """Figures and animations of Bayesian inference, from short TOML specs."""


@cli.command()
@_sources_argument
@_output_option
@click.option("--force", is_flag=True, help="Build even what is up to date, and replace edited files.")
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), help="Specs to build at once.  [default: one per core]"
)
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice(OUTPUT_FORMATS),
    help="Also write this format. May be repeated.",
)
def render(
    sources: Sequence[Path], output_directory: Path, force: bool, jobs: int | None, formats: Sequence[str]
) -> None:
    """Build what is out of date (default: figures/ and animations/), and the gallery."""
    sources = _resolve_sources(sources)
    extra_formats = {spec.stem: frozenset(formats) for spec in find_specs(sources)[0]} if formats else None
    report = build_figures(
        sources, output_directory, extra_formats=extra_formats, force=force, worker_count=jobs
    )
    for name in report.removed_files:
        click.echo(f"removed {output_directory / name}, whose spec is gone", err=True)
    built_count = len(report.built_names)
    click.echo(f"{built_count} built, {len(report.manifests) - built_count} up to date", err=True)
    try:
        write_gallery(output_directory, force=force)
    except PowerpostError as error:
        report.diagnostics += error.problems
    _raise_diagnostics(report.diagnostics)


@cli.command()
@click.argument("spec", type=_PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
def summary(spec: Path, as_json: bool) -> None:
    """Print the numbers behind a figure (its last frame)."""
    result = Pipeline(spec).build_summary()
    click.echo(json.dumps(result, indent=2) if as_json else format_summary_table(result))


@cli.command()
@_sources_argument
def check(sources: Sequence[Path]) -> None:
    """Validate specs and their data without drawing."""
    specs, diagnostics = find_specs(_resolve_sources(sources))
    for spec in specs:
        try:
            notes = Pipeline(spec).check_figure()
        except PowerpostError as error:
            diagnostics += error.problems
        else:
            click.echo("\n  note: ".join([f"ok {spec}", *notes]))
    _raise_diagnostics(diagnostics)


@cli.command()
@_output_option
def clean(output_directory: Path) -> None:
    """Delete the files that `render` made, and no others."""
    count = len(Store(output_directory).remove_all()) + remove_gallery(output_directory)
    click.echo(f"removed {count} {'file' if count == 1 else 'files'} from {output_directory}", err=True)


@cli.command()
@click.argument("posts", nargs=-1, required=True, type=_PATH, metavar="POST...")
@click.option(
    "--assets",
    "asset_directory",
    type=_DIRECTORY,
    help="Copy the files here.  [default: the engine's convention]",
)
@click.option(
    "--url-prefix", metavar="URL", help="The address of the copies' directory, for any static site."
)
@click.option(
    "--target",
    "target_name",
    type=click.Choice(_TARGETS),
    help="The engine.  [default: detected for each post]",
)
@click.option("--check", is_flag=True, help="Change nothing, and fail if a post is out of date.")
@click.option("--force", is_flag=True, help="Replace edited regions and files too.")
@click.option(
    "-o",
    "--output",
    "output_directory",
    type=_DIRECTORY,
    help="The directory of rendered files.  [default: the project's output]",
)
def embed(posts: Sequence[Path], **options: Any) -> None:
    """Fill the figure markers in posts."""
    report = embed_figures(posts, EmbedOptions(**options))
    for message in report.messages:
        click.echo(message, err=True)
    _raise_diagnostics(report.diagnostics)
    count = report.figure_count
    click.echo(f"{count} up to date" if count else "found no figure markers", err=True)


@cli.command()
@_sources_argument
@_output_option
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8450, or any free port]")
@click.option("--open", "open_browser", is_flag=True, help="Open the page in a browser.")
def preview(sources: Sequence[Path], output_directory: Path, port: int | None, open_browser: bool) -> None:
    """Serve the gallery on this machine, and rebuild on save."""
    _resolve_sources(sources)
    with suppress(KeyboardInterrupt):
        serve_preview(sources, output_directory, port=port, open_browser=open_browser)


@cli.command()
@click.argument("directory", type=_DIRECTORY, default=".", metavar="[DIR]")
@click.option(
    "--pages", is_flag=True, help="Also deploy the gallery to GitHub Pages, replacing any site there."
)
def init(directory: Path, pages: bool) -> None:
    """Start a project: two specs, a Makefile and a GitHub Actions workflow."""
    for path, is_written in create_project(directory, deploys_pages=pages):
        click.echo(f"wrote {path}" if is_written else f"kept {path}, which exists", err=True)
        if pages and not is_written and path.suffix == ".yml":
            click.echo(
                "note: --pages changes only a new workflow; delete this one and run it again", err=True
            )
    if not find_public_source():
        click.echo(
            "note: for CI, set the repository variable POWERPOST_SOURCE to powerpost's git URL", err=True
        )
    click.echo(f"next, in {directory.resolve()}: `make figures` or `make preview`", err=True)


@cli.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for completion in editors."""
    click.echo(json.dumps(build_json_schema(), indent=2))
