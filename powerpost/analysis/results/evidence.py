"""Each series' log evidence, decomposed into fit and Occam penalty, and which series are comparable."""

import functools
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.datasets import Dataset
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.problems import InferenceProblem
from powerpost.errors import create_input_error
from powerpost.model.arrays import Array, multiply_log, select_prefix


class EvidenceDecomposition(NamedTuple):
    """Bishop's decomposition, which is exact at any point with finite densities. Arrays are [step]."""

    log_evidence: Array
    fit: Array  # γ log f(x | mode)
    penalty: Array  # log(posterior width / prior width)
    log_prior_width: Array


class EvidenceResult:
    """Indices refer to `analysis.fits`."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        _validate_rows(analysis.problems)

    @functools.cached_property
    def decompositions(self) -> list[EvidenceDecomposition]:
        return [decompose_evidence(fit) for fit in self._analysis.fits]

    @functools.cached_property
    def data_keys(self) -> list[object]:
        """For each series, a key that is equal only for the same observations from the same rows."""
        return [_compute_data_key(fit) for fit in self._analysis.fits]

    @functools.cached_property
    def groups(self) -> list[list[int]]:
        """The indices of the series that share data and a power, which makes their evidences comparable."""
        groups: dict[object, list[int]] = {}
        for index, fit in enumerate(self._analysis.fits):
            groups.setdefault((fit.series.power, fit.powers.tobytes(), self.data_keys[index]), []).append(
                index
            )
        return list(groups.values())

    def compute_log_bayes_factors(self, group: list[int], step: int) -> Array:
        """Return each series' log Bayes factor against the best other in `group`; NaN if it is alone."""
        values = np.array([self.decompositions[index].log_evidence[step] for index in group])
        if len(group) == 1:
            return np.full(1, np.nan)
        return np.array([value - np.delete(values, row).max() for row, value in enumerate(values)])


@np.errstate(all="ignore")
def decompose_evidence(fit: SeriesFit) -> EvidenceDecomposition:
    """Decompose the log evidence of `fit` at its posterior's mode."""
    log_evidence, mode = fit.posterior.log_evidence, fit.posterior.mode
    if log_evidence is None or mode is None:
        raise create_input_error(
            'imported draws have no evidence; use [model] and [data], or kind = "posterior"', "kind"
        )
    log_likelihood, log_prior = np.zeros((2, len(fit.sizes)))
    for step, size in enumerate(fit.sizes):
        problem = fit.get_problem(step)
        theta = [mode[key][step : step + 1] for key in problem.model.keys]
        rows, weights = select_prefix(problem.data.columns, size)
        log_likelihood[step] = np.sum(weights * problem.model.compute_log_likelihood(theta, rows))
        log_prior[step] = np.sum(problem.model.compute_log_prior(theta))
    tempered = multiply_log(fit.powers, log_likelihood)
    decomposition = EvidenceDecomposition(log_evidence, tempered, log_evidence - tempered, -log_prior)
    if not np.isfinite(decomposition).all():
        raise create_input_error(
            "the density is not finite at the posterior's mode or median; use a less vague prior", "model"
        )
    return decomposition


def _get_row_key(data: Dataset) -> int | None:
    return None if data.row_ids is None else hash(np.asarray(data.row_ids).tobytes())


def _compute_data_key(fit: SeriesFit) -> object:
    datasets = dict.fromkeys(problem.data for problem in fit.problems)
    contents = dict.fromkeys((hash(data.x.tobytes()), _get_row_key(data)) for data in datasets)
    return fit.get_problem(-1).model.likelihood.discrete, *contents


def _validate_rows(problems: Sequence[InferenceProblem]) -> None:
    """Raise if two models ask for the same rows, and missing covariates leave them with different ones."""
    first_by_request: dict[object, InferenceProblem] = {}
    for problem in problems:
        table, data = problem.variant.data, problem.data
        request = (table.file, table.sheet, id(table.values), data.name, table.where, table.n, data.group)
        first = first_by_request.setdefault(request, problem)
        if data.row_ids is None or _get_row_key(first.data) == _get_row_key(data):
            continue
        columns = first.model.covariates | problem.model.covariates
        keys = first.model.covariates.keys() ^ problem.model.covariates.keys() or columns.keys()
        names = [name for key, name in columns.items() if key in keys]
        numbers = [(each.variant.index or 0) + 1 for each in (first, problem)]
        arguments = ", ".join(name if name.isidentifier() else f"`{name}`" for name in names)
        condition = f"complete({arguments})"
        condition = f"({table.where}) and {condition}" if table.where else condition
        raise create_input_error(
            f"missing values of {' or '.join(f'`{name}`' for name in names)} leave curves {numbers[0]} and "
            f"{numbers[1]} with different rows ({first.data.size:,} and {data.size:,}), so their evidences "
            f"are not comparable; under [data], write where = {json.dumps(condition, ensure_ascii=False)}",
            "data",
        )
