"""Fitting a path of stages, verified by runs that start independently from the prior."""

import collections
import itertools
from collections.abc import Sequence

import numpy as np

from powerpost.errors import PowerpostError
from powerpost.inference.smc.accuracy import MAX_JITTER, get_jitter_discount
from powerpost.inference.smc.estimate import Estimate
from powerpost.inference.smc.estimator import Estimator
from powerpost.inference.smc.proposal import Population, merge_populations
from powerpost.inference.smc.search import estimate_log_mass, find_missed_mode
from powerpost.inference.smc.stage import PRIOR_STAGE, Stage
from powerpost.inference.smc.store import DrawStore
from powerpost.inference.smc.target import Target
from powerpost.inference.smc.tempering import IMPROPER_CAUSE, Effort, Sampler
from powerpost.model.arrays import Array, Columns
from powerpost.model.expression import collect_names
from powerpost.model.parameter import Parameter
from powerpost.progress import ProgressReporter

_CHECKED_PROBABILITIES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
_MAX_CDF_DIFFERENCES = 0.01 + 0.22 * np.sqrt(_CHECKED_PROBABILITIES * (1 - _CHECKED_PROBABILITIES))
_CHECKPOINT_SIZE_RATIO = 10
_EFFORT_LEVEL_COUNT = 3
_SEARCH_ROUND_COUNT = 5
_MAX_FAILURE_COUNT = 3  # of attempts to give one stage more draws
_MAX_LOG_EVIDENCE_CHANGE = 0.04
_NEGLIGIBLE_LOG_MASS = 14.0
_TYPICAL_REPORT_COUNT = 500
_MAX_EXTREME_MASS = 0.001
_SEPARATED_MODES_CAUSE = (
    "independent runs disagree, as it has separated modes or a long curved ridge; "
    "give it a narrower prior that selects one mode, or remove a redundant parameter"
)
_SLOW_MIXING_CAUSE = (
    "the Monte Carlo error is {error:.2g} times its limit after {count:,} draws, "
    "as the data identify it weakly; give it a more informative prior, or remove a redundant parameter"
)
_JITTER_CAUSE = (
    "its median may jitter by {jitter:.3g} sd from {neighbor} after {count:,} draws, and the limit is "
    "{limit}; give it a more informative prior, sweep a range with more data, or draw a single posterior"
)


def _find_disagreement(reference: Population, others: Sequence[Population]) -> int | None:
    """Return the coordinate where `others` differ most from `reference`, if they differ beyond chance."""
    quantiles = np.quantile(reference.select_particles(4096).points, _CHECKED_PROBABILITIES, axis=1)

    def compute_cdf(population: Population) -> Array:
        return np.array([(population.points <= each[:, None]) @ population.weights for each in quantiles]).T

    expected = compute_cdf(reference)
    excesses = np.max(
        [np.abs(compute_cdf(each) - expected) / _MAX_CDF_DIFFERENCES for each in others], axis=(0, 2)
    )
    return int(np.argmax(excesses)) if excesses.max() > 1 else None


def _drop_negligible(populations: list[Population], log_mass: float) -> list[Population]:
    """Return the `populations` whose mass is appreciable beside `log_mass`, or all if there is none."""
    threshold = log_mass - _NEGLIGIBLE_LOG_MASS
    return [each for each in populations if estimate_log_mass(each) > threshold] or populations


class PathFitter:
    def __init__(self, target: Target, data: Columns, store: DrawStore, seed: int, stage_count: int) -> None:
        self._target, self._store, self._estimator = target, store, Estimator(target, seed, stage_count)
        self._data_values = (
            np.unique(np.concatenate(list(data.values()))) if target.is_irregular else np.empty(0)
        )
        self._rng = np.random.default_rng(seed)
        self._progress = ProgressReporter(f"Sampling {len(target.model.parameters)} parameters", stage_count)
        self._remaining_share = 1.0
        self._counted_stages: set[Stage] = set()
        self._final_stages: set[Stage] = set()  # those that a summary reports

    def _report_progress(self) -> None:
        """Advance by a fraction of what remains of the current stage, whose total work is unknown."""
        increment = self._remaining_share**2 / _TYPICAL_REPORT_COUNT  # so the remainder decays as 1 / reports
        self._progress.add_progress(increment)
        self._remaining_share -= increment

    def _complete_stage(self, estimate: Estimate) -> None:
        if estimate.stage not in self._counted_stages:
            self._counted_stages.add(estimate.stage)
            self._progress.add_progress(self._remaining_share)
            self._remaining_share = 1.0
        self._store.add_estimate(estimate, self._estimator.get_values(estimate.generate_values))

    def _create_sampler(self, level: int) -> Sampler:
        target = self._target
        count = max(2048 if target.is_irregular and target.cost < 300 else 1024, 25 * len(target.parameters))
        effort = Effort(count * 2**level, 25 * (level + 1), 7 if level < 2 else 15)
        return Sampler(target, effort, self._rng, self._report_progress)

    def _get_worst_parameter(self, errors: Array) -> Parameter:
        """Return the parameter with the largest of `errors` [variable], or one that such a variable uses."""
        model = self._target.model
        key = list(model.variable_names)[int(np.argmax(errors))]
        key = next(iter(collect_names(model.derived[key]))) if key in model.derived else key
        return model.parameters[model.keys.index(key)]

    def _validate_range(self, stage: Stage, population: Population) -> None:
        points, weights, _ = population
        if parameter := self._target.find_unbounded_parameter(points, weights, _MAX_EXTREME_MASS):
            raise stage.create_error(parameter, IMPROPER_CAUSE)

    def _add_missed_modes(
        self, sampler: Sampler, stage: Stage, populations: list[Population]
    ) -> tuple[list[Population], Population | None]:
        """Return `populations` with the modes that they miss, and the last one found if more may remain."""
        for _ in range(_SEARCH_ROUND_COUNT):
            estimate, draws = self._estimator.estimate_roughly(sampler, stage, merge_populations(populations))
            # Runs that stopped in negligible modes would take up the proposal's components.
            if len(kept := _drop_negligible(populations, estimate.log_evidence)) < len(populations):
                populations = kept
                estimate, draws = self._estimator.estimate_roughly(sampler, stage, merge_populations(kept))
            missed = find_missed_mode(self._create_sampler(0), estimate, draws, self._data_values)
            if missed is None:
                break
            populations = _drop_negligible([*populations, missed], estimate_log_mass(missed))
        return populations, missed

    def _fit_from_prior(self, stage: Stage, known: Sequence[Population] = ()) -> tuple[Population, Sampler]:
        """Fit `stage` from independent runs, with more effort until it passes every check.

        The runs must agree with the result, or else add no mass to the result of the previous effort.
        The final proposal also covers the `known` populations, which may hold modes that the runs miss.
        """
        previous_log_evidence = np.nan
        for level in range(_EFFORT_LEVEL_COUNT):
            runs = []
            for index in range(3 if self._target.is_irregular else 2):
                sampler = self._create_sampler(level)
                runs.append(sampler.sample_from_prior(stage, uses_subsamples=not level or index != 1))
                self._validate_range(stage, runs[-1])
            populations, missed = [*runs, *known], None
            if self._target.is_irregular:
                populations, missed = self._add_missed_modes(sampler, stage, populations)
            estimate, draws = self._estimator.estimate_stage(
                sampler, stage, merge_populations(populations), is_final=stage in self._final_stages
            )
            is_stable = abs(estimate.log_evidence - previous_log_evidence) < _MAX_LOG_EVIDENCE_CHANGE
            coordinate = _find_disagreement(draws, [missed] if missed else runs)
            if estimate.required_error <= 1 and not missed and (coordinate is None or is_stable):
                self._complete_stage(estimate)
                return draws, sampler
            known = [draws.select_particles(len(runs[0].weights), 1 - self._rng.random())]
            previous_log_evidence = estimate.log_evidence
        if missed or coordinate is not None:
            assert estimate.proposal is not None
            if len(estimate.proposal.mixture.weights) > 1:
                coordinate = estimate.proposal.mixture.find_most_separated_coordinate()
            raise stage.create_error(self._target.parameters[coordinate or 0], _SEPARATED_MODES_CAUSE)
        cause = _SLOW_MIXING_CAUSE.format(error=estimate.required_error, count=len(estimate.weights))
        raise stage.create_error(self._get_worst_parameter(estimate.assessment.required_errors), cause)

    def _advance_population(
        self, sampler: Sampler, draws: Population, start: Stage, end: Stage
    ) -> list[Population]:
        """Return the population at `end`, or none if it cannot be reached from `start`."""
        try:
            return [sampler.bridge_stages(draws.select_prefix(sampler.effort.particle_count), start, end)]
        except PowerpostError:  # a run from the prior succeeds, or else reports the cause
            return []

    def _fit_next(
        self, draws: Population, sampler: Sampler, start: Stage, end: Stage
    ) -> tuple[Population, Sampler]:
        arrivals = self._advance_population(sampler, draws, start, end)
        for arrival in arrivals:
            self._validate_range(end, arrival)
            estimate, draws = self._estimator.estimate_stage(
                sampler, end, arrival, is_final=end in self._final_stages
            )
            if estimate.required_error <= 1:
                self._complete_stage(estimate)
                return draws, sampler
        return self._fit_from_prior(end, arrivals)

    def _fit_segment(
        self, stages: Sequence[Stage], draws: Population, sampler: Sampler
    ) -> tuple[Population, Sampler]:
        """Fit the `stages` after the first, whose `draws` are given, and check the last from the prior."""
        first = draws, sampler
        for start, end in itertools.pairwise(stages[:-1]):
            draws, sampler = self._fit_next(draws, sampler, start, end)
        arrivals = self._advance_population(sampler, draws, *stages[-2:])
        last = self._fit_from_prior(stages[-1], arrivals)
        if len(stages) > 2 and arrivals and _find_disagreement(last[0], arrivals) is not None:
            middle = len(stages) // 2  # a mode appeared on the way, and bisection finds where
            return self._fit_segment(stages[middle:], *self._fit_segment(stages[: middle + 1], *first))
        return last

    def remove_jitter(self, neighbors: Sequence[tuple[Stage, Stage]]) -> None:
        """Add draws until the medians' errors agree within each pair of fitted `neighbors`, or raise."""
        estimates = self._store.estimates
        pairs_by_stage = collections.defaultdict(list)
        for pair in neighbors:
            for stage in pair:
                pairs_by_stage[stage].append(pair)
        pending, failure_counts = list(neighbors), collections.Counter[Stage]()
        self._counted_stages.clear()
        self._progress = ProgressReporter("Adding draws against jitter", len(estimates))
        while pending:
            first, second = (estimates[stage] for stage in pending[-1])
            jitter = first.assessment.compute_jitter(second.assessment)
            if jitter.max() <= MAX_JITTER or (first.has_stable_medians and second.has_stable_medians):
                pending.pop()
                continue
            if second.assessment.median_errors.max() > first.assessment.median_errors.max():
                first, second = second, first
            candidates = [
                each
                for each in (first, second)
                if failure_counts[each.stage] < _MAX_FAILURE_COUNT and not each.has_stable_medians
            ]
            if not candidates:
                if jitter.max() <= get_jitter_discount(len(jitter)) * MAX_JITTER:
                    pending.pop()
                    continue
                cause = _JITTER_CAUSE.format(
                    jitter=jitter.max(),
                    neighbor=second.stage.format_label(),
                    count=len(first.weights),
                    limit=MAX_JITTER,
                )
                raise first.stage.create_error(self._get_worst_parameter(jitter), cause)
            stage, sampler = candidates[0].stage, self._create_sampler(0)
            estimate = self._estimator.stabilize_medians(
                sampler, candidates[0], is_final=stage in self._final_stages
            )
            failure_counts[stage] += estimate.required_error > 1 or len(estimate.weights) <= len(
                candidates[0].weights
            )
            if estimate.required_error <= 1:
                self._complete_stage(estimate)
                pending += pairs_by_stage[stage]

    def fit_path(self, stages: Sequence[Stage]) -> None:
        """Fit those of `stages` that are new, in order of increasing data."""
        self._final_stages.add(stages[-1])
        stages = sorted(set(stages) - self._store.estimates.keys())
        if PRIOR_STAGE in stages:
            self._complete_stage(self._estimator.estimate_prior())
            stages.remove(PRIOR_STAGE)
        if not self._target.parameters:
            for stage in stages:
                self._complete_stage(self._estimator.estimate_exactly(stage))
        elif stages:
            state, start = self._fit_from_prior(stages[0]), 0
            for index, stage in enumerate(stages[1:], 1):
                threshold = _CHECKPOINT_SIZE_RATIO * max(stages[start].effective_size, 1)
                if stage is stages[-1] or (self._target.is_irregular and stage.effective_size >= threshold):
                    state, start = self._fit_segment(stages[start : index + 1], *state), index
