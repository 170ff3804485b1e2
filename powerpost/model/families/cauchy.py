import numpy as np

from powerpost.model.arrays import Array, log
from powerpost.model.family import LocationScale


class Cauchy(LocationScale):
    spiky = True

    def compute_log_density(self, x: Array, loc: Array, scale: Array) -> Array:
        z = (x - loc) / scale
        return -(log(scale) + np.log(np.pi)) - np.log(1 + z * z)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], loc: Array, scale: Array) -> Array:
        return loc + scale * rng.standard_cauchy(size)

    def compute_tail(self, x: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        return np.arctan2(scale, x - loc if upper else loc - x) / np.pi

    def invert_tail(self, probability: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        distance = scale / np.tan(np.pi * np.minimum(probability, 1 - probability))
        return loc + np.sign(0.5 - probability if upper else probability - 0.5) * distance
