"""A figure's title, caption and alt text, for pages."""

import json

from powerpost.analysis.analysis import Analysis
from powerpost.metadata import FigureMetadata
from powerpost.pipeline.frame_tables import count_table_rows, tabulate_frames
from powerpost.pipeline.rendering import get_formats, get_timing
from powerpost.pipeline.summary import Summary
from powerpost.plots.common.plot import Plot
from powerpost.text import to_plain_text

_MAX_FRAME_TABLE_ROWS = 1000  # about 80 kB of the gallery's page


def describe_figure(plot: Plot, drawn_title: str, summary: Summary) -> FigureMetadata:
    analysis, spec, grid = plot.analysis, plot.spec, plot.analysis.grid
    title, last_step, timing = drawn_title or plot.title, len(grid) - 1, get_timing(analysis)
    frame_labels = [
        to_plain_text(analysis.format_step(step, grid.frame_axes))
        for step in (range(0, len(grid), grid.panels) if spec.animate else ())
    ]
    if spec.alt:
        alt = analysis.format_template(spec.alt, last_step, ("alt",))
    else:
        alt = title if title[-1] in "?!" else f"{title.rstrip('.')}."
        if frame_labels:
            alt += f" Animation from {frame_labels[0]} to {frame_labels[-1]}. At the end:"
        if grid.panel_axis:
            first, last = (analysis.format_step(step, [grid.panel_axis]) for step in (0, last_step))
            alt += f" Panels from {first} to {last}. In the last:"
        alt += f" {plot.build_description()}"
    return FigureMetadata(
        title=title,
        caption=analysis.format_template(spec.caption, last_step, ("caption",)),
        alt=to_plain_text(alt),
        size=list(map(round, spec.output.size)),
        themes=list(dict.fromkeys(spec.output.themes)),
        steps=frame_labels,
        fps=timing.fps,
        seconds=timing.seconds,
        loop=timing.loop,
        summary=summary,
        frame_numbers=_encode_frame_numbers(analysis),
        slider_count=len(grid.frame_axes),
        formats=get_formats(spec),
    )


def _encode_frame_numbers(analysis: Analysis) -> str:
    if not analysis.spec.animate or count_table_rows(analysis) > _MAX_FRAME_TABLE_ROWS:
        return ""
    return json.dumps(tabulate_frames(analysis), ensure_ascii=False, separators=(",", ":"))
