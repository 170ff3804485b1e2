import numpy as np

from powerpost.model.arrays import Array, log
from powerpost.model.family import LocationScale


class Laplace(LocationScale):
    synonyms = {"mean": "loc", "mu": "loc", "location": "loc", "b": "scale"}  # the scale is not the sd
    corners = ("loc",)
    kinked = True

    def compute_log_density(self, x: Array, loc: Array, scale: Array) -> Array:
        return -(log(scale) + np.log(2)) - np.abs(x - loc) / scale

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], loc: Array, scale: Array) -> Array:
        return rng.laplace(loc, scale, size)

    def compute_tail(self, x: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        return np.exp(self.compute_log_tail(x, loc, scale, upper=upper))

    def compute_log_tail(self, x: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        z = (loc - x if upper else x - loc) / scale
        return np.where(z < 0, z - np.log(2), np.log1p(-np.exp(-np.abs(z)) / 2))

    def invert_tail(self, probability: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        distance = -scale * np.log(2 * np.minimum(probability, 1 - probability))
        return loc + np.sign(0.5 - probability if upper else probability - 0.5) * distance
