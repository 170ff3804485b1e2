"""The numbers behind a figure's last step, as JSON-ready data."""

import math
from collections.abc import Container
from typing import Any

import numpy as np

from powerpost import limits
from powerpost.analysis.analysis import Analysis
from powerpost.analysis.datasets import Dataset, format_source
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.problems import InferenceProblem
from powerpost.plots.common.plot import Plot
from powerpost.text import to_plain_text
lazy from powerpost.analysis.imported_problem import ImportedProblem

type Summary = dict[str, Any]


def build_summary(plot: Plot) -> Summary:
    """Summarise the last step. What the plot adds goes under its kind's name."""
    analysis = plot.analysis
    datasets = _collect_datasets(analysis)
    summary: Summary = {
        "posteriors": [
            summarize_posterior(analysis, fit, len(analysis.grid) - 1, _select_keys(analysis, fit))
            for fit in analysis.fits
        ],
        "level": analysis.spec.level,
        **_summarize_asymptotics(analysis.fits[0].get_problem(-1)),
    }
    if skipped_count := sum(data.skipped for data in datasets):
        summary["skipped"] = skipped_count
    if sources := [dict(data.source) for data in datasets if data.source]:
        summary["data"] = sources
    if notes := format_limit_notes(analysis):
        summary["notes"] = notes
    summary |= _summarize_imported_draws(analysis)
    if analysis.spec.annotation:
        summary["annotations"] = plot.build_annotation_summary()
    if plot_summary := plot.build_summary():
        summary[analysis.spec.kind] = plot_summary
    result: Summary = convert_to_json(summary)
    return result


def _select_keys(analysis: Analysis, fit: SeriesFit) -> set[str]:
    """Return every variable's key, except in a file of draws so wide that only those shown are read."""
    is_too_wide = not fit.series.problem.has_model and len(fit.variables) > limits.PARAMETERS
    return {each.key for each in (analysis.variables if is_too_wide else fit.variables)}


def _summarize_imported_draws(analysis: Analysis) -> Summary:
    """Return what was read, and the first curve's sensitivity to its prior and its likelihood."""
    fit = analysis.fits[0]
    if (problem := fit.get_problem(-1)).has_model or not isinstance(problem, ImportedProblem):
        return {}
    keys = _select_keys(analysis, fit)
    sensitivity = {
        each.name: problem.compute_sensitivity(each.key) for each in fit.variables if each.key in keys
    }
    return {"draws": problem.source, "sensitivity": {"parameters": sensitivity}}


def _collect_datasets(analysis: Analysis) -> list[Dataset]:
    return list(dict.fromkeys(problem.data for problem in analysis.problems))


def format_data_notes(analysis: Analysis, *, only_skipped: bool = False) -> list[str]:
    """Describe what was read from each file or data frame, and the rows skipped in any other data."""
    notes = []
    for data in _collect_datasets(analysis):
        if data.source and (data.skipped or not only_skipped):
            notes.append(format_source(data.source))
        elif data.skipped:
            notes.append(
                f"skipped {data.skipped:,} empty or NA row{'' if data.skipped == 1 else 's'} of data"
            )
    return list(dict.fromkeys(notes))


def format_limit_notes(analysis: Analysis) -> list[str]:
    """Give the cause of each pseudo-true value that the last step lacks though it may exist."""
    errors = dict.fromkeys(fit.get_problem(-1).limit_error for fit in analysis.fits)
    return [f"{error}; it is not drawn or reported" for error in errors if error]


def summarize_posterior(analysis: Analysis, fit: SeriesFit, step: int, keys: Container[str]) -> Summary:
    """Summarise `fit` at `step`, for the variables in `keys`."""
    variables = [each for each in fit.variables if each.key in keys]
    problem, size, evidence = fit.get_problem(step), fit.sizes[step], fit.posterior.log_evidence
    return {
        "label": to_plain_text(analysis.get_series_label(fit.series, step)),
        "power": fit.powers[step],
        "n": None if not problem.has_model else int(size) if size.is_integer() else size,
        **({"constants": dict(problem.constants)} if problem.constants else {}),
        "log_evidence": None if evidence is None else evidence[step],
        "parameters": {each.name: _summarize_variable(fit, each.key, step) for each in variables},
        "diagnostics": dict(fit.posterior.diagnostics[step]),
        **(_summarize_asymptotics(problem) if len(analysis.problems) > 1 else {}),
    }


def _summarize_variable(fit: SeriesFit, key: str, step: int) -> Summary:
    marginal = fit.posterior.get_marginal(key)
    summary = {
        "mean": marginal.mean[step],
        "sd": marginal.sd[step],
        "median": marginal.median[step],
        "interval": fit.get_interval(key, fit.spec.level)[:, step],
    }
    if fit.spec.interval == "hdi":
        summary |= {"mode": fit.get_statistic(key, "mode")[step], "hdi": fit.get_intervals(key, step)}
    return summary


def _summarize_asymptotics(problem: InferenceProblem) -> Summary:
    if not (problem.limit and (information := problem.limit.information)):
        return {}
    parameters = {
        parameter.name: {
            "pseudo_true": problem.limit.theta[index],
            "posterior_variance": information.posterior_variance[index, index],
            "sandwich_variance": information.sandwich_variance[index, index],
        }
        for index, parameter in enumerate(problem.model.parameters)
        if not math.isnan(problem.limit.theta[index])  # the likelihood does not contain a hyperparameter
    }
    return {"asymptotics": {"calibrating_power": information.calibrating_power, "parameters": parameters}}


def convert_to_json(value: Any) -> Any:
    """Convert NumPy values to plain Python, with None for what is not finite."""
    match value:
        case dict():
            return {key: convert_to_json(item) for key, item in value.items()}
        case np.ndarray() | np.generic():
            return convert_to_json(value.tolist())
        case list() | tuple():
            return [convert_to_json(item) for item in value]
        case float() if not math.isfinite(value):
            return None
        case _:
            return value
