"""The `coarsening` kind."""

import functools
from typing import Any

import numpy as np

from powerpost.analysis.results.coarsening import CoarseningSpec, NullPath, NullProbabilities
from powerpost.analysis.series import Series
from powerpost.plots.common.axis_limits import AxisLimits, compute_axis_limits
from powerpost.plots.common.panel import PanelPlan, tile_panels
from powerpost.plots.common.plot import Plot
from powerpost.scene import LegendEntry, Line, Mark, Points, Style
from powerpost.text import format_number, format_symbol, to_plain_text

_STYLES = {"standard": Style("ink"), "tempered": Style("red"), "exact": Style("blue", 6)}
_MIN_LOG_PROBABILITY = 1e-12


class Coarsening(Plot):
    """The probability of a point null against n: standard, tempered and exact coarsened."""

    options = CoarseningSpec
    spec: CoarseningSpec
    title = "Probability of the null hypothesis"
    shows_size = False
    required_results = (NullProbabilities,)
    parts = {
        "standard": "The standard posterior probability.",
        "tempered": "With the power α/(α+n).",
        "exact": "The exact coarsened posterior, for a Bernoulli likelihood.",
    }

    def validate_spec(self) -> None:
        self._result = self.analysis.get_result(NullProbabilities)

    def _get_paths(self, step: int) -> dict[Series, NullPath]:
        """Return a path for each problem, under its first series."""
        result, fits = self._result, self.analysis.fits
        first_fits = {fit.series.problem: fit for fit in reversed(fits)}
        return {
            fit.series: result.get_path(fit.get_problem(step)) for fit in fits if fit in first_fits.values()
        }

    @functools.cached_property
    def _y_limits(self) -> AxisLimits:
        if not self.requests_log("y"):
            return self.compute_limits("y", "probability", -0.02, 1.02)
        paths = [path for step in range(len(self.analysis.grid)) for path in self._get_paths(step).values()]
        lowest = min(values.min() for path in paths for values in path.probabilities.values())
        return self.compute_limits(
            "y", "probability", max(lowest / 2, _MIN_LOG_PROBABILITY), 1.5, is_log=True
        )

    def build_panels(self, step: int) -> list[PanelPlan]:
        null = ", ".join(
            f"{format_symbol(name)} = {format_number(value, 6)}" for name, value in self.spec.null.items()
        )
        y, blocks = self.create_y_axis(self._y_limits, step, f"Probability that {null}"), []
        for series, path in self._get_paths(step).items():
            request = self.get_limits_request("x", "n")
            limits = compute_axis_limits(1, max(path.sizes[-1], 2), request, self.analysis.grid)
            scale = self.spec.axes.xscale or "log" if limits.low[0] > 0 else "linear"
            x = self.create_x_axis(limits, step, "Observations, $n$", scale=scale)
            build_marks = functools.partial(self._build_marks, series, path, step)
            heading = "" if self.parent else self.analysis.get_series_name(series, step)
            blocks.append([PanelPlan(x, y, build_marks, heading, x_variable="n")])
        return tile_panels(blocks, self.spec.output.size)

    def _build_marks(self, series: Series, path: NullPath, step: int) -> list[Mark]:
        step_sizes = self.analysis.grid.values.get("n")
        x = path.sizes if step_sizes is None else np.clip(step_sizes[step], 1, path.sizes)
        path_marks: list[Mark] = []
        for part in filter(self.is_visible, path.probabilities):
            y = np.interp(np.log(x), np.log(path.sizes), path.probabilities[part]).clip(min=1e-300)
            style = self.resolve_style(part, _STYLES[part])
            if part == "exact":  # a line would all but hide the tempered one
                path_marks.append(Points(x[::-2], y[::-2], style, series=series.id, layer=part))
            else:
                path_marks.append(Line(x, y, style, series=series.id, layer=part))
        return path_marks

    def build_legend(self, step: int) -> list[LegendEntry]:
        labels = {
            "standard": "Standard",
            "tempered": f"Tempered, γ = α/(α+n), α = {format_number(self.spec.alpha, 6)}",
            "exact": "Exact coarsened",
        }
        parts = dict.fromkeys(part for path in self._get_paths(step).values() for part in path.probabilities)
        entries = (
            LegendEntry(labels[part], _STYLES[part], "dot" if part == "exact" else "line", layer=part)
            for part in parts
        )
        return self.resolve_legend(step, *entries)

    def _get_final_values(self, path: NullPath) -> dict[str, Any]:
        step_sizes = self.analysis.grid.values.get("n")
        index = -1 if step_sizes is None else np.abs(path.sizes - step_sizes[-1]).argmin()
        values = {part: probabilities[index] for part, probabilities in path.probabilities.items()}
        return {"n": int(path.sizes[index]), **dict.fromkeys(_STYLES), **values}

    def build_summary(self) -> dict[str, Any]:
        panels = [self._get_final_values(path) for path in self._get_paths(-1).values()]
        return panels[0] | ({"panels": panels} if len(panels) > 1 else {})

    def build_description(self) -> str:
        sentences = []
        for series, path in self._get_paths(-1).items():
            name, values = self.analysis.get_series_name(series, -1), self._get_final_values(path)
            standard, tempered = (
                format_number(values[part], 2, keep_zeros=True) for part in ("standard", "tempered")
            )
            sentences.append(
                f"{f'{name}: at' if name else 'At'} n = {values['n']:,} the null has probability "
                f"{standard} by the standard posterior and {tempered} when tempered."
            )
        return to_plain_text(" ".join(sentences))
