import numpy as np
lazy import scipy.special

from powerpost.model.arrays import Array, clip_to_stirling_bound, log, log_gamma
from powerpost.model.family import POSITIVE, Family
from powerpost.model.prefix_sums import PrefixSums


class Gamma(Family):
    arguments = {"shape": POSITIVE, "rate": POSITIVE}
    synonyms = {"alpha": "shape"}
    reciprocals = {"scale": "rate"}
    open_support = True

    def compute_log_density(self, x: Array, shape: Array, rate: Array) -> Array:
        return clip_to_stirling_bound(
            shape * np.log(x) - rate * x + (shape * log(rate) - log_gamma(shape)), shape
        ) - np.log(x)

    def draw_sample(
        self, rng: np.random.Generator, size: tuple[int, ...], shape: Array, rate: Array
    ) -> Array:
        return rng.gamma(shape, 1 / rate, size)

    def compute_center(self, shape: Array, rate: Array) -> Array:
        return shape / rate

    def compute_equivalent_points(self, x: Array, prefixes: PrefixSums) -> Array:
        """Return two points with the same arithmetic and geometric means."""
        mean, geometric = prefixes.compute_mean(x), np.exp(prefixes.compute_mean(np.log(x)))
        larger = mean * (1 + np.sqrt(np.maximum(1 - (geometric / mean) ** 2, 0)))
        return np.stack([larger, geometric / larger * geometric], axis=-1)

    def compute_tail(self, x: Array, shape: Array, rate: Array, *, upper: bool) -> Array:
        return (scipy.special.gammaincc if upper else scipy.special.gammainc)(shape, rate * x)

    def invert_tail(self, probability: Array, shape: Array, rate: Array, *, upper: bool) -> Array:
        return (scipy.special.gammainccinv if upper else scipy.special.gammaincinv)(shape, probability) / rate
