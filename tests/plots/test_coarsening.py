"""Test the scenes of the `coarsening` kind."""

import numpy as np
import pytest
from drawn import create_pipeline
from plot_cases import COIN, find_layer
from scipy import special, stats


def test_curves_stop_at_their_step():
    data = {"values": [1] * 56 + [0] * 44 + [1] * 900}
    figure = create_pipeline(
        COIN, kind="coarsening", null={"p": 0.5}, data=data, panels={"values": [10, 100]}
    )
    expected = 1 / (1 + 2**100 * special.beta(57, 45))
    assert find_layer(figure.scenes[0].panels[1], "standard")[0].y[-1] == pytest.approx(expected)
    assert f"n = 100 the null has probability {expected:.2f}" in figure.plot.build_description()


def test_curves_follow_swept_constant():
    model = {"likelihood": "bernoulli(p)", "prior": {"p": "beta(k, k)"}}
    data, panels = {"values": [1, 0], "counts": [56, 44]}, {"vary": "k", "values": [1, 20]}
    figure = create_pipeline(
        kind="coarsening", model=model, constants={"k": 1}, null={"p": 0.5}, data=data, panels=panels
    )
    expected = [1 / (1 + 2**100 * special.beta(56 + k, 44 + k) / special.beta(k, k)) for k in (1, 20)]
    assert [find_layer(panel, "standard")[0].y[-1] for panel in figure.scenes[0].panels] == pytest.approx(
        expected
    )


def test_large_sample_without_sufficient_statistics_far_from_null():
    x = 0.3 + np.random.default_rng(0).standard_t(4, 6000)
    model = {"likelihood": "student_t(4, m, 1)", "prior": {"m": "normal(0, 1)"}}
    result = create_pipeline(
        kind="coarsening", model=model, null={"m": 0}, data={"values": x.tolist()}
    ).build_summary()
    grid = np.linspace(0.1, 0.5, 101)
    log_ratios = stats.t.logpdf(x, 4, grid[:, None]).sum(axis=1) - stats.t.logpdf(x, 4).sum()
    log_odds = special.logsumexp(log_ratios + stats.norm.logpdf(grid)) + np.log(0.004)
    assert np.log(result["coarsening"]["standard"]) == pytest.approx(-log_odds, abs=1e-3)
