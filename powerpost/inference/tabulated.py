"""The parts of `Marginal` that are shared wherever each step has its own table of points."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from powerpost.model.arrays import Array


class TabulatedMarginal(ABC):
    step_count: int

    @property
    @abstractmethod
    def _moments(self) -> Array:
        """The mean and the sd, each [step]."""

    @abstractmethod
    def evaluate_curve(self, step: int) -> tuple[Array, Array]: ...

    @property
    def mean(self) -> Array:
        return self._moments[0]

    @property
    def sd(self) -> Array:
        return self._moments[1]

    @cached_property
    def peak_density(self) -> Array:
        return np.array([self.evaluate_curve(step)[1].max() for step in range(self.step_count)])

    def compute_density(self, values: Array) -> Array:
        return self._map_steps(values, lambda step, x: np.interp(x, *self.evaluate_curve(step), 0, 0))

    def _map_steps(self, values: Array, function: Callable[[int, Array], Array]) -> Array:
        """Apply `function` to each step's column of `values`, which broadcast to [value, step]."""
        columns = (np.asarray(values, dtype=float) + np.zeros((1, self.step_count))).T
        return np.array([function(step, column) for step, column in enumerate(columns)]).T
