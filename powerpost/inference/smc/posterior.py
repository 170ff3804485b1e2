"""The `Posterior` interface, on the draws of a path of stages."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from powerpost.inference.draws.posterior import DrawsPosterior, LazyMapping
from powerpost.inference.draws.sample import SampleSummary, summarize_sample
from powerpost.inference.smc.base_points import compute_normal_scores
from powerpost.inference.smc.mode import find_mode
from powerpost.inference.smc.stage import PRIOR_STAGE, Stage
from powerpost.inference.smc.store import DrawStore
from powerpost.inference.smc.target import Target, create_likelihood
from powerpost.inference.smc.transport import transport_uniforms
from powerpost.model.arrays import Array, Columns
from powerpost.progress import track_progress

_MAX_TRANSPORTED_COUNT = 256  # more draws than this are not drawn one by one, and are resampled
_MAX_TRANSPORT_SAMPLE_SIZE = 8192


@functools.lru_cache(maxsize=4)
def _generate_latin_hypercube(dimension: int, count: int) -> Array:
    cells = np.tile(np.arange(count), (dimension, 1))
    return (np.random.default_rng(0).permuted(cells, axis=1) + 0.5) / count


class SmcPosterior(DrawsPosterior):
    def __init__(
        self, target: Target, data: Columns, store: DrawStore, stages: Sequence[Stage], sizes: Array
    ) -> None:
        """`stages` and `sizes` have an entry for each step."""
        super().__init__(len(stages), target.model.supports)
        self._target, self._data, self._store, self._stages, self._sizes = target, data, store, stages, sizes
        self._estimates = [store.estimates[stage] for stage in stages]

    @functools.cached_property
    def log_evidence(self) -> Array:
        return np.array([estimate.log_evidence for estimate in self._estimates])

    @functools.cached_property
    def diagnostics(self) -> Sequence[Mapping[str, Any]]:
        return [
            {"method": "smc", "effective_sample_size": round(each.effective_size)} for each in self._estimates
        ]

    def get_values(self, name: str, step: int) -> Array:
        return self._store.get_values(name, self._stages[step])

    def get_weights(self, step: int) -> Array:
        return self._estimates[step].weights

    def summarize_step(self, name: str, step: int) -> SampleSummary:
        stage = self._stages[step]
        sample = self._store.summarize_variable(name, stage)
        mean, sd = self._store.get_moments(name, stage)
        # The prior's draws are stratified, so their own median is the more accurate.
        median = sample.median if stage == PRIOR_STAGE else sample.smooth_median()
        return replace(sample, median=median, mean=mean, sd=sd, has_checked_moments=True)

    @functools.cached_property
    def _joint_target(self) -> Target:
        return Target(self._target.model, create_likelihood(self._target.model, self._data, None))

    @functools.cached_property
    def mode(self) -> Columns:
        keys, modes = self._target.model.keys, []
        for step, stage in enumerate(track_progress("Finding modes", self._stages)):
            values, weights = self.get_weighted_draws(step, 0)
            modes.append(
                find_mode(self._joint_target, stage, values, weights)
                or {
                    key: np.quantile(values[key], 0.5, weights=weights, method="inverted_cdf") for key in keys
                }
            )
        return {key: np.array([mode[key] for mode in modes]) for key in keys}

    @np.errstate(all="ignore")
    def compute_mean_log_likelihood(self) -> Array:
        means = []
        for step, size in enumerate(track_progress("Averaging the log likelihood", self._sizes.tolist())):
            values, weights = self.get_weighted_draws(step, 0)
            is_kept = weights > 1e-30
            values, weights = {key: values[key][is_kept] for key in self._target.model.keys}, weights[is_kept]
            log_likelihoods = self._joint_target.likelihood.compute_log_density(
                values, len(weights), [Stage(float(size), 1.0)]
            )[0]
            is_finite = np.isfinite(log_likelihoods).all()
            means.append(
                summarize_sample(log_likelihoods, weights).compute_moments()[0] if is_finite else np.nan
            )
        return np.array(means)

    @np.errstate(all="ignore")
    def get_draws(self, step: int, count: int) -> Columns:
        target, estimate = self._target, self._estimates[step]
        if count > _MAX_TRANSPORTED_COUNT or len(set(self._stages)) == 1:
            positions = (np.arange(count) + np.random.default_rng(0).random(count)) / count
            indices = np.searchsorted(
                np.cumsum(estimate.weights)[:-1], np.random.default_rng(0).permutation(positions)
            )
            return LazyMapping(self.supports, lambda name: self.get_values(name, step)[indices])
        dimension = len(target.parameters)
        uniforms = _generate_latin_hypercube(dimension + target.likelihood.normal_count, count)
        points = uniforms[:dimension]
        if dimension:
            sample, weights = estimate.generate_sample()
            stride = len(weights) // _MAX_TRANSPORT_SAMPLE_SIZE | 1  # odd, to split antithetic pairs
            points = transport_uniforms(sample[:, ::stride], weights[::stride], points)
        values = target.complete_values(points, estimate.stage, compute_normal_scores(uniforms[dimension:]))
        return {**values, **target.model.compute_derived(values)}
