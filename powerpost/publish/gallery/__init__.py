"""The gallery, output/index.html. Every `render` calls this, so a current page costs only a read."""

import re
import sys
from pathlib import Path

from powerpost.build.manifest import BuildManifest, read_manifests, resolve_recorded_path
from powerpost.build.store import Store
from powerpost.build.versions import compute_product_digest
from powerpost.io.digests import compute_digest, compute_text_digest
lazy from powerpost.io.atomic import create_write_error, write_atomically
lazy from powerpost.publish.gallery.downloads import write_download_scripts
lazy from powerpost.publish.gallery.page import render_page
lazy from powerpost.publish.legacy import is_legacy_gallery

PAGE_NAME = "index.html"
_GENERATOR_TAG = b'<meta name="generator" content="powerpost">'
_FOOTER = re.compile(rb"<!-- version (?P<version>\w+); checksum (?P<checksum>\w+) -->\s*\Z")
_FOOTER_LENGTH = 200  # bytes, at most


def write_gallery(output_directory: Path, *, force: bool = False) -> None:
    """Bring the page up to date with the figures in `output_directory`. `force` overwrites an edited page."""
    path = output_directory / PAGE_NAME
    if not _needs_writing(path, read_listed_manifests(output_directory), force=force):
        return
    store = Store(output_directory)
    with store.acquire_lock(quiet=True):
        # Another build may have finished while this one waited for the lock.
        manifests = read_listed_manifests(output_directory)
        if _needs_writing(path, manifests, force=force):
            if path.is_file() and not _has_valid_checksum(path.read_bytes()):
                store.back_up_file(path)
            write_download_scripts(output_directory, manifests)
            page = render_page(output_directory, manifests).encode(errors="replace")
            version = compute_version(output_directory, manifests)
            footer = f"version {version}; checksum {compute_text_digest(page)}"
            write_atomically(path, page + f"<!-- {footer} -->\n".encode())


def remove_gallery(output_directory: Path) -> bool:
    """Delete the page if it is exactly what was written, and return whether it was."""
    path = output_directory / PAGE_NAME
    try:
        content = path.read_bytes() if path.is_file() else b""
        if _GENERATOR_TAG not in content:
            return False
        if not _has_valid_checksum(content):
            if not is_legacy_gallery(content):
                return False
            Store(output_directory).back_up_file(path)
        path.unlink()
    except OSError as error:
        raise create_write_error(output_directory, error) from error
    return True


def read_listed_manifests(output_directory: Path) -> list[BuildManifest]:
    """Return the manifests of the figures whose specs still exist."""
    manifests = read_manifests(output_directory)
    return [each for each in manifests if resolve_recorded_path(output_directory, each.spec).exists()]


def compute_version(output_directory: Path, manifests: list[BuildManifest]) -> str:
    """Digest all that the page shows. A figure's metadata is determined by the product and its inputs."""
    state = [
        (
            (manifest.spec, manifest.product_digest, manifest.inputs, manifest.outputs),
            [(output_directory / name).is_file() for name in manifest.outputs],
        )
        for manifest in manifests
    ]
    return compute_digest(ascii((compute_product_digest(), state)).encode())


def _match_footer(content: bytes) -> re.Match[bytes] | None:
    return _FOOTER.search(content, max(0, len(content) - _FOOTER_LENGTH))


def _has_valid_checksum(content: bytes) -> bool:
    footer = _match_footer(content)
    return bool(footer and footer["checksum"].decode() == compute_text_digest(content[: footer.start()]))


def _needs_writing(path: Path, manifests: list[BuildManifest], *, force: bool) -> bool:
    if not path.exists(follow_symlinks=False):
        return bool(manifests)
    try:
        content = path.read_bytes()
    except OSError:
        content = b""
    if _GENERATOR_TAG not in content:
        print(
            f"note: powerpost did not write {path}, so it is kept; move it to get the gallery",
            file=sys.stderr,
        )
        return False
    footer = _match_footer(content)
    if footer and footer["version"].decode() == compute_version(path.parent, manifests):
        return force and not _has_valid_checksum(content)
    if force or _has_valid_checksum(content) or is_legacy_gallery(content):
        return True
    print(f"note: {path} was edited, so it is kept; `powerpost render --force` replaces it", file=sys.stderr)
    return False
