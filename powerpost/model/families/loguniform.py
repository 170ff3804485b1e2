import numpy as np

from powerpost.model.arrays import Array
from powerpost.model.family import POSITIVE, Family


class Loguniform(Family):
    """The density is proportional to 1/x. The bounds are values, not their logarithms."""

    arguments = {"low": POSITIVE, "high": POSITIVE}
    synonyms = {"lower": "low", "min": "low", "upper": "high", "max": "high"}
    locations = ("low", "high")
    bounds = ("low", "high")
    spiky = True

    @np.errstate(all="ignore")
    def compute_log_density(self, x: Array, low: Array, high: Array) -> Array:
        log_width = np.log(high / low)
        return np.where((low <= x) & (x <= high) & (low < high), -np.log(x * log_width), -np.inf)

    def compute_center(self, low: Array, high: Array) -> Array:
        return (high - low) / np.log(high / low)

    def get_support(self, low: Array, high: Array) -> tuple[Array, Array]:
        return low, high

    def compute_tail(self, x: Array, low: Array, high: Array, *, upper: bool) -> Array:
        return np.log(high / x if upper else x / low) / np.log(high / low)

    def invert_tail(self, probability: Array, low: Array, high: Array, *, upper: bool) -> Array:
        return high * (low / high) ** probability if upper else low * (high / low) ** probability
