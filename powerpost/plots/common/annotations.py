"""The lines, regions and labelled points under `[[annotation]]`, for every kind."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.results.annotations import Position, compute_field, get_field_names
from powerpost.analysis.series import apply_style_keys
from powerpost.analysis.series_analysis import SeriesAnalysis
from powerpost.analysis.variables import normalize_variable_name
from powerpost.errors import create_input_error, format_suggestion
from powerpost.plots.common.marks import create_area_under, create_edge_note
from powerpost.plots.common.panel import PanelPlan
from powerpost.scene import Callout, Line, Mark, Points, Rule, Span, Style
from powerpost.spec.figure_tables import AnnotationTable
from powerpost.text import format_number

_LINE_STYLE = Style("purple", 1.6)
_REGION_STYLE = Style("gold", opacity=0.2)
_POINT_STYLE = Style("ink", 7)


@dataclass(frozen=True)
class Annotation:
    index: int
    table: AnnotationTable
    variable: str  # what its axis shows; empty for an axis such as a density's
    first_panel: PanelPlan  # the first that shows it

    @property
    def layer(self) -> str:
        return f"annotation-{self.index + 1}"

    @property
    def position(self) -> Position | None:
        """The line's or region's position. A point has none."""
        x, y = self.table.x, self.table.y
        return x if y is None else y if x is None else None

    def find_direction(self, panel: PanelPlan) -> str | None:
        """Return the axis of `panel` along which the annotation lies, or None if it is not in `panel`."""
        variables = {"x": panel.x_variable, "y": panel.y_variable}
        if self.variable and self.position is not None:
            return next((direction for direction, name in variables.items() if name == self.variable), None)
        is_same = panel.position == self.first_panel.position
        return ("y" if self.table.x is None else "x") if is_same else None


def resolve_annotations(analysis: Analysis, panels: Sequence[PanelPlan]) -> list[Annotation]:
    """Find the variable that each annotation refers to, among one step's `panels`."""
    annotations = []
    for index, table in enumerate(analysis.spec.annotation):
        if table.parameter is None:
            panel = panels[0]
            variable = panel.y_variable if table.x is None else panel.x_variable
        else:
            variable = normalize_variable_name(table.parameter)
            shown = {
                name: each for each in panels[::-1] for name in (each.x_variable, each.y_variable) if name
            }
            if variable not in shown:
                message = f"no axis shows `{table.parameter[:60]}`; {format_suggestion(variable, shown)}"
                raise create_input_error(message, "annotation", index, "parameter")
            panel = shown[variable]
        if table.under_curve and (panel.y_variable or panel.y.names or not panel.x_variable):
            message = f"this `{analysis.spec.kind}` panel has no density on its y axis; remove this"
            raise create_input_error(message, "annotation", index, "under_curve")
        annotations.append(Annotation(index, table, variable, panel))
    return annotations


def compute_fields(
    analysis: Analysis, annotation: Annotation, step: int, *, only_quoted: bool = False
) -> dict[str, list[float]]:
    """Return each field's value for each series. Only a line or region on a variable's axis has fields."""
    position, variable = annotation.position, annotation.variable
    if position is None or not any(fit.has_variable(variable) for fit in analysis.fits):
        return {}
    return {
        field: [
            math.nan
            if only_quoted and field not in annotation.table.label
            else float(analysis.get_result(compute_field, fit, variable, position, field)[step])
            for fit in analysis.fits
        ]
        for field in get_field_names(position)
    }


def format_annotation_label(analysis: Analysis, annotation: Annotation, step: int) -> str:
    whole = analysis.parent if isinstance(analysis, SeriesAnalysis) else analysis
    fields = compute_fields(whole, annotation, step, only_quoted=True)
    key = ("annotation", annotation.index, "label")
    return analysis.format_template(annotation.table.label, step, key, fields=fields)


def add_annotations(
    analysis: Analysis, panels: Sequence[PanelPlan], step: int, *, is_first: bool
) -> list[PanelPlan]:
    """Return one step's `panels` with their annotations. Unless `is_first`, constant labels are left out."""
    annotations = resolve_annotations(analysis, panels)
    labels = [
        format_annotation_label(analysis, each, step) if is_first or "{" in each.table.label else ""
        for each in annotations
    ]

    def annotate_panel(panel: PanelPlan) -> PanelPlan:
        added = [
            mark
            for annotation, label in zip(annotations, labels, strict=True)
            for mark in _build_marks(annotation, panel, label if panel is annotation.first_panel else "")
        ]
        behind = [mark for mark in added if isinstance(mark, Span | Rule)]
        in_front = [mark for mark in added if not isinstance(mark, Span | Rule)]
        shaded = [each for each in annotations if each.table.under_curve and panel is each.first_panel]

        def build_marks() -> list[Mark]:
            own = panel.build_marks()
            areas = [area for annotation in shaded for area in _shade_densities(annotation, own)]
            return [*behind, *areas, *own, *in_front]

        return replace(panel, build_marks=build_marks)

    return [annotate_panel(panel) for panel in panels]


def _shade_densities(annotation: Annotation, marks: Sequence[Mark]) -> list[Mark]:
    """Return the area under each posterior density among `marks`, within the annotation's region."""
    region = annotation.table.x
    assert isinstance(region, tuple)
    style, layer = apply_style_keys(replace(_REGION_STYLE, opacity=0.3), annotation.table), annotation.layer
    return [
        create_area_under(mark.x, mark.y, *region, style, series=mark.series, layer=layer)
        for mark in marks
        if isinstance(mark, Line) and mark.layer == "posterior"
    ]


def _build_marks(annotation: Annotation, panel: PanelPlan, label: str) -> list[Mark]:
    if (direction := annotation.find_direction(panel)) is None:
        return []
    table, position, is_vertical = annotation.table, annotation.position, direction == "x"
    ids: dict[str, Any] = {"layer": annotation.layer}
    marks: list[Mark]
    if isinstance(position, tuple):
        style, ranges = apply_style_keys(_REGION_STYLE, table), {direction: position}
        marks = [
            Span(
                *position,
                replace(style, opacity=0) if table.under_curve else style,
                label,
                is_vertical,
                **ids,
            )
        ]
    elif position is not None:
        style, ranges = apply_style_keys(_LINE_STYLE, table), {direction: (position, position)}
        marks = [Rule(position, style, label, is_vertical, **ids)]
    else:
        assert isinstance(table.x, float) and isinstance(table.y, float)
        style, ranges = apply_style_keys(_POINT_STYLE, table), {"x": (table.x,) * 2, "y": (table.y,) * 2}
        marks = [Points([table.x], [table.y], style, **ids)]
        marks += [Callout(table.x, table.y, label, style.color, **ids)] if label else []
    for direction, (low, high) in ranges.items():
        axis = panel.x if direction == "x" else panel.y
        if high < axis.low or axis.high < low:
            where = " to ".join(dict.fromkeys(format_number(end, 6) for end in (low, high)))
            text = f"{label} (at {where})" if label else where
            return [create_edge_note(text, low > axis.high, style.color, is_vertical=direction == "y", **ids)]
    return marks
