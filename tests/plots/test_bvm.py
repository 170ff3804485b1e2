"""Test the scenes of the `bvm` kind."""

import numpy as np
import pytest
from drawn import MISSPECIFIED, NORMAL, create_pipeline
from plot_cases import GAMMA, assert_draws, find_layer
from scipy import stats

from powerpost.errors import PowerpostError


def test_rescaled_posterior_is_centered_on_estimate_and_compared_with_limit():
    figure = create_pipeline(GAMMA, kind="bvm", power=0.5)
    [result] = figure.build_summary()["bvm"]["parameters"].values()
    total = 100 / result["estimate"][0]
    assert figure.build_summary()["posteriors"][0]["parameters"]["lambda"]["mean"] == pytest.approx(
        51 / (1 + total / 2), rel=1e-4
    )
    rescaled = stats.gamma(1 + 50, loc=-10 * 100 / total, scale=10 / (1 + total / 2))
    normal, panel = stats.norm(0, np.sqrt(4 / 9 / 0.5)), figure.scenes[0].panels[1]
    for layer, expected in {
        "sandwich": stats.norm(0, np.sqrt(4 / 27)),
        "posterior": rescaled,
        "limit": normal,
    }.items():
        [line] = find_layer(panel, layer)
        assert_draws(line, expected.pdf)
    z = np.linspace(-10, 10, 20001)
    distance = np.trapezoid(np.abs(rescaled.pdf(z) - normal.pdf(z)), z) / 2
    assert result["total_variation"] == [pytest.approx(distance, abs=5e-4)]


def test_alt_text_gives_each_curve_its_own_distance():
    figure = create_pipeline(GAMMA, kind="bvm", power=[1, 0.02])
    distances = figure.build_summary()["bvm"]["parameters"]["lambda"]["total_variation"]
    assert f"{distances[1]:.3f} for γ = 0.02" in figure.plot.build_description()


def test_power_on_prior_leaves_limit_unchanged():
    result = create_pipeline(MISSPECIFIED, kind="bvm", power=0.2, temper="prior").build_summary()["bvm"]
    assert result["parameters"]["lambda"]["limit_variance"] == pytest.approx([4 / 9], rel=1e-4)


def test_derived_quantity_uses_delta_method():
    figure = create_pipeline(GAMMA, kind="bvm", derived={"m": "1/lambda"}, parameter="m")
    result = figure.build_summary()["bvm"]["parameters"]["m"]
    assert result["limit_variance"] + result["sandwich_variance"] == pytest.approx([9 / 4, 3 / 4], rel=1e-4)


def test_hyperparameter_has_no_limit():
    model = {"likelihood": "normal(mu, 1)", "prior": {"mu": "normal(m, 1)", "m": "normal(0, 1)"}}
    [(name, result)] = (
        create_pipeline(NORMAL, kind="bvm", model=model).build_summary()["bvm"]["parameters"].items()
    )
    assert (name, *result["estimate"], *result["limit_variance"]) == (
        "mu",
        pytest.approx(1.4),
        pytest.approx(1),
    )
    with pytest.raises(PowerpostError, match="`m` is not determined by the likelihood"):
        create_pipeline(NORMAL, kind="bvm", model=model, parameter="m")
