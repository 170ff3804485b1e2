import numpy as np

from powerpost.model.arrays import Array, log
from powerpost.model.family import POSITIVE, Family
from powerpost.model.prefix_sums import PrefixSums


class Exponential(Family):
    arguments = {"rate": POSITIVE}
    synonyms = {"lambda": "rate", "lam": "rate"}
    reciprocals = {"scale": "rate", "mean": "rate"}

    def compute_log_density(self, x: Array, rate: Array) -> Array:
        return log(rate) - rate * x

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], rate: Array) -> Array:
        return rng.exponential(1 / rate, size)

    def compute_center(self, rate: Array) -> Array:
        return 1 / rate

    def compute_equivalent_points(self, x: Array, prefixes: PrefixSums) -> Array:
        return prefixes.compute_mean(x)[..., None]

    def compute_tail(self, x: Array, rate: Array, *, upper: bool) -> Array:
        return np.exp(-rate * x) if upper else -np.expm1(-rate * x)

    def compute_log_tail(self, x: Array, rate: Array, *, upper: bool) -> Array:
        return -rate * x if upper else np.log(-np.expm1(-rate * x))

    def invert_tail(self, probability: Array, rate: Array, *, upper: bool) -> Array:
        return -(np.log(probability) if upper else np.log1p(-probability)) / rate
