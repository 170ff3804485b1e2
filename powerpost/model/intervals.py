"""The range of an expression: its bounds by interval arithmetic, and its poles."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from powerpost.model.expression import (
    FUNCTIONS,
    Call,
    Name,
    Node,
    Number,
    collect_names,
    evaluate_expression,
    is_affine,
)
from powerpost.model.parameter import Parameter, generate_probe_points

type Interval = tuple[float, float]

_REAL_LINE = (-math.inf, math.inf)


def _enclose_values(*values: float) -> Interval:
    return float(min(values)), float(max(values))


def _multiply_intervals(left: Interval, right: Interval) -> Interval:
    return _enclose_values(*(first * second if first and second else 0 for first in left for second in right))


def _take_absolute(low: float, high: float) -> Interval:
    return max(low, -high, 0), max(-low, high)


def _invert_interval(low: float, high: float) -> Interval:
    if low < 0 < high:
        return _REAL_LINE
    return 1 / high if high else -math.inf, 1 / low if low else math.inf


@np.errstate(all="ignore")
def compute_range(node: Node, ranges: Mapping[str, Interval]) -> Interval:
    """Return an interval that holds every value of `node` while each name stays within its `ranges`."""
    if isinstance(node, Number):
        return node.value, node.value
    if not isinstance(node, Call):
        return ranges[node.key] if isinstance(node, Name) else _REAL_LINE
    match node.name, [compute_range(operand, ranges) for operand in node.operands]:
        case "+", [left, right]:
            return left[0] + right[0], left[1] + right[1]
        case "-", [left, right]:
            return left[0] - right[1], left[1] - right[0]
        case "0-", [(low, high)]:
            return -high, -low
        case "*", [left, right]:
            return _multiply_intervals(left, right)
        case "/", [left, right]:
            return _multiply_intervals(left, _invert_interval(*right))
        case "^", [base, exponent]:
            if exponent[0] == exponent[1] and exponent[0] % 2 == 0:
                base = _take_absolute(*base)
            return (
                _enclose_values(*np.power.outer(np.abs(base), exponent).flat) if base[0] >= 0 else _REAL_LINE
            )
        case "abs", [operand]:
            return _take_absolute(*operand)
        case (("sin" | "cos"), _):
            return -1, 1
        case name, [operand]:
            values = FUNCTIONS[name](
                np.maximum(operand, 0) if name in ("log", "sqrt") else np.array(operand, float)
            )
            return _enclose_values(*np.where(np.abs(values) < 1e-100, 0, values))
        case _:  # a comparison or a logical operator
            return 0, 1


@np.errstate(all="ignore")
def has_pole(node: Node, parameters: Sequence[Parameter]) -> bool:
    """Return whether `node` grows as 1/x or faster where some x changes sign inside the priors' support."""

    def changes_sign(divisor: Node) -> bool:
        names = collect_names(divisor)
        values = evaluate_expression(
            divisor, generate_probe_points(each for each in parameters if each.key in names)
        )
        return bool(np.any(values < 0) and np.any(values > 0))

    def has_root(divisor: Node) -> bool:
        match divisor:
            case Call("abs", (operand,)):
                return has_root(operand)
            case Call("^", (base, Number(exponent))) if exponent >= 1:
                return has_root(base)
            case Call("*", operands):
                return any(map(has_root, operands))
        return changes_sign(divisor)

    match node:
        case Call("/", (numerator, divisor)):
            # A numerator such as sin(x) over x may vanish at the root, and leaves the decision to the draws.
            names = collect_names(numerator).keys()
            may_cancel = (
                bool(names) and names >= collect_names(divisor).keys() and not is_affine(numerator, names)
            )
            return (has_root(divisor) and not may_cancel and numerator != divisor) or has_pole(
                numerator, parameters
            )
        case Call("^", (base, Call("0-", (Number(exponent),)))) if exponent >= 1:
            return has_root(base)
        case Call("^", (base, Number(exponent))) if exponent >= 1:
            return has_pole(base, parameters)
        case Call("+" | "-" | "*" | "0-" | "abs", operands):
            return any(has_pole(operand, parameters) for operand in operands)
    return False
