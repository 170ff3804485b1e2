"""The division of a plot by curve, part or parameter."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from powerpost import limits
from powerpost.analysis.series import Series
from powerpost.analysis.variables import Variable
from powerpost.errors import create_input_error
from powerpost.plots.common.panel import PanelPlan, move_panel
from powerpost.plots.common.plot import Plot
lazy from powerpost.analysis.series_analysis import SeriesAnalysis

_KEY = ("panels", "facet")


class Facet(NamedTuple):
    """One combination of a curve, a part and a variable. Each is None unless the spec divides by it."""

    plot: Plot  # draws only this curve and part
    series: Series | None = None
    part: str | None = None
    variable: Variable | None = None

    def get_labels(self, step: int) -> dict[str, str]:
        """Return the text for each of "curve", "part" and "parameter" that applies."""
        labels, root = {}, self.plot.parent or self.plot
        if self.series:
            labels["curve"] = root.get_series_label(self.series, step)
        if self.part:
            labels["part"] = self.plot.resolve_label(self.part, self.part.title(), step)
        if self.variable:
            labels["parameter"] = self.plot.get_axis_label(self.variable.name, step)
        return labels

    def select_panels(self, panels: Sequence[PanelPlan]) -> list[PanelPlan]:
        """Return the variable's share of the plot's `panels`, moved to the top left."""
        if self.variable is None:
            return list(panels)
        selected = [each for each in panels if self.variable.key in (each.x_variable, each.y_variable)]
        rows = {panel.position.row for panel in selected}
        selected += [
            each for each in panels if each.position.row in rows and not _count_variables(each, self.plot)
        ]
        row = min(rows, default=0)
        column = min((panel.position.column for panel in selected), default=0)
        return [move_panel(panel, -row, -column) for panel in selected]


def build_facets(plot: Plot) -> tuple[list[Facet], tuple[int, ...]]:
    """Return the facets in row-major order, and the number along each entry of `plot.facets`."""
    if not plot.facets:
        return [Facet(plot)], ()
    analysis = plot.analysis
    _validate_facets(plot)
    levels: dict[str, Sequence[Any]] = {
        "curve": analysis.series,
        "part": list(plot.facet_parts),
        "parameter": analysis.variables,
    }
    shape = tuple(len(levels[name]) for name in plot.facets)
    combinations = [
        dict(zip(plot.facets, values, strict=True))
        for values in itertools.product(*(levels[name] for name in plot.facets))
    ]
    if (count := len(combinations) * analysis.grid.panels) > limits.PANELS:
        raise create_input_error(f"this makes {count:,} panels; the maximum is {limits.PANELS}", *_KEY)
    plots: dict[tuple[Series | None, str | None], Plot] = {(None, None): plot}
    facets = []
    for combination in combinations:
        key = series, part = combination.get("curve"), combination.get("part")
        if key not in plots:
            narrowed = SeriesAnalysis.from_series(analysis, series) if series else analysis
            plots[key] = type(plot)(narrowed, parent=plot, part=part)
        facets.append(Facet(plots[key], series, part, combination.get("parameter")))
    return facets, shape


def _count_variables(panel: PanelPlan, plot: Plot) -> int:
    return sum(each.key in (panel.x_variable, panel.y_variable) for each in plot.analysis.variables)


def _validate_facets(plot: Plot) -> None:
    facets, kind = plot.facets, plot.spec.kind
    if len(set(facets)) < len(facets):
        raise create_input_error(f'"{facets[0]}" is listed twice; remove one', *_KEY)
    if len(facets) == 2 and plot.analysis.grid.panel_axis:
        message = "two facets and the steps make 3 dimensions; the maximum is 2, so remove one"
        raise create_input_error(message, *_KEY)
    if "part" in facets and not plot.facet_parts:
        raise create_input_error(f'`{kind}` cannot be divided by part; use kind = "posterior"', *_KEY)
    if "curve" in facets and not plot.supports_curve_facets:
        raise create_input_error(f"`{kind}` compares its curves within a panel; remove this", *_KEY)
    # This also computes the limits that the facets share.
    counts = [_count_variables(panel, plot) for panel in plot.build_panels(0)]
    if "parameter" in facets and max(counts) != 1:
        raise create_input_error(f"`{kind}` has no panel for each parameter; remove this", *_KEY)
