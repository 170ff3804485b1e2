"""The base class of every kind: an analysis shown as panels and a legend, one step at a time."""

from collections.abc import Callable
from typing import Any, ClassVar

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.series import Series
from powerpost.errors import create_input_error
from powerpost.plots.common.axes import AxesMixin
from powerpost.plots.common.description import describe_posteriors, format_level
from powerpost.plots.common.panel import PanelPlan
from powerpost.plots.common.parts import PartsMixin
from powerpost.scene import LegendEntry
from powerpost.spec.schema import Spec
from powerpost.text import to_plain_text
lazy from powerpost.plots.common.annotations import compute_fields, resolve_annotations


class Plot(PartsMixin, AxesMixin):
    """A step is a frame or a panel. A subclass's docstring is its line in docs/spec.md."""

    options: ClassVar[type[Spec]] = Spec
    title: str  # the default
    required_results: ClassVar[tuple[Callable[[Analysis], object], ...]] = ()  # for `analysis.get_result`

    supports_curve_facets: ClassVar[bool] = True
    supports_curve_intervals: ClassVar[bool] = False
    stacks_panel_steps: ClassVar[bool] = False  # the panels of a frame's last step show all its steps
    shows_size = True  # the counter states n
    series_noun = ""  # the legend's name for a curve that has a facet of its own

    def __init__(self, analysis: Analysis, *, parent: Plot | None = None, part: str | None = None) -> None:
        """A facet has the whole figure's plot as its `parent`."""
        self.analysis, self.spec, self.parent, self.part = analysis, analysis.spec, parent, part
        self.computed_limits, self.shared_limits = {}, parent.computed_limits if parent else {}
        self.used_limit_keys = parent.used_limit_keys if parent else set()
        if parent is None:
            self.check_parts(self.spec)
            self.validate_axis_names()
            self._validate_curve_intervals()
        self.validate_spec()

    def _validate_curve_intervals(self) -> None:
        for variant in (series.variant for series in self.analysis.series):
            if variant.overrides.interval and not self.supports_curve_intervals:
                message = f"`{self.spec.kind}` has one sort of interval; set `interval` at the top level"
                raise create_input_error(message, "curve", variant.index or 0, "interval")

    def validate_spec(self) -> None:
        """Raise if this kind cannot draw the analysis."""

    def build_panels(self, step: int) -> list[PanelPlan]:
        raise NotImplementedError

    def build_legend(self, step: int) -> list[LegendEntry]:
        get_label = self.analysis.get_series_label
        return [
            LegendEntry(get_label(series, step), series.style, series=series.id, layer="posterior")
            for series in self.analysis.series
        ]

    def build_summary(self) -> dict[str, Any]:
        """Return the numbers plotted at the last step."""
        return {}

    def build_annotation_summary(self) -> list[dict[str, list[float]]]:
        """Return each annotation's fields at the last step, with a number for each series."""
        step = len(self.analysis.grid) - 1
        annotations = resolve_annotations(self.analysis, self.build_panels(step))
        return [compute_fields(self.analysis, annotation, step) for annotation in annotations]

    def build_description(self) -> str:
        """Return alt text for the last step."""
        return describe_posteriors(self.analysis)

    def get_series_label(self, series: Series, step: int) -> str:
        """Return the text that names `series` in a facet's heading."""
        return self.analysis.get_series_label(series, step)

    def get_series_labels(self) -> list[str]:
        """Return each series' label at the last step, as plain text."""
        return [to_plain_text(self.analysis.get_series_label(series, -1)) for series in self.analysis.series]

    @property
    def interval_name(self) -> str:
        """The level and sort of `SeriesFit.get_intervals`."""
        sorts = {fit.spec.interval for fit in (self.parent or self).analysis.fits}
        if len(sorts) > 1:  # one legend entry serves every curve and facet
            return f"{self.percent} interval"
        return f"{self.percent} {'HDI' if 'hdi' in sorts else 'central interval'}"

    @property
    def band_names(self) -> dict[str, str]:
        """The legend's text for the 50% interval and the credible interval, by part."""
        return {"quartiles": self.interval_name.replace(self.percent, "50%"), "interval": self.interval_name}

    @property
    def percent(self) -> str:
        return format_level(self.spec.level)
