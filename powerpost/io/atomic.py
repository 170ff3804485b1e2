"""Atomic writes: a reader, a failure or a kill sees either the old file or the new one, whole."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
lazy import shutil

lazy from powerpost.errors import PowerpostError, create_input_error


def create_write_error(path: Path, error: OSError) -> PowerpostError:
    """Convert `error`, raised while writing at `path`, to an error for the user."""
    reason = error.strerror or error
    return create_input_error(
        f"cannot write here ({reason}); check the directory's permissions and free space", file=str(path)
    )


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield an empty temporary file with `path`'s suffix, and rename it to `path` if the block succeeds.

    Parent directories are created, symbolic links are followed, and an existing file's permissions are kept.
    An `OSError`, in the block too, is raised as a `PowerpostError` that names `path`.
    """
    destination = path.resolve()
    prefix = f".{destination.name[:60]}.powerpost-"
    temporary_path = destination.with_name(f"{prefix}{os.urandom(4).hex()}{destination.suffix}")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        for abandoned_path in destination.parent.glob(f"{glob.escape(prefix)}????????{destination.suffix}"):
            abandoned_path.unlink(missing_ok=True)  # left by a killed process
        try:
            temporary_path.touch(0o600 if destination.exists() else 0o666, exist_ok=False)
            yield temporary_path
            if destination.exists():
                shutil.copymode(destination, temporary_path)
            temporary_path.replace(destination)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:  # FileExistsError: the parent is a file
        raise create_write_error(
            path.parent if isinstance(error, FileExistsError) else path, error
        ) from error


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path` with `content`, as `replace_atomically` does."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
