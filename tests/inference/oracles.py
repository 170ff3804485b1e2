"""Reference results that share no code with the product.

Python evaluates the formulas, scipy.stats gives the densities, and two-dimensional bisection integrates them.
"""

import itertools

import numpy as np
from numpy.polynomial import legendre
from scipy import optimize, special, stats

LEVELS = [0.5, 0.025, 0.975]
_NODES = np.array([-1, *legendre.legroots(legendre.legder([0] * 6 + [1])).real, 1])  # Gauss-Lobatto
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, 6))
_WEIGHTS = 2 * _TO_SERIES[0]


class ScipyDistribution:
    """A scipy.stats distribution with its arguments, which is much faster to create than a frozen one."""

    __array_ufunc__ = None

    def __init__(self, family, *shapes, **keywords):
        self.parts = [(1.0, family, shapes, keywords)]

    def __rmul__(self, weight):
        self.parts = [(weight, *self.parts[0][1:])]
        return self

    def compute_log_density(self, x):
        terms = [
            np.log(weight)
            + getattr(family, "logpdf", getattr(family, "logpmf", None))(x, *shapes, **keywords)
            for weight, family, shapes, keywords in self.parts
        ]
        return np.logaddexp.reduce(np.broadcast_arrays(*terms))

    def call_components(self, method, *arguments):
        return np.array(
            [
                getattr(family, method)(*arguments, *shapes, **keywords)
                for _, family, shapes, keywords in self.parts
            ]
        )

    def support(self):
        return self.call_components("support").min(), self.call_components("support").max()


class _Laplace(type(stats.laplace)):
    def _logpdf(self, x):  # SciPy's own underflows
        return -np.abs(x) - np.log(2)


def _create_mixture(first, *others):
    first.parts += [other.parts[0] for other in others]
    return first


_LAPLACE = _Laplace()
_NAMES = {
    "normal": lambda loc, scale: ScipyDistribution(stats.norm, loc, scale),
    "halfnormal": lambda scale: ScipyDistribution(stats.halfnorm, 0, scale),
    "lognormal": lambda mu, sigma: ScipyDistribution(stats.lognorm, sigma, scale=np.exp(mu)),
    "student_t": lambda df, loc, scale: ScipyDistribution(stats.t, df, loc, scale),
    "cauchy": lambda loc, scale: ScipyDistribution(stats.cauchy, loc, scale),
    "halfcauchy": lambda scale: ScipyDistribution(stats.halfcauchy, 0, scale),
    "laplace": lambda loc, scale: ScipyDistribution(_LAPLACE, loc, scale),
    "exponential": lambda rate=None, scale=None: ScipyDistribution(
        stats.expon, 0, 1 / rate if scale is None else scale
    ),
    "gamma": lambda shape, rate=None, scale=None: ScipyDistribution(
        stats.gamma, shape, scale=1 / rate if scale is None else scale
    ),
    "inverse_gamma": lambda shape, scale: ScipyDistribution(stats.invgamma, shape, scale=scale),
    "weibull": lambda shape, scale: ScipyDistribution(stats.weibull_min, shape, scale=scale),
    "beta": lambda a, b: ScipyDistribution(stats.beta, a, b),
    "uniform": lambda low, high: ScipyDistribution(stats.uniform, low, high - low),
    "bernoulli": lambda p: ScipyDistribution(stats.bernoulli, p),
    "binomial": lambda n, p: ScipyDistribution(stats.binom, n, p),
    "poisson": lambda rate: ScipyDistribution(stats.poisson, rate),
    "negative_binomial": lambda n=None, p=None, mean=None, shape=None: (
        ScipyDistribution(stats.nbinom, n, p)
        if mean is None
        else ScipyDistribution(stats.nbinom, shape, shape / (shape + mean))
    ),
    "loguniform": lambda low, high: ScipyDistribution(stats.loguniform, low, high),
    "triangular": lambda low, mode, high: ScipyDistribution(
        stats.triang, (mode - low) / (high - low), low, high - low
    ),
    "mixture": _create_mixture,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "abs": np.abs,
    "normal_cdf": special.ndtr,
    "logistic": special.expit,
}


def evaluate_formula(formula, **values):
    return eval(formula, _NAMES | values)


def draw_sample(formula, size, seed=0, **values):
    rng, parts = np.random.default_rng(seed), evaluate_formula(formula, **values).parts
    draws = [
        family.rvs(*shapes, **keywords, size=size, random_state=rng) for _, family, shapes, keywords in parts
    ]
    return np.choose(rng.choice(len(parts), size, p=[part[0] for part in parts]), draws).astype(float)


def summarize_frozen(frozen, log_evidence):
    mean, variance = frozen.stats()
    return _create_summary(mean, np.sqrt(variance), frozen.ppf(LEVELS)), log_evidence


def _create_summary(mean, sd, quantiles):
    mean, sd = (float(value) if np.isfinite(value) else None for value in (mean, sd))
    return {"mean": mean, "sd": sd, "median": quantiles[0], "interval": list(quantiles[1:])}


def _create_log_kernel(likelihood, priors, data, power, covariates):
    rows, counts = np.unique([data, *covariates.values()], axis=1, return_counts=True)

    def compute_log_kernel(*theta):
        total = sum(
            evaluate_formula(prior).compute_log_density(value)
            for prior, value in zip(priors.values(), theta, strict=True)
        )
        if power and len(data):
            values = {name: value[..., None] for name, value in zip(priors, theta, strict=True)}
            values |= dict(zip(covariates, rows[1:], strict=True))
            total = total + power * (
                evaluate_formula(likelihood, **values).compute_log_density(rows[0]) * counts
            ).sum(axis=-1)
        return np.where(total < np.inf, total, -np.inf)

    return compute_log_kernel


class _Transform:
    """θ as a function of u, with the initial box edges in u."""

    def __init__(self, prior, data, knot_count):
        self.low, self.high = prior.support()
        knots = [
            *prior.call_components("ppf", [1e-6, 0.02, 0.5, 0.98]).ravel(),
            *prior.call_components("support").ravel(),
        ]
        knots = np.array([*knots, *np.unique(data)[:: len(np.unique(data)) // knot_count + 1]])
        self.unit = np.ptp(prior.call_components("ppf", [0.25, 0.75]), axis=1).min() / 100
        first, last = -230, 230
        if self.low == -np.inf:
            u = np.arcsinh(knots / self.unit)
        elif self.high == np.inf:
            u = np.log(knots)
        else:
            u = special.logit((knots - self.low) / (self.high - self.low))
            first, last = -30 if self.low else first, 30 if self.high else last
        edges = np.append(u[np.isfinite(u)], 4 * np.sinh(np.linspace(-5, 5, 4 * knot_count + 1)))
        self.edges = np.unique(np.clip(edges, first, last))

    def to_theta(self, u):
        if self.low == -np.inf:
            return self.unit * np.sinh(u)
        return np.exp(u) if self.high == np.inf else self.low + (self.high - self.low) * special.expit(u)

    def log_jacobian(self, u):
        if self.low == -np.inf:
            return np.log(self.unit * np.cosh(u))
        if self.high == np.inf:
            return u
        return np.log(self.high - self.low) + special.log_expit(u) + special.log_expit(-u)


@np.errstate(all="ignore")
def integrate_posterior(likelihood, priors, data, power=1.0, covariates=None):
    """Return each parameter's summary and the log evidence, bisecting boxes until each is accurate."""
    compute_log_kernel, count = (
        _create_log_kernel(likelihood, priors, data, power, covariates or {}),
        len(priors),
    )
    scales = [
        _Transform(evaluate_formula(prior), data, 200 if count == 1 else 6) for prior in priors.values()
    ]
    axes, tolerance = range(count), 1e-9 if count == 1 else 2e-6

    def get_nodes(boxes, axis):
        return boxes[:, axis, :1] + np.diff(boxes[:, axis]) * (_NODES + 1) / 2

    def evaluate_boxes(boxes):
        u = [np.expand_dims(get_nodes(boxes, axis), [2 - axis] * (count - 1)) for axis in axes]
        log_densities = compute_log_kernel(*(scales[axis].to_theta(u[axis]) for axis in axes))
        log_densities = log_densities + sum(scales[axis].log_jacobian(u[axis]) for axis in axes)
        return (log_densities.T + np.log(np.diff(boxes) / 2).sum(axis=(1, 2))).T.reshape(
            len(boxes), len(_NODES), -1
        )

    boxes = np.array(list(itertools.product(*(itertools.pairwise(scale.edges) for scale in scales))))
    log_densities, second_weights = evaluate_boxes(boxes), _WEIGHTS if count == 2 else np.ones(1)
    for _ in range(200):
        heights = np.exp(log_densities - log_densities.max())
        total = (heights @ second_weights @ _WEIGHTS).sum()
        views = [heights / total, heights.mT / total][:count]  # with each parameter's nodes second
        moments, moment_weight = [], 1
        for axis, view in enumerate(views):
            theta, weights = scales[axis].to_theta(get_nodes(boxes, axis)), view @ second_weights * _WEIGHTS
            start = theta.flat[weights.argmax()]
            mean = start + (weights * (theta - start)).sum()
            moments.append((mean, np.sqrt((weights * (theta - mean) ** 2).sum())))
            moment_weight = moment_weight + np.nan_to_num(
                (((theta - mean) / moments[-1][1]) ** 2).max(axis=1)
            )
        errors = (
            np.array([np.abs(_TO_SERIES[-2:] @ view).sum(axis=1) @ second_weights for view in views])
            * moment_weight
        )
        # A ridge or a peak may pass between the nodes of a box that looks empty.
        steps = np.array(
            [
                np.ptp(np.nan_to_num(array, neginf=-1e9).max(axis=2), axis=1)
                for array in (log_densities, log_densities.mT)
            ]
        )
        inside = [
            (array.argmax(axis=1) % 6 > 0) & (array.max(axis=1) > log_densities.max() - 60)
            for array in (log_densities, log_densities.mT)
        ]
        may_contain_peak = (np.array([array.any(axis=1) for array in inside]) & (steps > 60))[:count]
        errors = np.where(may_contain_peak, 2 * tolerance + errors, errors) * (
            np.diff(boxes)[..., 0].T > 1e-13
        )
        split = errors.max(axis=0) > tolerance
        if not split.any() or len(boxes) > 60_000:
            break
        halves = np.stack([boxes[split], boxes[split]])
        index = np.arange(split.sum()), errors.argmax(axis=0)[split]
        halves[0][*index, 1] = halves[1][*index, 0] = boxes[split][index].mean(axis=1)
        halves = np.concatenate(halves)
        boxes, log_densities = (
            np.concatenate([boxes[~split], halves]),
            np.concatenate([log_densities[~split], evaluate_boxes(halves)]),
        )
    assert not split.any(), "the oracle did not converge"
    summaries = {
        name: _create_summary(
            *moments[axis],
            scales[axis].to_theta(_find_quantiles(boxes[:, axis], views[axis] @ second_weights)),
        )
        for axis, name in enumerate(priors)
    }
    return summaries, log_densities.max() + np.log(total)


def _find_quantiles(spans, heights):
    spans, heights = (array[heights.max(axis=1) > 1e-14] for array in (spans, heights))
    series = legendre.legint(_TO_SERIES @ heights.T, lbnd=-1)

    def compute_cdf_error(u, level):
        t = np.clip(2 * (u - spans[:, 0]) / np.diff(spans)[:, 0] - 1, -1, 1)
        return legendre.legval(t, series, tensor=False).sum() - level

    return np.array(
        [optimize.brentq(compute_cdf_error, spans.min(), spans.max(), (level,), 1e-15) for level in LEVELS]
    )
