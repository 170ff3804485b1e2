"""A live bar of finished jobs, on a terminal's standard error."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich import console, progress


@contextmanager
def show_progress_bar(job_count: int) -> Iterator[Callable[[], None]]:
    """Yield a function that counts one job as finished. A `job_count` of 0 shows nothing."""
    if not (job_count and sys.stderr.isatty()) or os.environ.get("CI"):
        yield lambda: None
        return
    with progress.Progress(
        progress.SpinnerColumn(),
        "Rendering",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
    ) as bar:
        yield functools.partial(bar.advance, bar.add_task("", total=job_count))
