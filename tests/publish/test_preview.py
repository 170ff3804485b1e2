"""The preview's server and its rebuilds, without a browser."""

import http.client
import json
import multiprocessing
import threading
from contextlib import closing
from pathlib import Path

import pytest
from publish.projects import (
    MODEL,
    NAMES,
    SMALL,
    SPECS,
    replace_text,
    run_powerpost,
    start_preview,
    take_snapshot,
    write_files,
)

from powerpost.publish.preview.rebuild import Rebuilder
from powerpost.publish.preview.server import PreviewServer


@pytest.fixture
def server(project):
    with PreviewServer(project / "output", 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def send_request(server, path, **headers):
    with closing(http.client.HTTPConnection(*server.server_address)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_server_listens_on_loopback_and_answers_only_to_that_name(server):
    assert server.server_address[0] == "127.0.0.1"
    assert send_request(server, "/")[1].count(b"<article") == 3
    assert send_request(server, "/", Host="other.test")[0] == 403


@pytest.mark.parametrize(
    "path",
    ["/../figures/coin.toml", "/%2e%2e%2ffigures/coin.toml", "/link.txt", "/.powerpost/coin.json", "/%00"],
)
def test_nothing_outside_the_rendered_files_is_served(server, path):
    Path("output/link.txt").symlink_to("../figures/coin.toml")
    assert send_request(server, path)[0] == 404


@pytest.mark.parametrize(
    ("byte_range", "status", "part"),
    [
        ("", 200, slice(None)),
        ("bytes=2-5", 206, slice(2, 6)),
        ("bytes=-4", 206, slice(-4, None)),
        ("bytes=99999999-", 416, slice(0)),
    ],
)
def test_video_is_served_by_range(server, byte_range, status, part):
    assert send_request(server, "/learning.mp4", Range=byte_range) == (
        status,
        Path("output/learning.mp4").read_bytes()[part],
    )


def test_port_in_use_is_a_clear_error(server):
    error = run_powerpost("preview", "--port", server.server_port, status=1).stderr
    assert f"cannot listen on port {server.server_port}" in error


def test_command_reports_an_error_and_continues(project):
    def wait_for_state(events, predicate):
        states = (json.loads(line[5:]) for line in events if line.startswith(b"data:"))
        return next(filter(predicate, states))

    with (
        start_preview(project) as address,
        closing(http.client.HTTPConnection(address.split("/")[2], timeout=120)) as connection,
    ):
        connection.request("GET", "/.events")
        with connection.getresponse() as events:
            replace_text(project / "figures/coin.toml", "title", "titel")
            failed = wait_for_state(events, lambda state: state["diagnostics"])
            assert "coin.toml:1: titel" in failed["diagnostics"][0]
            replace_text(project / "figures/coin.toml", "titel = 'A", "title = 'The")
            assert not wait_for_state(events, lambda state: state["version"] != failed["version"])[
                "diagnostics"
            ]
    assert "The <b>coin" in Path("output/.powerpost/coin.json").read_text()


@pytest.fixture
def save_files(project):
    """Write files under a running preview. Return the files that it then writes, and the errors."""
    states = []
    rebuilder = Rebuilder([], Path("output"), states.append)
    rebuilder.rebuild_changed()

    def save_files(files):
        before = take_snapshot(project / "output")
        write_files(project, files)
        rebuilder.rebuild_changed()
        written = {path.name for path, _ in take_snapshot(project / "output").items() - before.items()}
        return written - {"index.html"}, list(map(str, states[-1]))

    yield save_files
    rebuilder.watcher.close()


def test_only_the_figure_that_reads_a_file_is_rebuilt(save_files):
    assert save_files({"figures/tosses.csv": "heads\n1\n"}) == ({f"{NAMES[2]}.png"}, [])
    assert "(n = 1)" in Path("output/index.html").read_text(encoding="utf-8")


def test_spec_is_built_once_its_missing_data_appear(save_files):
    spec = SPECS[f"figures/{NAMES[2]}.toml"].replace("tosses.csv", "later/more.csv")
    written, (error,) = save_files({"figures/_base.toml": spec, "figures/new.toml": 'extends = "_base.toml"'})
    assert not written
    assert "more.csv" in error
    assert save_files({"figures/later/more.csv": "heads\n1\n"}) == ({"new.png"}, [])


def test_error_in_an_animation_is_reported(save_files):
    spec = SPECS["animations/learning.toml"].replace("fps", "fsp")
    written, (error,) = save_files({"animations/learning.toml": spec})
    assert not written
    assert "animate.fsp" in error


def test_next_save_after_clean_restores_every_figure(save_files):
    outputs = {path.name for path in Path("output").glob("*.*")} - {"index.html", ".powerpost"}
    run_powerpost("clean")
    assert save_files({"figures/tosses.csv": "heads\n1\n"}) == (outputs, [])


def test_deleted_figure_is_removed_despite_another_error(save_files):
    Path("figures/coin.toml").unlink()
    assert len(save_files({"figures/new.toml": "typo = 1" + MODEL})[1]) == 1
    assert not Path("output/coin.png").exists()


def test_base_error_is_reported_once_and_cleared_before_any_rebuild(project):
    specs = {
        "figures/a.toml": "extends = '_base.toml'",
        "animations/b.toml": "extends = '../figures/_base.toml'",
    }
    write_files(project, specs | {"figures/_base.toml": "typo = 1" + MODEL + SMALL})
    states = []
    rebuilder = Rebuilder([], Path("output"), states.append)
    with closing(rebuilder.watcher):
        rebuilder.rebuild_changed()
        assert [(each.file, each.line) for each in states[-1]] == [(str(Path("figures/_base.toml")), 1)]
        states.clear()
        write_files(project, {"figures/_base.toml": MODEL + SMALL})
        rebuilder.rebuild_changed()
    assert states and not any(states)


def test_saved_still_does_not_wait_for_an_animation(project, monkeypatch):
    def save_then_start(process):
        if "animation started" not in order:
            rebuilder.watcher.wait_for_event(0.2)
            replace_text(project / "figures/coin.toml", "A <b>", "The <b>")
            assert rebuilder.watcher._event.wait(30)
        order.append("animation started")
        start(process)

    def record_state(_):
        order.append("The <b>" in Path("output/.powerpost/coin.json").read_text())

    order, start = [], multiprocessing.context.SpawnProcess.start
    rebuilder = Rebuilder([], Path("output"), record_state)
    rebuilder.rebuild_changed()
    order.clear()
    monkeypatch.setattr(multiprocessing.context.SpawnProcess, "start", save_then_start)
    replace_text(project / "animations/learning.toml", "Six tosses", "Tosses")
    rebuilder.rebuild_changed()
    rebuilder.watcher.close()
    first_start, second_start = (index for index, event in enumerate(order) if event == "animation started")
    assert True in order[first_start:second_start]
    assert "Tosses." in Path("output/index.html").read_text(encoding="utf-8")
