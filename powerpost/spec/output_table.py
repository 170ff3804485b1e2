"""The keys under `[output]` and `[style]`."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    PlainValidator,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from powerpost import limits
from powerpost.spec.table import Table, define_key
from powerpost.spec.values import Color, FilePath, OneOrMore, format_value
from powerpost.themes import CSS_DPI, DEFAULT_THEME, OutputFormat, ThemeName

_PIXELS_PER_UNIT = {"px": 1, "pt": CSS_DPI / 72, "mm": CSS_DPI / 25.4, "cm": CSS_DPI / 2.54, "in": CSS_DPI}
_MIN_SCALE, _MAX_SCALE = 0.25, 16
_LENGTH_SCHEMA = WithJsonSchema({"type": ["number", "string"]})


def _define_length(minimum: float, maximum: float, example: str) -> PlainValidator:
    """Create a validator that converts a number, or a string with a unit, to CSS pixels."""

    def parse_length(value: object) -> float:
        match = re.fullmatch(r"\s*([0-9]*\.?[0-9]+)\s*(px|pt|mm|cm|in)\s*", str(value).lower())
        if isinstance(value, int | float) and not isinstance(value, bool):
            pixels, unit = value, "px"
        elif isinstance(value, str) and match:
            pixels, unit = float(match[1]) * _PIXELS_PER_UNIT[match[2]], match[2]
        else:
            raise ValueError(
                f"{format_value(value)} is not a length; write a number of CSS pixels, "
                f'or a number with mm, cm, in or pt, such as "{example}"'
            )
        if not minimum <= pixels <= maximum:
            low, high = (f"{limit / _PIXELS_PER_UNIT[unit]:,.4g}" for limit in (minimum, maximum))
            raise ValueError(f"{format_value(value)} is out of range; use from {low} to {high} {unit}")
        return pixels

    return PlainValidator(parse_length)


_FigureLength = Annotated[float, _define_length(100, limits.PIXELS, "85mm"), _LENGTH_SCHEMA]
_FontSize = Annotated[float, _define_length(5, 200, "9pt"), _LENGTH_SCHEMA]


class OutputTable(Table):
    formats: Annotated[list[OutputFormat], OneOrMore] | None = define_key(
        "By default png, with gif and mp4 for an animation. Also svg, pdf and html, which sliders add.",
        min_length=1,
    )
    dpi: float | None = define_key(
        "Pixels per inch, in place of `scale`: 96 is a scale of 1.",
        ge=_MIN_SCALE * CSS_DPI,
        le=_MAX_SCALE * CSS_DPI,
    )
    scale: float = define_key("Files have size × scale pixels.", 2, ge=_MIN_SCALE, le=_MAX_SCALE)
    size: list[_FigureLength] = define_key(
        'Width and height, in CSS pixels or with a unit: `["85mm", "60mm"]`. Also cm, in and pt.',
        [800, 450],
        min_length=2,
        max_length=2,
        validate_default=True,
    )
    themes: Annotated[list[ThemeName], OneOrMore] = define_key(
        '`"dark"` writes NAME-dark.EXT, and `"print"` (black and grey) NAME-print.EXT.',
        [DEFAULT_THEME],
        min_length=1,
    )

    @model_validator(mode="before")
    @classmethod
    def _convert_dpi_to_scale(cls, table: Any) -> Any:
        dpi = table.get("dpi") if isinstance(table, dict) else None
        if not isinstance(dpi, int | float) or not _MIN_SCALE * CSS_DPI <= dpi <= _MAX_SCALE * CSS_DPI:
            return table
        if "scale" in table:
            raise ValueError(
                f"`dpi` = {dpi} and `scale` = {format_value(table['scale'])} set the same thing; keep one"
            )
        return table | {"scale": dpi / CSS_DPI}

    @field_validator("size")
    @classmethod
    def _check_pixel_count(cls, size: list[float], info: ValidationInfo) -> list[float]:
        if (pixels := round(max(size) * info.data.get("scale", 1))) > limits.PIXELS:
            factor = "dpi" if info.data.get("dpi") else "scale"
            raise ValueError(
                f"size × {factor} is {pixels:,} pixels a side, over the limit of {limits.PIXELS:,}; "
                "lower one of them"
            )
        return size


class StyleTable(Table):
    font: Annotated[list[FilePath], OneOrMore] = define_key(
        "A font file, relative to the spec, or an installed family. A list gives fallbacks.",
        list,
        max_length=16,
    )
    math_font: Literal["dejavusans", "dejavuserif", "cm", "stix", "stixsans"] = define_key(
        "The font of text between dollar signs.", "dejavusans"
    )
    font_size: _FontSize | None = define_key(
        'Of the legend and axis labels, in CSS pixels or like `"9pt"`. By default it follows `size`.'
    )
    background: Color | None = define_key(
        'A colour, or `"transparent"` for PNG, SVG and PDF. By default the theme\'s.'
    )
    palette: Annotated[list[Color], OneOrMore] | None = define_key(
        "The curves' colours, in order.", min_length=1, max_length=limits.CURVES
    )

    @field_validator("background", mode="wrap")
    @classmethod
    def _accept_transparent(cls, value: object, validate_color: ValidatorFunctionWrapHandler) -> Any:
        is_transparent = isinstance(value, str) and value.lower() in ("transparent", "none")
        return "transparent" if is_transparent else validate_color(value)
