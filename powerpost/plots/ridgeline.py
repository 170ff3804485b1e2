"""The `ridgeline` kind."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from powerpost.analysis.analysis import Analysis, build_grid
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.variables import normalize_variable_name
from powerpost.errors import create_input_error
from powerpost.plots.common.axis_limits import AxisLimits
from powerpost.plots.common.data_layers import TruthLayer
from powerpost.plots.common.densities import compute_x_limits, create_context
from powerpost.plots.common.density_layers import Viewport
from powerpost.plots.common.extents import Extent, merge_extents, merge_ranges
from powerpost.plots.common.panel import PanelPlan
from powerpost.plots.common.plot import Plot
from powerpost.plots.common.posterior_layer import PosteriorLayer
from powerpost.scene import Area, Axis, EdgeNote, GridPosition, LegendEntry, Line, Mark, Style
from powerpost.spec.schema import Spec
from powerpost.spec.sweep_tables import PanelsTable
from powerpost.spec.table import define_key

_MAX_DEFAULT_HEIGHT_RATIO = 12


class Options(Spec):
    ridge_height: float = define_key("The tallest density's height, in rows.", 1.8, gt=0, le=20)
    equal_heights: bool | None = define_key(
        "Scales each density to the same height. By default, only where they differ over 12-fold."
    )


@dataclass(frozen=True)
class _Row:
    label: str
    layer: PosteriorLayer
    fits: list[SeriesFit]
    step: int


def _stack_steps(analysis: Analysis) -> Analysis:
    """Return `analysis` or, where its spec gives only one density to stack, a copy that runs along n."""
    is_single = len(analysis.series) == len(analysis.variables) == 1 and analysis.spec.panels is None
    if not is_single or "n" in analysis.grid.values or not analysis.problems[0].data.size:
        return analysis
    spec = analysis.spec.model_copy(update={"panels": PanelsTable(vary="n")})
    return replace(analysis, spec=spec, grid=build_grid(spec, analysis.problems))


class Ridgeline(Plot):
    """Densities stacked in rows: one for each step of `[panels]`, or else for each level or curve."""

    options = Options
    spec: Options
    title = "Posterior densities"
    series_noun = "Posterior"
    stacks_panel_steps = True
    parts = {
        "interval": "The credible interval, shaded.",
        "truth": "The true or pseudo-true value, for simulated data.",
    }
    required_results = (_stack_steps,)

    def validate_spec(self) -> None:
        stacked = self.analysis.get_result(_stack_steps)
        self._source = self if stacked is self.analysis else Ridgeline(stacked)
        self.shows_size = self._source is self

    @functools.cached_property
    def _groups(self) -> list[list[PosteriorLayer]]:
        """The variables of each panel. Without steps to stack, the elements of a vector share one."""
        groups: dict[str, list[PosteriorLayer]] = {}
        for variable in self.analysis.variables:
            key = variable.key if self.analysis.grid.panel_axis else variable.vector or variable.key
            if not self.analysis.grid.panel_axis and len(self.analysis.series) == 1:
                key = ""  # variables are all that there is to stack
            groups.setdefault(key, []).append(PosteriorLayer(create_context(self, variable)))
        for group in groups.values():
            linear = [layer.context.variable.name for layer in group if not layer.scale.is_log]
            if 0 < len(linear) < len(group):
                message = f"`{linear[0]}` can be negative, which a log axis cannot show"
                raise create_input_error(f"{message}; select others with `parameter`", "axes", "xscale")
        return list(groups.values())

    def _get_rows(self, group: list[PosteriorLayer], step: int) -> list[_Row]:
        analysis, layer, table = self.analysis, group[0], self.spec.panels
        if axis := analysis.grid.panel_axis:
            template = table.heading if table and not table.facet else None
            return [
                _Row(
                    analysis.format_step(each, [axis])
                    if template is None
                    else analysis.format_template(template, each, ("panels", "heading")),
                    layer,
                    layer.context.fits,
                    each,
                )
                for each in range(step + 1 - analysis.grid.panels, step + 1)
            ]
        if len(group) == 1:
            return [
                _Row(analysis.get_series_label(fit.series, step), layer, [fit], step)
                for fit in layer.context.fits
            ]
        get_label = functools.partial(self.get_row_label, is_vector_axis=self._get_axis_name(group) != "")
        return [_Row(get_label(each.context.variable, step), each, each.context.fits, step) for each in group]

    @staticmethod
    def _get_axis_name(group: list[PosteriorLayer]) -> str:
        """Return the name of the group's variable or vector, or "" if it has several."""
        names = {layer.context.variable.name.partition("[")[0] for layer in group}
        return group[0].context.variable.name if len(group) == 1 else names.pop() if len(names) == 1 else ""

    @functools.cached_property
    def _truths(self) -> list[TruthLayer | None]:
        """For each group. Only a group of one variable has a true value."""
        is_shown = self.is_visible("truth")
        layers = (
            TruthLayer(each[0].context) if is_shown and len(each) == 1 else None for each in self._groups
        )
        return [layer if layer and not layer.is_empty else None for layer in layers]

    @functools.cached_property
    def _limits(self) -> list[AxisLimits]:
        all_limits, grid = [], self.analysis.grid
        for index, group in enumerate(self._groups):
            extent = merge_extents([layer.compute_extent() for layer in group])
            # The rows of a frame share one axis.
            low = extent.low.reshape(grid.frames, -1).min(axis=1).repeat(grid.panels)
            high = extent.high.reshape(grid.frames, -1).max(axis=1).repeat(grid.panels)
            extent, truth = Extent(low, high, extent.peak), self._truths[index]
            extent = truth.extend_extent(extent) if truth else extent
            name = normalize_variable_name(self._get_axis_name(group))
            bounds = merge_ranges(layer.context.support for layer in group)
            all_limits.append(compute_x_limits(group[0].context, name, extent, bounds, is_primary=not index))
        return all_limits

    def build_panels(self, step: int) -> list[PanelPlan]:
        if (source := self._source) is not self:
            return source.build_panels((step + 1) * source.analysis.grid.panels - 1)
        panels = []
        for index, (group, limits) in enumerate(zip(self._groups, self._limits, strict=True)):
            rows, name = self._get_rows(group, step), self._get_axis_name(group)
            label = self.get_axis_label(name, step) if name else "Value"
            x = self.create_x_axis(limits, step, label, is_primary=index == 0)
            heights, is_equal = self._get_heights(group, rows)
            top = max(len(rows) - 1 - number + height for number, (height, _) in enumerate(heights))
            if self.analysis.grid.frames > 1:
                top = len(rows) - 1 + self.spec.ridge_height
            names = tuple((float(len(rows) - 1 - number), row.label) for number, row in enumerate(rows))
            y_label = self.resolve_axis_label(
                "ylabel", "Rows scaled to equal height" if is_equal else "", step
            )
            has_labels = self._truths[index] or any(each.label for each in self.spec.annotation)
            y = Axis(-0.08, top + 0.1, y_label, names=names, room=(0, 16 if has_labels else 0))
            build_marks = functools.partial(self._build_marks, index, rows, heights, x, y)
            variable = normalize_variable_name(name)
            panels.append(PanelPlan(x, y, build_marks, position=GridPosition(0, index), x_variable=variable))
        return panels

    def _get_heights(
        self, group: list[PosteriorLayer], rows: list[_Row]
    ) -> tuple[list[tuple[float, float]], bool]:
        """Return each row's height in rows with the density that reaches it, and whether all are equal."""
        peaks = {
            (fit, layer): layer.scale.compute_extent(layer.context.get_marginal(fit)).peak
            for layer in group
            for fit in layer.context.fits
        }
        highest, lowest = max(map(np.max, peaks.values())), min(map(np.min, peaks.values()))
        is_equal = self.spec.equal_heights
        if is_equal is None:
            is_equal = bool(highest > _MAX_DEFAULT_HEIGHT_RATIO * lowest)
        row_peaks = [float(max(peaks[fit, row.layer][row.step] for fit in row.fits)) for row in rows]
        heights = [self.spec.ridge_height * (1 if is_equal else peak / highest) for peak in row_peaks]
        return list(zip(heights, row_peaks, strict=True)), is_equal

    def _build_marks(
        self, index: int, rows: list[_Row], heights: list[tuple[float, float]], x: Axis, y: Axis
    ) -> list[Mark]:
        marks = [
            mark
            for number, (row, height) in enumerate(zip(rows, heights, strict=True))
            for mark in self._build_row(row, len(rows) - 1 - number, *height, x, y)
        ]
        if truth := self._truths[index]:
            marks += truth.build_marks(Viewport(rows[0].step, x.low, x.high, math.inf))
        return marks

    @staticmethod
    def _build_row(
        row: _Row, baseline: float, height: float, peak: float, x: Axis, y: Axis
    ) -> Iterator[Mark]:
        view = Viewport(row.step, x.low, x.high, math.inf)
        for mark in (mark for fit in row.fits for mark in row.layer.build_series_marks(fit, view)):
            if isinstance(mark, Line | Area):
                style = mark.style
                if isinstance(mark, Line) and style.width == Style("ink").width:
                    style = replace(style, width=1.6)
                yield replace(mark, y=baseline + height * np.minimum(mark.y / peak, 1.03), style=style)
        for note in row.layer.build_cut_notes(row.fits, view):
            if isinstance(note, EdgeNote):
                yield replace(note, position=(baseline + 0.5 - y.low) / (y.high - y.low))

    def build_legend(self, step: int) -> list[LegendEntry]:
        source = self._source
        has_curve_rows = source.analysis.grid.panel_axis is None and all(
            len(each) == 1 for each in source._groups
        )
        entries = [] if has_curve_rows else super().build_legend(step)
        return [*entries, *source._groups[0][0].build_legend(step)]
