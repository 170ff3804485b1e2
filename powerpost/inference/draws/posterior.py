"""The parts of `Posterior` that need only weighted draws."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from powerpost.inference.draws.grid import Support
from powerpost.inference.draws.joint import estimate_joint_density
from powerpost.inference.draws.marginal import DrawsMarginal
from powerpost.inference.draws.sample import SampleSummary, resample_indices, summarize_sample
from powerpost.inference.protocols import JointDensity, Statistic, WeightedDraws
from powerpost.model.arrays import Array, Columns
from powerpost.progress import track_progress


class LazyMapping[T](Mapping[str, T]):
    """Computes the value for each of `keys` when it is first read."""

    def __init__(self, keys: Collection[str], compute_value: Callable[[str], T]) -> None:
        self._keys, self._compute_value = keys, cache(compute_value)

    def __getitem__(self, key: str) -> T:
        if key not in self._keys:
            raise KeyError(key)
        return self._compute_value(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class DrawsPosterior(ABC):
    """A subclass adds `log_evidence`, `mode`, `diagnostics` and `compute_mean_log_likelihood`."""

    def __init__(self, step_count: int, supports: Mapping[str, Support]) -> None:
        """Take the lower and upper bound of every variable."""
        self.steps, self.supports = range(step_count), supports
        self._marginals = LazyMapping(supports, self._create_marginal)

    @abstractmethod
    def get_values(self, name: str, step: int) -> Array:
        """Return the variable's values as [draw]."""

    @abstractmethod
    def get_weights(self, step: int) -> Array:
        """Return [draw] weights that sum to 1."""

    def summarize_step(self, name: str, step: int) -> SampleSummary:
        return summarize_sample(self.get_values(name, step), self.get_weights(step))

    def _create_marginal(self, name: str) -> DrawsMarginal:
        steps = track_progress("Summarizing draws", self.steps)
        return DrawsMarginal([self.summarize_step(name, step) for step in steps], self.supports[name])

    def get_marginal(self, name: str) -> DrawsMarginal:
        return self._marginals[name]

    def get_draws(self, step: int, count: int) -> Columns:
        """Resample the last step, and move each variable to `step` with its quantile level fixed."""
        last = self.steps[-1]
        indices = resample_indices(self.get_weights(last), count)

        def move_draws(name: str) -> Array:
            samples = self.get_marginal(name).samples
            levels = samples[last].compute_cdf(self.get_values(name, last)[indices])
            # A raw quantile would jump across the gaps between the draws in a tail.
            return samples[step].smooth_quantiles(levels, 1 / samples[step].effective_size)

        return LazyMapping(self.supports, move_draws)

    def get_weighted_draws(self, step: int, count: int) -> WeightedDraws:
        """Return all the draws, whatever `count` is: a subset would add noise that differs between steps."""
        values = LazyMapping(self.supports, lambda name: self.get_values(name, step))
        return WeightedDraws(values, self.get_weights(step))

    def get_joint_density(self, names: tuple[str, str], step: int, levels: Sequence[float]) -> JointDensity:
        x, y = (self.get_values(name, step) for name in names)
        supports = self.supports[names[0]], self.supports[names[1]]
        return estimate_joint_density(x, y, self.get_weights(step), supports, levels)

    def compute_expectation(self, statistic: Statistic) -> Array:
        means = []
        for step in self.steps:
            values, weights = self.get_weighted_draws(step, 0)
            results = statistic(values, np.full(len(weights), step))
            means.append(
                summarize_sample(np.broadcast_to(results, weights.shape), weights).compute_moments()[0]
            )
        return np.array(means)
