"""Print the tables of docs/performance.md. Name some to run only those."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks import datasets, jobs
from benchmarks.measure import POWERPOST, Command, Cost, measure_in_turns, measure_process
from benchmarks.player import measure_player

ROOT = Path(__file__).parents[1]
BASELINES = Path(__file__).with_name("baselines")
type Rows = Iterator[list[str]]


def build_render_command(keys: jobs.Keys, directory: Path, name: str = "job") -> Command:
    return [POWERPOST, "render", "--force", jobs.write_spec(keys, directory / f"{name}.toml")]


def build_python_command(keys: jobs.Keys) -> Command:
    names = [f"python.{format}" for format in keys.get("output.formats", ["png"])]
    return [sys.executable, "-c", f"import powerpost; powerpost.load('job.toml').save(*{names})"]


def format_cost(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"


def format_sizes(*paths: Path) -> str:
    return ", ".join(f"{path.stat().st_size / 1e6:.2f}" for path in paths)


def compare_with_scripts(directory: Path, rounds: int) -> Rows:
    yield ["Job", "Script", "Command", "Python", "Speed-up", "GIF MB: theirs, ours", "MP4 MB: theirs, ours"]
    for title, keys, script in [
        ("Six powers, against blit and pipe", jobs.SIX_POWERS, "blit_and_pipe.py"),
        ("Six powers, against `FuncAnimation`", jobs.SIX_POWERS, "six_powers.py"),
        ("Joint posterior, against `FuncAnimation`", jobs.JOINT, "joint.py"),
    ]:
        commands = [
            [sys.executable, BASELINES / script],
            build_render_command(keys, directory),
            build_python_command(keys),
        ]
        costs = measure_in_turns(commands, directory, rounds)
        sizes = [
            format_sizes(directory / f"baseline.{format}", directory / "output" / f"job.{format}")
            for format in ("gif", "mp4")
        ]
        yield [title, *map(format_cost, costs), f"{costs[0].seconds / costs[1].seconds:.1f} ×", *sizes]


def compare_with_libraries(directory: Path, rounds: int) -> Rows:
    yield ["Job", "Library", "Command", "Speed-up"]
    python = os.environ.get("BASELINE_PYTHON", sys.executable)  # where the `baselines` group is installed
    datasets.write_regression(directory)
    datasets.write_radon(directory)
    datasets.write_draws(directory)
    for title, keys, (script, *arguments) in [
        ("Regression, 100 frames, against 100 NumPyro fits", jobs.REGRESSION, ["nuts.py", "regression"]),
        ("Radon still, against one NumPyro fit", jobs.RADON, ["nuts.py", "radon"]),
        ("Power-scaled still, against `plot_psense_dist`", jobs.IMPORTED, ["power_sensitivity.py"]),
    ]:
        commands = [[python, BASELINES / script, *arguments], build_render_command(keys, directory)]
        theirs, ours = measure_in_turns(commands, directory, rounds)
        yield [title, format_cost(theirs), format_cost(ours), f"{theirs.seconds / ours.seconds:.1f} ×"]


def measure_large_jobs(directory: Path, rounds: int) -> Rows:
    yield ["Job", "Command"]
    datasets.write_sample(directory, 10**5)
    datasets.write_sample(directory, 10**6)
    datasets.write_regression(directory, 4340)
    datasets.write_radon(directory, 9190)
    for title, keys in jobs.LARGE_JOBS.items():
        (cost,) = measure_in_turns([build_render_command(keys, directory)], directory, rounds)
        yield [title, format_cost(cost)]


def measure_builds(directory: Path, _: int) -> Rows:
    yield ["Job", "Time"]
    render_all: Command = [POWERPOST, "render", "--output", directory / "shipped"]
    cost = measure_process(render_all, ROOT)
    utilization = cost.processor_seconds / cost.seconds / (os.process_cpu_count() or 1)
    yield ["Every shipped figure, from clean", f"{format_cost(cost)}; cores {utilization:.0%} busy"]
    measure_process(["make", "figures"], ROOT)
    # The bare imports show how much of a short job is not ours, and how quick the machine is today.
    still = build_render_command(jobs.KINDS["posterior"], directory)
    commands: dict[str, Command] = {
        "The same, with nothing to do": render_all,
        "`make figures`, with nothing to do": ["make", "figures"],
        "For scale: Python importing click": [sys.executable, "-c", "import click"],
        "One still": [*still, "--output", directory / "output"],
        "For scale: Python importing pyplot": [sys.executable, "-c", "import matplotlib.pyplot"],
    }
    for title, cost in zip(commands, measure_in_turns(list(commands.values()), ROOT, 11), strict=True):
        yield [title, f"{cost.seconds:.3f} s"]


def measure_kinds(directory: Path, _: int) -> Rows:
    yield ["Figure", "Still", "Animated", "HTML", "10 × rows", "10 × frames", "10 × pixels", "10 × curves"]
    # A new project, in which `make figures` finds only the job.
    project = directory / "project"
    measure_process([POWERPOST, "init", project], directory)
    for path in project.glob("*/*.toml"):
        path.unlink()
    specs = project / "figures"
    datasets.write_radon(specs)
    datasets.write_draws(specs)

    def measure_interfaces(keys: jobs.Keys, *, is_command_only: bool) -> Iterator[Cost]:
        yield measure_process(build_render_command(keys, specs), project)
        if not is_command_only:
            shutil.rmtree(project / "output")
            yield measure_process(["make", "figures", f"POWERPOST={POWERPOST}"], project)
            yield measure_process(build_python_command(keys), specs)

    for title, base_keys in jobs.KINDS.items():
        row = [title]
        for name, keys in jobs.build_variants(base_keys).items():
            costs = (
                measure_interfaces(keys, is_command_only=name not in ("still", "animated")) if keys else []
            )
            row.append(", ".join(f"{cost.seconds:.1f}" for cost in costs))
        yield row


TABLES = {
    "scripts": compare_with_scripts,
    "libraries": compare_with_libraries,
    "large": measure_large_jobs,
    "builds": measure_builds,
    "kinds": measure_kinds,
    "player": measure_player,
}


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--rounds", default=3, show_default=True, help="Runs to take the median of.")
def main(tables: tuple[str, ...], rounds: int) -> None:
    selected = tables or tuple(TABLES)
    if "scripts" in selected and not shutil.which("ffmpeg"):
        raise click.ClickException("the hand-written scripts need ffmpeg; install it to time them")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        measure_process(build_render_command(jobs.SIX_POWERS, directory), directory)  # fills the caches
        for name in selected:
            for index, row in enumerate(TABLES[name](directory, rounds)):
                click.echo(f"| {' | '.join(row)} |" + ("" if index else "\n|" + "---|" * len(row)))
            click.echo()


if __name__ == "__main__":
    main()
