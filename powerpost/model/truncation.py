"""A family restricted to an interval, which includes its ends."""

from typing import Any

import numpy as np

from powerpost.model.arrays import Array
from powerpost.model.family import BOUND, Family

_MIN_LOG_MASS = -600  # below this, the base family's quantile function underflows


class Truncated(Family):
    """The arguments are those of `base`, then the lower and the upper bound. The center is the median."""

    def __init__(self, base: Family) -> None:
        self.base = base
        self.arguments = {**base.arguments, "lower bound": BOUND, "upper bound": BOUND}
        self.bounds = (*base.bounds, "lower bound", "upper bound")
        self.locations, self.corners = base.locations, base.corners
        self.discrete, self.spiky = base.discrete, base.spiky

    def _get_exclusive_bound(self, low: Array) -> Array:
        return np.ceil(low) - 1 if self.discrete else low

    @np.errstate(all="ignore")
    def _compute_log_mass(self, low: Array, high: Array, arguments: list[Array]) -> Array:
        """Return log P(`low` < X ≤ `high`) under the base family, from whichever tail is smaller."""
        if np.all(high == np.inf):
            return self.base.compute_cdf(low, *arguments, upper=True, log=True)
        below_high = self.base.compute_cdf(high, *arguments, log=True)
        if np.all(low == -np.inf):
            return below_high
        above_low, above_high = (
            self.base.compute_cdf(end, *arguments, upper=True, log=True) for end in (low, high)
        )
        is_lower = below_high < above_low
        larger = np.where(is_lower, below_high, above_low)
        smaller = np.where(is_lower, self.base.compute_cdf(low, *arguments, log=True), above_high)
        return larger + np.log(-np.expm1(np.fmin(smaller - larger, 0)))

    def compute_log_normalizer(self, *arguments: Any) -> Array:
        *base_arguments, low, high = arguments
        return self._compute_log_mass(self._get_exclusive_bound(low), high, base_arguments)

    @np.errstate(all="ignore")
    def compute_log_density(self, x: Array, *arguments: Any, **_: Any) -> Array:
        low, high = self.get_support(*arguments)
        log_mass = self.compute_log_normalizer(*arguments)
        log_density = self.base.compute_log_density(x, *arguments[:-2]) - log_mass
        is_valid = (low <= x) & (x <= high) & (log_mass > -np.inf) & ~np.isnan(log_density)
        return np.where(is_valid, log_density, -np.inf)

    def get_support(self, *arguments: Any, **_: Any) -> tuple[Array, Array]:
        *base_arguments, low, high = arguments
        base_low, base_high = self.base.get_support(*base_arguments)
        if self.discrete:
            low, high = np.ceil(low), np.floor(high)
        return np.maximum(low, base_low), np.minimum(high, base_high)

    def compute_center(self, *arguments: Any, **_: Any) -> Array:
        return self.compute_quantile(0.5, *arguments)

    def compute_spread(self, *arguments: Any, **_: Any) -> Array:
        return self.compute_quantile(0.84, *arguments) / 2 - self.compute_quantile(0.16, *arguments) / 2

    def compute_tail(self, x: Array, *arguments: Any, **options: Any) -> Array:
        *base_arguments, low, high = arguments
        start, end = (x, high) if options["upper"] else (self._get_exclusive_bound(low), x)
        log_mass = self._compute_log_mass(start, end, base_arguments)
        return np.exp(np.minimum(log_mass - self.compute_log_normalizer(*arguments), 0))

    def invert_tail(self, probability: Array, *arguments: Any, **options: Any) -> Array:
        *base_arguments, low, high = arguments
        log_mass = self.compute_log_normalizer(*arguments)
        if self.discrete or np.any((log_mass < _MIN_LOG_MASS) & (log_mass > -np.inf)):
            return super().invert_tail(probability, *arguments, **options)
        below, above = (1 - probability, probability) if options["upper"] else (probability, 1 - probability)
        below = self.base.compute_cdf(low, *base_arguments) + below * np.exp(log_mass)
        above = self.base.compute_cdf(high, *base_arguments, upper=True) + above * np.exp(log_mass)
        return np.where(
            below < above,
            self.base.compute_quantile(below, *base_arguments),
            self.base.compute_quantile(above, *base_arguments, upper=True),
        )
