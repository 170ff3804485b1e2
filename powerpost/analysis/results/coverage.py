"""Simulated and limiting coverage of credible intervals, against the power."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from powerpost import limits
from powerpost.analysis.analysis import Analysis
from powerpost.analysis.problems import InferenceProblem
from powerpost.analysis.series import Series
from powerpost.analysis.variables import Variable
from powerpost.errors import create_input_error
from powerpost.model.arrays import Array
from powerpost.progress import ProgressReporter
from powerpost.spec.schema import Spec
from powerpost.spec.table import define_key
from powerpost.stats.asymptotics import AsymptoticLimit, compute_asymptotic_limit
from powerpost.stats.coverage import check_coverage, compute_limiting_coverage, compute_wilson_interval
from powerpost.stats.power_selection import PowerRule
from powerpost.stats.process_quadrature import IntegrationError
from powerpost.stats.replicates import simulate_replicates

type Power = float | PowerRule

_MIN_CURVE_POWERS = 7


class CoverageSpec(Spec):
    replicates: int = define_key("How many data sets to simulate.", 2000, ge=10, le=limits.REPLICATES)

    @property
    def simulates_each_size(self) -> bool:
        return True

    @property
    def powers_are_curves(self) -> bool:
        return False


@dataclass(frozen=True)
class CoverageCurve:
    """One parameter's coverage, in one problem at one n."""

    variable: Variable
    level: float
    replicate_count: int
    calibrating_power: float | None  # for this parameter alone; None where there is no normal limit
    median_powers: dict[Power, float]  # over the replicates
    applied_shares: dict[Power, float]  # of the replicates in which a rule was applied
    rates: dict[Power, float]

    def get_rates(self, powers: Sequence[Power]) -> Array:
        return np.array([self.rates[power] for power in powers])

    def compute_error_band(self, powers: Sequence[Power]) -> tuple[Array, Array]:
        return compute_wilson_interval(self.get_rates(powers), self.replicate_count)

    def compute_limit(self, powers: Array) -> Array:
        return compute_limiting_coverage(self.calibrating_power or np.nan, powers, self.level)


class CoverageExperiment:
    """The coverage of the series that share one problem."""

    def __init__(self, analysis: Analysis, series: list[Series]) -> None:
        self._analysis, self._spec, self.series = analysis, cast(CoverageSpec, analysis.spec), series
        model = series[0].problem.model
        self.variables = [variable for variable in analysis.variables if variable.key in model.keys]
        self._get_curves = functools.cache(self._simulate_curves)

    @functools.cached_property
    def requested_powers(self) -> list[Power]:
        """The powers that the spec names."""
        swept = self._analysis.grid.values.get("power")
        if swept is None and self._spec.power is None and not self.series[0].variant.overrides.power:
            return []
        swept_powers = [] if swept is None else swept.tolist()
        return [
            power for each in self.series for power in (swept_powers if each.power is None else [each.power])
        ]

    @functools.cached_property
    def curve_powers(self) -> list[float]:
        """The ascending powers that the curve is drawn through."""
        requested = sorted({power for power in self.requested_powers if isinstance(power, float)})
        if len(requested) >= _MIN_CURVE_POWERS:
            return requested
        problem = self.series[0].problem
        centers = [_get_calibrating_power(problem, problem.limit, each.key) or 1.0 for each in self.variables]
        low, high = min(min(centers) / 4, 0.7), max(max(centers) * 4, 1.4)
        if isinstance(request := self._spec.axes.x, tuple) and request[0] >= 0:
            low, high = request[0] or request[1] / 50, request[1]
        count = 21 if len(problem.model.keys) == 1 else _MIN_CURVE_POWERS
        return sorted({*(float(f"{power:.3g}") for power in np.geomspace(low, high, count)), *requested})

    def get_curves(self, step: int) -> list[CoverageCurve]:
        """Return a curve for each of `variables`."""
        fit = self._analysis.get_fit(self.series[0])
        return self._get_curves(fit.get_problem(step), int(fit.sizes[step]))

    def _simulate_curves(self, problem: InferenceProblem, size: int) -> list[CoverageCurve]:
        model, spec, count = problem.model, self._spec, self._spec.replicates
        powers = list(dict.fromkeys([*self.curve_powers, *self.requested_powers]))
        indices = [model.keys.index(variable.key) for variable in self.variables]
        reporter, results = ProgressReporter(f"coverage at n = {size:,}", count), []
        with problem.variant.attach_error_key():
            limit = _get_limit(problem, size)
            assert problem.data.process
            for data in simulate_replicates(model, problem.data.process, problem.data.seed, size, count):
                results.append(check_coverage(model, data, powers, limit, indices, spec.level, spec.interval))
                reporter.add_progress(results[-1].powers.shape[1])
        selected, is_applied, hits = (np.concatenate(parts, axis=-1) for parts in zip(*results, strict=True))
        return [
            CoverageCurve(
                variable,
                spec.level,
                count,
                _get_calibrating_power(problem, limit, variable.key),
                *(
                    dict(zip(powers, values, strict=True))
                    for values in (np.median(selected, axis=1), is_applied.mean(axis=1), rates)
                ),
            )
            for variable, rates in zip(self.variables, hits.mean(axis=-1), strict=True)
        ]


def plan_experiments(analysis: Analysis) -> list[CoverageExperiment]:
    spec = cast(CoverageSpec, analysis.spec)
    if spec.tempers_prior:
        raise create_input_error(
            "coverage is drawn against the likelihood's power; remove `temper`", "temper"
        )
    step_sizes = analysis.grid.values.get("n")
    for problem in analysis.problems:
        if (count := len(problem.model.keys)) > 2:
            message = f"`coverage` refits every replicate, so it takes 2 parameters at most, not {count}"
            raise create_input_error(f'{message}; kind = "bvm" shows the same variances', "kind")
        validate_replicate_count(
            spec.replicates, problem.data.size if step_sizes is None else int(step_sizes.max())
        )
        with problem.variant.attach_error_key():
            _get_limit(problem, problem.data.size)
    for variable in analysis.variables:
        if spec.parameter and variable.is_derived:
            message = f"`{variable.name}` is derived, and coverage is for parameters; select one of those"
            raise create_input_error(message, "parameter")
    return [
        CoverageExperiment(analysis, [series for series in analysis.series if series.problem is problem])
        for problem in analysis.problems
    ]


def validate_replicate_count(replicate_count: int, size: int) -> None:
    if replicate_count * size > limits.SIMULATED_POINTS:
        message = f"{replicate_count:,} replicates of {size:,} points make {replicate_count * size:,}"
        remedy = f"the limit is {limits.SIMULATED_POINTS:,} points, so use fewer replicates"
        raise create_input_error(f"{message}; {remedy}", "replicates")


def _get_limit(problem: InferenceProblem, size: int) -> AsymptoticLimit:
    """Return the limit for replicates of `size` points, which use only that many listed covariates."""
    if not ((process := problem.data.process) and size):
        message = "coverage needs a true process to draw replicates from; add `simulate` and `n`"
        raise create_input_error(message, "data")
    remedy = "simplify the process or the model"
    if process.listed_covariates and size < problem.data.size:
        try:
            limit = compute_asymptotic_limit(problem.model, process.select_rows(np.arange(size)))
        except IntegrationError as error:
            raise create_input_error(f"{error}; {remedy}", "data", "simulate") from None
    elif problem.limit_error:
        raise create_input_error(f"{problem.limit_error}; {remedy}", "data", "simulate")
    else:
        limit = problem.limit
    if limit is None or np.isnan(limit.theta).any():
        message = (
            f"there is nothing to cover at n = {size:,}, as no single allowed value fits this process best"
        )
        raise create_input_error(f"{message}; check it against the model", "data", "simulate")
    return limit


def _get_calibrating_power(
    problem: InferenceProblem, limit: AsymptoticLimit | None, name: str
) -> float | None:
    if not (limit and limit.information):
        return None
    posterior_variance, sandwich_variance = limit.information.compute_variances(problem.model, name)
    return posterior_variance / sandwich_variance if sandwich_variance > 1e-9 * posterior_variance else None
