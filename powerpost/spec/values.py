"""The types of value that a spec's keys take."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeGuard

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    PlainValidator,
    WithJsonSchema,
)
lazy from PIL import ImageColor

from powerpost import limits
from powerpost.errors import PowerpostError
from powerpost.model.distribution import Distribution
from powerpost.model.notation import parse_distribution
from powerpost.stats.power_selection import PowerRule, parse_power_rule
from powerpost.text import split_runs
from powerpost.themes import COLOR_ROLES

_NUMBER = {"type": "number"}
_STRING = {"type": "string"}
_PAIR = {"type": "array", "items": _NUMBER, "minItems": 2, "maxItems": 2}
_LIMITS = {"anyOf": [_PAIR, {"enum": ["follow", "fixed"]}]}
NUMBERS_OR_TEXTS = {"type": "array", "items": {"type": ["number", "string"]}}


@dataclass(frozen=True)
class Formula:
    text: str
    distribution: Distribution


def is_number(value: object) -> TypeGuard[float]:
    """Return whether `value` is a float, which may be infinite, or an integer that converts to one."""
    return isinstance(value, float) or (type(value) is int and abs(value) < 1e308)


def wrap_in_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _parse_text[T](parse: Callable[[str], T], text: str) -> T:
    if len(text) > limits.EXPRESSION_LENGTH:
        raise ValueError(
            f"expression length is {len(text):,} characters; the maximum is {limits.EXPRESSION_LENGTH:,}"
        )
    try:
        return parse(text)
    except PowerpostError as error:
        raise ValueError(str(error)) from None


def _parse_formula(value: object) -> Formula:
    if not isinstance(value, str):
        raise ValueError('this must be a distribution in quotes; write it like "normal(loc=0, scale=1)"')
    return Formula(value.strip(), _parse_text(parse_distribution, value))


def _parse_powers(value: object) -> tuple[float | PowerRule, ...]:
    items = wrap_in_list(value)
    if not 0 < len(items) <= limits.POWERS:
        raise ValueError(f"the list has {len(items):,} powers; give from 1 to {limits.POWERS}")
    for item in items:
        if not isinstance(item, str) and not (is_number(item) and 0 <= item <= limits.POWER):
            expected = f'a number from 0 to {limits.POWER:,.0f}, or a rule such as "calibrated"'
            raise ValueError(f"{format_value(item)} is not a power; write {expected}")
    return tuple(
        _parse_text(parse_power_rule, item) if isinstance(item, str) else float(item) for item in items
    )


def _parse_pair(value: object) -> tuple[float, float]:
    if (
        isinstance(value, list)
        and len(value) == 2
        and all(is_number(end) and abs(end) < 1e308 for end in value)
    ):
        return float(value[0]), float(value[1])
    raise ValueError(f"{format_value(value)} is not two numbers; write [from, to]")


def _parse_limits(value: object) -> tuple[float, float] | str:
    if isinstance(value, str):
        if value not in ("follow", "fixed"):
            raise ValueError(f'{format_value(value)} is not an axis; write [from, to], "follow" or "fixed"')
        return value
    low, high = _parse_pair(value)
    if not 1e-13 * max(abs(low), abs(high), 1e-200) < high - low < math.inf:
        raise ValueError("the axis has no length, or runs backwards; write [from, to] with the smaller first")
    return low, high


def _normalize_text(text: str) -> str:
    """Normalize `text`, refusing control characters.

    In double quotes, TOML turns the start of \\theta or \\nu into a control character.
    """
    has_nu = any(run.is_math and re.search(r"\n[a-z]", run.text) for run in split_runs(text))
    if has_nu or re.search(r"[\x00-\x09\x0b-\x1f]|\$\n[a-z]+[^$]*\$", text):
        raise ValueError("a backslash here became a control character; put the text in 'single quotes'")
    return unicodedata.normalize("NFC", text).strip()


def _parse_color(text: str) -> str:
    if text in COLOR_ROLES:
        return text
    try:
        return "#{:02x}{:02x}{:02x}".format(*(min(part, 255) for part in ImageColor.getrgb(text)))
    except ValueError:
        raise ValueError(
            f'{format_value(text)} is not a colour; write "#1a7f64", or one of {", ".join(COLOR_ROLES)}'
        ) from None


def format_value(value: object) -> str:
    """Format `value` for an error message, approximately as it was typed."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) and abs(value) > 1e30:
        return "a number this large"
    text = f'"{value}"' if isinstance(value, str) else "a [table]" if isinstance(value, dict) else str(value)
    return " ".join(text.split()) if len(text) <= 40 else " ".join(text[:39].split()) + "…"


class _OneOrMore(BeforeValidator):
    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        array = handler(schema)
        return {"anyOf": [array["items"], array]}


OneOrMore = _OneOrMore(lambda value: [value] if isinstance(value, str) else value)
FilePath = Annotated[str, Field(max_length=limits.TEXT_LENGTH)]
Text = Annotated[str, Field(max_length=limits.TEXT_LENGTH), AfterValidator(_normalize_text)]
Color = Annotated[str, AfterValidator(_parse_color)]
FormulaValue = Annotated[Formula, PlainValidator(_parse_formula), WithJsonSchema(_STRING)]
Powers = Annotated[
    tuple[float | PowerRule, ...],
    PlainValidator(_parse_powers),
    WithJsonSchema({"anyOf": [_NUMBER, _STRING, NUMBERS_OR_TEXTS]}),
]
Pair = Annotated[tuple[float, float], PlainValidator(_parse_pair), WithJsonSchema(_PAIR)]
Limits = Annotated[tuple[float, float] | str, PlainValidator(_parse_limits), WithJsonSchema(_LIMITS)]
