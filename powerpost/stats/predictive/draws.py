"""Posterior draws in the shapes and sizes that predictive quantities need."""

from collections.abc import Iterator

import numpy as np

from powerpost.errors import create_input_error
from powerpost.inference.draws.sample import resample_indices
from powerpost.inference.protocols import Posterior, WeightedDraws, is_sampled
from powerpost.model.arrays import Array, Columns
from powerpost.model.model import Model

_DRAW_COUNTS = (100, 400, 1600, 6400, 25_600, 102_400, 409_600)
_MIN_SUBSAMPLE_COUNT = 400
_CHUNK_SIZE = 1 << 17  # draws × points


def iterate_draws(
    posterior: Posterior, step: int, min_count: int = 0, factor: float = 1
) -> Iterator[WeightedDraws]:
    """Yield ever larger sets of weighted draws, until the backend has no more. `factor` scales them."""
    previous_count = 0
    for count in (count for count in _DRAW_COUNTS if count >= min_count):
        draws = posterior.get_weighted_draws(step, round(factor * count))
        if len(draws.weights) <= previous_count:
            return
        previous_count = len(draws.weights)
        yield draws


def iterate_subsamples(
    model: Model, posterior: Posterior, step: int, min_count: int = 0
) -> Iterator[WeightedDraws]:
    """Yield what `iterate_draws` does, preceded by ever larger subsamples if the backend is a sampler."""
    for draws in iterate_draws(posterior, step, min_count):
        for count in _DRAW_COUNTS if is_sampled(posterior, step) else ():
            if max(min_count, _MIN_SUBSAMPLE_COUNT) <= count <= len(draws.weights) / 2:
                yield WeightedDraws(resample_draws(model, posterior, step, count), np.full(count, 1 / count))
        yield draws


def resample_draws(model: Model, posterior: Posterior, step: int, count: int) -> Columns:
    """Return `count` equally weighted draws with the step's own dependence between parameters."""
    if not is_sampled(posterior, step):
        return posterior.get_draws(step, count)
    values, weights = posterior.get_weighted_draws(step, count)
    indices = resample_indices(weights, count)
    return {key: values[key][indices] for key in model.keys}


def require_exhausted(posterior: Posterior, step: int, draws: WeightedDraws, subject: str) -> None:
    """Raise unless `draws` are a point mass or a sampler's, whose backend has bounded their error."""
    if len(draws.weights) > 1 and not is_sampled(posterior, step):
        message = f"{subject} does not converge to 1% on {len(draws.weights):,} posterior draws"
        raise create_input_error(f"{message}; use a narrower prior, or start from more data", "model")


def bind_draws(model: Model, draws: Columns, covariates: Columns) -> Columns:
    """Bind `draws` [draw] and `covariates` [point], so that expressions broadcast to [point, draw]."""
    return model.bind_values(
        [draws[key][None, :] for key in model.keys],
        {key: column[:, None] for key, column in covariates.items()},
    )


def count_rows(columns: Columns) -> int:
    return max(map(len, columns.values()), default=1)


def split_indices(point_count: int, draw_count: int, chunk_size: int = _CHUNK_SIZE) -> list[Array]:
    """Split the indices of `point_count` points into chunks that bound the memory of [point, draw] arrays."""
    return np.array_split(
        np.arange(point_count), min(point_count, point_count * draw_count // chunk_size + 1)
    )
