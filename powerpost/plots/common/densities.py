"""A panel of one variable's posterior densities, with the layers that `[show]` selects."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from powerpost.analysis.variables import Variable, normalize_variable_name
from powerpost.plots.common import outcomes
from powerpost.plots.common.axis_limits import AxisLimits
from powerpost.plots.common.data_layers import RugLayer, TruthLayer
from powerpost.plots.common.density_layers import (
    DensityContext,
    LaplaceLayer,
    Layer,
    LikelihoodLayer,
    PriorLayer,
    TrailLayer,
    Viewport,
)
from powerpost.plots.common.density_scale import DensityScale, LogDensityScale
from powerpost.plots.common.extents import Extent, snap_to_bounds
from powerpost.plots.common.panel import PanelPlan
from powerpost.plots.common.plot import Plot
from powerpost.plots.common.posterior_layer import PosteriorLayer
from powerpost.scene import Area, LegendEntry, Line, Mark, Points, Style

PARTS = {
    "posterior": "The posterior densities.",
    "prior": "The prior, dashed.",
    "interval": "The credible interval, shaded. On for up to three curves.",
    "bounds": "The credible interval as a bracket, with its ends as numbers. Off by default.",
    "mode": "A labelled line at the mode. Off by default.",
    "median": "A labelled line at the median. Off by default.",
    "mean": "A labelled line at the mean. Off by default.",
    "data": "The data as ticks, where they share the parameter's units. On for up to 1,000 points.",
    **outcomes.PARTS,
    "truth": "The true or pseudo-true value, for simulated data.",
    "trail": "The previous step's posterior, faint. Off by default.",
    "likelihood": "The tempered likelihood, with its peak as high as the posterior's. Off by default.",
    "laplace": "The normal (Laplace) approximation at the mode. Off by default.",
}
_LOG_DENSITY_RANGE = 1e-3  # the bottom of a log y axis, relative to the lowest peak


def create_context(plot: Plot, variable: Variable) -> DensityContext:
    """Collect the fits that have `variable`. A log scale applies only if it is positive under all of them."""
    fits = [fit for fit in plot.analysis.fits if fit.has_variable(variable.key)]
    is_log = plot.requests_log("x") and all(
        fit.posterior.get_marginal(variable.key).support[0] >= 0
        for fit in (plot.parent or plot).analysis.fits
        if fit.has_variable(variable.key)
    )
    return DensityContext(plot, variable, fits, LogDensityScale() if is_log else DensityScale())


def compute_x_limits(
    context: DensityContext, name: str, extent: Extent, bounds: tuple[float, float], *, is_primary: bool
) -> AxisLimits:
    """Return the limits of an axis that shows `name`. They hold `extent`, and reach any nearby `bounds`."""
    scale, compute = context.scale, context.plot.compute_limits
    ends = snap_to_bounds(extent.low, extent.high, scale.to_axis(np.array(bounds)), 0.1)
    low, high = map(scale.from_axis, ends)
    return compute(
        "x", name, low, high, is_primary=is_primary, is_log=scale.is_log, max_compression=25, bounds=bounds
    )


class DensityPanel:
    def __init__(self, plot: Plot, variable: Variable, *, prior_by_default: bool = True) -> None:
        self._plot, self._variable = plot, variable
        self._context = context = create_context(plot, variable)
        self._is_primary = variable.key == (plot.parent or plot).analysis.variables[0].key
        self._posterior = PosteriorLayer(context, interval_by_default=len(context.fits) <= 3)
        defaults: dict[type[Layer], bool] = {
            PriorLayer: prior_by_default,
            TrailLayer: False,
            LikelihoodLayer: False,
            LaplaceLayer: False,
            RugLayer: True,
            TruthLayer: True,
        }
        layers = (
            layer(context) for layer, default in defaults.items() if plot.is_visible(layer.name, default)
        )
        self._layers = {layer.name: layer for layer in layers if not layer.is_empty}

    @functools.cached_property
    def _limits(self) -> tuple[AxisLimits, AxisLimits]:
        plot, key = self._plot, self._variable.key
        extent, bounds = self._posterior.compute_extent(), self._context.support
        # The prior comes last, since it is shown only if it is near the rest.
        for layer in sorted(self._layers.values(), key=lambda layer: isinstance(layer, PriorLayer)):
            extent, bounds = layer.extend_extent(extent), layer.extend_bounds(bounds)
        x = compute_x_limits(self._context, key, extent, bounds, is_primary=self._is_primary)
        peak = extent.peak
        if isinstance(prior := self._layers.get("prior"), PriorLayer) and not self._posterior.shows_curve:
            peak = np.fmax(prior.compute_peak(), peak if "likelihood" in self._layers else 0)
        if plot.part == "likelihood":
            peak = np.ones_like(peak)
        is_log = plot.requests_log("y")
        bottom, top = (_LOG_DENSITY_RANGE * peak, 1.5 * peak) if is_log else (0, 1.05 * peak)
        name = f"density of {key} in {plot.part}"  # shared by the facets of one part
        y = plot.compute_limits(
            "y",
            name,
            bottom,
            top,
            is_log=is_log,
            is_annotated=self._is_primary,
            max_compression=3.5,
            bounds=(0, np.inf),
        )
        return x, y

    def plan_panel(self, step: int, heading: str = "") -> PanelPlan:
        plot, (x, y) = self._plot, self._limits
        label = plot.get_axis_label(self._variable.name, step)
        x_axis = plot.create_x_axis(x, step, label, is_primary=self._is_primary)
        label = "Density per factor of 10" if x.is_log else "Density"
        y_axis = plot.create_y_axis(
            y,
            step,
            "Relative" if plot.part == "likelihood" else label,
            room=(0, self._label_room),
        )
        view = Viewport(step, x_axis.low, x_axis.high, y_axis.high)
        build_marks = functools.partial(self._build_marks, view, y_axis.low / 10 if y.is_log else None)
        return PanelPlan(x_axis, y_axis, build_marks, heading, x_variable=self._variable.key)

    @functools.cached_property
    def _label_room(self) -> float:
        """The height to keep clear above the curves, for the labels of lines."""
        truth = self._layers.get("truth")
        count = truth.max_count if isinstance(truth, TruthLayer) else 0
        count += bool(self._posterior.estimates) + any(each.label for each in self._plot.spec.annotation)
        return 16 * min(count, 2)

    def _build_marks(self, view: Viewport, floor: float | None) -> list[Mark]:
        """Return the marks from back to front. On a log y axis, heights are raised to `floor`."""
        behind = [layer for name, layer in self._layers.items() if name in ("prior", "trail", "data")]
        layers = [*behind, self._posterior, *(each for each in self._layers.values() if each not in behind)]
        marks = [
            *(mark for layer in layers for mark in layer.build_marks(view)),
            *self._build_ratio_points(view),
        ]
        marks.sort(key=lambda mark: not isinstance(mark, Area))
        if floor is None:
            return marks
        return [
            replace(each, y=np.maximum(each.y, floor)) if isinstance(each, Line | Area) else each
            for each in marks
        ]

    def _build_ratio_points(self, view: Viewport) -> Iterator[Mark]:
        """Mark the two densities whose ratio is the Bayes factor that an annotation quotes."""
        context, prior = self._context, self._layers.get("prior")
        for index, table in enumerate(self._plot.spec.annotation):
            name = table.parameter and normalize_variable_name(table.parameter)
            is_here = name == self._variable.key if name else self._is_primary
            if not (is_here and isinstance(table.x, float) and "bayes_factor" in table.label):
                continue
            layer = f"annotation-{index + 1}"
            for fit in context.fits if self._posterior.shows_curve else []:
                height = context.scale.compute_density(context.get_marginal(fit), table.x)[view.step]
                yield Points(
                    [table.x], [height], Style(fit.series.style.color, 9), series=fit.series.id, layer=layer
                )
            if isinstance(prior, PriorLayer):
                heights = prior.compute_densities(table.x, view.step)
                yield Points(
                    [table.x] * len(heights), heights, Style(prior.get_style(None).color, 9), layer=layer
                )

    def build_legend(self, step: int) -> list[LegendEntry]:
        """Return the entries for everything but the series themselves."""
        return [
            entry for layer in (self._posterior, *self._layers.values()) for entry in layer.build_legend(step)
        ]
