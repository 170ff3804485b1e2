"""Each fault ends in a clear message or a correct build, and the next build leaves no trace of it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from build.processes import (
    COMMAND,
    LONG_ANIMATION,
    STAGING,
    TIMEOUT,
    has_exited,
    read_outputs,
    requires_posix,
    run_powerpost,
    start_process,
    wait_for_writer,
    wait_until,
)
from workspace import STILL, run_command, write_file

MANIFEST = Path("output/.powerpost/a.json")
WRITE_ERROR = "output: cannot write here"


@pytest.fixture
def old():
    """The outputs of two specs, which have since become long animations."""
    for name in "ab":
        write_file(f"figures/{name}.toml", STILL)
    run_command("render", "--jobs", 1)
    for name in "ab":
        write_file(f"figures/{name}.toml", LONG_ANIMATION)
    return read_outputs()


def assert_recovers():
    for name in "ab":
        write_file(f"figures/{name}.toml", "power = 0.5\n" + STILL)
    assert run_command("render", "--jobs", 1).stderr.endswith("2 built, 0 up to date\n")
    remaining_names = {path.name for path in Path("output").rglob("*") if path.parent.name != "downloads"} - {
        "downloads"
    }
    assert remaining_names == {
        "a.png",
        "b.png",
        "index.html",
        ".powerpost",
        "a.json",
        "b.json",
        "history",
        "lock",
    }


@requires_posix
@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c(old, jobs):
    with start_process("render", "--jobs", jobs) as process:
        wait_for_writer(process)
        workers = process.children()
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=TIMEOUT)
    assert (process.returncode, errors.partition(";")[0]) == (130, "interrupted")
    wait_until(lambda: all(map(has_exited, workers)))
    assert read_outputs() == old
    assert not STAGING.exists()


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_kill(old, jobs):
    with start_process("render", "--jobs", jobs) as process:
        wait_for_writer(process)
        workers = process.children()
        process.kill()
    wait_until(lambda: all(map(has_exited, workers)))
    assert read_outputs() == old
    assert STAGING.exists()
    assert_recovers()


def test_idle_build_clears_staging_directory():
    run_command("render", write_file("a.toml", STILL))
    write_file(STAGING / "tmp/a.gif", "half")
    assert run_command("render", "a.toml").stderr == "0 built, 1 up to date\n"
    assert not STAGING.exists()


def test_kill_between_the_files_and_their_manifest_leaves_the_figure_stale():
    run_command("render", write_file("a.toml", STILL))
    manifest, first_output = MANIFEST.read_bytes(), read_outputs()["a.png"]
    run_command("render", write_file("a.toml", "power = 0.5\n" + STILL))
    MANIFEST.write_bytes(manifest)
    run_command("render", write_file("a.toml", STILL))
    assert read_outputs()["a.png"] == first_output


def test_killed_worker_fails_only_its_own_figure(old):
    Path("figures/b.toml").write_text("power = 0.5\n" + STILL)
    write_file("figures/c.toml", STILL)
    with start_process("render", "--jobs", "2") as process:
        wait_for_writer(process).kill()
        _, errors = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 1
    assert "a.toml: worker exited with code -9 while rendering a.toml" in errors
    assert "2 built" in errors
    assert read_outputs()["a.png"] == old["a.png"]
    assert not STAGING.exists()


@requires_posix
@pytest.mark.parametrize("format", ["png", "svg", "pdf", "gif", "mp4"])
def test_write_that_fails_halfway(format):
    import resource

    run_command("render", write_file("a.toml", STILL))
    before = read_outputs()
    write_file("a.toml", STILL + f'formats = "{format}"\n[animate]\nframes = 9\n')
    result = run_powerpost(
        "render",
        "a.toml",
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert result.returncode == 1
    assert f"{WRITE_ERROR} (File too large)" in result.stderr
    assert read_outputs() == before
    assert not STAGING.exists()


def can_mount():
    probe = ["unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", "."]
    return shutil.which("unshare") and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.mark.parametrize("size", ["4k", "40k"])
def test_full_disk(size):
    if not can_mount():
        pytest.skip("needs a private mount")
    write_file("figures/a.toml", LONG_ANIMATION)
    Path("output").mkdir()
    script = f'mount -t tmpfs -o size={size} tmpfs output && "$@"; echo $?; find output -type f ! -name lock'
    result = run_powerpost("render", prefix=["unshare", "-rm", "sh", "-c", script, "sh"])
    assert f"{WRITE_ERROR} (No space left on device)" in result.stderr
    assert result.stdout == "1\n"


@requires_posix
@pytest.mark.parametrize("locked", ["output", "output/.powerpost"])
def test_read_only_directory(locked):
    # Root ignores permissions, unless it gives up the right to.
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    run_powerpost("render", write_file("a.toml", STILL))
    before = read_outputs()
    Path(locked).chmod(0o555)
    try:
        assert run_powerpost("render", "a.toml", prefix=prefix).returncode == 0
        result = run_powerpost("render", write_file("a.toml", "power = 0.5\n" + STILL), prefix=prefix)
    finally:
        Path(locked).chmod(0o755)
    assert result.returncode == 1
    assert f"{WRITE_ERROR} (Permission denied)" in result.stderr
    assert read_outputs() == before


@pytest.mark.parametrize(
    ("command", "outcome", "files"),
    [("render", "0 built, 1 up to date\n", 4), ("clean", "from output\n", None)],
)
def test_second_command_waits_for_the_first(command, outcome, files):
    write_file("figures/a.toml", LONG_ANIMATION)
    with start_process("render") as first:
        wait_for_writer(first).suspend()
        with start_process(command) as second:
            assert second.stderr.readline() == "waiting for another build in output\n"
            first.resume()
            assert second.stderr.read().endswith(outcome)
            assert (first.wait(TIMEOUT), second.wait(TIMEOUT)) == (0, 0)
    assert len(read_outputs()) == (files or 0)


def test_spec_edited_while_it_renders_is_stale():
    write_file("figures/a.toml", LONG_ANIMATION)
    with start_process("render") as process:
        wait_for_writer(process).suspend()
        write_file("figures/a.toml", STILL)
        process.resume()
        assert process.wait(TIMEOUT) == 0
    assert run_powerpost("render").stderr.endswith("1 built, 0 up to date\n")
    assert read_outputs().keys() == {"a.png", "index.html"}


def test_spec_deleted_while_it_renders_leaves_nothing():
    spec = write_file("figures/a.toml", LONG_ANIMATION)
    with start_process("render") as process:
        wait_for_writer(process).suspend()
        spec.unlink()
        process.resume()
        assert process.wait(TIMEOUT) == 0
    assert read_outputs() == {}


@pytest.mark.parametrize(
    "corrupt_content",
    [
        lambda text: b"",
        lambda text: text[: len(text) // 2],
        lambda text: b"\xff" * 200,
        lambda text: b"[]",
        lambda text: b"[" * 1_000_000,
        lambda text: text.replace(b'"a.png"', b'"mine.txt"'),
    ],
)
def test_corrupt_manifest_and_lock(corrupt_content):
    run_command("render", write_file("a.toml", STILL + 'formats = ["png", "svg", "pdf", "gif", "mp4"]'))
    write_file("output/mine.txt", "mine")
    before = read_outputs()
    for path in (MANIFEST, MANIFEST.with_name("lock")):
        path.write_bytes(corrupt_content(MANIFEST.read_bytes()))
    assert run_command("render", "a.toml").stderr.endswith("1 built, 0 up to date\n")
    assert read_outputs() == before


@requires_posix
@pytest.mark.parametrize(("encoding", "gamma"), [("ascii", "γ"), ("cp1252", "\\u03b3")])
def test_locale_without_utf_8(encoding, gamma):
    """click writes UTF-8 to a stream that claims to be ASCII."""
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": encoding}
    write_file(
        "figures/été.toml", 'title = "γ, é"\npower = 0.5\n' + STILL + 'formats = ["png", "svg", "mp4"]'
    )
    write_file("figures/bad.toml", 'kind = "γ"\n' + STILL)
    assert f"bad.toml:1: kind: `{gamma}` is not a kind" in run_powerpost("render", env=locale).stderr
    assert f"{gamma} = 0.5" in run_powerpost("summary", "figures/été.toml", env=locale).stdout
    run_powerpost("render", "figures/été.toml", "-o", "usual")
    for name in ("été.png", "été.svg", "été.mp4"):
        assert read_outputs()[name] == read_outputs("usual")[name]
    assert "γ, é".encode() in read_outputs()["index.html"]


def test_workers_need_no_fork_and_draw_what_one_process_draws():
    for name in "ab":
        write_file(f"figures/{name}.toml", STILL)
    script = "import os; vars(os).pop('fork', None); from powerpost.__main__ import main; main()"
    subprocess.run([sys.executable, "-c", script, "render", "--jobs", "2"], check=True, timeout=TIMEOUT)
    run_command("render", "--jobs", 1, "-o", "serial")
    assert read_outputs()["a.png"] == read_outputs()["b.png"] == read_outputs("serial")["a.png"]


def test_plain_lines_go_to_standard_error_without_a_terminal():
    result = run_powerpost("render", write_file("a.toml", STILL))
    built, total = result.stderr.splitlines()
    assert built.startswith(f"built {Path('output/a.png')} (")
    assert (total, result.stdout) == ("1 built, 0 up to date", "")


@requires_posix
@pytest.mark.parametrize(("ci", "has_bar"), [("", True), ("true", False)])
def test_terminal_shows_progress_except_in_ci(ci, has_bar):
    controller, terminal = os.openpty()
    environment = os.environ | {"CI": ci, "TERM": "xterm"}
    output = b""
    with psutil.Popen([*COMMAND, "render", write_file("a.toml", STILL)], stderr=terminal, env=environment):
        os.close(terminal)
        while b"up to date" not in output:
            output += os.read(controller, 4096)
    os.close(controller)
    assert b"built output/a.png" in output
    assert (b"Rendering" in output, b"\x1b[" in output) == (has_bar, has_bar)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_gives_one_line():
    with Path("/dev/full").open("w") as output:
        command = [*COMMAND, "summary", write_file("s.toml", STILL)]
        result = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, timeout=TIMEOUT)
    assert (result.returncode, result.stderr) == (1, "Error: [Errno 28] No space left on device\n")
