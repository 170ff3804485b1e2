"""The `posterior` kind."""

import functools
from dataclasses import replace

from powerpost.analysis.results.priors import Priors
from powerpost.plots.common.densities import PARTS, DensityPanel
from powerpost.plots.common.panel import PanelPlan, tile_panels
from powerpost.plots.common.plot import Plot
from powerpost.scene import LegendEntry


class Posterior(Plot):
    """The prior and a posterior for each curve, with a panel for each parameter or derived quantity."""

    title = "Posterior density"
    series_noun = "Posterior"
    supports_curve_intervals = True
    parts = PARTS
    facet_parts = {
        "prior": ("prior",),
        "likelihood": ("likelihood", "data", "outcomes"),
        "posterior": ("posterior", "interval", "bounds", "mode", "median", "mean", "trail", "laplace"),
    }
    required_results = (Priors,)

    @functools.cached_property
    def _panels(self) -> list[DensityPanel]:
        return [DensityPanel(self, variable) for variable in self.analysis.variables]

    def build_panels(self, step: int) -> list[PanelPlan]:
        blocks = [[panel.plan_panel(step)] for panel in self._panels]
        return tile_panels(blocks, self.spec.output.size, len(blocks) if len(blocks) <= 2 else None)

    def build_legend(self, step: int) -> list[LegendEntry]:
        series_entries = [
            replace(entry, style=self.resolve_style("posterior", entry.style))
            for entry in super().build_legend(step)
            if self.is_visible("posterior")
        ]
        if len(series_entries) == 1:
            text = self.resolve_label("posterior", series_entries[0].text, step)
            series_entries = [replace(series_entries[0], text=text)]
        others = dict.fromkeys(entry for panel in self._panels for entry in panel.build_legend(step))
        return [*series_entries, *others]
