"""Decomposition of an expression into a sum of products of data and parameters."""

import functools
import operator
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from powerpost.model.arrays import Array, Columns
from powerpost.model.expression import Call, Node, Number, collect_names, create_call, evaluate_expression

_MAX_TERM_COUNT = 400
ONE = Number(1)

type Factors = tuple[Node, ...]


class Term(NamedTuple):
    coefficient: Node  # has no parameter
    factors: Factors  # each has a parameter


def _multiply_terms(left: list[Term], right: list[Term]) -> list[Term]:
    return [
        Term(create_call("*", first.coefficient, second.coefficient), first.factors + second.factors)
        for first in left
        for second in right
    ]


def split_terms(node: Node, keys: Collection[str]) -> list[Term]:
    """Expand the sums and products in `node`, whose parameters are `keys`. Other subtrees are factors."""
    if collect_names(node).keys().isdisjoint(keys):
        return [Term(node, ())]
    match node:
        case Call("+", (left, right)):
            return split_terms(left, keys) + split_terms(right, keys)
        case Call("-", (left, right)):
            return split_terms(left, keys) + split_terms(create_call("0-", right), keys)
        case Call("0-", (operand,)):
            return _multiply_terms([Term(Number(-1), ())], split_terms(operand, keys))
        case Call("*", (left, right)):
            left_terms, right_terms = split_terms(left, keys), split_terms(right, keys)
            if len(left_terms) * len(right_terms) <= _MAX_TERM_COUNT:
                return _multiply_terms(left_terms, right_terms)
        case Call("/", (left, right)):
            coefficient, factors = split_product(right, keys)
            reciprocals = tuple(create_call("/", ONE, factor) for factor in factors)
            return _multiply_terms(
                split_terms(left, keys), [Term(create_call("/", ONE, coefficient), reciprocals)]
            )
    return [Term(ONE, (node,))]


def split_product(node: Node, keys: Collection[str]) -> Term:
    """Return `node` as one term, which is a single factor unless `node` is a product."""
    terms = split_terms(node, keys)
    return terms[0] if len(terms) == 1 else Term(ONE, (node,))


def evaluate_product(factors: Factors, values: Columns, count: int) -> Array:
    """Return the product of `factors` as [count]."""
    if not factors:
        return np.ones(count)
    return functools.reduce(operator.mul, (evaluate_expression(each, values) for each in factors))
