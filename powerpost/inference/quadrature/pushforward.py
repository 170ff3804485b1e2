"""The distribution of a function of the parameters, from a grid of cells with known masses.

The function is taken as linear in each cell, after subdividing the cells that contain a pole, a jump or a
fold. The error is of second order in the grid's spacing, and is measured against a grid half as fine.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from powerpost.inference.quadrature.draws import compute_weighted_quantiles
from powerpost.inference.quadrature.posteriors import PosteriorBatch
from powerpost.model.arrays import Array, normal_cdf

type Function = Callable[[Array], Array]  # [parameter, …] -> […]

# By the number of parameters that the function reads.
_CELL_COUNTS = {1: (4096,), 2: (176, 352, 704)}
_MAX_SCORE = {1: 6.0, 2: 4.8}
_KNOT_COUNT = {1: 1201, 2: 481}
_MAX_SUBDIVISIONS = {1: 24, 2: 6}
_MIN_SPLIT_MASS = {1: 1e-9, 2: 1e-7}
_TOLERANCE = 1e-3  # in normal scores
_MAX_NONLINEARITY = 0.03  # relative to the function's range in the cell


class CdfTable(NamedTuple):
    values: Array  # [knot], ascending
    cdf: Array  # [knot]
    error: float  # in probability


class _CellImages(NamedTuple):
    """A mixture of trapezoids, each the sum of two uniforms. Arrays are [cell]."""

    centers: Array
    major: Array  # the half-width of the wider uniform
    minor: Array
    masses: Array

    def compute_cdf(self, knots: Array) -> Array:
        start, stop = (
            np.searchsorted(knots, self.centers + sign * (self.major + self.minor)) for sign in (-1, 1)
        )
        cdf = np.bincount(stop, self.masses, len(knots) + 1).cumsum()[:-1]
        lengths = stop - start
        cell = np.arange(len(start)).repeat(lengths)
        knot = np.arange(len(cell)) + (start - lengths.cumsum() + lengths)[cell]
        x = (knots[knot] - self.centers[cell]) / self.major[cell]
        ratio = np.maximum(self.minor / self.major, 1e-9)[cell]
        rounding = np.maximum(np.abs(x) - 1 + ratio, 0) ** 2 / (8 * ratio)
        partial = self.masses[cell] * ((1 + x) / 2 - np.sign(x) * rounding)
        return np.maximum.accumulate(cdf + np.bincount(knot, partial, len(knots))).clip(0, 1)


@np.errstate(all="ignore")
def tabulate_cdf(posteriors: PosteriorBatch, row: int, indices: list[int], function: Function) -> CdfTable:
    """Return the distribution of `function` of the parameters `indices`, in column 0 and `row`."""
    dimensions = len(indices)
    for cell_count in _CELL_COUNTS[dimensions]:
        theta, levels = _create_grid(posteriors, row, indices, cell_count)
        images = _map_cells(theta, levels, function)
        knots = _place_knots(images.centers, images.masses, dimensions)
        cdf = images.compute_cdf(knots)

        halves = [np.unique(np.append(np.arange(0, len(each), 2), len(each) - 1)) for each in levels]
        coarse_levels = [each[half] for each, half in zip(levels, halves, strict=True)]
        coarse = _map_cells(theta[:, *np.ix_(*halves)], coarse_levels, function)
        error = np.abs(cdf - coarse.compute_cdf(knots)) / 3
        # About the normal density at each knot's score, down to that of the 1% quantile.
        scale = np.maximum(1.6 * cdf * (1 - cdf), 0.03) * (1 + np.abs(1 - 2 * cdf) / 2)
        if (error < _TOLERANCE * scale).mean() > 0.98:  # a few knots lie at kinks, where quantiles are stable
            break
    return CdfTable(knots, cdf, float(np.quantile(error, 0.98)))


def _create_grid(
    posteriors: PosteriorBatch, row: int, indices: list[int], cell_count: int
) -> tuple[Array, list[Array]]:
    """Return θ as [parameter, first(, second)], and the probability level of each node along each axis."""
    density = posteriors.get_marginal(indices[0])
    levels = normal_cdf(np.linspace(-1, 1, cell_count + 1) * _MAX_SCORE[len(indices)])
    first = density.invert_cdf(levels, 0, row)
    # Quantiles alone would step across the gaps between modes.
    panels = np.flatnonzero((density.panels.row == row) & (density.masses[0] > 1e-6))
    count = cell_count // 11
    spacing = ((density.right - density.left)[panels] / count).repeat(count)
    extra = density.left[panels].repeat(count) + spacing * np.tile(np.arange(count), len(panels))
    u = density.transform.to_unconstrained(first)
    above = np.searchsorted(u, extra).clip(1, len(u) - 1)
    is_needed = np.minimum(u[above] - extra, extra - u[above - 1]) > spacing / 2
    first = np.union1d(first, density.transform.to_constrained(extra[is_needed]))
    first_levels = np.maximum.accumulate(density.compute_cdf(first, 0, np.full(len(first), row)))
    if len(indices) == 1:
        return first[None], [first_levels]
    second = posteriors.compute_conditional_quantiles(0, row, first, levels[:, None]).T
    return np.stack(np.broadcast_arrays(first[:, None], second)), [first_levels, levels]


def _map_cells(theta: Array, levels: list[Array], function: Function) -> _CellImages:
    """Return the distribution of `function` in each cell of the grid that `_create_grid` returns."""
    dimensions = len(levels)
    corners = np.lib.stride_tricks.sliding_window_view(theta, (2,) * dimensions, (1, 2)[:dimensions])
    corners = np.moveaxis(
        corners, range(-dimensions, 0), range(1, dimensions + 1)
    )  # [parameter, 2, …, cell, …]
    corner_axes = tuple(range(dimensions))
    steps = np.ix_(*(np.diff([0, *each[1:-1], 1]) for each in levels))
    masses = steps[0] * (steps[1] if dimensions == 2 else 1)
    offsets: Array = np.stack(
        [
            _compute_centroid_offsets(steps[axis], np.diff(corners[axis], axis=axis).mean(corner_axes), axis)
            for axis in corner_axes
        ]
    ).reshape(dimensions, -1)
    corners, masses = corners.reshape(*corners.shape[: dimensions + 1], -1), masses.ravel()

    finished = []
    for depth in range(_MAX_SUBDIVISIONS[dimensions] + 1):
        values = function(corners)
        center = function(corners.mean(axis=tuple(range(1, dimensions + 1))))
        corner_mean, lowest, highest = (reduce(values, corner_axes) for reduce in (np.mean, np.min, np.max))
        is_linear = np.abs(center - corner_mean) <= _MAX_NONLINEARITY * (highest - lowest) + 1e-12 * np.abs(
            center
        )
        is_linear &= np.isfinite(corner_mean)
        is_final = (
            is_linear | (masses < _MIN_SPLIT_MASS[dimensions]) | (depth == _MAX_SUBDIVISIONS[dimensions])
        )

        slopes = np.stack([np.diff(values, axis=axis).mean(corner_axes) for axis in corner_axes])
        mean = (2 * center + corner_mean) / 3 + (slopes * offsets).sum(axis=0)
        half_widths = np.where(is_linear, np.abs(slopes) / 2, 0)
        major, minor = half_widths.max(axis=0), half_widths.min(axis=0) * (dimensions - 1)
        mean = np.where(major > 0, mean, center).clip(-1e300, 1e300)
        finished.append(np.stack([mean, major, minor, masses])[:, is_final & ~np.isnan(mean)])
        if is_final.all():
            break
        corners, masses, offsets = corners[..., ~is_final], masses[~is_final], 0
        for axis in range(1, dimensions + 1):
            start, middle, end = corners.take(0, axis), corners.mean(axis), corners.take(1, axis)
            corners = np.concatenate([np.stack([start, middle], axis), np.stack([middle, end], axis)], -1)
            masses = np.tile(masses / 2, 2)
    centers, major, minor, masses = np.hstack(finished)
    return _CellImages(centers, major, minor, masses / masses.sum())


def _compute_centroid_offsets(masses: Array, widths: Array, axis: int) -> Array:
    """Return each cell's centroid along `axis`, from its center and in units of its width."""
    log_slopes = np.gradient(np.log(masses / widths), axis=axis)
    distances = np.gradient(widths.cumsum(axis) - widths / 2, axis=axis)
    return np.nan_to_num(log_slopes * widths / distances / 12, posinf=0, neginf=0).clip(-0.05, 0.05)


def _place_knots(centers: Array, masses: Array, dimensions: int) -> Array:
    """Return approximate quantiles, evenly spaced points for valleys, and a point just below each atom."""
    levels = normal_cdf(np.linspace(-1, 1, _KNOT_COUNT[dimensions]) * _MAX_SCORE[dimensions])
    quantiles = compute_weighted_quantiles(centers, masses, levels)
    low, high = np.interp([1e-3, 1 - 1e-3], levels, quantiles)
    uniform = np.linspace(low, high, 100)
    atoms = quantiles[1:][np.diff(quantiles) == 0]
    return np.unique(
        np.concatenate([quantiles, uniform, atoms - 1e-12 * (np.abs(atoms) + np.ptp(uniform)) - 1e-300])
    )
