"""The posterior of √n(θ − θ̂), and its normal limit."""

import functools
from dataclasses import dataclass

import numpy as np

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.problems import InferenceProblem
from powerpost.analysis.variables import Variable
from powerpost.errors import create_input_error
from powerpost.model.arrays import Array, normal_density
from powerpost.model.expression import collect_names
from powerpost.stats.information import InformationMatrices, compute_information
from powerpost.stats.likelihood_surface import LikelihoodSurface
from powerpost.stats.maximum_likelihood import find_estimates, get_kink_step, is_differentiable


@dataclass(frozen=True)
class RescaledPosterior:
    """√n(θ − θ̂) under one series' posterior, for one variable. Arrays are [step]."""

    fit: SeriesFit
    name: str
    estimate: Array  # θ̂, or NaN where there is none
    limit_variance: Array
    sandwich_variance: Array

    @property
    def peak_density(self) -> Array:
        return self.fit.posterior.get_marginal(self.name).peak_density / np.sqrt(self.fit.sizes.clip(1e-9))

    def evaluate_curve(self, step: int) -> tuple[Array, Array] | None:
        """Return ascending points and their densities, or None where there is no estimate."""
        if np.isnan(self.estimate[step]):
            return None
        values, density = self.fit.posterior.get_marginal(self.name).evaluate_curve(step)
        scale = np.sqrt(self.fit.sizes[step])
        return scale * (values - self.estimate[step]), density / scale

    @np.errstate(all="ignore")
    def compute_distance(self, step: int) -> float:
        """Return the total variation distance to the limit: the posterior's mass in excess of it."""
        if (curve := self.evaluate_curve(step)) is None or not np.isfinite(self.limit_variance[step]):
            return np.nan
        z, density = curve
        limit = normal_density(z, self.limit_variance[step])
        if self.fit.posterior.get_marginal(self.name).is_unbounded[step]:
            return float(1 - np.trapezoid(np.minimum(density, limit), z))
        return min(1.0, float(np.trapezoid(np.maximum(density - limit, 0), z)))


class RescaledPosteriors:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._get_estimates = functools.cache(_compute_estimates)
        self._get_information = functools.cache(_compute_limit_information)
        for problem in analysis.problems:
            if not is_differentiable(problem.model):
                message = "this likelihood jumps as a parameter changes, so the posterior has no normal limit"
                raise create_input_error(f'{message}; use kind = "posterior"', "kind")

    @functools.cached_property
    def variables(self) -> list[Variable]:
        """The selected variables that the likelihood determines, which leaves out hyperparameters."""
        analysis = self._analysis
        variables = [
            variable
            for variable in analysis.variables
            if all(_is_in_likelihood(problem, variable) for problem in analysis.problems)
        ]
        if not variables or (analysis.spec.parameter and variables != analysis.variables):
            name = next(each.name for each in analysis.variables if each not in variables)
            message = f"`{name}` is not determined by the likelihood, so it has no normal limit"
            raise create_input_error(f"{message}; set `parameter` to names in the likelihood", "parameter")
        return variables

    @functools.cached_property
    def by_variable(self) -> dict[str, list[RescaledPosterior]]:
        return {
            variable.key: [
                self._rescale_posterior(fit, variable.key)
                for fit in self._analysis.fits
                if fit.has_variable(variable.key)
            ]
            for variable in self.variables
        }

    @np.errstate(divide="ignore")
    def _rescale_posterior(self, fit: SeriesFit, name: str) -> RescaledPosterior:
        estimates, variances = np.empty(len(fit.sizes)), np.empty((2, len(fit.sizes)))
        for problem in dict.fromkeys(fit.problems):
            steps = [step for step, other in enumerate(fit.problems) if other is problem]
            sizes, indices = np.unique(fit.sizes[steps], return_inverse=True)
            estimates[steps] = self._get_estimates(problem, tuple(sizes))[name][indices]
            variances[:, steps] = np.array(
                self._get_information(problem).compute_variances(problem.model, name)
            )[:, None]
        if not (variances[0] > 0).all():
            message = f"`{name}` has no normal limit, as the likelihood does not determine it smoothly"
            raise create_input_error(f"{message}; select another", "parameter")
        powers = 1 if self._analysis.spec.tempers_prior else fit.powers
        return RescaledPosterior(fit, name, estimates, variances[0] / powers, variances[1])


def _is_in_likelihood(problem: InferenceProblem, variable: Variable) -> bool:
    model = problem.model
    if variable not in problem.variables:
        return True
    keys = collect_names(model.derived[variable.key]).keys() if variable.is_derived else {variable.key}
    return keys <= model.likelihood.names.keys()


def _compute_estimates(problem: InferenceProblem, sizes: tuple[float, ...]) -> dict[str, Array]:
    """Return each variable's maximum-likelihood estimate as [size], with NaN where there is none."""
    theta = np.full((len(sizes), len(problem.model.keys)), np.nan)
    for row, estimate in enumerate(find_estimates(problem.model, problem.data.columns, np.array(sizes))):
        if estimate and estimate.is_unique:
            theta[row] = estimate.frame.identified_theta
    return problem.model.evaluate_variables(theta.T)


def _compute_limit_information(problem: InferenceProblem) -> InformationMatrices:
    """Return J and K under the true process or, where that is unknown, under the data's own distribution."""
    model, data, information = problem.model, problem.data, None
    if problem.limit_error:
        raise create_input_error(f'{problem.limit_error}; use kind = "posterior"', "kind")
    if data.process:
        information = problem.limit.information if problem.limit else None
    elif data.size:
        [estimate] = find_estimates(model, data.columns, np.array([float(data.size)]))
        if estimate and estimate.is_unique:
            surface = LikelihoodSurface.from_prefix(model, data.columns, data.size)
            information = compute_information(surface, estimate.frame, get_kink_step(data.size))
    if information is None:
        message = "there is no normal limit, as no single inner value fits best with finite J and K"
        raise create_input_error(
            f'{message}; check the model and the data, or use kind = "posterior"', "kind"
        )
    return information
