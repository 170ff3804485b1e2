"""The initial panels, which widen geometrically away from each peak. Those without mass are dropped."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from powerpost.inference.quadrature.config import QuadratureConfig
from powerpost.inference.quadrature.mode_search import (
    LogDensity,
    Peaks,
    bound_peak_height,
    find_local_maxima,
    find_peaks,
)
from powerpost.model.arrays import Array, generate_low_discrepancy
from powerpost.model.transforms import SupportTransform

_NEGLIGIBLE_TAIL_DEPTH = 1e15  # nats
_NEAR_OFFSETS = (3.0, 7.0)  # in standard deviations; later offsets grow fourfold


class Tails(NamedTuple):
    """The linear extrapolation of the log density beyond `max_abs_u`. Each array is [side, column, row]."""

    height: Array
    decay: Array
    curvature: Array  # the change in the decay over one unit of u


class Panels(NamedTuple):
    row: Array
    left: Array
    right: Array


class RequiredEdges(NamedTuple):
    """Values of θ at which panels must end. Arrays are [edge]."""

    row: Array
    theta: Array
    is_jump: Array  # the density is discontinuous here, so the panels stop just short on either side


@dataclass(frozen=True)
class MomentWeighting:
    """Adds a copy of each column, weighted by its highest moment, so that the mesh resolves that too."""

    transform: SupportTransform
    order: Array  # [column, row]: the highest requested moment that exists
    center: Array
    width: Array

    def append_weighted_columns(self, values: Array, rows: Array, u: Array) -> Array:
        if not self.order.any():
            return values
        distance = np.log(np.hypot(self.transform.to_constrained(u) - self.center[rows], self.width[rows]))
        return np.concatenate([values, values + self.order[:, None, rows] * distance])


def sort_by_row(row: Array, values: Array) -> Array:
    """Return the indices that sort by `row` and then by `values`, several times faster than `np.lexsort`."""
    order = np.argsort(values)
    # NumPy uses a radix sort for integers of up to 16 bits.
    return order[np.argsort(row[order].astype(np.min_scalar_type(row.max())), kind="stable")]


def create_initial_mesh(
    log_density: LogDensity,
    transform: SupportTransform,
    candidates: Array,
    config: QuadratureConfig,
    moments: int,
    search_columns: Array,
    required: RequiredEdges | None,
    has_cliffs: bool,
) -> tuple[Panels, Array, Tails, MomentWeighting]:
    """Scan `log_density`, a function of u, and place panels. The arguments are those of `build_mesh`.

    The array holds the log density at the panels' ends, as [column, side, panel].
    """
    row_count = candidates.shape[1]
    knots = place_knots(transform, candidates, config)
    values = log_density(np.arange(row_count), knots)
    tails = _fit_tails(knots, values)
    has_jumps = required is not None and bool(required.is_jump.any())
    peaks = find_peaks(
        log_density,
        knots,
        values,
        search_columns,
        config.log_cutoff,
        has_jumps=has_jumps,
        has_cliffs=has_cliffs,
        max_excess=config.max_peak_excess,
    )

    min_decay = np.where(transform.infinite_ends[:, None, None], tails.decay, np.inf).min(axis=0)
    order = np.clip(np.ceil(min_decay - 20 * config.tolerance) - 1, 0, moments)
    ranked = np.lexsort((peaks.height, peaks.search_index, peaks.row))
    highest = ranked[np.searchsorted(peaks.row[ranked], np.arange(row_count), side="right") - 1]
    center = transform.to_constrained(peaks.u[highest])
    weighting = MomentWeighting(
        transform,
        order,
        center,
        np.exp(transform.log_jacobian(center)) * peaks.widths[:, highest].max(axis=0),
    )

    row, edges = _place_edges(peaks, knots[0, 0], knots[-1, 0], row_count)
    is_gap = False
    if required is not None:
        row, edges, is_gap = _insert_edges(row, edges, required, transform)
    values = log_density(row, edges[None])
    heights = weighting.append_weighted_columns(values, row, edges[None])[:, 0]
    keep = _select_panels(row, edges, heights, config, is_gap)
    end_values = values[:, 0].take([keep, keep + 1], 1)
    return Panels(row[keep], edges[keep], edges[keep + 1]), end_values, tails, weighting


def place_knots(transform: SupportTransform, candidates: Array, config: QuadratureConfig) -> Array:
    """Return the scan points in u as [knot, row], given `candidates` [point, row] in θ."""
    low, high = transform.get_unconstrained_bounds(config.max_abs_u)
    steps = np.array(config.scan_points)
    scan = np.concatenate([-steps[::-1], [0], steps])
    scan = scan[(low + 2.5 < scan) & (scan < high - 2.5)]
    row_count = candidates.shape[1]
    candidate_knots = np.concatenate(
        [np.array(transform.centers)[:, None].repeat(row_count, axis=1), candidates]
    )
    if len(candidate_knots) == 1:
        candidate_knots = candidate_knots[:, :1]  # every row has the same knots
    candidate_knots = np.sort(transform.to_unconstrained(candidate_knots), axis=0)
    # Between two candidates there may be a local minimum, or the only interval of positive density.
    inner = np.concatenate(
        [
            candidate_knots,
            (candidate_knots[1:] + candidate_knots[:-1]) / 2,
            scan[:, None].repeat(candidate_knots.shape[1], axis=1),
        ]
    )
    inner.sort(axis=0)
    is_redundant = ~((low + 2.4 < inner) & (inner < high - 2.4))
    is_redundant[1:] |= np.diff(inner, axis=0) <= 1e-11 * np.abs(inner[1:]) + 1e-14
    inner = np.sort(
        np.where(is_redundant, 6 * generate_low_discrepancy(len(inner))[:, None] - 3, inner), axis=0
    )
    ends = transform.to_unconstrained(
        transform.to_constrained(np.array([low, low + 1, low + 2, high - 2, high - 1, high]))
    )
    ends = ends[:, None].repeat(inner.shape[1], axis=1)
    knots = np.concatenate([ends[:3], inner, ends[3:]])
    return np.broadcast_to(knots, (len(knots), row_count))


def _fit_tails(knots: Array, values: Array) -> Tails:
    ends = [[0, 1, 2], [-1, -2, -3]]
    heights = np.moveaxis(values[:, ends], 0, 2)  # [side, step inwards, column, row]
    decays = np.diff(heights, axis=1) / np.abs(np.diff(knots[ends, 0]))[..., None, None]
    # So far below the peak, the decay is rounding error, and no likelihood has a plateau there.
    is_zero = (heights[:, 0] == -np.inf) | (heights[:, 0] < values.max(axis=1) - _NEGLIGIBLE_TAIL_DEPTH)
    return Tails(heights[:, 0], np.where(is_zero, np.inf, decays[:, 0]), np.abs(decays[:, 1] - decays[:, 0]))


def _place_edges(peaks: Peaks, low: float, high: float, row_count: int) -> tuple[Array, Array]:
    """Return the row and position of every panel edge, sorted by row and then position."""
    order = np.lexsort((peaks.u, peaks.row))
    row, u, widths = peaks.row[order], peaks.u[order], peaks.widths[:, order]
    # Far edges stop halfway to the next peak.
    halfway = np.where(row[1:] == row[:-1], np.diff(u) / 2, np.inf)
    max_distance = np.stack([np.append(np.inf, halfway), np.append(halfway, np.inf)])
    max_distance = np.minimum(
        np.maximum(max_distance, 1.01 * _NEAR_OFFSETS[-1] * widths), [u - low, high - u]
    )
    far_count = np.clip(np.log((max_distance / widths).max() / 16) / np.log(4) + 1, 0, 40)
    offsets = np.concatenate([_NEAR_OFFSETS, 16 * 4.0 ** np.arange(int(far_count))])
    offset_index, side, peak = np.nonzero(offsets[:, None, None] * widths < max_distance)
    distance = offsets[offset_index] * widths[side, peak]

    all_rows = np.arange(row_count)
    rows = np.concatenate([row, row[peak], all_rows, all_rows])
    edges = np.concatenate(
        [u, u[peak] + (2 * side - 1) * distance, np.full(row_count, low), np.full(row_count, high)]
    )
    min_spacing = np.concatenate([widths.min(axis=0), distance / 3, np.zeros(2 * row_count)])
    order = sort_by_row(rows, edges)
    rows, edges, min_spacing = rows[order], edges[order], min_spacing[order]
    # Where two peaks' edges interleave, drop the coarser of each close pair.
    pair_spacing: Array = np.maximum(min_spacing[1:], min_spacing[:-1])
    gaps: Array = np.diff(edges)
    is_close = (rows[1:] == rows[:-1]) & (gaps < pair_spacing)
    is_coarser = min_spacing[1:] >= min_spacing[:-1]
    keep = ~(np.append(False, is_close & is_coarser) | np.append(is_close & ~is_coarser, False))
    return rows[keep], edges[keep]


def _insert_edges(
    row: Array, edges: Array, required: RequiredEdges, transform: SupportTransform
) -> tuple[Array, Array, Array]:
    """Merge `required` into the edges. Also return a mask [edge − 1] of the gaps that contain a jump."""

    def get_margin(u: Array) -> Array:
        """Return a distance in u that exceeds the rounding error of θ."""
        theta = transform.to_constrained(u)
        return 1e-14 * (1 + np.abs(u) + np.abs(theta) / np.exp(transform.log_jacobian(theta)))

    u = transform.to_unconstrained(required.theta)
    is_inside = (edges.min() + 1e-3 < u) & (u < edges.max() - 1e-3)
    new_row, u, is_jump = required.row[is_inside], u[is_inside], required.is_jump[is_inside]
    margin = get_margin(u) * is_jump
    row = np.concatenate([row, new_row, new_row[is_jump]])
    edges = np.concatenate([edges, u - margin, (u + margin)[is_jump]])
    order = sort_by_row(row, edges)
    row, edges = row[order], edges[order]
    is_distinct = np.append(True, (np.diff(edges) != 0) | (np.diff(row) != 0))
    row, edges = row[is_distinct], edges[is_distinct]
    return row, edges, is_jump.any() & (np.diff(edges) < 2.5 * get_margin(edges[1:]))


def _select_panels(
    row: Array, edges: Array, heights: Array, config: QuadratureConfig, is_gap: Array
) -> Array:
    """Return the indices of the left edges of the panels that may hold mass, at least one per row."""
    is_panel = row[1:] == row[:-1]
    first = np.flatnonzero(np.append(True, ~is_panel))
    log_width = np.where(is_panel, np.log(np.diff(edges)), -np.inf)
    lower_bound = np.maximum.reduceat(np.minimum(heights[:, 1:], heights[:, :-1]) + log_width, first, axis=1)
    top = np.maximum.reduceat(heights, first, axis=1)
    upper_bound = np.maximum(heights[:, 1:], heights[:, :-1]) + log_width
    largest_bound = np.maximum.reduceat(upper_bound, first, axis=1)
    threshold = (
        np.where(lower_bound > largest_bound - 30, lower_bound, largest_bound - 30) - config.log_cutoff
    )
    keep = (upper_bound > threshold[:, row[:-1]]).any(axis=0)

    column, previous = np.nonzero(find_local_maxima(heights) & is_panel[1:] & is_panel[:-1])
    bracket = previous + np.arange(3)[:, None]
    may_contain_peak = (
        bound_peak_height(edges[bracket], heights[column, bracket], config.max_peak_excess)
        >= top[column, row[previous]] - config.log_cutoff
    )
    keep[bracket[:2, may_contain_peak]] = True
    keep &= is_panel & np.logical_not(is_gap)
    keep[first[~np.logical_or.reduceat(keep, first)]] = True
    return np.flatnonzero(keep)
