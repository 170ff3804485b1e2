"""Convert a table's columns, and select its rows by `where`, `group` and `n`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from powerpost.errors import attach_error_key, create_input_error
from powerpost.io.tables.cells import is_name, is_number
from powerpost.io.tables.conversion import convert_levels, convert_numbers, convert_outcomes
from powerpost.io.tables.table import MAX_REPORTED_ROWS, Table, quote_text
from powerpost.io.tables.validation import find_missing_code, find_summary_rows
from powerpost.model.arrays import OBSERVED, Array
lazy from powerpost.model.condition import Condition

MAX_GROUPS = 200


@dataclass(frozen=True)
class Group:
    label: str | None
    rows: Array  # indices of the complete rows that pass `where`, whether or not within `n`
    skipped_count: int


class RowSelection:
    """A table's values, and the rows to use. An invalid cell is an error only in those rows."""

    def __init__(self, table: Table, indices: Mapping[str, int], counts: list[int] | None, seed: int) -> None:
        """Read the columns at `indices`. With `counts` ([row]), rows are repeated and shuffled by `seed`."""
        self._table, self._options, self._indices = table, table.options, indices
        self._cells, self.lines, self._row_errors = table.read_cells(set(indices.values()))
        self._numbers: dict[int, Array] = {}  # by column index, for each column that is used as numbers
        self._invalid: dict[int, Array] = {}  # by column index, a mask of the cells that would be errors
        self._order = np.arange(len(self.lines))
        if counts is not None:
            self._order = np.random.default_rng(seed).permutation(self._order.repeat(counts))
        self._passes = np.ones(len(self.lines))  # 1, 0, or NaN where a missing value decides
        self.columns: dict[str, Array] = {}
        self.levels: dict[str, tuple[str, ...]] = {}
        self.outcome_labels: tuple[str, str] | None = None

    def apply_condition(self, condition: Condition) -> None:
        columns, levels = {}, {}
        for key in condition.columns:
            index = self._indices[key]
            values = None if key in condition.text_columns else self._convert_numbers(index)
            if values is None or (np.isinf(values).any() and not np.isfinite(values).any()):
                columns[key], levels[key] = convert_levels(self._cells[index], self._options)
                if not levels[key]:
                    message = f"column {self._table.describe_column(index)} is empty; fill it, or use another"
                    raise create_input_error(message, "data", "where")
            else:
                columns[key], self._numbers[index] = np.where(np.isinf(values), np.nan, values), values
        with attach_error_key("data", "where"):
            self._passes = self._passes * condition.evaluate_rows(columns, levels)
        for index, values in self._numbers.items():
            self._invalid[index] = np.isinf(values) & np.isnan(self._passes)
        if len(self.lines) and not (self._passes == 1).any():
            self._validate_rows(np.ones(len(self.lines), dtype=bool))
            raise create_input_error(
                f"none of the {len(self.lines):,} rows satisfies this condition; change it", "data", "where"
            )

    def convert_columns(self, keys: Collection[str], categorical: Collection[str]) -> None:
        for key in keys:
            cells = self._cells[index := self._indices[key]]
            if key in categorical:
                self.columns[key], self.levels[key] = convert_levels(cells, self._options)
            else:
                self.columns[key] = values = self._convert_numbers(index, is_observed=key == OBSERVED)
                self._numbers[index], self._invalid[index] = values, np.isinf(values) & (self._passes != 0)

    def _convert_numbers(self, index: int, *, is_observed: bool = False) -> Array:
        cells, options = self._cells[index], self._options
        options = options if is_observed else replace(options, success=None)
        if not options.success:
            values = convert_numbers(cells, self.lines, self._table)
            if np.isinf(values).sum() <= np.isfinite(values).sum():
                return values
        outcomes = convert_outcomes(cells, self._passes == 1, options)
        if outcomes and is_observed:
            self.outcome_labels = outcomes[1]
        return outcomes[0] if outcomes else values

    def split_groups(self, group_index: int | None, size: int | None) -> list[Group]:
        """Return the groups, after validating every row up to the last that `size` takes from each."""
        codes, labels = np.zeros(len(self.lines)), tuple[str | None, ...]([None])
        if group_index is not None:
            codes, labels = convert_levels(self._cells[group_index], self._options)
        is_complete = ~np.isnan(codes) & (self._passes == 1)
        for values in self.columns.values():
            is_complete &= ~np.isnan(values)
        present = np.flatnonzero(np.bincount(codes[is_complete].astype(int))).tolist()
        if len(present) > MAX_GROUPS:
            message = f"this column has {len(present):,} levels; the maximum is {MAX_GROUPS}"
            raise create_input_error(f"{message}, so select some with `where`", "data", "group")
        is_read, selected = np.zeros(len(self.lines), dtype=bool), []
        # Rows that belong to no group are counted with the first.
        codes = np.where(np.isin(codes, present), codes, present[0] if present else 0)
        for code in present or [0]:
            rows = self._order[((codes == code) & (self._passes != 0))[self._order]]
            positions = np.flatnonzero(is_complete[rows])
            stop = len(rows) if size is None or size > len(positions) else size and positions[size - 1] + 1
            is_read[rows[:stop]] = True
            selected.append((code, rows[positions], int(np.count_nonzero(~is_complete[rows[:stop]]))))
        self._validate_rows(is_read, reads_all=size is None or size > min(len(each[1]) for each in selected))
        if not labels:
            raise create_input_error("there are no rows to group; add some, or remove this", "data", "group")
        if not present and (len(self.lines) or self._options.row_unit != "item"):
            raise self._options.create_error(
                "every row has a missing value in a column that is used; check the data and `column`"
            )
        is_usable = self._exclude_summary_rows(is_read & is_complete, check_unlabeled=size is None)
        for values in self.columns.values():
            is_usable &= np.isfinite(values)
        return [Group(labels[code], rows[is_usable[rows]], count) for code, rows, count in selected]

    def _validate_rows(self, is_read: Array, *, reads_all: bool = True) -> None:
        """Raise for malformed rows, invalid cells and undeclared missing-value codes among `is_read`."""
        options = self._options
        last_line = np.inf if reads_all else self.lines[is_read].max(initial=0)
        messages = {line: text for line, text in self._row_errors.items() if line <= last_line}
        count = len(messages)
        for index, is_invalid in self._invalid.items():
            rows = np.flatnonzero(is_invalid & is_read)
            if not np.isfinite(self._numbers[index]).any():  # one error for a text column
                rows = rows[:1]
            count += len(rows)
            for row in rows[:MAX_REPORTED_ROWS].tolist():
                messages[int(self.lines[row])] = self._describe_invalid_cell(index, row)
        options.raise_row_errors(messages, count)
        if options.missing == () or options.row_unit == "item":
            return
        for values in self._numbers.values():
            is_checked = is_read | (reads_all and all(values is not each for each in self.columns.values()))
            if (code_row := find_missing_code(np.where(is_checked, values, np.nan))) is not None:
                code = f"{values[code_row]:.{7 if values[code_row] % 1 else 17}g}"
                remedy = f"write `missing = [{code}]` to skip such rows, or `missing = []` to keep them"
                explanation = f"a value or a code for a missing one; {remedy}"
                raise options.create_ambiguity_error("missing", self.lines[code_row], code, explanation)

    def _describe_invalid_cell(self, index: int, row: int) -> str:
        cell, values = str(self._cells[index][row]), self._numbers[index]
        is_observed = values is self.columns.get(OBSERVED)
        if is_observed and self.outcome_labels:
            reason = "which is a third outcome; correct it, list it in `missing`, or exclude it with `where`"
        elif is_number(cell) and "e" not in cell.lower() and ("," in cell or "." in cell):
            reason = "whose decimal mark is not the column's; use one mark throughout, and in `decimal`"
        elif not is_name(cell) or np.isfinite(values).any():
            reason = "which is not a finite number; correct it, or list it in `missing` to skip the row"
            if row == 0 and is_name(cell) and self._options.is_file:
                reason += ", or set `skip_rows` if the table starts here"
        elif is_observed:
            reason = f'which is text; for two outcomes, name the one that is 1: `success = "{cell[:40]}"`'
        else:
            reason = "which is text; use this column as an index, or compare it with quoted text"
        is_list = self._options.row_unit == "item" and is_observed
        column = "" if is_list else f" in column {self._table.describe_column(index)}"
        return f"has {quote_text(cell)}{column}, {reason}"

    def _exclude_summary_rows(self, is_used: Array, *, check_unlabeled: bool) -> Array:
        """Return a mask of the rows that are not summaries, or raise if a summary is among `is_used`."""
        if self._options.row_unit == "item":
            return np.ones(len(self.lines), dtype=bool)
        values = self.columns[OBSERVED]
        reasons = find_summary_rows(self._table, values, self.lines, check_unlabeled=check_unlabeled)
        is_summary = np.isin(self.lines, list(reasons))
        messages = {}
        for row in np.flatnonzero(is_summary & is_used):
            count, reason = np.count_nonzero(is_used[:row]), reasons[self.lines[row]]
            is_last = "above" in reason or not (is_used & ~is_summary)[row:].any()
            remedy = f"exclude it with {f'`n = {count}` or ' if is_last else ''}`where`, or delete it"
            override = "change its label" if "labelled" in reason else f"write `n = {is_used.sum()}`"
            messages[int(self.lines[row])] = (
                f"{reason}, so it may be a summary; {remedy}; if it is an observation, {override}"
            )
        self._options.raise_row_errors(messages)
        return ~is_summary
