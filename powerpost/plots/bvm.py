"""The `bvm` kind."""

import functools
from typing import Any

import numpy as np

from powerpost.analysis.results.bvm import RescaledPosterior, RescaledPosteriors
from powerpost.analysis.variables import Variable
from powerpost.errors import create_input_error
from powerpost.model.arrays import normal_density
from powerpost.plots.common import marks
from powerpost.plots.common.axis_limits import AxisLimits, compute_axis_limits
from powerpost.plots.common.densities import PARTS, DensityPanel
from powerpost.plots.common.panel import PanelPlan, tile_panels
from powerpost.plots.common.plot import Plot
from powerpost.scene import Axis, GridPosition, LegendEntry, Line, Mark, Style
from powerpost.text import format_symbol, to_plain_text

_MAX_VARIABLE_COUNT = 8
_MAX_STACKED_ROWS = 3
_MAX_QUOTED_DISTANCES = 3


class Bvm(Plot):
    """The posterior beside its rescaled form, its normal limit and the sandwich normal."""

    title = "The posterior against its normal limit"
    series_noun = "Posterior"
    required_results = (RescaledPosteriors,)
    parts = {
        **PARTS,
        "prior": "The prior, dashed. Off by default.",
        "limit": "The normal limit, with variance J⁻¹/γ.",
        "sandwich": "The normal with variance J⁻¹KJ⁻¹, which describes the estimate.",
    }

    def validate_spec(self) -> None:
        self._result = self.analysis.get_result(RescaledPosteriors)
        if (count := len(self._result.variables)) > _MAX_VARIABLE_COUNT:
            message = f"`bvm` has a row for each of {count} variables; the maximum is {_MAX_VARIABLE_COUNT}"
            raise create_input_error(f"{message}, so select some with `parameter`", "parameter")

    @functools.cached_property
    def _density_panels(self) -> list[DensityPanel]:
        return [DensityPanel(self, variable, prior_by_default=False) for variable in self._result.variables]

    @functools.cached_property
    def _rescaled_limits(self) -> dict[str, tuple[AxisLimits, AxisLimits]]:
        limits, grid = {}, self.analysis.grid
        for name, group in self._result.by_variable.items():
            variances = np.array([each.limit_variance for each in group])
            sandwiches = np.array([each.sandwich_variance for each in group])
            variances = np.where(np.isfinite(variances), variances, sandwiches)
            if self.is_visible("sandwich"):
                variances = np.vstack([variances, np.where(sandwiches > 0, sandwiches, variances)])
            half_width, normal_peak = (
                3.8 * np.sqrt(variances.max(axis=0)),
                normal_density(0, variances.min(axis=0)),
            )
            peak = np.clip(
                np.max([each.peak_density for each in group], axis=0), normal_peak, 1.5 * normal_peak
            )
            limits[name] = (
                compute_axis_limits(-half_width, half_width, None, grid, max_compression=3),
                compute_axis_limits(0, 1.06 * peak, None, grid, max_compression=3),
            )
        return limits

    def build_panels(self, step: int) -> list[PanelPlan]:
        blocks = [
            [density.plan_panel(step, "Unscaled"), self._plan_rescaled_panel(variable, step)]
            for variable, density in zip(self._result.variables, self._density_panels, strict=True)
        ]
        return tile_panels(blocks, self.spec.output.size, 1 if len(blocks) <= _MAX_STACKED_ROWS else 2)

    def _plan_rescaled_panel(self, variable: Variable, step: int) -> PanelPlan:
        group, (x, y) = self._result.by_variable[variable.key], self._rescaled_limits[variable.key]
        heading = "Rescaled"
        if len(group) <= _MAX_QUOTED_DISTANCES:
            distances = (each.compute_distance(step) for each in group)
            heading += ": total variation " + ", ".join(
                "none" if np.isnan(each) else f"{each:.3f}" for each in distances
            )
        symbol = format_symbol(variable.name)
        is_letter = len(symbol) == 3 and symbol[::2] == "$$"
        label = (
            rf"$\sqrt{{n}}\,({symbol[1]} - \hat{{{symbol[1]}}})$"
            if is_letter
            else f"√n ({symbol} − its estimate)"
        )
        build_marks = functools.partial(self._build_rescaled_marks, group, step, *x.get_range(step))
        axes = Axis(*x.get_range(step), label), Axis(*y.get_range(step))
        return PanelPlan(*axes, build_marks, heading, GridPosition(0, 1))

    def _get_limit_style(self, series_style: Style) -> Style:
        color = series_style.color
        if len(self.analysis.series) == 1:
            color = "ink" if color == "red" else "red"
        return self.resolve_style("limit", Style(color, 2, "dashed"))

    @property
    def _sandwich_style(self) -> Style:
        return self.resolve_style("sandwich", Style(marks.get_truth_style(self.analysis.series).color, 2))

    def _build_rescaled_marks(
        self, group: list[RescaledPosterior], step: int, low: float, high: float
    ) -> list[Mark]:
        def create_normal_line(variance: float, style: Style, **ids: str) -> Line:
            z = np.union1d(np.linspace(low, high, 120), np.sqrt(variance) * np.linspace(-4, 4, 81))
            return Line(z, normal_density(z, variance), style, **ids)

        lines: list[Mark] = [
            create_normal_line(variance, self._sandwich_style, layer="sandwich")
            for variance in dict.fromkeys(each.sandwich_variance[step] for each in group)
            if self.is_visible("sandwich") and variance > 0
        ]
        for rescaled in group:
            series, variance = rescaled.fit.series, rescaled.limit_variance[step]
            if curve := rescaled.evaluate_curve(step):
                x, y = marks.crop_curve(*curve, low, high)
                lines.append(Line(x, y, series.style, series=series.id, layer="posterior"))
            if self.is_visible("limit") and np.isfinite(variance):
                style = self._get_limit_style(series.style)
                lines.append(create_normal_line(variance, style, series=series.id, layer="limit"))
        return lines

    def build_legend(self, step: int) -> list[LegendEntry]:
        first, *others = self.analysis.series
        limit_style = self._get_limit_style(Style("muted") if others else first.style)
        normal_entries = self.resolve_legend(
            step,
            LegendEntry("Normal limit", limit_style, layer="limit"),
            LegendEntry("Sandwich normal", self._sandwich_style, layer="sandwich"),
        )
        density_entries = dict.fromkeys(
            entry for panel in self._density_panels for entry in panel.build_legend(step)
        )
        return [*super().build_legend(step), *normal_entries, *density_entries]

    def build_summary(self) -> dict[str, Any]:
        last_step = len(self.analysis.grid) - 1
        return {
            "parameters": {
                variable.name: {
                    "estimate": [each.estimate[-1] for each in group],
                    "limit_variance": [each.limit_variance[-1] for each in group],
                    "sandwich_variance": [each.sandwich_variance[-1] for each in group],
                    "total_variation": [each.compute_distance(last_step) for each in group],
                }
                for variable, group in zip(
                    self._result.variables, self._result.by_variable.values(), strict=True
                )
            }
        }

    def build_description(self) -> str:
        group, last_step = next(iter(self._result.by_variable.values())), len(self.analysis.grid) - 1
        distances = ", ".join(
            f"{distance:.3f} for {self.analysis.get_series_label(each.fit.series, last_step)}"
            for each in group[:6]
            if not np.isnan(distance := each.compute_distance(last_step))
        )
        sentence = f" The total variation distance to the normal limit is {distances}." if distances else ""
        return super().build_description() + to_plain_text(sentence)
