"""Specs and closed forms that the tests of several kinds share."""

import numpy as np
from drawn import LINE_X, LINE_Y, MISSPECIFIED, NORMAL
from scipy import stats

X = np.array(NORMAL["data"]["values"])
DESIGN = np.column_stack([np.ones(9), LINE_X])
COVARIANCE = np.linalg.inv(np.eye(2) + DESIGN.T @ DESIGN / 0.04)
MEAN = COVARIANCE @ DESIGN.T @ LINE_Y / 0.04
TWO = {
    "model": {"likelihood": "normal(mu, sigma)", "prior": {"mu": "normal(0, 5)", "sigma": "halfnormal(3)"}}
}
COIN = {"model": {"likelihood": "bernoulli(p)", "prior": {"p": "beta(1, 1)"}}}
GAMMA = MISSPECIFIED | {"data": MISSPECIFIED["data"] | {"n": 100}}


def solve_conjugate(n=5, power=1):
    weights = power * np.clip(n - np.arange(5), 0, 1)
    return stats.norm(weights @ X / (1 + weights.sum()), (1 + weights.sum()) ** -0.5)


def assert_draws(line, density, tolerance=2e-3):
    """Between its points too, so that a peak cannot be a polygon."""
    x = np.linspace(line.x[0], line.x[-1], 3001)[1:-1]
    assert np.abs(np.interp(x, line.x, line.y) - density(x)).max() < tolerance * density(x).max()


def find_layer(panel, layer, mark_type=object, series=None):
    """Return the marks of `panel` in `layer`, optionally only of one type or series."""
    return [
        mark
        for mark in panel.marks
        if mark.layer == layer and isinstance(mark, mark_type) and series in (None, mark.series)
    ]
