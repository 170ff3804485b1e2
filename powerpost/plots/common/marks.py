"""Marks that several kinds draw. `ids` are a mark's `series` and `layer`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from powerpost.analysis.problems import InferenceProblem
from powerpost.analysis.series import Series
from powerpost.model.arrays import Array
from powerpost.scene import Area, Axis, EdgeNote, Mark, Style
from powerpost.text import format_constant, format_symbol

PRIOR = Style("muted", 1.6, "dashed")


def make_thin_style(style: Style, **changes: Any) -> Style:
    return replace(style, width=1.6, **changes)


def get_truth_style(all_series: Iterable[Series]) -> Style:
    is_blue_used = any(series.style.color == "blue" for series in all_series)
    return Style("muted" if is_blue_used else "blue", 1.8, "dotted")


def get_accent_color(all_series: Sequence[Series]) -> str:
    """Return a color for a true value that is drawn over the series' fills."""
    return (
        "red" if [each.style.color for each in all_series] == ["ink"] else get_truth_style(all_series).color
    )


def get_true_value(problem: InferenceProblem, key: str) -> tuple[float, str] | None:
    """Return the true or pseudo-true value of the variable `key` with its label, if it has one."""
    if not problem.has_model or key not in problem.model.variable_names or problem.limit is None:
        return None
    model, limit = problem.model, problem.limit
    # The limit, and then a step along each parameter, which sets the number of digits.
    offsets = np.hstack([np.zeros((len(model.keys), 1)), np.diag(limit.unit / 10)])
    values = model.evaluate_variables(limit.theta[:, None] + offsets)[key]
    if not math.isfinite(value := float(values[0])):  # the likelihood does not depend on a hyperparameter
        return None
    name = format_symbol(model.variable_names[key])
    text = format_constant(value, float(np.nanmax(np.abs(values - value))) or abs(value) or 1)
    return value, f"true {name} = {text}" if limit.is_well_specified else f"{name}* = {text}"


def crop_curve(x: Array, density: Array, low: float, high: float) -> tuple[Array, Array]:
    """Crop a curve of [point] arrays to `low` and `high`, extending it with zeros where it falls short."""
    start, end = np.searchsorted(x, (low, high))
    span = slice(max(start - 1, 0), end + 1)
    x, density, tolerance = x[span], density[span], 1e-6 * (high - low)
    before = [low, x[0]] if x[0] > low + tolerance else []
    after = [x[-1], high] if x[-1] < high - tolerance else []
    return np.concatenate([before, x, after]), np.concatenate([[0] * len(before), density, [0] * len(after)])


def create_area_under(x: Array, density: Array, low: float, high: float, style: Style, **ids: str) -> Area:
    """Create the area from `low` to `high` under a curve of [point] arrays."""
    low, high = np.clip([low, high], x[0], x[-1])
    inside = slice(*np.searchsorted(x, (low, high)))
    left, right = np.interp([low, high], x, density)
    return Area(
        np.concatenate([[low, low], x[inside], [high, high]]),
        np.concatenate([[0, left], density[inside], [right, 0]]),
        style,
        **ids,
    )


def create_band(x: Array, low: Array, high: Array, style: Style, **ids: str) -> Area:
    """Create the area between two curves. All arrays are [point]."""
    return Area(np.concatenate([x, x[::-1]]), np.concatenate([low, high[::-1]]), style, **ids)


def create_boxes(left: Array, right: Array, bottom: Array, top: Array, style: Style, **ids: str) -> Area:
    """Create rectangles whose edges broadcast to [box]."""
    left, right, bottom, top, gap = np.broadcast_arrays(left, right, bottom, top, math.nan)
    return Area(
        np.stack([left, right, right, left, gap], -1).ravel(),
        np.stack([bottom, bottom, top, top, gap], -1).ravel(),
        style,
        **ids,
    )


def create_bars(edges: Array, heights: Array, style: Style, is_discrete: bool, **ids: str) -> Area:
    """Create a histogram from its [bin + 1] `edges` and [bin] `heights`."""
    gap = np.diff(edges) * (0.1 if is_discrete else 0.03)
    return create_boxes(edges[:-1] + gap, edges[1:] - gap, 0, heights, style, **ids)


def create_edge_note(
    text: str,
    is_high: bool,
    color: str = "muted",
    *,
    is_vertical: bool = False,
    position: float = 0.0,
    **ids: str,
) -> EdgeNote:
    """Create a note that points past the high or low end of the x axis, or of the y axis if `is_vertical`."""
    if is_vertical:
        return EdgeNote(
            f"{'▴' if is_high else '▾'} {text}", "top" if is_high else "bottom", color, position, **ids
        )
    return EdgeNote(
        f"{text} ▸" if is_high else f"◂ {text}", "right" if is_high else "left", color, position, **ids
    )


def create_overflow_notes(counts: Sequence[int]) -> list[Mark]:
    """Create notes for the `counts` of observations below and above the x axis's limits."""
    return [
        create_edge_note(format_point_count(count), is_high, layer="data")
        for count, is_high in zip(counts, (False, True), strict=True)
        if count
    ]


def format_point_count(count: int) -> str:
    return f"{count:,} point{'' if count == 1 else 's'}"


def clip_to_axis(values: Array, axis: Axis) -> Array:
    """Keep `values` finite, and positive on a log `axis`, without changing what is in view."""
    margin = 1e4 * (axis.high - axis.low)
    return np.clip(values, axis.low / 1e4 if axis.scale == "log" else axis.low - margin, axis.high + margin)
