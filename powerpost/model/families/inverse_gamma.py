import numpy as np
lazy import scipy.special

from powerpost.model.arrays import Array, clip_to_stirling_bound, log, log_gamma
from powerpost.model.family import POSITIVE, Family


class InverseGamma(Family):
    arguments = {"shape": POSITIVE, "scale": POSITIVE}
    synonyms = {"alpha": "shape", "beta": "scale"}
    open_support = True

    def compute_log_density(self, x: Array, shape: Array, scale: Array) -> Array:
        return clip_to_stirling_bound(
            (shape * log(scale) - log_gamma(shape)) - shape * np.log(x) - scale / x, shape
        ) - np.log(x)

    def draw_sample(
        self, rng: np.random.Generator, size: tuple[int, ...], shape: Array, scale: Array
    ) -> Array:
        return scale / rng.gamma(shape, 1, size)

    def compute_center(self, shape: Array, scale: Array) -> Array:
        return scale / shape

    def compute_tail(self, x: Array, shape: Array, scale: Array, *, upper: bool) -> Array:
        return (scipy.special.gammainc if upper else scipy.special.gammaincc)(shape, scale / x)

    def invert_tail(self, probability: Array, shape: Array, scale: Array, *, upper: bool) -> Array:
        return scale / (scipy.special.gammaincinv if upper else scipy.special.gammainccinv)(
            shape, probability
        )
