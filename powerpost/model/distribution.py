"""A distribution whose arguments are expressions: one family, or a weighted mixture of them."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from powerpost.model.arrays import Array, Columns, add_logs
from powerpost.model.expression import (
    Node,
    collect_names,
    evaluate_expression,
    rewrite_expression,
    substitute_constants,
)
from powerpost.model.family import Family, LocationScale, bisect_tail


@dataclass(frozen=True)
class Component:
    name: str
    family: Family
    arguments: tuple[Node, ...]  # in the family's order
    weight: Node

    @property
    def arguments_by_name(self) -> dict[str, Node]:
        return dict(zip(self.family.arguments, self.arguments, strict=True))

    def evaluate_arguments(self, values: Columns) -> list[Array]:
        return [evaluate_expression(argument, values) for argument in self.arguments]

    def is_in_support(self, x: Array, values: Columns) -> Array:
        low, high = self.family.get_support(*self.evaluate_arguments(values))
        inside = (low < x) & (x < high) if self.family.open_support else (low <= x) & (x <= high)
        return inside & (x == np.round(x)) if self.family.discrete else inside

    def compute_log_density(self, x: Array, values: Columns) -> Array:
        log_density = self.family.compute_log_density(x, *self.evaluate_arguments(values))
        if isinstance(self.family, LocationScale):
            return log_density
        return np.where(self.is_in_support(x, values), log_density, -np.inf)


@dataclass(frozen=True)
class Distribution:
    """Methods take `values`: an array for each name in the expressions."""

    components: tuple[Component, ...]

    @property
    def single_component(self) -> Component | None:
        """The component, unless this is a mixture."""
        return self.components[0] if len(self.components) == 1 else None

    @property
    def discrete(self) -> bool:
        return self.components[0].family.discrete

    @property
    def expressions(self) -> list[Node]:
        return [node for component in self.components for node in (*component.arguments, component.weight)]

    @functools.cached_property
    def names(self) -> dict[str, str]:
        return {key: typed for node in self.expressions for key, typed in collect_names(node).items()}

    def get_arguments(self, role: Literal["locations", "bounds", "corners"]) -> list[Node]:
        """Return the arguments that each component's family lists under `role`."""
        return [
            component.arguments_by_name[keyword]
            for component in self.components
            for keyword in getattr(component.family, role)
        ]

    def rewrite_expressions(self, replace: Callable[[Node], Node | None]) -> Distribution:
        """Apply `rewrite_expression` to every argument and weight."""
        return Distribution(
            tuple(
                Component(
                    component.name,
                    component.family,
                    tuple(rewrite_expression(node, replace) for node in component.arguments),
                    rewrite_expression(component.weight, replace),
                )
                for component in self.components
            )
        )

    def bind_constants(self, constants: Mapping[str, float]) -> Distribution:
        """Replace each name whose key is in `constants` with its value."""
        return self.rewrite_expressions(lambda node: substitute_constants(node, constants))

    def compute_cdf(self, x: Array, values: Columns, *, upper: bool = False) -> Array:
        """Return P(X ≤ x), or P(X > x) if `upper`, each with full relative precision in its tail."""
        return sum(
            evaluate_expression(component.weight, values)
            * component.family.compute_cdf(x, *component.evaluate_arguments(values), upper=upper)
            for component in self.components
        )

    @np.errstate(all="ignore")
    def compute_quantile(self, probability: Array, values: Columns, *, upper: bool = False) -> Array:
        """Return the least x with P(X ≤ x) ≥ `probability`, or with P(X > x) ≤ `probability` if `upper`."""
        quantiles = [
            component.family.compute_quantile(probability, *component.evaluate_arguments(values), upper=upper)
            for component in self.components
        ]
        if self.single_component:
            return quantiles[0]
        low, high = functools.reduce(np.minimum, quantiles), functools.reduce(np.maximum, quantiles)
        x = bisect_tail(
            lambda x: self.compute_cdf(x, values, upper=upper), probability, low, high, self.discrete, upper
        )
        return np.where(np.equal(probability, float(not upper)), high, x)

    def compute_log_density(self, x: Array, values: Columns) -> Array:
        terms = [
            component.compute_log_density(x, values) + np.log(evaluate_expression(component.weight, values))
            for component in self.components
        ]
        return functools.reduce(add_logs, terms)

    def compute_cell_density(self, x: Array, values: Columns, cell_width: int) -> Array:
        """Return the density at `x` or, for counts, the mean over the `cell_width` integers around it."""
        if cell_width == 1:
            return np.nan_to_num(np.exp(self.compute_log_density(x, values)))
        low, high = (self.compute_cdf(np.floor(x + side * cell_width / 2), values) for side in (-1, 1))
        return np.nan_to_num((high - low) / cell_width)

    def compute_log_density_unchecked(self, x: Array, values: Columns) -> Array:
        """Return the log density without testing that `x` is inside a fixed support."""
        if component := self.single_component:
            return component.family.compute_log_density(x, *component.evaluate_arguments(values))
        return self.compute_log_density(x, values)

    def draw_sample(self, rng: np.random.Generator, size: tuple[int, ...], values: Columns) -> Array:
        """Draw a sample. A longer sample from the same generator state begins with the shorter one."""
        if component := self.single_component:
            return np.asarray(
                component.family.draw_sample(rng, size, *component.evaluate_arguments(values)), dtype=float
            )
        choice, draws = rng.random(size), np.zeros(size)
        for component, stream in zip(self.components, rng.spawn(len(self.components)), strict=True):
            draws = np.where(
                choice >= 0,
                component.family.draw_sample(stream, size, *component.evaluate_arguments(values)),
                draws,
            )
            choice = choice - evaluate_expression(component.weight, values)
        return draws

    def compute_center(self, values: Columns) -> Array:
        return sum(
            evaluate_expression(component.weight, values)
            * component.family.compute_center(*component.evaluate_arguments(values))
            for component in self.components
        )

    def get_support(self, values: Columns) -> tuple[Array, Array]:
        lows, highs = zip(
            *(
                component.family.get_support(*component.evaluate_arguments(values))
                for component in self.components
            ),
            strict=True,
        )
        return functools.reduce(np.minimum, lows), functools.reduce(np.maximum, highs)
