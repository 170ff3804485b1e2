"""The posterior of a model without parameters, which has only an evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from powerpost.errors import create_input_error
from powerpost.inference.protocols import JointDensity, Marginal, Statistic, Sweep, WeightedDraws
from powerpost.model.arrays import OBSERVED, Array, Columns, multiply_log
from powerpost.model.model import Model
from powerpost.model.prefix_sums import PrefixSums


@np.errstate(all="ignore")
def fit_point_hypothesis(model: Model, data: Columns, sweep: Sweep) -> list[PointPosterior]:
    terms = model.likelihood.compute_log_density(data[OBSERVED], data)
    is_impossible = np.append(~(terms > -np.inf), False)
    sums = PrefixSums(sweep.sizes)
    log_likelihood = sums.compute_sum(np.where(is_impossible, 0, np.append(terms, 0)))
    log_likelihood[sums.compute_sum(is_impossible) > 0] = -np.inf
    return [PointPosterior(model, log_likelihood, powers) for powers in sweep.likelihood_powers]


@dataclass(frozen=True, eq=False)
class PointPosterior:
    _model: Model
    _log_likelihood: Array  # [step]
    _powers: Array  # [step]

    @property
    @np.errstate(invalid="ignore")
    def log_evidence(self) -> Array:
        return multiply_log(self._powers, self._log_likelihood)

    @property
    def mode(self) -> Columns:
        return {}

    @property
    def diagnostics(self) -> Sequence[Mapping[str, Any]]:
        return [{"method": "quadrature"}] * len(self._powers)

    def get_marginal(self, name: str) -> Marginal:
        raise create_input_error(f"`{name}` has no density, as the model has no priors; add a prior", "model")

    def get_draws(self, step: int, count: int) -> Columns:
        return {}

    def get_weighted_draws(self, step: int, count: int) -> WeightedDraws:
        return WeightedDraws({}, np.ones(1))

    def get_joint_density(self, names: tuple[str, str], step: int, levels: Sequence[float]) -> JointDensity:
        raise create_input_error(
            "a joint density needs 2 parameters, and the model has 0; add priors", "model"
        )

    def compute_expectation(self, statistic: Statistic) -> Array:
        return statistic({}, np.arange(len(self._powers))) * np.ones(len(self._powers))

    def compute_mean_log_likelihood(self) -> Array:
        return self._log_likelihood

    def compute_predictive_density(self, step: int, x: Array) -> Array:
        return np.exp(self._model.likelihood.compute_log_density(x, {}))
