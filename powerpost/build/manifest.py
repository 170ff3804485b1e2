"""What the last build of each figure read and wrote, and whether that is still current."""

import functools
import json
import os
from pathlib import Path
from typing import NamedTuple

from powerpost.build.versions import compute_product_digest
from powerpost.io.digests import compute_digest, compute_file_digest
from powerpost.metadata import FigureMetadata

STATE_DIRECTORY = ".powerpost"
LEGACY_DIRECTORY = "legacy"  # inside STATE_DIRECTORY; see `read_legacy_manifest`
# The stored key of each field whose name differs from it.
_STORED_KEYS = {"product_digest": "product", "metadata": "description", "stat_signatures": "stamps"}


class BuildManifest(NamedTuple):
    """One figure's build. Paths are relative to the output directory; inputs and outputs map to digests."""

    name: str
    spec: str
    product_digest: str
    inputs: dict[str, str]
    outputs: dict[str, str]
    metadata: FigureMetadata
    stat_signatures: dict[str, str]  # an output whose signature matches is not read, which is slow for a GIF
    listings: dict[str, str] | None = None  # publishable TOML by heading; None in a version 0.1 manifest

    @property
    def formats(self) -> frozenset[str]:
        return frozenset(name.rpartition(".")[2] for name in self.outputs)

    def is_fresh(self, spec: Path, output_directory: Path) -> bool:
        return (
            self.product_digest == compute_product_digest()
            and self.spec == format_recorded_path(spec, output_directory)
            and all(
                compute_file_digest(resolve_recorded_path(output_directory, name)) == digest
                for name, digest in self.inputs.items()
            )
            and all(
                get_stat_signature(output_directory / name) == self.stat_signatures.get(name)
                or compute_file_digest(output_directory / name) == digest
                for name, digest in self.outputs.items()
            )
        )

    def to_json(self) -> bytes:
        fields = self._asdict() | {"metadata": self.metadata._asdict()}
        body = {_STORED_KEYS.get(name, name): value for name, value in fields.items()}
        return json.dumps({"record": body, "checksum": compute_digest(json.dumps(body).encode())}).encode()


def get_manifest_path(output_directory: Path, name: str, subdirectory: str = "") -> Path:
    return output_directory / STATE_DIRECTORY / subdirectory / f"{name}.json"


def read_manifest(output_directory: Path, name: str, subdirectory: str = "") -> BuildManifest | None:
    """Return the manifest of the figure `name`, or None if it is missing or corrupt."""
    try:
        return _parse_manifest(get_manifest_path(output_directory, name, subdirectory).read_bytes(), name)
    except OSError, ValueError, TypeError, KeyError, RecursionError:
        return None


def read_legacy_manifest(output_directory: Path, name: str) -> BuildManifest | None:
    """Return the last manifest that version 0.1 wrote for `name`: the only record of what it embedded."""
    manifest = read_manifest(output_directory, name)
    if manifest and manifest.listings is None:
        return manifest
    return read_manifest(output_directory, name, LEGACY_DIRECTORY)


def read_manifests(output_directory: Path) -> list[BuildManifest]:
    _, _, files = next((output_directory / STATE_DIRECTORY).walk(), (None, None, []))  # `glob` imports slowly
    names = sorted(file.removesuffix(".json") for file in files if file.endswith(".json"))
    return [manifest for name in names if (manifest := read_manifest(output_directory, name))]


@functools.lru_cache(maxsize=1024)  # a build and its gallery read each manifest several times
def _parse_manifest(content: bytes, name: str) -> BuildManifest | None:
    stored = json.loads(content)
    body = stored["record"]
    if stored["checksum"] != compute_digest(json.dumps(body).encode()) or body["name"] != name:
        return None
    if any(Path(file).name != file for file in body["outputs"]):
        return None
    field_names = {key: field_name for field_name, key in _STORED_KEYS.items()}
    fields = {field_names.get(key, key): value for key, value in body.items()}
    fields["metadata"] = FigureMetadata(**fields["metadata"])
    return BuildManifest(**fields)


def format_recorded_path(path: Path, output_directory: Path, spec: Path | None = None) -> str:
    """Express `path` relative to `output_directory`, so that a project can move with its outputs.

    Symbolic links between `spec` and a file that it reads are not resolved, since they may be retargeted.
    """
    directory = (spec or path).parent
    absolute = directory.resolve() / path.relative_to(directory) if path.is_relative_to(directory) else path
    if os.path.realpath(os.path.normpath(absolute)) != os.path.realpath(path):  # a link followed by ..
        absolute = path.resolve()
    try:
        return Path(os.path.relpath(absolute, output_directory.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return absolute.as_posix()


def resolve_recorded_path(output_directory: Path, recorded_path: str) -> Path:
    """Invert `format_recorded_path`. `output_directory` need not exist."""
    return Path(os.path.normpath(output_directory.resolve() / recorded_path))


def get_stat_signature(path: Path) -> str:
    """Return the size and modification time of `path`."""
    try:
        status = path.stat()
    except OSError, ValueError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns}"
