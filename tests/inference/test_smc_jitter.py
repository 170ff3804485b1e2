"""The change of a median's error between neighboring stages, on likelihoods that nothing integrates out."""

import numpy as np
import pytest
from inference.smc_oracles import fit_model, summarize_even_grid
from scipy import optimize, special

from powerpost.errors import PowerpostError
from powerpost.inference.smc import estimator
from powerpost.model.arrays import OBSERVED

RNG = np.random.default_rng(5)
X, Z = RNG.normal([[1], [0]], 1, size=(2, 12))
PRIORS = dict.fromkeys("abc", "normal(0, 1.5)")
SWEEPS = {"n": (np.linspace(1, 12, 12), np.ones(12)), "power": (np.full(12, 12), np.geomspace(0.05, 1, 12))}

# The likelihood, the observations, and one row's log density given its linear predictor.
MODELS = {
    "logistic": (
        "bernoulli(logistic(a + b*x + c*z))",
        1.0 * (RNG.random(12) < special.expit(X - 1)),
        lambda y, predictor: special.log_expit((2 * y - 1) * predictor),
    ),
    "poisson": (
        "poisson(exp(a + b*x + c*z))",
        1.0 * RNG.poisson(np.exp(0.3 * X - 0.5 * Z)),
        lambda y, predictor: y * predictor - np.exp(predictor),
    ),
    "student": (
        "student_t(3, a + b*x + c*z, 1)",
        X + RNG.standard_t(3, 12),
        lambda y, predictor: -2 * np.log1p((y - predictor) ** 2 / 3),
    ),
}


def fit_sweep(name, sweep):
    likelihood, y, _ = MODELS[name]
    return fit_model(likelihood, PRIORS, {OBSERVED: y, "x": X, "z": Z}, *SWEEPS[sweep])


def measure_jitter(posterior, name, sweep):
    """Return the largest change of a median's error, in sd, against sums over a grid."""
    (_, y, compute_log_density), axis = MODELS[name], np.linspace(-7, 7, 81)
    a, b, c = np.ix_(axis, axis, axis)
    log_likelihoods = np.cumsum(
        [compute_log_density(value, a + b * x + c * z) for value, x, z in zip(y, X, Z, strict=True)], axis=0
    )
    errors = []
    for step, (size, power) in enumerate(zip(*SWEEPS[sweep], strict=True)):
        weights = special.softmax(power * log_likelihoods[int(size) - 1] - (a**2 + b**2 + c**2) / 4.5)
        for key in PRIORS:
            _, sd, cdf = summarize_even_grid(axis, np.einsum(f"abc->{key}", weights))
            expected = optimize.brentq(lambda x, cdf=cdf: cdf(x) - 0.5, -7, 7)
            errors.append((posterior.get_marginal(key).median[step] - expected) / sd)
    return np.abs(np.diff(np.reshape(errors, (-1, 3)), axis=0)).max()


@pytest.mark.parametrize("sweep", SWEEPS)
@pytest.mark.parametrize("name", MODELS)
def test_medians_do_not_jitter(name, sweep):
    assert measure_jitter(fit_sweep(name, sweep), name, sweep) < 0.02


def test_medians_from_markov_chains_do_not_jitter(monkeypatch):
    monkeypatch.setattr(estimator, "_MIN_EFFECTIVE_SIZE", np.inf)
    monkeypatch.setattr(estimator, "_MIN_EFFICIENCY", np.inf)
    monkeypatch.setitem(SWEEPS, "short", (np.arange(3, 7), np.ones(4)))
    assert measure_jitter(fit_sweep("poisson", "short"), "poisson", "short") < 0.02


def test_jitter_that_the_limit_on_draws_cannot_remove_is_refused(monkeypatch):
    monkeypatch.setattr(estimator, "_MAX_DRAW_CELL_COUNT", 3 * 8192)
    with pytest.raises(PowerpostError, match=r"model\.prior\.[abc]: .* may jitter by .* the limit is 0\.02"):
        fit_sweep("poisson", "n")
