import numpy as np
lazy import scipy.special

from powerpost.model.arrays import Array, clip_to_stirling_bound, log_beta
from powerpost.model.family import POSITIVE, Family


class Beta(Family):
    arguments = {"a": POSITIVE, "b": POSITIVE}
    synonyms = {"alpha": "a", "beta": "b", "shape1": "a", "shape2": "b"}
    open_support = True

    def compute_log_density(self, x: Array, a: Array, b: Array) -> Array:
        left, right = np.log(x), np.log1p(-x)
        return clip_to_stirling_bound(a * left + b * right - log_beta(a, b), np.minimum(a, b)) - (
            left + right
        )

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], a: Array, b: Array) -> Array:
        return rng.beta(a, b, size)

    def compute_center(self, a: Array, b: Array) -> Array:
        return a / (a + b)

    def get_support(self, a: Array, b: Array) -> tuple[Array, Array]:
        return 0.0, 1.0

    def compute_tail(self, x: Array, a: Array, b: Array, *, upper: bool) -> Array:
        return (scipy.special.betaincc if upper else scipy.special.betainc)(a, b, x)

    def invert_tail(self, probability: Array, a: Array, b: Array, *, upper: bool) -> Array:
        return (scipy.special.betainccinv if upper else scipy.special.betaincinv)(a, b, probability)
