"""Test the scenes of the `occam` kind."""

import pytest
from drawn import NORMAL, create_pipeline, find_marks
from plot_cases import solve_conjugate
from scipy import stats

from powerpost.scene import Bracket


def test_occam_widths():
    (panel,) = create_pipeline(NORMAL, kind="occam", power=0.7).scenes[0].panels
    posterior = solve_conjugate(power=0.7)
    widths = [bracket.right - bracket.left for bracket in find_marks(panel, Bracket)]
    mode = posterior.mean()
    assert widths == pytest.approx([1 / stats.norm.pdf(mode), 1 / posterior.pdf(mode)], rel=1e-5)
