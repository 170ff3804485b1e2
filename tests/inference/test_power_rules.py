"""The rules that select the power, against formulas."""

import numpy as np
import pytest
from inference.checks import compute_summary, create_model, summarize_posterior
from inference.oracles import draw_sample
from scipy import optimize, special, stats

from powerpost.model.arrays import OBSERVED
from powerpost.stats.power_selection import parse_power_rule
from powerpost.stats.safebayes import compute_safebayes_terms

EXPONENTIAL = "exponential(rate=t)", {"t": "gamma(shape=1, rate=1)"}
NORMAL = "normal(t, 1)", {"t": "normal(0, 1)"}
COIN = "bernoulli(p)", {"p": "uniform(0, 1)"}
FIVE_POINTS = np.array([0.5, 1, 1.5, 2, 2.5])


def test_safebayes_with_parameter_dependent_support():
    assert (
        summarize_posterior("uniform(0, t)", {"t": "uniform(0, 9)"}, [1, 3, 2, 4, 5], "safebayes")["power"]
        == 1
    )


def test_safebayes_loss():
    terms = compute_safebayes_terms(
        create_model(*EXPONENTIAL), {OBSERVED: FIVE_POINTS}, 5, np.array([0.25, 0.5, 1])
    )
    assert terms.sum(axis=1) == pytest.approx([9.37440, 9.00096, 8.68589], abs=1e-5)
    assert summarize_posterior(*EXPONENTIAL, FIVE_POINTS, "safebayes")["power"] == 1


def test_safebayes_finds_interior_minimum_at_each_size():
    x, sizes = draw_sample("normal(2, 5)", 60, seed=3), np.array([25, 40.5, 60])

    def compute_loss(power, size):
        precision = 1 + power * np.arange(60)
        residuals = x - power * (x.cumsum() - x) / precision
        return (residuals**2 + 1 / precision) @ np.clip(size - np.arange(60), 0, 1)

    expected = [optimize.minimize_scalar(compute_loss, bounds=(1e-4, 1), args=(size,)).x for size in sizes]
    assert 0.01 < min(expected) < max(expected) < 0.5
    result = parse_power_rule("safebayes").select_powers(create_model(*NORMAL), {OBSERVED: x}, sizes).powers
    assert result == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("n", [5, 12, 33.5, 80])
def test_rules_are_recomputed_at_each_size(n):
    x = draw_sample("gamma(3, 2)", 80)
    weights = np.clip(n - np.arange(80), 0, 1)
    mean = np.average(x, weights=weights)
    rules = ["calibrated", "coarsened(alpha=20)"]
    result = compute_summary(*EXPONENTIAL, x, rules, animate={"values": [1, n]})["posteriors"]
    expected = [mean**2 / np.average((x - mean) ** 2, weights=weights), 20 / (20 + n)]
    assert [each["power"] for each in result] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("spread", "seed"), [(1e-3, 0), (30, 0), (1e5, 0), (1e5, 2), (1e5, 5)])
def test_calibrated_power_corrects_a_wrong_scale(spread, seed):
    x = draw_sample(f"normal(0, {spread})", 40, seed)
    assert summarize_posterior(*NORMAL, x, "calibrated")["power"] == pytest.approx(
        min(1 / x.var(), 1e6), rel=1e-4, abs=0
    )


@pytest.mark.parametrize("scale", [1e-14, 1, 1e14])
def test_calibrated_power_on_any_scale(scale):
    x = draw_sample("laplace(3, 1)", 40)
    kurtosis = stats.kurtosis(x, fisher=False)
    result = summarize_posterior(
        "normal(m, s)", {"m": "cauchy(0, 1)", "s": "halfcauchy(1)"}, scale * x, "calibrated"
    )
    assert result["power"] == pytest.approx(2 / (1 + (kurtosis - 1) / 2), rel=1e-3)


@pytest.mark.parametrize(
    ("rule", "model", "data"),
    [
        ("calibrated", EXPONENTIAL, []),
        ("calibrated", EXPONENTIAL, [1, 2]),
        ("calibrated", EXPONENTIAL, [2] * 10),
        ("calibrated", COIN, [1] * 10),
        ("safebayes", EXPONENTIAL, []),
        ("safebayes", EXPONENTIAL, [2]),
    ],
)
def test_rule_without_information_is_not_applied(rule, model, data):
    columns, sizes = {OBSERVED: np.array(data, dtype=float)}, np.array([float(len(data))])
    assert not parse_power_rule(rule).select_powers(create_model(*model), columns, sizes).is_applied.any()
    assert summarize_posterior(*model, data, rule)["power"] == 1


@pytest.mark.parametrize(
    ("values", "scale_prior"),
    [
        ([4.9, 5.6, 4.4, 5.1, 5.3, 4.7, 5.0, 5.8, 4.6, 5.2], "halfnormal(5)"),
        ([2, 2, 2, 2.5, 1.1, 3.2, 1.8, 2.2, 9, 2.1], "exponential(rate=0.2)"),
    ],
    ids=["distinct", "tied"],
)
def test_safebayes_leaves_out_infinite_terms_in_either_prior_order(values, scale_prior):
    x, priors = np.array(values, dtype=float), {"m": "normal(0, 10)", "s": scale_prior}
    scales = np.geomspace(1e-5, 200, 4000)
    frozen = stats.halfnorm(0, 5) if "half" in scale_prior else stats.expon(0, 5)

    def compute_term(power, count):
        """Integrate over the mean in closed form, and over the scale on a grid."""
        precision = 0.01 + power * count / scales**2
        mean = power * x[:count].sum() / scales**2 / precision
        squares = power * ((x[:count, None] - mean) ** 2).sum(axis=0) / scales**2 + 0.01 * mean**2
        log_weights = frozen.logpdf(scales) + (1 - power * count) * np.log(scales)
        losses = np.log(scales) + ((x[count] - mean) ** 2 + 1 / precision) / (2 * scales**2)
        return special.softmax(log_weights - (np.log(precision) + squares) / 2) @ losses

    finite_terms = set(range(1, len(x))) - {np.argmax(x != x[0])}  # the first new value has infinite loss
    expected = optimize.minimize_scalar(
        lambda power: sum(compute_term(power, count) for count in finite_terms), bounds=(1e-4, 1)
    ).x
    for ordered in (priors, dict(reversed(priors.items()))):
        assert summarize_posterior("normal(m, s)", ordered, x, "safebayes")["power"] == pytest.approx(
            expected, rel=0.01
        )


def test_calibrated_power_of_symmetric_mixture():
    x = draw_sample("mixture(0.5*normal(-4, 2.4), 0.5*normal(4, 2.4))", 200)

    def compute_scores(means):
        return special.softmax(-((x - means[:, None]) ** 2) / 2, axis=0) * (x - means[:, None])

    means = optimize.fsolve(lambda means: compute_scores(means).mean(axis=1), [-4, 4])
    j = -optimize.approx_fprime(means, lambda means: compute_scores(means).mean(axis=1))
    expected = 2 / np.trace(np.linalg.solve(j, np.cov(compute_scores(means), bias=True)))
    model = "mixture(0.5*normal(a, 1), 0.5*normal(b, 1))", {"a": "normal(0, 10)", "b": "normal(0, 10)"}
    assert summarize_posterior(*model, x, "calibrated")["power"] == pytest.approx(expected, rel=1e-3)


def test_calibrated_power_where_the_sign_is_not_identified():
    x = draw_sample("normal(9, 2)", 50)
    result = summarize_posterior("normal(t^2, 1)", {"t": "normal(0, 5)"}, x, "calibrated")
    assert result["power"] == pytest.approx(1 / x.var(), rel=1e-4)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_calibrated_power_does_not_depend_on_covariate_units(unit):
    x = draw_sample("gamma(2, 1)", 60)
    y = 1 + x + x * draw_sample("normal(0, 1)", 60, seed=5)
    design = np.stack([np.ones(60), x], axis=1)
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    expected = 2 / np.trace(np.linalg.solve(design.T @ design, design.T * residuals**2 @ design))
    model = "normal(a + b*x, 1)", {"a": "normal(0, 10)", "b": "cauchy(0, 1)"}
    result = summarize_posterior(*model, y, "calibrated", {"x": unit * x})
    assert result["power"] == pytest.approx(expected, rel=1e-3)
