"""Point sets that represent a posterior: weighted points, equally weighted draws and contour grids."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from powerpost.inference.quadrature.posteriors import PosteriorBatch
from powerpost.model.arrays import Array, generate_low_discrepancy, normal_cdf, normal_density

_ROW_BATCH_SIZE = 20  # adjacent rows are vectorized together
_MAX_CONDITIONALS = 1024
_MAX_NORMAL_SCORE = 4.2
_GRID_LEVELS = normal_cdf(np.linspace(-4, 4, 25))


class DrawCache:
    def __init__(self, posteriors: PosteriorBatch) -> None:
        self.posteriors = posteriors
        self._get_block = functools.lru_cache(maxsize=24 * len(posteriors.powers))(self._compute_block)

    def _compute_block(
        self, compute: Callable[..., list[Array]], column: int, start: int, stop: int, size: int
    ) -> list[Array]:
        return compute(self.posteriors, column, np.arange(start, min(stop, len(self.posteriors.data))), size)

    def _get_row(self, compute: Callable[..., list[Array]], column: int, row: int, size: int) -> list[Array]:
        count = _ROW_BATCH_SIZE if size**self.posteriors.dimensions <= 2500 else 1
        start = row - row % count
        block = self._get_block(compute, column, start, start + count, size)
        return list(np.broadcast_arrays(*(part[..., row - start] for part in block)))

    def get_weighted_draws(self, column: int, row: int, size: int) -> tuple[list[Array], Array]:
        """Return `size` points along each parameter, evenly spaced in normal scores, and their weights.

        Arrays are [first, second], or [first, 1] for one parameter.
        """
        z = _create_normal_scores(self.posteriors.dimensions, size)
        weights = normal_density(np.hypot(z[0], z[-1]) if len(z) == 2 else z[0], 1)
        return self._get_row(_compute_weighted_points, column, row, size), weights / weights.sum()

    def get_draws(self, column: int, row: int, count: int) -> list[Array]:
        """Return `count` stratified draws, whose quantile levels are the same in every row."""
        return self._get_row(_compute_draws, column, row, count)

    def get_grid(self, column: int, row: int) -> list[Array]:
        """Return a curvilinear grid that follows a two-parameter posterior, even along a thin ridge."""
        return self._get_row(_compute_grid, column, row, 0)

    def compute_log_density(self, column: int, row: int, theta: list[Array]) -> Array:
        rows = np.full(theta[0].shape[1], row)
        return (
            self.posteriors.compute_log_kernel(rows, theta)[column]
            - self.posteriors.get_marginal(0).log_mass[column, row]
        )


def compute_weighted_quantiles(values: Array, weights: Array, levels: Array) -> Array:
    order = np.argsort(values, axis=None)
    weights = weights.ravel()[order]
    return np.interp(levels, weights.cumsum() - weights / 2, values.ravel()[order])


@functools.cache
def _create_normal_scores(dimensions: int, size: int) -> list[Array]:
    first = np.linspace(-_MAX_NORMAL_SCORE, _MAX_NORMAL_SCORE, size)[:, None]
    if dimensions == 1:
        return [first]
    # Offsetting the second score keeps a function of it alone from taking just `size` values.
    # The halves mirror each other, so that a symmetric posterior gives a symmetric point set.
    half = generate_low_discrepancy(size // 2) - 0.5
    offsets = np.concatenate([half, np.zeros(size % 2), -half[::-1]])[:, None]
    return [first, first.T + (first[1] - first[0]) * offsets]


@functools.cache
def _create_levels(dimensions: int, size: int) -> list[Array]:
    return [normal_cdf(z)[..., None] for z in _create_normal_scores(dimensions, size)]


def _compute_weighted_points(posteriors: PosteriorBatch, column: int, rows: Array, size: int) -> list[Array]:
    return posteriors.transform_uniforms(column, rows, _create_levels(posteriors.dimensions, size))


@functools.lru_cache(maxsize=16)
def _create_design(count: int) -> Array:
    """Return [2, count] uniform levels: the Latin hypercube with least correlation among seeded candidates.

    Jitter within the strata avoids a lattice's collinear points, which draw lines through one point.
    """
    rng = np.random.default_rng(count)
    strata = np.broadcast_to(np.arange(count), (max(1, min(200, 20_000 // count)), 2, count))
    candidates = (rng.permuted(strata, axis=-1) + rng.uniform(0.25, 0.75, strata.shape)) / count
    centered = candidates - 0.5
    magnitudes = np.abs(centered) - 0.25
    dependence = sum(
        np.vecdot(first[:, 0], second[:, 1]) ** 2
        for first, second in itertools.product((centered, 2 * magnitudes), repeat=2)
    )
    return candidates[np.argmin(dependence)]


def _compute_draws(posteriors: PosteriorBatch, column: int, rows: Array, count: int) -> list[Array]:
    levels = _create_design(count)
    if posteriors.dimensions == 1 or count <= _MAX_CONDITIONALS:
        return posteriors.transform_uniforms(column, rows, levels[..., None])
    # Each value of the first parameter costs an integration, so draws share them.
    stratum = (levels[0] * _MAX_CONDITIONALS).astype(int)
    order = np.argsort(stratum, kind="stable")
    rank = np.empty(count, int)
    rank[order] = np.arange(count) - np.searchsorted(stratum[order], stratum[order])
    second_levels = np.full((rank.max() + 1, _MAX_CONDITIONALS, 1), 0.5)
    second_levels[rank, stratum, 0] = levels[1]
    first_levels = (np.arange(_MAX_CONDITIONALS)[:, None] + 0.5) / _MAX_CONDITIONALS
    first, second = posteriors.transform_uniforms(column, rows, [first_levels, second_levels])
    return [first[stratum], second[rank, stratum]]


def _compute_grid(posteriors: PosteriorBatch, column: int, rows: Array, _: int) -> list[Array]:
    first = _add_uniform_points(posteriors.get_marginal(0).invert_cdf(_GRID_LEVELS[:, None], column, rows))
    second = _add_uniform_points(
        posteriors.compute_conditional_quantiles(column, rows, first, _GRID_LEVELS[:, None, None])
    )
    return [first[:, None], second.swapaxes(0, 1)]


def _add_uniform_points(quantiles: Array) -> Array:
    """Merge `quantiles` [level, …] with evenly spaced points, which resolve the gaps between modes."""
    uniform = np.linspace(quantiles[0], quantiles[-1], 26)[1:-1]
    return np.sort(np.concatenate([quantiles, uniform]), axis=0)
