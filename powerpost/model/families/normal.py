import numpy as np
lazy import scipy.special

from powerpost.model.arrays import LOG_2PI, Array, log, normal_cdf
from powerpost.model.family import LocationScale


class Normal(LocationScale):
    quadratic = True

    def compute_log_density(self, x: Array, loc: Array, scale: Array) -> Array:
        z = (x - loc) / scale
        return -0.5 * z * z - (log(scale) + LOG_2PI / 2)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], loc: Array, scale: Array) -> Array:
        return rng.normal(loc, scale, size)

    def compute_tail(self, x: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        return normal_cdf((loc - x if upper else x - loc) / scale)

    def compute_log_tail(self, x: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        return scipy.special.log_ndtr((loc - x if upper else x - loc) / scale)

    def invert_tail(self, probability: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        return loc + (-scale if upper else scale) * scipy.special.ndtri(probability)
