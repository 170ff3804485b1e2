"""The values that one `[animate]`, `[panels]` or `[[slider]]` table steps through."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from powerpost import limits
from powerpost.errors import Key, create_input_error
from powerpost.model.arrays import Array
from powerpost.spec.sweep_tables import AnimateTable, SliderTable, StepsTable

_MAX_LINEAR_SIZE = 50
_DEFAULT_FRAME_COUNT = 100
_DEFAULT_SLIDER_COUNT = 25
_DEFAULT_PANEL_COUNT = 6
_DEFAULT_EXPERIMENT_COUNT = 12


class SweepDomain(NamedTuple):
    """What bounds the steps of a figure's sweeps, and sets their defaults."""

    data_size: int
    get_power_bounds: Callable[[], tuple[float, float] | None]  # what imported draws support
    simulates_each_size: bool = False


def generate_steps(start: float, end: float, count: int, *, log: bool, offset: float) -> Array:
    """Return `count` values from `start` to `end`. A log scale that touches zero is shifted by `offset`."""
    if count == 1:
        return np.array([float(end)])
    shift = offset if min(start, end) == 0 else 0
    values = (
        np.geomspace(start + shift, end + shift, count) - shift if log else np.linspace(start, end, count)
    )
    values[[0, -1]] = start, end
    return values


def compute_step_values(table: StepsTable, key: Key, domain: SweepDomain) -> Array:
    """Validate the table at `key`, and return its steps."""
    count_key = "frames" if isinstance(table, AnimateTable) else "steps"
    count: int | None = getattr(table, count_key, None)
    _validate_bounds(table, key, domain)
    if table.values:
        if table.range or table.spacing or count not in (None, len(table.values)):
            message = f"`values` lists every step; remove it, or `range`, `spacing` and `{count_key}`"
            raise create_input_error(message, *key, "values")
        return np.array(table.values, dtype=float)
    generate = {"n": _generate_sizes, "power": _generate_powers}.get(table.vary, _generate_constants)
    return generate(table, count, domain)


def _validate_bounds(table: StepsTable, key: Key, domain: SweepDomain) -> None:
    name, given = ("values", table.values) if table.values else ("range", table.range or ())
    if table.vary not in ("n", "power"):
        if not given:
            message = f"the constant `{table.vary}` has no default range; add `range` or `values`"
            raise create_input_error(message, *key, "vary")
        if table.spacing == "log" and (min(given) < 0 or max(given) == 0):
            message = f'log spacing cannot reach {min(given):g}; write spacing = "linear"'
            raise create_input_error(message, *key, "spacing")
        return
    is_size = table.vary == "n"
    if is_size and not domain.data_size:
        message = 'there are no data for n to run through; add [data], or write vary = "power"'
        raise create_input_error(message, *key, "vary")
    maximum = domain.data_size if is_size else limits.POWER
    if invalid := [value for value in given if not 0 <= value <= maximum]:
        reason = f"a power cannot be {invalid[0]:g}"
        reason = (
            f"n cannot be {invalid[0]:,.15g}, as there are {maximum:,} observations" if is_size else reason
        )
        raise create_input_error(f"{reason}; keep these from 0 to {maximum:,.0f}", *key, name)
    if is_size and domain.simulates_each_size and (invalid := [n for n in given if n < 1 or n % 1]):
        message = f"each replicate needs a whole number of points, not {invalid[0]:g}"
        raise create_input_error(f"{message}; use whole numbers from 1", *key, name)


def _get_default_count(table: StepsTable) -> int:
    if isinstance(table, AnimateTable):
        return _DEFAULT_FRAME_COUNT + 1
    return _DEFAULT_SLIDER_COUNT if isinstance(table, SliderTable) else _DEFAULT_PANEL_COUNT


def _generate_powers(table: StepsTable, count: int | None, domain: SweepDomain) -> Array:
    start, end = table.range or domain.get_power_bounds() or (0, 1)
    has_wide_range = domain.data_size > _MAX_LINEAR_SIZE and max(start, end) > 0
    log = table.spacing == "log" or (not table.spacing and has_wide_range)
    offset = max(start, end, 1e-9) / max(domain.data_size, 20)
    values = generate_steps(start, end, count or _get_default_count(table), log=log, offset=offset)
    return _round_for_display(values, 2 if log and not isinstance(table, AnimateTable) else 3)


def _generate_constants(table: StepsTable, count: int | None, domain: SweepDomain) -> Array:
    start, end = table.range or (0, 1)
    log = table.spacing == "log" or (not table.spacing and 0 < 50 * min(start, end) <= max(start, end))
    count = count or _get_default_count(table)
    return _round_for_display(generate_steps(start, end, count, log=log, offset=max(start, end) / 100), 2)


def _generate_sizes(table: StepsTable, count: int | None, domain: SweepDomain) -> Array:
    largest = max(table.range or [domain.data_size])
    log = table.spacing == "log" or (not table.spacing and largest > _MAX_LINEAR_SIZE)
    is_slider = isinstance(table, SliderTable)
    is_whole = domain.simulates_each_size or not isinstance(table, AnimateTable)
    starts_at_one = log or domain.simulates_each_size or (is_whole and not is_slider)
    start, end = table.range or (1 if starts_at_one else 0, domain.data_size)
    span = math.ceil(abs(end - start))
    if is_whole:
        default_count = _get_default_count(table)
        if domain.simulates_each_size:
            default_count = min(default_count, _DEFAULT_EXPERIMENT_COUNT)
        if span < max(12, default_count + 6 * is_slider) and not log:
            default_count = span + 1
        values = generate_steps(start, end, count or default_count, log=log, offset=1).round()
        if is_slider and len(values) <= span + 1:  # spread the steps that rounding merged
            offsets = np.sign(end - start) * np.arange(len(values))
            values = (
                np.maximum(values, start + offsets)
                if start < end
                else np.maximum(values, end - offsets[::-1])
            )
        return values if count and not is_slider else values[np.append(True, np.diff(values) != 0)]
    if count is None:  # every whole n of a short run gets a frame of its own
        is_short = 0 < span <= _DEFAULT_FRAME_COUNT and not log
        count = span * round(_DEFAULT_FRAME_COUNT / span) + 1 if is_short else _DEFAULT_FRAME_COUNT
    values = generate_steps(start, end, count, log=log, offset=1)
    if count > 2:
        stride = np.abs(np.gradient(values))
        rounded = np.where(
            stride >= 1, values.round(), np.where(stride >= 0.1 - 1e-9, values.round(1), values.round(2))
        )
        values[1:-1] = np.clip(rounded, min(start, end), max(start, end))[1:-1]
    return values


def _round_for_display(values: Array, min_digits: int) -> Array:
    """Round the inner `values` to as few significant digits as keep them apart and evenly paced."""
    if len(values) < 3:
        return values
    stride = np.abs(np.gradient(values))[1:-1]
    inner = np.where(np.abs(values[1:-1]) < 1e-9 * stride, 0, values[1:-1])
    for digits in range(min_digits, 16):
        rounded = np.array([float(f"{value:.{digits}g}") for value in inner])
        if (np.abs(rounded - inner) <= stride / 4).all():
            break
    return np.concatenate([values[:1], rounded, values[-1:]])
