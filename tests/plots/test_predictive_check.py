"""Test the `predictive_check` kind against closed forms."""

import numpy as np
import pytest
from drawn import LINE, NORMAL, create_pipeline, find_text_overlaps
from plot_cases import COIN, X, solve_conjugate
from scipy import integrate, stats

from powerpost.errors import PowerpostError
from powerpost.scene import Rule


def get_statistics(*tables, **keys):
    return create_pipeline(*tables, kind="predictive_check", **keys).build_summary()["predictive_check"][
        "statistics"
    ]


def assert_probability(actual, expected):
    """Allow four standard errors of 4,000 independent replicates."""
    assert actual == pytest.approx(expected, abs=4 * np.sqrt(expected * (1 - expected) / 4000))


@pytest.mark.parametrize("power", [1, 0.3])
def test_tail_probabilities_of_a_normal_model(power):
    result, posterior = (
        get_statistics(NORMAL, statistic=["mean", "sd", "max"], power=power),
        solve_conjugate(power=power),
    )
    assert result["sd"]["observed"] == pytest.approx([X.std(ddof=1)])
    assert_probability(result["sd"]["below"][0], stats.chi2(4).cdf(5 * X.var()))
    assert_probability(
        result["mean"]["above"][0], stats.norm(posterior.mean(), np.sqrt(posterior.var() + 0.2)).sf(X.mean())
    )
    expected = integrate.quad(lambda mu: posterior.pdf(mu) * stats.norm.cdf(X.max() - mu) ** 5, -8, 8)[0]
    assert_probability(result["max"]["below"][0], expected)


def test_ties_count_in_both_tails():
    result = get_statistics(COIN, data={"values": [1, 1, 0, 1, 0]}, statistic="sum")["sum"]
    assert_probability(result["below"][0], stats.betabinom(5, 4, 3).cdf(3))
    assert_probability(result["above"][0], stats.betabinom(5, 4, 3).sf(2))


def test_replicates_use_each_rows_covariates():
    # Without the covariates, replicates would have no trend, and so no autocorrelation.
    assert 0.1 < get_statistics(LINE, statistic="autocorrelation")["autocorrelation"]["above"][0] < 0.9


def test_an_empty_tail_is_reported_as_a_bound():
    data = {"values": [*X, -9.0]}
    figure = create_pipeline(NORMAL, kind="predictive_check", data=data, statistic="min")
    (panel,) = figure.scenes[0].panels
    (rule,) = (mark for mark in panel.marks if isinstance(mark, Rule))
    assert (rule.at, rule.label) == (-9, "P(≤ −9) < 0.001")
    assert panel.x.low < -9


@pytest.mark.parametrize("statistic", [[], "sd", ["min", "skewness"]])
def test_animation_from_no_data(statistic):
    figure = create_pipeline(
        NORMAL, kind="predictive_check", statistic=statistic, animate={"values": [0, 1, 2.5, 5]}
    )
    assert find_text_overlaps(figure, figure.scenes) == []
    assert "nan" not in figure.get_metadata().alt.split()


def test_overlay_has_a_line_for_each_replicate():
    (panel,) = create_pipeline(NORMAL, kind="predictive_check", replicates=7).scenes[0].panels
    assert [mark.layer for mark in panel.marks].count("replicates") == 7


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"statistic": "minimum"}, "statistic: `minimum` is not a statistic; did you mean `min`"),
        ({"data": {}}, "no observations"),
        (
            {"data": {"simulate": "normal(0, 1)", "n": 100_000}, "replicates": 4000},
            "the maximum is 200,000,000",
        ),
    ],
)
def test_invalid_input_is_located(keys, message):
    with pytest.raises(PowerpostError, match=message):
        create_pipeline(NORMAL, keys, kind="predictive_check").check_figure()
