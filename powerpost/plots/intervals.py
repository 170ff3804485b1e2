"""The `intervals` kind."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from powerpost.analysis.results.intervals import IntervalPaths, IntervalsSpec, Path
from powerpost.analysis.series import Series, apply_style_keys
from powerpost.analysis.variables import Variable
from powerpost.errors import create_input_error
from powerpost.model.arrays import Array
from powerpost.plots.common import marks
from powerpost.plots.common.axis_limits import AxisLimits
from powerpost.plots.common.panel import PanelPlan, tile_panels
from powerpost.plots.common.plot import Plot
from powerpost.plots.common.sweep import (
    build_bands,
    compute_needed_range,
    create_band_area,
    create_cut_notes,
    describe_rule,
    get_true_values,
)
from powerpost.scene import Axis, Label, LegendEntry, Line, Mark, Points, Rule, Style
from powerpost.text import format_estimate, format_number, format_symbol, to_plain_text

_QUANTITY_LABELS = {"log_likelihood": "Mean log likelihood", "log_evidence": "Log evidence"}
_LINE_LABELS = {"parameter": "Median", "log_likelihood": "Posterior mean", "log_evidence": "Log evidence"}
_MAX_STACKED_PANELS = 3


class Intervals(Plot):
    """The median and credible bands along n, or along the power or a constant as a sensitivity plot."""

    options = IntervalsSpec
    spec: IntervalsSpec
    title = "Median and credible intervals"
    series_noun = "Median"
    required_results = (IntervalPaths,)
    parts = {
        "interval": "The credible band.",
        "quartiles": "The 50% band. On for one curve.",
        "truth": "The true or pseudo-true value, for simulated data.",
        "area": "The area under the mean log likelihood.",
    }

    def validate_spec(self) -> None:
        self._result = self.analysis.get_result(IntervalPaths)
        along, quantity, problems = self._result.variable, self.spec.quantity, self.analysis.problems
        if quantity != "parameter" and not all(problem.has_model for problem in problems):
            raise create_input_error(
                f'"{quantity}" needs a model, which [draws] lacks; remove it', "quantity"
            )
        if quantity == "log_likelihood" and (along != "power" or self.spec.tempers_prior):
            message = 'this runs along the likelihood\'s power; write along = "power", and remove `temper`'
            raise create_input_error(message, "quantity")
        if quantity == "log_evidence" and along == "power":
            message = "log evidence compares models at one power; set `along` to n or a constant"
            raise create_input_error(message, "quantity")
        if along == "n" and not all(problem.data.size for problem in problems):
            message = 'there are no data for n to run through; add [data], or write along = "power"'
            raise create_input_error(message, "along")
        if "curve" in self.facets and len(self._result.series) < len(self.analysis.series):
            message = (
                "along the power, the listed powers are points on one curve; list one power, or remove this"
            )
            raise create_input_error(message, "panels", "facet")
        self._result.requested_range  # noqa: B018 (validates the limits)
        self.title, self.shows_size = _QUANTITY_LABELS.get(quantity, self.title), along != "n"

    @property
    def drawn_curves(self) -> list[Series]:
        """The series with a path. Along the power, their styles no longer tell powers apart."""
        all_series = self._result.series
        if self._result.variable != "power":
            return all_series
        colors = ["ink"] if len(all_series) == 1 else [series.style.color for series in all_series]
        return [
            replace(series, style=apply_style_keys(Style(color), series.variant.overrides))
            for series, color in zip(all_series, colors, strict=True)
        ]

    def _get_line_style(self, path: Path) -> Style:
        series = next(each for each in self.drawn_curves if each.id == path.fit.series.id)
        # A rule that stays at 1 would hide the standard line.
        is_at_one = series.rule and np.median(path.fit.powers) == 1
        is_hiding = is_at_one and any(each.power == 1 for each in self.drawn_curves)
        return replace(series.style, dash="dashed") if is_hiding else series.style

    def _get_dot_style(self, series: Series) -> Style:
        is_plain = isinstance(series.power, float) and len(self.drawn_curves) == 1
        return Style((self.drawn_curves[0] if is_plain else series).style.color, 9)

    @property
    def _variables(self) -> list[Variable]:
        """What each panel shows."""
        quantity = self.spec.quantity
        return (
            self.analysis.variables if quantity == "parameter" else [Variable("", _QUANTITY_LABELS[quantity])]
        )

    def _get_paths(self, name: str, step: int) -> list[Path]:
        return [path for path in self._result.all_paths[step] if not name or path.fit.has_variable(name)]

    @property
    def _band_levels(self) -> dict[str, float]:
        levels = {"interval": (self.spec.level, True), "quartiles": (0.5, len(self.drawn_curves) == 1)}
        return {
            part: level
            for part, (level, default) in levels.items()
            if self.spec.quantity == "parameter" and self.is_visible(part, default)
        }

    def _get_truths(self, name: str, step: int) -> dict[str, tuple[Array, Array]]:
        """Return each true value's positions and values along the axis, by its label."""
        paths = self._get_paths(name, step) if name and self.is_visible("truth") else []
        truths = [(path, get_true_values(path, name)) for path in paths]
        return {truth[0]: (path.positions, truth[1]) for path, truth in truths if truth}

    def _get_marked_points(self, name: str, step: int) -> list[tuple[Series, float, float]]:
        result = self._result
        return [
            (fit.series, result.get_marked_positions(fit)[step], result.get_values(fit, name)[step])
            for fit in self.analysis.fits
            if result.variable != "n" and self.spec.quantity != "log_evidence"
            if not name or fit.has_variable(name)
        ]

    @np.errstate(all="ignore")
    def _compute_range(self, name: str, step: int) -> tuple[float, float]:
        """Return the range that the panel of `name` needs, in log₁₀ units on a log axis."""
        scale: Callable[[Array], Array] = np.log10 if self.requests_log("y") else np.asarray
        paths, (start, end) = self._get_paths(name, step), self._result.range
        values = np.concatenate([self._result.get_values(path.fit, name) for path in paths])
        lines = scale(values)
        if self.requests_log("y") and not (name and np.isfinite(lines).any() and not np.isnan(lines).any()):
            message = f"`{name or self.spec.quantity}` reaches {np.nanmin(values):g}"
            remedy = "a log axis needs a parameter that is greater than 0, so remove this"
            raise create_input_error(f"{message}; {remedy}", "axes", "yscale")
        if not np.isfinite(lines).any():
            message = (
                f"`{self.spec.quantity}` is not finite under these posteriors; use a lighter-tailed prior"
            )
            raise create_input_error(message, "quantity")
        if self.spec.quantity == "log_likelihood":
            center = np.median(lines[np.isfinite(lines)])
            return compute_needed_range(lines, np.array([center, 0]), abs(center) / 1.5)
        if not name:
            return compute_needed_range(lines, lines, 0)

        # Only the first few observations may leave a median off the panel, as a vague prior does.
        first_size = end**0.15 if self._result.is_log else start + 0.1 * (end - start)
        positions = np.concatenate([path.positions for path in paths])
        is_essential = (positions >= min(first_size, positions.max())) | (self._result.variable != "n")
        truths = [values for _, values in self._get_truths(name, step).values()]
        bands = [band for path in paths for band in build_bands(path, name, self.spec.level)]
        ends = scale(np.hstack([[band.low, band.high] for band in bands]))
        widths = ends[1] - ends[0]
        essential = np.concatenate([lines[is_essential], *map(scale, truths)])
        width = np.median(widths[np.isfinite(widths)]) if np.isfinite(widths).any() else 1
        essential = essential[np.isfinite(essential)]
        return compute_needed_range(np.append(ends, lines), essential, max(width, np.ptp(essential) / 6))

    @functools.cached_property
    def _y_limits(self) -> list[AxisLimits]:
        limits, is_log = [], self.requests_log("y")
        for index, variable in enumerate(self._variables):
            # Steps that share their paths share their range.
            steps = {id(paths): step for step, paths in enumerate(self._result.all_paths)}
            ranges = {key: self._compute_range(variable.key, step) for key, step in steps.items()}
            needed = np.array([ranges[id(paths)] for paths in self._result.all_paths]).T
            low, high = 10**needed if is_log else needed
            name = variable.key or self.spec.quantity
            limits.append(
                self.compute_limits(
                    "y", name, low, high, is_primary=not index, is_log=is_log, max_compression=6
                )
            )
        return limits

    def _create_sweep_axis(self, step: int) -> Axis:
        result, step_count = self._result, len(self.analysis.grid)
        low, high = (np.full(step_count, float(end)) for end in result.range)
        labels = {"n": "Observations, $n$", "power": f"Power on the {self.spec.temper}, γ"}
        label = self.get_axis_label(self.spec.axis_name, step, labels.get(result.variable, ""))
        has_dots = result.variable != "n" and self.spec.quantity == "parameter"
        return self.create_x_axis(
            AxisLimits(low, high, is_explicit=bool(result.requested_range), is_log=result.is_log),
            step,
            label,
            scale="whole" if result.variable == "n" else "linear",
            room=(8, 8) if has_dots else (0, 0),
        )

    def build_panels(self, step: int) -> list[PanelPlan]:
        x, blocks = self._create_sweep_axis(step), []
        for index, (variable, limits) in enumerate(zip(self._variables, self._y_limits, strict=True)):
            label = self.get_axis_label(variable.name, step) if variable.key else variable.name
            y = self.create_y_axis(limits, step, label, is_primary=not index)
            build_marks = functools.partial(self._build_marks, variable.key, step, x, y)
            blocks.append(
                [PanelPlan(x, y, build_marks, x_variable=self._result.variable, y_variable=variable.key)]
            )
        return tile_panels(blocks, self.spec.output.size, 1 if len(blocks) <= _MAX_STACKED_PANELS else None)

    def _get_end(self, step: int) -> float:
        """Return how far along the axis to draw: only as far as the data have arrived."""
        sizes = self.analysis.grid.values.get("n")
        return sizes[step] if self._result.variable == "n" and sizes is not None else np.inf

    def _build_marks(self, name: str, step: int, x_axis: Axis, y_axis: Axis) -> list[Mark]:
        fills: list[Mark] = []
        lines: list[Mark] = []
        end, outlines = self._get_end(step), []
        for path in self._get_paths(name, step):
            series, x = path.fit.series, np.minimum(path.positions, end)
            style = self._get_line_style(path)
            for part, level in self._band_levels.items():
                bands = build_bands(path, name, level)
                fill = self.resolve_style(
                    part, self.get_fill_style(style, 0.13 if part == "interval" else 0.17)
                )
                fills.append(create_band_area(bands, end, y_axis, fill, series=series.id, layer=part))
                outlines += [(band.x, values) for band in bands for values in band[1:]]
            values = self._result.get_values(path.fit, name)
            outlines.append((path.positions, values))
            y = marks.clip_to_axis(np.interp(x, path.positions, values), y_axis)
            lines.append(Line(x, y, style, series=series.id, layer="posterior"))
        if self.spec.quantity == "log_likelihood" and self.is_visible("area"):
            fills += self._build_area_marks(step)

        style = self.resolve_style("truth", marks.get_truth_style(self.drawn_curves))
        for x, y in self._get_truths(name, step).values():
            is_constant = (y == y[0]).all()
            lines.append(
                Rule(y[0], style, vertical=False, layer="truth")
                if is_constant
                else Line(x, y, style, layer="truth")
            )
        dots = [
            Points([x], [y], self._get_dot_style(series), series=series.id, layer="marked")
            for series, x, y in self._get_marked_points(name, step)
        ]
        x, y = np.hstack(outlines)
        return [
            *fills,
            *lines,
            *dots,
            *create_cut_notes(x, np.where(x <= end, y, np.nan), x_axis, y_axis, "cut"),
        ]

    def _build_area_marks(self, step: int) -> list[Mark]:
        area_marks: list[Mark] = []
        for path, area in zip(self._result.all_paths[step], self._result.areas, strict=True):
            x, y = path.positions, self._result.get_values(path.fit, "")
            if x[0] == 0 and x[-1] >= 1:
                style, is_finite = self._get_line_style(path), np.isfinite(y)
                ids: dict[str, Any] = {"series": path.fit.series.id, "layer": "area"}
                fill = self.resolve_style("area", self.get_fill_style(style))
                text = f"Area = log evidence = {format_estimate(area[step], 0.01)}"
                area_marks += [
                    marks.create_area_under(x[is_finite], y[is_finite], 0, 1, fill, **ids),
                    Label(0.55, np.interp(0.55, x, y) / 2, text, style.color, "center", **ids),
                ]
        return area_marks

    def get_series_label(self, series: Series, step: int) -> str:
        """Return a label that holds along the whole of the series' path."""
        analysis, default = self.analysis, _LINE_LABELS[self.spec.quantity]
        name = analysis.get_series_name(series, step)
        if self._result.variable == "power":
            return name or default
        if series.rule and "{power" not in series.name:
            path = next(path for path in self._result.all_paths[step] if path.fit.series.id == series.id)
            end = max(map(self._get_end, range(len(analysis.grid))))
            return ", ".join(filter(None, [name, describe_rule(path, series.rule.name, end)]))
        is_plain = not name and all(each.power == 1 for each in analysis.series)
        return default if is_plain else analysis.get_series_label(series, step)

    def build_legend(self, step: int) -> list[LegendEntry]:
        all_series = {series.id: series for series in self.analysis.series}
        entries = []
        for path in self._result.all_paths[step]:
            series = all_series[path.fit.series.id]
            text, style = self.get_series_label(series, step), self._get_line_style(path)
            entries.append(LegendEntry(text, style, series=series.id, layer="posterior"))
        for series in all_series.values():
            if self._result.variable == "power" and series.rule:
                text, style = self.analysis.get_series_label(series, step), self._get_dot_style(series)
                entries.append(LegendEntry(text, style, "dot", series=series.id, layer="marked"))
        parts = []
        if labels := [label for each in self._variables for label in self._get_truths(each.key, step)]:
            text = ", ".join(labels) if len(labels) <= 3 else "Limit as n grows"
            parts.append(LegendEntry(text, marks.get_truth_style(self.drawn_curves), layer="truth"))
        for part in reversed(self._band_levels):
            fill = self.get_fill_style(opacity=0.13 if part == "interval" else 0.28)
            parts.append(LegendEntry(self.band_names[part], fill, "area", layer=part))
        return entries + self.resolve_legend(step, *parts)

    def build_summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "curves": [self._summarize_path(path) for path in self._result.all_paths[-1]]
        }
        if self.spec.quantity == "log_likelihood":
            summary["area"] = [area[-1] for area in self._result.areas]
        return summary

    def _summarize_path(self, path: Path) -> dict[str, Any]:
        fit, summary = path.fit, {self.spec.axis_name: path.positions}
        if self.spec.quantity != "parameter":
            return summary | {self.spec.quantity: self._result.get_values(fit, "")}
        parameters = {}
        for variable in fit.variables:
            intervals = [fit.get_intervals(variable.key, index) for index in range(len(path.positions))]
            parameters[variable.name] = {
                "median": self._result.get_values(fit, variable.key),
                "lower": [pieces[0, 0] for pieces in intervals],
                "upper": [pieces[-1, 1] for pieces in intervals],
            } | ({"hdi": intervals} if self.spec.interval == "hdi" else {})
        return summary | {"parameters": parameters}

    def build_description(self) -> str:
        result = self._result
        along = result.variable if result.variable in ("n", "power") else format_symbol(self.spec.axis_name)
        text = f"Along {along}, from {' to '.join(map(format_number, result.range))}. "
        if self.spec.quantity == "log_likelihood":
            area = format_estimate(result.areas[0][-1], 0.01)
            text += f"The area under the mean log likelihood is the log evidence, {area}."
        elif self.spec.quantity == "log_evidence":
            for series, path in zip(self.analysis.series[:6], result.all_paths[-1], strict=False):
                first, last = (format_estimate(each, 1) for each in result.get_values(path.fit, "")[[0, -1]])
                text += f"{self.analysis.get_series_label(series, -1)}: log evidence from {first} to {last}. "
        else:
            text += super().build_description()
        return to_plain_text(text.strip())
