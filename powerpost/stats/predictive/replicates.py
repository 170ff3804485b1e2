"""Data sets replicated from the posterior predictive, and the statistics that check a model against them."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from powerpost.errors import create_input_error
from powerpost.model.arrays import Array, Columns, select_rows
from powerpost.model.model import Model
from powerpost.stats.predictive.draws import bind_draws, split_indices


def _compute_scores(y: Array) -> Array:
    return (y - y.mean(axis=0)) / y.std(axis=0)


def _compute_autocorrelation(y: Array) -> Array:
    scores = _compute_scores(y)
    return (scores[1:] * scores[:-1]).sum(axis=0) / len(y)


def _compute_variance(y: Array) -> Array:
    return np.square(y - y.mean(axis=0)).sum(axis=0) / (len(y) - 1)


# Each maps [row, replicate] to [replicate].
STATISTICS: Mapping[str, Callable[[Array], Array]] = {
    "min": lambda y: y.min(axis=0),
    "max": lambda y: y.max(axis=0),
    "mean": lambda y: y.mean(axis=0),
    "median": lambda y: np.median(y, axis=0),
    "sd": lambda y: np.sqrt(_compute_variance(y)),
    "variance": _compute_variance,
    "range": lambda y: np.ptp(y, axis=0),
    "iqr": lambda y: np.ptp(np.quantile(y, [0.25, 0.75], axis=0), axis=0),
    "skewness": lambda y: (_compute_scores(y) ** 3).mean(axis=0),
    "kurtosis": lambda y: (_compute_scores(y) ** 4).mean(axis=0),
    "sum": lambda y: y.sum(axis=0),
    "zeros": lambda y: (y == 0).sum(axis=0),
    "switches": lambda y: (y[1:] != y[:-1]).sum(axis=0),
    "autocorrelation": _compute_autocorrelation,
}


def sample_replicates(
    model: Model, draws: Columns, draw_count: int, covariates: Columns, row_count: int
) -> Iterator[Array]:
    """Yield one data set for each of `draws` [draw] at `covariates` [row], in chunks of [row, draw].

    The seeds are fixed, so replicates change smoothly with the draws.
    """
    for seed, indices in enumerate(split_indices(draw_count, row_count)):
        try:
            with np.errstate(all="ignore"):
                values = bind_draws(model, select_rows(draws, indices), covariates)
                chunk = model.likelihood.draw_sample(
                    np.random.default_rng(seed), (row_count, len(indices)), values
                )
        except ValueError as error:
            message = f"new data cannot be simulated, as the posterior allows extreme arguments ({error})"
            raise create_input_error(
                f"{message}; use a narrower prior, or start from more data", "model"
            ) from None
        yield chunk
