"""The layers that accompany a variable's posterior densities. Each is a part under `[show]`."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.results.priors import MarginalPrior, Priors
from powerpost.analysis.variables import Variable
from powerpost.errors import PowerpostError, create_input_error
from powerpost.model.arrays import Array
from powerpost.plots.common import marks
from powerpost.plots.common.axis_limits import include_values
from powerpost.plots.common.density_scale import DensityScale
from powerpost.plots.common.extents import Extent, merge_extents, merge_ranges
from powerpost.plots.common.plot import Plot
from powerpost.scene import LegendEntry, Line, Mark, Style
from powerpost.text import format_estimate, format_number
lazy from powerpost.analysis.results.laplace import approximate_posterior
lazy from powerpost.analysis.results.likelihoods import LikelihoodCurve


class Viewport(NamedTuple):
    """A panel's limits at one step."""

    step: int
    low: float
    high: float
    top: float


@dataclass(eq=False)
class DensityContext:
    plot: Plot
    variable: Variable
    fits: list[SeriesFit]  # those that have the variable
    scale: DensityScale

    def __post_init__(self) -> None:
        self.get_marginal = functools.cache(lambda fit: fit.posterior.get_marginal(self.variable.key))

    @property
    def support(self) -> tuple[float, float]:
        return merge_ranges(self.get_marginal(fit).support for fit in self.fits)


class Layer:
    """Extents are in the units of `DensityScale.to_axis`, and marks are in the variable's own."""

    name: ClassVar[str]
    legend_text: ClassVar[str] = ""
    legend_symbol: ClassVar[Literal["line", "tick"]] = "line"
    default_style: ClassVar[Style]

    def __init__(self, context: DensityContext) -> None:
        self.context, self.plot, self.scale = context, context.plot, context.scale

    @property
    def is_empty(self) -> bool:
        return False

    def extend_extent(self, extent: Extent) -> Extent:
        """Return `extent`, widened to show this layer."""
        return extent

    def extend_bounds(self, bounds: tuple[float, float]) -> tuple[float, float]:
        return bounds

    def build_marks(self, view: Viewport) -> Iterator[Mark]:
        raise NotImplementedError

    def build_legend(self, step: int) -> list[LegendEntry]:
        if not self.legend_text:
            return []
        entry = LegendEntry(self.legend_text, self.get_style(None), self.legend_symbol, layer=self.name)
        return self.plot.resolve_legend(step, entry)

    def get_style(self, fit: SeriesFit | None) -> Style:
        """Return the style for the series of `fit`, or for the legend if `fit` is None."""
        style = self.default_style
        if len(self.context.fits) > 1:
            style = replace(style, color=fit.series.style.color if fit else "muted")
        return self.plot.resolve_style(self.name, style)

    def build_curve(
        self, x: Array, y: Array, style: Style, series: str, *, fill: bool = False
    ) -> Iterator[Mark]:
        table = self.plot.spec.show.get(self.name)
        if table.fill if table and table.fill is not None else fill:
            fill_style = self.plot.get_fill_style(style, 0.16)
            yield marks.create_area_under(x, y, x[0], x[-1], fill_style, series=series, layer=self.name)
        yield Line(x, y, style, series=series, layer=self.name)


class PriorLayer(Layer):
    name, legend_text, default_style = "prior", "Prior", marks.PRIOR

    @functools.cached_property
    def _priors(self) -> list[tuple[MarginalPrior, SeriesFit | None]]:
        """Each distinct prior, with the first fit that has it if there are several."""
        result, is_requested = self.plot.analysis.get_result(Priors), self.plot.is_requested("prior")
        priors: dict[object, tuple[MarginalPrior, SeriesFit | None]] = {}
        for fit in self.context.fits:
            if not fit.series.problem.has_model:
                if is_requested:
                    raise create_input_error(
                        "imported draws have no prior to draw; remove this", "show", "prior"
                    )
                continue
            try:
                prior = result.get_prior(fit, self.context.variable.key)
            except PowerpostError:  # a posterior can be accurate where its prior alone is not
                if is_requested:
                    raise
                return []
            priors.setdefault(prior.identity, (prior, fit))
        return [(prior, fit if len(priors) > 1 else None) for prior, fit in priors.values()]

    @property
    def is_empty(self) -> bool:
        return not self._priors

    def extend_extent(self, extent: Extent) -> Extent:
        width = extent.high - extent.low
        for prior, _ in self._priors:
            whole = self.scale.compute_extent(prior.marginal)
            merged = merge_extents([extent, whole])
            # A prior that the spec asks for is shown whole, unless that turns either curve into a spike.
            is_comparable = (merged.high - merged.low < 8 * width) & (whole.peak < 8 * extent.peak)
            if self.plot.is_requested("prior") and is_comparable.all():
                extent = merged
                continue
            # Otherwise the axis widens only where that brings much of the prior into view.
            start, end = self.scale.to_axis(prior.marginal.compute_quantiles((0.03, 0.97)))
            is_near = (end - start < 2.5 * width) & (start > extent.low - 2 * width)
            is_near &= end < extent.high + 2 * width
            is_in_view = is_near | (start < extent.high) & (extent.low < end)
            low = np.where(extent.low - whole.low < 0.2 * width, whole.low, start)
            high = np.where(whole.high - extent.high < 0.2 * width, whole.high, end)
            extent = Extent(
                np.where(is_near, np.clip(low, extent.low - 0.6 * width, extent.low), extent.low),
                np.where(is_near, np.clip(high, extent.high, extent.high + 0.6 * width), extent.high),
                np.where(is_in_view & (whole.peak < 3 * extent.peak), merged.peak, extent.peak),
            )
        return extent

    def compute_peak(self) -> Array:
        peaks = [self.scale.compute_extent(prior.marginal).peak for prior, _ in self._priors]
        return functools.reduce(np.maximum, peaks)

    def compute_densities(self, value: float, step: int) -> list[float]:
        """Return the height of each prior's curve at `value`."""
        densities = [self.scale.compute_density(prior.marginal, value) for prior, _ in self._priors]
        return [float(each[min(step, len(each) - 1)]) for each in densities]

    def build_marks(self, view: Viewport) -> Iterator[Mark]:
        for prior, fit in self._priors:
            start, median, end = prior.marginal.compute_quantiles((0.005, 0.5, 0.995))
            step = min(view.step, len(median) - 1)
            x, density = marks.crop_curve(
                *self.scale.evaluate_curve(prior.marginal, step), view.low, view.high
            )
            style, series = self.get_style(fit), fit.series.id if fit else ""
            yield from self.build_curve(x, density, style, series, fill=self.plot.part == self.name)
            if end[step] < view.low or view.high < start[step]:
                text = f"prior near {format_estimate(median[step], 2 * (end - start)[step])}"
                yield marks.create_edge_note(
                    text, start[step] > view.high, style.color, series=series, layer=self.name
                )

    def get_style(self, fit: SeriesFit | None) -> Style:
        style = replace(self.default_style, color=fit.series.style.color) if fit else self.default_style
        return self.plot.resolve_style(self.name, style)


class TrailLayer(Layer):
    name, legend_text, default_style = "trail", "Previous", Style("ink", 1.6, opacity=0.3)

    def __init__(self, context: DensityContext) -> None:
        super().__init__(context)
        analysis = self.plot.analysis
        self._fits = analysis.fit_series(
            [fit.series for fit in context.fits], analysis.grid.get_previous_values()
        )

    def extend_extent(self, extent: Extent) -> Extent:
        extents = [self.scale.compute_extent(self.context.get_marginal(fit)) for fit in self._fits]
        return merge_extents([extent, *extents])

    def build_marks(self, view: Viewport) -> Iterator[Mark]:
        for fit in self._fits:
            curve = self.scale.evaluate_curve(self.context.get_marginal(fit), view.step)
            yield from self.build_curve(
                *marks.crop_curve(*curve, view.low, view.high), self.get_style(fit), fit.series.id
            )


class LikelihoodLayer(Layer):
    name, legend_text, default_style = "likelihood", "Likelihood (scaled)", Style("gold", 2.2, "dotted")

    def __init__(self, context: DensityContext) -> None:
        super().__init__(context)
        key = ("panels", "facet") if "part" in self.plot.facets else ("show", self.name)
        for fit in context.fits:
            if not fit.series.problem.has_model:
                raise create_input_error("imported draws have no likelihood to draw; remove this", *key)
            if (count := len(fit.series.problem.model.keys)) > 1:
                message = f"the model has {count} parameters, and the likelihood is a curve only with 1"
                raise create_input_error(f"{message}; remove this", *key)
        fits = [] if context.variable.is_derived else context.fits
        self._curves = {fit: fit.get_result(LikelihoodCurve) for fit in fits if fit.sizes.any()}

    @property
    def is_empty(self) -> bool:
        return not self._curves

    def extend_bounds(self, bounds: tuple[float, float]) -> tuple[float, float]:
        return merge_ranges([bounds, *(curve.get_domain(-1) for curve in self._curves.values())])

    def extend_extent(self, extent: Extent) -> Extent:
        low, high = extent.low, extent.high
        for fit, curve in self._curves.items():
            values = np.full((len(fit.sizes), 3), np.nan)
            for step in np.flatnonzero(fit.sizes * curve.powers):
                shape = curve.get_shape(int(step))
                values[step] = self.scale.to_axis(np.array([shape.low, shape.peak, shape.high]))
            start, end = include_values(extent.low, extent.high, values, 6)
            # A curve that straddles the distance limit would otherwise be cut near its peak.
            is_cut = (values < start[:, None]) | (values > end[:, None])
            is_cut &= ~is_cut.all(axis=1, keepdims=True)
            start, end = include_values(start, end, np.where(is_cut, values, np.nan), 1.5)
            low, high = np.minimum(low, start), np.maximum(high, end)
        return extent._replace(low=low, high=high)

    def build_marks(self, view: Viewport) -> Iterator[Mark]:
        for fit, curve in self._curves.items():
            if not fit.sizes[view.step]:
                continue
            shape, style = curve.get_shape(view.step), self.get_style(fit)
            x = np.union1d(shape.points, self.scale.generate_points(view.low, view.high, 300))
            x = x[(view.low <= x) & (x <= view.high)]
            # Its maximum has the height of the posterior's, whatever the limits are.
            height = self.scale.compute_extent(self.context.get_marginal(fit)).peak[view.step]
            y = curve.compute_relative(view.step, x) * (1 if self.plot.part == self.name else height)
            yield from self.build_curve(x, y, style, fit.series.id, fill=self.plot.part == self.name)
            if shape.peak < view.low or shape.peak > view.high:
                text = f"likelihood peaks at {format_number(shape.peak)}"
                yield marks.create_edge_note(
                    text, shape.peak > view.high, style.color, series=fit.series.id, layer=self.name
                )


class LaplaceLayer(Layer):
    name, legend_text, default_style = "laplace", "Normal approximation", Style("teal", 2, "dashdot")

    def __init__(self, context: DensityContext) -> None:
        super().__init__(context)
        if not all(fit.series.problem.has_model for fit in context.fits):
            raise create_input_error(
                "imported draws have no model to maximise; remove this", "show", self.name
            )
        key = context.variable.key
        self._normals = {fit: fit.get_result(approximate_posterior)[key] for fit in context.fits}
        if not any((sd > 0).any() for _, sd in self._normals.values()):
            message = (
                "the posterior has no smooth mode inside the prior's support, so no normal approximation"
            )
            raise create_input_error(f"{message}; remove this", "show", self.name)

    def extend_extent(self, extent: Extent) -> Extent:
        for mean, sd in self._normals.values():
            peak = self.scale.compute_jacobian(mean) / (sd * math.sqrt(2 * math.pi))
            values = self.scale.to_axis(mean[:, None] + sd[:, None] * [-2.8, 2.8])
            low, high = include_values(extent.low, extent.high, values, 0.5)
            extent = Extent(
                low, high, np.where(peak < 3 * extent.peak, np.fmax(extent.peak, peak), extent.peak)
            )
        return extent

    def build_marks(self, view: Viewport) -> Iterator[Mark]:
        for fit, (means, sds) in self._normals.items():
            if (sd := sds[view.step]) > 0:
                z = np.linspace(-6, 6, 241)
                x, y = means[view.step] + sd * z, np.exp(-(z**2) / 2) / (sd * math.sqrt(2 * math.pi))
                is_drawn = np.isfinite(self.scale.to_axis(x))
                curve = marks.crop_curve(
                    x[is_drawn], (y * self.scale.compute_jacobian(x))[is_drawn], view.low, view.high
                )
                yield from self.build_curve(*curve, self.get_style(fit), fit.series.id)
