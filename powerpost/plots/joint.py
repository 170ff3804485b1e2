import functools
import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.results.covariate_slices import RegressionOptions
from powerpost.analysis.results.joint import JointResult, Pair, Regions
from powerpost.analysis.results.predictive import PredictiveResult
from powerpost.analysis.variables import Variable
from powerpost.errors import create_input_error
from powerpost.model.arrays import Array
from powerpost.plots.common import marks
from powerpost.plots.common.description import format_level
from powerpost.plots.common.joint_axes import VariableAxis
from powerpost.plots.common.panel import PanelPlan
from powerpost.plots.common.plot import Plot
from powerpost.plots.predictive import Predictive, PredictivePanel, create_predictive_panels, merge_legends
from powerpost.scene import Area, GridPosition, LegendEntry, Line, Mark, Points, Style
from powerpost.spec.table import define_key

_MARGINAL_SIZE = 0.2  # relative to the main panel
_MAX_VARIABLE_COUNT = 8
_MAX_FILLED_COUNT = 3
_TRAIL_COUNT = 8  # over a whole animation
_TRAIL_LIFETIME = 4
_LIKELIHOOD_HEIGHTS = np.array([0.02, 0.15, 0.35, 0.6, 0.85])  # relative to the peak


class Options(RegressionOptions):
    equal_aspect: bool | None = define_key(
        "Whether a unit is as long on both axes. By default, where the two variables are elements of one "
        "vector or locations of the data, or their axes have the same limits; but not under `[panels]`."
    )


class Joint(Plot):
    """Highest-density regions of two variables, with their marginals; for three or more, a corner plot."""

    options = Options
    spec: Options
    title = "Joint posterior"
    required_results = (JointResult,)
    parts = {
        **{name: text for name, text in Predictive.parts.items() if name != "outcomes"},
        "data": "In the predictive panel, the histogram or the points.",
        "marginals": "The marginal densities.",
        "truth": "The true or pseudo-true value, for simulated data.",
        "trail": "The outer region at a few earlier steps, dashed and fading. Off by default.",
        "predictive": "The predictive, in a panel beside. Off by default.",
        "likelihood": "The newest observation's likelihood, in a panel beside. Off by default.",
    }

    def validate_spec(self) -> None:
        names = ", ".join(variable.name for variable in self._variables)
        if (count := len(self._variables)) < 2:
            remedy = "list them under `parameter`" if self.spec.parameter else 'use kind = "posterior"'
            raise create_input_error(
                f"`joint` needs two parameters or more, and has {count}; {remedy}", "kind"
            )
        if count > _MAX_VARIABLE_COUNT:
            message = f"a corner plot of {count} variables is too large; the maximum is {_MAX_VARIABLE_COUNT}"
            raise create_input_error(f'{message}; list fewer, or use kind = "forest"', "parameter")
        keys = {variable.key for variable in self._variables}
        for problem in self.analysis.problems:
            if keys - {variable.key for variable in problem.variables}:
                message = f"the curves share axes, but not every model has all of {names}"
                raise create_input_error(f"{message}; list those in common under `parameter`", "curve")
            if self.is_visible("likelihood", False) and (count > 2 or keys != set(problem.model.keys)):
                message = f"this needs a two-parameter model with both on the axes, which are {names}"
                raise create_input_error(f"{message}; remove this", "show", "likelihood")
        if self.is_visible("trail", False) and not (
            self.spec.animate or self.spec.panels or self.spec.slider
        ):
            raise create_input_error(
                "a trail shows earlier steps; add [animate] or [panels]", "show", "trail"
            )
        if self.is_visible("predictive", False):
            self.analysis.get_result(PredictiveResult)

    @functools.cached_property
    def _variables(self) -> list[Variable]:
        """Those selected. By default, derived quantities are left out if two parameters remain."""
        variables = self.analysis.variables
        parameters = [variable for variable in variables if not variable.is_derived]
        return parameters if self.spec.parameter is None and len(parameters) > 1 else variables

    @property
    def _result(self) -> JointResult:
        return self.analysis.get_result(JointResult)

    @functools.cached_property
    def _pairs(self) -> list[Pair]:
        return list(itertools.combinations((variable.key for variable in self._variables), 2))

    @functools.cached_property
    def _axes(self) -> dict[str, VariableAxis]:
        is_pair = len(self._variables) == 2
        return {
            variable.key: VariableAxis(
                self,
                variable,
                "y" if is_pair and index else "x",
                functools.partial(self._get_outline_values, variable.key),
                is_primary=is_pair,
            )
            for index, variable in enumerate(self._variables)
        }

    def _get_regions(self, fit: SeriesFit, pair: Pair, step: int) -> Regions:
        return self._result.get_regions(fit, pair, step, tuple(self._axes[key].is_log for key in pair))

    def _get_outline_values(self, key: str, step: int) -> Array:
        # Every pair is traced at once, since a large model regenerates its draws for each visit to a step.
        outlines = [
            (pair, self._get_regions(fit, pair, step).outlines[0])
            for fit, pair in itertools.product(self.analysis.fits, self._pairs)
        ]
        return np.concatenate([points[pair.index(key)] for pair, points in outlines if key in pair])

    @functools.cached_property
    def _predictive_panels(self) -> list[PredictivePanel]:
        return (
            create_predictive_panels(self, is_primary=False) if self.is_visible("predictive", False) else []
        )

    @functools.cached_property
    def _has_equal_aspect(self) -> bool:
        if self.spec.equal_aspect is not None:
            return self.spec.equal_aspect
        if self.analysis.grid.panels > 1:  # the layout could square small cells only by widening their limits
            return False
        (first, second), problem = self._variables, self.analysis.problems[0]
        x, y = (axis.limits for axis in self._axes.values())
        ratios = (x.high - x.low) / (y.high - y.low)
        if x.is_log or y.is_log or not ((ratios > 1 / 3) & (ratios < 3)).all():
            return False
        parameters = problem.model.parameters if problem.has_model else ()
        locations = {each.key for each in parameters if problem.model.is_in_data_units(each)}
        return (
            (first.vector is not None and first.vector == second.vector)
            or {first.key, second.key} <= locations
            or (x.is_explicit and y.is_explicit and x.get_range(0) == y.get_range(0))
        )

    def build_panels(self, step: int) -> list[PanelPlan]:
        panels = self._plan_pair(step) if len(self._variables) == 2 else self._plan_corner(step)
        row_count = max(panel.position.row for panel in panels) + 1
        column = max(panel.position.column for panel in panels) + 1
        plans = (plan for panel in self._predictive_panels for plan in panel.plan_panels(step))
        for index, plan in enumerate(plans, column):
            if self.is_visible("likelihood", False):
                position, heading = GridPosition(row_count - 1, index), plan.heading or "Predictive"
                plan = replace(plan, heading=heading if row_count == 1 else plan.heading)
            else:
                position = GridPosition(0, index, rows=row_count, width=max(1.25, 0.8 * (column - 1)))
            panels.append(replace(plan, position=position))
        return panels

    def _plan_pair(self, step: int) -> list[PanelPlan]:
        (pair,), (first, second) = self._pairs, self._axes.values()
        x, y, has_likelihood = (
            first.create_axis(step),
            second.create_axis(step),
            self.is_visible("likelihood", False),
        )
        row, column = int(self.is_visible("marginals", not has_likelihood)), int(has_likelihood)
        main = PanelPlan(
            x,
            y,
            functools.partial(self._build_regions, pair, step),
            "Posterior" if has_likelihood and not row else "",
            GridPosition(row, column),
            x_variable=pair[0],
            y_variable=pair[1],
            equal_aspect=self._has_equal_aspect,
        )
        panels = [main]
        if row:
            width = _MARGINAL_SIZE / (
                1 if self._predictive_panels or has_likelihood or self._has_equal_aspect else 2
            )
            panels += [
                PanelPlan(
                    replace(x, visible=False),
                    first.create_density_axis(step),
                    functools.partial(first.build_marginals, step),
                    position=GridPosition(0, column, height=_MARGINAL_SIZE),
                ),
                PanelPlan(
                    second.create_density_axis(step),
                    replace(y, visible=False),
                    functools.partial(second.build_marginals, step),
                    position=GridPosition(1, column + 1, width=width),
                ),
            ]
        if has_likelihood:
            build_marks = functools.partial(self._build_likelihood, step)
            heading = "Likelihood" if self.analysis.grid.panels > 1 else "Newest point's likelihood"
            heading = "" if row else heading
            panels.append(replace(main, build_marks=build_marks, heading=heading, position=GridPosition(row)))
        return panels

    def _plan_corner(self, step: int) -> list[PanelPlan]:
        keys, has_marginals = list(self._axes), self.is_visible("marginals")
        axes = {key: axis.create_axis(step) for key, axis in self._axes.items()}
        panels = [
            PanelPlan(
                axes[x_key],
                axes[y_key],
                functools.partial(self._build_regions, (x_key, y_key), step),
                position=GridPosition(keys.index(y_key) - (not has_marginals), keys.index(x_key)),
                x_variable=x_key,
                y_variable=y_key,
                equal_aspect=bool(self.spec.equal_aspect),
            )
            for x_key, y_key in self._pairs
        ]
        for index, (key, axis) in enumerate(self._axes.items() if has_marginals else []):
            build_marks, position = functools.partial(axis.build_marginals, step), GridPosition(index, index)
            panels.append(
                PanelPlan(
                    axes[key], axis.create_density_axis(step), build_marks, position=position, x_variable=key
                )
            )
        return panels

    def _build_regions(self, pair: Pair, step: int) -> list[Mark]:
        fits = self.analysis.fits
        fills: list[Mark] = []
        outlines: list[Mark] = []
        for fit in fits:
            style, series = fit.series.style, fit.series.id
            fill = self.get_fill_style(style, 0.17 if len(fits) == 1 else 0.1)
            for index, (x, y) in enumerate(self._get_regions(fit, pair, step).outlines):
                if len(fits) <= _MAX_FILLED_COUNT:
                    fills.append(Area(x, y, fill, series=series, layer="posterior"))
                is_thin = index or len(self._variables) > 2
                outlines.append(
                    Line(
                        x,
                        y,
                        marks.make_thin_style(style) if is_thin else style,
                        series=series,
                        layer="posterior",
                    )
                )
        return [*self._build_trail(pair, step), *fills, *outlines, *self._build_truths(pair, step)]

    def _build_trail(self, pair: Pair, step: int) -> list[Mark]:
        """Return the outlines of the frame's earlier panels, or else of evenly spaced earlier frames."""
        if not self.is_visible("trail", False):
            return []
        grid = self.analysis.grid
        stride = 1 if grid.panels > 1 else math.ceil(grid.frames / _TRAIL_COUNT)
        start = step - step % grid.panels if grid.panels > 1 else 0
        lifetime = _TRAIL_LIFETIME * stride  # an outline fades out over this many steps
        lines: list[Mark] = []
        for fit, earlier in itertools.product(self.analysis.fits, range(start, step, stride)):
            if (weight := 1 - (step - earlier) / lifetime) > 0:
                x, y = self._get_regions(fit, pair, earlier).outlines[0]
                style = self._get_trail_style(fit.series.style.color)
                lines.append(
                    Line(
                        x,
                        y,
                        replace(style, opacity=weight * style.opacity),
                        series=fit.series.id,
                        layer="trail",
                    )
                )
        return lines

    def _get_trail_style(self, color: str) -> Style:
        return self.resolve_style("trail", Style(color, 1.1, "dashed", 0.7))

    def _build_truths(self, pair: Pair, step: int) -> list[Mark]:
        points = dict.fromkeys(
            tuple(self._axes[key].get_true_value(fit, step) for key in pair) for fit in self.analysis.fits
        )
        return [Points([x], [y], self._truth_style, layer="truth") for x, y in points if np.isfinite(x + y)]

    def _build_likelihood(self, step: int) -> list[Mark]:
        (pair,), ranges = self._pairs, [axis.limits.get_range(step) for axis in self._axes.values()]
        if self.spec.equal_aspect:  # the layout may widen an axis
            ranges = [(2 * low - high, 2 * high - low) for low, high in ranges]
        areas: list[Mark] = []
        fits = {fit.get_problem(step): fit for fit in reversed(self.analysis.fits)}
        for fit in fits.values():
            style = self._likelihood_style
            style = replace(style, color=fit.series.style.color) if len(fits) > 1 else style
            outlines = self._result.trace_newest_likelihood(fit, pair, step, ranges, _LIKELIHOOD_HEIGHTS)
            areas += [Area(x, y, style, layer="likelihood") for x, y in outlines]
        return [*areas, *self._build_truths(pair, step)]

    @property
    def _likelihood_style(self) -> Style:
        return self.resolve_style("likelihood", Style("gold", opacity=0.2))

    @property
    def _truth_style(self) -> Style:
        has_small_panels = (
            len(self._variables) > 2 or self.analysis.grid.panels > 1 or self._predictive_panels
        )
        diameter = 5 if has_small_panels else 9
        return self.resolve_style("truth", Style(marks.get_accent_color(self.drawn_curves), diameter))

    def build_legend(self, step: int) -> list[LegendEntry]:
        first, *others = self.analysis.series
        entries = super().build_legend(step) if others or first.power != 1 or first.name else []
        if self.is_visible("likelihood", False) and self.is_visible("marginals", False):
            label = self.resolve_label("likelihood", "Newest point's likelihood", step)
            entries.append(
                LegendEntry(label, replace(self._likelihood_style, opacity=0.5), "area", layer="likelihood")
            )
        levels = " and ".join(map(format_level, reversed(self._result.levels)))
        entries.append(
            LegendEntry(f"{levels} regions", self.get_fill_style(opacity=0.2), "area", layer="regions")
        )
        if self.is_visible("trail", False):
            label = self.resolve_label("trail", f"Earlier {self.percent} regions", step)
            entries.append(LegendEntry(label, self._get_trail_style("ink"), layer="trail"))
        if any(self._build_truths(pair, -1) for pair in self._pairs):
            is_true = all(each.limit.is_well_specified for each in self.analysis.problems if each.limit)
            label = self.resolve_label("truth", "True value" if is_true else "Pseudo-true value", step)
            entries.append(LegendEntry(label, self._truth_style, "dot", layer="truth"))
        return [*entries, *merge_legends(self._predictive_panels, step)]

    def build_summary(self) -> dict[str, Any]:
        """Return the densities that bound each series' regions, for the first pair and for every pair."""
        step = len(self.analysis.grid) - 1
        pairs = [
            {
                "variables": [self._axes[key].variable.name for key in pair],
                "density": [
                    np.exp(self._get_regions(fit, pair, step).thresholds) for fit in self.analysis.fits
                ],
            }
            for pair in self._pairs
        ]
        return {"levels": self._result.levels, "density": pairs[0]["density"]} | (
            {"pairs": pairs} if pairs[1:] else {}
        )
