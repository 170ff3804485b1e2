"""The posterior densities themselves, with their intervals and point estimates."""

import functools
from collections.abc import Iterator

import numpy as np

from powerpost.analysis.fits import SeriesFit
from powerpost.model.arrays import Array
from powerpost.plots.common import marks
from powerpost.plots.common.axis_limits import include_values
from powerpost.plots.common.density_layers import DensityContext, Layer, Viewport
from powerpost.plots.common.extents import Extent, merge_extents
from powerpost.scene import Bracket, Callout, LegendEntry, Line, Mark, Style
from powerpost.text import format_number

_ESTIMATES = ("mode", "median", "mean")


class PosteriorLayer(Layer):
    name = "posterior"

    def __init__(self, context: DensityContext, *, interval_by_default: bool = True) -> None:
        super().__init__(context)
        self._key = context.variable.key
        self.shows_curve = self.plot.is_visible("posterior")
        self._shows_interval = self.plot.is_visible("interval", self.shows_curve and interval_by_default)
        self.shows_bounds = self.plot.is_visible("bounds", False)
        self.estimates = [name for name in _ESTIMATES if self.plot.is_visible(name, False)]

    def compute_extent(self) -> Extent:
        """Return the range and height that the densities need, with any interval's end that is nearby."""
        fits, scale = self.context.fits, self.scale
        extent = merge_extents([scale.compute_extent(self.context.get_marginal(fit)) for fit in fits])
        if not (self._shows_interval or self.shows_bounds or self.plot.facets):
            return extent
        steps = range(len(extent.low))
        ends = [
            np.concatenate([fit.get_intervals(self._key, step).ravel()[[0, -1]] for fit in fits])
            for step in steps
        ]
        low, high = include_values(extent.low, extent.high, scale.to_axis(np.array(ends)), 1)
        return extent._replace(low=low, high=high)

    def get_style(self, fit: SeriesFit | None) -> Style:
        return self.plot.resolve_style(self.name, (fit or self.context.fits[0]).series.style)

    def build_legend(self, step: int) -> list[LegendEntry]:
        entry = LegendEntry(self.plot.interval_name, self.plot.get_fill_style(), "area", layer="interval")
        return self.plot.resolve_legend(step, entry) if self._shows_interval else []

    def build_marks(self, view: Viewport) -> Iterator[Mark]:
        for fit in self.context.fits:
            yield from self.build_series_marks(fit, view)
        yield from self.build_cut_notes(self.context.fits, view)

    def build_series_marks(self, fit: SeriesFit, view: Viewport) -> Iterator[Mark]:
        curve = self.scale.evaluate_curve(self.context.get_marginal(fit), view.step)
        x, density = marks.crop_curve(*curve, view.low, view.high)
        style, series = self.get_style(fit), fit.series.id
        if self._shows_interval:
            fill = self.plot.resolve_style("interval", self.plot.get_fill_style(fit.series.style))
            for start, end in fit.get_intervals(self._key, view.step):
                yield marks.create_area_under(x, density, start, end, fill, series=series, layer="interval")
        if self.shows_curve:
            yield from self.build_curve(x, density, style, series)
        for start, end in fit.get_intervals(self._key, view.step) if self.shows_bounds else ():
            text = " to ".join(fit.format_value(self._key, view.step, value) for value in (start, end))
            text = self.plot.resolve_label("bounds", text, view.step, fit.series)
            bracket_style = self.plot.resolve_style("bounds", marks.make_thin_style(style, dash="solid"))
            height = 0.1 * view.top * self.context.fits.index(fit)
            if view.low < end and start < view.high:
                yield Bracket(start, end, height, text, bracket_style, True, series=series, layer="bounds")
        for name in self.estimates:
            yield from self._build_estimate(fit, name, view, x, density)

    def _build_estimate(
        self, fit: SeriesFit, name: str, view: Viewport, x: Array, density: Array
    ) -> Iterator[Mark]:
        if not np.isfinite(value := float(fit.get_statistic(self._key, name)[view.step])):
            return
        style = self.plot.resolve_style(name, Style(self.get_style(fit).color, 1.2))
        text = f"{name} {fit.format_value(self._key, view.step, value)}"
        text = self.plot.resolve_label(name, text, view.step, fit.series)
        if view.low <= value <= view.high:
            height = min(float(np.interp(value, x, density)), view.top)
            bottom = 0.17 * view.top if self.shows_bounds and height > 0.3 * view.top else 0
            yield Line([value, value], [bottom, height], style, series=fit.series.id, layer=name)
            yield Callout(value, height, text, style.color, False, series=fit.series.id, layer=name)
        else:
            yield marks.create_edge_note(
                text, value > view.high, style.color, series=fit.series.id, layer=name
            )

    def build_cut_notes(self, fits: list[SeriesFit], view: Viewport) -> Iterator[Mark]:
        """Mark each side at which an interval, a median or a peak lies beyond the axis."""
        if not self.shows_curve:
            return
        if self._shows_interval:
            values = [(each, fit) for fit in fits for each in fit.get_intervals(self._key, view.step).ravel()]
            prefix, layer = f"{self.plot.percent} interval extends to", "interval"
        else:
            values = [(fit.get_statistic(self._key, "median")[view.step], fit) for fit in fits]
            prefix, layer = "median at", self.name
        tolerance = 1e-3 * (view.high - view.low) if not self.scale.is_log else 0
        for is_high, select in ((False, min), (True, max)):
            value, fit = select(values, key=lambda pair: pair[0])
            if (value - view.high if is_high else view.low - value) > tolerance:
                text = f"{prefix} {fit.format_value(self._key, view.step, value)}"
                yield marks.create_edge_note(text, is_high, self.get_style(fit).color, layer=layer)
        peak, fit = max(((self._peaks[fit][view.step], fit) for fit in fits), key=lambda pair: pair[0])
        if peak > 1.02 * view.top:
            text = "no finite peak" if np.isinf(peak) else f"peak at height {format_number(peak)}"
            x, density = self.scale.evaluate_curve(self.context.get_marginal(fit), view.step)
            low, position, high = self.scale.to_axis(np.array([view.low, x[density.argmax()], view.high]))
            fraction = float(np.clip((position - low) / (high - low), 0, 1))
            color = self.get_style(fit).color
            yield marks.create_edge_note(
                text, True, color, is_vertical=True, position=fraction, layer=self.name
            )

    @functools.cached_property
    def _peaks(self) -> dict[SeriesFit, Array]:
        return {fit: self.scale.compute_peak(self.context.get_marginal(fit)) for fit in self.context.fits}
