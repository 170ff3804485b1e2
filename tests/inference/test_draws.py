"""Summaries and densities from weighted draws agree with the distributions that they came from."""

import numpy as np
import pytest
from scipy import stats

from powerpost.inference.draws.posterior import DrawsPosterior
from powerpost.inference.draws.sample import summarize_sample

UNBOUNDED = (-np.inf, np.inf)
DRAW_COUNT = 8000


def create_posterior(columns, log_weights=None, **supports):
    """Create a posterior from `columns` ([draw] each) and `log_weights` ([step, draw])."""
    weights = np.exp(np.zeros((1, DRAW_COUNT)) if log_weights is None else log_weights)
    weights /= weights.sum(axis=1, keepdims=True)

    class FixedDraws(DrawsPosterior):
        def get_values(self, name, step):
            return columns[name]

        def get_weights(self, step):
            return weights[step]

    return FixedDraws(len(weights), dict.fromkeys(columns, UNBOUNDED) | supports)


def sample_marginal(distribution):
    values = distribution.rvs(DRAW_COUNT, random_state=0)
    return create_posterior({"x": values}, x=distribution.support()).get_marginal("x")


@pytest.mark.parametrize(
    "distribution",
    [
        stats.norm(1e6, 1e-3),
        stats.cauchy(),
        stats.halfnorm(),
        stats.expon(),
        stats.lognorm(1),
        stats.gamma(0.5),
        stats.uniform(),
        stats.beta(2, 30),
        stats.weibull_max(1.5),
    ],
    ids=lambda distribution: distribution.dist.name,
)
def test_density_and_quantiles_match_the_distribution(distribution):
    marginal = sample_marginal(distribution)
    levels = np.linspace(0.02, 0.98, 49)
    points = distribution.ppf(levels)
    assert (
        np.abs(marginal.compute_density(points[:, None])[:, 0] / distribution.pdf(points) - 1).mean() < 0.04
    )
    assert distribution.cdf(marginal.compute_quantiles(levels)[:, 0]) == pytest.approx(levels, abs=0.015)
    assert marginal.compute_cdf(points[:, None])[:, 0] == pytest.approx(levels, abs=0.015)
    x, density = marginal.evaluate_curve(0)
    assert distribution.support()[0] <= x[0] and x[-1] <= distribution.support()[1]
    assert np.trapezoid(density, x) == pytest.approx(1, abs=0.005)
    assert marginal.is_unbounded[0] == (distribution.dist.name == "gamma")


@pytest.mark.parametrize("distribution", [stats.halfnorm(), stats.expon(), stats.uniform()])
def test_density_keeps_its_height_at_a_bound(distribution):
    assert sample_marginal(distribution).compute_density(0.0) == pytest.approx(distribution.pdf(0), rel=0.1)


@pytest.mark.parametrize("distance", [5, 200])
def test_separate_modes_keep_their_height(distance):
    values = np.random.default_rng(0).normal(size=DRAW_COUNT) + distance * (np.arange(DRAW_COUNT) % 2)
    density = create_posterior({"x": values}).get_marginal("x").compute_density([[0], [distance]])
    assert density == pytest.approx(stats.norm.pdf(0) / 2, rel=0.08)


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [
        (stats.cauchy(), [False, False]),
        (stats.pareto(1.7), [True, False]),
        (stats.lognorm(0.7), [True, True]),
    ],
)
def test_heavy_tails_have_no_moments(distribution, expected):
    values = distribution.ppf((np.arange(DRAW_COUNT) + 0.5) / DRAW_COUNT)
    marginal = create_posterior({"x": values}).get_marginal("x")
    assert np.isfinite([marginal.mean[0], marginal.sd[0]]).tolist() == expected


def test_discrete_and_constant_variables():
    posterior = create_posterior({"flag": np.arange(DRAW_COUNT) % 10 // 9 * 1.0, "one": np.ones(DRAW_COUNT)})
    assert posterior.get_marginal("flag").mean == pytest.approx([0.1])
    assert posterior.get_marginal("one").median == [1]
    assert all(np.isfinite(posterior.get_marginal(name).peak_density) for name in ("flag", "one"))
    assert np.isfinite(posterior.get_joint_density(("one", "flag"), 0, [0.5]).thresholds)


def test_reweighted_path_is_correct_and_continuous():
    values = np.random.default_rng(1).normal(size=DRAW_COUNT)
    shifts = np.linspace(-0.5, 0.5, 101)
    posterior = create_posterior({"x": values}, np.outer(shifts, values))
    marginal = posterior.get_marginal("x")
    assert marginal.mean == pytest.approx(shifts, abs=0.04)
    assert posterior.compute_expectation(lambda draws, step: draws["x"] - shifts[step]) == pytest.approx(
        0, abs=0.04
    )
    density = marginal.compute_density(np.linspace(-3, 3, 61)[:, None])
    assert np.abs(np.diff(density, 2)).max() < density.max() / 4000  # 1/10,000 for the exact densities
    draws = np.array([posterior.get_draws(step, 50)["x"] for step in range(101)])
    assert np.abs(np.diff(draws, axis=0)).max() < 0.03  # resampling would move them by about 1


@pytest.mark.parametrize("correlation", [0, 0.8, -0.99999])
def test_joint_density_matches_a_normal(correlation):
    exact = stats.multivariate_normal([1, 100], [[1, 5 * correlation], [5 * correlation, 25]])
    x, y = exact.rvs(DRAW_COUNT, random_state=0).T
    joint = create_posterior({"x": x, "y": y}).get_joint_density(("x", "y"), 0, [0.5, 0.9])
    assert joint.thresholds == pytest.approx(exact.logpdf(exact.mean) + np.log([0.5, 0.1]), abs=0.08)
    errors = joint.log_density - exact.logpdf(np.stack([joint.x, joint.y], axis=-1))
    assert np.abs(errors[joint.log_density > joint.thresholds[1]]).mean() < 0.06


def test_joint_density_respects_a_bound():
    x, y = np.random.default_rng(0).normal(size=(2, DRAW_COUNT))
    posterior = create_posterior({"x": x, "y": np.abs(y)}, y=(0, np.inf))
    joint = posterior.get_joint_density(("x", "y"), 0, [0.5])
    assert joint.y.min() == pytest.approx(0, abs=1e-9)
    assert joint.thresholds == pytest.approx([np.log(0.5 / np.pi)], abs=0.08)


@pytest.mark.parametrize("distance", [8, 30])
def test_joint_regions_of_separate_modes_hold_their_mass(distance):
    x, y = np.random.default_rng(0).normal(size=(2, DRAW_COUNT))
    x += distance * (np.arange(DRAW_COUNT) % 2)
    joint = create_posterior({"x": x, "y": y}).get_joint_density(("x", "y"), 0, [0.95])
    is_inside = joint.log_density > joint.thresholds[0]
    radii = np.hypot(np.minimum(np.abs(joint.x), np.abs(joint.x - distance)), joint.y)
    assert radii[is_inside].max() == pytest.approx(np.sqrt(-2 * np.log(0.05)), rel=0.15)


@pytest.mark.parametrize(
    ("distribution", "tolerance"),
    [
        (stats.make_distribution(stats.lognorm)(s=3), 0.001),
        (stats.make_distribution(stats.gamma)(a=0.1), 0.01),
        (stats.Mixture([stats.Normal(), stats.Normal(mu=10, sigma=1)], weights=[0.508, 0.492]), 0.002),
        (stats.Mixture([stats.Normal(), stats.Normal(mu=10, sigma=1)], weights=[0.53, 0.47]), 0.002),
        (stats.Binomial(n=1, p=0.492), 0),
    ],
    ids=["lognormal", "gamma", "near a gap", "further from a gap", "indicator"],
)
def test_smoothing_does_not_bias_the_median(distribution, tolerance):
    values = distribution.icdf((np.arange(DRAW_COUNT) + 0.5) / DRAW_COUNT)
    median = summarize_sample(values, np.full(DRAW_COUNT, 1 / DRAW_COUNT)).smooth_median()
    assert median == pytest.approx(distribution.median(), rel=tolerance)
