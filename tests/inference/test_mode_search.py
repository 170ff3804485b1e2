"""Narrow modes on plateaus, swept over their true position, against sums on dense grids."""

import numpy as np
import pytest
from inference.checks import create_model, summarize_posterior
from scipy import special, stats

from powerpost.errors import PowerpostError
from powerpost.inference.quadrature import posteriors as posteriors_module
from powerpost.inference.quadrature.coreset import compress_data
from powerpost.inference.quadrature.point_estimates import find_mle, find_modes
from powerpost.inference.quadrature.posteriors import PosteriorBatch
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model.arrays import OBSERVED

PRIOR, PRIOR_TEXT = stats.norm(550, 100), "normal(550, 100)"
X = np.linspace(400, 700, 101)
# Cells whose edges include every covariate value, so that the midpoint rule also holds for step functions.
EDGES = np.linspace(-200, 1300, 50_001)
CENTERS, WIDTH = (EDGES[1:] + EDGES[:-1]) / 2, EDGES[1] - EDGES[0]
POSITIONS = np.linspace(411.3, 688.1, 8)

MEANS = {
    "5*exp(-((x - c)/3)^2/2)": lambda x, c: 5 * np.exp(-(((x - c) / 3) ** 2) / 2),
    "6/(1 + ((x - c)/2)^2)": lambda x, c: 6 / (1 + ((x - c) / 2) ** 2),
    "3*logistic((x - c)/2)": lambda x, c: 3 * special.expit((x - c) / 2),
    "2*(x > c)": lambda x, c: 2.0 * (x > c),
    "5*(abs(x - c) < 6)": lambda x, c: 5.0 * (np.abs(x - c) < 6),
}
SHAPES = list(MEANS)


def summarize_grid(centers, log_masses):
    """Return the summary and the log total of evenly spaced cells."""
    weights = special.softmax(log_masses)
    mean = weights @ centers
    cdf = np.interp([0.5, 0.025, 0.975], weights.cumsum(), centers + (centers[1] - centers[0]) / 2)
    summary = {"mean": mean, "sd": np.sqrt(weights @ (centers - mean) ** 2), "median": cdf[0]}
    return summary | {"interval": list(cdf[1:])}, special.logsumexp(log_masses)


def assert_matches_grid(actual, name, centers, log_masses):
    """Compare at the resolution of the grid, whose quantiles are interpolated linearly."""
    expected, log_evidence = summarize_grid(centers, log_masses)
    tolerance = 1e-3 * max(expected["sd"], np.ptp(expected["interval"]) / 3.92)
    for key, value in expected.items():
        assert actual["parameters"][name][key] == pytest.approx(
            value, abs=tolerance + 0.03 * (centers[1] - centers[0])
        ), key
    assert actual["log_evidence"] == pytest.approx(log_evidence, abs=5e-4)


def simulate_data(mean, position):
    return MEANS[mean](X, position) + np.random.default_rng(int(position)).normal(size=len(X))


@pytest.fixture(scope="module", params=SHAPES)
def shape(request):
    """The expression, and its values as [cell, row]."""
    return request.param, MEANS[request.param](X, CENTERS[:, None])


def compute_line_terms(means, y):
    """Return Σ m y and Σ m² for each cell, and the log masses at zero amplitude."""
    return (
        means @ y,
        np.vecdot(means, means),
        PRIOR.logpdf(CENTERS) + np.log(WIDTH) + stats.norm.logpdf(y).sum(),
    )


def test_position_is_found_anywhere(shape):
    mean, means = shape
    for position in POSITIONS:
        y = simulate_data(mean, position)
        cross, square, base = compute_line_terms(means, y)
        actual = summarize_posterior(f"normal({mean}, 1)", {"c": PRIOR_TEXT}, y, covariates={"x": X})
        assert_matches_grid(actual, "c", CENTERS, base + cross - square / 2)


def test_position_is_found_with_unknown_amplitude(shape):
    mean, means = shape
    for position in POSITIONS[[1, 6]]:
        y = simulate_data(mean, position)
        cross, square, base = compute_line_terms(means, y)
        actual = summarize_posterior(
            f"normal(a*({mean}), 1)", {"a": "normal(0, 1)", "c": PRIOR_TEXT}, y, covariates={"x": X}
        )
        assert_matches_grid(actual, "c", CENTERS, base + cross**2 / (2 + 2 * square) - np.log1p(square) / 2)


@pytest.mark.parametrize("frequency", [0.37, 1.52, 2.81])
def test_frequency_is_found_with_unknown_phase(frequency):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 60)
    y = 2 * np.sin(frequency * x + 2) + rng.normal(size=60)
    centers, phases = (np.arange(15_000) + 0.5) / 5000, np.linspace(0, 2 * np.pi, 128, endpoint=False)
    waves = np.exp(1j * np.outer(centers, x))
    cross = 2 * (np.outer(waves @ y, np.exp(1j * phases))).imag
    square = 2 * (60 - np.outer((waves**2).sum(axis=1), np.exp(2j * phases)).real)
    log_masses = (
        special.logsumexp(cross - square / 2, axis=1) + stats.norm.logpdf(y).sum() - np.log(15_000 * 128)
    )
    priors = {"p": f"uniform(0, {2 * np.pi})", "w": "uniform(0, 3)"}
    assert_matches_grid(
        summarize_posterior("normal(2*sin(w*x + p), 1)", priors, y, covariates={"x": x}),
        "w",
        centers,
        log_masses,
    )


def test_unbounded_aliases_are_refused():
    x = np.arange(40.0)
    with pytest.raises(PowerpostError, match="more oscillations of sin or cos"):
        summarize_posterior(
            "normal(3*sin(w*x), 1)", {"w": "halfnormal(1e4)"}, 3 * np.sin(x), covariates={"x": x}
        )


@pytest.mark.parametrize("position", [-7.3, 2.7])
def test_narrow_mixture_component_is_found(position):
    rng = np.random.default_rng(1)
    y = np.append(rng.normal(0, 5, 150), rng.normal(position, 0.05, 12))
    centers = np.arange(-30, 30, 0.002)
    ratios = stats.norm.pdf(y, centers[:, None], 0.05) / stats.norm.pdf(y, 0, 5)
    nodes, weights = np.polynomial.legendre.leggauss(82)  # exact for this polynomial in the weight
    terms = [np.log1p((node + 1) / 2 * (ratios - 1)).sum(axis=1) for node in nodes[:40]]
    log_masses = special.logsumexp(terms, axis=0, b=weights[:40, None] / 2)
    log_masses += stats.norm.logpdf(centers, 0, 5) + np.log(0.002) + stats.norm.logpdf(y, 0, 5).sum()
    likelihood = "mixture(w*normal(m, 0.05), (1 - w)*normal(0, 5))"
    assert_matches_grid(
        summarize_posterior(likelihood, {"w": "beta(1, 1)", "m": "normal(0, 5)"}, y), "m", centers, log_masses
    )


def test_exchangeable_peaks_share_both_modes():
    y = MEANS[SHAPES[0]](X, 451) * 2 + MEANS[SHAPES[0]](X, 620) * 2
    likelihood = "normal(10*exp(-((x - c)/3)^2/2) + 10*exp(-((x - d)/3)^2/2), 1)"
    actual = summarize_posterior(likelihood, {"c": PRIOR_TEXT, "d": PRIOR_TEXT}, y, covariates={"x": X})[
        "parameters"
    ]
    for name in "cd":
        assert (actual[name]["mean"], actual[name]["sd"]) == pytest.approx((535.5, 84.5), abs=0.05)


@pytest.mark.parametrize("mean", [SHAPES[0], SHAPES[3]])
def test_coreset_keeps_narrow_mode(mean):
    rng = np.random.default_rng(2)
    x = rng.uniform(-2000, 3000, 8000)
    data = {"x": x, OBSERVED: MEANS[mean](x, 617.3) + rng.normal(size=len(x))}
    model, sizes = create_model(f"normal({mean}, 1)", {"c": PRIOR_TEXT}), np.array([6000.0, 8000])
    coreset = compress_data(model, data, sizes, 1.0)
    assert coreset.lengths.max() < 1000
    actual, expected = (
        PosteriorBatch(batch, 1.0).verify_accuracy()
        for batch in (coreset, WeightedDataBatch.from_data(model, data, sizes))
    )
    np.testing.assert_allclose(expected.get_marginal(0).median, 617.3, atol=2)
    np.testing.assert_allclose(actual.get_marginal(0).mean, expected.get_marginal(0).mean, atol=2e-5, rtol=0)
    np.testing.assert_allclose(actual.log_evidence, expected.log_evidence, atol=1e-4, rtol=0)


@pytest.mark.parametrize("position", POSITIONS[::2])
def test_mle_and_mode_are_global(position):
    y = simulate_data(SHAPES[0], position)
    log_likelihood = -((y - MEANS[SHAPES[0]](X, CENTERS[20_000:30_000, None])) ** 2).sum(axis=1) / 2
    model = create_model(f"normal({SHAPES[0]}, 1)", {"c": PRIOR_TEXT})
    data = WeightedDataBatch.from_data(model, {"x": X, OBSERVED: y}, np.array([101.0]))
    expected = CENTERS[20_000 + log_likelihood.argmax()]
    assert find_mle(data).theta.item() == pytest.approx(expected, abs=WIDTH)
    assert find_modes(PosteriorBatch(data, 1.0)).item() == pytest.approx(expected, abs=WIDTH)


def test_verification_recovers_modes_that_first_search_lost(monkeypatch):
    search_modes = posteriors_module.search_modes

    def search_without_modes(*arguments):
        return {
            index: hints._replace(knots=np.full_like(hints.knots[:1], np.nan), edges=hints.edges[:0])
            for index, hints in search_modes(*arguments).items()
        }

    model, x = create_model("normal(9*exp(-(x - c)^2), 1)", {"c": PRIOR_TEXT}), np.linspace(400, 700, 901)
    monkeypatch.setattr(posteriors_module, "search_modes", search_without_modes)
    missed_count = 0
    for position in POSITIONS:
        columns = {"x": x, OBSERVED: 9 * np.exp(-((x - position) ** 2))}
        batch = PosteriorBatch(WeightedDataBatch.from_data(model, columns, np.array([901.0])), 1.0)
        missed_count += abs(batch.get_marginal(0).median.item() - position) > 1
        assert batch.verify_accuracy().get_marginal(0).median.item() == pytest.approx(position, abs=0.01)
    assert missed_count > 0
