"""Refinement of the local maxima of a one-dimensional scan."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from powerpost.model.arrays import Array

type LogDensity = Callable[[Array, Array], Array]  # rows [P], points [Q, P] -> [column, Q, P]

_RESOLVED_DROP = 6.0  # nats from a peak to its neighbors, below which its width is known
MAX_ITERATIONS = 90
_INITIAL_STEP_FRACTION, _MIN_STEP_FRACTION = 1 / 200, 1e-8  # of a bracket's span


class Peaks(NamedTuple):
    row: Array
    u: Array
    widths: Array  # [2, peaks]: a standard deviation to the left and to the right
    height: Array
    search_index: Array

    @property
    def log_mass(self) -> Array:
        """Laplace's approximation, up to a constant."""
        return self.height + np.log(self.widths.mean(axis=0))


def bound_peak_height(u: Array, values: Array, max_excess: float) -> Array:
    """Return a conservative upper bound on the maximum inside each bracket. Arguments are [3, bracket]."""
    left, right = u[1] - u[0], u[2] - u[1]
    rise = np.fmax(
        (values[1] - values[0]) * np.maximum(1, right / left),
        (values[1] - values[2]) * np.maximum(1, left / right),
    )
    return values[1] + np.minimum(4 * rise, max_excess)


def find_local_maxima(values: Array) -> Array:
    """Return a mask of the interior points along axis 1 that exceed their neighbors."""
    return (values[:, 1:-1] >= values[:, :-2]) & (values[:, 1:-1] > values[:, 2:])


def find_peaks(
    log_density: LogDensity,
    knots: Array,
    values: Array,
    search_columns: Array,
    log_cutoff: float,
    *,
    has_jumps: bool = False,
    has_cliffs: bool = True,
    max_excess: float = np.inf,
    max_iterations: int = MAX_ITERATIONS,
) -> Peaks:
    """Refine each local maximum of `values` [column, knot, row] that may be within `log_cutoff` of the best.

    `knots` is [knot, row], and only `search_columns` are searched. Unless `has_cliffs`, −inf is an overflow.
    """
    scanned = values[search_columns]
    is_maximum = find_local_maxima(scanned)
    # The highest point is always a starting point, even in a monotone row.
    np.put_along_axis(is_maximum, scanned[:, 1:-1].argmax(axis=1, keepdims=True), True, axis=1)
    search_index, knot, row = np.nonzero(is_maximum)
    bracket = knot + np.arange(3)[:, None]
    u, heights = knots[bracket, row], scanned[search_index, bracket, row]
    best = scanned[:, 1:-1].max(axis=1)[search_index, row]
    keep = (heights[1] >= best) | (bound_peak_height(u, heights, max_excess) > best - log_cutoff - 15)
    u, heights, row, search_index = u[:, keep], heights[:, keep], row[keep], search_index[keep]

    active = np.flatnonzero(_is_unresolved(u, heights, has_jumps))
    fractions = np.full(len(row), _INITIAL_STEP_FRACTION)
    for _ in range(max_iterations):
        if not len(active):
            break
        old, fraction = (u.take(active, 1), heights.take(active, 1)), fractions[active]
        proposals = _propose_points(*old, fraction, has_cliffs)
        proposal_heights = log_density(row[active], proposals)[
            search_columns[search_index[active]], :, np.arange(len(active))
        ].T
        new_u, new_heights = u[:, active], heights[:, active] = _select_bracket(
            *old, proposals, proposal_heights
        )
        # Where the smallest step still brackets the peak, the next may be smaller.
        is_bracketed = new_u[2] - new_u[0] < 3 * fraction * (old[0][2] - old[0][0])
        fractions[active] = np.where(
            is_bracketed, np.maximum(fraction**2, _MIN_STEP_FRACTION), _INITIAL_STEP_FRACTION
        )
        active = active[_is_unresolved(new_u, new_heights, has_jumps)]
    return Peaks(row, u[1], _estimate_widths(u, heights), heights[1], search_index)


def _is_unresolved(u: Array, heights: Array, has_jumps: bool) -> Array:
    gaps, drops = u[1:] - u[:-1], heights[1] - heights[::2]
    is_gradual = drops < _RESOLVED_DROP + 1e-13 * np.abs(heights[1])
    # The drop at a discontinuity never shrinks. It is resolved once much nearer than the other neighbor.
    is_resolved = is_gradual | ((has_jumps | np.isinf(drops)) & is_gradual[::-1] & (gaps < gaps[::-1] / 4))
    is_divisible = u[2] - u[0] > 1e-14 * np.abs(u[1])
    return ~is_resolved.all(axis=0) & is_divisible & np.isfinite(heights[1]) & (drops >= 0).all(axis=0)


def _fit_parabola(u: Array, heights: Array) -> tuple[Array, Array]:
    """Return the vertex of the parabola through each bracket, and the sd of that normal log density."""
    span = u[2] - u[0]  # as the unit, it keeps the curvature of a very narrow peak from overflowing
    slopes = (heights[1:] - heights[:-1]) / ((u[1:] - u[:-1]) / span)
    curvature = 2 * (slopes[0] - slopes[1])
    return (u[0] + u[1]) / 2 + slopes[0] / curvature * span, span / np.sqrt(curvature)


def _propose_points(u: Array, heights: Array, min_fraction: Array, has_cliffs: bool) -> Array:
    """Return three points around the parabola's vertex, and a safeguard that splits the longer side.

    The three are at least `min_fraction` [bracket] of the bracket's span apart.
    """
    vertex, sd = _fit_parabola(u, heights)
    span = u[2] - u[0]
    is_valid = np.isfinite(vertex) & (sd > 0)
    vertex = np.where(is_valid, vertex, u[0] + 0.47 * span)
    step = np.where(is_valid, np.maximum(1.5 * sd, span * min_fraction), span / 4)
    if not has_cliffs and (overflows := (heights[::2] < -1e300).all(axis=0)).any():
        vertex, step = np.where(overflows, u[1], vertex), np.where(overflows, span * min_fraction, step)
    below = np.maximum(vertex - step, (u[0] + vertex) / 2)
    above = np.minimum(vertex + step, (u[2] + vertex) / 2)
    far_end = np.where(u[1] - u[0] > u[2] - u[1], u[0], u[2])
    return np.stack([below, vertex, above, u[1] + 0.41 * (far_end - u[1])])


def _select_bracket(
    u: Array, heights: Array, proposals: Array, proposal_heights: Array
) -> tuple[Array, Array]:
    points, values = (
        np.concatenate([u[1:2], proposals, u[::2]]),
        np.concatenate([heights[1:2], proposal_heights, heights[::2]]),
    )
    index = np.arange(points.shape[1])
    best = values[:5].argmax(axis=0)
    # A near-duplicate of the best point gives no slope, so it cannot bound the bracket.
    offsets = points - points[best, index]
    min_distance = np.minimum(
        1e-6 * np.minimum(u[1] - u[0], u[2] - u[1]), (proposals[2] - proposals[0]) / 1000
    )
    left = np.where(offsets < -min_distance, offsets, -np.inf).argmax(axis=0)
    right = np.where(offsets > min_distance, offsets, np.inf).argmin(axis=0)
    bracket = np.stack([left, best, right])
    return points[bracket, index], values[bracket, index]


def _estimate_widths(u: Array, heights: Array) -> Array:
    gaps = np.diff(u, axis=0)
    _, sd = _fit_parabola(u, heights)
    one_sided = gaps / np.sqrt(2 * np.clip(np.nan_to_num(heights[1] - heights[::2]), 0.05, _RESOLVED_DROP))
    widths = np.where(sd > 0, np.minimum(sd, 3 * gaps.sum(axis=0)), one_sided)
    return np.maximum(np.minimum(widths, 5), 1e-15 * np.abs(u[1]) + 1e-200)
