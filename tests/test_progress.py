from types import SimpleNamespace

import pytest

from powerpost import progress
from powerpost.progress import ProgressReporter, track_progress


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    monkeypatch.setattr(progress, "FIRST_REPORT_SECONDS", 3)
    monkeypatch.setattr(ProgressReporter, "_last_report_time", -100)
    monkeypatch.setattr(ProgressReporter, "open_loops", [])
    return clock


def test_quick_work_prints_nothing(clock, capsys):
    for _ in track_progress("fitting", range(10)):
        clock.seconds += 0.25
    assert capsys.readouterr().err == ""


def test_nested_work_reports_the_outer_loop(clock, capsys):
    for _ in track_progress("fitting", range(4)):
        inner = ProgressReporter("sampling", 2)
        for _ in range(2):
            clock.seconds += 5
            inner.add_progress()
    assert capsys.readouterr().err.splitlines()[:2] == [
        "Fitting: 12%, about 35 s left",
        "Fitting: 25%, about 45 s left",
    ]
    assert ProgressReporter.open_loops == []
