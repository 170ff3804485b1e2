"""Raise one factor of the posterior to a power, by Pareto-smoothed importance sampling."""

import math
from functools import cached_property

import numpy as np

from powerpost import limits
from powerpost.inference.draws.pareto import fit_pareto
from powerpost.inference.draws.sample import compute_effective_size
from powerpost.model.arrays import Array, bisect_boundary

_MAX_PARETO_SHAPE = 0.7
_MIN_EFFECTIVE_SIZE = 50
_SENSITIVITY_POWERS = (0.99, 1.01)


class PowerScaling:
    def __init__(self, log_density: Array) -> None:
        """Take the log of the factor, the likelihood or the prior, at each draw as [draw]."""
        self.log_density = log_density
        self._order = np.argsort(log_density)
        self._tail_size = int(min(len(log_density) / 5, 3 * math.sqrt(len(log_density))))

    def compute_weights(self, power: float) -> tuple[Array, float]:
        """Return the [draw] weights for `power`, and the Pareto shape of their tail."""
        order = self._order if power > 1 else self._order[::-1]
        weights = np.exp((power - 1) * (self.log_density - self.log_density[order[-1]]))
        tail, cutoff = order[-self._tail_size :], weights[order[-self._tail_size - 1]]
        with np.errstate(all="ignore"):
            shape, scale = fit_pareto(weights[tail] - cutoff)
        if np.isfinite(shape):
            levels = (np.arange(len(tail)) + 0.5) / len(tail)
            weights[tail] = np.minimum(cutoff + scale * np.expm1(-shape * np.log1p(-levels)) / shape, 1)
        else:  # ties: either the weights are nearly constant, or most of them underflow
            shape = -math.inf if compute_effective_size(weights / weights.sum()) > len(tail) else math.inf
        return weights / weights.sum(), shape

    @cached_property
    def power_bounds(self) -> tuple[float, float]:
        """The range around 1 in which the weights are reliable, rounded inwards."""
        return self._find_bound(np.linspace(1, 0, 21)), self._find_bound(np.geomspace(1, limits.POWER, 61))

    def _find_bound(self, powers: Array) -> float:
        """Return the last supported power along `powers`, which start at 1."""
        index = next((index for index, power in enumerate(powers) if not self._is_supported(power)), None)
        if index is None:
            return float(powers[-1])
        inside, outside = bisect_boundary(self._is_supported, powers[index - 1], powers[index], 16)
        digits = 1 - math.floor(math.log10(min(abs(outside - 1), inside)))
        scaled = (math.ceil if inside < 1 else math.floor)(inside * 10.0**digits)
        return float(round(scaled / 10.0**digits, digits))

    def _is_supported(self, power: float) -> bool:
        return not self.describe_failure(*self.compute_weights(power))

    def describe_failure(self, weights: Array, shape: float) -> str:
        """Return why the result of `compute_weights` is unreliable, or "" if it is not."""
        # Under 2,000 draws, estimates converge only for a lighter tail.
        if shape > (max_shape := min(round(1 - 1 / math.log10(len(weights)), 2), _MAX_PARETO_SHAPE)):
            return f"the weights' Pareto shape is {shape:.2f}, and the maximum is {max_shape}"
        if (size := compute_effective_size(weights)) < _MIN_EFFECTIVE_SIZE:
            return f"the effective sample size is {int(size)}, and the minimum is {_MIN_EFFECTIVE_SIZE}"
        return ""

    @cached_property
    def _sensitivity_weights(self) -> list[Array]:
        return [self.compute_weights(power)[0] for power in _SENSITIVITY_POWERS]

    def compute_sensitivity(self, values: Array) -> float:
        """Return priorsense's diagnostic for a variable with `values` ([draw]).

        It is the rate at which the variable's distribution changes with log2 of the power, at power 1.
        """
        order = np.argsort(values)
        gaps = np.diff(values[order])
        if not gaps.any():
            return 0
        rates = [
            max(_compute_distance(gaps, weights[order]), _compute_distance(gaps[::-1], weights[order[::-1]]))
            / abs(math.log2(power))
            for power, weights in zip(_SENSITIVITY_POWERS, self._sensitivity_weights, strict=True)
        ]
        return sum(rates) / len(rates)


def _compute_distance(gaps: Array, weights: Array) -> float:
    """Return the cumulative Jensen-Shannon distance between sorted draws with and without `weights`."""
    plain, weighted = np.arange(1, len(weights)) / len(weights), np.maximum(np.cumsum(weights)[:-1], 1e-300)
    middle = (plain + weighted) / 2
    divergence = gaps @ (plain * np.log2(plain / middle) + weighted * np.log2(weighted / middle))
    return math.sqrt(max(divergence, 0) / (2 * gaps @ middle))
