"""A scalar parameter, and test points from the support of several."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from powerpost.model.arrays import Array, Columns, select_rows
from powerpost.model.distribution import Distribution
from powerpost.model.expression import collect_names, normalize_name
from powerpost.model.transforms import SupportTransform, create_transform

_MAX_GRID_DIMENSIONS = 2
_RANDOM_PROBE_COUNT = 1500


@dataclass(frozen=True)
class Parameter:
    name: str  # as typed under `prior`, followed by `[level]` for an element of a vector
    prior: Distribution  # conditional on `parents`
    parents: tuple[Parameter, ...] = field(default=(), compare=False, repr=False)
    vector: str | None = None  # the key of the vector that this is an element of
    level: str | None = None

    @functools.cached_property
    def key(self) -> str:
        return normalize_name(self.name)

    @functools.cached_property
    def has_moving_support(self) -> bool:
        return any(map(collect_names, self.prior.get_arguments("bounds")))

    @functools.cached_property
    @np.errstate(all="ignore")
    def transform(self) -> SupportTransform:
        """The coordinate over the marginal support, scaled for typical values of the parents."""
        typical = {parent.key: np.float64(parent.transform.typical_value) for parent in self.parents}
        transform = create_transform(self.prior, typical)
        if not self.has_moving_support:
            return transform
        extremes = [
            np.array([each.low, each.high, *each.get_probe_points()])
            for each in (parent.transform for parent in self.parents)
        ]
        low, high = self.prior.get_support(dict(zip(typical, _combine_values(extremes), strict=True)))
        low, high = np.fmin.reduce(np.ravel(low)), np.fmax.reduce(np.ravel(high))
        return SupportTransform(float(low), float(high), transform.centers, transform.spread)

    def compute_log_prior(self, theta: Array, parents: Columns | None = None) -> Array:
        """Return the log density at `theta`, given the values of `parents` if the prior has any."""
        return self.prior.compute_log_density_unchecked(theta, parents or {})


def _combine_values(choices: Sequence[Array]) -> Array:
    """Return combinations of the equally long `choices` as [choice, point], starting with their first values.

    Few arrays give the full grid. More give each value with the others' first, and a fixed random sample.
    """
    count, length = len(choices), len(choices[0]) if choices else 1
    if count <= _MAX_GRID_DIMENSIONS:
        indices = np.array(list(itertools.product(range(length), repeat=count)), dtype=int).T
    else:
        sampled = np.random.default_rng(0).integers(length, size=(count, _RANDOM_PROBE_COUNT))
        indices = np.hstack([np.kron(np.eye(count, dtype=int), np.arange(length)), sampled])
    return np.take_along_axis(np.reshape(choices, (count, length)), indices, axis=1)


@np.errstate(all="ignore")
def generate_probe_points(parameters: Iterable[Parameter]) -> Columns:
    """Return [point] values, allowed by the priors, of `parameters` and of those that bound them."""
    included: dict[str, Parameter] = {}
    pending = list(parameters)
    while pending:
        parameter = pending.pop()
        if included.setdefault(parameter.key, parameter) is parameter and parameter.has_moving_support:
            pending += [parent for parent in parameter.parents if parent.key not in included]
    points = _combine_values([parameter.transform.get_probe_points() for parameter in included.values()])
    values = dict(zip(included, points, strict=True))
    is_allowed = np.ones(points.shape[1], dtype=bool)
    for key, parameter in included.items():
        if parameter.has_moving_support:
            low, high = parameter.prior.get_support(values)
            is_allowed &= (low < values[key]) & (values[key] < high)
    return select_rows(values, is_allowed)
