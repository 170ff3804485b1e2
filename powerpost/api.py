"""powerpost from Python."""

import base64
import html
import os
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ContextDecorator, ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]
lazy from matplotlib.figure import Figure

from powerpost.errors import create_input_error
from powerpost.io.atomic import replace_atomically
from powerpost.pipeline import Pipeline
from powerpost.pipeline.rendering import get_formats
from powerpost.spec.draws_table import normalize_draws_argument
from powerpost.themes import OUTPUT_FORMATS, THEMES, ThemeName, select_primary_theme


class _BlasThreadLimit(ContextDecorator):
    """Limits BLAS to one thread while any call is in progress, and then restores the user's setting.

    Our matrices are small, and OpenBLAS's idle threads spin on the cores that the encoders need.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._call_count = 0  # the limit is global, so calls that overlap in threads share it

    def __enter__(self) -> None:
        with self._lock:
            if not self._call_count:
                self._limits = threadpool_limits(1, user_api="blas")
            self._call_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._call_count -= 1
            if not self._call_count:
                self._limits.restore_original_limits()


_limit_blas_threads = _BlasThreadLimit()


class Chart:
    """One spec's figure. Create it with `load` or `chart`; invalid input raises `PowerpostError`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    @_limit_blas_threads
    def summary(self) -> dict[str, Any]:
        """Return the numbers that `powerpost summary --json` prints."""
        return self._pipeline.build_summary()

    @_limit_blas_threads
    def save(self, *paths: str | os.PathLike[str], theme: ThemeName | None = None) -> None:
        """Write each path in the format of its suffix. Frames are drawn once for them all."""
        targets = {Path(path).suffix[1:].lower(): Path(path) for path in paths}
        if not targets or len(targets) < len(paths) or targets.keys() - set(OUTPUT_FORMATS):
            message = f"cannot save as {', '.join(map(str, paths)) or 'nothing'}"
            remedy = f"give paths with different suffixes, from {', '.join(OUTPUT_FORMATS)}"
            raise create_input_error(f"{message}; {remedy}")
        theme_name = self._resolve_theme(theme)
        with ExitStack() as stack:
            staged = {
                format: stack.enter_context(replace_atomically(path)) for format, path in targets.items()
            }
            self._pipeline.write_files(staged, theme_name)

    @_limit_blas_threads
    def figure(self, frame: int = -1, *, theme: ThemeName | None = None) -> Figure:
        """Return a frame as a matplotlib figure, with an `Axes` for each panel. pyplot does not track it."""
        frame_count = self._pipeline.analysis.grid.frames
        if not -frame_count <= frame < frame_count:
            raise create_input_error(f"there is no frame {frame}; use one from 0 to {frame_count - 1}")
        return self._pipeline.create_figure(frame, self._resolve_theme(theme))

    def _resolve_theme(self, theme: str | None) -> str:
        if theme is not None and theme not in THEMES:
            raise create_input_error(f"there is no theme {theme!r}; use one of {', '.join(THEMES)}")
        return theme or select_primary_theme(self._pipeline.spec.output.themes)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """Show the chart in Jupyter. The PNG is for viewers that cannot show the HTML."""
        is_interactive = "html" in get_formats(self._pipeline.spec)
        formats = (
            ["png", "html"] if is_interactive else ["png", "mp4"] if self._pipeline.spec.animate else ["png"]
        )
        with tempfile.TemporaryDirectory() as directory:
            paths = [Path(directory, f"chart.{format}") for format in formats]
            self.save(*paths)
            contents = [path.read_bytes() for path in paths]
        png, *video = (base64.b64encode(content).decode() for content in contents)
        metadata = self._pipeline.get_metadata()
        alt, width = html.escape(metadata.alt), metadata.size[0]
        if is_interactive:
            height = metadata.size[1] + 48 * metadata.slider_count
            attributes = f'title="{alt}" height="{height}" style="width:100%;max-width:{width}px;border:0"'
            markup = f'<iframe {attributes} srcdoc="{html.escape(contents[1].decode())}"></iframe>'
        elif video:
            options = f"controls autoplay muted playsinline{' loop' if metadata.loop else ''}"
            source = f"data:video/mp4;base64,{video[0]}"
            markup = f'<video {options} width="{width}" aria-label="{alt}" src="{source}"></video>'
        else:
            markup = f'<img width="{width}" alt="{alt}" src="data:image/png;base64,{png}">'
        return {"text/html": markup, "image/png": png, "text/plain": metadata.alt}


@_limit_blas_threads
def load(path: str | os.PathLike[str]) -> Chart:
    """Return the chart of a spec file."""
    return Chart(Pipeline(Path(path)))


@_limit_blas_threads
def chart(**spec: Any) -> Chart:
    """Return a chart from a spec's keys, with dicts for tables. `data` may be just its values or its file."""
    spec["draws"] = normalize_draws_argument(spec.get("draws"))
    return Chart(Pipeline(_convert_to_toml_types(spec)))


def _convert_to_toml_types(value: Any, key: str = "", table: str = "") -> Any:
    """Convert `value`, found at `key` of `table`, to the types that TOML gives. Data stay arrays."""
    if isinstance(value, Mapping):
        return {
            name: _convert_to_toml_types(item, name, key) for name, item in value.items() if item is not None
        }
    if key == "data" and table not in ("show", "labels", "limits"):
        return _convert_to_toml_types(
            {"file" if isinstance(value, str | os.PathLike) else "values": value}, key
        )
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range):
        return [_convert_to_toml_types(item) for item in value]
    is_data = (table, key) == ("data", "values") or table == "covariates"
    if hasattr(value, "__array__") and not (is_data and hasattr(value, "__len__")):
        return np.asarray(value).tolist()
    return value
