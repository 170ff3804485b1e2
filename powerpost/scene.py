"""The contents of a frame in data coordinates: no statistics and no pixels.

A color is a theme role ("ink", "red", …), a position on the theme's ramp ("ramp:0.4"), or "#rrggbb".
Widths and offsets are in CSS pixels. Text may contain $maths$.

The labels of `Rule`, `Span`, `Callout` and `EdgeNote` are placed by the renderer, clear of lines, points and
other text. Each keeps one offset from its anchor throughout an animation. Between frames it is identified by
its type, `series`, `layer` and order among such marks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

type Values = Any  # an array or a list of numbers, shape [point]
type Dash = Literal["solid", "dashed", "dotted", "dashdot", "longdash", "dashdotdot"]


@dataclass(frozen=True)
class Style:
    color: str
    width: float = 2.4
    dash: Dash = "solid"
    opacity: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Identified:
    """The identity of a mark or a legend entry, independent of its text and draw order."""

    series: str = ""  # the id of the curve that it belongs to, if any
    layer: str = ""  # "posterior", or the name of a part under `[show]`


@dataclass(frozen=True)
class Line(Identified):
    """A polyline. NaN separates its segments."""

    x: Values
    y: Values
    style: Style


@dataclass(frozen=True)
class Area(Identified):
    """A filled polygon. NaN separates its rings."""

    x: Values
    y: Values
    style: Style


@dataclass(frozen=True)
class Points(Identified):
    """Circular markers of diameter `style.width`."""

    x: Values
    y: Values
    style: Style
    hollow: bool = False  # rings instead of discs


@dataclass(frozen=True)
class Rule(Identified):
    """A line across the whole panel, at x = `at` if vertical and at y = `at` otherwise."""

    at: float
    style: Style
    label: str = ""
    vertical: bool = True


@dataclass(frozen=True)
class Span(Identified):
    """A filled band across the whole panel, between two x values if vertical. Either may be infinite."""

    low: float
    high: float
    style: Style  # of the fill; the label has its color at full opacity
    label: str = ""
    vertical: bool = True


@dataclass(frozen=True)
class Rug(Identified):
    """A tick on the x axis for each value."""

    x: Values
    style: Style


@dataclass(frozen=True)
class Bracket(Identified):
    """A labelled interval, drawn just above or below the height `y`."""

    left: float
    right: float
    y: float
    label: str
    style: Style
    above: bool


@dataclass(frozen=True)
class Label(Identified):
    """Text at a given position. It moves only to stay inside the panel and off other text."""

    x: float
    y: float
    text: str
    color: str = "ink"
    align: Literal["left", "center", "right"] = "left"
    offset: tuple[float, float] = (0, 0)  # right and up, to the text's vertical center
    bold: bool = False


@dataclass(frozen=True)
class Callout(Identified):
    """Text near the point (x, y), with an optional arrow to it. It is omitted while the point is off-axis."""

    x: float
    y: float
    text: str
    color: str = "ink"
    arrow: bool = True
    bold: bool = False


@dataclass(frozen=True)
class EdgeNote(Identified):
    """Text against one side of the panel, such as a count of the points beyond that side."""

    text: str
    side: Literal["left", "right", "top", "bottom"]
    color: str = "muted"
    position: float = 0.0  # preferred fraction of the way along the side, from its low end


type Mark = Line | Area | Points | Rule | Span | Rug | Bracket | Label | Callout | EdgeNote


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    label: str = ""
    scale: Literal["linear", "log", "whole"] = "linear"  # "whole" has only integer ticks
    names: tuple[tuple[float, str], ...] | None = None  # categorical ticks; long ones wrap
    visible: bool = True
    room: tuple[float, float] = (0, 0)  # padding past each end, for labels


@dataclass(frozen=True)
class GridPosition:
    """A panel's cell in the grid, and the relative size of its column and row. Cells may stay empty."""

    row: int = 0
    column: int = 0
    rows: int = 1
    width: float = 1.0
    height: float = 1.0


@dataclass(frozen=True)
class OutcomeStrip(Identified):
    """A row of observed outcomes above a panel, oldest first. If they overflow, the oldest are elided."""

    outcomes: tuple[tuple[str, str], ...]  # (text, color); the last 200 are enough
    summary: str = ""  # the running count, at the right end
    omitted_count: int = 0  # outcomes that precede `outcomes`


@dataclass(frozen=True)
class Panel:
    """An axis equal to that of the panel below (x) or to the left (y) shares its tick labels."""

    x: Axis
    y: Axis
    marks: tuple[Mark, ...]
    heading: str = ""
    position: GridPosition = GridPosition()
    equal_aspect: bool = False  # one data unit has the same length on both axes
    strip: OutcomeStrip | None = None
    row_heading: str = ""  # rotated text to the right of the panel, for the rows of a facet grid


@dataclass(frozen=True)
class LegendEntry(Identified):
    text: str
    style: Style
    symbol: Literal["line", "area", "dot", "ring", "tick"] = "line"


@dataclass(frozen=True)
class Scene:
    """One frame. The frames of an animation have the same panels and legend entries, with any text."""

    title: str
    counter: str
    legend: tuple[LegendEntry, ...]
    panels: tuple[Panel, ...]


class SceneSequence(Protocol):
    """The frames of a figure. Each is built on demand, so memory does not grow with the frame count."""

    @property
    def outlines(self) -> Sequence[Scene]:
        """Every frame without its marks."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Scene: ...

    def __iter__(self) -> Iterator[Scene]: ...
