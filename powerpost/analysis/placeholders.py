"""Computed values in users' text: `{n}`, `{mean:.2f}`, `{sigma.upper}`, `{2.a[Aitkin].median}`."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.variables import Variable, normalize_variable_name
from powerpost.errors import create_input_error, format_suggestion
from powerpost.model.expression import normalize_name
from powerpost.text import (
    TextRun,
    escape_text,
    format_constant,
    format_count,
    format_estimate,
    format_number,
    join_runs,
    split_runs,
)

type Fields = Mapping[str, str | float | Sequence[float]]  # a sequence has a value for each series

_SERIES_FIELDS = ("n", "trials", "power", "log_evidence", "group")
_VARIABLE_FIELDS = ("mean", "sd", "median", "mode", "lower", "upper", "truth")
NAMES = (*_SERIES_FIELDS, *_VARIABLE_FIELDS)
_BODY = r"(?:(?P<curve>\d+)\.)?(?:(?P<variable>\w+(?:\[[^\[\]{}]*\])?)\.)?(?P<name>[^\W\d]\w*)"
_FIELD = rf"\{{(?P<escape>\{{)?(?P<space> *){_BODY}(?::(?P<format>[^{{}}]*))? *\}}(?(escape)\}})"
_FIELD_IN_TEXT = re.compile(_FIELD)
_FIELD_IN_MATH = re.compile(rf"(?<![\w{{}}^\\\]]){_FIELD}(?!\}})")  # not an argument, as in \frac{n}{2}
_FORMAT = re.compile(r"(\+?)(,?(?:\.\d{1,2})?[efg%]?)")


@dataclass(frozen=True)
class PlaceholderContext:
    fits: Sequence[SeriesFit]
    series_index: int  # whose values a field quotes, unless it begins with a curve's number
    step: int
    default_variable: str | None
    extra_fields: Fields


def fill_placeholders(template: str, context: PlaceholderContext) -> str:
    """Replace each field in `template`. Doubled braces around a field's name stand for literal ones."""
    return "".join(_fill_run(run, context) for run in split_runs(template))


def _fill_run(run: TextRun, context: PlaceholderContext) -> str:
    def replace_field(match: re.Match[str]) -> str:
        if match["escape"]:
            return match[0] if run.is_math or match["space"] else match[0][1:-1]
        result = _evaluate_field(match, context)
        if result is None:
            if match["space"] or (run.is_math and len(match["name"]) <= 2):  # a set, or a TeX group
                return match[0]
            choices = [*NAMES, *context.extra_fields, *context.fits[0].series.variant.constants]
            message = f"there is no value `{match['name']}` to quote"
            literal = f"For literal braces, write {{{match[0]}}}"
            remedy = format_suggestion(match["name"], [f"{{{name}}}" for name in choices]).replace("`", "")
            raise create_input_error(f"{message}; {remedy}{'' if remedy[-1] == '?' else '.'} {literal}")
        return _apply_format(*result, match["name"], match["format"])

    if run.is_math:
        return f"${_FIELD_IN_MATH.sub(replace_field, run.text)}$"
    return _FIELD_IN_TEXT.sub(replace_field, join_runs([run]))


def _apply_format(value: float, default_text: str, name: str, number_format: str | None) -> str:
    if number_format is None or not math.isfinite(value):
        return default_text
    if not (match := _FORMAT.fullmatch(number_format)):
        raise create_input_error(f"`{number_format}` is not a number format; write it like {{{name}:.2f}}")
    if match[2] == "," and not value % 1:
        return f"{int(value):{number_format}}".replace("-", "−")
    return f"{value:{match[1]}z{match[2] or 'g'}}".replace("-", "−")


def _evaluate_field(match: re.Match[str], context: PlaceholderContext) -> tuple[float, str] | None:
    """Return a field's value (NaN for text) with its default text, or None for an unknown name."""
    name, step = match["name"], context.step
    index = int(match["curve"][:9]) - 1 if match["curve"] else context.series_index
    if not 0 <= index < len(context.fits):
        raise create_input_error(
            f"there is no curve {index + 1}; write a number from 1 to {len(context.fits)}"
        )
    fit = context.fits[index]
    if name in context.extra_fields:
        value = context.extra_fields[name]
        if isinstance(value, str):
            return math.nan, value
        number = float(value[index] if isinstance(value, Sequence) else value)
        return number, format_number(number)
    if name in _SERIES_FIELDS:
        return _evaluate_series_field(fit, name, step)
    if name in _VARIABLE_FIELDS:
        variable = _resolve_variable(fit, match["variable"] or context.default_variable, match)
        return _evaluate_variable_field(fit, variable.key, name, step)
    if (constant := fit.get_problem(step).constants.get(normalize_name(name))) is not None:
        return constant, format_number(constant, 6)
    return None


def _resolve_variable(fit: SeriesFit, name: str | None, match: re.Match[str]) -> Variable:
    if name is None:
        parameters = [variable for variable in fit.variables if not variable.is_derived]
        if len(parameters) == 1:
            return parameters[0]
        prefix = f"{match['curve']}." if match["curve"] else ""
        choices = " or ".join(f"{{{prefix}{each.name}.{match['name']}}}" for each in fit.variables[:3])
        count = "two" if len(parameters) == 2 else len(parameters)
        raise create_input_error(f"this model has {count} parameters; write {choices or 'no such field'}")
    key = normalize_variable_name(name)
    if variable := next((each for each in fit.variables if each.key == key), None):
        return variable
    remedy = format_suggestion(name, [each.name for each in fit.variables])
    raise create_input_error(f"there is no parameter `{name}`; {remedy}")


def _evaluate_series_field(fit: SeriesFit, name: str, step: int) -> tuple[float, str]:
    problem = fit.get_problem(step)
    if name == "power":
        return fit.powers[step], fit.format_power(step)
    if name == "n" and problem.has_model:
        return fit.sizes[step], format_count(fit.sizes[step])
    if name == "log_evidence" and (evidence := fit.posterior.log_evidence) is not None:
        return evidence[step], format_estimate(evidence[step], 0.1)
    if name == "trials" and (trial_count := problem.count_trials(fit.sizes[step])) is not None:
        return trial_count, format_count(trial_count)
    if name == "group" and (group := problem.data.group) is not None:
        return math.nan, escape_text(group)
    requirement = {"trials": "a binomial likelihood", "group": "`group` under [data]"}.get(name, "a [model]")
    raise create_input_error(f"{{{name}}} needs {requirement}; remove it")


def _evaluate_variable_field(fit: SeriesFit, key: str, name: str, step: int) -> tuple[float, str]:
    if name == "truth":
        problem = fit.get_problem(step)
        if problem.limit is None or key not in problem.model.keys:
            raise create_input_error("this model and data have no true value to quote; remove {truth}")
        index = problem.model.keys.index(key)
        value = problem.limit.theta[index]
        return value, format_constant(value, problem.limit.unit[index] / 10)
    if name in ("lower", "upper"):
        pieces = fit.get_intervals(key, step)
        value = pieces[0, 0] if name == "lower" else pieces[-1, 1]
    else:
        value = fit.get_statistic(key, name)[step]
    return value, fit.format_value(key, step, value)
