"""Find summary rows and missing-value codes, which would pass for observations."""

import re
from collections import Counter
from itertools import takewhile
from operator import not_

import numpy as np

from powerpost.io.tables.table import Array, Table, quote_text

_TOTAL = r"(?:grand |sub-? ?)?total[se]?|totaal|gesamt(?:summe|ergebnis)?|summe"
_STATISTIC = r"sum|suma|somme|overall|mean|average|avg|median|mittelwert|moyenne"
_SPREAD = r"s\.?d|s\.?e\.?m|st(?:d|andard)?\.? ?(?:dev|err)\w*|std|variance|m(?:in|ax)imum"
_NINES = [float(f"{'9' * whole}.{'9' * fraction}") for whole in range(2, 10) for fraction in range(4)]
_MISSING_CODES = [*_NINES, *np.negative(_NINES), -9.99, -9.999, 1e20, 1e30, -1e30, 9.96921e36]


@np.errstate(all="ignore")
def find_summary_rows(table: Table, values: Array, lines: Array, *, check_unlabeled: bool) -> dict[int, str]:
    """Return a reason for each sampled line that summarizes others. `values` and `lines` are [row]."""
    values, lines = values[np.isfinite(values)], lines[np.isfinite(values)]
    rows = {int(row): table.sample[lines[row]] for row in np.flatnonzero(np.isin(lines, list(table.sample)))}
    counts = Counter(cell for cells in rows.values() for cell in cells)
    reasons: dict[int, str] = {}
    for row, cells in reversed(rows.items()):
        is_trailing = len(reasons) == len(values) - 1 - row
        for index, cell in enumerate(cells):
            if _is_summary(cell, values, row, counts[cell] == 1, is_trailing and not any(cells[:index])):
                reasons[row] = f"is labelled {quote_text(cell)}"
    indents = {row: len(list(takewhile(not_, cells))) for row, cells in rows.items()}
    unlabeled = [row for row in rows if indents[row] > indents.get(1, 0)]
    for row in (row for row in rows if check_unlabeled and (row == 0 or row >= len(values) - 3)):
        is_marked, terms = row in unlabeled and len(unlabeled) <= 3, values[:row] if row else values[1:]
        statistic = _match_statistic(values[row], terms, is_marked, row == len(values) - 1)
        if statistic and not reasons and (row or is_marked):
            reasons[row] = f"is the {statistic} of the rows {'above' if row else 'below'}"
    return {int(lines[row]): reason for row, reason in reasons.items()}


def _is_summary(cell: str, values: Array, row: int, is_unique: bool, is_trailing: bool) -> bool:
    """Judge the label `cell`. `SD` and `Total Recall` are also names, so they need a position or a value."""
    label, above = re.sub(r" ?[(\[].*[)\]]", "", cell.lower()).strip("*:. "), values[:row]
    if re.fullmatch(_TOTAL, label) or (is_unique and re.fullmatch(f"all|{_STATISTIC}", label)):
        return True
    if is_unique and is_trailing and re.match(rf"(?:{_TOTAL}|{_STATISTIC}|{_SPREAD})\b", label):
        return True
    if is_unique and re.search(rf"\b(?:{_TOTAL}|sum|all)\b", label):  # a total or a subtotal
        sums = [np.cumsum(side[side != 0])[1:] for side in (above[::-1], values[row + 1 :])]
        sums = [each[-1:] for each in sums] if "all" in label else sums
        return bool(np.isclose(np.concatenate(sums), values[row], 1e-6, 0).any())
    if is_trailing and row > 1 and label in ("min", "max", "n", "count"):
        return row < len(values) - 1 or values[row] in (above.min(), above.max(), row)
    has_word = is_unique and re.search(rf"\b(?:{_STATISTIC})\b", label)
    return bool(has_word and _match_statistic(values[row], above, True, True))


def _match_statistic(value: float, terms: Array, is_marked: bool, is_last: bool) -> str | None:
    """Name the statistic of `terms` that `value` equals. Unless its row `is_marked`, rule out chance."""
    if np.count_nonzero(terms) < 3 - is_marked:
        return None
    is_far = abs(value) > 2 * np.abs(terms).max()  # no term could be there, so allow for rounded terms
    if (is_far or is_marked or is_last) and abs(terms.sum() / value - 1) < (0.02 if is_far else 1e-9):
        return "sum"
    digits = next((digits for digits in range(12) if round(value, digits) == value), 12)
    is_precise = digits and ((terms.round(digits - 1) == terms).all() or terms.std() > 10.0 ** (3 - digits))
    return "mean" if (is_marked or is_precise) and abs(value - terms.mean()) <= 0.51 / 10**digits else None


@np.errstate(over="ignore")
def match_codes(values: Array, codes: list[float]) -> Array:
    """Return a mask of the `values` that equal one of `codes`, stored in single or double precision."""
    return np.isin(values, [*codes, *np.array(codes, dtype=np.float32)])


@np.errstate(all="ignore")
def find_missing_code(values: Array) -> int | None:
    """Return the index of the first conventional code for a missing value that is far outside the others."""
    is_code = (values < -9) | (values >= 99)
    is_code[is_code] = match_codes(values[is_code], _MISSING_CODES)
    others, codes = values[~is_code & np.isfinite(values)], values[is_code]
    low, high = (others.min(), others.max()) if others.size else (0, np.inf)
    # 99 is also an ordinary score, age or count, so it must be further out.
    margins = np.maximum(np.where(np.abs(codes - 99) < 1, 3, 0.5) * (high - low), np.abs(codes) / 4)
    is_far = (np.maximum(low - codes, codes - high) > margins) & ((codes > high) == (codes > 0))
    return next(iter(np.flatnonzero(is_code)[is_far | ((codes < 0) & (low >= 0))].tolist()), None)
