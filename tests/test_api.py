"""powerpost from Python."""

import base64
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import av
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits
from workspace import STILL, get_summary, run_command, workspace, write_file  # noqa: F401 (a fixture)

import powerpost
from powerpost.pipeline import Pipeline

MODEL = {"likelihood": "normal(mu, 1)", "prior": {"mu": "normal(0, 1)"}}
LINE = {"likelihood": "normal(b * x, 1)", "prior": {"b": "normal(0, 1)"}}
TINY = {"size": (320, 200), "scale": 1}
frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


def create_chart(**keys):
    return powerpost.chart(**{"model": MODEL, "data": [1, 2, 3], "output": TINY} | keys)


def get_key_numbers(created):
    """Return n, the skipped row count and the posterior mean."""
    result = created.summary()
    (parameter,) = result["posteriors"][0]["parameters"].values()
    return result["posteriors"][0]["n"], result.get("skipped", 0), parameter["mean"]


def test_a_path_and_keywords_give_what_the_commands_give():
    expected = get_summary(STILL)
    run_command("render", "s.toml")
    for created in (powerpost.load("s.toml"), create_chart(), powerpost.chart(extends=Path("s.toml"))):
        assert created.summary() == expected
        created.save("new/folder/s.png")
        assert Path("new/folder/s.png").read_bytes() == Path("output/s.png").read_bytes()


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (range(1, 4), (3, 0, 1.5)),
        ((np.int8(1), np.float32(2), 3), (3, 0, 1.5)),
        ([1, None, 5], (2, 1, 2)),
        (np.array([1, 2, 3], dtype=np.uint8), (3, 0, 1.5)),
        (np.array([1, np.nan, 5]), (2, 1, 2)),
        (np.ma.array([1, 9, 5], mask=[0, 1, 0]), (2, 1, 2)),
        (np.array([True, False, True]), (3, 0, 0.5)),
        (pd.Series([1, 2, 3], index=[7, 0, 4]), (3, 0, 1.5)),
        (pd.Series([1, np.nan, 5]), (2, 1, 2)),
        (pd.Series([1, None, 5], dtype="Int64"), (2, 1, 2)),
        (pd.Series([True, None, False], dtype="boolean"), (2, 1, 1 / 3)),
        (pl.Series([1, None, 5]), (2, 1, 2)),
        (pl.Series([1.0, float("nan"), None, 5.0]), (2, 2, 2)),
        (pl.Series([True, None, False]), (2, 1, 1 / 3)),
        ({"values": pd.Series([1, 0]), "counts": np.array([3, 4])}, (7, 0, 3 / 8)),
        ("d.csv", (3, 0, 1.5)),
        (Path("d.csv"), (3, 0, 1.5)),
    ],
)
def test_data_in_every_usual_form(data, expected):
    write_file("d.csv", "1\n2\n3\n")
    assert get_key_numbers(create_chart(data=data)) == pytest.approx(expected)


@frames
def test_a_data_frame_gives_a_regression_its_columns(frame):
    expected = pytest.approx((2, 1, 2))
    assert (
        get_key_numbers(create_chart(model=LINE, data=frame({"y": [2, 9, 5], "x": [1, None, 2]}))) == expected
    )
    wide = frame({"name": ["a", "b", "c"], "dose": [1, None, 2], "gain": [2, 9, 5]})
    for dose in ("dose", 2, wide["dose"]):
        data = {"values": wide, "column": "gain", "covariates": {"x": dose}}
        assert get_key_numbers(create_chart(model=LINE, data=data)) == expected


@frames
@pytest.mark.parametrize(
    ("model", "keys", "expected_text"),
    [
        (MODEL, {"column": "gian"}, "did you mean `gain`?"),
        (MODEL, {"column": 3}, "no column `3`"),
        (MODEL, {"column": "name"}, "in column `name`, which is text"),
        (LINE, {"column": "gain"}, "`x` has no prior"),
    ],
)
def test_ambiguous_data_frame_is_refused(frame, model, keys, expected_text):
    with pytest.raises(powerpost.PowerpostError, match=re.escape(expected_text)):
        create_chart(model=model, data={"values": frame({"name": ["a", "b"], "gain": [2, 5]})} | keys)


@pytest.mark.parametrize(
    ("keys", "expected_text"),
    [
        ({"data": np.ones((3, 2))}, "data.values: this array has the shape (3, 2)"),
        ({"data": np.array([1j])}, "not real numbers"),
        ({"data": pd.to_datetime(pd.Series(["2020-01-01"]))}, "not real numbers"),
        ({"data": np.array([1, np.inf])}, "item 2 is infinite"),
        ({"data": np.broadcast_to(1.0, 10_000_001)}, "the limit of 10,000,000"),
        ({"powr": 1}, "powr: there is no such key; did you mean `power`?"),
    ],
)
def test_error_names_its_key(keys, expected_text):
    with pytest.raises(powerpost.PowerpostError, match=re.escape(expected_text)):
        create_chart(**keys)


def test_numpy_values_serve_for_any_key_and_are_copied():
    data = np.array([1.0, 2, 3])
    created = create_chart(data=data, power=np.array([0.5, 1]), axes={"x": (0, np.int64(3))}, title=None)
    data[:] = 0
    assert get_key_numbers(created) == pytest.approx((3, 0, 1.2))
    assert created.figure().axes[0].get_xlim() == (0, 3)


def test_save_writes_each_format_and_nothing_else():
    starts = {
        "a.png": b"\x89PNG",
        "a.SVG": b"<?xml",
        "a.pdf": b"%PDF",
        "a.gif": b"GIF89a",
        "a.mp4": b"\0\0\0",
    }
    create_chart(animate={"frames": 3}).save(*starts, theme="dark")
    assert {path.name: path.read_bytes()[: len(starts[path.name])] for path in Path().iterdir()} == starts
    with Image.open("a.png") as image:
        assert image.size == (320, 200)
        assert max(image.getpixel((0, 0))) < 64


@pytest.mark.parametrize(
    ("action", "expected_text"),
    [
        (lambda: create_chart().save("a.png", "a.jpg"), "cannot save as a.png, a.jpg"),
        (lambda: create_chart().save("a.png", theme="night"), "no theme"),
        (lambda: create_chart().save("a.png/b.png"), "cannot write here"),
        (lambda: create_chart(title=r"$\nosuch$").save("a.png"), "title: cannot typeset"),
        (lambda: create_chart().figure(1), "no frame 1"),
    ],
)
def test_failed_save_keeps_existing_files(action, expected_text):
    write_file("a.png", "old")
    with pytest.raises(powerpost.PowerpostError, match=expected_text):
        action()
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("a.png", b"old")]


def get_peak_position(axes):
    points = np.vstack([line.get_xydata() for line in axes.lines if len(line.get_xdata()) > 20])
    return points[np.nanargmax(points[:, 1])]


def test_a_figure_is_in_data_coordinates_and_takes_additions():
    created = create_chart(animate={"values": [1, 3]})
    assert get_peak_position(created.figure(0).axes[0]) == pytest.approx([0.5, np.sqrt(1 / np.pi)], abs=0.03)
    figure = created.figure()
    (axes,) = figure.axes
    assert get_peak_position(axes) == pytest.approx([1.5, np.sqrt(2 / np.pi)], abs=0.03)

    axes.plot(1.5, 0.4, "s", color="#ff00ff", markersize=8, zorder=9)
    figure.savefig("added.png")
    x, y = axes.transData.transform((1.5, 0.4))
    with Image.open("added.png") as image:
        assert image.getpixel((int(x), int(image.height - y)))[:3] == (255, 0, 255)


def test_jupyter_shows_a_still_as_a_picture():
    bundle = create_chart(alt='A "bell"')._repr_mimebundle_(include=None, exclude=None)
    assert Image.open(io.BytesIO(base64.b64decode(bundle["image/png"]))).size == (320, 200)
    assert bundle["text/html"].startswith('<img width="320" alt="A &quot;bell&quot;"')
    assert bundle["text/plain"] == 'A "bell"'


def test_jupyter_shows_an_animation_as_a_video():
    markup = create_chart(animate={"frames": 4, "hold": 0})._repr_mimebundle_()["text/html"]
    video = base64.b64decode(re.fullmatch(r'<video .* loop .*base64,(.*)"></video>', markup)[1])
    with av.open(io.BytesIO(video)) as container:
        assert len(list(container.decode(video=0))) == 4


def test_settings_made_in_python_neither_change_nor_show():
    create_chart().save("plain.png", "plain.svg")
    with matplotlib.rc_context({"font.family": "serif", "svg.fonttype": "none", "lines.antialiased": False}):
        before = matplotlib.rcParams.copy()
        create_chart().save("styled.png", "styled.svg")
        create_chart().figure()
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    for format in ("png", "svg"):
        assert Path(f"styled.{format}").read_bytes() == Path(f"plain.{format}").read_bytes()


RC = """\
backend: svg
font.family: serif
font.size: 30
font.weight: bold
text.usetex: True
text.antialiased: False
mathtext.fontset: cm
axes.grid: True
axes.unicode_minus: False
lines.solid_joinstyle: bevel
path.simplify_threshold: 1
path.sketch: 3, 10, 1
figure.autolayout: True
savefig.bbox: tight
savefig.transparent: True
svg.fonttype: none
pdf.compression: 0
"""
SCRIPT = """\
import sys, matplotlib
before = matplotlib.rcParams.copy()
import powerpost
from powerpost.pipeline import Pipeline
made = powerpost.load("s.toml")
made.save(*sys.argv[1:])
made.figure()
assert matplotlib.rcParams == before and matplotlib.get_backend() == "svg"
assert "matplotlib.pyplot" not in sys.modules
"""


def test_a_matplotlibrc_neither_changes_nor_shows():
    spec = write_file("s.toml", "title = 'The mean $\\mu^2$'\n" + STILL + "[animate]\nframes = 3\n")
    formats = ("png", "svg", "pdf", "gif", "mp4")
    powerpost.load(spec).save(*(f"plain.{format}" for format in formats))
    environment = os.environ | {"MATPLOTLIBRC": str(write_file("styles/matplotlibrc", RC)), "MPLBACKEND": ""}
    command = [sys.executable, "-c", SCRIPT, *(f"styled.{format}" for format in formats)]
    subprocess.run(command, env=environment, check=True)
    for format in formats:
        assert Path(f"styled.{format}").read_bytes() == Path(f"plain.{format}").read_bytes(), format


def test_blas_has_one_thread_during_a_call_and_the_users_count_after_it(monkeypatch):
    def get_thread_counts(*_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    created = create_chart()
    monkeypatch.setattr(Pipeline, "build_summary", get_thread_counts)
    with threadpool_limits(2, user_api="blas"):
        assert created.summary() == {1}
        with pytest.raises(powerpost.PowerpostError):
            created.save("chart.unknown")
        assert get_thread_counts() == {2}
