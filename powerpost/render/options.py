"""The inputs of rendering other than the scenes. This module loads no drawing library."""

from dataclasses import dataclass

from powerpost.themes import DEFAULT_THEME

CREATOR = "powerpost"  # written into the metadata of each file


@dataclass(frozen=True)
class Timing:
    frames: int = 1
    fps: float = 1
    hold: float = 0  # extra seconds on the last frame
    loop: bool = False

    @property
    def seconds(self) -> float:
        return self.frames / self.fps + self.hold


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
    width: float = 800  # CSS pixels
    height: float = 450
    scale: float = 2  # device pixels per CSS pixel
    timing: Timing = Timing()
    themes: tuple[str, ...] = (DEFAULT_THEME,)  # decide which of them `background` applies to
    fonts: tuple[str, ...] = ()  # file paths and installed families, in fallback order
    math_font: str = "dejavusans"
    font_size: float | None = None  # of the legend and axis labels, in CSS pixels; None fits the figure
    shares_tick_labels: bool = True  # if not, each of a stack of panels repeats the x tick labels and label
    background: str | None = None  # a color or "transparent"; None is the theme's
