"""Panels whose marks are not built yet, and their arrangement in a grid."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from powerpost.scene import Axis, GridPosition, Mark, OutcomeStrip, Panel

_TARGET_ASPECT = 1.7


@dataclass(frozen=True)
class PanelPlan:
    """The layout reads every frame's axes but none of its marks, so `build_marks` is deferred."""

    x: Axis
    y: Axis
    build_marks: Callable[[], Sequence[Mark]]
    heading: str = ""
    position: GridPosition = field(default_factory=GridPosition)
    # What each axis shows: a variable's or covariate's key, "data", "n", "power" or a constant. Or empty.
    x_variable: str = ""
    y_variable: str = ""
    equal_aspect: bool = False
    strip: OutcomeStrip | None = None
    row_heading: str = ""

    def build_panel(self, *, include_marks: bool) -> Panel:
        marks = tuple(self.build_marks()) if include_marks else ()
        return Panel(
            self.x,
            self.y,
            marks,
            self.heading,
            self.position,
            self.equal_aspect,
            self.strip,
            self.row_heading,
        )


def tile_panels(
    blocks: Sequence[Sequence[PanelPlan]], size: Sequence[float], column_count: int | None = None
) -> list[PanelPlan]:
    """Arrange `blocks` in `column_count` columns, or in the grid that best suits a figure of `size`."""
    block_rows, block_columns = get_block_shape(blocks)
    columns = column_count or choose_column_count(blocks, size)
    return [
        move_panel(panel, index // columns * block_rows, index % columns * block_columns)
        for index, block in enumerate(blocks)
        for panel in block
    ]


def get_block_shape(blocks: Sequence[Sequence[PanelPlan]]) -> tuple[int, int]:
    """Return the row count and the column count that hold any one of `blocks`."""
    positions = [panel.position for block in blocks for panel in block]
    return max(each.row + each.rows for each in positions), max(each.column + 1 for each in positions)


def choose_column_count(blocks: Sequence[Sequence[PanelPlan]], size: Sequence[float]) -> int:
    """Return how many of `blocks` to put in each row of a figure of `size`."""
    block_rows, block_columns = get_block_shape(blocks)

    def compute_cost(columns: int) -> float:
        rows = math.ceil(len(blocks) / columns)
        aspect = size[0] / (columns * block_columns) / (0.85 * size[1] / (rows * block_rows))
        empty_count = columns * rows - len(blocks)
        return abs(math.log(aspect / _TARGET_ASPECT)) + 0.4 * empty_count - 0.3 * (rows == 1)

    return min(range(1, len(blocks) + 1), key=compute_cost)


def move_panel(panel: PanelPlan, row_offset: int, column_offset: int) -> PanelPlan:
    row, column = panel.position.row + row_offset, panel.position.column + column_offset
    return replace(panel, position=replace(panel.position, row=row, column=column))
