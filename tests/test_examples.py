"""Every shipped spec is a test."""

import functools
import re
from pathlib import Path

import pytest
from drawn import assert_backends_match, find_text_overlaps

from powerpost.pipeline import Pipeline

ROOT = Path(__file__).parents[1]
SPECS = {path.stem: path for name in ("figures", "animations") for path in (ROOT / name).glob("[!_]*.toml")}


@functools.cache
def load_example(name):
    return Pipeline(SPECS[name])


@pytest.mark.parametrize("name", sorted(SPECS))
def test_text_does_not_overlap_and_renderers_agree(name):
    figure = load_example(name)
    assert all("0 skipped" in note for note in figure.check_figure())
    assert find_text_overlaps(figure, list(figure.scenes)[::-7]) == []

    last = len(figure.scenes) - 1
    for index in sorted({0, last // 2, last}):
        assert_backends_match(figure, index)


def get_posteriors(name):
    return load_example(name).build_summary()["posteriors"]


def test_the_favoured_model_changes_with_the_power():
    assert load_example("evidence-bars").build_summary()["evidence"]["favoured"] == [False, True, True, False]


def test_the_sequence_ends_on_the_overlay():
    still, last = get_posteriors("gaussian-overlay"), get_posteriors("gaussian-sequential")
    for first, second in zip(still, last, strict=True):
        assert first["parameters"]["mu"]["mean"] == pytest.approx(second["parameters"]["mu"]["mean"])


def test_the_titles_are_true():
    first, second = (each["parameters"]["p"] for each in get_posteriors("ab-test"))
    assert first["mean"] < second["mean"] and first["interval"][1] > second["interval"][0]
    assert 0.8 < get_posteriors("strike-calibrated")[1]["power"] < 1
    assert get_posteriors("outlier-line")[1]["power"] < 1
    normal, student = (each["parameters"]["mu"]["interval"] for each in get_posteriors("outlier"))
    assert normal[0] > 0 > student[0]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_docs_quote_the_specs_as_they_are(page):
    quoted = re.findall(r"```toml\n# (\S+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert quoted
    for path, text in quoted:
        assert text == (ROOT / path).read_text("utf-8")


def test_docs_images_total_under_5_mb():
    assert 0 < sum(path.stat().st_size for path in (ROOT / "docs" / "images").iterdir()) < 5_000_000
