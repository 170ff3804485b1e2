"""Order right-to-left text around maths and left-to-right text.

matplotlib shapes and orders one plain string in one font. Maths and fallback fonts split a line into several
strings, so this module splits it by direction first and orders the parts.
"""

import re
import unicodedata
from typing import NamedTuple

from powerpost.text import TextRun

_MIRRORED = str.maketrans("()[]{}<>«»≤≥", ")(][}{><»«≥≤")
# One letter for each bidirectional class: strong left, strong right, digit, number suffix, combining mark.
_CLASS_CODES = {"L": "L", "R": "R", "AL": "R", "EN": "d", "AN": "d", "ET": "%", "NSM": "m"}
_LEFT_TO_RIGHT_SEGMENT = re.compile(r"L(?:[^R]*[Ld])?[m%]*")
_RIGHT_TO_LEFT_SEGMENT = re.compile(r"R(?:[^L]*[Rd])?[m%]*")


class DirectedRun(NamedTuple):
    text: str  # in logical order
    is_math: bool = False
    is_right_to_left: bool = False


def _classify_characters(text: str) -> str:
    return "".join(_CLASS_CODES.get(unicodedata.bidirectional(character), " ") for character in text)


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and "R" in _classify_characters(text)


def order_runs(runs: list[TextRun]) -> list[DirectedRun]:
    """Split `runs` by direction and return the parts from left to right.

    The first letter outside maths sets the direction of the line. Maths counts as one left-to-right letter.
    """
    plain_text = "".join(run.text for run in runs if not run.is_math)
    if not has_right_to_left(plain_text):
        return [DirectedRun(*run) for run in runs]
    units = [
        unit for run in runs for unit in ([run] if run.is_math else [TextRun(c, False) for c in run.text])
    ]
    classes = "".join("L" if unit.is_math else _classify_characters(unit.text) for unit in units)
    is_line_reversed = re.findall("[LR]", _classify_characters(plain_text))[0] == "R"
    segments, position = [], 0
    for match in (_LEFT_TO_RIGHT_SEGMENT if is_line_reversed else _RIGHT_TO_LEFT_SEGMENT).finditer(classes):
        start, end = match.span()
        while end < len(units) and _closes_bracket(units[start:end], units[end]):
            end += 1
        segments += [(units[position:start], is_line_reversed), (units[start:end], not is_line_reversed)]
        position = end
    segments.append((units[position:], is_line_reversed))
    ordered = reversed(segments) if is_line_reversed else segments
    return [run for segment, is_reversed in ordered for run in _merge_units(segment, is_reversed)]


def _closes_bracket(segment: list[TextRun], following: TextRun) -> bool:
    """Return whether `following` closes a bracket that was opened in `segment`."""
    text = "".join(unit.text for unit in segment if not unit.is_math)
    closing = following.text
    return closing in (")", "]") and text.count(closing.translate(_MIRRORED)) > text.count(closing)


def _merge_units(units: list[TextRun], is_right_to_left: bool) -> list[DirectedRun]:
    if is_right_to_left:
        return [DirectedRun("".join(unit.text for unit in units), False, True)] if units else []
    runs: list[DirectedRun] = []
    for unit in units:
        if runs and not (unit.is_math or runs[-1].is_math):
            runs[-1] = DirectedRun(runs[-1].text + unit.text)
        else:
            runs.append(DirectedRun(*unit))
    return runs


def reverse_neutral_text(text: str) -> str:
    """Lay out from right to left a `text` that has no letter from which a shaper could infer that."""
    return "".join(reversed(re.findall(r"\d+(?:[.,:/]\d+)*%?|.", text))).translate(_MIRRORED)
