"""Test what every kind has in common."""

import numpy as np
import pytest
from drawn import LINE, MISSPECIFIED, NORMAL, create_pipeline, find_text_overlaps
from plot_cases import COIN

from powerpost.analysis.sweep_grid import SweepAxis, SweepGrid
from powerpost.errors import PowerpostError
from powerpost.plots.common.axis_limits import compute_axis_limits

SMALL = {"data": MISSPECIFIED["data"] | {"n": 30}}
KINDS = {
    **dict.fromkeys(
        ("posterior", "occam", "evidence", "bvm", "predictive", "intervals", "forest"), MISSPECIFIED | SMALL
    ),
    "coverage": MISSPECIFIED | SMALL | {"replicates": 20},
    "coarsening": MISSPECIFIED | SMALL | {"replicates": 3, "null": {"lambda": 0.7}},
    "joint": LINE,
}


@pytest.mark.parametrize("table", ["animate", "panels"])
@pytest.mark.parametrize(
    "steps", [{"vary": "n", "values": [0, 2.5, 9]}, {"vary": "power", "values": [0, 0.5, 2]}]
)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_takes_steps(kind, steps, table):
    if (kind, steps["vary"]) == ("coarsening", "power"):
        with pytest.raises(PowerpostError, match="takes its power from `alpha`"):
            create_pipeline(KINDS[kind], {table: steps}, kind=kind)
        return
    if (kind, steps["vary"]) == ("coverage", "n"):
        with pytest.raises(PowerpostError, match="whole numbers from 1"):
            create_pipeline(KINDS[kind], {table: steps}, kind=kind)
        steps = steps | {"values": [1, 3, 9]}
    figure = create_pipeline(KINDS[kind], {table: steps}, kind=kind)
    assert len(figure.scenes) == (3 if table == "animate" else 1)
    assert find_text_overlaps(figure, figure.scenes) == []
    assert "nan" not in figure.get_metadata().alt.split()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (LINE | {"kind": "occam"}, "one parameter"),
        (NORMAL | {"kind": "joint"}, "two parameters"),
        (NORMAL | {"kind": "coverage"}, "needs a true process"),
        (NORMAL | {"show": {"prio": False}}, "prior"),
        (
            NORMAL
            | {"kind": "bvm", "model": {"likelihood": "uniform(0, t)", "prior": {"t": "halfnormal(5)"}}},
            "no normal limit",
        ),
    ],
)
def test_a_kind_says_what_it_cannot_draw(keys, message):
    with pytest.raises(PowerpostError, match=message):
        create_pipeline(keys).check_figure()


def test_the_counter():
    data = {"data": {"values": [1, 0], "counts": [400, 600]}}
    assert create_pipeline(COIN, data, counter="{n:,} tosses").scenes[0].counter == "1,000 tosses"
    assert create_pipeline(COIN, data, counter="").scenes[0].counter == ""
    binomial = COIN["model"] | {"likelihood": "binomial(1000, p)"}
    assert create_pipeline(model=binomial, data={"values": [31]}).scenes[0].counter == "1,000 trials"


def test_default_counters_are_whole_and_state_a_binomials_trials():
    scenes = create_pipeline(COIN, data={"values": [1, 0, 1]}, animate={"frames": 12}).scenes
    assert {scene.counter for scene in scenes.outlines} == {f"n = {size}" for size in range(4)}
    binomial = COIN["model"] | {"likelihood": "binomial(50, p)"}
    figure = create_pipeline(model=binomial, data={"values": [20, 25]})
    assert figure.scenes[0].counter == "100 trials in 2 rows"
    assert "(100 trials in 2 rows)" in figure.plot.build_description()


def test_a_following_axis_is_smooth_along_each_of_two_sliders():
    axes = tuple(SweepAxis("n", None, np.arange(count), 0) for count in (3, 20))
    grid = SweepGrid(axes, frames=60)
    heights = np.outer([1, 1, 1], np.geomspace(1, 100, 20))
    tops = compute_axis_limits(0, heights.ravel(), "follow", grid).high.reshape(3, 20)
    assert (tops >= heights * (1 - 1e-12)).all() and (tops < 1.5 * heights).all()
    assert tops == pytest.approx(np.tile(tops[0], (3, 1)))
