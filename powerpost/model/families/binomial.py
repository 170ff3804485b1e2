import numpy as np
lazy import scipy.special

from powerpost.model.arrays import Array, complement_probability, log_beta, log_probabilities, multiply_log
from powerpost.model.family import COUNT, PROBABILITY, PROBABILITY_SYNONYMS, Family


class Binomial(Family):
    arguments = {"n": COUNT, "p": PROBABILITY}
    synonyms = PROBABILITY_SYNONYMS | {"size": "n", "trials": "n"}
    discrete = True

    def compute_log_density(self, x: Array, n: Array, p: Array) -> Array:
        success, failure = log_probabilities(p)
        log_coefficient = -log_beta(x + 1, n - x + 1) - np.log(n + 1)
        return log_coefficient + multiply_log(x, success) + multiply_log(n - x, failure)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], n: Array, p: Array) -> Array:
        return rng.binomial(np.asarray(n, dtype=int), p, size)

    def compute_center(self, n: Array, p: Array) -> Array:
        return n * p

    def get_support(self, n: Array, p: Array) -> tuple[Array, Array]:
        return 0.0, n

    def compute_tail(self, x: Array, n: Array, p: Array, *, upper: bool) -> Array:
        if upper:
            return scipy.special.betainc(x + 1, n - x, p)
        return scipy.special.betainc(n - x, x + 1, complement_probability(p))
