import numpy as np

from powerpost.model.arrays import Array, log
from powerpost.model.family import POSITIVE, Family


class Halfcauchy(Family):
    arguments = {"scale": POSITIVE}
    synonyms = {"sd": "scale", "sigma": "scale", "beta": "scale"}

    def compute_log_density(self, x: Array, scale: Array) -> Array:
        z = x / scale
        return -(log(scale) + np.log(np.pi / 2)) - np.log1p(z * z)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], scale: Array) -> Array:
        return scale * np.abs(rng.standard_cauchy(size))

    def compute_center(self, scale: Array) -> Array:
        return scale

    def compute_tail(self, x: Array, scale: Array, *, upper: bool) -> Array:
        return (np.arctan2(scale, x) if upper else np.arctan2(x, scale)) * 2 / np.pi

    def invert_tail(self, probability: Array, scale: Array, *, upper: bool) -> Array:
        tangent = np.tan(np.pi / 2 * np.minimum(probability, 1 - probability))
        return scale * np.where((probability < 0.5) == upper, 1 / tangent, tangent)
