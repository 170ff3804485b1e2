"""One path of posteriors made of separate fits, as when a constant changes the model between steps."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from powerpost.inference.protocols import JointDensity, Marginal, Posterior, Statistic, WeightedDraws
from powerpost.model.arrays import Array, Columns


class _Concatenation[T]:
    """Part i supplies the steps `step_indices[i]`, which together hold each step once."""

    def __init__(self, parts: Sequence[T], step_indices: Sequence[Array]) -> None:
        self._parts, self._step_indices = parts, step_indices
        self._order = np.argsort(np.concatenate(step_indices))
        locations = [
            (part, index)
            for part, steps in zip(parts, step_indices, strict=True)
            for index in range(len(steps))
        ]
        self._locations: list[tuple[T, int]] = [locations[position] for position in self._order]

    def _gather_results(self, compute: Callable[[T, Array], Array]) -> Array:
        """Join each part's result along its last axis, in step order."""
        results = [compute(*pair) for pair in zip(self._parts, self._step_indices, strict=True)]
        return np.concatenate(results, axis=-1)[..., self._order]

    def _gather_attribute(self, name: str) -> Array:
        return self._gather_results(lambda part, _: getattr(part, name))


class ConcatenatedMarginal(_Concatenation[Marginal]):
    def __init__(self, parts: Sequence[Marginal], step_indices: Sequence[Array]) -> None:
        super().__init__(parts, step_indices)
        self.support = min(part.support[0] for part in parts), max(part.support[1] for part in parts)
        self.mean, self.sd, self.median, self.peak_density, self.is_unbounded = map(
            self._gather_attribute, ("mean", "sd", "median", "peak_density", "is_unbounded")
        )

    def _broadcast_to_steps(self, values: Array) -> Array:
        return np.broadcast_to(values, np.broadcast_shapes(np.shape(values), (1, len(self._order))))

    def compute_quantiles(self, levels: Sequence[float]) -> Array:
        return self._gather_results(lambda part, _: part.compute_quantiles(levels))

    def compute_cdf(self, values: Array) -> Array:
        return self._gather_results(
            lambda part, steps: part.compute_cdf(self._broadcast_to_steps(values)[:, steps])
        )

    def compute_density(self, values: Array) -> Array:
        return self._gather_results(
            lambda part, steps: part.compute_density(self._broadcast_to_steps(values)[:, steps])
        )

    def evaluate_curve(self, step: int) -> tuple[Array, Array]:
        part, index = self._locations[step]
        return part.evaluate_curve(index)


class ConcatenatedPosterior(_Concatenation[Posterior]):
    def __init__(self, parts: Sequence[Posterior], step_indices: Sequence[Array]) -> None:
        super().__init__(parts, step_indices)
        self._marginals: dict[str, Marginal] = {}

    @functools.cached_property
    def log_evidence(self) -> Array | None:
        return None if self._parts[0].log_evidence is None else self._gather_attribute("log_evidence")

    @functools.cached_property
    def mode(self) -> Columns | None:
        def gather_mode(name: str) -> Array:
            return self._gather_results(lambda part, _: (part.mode or {})[name])

        first = self._parts[0].mode
        return None if first is None else {name: gather_mode(name) for name in first}

    @property
    def diagnostics(self) -> Sequence[Mapping[str, Any]]:
        return [part.diagnostics[index] for part, index in self._locations]

    def get_marginal(self, name: str) -> Marginal:
        if name not in self._marginals:
            parts = [part.get_marginal(name) for part in self._parts]
            self._marginals[name] = ConcatenatedMarginal(parts, self._step_indices)
        return self._marginals[name]

    def get_draws(self, step: int, count: int) -> Columns:
        part, index = self._locations[step]
        return part.get_draws(index, count)

    def get_weighted_draws(self, step: int, count: int) -> WeightedDraws:
        part, index = self._locations[step]
        return part.get_weighted_draws(index, count)

    def get_joint_density(self, names: tuple[str, str], step: int, levels: Sequence[float]) -> JointDensity:
        part, index = self._locations[step]
        return part.get_joint_density(names, index, levels)

    def compute_predictive_density(self, step: int, x: Array) -> Array | None:
        """Return the density at `x` [point], or None where the step's backend needs draws for it."""
        part, index = self._locations[step]
        compute = getattr(part, "compute_predictive_density", None)
        return compute(index, x) if compute else None

    def compute_expectation(self, statistic: Statistic) -> Array:
        return self._gather_results(
            lambda part, steps: part.compute_expectation(
                lambda values, index: statistic(values, steps[index])
            )
        )

    def compute_mean_log_likelihood(self) -> Array:
        return self._gather_results(lambda part, _: part.compute_mean_log_likelihood())
