"""A streaming GIF encoder with one global palette.

Pillow compresses each frame. The blocks around it are written here, because the GIF writers of Pillow and
FFmpeg search every frame for the changes that are already known, and always use 8-bit symbols.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageFile

from powerpost.render.encoders.background import start_thread
from powerpost.render.encoders.palette import Palette
from powerpost.render.encoders.video import FrameConsumer, FrameDelta, VideoSpec, pack_color
from powerpost.render.options import CREATOR

GITHUB_MAX_BYTES = 5_000_000  # its image proxy refuses more
_MIN_DELAY = 2  # centiseconds; browsers slow any shorter delay to 10
_MAX_GAP = 12  # this many unchanged pixels between two changes compress better opaque than transparent
_LOOP_EXTENSION = b"\x21\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"
_KEEP_PREVIOUS_FRAME = 0b100  # the disposal method, among the flags of a graphic control extension


class _GifWriter:
    def __init__(self, file: BinaryIO, video: VideoSpec, palette: Palette) -> None:
        self._file, self._width, self._palette = file, video.width, palette
        self._transparent = len(palette.colors)
        self._bit_depth = max(2, self._transparent.bit_length())
        background = palette.get_indices(pack_color(video.background)[None])[0]
        self._indices = np.full(video.width * video.height, background)
        # What the next frame draws. Only `write_frame` touches it, and leaves it transparent.
        self._overlay = self._indices.copy()
        self._image = Image.frombuffer("L", (video.width, video.height), self._overlay, "raw", "L", 0, 1)
        self._pending: list[Any] = []
        self._is_first_frame = True

        color_table = np.zeros((1 << self._bit_depth, 3), np.uint8)
        color_table[: self._transparent] = palette.colors
        flags = 0xF0 | (self._bit_depth - 1)  # a global color table with 8 bits a channel
        file.write(b"GIF89a" + struct.pack("<HHBBB", video.width, video.height, flags, background, 0))
        file.write(color_table.tobytes() + (_LOOP_EXTENSION if video.timing.loop else b""))

    def apply_delta(self, delta: FrameDelta) -> None:
        indices = self._palette.get_indices(delta.colors)
        positions = delta.positions[indices != self._indices.take(delta.positions)]
        self._indices.put(delta.positions, indices)
        self._pending += [positions, _list_gap_positions(positions)]

    def take_changes(self) -> tuple[Any, Any]:
        """Return the positions that changed since the last call, and their palette indices."""
        positions = np.concatenate(self._pending)
        self._pending.clear()
        return positions, self._indices.take(positions)

    def write_frame(self, positions: Any, indices: Any, delay: int) -> None:
        """Write a result of `take_changes`, to be shown for `delay` centiseconds."""
        self._overlay[positions] = indices
        if self._is_first_frame:
            left, top, (right, bottom) = 0, 0, self._image.size
        elif len(positions):
            columns = positions % self._width
            left, right = int(columns.min()), int(columns.max()) + 1
            top, bottom = int(positions.min()) // self._width, int(positions.max()) // self._width + 1
        else:
            left, top, right, bottom = 0, 0, 1, 1
        flags = _KEEP_PREVIOUS_FRAME | (not self._is_first_frame)  # the low bit enables transparency
        self._file.write(b"\x21\xf9\x04" + struct.pack("<BHBB", flags, delay, self._transparent, 0))
        self._file.write(
            b"\x2c" + struct.pack("<4HBB", left, top, right - left, bottom - top, 0, self._bit_depth)
        )
        # This is the interface of Pillow's plugins. Unlike `Image.tobytes`, it releases the interpreter lock.
        tile = ImageFile._Tile("gif", (left, top, right, bottom), 0, ("L", self._bit_depth))
        ImageFile._save(self._image, self._file, [tile])
        self._file.write(b"\x00")
        self._overlay[slice(None) if self._is_first_frame else positions] = self._transparent
        self._is_first_frame = False


def _list_gap_positions(positions: Any) -> Any:
    """Return the positions in the short gaps between ascending `positions`, which has shape [pixel]."""
    lengths = np.diff(positions) - 1
    is_short = (lengths > 0) & (lengths <= _MAX_GAP)
    starts, lengths = positions[:-1][is_short] + 1, lengths[is_short]
    ends = np.cumsum(lengths)
    return np.repeat(starts - (ends - lengths), lengths) + np.arange(lengths.sum())


def _compute_delays(video: VideoSpec) -> dict[int, int]:
    """Return delays in centiseconds by frame index. Above 50 frames a second, some frames are dropped."""
    timing = video.timing
    # Rounding each start time, not each delay, keeps the total right.
    end = max(round(100 * timing.seconds), _MIN_DELAY)
    starts = [min(round(100 * index / timing.fps), end - _MIN_DELAY) for index in range(timing.frames)]
    shown: dict[int, int] = {}
    earliest = 0
    for index, start in enumerate(starts):
        if index == timing.frames - 1 or earliest <= start <= starts[-1] - _MIN_DELAY:
            shown[index], earliest = start, start + _MIN_DELAY
    times = [0, *list(shown.values())[1:], end]
    return dict(zip(shown, np.diff(times).tolist(), strict=True))


@contextmanager
def open_gif(path: Path, video: VideoSpec, palette: Palette) -> Iterator[FrameConsumer]:
    delays = _compute_delays(video)

    def add_frame(index: int, delta: FrameDelta) -> None:
        writer.apply_delta(delta)
        if index in delays:
            submit_call(writer.write_frame, *writer.take_changes(), delays[index])

    with path.open("wb") as file:
        writer = _GifWriter(file, video, palette)
        with start_thread(video) as submit_call:
            yield add_frame
        file.write(b"\x21\xfe" + bytes([len(CREATOR)]) + CREATOR.encode() + b"\x00\x3b")  # comment, trailer


def check_gif_size(path: Path) -> list[str]:
    """Return a note if the file at `path` is too large for GitHub."""
    if (size := path.stat().st_size) <= GITHUB_MAX_BYTES:
        return []
    message = f"{path.name} is {size / 1e6:.1f} MB, and GitHub shows no image over 5 MB"
    return [f"{message}; use fewer `frames`, `scale = 1`, a fixed y axis, or the MP4"]
