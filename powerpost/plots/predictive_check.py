import functools
import math
from typing import Any, NamedTuple

import numpy as np

from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.results.predictive_check import CheckOptions, CheckResult, StatisticCheck
from powerpost.model.arrays import Array
from powerpost.plots.common import marks
from powerpost.plots.common.axis_limits import AxisLimits
from powerpost.plots.common.bins import (
    compute_bar_heights,
    compute_bin_edges,
    compute_count_edges,
    count_by_bin,
)
from powerpost.plots.common.panel import PanelPlan, tile_panels
from powerpost.plots.common.plot import Plot
from powerpost.scene import LegendEntry, Line, Mark, Rule, Style
from powerpost.text import escape_text, format_number

_STATISTIC_LABELS = {
    "min": "Minimum",
    "max": "Maximum",
    "sd": "Standard deviation",
    "iqr": "Interquartile range",
    "zeros": "Number of zeros",
    "switches": "Number of switches",
    "autocorrelation": "Lag-1 autocorrelation",
}


class _Histograms(NamedTuple):
    edges: Array
    is_discrete: bool
    counts: dict[SeriesFit, list[Array]]  # for each step, [histogram, bin + 2]
    x: AxisLimits
    y: AxisLimits


class PredictiveCheck(Plot):
    """Replicated data sets against the data; or a statistic's distribution, with its tail probability."""

    options = CheckOptions
    spec: CheckOptions
    title = "Posterior predictive check"
    required_results = (CheckResult,)
    parts = {
        "data": "The data's histogram, or their statistic.",
        "replicates": "The replicated data sets, or their statistics.",
        "tail": "The tail probability of a statistic.",
    }

    def validate_spec(self) -> None:
        self._is_discrete = all(problem.model.likelihood.discrete for problem in self.analysis.problems)

    @property
    def _result(self) -> CheckResult:
        return self.analysis.get_result(CheckResult)

    @property
    def _steps(self) -> range:
        return range(len(self.analysis.grid))

    def _compute_edges(self, name: str, observed: Array, replicated: Array, *, is_discrete: bool) -> Array:
        """Return bins for nearly all of `replicated`, and for `observed` unless it is very far from them."""
        request = self.get_limits_request("x", name, is_primary=len(self.spec.statistic) < 2)
        values = np.append(replicated, observed)
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        low, start, end, high = np.quantile(values, [0.001, 0.05, 0.95, 0.999])
        low, high = max(low, start - 2 * (end - start)), min(high, end + 2 * (end - start))
        distance = 5 * (high - low) or np.inf
        near = observed[(low - distance <= observed) & (observed <= high + distance)]
        low, high = near.min(initial=low), near.max(initial=high)
        margin = 0 if is_discrete else 0.03 * (high - low) or 0.5
        low, high = request if isinstance(request, tuple) else (low - margin, high + margin)
        if is_discrete:
            return compute_count_edges(low, high)
        if name == "data":
            return compute_bin_edges(observed, low, high)
        share = (end - start) / (high - low)  # of the axis that most replicates occupy
        return compute_bin_edges(replicated, low, high, int(np.clip(14 / max(share, 0.01), 25, 120)))

    def _create_histograms(
        self, name: str, edges: Array, counts: dict[SeriesFit, list[Array]], *, is_discrete: bool
    ) -> _Histograms:
        peaks = np.max(
            [[compute_bar_heights(edges, each).max() for each in steps] for steps in counts.values()], axis=0
        )
        is_primary = len(self.spec.statistic) < 2
        top = (1.2 if self.spec.statistic else 1.05) * np.where(peaks > 0, peaks, peaks.max() or 1)
        x = self.compute_limits("x", name, edges[0], edges[-1], is_primary=is_primary)
        y = self.compute_limits("y", "", 0, top, is_primary=is_primary, max_compression=3)
        return _Histograms(edges, is_discrete, counts, x, y)

    @functools.cached_property
    def _data_histograms(self) -> _Histograms:
        """The data's histogram, followed by each replicate's."""
        result, fits = self._result, self.analysis.fits
        observed = np.concatenate([data.x for data in {fit.get_problem(-1).data for fit in fits}])
        replicated = np.concatenate(
            [next(result.sample_replicates(fit, self._steps[-1])).ravel() for fit in fits]
        )
        edges = self._compute_edges("data", observed, replicated, is_discrete=self._is_discrete)

        def count_step(fit: SeriesFit, step: int) -> Array:
            counts = [count_by_bin(edges, result.get_observations(fit, step))]
            for chunk in result.sample_replicates(fit, step):
                counts += [count_by_bin(edges, column) for column in chunk.T]
            return np.array(counts)

        counts = {fit: [count_step(fit, step) for step in self._steps] for fit in fits}
        return self._create_histograms("data", edges, counts, is_discrete=self._is_discrete)

    @functools.cached_property
    def _statistic_histograms(self) -> dict[str, _Histograms]:
        histograms = {}
        for name in self.spec.statistic:
            checks = {
                fit: [self._result.get_checks(fit, step)[name] for step in self._steps]
                for fit in self.analysis.fits
            }
            # Every step has an equal share in the axis, so that a vague first frame cannot set it.
            replicated = np.concatenate([check.replicated for steps in checks.values() for check in steps])
            observed = np.array([check.observed for steps in checks.values() for check in steps])
            is_discrete = len(replicated) > 0 and bool((replicated == replicated.round()).all())
            edges = self._compute_edges(name, observed, replicated, is_discrete=is_discrete)
            counts = {
                fit: [count_by_bin(edges, check.replicated) for check in steps]
                for fit, steps in checks.items()
            }
            histograms[name] = self._create_histograms(name, edges, counts, is_discrete=is_discrete)
        return histograms

    def build_panels(self, step: int) -> list[PanelPlan]:
        blocks, is_primary = [], len(self.spec.statistic) < 2
        for fit in self.analysis.fits:
            heading = self.analysis.get_series_label(fit.series, step) if len(self.analysis.fits) > 1 else ""
            data_label = self.get_axis_label(
                "data", step, escape_text(fit.get_problem(step).data.name) or "Observation"
            )
            for name, histograms in (self._statistic_histograms or {"data": self._data_histograms}).items():
                label = data_label if name == "data" else _STATISTIC_LABELS.get(name, name.capitalize())
                scale = "whole" if histograms.is_discrete else "linear"
                x = self.create_x_axis(histograms.x, step, label, scale=scale, is_primary=is_primary)
                label = "Probability" if histograms.is_discrete else "Density"
                y = self.create_y_axis(histograms.y, step, label, is_primary=is_primary)
                build_marks = (
                    functools.partial(self._build_overlay, fit, step)
                    if name == "data"
                    else functools.partial(self._build_statistic, name, fit, step)
                )
                blocks.append([PanelPlan(x, y, build_marks, heading, x_variable=name)])
        return tile_panels(blocks, self.spec.output.size)

    def _build_overlay(self, fit: SeriesFit, step: int) -> list[Mark]:
        histograms, series = self._data_histograms, fit.series.id
        edges, counts = histograms.edges, histograms.counts[fit][step]
        observed, *replicates = compute_bar_heights(edges, counts)
        result: list[Mark] = []
        if self.is_visible("data"):
            bars = marks.create_bars(
                edges, observed, self._data_style, self._is_discrete, series=series, layer="data"
            )
            result += [bars, *marks.create_overflow_notes(counts[0, [0, -1]].tolist())]
        if self.is_visible("replicates"):
            centers, style = (edges[1:] + edges[:-1]) / 2, self._get_replicate_style(fit.series.style)
            result += [Line(centers, y, style, series=series, layer="replicates") for y in replicates]
        return result

    def _build_statistic(self, name: str, fit: SeriesFit, step: int) -> list[Mark]:
        histograms, check = self._statistic_histograms[name], self._result.get_checks(fit, step)[name]
        edges, counts, series = histograms.edges, histograms.counts[fit][step], fit.series.id
        result: list[Mark] = []
        if self.is_visible("replicates"):
            heights, style = compute_bar_heights(edges, counts), self._get_replicate_style(fit.series.style)
            ids: dict[str, Any] = {"series": series, "layer": "replicates"}
            result.append(marks.create_bars(edges, heights, style, histograms.is_discrete, **ids))
            result += [
                marks.create_edge_note(f"{count / counts.sum():.0%}", is_high, **ids)
                for count, is_high in ((counts[0], False), (counts[-1], True))
                if count > 0.01 * counts.sum()
            ]
        if self.is_visible("data") and math.isfinite(check.observed):
            label = self._format_check(check) if self.is_visible("tail") else ""
            low, high = histograms.x.get_range(step)
            if low <= check.observed <= high:
                result.append(Rule(check.observed, self._data_style, label, series=series, layer="data"))
            else:
                text, color = label or format_number(check.observed), self._data_style.color
                result.append(
                    marks.create_edge_note(
                        text, check.observed > high, color, position=1, series=series, layer="data"
                    )
                )
        return result

    def _format_check(self, check: StatisticCheck) -> str:
        """Return the observed statistic and its smaller tail, to the precision that the replicates allow."""
        below, above = check.compute_tail_probabilities()
        value, count = format_number(check.observed), len(check.replicated)
        if math.isnan(below):
            return value
        # With no replicate in the tail, 3 / count is a 95% upper bound on its probability.
        decimals = 3 if min(below, above) < 0.02 and count >= 3000 else 2
        bound = math.ceil(3 / count * 10**decimals) / 10**decimals
        tail = (
            f"< {bound:g}"
            if not min(below, above)
            else f"= {max(min(below, above), 0.1**decimals):.{decimals}f}"
        )
        return f"P({'≤' if below < above else '≥'} {value}) {tail}"

    @property
    def _data_style(self) -> Style:
        return self.resolve_style(
            "data", Style("ink", 2.4) if self.spec.statistic else Style("muted", opacity=0.55)
        )

    def _get_replicate_style(self, style: Style | None) -> Style:
        color = "blue" if style is None or style.color == "ink" else style.color
        opacity = 0.45 if self.spec.statistic else min(0.6, 1.8 / math.sqrt(self._result.replicate_count))
        return self.resolve_style("replicates", Style(color, 1.1, opacity=max(opacity, 0.1)))

    def build_legend(self, step: int) -> list[LegendEntry]:
        first, *others = self.analysis.series
        has_statistic, count = bool(self.spec.statistic), self._result.replicate_count
        style = self._get_replicate_style(Style("muted") if others else first.style)
        label = "" if others or first.power == 1 else f", {self.analysis.get_series_label(first, step)}"
        text = f"{count:,} replicated data set{'s' if count > 1 else ''}{label}"
        return self.resolve_legend(
            step,
            LegendEntry("Observed", self._data_style, "line" if has_statistic else "area", layer="data"),
            LegendEntry(text, style, "area" if has_statistic else "line", layer="replicates"),
        )

    def build_summary(self) -> dict[str, Any]:
        statistics = {}
        for name in self.spec.statistic:
            checks = [self._result.get_checks(fit, self._steps[-1])[name] for fit in self.analysis.fits]
            below, above = zip(*(check.compute_tail_probabilities() for check in checks), strict=True)
            statistics[name] = {
                "observed": [check.observed for check in checks],
                "below": list(below),
                "above": list(above),
            }
        return {
            "label": self.get_series_labels(),
            "replicates": self._result.replicate_count,
            "statistics": statistics,
        }

    def build_description(self) -> str:
        sentences = [f"The data against {self._result.replicate_count:,} replicated data sets."]
        for fit, label in zip(self.analysis.fits, self.get_series_labels(), strict=True):
            checks = self._result.get_checks(fit, self._steps[-1]) if self.spec.statistic else {}
            phrases = [
                f"for the {_STATISTIC_LABELS.get(name, name).lower()}, {self._format_check(check)}"
                for name, check in checks.items()
            ]
            sentences += [f"{label}: {'; '.join(phrases)}."] if phrases else []
        return " ".join(sentences if self.spec.statistic else [*sentences, super().build_description()])
