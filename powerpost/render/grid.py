"""Compute the box of each panel. One grid serves every frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from powerpost.render.axes import AxisLayout, TickFitter
from powerpost.render.metrics import (
    LABEL_SIZE,
    LINE_HEIGHT,
    MARGIN,
    TICK_LINE_HEIGHT,
    LayoutOverflowError,
)
from powerpost.render.primitives import Box
from powerpost.render.strip import StripLayout
from powerpost.render.typesetter import Typesetter
from powerpost.scene import Axis, GridPosition, Panel

type Extent = tuple[float, float]

_MIN_PANEL_HEIGHT = 22
_RIGHT_MARGIN = MARGIN + 6
_TICK_CLEARANCE = 20  # between the tick labels of adjacent panels
_MIN_ASPECT_SHRINK = 0.3  # beyond this, equal aspect extends the limits instead of shrinking the panels


@dataclass
class Cell:
    """One panel through all the frames, and the space allotted to it."""

    panels: Sequence[Panel]
    x: AxisLayout
    y: AxisLayout
    box: Box = field(default=Box(0, 0, 0, 0))
    strip: StripLayout | None = None

    @property
    def position(self) -> GridPosition:
        return self.panels[0].position


class Grid:
    def __init__(
        self,
        frames: Sequence[Sequence[Panel]],
        area: Box,
        unit: float,
        typesetter: Typesetter,
        *,
        strict: bool,
        shares_x: bool,
    ) -> None:
        """Arrange the panels of `frames` in `area`. If `strict`, cramped panels count as an overflow."""
        self._area, self._unit, self._typesetter = area, unit, typesetter
        self._fitter = TickFitter(unit, typesetter)
        histories = list(zip(*frames, strict=True))
        by_position = {(panels[0].position.row, panels[0].position.column): panels for panels in histories}
        self.cells = []
        for panels in histories:
            position = panels[0].position
            below = by_position.get((position.row + position.rows, position.column), ()) if shares_x else ()
            left = by_position.get((position.row, position.column - 1), ())
            self.cells.append(Cell(panels, _share_axis(panels, below, "x"), _share_axis(panels, left, "y")))

        # Tick labels depend on the heights and headings on the widths, so the heights start as estimates.
        row_count = 1 + max(cell.position.row for cell in self.cells)
        for cell in self.cells:
            cell.box = Box(0, 0, 0, area.height / row_count)
        self._inset = (0.0, 0.0)
        for _ in range(2):
            self._arrange_columns()
            self._arrange_rows()
        if inset := self._compute_aspect_inset():
            self._inset = inset
            self._arrange_columns()
            self._arrange_rows()
        self._arrange_columns()
        self._place_axis_labels()
        self._check_fit(strict)

    def wrap_heading(self, heading: str, length: float) -> list[str]:
        """Wrap a heading for a panel side of `length` pixels."""
        return self._typesetter.wrap_text(heading, (length / self._unit + 12) / LABEL_SIZE)

    def _count_heading_lines(self, headings: set[str], length: float) -> int:
        return max(len(self.wrap_heading(heading, length)) for heading in headings)

    def _arrange_columns(self) -> None:
        unit, count = self._unit, 1 + max(cell.position.column for cell in self.cells)
        heights = [cell.box.height for cell in self.cells]
        tick_widths, before, after, weights = ([0.0] * count for _ in range(4))
        left_overhangs, right_overhangs = [0.0] * count, [0.0] * count
        for cell in self.cells:
            column = cell.position.column
            self._fitter.fit_y(cell.y, _match_length(cell.box.height, heights), self._area.width)
            tick_widths[column] = max(tick_widths[column], cell.y.thickness)
            left_overhangs[column] = max(left_overhangs[column], cell.x.overhang[0])
            right_overhangs[column] = max(right_overhangs[column], cell.x.overhang[1])
            row_headings = {panel.row_heading for panel in cell.panels}
            if line_count := self._count_heading_lines(row_headings, cell.box.height):
                after[column] = max(after[column], 4 + line_count * LINE_HEIGHT)
            weights[column] = max(weights[column], cell.position.width)
        for cell in self.cells:
            column = cell.position.column
            cell.y.label_offset = tick_widths[column] + 10
            decorations = cell.y.thickness + (LINE_HEIGHT + 2 if cell.y.has_label else 0)
            if column:
                is_margin_panel = not (cell.x.axes[0].visible or cell.y.axes[0].visible)
                decorations += after[column - 1] + (4 if is_margin_panel else 18 if cell.y.thickness else 28)
                if cell.x.has_tick_labels:
                    ticks = right_overhangs[column - 1] + _TICK_CLEARANCE + left_overhangs[column]
                    decorations = max(decorations, ticks)
            before[column] = max(before[column], decorations)
        extents = _distribute_length(
            self._area.left + MARGIN * unit + self._inset[0],
            self._area.right - max(_RIGHT_MARGIN, after[-1] + 10) * unit - self._inset[0],
            [gap * unit for gap in before],
            weights,
        )
        for cell in self.cells:
            left, right = extents[cell.position.column]
            cell.box = cell.box._replace(left=left, right=right)
        widths = [cell.box.width for cell in self.cells]
        for cell in self.cells:
            self._fitter.fit_x(cell.x, _match_length(cell.box.width, widths))
        self._bound_tick_labels(left_overhangs, right_overhangs)

    def _bound_tick_labels(self, left_overhangs: list[float], right_overhangs: list[float]) -> None:
        """Divide each gap between the x tick labels on its two sides."""
        for cell in self.cells:
            cell.x.bounds = (self._area.left + 1, self._area.right - 1)
        numbered = [cell for cell in self.cells if cell.x.has_tick_labels]
        for left in numbered:
            for right in numbered:
                if left.box.right < right.box.left and abs(left.box.bottom - right.box.bottom) < 1:
                    excess = right_overhangs[left.position.column] - left_overhangs[right.position.column]
                    divider = (left.box.right + right.box.left + excess * self._unit) / 2
                    margin = (_TICK_CLEARANCE / 2 - 3) * self._unit
                    left.x.bounds = (left.x.bounds[0], min(left.x.bounds[1], divider - margin))
                    right.x.bounds = (max(right.x.bounds[0], divider + margin), right.x.bounds[1])

    def _arrange_rows(self) -> None:
        unit, count = self._unit, max(cell.position.row + cell.position.rows for cell in self.cells)
        above, below, weights = ([0.0] * count for _ in range(3))
        for cell in self.cells:
            first, last = cell.position.row, cell.position.row + cell.position.rows - 1
            if strips := [panel.strip for panel in cell.panels if panel.strip]:
                cell.strip = StripLayout(strips, cell.box.width, unit, self._typesetter)
            line_count = self._count_heading_lines({panel.heading for panel in cell.panels}, cell.box.width)
            header = 6 + line_count * LINE_HEIGHT + (cell.strip.height if cell.strip else 0)
            above[first] = max(above[first], header)
            cell.x.label_offset = LINE_HEIGHT + (cell.x.thickness - 3 if cell.x.thickness else 0)
            # Without x tick labels or a heading, the gap must still separate the rows' y tick labels.
            gap = 14 if cell.y.thickness and not line_count else 6
            ticks = cell.x.thickness or (gap if cell.x.axes[0].visible else 0)
            below[last] = max(below[last], ticks + (LINE_HEIGHT + 1 if cell.x.has_label else 0))
            weights[first] = max(weights[first], cell.position.height if first == last else 0)
        extents = _distribute_length(
            self._area.top + self._inset[1],
            self._area.bottom - (below[-1] + 8) * unit - self._inset[1],
            [(gap + previous) * unit for gap, previous in zip(above, [0, *below], strict=False)],
            weights,
        )
        for cell in self.cells:
            first, last = cell.position.row, cell.position.row + cell.position.rows - 1
            cell.box = cell.box._replace(top=extents[first][0], bottom=extents[last][1])

    def _compute_aspect_inset(self) -> tuple[float, float] | None:
        """Return the horizontal and vertical margins that give the last frame an equal aspect, if it asks."""
        cell = next((cell for cell in self.cells if has_equal_aspect(cell.panels[-1])), None)
        if cell is None:
            return None
        x, y = cell.panels[-1].x, cell.panels[-1].y
        ratio = (x.high - x.low) / (y.high - y.low) * cell.box.height / cell.box.width
        width = sum({each.position.column: each.box.width for each in self.cells}.values())
        height = sum(
            {each.position.row: each.box.height for each in self.cells if each.position.rows == 1}.values()
        )
        if ratio < 1:
            return width * (1 - max(ratio, _MIN_ASPECT_SHRINK)) / 2, 0
        return 0, height * (1 - max(1 / ratio, 2 * _MIN_ASPECT_SHRINK)) / 2

    def _place_axis_labels(self) -> None:
        """Center each label on its panel, or if it is too long, on a row or column that shares it."""
        groups: dict[object, list[AxisLayout]] = {}
        for cell in self.cells:
            cell.x.label_extent = (cell.box.left, cell.box.right)
            cell.y.label_extent = (cell.box.top, cell.box.bottom)
            for layout, line in ((cell.x, ("x", cell.box.bottom)), (cell.y, ("y", cell.box.left))):
                if layout.has_label:
                    groups.setdefault(line, []).append(layout)
        for first, *others in groups.values():
            if self._find_long_label(first) and all(other.labels == first.labels for other in others):
                ends = [end for layout in (first, *others) for end in layout.label_extent]
                first.label_extent = (min(ends), max(ends))
                for other in others:
                    other.has_label = False

    def _find_long_label(self, layout: AxisLayout) -> str | None:
        start, end = layout.label_extent
        return self._find_long_text(set(layout.labels) if layout.has_label else set(), end - start)

    def _find_long_text(self, texts: set[str], length: float) -> str | None:
        longest = max(sorted(texts), key=self._typesetter.measure_text, default="")
        return (
            longest
            if self._typesetter.measure_text(longest) * LABEL_SIZE > length / self._unit + 20
            else None
        )

    def _check_fit(self, strict: bool) -> None:
        for cell in self.cells:
            width, height = cell.box.width / self._unit, cell.box.height / self._unit
            if cell.x.axes[0].visible and min(width / 1.5, height) < _MIN_PANEL_HEIGHT * (2 if strict else 1):
                raise LayoutOverflowError(f"{len(self.cells)} panels" if len(self.cells) > 1 else "the panel")
            name_count = max(len(axis.names or ()) for axis in cell.y.axes)
            if cell.y.has_tick_labels and height < (TICK_LINE_HEIGHT + 0.5) * name_count:
                raise LayoutOverflowError(f"{name_count} named rows")
            if cell.x.overflow or cell.y.overflow:
                raise LayoutOverflowError(f'"{(cell.x.overflow or cell.y.overflow)[:40]}"')
            long_texts = [self._find_long_label(cell.x), self._find_long_label(cell.y)]
            for name, length in (("heading", cell.box.width), ("row_heading", cell.box.height)):
                headings = {getattr(panel, name) for panel in cell.panels}
                lines = {line for heading in headings for line in self.wrap_heading(heading, length)}
                long_texts.append(self._find_long_text(lines, length))
            if long_text := next(filter(None, long_texts), None):
                raise LayoutOverflowError(f'"{long_text[:40]}"')


def has_equal_aspect(panel: Panel) -> bool:
    return panel.equal_aspect and "log" not in (panel.x.scale, panel.y.scale)


def _share_axis(panels: Sequence[Panel], neighbors: Sequence[Panel], name: Literal["x", "y"]) -> AxisLayout:
    """Decide whether an axis needs its own tick labels and label, or those of `neighbors` serve it."""
    axes: list[Axis] = [getattr(panel, name) for panel in panels]
    is_aligned = bool(neighbors) and neighbors[0].position.rows == panels[0].position.rows
    others: list[Axis] = [getattr(panel, name) for panel in neighbors] if is_aligned else []
    labels = [axis.label for axis in axes]
    is_label_shared = labels == [axis.label for axis in others if axis.visible]
    return AxisLayout(
        list(dict.fromkeys(axes)),
        has_tick_labels=axes[0].visible and axes != others,
        has_label=axes[0].visible and any(labels) and not is_label_shared,
    )


def _match_length(length: float, lengths: list[float]) -> float:
    """Return one length for all panels that differ only by rounding, so that they get the same ticks."""
    return min(other for other in lengths if other >= length - 1)


def _distribute_length(start: float, end: float, gaps: list[float], weights: list[float]) -> list[Extent]:
    """Divide a length among tracks that each follow a gap. Ends are whole pixels, so that axes are sharp."""
    length_per_weight = (end - start - sum(gaps)) / sum(weights)
    if length_per_weight <= 5:
        raise LayoutOverflowError("the panels")
    extents: list[Extent] = []
    for gap, weight in zip(gaps, weights, strict=True):
        extents.append((round(start + gap), round(start := start + gap + length_per_weight * weight)))
    return extents
