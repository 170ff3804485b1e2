"""Parsing `family(keyword=expression, ...)` into a distribution."""

import functools
import math

from powerpost.errors import create_input_error, format_suggestion
from powerpost.model import families
from powerpost.model.ambiguity import reject_ambiguous_call
from powerpost.model.distribution import Component, Distribution
from powerpost.model.domains import find_domain_violation
from powerpost.model.expression import (
    FUNCTIONS,
    Call,
    Name,
    Node,
    Number,
    simplify_expression,
    validate_functions,
)
from powerpost.model.family import PROBABILITY, Family
from powerpost.model.levels import validate_text_usage
from powerpost.model.parser import parse_expression
from powerpost.model.truncation import Truncated
lazy from powerpost.model.families.negative_binomial import NegativeBinomialByMean

_ALIASES = {
    "gaussian": "normal", "n": "normal", "norm": "normal", "t": "student_t", "student": "student_t",
    "invgamma": "inverse_gamma", "nbinom": "negative_binomial", "exp": "exponential",
}  # fmt: skip
_SPELLINGS = _ALIASES | {name.replace("_", ""): name for name in families.NAMES}
_BOUND_KEYWORDS = {"low": "low", "lower": "low", "min": "low", "high": "high", "upper": "high", "max": "high"}


@functools.lru_cache(maxsize=256)
def parse_distribution(text: str) -> Distribution:
    match parse_expression(text):
        case Call("mixture", terms, keywords):
            if len(terms) < 2 or keywords:
                raise create_input_error(
                    "a mixture needs two or more terms; write mixture(0.9 * normal(0, 1), 0.1 * normal(8, 1))"
                )
            distribution = Distribution(tuple(_parse_mixture_term(term, len(terms)) for term in terms))
        case node:
            distribution = Distribution((_parse_component(node, Number(1)),))
    if len({component.family.discrete for component in distribution.components}) > 1:
        raise create_input_error(
            "a mixture cannot join discrete and continuous families; use families of one type"
        )
    for node in distribution.expressions:
        validate_text_usage(node)
    if violation := find_domain_violation(distribution, {}):
        raise create_input_error(f"{violation.message}; change it")
    return distribution


def _parse_mixture_term(term: Node, term_count: int) -> Component:
    match term:
        case Call("*", (weight, Call(name) as call)) if name.isidentifier() and name not in FUNCTIONS:
            return _parse_component(call, simplify_expression(validate_functions(weight)))
        case Call("*", (call, weight)):
            return _parse_component(call, simplify_expression(validate_functions(weight)))
        case _:
            return _parse_component(term, Number(1 / term_count))


def _parse_component(node: Node, weight: Node) -> Component:
    if (node.key if isinstance(node, Name) else getattr(node, "name", "")).lower() in ("flat", "improper"):
        raise create_input_error(
            "a prior must be a proper distribution; write a wide one, such as uniform(-100, 100)"
        )
    if not isinstance(node, Call) or not node.name.isidentifier():
        raise create_input_error(
            "this is not a distribution; write a family and its arguments, as in normal(loc=0, scale=1)"
        )
    if node.name == "mixture":
        raise create_input_error(
            "a mixture cannot be inside another distribution; write one mixture, whose terms may be truncated"
        )
    if node.name == "truncated":
        return _parse_truncation(node, weight)
    name = _SPELLINGS.get(node.name.replace("_", ""))
    if name is None:
        suggestion = format_suggestion(node.name, [*families.NAMES, "mixture", "truncated"])
        raise create_input_error(f"`{node.name}` is not a family; {suggestion}")
    for argument in (*node.operands, *(value for _, value in node.keywords)):
        validate_functions(argument)
    family = families.get_family(name)
    reject_ambiguous_call(name, family, node)
    if name == "negative_binomial" and dict(node.keywords).keys() & {"mean", "mu", "shape"}:
        family = NegativeBinomialByMean()
    return Component(name, family, _parse_arguments(name, family, node), weight)


def _parse_truncation(call: Call, weight: Node) -> Component:
    usage = "write truncated(normal(0, 1), low=…, high=…), with one bound or both"
    bounds = dict(zip(("low", "high"), call.operands[1:], strict=False))
    for keyword, node in call.keywords:
        if keyword not in _BOUND_KEYWORDS or _BOUND_KEYWORDS[keyword] in bounds:
            raise create_input_error(f"truncated has an unknown or repeated argument `{keyword}`; {usage}")
        bounds[_BOUND_KEYWORDS[keyword]] = node
    if not bounds or not 1 <= len(call.operands) <= 3 or (len(call.operands), len(bounds)) == (2, 1):
        raise create_input_error(f"truncated takes a distribution and named bounds; {usage}")
    base = _parse_component(call.operands[0], weight)
    if isinstance(base.family, Truncated):
        raise create_input_error(f"the distribution is truncated twice; {usage}")
    low, high = bounds.get("low", Number(-math.inf)), bounds.get("high", Number(math.inf))
    arguments = (*base.arguments, *(simplify_expression(validate_functions(node)) for node in (low, high)))
    return Component(f"truncated {base.name}", Truncated(base.family), arguments, weight)


def _parse_arguments(name: str, family: Family, call: Call) -> tuple[Node, ...]:
    """Return the arguments of `call` in the order of `family.arguments`."""
    keywords = list(family.arguments)
    usage = f"{name}({', '.join(f'{keyword}=…' for keyword in keywords)})"
    if len(call.operands) > len(keywords):
        raise create_input_error(f"{name} has too many arguments ({len(call.operands)}); write {usage}")
    given = dict(zip(keywords, call.operands, strict=False))
    for typed, node in call.keywords:
        keyword = family.reciprocals.get(typed) or family.synonyms.get(typed, typed)
        if keyword not in keywords:
            suggestion = format_suggestion(typed, [*keywords, *family.reciprocals])
            raise create_input_error(f"{name} has no argument `{typed}`; {suggestion}")
        if keyword in given:
            raise create_input_error(f"{name} is given its {keyword} twice; keep one")
        given[keyword] = Call("/", (Number(1), node)) if typed in family.reciprocals else node
    if missing := [keyword for keyword in keywords if keyword not in given]:
        raise create_input_error(f"{name} lacks its {' and '.join(missing)}; write {usage}")
    return tuple(
        simplify_expression(given[keyword], is_probability=domain is PROBABILITY)
        for keyword, domain in family.arguments.items()
    )
