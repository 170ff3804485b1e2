"""Static analysis of where a density can change abruptly along a parameter.

A feature is an expression whose root marks such a value: `x − c` in a peak at `c`, `m − y` in a mixture
component at `m`, or `x − t` in the comparison `x > t`. Each row of the data gives its own root.
"""

import enum
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from powerpost.model.arrays import OBSERVED, Array, Columns, bisect_boundary
from powerpost.model.distribution import Component
from powerpost.model.expression import (
    COMPARISONS,
    Call,
    Name,
    Node,
    Number,
    collect_names,
    create_call,
    evaluate_expression,
    is_affine,
    rewrite_expression,
    walk_expression,
)
from powerpost.model.model import Model, Parameter

_BISECTION_STEPS = 60
_LINKS = ("exp", "logistic", "normal_cdf")
_LINEAR_OPERATIONS = ("+", "-", "0-", "*", "&", "|")


class FeatureKind(enum.Enum):
    SLOPED = enum.auto()  # a peak whose tails lead a local search to it
    LOCAL = enum.auto()  # a peak or a transition, with a plateau on either side
    STEP = enum.auto()  # a discontinuity
    PERIODIC = enum.auto()  # the expression is a phase, in radians


@dataclass(frozen=True)
class Feature:
    kind: FeatureKind
    evaluate: Callable[[Columns], Array]
    keys: frozenset[str]  # the parameters and columns that `evaluate` reads
    is_affine: bool  # in the parameter
    evaluate_response: Callable[[Columns], Array]  # the quantity that changes around the root

    @classmethod
    def from_node(
        cls, kind: FeatureKind, node: Node, key: str, response: Callable[[Columns], Array] | None = None
    ) -> Feature:
        evaluate = functools.partial(evaluate_expression, node)
        return cls(
            kind, evaluate, frozenset(collect_names(node)), is_affine(node, [key]), response or evaluate
        )

    def find_roots(self, parameter: Parameter, values: Columns) -> Array:
        """Return the least and greatest roots, or the only one, on a new first axis. NaN means none."""

        def evaluate_at(theta: Array) -> Array:
            return self.evaluate({**values, parameter.key: theta})

        intercept = evaluate_at(np.float64(0))
        if self.is_affine:
            step = np.maximum(np.abs(intercept), 1)
            slope = (evaluate_at(step) - intercept) / step
            root = -intercept / slope
            return np.asarray(root - evaluate_at(root) / slope)[None]  # a Newton step removes the rounding
        grid = np.unique(parameter.transform.get_probe_points())
        is_positive = evaluate_at(grid.reshape(-1, *[1] * np.ndim(intercept))) > 0
        crosses = is_positive[1:] != is_positive[:-1]
        cells = np.stack([crosses.argmax(axis=0), len(crosses) - 1 - crosses[::-1].argmax(axis=0)])
        cells = cells[:1] if (cells[0] == cells[1]).all() else cells
        low, high, is_decreasing = grid[cells], grid[cells + 1], np.take_along_axis(is_positive, cells, 0)
        step_count = _BISECTION_STEPS if crosses.any() else 0
        low, _ = bisect_boundary(lambda x: (evaluate_at(x) > 0) == is_decreasing, low, high, step_count)
        return np.where(crosses.any(axis=0), low, np.nan)


@functools.lru_cache(maxsize=256)
def find_features(model: Model, key: str) -> tuple[Feature, ...]:
    """Return the features of the likelihood and the dependent priors along parameter `key`."""
    features: list[Feature] = []
    for component in model.likelihood.components:
        features += _find_observation_features(model, component, key)
        domains = component.family.arguments.values()
        for node, domain in zip(component.arguments, domains, strict=True):
            is_link = model.likelihood.single_component and domain.low == 0 and _is_affine_link(model, node)
            if not is_link:  # a generalized linear model's log likelihood is concave
                features += _find_expression_features(model, node, node, key)
        features += _find_expression_features(model, component.weight, component.weight, key)
    for child in model.parameters:
        if child.parents:
            features += _find_prior_features(child, key)
    return tuple(feature for feature in features if key in feature.keys)


def get_searched_features(model: Model, index: int) -> list[Feature]:
    """Return the features along parameter `index` that only a global search can find."""
    return [each for each in find_features(model, model.keys[index]) if each.kind is not FeatureKind.SLOPED]


def needs_global_search(model: Model) -> bool:
    return any(get_searched_features(model, index) for index in range(len(model.keys)))


@functools.lru_cache(maxsize=256)
def is_piecewise_constant(model: Model, key: str) -> bool:
    """Return whether the likelihood reads parameter `key` only inside comparisons."""

    def remove_comparison(node: Node) -> Node | None:
        return Number(0) if isinstance(node, Call) and node.name in COMPARISONS else None

    return model.has_jumps and key not in model.likelihood.rewrite_expressions(remove_comparison).names


def _cancel_log_exp(node: Node) -> Node | None:
    match node:
        case Call("log", (Call("exp", (exponent,)),)):
            return exponent
        case _:
            return None


def _is_affine_link(model: Model, node: Node) -> bool:
    match node:
        case Call("*", (left, right)) if collect_names(left).keys().isdisjoint(model.keys):
            return _is_affine_link(model, right)
        case Call("*" | "/", (left, right)) if collect_names(right).keys().isdisjoint(model.keys):
            return _is_affine_link(model, left)
        case Call(name, (predictor,)):
            return name in _LINKS and is_affine(rewrite_expression(predictor, _cancel_log_exp), model.keys)
        case _:
            return False


def _find_observation_features(model: Model, component: Component, key: str) -> Iterator[Feature]:
    """Yield the features at which a component's location or bound equals an observation."""
    family, arguments, observed = component.family, component.arguments_by_name, Name(OBSERVED, "")
    if model.likelihood.single_component:
        for keyword in family.locations if family.spiky else ():
            yield Feature.from_node(FeatureKind.SLOPED, create_call("-", arguments[keyword], observed), key)
        return

    def compute_density(values: Columns) -> Array:
        return np.exp(component.compute_log_density(values[OBSERVED], values))

    for keyword in {*family.locations, *family.bounds}:
        kind = FeatureKind.STEP if keyword in family.bounds else FeatureKind.LOCAL
        yield Feature.from_node(kind, create_call("-", arguments[keyword], observed), key, compute_density)
    if not family.locations:
        yield Feature(
            FeatureKind.LOCAL,
            lambda values: family.compute_center(*component.evaluate_arguments(values)) - values[OBSERVED],
            frozenset([OBSERVED]).union(*map(collect_names, component.arguments)),
            False,
            compute_density,
        )


def _find_prior_features(child: Parameter, key: str) -> Iterator[Feature]:
    """Yield the features at which a parameter equals a location or a bound of its dependent prior."""
    bounds = child.prior.get_arguments("bounds")
    for node in dict.fromkeys([*child.prior.get_arguments("locations"), *bounds]):
        yield Feature.from_node(FeatureKind.SLOPED, create_call("-", node, Name(child.key, "")), key)


def _find_expression_features(model: Model, argument: Node, node: Node, key: str) -> list[Feature]:
    """Return the features inside `node`, a subtree of a family's `argument`."""
    if not isinstance(node, Call) or key not in collect_names(node):
        return []
    inner = [
        feature
        for operand in node.operands
        for feature in _find_expression_features(model, argument, operand, key)
    ]
    if node.name in COMPARISONS:
        steps = _split_comparison(*node.operands)
        if len(steps) == 2:  # these replace the feature of abs or the square
            inner = [feature for feature in inner if feature.kind is not FeatureKind.LOCAL]
        return inner + [Feature.from_node(FeatureKind.STEP, step, key) for step in steps]
    if node.name in ("sin", "cos"):
        return [*inner, Feature.from_node(FeatureKind.PERIODIC, node.operands[0], key)]
    if inner or node.name in _LINEAR_OPERATIONS:
        return inner

    features = []
    for operand in node.operands[1:] if node.name == "/" else node.operands:
        is_sum = any(isinstance(part, Call) and part.name in ("+", "-") for part in walk_expression(operand))
        if collect_names(operand).keys() <= set(model.keys) and not (is_sum and node.name in ("^", "abs")):
            continue
        is_ratio = not is_sum and node.name in ("^", "log")
        root = create_call("-", operand, Number(1)) if is_ratio else _strip_factors(operand, key)
        response = functools.partial(evaluate_expression, argument)
        features.append(Feature.from_node(FeatureKind.LOCAL, root, key, response))
    return [feature for feature in features if key in feature.keys]


def _strip_factors(node: Node, key: str) -> Node:
    """Remove the factors and divisors that do not contain `key`, as they do not move the root."""
    match node:
        case Call("*", (left, right)) if key not in collect_names(left) and isinstance(right, Call):
            return _strip_factors(right, key)
        case Call("*" | "/", (Call() as left, right)) if key not in collect_names(right):
            return _strip_factors(left, key)
        case _:
            return node


def _split_comparison(left: Node, right: Node) -> list[Node]:
    """Return expressions with the roots of `left − right`, solving |g| = r and g² = r for both signs of g."""
    for side, limit in ((left, right), (right, left)):
        match side:
            case Call("abs", (inner,)):
                return [create_call(sign, inner, limit) for sign in "+-"]
            case Call("^", (inner, Number(2))):
                return [create_call(sign, inner, create_call("sqrt", limit)) for sign in "+-"]
    return [create_call("-", left, right)]
