"""The `powerpost` command's entry point."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress

from powerpost.heap import retain_freed_memory


def main() -> None:
    # Imports make many objects and no garbage; collecting them at the default rate costs a tenth of a run.
    gc.set_threshold(200_000)
    retain_freed_memory()
    # Our matrices are small, and OpenBLAS's idle threads spin on the cores that the encoders need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The search for plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # γ must not crash a non-UTF-8 console

    # Registered before any library's handler, so that it runs last.
    exit_codes: list[int] = []
    atexit.register(_exit_without_teardown, exit_codes)

    from powerpost.cli import cli

    try:
        cli(prog_name="powerpost")
    except SystemExit as request:
        exit_codes += [request.code] if isinstance(request.code, int) else []
        raise


def _exit_without_teardown(exit_codes: list[int]) -> None:
    """Exit with the command's code, if it gave one. Freeing every module would cost 3% of a still."""
    for code in exit_codes:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):  # already reported, since click flushes each write
                stream.flush()
        os._exit(code)


if __name__ == "__main__":
    main()
