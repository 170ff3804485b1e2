"""The joint density of two variables, from weighted draws."""

from collections.abc import Callable, Sequence

import numpy as np

from powerpost.inference.draws.grid import DensityGrid, Support
from powerpost.inference.draws.sample import compute_effective_size, summarize_sample
from powerpost.inference.draws.smoothing import select_bandwidths, smooth_masses
from powerpost.inference.protocols import JointDensity
from powerpost.model.arrays import Array

_CELL_COUNT = 128
_UNBOUNDED = (-np.inf, np.inf)
_MIN_CORRELATION_TO_SHEAR_BOUNDS = 0.9


def estimate_joint_density(
    x: Array, y: Array, weights: Array, supports: tuple[Support, Support], levels: Sequence[float]
) -> JointDensity:
    """Estimate the density of `x` and `y` from their draws. The three arrays are [draw].

    The grid follows one variable's mean and spread given the other, so it resolves a ridge or a funnel.
    """
    if supports[0] == _UNBOUNDED != supports[1]:  # a shear keeps only the first variable's bounds on the grid
        joint = estimate_joint_density(y, x, weights, supports[::-1], levels)
        return JointDensity(joint.y.T, joint.x.T, joint.log_density.T, joint.thresholds)
    x, y, weights = (each[weights > 0] for each in (x, y, weights))
    slope, correlation = _fit_regression(x, y, weights)
    if supports[1] != _UNBOUNDED and abs(correlation) < _MIN_CORRELATION_TO_SHEAR_BOUNDS:
        slope = 0
    x_grid = DensityGrid.from_sample(summarize_sample(x, weights), supports[0])
    rows, residuals = x_grid.compute_positions(x), y - slope * x
    support = _UNBOUNDED if slope else supports[1]
    center, compute_scales = (
        _fit_scales(rows, residuals, weights) if support == _UNBOUNDED else (0, np.ones_like)
    )
    residuals = (residuals - center) / compute_scales(rows)
    y_grid = DensityGrid.from_sample(summarize_sample(residuals, weights), support)
    masses = _bin_draws(rows, y_grid.compute_positions(residuals), weights)[None]
    effective_sizes = np.array([compute_effective_size(weights)])
    [masses] = smooth_masses(masses, select_bandwidths(masses, effective_sizes), effective_sizes)
    positions = np.arange(-0.5, _CELL_COUNT + 1).clip(0, _CELL_COUNT) / _CELL_COUNT
    (x, x_widths), (residuals, y_widths) = x_grid.compute_values(positions), y_grid.compute_values(positions)
    scales = compute_scales(positions)[:, None]
    log_density = np.log(np.pad(masses, 1, mode="edge") * _CELL_COUNT**2)
    log_density -= np.log(x_widths)[:, None] + np.log(y_widths) + np.log(scales)
    inner = log_density[1:-1, 1:-1].ravel()
    order = np.argsort(-inner)
    thresholds = np.interp(levels, np.cumsum(masses.ravel()[order]), inner[order])
    grid_x = np.broadcast_to(x[:, None], log_density.shape)
    grid_y = center + scales * residuals + slope * grid_x
    return JointDensity(grid_x, grid_y.clip(*supports[1]), log_density, thresholds)


def _fit_scales(rows: Array, residuals: Array, weights: Array) -> tuple[float, Callable[[Array], Array]]:
    """Return the median of `residuals`, and their relative spread as a log-linear function of `rows`."""
    lower, median, upper = summarize_sample(residuals, weights).compute_quantiles(np.array([0.4, 0.5, 0.6]))
    spreads = np.log(np.abs(residuals - median) + 0.01 * (upper - lower) + 1e-300)
    slope, mean = _fit_regression(rows, spreads, weights)[0], weights @ rows
    return median, lambda positions: np.exp((slope * (positions - mean)).clip(-50, 50))


@np.errstate(all="ignore")
def _fit_regression(x: Array, y: Array, weights: Array) -> tuple[float, float]:
    """Return the slope of `y` on `x` and their correlation, with the draws in heavy tails weighted down."""
    offsets = []
    for column in (x, y):
        lower, median, upper = summarize_sample(column, weights).compute_quantiles(
            np.array([0.05, 0.5, 0.95])
        )
        weights = weights / (1 + ((column - median) / (upper - lower)) ** 4)
        offsets.append((column - median).clip(-1e150, 1e150))
    if not weights.sum() > 0:
        return 0, 0
    (xx, xy), (_, yy) = np.cov(offsets, aweights=np.nan_to_num(weights), ddof=0)
    return (xy / xx, xy / np.sqrt(xx * yy)) if xx and yy else (0, 0)


def _bin_draws(rows: Array, columns: Array, weights: Array) -> Array:
    """Share each draw's weight among the four cells nearest its position, so the masses are continuous."""
    cells = (np.array([rows, columns]) * _CELL_COUNT - 0.5).clip(0, _CELL_COUNT - 1 - 1e-9)
    row, column = indices = cells.astype(int)
    row_fraction, column_fraction = cells - indices
    masses = np.zeros(_CELL_COUNT**2)
    for row_offset, row_share in enumerate((1 - row_fraction, row_fraction)):
        for column_offset, column_share in enumerate((1 - column_fraction, column_fraction)):
            flat = (row + row_offset) * _CELL_COUNT + column + column_offset
            masses += np.bincount(flat, weights * row_share * column_share, len(masses))
    return masses.reshape(_CELL_COUNT, _CELL_COUNT)
