"""The errors that users see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
lazy import difflib

type Key = tuple[str | int, ...]

# A diagnostic is one line, whatever a user's key or path holds.
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in (*range(32), 0x7F, 0x85, 0x2028, 0x2029)}


@dataclass(frozen=True)
class Diagnostic:
    """One error in the input, with as much of its location as is known."""

    message: str
    file: str | None = None
    line: int | None = None
    key: Key = ()

    def __str__(self) -> str:
        location = f"{self.file}:{self.line}" if self.file and self.line else self.file
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in self.key)
        return ": ".join(filter(None, (location, key.removeprefix("."), self.message))).translate(_ESCAPES)


class PowerpostError(Exception):
    """One or more errors in a user's input. Each message reads "what is wrong; what to write instead"."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.problems = tuple(dict.fromkeys(diagnostics))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def create_input_error(
    message: str, *key: str | int, file: str | None = None, line: int | None = None
) -> PowerpostError:
    """Create an error with one diagnostic. Without `file`, the spec's loader locates it by `key`."""
    return PowerpostError([Diagnostic(message, file, line, key)])


@contextmanager
def attach_error_key(*key: str | int) -> Iterator[None]:
    """Locate any error raised in the block at `key`."""
    try:
        yield
    except PowerpostError as error:
        raise create_input_error(str(error), *key) from None


def find_closest_match(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower()[:80], choices, n=1)), None)


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Format a remedy for an unknown `word`: the closest of `choices`, or else a list of them."""
    options = list(choices)
    if near := find_closest_match(word, options):
        return f"did you mean `{near}`?"
    return f"use one of {', '.join(options)}"
