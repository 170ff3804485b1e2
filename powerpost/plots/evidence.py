import functools
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from powerpost.analysis.results.evidence import EvidenceResult
from powerpost.inference.protocols import is_sampled
from powerpost.plots.common import marks
from powerpost.plots.common.axis_limits import AxisLimits
from powerpost.plots.common.panel import PanelPlan
from powerpost.plots.common.plot import Plot
from powerpost.scene import Axis, GridPosition, Label, LegendEntry, Line, Mark, Style
from powerpost.spec.schema import Spec
from powerpost.text import format_estimate, format_number, to_plain_text

_STYLES = {"fit": Style("blue"), "penalty": Style("gold")}
_BAR_HALF_HEIGHT = 0.33
_CHARACTER_WIDTHS = {False: 7.6, True: 8.8}  # in CSS pixels, by whether the text is bold
_MAX_LABEL_SHARE = 0.33  # of the figure's width
_MAX_STACKED_COUNT = 6
_LINE_HEIGHT = 18
_MIN_LOG_FACTOR = 1e-6  # anything less is a tie
_WEAK_LOG_FACTOR = math.log(3)


class Options(Spec):
    @property
    def allows_point_hypothesis(self) -> bool:
        return True


class Evidence(Plot):
    """Bars that split each curve's log evidence into fit and Occam penalty, in a panel for each power."""

    options = Options
    supports_curve_facets = False
    title = "Log evidence: fit and Occam penalty"
    required_results = (EvidenceResult,)
    parts = {
        "fit": "The misfit at the mode.",
        "penalty": "The Occam penalty.",
        "favoured": "The best model's Bayes factor over the next, among those that share data and a power.",
    }

    @functools.cached_property
    def _result(self) -> EvidenceResult:
        return self.analysis.get_result(EvidenceResult)

    @functools.cached_property
    def _limits(self) -> list[AxisLimits]:
        """For each group."""
        limits = []
        for group in self._result.groups:
            terms = [self._result.decompositions[index] for index in group]
            ends = -np.array([end for term in terms for end in (term.fit, term.log_evidence)])
            low, high = ends.min(axis=0).clip(max=0), ends.max(axis=0).clip(min=0)
            length = np.where(high > low, high - low, (high - low).max() or 1)
            limits.append(
                self.compute_limits("x", "", low - 0.02 * length * (low < 0), low + length, max_compression=8)
            )
        return limits

    @functools.cached_property
    def _label_layout(self) -> tuple[float, bool]:
        """The width that every panel reserves for labels, and whether they take two lines to fit it."""
        pairs = itertools.product(self._result.groups, range(len(self.analysis.grid)))
        labels = [label for group, step in pairs for label in self._format_labels(group, step)]

        def estimate_width(join: Callable[[Iterable[int]], int]) -> float:
            return 12 + max(_CHARACTER_WIDTHS[is_bold] * join(map(len, texts)) for texts, is_bold in labels)

        is_stacked = estimate_width(sum) > _MAX_LABEL_SHARE * self.spec.output.size[0]
        is_stacked &= len(self.analysis.fits) <= _MAX_STACKED_COUNT
        return estimate_width(max if is_stacked else sum), is_stacked

    @property
    def _is_standard(self) -> bool:
        return all(series.power == 1 for series in self.analysis.series)

    def _format_value(self, index: int, value: float) -> str:
        """Format a log evidence of series `index`, with one decimal fewer if it has Monte Carlo error."""
        return format_estimate(value, 1 if is_sampled(self.analysis.fits[index].posterior, -1) else 0.1)

    def _format_factor(self, index: int, log_factor: float, step: int) -> str:
        """Return the comparison of series `index` with the next best. Only at γ = 1 is it a Bayes factor."""
        name = "Bayes factor" if self.analysis.fits[index].powers[step] == 1 else "evidence ratio"
        if log_factor < 700:
            factor = float(f"{math.exp(log_factor):.2g}")
            value = format_number(factor, 2, keep_zeros=factor < 10)
        else:
            value = f"$10^{{{log_factor / math.log(10):.0f}}}$"
        return f"{name} {value}{' (weak)' if log_factor < _WEAK_LOG_FACTOR else ''}"

    def _format_labels(self, group: list[int], step: int) -> list[tuple[list[str], bool]]:
        """Return each bar's total and any factor, and whether they are bold."""
        labels = []
        for index, log_factor in zip(group, self._result.compute_log_bayes_factors(group, step), strict=True):
            texts = [self._format_value(index, -self._result.decompositions[index].log_evidence[step])]
            if is_marked := log_factor > _MIN_LOG_FACTOR and self.is_visible("favoured"):
                texts.append(f"◀ {self._format_factor(index, log_factor, step)}")
            labels.append((texts, bool(is_marked and log_factor >= _WEAK_LOG_FACTOR)))
        return labels

    def _format_heading(self, group: list[int], step: int) -> str:
        fit, data_keys = self.analysis.fits[group[0]], list(dict.fromkeys(self._result.data_keys))
        phrases = []
        if len(data_keys) > 1:
            number = data_keys.index(self._result.data_keys[group[0]]) + 1
            phrases.append(f"Data set {number} (n = {fit.get_problem(step).data.size:,})")
        if (power := fit.series.power) is not None and not self._is_standard:
            phrases += [*([] if isinstance(power, float) else [power.name]), f"γ = {fit.format_power(step)}"]
        return ", ".join(phrases)

    def build_panels(self, step: int) -> list[PanelPlan]:
        analysis, groups, panels = self.analysis, self._result.groups, []
        row_count = math.ceil(len(groups) / (2 if len(groups) > 4 else 1))
        padding = max(0, 3.5 - len(analysis.fits)) / len(groups) / 2  # keeps a few bars from being too thick
        for index, (group, limits) in enumerate(zip(groups, self._limits, strict=True)):
            names = tuple(
                (-row, analysis.get_series_name(analysis.series[member], step))
                for row, member in enumerate(group)
            )
            x = self.create_x_axis(
                limits, step, "−log evidence (further left is better)", room=(0, self._label_layout[0])
            )
            y = Axis(0.5 - len(group) - padding, 0.5 + padding, names=names)
            position = GridPosition(index % row_count, index // row_count, height=len(group))
            build_marks = functools.partial(self._build_marks, group, step)
            panels.append(PanelPlan(x, y, build_marks, self._format_heading(group, step), position))
        return panels

    def _build_marks(self, group: list[int], step: int) -> list[Mark]:
        result: list[Mark] = []
        for row, (index, (texts, is_bold)) in enumerate(
            zip(group, self._format_labels(group, step), strict=True)
        ):
            terms, series = self._result.decompositions[index], self.analysis.series[index].id
            misfit, penalty = -terms.fit[step], -terms.penalty[step]
            total, top, bottom = misfit + penalty, _BAR_HALF_HEIGHT - row, -_BAR_HALF_HEIGHT - row
            # Terms of opposite sign would hide each other, so each takes half the bar's height.
            is_opposed = misfit * penalty < 0 and abs(penalty) > 1e-6
            boxes = {
                "fit": (0, misfit, -row if is_opposed else bottom, top),
                "penalty": (misfit, total, bottom, -row if is_opposed else top),
            }
            for part in filter(self.is_visible, boxes):
                style = self.resolve_style(part, _STYLES[part])
                result.append(marks.create_boxes(*boxes[part], style, series=series, layer=part))
            result.append(Line([total, total], [bottom, top], Style("ink", 2), series=series, layer="total"))
            lines, x = texts if self._label_layout[1] else ["  ".join(texts)], max(0, misfit, total)
            for number, text in enumerate(lines):
                offset = 8, _LINE_HEIGHT * ((len(lines) - 1) / 2 - number)
                result.append(Label(x, -row, text, offset=offset, bold=is_bold, series=series, layer="total"))
        return result

    def build_legend(self, step: int) -> list[LegendEntry]:
        misfit = f"Misfit: −{'' if self._is_standard else 'γ '}log f(x | mode)"
        return self.resolve_legend(
            step,
            LegendEntry(misfit, _STYLES["fit"], "area", layer="fit"),
            LegendEntry("Occam penalty", _STYLES["penalty"], "area", layer="penalty"),
        )

    @functools.cached_property
    def _final_log_factors(self) -> np.ndarray:
        log_factors = np.empty(len(self.analysis.fits))
        for group in self._result.groups:
            log_factors[group] = self._result.compute_log_bayes_factors(group, -1)
        return log_factors

    def build_summary(self) -> dict[str, Any]:
        with np.errstate(over="ignore"):
            factors = np.exp(self._final_log_factors)
        return {
            "label": self.get_series_labels(),
            "fit": [terms.fit[-1] for terms in self._result.decompositions],
            "occam_penalty": [terms.penalty[-1] for terms in self._result.decompositions],
            "favoured": (self._final_log_factors > _MIN_LOG_FACTOR).tolist(),
            "bayes_factor": factors.tolist(),
        }

    def build_description(self) -> str:
        sentences = []
        for index, (label, log_factor) in enumerate(
            zip(self.get_series_labels(), self._final_log_factors, strict=True)
        ):
            value = self._format_value(index, self._result.decompositions[index].log_evidence[-1])
            factor = (
                f", {self._format_factor(index, log_factor, -1)} over the next"
                if log_factor > _MIN_LOG_FACTOR
                else ""
            )
            sentences.append(f"{label}: log evidence {value}{to_plain_text(factor)}.")
        return " ".join(sentences)
