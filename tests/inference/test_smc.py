import numpy as np
import pytest
from inference.smc_oracles import (
    assert_accurate,
    create_grid,
    fit_model,
    integrate_linear_model,
    normalize_log_weights,
    summarize_grid,
    summarize_mixture,
)
from scipy import special, stats

from powerpost.errors import PowerpostError
from powerpost.inference.quadrature.backend import QuadratureBackend
from powerpost.inference.smc import backend, estimator, store
from powerpost.inference.smc.backend import SmcBackend
from powerpost.inference.smc.likelihoods.conjugate import draw_log_gamma
from powerpost.inference.smc.target import create_likelihood
from powerpost.model.arrays import OBSERVED

RNG = np.random.default_rng(0)
X = RNG.normal(2000, 15, 80)  # unscaled, so that the intercept and slope have a correlation of −0.99997
LINE = {OBSERVED: 3 + 0.05 * (X - 2000) + RNG.normal(0, 2, 80), "x": X}
LINE_MODEL = (
    "normal(a + b*x, sigma)",
    {"a": "normal(0, 1000)", "b": "normal(0, 10)", "sigma": "halfnormal(5)"},
)
GROUPS = np.arange(48) % 12
GROUPED = {OBSERVED: RNG.normal(1, 0.4, 12)[GROUPS] + RNG.normal(size=48), "g": GROUPS}
TRIALS = RNG.integers(5, 120, 12).astype(float)
COUNTS = {
    OBSERVED: RNG.binomial(TRIALS.astype(int), RNG.beta(2, 18, 12)).astype(float),
    "n": TRIALS,
    "g": GROUPS[:12],
}


@pytest.fixture(params=["integrated", "sampled", "chains"])
def strategy(request, monkeypatch):
    """Run a test with exact integration, without it, and with Markov chains for the final draws."""
    if request.param != "integrated":
        monkeypatch.setattr(
            backend, "create_likelihood", lambda model, data, _: create_likelihood(model, data, None)
        )
    if request.param == "chains":
        monkeypatch.setattr(estimator, "_MIN_EFFECTIVE_SIZE", np.inf)
        monkeypatch.setattr(estimator, "_MIN_EFFICIENCY", np.inf)


def solve_line(size, power=1.0, prior_power=1.0):
    [sigma], log_weights = create_grid((stats.halfnorm(0, 5), 1e-3, 80), size=1500, prior_power=prior_power)
    row_powers = power * np.clip(size - np.arange(80), 0, 1)
    design = np.column_stack([np.ones(80), X])
    log_evidences, means, sds = integrate_linear_model(
        design, LINE[OBSERVED], row_powers, sigma[:, None], np.diag([1e6, 100.0]), prior_power
    )
    weights, log_evidence = normalize_log_weights(log_weights + log_evidences)
    references = {
        name: summarize_mixture(stats.norm(means[i], sds[i]), weights) for i, name in enumerate("ab")
    }
    return references | {"sigma": summarize_grid(sigma, weights)}, log_evidence


def test_regression_along_any_sweep(strategy):
    steps = [(80, 1, 1), (3.5, 1, 1), (0, 1, 1), (80, 0.05, 1), (40, 30, 1), (6, 1, 0.3), (6, 0, 2)]
    posterior = fit_model(*LINE_MODEL, LINE, *np.transpose(steps))
    for step, settings in enumerate(steps):
        assert_accurate(posterior, *solve_line(*settings), step)


@pytest.mark.parametrize("power", [1, 0.1])
def test_normal_hierarchy_with_a_funnel(strategy, power):
    priors = {"a": "normal(mu, tau)", "mu": "normal(0, 5)", "tau": "halfnormal(2)", "sigma": "halfnormal(2)"}
    posterior = fit_model("normal(a[g], sigma)", priors, GROUPED, powers=power)
    prior = stats.halfnorm(0, 2)
    (tau, sigma), log_weights = create_grid((prior, 1e-4, 12), (prior, 0.2, 12))
    covariances = 25 + tau[:, None, None] ** 2 * np.diag([*np.ones(12), 0])
    log_evidences, means, sds = integrate_linear_model(
        np.eye(13)[GROUPS], GROUPED[OBSERVED], np.full(48, power), sigma[:, None], covariances
    )
    weights, log_evidence = normalize_log_weights(log_weights + log_evidences)
    names = [*(f"a[{level}]" for level in range(12)), "mu"]
    references = {
        name: summarize_mixture(stats.norm(means[i], sds[i]), weights) for i, name in enumerate(names)
    }
    assert_accurate(posterior, references | {"tau": summarize_grid(tau, weights)}, log_evidence)


def test_centered_and_non_centered_spellings_agree():
    priors = {"mu": "normal(1, 5)", "tau": "halfnormal(2)", "s": "halfnormal(2)"}
    centered = fit_model("normal(a[g], 2*s)", priors | {"a": "normal(mu, tau)"}, GROUPED)
    derived = {"a": "mu + tau*z[g]"}
    other = fit_model("normal(mu + tau*z[g], s*2)", priors | {"z": "normal(0, 1)"}, GROUPED, derived=derived)
    marginals = {name: centered.get_marginal(name) for name in ("a[0]", "a[7]", "mu", "tau")}
    references = {
        name: (each.mean[0], each.sd[0], lambda x, each=each: each.compute_cdf(x).item())
        for name, each in marginals.items()
    }
    assert_accurate(other, references, centered.log_evidence[0])


def test_beta_binomial_hierarchy(strategy):
    priors = {"p": "beta(a, b)", "a": "exponential(rate=0.5)", "b": "exponential(rate=0.05)"}
    posterior = fit_model("binomial(n, p[g])", priors, COUNTS, powers=0.7)
    (a, b), log_weights = create_grid((stats.expon(0, 2), 0.01, 50), (stats.expon(0, 20), 0.1, 500))
    y = COUNTS[OBSERVED][:, None]
    first, second = a + 0.7 * y, b + 0.7 * (TRIALS[:, None] - y)
    terms = (
        special.betaln(first, second) - special.betaln(a, b) + 0.7 * np.log(special.comb(TRIALS[:, None], y))
    )
    weights, log_evidence = normalize_log_weights(log_weights + terms.sum(axis=0))
    references = {f"p[{i}]": summarize_mixture(stats.beta(first[i], second[i]), weights) for i in range(12)}
    assert_accurate(posterior, references | {"a": summarize_grid(a, weights)}, log_evidence)


def test_gamma_poisson_hierarchy():
    priors = {"r": "gamma(shape=a, rate=b)", "a": "exponential(rate=1)", "b": "exponential(rate=0.1)"}
    posterior = fit_model("poisson(n*r[g])", priors, COUNTS)
    (a, b), log_weights = create_grid((stats.expon(), 0.01, 30), (stats.expon(0, 10), 0.05, 300))
    y, exposures = COUNTS[OBSERVED][:, None], TRIALS[:, None]
    weights, log_evidence = normalize_log_weights(
        log_weights + stats.nbinom.logpmf(y, a, b / (b + exposures)).sum(axis=0)
    )
    references = {
        f"r[{i}]": summarize_mixture(stats.gamma(a + y[i], scale=1 / (b + exposures[i])), weights)
        for i in range(12)
    }
    assert_accurate(posterior, references | {"b": summarize_grid(b, weights)}, log_evidence)


def test_interpolated_gamma_quantiles_match_scipy():
    shapes, scores = np.meshgrid(np.geomspace(1, 1e5, 300), np.linspace(-5, 5, 101))
    expected = np.log(stats.gamma.ppf(stats.norm.cdf(scores), shapes))
    errors = (draw_log_gamma(shapes, np.array([scores, scores])) - expected) / np.sqrt(
        special.polygamma(1, shapes)
    )
    assert np.abs(errors).max() < 1e-3


TWO_PARAMETER_MODELS = {
    "robust": ("student_t(3, a, b)", "cauchy(0, 10)", "halfcauchy(5)"),
    "vague variance": ("normal(a, sqrt(b))", "normal(0, 1e6)", "inverse_gamma(0.001, 0.001)"),
    "dependent prior": ("laplace(a, b)", "normal(0, 3*b)", "lognormal(0, 1)"),
    "moving support": ("uniform(a, b)", "truncated(normal(0, 10), high=0)", "uniform(0, 30)"),
    "unequal modes": ("normal(a^2, b)", "normal(0.5, 1)", "halfnormal(2)"),
    "label switching": ("mixture(normal(a, 0.7), normal(b, 0.7))", "normal(0, 10)", "normal(0, 10)"),
    "lognormal": ("lognormal(a + x/2000, b)", "normal(0, 3)", "halfnormal(1)"),
}


@pytest.mark.parametrize("name", TWO_PARAMETER_MODELS)
def test_both_backends_agree_on_two_parameters(name):
    likelihood, a, b = TWO_PARAMETER_MODELS[name]
    y = GROUPED[OBSERVED][:30]
    data = {OBSERVED: np.exp(y) if name == "lognormal" else y, "x": X[:30]}
    sampled, exact = (
        fit_model(likelihood, {"a": a, "b": b}, data, [12.5, 30], using=each)
        for each in (SmcBackend(1), QuadratureBackend())
    )
    for step in (0, 1):
        references = {
            key: (
                each.mean[step],
                each.sd[step],
                lambda x, each=each, step=step: each.compute_cdf(np.array([[x]]))[0, step],
            )
            for key, each in ((key, exact.get_marginal(key)) for key in "ab")
        }
        assert_accurate(sampled, references, exact.log_evidence[step], step)
    np.testing.assert_allclose(
        sampled.compute_mean_log_likelihood(), exact.compute_mean_log_likelihood(), atol=0.1
    )
    if name in ("robust", "lognormal"):
        for key in "ab":
            np.testing.assert_allclose(sampled.mode[key], exact.mode[key], atol=1e-3)


def test_medians_and_draws_move_without_jitter():
    sizes = np.geomspace(3, 80, 40)
    posterior = fit_model(*LINE_MODEL, LINE, sizes)
    for name in ("a", "sigma"):
        medians = posterior.get_marginal(name).median
        probabilities = [
            solve_line(size)[0][name].cdf(median) for size, median in zip(sizes, medians, strict=True)
        ]
        assert np.abs(np.diff(stats.norm.ppf(probabilities))).max() < 0.02

    posterior = fit_model(*LINE_MODEL, LINE, [0, 1, 40, 40.01])
    heights = [
        draws["a"] + draws["b"] * X[0] for draws in (posterior.get_draws(step, 50) for step in range(4))
    ]
    assert np.abs(heights[1] - LINE[OBSERVED][0]).max() < 40 < heights[0].std() / 100
    assert np.abs(heights[3] - heights[2]).max() < 0.1 * heights[2].std()


def test_the_same_seed_gives_the_same_draws():
    first, second, third = (
        fit_model(*LINE_MODEL, LINE, using=SmcBackend(seed)).get_weighted_draws(0, 1).values["b"]
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, third)


def test_moments_that_do_not_exist_are_nan():
    likelihood, priors = LINE_MODEL
    derived = {"root": "-a/b", "log_sigma": "log(sigma)"}
    posterior = fit_model(likelihood, priors | {"sigma": "halfcauchy(1)"}, LINE, [0, 80], derived=derived)
    assert np.isnan(posterior.get_marginal("root").mean).all()
    assert np.isnan(posterior.get_marginal("sigma").mean).tolist() == [True, False]
    assert posterior.get_marginal("log_sigma").sd[0] == pytest.approx(np.pi / 2, rel=0.05)


def test_an_unidentified_sum_keeps_the_priors_width():
    priors = {"a": "normal(0, 1000)", "b": "normal(0, 1000)", "s": "halfnormal(2)"}
    posterior = fit_model("student_t(5, a + b, s)", priors, GROUPED)
    assert posterior.get_marginal("a").sd[0] == pytest.approx(1000 / np.sqrt(2), rel=0.05)


@pytest.mark.parametrize(
    ("likelihood", "priors", "prior_power", "name"),
    [
        ("normal(a[g], 1)", {"a": "normal(0, tau)", "tau": "halfnormal(1)"}, 2, "tau"),
        ("normal(a + b, s)", {"a": "normal(0, 1)", "b": "normal(0, 1)", "s": "halfnormal(1)"}, 0, "[ab]"),
    ],
)
def test_an_improper_posterior_is_refused_by_name(likelihood, priors, prior_power, name):
    with pytest.raises(
        PowerpostError, match=rf"model\.prior\.{name}: the posterior of `{name}` at n = 48.*improper"
    ):
        fit_model(likelihood, priors, GROUPED, prior_powers=prior_power)


def test_a_derived_quantity_that_is_partly_undefined_is_refused():
    with pytest.raises(
        PowerpostError, match=r"derived\.r: the expression is undefined on .*% of the posterior"
    ):
        fit_model(*LINE_MODEL, LINE, 4, derived={"r": "sqrt(b)"})


def test_a_narrow_peak_under_a_wide_prior_is_found():
    x = np.arange(400.0, 440)
    data = {"x": x, OBSERVED: 25 * np.exp(-((x - 431.3) ** 2) / 2) + LINE[OBSERVED][:40] / 2 - 1.5}
    priors = {"A": "halfnormal(10)", "s": "halfnormal(2)"}
    wide, narrow = (
        fit_model("normal(A*exp(-(x - c)^2/2), s)", priors | {"c": prior}, data)
        for prior in ("uniform(0, 100000)", "uniform(426, 436)")
    )
    assert wide.get_marginal("c").median[0] == pytest.approx(431.3, abs=0.5)
    assert wide.log_evidence[0] == pytest.approx(narrow.log_evidence[0] - np.log(1e4), abs=0.1)


def test_draws_past_the_memory_budget_are_summarized_without_regenerating_them(monkeypatch):
    priors = {"a": "normal(mu, tau)", "mu": "normal(0, 5)", "tau": "halfnormal(2)"}
    names = ["mu", "tau", *(f"a[{level}]" for level in range(12))]

    def collect_quantiles(posterior):
        return [posterior.get_marginal(name).compute_quantiles([0.1, 0.5]) for name in names]

    expected = collect_quantiles(fit_model("normal(a[g], 1)", priors, GROUPED, [30, 36, 42, 48]))
    monkeypatch.setattr(store, "_MAX_CACHED_CELL_COUNT", 250_000)
    posterior = fit_model("normal(a[g], 1)", priors, GROUPED, [30, 36, 42, 48])
    monkeypatch.delattr(estimator, "stack_variables")  # so that regeneration fails
    np.testing.assert_array_equal(collect_quantiles(posterior), expected)
