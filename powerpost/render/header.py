"""The title, counter and legend. Each has a slot that is wide enough for every frame, so nothing shifts."""

from collections.abc import Iterator, Sequence

from powerpost.render.metrics import LABEL_SIZE, MARGIN, LayoutOverflowError
from powerpost.render.primitives import Box, PathKind, PathPrimitive, Primitive, TextPrimitive
from powerpost.render.typesetter import Typesetter
from powerpost.scene import LegendEntry, Scene

LEGEND_LAYER = "legend"  # for entries that name no layer of their own
_TITLE_SIZE, _COUNTER_SIZE = 20, 16
_TITLE_LINE_HEIGHT, _LEGEND_LINE_HEIGHT = 26, 22
_TOP, _FIRST_BASELINE = 9, 21
_SYMBOL_WIDTHS = {"line": 24, "area": 18, "dot": 10, "ring": 14, "tick": 4}
_SYMBOL_GAP, _ENTRY_GAP = 7, 18
_MAX_LINES = 3  # of the title, and of one legend entry


class Header:
    def __init__(
        self,
        outlines: Sequence[Scene],
        width: float,
        unit: float,
        typesetter: Typesetter,
        *,
        monochrome: bool,
    ) -> None:
        """`monochrome` lengthens the legend's lines, so that they show a whole dash pattern."""
        self._unit, self._typesetter, self._left = unit, typesetter, MARGIN * unit
        self._symbol_widths = _SYMBOL_WIDTHS | ({"line": 42} if monochrome else {})
        self._available = available = width / unit - 2 * MARGIN
        titles = {scene.title for scene in outlines}
        wrapped = list(map(self._wrap_title, titles))
        title_width = _TITLE_SIZE * max(
            (typesetter.measure_text(line, True) for lines in wrapped for line in lines), default=0
        )
        line_count = max(map(len, wrapped))
        if line_count > _MAX_LINES or title_width > available:
            raise LayoutOverflowError("the title")
        has_exponent = any("^" in title for title in titles)
        self._title_line_height = _TITLE_LINE_HEIGHT + (5 if has_exponent else 0)
        y = _TOP + (_TITLE_LINE_HEIGHT + (line_count - 1) * self._title_line_height if line_count else 0)

        counter_width = _COUNTER_SIZE * max(typesetter.measure_text(scene.counter) for scene in outlines)
        if counter_width > available:
            raise LayoutOverflowError("the counter")
        is_beside_title = line_count > 0 and title_width + 20 + counter_width <= available
        self._counter_position = (
            width - self._left - counter_width * unit,
            unit * ((_TOP if is_beside_title else y) + _FIRST_BASELINE),
        )
        reserved = 0 if is_beside_title or not counter_width else counter_width + 16
        if reserved or outlines[0].legend:
            y += _LEGEND_LINE_HEIGHT + 4
        self._slots: list[tuple[float, float]] = []
        self.height = (self._arrange_legend(outlines, y, reserved) + 5) * unit

    def _wrap_title(self, title: str) -> list[str]:
        return self._typesetter.wrap_text(title, self._available / _TITLE_SIZE, bold=True)

    def _wrap_entry(self, symbol: str, text: str) -> list[str]:
        max_width = self._available - self._symbol_widths[symbol] - _SYMBOL_GAP
        return self._typesetter.wrap_text(text.replace("\n", " "), max_width / LABEL_SIZE)

    def _arrange_legend(self, outlines: Sequence[Scene], y: float, reserved: float) -> float:
        """Fill `_slots` from the row that ends at `y`, less `reserved`. Return where the last row ends."""
        x = 0.0
        for index, entry in enumerate(outlines[0].legend):
            texts = {scene.legend[index].text for scene in outlines}
            wrapped = [self._wrap_entry(entry.symbol, text) for text in texts]
            text_width = max(
                (self._typesetter.measure_text(line) for each in wrapped for line in each), default=0
            )
            length = self._symbol_widths[entry.symbol] + _SYMBOL_GAP + LABEL_SIZE * text_width
            line_count = max(map(len, wrapped))
            if length > self._available or line_count > _MAX_LINES:
                raise LayoutOverflowError("the legend")
            if x + length > self._available - reserved or (x and line_count > 1):
                x, y, reserved = 0, y + _LEGEND_LINE_HEIGHT, 0
            self._slots.append((self._left + x * self._unit, (y - 5) * self._unit))
            x += length + _ENTRY_GAP
            if line_count > 1:
                x, y = self._available, y + (line_count - 1) * _LEGEND_LINE_HEIGHT
        return y

    def build_titles(self, scene: Scene) -> Iterator[Primitive]:
        """Yield the lines of the title, and the counter."""
        unit = self._unit
        for index, line in enumerate(self._wrap_title(scene.title)):
            y = (_TOP + _FIRST_BASELINE + index * self._title_line_height) * unit
            yield TextPrimitive(self._left, y, line, _TITLE_SIZE * unit, "ink", bold=True, layer="title")
        if scene.counter:
            yield TextPrimitive(
                *self._counter_position, scene.counter, _COUNTER_SIZE * unit, "ink", layer="counter"
            )

    def build_legend(self, scene: Scene) -> Iterator[list[Primitive]]:
        """Yield the symbol and text lines of each entry, tagged with its series and layer."""
        unit = self._unit
        for entry, (x, y) in zip(scene.legend, self._slots, strict=True):
            text_x = x + (self._symbol_widths[entry.symbol] + _SYMBOL_GAP) * unit
            primitives: list[Primitive] = [self._build_symbol(entry, x, y - 5 * unit)]
            primitives += [
                TextPrimitive(text_x, y + index * _LEGEND_LINE_HEIGHT * unit, line, LABEL_SIZE * unit, "ink")
                for index, line in enumerate(self._wrap_entry(entry.symbol, entry.text))
            ]
            yield [
                each._replace(series=entry.series, layer=entry.layer or LEGEND_LAYER) for each in primitives
            ]

    def _build_symbol(self, entry: LegendEntry, left: float, y: float) -> PathPrimitive:
        right, half_height = left + self._symbol_widths[entry.symbol] * self._unit, 6 * self._unit
        center = (left + right) / 2
        shapes: dict[str, tuple[PathKind, object]] = {
            "line": ("line", ((left, y), (right, y))),
            "tick": ("line", ((center, y - half_height), (center, y + half_height))),
            "dot": ("dots", ((center, y),)),
            "ring": ("rings", ((center, y),)),
            "area": ("area", Box(left, y - half_height, right, y + half_height).corners),
        }
        return PathPrimitive(*shapes[entry.symbol], entry.style, is_curve=entry.symbol == "line")
