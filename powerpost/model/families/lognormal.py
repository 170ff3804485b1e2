import numpy as np
lazy import scipy.special

from powerpost.model.arrays import LOG_2PI, Array, log, normal_cdf
from powerpost.model.family import POSITIVE, REAL, Family
from powerpost.model.prefix_sums import PrefixSums


class Lognormal(Family):
    """`mu` and `sigma` describe the logarithm. The center is the median."""

    arguments = {"mu": REAL, "sigma": POSITIVE}
    synonyms = {"meanlog": "mu", "sdlog": "sigma"}
    open_support = True

    def compute_log_density(self, x: Array, mu: Array, sigma: Array) -> Array:
        z = (np.log(x) - mu) / sigma
        return -0.5 * z * z - np.log(x) - (log(sigma) + LOG_2PI / 2)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], mu: Array, sigma: Array) -> Array:
        return rng.lognormal(mu, sigma, size)

    def compute_center(self, mu: Array, sigma: Array) -> Array:
        return np.exp(mu)

    def compute_equivalent_points(self, x: Array, prefixes: PrefixSums) -> Array:
        return np.exp(prefixes.compute_sigma_points([np.log(x)])[0])

    def compute_tail(self, x: Array, mu: Array, sigma: Array, *, upper: bool) -> Array:
        return normal_cdf((np.log(x) - mu) / (-sigma if upper else sigma))

    def compute_log_tail(self, x: Array, mu: Array, sigma: Array, *, upper: bool) -> Array:
        return scipy.special.log_ndtr((np.log(x) - mu) / (-sigma if upper else sigma))

    def invert_tail(self, probability: Array, mu: Array, sigma: Array, *, upper: bool) -> Array:
        return np.exp(mu + (-sigma if upper else sigma) * scipy.special.ndtri(probability))
