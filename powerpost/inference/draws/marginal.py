"""One variable's distribution at every step, from weighted draws."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from powerpost.inference.draws.grid import DensityGrid, Support
from powerpost.inference.draws.sample import LEVELS, SampleSummary
from powerpost.inference.draws.smoothing import select_bandwidths, smooth_masses
from powerpost.inference.tabulated import TabulatedMarginal
from powerpost.model.arrays import Array

type Curve = tuple[Array, Array]  # ascending points and their densities

_CELL_COUNTS = (512, 2048, 8192)
_MIN_CELLS_PER_BANDWIDTH = 3
_BATCH_SIZE = 16  # consecutive steps that are smoothed together
_EDGE_OFFSETS = (np.arange(8) - 3.5) / 8  # in cells


class DrawsMarginal(TabulatedMarginal):
    """Quantiles and probabilities are those of the draws themselves. Only the density is smoothed."""

    def __init__(self, samples: Sequence[SampleSummary], support: Support) -> None:
        """Take a sample for each step."""
        self.samples, self.support, self.step_count = samples, support, len(samples)
        self._batches: dict[int, list[Curve]] = {}

    @cached_property
    def _moments(self) -> Array:
        if np.isfinite(self.support).all() or self.samples[0].has_checked_moments:
            return np.array([(sample.mean, sample.sd) for sample in self.samples]).T
        return np.array([sample.compute_moments() for sample in self.samples]).T

    @cached_property
    def median(self) -> Array:
        return np.array([sample.median for sample in self.samples])

    @cached_property
    def is_unbounded(self) -> Array:
        """Whether the probability within a distance d of a bound grows more slowly than d^0.75."""
        distances = np.abs(
            self.compute_quantiles([0.02, 0.2, 0.98, 0.8]).reshape(2, 2, -1)
            - np.reshape(self.support, (2, 1, 1))
        )
        return (distances[:, 0] < 0.1 ** (1 / 0.75) * distances[:, 1]).any(axis=0)

    def compute_quantiles(self, levels: Sequence[float]) -> Array:
        return np.stack([sample.compute_quantiles(np.asarray(levels)) for sample in self.samples], axis=-1)

    def compute_cdf(self, values: Array) -> Array:
        return self._map_steps(values, lambda step, points: self.samples[step].compute_cdf(points))

    def evaluate_curve(self, step: int) -> Curve:
        batch, offset = divmod(step % len(self.samples), _BATCH_SIZE)
        if batch not in self._batches:
            samples = self.samples[batch * _BATCH_SIZE : (batch + 1) * _BATCH_SIZE]
            self._batches[batch] = _estimate_densities(samples, self.support)
        return self._batches[batch][offset]


def _estimate_densities(samples: Sequence[SampleSummary], support: Support) -> list[Curve]:
    """Estimate each sample's density, on the first grid that resolves its bandwidth."""
    grids = [DensityGrid.from_sample(sample, support) for sample in samples]
    positions = [grid.compute_positions(each.band_means) for grid, each in zip(grids, samples, strict=True)]
    effective_sizes = np.array([sample.effective_size for sample in samples])
    curves: dict[int, Curve] = {}
    pending = np.arange(len(samples))
    for cell_count in _CELL_COUNTS:
        # The CDF is averaged around each edge. Its value at the edge would alias as the grid moves.
        edges = (np.arange(1, cell_count)[:, None] + _EDGE_OFFSETS) / cell_count
        cdfs = np.array([np.interp(edges, positions[index], LEVELS, 0, 1) for index in pending])
        masses = np.diff(cdfs @ np.ones(len(_EDGE_OFFSETS)) / len(_EDGE_OFFSETS), prepend=0, append=1).clip(0)
        bandwidths = select_bandwidths(masses, effective_sizes[pending])
        is_resolved = (bandwidths[0] >= _MIN_CELLS_PER_BANDWIDTH) | (cell_count == _CELL_COUNTS[-1])
        resolved, pending = pending[is_resolved], pending[~is_resolved]
        smoothed = smooth_masses(masses[is_resolved], bandwidths[:, is_resolved], effective_sizes[resolved])
        curves |= {
            index: _create_curve(grids[index], each) for index, each in zip(resolved, smoothed, strict=True)
        }
        if not len(pending):
            break
    return [curves[index] for index in range(len(samples))]


def _create_curve(grid: DensityGrid, masses: Array) -> Curve:
    """Return the density at the center of each cell of `masses` [cell], and at the ends of `grid`."""
    cell_count = len(masses)
    points, derivatives = grid.compute_values(
        np.arange(-0.5, cell_count + 1).clip(0, cell_count) / cell_count
    )
    # Undo rounding, so that the density at a bound is kept.
    for index, bound in zip((0, -1), grid.support, strict=True):
        if abs(points[index] - bound) < 1e-6 * derivatives[index] / cell_count:
            points[index] = bound
    return points, np.concatenate([masses[:1], masses, masses[-1:]]) * cell_count / derivatives
