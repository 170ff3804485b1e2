"""The density that the sampler explores, in unconstrained coordinates."""

import functools
from collections.abc import Sequence

import numpy as np

from powerpost.inference.smc.likelihoods.conjugate import ConjugateLikelihood
from powerpost.inference.smc.likelihoods.gaussian import GaussianLikelihood
from powerpost.inference.smc.likelihoods.linear_structure import find_linear_structure
from powerpost.inference.smc.likelihoods.protocol import MarginalLikelihood
from powerpost.inference.smc.likelihoods.rowwise import RowwiseLikelihood
from powerpost.inference.smc.likelihoods.terms import split_terms
from powerpost.inference.smc.stage import Stage
from powerpost.model.arrays import Array, Columns
from powerpost.model.expression import Call, Lookup, Name
from powerpost.model.model import Model
from powerpost.model.parameter import Parameter

_MAX_LOG_COORDINATE = 200.0
_MAX_REAL_COORDINATE = 1e90
_MAX_MIXTURE_ONLY_DIMENSION = 12
_LINK_FUNCTIONS = ("exp", "logistic", "normal_cdf", "sqrt")


def create_likelihood(model: Model, data: Columns, prior_powers: Array | None) -> MarginalLikelihood:
    """Integrate out what is exact at all `prior_powers`, or nothing if that is None."""
    integrates_latents = prior_powers is not None and bool(np.all(prior_powers > 0))
    if structure := find_linear_structure(model, integrates_latents=integrates_latents):
        return GaussianLikelihood(model, data, structure)
    conjugate = ConjugateLikelihood.from_model(model, data) if np.all(prior_powers == 1) else None
    return conjugate or RowwiseLikelihood(model, data)


class Target:
    """Points are [coordinate, particle]: the core parameters, and then the leaves of a hierarchy.

    A coordinate is the parameter itself on the real line, a log on a half-line and a logit on an interval.
    """

    def __init__(self, model: Model, likelihood: MarginalLikelihood) -> None:
        self.model, self.likelihood = model, likelihood
        sampled = [each for each in model.sampling_order if each.key not in likelihood.latent_keys]
        parent_keys = {parent.key for each in sampled for parent in each.parents}
        self.leaves = [
            each
            for each in sampled
            if each.key not in parent_keys
            and (each.parents or (each.vector and len(sampled) > _MAX_MIXTURE_ONLY_DIMENSION))
        ]
        self.core = [each for each in sampled if each not in self.leaves]
        self.parameters = [*self.core, *self.leaves]
        self.cost = likelihood.cost + 3 * len(self.parameters)

    @functools.cached_property
    def is_irregular(self) -> bool:
        """Whether the likelihood may have separated modes: it is no generalized linear model."""
        model, component = self.model, self.model.likelihood.single_component
        if (
            component is None
            or component.family.spiky
            or any(not each.prior.single_component for each in model.parameters)
        ):
            return True
        predictors = [
            node.operands[0] if isinstance(node, Call) and node.name in _LINK_FUNCTIONS else node
            for each in (component, *(parameter.prior.components[0] for parameter in model.parameters))
            for node in each.arguments
        ]
        return not all(
            len(factors) <= 1 and all(isinstance(each, Name | Lookup) for each in factors)
            for node in predictors
            for _, factors in split_terms(node, model.keys)
        )

    @functools.cached_property
    def _fixed_supports(self) -> dict[str, tuple[float, float]]:
        return {
            each.key: (each.transform.low, each.transform.high)
            for each in self.parameters
            if not each.has_moving_support
        }

    def _get_support(self, parameter: Parameter, values: Columns) -> tuple[Array, Array, bool, bool]:
        """Return the bounds of `parameter` given its parents' `values`, and whether each is finite."""
        low, high = self._fixed_supports.get(parameter.key) or parameter.prior.get_support(values)
        return low, high, bool(np.isfinite(low).any()), bool(np.isfinite(high).any())

    def constrain_points(self, points: Array) -> tuple[dict[str, Array], Array]:
        """Return the values of the first `len(points)` parameters, and the log Jacobian [particle].

        The Jacobian is −∞ or NaN where a value overflows or rounds to a bound.
        """
        values: dict[str, Array] = {}
        log_jacobian = np.zeros(points.shape[1])
        for parameter, coordinate in zip(self.parameters, points, strict=False):
            low, high, has_low, has_high = self._get_support(parameter, values)
            limit = _MAX_LOG_COORDINATE if has_low or has_high else _MAX_REAL_COORDINATE
            log_jacobian[np.abs(coordinate) > limit] = -np.inf
            if has_low and has_high:
                gap = (high - low) / (1 + np.exp(np.abs(coordinate)))
                value = np.where(coordinate < 0, low + gap, high - gap)
                log_jacobian += np.log((value - low) / (high - low) * (high - value))
            elif has_low or has_high:
                value = low + np.exp(coordinate) if has_low else high - np.exp(-coordinate)
                is_positive = np.ndim(low) == 0 and low == 0  # so that the value cannot round to its bound
                log_jacobian += (
                    coordinate if is_positive else np.log(value - low if has_low else high - value)
                )
            else:
                value = coordinate
            values[parameter.key] = value
        return values, log_jacobian

    def unconstrain_values(self, values: Columns, count: int) -> Array:
        """Return the points of [count] `values`. A value on a bound gives an infinite coordinate."""
        points = np.empty((len(self.parameters), count))
        for index, parameter in enumerate(self.parameters):
            low, high, has_low, has_high = self._get_support(parameter, values)
            value = values[parameter.key]
            if has_low or has_high:
                value = (np.log(value - low) if has_low else 0) - (np.log(high - value) if has_high else 0)
            points[index] = value
        return points

    def find_unbounded_parameter(self, points: Array, weights: Array, max_mass: float) -> Parameter | None:
        """Return a parameter with more than `max_mass` near the limits of floating point, if there is one."""
        values, _ = self.constrain_points(points)
        for parameter, coordinate in zip(self.parameters, points, strict=True):
            low, high, has_low, has_high = self._get_support(parameter, values)
            value = values[parameter.key]
            is_extreme = np.minimum(value - low, high - value) < 1e-14 * np.abs(value)
            limit = 0.9 * _MAX_LOG_COORDINATE if has_low or has_high else 1e-10 * _MAX_REAL_COORDINATE
            if weights @ (is_extreme | (np.abs(coordinate) > limit)) > max_mass:
                return parameter
        return None

    def compute_log_density(self, points: Array, stages: Sequence[Stage]) -> Array:
        """Return the unnormalized log density as [stage, particle], with −∞ where it is undefined."""
        values, log_jacobian = self.constrain_points(points)
        log_prior = sum(each.compute_log_prior(values[each.key], values) for each in self.parameters)
        result = self.likelihood.compute_log_density(values, points.shape[1], stages)
        result += log_jacobian + np.array([[stage.prior_power] for stage in stages]) * log_prior
        return np.where(np.isfinite(result), result, -np.inf)

    def complete_values(self, points: Array, stage: Stage, normals: Array) -> Columns:
        """Return every parameter's values, drawing the latent ones from `normals` [variate, draw].

        Each of `points` has equally many draws, which are adjacent.
        """
        values, _ = self.constrain_points(points)
        if not self.likelihood.latent_keys:
            return values
        latents = self.likelihood.draw_latents(values, points.shape[1], stage, normals)
        values = {key: np.repeat(each, normals.shape[1] // len(each)) for key, each in values.items()}
        return values | dict(zip(self.likelihood.latent_keys, latents, strict=True))
