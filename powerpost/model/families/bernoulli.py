import numpy as np

from powerpost.model.arrays import Array, complement_probability, log_outcome_probability
from powerpost.model.family import PROBABILITY, PROBABILITY_SYNONYMS, Family


class Bernoulli(Family):
    arguments = {"p": PROBABILITY}
    synonyms = PROBABILITY_SYNONYMS
    discrete = True

    def compute_log_density(self, x: Array, p: Array) -> Array:
        return log_outcome_probability(x, p)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], p: Array) -> Array:
        return rng.random(size) < p

    def compute_center(self, p: Array) -> Array:
        return p

    def get_support(self, p: Array) -> tuple[Array, Array]:
        return 0.0, 1.0

    def compute_tail(self, x: Array, p: Array, *, upper: bool) -> Array:
        return p if upper else complement_probability(p)
