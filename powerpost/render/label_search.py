"""Candidate positions for a self-placing label, and the cost of what each would cover."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from powerpost.render.agg import GraphicsContextBase, RendererAgg
from powerpost.render.marks import Placement
from powerpost.render.primitives import Box, PathPrimitive, create_closed_path

_STEP = 6  # between the candidates along a line, in units
_CELL_SIZE = 2.5  # of the occupancy grid, in units
_MIN_OBSTACLE_OPACITY = 0.4  # text stays legible over fills that are fainter than this


class TextVariant(NamedTuple):
    """A way to make a label more compact."""

    width_fraction: float  # of its full width, at which it wraps
    font_scale: float
    penalty: float


TEXT_VARIANTS = (
    TextVariant(1, 1, 0),
    TextVariant(0.62, 1, 1.2),
    TextVariant(1, 0.85, 3),
    TextVariant(0.55, 0.85, 4),
)


class Candidates(NamedTuple):
    """Offsets of a label from its anchor. Each field has shape [candidate]."""

    dx: Any
    dy: Any
    align_x: Any  # the fraction of the label's width that lies left of the offset point
    align_y: Any  # the fraction of its height that lies above it
    side_x: Any  # multiples of the request's `half_extent` to add to the offset
    side_y: Any
    penalty: Any  # for the distance from the preferred position
    variant: Any  # an index into `TEXT_VARIANTS`

    def select_index(self, index: int) -> Candidates:
        return Candidates(*(values[index : index + 1] for values in self))


@functools.lru_cache(maxsize=64)
def generate_candidates(placement: Placement, width: float, height: float, unit: float) -> Candidates:
    """Generate the candidates for a panel of `width` × `height` pixels. They do not depend on the frame."""
    gap = 6 * unit
    down, across = np.arange(0, height, _STEP * unit), np.arange(0, width, 2 * _STEP * unit)
    down_penalty, across_penalty = 3 * down / height, 2 * across / width
    groups: list[tuple[Any, ...]]  # each in the order of the fields of `Candidates`, without the last
    match placement:
        case "x_rule" | "x_span":
            sides = (
                [(1, 0.0), (-1, 0.2), (0, 30.0)] if placement == "x_rule" else [(0, 0), (1, 1.0), (-1, 1.1)]
            )
            groups = [
                (
                    side * gap,
                    down + (gap / 2 if placement == "x_span" else 0),
                    (1 - side) / 2,
                    0,
                    side,
                    0,
                    down_penalty + penalty,
                )
                for side, penalty in sides
            ]
        case "y_rule" | "y_span":
            sides = (
                [(-1, 0.0), (1, 0.2), (0, 30.0)] if placement == "y_rule" else [(0, 0), (-1, 1.0), (1, 1.1)]
            )
            groups = [
                (-across - gap, side * gap * 0.8, 1, (1 - side) / 2, 0, side, across_penalty + penalty)
                for side, penalty in sides
            ]
        case "above" | "below":  # a bracket: along it, or else beside one of its ends
            outward = -1 if placement == "above" else 1
            rows, shifts = down[:8], (0, 0.25, -0.25, 0.5, -0.5, 0.75, -0.75)
            groups = [
                (
                    0,
                    outward * (7 * unit + rows),
                    0.5,
                    (1 - outward) / 2,
                    shift,
                    0,
                    rows / gap / 2 + abs(shift),
                )
                for shift in shifts
            ]
            distances = across[:8]
            groups += [
                (side * (gap + distances), 0, (1 - side) / 2, 0.5, side, 0, 2 + distances / gap / 4)
                for side in (1, -1)
            ]
        case "left" | "right":
            inward = 1 if placement == "left" else -1
            groups = [
                (
                    inward * (gap + inset),
                    sign * down - 2 * gap,
                    (1 - inward) / 2,
                    1,
                    0,
                    0,
                    down_penalty + penalty,
                )
                for sign in (-1, 1)
                for inset, penalty in ((0, 0), (4 * gap, 5), (8 * gap, 6), (13 * gap, 7))
            ]
        case "top" | "bottom":
            inward = 1 if placement == "top" else -1
            groups = [
                (sign * across, inward * row * unit, 0.5, (1 - inward) / 2, 0, 0, across_penalty + row / 15)
                for sign in (1, -1)
                for row in (3, 21, 39)
            ]
        case _:
            angles = np.radians(np.arange(45, 405, 15))
            cosine, sine = np.cos(angles), np.sin(angles)
            align_x, align_y = np.clip(0.5 - cosine, 0, 1), np.clip(0.5 + sine, 0, 1)
            angle_penalty = 0.3 * np.abs(sine - 0.7) + 0.05 * (cosine < 0)
            radii = (30, 42, 56, 72, 92, 116, 146, 180) if placement == "arrow" else (8, 12, 17, 24)
            groups = [
                (
                    radius * unit * cosine,
                    -radius * unit * sine,
                    align_x,
                    align_y,
                    0,
                    0,
                    angle_penalty + index / 2,
                )
                for index, radius in enumerate(radii)
            ]
    base = Candidates(*np.hstack([np.broadcast_arrays(*group, 0) for group in groups]))
    variants = [
        base._replace(penalty=base.penalty + variant.penalty, variant=base.variant + index)
        for index, variant in enumerate(TEXT_VARIANTS)
    ]
    candidates = Candidates(*np.hstack(variants))
    return candidates._replace(variant=candidates.variant.astype(int))


class OccupancyMap:
    """A coarse raster of the lines, points and solid fills in a panel, as a summed-area table."""

    def __init__(self, paths: Sequence[PathPrimitive], box: Box, unit: float) -> None:
        self._origin, self._cell_size = np.array([box.left, box.top]), _CELL_SIZE * unit
        columns, rows = (math.ceil(length / self._cell_size) + 1 for length in (box.width, box.height))
        canvas: Any = RendererAgg(columns, rows, 72)
        transform = Affine2D().translate(-box.left, -box.top).scale(1 / self._cell_size, -1 / self._cell_size)
        transform.translate(0, rows)
        context = GraphicsContextBase()
        context.set_snap(False)
        for path in paths:
            color, width = (0, 0, 0, max(path.style.opacity, 0.3)), path.style.width / _CELL_SIZE
            context.set_foreground(color, isRGBA=True)
            context.set_linewidth(max(width, 0.8) if path.kind == "line" else 0)
            if path.kind == "line":
                canvas.draw_path(context, Path(path.points), transform)
            elif path.kind != "area":
                radius = Affine2D().scale(width / 2)
                canvas.draw_markers(context, Path.unit_circle(), radius, Path(path.points), transform, color)
            elif path.style.opacity >= _MIN_OBSTACLE_OPACITY:
                canvas.draw_path(context, create_closed_path(path.points), transform, (0, 0, 0, 0.15))
        self._table = np.zeros((rows + 1, columns + 1), np.int32)
        self._table[1:, 1:] = np.asarray(canvas.buffer_rgba())[..., 3]
        self._table.cumsum(axis=0, out=self._table).cumsum(axis=1, out=self._table)

    def count_occupied(self, boxes: Any) -> Any:
        """Return the occupied cells under each of `boxes`, which has shape [box, 4] in the order of `Box`."""
        limits = np.array(self._table.shape[::-1]) - 1
        left, top = (
            np.clip(np.floor((boxes[:, :2] - self._origin) / self._cell_size), 0, limits).astype(int).T
        )
        right, bottom = (
            np.clip(np.ceil((boxes[:, 2:] - self._origin) / self._cell_size), 0, limits).astype(int).T
        )
        table = self._table
        return (table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]) / 255


def find_overlaps(boxes: Any, others: Sequence[Box]) -> Any:
    """Return whether each of `boxes`, of shape [box, 4], intersects any of `others`."""
    other = np.reshape(others, (-1, 4))
    is_overlap = (boxes[:, None, :2] < other[:, 2:]) & (other[:, :2] < boxes[:, None, 2:])
    return is_overlap.all(axis=2).any(axis=1)
