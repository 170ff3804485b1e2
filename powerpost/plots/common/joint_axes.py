"""One variable's axis in a joint plot, and its marginal densities."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.variables import Variable
from powerpost.model.arrays import Array
from powerpost.plots.common import marks
from powerpost.plots.common.axes import Direction
from powerpost.plots.common.axis_limits import AxisLimits, compute_axis_limits, include_values
from powerpost.plots.common.density_scale import DensityScale, LogDensityScale
from powerpost.plots.common.extents import Extent, merge_extents
from powerpost.plots.common.plot import Plot
from powerpost.progress import track_progress
from powerpost.scene import Area, Axis, Line, Mark

_MAX_COMPRESSION = 8  # a fixed axis may be this many times longer than a step needs
_MAX_HEADROOM = 3  # in peak heights, so that a spike in one frame does not flatten its neighbors' marginals


class VariableAxis:
    """`get_outline_values` maps a step to the variable's values along every region's outline."""

    def __init__(
        self,
        plot: Plot,
        variable: Variable,
        direction: Direction,
        get_outline_values: Callable[[int], Array],
        *,
        is_primary: bool,
    ) -> None:
        self._plot, self.variable, self._direction, self._is_primary = plot, variable, direction, is_primary
        self._get_outline_values, self._fits = get_outline_values, plot.analysis.fits
        self._marginals: list[Any] = [fit.posterior.get_marginal(variable.key) for fit in self._fits]
        supports = np.array([marginal.support for marginal in self._marginals])
        self._bounds = supports.min(), supports.max()
        self.is_log = plot.requests_log(direction) and self._bounds[0] >= 0
        self._scale = LogDensityScale() if self.is_log else DensityScale()

    @functools.cached_property
    def _extent(self) -> Extent:
        return merge_extents([self._scale.compute_extent(marginal) for marginal in self._marginals])

    def get_true_value(self, fit: SeriesFit, step: int) -> float:
        """Return the true or pseudo-true value, or NaN if it is unknown or hidden."""
        problem = fit.get_problem(step)
        if not (self._plot.is_visible("truth") and problem.has_model and problem.limit):
            return math.nan
        return float(
            dict(zip(problem.model.keys, problem.limit.theta, strict=True)).get(self.variable.key, math.nan)
        )

    @functools.cached_property
    def limits(self) -> AxisLimits:
        plot, key, steps = self._plot, self.variable.key, range(len(self._plot.analysis.grid))
        scale, low, high = self._scale, self._extent.low.copy(), self._extent.high.copy()
        if not isinstance(plot.get_limits_request(self._direction, key, is_primary=self._is_primary), tuple):
            # A funnel's outline reaches far beyond the bulk of its marginal.
            for step in track_progress("Tracing regions", steps):
                positions = scale.to_axis(self._get_outline_values(step))
                if len(positions := positions[np.isfinite(positions)]):
                    margin = 0.03 * np.ptp(positions)
                    low[step] = min(low[step], positions.min() - margin)
                    high[step] = max(high[step], positions.max() + margin)
        truths = np.array([[self.get_true_value(fit, step) for fit in self._fits] for step in steps])
        low, high = map(scale.from_axis, include_values(low, high, scale.to_axis(truths), 0.8))
        return plot.compute_limits(
            self._direction,
            key,
            low,
            high,
            is_primary=self._is_primary,
            is_log=scale.is_log,
            max_compression=_MAX_COMPRESSION,
            bounds=self._bounds,
        )

    @functools.cached_property
    def _density_limits(self) -> AxisLimits:
        return compute_axis_limits(0, 1.08 * self._extent.peak, "follow", self._plot.analysis.grid)

    def create_axis(self, step: int) -> Axis:
        create = self._plot.create_x_axis if self._direction == "x" else self._plot.create_y_axis
        label = self._plot.get_axis_label(self.variable.name, step)
        return create(self.limits, step, label, is_primary=self._is_primary)

    def create_density_axis(self, step: int) -> Axis:
        high = min(self._density_limits.high[step], _MAX_HEADROOM * self._extent.peak[step])
        return Axis(0, float(high), visible=False)

    def build_marginals(self, step: int) -> list[Mark]:
        """Return each series' density and interval, transposed on a vertical axis."""
        plot = self._plot
        areas: list[Area] = []
        lines: list[Line] = []
        for fit, marginal in zip(self._fits, self._marginals, strict=True):
            curve, series = self._scale.evaluate_curve(marginal, step), fit.series
            x, density = marks.crop_curve(*curve, *self.limits.get_range(step))
            fill, style = plot.get_fill_style(series.style), marks.make_thin_style(series.style)
            areas += [
                marks.create_area_under(x, density, low, high, fill, series=series.id, layer="marginals")
                for low, high in fit.get_intervals(self.variable.key, step)
            ]
            lines.append(
                Line(x, density, plot.resolve_style("marginals", style), series=series.id, layer="marginals")
            )
        curves: list[Area | Line] = [*areas, *lines]
        return [replace(mark, x=mark.y, y=mark.x) if self._direction == "y" else mark for mark in curves]
