"""Derived quantities of imported draws."""

import re
from collections.abc import Mapping, Sequence

from powerpost.analysis.variables import Variable, normalize_variable_name
from powerpost.errors import attach_error_key, create_input_error, format_suggestion
from powerpost.model.definition import BUILTIN_CONSTANTS, sort_definitions
from powerpost.model.expression import (
    Index,
    Name,
    Node,
    Number,
    Text,
    collect_names,
    normalize_name,
    rewrite_expression,
    validate_functions,
    walk_expression,
)
from powerpost.model.parser import NAME_PATTERN, parse_expression


def parse_derived(
    variables: Sequence[Variable], constants: Mapping[str, float], derived: Mapping[str, str]
) -> dict[str, Node]:
    """Return each derived quantity's expression by key, with its names resolved to those of `variables`."""
    numbers = {normalize_name(name): value for name, value in constants.items()}
    known = {variable.key: variable.name for variable in variables}
    stored = {variable.vector or variable.key for variable in variables if not variable.is_derived}

    def resolve_name(node: Node) -> Node | None:
        if isinstance(node, Index):
            subscript = node.subscript
            label = subscript.value if isinstance(subscript, Text) else subscript.typed
            if isinstance(subscript, Name) and subscript.key in numbers:
                label = f"{numbers[subscript.key]:g}"
            node = Name(f"{node.vector.key}[{label}]", f"{node.vector.typed}[{label}]")
        if not isinstance(node, Name):
            return None
        if (key := normalize_variable_name(node.typed)) in known and key not in numbers:
            return Name(key, node.typed)
        if (value := (BUILTIN_CONSTANTS | numbers).get(key)) is not None:
            return Number(value)
        elements = [name for each, name in known.items() if each.startswith(f"{key.partition('[')[0]}[")]
        suggestion = format_suggestion(node.typed, (elements or list(known.values()))[:50])
        raise create_input_error(f"the draws have no scalar or element `{node.typed}`; {suggestion}")

    expressions: dict[str, Node] = {}
    for name, text in derived.items():
        with attach_error_key("derived", name):
            if not re.fullmatch(NAME_PATTERN, name) or normalize_name(name) in stored.union(
                numbers, expressions
            ):
                raise create_input_error(f"`{name}` is already in use or is not a valid name; choose another")
            node = rewrite_expression(validate_functions(parse_expression(text)), resolve_name)
            if any(isinstance(each, Text) for each in walk_expression(node)):
                raise create_input_error("imported draws have no text to compare; quote only an index")
            expressions[normalize_name(name)] = node
    graph = {key: collect_names(node) for key, node in expressions.items()}
    sort_definitions(graph, known, lambda key: ("derived", known[key]))
    return expressions
