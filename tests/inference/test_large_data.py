"""Large data sets without sufficient statistics, which a coreset replaces."""

import numpy as np
import pytest
from inference.checks import create_model
from inference.oracles import draw_sample

from powerpost.inference.quadrature.coreset import compress_data
from powerpost.inference.quadrature.posteriors import PosteriorBatch
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model.arrays import OBSERVED

WIDE, POSITIVE = "normal(0, 10)", "halfnormal(5)"


def assert_coreset_matches_exact(likelihood, priors, y, x, sizes, powers):
    model = create_model(likelihood, priors)
    data = {OBSERVED: y, "x": x}
    coreset = compress_data(model, data, sizes, powers)
    exact, actual = (
        PosteriorBatch(each, powers).verify_accuracy([0])
        for each in (WeightedDataBatch.from_prefixes(model, data, sizes), coreset)
    )
    tolerance = 1e-4 if len(priors) == 1 else 1e-3
    low, high = exact.get_marginal(0).compute_quantiles([0.025, 0.975])
    for get_statistic in (
        lambda d: d.mean,
        lambda d: d.sd,
        lambda d: d.compute_quantiles([0.025, 0.5, 0.975]),
    ):
        assert (
            np.abs(get_statistic(actual.get_marginal(0)) - get_statistic(exact.get_marginal(0)))
            < tolerance * (high - low) / 3.92
        ).all()
    np.testing.assert_allclose(actual.log_evidence, exact.log_evidence, rtol=0, atol=tolerance)
    return coreset


@pytest.mark.parametrize(
    ("likelihood", "priors", "truth", "size"),
    [
        ("student_t(3, a, 1)", {"a": WIDE}, "mixture(0.95 * normal(1, 1), 0.05 * cauchy(30, 5))", 20_000),
        ("weibull(a, 2)", {"a": POSITIVE}, "gamma(3, 2)", 20_000),
        ("mixture(0.5 * normal(a, 1), 0.5 * normal(-a, 1))", {"a": "normal(1, 3)"}, "normal(0, 3)", 6000),
        ("bernoulli(logistic(a*x))", {"a": WIDE}, "bernoulli(logistic(x))", 20_000),
        ("student_t(3, a, b)", {"a": WIDE, "b": POSITIVE}, "gamma(3, 2)", 1100),
        ("normal(a, exp(b*x))", {"a": WIDE, "b": WIDE}, "normal(1, exp(x))", 1100),
    ],
)
def test_a_coreset_gives_the_posteriors_of_the_exact_sum(likelihood, priors, truth, size):
    x = draw_sample("normal(0, 1)", size, seed=1)
    sizes = np.array([50, 0.8 * size + 0.5, size][2 * (len(priors) - 1) :])
    coreset = assert_coreset_matches_exact(
        likelihood, priors, draw_sample(truth, size, x=x), x, sizes, np.array([[0.01], [1]])
    )
    assert coreset.lengths.max() < 1000


@pytest.mark.parametrize(
    ("likelihood", "y"),
    [
        ("laplace(a, 1)", draw_sample("normal(0, 1)", 4000)),
        *(
            (
                "student_t(3, a, 1)",
                np.append(draw_sample("normal(-20, 1)", 3000), draw_sample("normal(20, 1)", 3000, seed)),
            )
            for seed in range(1, 7)
        ),
    ],
)
def test_coreset_is_accurate_with_kinks_and_minor_modes(likelihood, y):
    assert_coreset_matches_exact(likelihood, {"a": WIDE}, y, y, np.array([float(len(y))]), np.ones((1, 1)))


@pytest.mark.parametrize(
    ("likelihood", "prior", "truth"),
    [
        ("student_t(3, a, b)", WIDE, "student_t(3, 1, 2)"),
        ("cauchy(a, b)", WIDE, "mixture(0.55 * normal(-5, 1), 0.45 * normal(5, 1))"),
        ("weibull(a, b)", POSITIVE, "gamma(3, 2)"),
    ],
)
def test_sweep_uses_small_coresets_at_moderate_sizes(likelihood, prior, truth):
    y, sizes = draw_sample(truth, 400), np.array([2, 3, 5, 8, 13, 21, 150.5, 400])
    priors = {"a": prior, "b": POSITIVE}
    coreset = assert_coreset_matches_exact(likelihood, priors, y, y, sizes, np.ones((1, 1)))
    assert coreset.lengths.max() <= 64 or likelihood == "cauchy(a, b)"
