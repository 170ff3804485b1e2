"""An approximation to a stage's density that can be sampled and evaluated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from powerpost.inference.draws.sample import compute_effective_size, resample_indices
from powerpost.inference.smc.leaves import LeafTransform
from powerpost.inference.smc.mixture import Mixture, fit_components, fit_single_component
from powerpost.inference.smc.target import Target
from powerpost.model.arrays import Array

_ACCEPTABLE_MISMATCH = 0.35  # the mean absolute deviation of log(density / proposal)
_MIN_LOG_LIKELIHOOD_GAIN = 0.02


class Population(NamedTuple):
    points: Array  # [coordinate, particle]
    weights: Array  # [particle], which sum to 1
    log_densities: Array  # [particle], unnormalized

    @property
    def effective_size(self) -> float:
        return compute_effective_size(self.weights)

    def select_particles(self, count: int, offset: float = 0.5) -> Population:
        """Return `count` equally weighted particles, by systematic resampling from `offset` in (0, 1]."""
        indices = resample_indices(self.weights, count, offset)
        return Population(self.points[:, indices], np.full(count, 1 / count), self.log_densities[indices])

    def select_prefix(self, effective_size: int) -> Population:
        """Return the first particles, which keep the balance of quasi-random points that resampling loses."""
        count = 2 ** round(math.log2(effective_size * len(self.weights) / self.effective_size))
        points, weights, log_densities = Population(*(each[..., :count] for each in self)).drop_negligible()
        return Population(points, weights / weights.sum(), log_densities)

    def drop_negligible(self) -> Population:
        is_kept = self.weights > 1e-6 / len(self.weights)
        return Population(self.points[:, is_kept], self.weights[is_kept], self.log_densities[is_kept])


def merge_populations(populations: Sequence[Population], shares: Sequence[float] | None = None) -> Population:
    """Pool `populations`, with equal total weights unless `shares` lists them."""
    points, weights, log_densities = (np.hstack(arrays) for arrays in zip(*populations, strict=True))
    weights *= np.repeat(shares or [1] * len(populations), [len(each.weights) for each in populations])
    return Population(points, weights / weights.sum(), log_densities)


def normalize_weights(log_weights: Array) -> Array:
    weights = np.exp(np.maximum(log_weights - log_weights.max(), -700)) * (log_weights > -np.inf)
    return weights / weights.sum()


@dataclass(frozen=True)
class Proposal:
    """A mixture over the core, and a conditional distribution of the leaves."""

    mixture: Mixture
    leaves: LeafTransform | None

    def encode_points(self, points: Array) -> tuple[Array, Array, Array]:
        """Return the core and the leaves' scores of `points`, and the proposal's log density there."""
        core, scores = np.split(points, [self.mixture.dimension])
        log_density = self.mixture.compute_log_density(core)
        if self.leaves:
            scores, conditional = self.leaves.compute_scores(core, scores)
            log_density += conditional
        return core, scores, log_density

    def decode_points(self, core: Array, scores: Array) -> tuple[Array, Array]:
        """Return the points with this `core` and these `scores`, and the proposal's log density there."""
        log_density = self.mixture.compute_log_density(core)
        if not self.leaves:
            return core, log_density
        leaves, conditional = self.leaves.transform_scores(core, scores)
        return np.vstack([core, leaves]), log_density + conditional


def fit_proposal(
    target: Target,
    population: Population,
    previous: Proposal | None,
    max_component_count: int,
    rng: np.random.Generator,
) -> Proposal:
    """Fit a proposal to `population`, adding components while they improve the fit."""
    points, weights, log_densities = population.drop_negligible()
    core = points[: len(target.core)]
    leaves = LeafTransform.from_points(target, points, weights) if target.leaves else None
    if leaves:
        log_densities = log_densities - leaves.compute_scores(core, points[len(core) :])[1]
    parameter_cost = len(core) * (len(core) + 3) / 2 / population.effective_size + 1e-3

    def assess_mixture(mixture: Mixture) -> tuple[float, bool]:
        """Return the penalized log likelihood of `mixture`, and whether it needs no more components."""
        log_proposals = mixture.compute_log_density(core)
        log_ratios = log_densities - log_proposals
        mismatch = np.abs(log_ratios - log_ratios @ weights) @ weights
        score = log_proposals @ weights - len(mixture.weights) * parameter_cost
        return score, mismatch < _ACCEPTABLE_MISMATCH

    best = single = fit_single_component(core, weights)
    best_score, is_adequate = assess_mixture(single)
    if not is_adequate and previous and len(previous.mixture.weights) > 1:
        candidate = previous.mixture.refine_components(core, weights, 4)
        if (assessment := assess_mixture(candidate))[0] > best_score + _MIN_LOG_LIKELIHOOD_GAIN:
            best, (best_score, is_adequate) = candidate, assessment
    count = len(best.weights)
    while not is_adequate and count < max_component_count and parameter_cost * count < 0.2:
        count = min(2 * count + 1, max_component_count)
        candidate = fit_components(core, weights, single, count, rng)
        if not (assessment := assess_mixture(candidate))[0] > best_score + _MIN_LOG_LIKELIHOOD_GAIN:
            break
        best, (best_score, is_adequate) = candidate, assessment
    return Proposal(best, leaves)
