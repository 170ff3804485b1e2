"""Open the table that `[data]` names, resolve the spec's references to its columns, and read its rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from powerpost import limits
from powerpost.analysis.datasets import Dataset
from powerpost.analysis.row_selection import RowSelection
from powerpost.errors import Diagnostic, Key, PowerpostError, create_input_error
from powerpost.io.tables.columns import find_column, find_observation_column
from powerpost.io.tables.table import SAMPLE_LINES, TAIL_LINES, Cells, Column, ReadOptions, Table
from powerpost.model.arrays import OBSERVED, Array, select_rows
from powerpost.model.expression import normalize_name
from powerpost.spec.data_table import DataFrame, DataTable, parse_column
from powerpost.spec.documents import InputDigests
from powerpost.spec.values import Formula
lazy from powerpost.io.tables.rows import open_table
lazy from powerpost.model.condition import Condition

_GROUP = "[group]"  # a key that no variable can have


def open_source(table: DataTable, inputs: InputDigests, names: Mapping[str, str]) -> Table:
    """Open the file, data frame or lists of `table`. `names` maps the keys in use to their spellings."""
    references = {OBSERVED: table.column} | {key: _get_reference(table, name) for key, name in names.items()}
    if table.group is not None:
        references[_GROUP] = _get_reference(table, table.group)
    options = ReadOptions(
        "the data frame",
        references,
        is_file=table.file is not None,
        decimal=table.decimal,
        sheet=table.sheet,
        header=table.header,
        skip_rows=table.skip_rows or 0,
        missing=table.missing,
        success=table.success,
    )
    lists = {name: each for name, each in table.covariates.items() if isinstance(each, np.ndarray | list)}
    if table.file is not None:
        if name := next(iter(lists), None):
            message = "with `file`, a covariate is a column; write its name or number"
            raise create_input_error(message, "data", "covariates", name)
        content = inputs.read_file(Path(table.file), limits.DATA_BYTES, "data", "file")
        return open_table(content, replace(options, label=str(Path(table.file))))
    if isinstance(table.values, DataFrame):
        columns, options = table.values.columns, replace(options, row_unit="row")
    else:
        columns = {OBSERVED: np.empty(0) if table.values is None else table.values}
        options, lists = replace(options, label="`covariates`", row_unit="item"), table.covariates
    size = len(next(iter(columns.values()), ()))
    lengths: dict[Key, object] = {("covariates", name): each for name, each in lists.items()}
    for key, each in (lengths | ({} if table.counts is None else {("counts",): table.counts})).items():
        if not isinstance(each, np.ndarray | list) or len(each) != size:
            actual = f"has length {len(each):,}" if isinstance(each, np.ndarray | list) else "is not a list"
            message = f"this {actual}, and must match `values`; write a list of {size:,} items"
            raise create_input_error(message, "data", *key)
    return _create_memory_table(columns | lists, options)


def _get_reference(table: DataTable, name: str | int) -> str | int:
    """Return the column that `covariates` gives for `name`, or else `name`."""
    for alias, source in table.covariates.items():
        if isinstance(name, str) and normalize_name(alias) == normalize_name(name):
            is_reference = isinstance(source, str | int)
            return source if is_reference else source.text if isinstance(source, Formula) else alias
    return name


def _resolve_columns(
    source: Table, table: DataTable, covariates: Mapping[str, str], filters: Mapping[str, str]
) -> dict[str, int]:
    """Return the index for `OBSERVED`, `_GROUP` and each key of the mappings, which give its spelling."""
    diagnostics: list[Diagnostic] = []
    by_key = {normalize_name(name): name for name in source.names}
    aliases = {normalize_name(name): name for name in table.covariates}

    def find_index(name: str | int, *key: str) -> int:
        reference = _get_reference(table, name)
        if isinstance(reference, str) and reference not in source.names:
            reference = by_key.get(normalize_name(reference), reference)  # `λ` is `lambda`
        try:
            return find_column(source, reference)
        except PowerpostError as error:
            message = str(error)
            if source.options.row_unit == "item":
                message = f"`{name}` is not under `covariates`; add it there, as a list"
            diagnostics.append(Diagnostic(message, key=("data", *key)))
            return -1

    indices = {key: find_index(name, "covariates", aliases.get(key, key)) for key, name in covariates.items()}
    if table.group is not None:
        indices[_GROUP] = find_index(table.group, "group")
    conditions = {key: find_index(name, "where") for key, name in filters.items()}
    observed = 0
    if source.options.row_unit != "item" and (table.column is not None or not diagnostics):
        try:
            observed = find_observation_column(source, table.column, set(indices.values()))
        except PowerpostError as error:
            diagnostics.insert(0, Diagnostic(str(error), key=("data", "column")))
    if diagnostics:
        raise PowerpostError(diagnostics)
    return {OBSERVED: observed} | indices | conditions


def _create_memory_table(columns: Mapping[str, Any], options: ReadOptions) -> Table:
    """Create a table from `columns`, which are lists, arrays or series of one length."""
    names, values = list(columns), list(columns.values())
    row_count = len(values[0]) if values else 0

    def convert_column(index: int) -> Column:
        column = values[index]
        if isinstance(column, list):
            return column
        try:
            is_date = "date" in str(column.dtype).lower()
            return _format_cells(column) if is_date else parse_column(column)
        except ValueError as error:
            raise create_input_error(f"in column `{names[index]}`, {error}", "data", "values") from None

    def read_cells(indices: set[int]) -> Cells:
        return {index: convert_column(index) for index in indices}, np.arange(1, row_count + 1), {}

    sample: dict[int, list[str]] = {}
    for start, stop in ((0, SAMPLE_LINES), (max(row_count - TAIL_LINES, SAMPLE_LINES), row_count)):
        rows = zip(*(_format_cells(column[start:stop]) for column in values), strict=True)
        sample |= dict(enumerate(map(list, rows), start + 1))
    return Table(options, names, sample, read_cells, row_count)


def _format_cells(column: Any) -> list[str]:
    texts = ("" if item is None else str(item) for item in column)
    return ["" if text == "NaT" else text.removesuffix(" 00:00:00") for text in texts]


def read_datasets(
    table: DataTable,
    inputs: InputDigests,
    covariates: Mapping[str, str],
    optional: Mapping[str, str],
    categorical: set[str],
    condition: Condition | None,
) -> list[Dataset]:
    filters = condition.columns if condition else {}
    source = open_source(table, inputs, {**filters, **covariates})
    available = set(map(normalize_name, [*source.names, *table.covariates]))
    covariates = {**covariates, **{key: name for key, name in optional.items() if key in available}}
    indices = _resolve_columns(source, table, covariates, filters)
    selection = RowSelection(source, indices, table.counts, table.seed)
    if condition:
        selection.apply_condition(condition)
    selection.convert_columns([OBSERVED, *covariates], categorical)
    groups = selection.split_groups(indices.get(_GROUP), table.n)
    columns, levels = dict(selection.columns), {}
    for key, labels in selection.levels.items():  # keep only the levels that some row uses
        used = np.unique(np.concatenate([columns[key][group.rows] for group in groups]))
        columns[key] = np.searchsorted(used, columns[key])
        levels[key] = tuple(labels[int(code)] for code in used)
    options, datasets, is_table = source.options, [], source.options.row_unit != "item"
    names = {key: name for key in columns if is_table and (name := source.names[indices[key]])}
    column = names.get(OBSERVED, indices[OBSERVED] + 1)
    if options.is_file and not isinstance(table.column, str):
        names.pop(OBSERVED, None)
    for group in groups:
        if table.n is not None and table.n > len(group.rows):
            owner = "" if group.label is None else f" in the group `{group.label}`"
            message = f"n is {table.n:,}, and there are only {len(group.rows):,} observations{owner}"
            raise create_input_error(f"{message}; write that or fewer", "data", "n")
        rows = group.rows[: table.n]
        lines, x = selection.lines[rows], columns[OBSERVED][rows]
        description = {
            "file": options.label if options.is_file else None,
            "sheet": options.sheet,
            "column": column,
            "group": group.label,
            "rows_used": len(rows),
            "rows_skipped": group.skipped_count,
            "lines": [int(lines.min()), int(lines.max())] if len(rows) else None,
            "range": [float(x.min()), float(x.max())] if len(rows) else None,
        }
        dataset = Dataset(
            select_rows(columns, rows),
            partial(_create_row_error, options, lines),
            table.seed,
            skipped=group.skipped_count,
            names=names,
            levels=levels,
            group=group.label,
            source=description if is_table else {},
            row_ids=lines,
            covariate_pool={key: columns[key][group.rows] for key in covariates},
            outcome_labels=selection.outcome_labels,
        )
        datasets.append(dataset)
    return datasets


def _create_row_error(options: ReadOptions, lines: Array, row: int, message: str) -> PowerpostError:
    location = "" if options.row_unit == "item" else f"on {options.row_unit} {lines[row]}, "
    return options.create_error(f"{location}{message}; correct it, or change the likelihood", int(lines[row]))
