"""Resolution of the figure names in a post to specs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from powerpost.build.discover import find_spec_directories, find_specs
from powerpost.errors import Diagnostic, PowerpostError, format_suggestion
from powerpost.publish.post import EmbedRegion, Post


class Project(NamedTuple):
    directory: Path
    specs: dict[str, Path]  # by figure name
    collisions: list[Diagnostic]  # for names that two specs share


def shorten_path(path: Path) -> Path:
    """Express `path` relative to the working directory, if it lies there."""
    return Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path


def resolve_specs(post: Post, regions: Sequence[EmbedRegion]) -> list[tuple[Path, Path]]:
    """Return the project's directory and the spec for each of `regions`.

    The post's own project takes precedence. The working directory's supplies the names that it lacks.
    """
    working_directory = Path.cwd()
    own_directories = [
        each for each in post.path.resolve().parents if not working_directory.is_relative_to(each)
    ]
    search_paths = (own_directories, [working_directory, *working_directory.parents])
    projects = list(filter(None, map(_find_first_project, search_paths)))
    resolved, diagnostics = [], []
    for region in regions:
        for project in projects:
            if collisions := [
                each for each in project.collisions if Path(each.file or "").stem == region.name
            ]:
                diagnostics += collisions
                break
            if region.name in project.specs:
                resolved.append((project.directory, project.specs[region.name]))
                break
        else:
            suggestion = format_suggestion(region.name, [name for each in projects for name in each.specs])
            message = (
                f"there is no figure `{region.name}`; {suggestion}"
                if projects
                else "there are no specs in figures/ or animations/, here or above the post; "
                "run this in your project"
            )
            diagnostics.append(Diagnostic(message, str(post.path), region.line))
    if diagnostics:
        raise PowerpostError(diagnostics)
    return resolved


def _find_first_project(directories: Sequence[Path]) -> Project | None:
    for directory in map(shorten_path, directories):
        specs, collisions = find_specs(find_spec_directories(directory))
        if specs or collisions:
            return Project(directory, {spec.stem: spec for spec in specs}, collisions)
    return None
