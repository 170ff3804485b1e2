"""The moments of weighted draws, and Monte Carlo errors measured from independent replicates."""

import functools
import math
from typing import NamedTuple

import numpy as np

from powerpost.inference.draws.sample import MEDIAN_WINDOW, resample_indices
from powerpost.inference.smc.base_points import REPLICATE_COUNT
from powerpost.inference.threads import map_in_threads
from powerpost.model.arrays import Array, split_range
from powerpost.model.distribution import Component
from powerpost.model.expression import collect_names, is_affine
from powerpost.model.model import Model
from powerpost.model.parameter import Parameter

_STANDARD_ERRORS_PER_TOLERANCE = 3.5
MAX_JITTER = 0.02  # in sd: the change of a median's error between neighboring stages
MAX_MEDIAN_ERROR = MAX_JITTER / _STANDARD_ERRORS_PER_TOLERANCE / math.sqrt(2)  # suits independent errors
_MAX_SMALL_MODEL_SIZE = 12
_RAMP_WINDOW = MEDIAN_WINDOW / 2  # a plain average over these levels is about as noisy as the smoothed median
_QUANTILE_SAMPLE_SIZE = 2048
_CHUNK_CELL_COUNT = 49_152
_MIN_HEAVY_KURTOSIS = 12
_MIN_TAIL_INDICES = (1.25, 2.35)  # for a mean and for an sd: 1 and 2, plus the estimator's error
_MIN_TAIL_SAMPLE_SIZE = 30
_MAX_STANDARD_SCORE = 1e70
_LIGHT_TAILED_FAMILIES = ("normal", "halfnormal", "laplace", "uniform", "triangular")


class Tolerances(NamedTuple):
    """The largest standard errors that meet the documented accuracy."""

    moment: float  # in sd
    log_evidence: float
    probability: float  # at each end of the 95% interval

    @classmethod
    def from_parameter_count(cls, count: int) -> Tolerances:
        limits = (0.05, 0.2, 0.01) if count <= _MAX_SMALL_MODEL_SIZE else (0.1, 0.4, 0.01)
        return cls(*(limit / _STANDARD_ERRORS_PER_TOLERANCE for limit in limits))


class Assessment(NamedTuple):
    """Arrays end in [variable]. An error is a multiple of its tolerance, unless stated otherwise."""

    moments: Array  # [2]: the mean and the sd, NaN where the tail is too heavy for them to exist
    moment_errors: Array  # [2]
    interval_errors: Array
    median_deviations: Array  # [replicate]: the parts of the median's error, in sd; see `get_jitter_discount`
    is_heavy_tailed: Array

    @property
    def median_errors(self) -> Array:
        """The standard errors of the medians, in sd."""
        return compute_standard_error(self.median_deviations.T)

    @property
    def errors(self) -> Array:
        return np.maximum(self.interval_errors, self.moment_errors.max(axis=0))

    @property
    def required_errors(self) -> Array:
        """The errors without those of heavy-tailed moments, which `get_reliable_moments` withholds."""
        return np.where(self.is_heavy_tailed, self.interval_errors, self.errors)

    def compute_jitter(self, neighbor: Assessment) -> Array:
        """Return a bound, in sd, on the difference between each median's error here and in `neighbor`."""
        differences = self.median_deviations - neighbor.median_deviations
        return _STANDARD_ERRORS_PER_TOLERANCE * compute_standard_error(differences.T)

    def get_reliable_moments(self) -> Array:
        return np.where(np.logical_or.accumulate(self.moment_errors > 1), np.nan, self.moments)


def get_jitter_discount(variable_count: int) -> float:
    """Return the factor by which estimated jitter is always divided, and once more before a fit is refused.

    Jitter is judged by the largest estimate. Among many variables, that overstates the true one by about 1.4.
    """
    return 1.18 if variable_count > _MAX_SMALL_MODEL_SIZE else 1


def sum_replicates(values: Array) -> Array:
    return values.reshape(REPLICATE_COUNT, -1).sum(axis=1)


def compute_standard_error(replicate_sums: Array) -> Array:
    """Return the standard error of the total of `replicate_sums` [..., replicate]."""
    deviations = replicate_sums - replicate_sums.sum(axis=-1, keepdims=True) / REPLICATE_COUNT
    return np.sqrt(np.vecdot(deviations, deviations) * (REPLICATE_COUNT / (REPLICATE_COUNT - 1)))


def list_known_tail_indices(model: Model) -> Array:
    """Return each variable's α in P(distance > x) ∝ x^−α where the model implies it, and otherwise NaN."""

    def is_light_tailed(component: Component) -> bool:
        """Return whether every moment exists, provided that the parents' moments do."""
        name = component.name.removeprefix("truncated ")
        arguments = {key: node for key, node in component.arguments_by_name.items() if collect_names(node)}
        if name == "beta":
            return True
        if name in ("lognormal", "weibull", "gamma", "exponential"):
            return not arguments
        return name in _LIGHT_TAILED_FAMILIES and all(
            is_affine(each, model.keys) for each in arguments.values()
        )

    @functools.cache
    def has_light_tails(parameter: Parameter) -> bool:
        return all(map(is_light_tailed, parameter.prior.components)) and all(
            map(has_light_tails, parameter.parents)
        )

    light_keys = {each.key for each in model.parameters if has_light_tails(each)}
    return np.array(
        [
            np.inf
            if key in light_keys or np.isfinite(support).all()
            else 0
            if key in model.pole_keys
            else np.nan
            for key, support in model.supports.items()
        ]
    )


def _estimate_tail_index(distances: Array, weights: Array) -> float:
    """Return the log-log slope of the survival function, at the farthest distance that is well sampled.

    Importance draws reach far beyond the posterior's own quantiles, where the slope is near its limit.
    """
    count = len(weights) // 8
    farthest = np.argpartition(distances, -count)[-count:]
    farthest = farthest[np.argsort(-distances[farthest])]
    distances, weights = distances[farthest], weights[farthest]
    masses = np.cumsum(weights)
    is_sampled = masses**2 > _MIN_TAIL_SAMPLE_SIZE * np.cumsum(weights**2) + 1e-80
    if not is_sampled.any():
        return math.inf  # the moments' own errors decide
    outer = np.argmax(is_sampled)
    inner = np.searchsorted(masses[:-1], max(15 * masses[outer], min(1000 * masses[outer], 0.003)))
    if distances[outer] >= _MAX_STANDARD_SCORE:
        return 0
    slope = np.log(masses[inner] / masses[outer]) / np.log(distances[outer] / distances[inner])
    return float(np.nan_to_num(slope, nan=np.inf))


def assess_draws(
    values: Array, weights: Array, known_tail_indices: Array, tolerances: Tolerances
) -> Assessment:
    """Assess `values` [variable, draw] with normalized `weights`."""
    resampled = resample_indices(weights, _QUANTILE_SAMPLE_SIZE)
    height = max(1, _CHUNK_CELL_COUNT // len(weights))
    chunks = map_in_threads(
        lambda rows: _assess_chunk(values[rows], weights, resampled, known_tail_indices[rows], tolerances),
        split_range(len(values), height),
    )
    result = Assessment(*(np.concatenate(arrays, axis=-1) for arrays in zip(*chunks, strict=True)))
    return result._replace(median_deviations=result.median_deviations / get_jitter_discount(len(values)))


@np.errstate(all="ignore")
def _assess_chunk(
    values: Array, weights: Array, resampled: Array, known_tail_indices: Array, tolerances: Tolerances
) -> Assessment:
    ranks = (
        np.array([0.025, 0.5 - _RAMP_WINDOW, 0.5, 0.5 + _RAMP_WINDOW, 0.975]) * _QUANTILE_SAMPLE_SIZE
    ).astype(int)
    low, below, median, above, high = np.sort(values[:, resampled])[:, ranks].T
    blocks = weights.reshape(REPLICATE_COUNT, -1)
    block_masses = blocks.sum(axis=1)

    def estimate_mean(statistic: Array) -> tuple[Array, Array]:
        """Return the mean [variable], and each replicate's part of its error [variable, replicate]."""
        sums = np.vecdot(statistic.reshape(len(statistic), REPLICATE_COUNT, -1), blocks)
        mean = sums.sum(axis=1)
        return mean, sums - mean[:, None] * block_masses

    width = np.where(high > low, (high - low) / 3.92, 1)
    standardized = ((values - median[:, None]) / width[:, None]).clip(
        -_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE
    )
    mean, mean_deviations = estimate_mean(standardized)
    squares = (standardized - mean[:, None]) ** 2
    variance, variance_deviations = estimate_mean(squares)
    tail_indices = known_tail_indices.copy()
    for index in np.flatnonzero(np.isnan(tail_indices)):
        tail_indices[index] = _estimate_tail_index(np.abs(standardized[index]), weights)
    exists = tail_indices > np.array(_MIN_TAIL_INDICES)[:, None]
    unit = np.where(exists[1] & (variance > 0), np.sqrt(variance), 1)
    # Like the reported median, this averages over a range of levels.
    window = np.maximum((above - below) / width, 1e-300)[:, None]
    ramp = (standardized / window).clip(-0.5, 0.5)
    ramp_deviations, *deviations = (
        estimate_mean(each)[1] for each in (ramp, values <= low[:, None], values <= high[:, None])
    )
    median_deviations = ramp_deviations * np.minimum(window / (2 * _RAMP_WINDOW * unit[:, None]), 3)
    kurtosis = (squares * squares) @ weights / variance**2
    mean_error, variance_error, *end_errors = compute_standard_error(
        np.array([mean_deviations, variance_deviations, *deviations])
    )
    # Where rare draws carry the variance, the replicates' scatter usually understates its error.
    variance_error *= np.where(kurtosis > 2 * _MIN_HEAVY_KURTOSIS, 2, 1)
    return Assessment(
        np.where(exists, [median + width * mean, width * np.sqrt(variance)], np.nan),
        np.where(exists, [mean_error / unit, variance_error / (2 * unit**2)], 0) / tolerances.moment,
        np.maximum(*end_errors) / tolerances.probability,
        median_deviations.T,
        kurtosis > _MIN_HEAVY_KURTOSIS,
    )
