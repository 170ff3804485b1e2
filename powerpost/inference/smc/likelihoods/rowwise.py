"""Any likelihood, evaluated on the distinct rows of the data."""

import functools
from collections.abc import Sequence

import numpy as np

from powerpost.inference.smc.likelihoods.terms import Factors, evaluate_product, split_terms
from powerpost.inference.smc.stage import Stage
from powerpost.model.arrays import OBSERVED, Array, Columns, select_rows, split_range
from powerpost.model.expression import (
    Call,
    Lookup,
    Name,
    Node,
    collect_names,
    create_call,
    evaluate_expression,
    rewrite_expression,
)
from powerpost.model.model import Model

_CHUNK_CELL_COUNT = 32_768  # keeps each temporary array in the processor's cache
_MAX_CHUNK_PARTICLE_COUNT = 512
_LOG_ZERO = -1e290  # finite, so that a weight of zero cancels it


def compute_row_weights(stage: Stage) -> tuple[slice, Array]:
    """Return the rows that `stage` uses, and the power of each."""
    indices = np.arange(0, np.ceil(stage.size), stage.stride)
    return slice(0, int(np.ceil(stage.size)), stage.stride), stage.power * np.minimum(stage.size - indices, 1)


class RowwiseLikelihood:
    """Linear predictors become matrix products, and indexed vectors become row gathers."""

    latent_keys: tuple[str, ...] = ()
    normal_count = 0

    def __init__(self, model: Model, data: Columns) -> None:
        self._keys = frozenset(model.keys)
        column_keys = (OBSERVED, *model.covariates)
        table = np.stack([data[key] for key in column_keys], axis=1)
        distinct_rows, self._row_indices = np.unique(table, axis=0, return_inverse=True)
        self._columns = dict(zip(column_keys, distinct_rows.T.copy(), strict=True))
        self._row_count = len(distinct_rows)
        self._predictors: dict[str, tuple[Array, list[Factors]]] = {}
        self._lookups: dict[str, tuple[Array, Lookup]] = {}
        self._likelihood = model.likelihood.rewrite_expressions(self._compile_node)
        self._get_weights = functools.lru_cache(maxsize=2)(self._compute_weights)
        self.cost = max(1, self._row_count * len(model.likelihood.components))

    def _evaluate_column(self, node: Node) -> Array:
        return np.broadcast_to(evaluate_expression(node, self._columns), self._row_count)

    def _compile_node(self, node: Node) -> Node | None:
        """Return a name for `node` if it is a column, a gather or a linear predictor."""
        names = collect_names(node).keys()
        if isinstance(node, Name) or names <= self._keys:
            return node
        key = f"#{len(self._columns) + len(self._predictors) + len(self._lookups)}"
        if names.isdisjoint(self._keys):
            self._columns[key] = self._evaluate_column(node)
            return Name(key, key)
        if isinstance(node, Lookup):
            self._lookups[key] = self._columns[node.column.key].astype(np.intp), node
            return Name(key, key)
        if not isinstance(node, Call) or node.name not in ("+", "-"):
            return None
        terms = split_terms(node, self._keys)
        is_separable = [
            all(collect_names(each).keys() <= self._keys for each in term.factors) for term in terms
        ]
        if sum(is_separable) < 2:
            return None
        separable = [term for term, flag in zip(terms, is_separable, strict=True) if flag]
        design = np.stack([self._evaluate_column(term.coefficient) for term in separable], axis=1)
        self._predictors[key] = design, [term.factors for term in separable]
        result: Node = Name(key, key)
        for term in (term for term, flag in zip(terms, is_separable, strict=True) if not flag):
            product = functools.reduce(functools.partial(create_call, "*"), term.factors, term.coefficient)
            result = create_call("+", result, rewrite_expression(product, self._compile_node))
        return result

    def _compute_weights(self, stages: tuple[Stage, ...]) -> tuple[Array, Array]:
        """Return the indices of the distinct rows that `stages` use, and their powers [stage, row]."""
        weights = np.array(
            [
                np.bincount(self._row_indices[rows], powers, self._row_count)
                for rows, powers in map(compute_row_weights, stages)
            ]
        )
        used_rows = np.flatnonzero(weights.any(axis=0))
        return used_rows, weights[:, used_rows]

    def compute_log_density(self, values: Columns, count: int, stages: Sequence[Stage]) -> Array:
        rows, weights = self._get_weights(tuple(stages))
        result = np.zeros((len(stages), count))
        width = max(_MAX_CHUNK_PARTICLE_COUNT, _CHUNK_CELL_COUNT // max(len(rows), 1))
        for span in split_range(count, width):
            result[:, span] = self._sum_rows(select_rows(values, span), span.stop - span.start, rows, weights)
        return np.where(result < _LOG_ZERO * 1e-30, -np.inf, result)

    def _sum_rows(self, values: dict[str, Array], count: int, rows: Array, weights: Array) -> Array:
        coefficients = {
            key: np.array([evaluate_product(factors, values, count) for factors in products])
            for key, (_, products) in self._predictors.items()
        }
        tables = {
            key: np.array([evaluate_expression(element, values) for element in lookup.elements])
            for key, (_, lookup) in self._lookups.items()
        }
        column_keys = self._columns.keys() & {OBSERVED, *self._likelihood.names}
        total, height = np.zeros((len(weights), count)), _CHUNK_CELL_COUNT // count
        for span in split_range(len(rows), height):
            chunk = rows[span]
            values |= {key: self._columns[key][chunk, None] for key in column_keys}
            values |= {
                key: design[chunk] @ coefficients[key] for key, (design, _) in self._predictors.items()
            }
            values |= {key: tables[key][codes[chunk]] for key, (codes, _) in self._lookups.items()}
            log_density = np.fmax(
                self._likelihood.compute_log_density_unchecked(values[OBSERVED], values), _LOG_ZERO
            )
            total += weights[:, span] @ np.broadcast_to(log_density, (len(chunk), count))
        return total

    def draw_latents(self, values: Columns, count: int, stage: Stage, normals: Array) -> Array:
        return normals
