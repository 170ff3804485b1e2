"""From one spec to its numbers and files: spec → analysis → plot → scenes → renderer."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

lazy from matplotlib.figure import Figure

from powerpost.analysis.analysis import Analysis
from powerpost.errors import PowerpostError
from powerpost.metadata import FigureMetadata
from powerpost.pipeline.description import describe_figure
from powerpost.pipeline.rendering import check_user_text, create_renderer, get_formats
from powerpost.pipeline.summary import Summary, build_summary, format_data_notes, format_limit_notes
from powerpost.plots import get_plot_class
from powerpost.plots.common.frames import PlotScenes
from powerpost.spec.chain import RawTable
from powerpost.spec.load import SpecSource
from powerpost.themes import format_output_name
lazy from powerpost.pipeline.error_collection import collect_all_errors
lazy from powerpost.pipeline.interactive import build_html
lazy from powerpost.render.renderer import FigureRenderer


class Pipeline:
    """Every method raises `PowerpostError` for invalid input, with its file and line."""

    def __init__(self, origin: Path | RawTable) -> None:
        self._source = SpecSource(origin)
        self.inputs = self._source.inputs
        try:
            self.spec, variants = self._source.validate_spec(lambda name: get_plot_class(name).options)
            with self._source.locate_errors():
                self.analysis = Analysis.from_spec(self.spec, variants, self.inputs)
                self.plot = get_plot_class(self.spec.kind)(self.analysis)
        except PowerpostError as error:
            raise collect_all_errors(error, self._source) from None

    @functools.cached_property
    def scenes(self) -> PlotScenes:
        return PlotScenes(self.plot)

    @functools.cached_property
    def renderer(self) -> FigureRenderer:
        return create_renderer(self.analysis, self.scenes, self.inputs)

    def build_summary(self) -> Summary:
        """Summarise the last step, without fitting the others unless they are fitted already."""
        with self._source.locate_errors():
            plot = self.plot
            if "scenes" not in vars(self) and self.spec.powers_are_curves and len(self.analysis.grid) > 1:
                plot = type(plot)(replace(self.analysis, grid=self.analysis.grid.select_last_step()))
            return build_summary(plot)

    def check_figure(self) -> list[str]:
        """Do everything short of drawing, and return notes on the data and on omitted values."""
        with self._source.locate_errors():
            check_user_text(self.analysis, self.renderer)
            self.renderer.layout  # noqa: B018
            self.get_metadata()
        return format_data_notes(self.analysis) + format_limit_notes(self.analysis)

    def write_outputs(self, directory: Path, stem: str, extra_formats: frozenset[str]) -> list[str]:
        """Write the spec's formats and `extra_formats` in each of its themes, and return notes."""
        self.check_figure()
        notes = format_data_notes(self.analysis, only_skipped=True) + format_limit_notes(self.analysis)
        formats = {*get_formats(self.spec), *extra_formats}
        for theme in dict.fromkeys(self.spec.output.themes):
            paths = {format: directory / format_output_name(stem, format, theme) for format in formats}
            notes += self.write_files(paths, theme)
            formats.discard("html")  # one file has every theme
        return notes

    def write_files(self, paths: Mapping[str, Path], theme: str) -> list[str]:
        """Write each format to its path in `paths`, and return notes."""
        with self._source.locate_errors():
            check_user_text(self.analysis, self.renderer)
            if "html" in paths:
                document = build_html(self.plot, self.renderer, self.get_metadata())
                paths["html"].write_text(document, encoding="utf-8", newline="\n")
            return self.renderer.write_files({key: paths[key] for key in paths if key != "html"}, theme)

    def create_figure(self, index: int, theme: str) -> Figure:
        with self._source.locate_errors():
            check_user_text(self.analysis, self.renderer)
            return self.renderer.create_figure(index, theme)

    def get_metadata(self) -> FigureMetadata:
        return self._metadata

    @functools.cached_property
    def _metadata(self) -> FigureMetadata:
        with self._source.locate_errors():
            return describe_figure(self.plot, self.scenes.outlines[-1].title, self.build_summary())
