"""A stage's final draws: importance sampling from a fitted proposal, or Markov chains where that fails."""

import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from powerpost.inference.draws.sample import resample_indices
from powerpost.inference.smc.accuracy import (
    MAX_MEDIAN_ERROR,
    Tolerances,
    assess_draws,
    compute_standard_error,
    list_known_tail_indices,
    sum_replicates,
)
from powerpost.inference.smc.base_points import generate_base_points, generate_uniforms
from powerpost.inference.smc.chains import estimate_by_bridge, run_chains
from powerpost.inference.smc.estimate import Estimate, stack_variables
from powerpost.inference.smc.proposal import Population, Proposal, merge_populations, normalize_weights
from powerpost.inference.smc.stage import PRIOR_STAGE, Stage
from powerpost.inference.smc.target import Target
from powerpost.inference.smc.tempering import IMPROPER_CAUSE, Sampler
from powerpost.model.arrays import Array, Columns, split_range

_MIN_DRAW_COUNT = 4096
_REFIT_SAMPLE_SIZE = 16_383
_CHUNK_SIZE = 8192  # points, which bounds the memory of temporary arrays
_MAX_DRAW_CELL_COUNT = 14_000_000
_MAX_SHORT_PATH_LENGTH = 12
_MAX_FRAME_DRAW_COUNT = 16_384  # what a heavy-tailed moment may cost, inside a long path
_MIN_EFFECTIVE_SIZE = 1500
_MIN_EFFICIENCY = 0.03  # effective size per importance draw, below which Markov chains are cheaper
_PROGRESS_INTERVAL_COST = 50_000_000
_PLATEAU_SHARE = 0.12
_MAX_PLATEAU_DIMENSION = 10
_MIN_SETTLED_EFFICIENCY = 0.2
_MIN_SMOOTHING_EFFICIENCY = 0.3
_MIN_RESTART_SIZE = 100
_RETAINED_SHARE = 0.4
_MAX_UNCOVERED_MASS = 0.002
_MAX_CHAIN_CORRELATION = 0.25


class Estimator:
    """Adds draws until the measured errors meet the tolerances, or until the limit on effort."""

    def __init__(self, target: Target, seed: int, stage_count: int) -> None:
        self._target, self._seed = target, seed
        self._is_long_path = stage_count > _MAX_SHORT_PATH_LENGTH
        model = target.model
        self._tolerances = Tolerances.from_parameter_count(len(model.parameters))
        self._tail_indices = list_known_tail_indices(model)
        row_count = max(len(model.variable_names), target.likelihood.normal_count)
        self._max_draw_count = min(2**18, 2 ** int(math.log2(_MAX_DRAW_CELL_COUNT / row_count)))
        self._initial_draw_count = (
            _MIN_DRAW_COUNT if target.cost > 1000 else 8192 if stage_count > 1 else 16384
        )
        self._path_draw_count = self._initial_draw_count
        self._get_base_points = functools.lru_cache(maxsize=4)(
            lambda count: generate_base_points(target, count, seed)
        )
        # Calls an estimate's `generate_values`, unless its result is the latest.
        self.get_values = functools.lru_cache(maxsize=1)(operator.call)

    def _create_estimate(
        self,
        stage: Stage,
        generate_points: Callable[[], Array],
        points: Array,
        weights: Array,
        proposal: Proposal | None,
        evidence: tuple[float, float],
        effective_size: float,
    ) -> Estimate:
        pending = [points]  # the first call need not regenerate them

        @np.errstate(all="ignore")
        def generate_values() -> Array:
            normals = (
                self._get_base_points(len(weights)).normals if self._target.likelihood.latent_keys else None
            )
            values = self._target.complete_values(
                pending.pop() if pending else generate_points(), stage, normals
            )
            return stack_variables(self._target.model, values, weights, stage)

        assessment = assess_draws(
            self.get_values(generate_values), weights, self._tail_indices, self._tolerances
        )
        log_evidence, error = evidence[0], evidence[1] / self._tolerances.log_evidence
        return Estimate(
            stage,
            generate_points,
            generate_values,
            weights,
            proposal,
            log_evidence,
            error,
            effective_size,
            assessment,
        )

    def estimate_prior(self, count: int = 32_768) -> Estimate:
        """Draw from the prior by inversion, which also holds where it extends beyond floating point."""
        model, count = self._target.model, min(self._max_draw_count, count)
        weights = np.full(count, 1 / count)

        @np.errstate(all="ignore")
        def draw_values() -> Columns:
            values: dict[str, Array] = {}
            uniforms = generate_uniforms(len(model.parameters), count, self._seed)
            for parameter, probabilities in zip(model.sampling_order, uniforms, strict=True):
                values[parameter.key] = np.clip(
                    np.nan_to_num(parameter.prior.compute_quantile(probabilities, values)), -1e300, 1e300
                )
            return values

        def generate_points() -> Array:
            return self._target.unconstrain_values(draw_values(), count)

        def generate_values() -> Array:
            return stack_variables(model, draw_values(), weights, PRIOR_STAGE)

        assessment = assess_draws(
            self.get_values(generate_values), weights, self._tail_indices, self._tolerances
        )
        return Estimate(PRIOR_STAGE, generate_points, generate_values, weights, None, 0, 0, count, assessment)

    def estimate_exactly(self, stage: Stage, count: int | None = None) -> Estimate:
        """Draw from a stage whose parameters are all latent."""
        count = count or 2 * self._initial_draw_count
        points, weights = np.empty((0, count)), np.full(count, 1 / count)
        log_evidence = float(self._target.compute_log_density(points[:, :1], [stage])[0, 0])
        return self._create_estimate(stage, lambda: points, points, weights, None, (log_evidence, 0), count)

    @np.errstate(all="ignore")
    def _propose_points(self, proposal: Proposal, count: int) -> tuple[Array, Array]:
        base = self._get_base_points(count)
        core = proposal.mixture.transform_draws(base.selectors, base.core)
        chunks = split_range(core.shape[1], _CHUNK_SIZE)
        points, log_densities = zip(
            *(proposal.decode_points(core[:, each], base.scores[:, each]) for each in chunks), strict=True
        )
        return np.hstack(points), np.hstack(log_densities)

    def _sample_importance(
        self, stage: Stage, proposal: Proposal, count: int, report_progress: Callable[[], None]
    ) -> tuple[Estimate, Population, Array]:
        """Return the estimate from `count` draws, their distinct points, and those points' log weights."""
        points, log_proposals = self._propose_points(proposal, count)
        log_densities = np.empty(points.shape[1])
        width = max(512, _PROGRESS_INTERVAL_COST // self._target.cost)
        for chunk in split_range(len(log_densities), width):
            log_densities[chunk] = self._target.compute_log_density(points[:, chunk], [stage])[0]
            report_progress()
        log_ratios = np.nan_to_num(log_densities - log_proposals, nan=-1e300, posinf=-1e300, neginf=-np.inf)
        population = Population(points, normalize_weights(np.maximum(log_ratios, -1e300)), log_densities)
        repeats = count // len(log_ratios)
        weights = np.repeat(np.where(population.weights > 1e-99, population.weights, 0), repeats) / repeats
        log_evidence = float(log_ratios.max() - np.log(population.weights.max() * len(log_ratios)))
        estimate = self._create_estimate(
            stage,
            lambda: self._propose_points(proposal, count)[0],
            points,
            weights,
            proposal,
            (log_evidence, float(compute_standard_error(sum_replicates(weights)))),
            repeats * population.effective_size,
        )
        return estimate, population, log_ratios

    def _is_complete(self, estimate: Estimate, *, is_final: bool, needs_stable_medians: bool) -> bool:
        """Return whether `estimate` is accurate, and more draws would not improve what is optional."""
        if estimate.required_error > 1 or (needs_stable_medians and not estimate.has_stable_medians):
            return False
        limit = _MAX_FRAME_DRAW_COUNT if self._is_long_path and not is_final else self._max_draw_count
        return estimate.error <= 1 or len(estimate.weights) >= limit

    def _emphasize_tails(self, estimate: Estimate, draws: Population) -> Population:
        """Move half the weight of `draws` to where the variance of the inaccurate moments comes from."""
        assessment = estimate.assessment
        is_selected = (assessment.moment_errors[1] > 1) & assessment.is_heavy_tailed
        if not is_selected.any():
            return draws
        mean, sd = assessment.moments[:, is_selected, None]
        squares = np.minimum(
            np.nan_to_num((self.get_values(estimate.generate_values)[is_selected] - mean) / sd) ** 2, 1e100
        )
        factors = 1 + squares.mean(axis=0).reshape(len(draws.weights), -1).mean(axis=1)
        weights = draws.weights * factors
        return Population(draws.points, weights / weights.sum(), draws.log_densities + np.log(factors))

    @functools.cached_property
    def _prior_quantiles(self) -> Array:
        """The core coordinates' prior quartiles, as [3, coordinate]."""
        values = self._target.model.sample_prior(np.random.default_rng(self._seed), 1000)
        core = self._target.unconstrain_values(values, 1000)[: len(self._target.core)]
        return np.quantile(np.nan_to_num(core).clip(-1e80, 1e80), [0.25, 0.5, 0.75], axis=1)

    def _add_prior_components(self, proposal: Proposal) -> Proposal:
        """Cover the plateaus where the data stop constraining one parameter, which can carry its variance."""
        if not self._target.is_irregular or proposal.mixture.dimension > _MAX_PLATEAU_DIMENSION:
            return proposal
        low, median, high = self._prior_quantiles
        plateaus = proposal.mixture.widen_coordinates(median, high - low + 1e-12)
        return Proposal(proposal.mixture.blend_components(plateaus, _PLATEAU_SHARE), proposal.leaves)

    def estimate_roughly(
        self, sampler: Sampler, stage: Stage, population: Population
    ) -> tuple[Estimate, Population]:
        """Return an estimate and its draws from the smallest sample, whatever their errors."""
        return self._sample_importance(
            stage, sampler.fit_proposal(population), _MIN_DRAW_COUNT, sampler.report_progress
        )[:2]

    def estimate_stage(
        self, sampler: Sampler, stage: Stage, population: Population, *, is_final: bool
    ) -> tuple[Estimate, Population]:
        """Return the estimate of `stage` from its approximate `population`, and a better population."""
        proposal = self._add_prior_components(sampler.fit_proposal(population))
        estimate, draws = self._add_draws(
            sampler, stage, population, proposal, self._path_draw_count, is_final=is_final
        )
        # The next stage keeps the same base points, unless far fewer would do or its medians would jitter.
        count, noise = len(estimate.weights), estimate.assessment.median_errors.max() / MAX_MEDIAN_ERROR
        count = 2 * count if noise > 1.4 else count // 2 if estimate.error < 0.6 and noise < 0.7 else count
        limit = min(8 * self._initial_draw_count, self._max_draw_count)
        self._path_draw_count = min(max(count, self._initial_draw_count), limit)
        return estimate, draws

    def stabilize_medians(self, sampler: Sampler, estimate: Estimate, *, is_final: bool) -> Estimate:
        """Repeat `estimate` with more draws, or with the most that fit."""
        stage, count = estimate.stage, min(2 * len(estimate.weights), self._max_draw_count)
        if estimate.proposal is None:
            return self.estimate_prior(count) if stage == PRIOR_STAGE else self.estimate_exactly(stage, count)
        points, weights = estimate.generate_sample()
        points = points[
            :, resample_indices(weights, _REFIT_SAMPLE_SIZE if self._target.leaves else _MIN_DRAW_COUNT - 1)
        ]
        weights = np.full(points.shape[1], 1 / points.shape[1])
        population = Population(points, weights, self._target.compute_log_density(points, [stage])[0])
        # The leaves have too many parameters for the particles of a path to fit well.
        proposal = (
            self._add_prior_components(sampler.fit_proposal(population))
            if self._target.leaves
            else estimate.proposal
        )
        # Doubling gains little from a poor proposal or from chains, so they run until the medians are stable.
        is_from_chains = not np.ptp(estimate.weights)
        is_poor = is_from_chains or estimate.effective_size < _MIN_SMOOTHING_EFFICIENCY * len(
            estimate.weights
        )
        return self._add_draws(
            sampler,
            stage,
            population,
            proposal,
            count,
            is_final=is_final,
            needs_stable_medians=is_poor,
        )[0]

    def _add_draws(
        self,
        sampler: Sampler,
        stage: Stage,
        population: Population,
        proposal: Proposal,
        count: int,
        *,
        is_final: bool,
        needs_stable_medians: bool = False,
    ) -> tuple[Estimate, Population]:
        """Start from `count` draws of `proposal`, and improve both until the estimate is complete."""
        first_count = count
        is_complete = functools.partial(self._is_complete, needs_stable_medians=needs_stable_medians)
        while True:
            estimate, draws, log_ratios = self._sample_importance(
                stage, proposal, count, sampler.report_progress
            )
            is_uncovered = estimate.find_uncovered(population.points, population.log_densities)
            is_covered = population.weights @ is_uncovered <= _MAX_UNCOVERED_MASS
            is_valid = is_covered and estimate.effective_size >= _MIN_EFFECTIVE_SIZE
            if is_valid and is_complete(estimate, is_final=is_final):
                return estimate, draws
            efficiency = estimate.effective_size / count
            if count >= self._max_draw_count or (count > first_count and efficiency < _MIN_EFFICIENCY):
                if is_valid and estimate.required_error <= 1 and efficiency > _MIN_SETTLED_EFFICIENCY:
                    return estimate, draws  # only a median is noisy, and chains would do no better
                return self._estimate_from_chains(
                    sampler,
                    proposal,
                    stage,
                    population,
                    log_ratios,
                    functools.partial(is_complete, is_final=False),
                )
            if efficiency < 0.7 or not is_covered or estimate.error > estimate.required_error:
                if efficiency < _MIN_SETTLED_EFFICIENCY:  # the particles may not have reached the stage yet
                    start = draws if draws.effective_size > _MIN_RESTART_SIZE else population
                    moved = sampler.move_population(start, stage, 2 * sampler.effort.particle_count)
                    population = merge_populations([population, moved], [0.2, 0.8])
                share = min(0.8, draws.effective_size / (draws.effective_size + population.effective_size))
                populations = [population, self._emphasize_tails(estimate, draws)]
                refitted = sampler.fit_proposal(
                    merge_populations(populations, [1 - share, share]), component_factor=2
                )
                # Keeping the earlier components bounds what a worse fit can lose.
                proposal = Proposal(
                    refitted.mixture.blend_components(proposal.mixture, _RETAINED_SHARE), refitted.leaves
                )
            count = min(count * (4 if estimate.required_error > 1.7 else 2), self._max_draw_count)

    def _estimate_from_chains(
        self,
        sampler: Sampler,
        proposal: Proposal,
        stage: Stage,
        population: Population,
        proposed_log_ratios: Array,
        is_complete: Callable[[Estimate], bool],
    ) -> tuple[Estimate, Population]:
        if stage.prior_power < 1 and (
            not stage.prior_power or np.isnan(self._tail_indices[: len(self._target.model.keys)]).any()
        ):
            # Such a density may have no finite integral, and slowly spreading chains would not show it.
            raise stage.create_error(
                self._target.parameters[np.argmax(population.points.std(axis=1))], IMPROPER_CAUSE
            )
        sampler.proposal = proposal
        for draws, correlations, effective_size in run_chains(
            sampler, stage, population, self._max_draw_count
        ):
            log_ratios = draws.log_densities - proposal.encode_points(draws.points)[2]
            medians = np.median(draws.points, axis=1, keepdims=True)
            estimate = self._create_estimate(
                stage,
                functools.partial(np.add, medians, (draws.points - medians).astype(np.float32)),
                draws.points,
                draws.weights,
                proposal,
                estimate_by_bridge(proposed_log_ratios, log_ratios),
                effective_size,
            )
            # The replicates share one starting distribution, so they cannot show that the chains are stuck.
            for parameter, correlation in zip(self._target.parameters, correlations, strict=True):
                if correlation > _MAX_CHAIN_CORRELATION:
                    index = self._target.model.keys.index(parameter.key)
                    estimate.assessment.interval_errors[index] = correlation / _MAX_CHAIN_CORRELATION
            is_unattainable = estimate.required_error**2 * len(draws.weights) > 8 * self._max_draw_count
            if is_unattainable or is_complete(estimate):
                break
        # The next stage starts from the first draws, which must not come from just a few chains.
        order = sampler.rng.permutation(len(draws.weights))
        return estimate, Population(*(each[..., order] for each in draws))
