"""A figure's series: one for each inference problem at each power, with its name and style."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from powerpost.analysis.problems import InferenceProblem
from powerpost.errors import create_input_error
from powerpost.scene import Style
from powerpost.spec.load import Variant
from powerpost.spec.schema import Spec
from powerpost.stats.power_selection import PowerRule
from powerpost.text import escape_text, format_number, format_symbol

_DISTINCT_COLORS = ("ink", "red", "blue", "gold", "green", "purple", "teal", "muted")
_DASHES: tuple[Literal["solid", "dashed", "dotted"], ...] = ("solid", "dashed", "dotted")


@dataclass(frozen=True, eq=False)
class Series:
    problem: InferenceProblem  # with the constants as the spec gives them
    variant: Variant
    power: float | PowerRule | None  # None where the sweep sets it
    name: str  # a template for what tells its problem from the others, if anything must
    style: Style
    id: str = ""

    @property
    def rule(self) -> PowerRule | None:
        return None if isinstance(self.power, float | None) else self.power


def build_series(
    spec: Spec, problems: Mapping[Variant, list[InferenceProblem]], *, is_power_swept: bool
) -> list[Series]:
    shared_powers = (None, *(spec.power or ())) if is_power_swept else spec.power or (1.0,)
    distinct = list(dict.fromkeys(problem for group in problems.values() for problem in group))
    series = [
        Series(problem, variant, power, _create_name(variant, problem, distinct), Style("ink"))
        for variant, group in problems.items()
        for problem in group
        for power in variant.overrides.power or shared_powers
    ]
    if is_power_swept and all(each.power is not None for each in series):
        message = "every curve has its own power, so nothing would vary; remove one's `power`"
        raise create_input_error(message, "curve")
    if len(series) > (maximum := spec.max_series_count):
        key = ("data", "group") if len(distinct) > maximum else ("power",)
        raise create_input_error(f"this makes {len(series)} curves; the maximum is {maximum}", *key)
    styles = [_select_style(each, series) for each in series]
    if palette := spec.style.palette:
        styles = [
            Style(palette[index % len(palette)], dash=_DASHES[index // len(palette) % len(_DASHES)])
            for index in range(len(series))
        ]
    return [
        replace(each, id=f"curve-{number}", style=apply_style_keys(style, each.variant.overrides))
        for number, (each, style) in enumerate(zip(series, styles, strict=True), 1)
    ]


def _create_name(variant: Variant, problem: InferenceProblem, problems: list[InferenceProblem]) -> str:
    """Combine the curve's label, or else what distinguishes it, with its group's level."""
    group, label = problem.data.group, variant.overrides.label
    if label and "{group}" in label:
        return label
    firsts = list({each.variant: each for each in reversed(problems)}.values())[::-1]
    index = [each.variant for each in firsts].index(problem.variant)
    return ", ".join(filter(None, [label or _describe_difference(index, firsts), group and "{group}"]))


def _describe_difference(index: int, problems: list[InferenceProblem]) -> str:
    """Return the first aspect of `problems[index]` in which all the `problems` differ."""
    if len(problems) == 1:
        return ""
    for texts in zip(*map(_describe_aspects, problems), strict=True):
        if len(set(texts)) == len(problems) and texts[index]:
            return str(texts[index])
    return f"Set-up {index + 1}"


def _describe_aspects(problem: InferenceProblem) -> list[str]:
    model, data = problem.variant.model, problem.variant.data
    formulas = [
        model.likelihood.text if model.likelihood else "",
        ", ".join(f"{name} ~ {prior.text}" for name, prior in model.prior.items()),
        data.simulate.text if data.simulate else problem.data.name,
        data.where or "",
        "" if problem.has_model else _describe_draws(problem.variant),
    ]
    constants = problem.variant.overrides.constants.items()
    return [
        *(re.sub(r"\{\w[\w.]*\}", r"{\g<0>}", escape_text(text)) for text in formulas),
        ", ".join(f"{format_symbol(name)} = {format_number(value, 6)}" for name, value in constants),
        f"Sample of {problem.data.size:,}",
    ]


def _describe_draws(variant: Variant) -> str:
    return Path(variant.draws.file[0]).stem if variant.draws and isinstance(variant.draws.file, tuple) else ""


def _select_style(series: Series, all_series: list[Series]) -> Style:
    """The standard posterior is ink and one other is red. Powers take the ramp; problems, distinct hues."""
    problems = list(dict.fromkeys(other.problem for other in all_series))
    if len(problems) > 1:
        siblings = [other for other in all_series if other.problem is series.problem]
        cycle, color_index = divmod(problems.index(series.problem), len(_DISTINCT_COLORS))
        if len(siblings) > len(_DASHES):
            return Style(_DISTINCT_COLORS[color_index], 1 + 2 * siblings.index(series) / len(siblings))
        rank = sorted(siblings, key=lambda other: other.power != 1).index(series)
        return Style(_DISTINCT_COLORS[color_index], dash=_DASHES[(rank + cycle) % len(_DASHES)])
    if series.power == 1:
        return Style("ink")
    tempered = [other for other in all_series if other.power != 1]
    powers = sorted(other.power for other in tempered if isinstance(other.power, float))
    if len(tempered) > 1 and len(powers) == len(tempered) and isinstance(series.power, float):
        return Style(f"ramp:{powers.index(series.power) / (len(powers) - 1):.3f}")
    return Style(_DISTINCT_COLORS[1 + tempered.index(series) % (len(_DISTINCT_COLORS) - 1)])


def apply_style_keys(style: Style, table: object) -> Style:
    """Return `style` with those of its fields that a spec's `table` sets."""
    changes: dict[str, Any] = {name: getattr(table, name, None) for name in vars(style)}
    return replace(style, **{name: value for name, value in changes.items() if value is not None})
