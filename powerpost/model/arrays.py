"""Array types, indexing and special functions. SciPy is imported only when needed: it costs 0.3 s."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
lazy import scipy.special

# An ndarray or a scalar. With NumPy's stubs in this alias, mypy's overload resolution takes over ten minutes.
type Array = Any
type Columns = Mapping[str, Array]

OBSERVED = ""  # the key of the observations among a data set's columns
LOG_2PI = math.log(2 * math.pi)
GOLDEN = (math.sqrt(5) - 1) / 2
_MAX_SCALAR_LOOP_SIZE = 20_000  # below this, a Python loop is cheaper than importing SciPy


def select_rows(columns: Columns, rows: Array) -> dict[str, Array]:
    return {key: column[rows] for key, column in columns.items()}


def select_prefix(columns: Columns, size: float) -> tuple[Columns, Array]:
    """Return the first `size` rows, and their [row] weights. The newest may count for a fraction."""
    count = math.ceil(size)
    return select_rows(columns, slice(count)), np.minimum(size - np.arange(count), 1)


def split_range(count: int, batch_size: int) -> list[slice]:
    """Split the indices below `count` into slices of at most `batch_size`."""
    return [slice(start, min(start + batch_size, count)) for start in range(0, count, batch_size)]


def bisect_boundary(is_inside: Callable[[Array], Array], inside: Array, outside: Array, count: int) -> Array:
    """Halve each bracket from `inside` to `outside` `count` times, and return its two ends in that order."""
    for _ in range(count):
        middle = (inside + outside) / 2
        inside, outside = np.where(is_inside(middle), (middle, outside), (inside, middle))
    return inside, outside


class _LinkedArray(np.ndarray[Any, Any]):
    """Values that store the log or logit that they came from, which stays exact where they round off."""

    log: Array = None
    logit: Array = None


def exp(logarithm: Array) -> Array:
    x = np.asarray(np.exp(logarithm)).view(_LinkedArray)
    x.log = logarithm
    return x


def log(x: Array) -> Array:
    return x.log if isinstance(x, _LinkedArray) and x.log is not None else np.log(x)


def logistic(logit: Array) -> Array:
    p = np.asarray(1 / (1 + np.exp(np.maximum(-logit, -300)))).view(_LinkedArray)
    p.logit = logit
    return p


def invert_probit(z: Array) -> Array:
    """Return Φ(z) with its logit, so that both tails keep their precision."""
    smaller = scipy.special.log_ndtr(-np.abs(z))
    return logistic(np.sign(z) * (np.log1p(-np.exp(smaller)) - smaller))


def complement_probability(p: Array) -> Array:
    """Return 1 − p, from the logit where `p` has one."""
    return logistic(-p.logit) if isinstance(p, _LinkedArray) and p.logit is not None else 1 - p


def log_probabilities(p: Array) -> tuple[Array, Array]:
    """Return log(p) and log(1 − p)."""
    if isinstance(p, _LinkedArray) and p.logit is not None:
        shared = np.log1p(np.exp(-np.abs(p.logit)))
        return np.minimum(p.logit, 0) - shared, np.minimum(-p.logit, 0) - shared
    return log(p), np.log1p(-p)


def log_outcome_probability(outcome: Array, p: Array) -> Array:
    """Return log(p) for a 1 and log(1 − p) for a 0: faster than `log_probabilities`, to 1e-16 absolute."""
    if isinstance(p, _LinkedArray) and p.logit is not None:
        logit = (2 * outcome - 1) * p.logit
        return np.minimum(logit, 0) - np.log(1 + clipped_exp(-np.abs(logit)))
    return np.where(outcome == 1, *log_probabilities(p))


def multiply_log(factor: Array, logarithm: Array) -> Array:
    """Return the product, under the convention that 0⁰ = 1."""
    product = factor * logarithm
    return product if np.all(factor) or np.isfinite(logarithm).all() else np.where(factor == 0, 0.0, product)


def log_gamma(x: Array) -> Array:
    return math.lgamma(x) if np.ndim(x) == 0 and 0 < x < 1e300 else scipy.special.gammaln(x)


def clip_to_stirling_bound(log_density: Array, shape: Array) -> Array:
    """Clip the density of a log or logit to Stirling's bound, which rounding exceeds at huge shapes."""
    return np.minimum(log_density, (np.log(shape) - LOG_2PI) / 2)


def log_beta(a: Array, b: Array) -> Array:
    if np.ndim(a) == np.ndim(b) == 0 and a + b < 1e4:
        return log_gamma(a) + log_gamma(b) - log_gamma(a + b)
    return scipy.special.betaln(a, b)


def clipped_exp(logs: Array) -> Array:
    """Return exp(`logs`), with 1e-130 for anything less (or NaN), as underflow is ten times slower."""
    floored = np.fmax(logs, -300)
    return np.exp(floored, out=floored if np.ndim(floored) else None)


def add_logs(first: Array, second: Array) -> Array:
    """Return log(exp(`first`) + exp(`second`)) to 1e-16 absolute, faster than `np.logaddexp`."""
    with np.errstate(invalid="ignore"):
        return np.maximum(first, second) + np.log(1 + clipped_exp(-np.abs(first - second)))


def logsumexp(logs: Array, axis: int) -> Array:
    maximum = logs.max(axis, keepdims=True)
    return np.log(clipped_exp(logs - maximum).sum(axis)) + maximum.squeeze(axis)


def normal_cdf(z: Array) -> Array:
    if np.size(z) > _MAX_SCALAR_LOOP_SIZE:
        return scipy.special.ndtr(z)
    return np.vectorize(math.erfc, otypes=[float])(-z / math.sqrt(2)) / 2


def normal_density(x: Array, variance: Array) -> Array:
    return np.exp(-0.5 * (x * x / variance + np.log(variance) + LOG_2PI))


def generate_low_discrepancy(count: int, step: float = GOLDEN) -> Array:
    """Return `count` points in (0, 1), of which every consecutive run is evenly spread."""
    return (0.5 + step * np.arange(1, count + 1)) % 1
