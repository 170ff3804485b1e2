import functools
from typing import Any

import numpy as np

from powerpost.analysis.results.occam import OccamWidths, compute_widths
from powerpost.errors import create_input_error
from powerpost.plots.common import marks
from powerpost.plots.common.axis_limits import AxisLimits
from powerpost.plots.common.extents import Extent, compute_marginal_extent, merge_extents
from powerpost.plots.common.panel import PanelPlan, tile_panels
from powerpost.plots.common.plot import Plot
from powerpost.scene import Bracket, LegendEntry, Line, Mark, Style
from powerpost.text import format_number


class Occam(Plot):
    """Bishop's diagram: boxes of area one, as tall as the prior and the posterior are at the mode."""

    title = "Prior and posterior widths"
    required_results = (compute_widths,)
    parts = {"prior": "The prior, with its box and width.", "boxes": "The boxes of area one."}

    def validate_spec(self) -> None:
        if (count := max(len(problem.model.keys) for problem in self.analysis.problems)) > 1:
            message = f"`occam` needs a model with one parameter, and this has {count}"
            remedy = 'use kind = "evidence", which splits the evidence for any number'
            raise create_input_error(f"{message}; {remedy}", "kind")

    @property
    def _widths(self) -> list[OccamWidths]:
        return self.analysis.get_result(compute_widths)

    @functools.cached_property
    def _limits(self) -> tuple[AxisLimits, AxisLimits]:
        """Panels share both axes, since no y axis is drawn that could show a difference."""
        extents = []
        get_extent = functools.cache(compute_marginal_extent)
        for widths in self._widths:
            posterior = compute_marginal_extent(widths.posterior)
            extents += [posterior, Extent(*widths.posterior_box[:2], posterior.peak)]
            if self.is_visible("prior"):
                low, high, peak = np.hstack([get_extent(prior) for prior in widths.priors])
                left = np.clip(widths.prior_box.left, low - 2 * (high - low), low)
                right = np.clip(widths.prior_box.right, high, high + 2 * (high - low))
                extents.append(Extent(left, right, np.clip(peak, posterior.peak, 2 * posterior.peak)))
        extent, key = merge_extents(extents), self.analysis.problems[0].model.keys[0]
        max_compression = 3.5 if self.analysis.grid.panels == 1 else np.inf
        return (
            self.compute_limits("x", key, extent.low, extent.high),
            self.compute_limits("y", "", 0, extent.peak, max_compression=max_compression),
        )

    def build_panels(self, step: int) -> list[PanelPlan]:
        x_limits, y_limits = self._limits
        y = self.create_y_axis(y_limits, step, "", visible=False, room=(38 * self.is_visible("prior"), 36))
        blocks = []
        for index, fit in enumerate(self.analysis.fits):
            (parameter,) = fit.get_problem(step).model.parameters
            x = self.create_x_axis(x_limits, step, self.get_axis_label(parameter.name, step))
            heading = self.analysis.get_series_label(fit.series, step) if len(self.analysis.fits) > 1 else ""
            build_marks = functools.partial(self._build_marks, index, step)
            blocks.append([PanelPlan(x, y, build_marks, heading, x_variable=parameter.key)])
        return tile_panels(blocks, self.spec.output.size)

    def _build_marks(self, index: int, step: int) -> list[Mark]:
        series, widths = self.analysis.series[index], self._widths[index]
        layers = {"posterior": (widths.posterior.evaluate_curve(step), widths.posterior_box, series.style)}
        if self.is_visible("prior"):
            style = self.resolve_style("prior", Style(marks.get_truth_style(self.drawn_curves).color))
            layers = {"prior": (widths.priors[step].evaluate_curve(0), widths.prior_box, style), **layers}
        result: list[Mark] = []
        for layer, (curve, box, style) in layers.items():
            left, right, width = (values[step] for values in box)
            if self.is_visible("boxes"):
                fill = self.resolve_style("boxes", Style(style.color, opacity=0.15))
                result.insert(
                    0, marks.create_boxes(left, right, 0, 1 / width, fill, series=series.id, layer="boxes")
                )
            label = rf"$\Delta\theta_\mathrm{{{layer}}}$ = {format_number(width, keep_zeros=True)}"
            x, density = marks.crop_curve(*curve, *self._limits[0].get_range(step))
            is_above, thin_style = layer == "posterior", marks.make_thin_style(style, dash="solid")
            result += [
                Line(x, density, style, series=series.id, layer=layer),
                Bracket(
                    left, right, is_above / width, label, thin_style, is_above, series=series.id, layer=layer
                ),
            ]
        return result

    def build_legend(self, step: int) -> list[LegendEntry]:
        return super().build_legend(step) if len(self.analysis.fits) == 1 else []

    def build_summary(self) -> dict[str, Any]:
        return {
            "label": self.get_series_labels(),
            "mode": [widths.mode[-1] for widths in self._widths],
            "prior_width": np.array([widths.prior_box.width[-1] for widths in self._widths]),
            "posterior_width": np.array([widths.posterior_box.width[-1] for widths in self._widths]),
        }

    def build_description(self) -> str:
        return " ".join(
            f"{label}: the posterior's width is {format_number(widths.posterior_box.width[-1])} "
            f"and the prior's is {format_number(widths.prior_box.width[-1])}."
            for label, widths in zip(self.get_series_labels(), self._widths, strict=True)
        )
