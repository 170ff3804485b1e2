import numpy as np
lazy import scipy.special

from powerpost.model.arrays import LOG_2PI, Array, log
from powerpost.model.family import POSITIVE, Family
from powerpost.model.prefix_sums import PrefixSums


class Halfnormal(Family):
    arguments = {"scale": POSITIVE}
    synonyms = {"sd": "scale", "sigma": "scale"}

    def compute_log_density(self, x: Array, scale: Array) -> Array:
        z = x / scale
        return -0.5 * z * z - (log(scale) + (LOG_2PI / 2 - np.log(2)))

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], scale: Array) -> Array:
        return np.abs(rng.normal(0, scale, size))

    def compute_center(self, scale: Array) -> Array:
        return scale * np.sqrt(2 / np.pi)

    def compute_equivalent_points(self, x: Array, prefixes: PrefixSums) -> Array:
        return np.sqrt(prefixes.compute_mean(x * x))[..., None]

    def compute_tail(self, x: Array, scale: Array, *, upper: bool) -> Array:
        return (scipy.special.erfc if upper else scipy.special.erf)(x / scale / np.sqrt(2))

    def invert_tail(self, probability: Array, scale: Array, *, upper: bool) -> Array:
        return scale * np.sqrt(2) * (scipy.special.erfcinv if upper else scipy.special.erfinv)(probability)
