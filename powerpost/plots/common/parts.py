"""Visibility, style and label of the parts that `[show]` can name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.series import Series, apply_style_keys
from powerpost.errors import Diagnostic, PowerpostError, format_suggestion
from powerpost.scene import LegendEntry, Style
from powerpost.spec.schema import Spec


class PartsMixin:
    """Applies `[show]` to a plot's defaults."""

    parts: ClassVar[Mapping[str, str]] = {}  # part name: its line of help
    analysis: Analysis
    spec: Spec
    # For each value of `facet = "part"`, the parts that only it shows.
    facet_parts: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    part: str | None = None  # the facet that this plot draws

    @property
    def facets(self) -> Sequence[str]:
        return self.spec.panels.facet if self.spec.panels else []

    @classmethod
    def check_parts(cls, spec: Spec) -> None:
        """Raise for each name in `spec.show` that is not in `parts`."""
        if unknown := [name for name in spec.show if name not in cls.parts]:
            raise PowerpostError(
                Diagnostic(
                    f"`{spec.kind}` has no such part; {format_suggestion(name, cls.parts)}",
                    key=("show", name),
                )
                for name in unknown
            )

    @property
    def drawn_curves(self) -> list[Series]:
        return self.analysis.series

    def is_visible(self, part: str, default: bool = True) -> bool:
        if self.part and any(part in parts for name, parts in self.facet_parts.items() if name != self.part):
            return False
        if part in self.spec.show:
            return self.spec.show[part].visible
        return default or self.is_requested(part)

    def is_requested(self, part: str) -> bool:
        """Return whether the spec names `part`, or gives it a facet."""
        return part in self.spec.show or ("part" in self.facets and part in self.facet_parts)

    def resolve_style(self, part: str, style: Style) -> Style:
        """Return `style` with the overrides under `show.<part>`."""
        return apply_style_keys(style, self.spec.show[part]) if part in self.spec.show else style

    def resolve_label(self, part: str, default: str, step: int, series: Series | None = None) -> str:
        """Return `show.<part>.label` formatted for `series` at `step`, or `default`."""
        if part not in self.spec.show or (label := self.spec.show[part].label) is None:
            return default
        index = self.analysis.series.index(series) if series else 0
        return self.analysis.format_template(label, step, ("show", part, "label"), index)

    def resolve_legend(self, step: int, *entries: LegendEntry) -> list[LegendEntry]:
        """Return the `entries` whose layer is not hidden, with the label and style under `show.<layer>`."""
        return [
            replace(
                each,
                text=self.resolve_label(each.layer, each.text, step),
                style=self.resolve_style(each.layer, each.style),
            )
            for each in entries
            if self.is_visible(each.layer)
        ]

    def get_fill_style(self, style: Style | None = None, opacity: float = 0.13) -> Style:
        """Return the fill under a curve of `style`, or the legend's swatch if `style` is None."""
        first, *others = self.drawn_curves
        if others and style is None:
            return Style("muted", opacity=min(1.7 * opacity, 0.4))
        color = (style or first.style).color
        return Style("blue" if color == "ink" and not others else color, opacity=opacity)
