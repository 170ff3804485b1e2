"""Panels of a regression's points, median lines, bands and sampled lines."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from powerpost.analysis.datasets import Dataset
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.results.covariate_slices import RegressionOptions, Slice
from powerpost.analysis.results.regression import BandName, Regression, select_key_steps
from powerpost.model.arrays import Array
from powerpost.plots.common import marks
from powerpost.plots.common.axes import Direction, require_positive
from powerpost.plots.common.axis_limits import AxisLimits, compute_axis_limits
from powerpost.plots.common.panel import PanelPlan
from powerpost.plots.common.plot import Plot
from powerpost.plots.common.scatter import MAX_POINT_COUNT, Scatter, create_off_axis_notes
from powerpost.scene import LegendEntry, Line, Mark, Style
from powerpost.text import escape_text

_DEFAULT_LINE_COUNT = 8
_SLICE_COLORS = ("blue", "red", "green", "gold", "purple", "teal", "ink")
_BAND_OPACITIES: dict[BandName, float] = {"noise": 0.08, "interval": 0.16}
_CROWDED_SIZE = 150
_MAX_SQUASH = 4
_SUMMARY_STRIDE = 12
_BOX_HALF_WIDTH = 0.3  # on a categorical axis


class RegressionPanel:
    """Shows one `Regression`. Colors distinguish its fits or, if there is one fit, its slices."""

    def __init__(self, plot: Plot, result: Regression, *, is_primary: bool = True) -> None:
        assert isinstance(plot.spec, RegressionOptions)
        self._plot, self._result, self._is_primary = plot, result, is_primary
        self.fits, self._covariates, self._grid = result.fits, result.covariates, plot.analysis.grid
        self._slices, self._line_count = self._covariates.slices, plot.spec.lines
        self._has_many_slices = len(self._slices) > len(_SLICE_COLORS)
        self._has_slice_colors = len(self.fits) == 1 and len(self._slices) > 1 and not self._has_many_slices
        is_split = len(self.fits) > 1 and not self._has_many_slices
        self._slices_by_panel = [(each,) for each in self._slices] if is_split else [tuple(self._slices)]
        self._get_scatter = functools.cache(self._create_scatter)
        self._x_limits = self._compute_x_limits()
        limits, along = self._x_limits, self._covariates.along
        is_requested = limits.is_explicit or bool(
            plot.get_annotated_values("x", along, is_primary=is_primary)
        )
        self._x = result.create_grid(*limits.get_range(0), is_requested=is_requested, is_log=limits.is_log)

    def _is_visible(self, part: str) -> bool:
        result, is_single = self._result, len(self.fits) == len(self._slices) == 1
        if part == "noise" and self._covariates.trials:  # it would depend on the number of trials
            return False
        if part == "lines" and (self._line_count == 0 or result.is_categorical):
            return False
        if part in ("data", "newest") and not len(result.observations):
            return False
        defaults = {
            "interval": not self._has_many_slices,
            "lines": is_single or self._line_count is not None,
            "noise": is_single and not result.is_binary,
            "newest": np.ptp(self.fits[0].sizes) > 0 and self.fits[0].sizes.max() <= _CROWDED_SIZE,
        }
        return self._plot.is_visible(part, bool(defaults.get(part, True)))

    def _compute_x_limits(self) -> AxisLimits:
        along = self._covariates.along
        if self._result.is_categorical:
            return compute_axis_limits(-0.5, len(self._covariates.levels[along]) - 0.5, None, self._grid)
        x = self._covariates.columns[along]
        return self._compute_limits("x", along, x.min(), x.max())

    def _is_log(self, direction: Direction) -> bool:
        return self._is_primary and self._plot.requests_log(direction)

    def _compute_limits(self, direction: Direction, name: str, low: Array, high: Array) -> AxisLimits:
        """Return limits with a margin around `low` and `high`, which broadcast to [step]."""
        if is_log := self._is_log(direction):
            require_positive(float(np.min(low)), name, direction)
            factor = np.where(high > low, (high / low) ** 0.04, 2)
            low, high = low / factor, high * factor
        else:
            margin = np.where(high > low, 0.04 * (high - low), 1)
            low, high = low - margin, high + margin
        return self._plot.compute_limits(
            direction, name, low, high, is_primary=self._is_primary, is_log=is_log
        )

    @functools.cached_property
    def _y_limits(self) -> AxisLimits:
        request = self._plot.get_limits_request("y", "data", is_primary=self._is_primary)
        if isinstance(request, tuple):
            return self._compute_limits("y", "data", *np.array(request))
        steps = range(len(self._grid)) if request else select_key_steps(self.fits[0])
        ranges = [self._compute_y_range(step) for step in steps]
        if not request and self._grid.panels > 1:  # suit the other panels too, unless they dwarf the last
            others = map(self._compute_y_range, range(len(self._grid) - self._grid.panels, len(self._grid)))
            ranges += [bounds for bounds in others if np.ptp(bounds) < _MAX_SQUASH * np.ptp(ranges[-1])]
        low, high = np.transpose(ranges)
        return self._compute_limits("y", "data", *((low, high) if request else (low.min(), high.max())))

    def _get_bands(self, name: BandName, step: int) -> Array:
        """Return every line's band as [line, edge, point]."""
        pairs = itertools.product(self.fits, self._slices)
        return np.array([self._result.get_band(name, *pair, step, self._x) for pair in pairs])

    def _compute_y_range(self, step: int) -> tuple[float, float]:
        """Return a range for the points, without distant outliers, and for at least half of each band."""
        medians, y = self._get_bands("interval", step)[:, 1], self._result.observations
        bands = [self._get_bands(name, step) for name in _BAND_OPACITIES if self._is_visible(name)]
        edges = np.vstack([medians, *(np.vstack(band) for band in bands)])
        if not len(y) and self._is_visible("lines"):
            edges = np.vstack([edges, *(self._sample_lines(fit, self._slices[0], step) for fit in self.fits)])
        if is_log := self._is_log("y"):
            require_positive(y.max() if len(y) else np.nanmax(edges), "data", "y")
            with np.errstate(all="ignore"):
                edges, medians, y = np.log(edges), np.log(medians), np.log(y[y > 0])
        edges = np.ma.masked_invalid(edges)
        low, high = edges.min(), edges.max()
        if len(y):
            typical = np.append(np.quantile(y, [0.25, 0.75], method="nearest"), medians)
            start, end = np.nanmin(typical), np.nanmax(typical)
            if end > start and not self._result.is_binary:
                y = y[(start - 6 * (end - start) <= y) & (y <= end + 6 * (end - start))]
            core = np.append(y, np.ma.median(edges, axis=1).compressed())
            margin = np.ptp(core) / 2 or 0.5
            low, high = np.clip([low, high], core.min() - margin, core.max() + margin)
            low, high = min(low, y.min()), max(high, y.max())
        return (np.exp(low), np.exp(high)) if is_log else (low, high)

    def plan_panels(self, step: int) -> list[PanelPlan]:
        plot, along, data = self._plot, self._covariates.along, self._result.datasets[-1]
        levels = self._covariates.levels.get(along)
        x = plot.create_x_axis(
            self._x_limits,
            step,
            plot.get_axis_label(along, step, self._covariates.get_name(along)),
            names=tuple(enumerate(map(escape_text, levels))) if levels else None,
            is_primary=self._is_primary,
        )
        name = "Proportion" if self._covariates.trials else escape_text(data.name)
        name = name or ("Probability" if self._result.is_binary else "$y$")
        label = plot.get_axis_label("data", step, name)
        y = plot.create_y_axis(self._y_limits, step, label, is_primary=self._is_primary)
        plans = []
        for slices in self._slices_by_panel:
            heading = " · ".join(
                filter(None, [slices[0].label if len(slices) == 1 else "", self._covariates.note])
            )
            build_marks = functools.partial(self._build_marks, slices, step)
            plans.append(PanelPlan(x, y, build_marks, heading, x_variable=along, y_variable="data"))
        return plans

    @functools.cached_property
    def _covering_fits(self) -> set[SeriesFit]:
        """The fits whose median line covers an earlier one for over half its length, at the last step."""
        if len(self.fits) == 1:
            return set()
        step = len(self._grid) - 1
        medians = self._get_bands("interval", step)[:, 1].reshape(len(self.fits), -1)
        tolerance = 0.012 * np.ptp(self._y_limits.get_range(step))
        return {
            self.fits[upper]
            for lower, upper in itertools.combinations(range(len(self.fits)), 2)
            if np.mean(np.abs(medians[lower] - medians[upper]) < tolerance) > 0.5
        }

    def get_series_style(self, fit: SeriesFit) -> Style:
        """Return the series' style, dashed if a solid line would hide another."""
        style = fit.series.style
        is_default = style.dash == "solid" and fit.series.variant.overrides.dash is None
        return replace(style, dash="dashed") if is_default and fit in self._covering_fits else style

    def _get_line_style(self, fit: SeriesFit, covariate_slice: Slice) -> Style:
        style = self.get_series_style(fit)
        if self._has_slice_colors:
            return replace(style, color=_SLICE_COLORS[self._slices.index(covariate_slice)])
        return replace(style, width=1, opacity=0.5) if self._has_many_slices else style

    def _sample_lines(self, fit: SeriesFit, covariate_slice: Slice, step: int) -> Array:
        count = self._line_count or _DEFAULT_LINE_COUNT
        return self._result.sample_lines(fit, covariate_slice, step, self._x, count)

    def _build_marks(self, slices: tuple[Slice, ...], step: int) -> list[Mark]:
        plot, (bottom, top) = self._plot, self._y_limits.get_range(step)
        view = bottom - 0.1 * (top - bottom), top + 0.1 * (top - bottom)
        fills: list[Mark] = []
        draws: list[Mark] = []
        medians: list[Line] = []
        edges: list[Array] = []
        pairs = list(itertools.product(self.fits, slices))
        for index, (fit, covariate_slice) in enumerate(pairs):
            style, series = self._get_line_style(fit, covariate_slice), fit.series.id
            # The bounds of this line's box within a category.
            box = _BOX_HALF_WIDTH * (2 * np.array([index, index + 1]) / len(pairs) - 1)
            for name in filter(self._is_visible, _BAND_OPACITIES):
                band = self._result.get_band(name, fit, covariate_slice, step, self._x, view)
                edges += [*band]
                floor = bottom / 10 if self._y_limits.is_log else bottom - 10 * (top - bottom)
                low, high = band[[0, -1]].clip(floor, top + 10 * (top - bottom))
                fill = plot.resolve_style(name, plot.get_fill_style(style, _BAND_OPACITIES[name]))
                fills.append(
                    marks.create_boxes(
                        self._x + box[0], self._x + box[1], low, high, fill, series=series, layer=name
                    )
                    if self._result.is_categorical
                    else marks.create_band(self._x, low, high, fill, series=series, layer=name)
                )
            if self._is_visible("lines"):
                draws += [
                    Line(self._x, y, self._get_draw_style(style), series=series, layer="lines")
                    for y in self._sample_lines(fit, covariate_slice, step)
                ]
            x, y = self._x, self._result.get_band("interval", fit, covariate_slice, step, self._x, view)[1]
            edges.append(y)
            if self._result.is_categorical:
                x, y = np.add.outer(x, [*box, np.nan]).ravel(), y.repeat(3)
            medians.append(Line(x, y, style, series=series, layer="predictive"))
        notes = self._build_cut_notes(np.array(edges), step)
        lines = [*medians, *self._build_truths(slices, step)]
        points = self._build_points(slices, step)
        is_crowded = len(self._result.observations) > _CROWDED_SIZE
        return [*fills, *draws, *([*points, *lines] if is_crowded else [*lines, *points]), *notes]

    def _build_cut_notes(self, edges: Array, step: int) -> Iterator[Mark]:
        """Yield a note at each end of the y axis that cuts off any of `edges` [edge, point]."""
        bottom, top = self._y_limits.get_range(step)
        tolerance = 0 if self._y_limits.is_log else 1e-3 * (top - bottom)
        scale = np.log if self._x_limits.is_log else np.asarray
        x, x_range = scale(self._x), scale(self._x_limits.get_range(step))
        for is_high, excess in ((True, edges - top), (False, bottom - edges)):
            if (is_cut := (excess > tolerance).any(axis=0)).any():
                index = np.flatnonzero(is_cut)[is_cut.sum() // 2]
                if self._grid.frames > 1 and (is_cut[0] or is_cut[-1]):  # at an end, a note stays still
                    index = -1 if is_cut[-1] else 0
                position = float(np.interp(x[index], x_range, (0, 1)))
                layer = "cut-top" if is_high else "cut-bottom"  # each keeps its own offset between frames
                yield marks.create_edge_note(
                    "continues", is_high, is_vertical=True, position=position, layer=layer
                )

    def _build_truths(self, slices: tuple[Slice, ...], step: int) -> list[Mark]:
        data = self.fits[0].get_problem(step).data
        truths = [self._result.compute_true_line(data, each, self._x) for each in slices]
        if not self._is_visible("truth") or truths[0] is None:
            return []
        return [Line(self._x, y, self._truth_style, layer="truth") for y in truths]

    def _create_scatter(self, data: Dataset, slices: tuple[Slice, ...], series: str) -> Scatter:
        groups, matches = np.full(data.size, -1), np.zeros(data.size, int)
        for index, covariate_slice in enumerate(slices):
            rows = covariate_slice.select_rows(data.columns)
            groups[rows], matches = index + 1 if self._has_slice_colors else 0, matches + rows
        return Scatter(*self._result.get_points(data), np.where(matches > 1, 0, groups), series)

    def _get_scatters(self, slices: tuple[Slice, ...], step: int) -> list[tuple[Scatter, SeriesFit]]:
        fits = {fit.get_problem(step).data: fit for fit in reversed(self.fits)}
        return [
            (self._get_scatter(data, slices, fit.series.id if len(fits) > 1 else ""), fit)
            for data, fit in reversed(fits.items())
        ]

    def _build_points(self, slices: tuple[Slice, ...], step: int) -> list[Mark]:
        if not self._is_visible("data"):
            return []
        result: list[Mark] = []
        scatters, style = self._get_scatters(slices, step), self._point_style
        for scatter, fit in scatters:
            colors = [fit.series.style.color if len(scatters) > 1 else style.color]
            colors += _SLICE_COLORS[: len(slices)] if self._has_slice_colors else []
            result += scatter.build_points(fit.sizes[step], [replace(style, color=color) for color in colors])
            if self._is_visible("newest"):
                result += scatter.build_newest(fit.sizes[step], self._newest_style)
        arrived = np.hstack([scatter.get_arrived(fit.sizes[step]) for scatter, fit in scatters])
        ranges = self._x_limits.get_range(step), self._y_limits.get_range(step)
        return [*result, *create_off_axis_notes(arrived, *ranges)]

    def _get_draw_style(self, style: Style | None) -> Style:
        opacity = float(np.clip(2.5 / np.sqrt(self._line_count or _DEFAULT_LINE_COUNT), 0.15, 0.7))
        return self._plot.resolve_style(
            "lines", Style(self._plot.get_fill_style(style).color, 1.1, opacity=opacity)
        )

    @property
    def _point_style(self) -> Style:
        is_crowded = len(self._result.observations) > _CROWDED_SIZE * len(self._result.datasets)
        style = Style("muted", 3.5, opacity=0.45) if is_crowded else Style("muted", 7, opacity=0.9)
        return self._plot.resolve_style("data", style)

    @property
    def _newest_style(self) -> Style:
        return self._plot.resolve_style("newest", Style("gold", 15))

    @property
    def _truth_style(self) -> Style:
        color = "ink" if self._has_slice_colors else marks.get_accent_color(self._plot.drawn_curves)
        return self._plot.resolve_style("truth", Style(color, 2, "dashed"))

    def build_legend(self, step: int) -> list[LegendEntry]:
        """Return the entries for the slices and for everything but the median lines."""
        plot, has_noise = self._plot, self._is_visible("noise")
        get_fill = functools.partial(plot.get_fill_style, Style("muted") if self._has_slice_colors else None)
        is_thinned = any(data.size > MAX_POINT_COUNT for data in self._result.datasets) and any(
            scatter.count_shown(fit.sizes[step]) > MAX_POINT_COUNT
            for slices in self._slices_by_panel
            for scatter, fit in self._get_scatters(slices, step)
        )
        interval = f"{plot.percent} {'for the line' if has_noise else 'band'}"
        parts = [
            LegendEntry(interval, get_fill(0.16 + 0.07 * has_noise), "area", layer="interval"),
            LegendEntry(f"{plot.percent} for new data", get_fill(0.08), "area", layer="noise"),
            LegendEntry("Draws", replace(self._get_draw_style(None), opacity=0.7), layer="lines"),
            *([LegendEntry("True line", self._truth_style, layer="truth")] if self._has_truth else []),
            LegendEntry("Data (a sample)" if is_thinned else "Data", self._point_style, "dot", layer="data"),
        ]
        # With one fit, each color has an entry, or one entry stands for all the slices.
        fit, labels = self.fits[0], {each: each.label for each in self._slices if self._has_slice_colors}
        if self._has_many_slices and len(self.fits) == 1:
            labels = {self._slices[0]: f"Each {self._covariates.varied_names}"}
        entries = [
            LegendEntry(label, self._get_line_style(fit, each), series=fit.series.id, layer="predictive")
            for each, label in labels.items()
        ]
        if self._grid.frames == 1 or "newest" in plot.spec.show:  # in an animation, the ring explains itself
            parts.append(LegendEntry("Newest", replace(self._newest_style, width=11), "ring", layer="newest"))
        return entries + plot.resolve_legend(step, *(each for each in parts if self._is_visible(each.layer)))

    @functools.cached_property
    def _has_truth(self) -> bool:
        return bool(self._build_truths(tuple(self._slices[:1]), -1))

    def build_summary(self) -> dict[str, Any]:
        """Return the last step's bands, with an entry for each fit and, within it, each slice."""
        step, stride = len(self._grid) - 1, 1 if self._result.is_categorical else _SUMMARY_STRIDE
        x, pairs = self._x[::stride], list(itertools.product(self.fits, self._slices))
        lines = self._get_bands("interval", step)[..., ::stride]
        summary = {"x": x, "line": lines[:, 1], "credible_band": lines[:, ::2]}
        if self._is_visible("noise"):
            summary["predictive_band"] = self._get_bands("noise", step)[..., ::stride]
        elif not self._has_many_slices:
            summary["predictive_band"] = [
                self._result.compute_band("noise", *pair, step, x) for pair in pairs
            ]
        if self._slices[0].values:
            summary["along"] = self._covariates.along
            summary["at"] = [self._covariates.describe_values(each) for _, each in pairs]
        return summary
