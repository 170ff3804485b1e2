"""Sequential Monte Carlo: reweight, resample and move a population from one stage to another."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from powerpost.inference.draws.sample import resample_indices
from powerpost.inference.smc.likelihoods.rowwise import RowwiseLikelihood
from powerpost.inference.smc.proposal import Population, Proposal, fit_proposal, normalize_weights
from powerpost.inference.smc.stage import PRIOR_STAGE, Stage
from powerpost.inference.smc.target import Target
from powerpost.model.arrays import Array

IMPROPER_CAUSE = (
    "its mass spreads too far to be bounded, so it may be improper; "
    "give it a more informative prior, or use a higher power"
)

_STEP_SIZES = np.array([1, 0.7, 0.4, 0.2, 0.08, 0.02])
_DECORRELATIONS = 1 - np.sqrt(1 - _STEP_SIZES**2)
_REQUIRED_DECORRELATION = 1.4  # leaves an autocorrelation of at most exp(−1.4)
_MIN_EFFECTIVE_FRACTION = 0.5
_MAX_INCREMENT_COUNT = 500
_MIN_SUBSAMPLE_SIZE = 64
_SUBSAMPLE_RATIO = 4


@dataclass(frozen=True)
class Effort:
    particle_count: int
    max_sweep_count: int  # Metropolis sweeps after each resampling
    max_component_count: int


def _find_increment(weights: Array, log_ratios: Array, remaining: float) -> float:
    """Return the largest exponent up to `remaining` for which reweighting keeps half of the sample."""
    is_possible = (log_ratios > -np.inf) & (weights > 0)
    weights, log_ratios = weights[is_possible], log_ratios[is_possible] - log_ratios[is_possible].max()

    def is_acceptable(increment: float) -> bool:
        factors = np.exp(np.maximum(increment * log_ratios, -300))
        return bool(
            (weights @ factors) ** 2 >= _MIN_EFFECTIVE_FRACTION * weights.sum() * (weights @ factors**2)
        )

    if is_acceptable(remaining):
        return remaining
    low, high = math.log(0.1 / -log_ratios.min()), math.log(remaining)
    while high - low > 0.03:
        middle = (low + high) / 2
        low, high = (middle, high) if is_acceptable(math.exp(middle)) else (low, middle)
    return math.exp(low)


class Sampler:
    """Holds the tuning that carries over between stages: the proposal, and the step sizes' frequencies."""

    def __init__(
        self, target: Target, effort: Effort, rng: np.random.Generator, report_progress: Callable[[], None]
    ) -> None:
        self.target, self.effort, self.rng, self.report_progress = target, effort, rng, report_progress
        self.proposal: Proposal | None = None
        self._acceptance_rates = np.full((2 if target.leaves else 1, len(_STEP_SIZES)), 0.5)

    def fit_proposal(self, population: Population, component_factor: int = 1) -> Proposal:
        max_count = component_factor * self.effort.max_component_count
        self.proposal = fit_proposal(self.target, population, self.proposal, max_count, self.rng)
        return self.proposal

    def move_particles(
        self, points: Array, log_densities: Array, stages: tuple[Stage, ...], exponents: Array
    ) -> tuple[Array, Array]:
        """Run Metropolis sweeps on Π stage^exponent until `points` decorrelate or the effort is spent.

        `log_densities` is [stage, particle]. Returns the new points and their log densities.
        """
        assert self.proposal is not None
        count, rng = points.shape[1], self.rng
        core, scores, log_proposals = self.proposal.encode_points(points)
        log_ratios = exponents @ log_densities - log_proposals
        decorrelations = np.zeros(len(self._acceptance_rates))
        for _ in range(self.effort.max_sweep_count):
            block = int(np.argmin(decorrelations))  # 0 is the core, and 1 the leaves
            if decorrelations[block] >= _REQUIRED_DECORRELATION:
                break
            gains = (self._acceptance_rates[block] * _DECORRELATIONS) ** 2 + 1e-12
            choices = rng.choice(len(_STEP_SIZES), count, p=0.85 * gains / gains.sum() + 0.15 / len(gains))
            step_sizes = _STEP_SIZES[choices]
            new_core, new_scores = core, scores
            if block:
                new_scores = np.sqrt(1 - step_sizes**2) * scores + step_sizes * rng.standard_normal(
                    scores.shape
                )
            else:
                new_core = self.proposal.mixture.propose_points(core, step_sizes, rng)
            new_points, log_proposals = self.proposal.decode_points(new_core, new_scores)
            new_log_densities = self.target.compute_log_density(new_points, stages)
            new_log_ratios = exponents @ new_log_densities - log_proposals
            is_accepted = (np.log(rng.random(count)) < new_log_ratios - log_ratios) & np.isfinite(
                new_log_ratios
            )
            points = np.where(is_accepted, new_points, points)
            core, scores = points[: len(core)], np.where(is_accepted, new_scores, scores)
            log_densities = np.where(is_accepted, new_log_densities, log_densities)
            log_ratios = np.where(is_accepted, new_log_ratios, log_ratios)
            accepted, tried = (np.bincount(choices, each, len(_STEP_SIZES)) for each in (is_accepted, None))
            self._acceptance_rates[block] = (accepted + 10 * self._acceptance_rates[block]) / (tried + 10)
            decorrelations[block] += accepted @ _DECORRELATIONS / count
            self.report_progress()
        return points, log_densities

    def move_population(self, population: Population, stage: Stage, count: int) -> Population:
        """Resample `count` particles and move them, with the current proposal."""
        points, weights, log_densities = population.select_particles(count, 1 - self.rng.random())
        points, log_densities = self.move_particles(points, log_densities[None], (stage,), np.ones(1))
        return Population(points, weights, log_densities[0])

    def bridge_stages(self, population: Population, start: Stage, end: Stage) -> Population:
        """Carry `population` from `start` to `end` along the geometric path between their densities."""
        points, weights, _ = population
        log_densities = np.array(
            [population.log_densities, self.target.compute_log_density(points, [end])[0]]
        )
        completed, remaining = 0.0, 1.0  # both are kept, as either can be below the rounding error of 1
        for _ in range(_MAX_INCREMENT_COUNT):
            log_ratios = np.where(weights > 0, log_densities[1] - log_densities[0], -np.inf)
            if np.count_nonzero(log_ratios > -np.inf) <= len(points) + 2:
                raise end.create_error(
                    self.target.parameters[0],
                    "almost no draw from the priors can produce the data; move the priors nearer to the data",
                )
            increment = _find_increment(weights, log_ratios, remaining)
            weights = normalize_weights(np.log(weights) + increment * log_ratios)
            completed, remaining = completed + increment, remaining - increment
            if not remaining:
                return Population(points, weights, log_densities[1])
            if remaining < 1e-24:
                break
            exponents = np.array([remaining, completed])
            self.fit_proposal(Population(points, weights, exponents @ log_densities))
            indices = resample_indices(weights, self.effort.particle_count, 1 - self.rng.random())
            points, log_densities = self.move_particles(
                points[:, indices], log_densities[:, indices], (start, end), exponents
            )
            weights = np.full(len(indices), 1 / len(indices))
        widest = int(np.argmax(np.median(np.abs(points), axis=1)))
        raise end.create_error(self.target.parameters[widest], IMPROPER_CAUSE)

    def _list_subsamples(self, end: Stage) -> list[Stage]:
        """Return cheaper stages on the way to `end`, each with a fraction of the rows of the next."""
        if not isinstance(self.target.likelihood, RowwiseLikelihood):
            return []
        has_moving_support = self.target.model.support_moves  # where tempering cannot soften a row's effect
        min_size = 0.5 if has_moving_support else _MIN_SUBSAMPLE_SIZE
        row_count = end.size if has_moving_support else min(end.size, self.target.likelihood.cost)
        strides = [_SUBSAMPLE_RATIO**exponent + 1 for exponent in range(12, 0, -1)]
        return [
            end._replace(prior_power=1, stride=stride) for stride in strides if row_count / stride >= min_size
        ]

    def sample_from_prior(self, end: Stage, *, uses_subsamples: bool) -> Population:
        """Draw a new population from the prior, and carry it to `end`."""
        count, start = self.effort.particle_count, PRIOR_STAGE
        points = self.target.unconstrain_values(
            self.target.model.sample_prior(self.rng, 2 * count), 2 * count
        )
        log_densities = self.target.compute_log_density(points, [start])[0]
        kept = np.flatnonzero(log_densities > -np.inf)[:count]
        if len(kept) < count / 10:
            raise end.create_error(
                self.target.parameters[np.argmax((~np.isfinite(points)).sum(axis=1))], IMPROPER_CAUSE
            )
        population = Population(points[:, kept], np.full(len(kept), 1 / len(kept)), log_densities[kept])
        for stage in [*(self._list_subsamples(end) if uses_subsamples else []), end]:
            population = self.bridge_stages(population, start, stage)
            self.fit_proposal(population)
            population, start = self.move_population(population, stage, count), stage
        return population
