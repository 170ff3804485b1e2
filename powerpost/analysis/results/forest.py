"""Unpooled estimates: each variable at the maximum of the likelihood, with no prior."""

import functools

import numpy as np

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.problems import InferenceProblem
from powerpost.model.arrays import Array
from powerpost.progress import track_progress
from powerpost.stats.likelihood_surface import LikelihoodSurface
from powerpost.stats.optimization import climb_likelihood

_START_COUNT = 3
_AGREEMENT = 0.005  # of the width of the posterior's 95% interval


class UnpooledEstimates:
    def __init__(self, analysis: Analysis) -> None:
        self._candidates: dict[tuple[InferenceProblem, float], dict[str, Array]] = {}
        self.get_estimates = functools.cache(self._compute_estimates)

    def _compute_estimates(self, fit: SeriesFit, name: str) -> Array:
        """Return the estimate of `name` as [step], with NaN where the rows so far do not determine it."""
        steps = track_progress("unpooled estimates", range(len(fit.sizes)))
        candidates = np.array([self._get_candidates(fit, step)[name] for step in steps])
        # Searches from different starts agree only where the maximum is finite and unique.
        low, high = fit.get_interval(name, 0.95)
        is_determined = np.ptp(candidates, axis=1) < _AGREEMENT * (high - low).min()
        return np.where(is_determined, candidates.mean(axis=1), np.nan)

    def _get_candidates(self, fit: SeriesFit, step: int) -> dict[str, Array]:
        """Return each variable's [start] values at the maxima reached from a few posterior draws."""
        problem, size = key = fit.get_problem(step), fit.sizes[step]
        if key not in self._candidates:
            model, theta = problem.model, np.full((_START_COUNT, len(problem.model.keys)), np.nan)
            if size:
                surface = LikelihoodSurface.from_prefix(model, problem.data.columns, size)
                draws = fit.posterior.get_draws(int((fit.sizes * fit.powers).argmax()), _START_COUNT)
                for row, start in enumerate(np.column_stack([draws[name] for name in model.keys])):
                    if frame := climb_likelihood(surface, start):
                        theta[row] = frame.identified_theta
            self._candidates[key] = model.evaluate_variables(theta.T)
        return self._candidates[key]
