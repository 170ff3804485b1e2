import numpy as np
lazy import scipy.special

from powerpost.model.arrays import Array, log, log_beta
from powerpost.model.family import POSITIVE, REAL, LocationScale


class StudentT(LocationScale):
    arguments = {"df": POSITIVE, "loc": REAL, "scale": POSITIVE}
    synonyms = {"nu": "df", "mean": "loc", "mu": "loc", "location": "loc", "sigma": "scale"}
    spiky = True

    def compute_log_density(self, x: Array, df: Array, loc: Array, scale: Array) -> Array:
        # In place, since this is the inner loop of fits that have no sufficient statistics.
        terms = np.asarray((x - loc) * (1 / (scale * np.sqrt(df))))
        terms *= terms
        if np.max(df) < 100:  # log is twice as fast as log1p, whose extra digits matter only for a large df
            terms += 1
            np.log(terms, out=terms)
        else:
            np.log1p(terms, out=terms)
        terms *= -(df + 1) / 2
        terms -= log_beta(df / 2, 0.5) + np.log(df) / 2 + log(scale)
        return terms

    def draw_sample(
        self, rng: np.random.Generator, size: tuple[int, ...], df: Array, loc: Array, scale: Array
    ) -> Array:
        return loc + scale * rng.standard_t(df, size)

    def compute_tail(self, x: Array, df: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        return scipy.special.stdtr(df, (loc - x if upper else x - loc) / scale)

    def invert_tail(self, probability: Array, df: Array, loc: Array, scale: Array, *, upper: bool) -> Array:
        return loc + (-scale if upper else scale) * scipy.special.stdtrit(df, probability)
