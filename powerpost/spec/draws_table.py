"""The keys under `[draws]`."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, PlainValidator, WithJsonSchema

from powerpost import limits
from powerpost.spec.table import Table, define_key
from powerpost.spec.values import format_value, wrap_in_list


@dataclass(frozen=True, eq=False)
class MemoryDraws:
    """A DataTree or a dict of arrays from Python, wrapped so that it is not merged like a spec's table."""

    content: Any


def normalize_draws_argument(value: Any) -> Any:
    """Convert Python's `draws=` argument, paths or the draws themselves, to a `[draws]` table."""
    if value is None:
        return None
    table = dict(value) if isinstance(value, dict) and "file" in value else {"file": value}
    if isinstance(table["file"], dict) or hasattr(table["file"], "children"):
        table["file"] = MemoryDraws(table["file"])
    return table


def _parse_names(value: object) -> tuple[str, ...]:
    items = wrap_in_list(value)
    if not items or not all(isinstance(item, str) and 0 < len(item) <= limits.TEXT_LENGTH for item in items):
        raise ValueError(
            f"{format_value(value)} is not a name in quotes or a list of names; write one of those"
        )
    if duplicate := next((item for index, item in enumerate(items) if item in items[:index]), None):
        raise ValueError(f"{format_value(duplicate)} is listed twice; remove one")
    return tuple(items)


_SCHEMA = WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]})
Names = Annotated[tuple[str, ...], PlainValidator(_parse_names), _SCHEMA]
Files = Annotated[
    Any,
    PlainValidator(lambda value: value if isinstance(value, MemoryDraws) else _parse_names(value)),
    _SCHEMA,
]


class DrawsTable(Table):
    file: Files = Field(
        description="An ArviZ netCDF file, a CmdStan CSV file or a table of draws, or one for each chain."
    )
    log_likelihood: Names | None = define_key(
        "The variables or group whose sum is the log likelihood. By default `log_likelihood` or `log_lik`."
    )
    log_prior: Names | None = define_key(
        "The variables or group whose sum is the log prior. By default `log_prior` or `lprior`."
    )
