"""The range and height that a density needs. Heavy tails and infinite peaks get only what can be seen."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from powerpost.inference.protocols import Marginal
from powerpost.model.arrays import Array

_LOWER_LEVELS = (0.0005, 0.003, 0.01, 0.03, 0.1, 0.25)
LEVELS = (*_LOWER_LEVELS, 0.5, *(1 - level for level in reversed(_LOWER_LEVELS)))
_MEDIAN_INDEX = len(_LOWER_LEVELS)
_CENTRAL_CELLS = slice(_MEDIAN_INDEX - 1, _MEDIAN_INDEX + 1)
_MIN_VISIBLE_DENSITY = 0.03  # relative to the central density


class Extent(NamedTuple):
    """Arrays are [step]."""

    low: Array
    high: Array
    peak: Array


@np.errstate(all="ignore")
def compute_marginal_extent(marginal: Marginal) -> Extent:
    """Return the range and the height that `marginal` needs at each step."""
    low, high, densities = compute_visible_range(marginal.compute_quantiles(LEVELS))
    support, is_unbounded = marginal.support, marginal.is_unbounded
    # A vague prior can lie within 1e-40 of a bound or spread past 1e300, so it takes the last step's range.
    is_degenerate = ~np.isfinite(high - low) | (is_unbounded & (high - low < 1e-6 * (high - low)[-1]))
    fallback = (support[0], min(support[1], support[0] + 1)) if is_degenerate[-1] else (low[-1], high[-1])
    low, high = np.where(is_degenerate, fallback[0], low), np.where(is_degenerate, fallback[1], high)
    width = high - low
    low, high = snap_to_bounds(low - 0.03 * width, high + 0.03 * width, support, 0.21)
    peak = np.where(
        is_unbounded,
        np.clip(2.5 * densities[_CENTRAL_CELLS].max(axis=0), 2 / width, 12 / width),
        np.fmin(marginal.peak_density, 5 * np.fmax.reduce(densities)),
    )
    return Extent(low, high, np.where(is_degenerate | ~(peak > 0), 1 / width, peak))


@np.errstate(all="ignore")
def compute_visible_range(quantiles: Array) -> tuple[Array, Array, Array]:
    """Return the [step] ends of the range to show, and the [cell, step] mean density between quantiles.

    `quantiles` is [level, step], at `LEVELS`.
    """
    densities = np.diff(LEVELS)[:, None] / np.diff(quantiles, axis=0)
    first, lower_decile, median, upper_decile, last = quantiles[[0, 4, _MEDIAN_INDEX, -5, -1]]
    is_visible = densities >= _MIN_VISIBLE_DENSITY * densities[_CENTRAL_CELLS].max(axis=0)
    low = np.minimum(
        np.maximum(first, lower_decile - 1.6 * (median - lower_decile)),
        np.where(is_visible, quantiles[:-1], np.inf).min(axis=0),
    )
    high = np.maximum(
        np.minimum(last, upper_decile + 1.6 * (upper_decile - median)),
        np.where(is_visible, quantiles[1:], -np.inf).max(axis=0),
    )
    return low, high, densities


def snap_to_bounds(
    low: Array, high: Array, bounds: tuple[float, float], fraction: float
) -> tuple[Array, Array]:
    """Move each end of a [step] range to its bound, if that is within `fraction` of the range's width."""
    distance = fraction * (high - low)
    return np.where(low - bounds[0] < distance, bounds[0], low), np.where(
        bounds[1] - high < distance, bounds[1], high
    )


def merge_extents(extents: Sequence[Extent]) -> Extent:
    lows, highs, peaks = (np.broadcast_arrays(*arrays) for arrays in zip(*extents, strict=True))
    return Extent(np.min(lows, axis=0), np.max(highs, axis=0), np.max(peaks, axis=0))


def merge_ranges(ranges: Iterable[tuple[float, float]]) -> tuple[float, float]:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)
