"""Test the claims in the titles and captions of the shipped specs about powers and priors."""

from pathlib import Path

import numpy as np
import pytest

import powerpost

FIGURES = Path(__file__).parents[2] / "figures"


def test_null_wins_past_quoted_width():
    null, alternative = powerpost.load(FIGURES / "lindley.toml").summary()["intervals"]["curves"]
    log_factors = np.subtract(null["log_evidence"], alternative["log_evidence"])
    assert np.interp(0, log_factors[30:], alternative["width"][30:]) == pytest.approx(2.26, abs=0.01)


def test_schools_are_pulled_together():
    rows = powerpost.load(FIGURES / "eight-schools.toml").summary()["forest"]["rows"]
    estimates = [row["unpooled"] for row in rows]
    assert estimates == pytest.approx([28, 8, -3, 7, -1, 1, 18, 12], abs=1e-3)
    assert np.ptp([row["median"] for row in rows]) < np.ptp(estimates) / 4


def test_only_lower_power_contains_true_line():
    panels = powerpost.load(FIGURES / "misspecified-noise.toml").summary()["predictive"]["panels"]
    standard, tempered = (np.prod(band, axis=0) < 0 for band in panels[0]["credible_band"])
    assert standard.mean() < 0.7
    assert tempered.all()
