"""Frames as lists of changed pixels. These are a few percent of all, and are all that the encoders read."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from powerpost.render.options import Timing
from powerpost.render.theme import Rgb

type Pixels = np.ndarray[Any, np.dtype[np.uint8]]  # shape [row, column, RGBA]
type FrameConsumer = Callable[[int, FrameDelta], None]  # takes each frame's index and changes
type Encoder = AbstractContextManager[FrameConsumer]


class FrameDelta(NamedTuple):
    positions: Any  # ascending indices into the flattened frame, shape [pixel]
    colors: Any  # packed RGBA, shape [pixel]


@dataclass(frozen=True)
class VideoSpec:
    width: int
    height: int
    background: Rgb
    timing: Timing
    text_scale: float = 2  # device pixels in a layout unit; finer detail needs a finer quantizer
    has_fills: bool = True  # among the marks, as opposed to lines, points and text

    def compute_deltas(self, frames: Iterable[Pixels]) -> Iterator[FrameDelta]:
        """Compare each frame with the previous one, or the first with the background.

        Comparing whole frames is as quick as tracking where each mark was drawn.
        """
        previous = np.full(self.height * self.width, pack_color(self.background))
        is_changed = np.empty(len(previous), bool)
        for pixels in frames:
            current = pixels.view(np.uint32).ravel()
            positions = np.flatnonzero(np.not_equal(current, previous, out=is_changed)).astype(np.int32)
            colors = current.take(positions)
            previous.put(positions, colors)
            yield FrameDelta(positions, colors)


def encode_frames(deltas: Iterable[FrameDelta], *encoders: Encoder) -> None:
    """Give every frame to every encoder, and finish their files."""
    with ExitStack() as stack:
        consumers = [stack.enter_context(encoder) for encoder in encoders]
        for index, delta in enumerate(deltas):
            for add_frame in consumers:
                add_frame(index, delta)


def pack_color(color: Rgb, alpha: int = 255) -> Any:
    """Return the `uint32` with the same bytes as an RGBA pixel."""
    return np.array([*color, alpha], np.uint8).view(np.uint32)[0]
