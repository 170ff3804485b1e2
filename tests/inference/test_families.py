import numpy as np
import pytest
from inference import oracles
from inference.checks import create_model
from scipy import stats

from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model import families
from powerpost.model.arrays import OBSERVED
from powerpost.model.notation import parse_distribution

EXAMPLES = [
    "normal(-3, 2.5)", "halfnormal(0.3)", "lognormal(1, 0.7)", "student_t(2.5, 1, 3)", "student_t(1e7, 0, 1)",
    "cauchy(2, 0.1)", "halfcauchy(4)", "laplace(-1, 2)", "exponential(rate=3)", "exponential(scale=3)",
    "gamma(shape=0.4, rate=2)", "gamma(shape=30, scale=2)", "inverse_gamma(3, 2)", "weibull(0.7, 5)",
    "beta(0.5, 3)", "beta(2e4, 1e4)", "uniform(-2, 5)", "bernoulli(0.3)", "binomial(12, 0.8)", "poisson(6.5)",
    "negative_binomial(n=2.5, p=0.3)", "triangular(-1, 0.5, 4)", "triangular(0, 0, 1)",
    "loguniform(1, 1024)",
    "negative_binomial(mean=7, shape=1.5)",
    "mixture(0.9 * normal(0, 1), 0.1 * exponential(rate=0.2))",
    "mixture(0.3 * poisson(1), 0.7 * binomial(20, 0.5))",
]  # fmt: skip

TRUNCATED_EXAMPLES = {
    "truncated(normal(1, 2), high=0)": stats.truncnorm(-np.inf, -0.5, 1, 2),
    "truncated(normal(0, 1), low=50)": stats.truncnorm(50, np.inf),
    "truncated(normal(0, 1), low=-9, high=-8)": stats.truncnorm(-9, -8),
    "truncated(exponential(rate=2), low=-1, high=3)": stats.truncexpon(6, scale=0.5),
    "truncated(cauchy(0, 3), low=0)": stats.halfcauchy(0, 3),
}
ORACLE_FAMILIES = {
    "triangular": lambda low, mode, high: oracles.ScipyDistribution(
        stats.triang, (mode - low) / (high - low), low, high - low
    ),
    "negative_binomial": lambda n=None, p=None, mean=None, shape=None: oracles.ScipyDistribution(
        stats.nbinom, n or shape, p or shape / (shape + mean)
    ),
}


def create_oracle(formula, **values):
    return oracles.evaluate_formula(formula, **ORACLE_FAMILIES, **values)


def draw_sample(formula, size, **values):
    return oracles.draw_sample(formula, size, **ORACLE_FAMILIES, **values)


def test_every_family_has_an_example():
    assert {example.partition("(")[0] for example in EXAMPLES} == {*families.NAMES, "mixture"}


@pytest.mark.parametrize("formula", EXAMPLES)
def test_density_matches_scipy_inside_and_outside_the_support(formula):
    x = np.concatenate([draw_sample(formula, 50), [-7.5, -1, 0.25, 2, 13, 40]])
    with np.errstate(all="ignore"):
        actual, expected = (
            parse_distribution(formula).compute_log_density(x, {}),
            create_oracle(formula).compute_log_density(x),
        )
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("formula", EXAMPLES)
def test_sampler_matches_scipy(formula):
    sample = parse_distribution(formula).draw_sample(np.random.default_rng(1), (20_000,), {})
    oracle, points = (
        create_oracle(formula),
        np.quantile(sample, np.linspace(0.01, 0.99, 50), method="nearest"),
    )
    expected = [component[0] for component in oracle.parts] @ oracle.call_components("cdf", points)
    distance = np.abs((sample[:, None] <= points).mean(axis=0) - expected).max()
    assert distance < stats.kstwo.isf(1e-3, len(sample))


@pytest.mark.parametrize("formula", EXAMPLES)
@pytest.mark.parametrize("upper", [False, True])
def test_cdf_matches_scipy_and_quantile_inverts_it(formula, upper):
    distribution, oracle = parse_distribution(formula), create_oracle(formula)
    probabilities = np.array([1e-12, 1e-6, 0.01, 0.31, 0.52, 0.9, 1 - 1e-6])
    quantiles = distribution.compute_quantile(probabilities, {}, upper=upper)
    x = np.concatenate([quantiles, [-np.inf, -7.5, 0, 0.25, 1, 13, np.inf]])
    expected = [component[0] for component in oracle.parts] @ oracle.call_components(
        "sf" if upper else "cdf", x
    )
    np.testing.assert_allclose(distribution.compute_cdf(x, {}, upper=upper), expected, rtol=1e-8, atol=1e-15)

    step = 1 if distribution.discrete else 1e-9 * np.abs(quantiles) + 1e-300
    before = distribution.compute_cdf(quantiles - step, {}, upper=upper)
    after = distribution.compute_cdf(quantiles + (0 if distribution.discrete else step), {}, upper=upper)
    assert (np.minimum(before, after) <= probabilities * (1 + 1e-9)).all()
    assert (np.maximum(before, after) >= probabilities * (1 - 1e-9)).all()
    ends = distribution.compute_quantile(np.array([1.0, 0.0] if upper else [0.0, 1.0]), {}, upper=upper)
    assert tuple(ends) == oracle.support()


@pytest.mark.parametrize(("formula", "oracle"), TRUNCATED_EXAMPLES.items())
def test_truncation_matches_scipy(formula, oracle):
    distribution, probabilities = parse_distribution(formula), np.array([1e-4, 0.2, 0.5, 0.999])
    x = oracle.ppf(probabilities)
    np.testing.assert_allclose(distribution.compute_quantile(probabilities, {}), x, rtol=1e-9)
    np.testing.assert_allclose(distribution.compute_quantile(1 - probabilities, {}, upper=True), x, rtol=1e-9)
    np.testing.assert_allclose(distribution.compute_cdf(x, {}), probabilities, rtol=1e-6)
    x = np.append(x, [-20, 20])
    np.testing.assert_allclose(distribution.compute_log_density(x, {}), oracle.logpdf(x), rtol=1e-9)


def test_discrete_truncation_includes_its_bounds():
    distribution, x = parse_distribution("truncated(poisson(2), low=1, high=4)"), np.arange(6.0)
    expected = stats.poisson(2).pmf(x) * ((x >= 1) & (x <= 4))
    np.testing.assert_allclose(np.exp(distribution.compute_log_density(x, {})), expected / expected.sum())
    assert distribution.compute_quantile(np.array([0.01, 0.5, 0.99]), {}).tolist() == [1, 2, 4]


@pytest.mark.parametrize("formula", EXAMPLES)
def test_a_longer_sample_begins_with_the_shorter(formula):
    short, long = (
        parse_distribution(formula).draw_sample(np.random.default_rng(1), (n,), {}) for n in (10, 30)
    )
    np.testing.assert_array_equal(short, long[:10])


def test_a_poisson_rate_past_numpys_limit_can_be_sampled():
    sample = parse_distribution("poisson(1e30)").draw_sample(np.random.default_rng(1), (3,), {})
    np.testing.assert_allclose(sample, 1e30)


@pytest.mark.parametrize(
    ("likelihood", "truth"),
    [
        ("normal(t, t + 1)", "normal(1e6, 1)"),
        ("normal(t + t*x, 2)", "normal(x, 1)"),
        ("halfnormal(t)", "halfnormal(1)"),
        ("lognormal(t, t)", "lognormal(0, 1)"),
        ("exponential(rate=t)", "weibull(2, 1)"),
        ("gamma(shape=t, rate=t + 1)", "weibull(2, 1)"),
        ("uniform(0, t)", "beta(1, 1)"),
        ("poisson(t)", "poisson(3)"),
        ("laplace(t + 1e6, t)", "normal(1e6, 2)"),
        ("cauchy(t, 1)", "normal(0, 1)"),
        ("bernoulli(logistic(t*x))", "bernoulli(0.4)"),
    ],
)
def test_condensed_data_give_the_whole_likelihood_at_whole_and_fractional_sizes(likelihood, truth):
    x = np.resize([-1.0, 0.5, 2.0], 60)
    y, sizes, t = draw_sample(truth, 60, x=x), np.array([0, 0.4, 1, 2, 17.25, 60]), np.array([[1.1], [2.7]])
    model = create_model(likelihood, {"t": "halfnormal(1)"})
    actual = WeightedDataBatch.from_data(model, {OBSERVED: y, "x": x}, sizes).compute_log_likelihood(
        np.arange(len(sizes)), [t]
    )
    weights = np.clip(sizes - np.arange(60)[:, None], 0, 1)
    np.testing.assert_allclose(
        actual, create_oracle(likelihood, t=t, x=x).compute_log_density(y) @ weights, rtol=1e-11
    )
