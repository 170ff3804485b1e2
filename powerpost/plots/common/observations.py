"""A panel of the data's histogram, the posterior predictives and the true process."""

import functools
import math
from dataclasses import replace

import numpy as np

from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.results.predictive import PredictiveDistribution
from powerpost.model.arrays import Array
from powerpost.plots.common import marks
from powerpost.plots.common.axes import require_positive
from powerpost.plots.common.axis_limits import AxisLimits
from powerpost.plots.common.bins import (
    MAX_BIN_COUNT,
    compute_bar_heights,
    compute_bin_edges,
    compute_count_edges,
    count_by_bin,
)
from powerpost.plots.common.extents import LEVELS, compute_visible_range
from powerpost.plots.common.panel import PanelPlan
from powerpost.plots.common.plot import Plot
from powerpost.scene import LegendEntry, Line, Mark, Points, Style
from powerpost.text import escape_text

_BAR_STYLE = Style("muted", opacity=0.3)
_GRID_SIZE = 241


class HistogramPanel:
    """Shows the fits of one data set."""

    def __init__(self, plot: Plot, result: PredictiveDistribution, *, is_primary: bool = True) -> None:
        self._plot, self._result, self._is_primary = plot, result, is_primary
        self.fits, self._is_discrete = result.fits, result.is_discrete
        self._data, self._grid = self.fits[0].get_problem(-1).data, plot.analysis.grid
        request = plot.get_limits_request("x", "data", is_primary=is_primary)
        self._is_log = is_primary and plot.requests_log("x") and not self._is_discrete
        low, high = request if isinstance(request, tuple) else self._compute_range()
        self._cell_width = 1
        if self._is_log:
            require_positive(min(low, self._data.x.min(initial=low)), "data", "x")
            self._edges = 10 ** compute_bin_edges(np.log10(self._data.x), *np.log10([low, high]))
            self._x = np.geomspace(self._edges[0], self._edges[-1], _GRID_SIZE)
        elif self._is_discrete:
            self._edges = compute_count_edges(low, high)
            self._cell_width = math.ceil((self._edges[1] - self._edges[0]) / 5)
            self._x = np.arange(self._edges[0] + self._cell_width / 2, self._edges[-1], self._cell_width)
        else:
            self._edges = compute_bin_edges(self._data.x, low, high)
            self._x = self._create_grid(low if low == result.support[0] else self._edges[0], self._edges[-1])
        margin = 0.2 * self._is_discrete
        low, high = self._edges[0] - margin, self._edges[-1] + margin
        self._x_limits = plot.compute_limits(
            "x", "data", low, high, is_primary=is_primary, is_log=self._is_log
        )
        # On a log axis, densities are per decade.
        self._positions = np.log10(self._edges) if self._is_log else self._edges
        self._jacobian = self._x * math.log(10) if self._is_log else 1

    def _compute_range(self) -> tuple[float, float]:
        """Return the range that holds the predictives and the data, without distant outliers."""
        if self._is_log:
            tails = [np.quantile(y, [0.002, 0.998]) for y in self._result.samples]
            values = np.concatenate([self._data.x, *tails])
            return values.min() / 1.1, values.max() * 1.1
        ranges = [compute_visible_range(np.quantile(y, LEVELS)[:, None])[:2] for y in self._result.samples]
        low, high = np.nanmin(ranges), np.nanmax(ranges)
        if len(x := np.sort(self._data.x)):
            low, high = min(low, x[len(x) // 10]), max(high, x[-1 - len(x) // 10])
            near = x[(x >= low - 0.7 * (high - low)) & (x <= high + 0.7 * (high - low))]
            low, high = min(low, near[len(near) // 2000]), max(high, near[-1 - len(near) // 2000])
        width, margin = high - low, 0 if self._is_discrete else 0.03 * (high - low)
        if not self._result.has_fixed_support:
            return low - 3 * margin, high + 3 * margin
        start, end = self._result.support
        return (
            start if low - start <= 0.25 * width else low - margin,
            end if end - high <= 0.25 * width else high + margin,
        )

    def _create_grid(self, low: float, high: float) -> Array:
        """Return even points, and more wherever a predictive has a peak too narrow for them."""
        x = np.linspace(low, high, _GRID_SIZE)
        x[[0, -1]] += np.array([1e-6, -1e-6]) * (high - low)
        spacing, extra = x[2] - x[1], []
        for sample in self._result.samples:
            counts, _ = np.histogram(sample, x)
            for index in np.flatnonzero(counts > 0.05 * len(sample)):
                inside = sample[(x[index] <= sample) & (sample <= x[index + 1])]
                extra += [
                    x[index] + spacing * np.linspace(-1, 2, 49),
                    np.quantile(inside, np.linspace(0, 1, 33)),
                ]
        x = np.unique(np.concatenate([x, *extra]))
        return x[(low < x) & (x < high)]

    @functools.cached_property
    def _densities(self) -> Array:
        """[step, fit, point]."""
        steps = range(len(self._grid))
        densities = [self._result.compute_densities(step, self._x, self._cell_width) for step in steps]
        return np.array(densities) * self._jacobian

    @functools.cached_property
    def _counts(self) -> Array:
        """[step, bin + 2]."""
        fit, counts, previous_data, previous_size = self.fits[0], [], None, 0
        for step, size in enumerate(np.ceil(fit.sizes).astype(int)):
            data = fit.get_problem(step).data
            if data is previous_data and size >= previous_size:
                counts.append(counts[-1] + count_by_bin(self._edges, data.x[previous_size:size]))
            else:
                counts.append(count_by_bin(self._edges, data.x[:size]))
            previous_data, previous_size = data, size
        return np.array(counts)

    def _get_true_density(self, step: int) -> Array | None:
        density = self._result.compute_true_density(step, self._x, self._cell_width)
        return density * self._jacobian if density is not None and self._plot.is_visible("truth") else None

    @functools.cached_property
    def _y_limits(self) -> AxisLimits:
        # A single early observation, or an infinite density at a bound, may exceed the axis.
        margin = 0 if self._is_discrete or self._is_log else 0.012 * np.ptp(self._x)
        is_inner = (self._x[0] + margin <= self._x) & (self._x <= self._x[-1] - margin)
        peak = self._densities[..., is_inner].max(axis=(1, 2))
        if self._get_true_density(-1) is not None:
            truths = np.array([self._get_true_density(step) for step in range(len(peak))])
            peak = np.maximum(peak, truths[:, is_inner].max(axis=1))
        peak = np.clip(self._densities.max(axis=(1, 2)), peak, 1.5 * peak)
        bars = compute_bar_heights(self._positions, self._counts).max(axis=1) * self._plot.is_visible("data")
        max_bar_height: Array = np.maximum(2 * peak, bars[-1])
        top = np.clip(bars, peak, max_bar_height)
        is_log = self._is_primary and self._plot.requests_log("y")
        # A log axis reaches below a bin with one observation.
        bottom = top / max(1e3, self._data.size) if is_log else 0
        return self._plot.compute_limits(
            "y",
            "",
            bottom,
            (1.5 if is_log else 1.06) * top,
            is_primary=self._is_primary,
            is_log=is_log,
            max_compression=2.5,
        )

    def get_series_style(self, fit: SeriesFit) -> Style:
        return fit.series.style

    def plan_panels(self, step: int) -> list[PanelPlan]:
        plot, is_primary = self._plot, self._is_primary
        label = plot.get_axis_label("data", step, escape_text(self._data.name) or "Observation")
        scale = "whole" if self._is_discrete else "linear"
        x = plot.create_x_axis(self._x_limits, step, label, scale=scale, is_primary=is_primary)
        label = "Probability" if self._is_discrete else "Density per decade" if self._is_log else "Density"
        y = plot.create_y_axis(self._y_limits, step, label, is_primary=is_primary)
        return [PanelPlan(x, y, lambda: self._build_marks(step), x_variable="data")]

    def _build_marks(self, step: int) -> list[Mark]:
        result: list[Mark] = []
        if self._plot.is_visible("data"):
            heights = compute_bar_heights(self._positions, self._counts[step])
            style = self._plot.resolve_style("data", _BAR_STYLE)
            result.append(marks.create_bars(self._edges, heights, style, self._is_discrete, layer="data"))
            result += marks.create_overflow_notes(self._counts[step, [0, -1]].tolist())
        lines = [
            Line(self._x, density, fit.series.style, series=fit.series.id, layer="predictive")
            for density, fit in zip(self._densities[step], self.fits, strict=True)
        ]
        if (truth := self._get_true_density(step)) is not None:
            lines.insert(0, Line(self._x, truth, self._truth_style, layer="truth"))
        if not self._is_discrete or len(self._x) > MAX_BIN_COUNT:
            return [*result, *lines]
        for line in lines:
            if len(self._x) > 2:
                result.append(replace(line, style=marks.make_thin_style(line.style)))
            style = Style(line.style.color, 7 if len(self._x) < 25 else 5)
            result.append(Points(line.x, line.y, style, series=line.series, layer=line.layer))
        return result

    @property
    def _truth_style(self) -> Style:
        color = marks.get_truth_style(self._plot.drawn_curves).color
        return self._plot.resolve_style("truth", Style(color, 2, "dashed"))

    def build_legend(self, step: int) -> list[LegendEntry]:
        """Return the entries for everything but the predictives."""
        entries = [LegendEntry("Data", _BAR_STYLE, "area", layer="data")] if self._data.size else []
        if self._get_true_density(-1) is not None:
            entries.insert(0, LegendEntry("True process", self._truth_style, layer="truth"))
        return self._plot.resolve_legend(step, *entries)

    def build_summary(self) -> dict[str, Array]:
        return {"x": self._x, "density": self._densities[-1]}
