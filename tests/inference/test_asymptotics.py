"""Pseudo-true values, J and K, against formulas."""

import itertools

import numpy as np
import pytest
from inference.checks import compute_summary
from scipy import optimize, special, stats

REAL, POSITIVE = "normal(0, 10)", "halfcauchy(1)"
MEDIAN = stats.gamma(3).median()


def compute_asymptotics(likelihood, priors, truth, **data):
    result = compute_summary(likelihood, priors, {"simulate": truth, "n": 20, **data})["asymptotics"]
    return np.array([list(each.values()) for each in result["parameters"].values()])


@pytest.mark.parametrize(
    ("likelihood", "prior", "truth", "theta", "j", "k"),
    [
        ("normal(t, 1)", REAL, "normal(1e6, 3)", 1e6, 1, 9),
        ("normal(t, 1e-6)", REAL, "uniform(0, 6e-6)", 3e-6, 1e12, 3e12),
        ("normal(t, 1)", REAL, "student_t(3, 2, 1)", 2, 1, 3),
        ("normal(t, 1)", REAL, "student_t(2.5, 2, 1)", 2, 1, 5),
        ("normal(t, 1)", REAL, "lognormal(0, 1.5)", np.exp(1.125), 1, np.expm1(2.25) * np.exp(2.25)),
        ("normal(t, 1)", REAL, "mixture(0.99 * normal(0, 1), 0.01 * normal(100, 1))", 1, 1, 100),
        ("normal(t, 1)", REAL, "beta(0.2, 0.2)", 0.5, 1, 0.25 / 1.4),
        ("normal(t, 1)", REAL, "poisson(1000000)", 1e6, 1, 1e6),
        ("normal(t, 1)", REAL, "poisson(900000)", 9e5, 1, 9e5),
        ("normal(0, t)", POSITIVE, "student_t(6, 0, 1)", 1.5**0.5, 2 / 1.5, 5 / 1.5),
        ("cauchy(t, 1)", REAL, "cauchy(3, 1)", 3, 0.5, 0.5),
        ("cauchy(0, t)", POSITIVE, "cauchy(0, 2)", 2, 1 / 8, 1 / 8),
        ("laplace(t, 1)", REAL, "laplace(2, 1)", 2, 1, 1),
        ("laplace(t, 1)", REAL, "cauchy(2, 1)", 2, 2 / np.pi, 1),
        ("laplace(t, 1)", REAL, "normal(2, 0.01)", 2, 200 / np.sqrt(2 * np.pi), 1),
        ("laplace(t, 2)", REAL, "gamma(shape=3, rate=1)", MEDIAN, stats.gamma(3).pdf(MEDIAN), 0.25),
        ("laplace(0, t)", POSITIVE, "uniform(-1, 1)", 0.5, 4, 4 / 3),
        ("exponential(rate=t)", POSITIVE, "gamma(shape=0.05, rate=1)", 20, 1 / 400, 0.05),
        ("exponential(scale=t)", POSITIVE, "weibull(0.5, 1)", 2, 1 / 4, 20 / 16),
        ("gamma(shape=t, rate=1)", POSITIVE, "gamma(shape=0.3, rate=1)", 0.3, *[special.zeta(2, 0.3)] * 2),
        ("bernoulli(t)", "beta(1, 1)", "bernoulli(0.001)", 0.001, 1 / 0.000999, 1 / 0.000999),
        ("bernoulli(t)", "beta(1, 1)", "bernoulli(0.99999)", 0.99999, 1 / 9.9999e-6, 1 / 9.9999e-6),
        ("poisson(exp(t))", REAL, "binomial(10, 0.3)", np.log(3), 3, 2.1),
        ("poisson(t)", POSITIVE, "poisson(0.0001)", 1e-4, 1e4, 1e4),
        ("poisson(t)", POSITIVE, "negative_binomial(n=0.5, p=0.001)", 499.5, 1 / 499.5, 1000 / 499.5),
        ("student_t(t, 0, 1)", POSITIVE, "cauchy(0, 1)", 1, *[np.pi**2 / 12 - 0.375] * 2),
    ],
)
def test_limit_with_one_parameter(likelihood, prior, truth, theta, j, k):
    [result] = compute_asymptotics(likelihood, {"t": prior}, truth)
    assert result == pytest.approx([theta, 1 / j, k / j**2], rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("covariate", "mean", "variance"),
    [("normal(0, 1)", 0, 1), ("uniform(1990, 2020)", 2005, 75), ("exponential(rate=1)", 1, 1),
     ("bernoulli(0.3)", 0.3, 0.21), (list(range(1000)), 499.5, (1000**2 - 1) / 12)],
    ids=["normal", "years", "skewed", "binary", "listed"],
)  # fmt: skip
def test_limit_of_line(covariate, mean, variance):
    size = len(covariate) if isinstance(covariate, list) else 20
    model = "normal(a + b*x, 1)", {"a": REAL, "b": REAL}
    result = compute_asymptotics(*model, "laplace(1 + 2*x, 1)", covariates={"x": covariate}, n=size)
    inverse = np.array([1 + mean**2 / variance, 1 / variance])
    np.testing.assert_allclose(result, np.stack([[1, 2], inverse, 2 * inverse], axis=1), rtol=1e-3)


@pytest.mark.parametrize(
    ("likelihood", "prior", "truth", "theta", "j"),
    [
        ("gamma(shape=a, rate=b)", POSITIVE, "gamma(shape=3, rate=2)", (3, 2),
         [[special.zeta(2, 3), -0.5], [-0.5, 0.75]]),
        ("cauchy(a, b)", REAL, "cauchy(5, 2)", (5, 2), np.eye(2) / 8),
        ("laplace(a, b)", REAL, "laplace(5, 2)", (5, 2), np.eye(2) / 4),
    ],
)  # fmt: skip
def test_true_model_with_two_parameters(likelihood, prior, truth, theta, j):
    inverse = np.linalg.inv(j).diagonal()
    result = compute_asymptotics(likelihood, {"a": prior, "b": POSITIVE}, truth)
    np.testing.assert_allclose(result, np.stack([theta, inverse, inverse], axis=1), rtol=1e-3)


def compute_expectation(frozen, function, points=()):
    edges = [frozen.ppf(1e-15), *points, frozen.isf(1e-15)]
    return sum(frozen.expect(function, lb=low, ub=high) for low, high in itertools.pairwise(edges))


@pytest.mark.parametrize(
    ("covariate", "components"),
    [
        ("mixture(0.5*normal(1, 0.3), 0.5*normal(5, 0.3))",
         [(0.5, stats.norm(1, 0.3).moment), (0.5, stats.norm(5, 0.3).moment)]),
        ("mixture(0.999*normal(0, 1), 0.001*normal(40, 0.1))",
         [(0.999, stats.norm().moment), (0.001, stats.norm(40, 0.1).moment)]),
        ("lognormal(0, 1)", [(1, lambda order: np.exp(order**2 / 2))]),
        ("beta(0.3, 0.4)", [(1, stats.beta(0.3, 0.4).moment)]),
        ("student_t(9, 1, 1)", [(1, stats.t(9, 1).moment)]),
    ],
    ids=["two modes", "rare mode", "lognormal", "unbounded density", "heavy tails"],
)  # fmt: skip
def test_line_fitted_to_parabola_with_simulated_covariate(covariate, components):
    m = {order: sum(weight * moment(order) for weight, moment in components) for order in range(2, 7)}
    slope = m[3] / m[2]
    k = m[2] + m[6] - 2 * slope * m[5] + slope**2 * m[4]
    [result] = compute_asymptotics(
        "normal(b*x, 1)", {"b": REAL}, "normal(x^2, 1)", covariates={"x": covariate}
    )
    assert result == pytest.approx([slope, 1 / m[2], k / m[2] ** 2], rel=1e-4)


@pytest.mark.parametrize("size", [50, 1500])
def test_listed_covariates_are_all_used_and_fixed(size):
    x = np.random.default_rng(1).lognormal(size=size)
    model = "normal(b*x, 1)", {"b": REAL}
    [result] = compute_asymptotics(*model, "normal(x^2, 2)", covariates={"x": x.tolist()}, n=size)
    j = np.mean(x**2)
    assert result == pytest.approx([np.mean(x**3) / j, 1 / j, 4 / j], rel=1e-4)


def test_steep_logistic_process_with_simulated_covariate():
    frozen = stats.norm(0, 2)

    def compute_probability(x):
        return 0.1 + 0.7 * special.expit(200 * (x - 1.3))

    def compute_score(b):
        return compute_expectation(
            frozen, lambda x: x * (compute_probability(x) - special.expit(b * x)), [1.2, 1.4]
        )

    slope = optimize.brentq(compute_score, 0, 3)
    j = compute_expectation(frozen, lambda x: x**2 * special.expit(slope * x) * special.expit(-slope * x))
    truth = "bernoulli(0.1 + 0.7*logistic(200*(x - 1.3)))"
    model = "bernoulli(logistic(b*x))", {"b": REAL}
    [result] = compute_asymptotics(*model, truth, covariates={"x": "normal(0, 2)"})
    assert result[:2] == pytest.approx([slope, 1 / j], rel=1e-4)


def test_median_regression_with_simulated_covariate():
    model = "laplace(a + b*x, 1)", {"a": REAL, "b": REAL}
    result = compute_asymptotics(*model, "normal(1 + 2*x, 1)", covariates={"x": "normal(0, 2)"})
    j = 2 * stats.norm.pdf(0) * np.array([1, 4])
    np.testing.assert_allclose(result, np.stack([[1, 2], 1 / j, [1, 4] / j**2], axis=1), rtol=1e-3)


def test_three_simulated_covariates():
    covariates = {"x": "exponential(rate=1)", "u": "uniform(0, 2)", "v": "normal(1, 1)"}
    [result] = compute_asymptotics(
        "normal(b*x, 1)", {"b": REAL}, "normal(x^2*u + v, 1)", covariates=covariates
    )
    assert result[:2] == pytest.approx([3.5, 0.5], rel=1e-4)


@pytest.mark.parametrize(
    ("truth", "covariate"),
    [
        ("normal(x^2, 1)", "student_t(3, 1, 1)"),
        ("cauchy(x, 1)", "normal(0, 1)"),
        ("normal(x, 1)", "cauchy(0, 1)"),
    ],
)
def test_missing_moments_with_covariates_give_no_asymptotics(truth, covariate):
    data = {"simulate": truth, "n": 20, "covariates": {"x": covariate}}
    assert "asymptotics" not in compute_summary("normal(b*x, 1)", {"b": REAL}, data)


@pytest.mark.parametrize("covariates", [{}, {"x": [1, -1] * 10}], ids=["plain", "covariate"])
def test_likelihood_far_narrower_than_process(covariates):
    def compute_score(residual):
        return 4 * residual / (3 * 0.02**2 + residual**2)

    j = compute_expectation(stats.norm(), lambda x: x * compute_score(x), [-0.1, 0, 0.1])
    k = compute_expectation(stats.norm(), lambda x: compute_score(x) ** 2, [-0.1, 0, 0.1])
    factor = "x" if covariates else "1"
    model = f"student_t(3, b*{factor}, 0.02)", {"b": REAL}
    [result] = compute_asymptotics(*model, f"normal(2*{factor}, 1)", covariates=covariates)
    assert result == pytest.approx([2, 1 / j, k / j**2], rel=1e-3)


def test_process_that_jumps_at_a_covariate_value():
    model, covariates = ("normal(b*x, 1)", {"b": REAL}), {"x": "normal(0, 1)"}
    [result] = compute_asymptotics(*model, "normal(3*(x > 1.3), 1)", covariates=covariates)
    assert result[0] == pytest.approx(3 * stats.norm.pdf(1.3), rel=1e-4)


def test_overdispersed_counts_with_simulated_covariate():
    model, truth = ("poisson(exp(a + x))", {"a": REAL}), "negative_binomial(mean=exp(4 + x), shape=2)"
    [result] = compute_asymptotics(*model, truth, covariates={"x": "normal(0, 1)"})
    j = np.exp(4.5)
    assert result == pytest.approx([4, 1 / j, (j + np.exp(10) / 2) / j**2], rel=1e-4)
