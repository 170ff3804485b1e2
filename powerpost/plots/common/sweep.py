"""Credible bands along a sweep, and the vertical range that they need."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from powerpost.analysis.results.intervals import Path
from powerpost.model.arrays import Array
from powerpost.plots.common.marks import clip_to_axis, create_edge_note, get_true_value
from powerpost.scene import Area, Axis, EdgeNote, Style
from powerpost.text import format_count, format_number, format_symbol

_MIN_CUT_RATIO = 1.6  # cutting a band must shorten the axis by this factor


class Band(NamedTuple):
    x: Array  # [point], like the rest
    low: Array
    high: Array


def build_bands(path: Path, name: str, level: float) -> list[Band]:
    """Return a band for each piece of the intervals of `name`, in each run with equally many pieces."""
    x = path.positions
    intervals = [path.fit.get_intervals(name, index, level) for index in range(len(x))]
    midpoints = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    bands = []
    for _, run in itertools.groupby(range(len(x)), key=lambda index: len(intervals[index])):
        indices = list(run)
        start, stop = indices[0], indices[-1] + 1
        # Adjacent runs meet halfway between their points.
        before, after = int(start > 0), int(stop < len(x))
        run_x = np.concatenate([midpoints[[start]][:before], x[start:stop], midpoints[[stop]][:after]])
        pieces = np.pad(np.stack(intervals[start:stop], axis=-1), ((0, 0), (0, 0), (before, after)), "edge")
        bands += [Band(run_x, low, high) for low, high in pieces]
    return bands


def create_band_area(bands: Sequence[Band], end: float, axis: Axis, style: Style, **ids: str) -> Area:
    """Create the area of `bands` up to x = `end`. Values far beyond the vertical `axis` are clipped."""
    rings = []
    for band in bands:
        x = np.minimum(band.x, max(end, band.x[0]))
        low, high = (clip_to_axis(np.interp(x, band.x, values), axis) for values in band[1:])
        rings += [[[*x, *x[::-1]], [*low, *high[::-1]]], [[np.nan], [np.nan]]]
    ring_x, ring_y = np.hstack(rings[:-1])
    return Area(ring_x, ring_y, style, **ids)


def compute_needed_range(values: Array, essential: Array, typical_width: float) -> tuple[float, float]:
    """Return a padded range with all of `essential`, and the `values` within 3 `typical_width` of those.

    A band that is far wider than most, as under a vague prior, then runs off the panel.
    """
    essential, values = essential[np.isfinite(essential)], values[np.isfinite(values)]
    bounds = essential.min() - 3 * typical_width, essential.max() + 3 * typical_width
    kept = np.append(np.clip(values, *bounds), essential)
    if np.ptp(whole := np.append(values, essential)) < _MIN_CUT_RATIO * np.ptp(kept):
        kept = whole
    margin = 0.05 * (np.ptp(kept) or 1)
    return kept.min() - margin, kept.max() + margin


def create_cut_notes(x: Array, y: Array, x_axis: Axis, y_axis: Axis, layer: str) -> list[EdgeNote]:
    """Create a note at each end of `y_axis` that cuts off any of the points `x`, `y` [point]."""
    transform = np.log if x_axis.scale == "log" else np.asarray
    notes = []
    for is_high, excess in ((True, y - y_axis.high), (False, y_axis.low - y)):
        index = np.nan_to_num(excess, nan=-np.inf).argmax()
        if excess[index] > 1e-9 * (y_axis.high - y_axis.low):
            position = float(np.interp(transform(x[index]), transform([x_axis.low, x_axis.high]), [0, 1]))
            text = f"to {format_number(y[index])}" if np.isfinite(y[index]) else "unbounded"
            notes.append(create_edge_note(text, is_high, is_vertical=True, position=position, layer=layer))
    return notes


def get_true_values(path: Path, name: str) -> tuple[str, Array] | None:
    """Return the label and the [point] values of the true or pseudo-true `name` along `path`."""
    truths: dict[object, tuple[float, str] | None] = {}
    values = []
    for problem in path.fit.problems:
        if not (process := problem.data.process):
            return None
        # A constant that only a prior uses leaves the limit as it is.
        key = (problem.model.likelihood, process.distribution, *process.simulated_covariates.values())
        if key not in truths:
            truths[key] = get_true_value(problem, name)
        values.append((truths[key] or [np.nan])[0])
    if not (labels := {truth[1] for truth in truths.values() if truth}):
        return None
    return labels.pop() if len(truths) == 1 else f"{format_symbol(name)}*", np.array(values)


def describe_rule(path: Path, rule_name: str, end: float) -> str:
    """Return a label for a rule's powers along `path`, up to x = `end`, and for where it was not applied."""
    is_drawn = path.positions <= max(end, path.positions[0])
    is_applied, powers = path.fit.is_rule_applied[is_drawn], path.fit.powers[is_drawn]
    if not is_applied.any():
        return "Rule not applied, γ = 1"
    low, high = format_number(powers[is_applied].min(), 2), format_number(powers[is_applied].max(), 2)
    label = f"{rule_name}, γ = {low}" if low == high else f"{rule_name}, γ from {low} to {high}"
    if is_applied.all():
        return label
    first, sizes = is_applied.argmax(), path.fit.sizes
    if is_applied[first:].all() and sizes[first - 1] < sizes[first]:
        return f"{label} (not applied up to n = {format_count(sizes[first - 1])})"
    return f"{label} (and 1 where not applied)"
