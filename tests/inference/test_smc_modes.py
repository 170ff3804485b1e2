"""The sampler on modes that differ in several parameters at once, against sums over a grid."""

import numpy as np
import pytest
from inference.smc_oracles import assert_accurate, fit_model, normalize_log_weights, summarize_even_grid
from scipy import stats

from powerpost.errors import PowerpostError
from powerpost.inference.smc import path
from powerpost.model.arrays import OBSERVED

RNG = np.random.default_rng(3)
X, Z, U, NOISE = RNG.normal(size=(4, 16))
POSITIONS = np.arange(16.0)
PRIORS = {
    "a": "normal(0.5, 2)",
    "b": "normal(0.3, 2)",
    "c": "laplace(0.2, 2)",
}  # so that the modes are unequal


def compute_normal_density(residual):
    return np.exp(-(residual**2) / 2) / np.sqrt(2 * np.pi)


# The likelihood, the observations, and one row's density.
MODELS = {
    "label switching": (
        "mixture(logistic(c)*normal(a, 1), (1 - logistic(c))*normal(b, 1))",
        np.where(POSITIONS < 4, -4, 3) + NOISE,
        lambda a, b, c, y, *_: (
            (compute_normal_density(y - a) + np.exp(-c) * compute_normal_density(y - b)) / (1 + np.exp(-c))
        ),
    ),
    "product": (
        "normal(a*b*x + c, 1)",
        4 * X + NOISE,
        lambda a, b, c, y, x, *_: compute_normal_density(y - a * b * x - c),
    ),
    "sign flip": (
        "normal(a*b*x + a*c*z + b*c*u, 1)",
        2 * X + 3 * Z + 2 * U + NOISE,
        lambda a, b, c, y, x, z, u: compute_normal_density(y - a * b * x - a * c * z - b * c * u),
    ),
    "square": (
        "normal(a + b**2 + c*x, 1)",
        9 + NOISE,
        lambda a, b, c, y, x, *_: compute_normal_density(y - a - b**2 - c * x),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_separated_modes_have_their_exact_masses(name):
    likelihood, y, compute_density = MODELS[name]
    axis = np.linspace(-8, 8, 161)
    a, b, c = np.ix_(axis, axis, axis)
    weights = stats.norm(0.5, 2).pdf(a) * stats.norm(0.3, 2).pdf(b) * stats.laplace(0.2, 2).pdf(c) * 0.1**3
    for row in zip(y, X, Z, U, strict=True):
        weights *= compute_density(a, b, c, *row)
    weights, log_evidence = normalize_log_weights(np.log(weights + 1e-300))
    references = {key: summarize_even_grid(axis, np.einsum(f"abc->{key}", weights)) for key in PRIORS}
    posterior = fit_model(likelihood, PRIORS, {OBSERVED: y, "x": X, "z": Z, "u": U})
    assert_accurate(posterior, references, log_evidence)
    assert posterior.get_marginal("b").compute_cdf(0.0) == pytest.approx(references["b"].cdf(0), abs=0.01)


PEAKS = "normal(A*exp(-(x - c)^2/2) + B*exp(-(x - d)^2/2), 0.5)"
PEAK_DATA = {
    OBSERVED: 60 * compute_normal_density(POSITIONS - 3.3)
    + 25 * compute_normal_density(POSITIONS - 11.2)
    + NOISE / 2,
    "x": POSITIONS,
}


def fit_peaks(first_prior, second_prior):
    priors = {"A": "halfnormal(20)", "B": "halfnormal(20)", "c": first_prior, "d": second_prior}
    return fit_model(PEAKS, priors, PEAK_DATA)


def test_both_labelings_of_narrow_peaks_under_wide_priors_are_found():
    both, single = (
        fit_peaks("uniform(0, 1e5)", "uniform(0, 1e5)"),
        fit_peaks("uniform(2, 4)", "uniform(10, 12)"),
    )
    assert both.get_marginal("c").compute_cdf(7.0) == pytest.approx(0.5, abs=0.01)
    assert both.get_marginal("c").median == pytest.approx((3.3 + 11.2) / 2, abs=0.2)
    assert both.log_evidence == pytest.approx(single.log_evidence + np.log(2 * (2 / 1e5) ** 2), abs=0.1)


def test_modes_that_outlast_the_search_are_refused_by_name(monkeypatch):
    monkeypatch.setattr(path, "_SEARCH_ROUND_COUNT", 1)
    monkeypatch.setattr(path, "_EFFORT_LEVEL_COUNT", 1)
    with pytest.raises(PowerpostError, match=r"model\.prior\.[ABcd]: the posterior of .*separated modes"):
        fit_peaks("uniform(0, 1e5)", "uniform(0, 1e5)")
