"""Parallel loops over NumPy work, which releases the interpreter's lock."""

import os
from collections.abc import Callable, Iterable
lazy from concurrent.futures import ThreadPoolExecutor

from powerpost.progress import ProgressReporter


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T], description: str = "") -> list[R]:
    """Return `function` of each item, and report progress under `description`, if any."""
    tasks = list(items)
    if len(tasks) <= 1:
        return list(map(function, tasks))
    pool, progress = ThreadPoolExecutor(os.process_cpu_count()), ProgressReporter(description, len(tasks))
    results = []
    try:
        for result in pool.map(function, tasks):
            results.append(result)
            if description:
                progress.add_progress()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # or Ctrl-C would wait for them all
    return results
