"""The description of a rendered figure, which the pipeline computes and pages consume."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class FigureMetadata(NamedTuple):
    """Stored in build manifests, so a new field needs a default. `title` and `caption` may hold $maths$."""

    title: str
    caption: str
    alt: str
    size: list[int]  # CSS pixels
    themes: list[str]
    steps: list[str]  # a label for each frame and PDF page, such as "n = 12"; empty for a still
    fps: float
    seconds: float  # including the hold
    loop: bool
    summary: dict[str, Any]  # as `powerpost summary --json` prints it
    frame_numbers: str = ""  # JSON of a header and each frame's rows; a string is quick to load and hash
    slider_count: int = 0  # in the HTML figure
    formats: Sequence[str] = ()  # the spec's own, without those added by a command
