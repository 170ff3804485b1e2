"""A model as the user wrote it: its names, their roles and their dependency graph."""

import functools
import graphlib
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from powerpost.errors import Diagnostic, Key, PowerpostError, create_input_error, format_suggestion
from powerpost.model.distribution import Distribution
from powerpost.model.expression import (
    Call,
    Index,
    Name,
    Node,
    Text,
    collect_names,
    normalize_name,
    rewrite_expression,
    substitute_names,
    walk_expression,
)
from powerpost.model.family import POSITIVE, PROBABILITY
from powerpost.model.parser import NAME_PATTERN

BUILTIN_CONSTANTS = {"pi": math.pi}
LIKELIHOOD_KEY: Key = ("model", "likelihood")
_MAX_DERIVED_NODES = 2000
_MAX_DERIVED_DEPTH = 150
_EXAMPLE_PRIORS = {POSITIVE: "halfnormal(1)", PROBABILITY: "beta(1, 1)"}


@dataclass(frozen=True)
class ModelDefinition:
    """`priors` and `derived` are keyed by names as typed, and `constants` by normalized names."""

    likelihood: Distribution
    priors: Mapping[str, Distribution]
    derived: Mapping[str, Node] = field(default_factory=dict)
    constants: Mapping[str, float] = field(default_factory=dict)

    @functools.cached_property
    def prior_names(self) -> dict[str, str]:
        return {normalize_name(name): name for name in self.priors}

    @functools.cached_property
    def derived_names(self) -> dict[str, str]:
        return {normalize_name(name): name for name in self.derived}

    def get_error_key(self, key: str | None) -> Key:
        """Return where the prior or derived quantity `key` is defined, or the likelihood for None."""
        if key is None:
            return LIKELIHOOD_KEY
        if key in self.prior_names:
            return ("model", "prior", self.prior_names[key])
        return ("derived", self.derived_names[key])

    def _get_expressions(self, key: str | None) -> list[Node]:
        if key in self.derived_names:
            return [self.derived[self.derived_names[key]]]
        return (self.likelihood if key is None else self.priors[self.prior_names[key]]).expressions

    def _collect_references(self, key: str | None) -> dict[str, str]:
        """Return the names that the definition of `key` uses, without those that are only indices."""
        return {
            name: typed
            for node in self._get_expressions(key)
            for name, typed in collect_names(
                rewrite_expression(node, lambda each: each.vector if isinstance(each, Index) else None)
            ).items()
        }

    @functools.cached_property
    def order(self) -> tuple[str, ...]:
        """The keys of the priors and derived quantities, each after those that it depends on."""
        names = self.prior_names | self.derived_names
        graph = {key: [each for each in self._collect_references(key) if each in names] for key in names}
        return sort_definitions(graph, names, self.get_error_key)

    @functools.cached_property
    def _expanded_derived(self) -> dict[str, Node]:
        expanded: dict[str, Node] = {}
        for key in filter(self.derived_names.__contains__, self.order):
            node = substitute_names(self.derived[self.derived_names[key]], expanded)
            is_too_large = any(itertools.islice(walk_expression(node), _MAX_DERIVED_NODES, None))
            if is_too_large or _measure_depth(node) > _MAX_DERIVED_DEPTH:
                raise create_input_error(
                    f"with its derived quantities substituted, the expression exceeds {_MAX_DERIVED_NODES:,} "
                    f"terms or {_MAX_DERIVED_DEPTH} levels of operations; simplify it",
                    *self.get_error_key(key),
                )
            expanded[key] = node
        return expanded

    def expand_derived(self, node: Node) -> Node:
        """Replace each derived quantity in `node` with its expression."""
        return substitute_names(node, self._expanded_derived)

    def get_expanded_expressions(self, key: str | None) -> list[Node]:
        return [self.expand_derived(node) for node in self._get_expressions(key)]

    def _iterate_indices(self, key: str | None) -> Iterator[Index]:
        for node in self.get_expanded_expressions(key):
            yield from (each for each in walk_expression(node) if isinstance(each, Index))

    @functools.cached_property
    def index_columns(self) -> dict[str, dict[str, str]]:
        """For each vector's key, the key and spelling of the columns whose levels are its elements."""
        columns: dict[str, dict[str, str]] = {}
        for owner in (None, *reversed(self.order)):
            if owner is None or owner in columns:
                for index in self._iterate_indices(owner):
                    if isinstance(index.subscript, Name) and index.subscript.key not in self.constants:
                        columns.setdefault(index.vector.key, {})[index.subscript.key] = index.subscript.typed
        return columns

    def collect_columns(self, key: str | None) -> dict[str, str]:
        """Return the names in the definition of `key` that are neither variables nor constants."""
        defined = self.prior_names.keys() | self.derived_names.keys() | self.constants.keys()
        names = self._collect_references(key)
        if key is None or key in self.index_columns:
            for node in self.get_expanded_expressions(key):
                names |= collect_names(node)
        return {name: typed for name, typed in names.items() if name not in defined}

    def describe_missing_prior(self, key: str, alternative: str = "") -> Diagnostic:
        """Report the undefined name `key` where it is used, with an example that suits its argument."""
        owner = next(each for each in (None, *self.prior_names) if key in self.collect_columns(each))
        distribution = self.likelihood if owner is None else self.priors[self.prior_names[owner]]
        return describe_undefined_name(
            distribution, key, self.collect_columns(owner)[key], alternative, self.get_error_key(owner)
        )

    def validate_formulas(self) -> None:
        """Raise every error that does not depend on the data."""
        for find_errors in (self._find_naming_errors, self._find_reference_errors, self._find_unused_priors):
            if diagnostics := list(find_errors()):
                raise PowerpostError(diagnostics)

    def _find_naming_errors(self) -> Iterator[Diagnostic]:
        roles = dict.fromkeys(self.constants, "a constant")
        for names, role, table in (
            (self.priors, "a prior", ("model", "prior")),
            (self.derived, "a derived quantity", ("derived",)),
        ):
            for name in names:
                message = ""
                if not re.fullmatch(NAME_PATTERN, name):
                    message = f"`{name}` is not a valid name; write letters, digits and `_`, without an index"
                elif (previous := roles.get(normalize_name(name))) == role == "a prior":
                    message = f"`{name}` has two priors; keep one"
                elif previous:
                    message = f"`{name}` is defined as {previous} and as {role}; keep one"
                elif role == "a prior" and self.priors[name].discrete:
                    message = "a prior must be continuous; use a family such as gamma or beta"
                if message:
                    yield Diagnostic(message, key=(*table, name))
                roles[normalize_name(name)] = role

    def _find_reference_errors(self) -> Iterator[Diagnostic]:
        for owner in (None, *self.order):
            error_key = self.get_error_key(owner)
            for index in self._iterate_indices(owner):
                if message := self._describe_invalid_index(index):
                    yield Diagnostic(message, key=error_key)
            if owner is None:
                bare_names = {
                    key: typed
                    for node in self.get_expanded_expressions(None)
                    for key, typed in collect_names(
                        rewrite_expression(node, lambda each: Text("") if isinstance(each, Index) else None)
                    ).items()
                }
                for key in bare_names.keys() & self.index_columns.keys():
                    name, column = bare_names[key], next(iter(self.index_columns[key].values()))
                    message = f"`{name}` is used with and without an index; write {name}[{column}] each time"
                    yield Diagnostic(message, key=error_key)
            elif owner not in self.index_columns:  # the prior of a vector may use columns
                for key, typed in self.collect_columns(owner).items():
                    if key in BUILTIN_CONSTANTS:
                        continue
                    if owner in self.prior_names:
                        prior, remedy = self.priors[self.prior_names[owner]], "write a number"
                        yield describe_undefined_name(prior, key, typed, remedy, error_key)
                    else:
                        choices = [*self.priors, *self.constants, *self.derived]
                        message = f"`{typed}` is not a parameter, a constant or a derived quantity"
                        yield Diagnostic(f"{message}; {format_suggestion(typed, choices)}", key=error_key)

    def _describe_invalid_index(self, index: Index) -> str:
        vector, subscript = index.vector, index.subscript
        if vector.key not in self.prior_names:
            example = f'prior.{vector.typed} = "normal(0, 1)"'
            return f"`{vector.typed}` is indexed, and has no prior; add one, such as {example}"
        if isinstance(subscript, Name) and subscript.key in self.prior_names | self.derived_names:
            return f"the index `{subscript.typed}` is a variable of the model; index by a column of the data"
        if vector.key not in self.index_columns:
            return (
                f"`{vector.typed}` has no levels, as the likelihood does not index it by a column; "
                f"write {vector.typed}[column] there, or use `{vector.typed}` without an index"
            )
        return ""

    def _find_unused_priors(self) -> Iterator[Diagnostic]:
        if self.priors and not self.likelihood.names:
            yield Diagnostic(
                "this has no parameter; replace one of its numbers with a name that has a prior, "
                "or remove the priors",
                key=LIKELIHOOD_KEY,
            )
            return
        used = set(self._collect_references(None)) | self.derived_names.keys()
        for key in reversed(self.order):
            if key in used:
                used |= self._collect_references(key).keys()
        candidates = [
            typed for owner in (None, *self.index_columns) for typed in self.collect_columns(owner).values()
        ]
        for key, name in self.prior_names.items():
            if key not in used:
                remedy = format_suggestion(name, candidates) if candidates else "use it there, or remove it"
                yield Diagnostic(f"the likelihood has no `{name}`; {remedy}", key=self.get_error_key(key))


def sort_definitions(
    graph: Mapping[str, Iterable[str]], names: Mapping[str, str], get_error_key: Callable[[str], Key]
) -> tuple[str, ...]:
    """Return the keys of `graph`, each after its dependencies, or raise for a cycle. `names` spells them."""
    try:
        return tuple(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        message = f"the definitions form a cycle, {' → '.join(names[key] for key in cycle)}"
        remedy = "define one of them without the next"
        raise create_input_error(f"{message}; {remedy}", *get_error_key(cycle[0])) from None


def _measure_depth(node: Node) -> int:
    return 1 + max(map(_measure_depth, node.operands), default=0) if isinstance(node, Call) else 1


def describe_undefined_name(
    distribution: Distribution, key: str, typed: str, alternative: str, error_key: Key
) -> Diagnostic:
    """Suggest a prior that suits the argument that `key` fills, so that a scale is not offered a normal."""
    examples = [
        _EXAMPLE_PRIORS.get(component.family.arguments[keyword])
        for component in distribution.components
        for keyword, node in component.arguments_by_name.items()
        if node == Name(key, "")
    ]
    toml_key = key if key.isascii() else f'"{key}"'
    example = f'prior.{toml_key} = "{next(filter(None, examples), "normal(0, 1)")}"'
    remedy = ", or ".join(filter(None, [f"add one, such as {example}", alternative]))
    return Diagnostic(f"`{typed}` has no prior; {remedy}", key=error_key)
