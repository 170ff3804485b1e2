"""Adaptive bisection of panels until the integral over each is accurate."""

from dataclasses import dataclass

import numpy as np

from powerpost.inference.quadrature.config import QuadratureConfig
from powerpost.inference.quadrature.initial_mesh import Panels, RequiredEdges, Tails, create_initial_mesh
from powerpost.inference.quadrature.mode_search import LogDensity, find_local_maxima
from powerpost.model.arrays import Array, clipped_exp
from powerpost.model.transforms import SupportTransform

_ROUNDING_ERROR = 2e-15  # of a log density, relative to its size


@dataclass(frozen=True)
class Mesh:
    """The finished panels, in no order."""

    panels: Panels
    values: Array  # [column, node, panel]: the log density in u
    tails: Tails
    log_tail_mass: Array  # [side, column, row]
    log_mass: Array  # [column, row], like the rest
    error: Array  # relative; infinite where the mass does not converge
    order: Array  # the highest requested moment that exists


def compute_nodes(panels: Panels, nodes: Array) -> Array:
    return (panels.left + panels.right) / 2 + (panels.right - panels.left) / 2 * nodes[:, None]


@np.errstate(all="ignore")
def build_mesh(
    function: LogDensity,
    transform: SupportTransform,
    candidates: Array,
    config: QuadratureConfig,
    moments: int = 0,
    search_columns: tuple[int, ...] = (0,),
    *,
    has_cliffs: bool = True,
    required: RequiredEdges | None = None,
    node_function: LogDensity | None = None,
) -> Mesh:
    """Integrate `function`, which returns unnormalized log densities of θ.

    `candidates` [point, row] are values near which a row may have a narrow peak. Peaks are sought in
    `search_columns`, widest first; those of other columns lie between them, where bisection finds them.
    Unless `has_cliffs`, a sudden drop to zero density is due to overflow or rounding, and counts as an error.
    `node_function` is a faster equivalent of `function` for the nodes of whole panels.
    """

    def compute_log_density(rows: Array, u: Array, function: LogDensity = function) -> Array:
        theta = transform.to_constrained(u)
        # NaN comes from overflow, where there is no mass.
        return np.fmax(function(rows, theta) + transform.log_jacobian(theta), -np.inf)

    new_panels, end_values, tails, weighting = create_initial_mesh(
        compute_log_density,
        transform,
        candidates,
        config,
        moments,
        np.array(search_columns),
        required,
        has_cliffs,
    )
    column_count, row_count = tails.height.shape[1:]
    max_panels = np.full(row_count, config.max_panels)
    if required is not None:
        max_panels += 8 * np.bincount(required.row, minlength=row_count)
    finished: list[list[Array]] = []
    pending: list[Array] = []
    while True:
        u = compute_nodes(new_panels, config.rule.nodes)
        interior = compute_log_density(new_panels.row, u[1:-1], node_function or function)
        values = np.concatenate([end_values[:, :1], interior, end_values[:, 1:]], axis=1)
        measured = [
            *new_panels,
            values,
            *_integrate_panels(
                weighting.append_weighted_columns(values, new_panels.row, u), new_panels, config
            ),
        ]
        # Accepted panels are tested again until their row finishes, as its total may decrease.
        measured = concatenate_groups([pending, measured]) if pending else measured
        row, left, right, values, masses, errors, peak_bound = measured
        totals = _sum_rows_in_log_space(masses, row, row_count)[:, row]
        tolerance = np.log(np.maximum(config.tolerance, _ROUNDING_ERROR * np.abs(totals)))
        split = ((errors > totals + tolerance) | (peak_bound > totals - config.log_cutoff)).any(axis=0)
        split &= right - left > 4e-15 * np.abs(left) + 1e-200
        split &= (np.bincount(row, minlength=row_count) < max_panels)[row]
        if not split.any():
            finished.append(measured)
            break
        is_unfinished = np.bincount(row[split], minlength=row_count)[row] > 0
        finished.append([part.compress(~is_unfinished, -1) for part in measured])
        pending = [part.compress(is_unfinished & ~split, -1) for part in measured]
        row, left, right = row[split], left[split], right[split]
        middle, known_values = (left + right) / 2, values[:, :: config.degree // 2, split]
        end_values = np.stack([known_values[:, :2], known_values[:, 1:]], -1).reshape(column_count, 2, -1)
        new_panels = Panels(
            row.repeat(2), np.stack([left, middle], 1).ravel(), np.stack([middle, right], 1).ravel()
        )

    row, left, right, values, masses, errors, _ = concatenate_groups(finished)
    totals = _sum_rows_in_log_space(masses, row, row_count)
    error = (
        compute_row_maxima(np.exp(errors - totals[:, row]), row, row_count)
        .reshape(-1, column_count, row_count)
        .max(axis=0)
    )
    converges = tails.decay > 20 * config.tolerance
    log_tail_mass = tails.height - np.log(np.where(converges, tails.decay, 1))
    log_mass = np.logaddexp(totals[:column_count], np.logaddexp(*log_tail_mass))
    tail_fraction = np.exp(log_tail_mass - log_mass)
    tail_error = np.where(
        converges,
        tail_fraction * tails.curvature / tails.decay**2,
        np.where(tail_fraction > 1e-20, np.inf, 0),
    )
    rounding_error = _ROUNDING_ERROR / 10 * np.abs(log_mass)
    error = np.fmax.reduce([error, *tail_error, rounding_error])
    if not has_cliffs:
        error = np.fmax(error, _measure_cutoff_height(values, row, row_count))
    return Mesh(Panels(row, left, right), values, tails, log_tail_mass, log_mass, error, weighting.order)


def _integrate_panels(values: Array, panels: Panels, config: QuadratureConfig) -> tuple[Array, Array, Array]:
    """Return the logs of each panel's mass, its error and a bound on an unresolved peak: [column, panel]."""
    rule, top = config.rule, values.max(axis=1)
    scaled = clipped_exp(values - top[:, None])
    scale = top + np.log((panels.right - panels.left) / 2)
    mass = scale + np.log(rule.weights @ scaled)
    error = scale + np.log(np.abs(rule.to_last_terms @ scaled).sum(axis=1))

    peak_bound = np.full_like(mass, -np.inf)
    column, node, panel = np.nonzero(find_local_maxima(values))
    height = values[column, node + 1, panel]
    drop = height - np.minimum(values[column, node, panel], values[column, node + 2, panel])
    is_sharp = (drop > 2 + 1e-12 * np.abs(height)) & (drop < np.inf)
    peak_bound[column[is_sharp], panel[is_sharp]] = (height + np.minimum(4 * drop, config.max_peak_excess))[
        is_sharp
    ]
    return mass, error, peak_bound + scale - top


def _measure_cutoff_height(values: Array, row: Array, row_count: int) -> Array:
    """Return the highest density next to a run of zeros, relative to its row's peak, as [column, row]."""
    affected = np.flatnonzero((values[:, [0, -1]] == -np.inf).any(axis=(0, 1)))
    if not len(affected):
        return 0.0
    heights = values[..., affected]
    is_zero = heights == -np.inf
    is_zero_run = is_zero[:, 1:] & is_zero[:, :-1]
    before, after = (
        np.where(is_zero_run[:, 1:], heights[:, :-2], -np.inf),
        np.where(is_zero_run[:, :-1], heights[:, 2:], -np.inf),
    )
    boundary_height = compute_row_maxima(np.maximum(before, after).max(axis=1), row[affected], row_count)
    return np.exp(boundary_height - compute_row_maxima(values.max(axis=1), row, row_count))


def concatenate_groups(groups: list[list[Array]]) -> list[Array]:
    return (
        groups[0] if len(groups) == 1 else [np.concatenate(parts, -1) for parts in zip(*groups, strict=True)]
    )


def compute_row_maxima(values: Array, row: Array, row_count: int) -> Array:
    """Reduce `values` [column, panel] to [column, row], where `row` [panel] assigns the panels."""
    maxima = np.full((len(values), row_count), -np.inf)
    for output, column in zip(maxima, values, strict=True):
        np.maximum.at(output, row, column)
    return maxima


def _sum_rows_in_log_space(log_values: Array, row: Array, row_count: int) -> Array:
    top = np.maximum(compute_row_maxima(log_values, row, row_count), -1e300)
    return top + np.log([np.bincount(row, column, row_count) for column in np.exp(log_values - top[:, row])])
