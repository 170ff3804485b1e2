"""Rules that select the power from the data.

A rule's `select_powers` applies it to the first `sizes` [size] rows of `data`, whose columns are [point] or
[sample, point].
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from powerpost import limits
from powerpost.errors import create_input_error, format_suggestion
from powerpost.model.arrays import OBSERVED, Array, Columns
from powerpost.model.expression import Call, Name, Number
from powerpost.model.model import Model
from powerpost.model.parser import parse_expression
from powerpost.progress import track_progress
from powerpost.stats.information import estimate_information
from powerpost.stats.maximum_likelihood import is_differentiable, split_samples
lazy from powerpost.stats.safebayes import select_safebayes_powers

_MIN_POINTS_PER_PARAMETER = 5  # with fewer, the estimate of K is mostly noise


class PowerSelection(NamedTuple):
    """Arrays have an entry for each sample and size, sizes fastest."""

    powers: Array
    is_applied: Array  # where this is false, the rule has too little information and the power is 1


@dataclass(frozen=True)
class Calibrated:
    name: ClassVar = "Calibrated"

    def select_powers(self, model: Model, data: Columns, sizes: Array) -> PowerSelection:
        if not is_differentiable(model):
            message = "`calibrated` needs J and K, but this likelihood jumps as a parameter changes"
            raise create_input_error(f'{message}; use a number or "safebayes"', "power")
        powers = np.full((len(np.atleast_2d(data[OBSERVED])), len(sizes)), np.nan)
        if len(indices := np.flatnonzero(sizes >= _MIN_POINTS_PER_PARAMETER)) and model.keys:
            for row, matrices in enumerate(estimate_information(model, data, sizes[indices])):
                sample, index = row // len(indices), indices[row % len(indices)]
                if matrices and sizes[index] >= _MIN_POINTS_PER_PARAMETER * len(matrices.j):
                    powers[sample, index] = min(matrices.calibrating_power, limits.POWER)
        return PowerSelection(np.nan_to_num(powers, nan=1).ravel(), ~np.isnan(powers).ravel())


@dataclass(frozen=True)
class Coarsened:
    alpha: float
    name: ClassVar = "Coarsened"

    def select_powers(self, model: Model, data: Columns, sizes: Array) -> PowerSelection:
        powers = np.tile(self.alpha / (self.alpha + sizes), len(np.atleast_2d(data[OBSERVED])))
        return PowerSelection(powers, np.ones(len(powers), bool))


@dataclass(frozen=True)
class SafeBayes:
    name: ClassVar = "SafeBayes"

    def select_powers(self, model: Model, data: Columns, sizes: Array) -> PowerSelection:
        if data[OBSERVED].ndim == 2:
            selections = [
                self.select_powers(model, sample, sizes)
                for sample in track_progress("safebayes", split_samples(model, data))
            ]
            return PowerSelection(*map(np.concatenate, zip(*selections, strict=True)))
        count, max_count = int(np.ceil(sizes.max())), limits.SAFEBAYES_POINTS[len(model.keys) > 1]
        if count > max_count:
            message = f"`safebayes` refits after every point; n is {count:,} and the maximum is {max_count:,}"
            raise create_input_error(f'{message}; use fewer points, or "calibrated"', "power")
        if count < 2 or not model.keys:
            return PowerSelection(np.ones(len(sizes)), np.zeros(len(sizes), bool))
        return PowerSelection(*select_safebayes_powers(model, data, sizes))


type PowerRule = Calibrated | Coarsened | SafeBayes


def parse_power_rule(text: str) -> PowerRule:
    match parse_expression(text.lower()):
        case Name("calibrated") | Call("calibrated", (), ()):
            return Calibrated()
        case Name("safebayes") | Call("safebayes", (), ()):
            return SafeBayes()
        case Call("coarsened", (Number(alpha),), ()) | Call("coarsened", (), (("alpha", Number(alpha)),)) if (
            alpha > 0
        ):
            return Coarsened(alpha)
        case Name("coarsened") | Call("coarsened"):
            raise create_input_error('this rule needs a positive alpha; write "coarsened(alpha=1250)"')
        case Number(value):
            raise create_input_error(f"this number is in quotes; write {value:g}")
        case _:
            remedy = format_suggestion(text, ["calibrated", "safebayes", "coarsened(alpha=…)"])
            raise create_input_error(f"`{text}` is not a rule; {remedy}")
