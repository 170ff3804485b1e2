"""The quadrature backend, through the posterior interface."""

import itertools

import contourpy
import numpy as np
import pytest
from inference.checks import create_model
from scipy import stats

from powerpost.inference.concatenation import ConcatenatedPosterior
from powerpost.inference.protocols import Sweep
from powerpost.inference.quadrature.backend import QuadratureBackend, create_distribution_marginal
from powerpost.model.arrays import OBSERVED
from powerpost.stats.predictive.density import compute_predictive_density


def fit_posteriors(model, data, sizes, powers=(1.0,)):
    powers = np.array(powers)[:, None] * np.ones(len(sizes))
    return QuadratureBackend().fit_posteriors(
        model, data, Sweep(np.array(sizes, float), powers, np.ones_like(powers))
    )


def test_marginal_matches_beta_distribution():
    model = create_model("bernoulli(p)", {"p": "beta(0.5, 1)"})
    posterior = fit_posteriors(model, {OBSERVED: np.tile([1.0, 0, 0, 0], 100)}, [0, 4, 400], [1, 0.5])[1]
    expected = stats.beta(0.5 + np.array([0, 0.5, 50]), 1 + np.array([0, 1.5, 150]))
    marginal, values = posterior.get_marginal("p"), np.array([-1, 0, 1e-9, 0.2, 0.26, 0.9, 1, 2])[:, None]
    np.testing.assert_allclose(marginal.compute_cdf(values), expected.cdf(values), atol=1e-6)
    np.testing.assert_allclose(marginal.compute_density(values), expected.pdf(values), rtol=1e-4)
    np.testing.assert_allclose(marginal.compute_quantiles([0.1])[0], expected.ppf(0.1), rtol=1e-5)
    np.testing.assert_allclose(
        posterior.compute_expectation(lambda values, steps: values["p"] * steps),
        expected.mean() * [0, 1, 2],
        rtol=1e-5,
    )


def test_distribution_marginal_matches_scipy():
    marginal = create_distribution_marginal(
        create_model("poisson(r)", {"r": "gamma(shape=3, rate=2)"}).parameters[0].prior
    )
    values, expected = np.array([[0.1], [2], [60]]), stats.gamma(3, scale=0.5)
    np.testing.assert_allclose(marginal.compute_density(values), expected.pdf(values), rtol=1e-4)
    np.testing.assert_allclose(marginal.compute_cdf(values), expected.cdf(values), atol=1e-6)


@pytest.fixture(scope="module")
def line_posterior():
    model = create_model("normal(a + b*x, 1)", {"a": "normal(0, 1)", "b": "normal(0, 1)"})
    return fit_posteriors(model, {OBSERVED: np.array([1.0]), "x": np.array([2.0])}, [0, 0.01, 1])[0]


def test_two_parameter_densities_match_normal(line_posterior):
    values = np.array([[0.3], [9.0]])
    expected = stats.norm(1 / 3, np.sqrt(1 / 3)).pdf(values[:, 0])
    actual = line_posterior.get_marginal("b").compute_density(values)[:, 2]
    np.testing.assert_allclose(actual, expected, rtol=1e-3)
    joint = line_posterior.get_joint_density(("b", "a"), 2, [0.5, 0.95])
    exact = stats.multivariate_normal([1 / 3, 1 / 6], [[1 / 3, -1 / 3], [-1 / 3, 5 / 6]])
    np.testing.assert_allclose(joint.log_density, exact.logpdf(np.dstack([joint.x, joint.y])), atol=1e-3)
    np.testing.assert_allclose(joint.thresholds, exact.logpdf(exact.mean) + np.log([0.5, 0.05]), atol=0.03)


@pytest.mark.parametrize("size", [1, 2, 30])
def test_joint_grid_resolves_contours_of_funnel(size):
    model = create_model("normal(m, s)", {"m": "normal(0, 3)", "s": "halfnormal(3)"})
    y = stats.norm(4, 1.5).rvs(size, random_state=1)
    [posterior] = fit_posteriors(model, {OBSERVED: y}, [size])
    joint = posterior.get_joint_density(("m", "s"), 0, [0.5])
    points = np.vstack(contourpy.contour_generator(*joint[:3]).lines(joint.thresholds[0]))
    # Exact densities on a small square around each vertex must straddle the threshold.
    offsets = 2e-3 * np.ptp(points, axis=0) * np.array(list(itertools.product([-1, 0, 1], repeat=2)))
    m, s = (points[:, None] + offsets).T
    exact = stats.norm.logpdf(y[:, None, None], m, s).sum(axis=0) - posterior.log_evidence[0]
    exact += stats.norm(0, 3).logpdf(m) + stats.halfnorm(0, 3).logpdf(s)
    assert (
        (np.nanmin(exact, 0) < joint.thresholds) & (joint.thresholds < np.nanmax(exact, 0))
    ).mean() > 0.995


@pytest.mark.parametrize("count", [5, 6, 8, 12, 13, 20])
def test_sampled_lines_look_independent(line_posterior, count):
    draws = line_posterior.get_draws(0, count)
    points = np.column_stack([np.ones(count), draws["a"], draws["b"]])
    assert abs(np.corrcoef(draws["a"], draws["b"])[0, 1]) < 0.35
    # Three lines meet in one point where their coefficients are collinear.
    assert min(abs(np.linalg.det(triple)) for triple in itertools.combinations(points, 3)) > 1e-6
    assert np.abs(line_posterior.get_draws(1, count)["b"] - draws["b"]).max() < 0.1


def test_many_draws_have_posterior_moments(line_posterior):
    draws = line_posterior.get_draws(2, 5000)
    expected = [[5 / 6, -1 / 3], [-1 / 3, 1 / 3]]
    np.testing.assert_allclose(np.cov(draws["a"], draws["b"]), expected, atol=0.015)
    values, weights = line_posterior.get_weighted_draws(2, 1600)
    np.testing.assert_allclose(
        np.cov(values["a"], values["b"], aweights=weights, ddof=0), expected, atol=2e-3
    )


def test_concatenated_posterior_has_predictive_density_under_vague_prior():
    model = create_model("normal(m, 0.001)", {"m": "normal(0, 1000)"})
    parts = [fit_posteriors(model, {OBSERVED: np.zeros(1)}, [size])[0] for size in (0, 1)]
    posterior, x = ConcatenatedPosterior(parts, np.array([[1], [0]])), np.linspace(-2000, 2000, 9)
    actual = compute_predictive_density(model, posterior, 1, x)
    np.testing.assert_allclose(actual, stats.norm(0, 1000).pdf(x), rtol=1e-3)
