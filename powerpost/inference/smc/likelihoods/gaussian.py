"""A normal likelihood, with its conditionally normal parameters integrated out exactly.

The rows reduce to a triangular factor of the design. A singular value decomposition then makes the largest
group of innovations with a common scale independent, and a small Cholesky factor handles the others.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from powerpost.inference.smc.likelihoods.linear_structure import LinearStructure
from powerpost.inference.smc.likelihoods.terms import Factors, evaluate_product
from powerpost.inference.smc.stage import Stage
from powerpost.inference.threads import map_in_threads
from powerpost.model.arrays import LOG_2PI, OBSERVED, Array, Columns, select_rows, split_range
from powerpost.model.expression import evaluate_expression
from powerpost.model.model import Model

_CHUNK_ROW_COUNT = 8192
_CHUNK_CELL_COUNT = 147_456


class _RotatedDesign(NamedTuple):
    """The rows' triangular factor, in the singular basis of the primary group."""

    singular_values: Array  # [row, 1], zero beyond the primary group's size
    secondary: Array  # [row, secondary innovation]
    secondary_products: Array  # [secondary innovation², row]
    offsets: Array  # [row, offset]
    response: Array  # [row, 1]
    basis: Array  # [latent, rotated innovation], with the primary group first
    log_jacobian: float


class _Conditional(NamedTuple):
    """The innovations' normal distribution, in units of the noise. Arrays end in [particle]."""

    scales: Array  # [rotated innovation]
    precisions: Array  # [row], with the primary group integrated out
    residuals: Array  # [row], at the secondary innovations' mean
    cholesky: Array  # [secondary, secondary]
    mean: Array  # [secondary]


def _factorize_precision(precision: Array) -> Array:
    """Overwrite the lower triangle of `precision` = I + AᵀA [k, k, particle] with its Cholesky factor."""
    for index in range(len(precision)):
        column = precision[index:, index]
        column -= np.einsum("ijp,jp->ip", precision[index:, :index], precision[index, :index])
        column[0] = np.sqrt(np.maximum(column[0], 1))  # only rounding takes a pivot below 1
        column[1:] /= column[0]
    return precision


def _solve_triangular(cholesky: Array, right_side: Array, *, transpose: bool) -> Array:
    solution, size = right_side.copy(), len(cholesky)
    for index in reversed(range(size)) if transpose else range(size):
        known = slice(index + 1, size) if transpose else slice(index)
        row = cholesky[known, index] if transpose else cholesky[index, known]
        solution[index] -= np.einsum("jp,jp->p", row, solution[known])
        solution[index] /= cholesky[index, index]
    return solution


class GaussianLikelihood:
    def __init__(self, model: Model, data: Columns, structure: LinearStructure) -> None:
        self._data, self._structure = data, structure
        self._is_lognormal = model.likelihood.components[0].name == "lognormal"
        self.latent_keys = structure.latent_keys
        self.normal_count = len(self.latent_keys)
        groups: dict[Factors, list[int]] = {}
        for position, scale in enumerate(structure.prior_scales):
            groups.setdefault(scale.factors + structure.multipliers[position], []).append(position)
        self._groups = dict(sorted(groups.items(), key=lambda group: -len(group[1])))
        self._primary_count = max(map(len, groups.values()), default=0)
        self._scale_factors = list(dict.fromkeys(scale.factors for scale in structure.prior_scales))
        self._scale_indices = [self._scale_factors.index(scale.factors) for scale in structure.prior_scales]
        self._scale_coefficients = np.reshape(
            [evaluate_expression(scale.coefficient, {}) for scale in structure.prior_scales], (-1, 1)
        )
        self._column_count = structure.mixing.shape[1] + 1
        secondary_count = self.normal_count - self._primary_count
        self.cost = self._column_count + secondary_count**2
        self._prefix = 0, np.zeros((self._column_count, self._column_count)), 0.0
        self._latest_conditional: tuple[object, _Conditional] | None = None
        self._get_design = functools.lru_cache(maxsize=4)(self._rotate_design)

    def _append_rows(self, factor: Array, start: int, stop: int, weight: float = 1) -> tuple[Array, float]:
        """Return `factor` updated with the rows from `start` to `stop`, and those rows' log Jacobian."""
        log_jacobian = 0.0
        for first in range(start, stop, _CHUNK_ROW_COUNT):
            rows = {
                key: column[first : min(first + _CHUNK_ROW_COUNT, stop)] for key, column in self._data.items()
            }
            response = np.log(rows[OBSERVED]) if self._is_lognormal else rows[OBSERVED]
            noise, *columns = (
                np.broadcast_to(evaluate_expression(node, rows), len(response))
                for node in (self._structure.noise.coefficient, *self._structure.coefficients)
            )
            design = np.column_stack([np.column_stack(columns) @ self._structure.mixing, response])
            factor = np.linalg.qr(
                np.vstack([factor, design * (math.sqrt(weight) / noise[:, None])]), mode="r"
            )
            log_jacobian -= weight * (
                np.log(np.abs(noise)).sum() + (response.sum() if self._is_lognormal else 0)
            )
        return factor, log_jacobian

    def _rotate_design(self, size: float) -> _RotatedDesign:
        row_count = int(size)
        start, factor, log_jacobian = self._prefix
        if start > row_count:
            start, factor, log_jacobian = 0, np.zeros_like(factor), 0.0
        factor, increment = self._append_rows(factor, start, row_count)
        self._prefix = row_count, factor, log_jacobian + increment
        factor, last_increment = self._append_rows(factor, row_count, math.ceil(size), size - row_count)

        # Each group's own singular basis separates the directions that the data leave unconstrained.
        singular_values, basis = np.zeros((self._column_count, 1)), np.zeros((self.normal_count,) * 2)
        start = 0
        for positions in self._groups.values():
            left, values, right = np.linalg.svd(factor[:, positions])
            basis[positions, start : start + len(positions)] = right.T
            if not start:
                factor, singular_values[: len(values), 0] = left.T @ factor, values
            start += len(positions)
        secondary = factor[:, : self.normal_count] @ basis[:, self._primary_count :]
        products = (secondary.T[:, None] * secondary.T).reshape(-1, self._column_count)
        offsets, response = factor[:, self.normal_count : -1], factor[:, -1:]
        return _RotatedDesign(
            singular_values, secondary, products, offsets, response, basis, self._prefix[2] + last_increment
        )

    def _compute_conditional(self, values: Columns, count: int, stage: Stage) -> _Conditional:
        design = self._get_design(stage.size)
        inverse_noise = math.sqrt(stage.power) / evaluate_product(
            self._structure.noise.factors, values, count
        )
        offsets = np.array([evaluate_product(factors, values, count) for factors in self._structure.offsets])
        residuals = (design.response - design.offsets @ offsets) * inverse_noise
        scales = np.reshape(
            [evaluate_product(factors, values, count) for factors in self._groups], (-1, count)
        )
        scales = scales * (inverse_noise / np.sqrt(stage.prior_power))
        primary_scale = scales[0] if len(scales) else np.zeros(count)
        precisions = 1 / (1 + (design.singular_values * primary_scale) ** 2)
        scales = np.repeat(scales[1:], [len(group) for group in self._groups.values()][1:], axis=0)
        precision = (design.secondary_products @ precisions).reshape(len(scales), len(scales), count)
        precision *= scales[:, None] * scales
        precision += np.eye(len(scales))[:, :, None]
        cholesky = _factorize_precision(precision)
        projection = scales * (design.secondary.T @ (precisions * residuals))
        mean = _solve_triangular(
            cholesky, _solve_triangular(cholesky, projection, transpose=False), transpose=True
        )
        residuals -= design.secondary @ (scales * mean)
        return _Conditional(np.vstack([primary_scale, scales]), precisions, residuals, cholesky, mean)

    def _get_conditional(self, values: Columns, count: int, stage: Stage) -> _Conditional:
        """Reuse the latest result, as particles are weighted and then given their latent parameters."""
        key = stage, count, [column.tobytes() for column in values.values()]
        latest = self._latest_conditional  # another thread may replace it
        if not latest or latest[0] != key:
            latest = self._latest_conditional = key, self._compute_conditional(values, count, stage)
        return latest[1]

    def _split_particles(self, values: Columns, count: int) -> list[tuple[slice, Columns, int]]:
        chunks = split_range(count, max(256, _CHUNK_CELL_COUNT // self.cost))
        return [(each, select_rows(values, each), each.stop - each.start) for each in chunks]

    def _compute_prior_scales(self, values: Columns, count: int) -> Array:
        products = [evaluate_product(factors, values, count) for factors in self._scale_factors]
        return np.reshape(products, (-1, count))[self._scale_indices] * self._scale_coefficients

    def _compute_log_marginal(self, values: Columns, count: int, stage: Stage) -> Array:
        result = np.zeros(count)
        if self.latent_keys and stage.prior_power != 1:  # the integral of a normal density to that power
            log_widths = np.log(self._compute_prior_scales(values, count)) + LOG_2PI / 2
            result += ((1 - stage.prior_power) * log_widths - math.log(stage.prior_power) / 2).sum(axis=0)
        if not stage.effective_size:
            return result
        _, precisions, residuals, cholesky, mean = self._get_conditional(values, count, stage)
        log_noise = np.log(np.abs(evaluate_product(self._structure.noise.factors, values, count)))
        result += stage.power * (
            self._get_design(stage.size).log_jacobian - stage.size * (log_noise + LOG_2PI / 2)
        )
        result += np.log(precisions[: self._primary_count]).sum(axis=0) / 2 - np.log(cholesky.diagonal()).sum(
            axis=1
        )
        return (
            result
            - (np.einsum("ip,ip,ip->p", precisions, residuals, residuals) + (mean * mean).sum(axis=0)) / 2
        )

    def compute_log_density(self, values: Columns, count: int, stages: Sequence[Stage]) -> Array:
        return np.hstack(
            [
                [self._compute_log_marginal(chunk, width, stage) for stage in stages]
                for _, chunk, width in self._split_particles(values, count)
            ]
        )

    def _draw_chunk(self, values: Columns, stage: Stage, conditional: _Conditional, normals: Array) -> Array:
        design, count = self._get_design(stage.size), normals.shape[1]
        primary, secondary = slice(self._primary_count), slice(self._primary_count, None)
        scales, precisions, residuals, cholesky, mean = conditional
        innovations = design.basis.T @ normals  # rotating there and back cancels the basis's arbitrary signs
        deviation = _solve_triangular(cholesky, innovations[secondary], transpose=True)
        innovations[secondary] = mean + deviation
        residuals = residuals[primary] - design.secondary[primary] @ (scales[1:] * deviation)
        innovations[primary] *= np.sqrt(precisions[primary])
        innovations[primary] += design.singular_values[primary] * scales[0] * precisions[primary] * residuals
        latents = design.basis @ innovations
        latents *= self._compute_prior_scales(values, count) / math.sqrt(stage.prior_power)
        for latent, terms in zip(latents, self._structure.prior_means, strict=True):
            for coefficient, factors in terms:
                latent += evaluate_expression(coefficient, {}) * evaluate_product(factors, values, count)
        return self._structure.propagation @ latents

    def draw_latents(self, values: Columns, count: int, stage: Stage, normals: Array) -> Array:
        normals = normals.reshape(len(normals), count, -1)
        latents = np.empty(normals.shape)
        self._get_design(stage.size)  # before the threads start, as it updates `_prefix`

        @np.errstate(all="ignore")
        def draw_particles(task: tuple[slice, Columns, int]) -> None:
            particles, chunk, width = task
            conditional = self._get_conditional(chunk, width, stage)
            for repeat in range(normals.shape[2]):
                scores = normals[:, particles, repeat].astype(float)
                latents[:, particles, repeat] = self._draw_chunk(chunk, stage, conditional, scores)

        map_in_threads(draw_particles, self._split_particles(values, count))
        return latents.reshape(len(latents), -1)
