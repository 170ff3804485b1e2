"""Grids in the unconstrained coordinate, u, that resolve a parameter's features for one data set."""

from typing import NamedTuple

import numpy as np

from powerpost.inference.quadrature.features import Feature, FeatureKind
from powerpost.model.arrays import OBSERVED, Array, Columns
from powerpost.model.model import Parameter

_OFFSETS = 2.0 ** np.arange(-36, 3)  # in u; each is a possible width of a feature
_MEASURED_ROOT_COUNT = 256
_HALF_WIDTHS_PER_SIDE = 8
_PHASE_STEP = np.pi / 2
_MAX_PHASE_POINTS = 32_768
_PRIOR_LOG_CUTOFF = 50.0


class FeatureGrid(NamedTuple):
    """Sorted points in u."""

    smooth: Array  # spaced at about half the width of the smooth features
    steps: Array  # one between each pair of adjacent discontinuities
    periphery: Array  # the least probable third of a periodic grid that had to be truncated


def create_feature_grid(
    parameter: Parameter, features: list[Feature], values: Columns, max_count: int
) -> FeatureGrid:
    """Return the grid, given the data's columns [point] and the other parameter's scalar in `values`.

    A local feature that needs more than `max_count` points gets that many of its roots instead.
    """
    smooth, jumps, periphery = [np.empty(0)], [np.empty(0)], [np.empty(0)]
    for feature in features:
        if feature.kind is FeatureKind.PERIODIC:
            grid, is_peripheral = _create_phase_grid(parameter, feature, values)
            smooth.append(grid)
            periphery.append(grid[is_peripheral])
            continue
        for roots in parameter.transform.to_unconstrained(feature.find_roots(parameter, values)):
            roots = np.broadcast_to(roots, values[OBSERVED].shape)
            if feature.kind is FeatureKind.STEP:
                jumps.append(roots[np.isfinite(roots)])
            elif np.isfinite(roots).any():
                smooth.append(_surround_roots(parameter, feature, values, roots, max_count))
    edges = np.unique(np.concatenate(jumps))
    steps = np.concatenate([edges[:1] - 1e-6, (edges[1:] + edges[:-1]) / 2, edges[-1:] + 1e-6])
    return FeatureGrid(np.unique(np.concatenate(smooth)), steps, np.unique(np.concatenate(periphery)))


def thin_evenly(values: Array, count: int) -> Array:
    """Return at most `count` of `values` [point], evenly spaced by index and including both ends."""
    return values if len(values) <= count else values[np.linspace(0, len(values) - 1, count).astype(int)]


def _surround_roots(
    parameter: Parameter, feature: Feature, values: Columns, roots: Array, max_count: int
) -> Array:
    """Return points around `roots` [point], on lattices with power-of-two spacings so that they merge."""
    order = np.argsort(roots)[: np.count_nonzero(roots < np.inf)]
    order = order[np.isfinite(roots[order])]
    measured = thin_evenly(order, _MEASURED_ROOT_COUNT)
    subset = {key: column[measured] if np.ndim(column) else column for key, column in values.items()}
    offsets = np.stack([-_OFFSETS, _OFFSETS])[..., None]
    center, nearby = (
        feature.evaluate_response({**subset, parameter.key: parameter.transform.to_constrained(u)})
        for u in (roots[measured], roots[measured] + offsets)
    )
    # The width is the offset at which the response makes 40% of its largest change.
    change = np.nan_to_num(np.abs(nearby - center), posinf=0)
    widths = _OFFSETS[(change.max(axis=0) >= 0.4 * change.max(axis=(0, 1))).argmax(axis=0)]
    widths = np.where(change.any(axis=(0, 1)), widths, _OFFSETS[-1])
    spacing = widths[np.linspace(0, len(measured) - 1, len(order)).round().astype(int)] / 2

    points = []
    for step in np.unique(spacing):
        cells = np.unique(np.round(roots[order[spacing == step]] / step))
        points.append((cells[:, None] + np.arange(-_HALF_WIDTHS_PER_SIDE, _HALF_WIDTHS_PER_SIDE + 1)) * step)
    grid = np.unique(np.concatenate(points))
    return grid if len(grid) <= max_count else thin_evenly(roots[order], max_count)


def _create_phase_grid(parameter: Parameter, feature: Feature, values: Columns) -> tuple[Array, Array]:
    """Return points between which no row's phase moves more than a quarter turn, and the periphery's mask."""
    u = np.linspace(*parameter.transform.get_unconstrained_bounds(25), 2001)
    theta = parameter.transform.to_constrained(u)
    extremes = [
        find(column) for column in values.values() if np.ndim(column) for find in (np.argmin, np.argmax)
    ]
    subset = {key: column[extremes] if np.ndim(column) else column for key, column in values.items()}
    phases = feature.evaluate({**subset, parameter.key: theta[:, None]})
    counts = (
        np.nan_to_num(np.abs(np.diff(phases, axis=0)).max(axis=1), nan=np.inf, posinf=np.inf) / _PHASE_STEP
    )

    log_prior = parameter.compute_log_prior(theta, values) + parameter.transform.log_jacobian(theta)
    log_prior = np.fmax(np.fmax(log_prior[1:], log_prior[:-1]), -np.inf)
    cells = np.flatnonzero(log_prior > log_prior.max() - _PRIOR_LOG_CUTOFF)
    cells = cells[np.argsort(np.log(counts[cells]) - log_prior[cells])]  # most prior mass per point first
    cumulative = np.full(len(counts), np.inf)
    cumulative[cells] = counts[cells].cumsum()
    is_covered = cumulative <= _MAX_PHASE_POINTS
    is_truncated = not is_covered[cells].all()

    position = np.cumulative_sum(np.where(is_covered, counts, 0), include_initial=True)
    grid = np.interp(np.arange(0.5, position[-1]), position, u)
    return grid, is_truncated & (cumulative[np.searchsorted(u, grid) - 1] > _MAX_PHASE_POINTS * 2 / 3)
