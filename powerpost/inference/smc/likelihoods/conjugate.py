"""Beta-binomial and gamma-Poisson hierarchies, with each group's parameter integrated out exactly."""

import functools
from collections.abc import Sequence

import numpy as np
lazy import scipy.special

from powerpost.inference.smc.likelihoods.rowwise import compute_row_weights
from powerpost.inference.smc.likelihoods.terms import ONE, split_product
from powerpost.inference.smc.stage import Stage
from powerpost.model.arrays import OBSERVED, Array, Columns, log_beta, log_gamma, multiply_log
from powerpost.model.expression import Lookup, Node, collect_names, evaluate_expression
from powerpost.model.model import Model

_CONJUGATE_PRIORS = {"bernoulli": "beta", "binomial": "beta", "poisson": "gamma"}
_MIN_STIRLING_ARGUMENT = 1e5
_TABLE_SHAPE = (65, 481)
_TABLE_REACH = 6.0


def _compute_log_rising_factorial(base: Array, length: Array) -> Array:
    """Return log Γ(base + length) − log Γ(base), without cancellation at a large `base`."""
    stirling = (base - 0.5) * np.log1p(length / base) + length * (np.log(base + length) - 1)
    return np.where(base > _MIN_STIRLING_ARGUMENT, stirling, log_gamma(base + length) - log_gamma(base))


@functools.cache
def _tabulate_gamma_quantiles() -> Array:
    """Return √shape · log(quantile / shape), for 1/√shape from 0 to 1 and for evenly spaced normal scores."""
    scores = np.linspace(-_TABLE_REACH, _TABLE_REACH, _TABLE_SHAPE[1])
    shapes = np.linspace(0, 1, _TABLE_SHAPE[0])[1:, None] ** -2
    quantiles = scipy.special.gammaincinv(shapes, scipy.special.ndtr(scores))
    return np.vstack([scores, np.sqrt(shapes) * np.log(quantiles / shapes)])


def draw_log_gamma(shape: Array, normals: Array) -> Array:
    """Map two arrays of `normals` to the log of gamma(`shape`, 1) draws, within 0.001 of their sd.

    Interpolation is 50 times faster than the exact quantile. A shape below 1 uses G(shape + 1) · U^(1/shape).
    """
    is_small = shape < 1
    boosted = shape + is_small
    width, table = 1 / np.sqrt(boosted), _tabulate_gamma_quantiles()
    row = np.nan_to_num(width * (_TABLE_SHAPE[0] - 1))
    column = (normals[0] / _TABLE_REACH + 1) * (_TABLE_SHAPE[1] - 1) / 2
    top, left = (
        np.clip(each, 0, size - 2).astype(np.intp)
        for each, size in zip((row, column), _TABLE_SHAPE, strict=True)
    )
    upper, lower = (
        table[index, left] + (column - left) * (table[index, left + 1] - table[index, left])
        for index in (top, top + 1)
    )
    result = np.log(boosted) + width * (upper + (row - top) * (lower - upper))
    result[is_small] += scipy.special.log_ndtr(normals[1][is_small]) / shape[is_small]
    return result


class ConjugateLikelihood:
    def __init__(self, model: Model, data: Columns, lookup: Lookup, exposure: Node) -> None:
        """`exposure` is each row's number of trials, or the known factor of its rate."""
        self.latent_keys = tuple(collect_names(element).popitem()[0] for element in lookup.elements)
        priors = {each.key: each.prior.components[0] for each in model.parameters}
        self._priors = [priors[key] for key in self.latent_keys]
        self._is_beta = self._priors[0].name == "beta"
        self.normal_count = len(self.latent_keys) * (4 if self._is_beta else 2)
        self.cost = 10 * len(self.latent_keys)
        self._codes, events = data[lookup.column.key].astype(np.intp), data[OBSERVED]
        exposures = np.broadcast_to(evaluate_expression(exposure, data), len(events))
        if self._is_beta:
            self._statistics = events, exposures - events
            self._log_constants = -log_beta(events + 1, exposures - events + 1) - np.log(exposures + 1)
        else:
            self._statistics = events, exposures
            self._log_constants = multiply_log(events, np.log(exposures)) - log_gamma(events + 1)

    @classmethod
    def from_model(cls, model: Model, data: Columns) -> ConjugateLikelihood | None:
        """Return the likelihood if its one unknown is an indexed vector with conjugate priors."""
        component = model.likelihood.single_component
        if component is None or component.name not in _CONJUGATE_PRIORS:
            return None
        node, exposure = component.arguments[-1], component.arguments_by_name.get("n", ONE)
        if component.name == "poisson":
            exposure, factors = split_product(node, model.keys)
            node = factors[0] if len(factors) == 1 else ONE
        if not isinstance(node, Lookup) or collect_names(node).keys().isdisjoint(model.keys):
            return None
        keys = collect_names(node).keys()
        for parameter in model.parameters:
            prior_name = getattr(parameter.prior.single_component, "name", None)
            if parameter.key in keys and prior_name != _CONJUGATE_PRIORS[component.name]:
                return None
            if not parameter.prior.names.keys().isdisjoint(keys):
                return None
        return cls(model, data, node, exposure)

    def _sum_statistics(self, stage: Stage) -> tuple[Array, Array, float]:
        """Return what the data add to each group's two prior arguments [group, 1], and the log constant."""
        rows, weights = compute_row_weights(stage)
        first, second = (
            np.bincount(self._codes[rows], weights * each[rows], len(self._priors))[:, None]
            for each in self._statistics
        )
        return first, second, weights @ self._log_constants[rows]

    def _evaluate_priors(self, values: Columns, count: int) -> Array:
        """Return the prior arguments as [2, group, particle], with one group if all are the same."""
        priors = self._priors if len(set(self._priors)) > 1 else self._priors[:1]
        arguments = [
            [np.broadcast_to(each, count) for each in prior.evaluate_arguments(values)] for prior in priors
        ]
        return np.swapaxes(arguments, 0, 1)

    def compute_log_density(self, values: Columns, count: int, stages: Sequence[Stage]) -> Array:
        first, second = self._evaluate_priors(values, count)
        result = np.zeros((len(stages), count))
        for index, stage in enumerate(stages):
            if not stage.effective_size:
                continue
            events, others, log_constant = self._sum_statistics(stage)
            terms = _compute_log_rising_factorial(first, events)
            if self._is_beta:
                terms += _compute_log_rising_factorial(second, others)
                terms -= _compute_log_rising_factorial(first + second, events + others)
            else:
                terms -= first * np.log1p(others / second) + events * np.log(second + others)
            result[index] = log_constant + terms.sum(axis=0)
        return result

    def draw_latents(self, values: Columns, count: int, stage: Stage, normals: Array) -> Array:
        first, second = np.repeat(self._evaluate_priors(values, count), normals.shape[1] // count, axis=-1)
        events, others, _ = self._sum_statistics(stage)
        normals = normals.reshape(2, -1, len(self._priors), normals.shape[1])
        log_numerator = draw_log_gamma(first + events, normals[:, 0])
        if self._is_beta:
            return scipy.special.expit(log_numerator - draw_log_gamma(second + others, normals[:, 1]))
        return np.exp(log_numerator) / (second + others)
