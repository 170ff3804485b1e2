"""The backend for PNG, GIF and MP4. Each frame is drawn once for all of them."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
lazy import imageio.v3 as imageio
lazy from PIL.PngImagePlugin import PngInfo

from powerpost.heap import release_freed_memory
from powerpost.progress import track_progress
from powerpost.render.agg_renderer import AggRenderer
from powerpost.render.encoders.video import Encoder, VideoSpec, encode_frames
from powerpost.render.layout import Layout
from powerpost.render.options import CREATOR, RenderOptions
from powerpost.render.theme import Theme
from powerpost.scene import Area, Mark, Scene, Span
from powerpost.themes import CSS_DPI
lazy from powerpost.render.encoders.gif import check_gif_size, open_gif
lazy from powerpost.render.encoders.mp4 import check_mp4_level, open_mp4
lazy from powerpost.render.encoders.palette import Palette

_SAMPLE_STRIDE = 5  # among the layout's sampled frames


class RasterRenderer:
    def __init__(self, options: RenderOptions) -> None:
        self._options = options

    def render_scenes(self, layout: Layout, theme: Theme, paths: Mapping[str, Path]) -> list[str]:
        """A PNG has the last frame."""
        notes = self._write_animations(layout, theme, paths) if paths.keys() - {"png"} else []
        if "png" in paths:
            self._write_png(layout, theme, paths["png"])
        return notes

    def _write_png(self, layout: Layout, theme: Theme, path: Path) -> None:
        scale, metadata = self._options.scale, PngInfo()
        metadata.add_text("Software", CREATOR)
        canvas = AggRenderer(layout, theme, scale, transparent=theme.is_transparent)
        pixels = canvas.draw_scene(layout.get_scene(-1))
        if not theme.is_transparent:
            pixels = np.dstack([pixels[..., index] for index in range(3)])  # six times faster than a slice
        # Given an extension, imageio loads every plugin of Pillow, in 20 ms. Without one, it only warns.
        with path.open("wb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):
            dpi = (CSS_DPI * scale,) * 2
            imageio.imwrite(file, pixels, plugin="pillow", format="PNG", pnginfo=metadata, dpi=dpi)

    def _write_animations(self, layout: Layout, theme: Theme, paths: Mapping[str, Path]) -> list[str]:
        scale, timing = self._options.scale, self._options.timing
        canvas, samples = AggRenderer(layout, theme, scale), _sample_scenes(layout)
        marks = [mark for scene in samples for panel in scene.panels for mark in panel.marks]
        has_fills = any(isinstance(mark, Area | Span) for mark in marks)
        video = VideoSpec(
            canvas.width, canvas.height, theme.background, timing, layout.unit * scale, has_fills
        )
        encoders: list[Encoder] = []
        if "gif" in paths:
            inks = map(theme.get_rgb, _list_colors(layout, marks))
            palette = Palette(theme.background, inks, map(canvas.draw_scene, samples))
            encoders.append(open_gif(paths["gif"], video, palette))
        if "mp4" in paths:
            encoders.append(open_mp4(paths["mp4"], video))
        release_freed_memory()
        indices = track_progress("Drawing frames", range(len(layout.scenes)))
        frames = map(canvas.draw_scene, map(layout.get_scene, indices))
        encode_frames(video.compute_deltas(frames), *encoders)
        notes = check_gif_size(paths["gif"]) if "gif" in paths else []
        return notes + (check_mp4_level(paths["mp4"], video) if "mp4" in paths else [])


def _sample_scenes(layout: Layout) -> list[Scene]:
    indices = layout.sample_indices
    stride = _SAMPLE_STRIDE if len(indices) > 2 * _SAMPLE_STRIDE else 2
    return [layout.get_scene(index) for index in sorted({*indices[::stride], indices[-1]})]


def _list_colors(layout: Layout, marks: Sequence[Mark]) -> list[str]:
    """Return the colors of `marks`, and those of every frame's legend in case the samples miss one."""
    styles = [entry.style for scene in layout.scenes.outlines for entry in scene.legend]
    styles += [mark.style for mark in marks if hasattr(mark, "style")]
    return list(dict.fromkeys(["ink", "muted", "blue", *(style.color for style in styles)]))
