"""The keys under `[axes]`, `[show]` and `[[annotation]]`."""

import math
from typing import Annotated, Literal, Self

from pydantic import PlainValidator, WithJsonSchema, model_validator

from powerpost.scene import Dash
from powerpost.spec.table import Table, define_key
from powerpost.spec.values import Color, Limits, Text, format_value, is_number, wrap_in_list

type Scale = Literal["linear", "log"]


class AxesTable(Table):
    x: Limits | None = define_key(
        '`[from, to]`; `"follow"` to track the curves smoothly; or `"fixed"` to fit every step.'
    )
    y: Limits | None = define_key(
        "Likewise. By default an axis follows only where a fixed one would compress some steps."
    )
    limits: dict[str, Limits] = define_key(
        "Limits for every axis that shows a parameter, a covariate or the `data`, by name.", dict
    )
    xscale: Scale | None = define_key("On a log axis, a density is per factor of ten.")
    yscale: Scale | None = define_key("The vertical axis's scale.")
    xlabel: Text | None = define_key("The horizontal axis's label.")
    ylabel: Text | None = define_key("The vertical axis's label.")
    labels: dict[str, Text] = define_key(
        "Labels for every axis that shows a parameter, a covariate or the `data`, by name.", dict
    )


class StyleKeys(Table):
    color: Color | None = define_key("A theme colour, a CSS name, or hex.")
    width: float | None = define_key("The line's width, in CSS pixels.", gt=0, le=20)
    dash: Dash | None = define_key("The line's pattern.")
    opacity: float | None = define_key("From 0 to 1.", ge=0, le=1)


class PartTable(StyleKeys):
    visible: bool = define_key("`part = false` is short for `part.visible = false`.", True)
    label: Text | None = define_key("Its name in the legend or beside it.")
    fill: bool | None = define_key("Shades the area under the `prior`, `likelihood` or `posterior`.")
    names: list[Text] | None = define_key(
        'For `outcomes`, the text for 0 and for 1, such as `["L", "W"]`.', min_length=2, max_length=2
    )


def _parse_position(value: object) -> float | tuple[float, float]:
    """Parse a finite number, or a range of which one end may be infinite."""
    items = wrap_in_list(value)
    if all(map(is_number, items)):
        if not isinstance(value, list) and math.isfinite(items[0]):
            return float(items[0])
        if len(items) == 2 and items[0] < items[1] and any(map(math.isfinite, items)):
            return float(items[0]), float(items[1])
    raise ValueError(f"got {format_value(value)}; write a number, or [from, to] with the smaller first")


_Position = Annotated[
    float | tuple[float, float],
    PlainValidator(_parse_position),
    WithJsonSchema({"type": ["number", "array"], "items": {"type": "number"}, "minItems": 2, "maxItems": 2}),
]


class AnnotationTable(StyleKeys):
    x: _Position | None = define_key(
        "A number for a vertical line, or `[from, to]` for a region; an end may be `inf`."
    )
    y: _Position | None = define_key("Likewise, horizontal. A number for both gives a point with an arrow.")
    label: Text = define_key(
        "Its text. A region has the field `{inside}`; a line has `{below}`, `{above}` and `{bayes_factor}`.",
        "",
    )
    under_curve: bool = define_key("Shades a region only below the posterior density.", False)
    parameter: str | None = define_key("The parameter that it refers to. By default, the first panel's.")

    @model_validator(mode="after")
    def _validate_position(self) -> Self:
        if self.x is None and self.y is None:
            raise ValueError("an annotation has neither `x` nor `y`; add one, such as x = 0.5")
        if None not in (self.x, self.y) and not (isinstance(self.x, float) and isinstance(self.y, float)):
            raise ValueError("`x` and `y` together give a point; write one number for each, or remove one")
        if self.under_curve and not isinstance(self.x, tuple):
            raise ValueError("`under_curve` needs a region; write x = [from, to], or remove it")
        return self
