"""Histogram bins that respect the resolution to which the data were rounded."""

import math
from typing import NamedTuple

import numpy as np

from powerpost.model.arrays import Array

MAX_BIN_COUNT = 45
_MAX_JITTER = 0.25  # of the resolution: converted units are often rounded a second time
_MIN_LATTICE_SHARE = 0.85  # of the observations; the rest may be imputed or measured more finely
_FREQUENT_COUNT = 5


class Lattice(NamedTuple):
    """The values `origin + k * resolution`, for integer k."""

    origin: float
    resolution: float


def compute_count_edges(low: float, high: float) -> Array:
    """Return edges that cover the integers from `low` to `high`, with equally many in each bin."""
    low, high = math.floor(low), max(math.ceil(high), math.floor(low) + 1)
    width = math.ceil((high - low + 1) / MAX_BIN_COUNT)
    return np.arange(low, high + width + 1, width, dtype=float) - 0.5


def compute_bin_edges(observations: Array, low: float, high: float, bin_count: int = 0) -> Array:
    """Return edges from about `low` to `high`, in about `bin_count` bins or as suit `observations` [row]."""
    bin_count = bin_count or int(np.clip(2.2 * len(observations) ** (1 / 3) + 8, 10, MAX_BIN_COUNT))
    width = (high - low) / bin_count
    visible = observations[(low - width <= observations) & (observations <= high + width)]
    # Merge values that differ only by floating-point error, as differences of rounded numbers do.
    _, indices, counts = np.unique(
        np.round((visible - low) / width, 6), return_index=True, return_counts=True
    )
    values = visible[indices]
    lattice = _find_lattice(values, counts)
    if lattice and lattice.resolution < (high - low) / 2:
        width = lattice.resolution * math.ceil(width / lattice.resolution - 1e-9)
        origin = lattice.origin - lattice.resolution / 2
        origin += lattice.resolution * math.floor((low - origin) / lattice.resolution)
    else:
        origin = 0 if low < 0 < high else low  # or positive data could get a bin that starts below zero
    first, last = math.floor((low - origin) / width + 1e-9), math.ceil((high - origin) / width - 1e-9)
    return _snap_edges(origin + width * np.arange(first, last + 1), values, counts)


def count_by_bin(edges: Array, observations: Array) -> Array:
    """Return the counts of `observations` [row] as [bin + 2]; the first and last lie outside `edges`."""
    indices = np.searchsorted(edges, observations, side="right") - (observations == edges[-1])
    return np.bincount(indices, minlength=len(edges) + 1)


def _find_lattice(values: Array, counts: Array) -> Lattice | None:
    """Return the coarsest lattice that holds most observations: distinct `values` with their `counts`."""
    if len(values) > 1 and len(values) <= 0.8 * counts.sum():  # without ties, rounding leaves no pattern
        for min_count in (counts.max() / 5, 2, 1):
            for lattice in _fit_lattices(values[counts >= min_count]):
                phases = (values - lattice.origin) / lattice.resolution
                # A coarse lattice must hold the values tightly, or any narrow cluster would pass for a point.
                is_held = np.abs(phases - phases.round()) <= _MAX_JITTER
                is_distinct = (
                    len(np.unique(phases[is_held & (counts > 1)].round())) == (is_held & (counts > 1)).sum()
                )
                if is_distinct and counts[is_held].sum() >= _MIN_LATTICE_SHARE * counts.sum():
                    return lattice
    return Lattice(0, 1) if len(values) and (values % 1 == 0).all() else None


def _fit_lattices(values: Array) -> list[Lattice]:
    """Return the lattices that hold all of `values`, with the smallest gap as 1 to 5 resolutions."""
    if len(values) < 2:
        return []
    gaps, lattices = np.diff(values), []
    for divisor in range(1, 6):
        resolution = gaps[gaps < (1 + 0.6 / divisor) * gaps.min()].mean() / divisor
        positions = np.append(0, np.round(gaps / resolution).cumsum())
        resolution, origin = np.polyfit(positions, values - values[0], 1)
        if np.abs(values - values[0] - origin - resolution * positions).max() <= _MAX_JITTER * resolution:
            lattices.append(Lattice(values[0] + origin, resolution))
    return lattices


def _snap_edges(edges: Array, values: Array, counts: Array) -> Array:
    """Merge bins that fall between neighbouring frequent `values`, where the resolution is uneven.

    Rounding to significant digits, or a log taken after rounding, spaces the possible values unevenly.
    """
    if len(values) < 3 or len(values) > counts.sum() / 3:
        return edges
    gaps = np.diff(values)
    neighbors = np.maximum(np.append(0, gaps[:-1]), np.append(gaps[1:], 0))
    is_step = (np.maximum(counts[:-1], counts[1:]) >= _FREQUENT_COUNT) & (gaps <= 1.8 * neighbors)
    indices = np.searchsorted(values, edges).clip(1, len(gaps)) - 1
    is_snapped = is_step[indices] & (values[0] < edges) & (edges < values[-1])
    is_snapped[[0, -1]] = False
    snapped = np.where(is_snapped, values[indices] + gaps[indices] / 2, edges).clip(edges[0], edges[-1])
    return np.unique(snapped)


def compute_bar_heights(edges: Array, counts: Array) -> Array:
    """Return densities [..., bin] from `counts` [..., bin + 2], as `count_by_bin` gives them."""
    return counts[..., 1:-1] / np.maximum(counts.sum(axis=-1, keepdims=True), 1) / np.diff(edges)
