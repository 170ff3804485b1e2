"""The posterior predictive density of a model without covariates."""

from typing import Protocol, runtime_checkable

import numpy as np
lazy import scipy.ndimage

from powerpost.inference.protocols import Posterior, WeightedDraws
from powerpost.model.arrays import Array, select_rows
from powerpost.model.model import Model
from powerpost.stats.predictive.draws import bind_draws, iterate_subsamples, require_exhausted, split_indices

_TOLERANCE = 0.005  # of the peak, between one set of draws and the next
_SAMPLER_TOLERANCE = 0.05  # of the peak, between two halves of a sampler's draws
_MAX_DIRECT_DRAW_COUNT = 20_000  # beyond this, an evidence ratio is faster
_SMOOTHING_CELL_COUNT = 256


@runtime_checkable
class _HasPredictiveDensity(Protocol):
    def compute_predictive_density(self, step: int, x: Array) -> Array | None:
        """Return the density at `x` [point] as a ratio of evidences, which needs no draws."""


@np.errstate(all="ignore")
def compute_predictive_density(
    model: Model, posterior: Posterior, step: int, x: Array, cell_width: int = 1
) -> Array:
    """Return the likelihood at ascending `x` [point], averaged over the posterior.

    For counts, it is the mean probability of the `cell_width` integers centered on each of `x`.
    """
    previous = np.nan
    for draws in iterate_subsamples(model, posterior, step):
        density = _average_density(model, draws, x, cell_width)
        if np.abs(density - previous).max() < _TOLERANCE * density.max():
            return density
        previous = density
        if len(draws.weights) > _MAX_DIRECT_DRAW_COUNT and isinstance(posterior, _HasPredictiveDensity):
            # The posterior is so much wider than the noise that the gaps between draws show.
            ratio = posterior.compute_predictive_density(step, np.round(x) if cell_width > 1 else x)
            if ratio is not None:
                return ratio
    require_exhausted(posterior, step, draws, "the predictive density")
    if model.likelihood.discrete or len(draws.weights) == 1:
        return density
    first, second = (_average_density(model, half, x, 1) for half in _split_draws(draws))
    return density if _is_consistent(first, second) else _smooth_density(model, draws, x)


def _split_draws(draws: WeightedDraws) -> list[WeightedDraws]:
    """Split `draws` into two random halves, each with weights that sum to 1."""
    halves = np.array_split(np.random.default_rng(0).permutation(len(draws.weights)), 2)
    return [
        WeightedDraws(select_rows(draws.values, rows), draws.weights[rows] / draws.weights[rows].sum())
        for rows in halves
    ]


def _is_consistent(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).max() < _SAMPLER_TOLERANCE * np.maximum(first, second).max())


def _average_density(model: Model, draws: WeightedDraws, x: Array, cell_width: int) -> Array:
    values, likelihood = bind_draws(model, draws.values, {}), model.likelihood
    chunks = split_indices(len(x), len(draws.weights))
    densities = (likelihood.compute_cell_density(x[rows, None], values, cell_width) for rows in chunks)
    return np.concatenate([density @ draws.weights for density in densities])


def _smooth_density(model: Model, draws: WeightedDraws, x: Array) -> Array:
    """Return the density at `x`, blurred by the narrowest Gaussian at which two halves of `draws` agree."""
    edges = np.linspace(x[0], x[-1], _SMOOTHING_CELL_COUNT + 1)
    halves = []
    for half in _split_draws(draws):
        values = bind_draws(model, half.values, {})
        cdf = [
            np.nan_to_num(model.likelihood.compute_cdf(edge, values)).ravel() @ half.weights for edge in edges
        ]
        halves.append(np.diff(cdf) / np.diff(edges))
    for bandwidth in np.geomspace(1, _SMOOTHING_CELL_COUNT, 33):
        first, second = scipy.ndimage.gaussian_filter1d(halves, bandwidth)
        if _is_consistent(first, second):
            break
    return np.interp(x, (edges[1:] + edges[:-1]) / 2, (first + second) / 2)
