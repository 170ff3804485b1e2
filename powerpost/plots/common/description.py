"""Alt text for posteriors."""

import functools

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.variables import Variable
from powerpost.text import format_number, format_symbol, to_plain_text

_MAX_SERIES_COUNT = 6
_MAX_VARIABLE_COUNT = 6


def format_level(level: float) -> str:
    return f"{format_number(100 * level, 6)}%"


def describe_posteriors(analysis: Analysis) -> str:
    """Return each series' medians and intervals at the last step, as sentences."""
    step, fits = len(analysis.grid) - 1, analysis.fits[:_MAX_SERIES_COUNT]
    sizes = [analysis.format_size(step, fit.series) for fit in fits]
    sentences: list[str] = []
    for fit, size in zip(fits, sizes, strict=True):
        variables = [variable for variable in analysis.variables if fit.has_variable(variable.key)]
        estimates = [_describe_variable(fit, variable, step) for variable in variables[:_MAX_VARIABLE_COUNT]]
        if omitted_count := len(variables) - len(estimates):
            estimates.append(f"and {omitted_count} more")
        suffix = f" ({size})" if size and (len(set(sizes)) > 1 or not sentences) else ""
        if estimates:
            sentences.append(
                f"{analysis.get_series_label(fit.series, step)}{suffix}: {'; '.join(estimates)}."
            )
    return to_plain_text(" ".join(sentences))


def _describe_variable(fit: SeriesFit, variable: Variable, step: int) -> str:
    spec, format_value = fit.spec, functools.partial(fit.format_value, variable.key, step)
    median = format_value(fit.get_statistic(variable.key, "median")[step])
    pieces = " and ".join(
        " to ".join(map(format_value, piece)) for piece in fit.get_intervals(variable.key, step)
    )
    noun = "highest-density interval" if spec.interval == "hdi" else "interval"
    return (
        f"{format_symbol(variable.name)} has median {median} and {format_level(spec.level)} {noun} {pieces}"
    )
