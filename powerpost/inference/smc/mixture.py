"""A mixture of elliptical, heavy-tailed distributions, fitted to weighted particles by EM."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from powerpost.inference.draws.sample import compute_effective_size
from powerpost.model.arrays import Array, clipped_exp, logsumexp

# Each component is two Student distributions with one location and scale: a body, and a defensive tail.
_TAIL_WEIGHT = 0.1
_TAIL_DEGREES = 2.0
_MIN_WEIGHT = 0.05  # shared between the components, so that a minor mode is still proposed


def _get_body_degrees(dimension: int) -> float:
    return 6.0 + 3 * dimension


def _compute_radial_terms(squared_radii: Array, dimension: int) -> tuple[Array, Array]:
    """Return a standardized component's log density, and the probability that a point is from its tail."""
    if squared_radii.max(initial=0) < 1e30:  # single precision is thrice as fast, and accurate to about 1e-5
        squared_radii = squared_radii.astype(np.float32)
    body, tail = (
        math.log(weight)
        + math.lgamma((degrees + dimension) / 2)
        - math.lgamma(degrees / 2)
        - dimension / 2 * math.log(degrees * math.pi)
        - (degrees + dimension) / 2 * np.log(1 + squared_radii / degrees)
        for weight, degrees in (
            (1 - _TAIL_WEIGHT, _get_body_degrees(dimension)),
            (_TAIL_WEIGHT, _TAIL_DEGREES),
        )
    )
    ratio = 1 + np.exp((body - tail).clip(-40, 40))
    return np.maximum(tail + np.log(ratio), body), 1 / ratio


def compute_radial_scales(uniforms: Array, dimension: int) -> Array:
    """Map `uniforms` to the factors that turn normal vectors into a standardized component's draws."""
    is_tail = uniforms < _TAIL_WEIGHT
    body = _invert_chi_square((1 - uniforms) / (1 - _TAIL_WEIGHT), _get_body_degrees(dimension))
    return np.where(is_tail, _invert_chi_square(uniforms / _TAIL_WEIGHT, _TAIL_DEGREES), body) ** -0.5


def invert_component_cdf(probabilities: Array) -> Array:
    """Return the quantiles of a one-dimensional standardized component, by integrating its density."""
    edges = np.sinh(np.linspace(-15, 15, 12_001))
    densities = np.exp(_compute_radial_terms(((edges[1:] + edges[:-1]) / 2) ** 2, 1)[0].astype(float))
    cdf = np.cumulative_sum(densities * np.diff(edges), include_initial=True)
    return np.interp(probabilities, cdf / cdf[-1], edges)


def _invert_chi_square(probabilities: Array, degrees: float) -> Array:
    """Return the quantiles of χ² / `degrees` to about 1e-5, by integrating the density of its logarithm."""
    edges = np.linspace(-60 / degrees - 10 / math.sqrt(degrees), 10 / math.sqrt(degrees), 8001)
    centers = (edges[1:] + edges[:-1]) / 2
    cdf = np.cumulative_sum(np.exp(degrees / 2 * (centers - np.expm1(centers))), include_initial=True)
    return np.exp(np.interp(probabilities, cdf / cdf[-1], edges))


@dataclass(frozen=True)
class Mixture:
    weights: Array  # [component]
    means: Array  # [component, coordinate, 1]
    factors: Array  # [component, coordinate, coordinate]: Cholesky factors of the scale matrices

    @functools.cached_property
    def _inverse_factors(self) -> Array:
        return np.linalg.inv(self.factors)

    @property
    def dimension(self) -> int:
        return int(self.means.shape[1])

    def blend_components(self, other: Mixture, share: float) -> Mixture:
        """Return the components of both mixtures, with a total weight of `share` for `other`."""
        weights = np.concatenate([(1 - share) * self.weights, share * other.weights])
        return Mixture(
            weights, np.vstack([self.means, other.means]), np.vstack([self.factors, other.factors])
        )

    def widen_coordinates(self, centers: Array, widths: Array) -> Mixture:
        """Return a component for each coordinate, spread by its `centers` and `widths` along it alone."""
        mean = np.tensordot(self.weights, self.means, 1)
        offsets = self.means - mean
        scale = 2 * np.tensordot(self.weights, self.factors @ self.factors.mT + offsets * offsets.mT, 1)
        axes = np.eye(self.dimension)[:, :, None]
        means = mean * (1 - axes) + axes * centers[:, None]
        scales = scale * (1 - axes) * (1 - axes.mT) + axes * axes.mT * widths**2
        return Mixture(np.full(self.dimension, 1 / self.dimension), means, _factorize_scales(scales, means))

    def find_most_separated_coordinate(self) -> int:
        """Return the coordinate whose components are farthest apart, relative to the narrowest of them."""
        return int(
            np.argmax(self.means[:, :, 0].std(axis=0) / np.linalg.norm(self.factors, axis=2).min(axis=0))
        )

    def _evaluate_components(self, points: Array) -> tuple[Array, Array, Array]:
        """Return weighted log densities, squared radii and tail probabilities as [component, particle]."""
        squared_radii = np.empty((len(self.weights), points.shape[1]))
        for index, (inverse, mean) in enumerate(zip(self._inverse_factors, self.means, strict=True)):
            whitened = inverse @ (points - mean)
            squared_radii[index] = np.einsum("ip,ip->p", whitened, whitened)
        log_densities, tail_probabilities = _compute_radial_terms(squared_radii, self.dimension)
        log_scales = np.log(self.weights) - np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return log_densities + log_scales[:, None], squared_radii, tail_probabilities

    def compute_log_density(self, points: Array) -> Array:
        log_densities = self._evaluate_components(points)[0]
        return logsumexp(log_densities, 0) if len(log_densities) > 1 else log_densities[0]

    def _add_scaled(self, origins: Array, components: Array, standardized: Array) -> Array:
        if len(self.weights) == 1:
            return origins + self.factors[0] @ standardized
        for index, factor in enumerate(self.factors):
            selected = np.flatnonzero(components == index)
            origins[:, selected] += factor @ standardized[:, selected]
        return origins

    def transform_draws(self, selectors: Array, standardized: Array) -> Array:
        """Map uniform `selectors` [particle] and `standardized` draws [coordinate, particle] to points."""
        components = np.searchsorted(np.cumsum(self.weights)[:-1], selectors)
        return self._add_scaled(self.means[components, :, 0].T.copy(), components, standardized)

    def propose_points(self, points: Array, step_sizes: Array, rng: np.random.Generator) -> Array:
        """Take a Crank–Nicolson step that is reversible for this mixture. Size 1 is an independent draw."""
        count = points.shape[1]
        log_densities, squared_radii, tail_probabilities = self._evaluate_components(points)
        is_fresh = step_sizes == 1
        log_densities[:, is_fresh] = np.log(self.weights)[:, None]
        cumulative = np.cumsum(clipped_exp(log_densities - log_densities.max(axis=0)), axis=0)
        components = (cumulative[:-1] < rng.random(count) * cumulative[-1]).sum(axis=0)
        selected = components, np.arange(count)
        is_tail = rng.random(count) < np.where(is_fresh, _TAIL_WEIGHT, tail_probabilities[selected])
        degrees = np.where(is_tail, _TAIL_DEGREES, _get_body_degrees(self.dimension))
        variances = (degrees + np.where(is_fresh, 0, squared_radii[selected])) / rng.chisquare(
            degrees + np.where(is_fresh, 0, self.dimension)
        )
        means = self.means[components, :, 0].T
        noise = rng.standard_normal(points.shape) * (step_sizes * np.sqrt(variances))
        return self._add_scaled(means + np.sqrt(1 - step_sizes**2) * (points - means), components, noise)

    def refine_components(self, points: Array, weights: Array, iteration_count: int) -> Mixture:
        """Return the mixture after `iteration_count` EM steps on `points` with normalized `weights`."""
        mixture, dimension, sample_size = self, self.dimension, compute_effective_size(weights)
        for _ in range(iteration_count):
            log_densities, squared_radii, tail_probabilities = mixture._evaluate_components(points)
            masses = clipped_exp(log_densities - logsumexp(log_densities, 0)) * weights
            totals = masses.sum(axis=1)
            is_kept = (totals * sample_size > dimension + 2) | (totals == totals.max())
            degrees = _get_body_degrees(dimension)
            masses *= (1 - tail_probabilities) * (degrees + dimension) / (degrees + squared_radii) + (
                tail_probabilities * (_TAIL_DEGREES + dimension) / (_TAIL_DEGREES + squared_radii)
            )
            masses, totals = np.fmax(masses[is_kept], 0), totals[is_kept]
            masses /= masses.sum(axis=1, keepdims=True)
            means = (masses @ points.T)[:, :, None]
            scales = np.array(
                [
                    ((points - mean) * mass) @ (points - mean).T
                    for mean, mass in zip(means, masses, strict=True)
                ]
            )
            # A component with few particles keeps part of its previous shape, and so its full rank.
            previous = mixture.factors[is_kept] @ mixture.factors[is_kept].mT
            sizes = np.trace(np.linalg.solve(previous, scales), axis1=1, axis2=2) / dimension
            shares = np.minimum(2 / (totals * sample_size), 1)[:, None, None]
            scales += shares * (np.maximum(sizes, 1e-6)[:, None, None] * previous - scales)
            mixture = Mixture(totals / totals.sum(), means, _factorize_scales(scales, means))
        return Mixture(
            (1 - _MIN_WEIGHT) * mixture.weights + _MIN_WEIGHT / len(mixture.weights),
            mixture.means,
            mixture.factors,
        )


def _factorize_scales(scales: Array, means: Array) -> Array:
    jitter = 1e-13 * scales.diagonal(axis1=1, axis2=2) + (1e-15 * means[:, :, 0]) ** 2 + 1e-200
    return np.linalg.cholesky(scales + jitter[:, None] * np.eye(scales.shape[1]))


def fit_single_component(points: Array, weights: Array) -> Mixture:
    """Fit one component, starting from the particles whose every coordinate is near its median."""
    medians = np.median(
        points[:, weights > 0.1 * weights.mean()][:, :: len(weights) // 256 + 1], axis=1, keepdims=True
    )
    deviations = np.abs(points - medians)
    widths = np.median(deviations[:, :: len(weights) // 256 + 1], axis=1, keepdims=True) + 1e-100
    masses = weights / (1 + ((deviations / widths).max(axis=0) / 8) ** 4)
    masses /= masses.sum()
    mean = (points @ masses)[:, None]
    scale = ((points - mean) * masses) @ (points - mean).T
    return Mixture(np.ones(1), mean[None], _factorize_scales(scale[None], mean[None])).refine_components(
        points, weights, 2
    )


def fit_components(
    points: Array, weights: Array, single: Mixture, count: int, rng: np.random.Generator
) -> Mixture:
    """Fit up to `count` components, seeded by k-means++ in the marginal units of `single`."""
    widths = np.linalg.norm(single.factors[0], axis=1, keepdims=True)
    standardized = np.arcsinh((points - single.means[0]) / widths)
    distances = np.empty((count, len(weights)))
    nearest = np.ones(len(weights))
    for index in range(count):
        cumulative = np.cumsum(weights * nearest)
        seed = np.searchsorted(cumulative[:-1], rng.random() * cumulative[-1])
        distances[index] = ((standardized - standardized[:, seed, None]) ** 2).sum(axis=0)
        nearest = distances[: index + 1].min(axis=0)
    masses = (distances == nearest) * weights
    masses = masses[masses.sum(axis=1) > 0]
    means = (masses @ points.T / masses.sum(axis=1, keepdims=True))[:, :, None]
    scales = np.array(
        [
            ((points - mean) * mass) @ (points - mean).T / mass.sum()
            for mean, mass in zip(means, masses, strict=True)
        ]
    )
    scales += 1e-4 * single.factors[0] @ single.factors[0].T
    return Mixture(
        masses.sum(axis=1) / masses.sum(), means, _factorize_scales(scales, means)
    ).refine_components(points, weights, 8)
