"""The marginal prior of any variable."""

import functools
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.sweep_grid import select_constants
from powerpost.errors import PowerpostError
from powerpost.inference.protocols import Marginal, Posterior
from powerpost.inference.quadrature.backend import create_distribution_marginal
from powerpost.model.arrays import Array
lazy from powerpost.inference.concatenation import ConcatenatedMarginal


class MarginalPrior(NamedTuple):
    marginal: Marginal  # has one step, unless a swept constant changes the prior
    identity: Hashable  # equal for the series that have the same prior


class Priors:
    """Priors as the spec states them, before any tempering."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._create_marginal = functools.cache(create_distribution_marginal)
        self._joint_priors: dict[object, Posterior] = {}

    def get_prior(self, fit: SeriesFit, name: str) -> MarginalPrior:
        """Return the prior of the variable `name` under the model of `fit`."""
        models = {problem: problem.model for problem in fit.problems}
        parameters = {
            problem: next((each for each in model.parameters if each.key == name), None)
            for problem, model in models.items()
        }
        distributions = {problem: each.prior for problem, each in parameters.items() if each}
        if len(distributions) < len(models) or any(each.names for each in distributions.values()):
            identity = tuple((model.parameters, model.derived_expressions) for model in models.values())
            return MarginalPrior(self._get_joint_prior(fit).get_marginal(name), identity)
        distinct = tuple(dict.fromkeys(distributions.values()))
        if len(distinct) == 1:
            return MarginalPrior(self._create_marginal(distinct[0]), distinct)
        parts = [self._create_marginal(distributions[problem]) for problem in fit.problems]
        return MarginalPrior(ConcatenatedMarginal(parts, list(np.arange(len(parts))[:, None])), distinct)

    def _get_joint_prior(self, fit: SeriesFit) -> Posterior:
        if (problem := fit.series.problem) not in self._joint_priors:
            values = {**select_constants(self._analysis.grid.values), "n": np.zeros(1)}
            (prior,) = self._analysis.fit_series([replace(fit.series, power=1.0)], values)
            self._joint_priors[problem] = prior.posterior
        return self._joint_priors[problem]

    @np.errstate(all="ignore")
    def compute_bayes_factor(self, fit: SeriesFit, name: str, value: float) -> Array:
        """Return the Savage-Dickey ratio for `name` = `value` as [step], with NaN where there is none."""
        undefined = np.full(len(fit.sizes), np.nan)
        if not fit.series.problem.has_model:
            return undefined
        try:
            if self._analysis.spec.tempers_prior:  # the model's prior is then the tempered one
                values = {**self._analysis.grid.values, "n": np.zeros(1)}
                prior = self._analysis.fit_series([fit.series], values)[0].posterior.get_marginal(name)
            else:
                prior = self.get_prior(fit, name).marginal
        except PowerpostError:  # the prior alone is improper, or cannot be integrated
            return undefined
        point = np.full((1, 1), value)
        ratio = (fit.posterior.get_marginal(name).compute_density(point) / prior.compute_density(point))[0]
        return np.where(np.isfinite(ratio), ratio, np.nan)
