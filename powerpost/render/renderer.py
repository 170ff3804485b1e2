"""The entry point of rendering, and the interface of its backends."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

lazy from matplotlib.figure import Figure

from powerpost.render.fonts import resolve_fonts
from powerpost.render.layout import Layout, compute_layout
from powerpost.render.options import RenderOptions
from powerpost.render.raster import RasterRenderer
from powerpost.render.settings import use_matplotlib_settings
from powerpost.render.theme import Theme
from powerpost.render.typesetter import get_typesetter
from powerpost.scene import SceneSequence
lazy from powerpost.render.matplotlib_renderer import MatplotlibRenderer


class Renderer(Protocol):
    """A backend for one or more formats."""

    def __init__(self, options: RenderOptions) -> None: ...

    def render_scenes(self, layout: Layout, theme: Theme, paths: Mapping[str, Path]) -> list[str]:
        """Write `layout.scenes` to `paths`, which maps formats to files. Return notes for the user."""


def _get_renderer_class(output_format: str) -> type[Renderer]:
    return MatplotlibRenderer if output_format in ("svg", "pdf") else RasterRenderer


class FigureRenderer:
    """Render one figure in any theme and format. Invalid input raises `PowerpostError`."""

    def __init__(self, scenes: SceneSequence, options: RenderOptions) -> None:
        self._scenes, self.options = scenes, options
        self._typesetter = get_typesetter(resolve_fonts(options.fonts, options.math_font))

    @property
    def font_files(self) -> list[Path]:
        """The user's font files, which are inputs of the build."""
        return list(dict.fromkeys(Path(face.path) for face in self._typesetter.fonts.faces))

    def check_text(self, text: str, *, bold: bool = False) -> None:
        """Raise an error without a key if `text` has invalid maths or a character that no font has."""
        with use_matplotlib_settings():
            self._typesetter.measure_text(text, bold)

    @functools.cached_property
    def layout(self) -> Layout:
        with use_matplotlib_settings():
            return compute_layout(self._scenes, self.options, self._typesetter)

    def resolve_theme(self, name: str) -> Theme:
        return Theme.from_options(name, self.options, self._scenes.outlines[-1].legend)

    def write_files(self, paths: Mapping[str, Path], theme: str) -> list[str]:
        """Write `paths`, which maps formats to files. Return notes for the user."""
        groups: dict[type[Renderer], dict[str, Path]] = {}
        for output_format, path in paths.items():
            groups.setdefault(_get_renderer_class(output_format), {})[output_format] = path
        with use_matplotlib_settings():
            return [
                note
                for backend, group in groups.items()
                for note in backend(self.options).render_scenes(self.layout, self.resolve_theme(theme), group)
            ]

    def create_figure(self, index: int, theme: str) -> Figure:
        """Create a matplotlib figure of frame `index`."""
        with use_matplotlib_settings():
            return MatplotlibRenderer(self.options).create_figure(
                self.layout, self.resolve_theme(theme), index
            )
