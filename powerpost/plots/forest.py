"""The `forest` kind."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.variables import Variable
from powerpost.errors import create_input_error
from powerpost.model.arrays import Array, split_range
from powerpost.plots.common import marks
from powerpost.plots.common.axes import require_positive
from powerpost.plots.common.axis_limits import AxisLimits
from powerpost.plots.common.panel import PanelPlan
from powerpost.plots.common.plot import Plot
from powerpost.scene import Axis, GridPosition, Label, LegendEntry, Line, Mark, Points, Style
from powerpost.spec.schema import Spec
from powerpost.spec.table import define_key
from powerpost.text import format_interval_value, format_symbol, to_plain_text
lazy from powerpost.analysis.results.forest import UnpooledEstimates

_LINE_WIDTHS = {"interval": 1.6, "quartiles": 4.5}
_MIN_ROW_HEIGHT = 19  # in the units of `output.size`
_MARGIN_HEIGHT = 130  # the header and the axis
_MAX_SERIES_COUNT = 100  # rows need no distinct styles
_MAX_COLUMN_COUNT = 5
_MAX_LARGE_DOT_ROWS = 16
_MAX_WIDTH_RATIO = 3  # an interval is cut this many typical widths beyond the outermost median
_MAX_DESCRIBED_ENTRIES = 8


class ForestSpec(Spec):
    rows: Literal["curve", "parameter"] | None = define_key(
        "A row for each curve, with a panel for each parameter; or a row for each parameter or level, with "
        "the curves side by side. By default, curves are rows unless there are levels or just one curve."
    )
    sort: bool = define_key("Orders the rows by their median at the last step, highest first.", False)

    @property
    def max_series_count(self) -> int:
        return _MAX_SERIES_COUNT


class _Entry(NamedTuple):
    fit: SeriesFit
    variable: Variable

    @property
    def median(self) -> Array:
        return self.fit.get_statistic(self.variable.key, "median")

    def get_intervals(self, step: int, level: float | None = None) -> Array:
        return self.fit.get_intervals(self.variable.key, step, level)


type _Row = list[_Entry]


class Forest(Plot):
    """A row for each curve, level or parameter, with its median and credible intervals."""

    options = ForestSpec
    spec: ForestSpec
    title = "Medians and credible intervals"
    series_noun = "Median"
    parts = {
        "interval": "The credible interval.",
        "quartiles": "The 50% interval.",
        "unpooled": "The maximum-likelihood estimates, which no prior shrinks. Off by default.",
        "truth": "The true or pseudo-true value, for simulated data.",
    }

    def validate_spec(self) -> None:
        if self._shows_unpooled and not all(problem.has_model for problem in self.analysis.problems):
            message = "unpooled estimates need a model and data, which [draws] lacks; remove this"
            raise create_input_error(message, "show", "unpooled")

    @property
    def _shows_unpooled(self) -> bool:
        return self.is_visible("unpooled", False)

    @functools.cached_property
    def _variables(self) -> list[Variable]:
        """The selected variables or, by default, one vector's elements. A derived vector comes first."""
        elements = {
            each.key: each for problem in self.analysis.problems for each in problem.variables if each.vector
        }
        if self.spec.parameter or not elements:
            return self.analysis.variables
        vector = max(elements.values(), key=lambda each: each.is_derived).vector
        return [each for each in elements.values() if each.vector == vector]

    @functools.cached_property
    def _has_curve_rows(self) -> bool:
        if self.spec.rows:
            return self.spec.rows == "curve"
        has_levels = len(self._variables) > 1 and any(variable.vector for variable in self._variables)
        return len(self.analysis.series) > 1 and not has_levels and len(self._variables) <= _MAX_COLUMN_COUNT

    @functools.cached_property
    def _tables(self) -> list[list[_Row]]:
        """The rows that share each horizontal axis, from the top."""
        by_variable = [
            [_Entry(fit, variable) for fit in self.analysis.fits if fit.has_variable(variable.key)]
            for variable in self._variables
        ]
        by_variable = [entries for entries in by_variable if entries]
        tables = (
            [[[entry] for entry in entries] for entries in by_variable]
            if self._has_curve_rows
            else [by_variable]
        )
        if not self.spec.sort:
            return tables
        medians = {self._get_row_key(row): row[0].median[-1] for row in tables[0]}
        return [
            sorted(table, key=lambda row: -medians.get(self._get_row_key(row), -np.inf)) for table in tables
        ]

    @functools.cached_property
    def _entries(self) -> list[_Entry]:
        return [entry for table in self._tables for row in table for entry in row]

    def _get_row_key(self, row: _Row) -> str:
        return row[0].fit.series.id if self._has_curve_rows else row[0].variable.key

    def _get_axis_variable(self, table: Sequence[_Row]) -> Variable:
        """Return the variable or the vector that the rows of `table` show, or one with no key."""
        variables = list(dict.fromkeys(row[0].variable for row in table))
        vectors = {each.vector: each.name.partition("[")[0] for each in variables if each.vector}
        if len(variables) > 1 and len(vectors) == 1:
            return Variable(*vectors.popitem())
        return variables[0] if len(variables) == 1 else Variable("", "Value")

    def _format_row_label(self, row: _Row, axis_variable: Variable, step: int) -> str:
        fit, variable = row[0]
        if self._has_curve_rows:
            return self.analysis.get_series_label(fit.series, step)
        return self.get_row_label(variable, step, is_vector_axis=variable.vector == axis_variable.key)

    def _get_unpooled(self, entry: _Entry) -> Array:
        if not self._shows_unpooled:
            return np.full(len(entry.fit.sizes), np.nan)
        return self.analysis.get_result(UnpooledEstimates).get_estimates(entry.fit, entry.variable.key)

    def _get_truth(self, entry: _Entry, step: int) -> float:
        truth = self.is_visible("truth") and marks.get_true_value(
            entry.fit.get_problem(step), entry.variable.key
        )
        return truth[0] if truth else np.nan

    @np.errstate(all="ignore")
    def _compute_limits(self, table: Sequence[_Row], is_primary: bool) -> AxisLimits:
        entries, steps = [entry for row in table for entry in row], range(len(self.analysis.grid))
        is_log = self.requests_log("x")
        scale = np.log10 if is_log else np.asarray
        medians: Array = np.array([entry.median for entry in entries])
        if is_log:
            lowest = entries[int(medians.min(axis=1).argmin())]
            require_positive(medians.min(), lowest.variable.name, "x")
            medians = np.log10(medians)
        ends = scale([[each.get_intervals(step).ravel()[[0, -1]] for step in steps] for each in entries])
        truths = [[self._get_truth(entry, step) for step in steps] for entry in entries]
        points = scale([*truths, *map(self._get_unpooled, entries)])
        margin = _MAX_WIDTH_RATIO * np.median(np.nan_to_num(np.diff(ends), nan=np.inf), axis=0).ravel()
        values = np.vstack([ends[..., 0], ends[..., 1], points])
        low, high = medians.min(axis=0), medians.max(axis=0)
        values = np.clip(np.where(np.isfinite(values), values, medians[0]), low - margin, high + margin)
        low, high = np.fmin(values.min(axis=0), low), np.fmax(values.max(axis=0), high)
        low, high = low - 0.04 * (high - low), high + 0.04 * (high - low)
        low, high = (10**low, 10**high) if is_log else (low, high)
        name = self._get_axis_variable(table).key or "value"
        return self.compute_limits(
            "x", name, low, high, is_primary=is_primary, is_log=is_log, max_compression=8
        )

    @functools.cached_property
    def _limits(self) -> list[AxisLimits]:
        return [self._compute_limits(table, not index) for index, table in enumerate(self._tables)]

    def _split_columns(self, table: list[_Row]) -> list[list[_Row]]:
        """Wrap a table that is too long for the figure's height."""
        capacity = max(4, (self.spec.output.size[1] - _MARGIN_HEIGHT) / _MIN_ROW_HEIGHT)
        column_count = (
            1 if len(self._tables) > 1 else min(math.ceil(len(table) / capacity), _MAX_COLUMN_COUNT)
        )
        length = math.ceil(len(table) / column_count)
        return [table[span] for span in split_range(len(table), length)]

    def build_panels(self, step: int) -> list[PanelPlan]:
        panels: list[PanelPlan] = []
        for index, (table, limits) in enumerate(zip(self._tables, self._limits, strict=True)):
            variable, columns = self._get_axis_variable(table), self._split_columns(table)
            label = self.get_axis_label(variable.name, step) if variable.key else variable.name
            x = self.create_x_axis(limits, step, label, is_primary=not index)
            for rows in columns:
                names = tuple(
                    (-1.0 * each, self._format_row_label(row, variable, step))
                    for each, row in enumerate(rows)
                )
                label = "" if panels else self.resolve_axis_label("ylabel", "", step)
                y = Axis(0.4 - len(columns[0]), 0.6, label, names=names)
                build_marks = functools.partial(self._build_marks, rows, x, step)
                panels.append(
                    PanelPlan(
                        x, y, build_marks, position=GridPosition(0, len(panels)), x_variable=variable.key
                    )
                )
        return panels

    def _get_part_style(self, part: str) -> Style:
        colors = {self._get_color(entry) for row in self._tables[0] for entry in row}
        if part == "truth":
            return self.resolve_style(
                part, replace(marks.get_truth_style(self.analysis.series), width=2, dash="solid")
            )
        return self.resolve_style(
            part, Style("red" if colors == {"ink"} else "muted" if "blue" in colors else "blue", 8)
        )

    def _get_color(self, entry: _Entry) -> str:
        """Return the series' color. Rows have labels, so as rows only the spec's own colors apply."""
        series = entry.fit.series
        return (series.variant.overrides.color or "ink") if self._has_curve_rows else series.style.color

    def _build_marks(self, rows: Sequence[_Row], axis: Axis, step: int) -> list[Mark]:
        row_marks: list[Mark] = []
        for index, row in enumerate(rows):
            offsets = min(0.25, 0.7 / len(row)) * ((len(row) - 1) / 2 - np.arange(len(row)))
            by_problem: dict[object, dict[_Entry, float]] = {}
            for entry, y in zip(row, offsets - index, strict=True):
                row_marks += self._build_interval_marks(entry, y, axis, step)
                by_problem.setdefault(entry.fit.series.problem, {})[entry] = y
            # The curves of one problem share their unpooled estimate and their true value.
            for heights in by_problem.values():
                row_marks += self._build_reference_marks(next(iter(heights)), [*heights.values()], axis, step)
        return row_marks

    def _build_interval_marks(self, entry: _Entry, y: float, axis: Axis, step: int) -> list[Mark]:
        color, series_id, median = self._get_color(entry), entry.fit.series.id, entry.median[step]
        lines: list[Mark] = []
        values = [median]
        for part, level in (("interval", self.spec.level), ("quartiles", 0.5)):
            if self.is_visible(part):
                pieces = entry.get_intervals(step, level)
                x = np.column_stack([marks.clip_to_axis(pieces, axis), np.full(len(pieces), np.nan)]).ravel()[
                    :-1
                ]
                style = self.resolve_style(part, Style(color, _LINE_WIDTHS[part]))
                lines.append(Line(x, y + 0 * x, style, series=series_id, layer=part))
                values += [*pieces.ravel()]
        is_crowded = len(self._tables[0]) > _MAX_LARGE_DOT_ROWS and len(self._tables[0][0]) > 1
        dot = Points(
            [median], [y], Style(color, 6.5 if is_crowded else 9), series=series_id, layer="posterior"
        )
        return [*lines, dot, *_create_cut_marks(values, y, axis, color, series_id)]

    def _build_reference_marks(
        self, entry: _Entry, heights: list[float], axis: Axis, step: int
    ) -> list[Mark]:
        series_id, y = entry.fit.series.id, float(np.mean(heights))
        references: list[Mark] = []
        if np.isfinite(x := self._get_unpooled(entry)[step]):
            style = self._get_part_style("unpooled")
            references.append(Points([x], [y], style, hollow=True, series=series_id, layer="unpooled"))
            references += _create_cut_marks([x], y, axis, style.color, series_id)
        if np.isfinite(x := self._get_truth(entry, step)):
            ends, style = [heights[0] + 0.15, heights[-1] - 0.15], self._get_part_style("truth")
            references.append(Line([x, x], ends, style, series=series_id, layer="truth"))
            references += _create_cut_marks([x], y, axis, style.color, series_id)
        return references

    def build_legend(self, step: int) -> list[LegendEntry]:
        all_series, entries = self.analysis.series, self._entries
        is_plain = self._has_curve_rows or (len(all_series) == 1 and all_series[0].power in (1, None))
        color = self._get_color(entries[0]) if len({*map(self._get_color, entries)}) == 1 else "muted"
        legend = [LegendEntry("Median", Style(color, 9), "dot", layer="posterior")]
        if not is_plain:
            legend = [
                replace(each, style=Style(each.style.color, 9), symbol="dot")
                for each in super().build_legend(step)
            ]
        parts = [
            LegendEntry(name, Style(color, _LINE_WIDTHS[part]), layer=part)
            for part, name in self.band_names.items()
        ]
        if self._shows_unpooled:
            parts.append(
                LegendEntry("Unpooled estimate", self._get_part_style("unpooled"), "ring", layer="unpooled")
            )
        if known := [
            each.fit.get_problem(-1).limit for each in entries if np.isfinite(self._get_truth(each, -1))
        ]:
            label = (
                "True value"
                if all(each and each.is_well_specified for each in known)
                else "Pseudo-true value"
            )
            parts.append(LegendEntry(label, self._get_part_style("truth"), "tick", layer="truth"))
        return legend + self.resolve_legend(step, *parts)

    def build_summary(self) -> dict[str, Any]:
        step = len(self.analysis.grid) - 1
        rows = [
            {
                "label": to_plain_text(self.analysis.get_series_label(entry.fit.series, step)),
                "parameter": entry.variable.name,
                "median": entry.median[step],
                "intervals": entry.get_intervals(step),
                **({"unpooled": self._get_unpooled(entry)[step]} if self._shows_unpooled else {}),
            }
            for entry in self._entries
        ]
        return {"rows": rows}

    def build_description(self) -> str:
        rows = self.build_summary()["rows"]
        introduction = f"Medians, each with its {self.interval_name}"
        if len(rows) > _MAX_DESCRIBED_ENTRIES:
            introduction += f". The lowest and highest of {len(rows)}"
            rows = [select(rows, key=lambda row: row["median"]) for select in (min, max)]
        phrases = []
        for row in rows:
            ends = row["intervals"].ravel()[[0, -1]]
            median, low, high = (format_interval_value(value, *ends) for value in (row["median"], *ends))
            label = f" ({row['label']})" if len(self.analysis.series) > 1 else ""
            phrases.append(f"{format_symbol(row['parameter'])}{label} {median}, from {low} to {high}")
        return to_plain_text(f"{introduction}: {'; '.join(phrases)}.")


def _create_cut_marks(
    values: Sequence[float], y: float, axis: Axis, color: str, series_id: str
) -> list[Mark]:
    """Create an arrowhead at each end of `axis` that any of `values` lies beyond."""
    arrows = [
        Label(axis.low, y, "◀", color, "left", series=series_id, layer="cut"),
        Label(axis.high, y, "▶", color, "right", series=series_id, layer="cut"),
    ]
    return list(itertools.compress(arrows, [min(values) < axis.low, max(values) > axis.high]))
