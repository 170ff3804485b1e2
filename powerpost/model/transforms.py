"""A coordinate u that covers a support, in which power-law tails and infinite edges become straight lines."""

import math
from dataclasses import dataclass

import numpy as np

from powerpost.model.arrays import Array, Columns
from powerpost.model.distribution import Distribution

_MIN_RELATIVE_GAP = 1e-11  # to a finite bound; rounding dominates a smaller gap


def _sinh(u: Array) -> Array:
    """Compute sinh several times faster than NumPy, which is used only where the exponentials cancel."""
    growth = np.exp(u)
    return np.sinh(u, out=np.asarray((growth - 1 / growth) / 2), where=np.abs(u) < 0.01)


@dataclass(frozen=True)
class SupportTransform:
    """sinh on the whole line, log on a half-line and logit on an interval."""

    low: float
    high: float
    centers: tuple[float, ...]  # where the mass lies before any data
    spread: float

    @property
    def _origin(self) -> float:
        # Zero has the finest floats, so it is the origin unless the mass is far from it.
        return self.centers[0] if abs(self.centers[0]) > 100 * self.spread else 0.0

    @property
    def _unit(self) -> float:
        gap = self.high - self.centers[0] if self.low == -math.inf else self.centers[0] - self.low
        return min(max(gap, 1e-100), 1e100)

    def to_constrained(self, u: Array) -> Array:
        if self.low == -math.inf == -self.high:
            return self._origin + self.spread * _sinh(u)
        if self.high == math.inf:
            return self.low + self._unit * np.exp(u)
        if self.low == -math.inf:
            return self.high - self._unit * np.exp(-u)
        width = self.high - self.low
        gap = width / (1 + np.exp(np.abs(u)))
        theta = np.where(u < 0, self.low + gap, self.high - gap)
        if self.low < 0 < self.high:  # the middle may have finer floats than the gaps do
            central = np.abs(u) < 1
            theta[central] = (self.low + self.high) / 2 + width / 2 * np.tanh(u[central] / 2)
        return theta

    def to_unconstrained(self, theta: Array) -> Array:
        if self.low == -math.inf == -self.high:
            return np.arcsinh((theta - self._origin) / self.spread)
        if self.high == math.inf:
            return np.log((theta - self.low) / self._unit)
        if self.low == -math.inf:
            return -np.log((self.high - theta) / self._unit)
        return np.log((theta - self.low) / (self.high - theta))

    def log_jacobian(self, theta: Array) -> Array:
        """Return log dθ/du from the rounded θ, so that it cancels a density's own rounding near a bound."""
        if self.low == -math.inf == -self.high:
            z = (theta - self._origin) / self.spread
            return 0.5 * np.log(1 + z * z) + math.log(self.spread)
        if self.high == math.inf:
            return np.log(theta - self.low)
        if self.low == -math.inf:
            return np.log(self.high - theta)
        return np.log((theta - self.low) / (self.high - self.low) * (self.high - theta))

    @property
    def typical_value(self) -> float:
        """A value near the center, which is never zero, so that it can be a divisor or a scale."""
        return self.centers[0] or min(self.spread, self.high / 2) / 2

    @property
    def infinite_ends(self) -> Array:
        return np.isinf([self.low, self.high])

    def get_unconstrained_bounds(self, reach: float) -> tuple[float, float]:
        """Return the range of u, at most ±`reach`, over which θ stays distinct from the support's bounds."""

        def get_extent(edge: float) -> float:
            if edge == 0 or math.isinf(edge):
                return reach
            width = self._unit if self.infinite_ends.any() else self.high - self.low
            return min(reach, max(6.0, math.log(width / abs(edge) / _MIN_RELATIVE_GAP)))

        return -get_extent(self.low), get_extent(self.high)

    def get_constrained_bounds(self, reach: float) -> Array:
        """Return θ at the ends of `get_unconstrained_bounds`, as [side]."""
        return self.to_constrained(np.array(self.get_unconstrained_bounds(reach)))

    def get_probe_points(self) -> Array:
        """Return 19 values from all over the support, the center first, to check what a prior allows."""
        steps = np.array([0, 0.3, 0.7, 1.2, 2, 3, 4.5, 7, 12, 25])
        return self.to_constrained(
            np.clip(np.concatenate([steps, -steps[1:]]), *self.get_unconstrained_bounds(25))
        )


@np.errstate(all="ignore")
def create_transform(distribution: Distribution, values: Columns) -> SupportTransform:
    """Create the coordinate for integrating over a continuous distribution."""
    low, high = distribution.get_support(values)
    evaluated = [(each.family, each.evaluate_arguments(values)) for each in distribution.components]
    centers = tuple(float(np.mean(family.compute_center(*arguments))) for family, arguments in evaluated)
    spread = max(float(np.max(np.abs(family.compute_spread(*arguments)))) for family, arguments in evaluated)
    return SupportTransform(float(np.min(low)), float(np.max(high)), centers, spread)
