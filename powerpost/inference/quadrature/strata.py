"""Partitions of a data set into strata, each of which gives a coreset one point."""

import math

import numpy as np

from powerpost.inference.quadrature.hints import ModeHints
from powerpost.model.arrays import OBSERVED, Array, Columns
from powerpost.model.model import Model

TINY_COUNT, SMALL_COUNT, LARGE_COUNT = 24, 64, 384
# By the total, the counts along each of one, two or three columns.
_STRATUM_COUNTS: dict[int, list[tuple[int, ...]]] = {
    TINY_COUNT: [(24,)],
    SMALL_COUNT: [(64,), (8, 8), (4, 4, 4)],
    LARGE_COUNT: [(384,), (32, 12), (8, 8, 6)],
}
_ISOLATED_POINT_COUNT = 128


def split_by_value(data: Columns, count: int) -> list[Array]:
    """Return the indices of `count` strata of similar rows."""
    return _split_into_strata(list(data.values()), _STRATUM_COUNTS[count][min(len(data), 3) - 1])


@np.errstate(all="ignore")
def split_by_sensitivity(model: Model, data: Columns, hints: dict[int, ModeHints], row: int) -> list[Array]:
    """Return `LARGE_COUNT` strata that isolate the points whose terms vary most in the windows of `row`."""
    variation: Array = 0
    trend: Array = 0
    for index, parameter_hints in hints.items():
        transform = model.parameters[index].transform
        low, high = np.nan_to_num(transform.to_unconstrained(parameter_hints.window[:, row]).clip(-5, 5))
        values = np.append(
            transform.to_constrained(np.linspace(low, high, 3)), parameter_hints.knots[:3, row]
        )
        points = ([value, *parameter_hints.reference[:, row]] for value in values[~np.isnan(values)])
        terms = [
            model.compute_log_likelihood(point[: len(model.keys)][:: 1 - 2 * index], data) for point in points
        ]
        variation = variation + np.nan_to_num(np.ptp(terms, axis=0))
        trend = trend + np.nan_to_num(terms[2] - terms[0])
    order = np.argsort(-variation)
    isolated, rest = order[:_ISOLATED_POINT_COUNT], order[_ISOLATED_POINT_COUNT:]
    strata = _split_into_strata([data[OBSERVED][rest], trend[rest]], (32, 8))
    return [*isolated[:, None], *(rest[stratum] for stratum in strata)]


def _split_into_strata(columns: list[Array], stratum_counts: tuple[int, ...]) -> list[Array]:
    """Return each stratum's indices: split by the covariates, then by the observations in `columns[0]`."""
    strata = [np.arange(len(columns[0]))]
    for column, part_count in zip(columns[: len(stratum_counts)][::-1], stratum_counts, strict=True):
        # Strata narrow at both ends, where outliers affect the likelihood most.
        steps = np.arange(1, part_count) / part_count
        fraction, min_size = (
            steps**3 * (10 - 15 * steps + 6 * steps**2),
            math.prod(stratum_counts) // len(strata),
        )
        strata = [
            piece
            for stratum in strata
            for piece in np.split(
                stratum[np.argsort(column[stratum])],
                ((len(stratum) - min_size) * fraction).astype(int)
                + min_size // part_count * np.arange(1, part_count),
            )
        ]
    return strata
