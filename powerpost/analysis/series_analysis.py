"""The view of one series that a facet draws."""

import functools
from dataclasses import dataclass, replace

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.placeholders import Fields
from powerpost.analysis.series import Series, apply_style_keys
from powerpost.errors import Key
from powerpost.scene import Style


@dataclass(frozen=True, eq=False)
class SeriesAnalysis(Analysis):
    """Reuses the fit of `parent`, and keeps its numbering of curves in templates."""

    parent: Analysis
    index: int  # of the series in `parent`

    @classmethod
    def from_series(cls, parent: Analysis, series: Series) -> SeriesAnalysis:
        """Give `series` the default style with its own keys, since its heading already identifies it."""
        restyled = replace(series, style=apply_style_keys(Style("ink"), series.variant.overrides))
        return cls(parent.spec, [restyled], parent.grid, parent, parent.series.index(series))

    @functools.cached_property
    def fits(self) -> list[SeriesFit]:
        return [replace(self.parent.fits[self.index], series=self.series[0])]

    def format_template(
        self, template: str, step: int, key: Key, series_index: int = 0, fields: Fields | None = None
    ) -> str:
        return self.parent.format_template(template, step, key, self.index, fields)

    def get_series_phrases(self, series: Series, step: int) -> list[str]:
        return self.parent.get_series_phrases(self.parent.series[self.index], step)
