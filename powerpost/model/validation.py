"""Validation of a model against its own priors and against a dataset."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from powerpost.errors import Key, PowerpostError, create_input_error
from powerpost.model.arrays import OBSERVED, Array, Columns, select_rows, split_range
from powerpost.model.definition import LIKELIHOOD_KEY
from powerpost.model.distribution import Distribution
from powerpost.model.domains import DomainViolation, find_domain_violation
from powerpost.model.expression import Node, collect_names, evaluate_expression, find_overflows
from powerpost.model.parameter import Parameter, generate_probe_points

# Takes a row's index and a message, and returns the error located at that row of the data.
type RowErrorFactory = Callable[[int, str], PowerpostError]

_SAMPLED_ROW_COUNT = 50
_MAX_CELLS_PER_CHUNK = 2_000_000


def _get_prior_key(parameter: Parameter) -> Key:
    return ("model", "prior", parameter.name.partition("[")[0])


def _create_prior_error(violation: DomainViolation, parameters: Sequence[Parameter]) -> PowerpostError:
    parameter = next(each for each in parameters if each.key in violation.names)
    remedy = "use a prior that rules this out, or wrap the argument in exp(…) or logistic(…)"
    return create_input_error(f"under this prior, {violation.message}; {remedy}", *_get_prior_key(parameter))


def validate_priors(parameters: Sequence[Parameter]) -> None:
    """Raise if a prior's argument can leave its domain. `parameters` has parents before their children."""
    for parameter in {each.prior: each for each in parameters}.values():
        values = generate_probe_points(parameter.parents)
        if violation := find_domain_violation(parameter.prior, values, values.keys(), is_prior=True):
            if not violation.names:
                raise create_input_error(f"{violation.message}; change it", *_get_prior_key(parameter))
            message = f"{violation.message} in the prior of `{parameter.name.partition('[')[0]}`"
            raise _create_prior_error(violation._replace(message=message), parameter.parents)


@np.errstate(all="ignore")
def validate_derived(name: str, node: Node, parameters: Sequence[Parameter]) -> None:
    """Raise if the derived quantity `name` is undefined on more than isolated points of the support."""
    names = collect_names(node)
    values = generate_probe_points(each for each in parameters if each.key in names)
    is_undefined: Array = True
    for direction in (-1, 1):  # perturbing each value differently avoids a 0/0 at a single point
        perturbed = {
            key: column + direction * (index + 1) * 1e-13 * (np.abs(column) + 1e-100)
            for index, (key, column) in enumerate(values.items())
        }
        is_undefined &= np.isnan(evaluate_expression(node, perturbed)) & ~find_overflows(node, perturbed)
    if np.all(is_undefined):
        raise create_input_error(
            "the expression is undefined for every value that the priors allow; change it",
            "derived",
            name.partition("[")[0],
        )


@np.errstate(all="ignore")
def validate_likelihood(
    likelihood: Distribution, parameters: Sequence[Parameter], data: Columns, create_error: RowErrorFactory
) -> None:
    """Raise if `likelihood` is invalid for values that the priors allow, or excludes a row of `data`."""
    parameters = [each for each in parameters if each.key in likelihood.names]
    keys = {each.key for each in parameters}
    for component in likelihood.components:
        for keyword, node in component.arguments_by_name.items():
            if component.family.arguments[keyword].is_integer and collect_names(node).keys() & keys:
                raise create_input_error(
                    f"the {keyword} of {component.name} is a whole number, so it cannot be a parameter; "
                    "give it as a number or a column",
                    *LIKELIHOOD_KEY,
                )
    if violation := find_domain_violation(likelihood, data):
        if not violation.names:
            raise create_input_error(f"{violation.message}; change it", *LIKELIHOOD_KEY)
        raise create_error(int(np.argmax(violation.mask)), violation.message)

    probes = {key: column[:, None] for key, column in generate_probe_points(parameters).items()}
    rows = _select_representative_rows(data)
    values = select_rows(data, rows) | probes
    if violation := find_domain_violation(likelihood, values, keys):
        raise _create_prior_error(violation, parameters)
    _validate_support(likelihood, keys, data, probes, create_error)


def _validate_support(
    likelihood: Distribution,
    keys: Collection[str],
    data: Columns,
    probes: Columns,
    create_error: RowErrorFactory,
) -> None:
    """Raise for the first observation that is impossible at every one of the [point, 1] `probes`."""
    x, first = data[OBSERVED], likelihood.components[0]
    if any(key in keys for node in likelihood.get_arguments("bounds") for key in collect_names(node)):
        description = "this likelihood, for every value that the prior allows"
        is_allowed = np.zeros(len(x), dtype=bool)
        chunk_size = max(1, _MAX_CELLS_PER_CHUNK // len(next(iter(probes.values()))))
        for rows in split_range(len(x), chunk_size):
            chunk = select_rows(data, rows)
            low, high = map(np.atleast_2d, likelihood.get_support({**chunk, **probes}))
            is_allowed[rows] = (low.min(axis=0) <= x[rows]) & (x[rows] <= high.max(axis=0))
        if likelihood.discrete:
            is_allowed &= x == np.round(x)
    else:
        values = {**data, **{key: column[0] for key, column in probes.items()}}
        is_allowed = np.any([each.is_in_support(x, values) for each in likelihood.components], axis=0)
        description = f"the {first.name if likelihood.single_component else 'mixture'} likelihood"
        if likelihood.single_component and not is_allowed.all():
            row = int(np.argmin(is_allowed))
            low, high = (np.broadcast_to(end, x.shape)[row] for end in likelihood.get_support(values))
            start_word, end_word = ("above", "and below") if first.family.open_support else ("from", "to")
            description += (
                f", which takes {'whole ' if likelihood.discrete else ''}numbers {start_word} {low:g}"
            )
            description += f" {end_word} {high:g}" if high < np.inf else ""
    if not is_allowed.all():
        row, other_count = int(np.argmin(is_allowed)), np.count_nonzero(~is_allowed) - 1
        suffix = f" ({other_count:,} more like it)" if other_count else ""
        raise create_error(row, f"{x[row]:.15g} is impossible under {description}{suffix}")


def _select_representative_rows(data: Columns) -> Array:
    """Return the indices of evenly spaced rows, and of those where a column is at its extremes."""
    row_count = len(data[OBSERVED])
    if not row_count:
        return np.arange(0)
    extremes = [select(column) for column in data.values() for select in (np.argmin, np.argmax)]
    return np.unique([*extremes, *range(0, row_count, row_count // _SAMPLED_ROW_COUNT + 1)])
