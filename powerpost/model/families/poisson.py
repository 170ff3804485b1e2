import numpy as np
lazy import scipy.special

from powerpost.model.arrays import Array, log, log_gamma, multiply_log
from powerpost.model.family import POSITIVE, Family


class Poisson(Family):
    arguments = {"rate": POSITIVE}
    synonyms = {"lambda": "rate", "lam": "rate", "mean": "rate", "mu": "rate"}
    locations = ("rate",)
    discrete = True

    def compute_log_density(self, x: Array, rate: Array) -> Array:
        return multiply_log(x, log(rate)) - rate - log_gamma(x + 1)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], rate: Array) -> Array:
        # Past NumPy's limit, the noise is under a billionth of the rate.
        return np.where(rate > 1e18, rate, rng.poisson(np.minimum(rate, 1e18), size))

    def compute_center(self, rate: Array) -> Array:
        return rate

    def compute_tail(self, x: Array, rate: Array, *, upper: bool) -> Array:
        return (scipy.special.gammainc if upper else scipy.special.gammaincc)(x + 1, rate)
