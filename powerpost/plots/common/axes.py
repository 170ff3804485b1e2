"""Labels and limits of axes, from `[axes]`."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.variables import Variable, normalize_variable_name
from powerpost.errors import Key, create_input_error, format_suggestion
from powerpost.model.arrays import Array
from powerpost.plots.common.axis_limits import AxisLimits, Request, compute_axis_limits, include_values
from powerpost.scene import Axis
from powerpost.spec.schema import Spec
from powerpost.text import escape_text, format_symbol

type Direction = Literal["x", "y"]

_ANNOTATION_RANGE = 4  # in axis lengths; an annotation that is farther away gets a note at the edge


class AxesMixin:
    """Applies `[axes]` to a plot's defaults. Only primary axes take `x`, `y`, `xlabel` and `ylabel`."""

    analysis: Analysis
    spec: Spec
    computed_limits: dict[tuple[Direction, str], AxisLimits]  # by direction and name
    shared_limits: dict[tuple[Direction, str], AxisLimits]  # a facet takes the whole figure's
    used_limit_keys: set[str]  # those of `axes.limits` that some axis has read

    def validate_axis_names(self) -> None:
        """Raise if `axes.labels` or `axes.limits` names something that no model has."""
        known = dict.fromkeys(["data", *self.analysis.grid.values])
        for problem in self.analysis.problems:
            known |= dict.fromkeys(
                name for each in problem.variables for name in (each.key, each.vector) if name
            )
            known |= dict.fromkeys(
                [*problem.constants, *(problem.model.covariates if problem.has_model else ())]
            )
        for table in ("labels", "limits"):
            for name in getattr(self.spec.axes, table):
                if normalize_variable_name(name) not in known:
                    message = f"the model has no such name; {format_suggestion(name, known)}"
                    raise create_input_error(message, "axes", table, name)

    def validate_limits_used(self) -> None:
        """Raise for a key of `axes.limits` that no axis has read. Call it after planning the panels."""
        for key in self.spec.axes.limits:
            if key not in self.used_limit_keys:
                message = f"no axis of this `{self.spec.kind}` figure takes limits for `{key}`"
                raise create_input_error(f"{message}; remove this", "axes", "limits", key)

    def get_axis_label(self, name: str, step: int, default: str = "") -> str:
        """Return the axis label for `name`: a variable, a covariate or "data"."""
        for key, label in self.spec.axes.labels.items():
            if normalize_variable_name(key) == normalize_variable_name(name):
                return self.analysis.format_template(label, step, ("axes", "labels", key))
        return default or format_symbol(name)

    def get_limits_request(self, direction: Direction, name: str = "", *, is_primary: bool = True) -> Request:
        """Return the limits that the spec requests for an axis that shows `name`."""
        return self._find_limits_request(direction, name, is_primary)[0]

    def _find_limits_request(self, direction: Direction, name: str, is_primary: bool) -> tuple[Request, Key]:
        keys = {normalize_variable_name(key): key for key in self.spec.axes.limits}
        name = normalize_variable_name(name)
        if key := keys.get(name) or keys.get(name.partition("[")[0]):  # a vector's limits serve its elements
            self.used_limit_keys.add(key)
            return self.spec.axes.limits[key], ("axes", "limits", key)
        request: Request = getattr(self.spec.axes, direction)
        return request if is_primary or isinstance(request, str) else None, ("axes", direction)

    def requests_log(self, direction: Direction) -> bool:
        return (self.spec.axes.xscale if direction == "x" else self.spec.axes.yscale) == "log"

    def get_annotated_values(
        self, direction: Direction, name: str, *, is_primary: bool = True
    ) -> list[float]:
        """Return the positions of the annotations on an axis that shows `name`."""
        positions = []
        for table in self.spec.annotation:
            if table.parameter is None or (table.x is not None and table.y is not None):
                is_target = (
                    is_primary
                    if table.parameter is None
                    else normalize_variable_name(table.parameter) == name
                )
                positions += [getattr(table, direction)] if is_target else []
            elif normalize_variable_name(table.parameter) == name:
                positions += [table.x, table.y]
        return [float(value) for each in positions if each is not None for value in np.ravel(each)]

    def compute_limits(
        self,
        direction: Direction,
        name: str,
        low: Array,
        high: Array,
        *,
        is_primary: bool = True,
        is_log: bool = False,
        is_annotated: bool = True,
        max_compression: float = math.inf,
        bounds: tuple[float, float] = (-math.inf, math.inf),
    ) -> AxisLimits:
        """Return limits for an axis that shows `name` and needs `low` to `high`, which broadcast to [step].

        They follow `[axes]` and include nearby annotations. If `is_log`, `low` must be positive.
        `is_annotated` is false for a primary axis outside the first panel.
        """
        if name and (direction, name) in self.shared_limits:
            return self.shared_limits[direction, name]
        request, key = self._find_limits_request(direction, name, is_primary)
        values = np.array(self.get_annotated_values(direction, name, is_primary=is_primary and is_annotated))
        low, high = (np.broadcast_to(end, len(self.analysis.grid)) for end in (low, high))
        if is_log:
            if isinstance(request, tuple) and request[0] <= 0:
                message = f"the lower limit is {request[0]:g}; on a log axis it must be greater than 0"
                raise create_input_error(message, *key)
            low, high, values = np.log10(low), np.log10(high), np.log10(values[values > 0])
            log_bounds = (math.log10(bound) if bound > 0 else -math.inf for bound in bounds)
            bounds = next(log_bounds), next(log_bounds)
        low, high = include_values(low, high, values, _ANNOTATION_RANGE, padding=0.08)
        limits = compute_axis_limits(
            low, high, request, self.analysis.grid, max_compression=max_compression, bounds=bounds
        )
        if is_log and not limits.is_explicit:
            limits = AxisLimits(10**limits.low, 10**limits.high)
        limits = replace(limits, is_log=is_log)
        other = self.computed_limits.get((direction, name), limits)
        self.computed_limits[direction, name] = replace(
            limits, low=np.minimum(limits.low, other.low), high=np.maximum(limits.high, other.high)
        )
        return limits

    def get_row_label(self, variable: Variable, step: int, *, is_vector_axis: bool) -> str:
        """Return the label of a row for `variable`: only its level, if the axis names its vector."""
        level = escape_text(variable.level or "") if is_vector_axis else ""
        return self.get_axis_label(variable.name, step, level)

    def resolve_axis_label(self, key: str, default: str, step: int) -> str:
        """Return `axes.xlabel` or `axes.ylabel`, as `key` says, or `default`."""
        template = getattr(self.spec.axes, key)
        return default if template is None else self.analysis.format_template(template, step, ("axes", key))

    def create_x_axis(self, limits: AxisLimits, step: int, label: str, **options: Any) -> Axis:
        return self._create_axis("xlabel", limits, step, label, **options)

    def create_y_axis(self, limits: AxisLimits, step: int, label: str, **options: Any) -> Axis:
        return self._create_axis("ylabel", limits, step, label, **options)

    def _create_axis(
        self, key: str, limits: AxisLimits, step: int, label: str, *, is_primary: bool = True, **options: Any
    ) -> Axis:
        label = self.resolve_axis_label(key, label, step) if is_primary else label
        if limits.is_explicit:
            options.pop("room", None)
        if limits.is_log:
            options["scale"] = "log"
        return Axis(*limits.get_range(step), label, **options)


def require_positive(value: float, name: str, direction: str) -> None:
    """Raise unless `value`, which a log axis of `name` must show, is positive."""
    if value <= 0:
        message = f"`{name}` reaches {value:g}; on a log axis it must be greater than 0"
        raise create_input_error(f"{message}; remove this", "axes", f"{direction}scale")
