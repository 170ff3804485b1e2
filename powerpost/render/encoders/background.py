"""Compress frames on a thread while the next ones are drawn.

Only the long calls that release the interpreter lock belong there. Short NumPy calls on several threads pass
the lock back and forth, which costs more than they gain.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from powerpost.render.encoders.video import VideoSpec

_MAX_PENDING_FRAMES, _MAX_PENDING_PIXELS = 5, 25_000_000  # these bound the memory


@contextmanager
def start_thread(video: VideoSpec) -> Iterator[Callable[..., None]]:
    """Yield `submit_call(function, *arguments)`. The calls run in order, and errors reach the caller."""
    max_pending = min(_MAX_PENDING_PIXELS // (video.width * video.height), _MAX_PENDING_FRAMES)
    pending: deque[Future[None]] = deque()
    executor = ThreadPoolExecutor(1)

    def submit_call(function: Callable[..., None], *arguments: object) -> None:
        while len(pending) > max_pending:
            pending.popleft().result()
        pending.append(executor.submit(function, *arguments))

    try:
        yield submit_call
        for future in pending:
            future.result()
    finally:
        executor.shutdown(cancel_futures=True)
