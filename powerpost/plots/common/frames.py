"""A plot's steps gathered into frames, with a block of panels for each facet and each step of `[panels]`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from powerpost.errors import create_input_error
from powerpost.plots.common.facets import Facet, build_facets
from powerpost.plots.common.legends import merge_facet_legends, share_legend
from powerpost.plots.common.outcomes import build_outcome_strip
from powerpost.plots.common.panel import PanelPlan, choose_column_count, get_block_shape, tile_panels
from powerpost.plots.common.plot import Plot
from powerpost.scene import LegendEntry, Scene
lazy from powerpost.plots.common.annotations import add_annotations


class _Block(NamedTuple):
    facet: Facet
    step: int
    panels: list[PanelPlan]
    labels: dict[str, str]  # by dimension: each facet in order, then "step"
    legend_differences: list[str]


class PlotScenes:
    """The `SceneSequence` of `plot`."""

    def __init__(self, plot: Plot) -> None:
        self._plot, self._grid = plot, plot.analysis.grid
        for result_type in plot.required_results:
            plot.analysis.get_result(result_type)
        self._facets, shape = build_facets(plot)
        self._has_step_panels = bool(self._grid.panel_axis) and not plot.stacks_panel_steps
        self._shape = (*shape, self._grid.panels) if self._has_step_panels else shape
        self._legends: dict[tuple[LegendEntry, ...], tuple[LegendEntry, ...]] = {}  # frames share equal ones
        self._plans = [self._plan_frame(index) for index in range(self._grid.frames)]
        self._validate_scales(self._plans[-1][1])
        plot.validate_limits_used()
        self.outlines = [self._build_scene(index, include_marks=False) for index in range(len(self))]

    def __len__(self) -> int:
        return len(self._plans)

    def __getitem__(self, index: int, /) -> Scene:
        return self._build_scene(index, include_marks=True)

    def __iter__(self) -> Iterator[Scene]:
        return map(self.__getitem__, range(len(self)))

    def _build_scene(self, index: int, *, include_marks: bool) -> Scene:
        header, plans = self._plans[index]
        return replace(header, panels=tuple(plan.build_panel(include_marks=include_marks) for plan in plans))

    def _validate_scales(self, panels: Sequence[PanelPlan]) -> None:
        """Raise where `[axes]` requests a log scale that no panel has."""
        for direction in ("x", "y"):
            scales = {getattr(panel, direction).scale for panel in panels}
            if self._plot.requests_log(direction) and "log" not in scales:
                message = f"no {direction} axis of this `{self._plot.spec.kind}` figure can be logarithmic"
                remedy = "that needs a positive quantity, in a kind with log axes, so remove this"
                raise create_input_error(f"{message}; {remedy}", "axes", f"{direction}scale")

    def _plan_frame(self, index: int) -> tuple[Scene, list[PanelPlan]]:
        plot, spec = self._plot, self._plot.spec
        steps = range(index * self._grid.panels, (index + 1) * self._grid.panels)
        steps = steps if self._has_step_panels else steps[-1:]
        plots = dict.fromkeys(facet.plot for facet in self._facets)
        legends = {each: share_legend(each, steps) for each in plots}
        blocks = [
            self._plan_block(
                facet, step, differences, is_first=(facet.plot, step) == (next(iter(plots)), steps[0])
            )
            for facet in self._facets
            for step, differences in zip(steps, legends[facet.plot][1], strict=True)
        ]
        title = plot.title
        if spec.title is not None:
            title = plot.analysis.format_template(spec.title, steps[-1], ("title",))
        legend = merge_facet_legends({each: entries for each, (entries, _) in legends.items()})
        legend = self._legends.setdefault(legend, legend)
        return Scene(title, self._format_counter(steps[-1]), legend, ()), self._arrange_blocks(blocks)

    def _format_counter(self, step: int) -> str:
        analysis, template = self._plot.analysis, self._plot.spec.counter
        if template is not None:
            return analysis.format_template(template, step, ("counter",))
        shows_size = self._plot.shows_size and "n" not in self._grid.values
        size = analysis.format_size(step) if shows_size else ""
        return ", ".join(filter(None, [size, analysis.format_step(step, self._grid.frame_axes)]))

    def _plan_block(self, facet: Facet, step: int, differences: list[str], *, is_first: bool) -> _Block:
        analysis = facet.plot.analysis
        panels = facet.plot.build_panels(step)
        if analysis.spec.annotation:
            panels = add_annotations(analysis, panels, step, is_first=is_first)
        panels = facet.select_panels(panels)
        if panels and "outcomes" in facet.plot.parts and (strip := build_outcome_strip(facet.plot, step)):
            panels[0] = replace(panels[0], strip=strip)
        facet_labels = facet.get_labels(step)
        labels = {name: facet_labels[name] for name in self._plot.facets}
        if self._has_step_panels:
            labels["step"] = analysis.format_step(step, [self._grid.panel_axis])
        return _Block(facet, step, panels, labels, differences)

    def _arrange_blocks(self, blocks: list[_Block]) -> list[PanelPlan]:
        spec = self._plot.spec
        if not self._shape or spec.panels is None:
            return blocks[0].panels
        column_count = spec.panels.columns or (1 if self._plot.facets == ["part"] else None)
        is_crossed = len(self._shape) == 2 and spec.panels.columns in (None, self._shape[1])
        if is_crossed:
            column_count = self._shape[1]
        headings = [self._format_heading(block) for block in blocks]
        panels = [block.panels for block in blocks]
        column_count = column_count or choose_column_count(panels, spec.output.size)
        is_table = column_count == 1 and not is_crossed and _has_column_headings(panels)
        headed = []
        for index, block in enumerate(blocks):
            labels, heading, row_heading = dict(block.labels), headings[index], ""
            if is_crossed:
                # A label that holds along a whole row or column is written once.
                (row_name, column_name), (row, column) = labels, divmod(index, self._shape[1])
                neighbors = blocks[row * self._shape[1] : (row + 1) * self._shape[1]]
                if all(each.labels[row_name] == labels[row_name] for each in neighbors):
                    label = labels.pop(row_name)
                    row_heading = label if block is neighbors[-1] and row_name != "parameter" else ""
                neighbors = blocks[column :: self._shape[1]]
                if row and all(each.labels[column_name] == labels[column_name] for each in neighbors):
                    del labels[column_name]
                if row and heading and set(headings[column :: self._shape[1]]) == {heading}:
                    heading = ""
            labels.pop("parameter", None)  # its axis names it
            texts = [*labels.values(), *block.legend_differences] if heading is None else [heading]
            block_panels = block.panels
            if is_table:
                texts, row_heading = [], " · ".join(filter(None, texts))
                block_panels = [replace(each, heading="" if index else each.heading) for each in block_panels]
            headed.append(_add_headings(block_panels, texts, row_heading))
        return tile_panels(headed, spec.output.size, column_count)

    def _format_heading(self, block: _Block) -> str | None:
        table = self._plot.spec.panels
        if table is None or table.heading is None:
            return None
        analysis = block.facet.plot.analysis
        series = block.facet.series or analysis.series[0]
        fields = {"label": self._plot.get_series_label(series, block.step)}
        fields |= {name: text for name, text in block.labels.items() if name in ("part", "parameter")}
        return analysis.format_template(table.heading, block.step, ("panels", "heading"), fields=fields)


def _has_column_headings(blocks: Sequence[Sequence[PanelPlan]]) -> bool:
    """Return whether each block is one row of several panels, with the same headings as the others."""
    (row_count, column_count), headings = get_block_shape(blocks), [each.heading for each in blocks[0]]
    is_repeated = all([each.heading for each in block] == headings for block in blocks)
    return row_count == 1 and column_count > 1 and any(headings) and is_repeated


def _add_headings(panels: Sequence[PanelPlan], texts: Sequence[str], row_heading: str) -> list[PanelPlan]:
    """Put `texts` before the heading of a block's first panel, and `row_heading` beside its last."""
    panels = sorted(panels, key=lambda panel: (panel.position.column, panel.position.row))
    if panels:
        heading = " · ".join(dict.fromkeys(filter(None, [*texts, panels[0].heading])))
        panels[0] = replace(panels[0], heading=heading)
        panels[-1] = replace(panels[-1], row_heading=row_heading or panels[-1].row_heading)
    return panels
