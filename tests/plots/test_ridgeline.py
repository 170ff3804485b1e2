"""Test the scenes of the `ridgeline` kind."""

import numpy as np
import pytest
from drawn import NORMAL, create_pipeline
from plot_cases import assert_draws, find_layer, solve_conjugate
from scipy import stats

from powerpost.scene import Line


def assert_ridges(panel, distributions, *, equal_heights=False):
    """Check the ridges from top to bottom against `distributions`, whose modes are their medians."""
    lines, peaks = find_layer(panel, "posterior", Line), [each.pdf(each.median()) for each in distributions]
    baselines = range(len(lines))[::-1]
    heights = [line.y.max() - baseline for line, baseline in zip(lines, baselines, strict=True)]
    assert (min if equal_heights else max)(heights) == pytest.approx(1.8, rel=0.01)
    for baseline, line, exact, peak, height in zip(
        baselines, lines, distributions, peaks, heights, strict=True
    ):
        scale = peak / height if equal_heights else max(peaks) / max(heights)
        assert_draws(Line(line.x, (line.y - baseline) * scale, line.style), exact.pdf, 3e-3)


@pytest.mark.parametrize("keys", [{}, {"panels": {"vary": "n"}}])
def test_a_row_for_each_step(keys):
    (panel,) = create_pipeline(NORMAL, keys, kind="ridgeline").scenes[0].panels
    assert [label for _, label in panel.y.names] == [f"n = {size}" for size in range(1, 6)]
    assert_ridges(panel, [solve_conjugate(size) for size in range(1, 6)])


def test_a_row_for_each_curve_in_each_frame():
    scenes = create_pipeline(
        NORMAL, kind="ridgeline", power=[1, 0.5], equal_heights=True, animate={"values": [2, 5]}
    ).scenes
    for size, scene in zip((2, 5), scenes, strict=True):
        assert_ridges(
            scene.panels[0], [solve_conjugate(size, power) for power in (1, 0.5)], equal_heights=True
        )


def test_a_row_for_each_level():
    model = {"likelihood": "normal(mu[site], 1)", "prior": {"mu": "normal(0, 1)"}}
    data = {"values": [1.0, 3.0, -2.0], "covariates": {"site": ["North", "North", "South"]}}
    (panel,) = create_pipeline(kind="ridgeline", model=model, data=data).scenes[0].panels
    assert [label for _, label in panel.y.names] == ["North", "South"]
    assert_ridges(panel, [stats.norm(4 / 3, np.sqrt(1 / 3)), stats.norm(-1, np.sqrt(1 / 2))])
