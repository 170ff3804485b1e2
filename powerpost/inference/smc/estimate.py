"""The result of fitting one stage."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from powerpost.errors import create_input_error
from powerpost.inference.smc.accuracy import MAX_MEDIAN_ERROR, Assessment
from powerpost.inference.smc.proposal import Proposal
from powerpost.inference.smc.stage import Stage
from powerpost.model.arrays import Array, Columns
from powerpost.model.model import Model

_MAX_UNDEFINED_MASS = 1e-4
_MIN_WEIGHT = 1e-100


@dataclass(frozen=True)
class Estimate:
    """One stage's weighted draws. They are regenerated on demand, as a whole path would not fit in memory."""

    stage: Stage
    generate_points: Callable[[], Array]  # [coordinate, point], with equally many adjacent draws for each
    generate_values: Callable[[], Array]  # [variable, draw]
    weights: Array  # [draw]
    proposal: Proposal | None
    log_evidence: float
    evidence_error: float  # as a multiple of its tolerance
    effective_size: float
    assessment: Assessment

    @property
    def error(self) -> float:
        return max(self.assessment.errors.max(), self.evidence_error)

    @property
    def required_error(self) -> float:
        return max(self.assessment.required_errors.max(), self.evidence_error)

    @property
    def has_stable_medians(self) -> bool:
        return bool(self.assessment.median_errors.max() <= MAX_MEDIAN_ERROR)

    def generate_sample(self) -> tuple[Array, Array]:
        """Return the points [coordinate, point], and their weights."""
        points = self.generate_points()
        return points, self.weights.reshape(points.shape[1], -1).sum(axis=1)

    def find_uncovered(self, points: Array, log_densities: Array) -> Array:
        """Return a mask of the `points` at which one importance draw would carry over 2% of the weight."""
        assert self.proposal is not None
        log_ratios = log_densities - self.proposal.encode_points(points)[2]
        return log_ratios - self.log_evidence > math.log(0.02 * len(self.weights))


def stack_variables(model: Model, values: Columns, weights: Array, stage: Stage) -> Array:
    """Return the parameters' [draw] `values` and the derived scalars as [variable, draw], without NaN."""
    derived = model.compute_derived(values)
    stacked = np.array([*(values[key] for key in model.keys), *derived.values()])
    stacked[:, weights < _MIN_WEIGHT] = stacked[:, np.argmax(weights), None]  # these may have overflowed
    for (name, _), row in zip(model.derived_expressions, stacked[len(model.keys) :], strict=True):
        is_undefined = np.isnan(row)
        if not is_undefined.any():
            continue
        if (mass := weights @ is_undefined) > _MAX_UNDEFINED_MASS:
            raise create_input_error(
                f"the expression is undefined on {100 * mass:.2g}% of the posterior at "
                f"{stage.format_label()}; use priors that rule out the values where it is undefined",
                "derived",
                name.partition("[")[0],
            )
        row[is_undefined] = row[np.argmax(weights * ~is_undefined)]
    return stacked
