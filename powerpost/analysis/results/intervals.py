"""Posterior summaries along n, the power or a constant."""

import functools
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from powerpost import limits
from powerpost.analysis.analysis import Analysis
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.series import Series
from powerpost.analysis.step_values import generate_steps
from powerpost.analysis.sweep_grid import resolve_sweep_variable
from powerpost.errors import Key, create_input_error
from powerpost.model.arrays import Array
from powerpost.model.expression import normalize_name
from powerpost.progress import track_progress
from powerpost.spec.schema import Spec
from powerpost.spec.table import define_key

_POINT_COUNT = 61
_MIN_LOG_RATIO = 12  # between the axis's ends, for it to be logarithmic by default


class IntervalsSpec(Spec):
    along: str | None = define_key(
        'The horizontal axis: `"n"` (the default), `"power"` (the default for `[draws]`) or a constant. '
        "Along the power, `power` marks points and sets the range. `axes.x` sets any range."
    )
    quantity: Literal["parameter", "log_likelihood", "log_evidence"] = define_key(
        '`"log_likelihood"` draws its posterior mean, whose area from power 0 to 1 is the log evidence. '
        '`"log_evidence"` compares models along n or a constant.',
        "parameter",
    )

    @property
    def axis_name(self) -> str:
        return self.along or ("power" if self.draws else "n")

    @property
    def powers_are_curves(self) -> bool:
        return self.axis_name != "power"

    @property
    def allows_point_hypothesis(self) -> bool:
        return self.quantity == "log_evidence"


@dataclass(frozen=True)
class Path:
    """One series along the axis. The steps of `fit` are the axis's points."""

    fit: SeriesFit
    positions: Array  # [point]


class IntervalPaths:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._spec = analysis, cast(IntervalsSpec, analysis.spec)
        constants = dict.fromkeys(name for problem in analysis.problems for name in problem.variant.constants)
        self.variable = resolve_sweep_variable(self._spec.axis_name, constants, ("along",))
        self._paths: dict[tuple[float, ...], list[Path]] = {}

    @functools.cached_property
    def series(self) -> list[Series]:
        """The series to draw. Along the power, those that differ only in their power share the first."""
        if self.variable != "power":
            return self._analysis.series
        first_siblings: dict[object, Series] = {}
        for series in self._analysis.series:
            first_siblings.setdefault((series.variant, series.problem), series)
        return [replace(series, power=None) for series in first_siblings.values()]

    def get_marked_positions(self, fit: SeriesFit) -> Array:
        """Return where one of `analysis.fits` lies on the axis, as [step]."""
        if self.variable in ("n", "power"):
            return fit.sizes if self.variable == "n" else fit.powers
        return np.array([problem.constants.get(self.variable, np.nan) for problem in fit.problems])

    @functools.cached_property
    def requested_range(self) -> tuple[float, float] | None:
        axes = self._spec.axes
        requests: dict[Key, object] = {
            ("axes", "limits", name): request
            for name, request in axes.limits.items()
            if normalize_name(name) == self.variable
        }
        key, request = next(iter(requests.items()), (("axes", "x"), axes.x))
        if not isinstance(request, tuple):
            return None
        low, high = request
        if low < 0 and self.variable in ("n", "power"):
            raise create_input_error(f"{self.variable} cannot be negative; start from 0, not {low:g}", *key)
        if high > limits.POWER and self.variable == "power":
            raise create_input_error(f"the power reaches {high:g}; the maximum is {limits.POWER:,.0f}", *key)
        if low <= 0 and axes.xscale == "log":
            raise create_input_error(f"the lower limit is {low:g}; on a log axis it must be above 0", *key)
        return low, high

    @functools.cached_property
    def range(self) -> tuple[float, float]:
        if self.requested_range:
            return self.requested_range
        analysis, is_log = self._analysis, self._spec.axes.xscale == "log"
        if self.variable == "n":
            size = max(problem.data.size for problem in analysis.problems)
            return (1, max(size, 2)) if size > 50 or is_log else (0, size)
        axis = analysis.grid.get_axis(self.variable)
        marked = np.concatenate([*map(self.get_marked_positions, analysis.fits), axis.values if axis else []])
        low, high = float(np.nanmin(marked)), float(np.nanmax(marked))
        if self._spec.quantity == "log_likelihood" and not is_log:
            return 0, max(1, high)
        is_listed = self.variable != "power" or not any(each.rule for each in analysis.series)
        if low < high and is_listed and (low > 0 or not is_log):
            return low, high
        if self.variable == "power":
            # Few imported draws carry any weight near the ends of the range that they support.
            bounds = analysis.problems[0].power_bounds
            start, end = (max(bounds[0], 0.5), min(bounds[1], 2)) if bounds else (0.1, 10)
            return float(marked[marked > 0].min(initial=start)), max(end, high)
        if low <= 0:
            message = f"`{self._spec.axis_name}` is {low:g}, which sets no range; add `axes.x = [from, to]`"
            raise create_input_error(message, "along")
        return low / 10, high * 10

    @property
    def is_log(self) -> bool:
        (low, high), scale = self.range, self._spec.axes.xscale
        return scale == "log" if scale else 0 < _MIN_LOG_RATIO * low < high

    @functools.cached_property
    def _positions(self) -> Array:
        low, high = self.range
        if self.variable == "n":
            sizes = generate_steps(low, high, 3 * _POINT_COUNT, log=self.is_log, offset=1).round()
            return np.unique(np.append(sizes.clip(low, high), self.range))
        # The posterior changes fastest near power 0, so the points crowd there on a linear axis too.
        is_log = self.is_log or self.variable == "power"
        return generate_steps(low, high, _POINT_COUNT, log=is_log, offset=high / 100)

    def _get_paths(self, step: int) -> list[Path]:
        """Return a path for each of `series`. Steps that differ only in the axis's variable share them."""
        values = self._analysis.grid.values
        others = {name: each[step] for name, each in values.items() if name != self.variable}
        if (key := tuple(others.values())) not in self._paths:
            fits = self._analysis.fit_series(self.series, {**others, self.variable: self._positions})
            self._paths[key] = [
                Path(fit, fit.sizes if self.variable == "n" else self._positions) for fit in fits
            ]
        return self._paths[key]

    @functools.cached_property
    def all_paths(self) -> list[list[Path]]:
        """The paths at each step."""
        return [
            self._get_paths(step) for step in track_progress("intervals", range(len(self._analysis.grid)))
        ]

    def get_values(self, fit: SeriesFit, name: str) -> Array:
        """Return the [step] values of the line: the median of `name`, or the spec's other `quantity`."""
        if self._spec.quantity == "log_likelihood":
            return fit.get_result(_compute_mean_log_likelihood)
        return fit.get_statistic(name, "median") if name else fit.posterior.log_evidence

    @functools.cached_property
    def areas(self) -> list[Array]:
        """For each of `series`, the [step] log evidence at power 1: the area under the curve."""
        values = {**self._analysis.grid.values, "power": np.ones(len(self._analysis.grid))}
        return [fit.posterior.log_evidence for fit in self._analysis.fit_series(self.series, values)]


def _compute_mean_log_likelihood(fit: SeriesFit) -> Array:
    return fit.posterior.compute_mean_log_likelihood()
