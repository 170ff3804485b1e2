"""CmdStan's CSV files, and tables of draws as R's posterior package writes them."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from powerpost.errors import PowerpostError, create_input_error
from powerpost.io.draws.store import POSTERIOR, Array, DrawsStore
from powerpost.io.tables.table import quote_text

# `theta[1,2]` from R; `theta.1.2` from CmdStan; `theta.1.2.` after R's read.csv.
_ELEMENT = re.compile(r"(.+?)(?:\[(.+)\]|((?:\.\d+)+)\.?)")
_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(\w+)")
_CHAIN_COLUMNS = (".chain", "chain", "chain__")
_IGNORED_COLUMN = re.compile(r"|\.?(?:chain|iteration|draw)|.*__|Unnamed: 0|\.\.\.1")
_MAX_CACHED_COLUMNS = 1000


@dataclass(frozen=True)
class _File:
    path: Path
    delimiter: str
    names: list[str]
    lines: Array  # the line number of each draw, as [chain, draw]

    def create_error(self, message: str, line: int | None = None) -> PowerpostError:
        return create_input_error(message, file=str(self.path), line=line)

    def read_columns(self, columns: Sequence[int], *, sums: bool = False) -> Array:
        """Return `columns` as [chain, draw, column], or only their sum as [chain, draw]."""
        rows, split_count = dict.fromkeys(self.lines.ravel().tolist(), np.empty(0)), max(columns) + 1
        for line, text in _read_lines(self.path):
            if line in rows:
                text = text.replace(",", ".") if self.delimiter == ";" else text  # R's write.csv2
                cells = text.replace('"', "").split(self.delimiter, split_count)
                try:
                    row = np.array([cells[column] for column in columns], dtype=float)
                except ValueError:
                    row = np.array([self._parse_cell(cells[column], column, line) for column in columns])
                rows[line] = row.sum() if sums else row
        values = np.array(list(rows.values()))
        return values.reshape(*self.lines.shape, *values.shape[1:])

    def _parse_cell(self, cell: str, column: int, line: int) -> float:
        try:
            return float(cell)
        except ValueError:
            message = (
                f"line {line} has {quote_text(cell)} in column `{self.names[column]}`, which is not a number"
            )
            raise self.create_error(f"{message}; use the file as the sampler wrote it", line) from None


@dataclass(frozen=True)
class _Variable:
    file: _File
    labels: list[str]
    columns: list[int]

    @cached_property
    def _all_elements(self) -> Array:
        return self.file.read_columns(self.columns)

    def read_element(self, index: int) -> Array:
        if len(self.columns) <= _MAX_CACHED_COLUMNS:
            return self._all_elements[..., index]
        return self.file.read_columns([self.columns[index]], sums=True)

    def read_sum(self) -> Array:
        return self.file.read_columns(self.columns, sums=True)


def open_csv(path: Path) -> DrawsStore:
    try:
        file = _group_by_chain(_index_file(path))
    except csv.Error as error:
        raise create_input_error(f"this is not a table of draws ({error})", file=str(path)) from None
    variables: dict[str, _Variable] = {}
    for column, name in enumerate(file.names):
        if not _IGNORED_COLUMN.fullmatch(name):
            match = _ELEMENT.fullmatch(name)
            name, label = (match[1], match[2] or match[3][1:].replace(".", ",")) if match else (name, "")
            variable = variables.setdefault(name, _Variable(file, [], []))
            variable.labels.append(label)
            variable.columns.append(column)
    for name, variable in variables.items():
        if len(set(variable.labels)) < len(variable.labels):
            raise file.create_error(f"several columns are named `{name}`; keep one")
    if not variables:
        raise file.create_error("the header names no parameter; use a file with a column for each")
    return DrawsStore(str(path), {POSTERIOR: variables}, *file.lines.shape)


def _read_lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from enumerate(file, 1)


def _index_file(path: Path) -> _File:
    """Read the header and the settings, and find the lines after warm-up. No number is parsed."""
    file, settings, lines = _File(path, ",", [], np.empty(0)), dict[str, str](), list[int]()
    is_adapted = False
    for line, text in _read_lines(path):
        if text.startswith("#"):
            if match := _SETTING.match(text):
                settings.setdefault(match[1], match[2])
            if "Adaptation terminated" in text:
                if is_adapted:
                    raise file.create_error(
                        "a second chain ends its warm-up here; give each chain its own file", line
                    )
                lines, is_adapted = [], True
        elif not file.names and text.strip():
            delimiter = max(",;\t", key=re.sub(r'"[^"]*"|\[[^\]]*\]', "", text).count)
            # Protects the comma of an unquoted `z[1,2]`.
            escaped = re.sub(r"\[[^\]]*\]", lambda match: match[0].replace(",", "\0"), text)
            cells = next(csv.reader([escaped], delimiter=delimiter))
            file = replace(
                file, delimiter=delimiter, names=[cell.strip().replace("\0", ",") for cell in cells]
            )
            if not any(re.search(r"^[^\W\d]|^\.[a-z]", name) for name in file.names):
                raise file.create_error(
                    "the first line names no parameter; add a header to the table of draws", line
                )
        elif text.strip(file.delimiter + " \n"):
            count = text.count(file.delimiter) + 1
            if not lines and count == len(file.names) + 1 and text.startswith('"'):
                file = replace(file, names=["", *file.names])  # R's write.table gives row names no header
            if count != len(file.names):
                message = f"line {line} has {count:,} cells, and the header has {len(file.names):,}"
                raise file.create_error(
                    f"{message}; the file is incomplete, or is not a table of draws", line
                )
            lines.append(line)
    if (method := settings.get("method", "sample")) not in ("sample", "sampling", "generate_quantities"):
        raise file.create_error(f"this is the output of Stan's `{method}` method; use that of `sample`")
    if (
        not is_adapted
        and settings.get("save_warmup") in ("1", "true")
        and settings.get("algorithm") != "fixed_param"
    ):
        warmup_count, stride = (settings.get(key, "") for key in ("num_warmup", "thin"))
        if warmup_count.isdecimal() and stride.isdecimal():
            lines = lines[math.ceil(int(warmup_count) / max(int(stride), 1)) :]
    if not lines:
        raise file.create_error("the file holds no draws after warm-up; let the sampler finish")
    if ".log_weight" in file.names:
        raise file.create_error("these draws are weighted; save resample_draws(draws) instead")
    return replace(file, lines=np.array([lines]))


def _group_by_chain(file: _File) -> _File:
    if (name := next((name for name in _CHAIN_COLUMNS if name in file.names), None)) is None:
        return file
    chains = file.read_columns([file.names.index(name)]).ravel()
    counts = np.unique_counts(chains).counts
    if counts.min() < counts.max():
        message = f"the chains have from {counts.min():,} to {counts.max():,} draws"
        raise file.create_error(f"{message}; save chains of one length")
    return replace(file, lines=file.lines[0, np.argsort(chains, kind="stable")].reshape(len(counts), -1))
