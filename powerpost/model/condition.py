"""A row filter, such as `age >= 18 and sex == 'F'`."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from powerpost.errors import create_input_error
from powerpost.model.arrays import Array, Columns
from powerpost.model.expression import (
    Call,
    Index,
    Name,
    Node,
    collect_names,
    evaluate_expression,
    rewrite_expression,
    substitute_constants,
    validate_functions,
    walk_expression,
)
from powerpost.model.levels import (
    Levels,
    collect_categorical_columns,
    resolve_categorical,
    validate_text_usage,
)
from powerpost.model.parser import parse_expression


@dataclass(frozen=True)
class Condition:
    expression: Node

    @property
    def columns(self) -> dict[str, str]:
        """The key and the typed spelling of each column that the condition reads."""
        return collect_names(self.expression)

    @property
    def text_columns(self) -> dict[str, str]:
        """The columns that are compared with quoted text."""
        return collect_categorical_columns(self.expression)

    def bind_constants(self, constants: Mapping[str, float]) -> Condition:
        """Replace each name whose key is in `constants` with its value."""
        return Condition(substitute_constants(self.expression, constants))

    @np.errstate(all="ignore")
    def evaluate_rows(self, columns: Columns, levels: Levels) -> Array:
        """Return 1 for each row that passes, 0 for each that fails, and NaN where a missing value decides.

        `columns` has a [row] array for each key, with NaN for a missing value. A column in `levels` holds
        integer codes, with NaN or −1 for a missing value.
        """
        node = rewrite_expression(self.expression, lambda subtree: resolve_categorical(subtree, levels))
        result = np.asarray(evaluate_expression(node, columns), dtype=float)
        if (invalid := result[(result != 0) & (result != 1) & ~np.isnan(result)]).size:
            raise create_input_error(
                f"the condition gives {invalid[0]:g}, which is not true or false; write a comparison, "
                "such as age >= 18"
            )
        return result


def _expand_complete(node: Node) -> Node:
    """Rewrite `complete(a, b)` as `a == a and b == b`, which is unknown where either value is missing."""
    match node:
        case Call("&", operands):
            return Call("&", tuple(map(_expand_complete, operands)))
        case Call("complete", columns, ()) if columns and all(isinstance(each, Name) for each in columns):
            comparisons = (Call("==", (column, column)) for column in columns)
            return functools.reduce(lambda left, right: Call("&", (left, right)), comparisons)
    if any(isinstance(each, Call) and each.name == "complete" for each in walk_expression(node)):
        raise create_input_error(
            "complete(…) takes names of columns, and combines only with `and`; "
            "write a condition such as complete(age, dose) and age >= 18"
        )
    return node


def parse_condition(text: str) -> Condition:
    node = validate_functions(_expand_complete(parse_expression(text)))
    validate_text_usage(node)
    if index := next((each for each in walk_expression(node) if isinstance(each, Index)), None):
        raise create_input_error(f"a condition cannot index `{index.vector.typed}`; compare a column instead")
    if not collect_names(node):
        raise create_input_error("the condition names no column; write one such as age >= 18")
    return Condition(node)
