"""Test sweeps, placeholders and summaries through whole specs."""

import re
import subprocess
import sys

import numpy as np
import pytest
from drawn import LINE, NORMAL, create_pipeline
from plot_cases import GAMMA, solve_conjugate
from scipy import stats

from powerpost.errors import PowerpostError
from powerpost.summary_table import format_summary_table
from powerpost.text import format_estimate

BASE = """
power = [1, 0.5]
model.likelihood = "normal(mu, sigma)"
model.prior = {mu = "normal(0, 5)", sigma = "halfnormal(3)"}
data.values = [1, 2, 4]
"""


@pytest.fixture
def base_spec(tmp_path):
    (tmp_path / "base.toml").write_text(BASE)
    return {"extends": str(tmp_path / "base.toml")}


def test_placeholders_quote_each_frames_numbers():
    title = r"{n} points, $\frac{n}{2}$: {mean:.3f} or {2.mean:.3f} at {2.power}"
    scenes = create_pipeline(NORMAL, title=title, power=[1, 0.5], animate={"values": [2, 5]}).scenes
    assert [scene.title for scene in scenes] == [
        rf"{n} points, $\frac{{n}}{{2}}$: {solve_conjugate(n).mean():.3f} "
        f"or {solve_conjugate(n, 0.5).mean():.3f} at 0.5"
        for n in (2, 5)
    ]
    with pytest.raises(PowerpostError, match=r"caption.*did you mean \{median\}"):
        create_pipeline(NORMAL, caption="{medain}").check_figure()


def test_a_sweep_keeps_the_specs_own_powers_but_not_inherited_ones(base_spec):
    sweep = {"animate": {"vary": "power", "values": [0.1, 0.2]}}
    assert [each["power"] for each in create_pipeline(base_spec, sweep).build_summary()["posteriors"]] == [
        0.2
    ]
    assert [
        each["power"] for each in create_pipeline(NORMAL, sweep, power=1).build_summary()["posteriors"]
    ] == [
        0.2,
        1,
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"title": "{mean}"}, r"title.*\{a\.mean\} or \{b\.mean\}"),
        ({"axes": {"labels": {"c": "Slope"}}}, r"axes\.labels\.c.*no such name"),
        ({"parameter": "b", "curve": [{}, {"model": {"likelihood": "normal(a*x, 1)"}}]}, "curve 2's model"),
        ({"theme": "dark"}, r"`themes`, under \[output\]"),
        ({"model": LINE["model"] | {"prior": {"a": "flat"}}}, "proper distribution"),
        ({"model": LINE["model"] | {"likelihood": "normal(a + b*sbp.change, 1)"}}, "in backticks"),
    ],
)
def test_what_is_ambiguous_or_impossible_is_named(keys, message):
    with pytest.raises(PowerpostError, match=message):
        create_pipeline(LINE, keys).check_figure()


def test_every_printed_digit_is_right():
    random = np.random.default_rng(0)
    for value, spread in zip(random.normal(size=2000), 10 ** random.uniform(-3, 1, 2000), strict=True):
        text = format_estimate(value, spread)
        decimals = len(text.partition(".")[2]) if text != "0" else 1 - int(np.floor(np.log10(spread)))
        assert text.replace("−", "-") in ("0", f"{value:.{decimals}f}")
        assert abs(float(text.replace("−", "-")) - value) <= 0.05 * spread


def test_steps():
    assert create_pipeline(GAMMA, panels={"values": [20, 10, 2]}).analysis.grid.get_previous_values()[
        "n"
    ].tolist() == [19, 20, 10]
    for table in ("animate", "panels"):
        powers = create_pipeline(GAMMA, {table: {"vary": "power", "range": [1, 1.2]}}).analysis.grid.values[
            "power"
        ]
        assert (np.diff(powers) > 0).all()


def test_each_problem_has_its_own_asymptotics():
    curves = [{}, {"data": {"simulate": "gamma(shape=3, rate=6)"}}]
    result = [
        each["asymptotics"] for each in create_pipeline(GAMMA, curve=curves).build_summary()["posteriors"]
    ]
    assert [each["parameters"]["lambda"]["pseudo_true"] for each in result] == pytest.approx([2 / 3, 2])


def test_the_summary_table_leaves_curves_to_the_json():
    table = format_summary_table(create_pipeline(NORMAL, kind="predictive").build_summary())
    assert f"{stats.norm(7 / 6, 6**-0.5).mean():.3f}" in table
    assert len(table) < 600


def test_an_annotation_without_fields_adds_no_table():
    summary = create_pipeline(NORMAL, annotation=[{"x": 1, "y": 0.5, "label": "Here"}]).build_summary()
    assert summary["annotations"] == [{}]
    assert "annotations" not in format_summary_table(summary)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"data": {"values": [1, 2], "n": 3}}, "data.n: n is 3, and there are only 2 observations"),
        ({"data": {"values": [1, 2], "counts": [1]}}, "data.counts: this has length 1, and must match"),
        ({"panels": {"values": [2, 9]}}, "panels.values: n cannot be 9, as there are 5 observations"),
        (
            {"kind": "forest", "data": {"values": [-4]}, "axes": {"xscale": "log"}},
            "axes.xscale: `mu` reaches -2; on a log axis it must be greater than 0",
        ),
    ],
)
def test_an_error_names_the_key_the_value_and_the_limit(keys, message):
    with pytest.raises(PowerpostError, match=message):
        create_pipeline(NORMAL, keys).check_figure()


def test_a_one_parameter_still_loads_no_unused_module():
    script = f"""
import sys
from powerpost.pipeline import Pipeline
Pipeline({NORMAL!r}).scenes[0]
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    unused = "annotations|placeholders|series_analysis|condition|imported|regression|negative_binomial"
    assert "powerpost.plots.posterior" in loaded.stdout
    assert not re.findall(rf"powerpost\.(?:plots|analysis|model)\S*\.(?:{unused})\b", loaded.stdout)
