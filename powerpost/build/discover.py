"""Discovery of the specs that a command names."""

from collections.abc import Sequence
from pathlib import Path

lazy from powerpost.errors import Diagnostic

DEFAULT_SPEC_DIRECTORIES = (Path("figures"), Path("animations"))
DEFAULT_OUTPUT_DIRECTORY = Path("output")


def find_spec_directories(root: Path = Path()) -> list[Path]:
    """Return the default spec directories that exist under `root`."""
    return [root / directory for directory in DEFAULT_SPEC_DIRECTORIES if (root / directory).is_dir()]


def find_specs(sources: Sequence[Path]) -> tuple[list[Path], list[Diagnostic]]:
    """Return the specs in `sources` (files and directories), except those whose outputs would collide."""
    unique_specs: dict[Path, Path] = {}
    diagnostics = []
    for source in sources:
        if source.is_dir():
            paths = sorted(source.glob("*.toml", case_sensitive=False))
            specs = [path for path in paths if path.name[0] not in "_." and path.name != "pyproject.toml"]
        elif source.exists():
            specs = [] if source.name.startswith("_") else [source]
        else:
            diagnostics.append(Diagnostic("there is no such file or directory; check the path", str(source)))
            continue
        unique_specs |= {spec.parent.resolve() / spec.name: spec for spec in specs}
    # A shell's *.toml names bases along with specs, so a base is an error only without any spec.
    if sources and not unique_specs and all(source.is_file() for source in sources):
        message = "a file whose name begins with _ is only a base; name a spec that extends it"
        diagnostics += [Diagnostic(message, str(source)) for source in sources]

    specs_by_name: dict[str, list[Path]] = {}
    for spec in unique_specs.values():
        # File names are case-insensitive on macOS and Windows.
        specs_by_name.setdefault(spec.stem.casefold(), []).append(spec)
    for first_spec, *duplicates in specs_by_name.values():
        diagnostics += [create_collision_diagnostic(duplicate, first_spec) for duplicate in duplicates]
    return [specs[0] for specs in specs_by_name.values() if len(specs) == 1], diagnostics


def create_collision_diagnostic(spec: Path, other_spec: Path) -> Diagnostic:
    message = f"its outputs would have the same name as those of {other_spec}; rename one of them"
    return Diagnostic(message, str(spec))
