"""The `coverage` kind."""

import functools
from typing import Any

import numpy as np

from powerpost.analysis.results.coverage import (
    CoverageCurve,
    CoverageExperiment,
    CoverageSpec,
    Power,
    plan_experiments,
)
from powerpost.analysis.series import Series
from powerpost.plots.common import marks
from powerpost.plots.common.axis_limits import AxisLimits
from powerpost.plots.common.panel import PanelPlan, tile_panels
from powerpost.plots.common.plot import Plot
from powerpost.scene import LegendEntry, Line, Mark, Points, Rule, Style
from powerpost.text import format_constant, format_number, format_symbol, to_plain_text

_SIMULATED_STYLE = Style("ink")
_PARTS = {
    "band": LegendEntry("Monte Carlo error", Style("ink", opacity=0.16), "area", layer="band"),
    "limit": LegendEntry("Large-n limit", Style("red", 2, "dashed"), layer="limit"),
    "nominal": LegendEntry("Nominal", Style("muted", 1.2), layer="nominal"),
    "calibrating": LegendEntry("Calibrating", Style("blue", 1.8, "dotted"), layer="calibrating"),
}
_DOT_COLORS = ("gold", "green", "purple", "teal")


class Coverage(Plot):
    """How often the credible interval holds the pseudo-true value, against the power."""

    options = CoverageSpec
    spec: CoverageSpec
    title = "Coverage of credible intervals"
    required_results = (plan_experiments,)
    supports_curve_facets = False
    parts = {
        "band": "The Monte Carlo error, as a 95% band.",
        "limit": "The large-sample curve.",
        "nominal": "The nominal level.",
        "calibrating": "The calibrating power, J/K.",
    }

    def validate_spec(self) -> None:
        experiments = self.analysis.get_result(plan_experiments)
        self._experiments = [experiment for experiment in experiments if experiment.variables]

    def _get_all_curves(self, experiment: CoverageExperiment) -> list[CoverageCurve]:
        return [curve for step in range(len(self.analysis.grid)) for curve in experiment.get_curves(step)]

    @functools.cached_property
    def _x_limits(self) -> list[AxisLimits]:
        limits, request = [], self.get_limits_request("x", "power")
        for experiment in self._experiments:
            powers = np.array([[*curve.median_powers.values()] for curve in self._get_all_curves(experiment)])
            low = request[0] if isinstance(request, tuple) else powers.min()
            is_log = self.requests_log("x") or (low > 0 and self.spec.axes.xscale is None)
            low = powers[powers > 0].min() if is_log else powers.min()
            limits.append(self.compute_limits("x", "power", low, powers.max(), is_log=is_log))
        return limits

    @functools.cached_property
    def _y_limits(self) -> AxisLimits:
        curves = [curve for experiment in self._experiments for curve in self._get_all_curves(experiment)]
        lowest = min(self.spec.level, *(min(curve.rates.values()) for curve in curves))
        return self.compute_limits("y", "coverage", max(0, lowest - 0.04), 1.005)

    def build_panels(self, step: int) -> list[PanelPlan]:
        y, blocks = self.create_y_axis(self._y_limits, step, "Coverage", room=(0, 16)), []
        for experiment, limits in zip(self._experiments, self._x_limits, strict=True):
            x = self.create_x_axis(limits, step, "Power, γ")
            has_two_parameters = len(experiment.series[0].problem.model.keys) > 1
            for curve in experiment.get_curves(step):
                symbol = format_symbol(curve.variable.name) if has_two_parameters else ""
                heading = ": ".join(filter(None, [self._get_panel_name(experiment, step), symbol]))
                build_marks = functools.partial(self._build_marks, experiment, curve, step)
                blocks.append([PanelPlan(x, y, build_marks, heading, x_variable="power")])
        return tile_panels(blocks, self.spec.output.size)

    def _get_panel_name(self, experiment: CoverageExperiment, step: int) -> str:
        """Return the name that the experiment's series share. Distinct names go in the legend instead."""
        first, *others = {self.analysis.get_series_name(series, step) for series in experiment.series}
        return "" if others else first

    def _get_part_style(self, part: str) -> Style:
        return self.resolve_style(part, _PARTS[part].style)

    def _get_marked_power(self, series: Series, step: int) -> Power:
        return float(self.analysis.grid.values["power"][step]) if series.power is None else series.power

    def _build_marks(self, experiment: CoverageExperiment, curve: CoverageCurve, step: int) -> list[Mark]:
        powers, series_id = experiment.curve_powers, experiment.series[0].id
        fine_powers = np.geomspace(next(power for power in powers if power > 0), powers[-1], 100)
        style = self._get_part_style
        panel_marks: list[Mark] = [
            marks.create_band(
                np.array(powers), *curve.compute_error_band(powers), style("band"), layer="band"
            ),
            Rule(self.spec.level, style("nominal"), vertical=False, layer="nominal"),
            Line(powers, curve.get_rates(powers), _SIMULATED_STYLE, series=series_id, layer="simulated"),
        ]
        if power := curve.calibrating_power:
            panel_marks += [
                Line(fine_powers, curve.compute_limit(fine_powers), style("limit"), layer="limit"),
                Rule(
                    power, style("calibrating"), f"γ = {format_constant(power, power)}", layer="calibrating"
                ),
            ]
        for series in experiment.series if experiment.requested_powers else []:
            marked = self._get_marked_power(series, step)
            x, y = [curve.median_powers[marked]], [curve.rates[marked]]
            panel_marks.append(Points(x, y, self._get_dot_style(series), series=series.id, layer="marked"))
        return [mark for mark in panel_marks if self.is_visible(mark.layer)]

    @functools.cached_property
    def _listed_series(self) -> dict[Series, CoverageExperiment]:
        """The series that have a legend entry: rules, and powers with names of their own."""
        return {
            series: experiment
            for experiment in self._experiments
            for series in experiment.series
            if experiment.requested_powers
            if series.rule or (series.name and not self._get_panel_name(experiment, -1))
        }

    def _get_dot_style(self, series: Series) -> Style:
        color = series.variant.overrides.color
        if series not in self._listed_series:
            return Style(color or "ink", 6)
        return Style(color or _DOT_COLORS[list(self._listed_series).index(series) % len(_DOT_COLORS)], 10)

    def _format_dot_label(self, series: Series, curve: CoverageCurve, step: int) -> str:
        if series.rule is None:
            return self.analysis.get_series_label(series, step)
        if not (share := curve.applied_shares[series.rule]):
            return "Rule not applied, γ = 1"
        label = f"{series.rule.name}, median γ = {format_number(curve.median_powers[series.rule])}"
        return label if share == 1 else f"{label} (not applied in {format_number(100 * (1 - share), 2)}%)"

    def build_legend(self, step: int) -> list[LegendEntry]:
        has_limit = any(
            curve.calibrating_power for each in self._experiments for curve in each.get_curves(-1)
        )
        entries = [LegendEntry("Simulated", _SIMULATED_STYLE, layer="simulated")]
        entries += self.resolve_legend(
            step, *(_PARTS.values() if has_limit else [_PARTS["band"], _PARTS["nominal"]])
        )
        for series, experiment in self._listed_series.items():
            label = self._format_dot_label(series, experiment.get_curves(step)[0], step)
            entries.append(
                LegendEntry(label, self._get_dot_style(series), "dot", series=series.id, layer="marked")
            )
        return entries

    def build_summary(self) -> dict[str, Any]:
        panels = []
        for experiment in self._experiments:
            powers = [*(experiment.requested_powers or experiment.curve_powers)]
            for curve in experiment.get_curves(-1):
                median_powers = np.array([curve.median_powers[power] for power in powers])
                panels.append(
                    {
                        "label": self._get_panel_name(experiment, -1),
                        "parameter": curve.variable.name,
                        "power": median_powers,
                        "simulated": curve.get_rates(powers),
                        "limit": curve.compute_limit(median_powers),
                    }
                )
        first = {name: panels[0][name] for name in ("power", "simulated", "limit")}
        return first | {"replicates": self.spec.replicates} | ({"panels": panels} if len(panels) > 1 else {})

    def build_description(self) -> str:
        sentences = []
        for experiment in self._experiments:
            curve, (low, *_, high) = experiment.get_curves(-1)[0], experiment.curve_powers
            name, power = self._get_panel_name(experiment, -1), curve.calibrating_power
            sentences.append(
                f"{f'{name}: the' if name else 'The'} {self.percent} interval covers {curve.rates[low]:.1%} "
                f"of the time at γ = {format_number(low)} "
                f"and {curve.rates[high]:.1%} at γ = {format_number(high)}"
                + (f"; the calibrating power is {format_number(power)}." if power else ".")
            )
        return to_plain_text(" ".join(sentences))
