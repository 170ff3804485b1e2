"""Test the `predictive` kind for models without covariates."""

import numpy as np
import polars as pl
import pytest
from drawn import NORMAL, create_pipeline
from plot_cases import TWO, X, assert_draws, solve_conjugate
from scipy import stats

from powerpost.scene import Area, Line, Points
from powerpost.text import to_plain_text


def find_mark(panel, mark_type, layer="predictive"):
    (mark,) = (mark for mark in panel.marks if isinstance(mark, mark_type) and mark.layer == layer)
    return mark


def build_line(likelihood, priors, values, **keys):
    model = {"likelihood": likelihood, "prior": priors}
    figure = create_pipeline(kind="predictive", model=model, data={"values": values}, **keys)
    return find_mark(figure.scenes[0].panels[0], Line)


def test_predictive_density_and_histogram():
    (panel,) = create_pipeline(NORMAL, kind="predictive", power=0.5).scenes[0].panels
    posterior, bars = solve_conjugate(power=0.5), find_mark(panel, Area, "data")
    assert_draws(find_mark(panel, Line), stats.norm(posterior.mean(), np.hypot(1, posterior.std())).pdf)
    heights, left_edges = bars.y.reshape(-1, 5)[:, 2], bars.x.reshape(-1, 5)[:, 0]
    assert heights.sum() * (left_edges[1] - left_edges[0]) == pytest.approx(1)


def test_predictive_of_counts():
    model = {"likelihood": "poisson(rate=r)", "prior": {"r": "gamma(shape=2, rate=1)"}}
    (panel,) = create_pipeline(kind="predictive", model=model, data={"values": [3, 0, 4, 4]}).scenes[0].panels
    points = find_mark(panel, Points)
    assert points.y == pytest.approx(stats.nbinom(13, 5 / 6).pmf(points.x), abs=1e-4)


@pytest.mark.parametrize("counts", [[1, 4, 12, 20, 26, 20, 12, 4, 1], [5, 20, 50, 20, 5]])
def test_bars_are_centered_on_integers(counts):
    data = {"values": list(range(1, len(counts) + 1)), "counts": counts}
    bars = find_mark(create_pipeline(TWO, kind="predictive", data=data).scenes[0].panels[0], Area, "data")
    heights, centers = bars.y.reshape(-1, 5)[:, 2], bars.x.reshape(-1, 5)[:, :2].mean(axis=1)
    assert centers[heights > 0] == pytest.approx(data["values"])
    assert heights[heights > 0] == pytest.approx(np.array(counts) / 100)


def test_a_two_parameter_predictive_animates_from_the_prior():
    data = {"simulate": "normal(1.5, 1)", "n": 20}
    for scene in create_pipeline(TWO, kind="predictive", data=data, animate={"frames": 5}).scenes:
        line = find_mark(scene.panels[0], Line)
        assert 0.3 < np.trapezoid(line.y, line.x) < 1.01


def test_a_named_column_labels_its_axis():
    figure = create_pipeline(
        NORMAL, kind="predictive", data={"values": pl.Series("Cost in $ or k$", [1.0, 2.5])}
    )
    assert to_plain_text(figure.scenes[0].panels[0].x.label) == "Cost in $ or k$"


def test_the_predictive_of_a_normal_is_a_student_t():
    line = build_line("normal(m, sqrt(v))", {"m": "uniform(-1e7, 1e7)", "v": "inverse_gamma(2.5, 1)"}, X)
    scale = np.sqrt((1 + 5 * X.var() / 2) / 4.5 * 1.2)
    assert line.y == pytest.approx(stats.t.pdf(line.x, 9, X.mean(), scale), abs=1e-3)


@pytest.mark.parametrize("power", [0, 1e-6])
def test_the_predictive_of_a_posterior_far_wider_than_the_noise(power):
    priors = {"a": "normal(0, 30)", "b": "normal(0, 40)"}
    line = build_line("normal(a + b, 0.01)", priors, X, power=power, axes={"x": [-5, 5]})
    precision = 1 / 2500 + power * 5 / 1e-4
    expected = stats.norm(power * X.sum() / 1e-4 / precision, np.sqrt(1 / precision + 1e-4))
    assert line.y == pytest.approx(expected.pdf(line.x), rel=1e-3)


def test_a_narrow_peak_is_resolved():
    line = build_line("mixture(0.3*normal(0.123, 0.005), 0.7*normal(m, 3))", {"m": "normal(0, 1)"}, X)
    assert line.y.max() == pytest.approx(0.3 * stats.norm(0, 0.005).pdf(0), rel=0.02)


def test_a_spike_among_widely_spread_counts_keeps_its_mass():
    likelihood = "mixture(0.3*binomial(7, 0.999), 0.7*poisson(r))"
    line = build_line(likelihood, {"r": "gamma(shape=2, rate=0.001)"}, [7, 1990, 2020, 7, 2000])
    assert line.y.sum() * (line.x[1] - line.x[0]) == pytest.approx(1, abs=0.01)


def test_a_log_axis_shows_the_density_per_decade():
    line = build_line("lognormal(mu, 1)", {"mu": "normal(0, 1)"}, np.exp(X), axes={"xscale": "log"})
    expected = stats.norm(solve_conjugate().mean(), np.hypot(1, solve_conjugate().std())).pdf(np.log(line.x))
    assert line.y == pytest.approx(np.log(10) * expected, abs=2e-3)
