"""Text with TeX between dollar signs."""

import itertools
import re
from typing import NamedTuple

from powerpost.text.symbols import GREEK

# Pandoc's rule: no space just inside either dollar, and no digit right after the closing one.
_MATH = re.compile(r"(?<![\\$])\$(?![\s$])((?:\\.|[^$\\])+?)(?<!\s)\$(?![\d$])")
_CURRENCY_CONTEXT = re.compile(r"^(?:[,;:/]|\.\s).*\w|\w.*[(\[/]$", re.DOTALL)


class TextRun(NamedTuple):
    """Plain text, or the TeX between a pair of dollar signs."""

    text: str
    is_math: bool


def split_runs(text: str) -> list[TextRun]:
    """Split `text` into plain and TeX runs. A backslash before a dollar sign keeps it plain."""
    runs, plain_start, position = [], 0, 0
    while match := _MATH.search(text, position):
        if _is_between_currency_signs(match[1]):
            position = match.start() + 1
        else:
            runs += [_create_plain_run(text[plain_start : match.start()]), TextRun(match[1], True)]
            plain_start = position = match.end()
    return [run for run in [*runs, _create_plain_run(text[plain_start:])] if run.text]


def _create_plain_run(text: str) -> TextRun:
    return TextRun(text.replace(r"\$", "$"), False)


def _is_between_currency_signs(content: str) -> bool:
    """Recognize what Pandoc's rule takes for TeX in "Tip ($) per bill ($)" or "US$/kg or A$/kg"."""
    if "\\" in content:
        return False
    depths = itertools.accumulate((character in "([") - (character in ")]") for character in content)
    return min(depths) < 0 or bool(_CURRENCY_CONTEXT.search(content))


def join_runs(runs: list[TextRun]) -> str:
    """Return the text that `split_runs` splits into `runs`."""
    return "".join(f"${run.text}$" if run.is_math else run.text.replace("$", r"\$") for run in runs)


def escape_text(text: str) -> str:
    """Escape text from a file or a formula, in which a dollar sign never starts TeX."""
    return join_runs([TextRun(text, False)])


def to_plain_text(text: str) -> str:
    """Convert `text` for alt text and terminals: Greek commands become letters, and other TeX stays."""

    def replace_greek(tex: str) -> str:
        return re.sub(r"\\([A-Za-z]+)", lambda match: GREEK.get(match[1], match[0]), tex)

    return "".join(replace_greek(run.text) if run.is_math else run.text for run in split_runs(text))
