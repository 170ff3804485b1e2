"""A new project: two specs, a Makefile and a workflow."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
lazy from importlib import metadata

lazy import jinja2

from powerpost.io.atomic import write_atomically

_TEMPLATE_DIRECTORY = Path(__file__).parent
EXAMPLE_SPEC = _TEMPLATE_DIRECTORY / "coin.toml"
_TEMPLATE_NAMES = {
    "figures/coin.toml": EXAMPLE_SPEC.name,
    "animations/learning.toml": "learning.toml",
    "Makefile": "Makefile.in",
    ".github/workflows/figures.yml": "workflow.yml",
    ".gitignore": "gitignore",
}


def create_project(directory: Path, *, deploys_pages: bool) -> Iterator[tuple[Path, bool]]:
    """Yield the path of each of the project's files, and whether it was written. An existing one is kept."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        variable_start_string="<<",  # GitHub Actions uses Jinja's default
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    values = {"command": _format_command(), "source": find_public_source(), "deploys_pages": deploys_pages}
    for name, template_name in _TEMPLATE_NAMES.items():
        path = directory / name
        if is_new := not path.exists(follow_symlinks=False):
            write_atomically(path, environment.get_template(template_name).render(values).encode())
        yield path, is_new


def _format_command() -> str:
    """Return the Makefile's expression for the powerpost that is running now."""
    if shutil.which("powerpost"):
        return "powerpost"
    python = shlex.quote(Path(sys.executable).as_posix()).replace("$", "$$").replace("#", r"\#")
    return f"$(if $(shell command -v powerpost),powerpost,$(PYTHON) -m powerpost)\nPYTHON = {python}"


def find_public_source() -> str | None:
    """Return the repository and commit that powerpost was installed from, if they are safe to publish."""
    try:
        origin = json.loads(metadata.distribution("powerpost").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    repository = origin.get("vcs_info")
    # No user name, password or query, any of which may be a secret.
    if not repository or not re.fullmatch(r"https://[\w.:-]+/[\w./~%-]+", origin["url"]):
        return None
    subdirectory = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"{repository['vcs']}+{origin['url']}@{repository['commit_id']}{subdirectory}"
