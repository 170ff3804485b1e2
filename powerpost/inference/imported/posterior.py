"""Imported draws at a sequence of powers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from powerpost.inference.draws.grid import Support
from powerpost.inference.draws.posterior import DrawsPosterior
from powerpost.inference.draws.sample import LEVELS, SampleSummary, compute_effective_size
from powerpost.model.arrays import Array, Columns


class ImportedPosterior(DrawsPosterior):
    log_evidence = None
    mode = None

    def __init__(
        self,
        values: Columns,
        supports: Mapping[str, Support],
        step_count: int,
        compute_weights: Callable[[int], tuple[Array, float]],
        get_log_likelihood: Callable[[], Array],
    ) -> None:
        """Every step has the same `values`. `compute_weights` returns its weights and their Pareto shape."""
        super().__init__(step_count, supports)
        self._values, self._compute_weights = values, compute_weights
        self._get_log_likelihood = get_log_likelihood

    def get_values(self, name: str, step: int) -> Array:
        return self._values[name]

    def get_weights(self, step: int) -> Array:
        return self._compute_weights(step)[0]

    def summarize_step(self, name: str, step: int) -> SampleSummary:
        """Average each quantile over the noise that uneven weights add to its level.

        Otherwise it would jump between neighbouring powers, as one heavy draw passes that level.
        """
        sample = super().summarize_step(name, step)
        variance = max(1 / sample.effective_size - 1 / len(self._values[name]), 0)
        return replace(sample, quantiles=np.sort(sample.smooth_quantiles(LEVELS, variance)))

    @cached_property
    def diagnostics(self) -> Sequence[Mapping[str, Any]]:
        return [
            {
                "method": "imported",
                "effective_sample_size": round(compute_effective_size(weights)),
                "pareto_shape": shape if np.isfinite(shape) else None,
            }
            for weights, shape in map(self._compute_weights, self.steps)
        ]

    def compute_mean_log_likelihood(self) -> Array:
        values = self._get_log_likelihood()
        return np.array([self.get_weights(step) @ values for step in self.steps])
