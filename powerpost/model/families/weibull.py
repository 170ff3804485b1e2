import numpy as np

from powerpost.model.arrays import Array, log
from powerpost.model.family import POSITIVE, Family


class Weibull(Family):
    """The center is the median."""

    arguments = {"shape": POSITIVE, "scale": POSITIVE}
    synonyms = {"k": "shape"}
    open_support = True

    def compute_log_density(self, x: Array, shape: Array, scale: Array) -> Array:
        exponent = shape * (np.log(x) - log(scale))
        return exponent - np.exp(exponent) + log(shape) - np.log(x)

    def draw_sample(
        self, rng: np.random.Generator, size: tuple[int, ...], shape: Array, scale: Array
    ) -> Array:
        return scale * rng.weibull(shape, size)

    def compute_center(self, shape: Array, scale: Array) -> Array:
        return scale * np.log(2) ** (1 / shape)

    def compute_tail(self, x: Array, shape: Array, scale: Array, *, upper: bool) -> Array:
        hazard = (x / scale) ** shape
        return np.exp(-hazard) if upper else -np.expm1(-hazard)

    def compute_log_tail(self, x: Array, shape: Array, scale: Array, *, upper: bool) -> Array:
        hazard = (x / scale) ** shape
        return -hazard if upper else np.log(-np.expm1(-hazard))

    def invert_tail(self, probability: Array, shape: Array, scale: Array, *, upper: bool) -> Array:
        return scale * (-np.log(probability) if upper else -np.log1p(-probability)) ** (1 / shape)
