"""Many simulated data sets at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from powerpost.errors import create_input_error
from powerpost.inference.quadrature.coreset import compress_data
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model.arrays import OBSERVED, Array, Columns, select_rows, split_range
from powerpost.model.model import Model
from powerpost.stats.distribution_nodes import compute_distribution_nodes
from powerpost.stats.process import DataGeneratingProcess

_POINTS_PER_BATCH = 2_000_000
_SAMPLES_PER_BATCH = 500
_UNCOMPRESSED_POINTS_PER_BATCH = 2000
_MAX_OUTCOME_COUNT = 200


class PrefixBatch(NamedTuple):
    """A row for each sample and size, sizes fastest."""

    data: WeightedDataBatch
    null_log_likelihood: Array  # [row]


def simulate_replicates(
    model: Model, process: DataGeneratingProcess, seed: int, size: int, count: int
) -> Iterator[Columns]:
    """Yield `count` data sets in batches, whose columns are [sample, point]."""
    batch_size = int(np.clip(_POINTS_PER_BATCH // size, 1, _SAMPLES_PER_BATCH))
    for start in range(0, count, batch_size):
        data = process.sample_data((seed, start + 1), (min(batch_size, count - start), size))
        _validate_replicates(model, data)
        yield data


def has_few_outcomes(process: DataGeneratingProcess) -> bool:
    """Return whether counts of each outcome can be drawn directly, at a cost that does not grow with n."""
    if not process.distribution.discrete or process.covariates:
        return False
    return len(compute_distribution_nodes(process.distribution, {})[0]) <= _MAX_OUTCOME_COUNT


def summarize_prefixes(model: Model, data: Columns, sizes: Array, powers: Array, null: Array) -> PrefixBatch:
    """Compress one data set's prefixes for `powers` [power, size]."""
    # A coreset is accurate only near the posterior, so the null needs the exact rows.
    exact = _attach_null(WeightedDataBatch.from_data(model, data, sizes), null)
    return exact._replace(data=compress_data(model, data, sizes, powers))


def _attach_null(data: WeightedDataBatch, null: Array) -> PrefixBatch:
    return PrefixBatch(data, data.compute_log_likelihood(np.arange(len(data)), null))


def simulate_prefix_batches(
    model: Model,
    process: DataGeneratingProcess,
    seed: int,
    count: int,
    sizes: Array,
    powers: Array,
    null: Array,
) -> Iterator[PrefixBatch]:
    """Yield `count` data sets that grow through the whole, ascending `sizes`, in batches."""
    if has_few_outcomes(process):
        outcomes, _, probabilities = compute_distribution_nodes(process.distribution, {})
        _validate_replicates(model, {OBSERVED: outcomes[probabilities > 1e-12]})
        rng, increments = np.random.default_rng((seed, 1)), np.diff(sizes, prepend=0).astype(int)
        for start in range(0, count, _SAMPLES_PER_BATCH):
            shape = (min(_SAMPLES_PER_BATCH, count - start), len(sizes))
            counts = rng.multinomial(increments, probabilities / probabilities.sum(), shape).cumsum(axis=1)
            yield _attach_null(
                WeightedDataBatch.from_weights(model, {OBSERVED: outcomes}, 1.0 * counts), null
            )
        return
    batch_size = _UNCOMPRESSED_POINTS_PER_BATCH // int(sizes[-1])
    for data in simulate_replicates(model, process, seed, int(sizes[-1]), count):
        if (batch := WeightedDataBatch.from_data(model, data, sizes)).weights is not None:
            yield _attach_null(batch, null)  # it has sufficient statistics
            continue
        for span in split_range(len(data[OBSERVED]), max(batch_size, 1)):
            if batch_size > 1:
                yield _attach_null(WeightedDataBatch.from_data(model, select_rows(data, span), sizes), null)
            else:
                yield summarize_prefixes(model, select_rows(data, span.start), sizes, powers, null)


def _validate_replicates(model: Model, data: Columns) -> None:
    model.validate_data(
        {key: column.ravel() for key, column in data.items()},
        lambda _, message: create_input_error(
            f"in a replicate, {message}; change this or the likelihood", "data", "simulate"
        ),
    )
