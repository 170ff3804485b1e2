"""Highest-density intervals and modes of a marginal, at every step at once."""

import numpy as np

from powerpost.inference.protocols import Marginal
from powerpost.model.arrays import Array, bisect_boundary

_TAIL_LEVELS = (1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4)
_LEVELS = (*_TAIL_LEVELS, 0.5, *(1 - level for level in reversed(_TAIL_LEVELS)))
_SUBDIVISIONS = np.linspace(0, 1, 9)[1:-1]
_TOLERANCE = 1e-5  # the probability of a grid cell that holds an interval's end or the mode
_MAX_REFINEMENTS = 20
_TIE_BREAK = 1e-4  # relative; on a plateau it selects the central interval
_MAX_DENSITY = 1e300


def compute_hdi(marginal: Marginal, level: float) -> list[Array]:
    """Return the smallest set with probability `level` at each step, as [piece, 2] in ascending order."""
    points = _build_grid(marginal)
    for _ in range(_MAX_REFINEMENTS):
        cdf = marginal.compute_cdf(points)
        density = _compute_finite_density(marginal, points) * (1 - _TIE_BREAK * np.abs(cdf - 0.5))
        masses = np.diff(cdf, axis=0)
        excess = density - _find_threshold(density, masses, level)
        is_coarse = np.diff(excess >= 0, axis=0) & (masses > _TOLERANCE * min(1, 20 * (1 - level)))
        # Next to a jump in the density, a cell can be wide and hold no probability.
        inner_width = (np.diff(points, axis=0) * (np.minimum(excess[:-1], excess[1:]) >= 0)).sum(axis=0)
        is_coarse |= np.diff(excess >= 0, axis=0) & (np.diff(points, axis=0) > 1e-4 * inner_width)
        if not is_coarse.any():
            break
        grid, points = points, _subdivide_cells(points, is_coarse)
    else:
        points = grid
    return [_extract_pieces(*pair, marginal.support) for pair in zip(points.T, excess.T, strict=True)]


def compute_mode(marginal: Marginal) -> Array:
    """Return the value of highest density as [step], with NaN where the density is flat at its maximum."""
    points = _build_grid(marginal)
    density = _compute_finite_density(marginal, points)
    is_top = density >= (1 - 1e-7) * density.max(axis=0)
    is_flat = (np.diff(marginal.compute_cdf(points), axis=0) * (is_top[:-1] & is_top[1:])).sum(axis=0) > 0.05
    for _ in range(7):  # each round narrows the bracket by 8, from a grid that already resolves the peak
        best = np.take_along_axis(points, density.argmax(axis=0)[None], axis=0)
        low = np.where(points < best, points, points[0]).max(axis=0)
        high = np.where(points > best, points, points[-1]).min(axis=0)
        points = np.concatenate([np.linspace(low, best[0], 9), np.linspace(best[0], high, 9)])
        density = _compute_finite_density(marginal, points)
    quartiles = marginal.compute_quantiles((0.25, 0.75))
    mode = _snap_to_support(best[0], marginal.support, 1e-4 * (quartiles[1] - quartiles[0]))
    return np.where(is_flat, np.nan, mode)


def _build_grid(marginal: Marginal) -> Array:
    """Return ascending [point, step] values that resolve every mode and both tails. Some repeat."""
    quantiles = marginal.compute_quantiles(_LEVELS)
    # The quantiles of draws stop at the outermost draw, while their density may reach a bound.
    bounds = [bound for bound in marginal.support if np.isfinite(bound)]
    columns = [
        np.union1d(marginal.evaluate_curve(step)[0].clip(values[0], values[-1]), [*values, *bounds])
        for step, values in enumerate(quantiles.T)
    ]
    count = max(map(len, columns))
    points = np.column_stack([np.pad(column, (0, count - len(column)), mode="edge") for column in columns])
    low, high = marginal.support
    return points.clip(
        max(np.nextafter(low, high), low + 1e-300, -1e300), min(np.nextafter(high, low), 1e300)
    )


def _compute_finite_density(marginal: Marginal, points: Array) -> Array:
    return np.nan_to_num(marginal.compute_density(points)).clip(0, _MAX_DENSITY)


@np.errstate(all="ignore")
def _find_threshold(density: Array, masses: Array, level: float) -> Array:
    """Bisect for the [step] density above which `level` lies, given [point, step] and [cell, step] arrays."""
    lower, upper = np.minimum(density[:-1], density[1:]), np.maximum(density[:-1], density[1:])
    spread = np.maximum(upper - lower, 1e-15 * upper + 1e-300)

    def is_enough(log_threshold: Array) -> Array:
        return (masses * ((upper - np.exp(log_threshold)) / spread).clip(0, 1)).sum(axis=0) >= level

    low, high = np.full(density.shape[1], -700.0), np.log(density.max(axis=0))
    return np.exp(bisect_boundary(is_enough, low, high, 52)[0])


def _subdivide_cells(points: Array, is_selected: Array) -> Array:
    """Add points to the [cell, step] selection. Steps with fewer selected cells subdivide others too."""
    cells = np.argsort(~is_selected, axis=0, kind="stable")[: is_selected.sum(axis=0).max()]
    starts, ends = (np.take_along_axis(points, cells + offset, axis=0) for offset in (0, 1))
    added = starts + _SUBDIVISIONS[:, None, None] * (ends - starts)
    return np.sort(np.concatenate([points, added.reshape(-1, points.shape[1])]), axis=0)


def _extract_pieces(points: Array, excess: Array, support: tuple[float, float]) -> Array:
    """Return the [piece, 2] ranges of `points` where `excess` is not negative."""
    is_inside = excess >= 0
    cells = np.flatnonzero(np.diff(is_inside))
    fractions = excess[cells] / (excess[cells] - excess[cells + 1])
    crossings = points[cells] + fractions * (points[cells + 1] - points[cells])
    pieces = np.concatenate([points[:1][is_inside[:1]], crossings, points[-1:][is_inside[-1:]]]).reshape(
        -1, 2
    )
    return _snap_to_support(pieces, support, 1e-6 * np.diff(pieces))


def _snap_to_support(values: Array, support: tuple[float, float], tolerance: Array) -> Array:
    low, high = support
    return np.where(values - low <= tolerance, low, np.where(high - values <= tolerance, high, values))
