"""A regression's points, fitted lines and bands."""

import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from powerpost.analysis.datasets import Dataset
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.results.covariate_slices import CovariateSlices, RegressionOptions, Slice
from powerpost.model.arrays import Array
from powerpost.model.domains import find_domain_violation
from powerpost.model.expression import evaluate_expression
from powerpost.stats.predictive.bands import (
    UNLIMITED,
    Limits,
    compute_credible_band,
    compute_lines,
    compute_predictive_band,
)
from powerpost.stats.predictive.draws import bind_draws, resample_draws
from powerpost.stats.predictive.interpolation import GRID_SIZE, find_bends, sample_band

type BandName = Literal["interval", "noise"]

_KEY_STEP_COUNT = 6
_GUIDE_COUNT = 8
_CHECKED_RANGE = 100  # band edges are checked up to this many data ranges from the data


def select_key_steps(fit: SeriesFit) -> list[int]:
    """Return the steps that fixed axes must suit: the last, and others if the model varies or has no data.

    Along n or the power, the first steps of a vague prior would flatten every later one.
    """
    last = len(fit.sizes) - 1
    if len(set(fit.problems)) == 1 and fit.sizes.any():
        return [last]
    return sorted({round(float(step)) for step in np.linspace(0, last, _KEY_STEP_COUNT)})


class Regression:
    """The fits that share a panel: those of one data set, or of the groups of one file."""

    def __init__(self, options: RegressionOptions, fits: Sequence[SeriesFit]) -> None:
        self.fits, self._level, self._last_step = fits, options.level, len(fits[0].sizes) - 1
        steps = range(self._last_step + 1)
        problems = {problem.data: problem for fit in fits for problem in map(fit.get_problem, steps)}
        self.datasets = list(problems)
        self.covariates = CovariateSlices(options, list(problems.values()))
        self.is_categorical = self.covariates.along in self.covariates.levels
        observations = np.concatenate([self.get_points(data)[1] for data in self.datasets])
        self.observations = observations[np.isfinite(observations)]
        self._is_discrete = fits[0].get_problem(-1).model.likelihood.discrete
        self.is_binary = self._is_discrete and all(map(self._has_binary_support, fits))
        self._bands: dict[object, Array] = {}

    def _has_binary_support(self, fit: SeriesFit) -> bool:
        x = self.covariates.columns[self.covariates.along]
        values = self._bind_draws(fit, self.covariates.slices[0], np.array([x.min(), x.max()]))
        return bool(np.max(fit.get_problem(-1).model.likelihood.get_support(values)[1]) <= 1)

    def _bind_draws(self, fit: SeriesFit, covariate_slice: Slice, x: Array) -> dict[str, Array]:
        draws = fit.posterior.get_draws(self._last_step, _GUIDE_COUNT)
        covariates = self.covariates.bind_covariates(covariate_slice, x)
        return dict(bind_draws(fit.get_problem(-1).model, draws, covariates))

    @np.errstate(all="ignore")
    def get_points(self, data: Dataset) -> tuple[Array, Array]:
        """Return the coordinates [row] of `data`, with proportions where the trials are a column."""
        trials = self.covariates.trials
        return data.columns[self.covariates.along], data.x / data.columns[trials] if trials else data.x

    @functools.cached_property
    def _checked_limits(self) -> tuple[float, float]:
        if not len(self.observations) or not (margin := _CHECKED_RANGE * np.ptp(self.observations)):
            return -np.inf, np.inf
        return self.observations.min() - margin, self.observations.max() + margin

    @np.errstate(all="ignore")
    def create_grid(self, start: float, end: float, *, is_requested: bool, is_log: bool) -> Array:
        """Return the positions [point] at which to draw, on an axis from `start` to `end`.

        They cover the data. A straight line, or a requested range, extends to where the model is defined.
        """
        column = self.covariates.columns[self.covariates.along]
        if self.is_categorical:
            return np.arange(len(self.covariates.levels[self.covariates.along]))
        low, high = column.min(), column.max()

        def create_points(first: float, last: float, count: int) -> Array:
            return np.geomspace(first, last, count) if is_log else np.linspace(first, last, count)

        lines = np.vstack(self._compute_guides(create_points(start, end, 9)))
        is_straight = np.abs(np.diff(lines, 2)).max() <= 1e-9 * np.abs(lines).max()
        if low == high or is_straight or is_requested:
            low, high = (
                next(filter(self._is_defined, np.linspace(edge, inner, 20)), inner)
                for edge, inner in ((start, max(low, start)), (end, min(high, end)))
            )
        return create_points(low, high, GRID_SIZE)

    def _compute_guides(self, x: Array) -> list[Array]:
        first = self.covariates.slices[0]
        return [self.sample_lines(fit, first, self._last_step, x, _GUIDE_COUNT) for fit in self.fits]

    def _is_defined(self, position: float) -> bool:
        x, first = np.array([position]), self.covariates.slices[0]
        return bool(np.isfinite(self._compute_guides(x)).all()) and not any(
            find_domain_violation(fit.get_problem(-1).model.likelihood, self._bind_draws(fit, first, x))
            for fit in self.fits
        )

    def sample_lines(self, fit: SeriesFit, covariate_slice: Slice, step: int, x: Array, count: int) -> Array:
        """Return `count` lines from the posterior at `x` [point], as [line, point]."""
        draws = fit.posterior.get_draws(step, count)
        covariates = self.covariates.bind_covariates(covariate_slice, x)
        return compute_lines(fit.get_problem(step).model, draws, covariates).T

    @np.errstate(all="ignore")
    def compute_true_line(self, data: Dataset, covariate_slice: Slice, x: Array) -> Array | None:
        """Return the center of the process behind `data` at `x` [point], or None if it is unknown."""
        covariates = self.covariates.bind_covariates(covariate_slice, x)
        if data.process is None or data.process.covariates.keys() != covariates.keys():
            return None
        return np.broadcast_to(data.process.distribution.compute_center(covariates), x.shape)

    def compute_band(
        self, name: BandName, fit: SeriesFit, covariate_slice: Slice, step: int, x: Array
    ) -> Array:
        """Return [edge, point] at `x` [point]: lower, median (for the line only) and upper."""
        return self._round_counts(
            name, self._compute_edges(name, fit, covariate_slice, step, self._checked_limits, x)
        )

    def get_band(
        self,
        name: BandName,
        fit: SeriesFit,
        covariate_slice: Slice,
        step: int,
        grid: Array,
        view: Limits | None = None,
    ) -> Array:
        """Return `compute_band` on the `grid` from `create_grid`, cached and partly interpolated.

        Edges outside `view` are not checked, except at the last step, which the summary reports.
        """
        key = (name, fit, covariate_slice, step, grid[0], grid[-1])
        if key not in self._bands:
            limits = view if view and step != self._last_step else self._checked_limits
            compute_edges = functools.partial(self._compute_edges, name, fit, covariate_slice, step, limits)
            if self.is_categorical:
                band = compute_edges(grid)
            else:
                is_bent = self._find_bends(name, fit, covariate_slice, step, limits, grid)
                # Rounding to counts turns a small error into a misplaced step.
                tolerance = 0.001 if name == "noise" and self._is_discrete else 0.01
                band = sample_band(lambda indices: compute_edges(grid[indices]), is_bent, limits, tolerance)
            self._bands[key] = self._round_counts(name, band)
        return self._bands[key]

    @np.errstate(all="ignore")
    def _find_bends(
        self, name: BandName, fit: SeriesFit, covariate_slice: Slice, step: int, limits: Limits, grid: Array
    ) -> Array:
        """Return where a few draws' lines bend or, for new data, their other arguments do, as [point]."""
        model = fit.get_problem(step).model
        covariates = self.covariates.bind_covariates(covariate_slice, grid)
        draws = resample_draws(model, fit.posterior, step, _GUIDE_COUNT)
        is_bent = find_bends(compute_lines(model, draws, covariates).T, limits)
        values = bind_draws(model, draws, covariates)
        for expression in model.likelihood.expressions if name == "noise" else ():
            curves = np.atleast_2d(evaluate_expression(expression, values))
            if len(curves) == len(grid):
                is_bent |= find_bends(curves.T, UNLIMITED)
        return is_bent

    def _compute_edges(
        self, name: BandName, fit: SeriesFit, covariate_slice: Slice, step: int, limits: Limits, x: Array
    ) -> Array:
        compute = compute_credible_band if name == "interval" else compute_predictive_band
        problem, covariates = fit.get_problem(step), self.covariates.bind_covariates(covariate_slice, x)
        with fit.series.variant.attach_error_key():
            return compute(problem.model, fit.posterior, step, covariates, self._level, limits)

    def _round_counts(self, name: BandName, band: Array) -> Array:
        return np.ceil(band).clip(min=0) if name == "noise" and self._is_discrete else band
