"""Progress of long computations, on standard error. Work that ends quickly prints nothing."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import ClassVar

FIRST_REPORT_SECONDS = 3.0
_REPORT_INTERVAL_SECONDS = 10.0


class ProgressReporter:
    """Report the finished share of `total` units of work, with an estimate of the remaining time."""

    _last_report_time = -_REPORT_INTERVAL_SECONDS  # shared, so that nested tasks do not print together
    open_loops: ClassVar[list[ProgressReporter]] = []  # of `track_progress`, outermost first

    def __init__(self, description: str, total: float) -> None:
        self._description, self._total = description, total
        self._completed = 0.0
        self._start_time = time.monotonic()

    def add_progress(self, amount: float = 1) -> None:
        """Add `amount` to the finished work. Inside a loop, the report is about the outermost one."""
        self._completed += amount
        now = time.monotonic()
        outermost = next((loop for loop in self.open_loops if loop._total > 1), self)
        elapsed = now - outermost._start_time
        if elapsed < FIRST_REPORT_SECONDS or now - self._last_report_time < _REPORT_INTERVAL_SECONDS:
            return
        completed = outermost._completed
        if not completed and outermost is not self:  # its first item may be long
            completed = min(1, self._completed / max(self._total, 1))
        if 0 < completed < outermost._total:
            ProgressReporter._last_report_time = now
            share = completed / outermost._total
            remaining = max(1, elapsed * (1 - share) / share)
            line = f"{outermost._description}: {min(share, 0.99):.0%}, about {remaining:,.0f} s left"
            print(line[0].upper() + line[1:], file=sys.stderr)


def track_progress[T](description: str, items: Sequence[T]) -> Iterator[T]:
    """Yield `items`, counting each as one unit of work once the caller has finished with it."""
    reporter = ProgressReporter(description, len(items))
    ProgressReporter.open_loops.append(reporter)
    try:
        for item in items:
            yield item
            reporter.add_progress()
    finally:
        ProgressReporter.open_loops.remove(reporter)
