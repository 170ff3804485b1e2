"""The values that n, the power and any constant take across frames and panels."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from powerpost import limits
from powerpost.analysis.step_values import SweepDomain, compute_step_values
from powerpost.errors import Key, create_input_error, format_suggestion
from powerpost.model.arrays import Array
from powerpost.model.expression import normalize_name
from powerpost.spec.schema import Spec
from powerpost.spec.sweep_tables import SliderTable, StepsTable
from powerpost.text import format_count, format_number, format_symbol

type SweepValues = Mapping[str, Array]  # [step] for "n", "power" or a constant's normalised name


@dataclass(frozen=True, eq=False)
class SweepAxis:
    variable: str  # "n", "power" or a constant's normalised name
    table: StepsTable
    values: Array
    start_index: int  # where a slider starts

    @property
    def symbol(self) -> str:
        return {"n": "n", "power": "γ"}.get(self.variable) or format_symbol(self.table.vary)

    def round_for_display(self, value: float) -> float:
        """Count an observation as soon as it enters, unless the spec lists fractional sizes."""
        return math.ceil(value) if self.variable == "n" and not self.table.values else value

    def format_value(self, value: float) -> str:
        value = self.round_for_display(value)
        return format_count(value) if self.variable == "n" else format_number(value, 6)


@dataclass(frozen=True, eq=False)
class SweepGrid:
    """Step s is frame s // panels and panel s % panels. A still has one step."""

    frame_axes: tuple[SweepAxis, ...] = ()  # several only with sliders; the last varies fastest
    panel_axis: SweepAxis | None = None
    values: SweepValues = field(default_factory=dict)
    frames: int = 1
    panels: int = 1

    @classmethod
    def from_spec(
        cls, spec: Spec, domain: SweepDomain, constants: Collection[str], *, is_interactive: bool = False
    ) -> SweepGrid:
        """Build the grid of `spec`. Unless it `is_interactive`, each slider stays at its start."""
        tables: dict[Key, StepsTable] = {("animate",): spec.animate} if spec.animate else {}
        tables |= {("slider", index): table for index, table in enumerate(spec.slider)}
        if len(tables) > limits.SLIDERS:
            message = f"there are {len(tables)} sliders, counting [animate]; the maximum is {limits.SLIDERS}"
            raise create_input_error(message, "slider")
        if spec.panels and spec.panels.has_steps:
            tables["panels",] = spec.panels
        axes = _build_axes(tables, domain, constants)
        panel_axis = axes.pop(("panels",), None)
        panel_count = len(panel_axis.values) if panel_axis else 1
        _validate_counts(axes, panel_count)
        frame_axes = [
            replace(axis, values=axis.values[[axis.start_index]], start_index=0)
            if isinstance(axis.table, SliderTable) and not is_interactive
            else axis
            for axis in axes.values()
        ]
        all_axes = [*frame_axes, *filter(None, [panel_axis])]
        meshes = np.meshgrid(*(axis.values for axis in all_axes), indexing="ij")
        values = {axis.variable: mesh.ravel() for axis, mesh in zip(all_axes, meshes, strict=True)}
        frame_count = math.prod(len(axis.values) for axis in frame_axes)
        return cls(tuple(frame_axes), panel_axis, values, frame_count, panel_count)

    def __len__(self) -> int:
        return self.frames * self.panels

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return tuple(len(axis.values) for axis in self.frame_axes)

    def get_axis(self, variable: str) -> SweepAxis | None:
        axes = [*self.frame_axes, self.panel_axis]
        return next((axis for axis in axes if axis and axis.variable == variable), None)

    def select_last_step(self) -> SweepGrid:
        return replace(self, values={key: each[-1:] for key, each in self.values.items()}, frames=1, panels=1)

    def get_previous_values(self) -> SweepValues:
        """Return the values of the step before each step. Between observations, that is the last whole n."""
        axis = self.panel_axis or next(iter(self.frame_axes), None)
        if axis is None:
            message = "a trail shows the step before; add [animate] or [panels]"
            raise create_input_error(message, "show", "trail")
        current = self.values[axis.variable]
        rows = (
            current.reshape(-1, self.panels) if self.panel_axis else current.reshape(len(axis.values), -1).T
        )
        first = np.ceil(rows[:, :1]) - 1 if axis.variable == "n" else rows[:, :1]
        shifted = np.hstack([first, rows[:, :-1]])
        previous = (shifted if self.panel_axis else shifted.T).ravel()
        if axis.variable == "n":
            is_adjacent = (previous <= current) & (current <= previous + 1)
            previous = np.where(is_adjacent, np.minimum(previous, np.ceil(current) - 1), previous).clip(min=0)
        return {**self.values, axis.variable: previous}


def select_constants(values: SweepValues) -> SweepValues:
    """Return the swept values that change the model or the data, and so need a separate fit."""
    return {name: each for name, each in values.items() if name not in ("n", "power")}


def resolve_sweep_variable(name: str, constants: Collection[str], key: Key) -> str:
    """Return the variable that `name` sweeps. `constants` are the spec's, as typed."""
    if name in ("n", "power"):
        return name
    if normalize_name(name) in map(normalize_name, constants):
        return normalize_name(name)
    remedy = format_suggestion(name, ["n", "power", *constants])
    raise create_input_error(f'"{name[:40]}" is not n, the power or one of [constants]; {remedy}', *key)


def _build_axes(
    tables: Mapping[Key, StepsTable], domain: SweepDomain, constants: Collection[str]
) -> dict[Key, SweepAxis]:
    axes: dict[Key, SweepAxis] = {}
    for key, table in tables.items():
        variable = resolve_sweep_variable(table.vary, constants, (*key, "vary"))
        if other := next((other for other, axis in axes.items() if axis.variable == variable), None):
            message = f"[{other[0]}] already varies {table.vary}; vary the other, or remove one"
            raise create_input_error(message, *key, "vary")
        values = compute_step_values(table, key, domain)
        start_index = len(values) - 1
        if isinstance(table, SliderTable) and table.start is not None:
            if not values.min() <= table.start <= values.max():
                message = f"{table.start:g} is outside the slider's range"
                remedy = f"write a value from {values.min():g} to {values.max():g}"
                raise create_input_error(f"{message}; {remedy}", *key, "start")
            start_index = int(np.abs(values - table.start).argmin())
            if table.values and values[start_index] != table.start:
                message = f"{table.start:g} is not one of `values`; add it to them"
                raise create_input_error(message, *key, "start")
            if values[start_index] != table.start and start_index in (0, len(values) - 1):
                start_index = max(start_index, 1)  # the ends stay, so the start is a step of its own
                values = np.insert(values, start_index, table.start)
            values[start_index] = table.start
        axes[key] = SweepAxis(variable, table, values, start_index)
    return axes


def _validate_counts(frame_axes: Mapping[Key, SweepAxis], panel_count: int) -> None:
    if panel_count > limits.PANELS:
        message = f"there are {panel_count:,} panels; the maximum is {limits.PANELS}"
        raise create_input_error(message, "panels", "values")
    step_count = panel_count * math.prod(len(axis.values) for axis in frame_axes.values())
    slider_keys = [key for key in frame_axes if key[0] == "slider"]
    if slider_keys and step_count > limits.SLIDER_STEPS:
        message = f"the sliders have {step_count:,} steps in all; the maximum is {limits.SLIDER_STEPS:,}"
        raise create_input_error(f"{message}, so use fewer `steps`", *slider_keys[-1])
    if step_count > limits.FRAMES:
        message = f"there are {step_count:,} panels in all the frames; the maximum is {limits.FRAMES:,}"
        raise create_input_error(message, "panels", "values")
