"""A digest of the code that computes and draws figures."""

import functools
import hashlib
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)


@functools.cache
def compute_product_digest() -> str:
    """Digest powerpost's source, Python's minor version and the versions of powerpost's dependencies."""
    digest = hashlib.sha256(repr((sys.version_info[:2], _list_dependency_versions())).encode())
    for directory, subdirectories, names in os.walk(Path(__file__).parent.parent):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        for name in sorted(name for name in names if name[0] != "."):  # skips editors' swap files
            descriptor = os.open(f"{directory}/{name}", _READ_FLAGS)  # file objects take a quarter longer
            while block := os.read(descriptor, 65536):
                digest.update(block)
            os.close(descriptor)
    return digest.hexdigest()


def _list_dependency_versions() -> list[str]:
    """Return the .dist-info name of each transitive dependency, or of every package if ours is absent.

    Importing importlib.metadata would take longer than the rest of an idle build.
    """
    installed: dict[str, list[tuple[str, str]]] = {}
    for directory in sys.path:
        with suppress(OSError):
            for entry in (each for each in os.listdir(directory or ".") if each.endswith(".dist-info")):  # noqa: PTH208
                installed.setdefault(_normalize_name(entry.partition("-")[0]), []).append((directory, entry))
    dependencies: set[str] = set()
    pending_names = ["powerpost"] if "powerpost" in installed else list(installed)
    while pending_names:
        name = pending_names.pop()
        if name in installed and name not in dependencies:
            dependencies.add(name)
            pending_names += _read_requirements(Path(*installed[name][0]), include_extras=name == "powerpost")
    return sorted(entry for name in dependencies - {"powerpost"} for _, entry in installed[name])


def _read_requirements(dist_info: Path, *, include_extras: bool) -> list[str]:
    try:
        headers = (dist_info / "METADATA").read_bytes().partition(b"\n\n")[0]
    except OSError:
        return []
    return [
        _normalize_name(name.decode())
        for name, condition in re.findall(rb"\nRequires-Dist: *([\w.-]+)(.*)", headers)
        if include_extras or b"extra" not in condition
    ]


def _normalize_name(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")
