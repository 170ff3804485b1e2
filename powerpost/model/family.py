"""The interface of a family of distributions. Each file under `families/` implements it."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from powerpost.model.arrays import Array
from powerpost.model.prefix_sums import PrefixSums


class Domain(NamedTuple):
    description: str
    low: float = -math.inf
    high: float = math.inf
    is_integer: bool = False


REAL = Domain("a number")
BOUND = Domain("a number or infinite")
POSITIVE = Domain("positive", 0)
PROBABILITY = Domain("between 0 and 1", 0, 1)
COUNT = Domain("a whole number", 0, is_integer=True)

LOCATION_SYNONYMS = {"mean": "loc", "mu": "loc", "location": "loc", "sd": "scale", "sigma": "scale"}
PROBABILITY_SYNONYMS = {"prob": "p", "probability": "p", "theta": "p"}


class Family:
    """Methods take the arguments by position, as arrays that broadcast against each other."""

    arguments: Mapping[str, Domain]
    synonyms: Mapping[str, str] = {}
    reciprocals: Mapping[str, str] = {}  # keywords that give one over an argument
    locations: tuple[str, ...] = ()  # the arguments that are in the data's units
    bounds: tuple[str, ...] = ()  # the arguments that are the support's ends
    corners: tuple[str, ...] = ()  # the arguments at which the density is not differentiable
    discrete: bool = False
    open_support: bool = False  # the density is 0 or infinite at the support's ends
    spiky: bool = False  # a likelihood may peak wherever a location equals an observation
    kinked: bool = False  # the log density is linear in |x − loc|
    quadratic: bool = False  # the log density is a quadratic in x − loc

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def compute_log_density(self, x: Array, *arguments: Any, **_: Any) -> Array:
        """Return the log density. It need hold only inside the support, unless the family has `bounds`."""
        raise NotImplementedError

    def draw_sample(
        self, rng: np.random.Generator, size: tuple[int, ...], *arguments: Any, **_: Any
    ) -> Array:
        return self.compute_quantile(rng.random(size), *arguments)

    def compute_center(self, *arguments: Any, **_: Any) -> Array:
        """Return the mean if it always exists, or else a typical value. A regression draws this line."""
        raise NotImplementedError

    def compute_spread(self, *arguments: Any, **_: Any) -> Array:
        """Return an approximate width. Only a family on the whole real line overrides this."""
        return self.compute_center(*arguments)

    def get_support(self, *arguments: Any, **_: Any) -> tuple[Array, Array]:
        return 0.0, math.inf

    def compute_equivalent_points(self, x: Array, prefixes: PrefixSums) -> Array | None:
        """Return, on a last axis, equal-weight points with each prefix's sufficient statistics, or None."""
        return None

    def compute_tail(self, x: Array, *arguments: Any, **_: Any) -> Array:
        """Return P(X ≤ x), or P(X > x) if `upper`, for x in the support and below its upper end."""
        raise NotImplementedError

    def compute_log_tail(self, x: Array, *arguments: Any, **options: Any) -> Array:
        """Return the log of `compute_tail`. A family whose tails underflow early overrides this."""
        return np.log(self.compute_tail(x, *arguments, **options))

    def invert_tail(self, probability: Array, *arguments: Any, **options: Any) -> Array:
        """Invert `compute_tail` for 0 < `probability` < 1, by bisection unless a family overrides this."""
        low, high = self.get_support(*arguments)
        return bisect_tail(
            lambda x: self.compute_cdf(x, *arguments, **options),
            probability,
            low,
            high,
            self.discrete,
            **options,
        )

    @np.errstate(all="ignore")
    def compute_cdf(self, x: Array, *arguments: Any, upper: bool = False, log: bool = False) -> Array:
        """Return P(X ≤ x), or P(X > x) if `upper`, for any x; with `log`, return its logarithm."""
        low, high = self.get_support(*arguments)
        x = np.floor(x) if self.discrete else np.asarray(x, dtype=float)
        tail = (self.compute_log_tail if log else self.compute_tail)(x, *arguments, upper=upper)
        zero, one = (-np.inf, 0.0) if log else (0.0, 1.0)
        tail = np.where(x < low if self.discrete else x <= low, one if upper else zero, tail)
        return np.where(x >= high, zero if upper else one, tail)

    @np.errstate(all="ignore")
    def compute_quantile(self, probability: Array, *arguments: Any, upper: bool = False) -> Array:
        """Return the least x with P(X ≤ x) ≥ `probability`, or with P(X > x) ≤ `probability` if `upper`."""
        low, high = self.get_support(*arguments)
        probability = np.asarray(probability, dtype=float)
        x = np.clip(self.invert_tail(probability, *arguments, upper=upper), low, high)
        return np.where(probability == float(upper), low, np.where(probability == float(not upper), high, x))


class LocationScale(Family):
    """A family on the whole real line whose last two arguments are `loc` and `scale`."""

    arguments: Mapping[str, Domain] = {"loc": REAL, "scale": POSITIVE}
    synonyms: Mapping[str, str] = LOCATION_SYNONYMS
    locations = ("loc",)

    def compute_center(self, *arguments: Any, **_: Any) -> Array:
        return arguments[-2]

    def compute_spread(self, *arguments: Any, **_: Any) -> Array:
        return arguments[-1]

    def get_support(self, *arguments: Any, **_: Any) -> tuple[Array, Array]:
        return -math.inf, math.inf


def bisect_tail(
    compute_tail: Callable[[Array], Array],
    probability: Array,
    low: Array,
    high: Array,
    discrete: bool,
    upper: bool,
) -> Array:
    """Return the least x from `low` to `high` at which `compute_tail` reaches `probability`."""

    def is_reached(x: Array) -> Array:
        tail = compute_tail(x)
        return ~(tail > probability) if upper else ~(tail < probability)

    def reorder_bits(bits: Array) -> Array:
        """Map between a float's bits and an integer with the same ordering."""
        return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)

    is_undefined = np.isnan(compute_tail(low) + probability + low + np.minimum(high, 0))
    low, high = (np.array(np.broadcast_to(end, is_undefined.shape), dtype=float) for end in (low, high))
    if discrete:
        # Doubling bounds the answer, so the number of steps grows with its logarithm.
        limit, high = high, low
        while (is_short := ~is_reached(high) & (high < limit)).any():
            low = np.where(is_short, high + 1, low)
            high = np.where(is_short, np.minimum(4 * high + 4, limit), high)
        while (is_open := ((middle := np.floor(low / 2 + high / 2)) < high) & (middle + 1 > low)).any():
            reached = is_reached(middle)
            low, high = np.where(reached, low, middle + 1), np.where(is_open & reached, middle, high)
        return np.where(is_undefined, np.nan, high)
    low, high = reorder_bits(low.view(np.int64)), reorder_bits(high.view(np.int64))
    while (low < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        reached = is_reached(reorder_bits(middle).view(float))
        low, high = np.where(reached, low, np.minimum(middle + 1, high)), np.where(reached, middle, high)
    return np.where(is_undefined, np.nan, reorder_bits(high).view(float))
