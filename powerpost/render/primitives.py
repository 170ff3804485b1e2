"""Drawing primitives, in CSS pixels from the top left of the figure. Every backend draws only these."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
from matplotlib.path import Path

from powerpost.scene import Style

type PathKind = Literal["line", "area", "dots", "rings"]

AXIS_LAYER = "axis"
RING_WIDTH = 1.8  # of the stroke of "rings", in the unit of `Style.width`
HALO_WIDTH = 0.3  # of the stroke behind text, in ems
CENTER_TO_BASELINE = 0.36  # in ems


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def corners(self) -> tuple[tuple[float, float], ...]:
        left, top, right, bottom = self
        return (left, top), (right, top), (right, bottom), (left, bottom)

    def add_margin(self, margin: float) -> Self:
        return type(self)(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def intersects_box(self, other: Box) -> bool:
        return (
            self.left < other.right
            and other.left < self.right
            and self.top < other.bottom
            and other.top < self.bottom
        )


class PathPrimitive(NamedTuple):
    """A backend multiplies `style.width` by `Layout.unit`, and resolves color and dashes with a `Theme`."""

    kind: PathKind
    points: Any  # shape [point, 2]; NaN separates pieces. Hashable tuples outside the panels' marks
    style: Style
    clip: Box | None = None
    series: str = ""
    layer: str = ""
    is_curve: bool = False  # a monochrome theme may replace its color with a dash pattern


class TextPrimitive(NamedTuple):
    """One line of text, which may contain $maths$."""

    x: float  # (x, y) is the left end of the baseline
    y: float
    text: str
    size: float
    color: str
    bold: bool = False
    rotation: Literal[0, 90, -90] = 0  # degrees counterclockwise about (x, y)
    halo: bool = False  # stroked with the background color first, because a line crosses it
    series: str = ""
    layer: str = ""


type Primitive = PathPrimitive | TextPrimitive


def create_closed_path(points: Any) -> Path:
    """Convert `points`, of shape [point, 2] with NaN between rings, to a path of closed polygons."""
    points = np.vstack([points, [np.nan, np.nan]])
    is_gap = np.isnan(points).any(axis=1)
    follows_gap = np.roll(is_gap, 1)
    codes = np.where(is_gap, Path.CLOSEPOLY, np.where(follows_gap, Path.MOVETO, Path.LINETO))
    keep = ~(is_gap & follows_gap)
    return Path(np.where(is_gap[:, None], points[np.argmin(is_gap)], points)[keep], codes[keep])
