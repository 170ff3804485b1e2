"""A learned reparameterization of a hierarchy's leaves, between centered and non-centered.

A leaf's prior, given the core, is approximated as normal, and the data's effect on it as a normal factor
whose mean is linear in the core. Their product standardizes the leaf whether the data are weak or strong.
"""

import math
from dataclasses import dataclass

import numpy as np
lazy import scipy.special

from powerpost.inference.smc.target import Target
from powerpost.model.arrays import Array, Columns
from powerpost.model.distribution import Distribution
from powerpost.model.family import LocationScale
from powerpost.model.truncation import Truncated

_MAX_FEATURE_COUNT = 20
_NEWTON_ITERATION_COUNT = 7
_UNINFORMATIVE_SCALE = 1e30


def _approximate_prior(prior: Distribution, values: Columns) -> tuple[Array, Array]:
    """Return the location and scale of `prior` in its unconstrained coordinate."""
    component = prior.single_component
    if (
        component is None
        or not prior.names
        or component.family.bounds
        or isinstance(component.family, Truncated)
    ):
        return 0.0, _UNINFORMATIVE_SCALE
    arguments = component.evaluate_arguments(values)

    def approximate_trigamma(shape: Array) -> Array:
        return 1 / shape + 0.7 / shape**2

    match component.name:
        case "gamma" | "inverse_gamma":
            location = scipy.special.digamma(arguments[0]) - np.log(arguments[1])
            sign = 1 if component.name == "gamma" else -1
            return sign * location, np.sqrt(approximate_trigamma(arguments[0]))
        case "beta":
            location = scipy.special.digamma(arguments[0]) - scipy.special.digamma(arguments[1])
            return location, np.sqrt(sum(map(approximate_trigamma, arguments)))
        case name if name == "lognormal" or isinstance(component.family, LocationScale):
            return arguments[-2], arguments[-1]
        case "weibull":
            return np.log(arguments[1]), 1.2 / arguments[0]
        case _:
            return np.log(component.family.compute_center(*arguments)), 1.2


def _approximate_priors(target: Target, core: Array) -> tuple[Array, Array]:
    """Return the prior locations and precisions of the leaves as [leaf, particle]."""
    values, _ = target.constrain_points(core)
    approximations = {
        prior: _approximate_prior(prior, values) for prior in {each.prior for each in target.leaves}
    }
    locations, precisions = np.empty((2, len(target.leaves), core.shape[1]))
    for index, leaf in enumerate(target.leaves):
        location, scale = approximations[leaf.prior]
        locations[index], precisions[index] = location, np.clip(scale, 1e-100, 1e100) ** -2.0
    return locations, precisions


@dataclass(frozen=True)
class _DataFactor:
    """exp(−precision · x²/2 + slopes · features · x), where x is a leaf minus its `origins`."""

    origins: Array  # [leaf, 1]
    precisions: Array  # [leaf, 1]
    slopes: Array  # [leaf, feature]

    def compute_conditional(
        self, locations: Array, prior_precisions: Array, features: Array
    ) -> tuple[Array, Array]:
        """Return each leaf's conditional mean and variance as [leaf, particle]."""
        variances = 1 / (prior_precisions + self.precisions)
        pull = self.slopes @ features - self.precisions * (locations - self.origins)
        return locations + pull * variances, variances


def _fit_data_factor(
    leaves: Array, locations: Array, prior_precisions: Array, features: Array, weights: Array
) -> _DataFactor:
    """Maximize the leaves' conditional likelihood by Newton's method on its profile over the precisions."""
    size = len(features)
    products = (features[:, None] * features).reshape(size * size, -1).T
    origins = (leaves @ weights)[:, None]
    centered, gaps = leaves - origins, locations - origins
    residuals = (
        centered
        - (centered * weights)
        @ features.T
        @ np.linalg.pinv((weights @ products).reshape(size, size))
        @ features
    )
    precisions = 1 / ((residuals**2 @ weights)[:, None] + 1e-200)
    for _ in range(_NEWTON_ITERATION_COUNT):
        variances = 1 / (prior_precisions + precisions)
        weighted_variances = variances * weights
        information = (weighted_variances @ products).reshape(-1, size, size)
        inverse = np.linalg.inv(
            information + 1e-9 * information[:, :1, :1] * np.eye(size) + 1e-300 * np.eye(size)
        )
        means = gaps - precisions * gaps * variances
        slopes = np.matvec(inverse, ((centered - means) * weights) @ features.T)
        factor = _DataFactor(origins, precisions, slopes)
        means += (slopes @ features) * variances
        gradient = (variances + means**2 - centered**2) @ weights / 2
        coupling = (weighted_variances * means) @ features.T
        curvature = (weighted_variances * (variances / 2 + means**2)).sum(axis=1)
        curvature -= np.vecdot(coupling, np.matvec(inverse, coupling))
        precisions = np.clip(
            precisions + np.nan_to_num(gradient / curvature)[:, None], precisions / 6, precisions * 6
        )
    return factor


@dataclass(frozen=True)
class LeafTransform:
    """Maps standard normal scores to leaves: a skew, a linear map, and then the conditional mean and sd."""

    target: Target
    feature_map: Array  # [feature, 1 + core coordinate]
    data_factor: _DataFactor
    offsets: Array  # [leaf, 1]
    cholesky: Array  # [leaf, leaf]
    tail_weights: Array  # [leaf, 1]: δ in (sinh δz + κ cosh δz) / δ
    skews: Array  # [leaf, 1]: κ

    @classmethod
    def from_points(cls, target: Target, points: Array, weights: Array) -> LeafTransform:
        core, leaves = np.split(points, [len(target.core)])
        center = core @ weights
        widths = np.sqrt((core - center[:, None]) ** 2 @ weights) + 1e-100
        scalars = [index for index, each in enumerate(target.core) if not each.vector][:_MAX_FEATURE_COUNT]
        standardization = np.column_stack([-center / widths, np.diag(1 / widths)])[scalars]
        feature_map = np.vstack([np.eye(1, len(core) + 1), standardization])
        features = feature_map[:, :1] + feature_map[:, 1:] @ core
        priors = _approximate_priors(target, core)
        data_factor = _fit_data_factor(leaves, *priors, features, weights)
        means, variances = data_factor.compute_conditional(*priors, features)

        residuals = np.clip(np.nan_to_num((leaves - means) / np.sqrt(variances)), -1e6, 1e6)
        offsets = (residuals @ weights)[:, None]
        residuals -= offsets
        covariance = (residuals * weights) @ residuals.T
        diagonal = np.diag(covariance.diagonal() + 1e-100)
        covariance += 1e-10 * diagonal
        # Correlations are kept only if they gain more than estimating them costs.
        gain = np.linalg.slogdet(diagonal)[1] - np.linalg.slogdet(covariance)[1]
        cholesky = np.linalg.cholesky(
            covariance if gain > len(leaves) ** 2 * (weights @ weights) else diagonal
        )
        whitened = np.clip(np.linalg.inv(cholesky) @ residuals, -6, 6)
        squares = whitened**2
        skewness, kurtosis = (squares * whitened) @ weights, (squares * squares) @ weights - 3
        tail_weights = np.clip(
            np.maximum(np.abs(skewness) / 2.7, np.sqrt(np.maximum(kurtosis, 0) / 5)), 0.1, 0.7
        )
        skews = np.clip(skewness / (3 * tail_weights * (1 + tail_weights**2)), -0.85, 0.85)
        growth = np.exp(tail_weights**2)
        cholesky = cholesky / np.sqrt(((1 + skews**2) * growth**2 + skews**2 - 1) / 2 - skews**2 * growth)
        offsets -= cholesky @ (skews * np.sqrt(growth))[:, None]
        return cls(target, feature_map, data_factor, offsets, cholesky, tail_weights[:, None], skews[:, None])

    def _compute_conditional(self, core: Array) -> tuple[Array, Array]:
        features = self.feature_map[:, :1] + self.feature_map[:, 1:] @ core
        means, variances = self.data_factor.compute_conditional(
            *_approximate_priors(self.target, core), features
        )
        return means, np.sqrt(variances)

    def _compute_log_density(self, scores: Array, derivatives: Array) -> Array:
        constant = np.log(self.cholesky.diagonal() * self.tail_weights[:, 0] * math.sqrt(2 * math.pi)).sum()
        return -np.einsum("ip,ip->p", scores, scores) / 2 - np.log(derivatives).sum(axis=0) - constant

    def transform_scores(self, core: Array, scores: Array) -> tuple[Array, Array]:
        """Return the leaves [leaf, particle] for normal `scores`, and their log density given `core`."""
        means, widths = self._compute_conditional(core)
        growth = np.exp(self.tail_weights * scores)
        rising, falling = (1 + self.skews) / 2 * growth, (1 - self.skews) / 2 / growth
        leaves = means + widths * (self.offsets + self.cholesky @ (rising - falling))
        return leaves, self._compute_log_density(scores, widths * (rising + falling))

    def compute_scores(self, core: Array, leaves: Array) -> tuple[Array, Array]:
        """Invert `transform_scores`: return the scores of `leaves`, and the same log density."""
        means, widths = self._compute_conditional(core)
        skewed = np.linalg.inv(self.cholesky) @ ((leaves - means) / widths - self.offsets)
        root = np.sqrt(1 - self.skews**2)
        scores = (np.arcsinh(skewed / root) - np.arctanh(self.skews)) / self.tail_weights
        return scores, self._compute_log_density(scores, widths * np.hypot(skewed, root))
