"""Hints to glibc's allocator. They have no effect with other C libraries."""

import sys
lazy import ctypes

_M_ARENA_MAX = -8  # from malloc.h


def retain_freed_memory() -> None:
    """Raise the trim threshold by freeing a large block, or each temporary array would fault its pages in."""
    bytes(30 << 20)


def use_one_arena() -> None:
    """Make new threads share the main heap, since `release_freed_memory` cannot shrink any other."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Return to the system what finished work has freed, so that it does not add to a later peak."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
