"""Expansion of a model's definition into scalar parameters, given the levels of its index columns."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from powerpost import limits
from powerpost.errors import attach_error_key, create_input_error
from powerpost.model.arrays import Columns
from powerpost.model.definition import BUILTIN_CONSTANTS, ModelDefinition
from powerpost.model.distribution import Distribution
from powerpost.model.expression import (
    Index,
    Lookup,
    Name,
    Node,
    Number,
    Text,
    collect_names,
    normalize_name,
    rewrite_expression,
)
from powerpost.model.levels import Levels, resolve_categorical, validate_level
from powerpost.model.parameter import Parameter

type Row = Mapping[str, float]


class DataBinding(NamedTuple):
    """What a model needs from a dataset, apart from its rows."""

    levels: Levels
    column_keys: frozenset[str]
    group_rows: Mapping[tuple[str, str], Row]  # by vector and level: the columns that its prior uses

    @classmethod
    def from_columns(cls, definition: ModelDefinition, levels: Levels, columns: Columns) -> DataBinding:
        group_rows: dict[tuple[str, str], dict[str, float]] = {}
        for vector, index_columns in definition.index_columns.items():
            used = definition.collect_columns(vector)
            for index, index_name in index_columns.items():
                if not levels.get(index):
                    raise create_input_error(
                        f"the index column `{index_name}` has no levels; give data in which it is a column "
                        "of text or whole numbers",
                        *definition.get_error_key(None),
                    )
                if len(levels[index]) > limits.PARAMETERS:
                    continue  # refused later, with the total count
                for code, level in enumerate(levels[index]):
                    row = group_rows.setdefault((vector, level), {})
                    row[index] = code
                    for key in used.keys() & columns.keys() - index_columns.keys():
                        values = np.unique(columns[key][columns[index] == code])
                        if len(values) != 1 or row.setdefault(key, float(values[0])) != values[0]:
                            raise create_input_error(
                                f"the column `{used[key]}` does not have one value where `{index_name}` is "
                                f"{level!r}; a prior takes one for each level, so move it to the likelihood",
                                *definition.get_error_key(vector),
                            )
        return cls(levels, frozenset(columns), group_rows)


class ModelExpander:
    """Rewrite expressions so that their only names are scalar parameters and columns."""

    def __init__(self, definition: ModelDefinition, binding: DataBinding) -> None:
        self._definition, self._binding = definition, binding
        shadowed = binding.column_keys | definition.prior_names.keys() | definition.derived_names.keys()
        builtins = {key: value for key, value in BUILTIN_CONSTANTS.items() if key not in shadowed}
        self._constants = builtins | dict(definition.constants)
        self._vector_levels = {
            vector: list(dict.fromkeys(level for column in columns for level in binding.levels[column]))
            for vector, columns in definition.index_columns.items()
        }

    def _get_element(self, vector: str, level: str) -> Name:
        name = self._definition.prior_names[vector]
        validate_level(level, self._vector_levels[vector], name)
        return Name(normalize_name(f"{name}[{level}]"), f"{name}[{level}]")

    def _resolve_node(self, node: Node) -> Node | None:
        match node:
            case Name(key) if key in self._constants:
                return Number(self._constants[key])
            case Name(key) if key in self._vector_levels:
                column = next(iter(self._definition.index_columns[key].items()))
                return self._resolve_node(Index(node, Name(*column)))
            case Index(vector, Name(key) as column) if key in self._definition.index_columns[vector.key]:
                levels = self._binding.levels[key]
                return Lookup(tuple(self._get_element(vector.key, level) for level in levels), column)
            case Index(vector, Name(key)) if key in self._constants:
                return self._get_element(vector.key, f"{self._constants[key]:.15g}")
            case Index(vector, Name(_, level) | Text(level)):
                return self._get_element(vector.key, level)
        return resolve_categorical(node, self._binding.levels)

    def _resolve_expression(self, node: Node) -> Node:
        return rewrite_expression(self._definition.expand_derived(node), self._resolve_node)

    def _select_row(self, node: Node, row: Row) -> Node:
        """Replace the columns in the resolved `node` with their values in `row`."""

        def select_value(subtree: Node) -> Node | None:
            if isinstance(subtree, Name) and subtree.key in row:
                return Number(row[subtree.key])
            if not isinstance(subtree, Lookup):
                return None
            if subtree.column.key not in row:
                raise create_input_error(
                    f"the expression has a value for each level of `{subtree.column.typed}`, and needs one "
                    f"value; select a level, as in a[{self._binding.levels[subtree.column.key][0]!r}]"
                )
            return subtree.elements[int(row[subtree.column.key])]

        return rewrite_expression(node, select_value)

    def validate_parameter_count(self) -> None:
        names = self._definition.prior_names
        counts = {names[key]: len(levels) for key, levels in self._vector_levels.items()}
        if (total := len(names) - len(counts) + sum(counts.values())) > limits.PARAMETERS:
            largest = max(counts, key=counts.__getitem__, default=None)
            remedy = (
                f"`{largest}` has {counts[largest]:,} levels, so merge levels or keep fewer with `where`"
                if largest
                else "replace some with numbers"
            )
            raise create_input_error(
                f"the model has {total:,} parameters, and the limit is {limits.PARAMETERS}; {remedy}",
                *("model", "prior", largest) if largest else ("model", "prior"),
            )

    def expand_likelihood(self) -> Distribution:
        with attach_error_key(*self._definition.get_error_key(None)):
            return self._definition.likelihood.rewrite_expressions(self._resolve_expression)

    def expand_parameters(self) -> tuple[Parameter, ...]:
        """Return the scalar parameters in the order of their priors, each vector's by level."""
        definition = self._definition
        by_key: dict[str, Parameter] = {}
        for key in filter(definition.prior_names.__contains__, definition.order):
            name = definition.prior_names[key]
            with attach_error_key(*self._definition.get_error_key(key)):
                resolved = definition.priors[name].rewrite_expressions(self._resolve_expression)
                for level in self._vector_levels.get(key, (None,)):
                    row = {} if level is None else self._binding.group_rows[key, level]
                    prior = resolved.rewrite_expressions(functools.partial(self._select_row, row=row))
                    if undefined := prior.names.keys() - by_key.keys():
                        typed = prior.names[min(undefined)]
                        raise create_input_error(
                            f"`{typed}` has no prior, and is not a column; add its prior"
                        )
                    parents = tuple(by_key[each] for each in prior.names)
                    parameter = (
                        Parameter(name, prior, parents)
                        if level is None
                        else Parameter(f"{name}[{level}]", prior, parents, key, level)
                    )
                    if (other := by_key.setdefault(parameter.key, parameter)) is not parameter:
                        raise create_input_error(
                            f"`{other.name}` and `{parameter.name}` are spellings of one name; rename a level"
                        )
        positions = {key: position for position, key in enumerate(definition.prior_names)}
        return tuple(sorted(by_key.values(), key=lambda each: positions[each.vector or each.key]))

    def expand_derived(self, parameter_keys: frozenset[str]) -> tuple[tuple[str, Node], ...]:
        """Return each derived scalar's name and expression. An expression of a vector has one per level."""
        expanded: list[tuple[str, Node]] = []
        for key, name in self._definition.derived_names.items():
            with attach_error_key(*self._definition.get_error_key(key)):
                node = self._resolve_expression(self._definition.derived[name])
                columns = [each for each in collect_names(node) if each not in parameter_keys]
                if collect_names(node).keys().isdisjoint(parameter_keys):
                    raise create_input_error("the expression has no parameter; move it to [constants]")
                if not columns:
                    expanded.append((name, node))
                elif columns[0] not in self._binding.levels:
                    raise create_input_error(f"`{columns[0]}` is a column; write a number in its place")
                else:
                    expanded += [
                        (f"{name}[{level}]", self._select_row(node, {columns[0]: code}))
                        for code, level in enumerate(self._binding.levels[columns[0]])
                    ]
        return tuple(expanded)
