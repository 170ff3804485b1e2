"""The row of outcomes above a panel. Its tiles have one size and position in every frame."""

import math
from collections.abc import Iterator, Sequence

from powerpost.render.metrics import TICK_SIZE, LayoutOverflowError
from powerpost.render.primitives import CENTER_TO_BASELINE, Box, PathPrimitive, Primitive, TextPrimitive
from powerpost.render.typesetter import Typesetter
from powerpost.scene import OutcomeStrip, Style

_ROW_HEIGHT, _TILE_HEIGHT, _TILE_GAP = 24, 19, 1.5
_FONT_SIZE, _MIN_SHRINK = 12.5, 0.85
_MIN_TILES = 4
_ELLIPSIS = "…"


class StripLayout:
    def __init__(
        self, strips: Sequence[OutcomeStrip], width: float, unit: float, typesetter: Typesetter
    ) -> None:
        """Fit all of `strips`, one for each frame, into a panel `width` pixels wide."""
        self._unit, self._typesetter = unit, typesetter
        available = width / unit
        texts = {text for strip in strips for text, _ in strip.outcomes} | {_ELLIPSIS}
        pitch = max(typesetter.measure_text(text, True) for text in texts) * _FONT_SIZE + 2 + _TILE_GAP
        count = max(1, *(strip.omitted_count + len(strip.outcomes) for strip in strips))
        self._summary_width = TICK_SIZE * max(typesetter.measure_text(strip.summary) for strip in strips)
        beside = available - (self._summary_width + 10 if self._summary_width else 0)
        # The summary takes a row of its own if it would leave too little of the first for the tiles.
        self._is_stacked = beside < min(count * pitch * _MIN_SHRINK, 0.55 * available)
        length = available if self._is_stacked else beside
        self._pitch = min(max(length / count, pitch * _MIN_SHRINK), max(pitch + 2, _TILE_HEIGHT + _TILE_GAP))
        self._font_size = _FONT_SIZE * min(1, self._pitch / pitch)
        self._capacity = math.floor(length / self._pitch + 1e-9)
        if self._summary_width > available + 12 or self._capacity < min(count, _MIN_TILES):
            raise LayoutOverflowError("the strip of outcomes")
        self.height = _ROW_HEIGHT + (18 if self._is_stacked else 0)  # before it is multiplied by the unit

    def build_primitives(self, strip: OutcomeStrip, box: Box) -> list[Primitive]:
        """Draw `strip` just above the panel `box`."""
        primitives = self._build_untagged(strip, box)
        return [each._replace(series=strip.series, layer=strip.layer) for each in primitives]

    def _build_untagged(self, strip: OutcomeStrip, box: Box) -> Iterator[Primitive]:
        unit, size = self._unit, self._font_size * self._unit
        bottom = box.top - (_ROW_HEIGHT - _TILE_HEIGHT + 1) * unit
        middle = bottom - _TILE_HEIGHT / 2 * unit
        tiles = list(strip.outcomes)
        is_elided = strip.omitted_count > 0 or len(tiles) > self._capacity
        if is_elided:
            tiles = [(_ELLIPSIS, "muted"), *tiles[1 - self._capacity :]]
        for index, (text, color) in enumerate(tiles):
            left = box.left + index * self._pitch * unit
            tile = Box(left, bottom - _TILE_HEIGHT * unit, left + (self._pitch - _TILE_GAP) * unit, bottom)
            is_outcome = index > 0 or not is_elided
            is_newest = is_outcome and index == len(tiles) - 1
            if is_outcome:
                yield PathPrimitive("area", tile.corners, Style(color, opacity=1 if is_newest else 0.12))
            yield TextPrimitive(
                tile.left + (tile.width - self._typesetter.measure_text(text, is_newest) * size) / 2,
                middle + CENTER_TO_BASELINE * size,
                text,
                size,
                "background" if is_newest else color,
                bold=is_newest,
            )
        if strip.summary:
            x = box.left if self._is_stacked else box.right - self._summary_width * unit
            y = middle + (CENTER_TO_BASELINE * TICK_SIZE - (20 if self._is_stacked else 0)) * unit
            yield TextPrimitive(x, y, strip.summary, TICK_SIZE * unit, "ink")
