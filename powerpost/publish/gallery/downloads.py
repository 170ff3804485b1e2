"""Downloads for a gallery that is opened from disk.

There a browser ignores the `download` attribute and refuses `fetch`, but it does load scripts. So each
output has a script that delivers its bytes.
"""

import base64
from pathlib import Path

from powerpost.build.manifest import STATE_DIRECTORY, BuildManifest
from powerpost.io.atomic import replace_atomically

_CHUNK_SIZE = 3 << 16  # a multiple of 3, so that base64 pads only the last chunk


def format_script_path(digest: str) -> str:
    """Return the path, within the output directory, of the script for the output with this `digest`."""
    return f"{STATE_DIRECTORY}/downloads/{digest[:16]}.js"


def write_download_scripts(output_directory: Path, manifests: list[BuildManifest]) -> None:
    """Write the scripts that the outputs of `manifests` lack, and delete all others."""
    outputs = {
        output_directory / format_script_path(digest): output_directory / name
        for manifest in manifests
        for name, digest in manifest.outputs.items()
    }
    for script_path in set(output_directory.glob(format_script_path("*"))) - outputs.keys():
        script_path.unlink()
    for script_path, output_path in outputs.items():
        if output_path.is_file() and not script_path.exists():
            with replace_atomically(script_path) as temporary_path:
                _write_script(output_path, temporary_path)


def _write_script(output_path: Path, script_path: Path) -> None:
    with output_path.open("rb") as source, script_path.open("wb") as script:
        script.write(b'document.currentScript.base64 = "')
        while chunk := source.read(_CHUNK_SIZE):
            script.write(base64.b64encode(chunk))
        script.write(b'";\n')
