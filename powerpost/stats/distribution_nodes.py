"""Nodes and weights whose sums are expectations under a distribution, for each row of its covariates."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from powerpost.inference.quadrature.config import OUTER_CONFIG, UNIVARIATE_CONFIG
from powerpost.inference.quadrature.initial_mesh import Panels
from powerpost.inference.quadrature.marginals import integrate_distribution
from powerpost.inference.quadrature.mesh import compute_nodes
from powerpost.model.arrays import Array, Columns, select_rows
from powerpost.model.distribution import Distribution
from powerpost.model.expression import evaluate_expression

_COUNT_BOUNDS = [4**exponent for exponent in range(3, 12)]
_MAX_DISCRETE_NODES = 1 << 23
_MIN_COUNT_PROBABILITY = 1e-22
_integrate_constant_distribution = functools.lru_cache(maxsize=32)(integrate_distribution)
_CONDITIONAL_CONFIG = replace(
    OUTER_CONFIG, max_abs_u=UNIVARIATE_CONFIG.max_abs_u, log_cutoff=UNIVARIATE_CONFIG.log_cutoff
)


@np.errstate(all="ignore")
def compute_distribution_nodes(
    distribution: Distribution,
    design: Columns,
    row_count: int = 1,
    cells: int = 0,
    cuts: Sequence[Array] = (),
    subdivisions: int = 1,
) -> tuple[Array, Array, Array]:
    """Return each node's value, row of `design` and probability. A row's sum shows any mass that is missed.

    An integrand with kinks needs either `cuts` (each [row]) at the kinks, or about `cells` midpoint cells.
    One with finer detail than the density needs `subdivisions` of each panel.
    """
    if distribution.discrete:
        return _compute_count_nodes(distribution, design, row_count)
    config = _CONDITIONAL_CONFIG if design else UNIVARIATE_CONFIG
    if design or row_count > 1:
        density = integrate_distribution(distribution, design, row_count, config)
    else:
        density = _integrate_constant_distribution(distribution)
    panels, transform = density.panels, density.transform
    bounds = [evaluate_expression(node, design) for node in distribution.get_arguments("bounds")]
    for cut in [*cuts, *bounds]:
        panels = _split_panels(
            panels, np.broadcast_to(transform.to_unconstrained(cut), row_count)[panels.row]
        )
    nodes, weights = config.rule.nodes, config.rule.weights
    if cells:
        nodes, weights, subdivisions = np.zeros(1), np.full(1, 2.0), max(cells // len(panels.row), 16)
    centers = np.linspace(-1, 1, 2 * subdivisions + 1)[1::2]
    nodes, weights = (
        np.add.outer(centers, nodes / subdivisions).ravel(),
        np.tile(weights / subdivisions, subdivisions),
    )
    x, rows = np.broadcast_arrays(transform.to_constrained(compute_nodes(panels, nodes)), panels.row)
    log_density = distribution.compute_log_density(x, select_rows(design, rows))
    weights = (
        np.exp(log_density + transform.log_jacobian(x)) * np.outer(weights, panels.right - panels.left) / 2
    )
    # Mass nearer to a bound than floats resolve goes to the last value that they do resolve.
    ends = transform.get_constrained_bounds(config.max_abs_u)
    ends, end_rows = np.broadcast_arrays(ends[:, None], np.arange(row_count))
    end_weights = np.where(transform.infinite_ends[:, None], 0, density.tail_mass[:, 0])
    x, rows, weights = np.append(x, ends), np.append(rows, end_rows), np.append(weights, end_weights)
    return x[weights > 0], rows[weights > 0], weights[weights > 0]


def _split_panels(panels: Panels, positions: Array) -> Panels:
    """Split each panel at its entry of `positions` [panel], if that lies inside it."""
    is_inside = (panels.left < positions) & (positions < panels.right)
    return Panels(
        np.append(panels.row, panels.row[is_inside]),
        np.append(panels.left, positions[is_inside]),
        np.append(np.where(is_inside, positions, panels.right), panels.right[is_inside]),
    )


def _compute_count_nodes(
    distribution: Distribution, design: Columns, row_count: int
) -> tuple[Array, Array, Array]:
    """Widen the range of counts for each row until its upper half holds no mass."""
    pending, parts = np.arange(row_count), []
    for bound in _COUNT_BOUNDS:
        counts, strides = _get_strided_counts(bound) if design else (np.arange(bound, dtype=float), 1)
        x, rows = np.meshgrid(counts, pending)
        weights = np.exp(distribution.compute_log_density(x, select_rows(design, rows))) * strides
        is_done = (weights.sum(axis=1) > 0.999) & (weights[:, counts > bound / 2].sum(axis=1) < 1e-8)
        is_done |= bound == _COUNT_BOUNDS[-1] or weights.size > _MAX_DISCRETE_NODES
        is_kept = is_done[:, None] & (weights > _MIN_COUNT_PROBABILITY)
        parts.append((x[is_kept], rows[is_kept], weights[is_kept]))
        if not len(pending := pending[~is_done]):
            break
    x, rows, weights = map(np.concatenate, zip(*parts, strict=True))
    return x, rows, weights


@functools.cache
def _get_strided_counts(bound: int) -> tuple[Array, Array]:
    """Return counts up to `bound` and their strides: an eighth of a Poisson's standard deviation, or 1."""
    counts = [0]
    while counts[-1] < bound:
        counts.append(counts[-1] + max(1, math.isqrt(counts[-1]) // 8))
    return np.array(counts, dtype=float), np.gradient(counts)
