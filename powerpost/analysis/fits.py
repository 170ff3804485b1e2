"""Each series' posterior along a sweep."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from powerpost.analysis.problems import InferenceProblem
from powerpost.analysis.series import Series
from powerpost.analysis.sweep_grid import SweepValues, select_constants
from powerpost.analysis.variables import Variable
from powerpost.inference.protocols import Posterior, Sweep
from powerpost.model.arrays import Array
from powerpost.progress import track_progress
from powerpost.spec.schema import Spec
from powerpost.text import format_interval_value, format_number
lazy from powerpost.inference.concatenation import ConcatenatedPosterior
lazy from powerpost.stats.hdi import compute_hdi, compute_mode


class ResultCache:
    @functools.cached_property
    def _results(self) -> dict[object, Any]:
        return {}

    def get_result[T](self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """Return `compute(self, *arguments)`, computed once."""
        if (key := (compute, *arguments)) not in self._results:
            self._results[key] = compute(self, *arguments)
        return cast(T, self._results[key])


@dataclass(frozen=True, eq=False)
class SeriesFit(ResultCache):
    """One series at every step of a sweep. Arrays are [step]."""

    series: Series
    spec: Spec
    problems: Sequence[InferenceProblem]  # for each step; they differ where a constant is swept
    sizes: Array
    powers: Array
    is_rule_applied: Array  # false where the power is a number, or a rule fell back to 1
    posterior: Posterior

    @property
    def variables(self) -> list[Variable]:
        return self.series.problem.variables

    def has_variable(self, name: str) -> bool:
        return any(variable.key == name for variable in self.variables)

    def get_problem(self, step: int) -> InferenceProblem:
        return self.problems[step]

    def get_interval(self, name: str, level: float) -> Array:
        """Return the central interval of the variable `name`, as [2, step]."""
        return self.get_result(_compute_interval, name, level, "central")

    def get_intervals(self, name: str, step: int, level: float | None = None) -> Array:
        """Return the pieces of the spec's sort of interval, as [piece, 2]."""
        intervals = self.get_result(_compute_interval, name, level or self.spec.level, self.spec.interval)
        return intervals[step] if self.spec.interval == "hdi" else intervals[None, :, step]

    def get_statistic(self, name: str, statistic: str) -> Array:
        """Return the "mode", "median", "mean" or "sd" of the variable's marginal density."""
        return self.get_result(_compute_statistic, name, statistic)

    def format_value(self, name: str, step: int, value: float) -> str:
        """Format a `value` of the variable `name`, to the precision that its interval at `step` supports."""
        return format_interval_value(value, *self.get_interval(name, self.spec.level)[:, step])

    def format_power(self, step: int) -> str:
        """Format a typed power in full, and one that a rule chose to three digits."""
        return format_number(self.powers[step], 3 if self.series.rule else 6)


def _compute_interval(fit: SeriesFit, name: str, level: float, method: str) -> Array:
    marginal, levels = fit.posterior.get_marginal(name), ((1 - level) / 2, (1 + level) / 2)
    return compute_hdi(marginal, level) if method == "hdi" else marginal.compute_quantiles(levels)


def _compute_statistic(fit: SeriesFit, name: str, statistic: str) -> Array:
    marginal = fit.posterior.get_marginal(name)
    return compute_mode(marginal) if statistic == "mode" else getattr(marginal, statistic)


def fit_series(spec: Spec, all_series: Sequence[Series], values: SweepValues) -> list[SeriesFit]:
    """Fit each series at each step of `values`, whose arrays broadcast together.

    Without "n", a step has all the data; without "power", each series has its own. The series of one problem
    are fitted in one batch for each distinct setting of the constants.
    """
    step_count = max((np.size(each) for each in values.values()), default=1)
    values = {name: np.broadcast_to(each, step_count) for name, each in values.items()}
    constants = select_constants(values)
    batches: dict[tuple[float, ...], list[int]] = {}
    for step in range(step_count):
        batches.setdefault(tuple(float(each[step]) for each in constants.values()), []).append(step)
    step_indices = [np.array(steps) for steps in batches.values()]
    fits: dict[Series, SeriesFit] = {}
    for problem in dict.fromkeys(series.problem for series in all_series):
        siblings = [series for series in all_series if series.problem is problem]
        parts = [
            _fit_batch(
                spec,
                siblings,
                problem.bind_constants(dict(zip(constants, setting, strict=True))),
                {name: each[steps] for name, each in values.items()},
                len(steps),
            )
            for setting, steps in track_progress("fitting", list(batches.items()))
        ]
        for series, own_parts in zip(siblings, zip(*parts, strict=True), strict=True):
            fits[series] = _concatenate_fits(own_parts, step_indices)
    return [fits[series] for series in all_series]


def _fit_batch(
    spec: Spec, siblings: list[Series], problem: InferenceProblem, values: SweepValues, step_count: int
) -> list[SeriesFit]:
    sizes = np.minimum(values.get("n", np.inf), np.full(step_count, float(problem.data.size)))
    selections = [_select_powers(series, problem, sizes, values.get("power")) for series in siblings]
    powers = np.array([powers for powers, _ in selections])
    ones = np.ones_like(powers)
    sweep = Sweep(sizes, ones, powers) if spec.tempers_prior else Sweep(sizes, powers, ones)
    return [
        SeriesFit(series, _apply_interval(spec, series), [problem] * step_count, sizes, *selection, posterior)
        for series, selection, posterior in zip(
            siblings, selections, problem.fit_posteriors(sweep), strict=True
        )
    ]


def _apply_interval(spec: Spec, series: Series) -> Spec:
    interval = series.variant.overrides.interval
    return spec.model_copy(update={"interval": interval}) if interval else spec


def _select_powers(
    series: Series, problem: InferenceProblem, sizes: Array, swept_powers: Array
) -> tuple[Array, Array]:
    """Return the series' power at each of `sizes`, and whether a rule chose it."""
    if series.rule is None:
        powers: Array = swept_powers if series.power is None else series.power
        return np.broadcast_to(powers, sizes.shape), np.zeros(len(sizes), bool)
    distinct_sizes, index = np.unique(sizes, return_inverse=True)
    with series.variant.attach_error_key():
        powers, is_applied = series.rule.select_powers(problem.model, problem.data.columns, distinct_sizes)
    return powers[index], is_applied[index]


def _concatenate_fits(parts: Sequence[SeriesFit], step_indices: Sequence[Array]) -> SeriesFit:
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate(step_indices))
    problems = [problem for part in parts for problem in part.problems]
    sizes, powers, is_rule_applied = (
        np.concatenate([getattr(part, name) for part in parts])[order]
        for name in ("sizes", "powers", "is_rule_applied")
    )
    posterior = ConcatenatedPosterior([part.posterior for part in parts], step_indices)
    problems = [problems[index] for index in order]
    return SeriesFit(parts[0].series, parts[0].spec, problems, sizes, powers, is_rule_applied, posterior)
