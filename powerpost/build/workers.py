"""Worker processes that never outlive the build. If one exits, only its current job fails.

concurrent.futures would fail every pending job when one worker is killed.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, cast

from powerpost.build.jobs import Job, Outcome, run_job
from powerpost.errors import create_input_error
from powerpost.heap import retain_freed_memory

type Pipe = Connection[Any, Any]

_CANCELLATION_INTERVAL = 0.03  # seconds


def run_in_workers(
    jobs: list[Job], worker_count: int, is_cancelled: Callable[[], bool] | None
) -> Iterator[tuple[Job, Outcome]]:
    """Yield each of `jobs` with its outcome, until all have finished or `is_cancelled` returns true."""
    context = multiprocessing.get_context("spawn")
    pending_jobs = jobs[::-1]
    running_jobs: dict[Pipe, Job] = {}
    processes: dict[Pipe, BaseProcess] = {}

    def start_worker() -> Pipe:
        pipe, worker_pipe = context.Pipe()
        process = context.Process(target=_serve_jobs, args=(worker_pipe,), daemon=True)
        # The parent handles Ctrl-C. A child inherits SIG_IGN, so it prints no traceback while it starts.
        previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            process.start()
            processes[pipe] = process
        finally:
            signal.signal(signal.SIGINT, previous_handler)
        worker_pipe.close()
        return pipe

    def assign_job(pipe: Pipe) -> None:
        running_jobs[pipe] = pending_jobs.pop()
        with suppress(OSError):  # an exited worker is detected when its outcome is read
            pipe.send(running_jobs[pipe])

    try:
        for _ in range(worker_count):
            assign_job(start_worker())
        while running_jobs:
            while not (ready_pipes := wait(list(running_jobs), is_cancelled and _CANCELLATION_INTERVAL)):
                if is_cancelled and is_cancelled():
                    return
            pipe = cast("Pipe", ready_pipes[0])
            job = running_jobs.pop(pipe)
            try:
                outcome = pipe.recv()
            except EOFError, OSError:
                processes[pipe].join()
                cause = f"worker exited with code {processes[pipe].exitcode} while rendering {job.spec.name}"
                outcome = create_input_error(f"{cause}; if memory ran out, use --jobs 1", file=str(job.spec))
                pipe = start_worker() if pending_jobs else pipe
            if pending_jobs:
                assign_job(pipe)
            yield job, outcome
    finally:
        for process in processes.values():
            process.kill()
            process.join()


def _serve_jobs(pipe: Pipe) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(200_000)
    retain_freed_memory()  # both as in `__main__`, which a spawned process does not run
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pipe.send(run_job(pipe.recv()))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
