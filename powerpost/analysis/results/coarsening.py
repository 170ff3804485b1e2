"""The probability of a point null along n: standard, tempered and exactly coarsened."""

import functools
from typing import NamedTuple, cast

import numpy as np

from powerpost import limits
from powerpost.analysis.analysis import Analysis
from powerpost.analysis.problems import InferenceProblem
from powerpost.analysis.results.coverage import validate_replicate_count
from powerpost.analysis.variables import normalize_variable_name
from powerpost.errors import create_input_error
from powerpost.model.arrays import Array
from powerpost.model.domains import find_domain_violation
from powerpost.progress import ProgressReporter
from powerpost.spec.schema import Spec
from powerpost.spec.table import define_key
from powerpost.stats.coarsening import compute_null_probabilities
from powerpost.stats.replicates import has_few_outcomes, simulate_prefix_batches, summarize_prefixes

_SIZE_COUNT = 43


class CoarseningSpec(Spec):
    null: dict[str, float] = define_key(
        "The point null: a value for each parameter, such as `null.p = 0.5`.", dict
    )
    alpha: float = define_key("How much coarsening: the power is α/(α+n).", 1250, gt=0, le=1e12)
    replicates: int = define_key(
        "How many simulated data sets to average over.", 200, ge=1, le=limits.REPLICATES
    )


class NullPath(NamedTuple):
    sizes: Array  # [size]
    probabilities: dict[str, Array]  # [size] for "standard", "tempered" and, for a coin, "exact"


class NullProbabilities:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._spec = analysis, cast(CoarseningSpec, analysis.spec)
        self._null = {
            normalize_variable_name(name): np.float64(value) for name, value in self._spec.null.items()
        }
        self.get_path = functools.cache(self._compute_path)
        if "power" in analysis.grid.values or any(series.power != 1 for series in analysis.series):
            message = "this kind takes its power from `alpha`; remove `power`, and vary n or a constant"
            raise create_input_error(message, "power")
        if analysis.spec.tempers_prior:
            raise create_input_error("this kind tempers the likelihood; remove `temper`", "temper")
        for problem in analysis.problems:
            self._validate_problem(problem)

    def _validate_problem(self, problem: InferenceProblem) -> None:
        model = problem.model
        if (count := len(model.keys)) > 2:
            message = f"`coarsening` refits every replicate, so it takes 2 parameters at most, not {count}"
            raise create_input_error(f'{message}; compare a point hypothesis with kind = "evidence"', "kind")
        if not problem.data.size:
            raise create_input_error("there are no data for n to run through; add some", "data")
        if self._null.keys() != set(model.keys):
            expected = " and ".join(f"null.{parameter.name} = …" for parameter in model.parameters)
            message = f"the null needs a value for each parameter and no others; write {expected}"
            raise create_input_error(message, "null")
        if violation := find_domain_violation(model.likelihood, {**problem.data.columns, **self._null}):
            raise create_input_error(f"at this value, {violation.message}; choose another", "null")
        if problem.data.process and not has_few_outcomes(problem.data.process):
            validate_replicate_count(self._spec.replicates, problem.data.size)

    def _select_sizes(self, data_size: int) -> Array:
        """Return log-spaced whole sizes, with the last step's and each panel's among them."""
        step_sizes = self._analysis.grid.values.get("n")
        ends = np.array([data_size] if step_sizes is None else step_sizes)
        ends = ends if len(set(ends)) <= limits.PANELS else ends[-1:]
        return np.unique(np.append(np.geomspace(1, data_size, _SIZE_COUNT), ends).round().clip(1, data_size))

    def _compute_path(self, problem: InferenceProblem) -> NullPath:
        model, data, alpha = problem.model, problem.data, self._spec.alpha
        null, sizes = [self._null[key] for key in model.keys], self._select_sizes(data.size)
        powers = np.array([np.ones(len(sizes)), alpha / (alpha + sizes)])
        if data.process:
            batches = simulate_prefix_batches(
                model, data.process, data.seed, self._spec.replicates, sizes, powers, null
            )
        else:
            batches = iter([summarize_prefixes(model, data.columns, sizes, powers, null)])
        reporter, results = ProgressReporter("coarsening", self._spec.replicates), []
        with problem.variant.attach_error_key():
            for batch in batches:
                results.append(compute_null_probabilities(batch, null, alpha, sizes, powers))
                reporter.add_progress(results[-1].shape[1])
        means = np.concatenate(results, axis=1).mean(axis=1)
        return NullPath(sizes, dict(zip(("standard", "tempered", "exact"), means, strict=False)))
