"""The expression tree and its evaluation. Nothing is ever evaluated as Python."""

import functools
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from powerpost.errors import create_input_error, format_suggestion
from powerpost.model.arrays import Array, Columns, exp, invert_probit, log, logistic


def _compare_values(operator: np.ufunc, left: Array, right: Array) -> Array:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, operator(left, right))


def _combine_conditions(dominant: bool, left: Array, right: Array) -> Array:
    """Apply `or` (`dominant` is True) or `and` in three-valued logic, where NaN is unknown."""
    is_decided = (
        (np.abs(left) > 0) | (np.abs(right) > 0) if dominant else np.equal(left, 0) | np.equal(right, 0)
    )
    return np.where(is_decided, dominant, np.where(np.isnan(left) | np.isnan(right), np.nan, not dominant))


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "exp": exp,
    "log": log,
    "sqrt": np.sqrt,
    "logistic": logistic,
    "sin": np.sin,
    "cos": np.cos,
    "abs": np.abs,
    "normal_cdf": invert_probit,
}
COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_OPERATIONS: dict[str, Callable[..., Array]] = {
    **FUNCTIONS,
    **{symbol: functools.partial(_compare_values, operator) for symbol, operator in COMPARISONS.items()},
    "&": functools.partial(_combine_conditions, False),
    "|": functools.partial(_combine_conditions, True),
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "0-": np.negative,
}


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Name:
    key: str
    typed: str = field(compare=False)


@dataclass(frozen=True)
class Index:
    """`vector[subscript]` as parsed. Binding the levels turns it into a `Name` or a `Lookup`."""

    vector: Name
    subscript: Name | Text


@dataclass(frozen=True)
class Lookup:
    """The element that each row's integer code in `column` selects."""

    elements: tuple[Number | Name, ...]
    column: Name


@dataclass(frozen=True)
class Call:
    """An operator, a function or a family, with its arguments."""

    name: str
    operands: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()


type Node = Number | Text | Name | Index | Lookup | Call


def normalize_name(name: str) -> str:
    """Return the key of `name`, so that `λ` and `lambda` are one name."""

    def transliterate_letter(letter: str) -> str:
        match unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split():
            case ["GREEK", size, "LETTER", word]:
                return word.lower() if size == "SMALL" else word.title()
            case _:
                return letter

    return name if name.isascii() else "".join(map(transliterate_letter, unicodedata.normalize("NFKC", name)))


def evaluate_expression(node: Node, values: Columns) -> Array:
    """Evaluate `node`, given an array for each of its names. The arrays broadcast together."""
    match node:
        case Number(value):
            return np.float64(value)
        case Name(key):
            return values[key]
        case Call(name, operands):
            return _OPERATIONS[name](*[evaluate_expression(operand, values) for operand in operands])
        case Lookup(elements, column):
            # A missing code (NaN or −1) selects the NaN after the last element.
            choices = [evaluate_expression(element, values) for element in elements]
            table = np.stack(np.broadcast_arrays(*choices, np.nan))
            codes = np.nan_to_num(values[column.key], nan=-1).astype(np.intp)
            return table[(codes, *np.indices(table.shape[1:], sparse=True))]
        case _:
            raise create_input_error(
                "an index or quoted text is valid only in a model or in `where`; write a number or a name"
            )


def walk_expression(node: Node) -> Iterator[Node]:
    """Yield `node` and all its descendants, parents first."""
    yield node
    match node:
        case Call(_, operands):
            for operand in operands:
                yield from walk_expression(operand)
        case Index(vector, subscript):
            yield from (vector, subscript)
        case Lookup(elements, column):
            yield from (*elements, column)


def rewrite_expression(node: Node, replace: Callable[[Node], Node | None]) -> Node:
    """Replace each outermost subtree for which `replace` returns a node."""
    if (replacement := replace(node)) is not None:
        return replacement
    if isinstance(node, Call):
        return Call(node.name, tuple(rewrite_expression(operand, replace) for operand in node.operands))
    return node


def substitute_names(node: Node, replacements: Mapping[str, Node]) -> Node:
    """Replace each name whose key is in `replacements`."""
    return rewrite_expression(
        node, lambda each: replacements.get(each.key) if isinstance(each, Name) else None
    )


def substitute_constants(node: Node, constants: Mapping[str, float]) -> Node:
    return substitute_names(node, {key: Number(value) for key, value in constants.items()})


def validate_functions(node: Node) -> Node:
    """Return `node`, or raise unless it calls only `FUNCTIONS`, each with one argument."""
    for call in walk_expression(node):
        if not isinstance(call, Call) or not call.name.isidentifier():
            continue
        if call.name not in FUNCTIONS:
            raise create_input_error(
                f"`{call.name}` is not a function; {format_suggestion(call.name, FUNCTIONS)}"
            )
        if len(call.operands) != 1 or call.keywords:
            raise create_input_error(f"{call.name} takes one argument, by position; write {call.name}(…)")
    return node


def simplify_expression(node: Node, *, is_probability: bool = False) -> Node:
    """Rewrite `node` in terms of exp(…) and logistic(…), whose logarithms are exact."""
    if not isinstance(node, Call):
        return node
    node = Call(node.name, tuple(map(simplify_expression, node.operands)))
    match node:
        case Call("/", (Number(1), Call("exp", (power,)))):
            return create_call("exp", create_call("0-", power))
        case Call("sqrt", (Call("exp", (power,)),)):
            return create_call("exp", create_call("/", power, Number(2)))
        case Call("-", (Number(1), Call("logistic" | "normal_cdf" as link, (predictor,)))):
            return create_call(link, create_call("0-", predictor))
        case Call("-", (Number(1), Call("exp", (power,)))) if is_probability:
            return create_call("logistic", create_call("-", create_call("log", node), power))
        case Call("/", (Call("*", (factor, Call("exp") as odds)), Call("+", terms) as total)) if (
            odds in terms
        ):
            return create_call("*", factor, simplify_expression(create_call("/", odds, total)))
        case Call("/", (numerator, Call("+", terms))) if numerator in terms and (
            is_probability or all(map(_is_positive, terms))
        ):
            other = terms[1 - terms.index(numerator)]
            return create_call(
                "logistic", create_call("-", create_call("log", numerator), create_call("log", other))
            )
    return node


def create_call(name: str, *operands: Node) -> Call:
    return Call(name, operands)


def _is_positive(node: Node) -> bool:
    return node.value > 0 if isinstance(node, Number) else isinstance(node, Call) and node.name == "exp"


def find_overflows(node: Node, values: Columns) -> Array:
    """Return a mask of where an exp(…) inside `node` is too large or too small for a float."""
    mask: Array = np.False_
    for call in walk_expression(node):
        if isinstance(call, Call) and call.name == "exp":
            mask = mask | (np.abs(evaluate_expression(call.operands[0], values)) > 300)
    return mask


def collect_names(node: Node) -> dict[str, str]:
    """Map the key of each name in `node` to its spelling as typed."""
    return {name.key: name.typed for name in walk_expression(node) if isinstance(name, Name)}


def is_affine(node: Node, keys: Collection[str]) -> bool:
    """Return whether `node` is a constant plus multiples of the names in `keys`."""

    def is_constant(subtree: Node) -> bool:
        return collect_names(subtree).keys().isdisjoint(keys)

    match node:
        case Call("+" | "-" | "0-", operands):
            return all(is_affine(operand, keys) for operand in operands)
        case Call("*", (left, right)) if is_constant(left):
            return is_affine(right, keys)
        case Call("*" | "/", (left, right)) if is_constant(right):
            return is_affine(left, keys)
        case Lookup(_, column):
            return column.key not in keys
        case _:
            return isinstance(node, Name) or is_constant(node)
