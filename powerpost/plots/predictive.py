import functools
from dataclasses import replace
from typing import Any

from powerpost.analysis.results.covariate_slices import RegressionOptions
from powerpost.analysis.results.predictive import PredictiveResult
from powerpost.analysis.results.regression import Regression
from powerpost.plots.common import outcomes
from powerpost.plots.common.panel import PanelPlan, tile_panels
from powerpost.plots.common.plot import Plot
from powerpost.scene import LegendEntry
lazy from powerpost.plots.common.observations import HistogramPanel
lazy from powerpost.plots.common.regression import RegressionPanel

type PredictivePanel = HistogramPanel | RegressionPanel


def create_predictive_panels(plot: Plot, *, is_primary: bool = True) -> list[PredictivePanel]:
    """Create one predictive panel per dataset in `plot`."""
    return [
        RegressionPanel(plot, prediction, is_primary=is_primary)
        if isinstance(prediction, Regression)
        else HistogramPanel(plot, prediction, is_primary=is_primary)
        for prediction in plot.analysis.get_result(PredictiveResult).predictions
    ]


def merge_legends(panels: list[PredictivePanel], step: int) -> list[LegendEntry]:
    """Return the entries of `panels`, with each part once."""
    entries = (entry for panel in panels for entry in panel.build_legend(step))
    return list({entry if entry.series else entry.layer: entry for entry in entries}.values())


class Options(RegressionOptions):
    @property
    def allows_point_hypothesis(self) -> bool:
        return True


class Predictive(Plot):
    """The data against each posterior predictive and the true process; for a regression, the fitted lines."""

    options = Options
    required_results = (PredictiveResult,)
    parts = {
        "data": "The histogram, or a regression's points (a sample of about 1,500 where there are more).",
        "truth": "The true process, for simulated data.",
        "interval": "A regression's credible band for the line. On for up to seven groups.",
        "noise": "A regression's band for new data. On for one line.",
        "lines": "A regression's sampled lines. On for one line, or if `lines` is set.",
        "newest": "A ring around a regression's newest point. On where n varies, up to 150 points.",
        **outcomes.PARTS,
    }

    def validate_spec(self) -> None:
        self._has_data = any(problem.data.size for problem in self.analysis.problems)
        self._is_regression = any(problem.model.covariates for problem in self.analysis.problems)
        self.series_noun = "Median line" if self._is_regression else "Predictive"
        self.title = "The data against the posterior predictive" if self._has_data else "The prior predictive"

    @functools.cached_property
    def _panels(self) -> list[PredictivePanel]:
        return create_predictive_panels(self)

    def build_panels(self, step: int) -> list[PanelPlan]:
        blocks = []
        for panel in self._panels:
            names = {self.analysis.get_series_name(fit.series, step) for fit in panel.fits}
            name = names.pop() if len(self._panels) > len(names) == 1 else ""
            blocks += [
                [replace(plan, heading=" · ".join(filter(None, [name, plan.heading])))]
                for plan in panel.plan_panels(step)
            ]
        return tile_panels(blocks, self.spec.output.size)

    def build_legend(self, step: int) -> list[LegendEntry]:
        styles = {fit.series.id: panel.get_series_style(fit) for panel in self._panels for fit in panel.fits}
        entries = [replace(entry, style=styles[entry.series]) for entry in super().build_legend(step)]
        parts = merge_legends(self._panels, step)
        (first, *others) = self.analysis.series
        if not others and first.power == 1 and not first.name:
            entries = [replace(entries[0], text=self.series_noun)]
            if any(entry.series for entry in parts):  # each group has its own entry
                entries = []
        return [*entries, *parts]

    def build_description(self) -> str:
        if not self._has_data:
            subject = "The lines that the prior allows" if self._is_regression else "The prior predictive"
        elif self._is_regression:
            subject = "Points with a fitted line"
        else:
            subject = "A histogram with the posterior predictive"
        return f"{subject}. {super().build_description()}"

    def build_summary(self) -> dict[str, Any]:
        return {"panels": [panel.build_summary() for panel in self._panels]}
