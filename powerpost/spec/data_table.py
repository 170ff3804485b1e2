"""The keys under `[data]`."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from powerpost import limits
from powerpost.errors import PowerpostError
from powerpost.model.arrays import Array
from powerpost.model.notation import parse_distribution
from powerpost.spec.table import Table, define_key
from powerpost.spec.values import (
    NUMBERS_OR_TEXTS,
    FilePath,
    Formula,
    FormulaValue,
    format_value,
    is_number,
    wrap_in_list,
)

_LIST_SCHEMA = {"type": "array", "items": {"type": ["number", "boolean", "string"]}}
_REFERENCE_SCHEMAS = [{"type": "string"}, {"type": "integer", "minimum": 1}]


@dataclass(frozen=True)
class DataFrame:
    """A pandas or polars data frame. Only the columns in use are converted."""

    columns: dict[str, Any]


def parse_column(value: Any) -> Array | list[str]:
    """Convert a list, array or series to numbers with NaN for a missing value, or to text with ""."""
    if not isinstance(value, list):
        if not hasattr(value, "__array__"):
            raise ValueError(f"{format_value(value)} is not a list of numbers; write it like [1.5, 2, 4]")
        if np.ndim(value) != 1:
            raise ValueError(f"this array has the shape {np.shape(value)}; give one column of it")
    if len(value) > limits.ROWS:
        raise ValueError(f"{len(value):,} values exceed the limit of {limits.ROWS:,}; use a sample of them")
    if isinstance(value, list):
        _validate_items(value)
    elif hasattr(value, "isna") and value.isna().any():  # pandas' NA has no float value
        value = value.astype(object).where(~value.isna(), None).tolist()
    array = np.asanyarray(value, dtype=object if isinstance(value, list) else None)
    if array.dtype.kind in "UT" or (array.dtype.kind == "O" and str in set(map(type, array))):
        return ["" if item is None else str(item) for item in array.tolist()]
    try:
        if array.dtype.kind not in "biufO":  # dates and complex numbers would be cast silently
            raise TypeError
        numbers = np.where(getattr(array, "mask", False), np.nan, np.asarray(array, dtype=float))
    except TypeError, ValueError:
        raise ValueError("some of these values are not real numbers; convert or drop them first") from None
    if np.isinf(numbers).any():
        raise ValueError(f"item {np.isinf(numbers).argmax() + 1:,} is infinite; remove it")
    return numbers


def _validate_items(items: list[Any]) -> None:
    """Raise unless `items` are all numbers or all text, apart from None and NaN."""
    is_text = isinstance(next((item for item in items if item is not None and item == item), None), str)
    for position, item in enumerate(items, 1):
        is_valid = isinstance(item, str) if is_text else is_number(item) or isinstance(item, bool)
        if not (is_valid or item is None or item != item):
            remedy = "text in quotes, like the other items" if is_text else "a number, without quotes"
            raise ValueError(f"item {position:,} is {format_value(item)}; write {remedy}")


def _parse_values(value: Any) -> Array | list[str] | DataFrame:
    if hasattr(value, "columns") and hasattr(value, "__array__"):
        return DataFrame({str(name): value[name] for name in value.columns})
    if hasattr(value, "to_frame") and isinstance(value.name, str) and value.name:  # its name labels an axis
        return DataFrame({value.name: value})
    return parse_column(value)


def _parse_covariate(value: object) -> Formula | str | int | Array | list[str]:
    if isinstance(value, str) and len(value) <= limits.EXPRESSION_LENGTH:
        with suppress(PowerpostError):  # then it names a column, or else `simulate` reports the syntax error
            return Formula(value.strip(), parse_distribution(value))
    return _parse_reference(value) if isinstance(value, str | int) else parse_column(value)


def _parse_reference(value: object) -> str | int:
    if isinstance(value, str) or (type(value) is int and value >= 1):
        return value
    raise ValueError(f"{format_value(value)} is not a name in quotes or a number from 1; write one of those")


def _parse_missing(value: object) -> tuple[str | float, ...]:
    items = wrap_in_list(value)
    if not all(isinstance(item, str) or is_number(item) for item in items):
        raise ValueError(
            f'{format_value(value)} is not a list of numbers or text; write it like [-99, "n.d."]'
        )
    return tuple(items)


Values = Annotated[Any, PlainValidator(_parse_values), WithJsonSchema(_LIST_SCHEMA)]
Covariate = Annotated[
    Any, PlainValidator(_parse_covariate), WithJsonSchema({"anyOf": [*_REFERENCE_SCHEMAS, _LIST_SCHEMA]})
]
Reference = Annotated[
    str | int, PlainValidator(_parse_reference), WithJsonSchema({"anyOf": _REFERENCE_SCHEMAS})
]
MissingValues = Annotated[
    tuple[str | float, ...], PlainValidator(_parse_missing), WithJsonSchema(NUMBERS_OR_TEXTS)
]
Level = Annotated[
    str,
    BeforeValidator(lambda value: format_value(value) if isinstance(value, int) else value),
    WithJsonSchema({"type": ["string", "integer"]}),
]


class DataTable(Table):
    simulate: FormulaValue | None = define_key(
        "The true process to draw from. It need not match the likelihood."
    )
    values: Values | None = define_key("The observations, as a list of numbers or of two-valued text.")
    counts: list[Annotated[int, Field(ge=0, le=limits.ROWS)]] | None = define_key(
        "How often each of `values` occurs. Their order is then a seeded shuffle."
    )
    file: FilePath | None = define_key("A text file or an xlsx, xls or ods workbook, relative to the spec.")
    sheet: Reference | None = define_key("The workbook's sheet: a name, or a number from 1.")
    column: Reference | None = define_key("The observations' column: a name, or a number from 1.")
    success: Level | None = define_key(
        "Which of two values is 1. Not needed for yes/no, true/false or pass/fail."
    )
    where: str | None = define_key(
        "Keeps the rows that satisfy a condition, such as `age >= 18 and sex == 'F'`.",
        max_length=limits.EXPRESSION_LENGTH,
    )
    group: Reference | None = define_key("A column with one curve for each of its levels.")
    missing: MissingValues | None = define_key(
        "More values that mean missing. `[]` says that there are none."
    )
    header: bool | None = define_key("Whether the table's first row holds names, where that is ambiguous.")
    skip_rows: int | None = define_key("How many lines to ignore above the table.", ge=0, le=limits.ROWS)
    decimal: Literal[".", ","] | None = define_key("The file's decimal mark, where that is ambiguous.")
    n: int | None = define_key(
        "How many points to simulate, or to take from the start of the data (of each group).",
        ge=0,
        le=limits.ROWS,
    )
    seed: int = define_key("The seed for simulating and shuffling.", 0, ge=0)
    covariates: dict[str, Covariate] = define_key(
        "The source of each covariate: a distribution to simulate, a list, or a column of `file`.", dict
    )
