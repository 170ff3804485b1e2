import numpy as np

from powerpost.model.arrays import Array
from powerpost.model.family import REAL, Family
from powerpost.model.prefix_sums import PrefixSums


class Uniform(Family):
    arguments = {"low": REAL, "high": REAL}
    synonyms = {"lower": "low", "min": "low", "a": "low", "upper": "high", "max": "high", "b": "high"}
    locations = ("low", "high")
    spiky = True
    bounds = ("low", "high")

    def compute_log_density(self, x: Array, low: Array, high: Array) -> Array:
        return np.where((low <= x) & (x <= high) & (low < high), -np.log(high - low), -np.inf)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], low: Array, high: Array) -> Array:
        return low + (high - low) * rng.random(size)

    def compute_center(self, low: Array, high: Array) -> Array:
        return (low + high) / 2

    def get_support(self, low: Array, high: Array) -> tuple[Array, Array]:
        return low, high

    def compute_equivalent_points(self, x: Array, prefixes: PrefixSums) -> Array:
        return np.stack([prefixes.compute_minimum(x), -prefixes.compute_minimum(-x)], axis=-1)

    def compute_tail(self, x: Array, low: Array, high: Array, *, upper: bool) -> Array:
        return (high - x if upper else x - low) / (high - low)

    def invert_tail(self, probability: Array, low: Array, high: Array, *, upper: bool) -> Array:
        return high - probability * (high - low) if upper else low + probability * (high - low)
