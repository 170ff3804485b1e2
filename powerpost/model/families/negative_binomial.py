import numpy as np
lazy import scipy.special

from powerpost.model.arrays import (
    Array,
    complement_probability,
    log,
    log_beta,
    log_probabilities,
    logistic,
    multiply_log,
)
from powerpost.model.family import POSITIVE, PROBABILITY, Family


class NegativeBinomial(Family):
    """The failures before the nth success. Also `negative_binomial(mean=, shape=)`. Keywords only."""

    arguments = {"n": POSITIVE, "p": PROBABILITY}
    synonyms = {"prob": "p", "probability": "p", "size": "n", "r": "n"}
    discrete = True

    def compute_log_density(self, x: Array, n: Array, p: Array) -> Array:
        success, failure = log_probabilities(p)
        return n * success + multiply_log(x, failure) - log_beta(n, x + 1) - np.log(n + x)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], n: Array, p: Array) -> Array:
        return rng.negative_binomial(n, p, size)

    def compute_center(self, n: Array, p: Array) -> Array:
        return n * complement_probability(p) / p

    def compute_tail(self, x: Array, n: Array, p: Array, *, upper: bool) -> Array:
        if upper:
            return scipy.special.betainc(x + 1, n, complement_probability(p))
        return scipy.special.betainc(n, x + 1, p)


class NegativeBinomialByMean(Family):
    """The same family, with variance mean + mean² / shape."""

    arguments = {"mean": POSITIVE, "shape": POSITIVE}
    synonyms = {"mu": "mean", "size": "shape", "n": "shape", "r": "shape"}
    locations = ("mean",)
    discrete = True

    def compute_log_density(self, x: Array, mean: Array, shape: Array) -> Array:
        return NegativeBinomial().compute_log_density(x, shape, logistic(log(shape) - log(mean)))

    def draw_sample(
        self, rng: np.random.Generator, size: tuple[int, ...], mean: Array, shape: Array
    ) -> Array:
        return rng.negative_binomial(shape, shape / (shape + mean), size)

    def compute_center(self, mean: Array, shape: Array) -> Array:
        return mean

    def compute_tail(self, x: Array, mean: Array, shape: Array, *, upper: bool) -> Array:
        return NegativeBinomial().compute_tail(x, shape, logistic(log(shape) - log(mean)), upper=upper)
