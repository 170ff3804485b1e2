"""A likelihood with its priors and derived quantities, over a flat tuple of scalar parameters."""

import functools
import graphlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from powerpost.model.arrays import OBSERVED, Array, Columns
from powerpost.model.binding import DataBinding, ModelExpander
from powerpost.model.definition import BUILTIN_CONSTANTS, ModelDefinition
from powerpost.model.distribution import Distribution
from powerpost.model.expression import (
    COMPARISONS,
    Call,
    Lookup,
    Name,
    Node,
    collect_names,
    evaluate_expression,
    normalize_name,
    walk_expression,
)
from powerpost.model.levels import Levels, collect_categorical_columns
from powerpost.model.parameter import Parameter as Parameter
from powerpost.model.validation import RowErrorFactory, validate_derived, validate_likelihood, validate_priors
lazy from powerpost.model.intervals import Interval, compute_range, has_pole


@dataclass(frozen=True)
class Model:
    """A model with categorical columns describes only its columns until `bind_levels` expands it."""

    likelihood: Distribution
    parameters: tuple[Parameter, ...]
    derived_expressions: tuple[tuple[str, Node], ...]  # by name as typed
    definition: ModelDefinition = field(compare=False, repr=False)
    binding: DataBinding | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_definition(cls, definition: ModelDefinition, binding: DataBinding | None = None) -> Model:
        if binding is None:
            definition.validate_formulas()
            unexpanded = cls(definition.likelihood, (), (), definition)
            if unexpanded.categorical_columns:
                return unexpanded
        expander = ModelExpander(definition, binding or DataBinding({}, frozenset(), {}))
        expander.validate_parameter_count()
        parameters = expander.expand_parameters()
        derived = expander.expand_derived(frozenset(parameter.key for parameter in parameters))
        model = cls(expander.expand_likelihood(), parameters, derived, definition, binding)
        validate_priors(model.sampling_order)
        for name, node in derived:
            validate_derived(name, node, parameters)
        return model

    def bind_levels(self, levels: Levels, columns: Columns | None = None) -> Model:
        """Give each vector an element for each of its column's `levels`.

        `columns` holds the dataset's [row] arrays, which the prior of a vector may use.
        """
        return self.from_definition(
            self.definition, DataBinding.from_columns(self.definition, levels, columns or {})
        )

    @property
    def constants(self) -> Mapping[str, float]:
        return self.definition.constants

    @functools.cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(parameter.key for parameter in self.parameters)

    @functools.cached_property
    def derived(self) -> dict[str, Node]:
        """Each derived scalar's expression, by key. Its only names are parameters."""
        return {normalize_name(name): node for name, node in self.derived_expressions}

    @functools.cached_property
    def supports(self) -> dict[str, Interval]:
        """The bounds of each parameter, and bounds that enclose each derived scalar."""
        ranges = {each.key: (each.transform.low, each.transform.high) for each in self.parameters}
        return ranges | {key: compute_range(node, ranges) for key, node in self.derived.items()}

    @functools.cached_property
    def pole_keys(self) -> frozenset[str]:
        """The derived scalars that have no mean, as they divide by an expression that crosses zero."""
        return frozenset(key for key, node in self.derived.items() if has_pole(node, self.parameters))

    @functools.cached_property
    def variable_names(self) -> dict[str, str]:
        """The key and spelling of each scalar parameter, and then of each derived scalar."""
        names = [*(each.name for each in self.parameters), *(name for name, _ in self.derived_expressions)]
        return {normalize_name(name): name for name in names}

    @functools.cached_property
    def sampling_order(self) -> tuple[Parameter, ...]:
        """The parameters, each after its parents."""
        by_key = dict(zip(self.keys, self.parameters, strict=True))
        graph = {key: [parent.key for parent in parameter.parents] for key, parameter in by_key.items()}
        return tuple(by_key[key] for key in graphlib.TopologicalSorter(graph).static_order())

    @functools.cached_property
    def _defined_columns(self) -> dict[str, str]:
        owners = (None, *self.definition.index_columns)
        return {
            key: typed for owner in owners for key, typed in self.definition.collect_columns(owner).items()
        }

    @functools.cached_property
    def covariates(self) -> dict[str, str]:
        """The key and spelling of each column that the model reads.

        Once the levels are bound, a column that only a prior used is no longer among them.
        """
        if self.binding is None:
            return {
                key: typed for key, typed in self._defined_columns.items() if key not in BUILTIN_CONSTANTS
            }
        return {key: typed for key, typed in self.likelihood.names.items() if key not in self.keys}

    @property
    def optional_columns(self) -> dict[str, str]:
        """The names that are columns if the data have them, and otherwise built-in constants."""
        return {key: typed for key, typed in self._defined_columns.items() if key in BUILTIN_CONSTANTS}

    @functools.cached_property
    def categorical_columns(self) -> dict[str, str]:
        """The covariates that are an index or are compared with text."""
        return {
            key: typed
            for owner in (None, *self.definition.index_columns)
            for node in self.definition.get_expanded_expressions(owner)
            for key, typed in collect_categorical_columns(node).items()
            if key in self.covariates
        }

    def _find_operand_keys(self, operations: Collection[str]) -> set[str]:
        """Return the parameters that are inside one of `operations` in the likelihood."""
        return {
            key
            for node in self.likelihood.expressions
            for call in walk_expression(node)
            if isinstance(call, Call) and call.name in operations
            for key in collect_names(call).keys() & self.keys
        }

    @functools.cached_property
    def support_moves(self) -> bool:
        return any(collect_names(end).keys() & self.keys for end in self.likelihood.get_arguments("bounds"))

    @functools.cached_property
    def has_jumps(self) -> bool:
        """Whether a parameter is inside a comparison, which makes the likelihood discontinuous."""
        return bool(self._find_operand_keys(COMPARISONS))

    @functools.cached_property
    def has_cliffs(self) -> bool:
        """Whether the posterior can be discontinuous inside the ranges of the parameters' transforms."""
        return (
            self.support_moves
            or self.has_jumps
            or any(each.family.bounds and each.family.corners for each in self.likelihood.components)
            or any(each.has_moving_support or not each.prior.single_component for each in self.parameters)
        )

    @functools.cached_property
    def kinked(self) -> list[bool]:
        """For each parameter, whether the log likelihood has non-differentiable points along it."""
        keys = self._find_operand_keys({"abs"}).union(
            *map(collect_names, self.likelihood.get_arguments("corners"))
        )
        return [key in keys for key in self.keys]

    def is_in_data_units(self, parameter: Parameter) -> bool:
        """Return whether `parameter` is itself a location of the likelihood."""
        return any(
            Name(parameter.key, "") in (node.elements if isinstance(node, Lookup) else (node,))
            for node in self.likelihood.get_arguments("locations")
        )

    def bind_values(self, theta: Array, data: Columns) -> Columns:
        """Return what expressions need: `data`, and the entry of `theta` for each parameter."""
        return {**data, **dict(zip(self.keys, theta, strict=True))}

    @np.errstate(all="ignore")
    def compute_derived(self, values: Columns) -> Columns:
        """Evaluate each derived scalar, given each parameter's `values`."""
        return {key: np.asarray(evaluate_expression(node, values)) for key, node in self.derived.items()}

    def evaluate_variables(self, theta: Array) -> dict[str, Array]:
        """Return each parameter's entry of `theta` by key, and each derived scalar in their common shape."""
        values, shape = self.bind_values(theta, {}), np.broadcast_shapes(*map(np.shape, theta))
        derived = {key: np.broadcast_to(each, shape) for key, each in self.compute_derived(values).items()}
        return {**values, **derived}

    def compute_log_likelihood(self, theta: Array, data: Columns) -> Array:
        """Return log f(x | θ) for each row. `theta` has an entry for each parameter."""
        return self.likelihood.compute_log_density_unchecked(data[OBSERVED], self.bind_values(theta, data))

    def compute_log_prior(self, theta: Array) -> Array:
        """Return the joint log prior. `theta` has an entry for each parameter."""
        values = self.bind_values(theta, {})
        return sum(
            parameter.compute_log_prior(values[parameter.key], values) for parameter in self.parameters
        )

    @np.errstate(all="ignore")
    def sample_prior(self, rng: np.random.Generator, count: int) -> Columns:
        """Draw `count` values of every parameter from the joint prior."""
        values: dict[str, Array] = {}
        for parameter in self.sampling_order:
            values[parameter.key] = parameter.prior.draw_sample(rng, (count,), values)
        return {key: values[key] for key in self.keys}

    def validate_data(self, data: Columns, create_error: RowErrorFactory) -> None:
        """Raise if the likelihood is invalid under the priors, or for a row of `data`."""
        validate_likelihood(self.likelihood, self.parameters, data, create_error)
