"""The likelihood of a one-parameter model as a curve, over its own domain whatever the prior allows."""

import functools
import math
from typing import NamedTuple

import numpy as np

from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.problems import InferenceProblem
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model.arrays import Array, bisect_boundary
from powerpost.model.domains import find_domain_violation

_OFFSETS = np.geomspace(1e-2, 1e9, 111)  # from the posterior's median, in interquartile ranges
_VISIBLE_LOG_RATIO = math.log(0.03)
_MAX_OBSERVED_CANDIDATES = 200


class LikelihoodShape(NamedTuple):
    points: Array  # ascending, and dense enough around the maximum to join with straight lines
    log_maximum: float  # untempered
    peak: float  # where the maximum is; NaN if the likelihood only levels off
    low: float  # the range in which the tempered likelihood is visibly above zero
    high: float


class LikelihoodCurve:
    def __init__(self, fit: SeriesFit) -> None:
        self._fit = fit
        (self._name,) = fit.series.problem.model.keys
        self.powers = np.ones_like(fit.powers) if fit.spec.tempers_prior else fit.powers
        self._quartiles = fit.posterior.get_marginal(self._name).compute_quantiles((0.25, 0.5, 0.75))
        self._get_data = functools.cache(
            lambda problem: WeightedDataBatch.from_data(problem.model, problem.data.columns, fit.sizes)
        )
        self._get_domain = functools.cache(_find_domain)
        self.get_shape = functools.cache(self._compute_shape)

    def get_domain(self, step: int) -> tuple[float, float]:
        return self._get_domain(self._fit.get_problem(step))

    @np.errstate(all="ignore")
    def compute_relative(self, step: int, points: Array) -> Array:
        """Return the tempered likelihood at [point] `points`, as a fraction of its maximum."""
        logs = self._compute_logs(step, points)
        maximum = logs.max(initial=self.get_shape(step).log_maximum)
        return np.where(logs > -np.inf, np.exp(self.powers[step] * (logs - maximum)), 0)

    @np.errstate(all="ignore")
    def _compute_logs(self, step: int, points: Array) -> Array:
        data, (low, high) = self._get_data(self._fit.get_problem(step)), self.get_domain(step)
        logs = data.compute_log_likelihood(np.array([step]), [points[:, None]])[:, 0]
        return np.where((low <= points) & (points <= high) & (logs < np.inf), logs, -np.inf)

    @np.errstate(all="ignore")
    def _compute_shape(self, step: int) -> LikelihoodShape:
        points = self._get_candidates(step)
        logs = self._compute_logs(step, points)
        for _ in range(8):  # each round narrows the bracket around the maximum by 8
            best = int(logs.argmax())
            added = np.linspace(points[max(best - 1, 0)], points[min(best + 1, len(points) - 1)], 17)
            points, index = np.unique(np.concatenate([points, added]), return_index=True)
            logs = np.concatenate([logs, self._compute_logs(step, added)])[index]
        visible = np.flatnonzero(self.powers[step] * (logs - logs.max()) >= _VISIBLE_LOG_RATIO)
        first, last = (visible[0], visible[-1]) if len(visible) else (0, len(points) - 1)
        low, high = points[max(first - 1, 0)], points[min(last + 1, len(points) - 1)]
        is_open = np.isinf(self.get_domain(step)) & (logs[[0, -1]] >= logs.max() - 1e-6)
        peak = math.nan if is_open.any() else points[logs.argmax()]
        return LikelihoodShape(np.union1d(points, np.linspace(low, high, 200)), logs.max(), peak, low, high)

    def _get_candidates(self, step: int) -> Array:
        """Return points near the posterior, the domain's ends and the observations, and far beyond them."""
        (lower, median, upper), (low, high) = self._quartiles[:, step], self.get_domain(step)
        observed = self._fit.get_problem(step).data.x[: math.ceil(self._fit.sizes[step])]
        levels = np.linspace(0, 1, min(len(observed), _MAX_OBSERVED_CANDIDATES))
        points = np.concatenate(
            [
                [low, median, high],
                median + np.outer([-1, 1], (upper - lower) * _OFFSETS).ravel(),
                *(end + (median - end) * np.geomspace(1e-9, 1, 46) for end in (low, high)),
                np.quantile(observed, levels, method="nearest") if len(observed) else [],
            ]
        )
        return np.unique(points[np.isfinite(points) & (low <= points) & (points <= high)])


def _find_domain(problem: InferenceProblem) -> tuple[float, float]:
    """Return the range around the prior's support in which the likelihood's arguments are valid."""
    (parameter,) = problem.model.parameters
    support = parameter.transform.low, parameter.transform.high

    def is_valid(value: float) -> bool:
        values = problem.model.bind_values([np.float64(value)], problem.data.columns)
        return find_domain_violation(problem.model.likelihood, values, problem.model.keys) is None

    def find_end(valid: float, sign: int) -> float:
        if math.isinf(valid):
            return valid
        candidates = valid + sign * (abs(valid) or 1) * np.geomspace(1e-12, 1e9, 43)
        for invalid in candidates:
            if not is_valid(invalid):
                break
            valid = invalid
        else:
            return sign * math.inf
        tolerance = 1e-12 * abs(invalid - valid)
        valid, _ = bisect_boundary(is_valid, valid, invalid, 45)
        return 0.0 if abs(valid) <= tolerance else float(f"{valid:.11g}")

    return min(support[0], find_end(support[0], -1)), max(support[1], find_end(support[1], 1))
