"""Normalized densities on their meshes: moments, quantiles, expectations and curves."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.polynomial.chebyshev import chebval

from powerpost.inference.quadrature.config import QuadratureConfig
from powerpost.inference.quadrature.initial_mesh import Panels, sort_by_row
from powerpost.inference.quadrature.mesh import Mesh, compute_nodes, compute_row_maxima
from powerpost.inference.quadrature.mode_search import LogDensity
from powerpost.model.arrays import Array, clipped_exp, split_range
from powerpost.model.transforms import SupportTransform

_QUANTILE_BATCH_SIZE = 4096
_LOG_ZERO = -1e4  # replaces −inf, which would make interpolation NaN


def _evaluate_polynomial(coefficients: Array, t: Array) -> tuple[Array, Array]:
    """Return the value and the derivative at `t` [point], given `coefficients` [power, point]."""
    value, slope = coefficients[-1].copy(), np.zeros_like(t)
    for coefficient in coefficients[-2::-1]:
        slope *= t
        slope += value
        value *= t
        value += coefficient
    return value, slope


@dataclass(frozen=True)
class DensityBatch:
    """Arrays end in an axis of panels (in order) or of rows."""

    transform: SupportTransform
    config: QuadratureConfig
    panel_counts: Array
    left: Array
    right: Array
    values: Array  # [column, node, panel]: the log density in u, as float32 to save memory
    masses: Array  # [column, panel]
    tail_mass: Array  # [side, column, row]
    decay: Array
    log_mass: Array  # [column, row], like the rest: the log normalizing constant
    error: Array
    mean: Array  # NaN where it does not exist
    sd: Array
    is_moment_unresolved: Array  # a moment is NaN only because it depends on |u| > max_abs_u
    peak: Array  # the highest density of θ at any node

    @classmethod
    @np.errstate(all="ignore")
    def from_mesh(cls, mesh: Mesh, transform: SupportTransform, config: QuadratureConfig) -> DensityBatch:
        order = sort_by_row(mesh.panels.row, mesh.panels.left)
        panels = Panels(*(part[order] for part in mesh.panels))
        counts = np.bincount(panels.row)
        first = np.cumsum(counts) - counts
        values = np.fmax(mesh.values[..., order] - mesh.log_mass[:, None, panels.row], _LOG_ZERO)
        weights = np.exp(values) * (config.rule.weights[:, None] * (panels.right - panels.left) / 2)
        theta = transform.to_constrained(compute_nodes(panels, config.rule.nodes))
        tail_mass = np.exp(mesh.log_tail_mass - mesh.log_mass)
        ends = transform.get_constrained_bounds(config.max_abs_u)[:, None, None]

        peak = np.exp(
            np.maximum.reduceat((values - transform.log_jacobian(theta)).max(axis=1), first, axis=1)
        )
        is_infinite, (_, decay, curvature) = transform.infinite_ends[:, None, None], mesh.tails
        # A tail that is still curved at max_abs_u may have the moments after all.
        is_moment_unresolved = (is_infinite & (decay < 2) & (curvature > 20 * config.tolerance)).any(axis=0)

        def compute_moment(power: int, center: Array) -> Array:
            if not (mesh.order >= power).any():
                return np.full_like(center, np.nan)
            terms = weights * (theta - center[:, None, panels.row]) ** power
            inside = np.add.reduceat(terms.sum(axis=1), first, axis=1)
            growth = np.where(is_infinite, 1 / (1 - power / decay), 1)
            tail_moment = np.where(tail_mass > 0, tail_mass * (ends - center) ** power * growth, 0)
            tail_error = np.where(is_infinite, np.abs(tail_moment) * curvature / (decay - power) ** 2, 0)
            size = np.abs(tail_moment).sum(axis=0) + np.abs(inside) + 1 / peak**power
            is_inaccurate = (tail_error > config.max_error * size).any(axis=0) & (mesh.order >= power)
            is_moment_unresolved[is_inaccurate] = True
            return np.where((mesh.order >= power) & ~is_inaccurate, inside + tail_moment.sum(axis=0), np.nan)

        # A centered second pass removes the cancellation error of a large mean.
        mean = compute_moment(1, np.zeros_like(mesh.log_mass))
        mean = mean + compute_moment(1, mean)
        sd = np.sqrt(compute_moment(2, mean))
        return cls(
            transform, config, counts, panels.left, panels.right, values.astype(np.float32),
            weights.sum(axis=1), tail_mass, mesh.tails.decay, mesh.log_mass, mesh.error, mean, sd,
            is_moment_unresolved, peak,
        )  # fmt: skip

    @classmethod
    def concatenate_rows(cls, parts: Sequence[DensityBatch]) -> DensityBatch:
        arrays = (
            np.concatenate([getattr(part, field.name) for part in parts], -1) for field in fields(cls)[2:]
        )
        return cls(parts[0].transform, parts[0].config, *arrays)

    @np.errstate(all="ignore")
    def propagate_inner_error(
        self, row: Array, theta: Array, log_density: Array, error: Array
    ) -> DensityBatch:
        """Add the integrand's relative `error` [column, point], found at `row` and `theta` [point]."""
        count = len(self.panel_counts)
        height = log_density + self.transform.log_jacobian(theta)
        weighted_error = np.exp(height - compute_row_maxima(height, row, count)[:, row]) * np.minimum(
            error, 1
        )
        weighted_error = np.where(error > self.config.max_error, np.nan_to_num(weighted_error), 0)
        distance = np.abs(theta - self.mean[:, row])
        is_mean_inaccurate, is_sd_inaccurate = (
            compute_row_maxima(np.nan_to_num(weighted_error * weight), row, count)
            > 10 * self.config.max_error
            for weight in (
                distance / np.fmax(self.sd, 1 / self.peak)[:, row],
                (distance / self.sd[:, row]) ** 2,
            )
        )
        return replace(
            self,
            error=np.fmax(self.error, compute_row_maxima(weighted_error, row, count)),
            mean=np.where(is_mean_inaccurate, np.nan, self.mean),
            sd=np.where(is_mean_inaccurate | is_sd_inaccurate, np.nan, self.sd),
        )

    @functools.cached_property
    def _starts(self) -> Array:
        return np.cumulative_sum(self.panel_counts, include_initial=True)

    @functools.cached_property
    def panels(self) -> Panels:
        return Panels(np.arange(len(self.panel_counts)).repeat(self.panel_counts), self.left, self.right)

    @functools.cached_property
    def is_unbounded(self) -> Array:
        """Whether the density is infinite at an end of its support, as [column, row]."""
        return ((self.decay < 1 - 1e-3) & ~self.transform.infinite_ends[:, None, None]).any(axis=0)

    @functools.cached_property
    def _cumulative_mass(self) -> Array:
        """The mass of all earlier panels, across rows, as [column, panel + 1]."""
        return np.cumulative_sum(np.nan_to_num(self.masses), axis=1, include_initial=True)

    def compute_quantiles(self, levels: Sequence[float] | Array) -> Array:
        """Return the quantiles at `levels` as [level, column, row]."""
        columns, rows = np.indices(self.log_mass.shape)
        return self.invert_cdf(np.reshape(levels, (-1, 1, 1)), columns, rows)

    @functools.cached_property
    def median(self) -> Array:
        """The median, which is midway between two separated modes that hold half the mass each."""
        step = max(self.config.tolerance, 1e-6)
        return self.compute_quantiles([0.5 - step, 0.5 + step]).mean(axis=0)

    @np.errstate(all="ignore")
    def invert_cdf(self, level: Array, column: Array, row: Array) -> Array:
        """Return the quantiles, in the shape to which the three arguments broadcast."""
        shape = np.broadcast_shapes(*map(np.shape, (level, column, row)))
        flat = [np.broadcast_to(part, shape).ravel() for part in (level, column, row)]
        spans = split_range(len(flat[0]), _QUANTILE_BATCH_SIZE)
        u = [self._invert_batch(*(part[span] for part in flat)) for span in spans]
        return self.transform.to_constrained(np.concatenate(u)).reshape(shape)

    def _invert_batch(self, level: Array, column: Array, row: Array) -> Array:
        (below, above), rule = (side[column, row] for side in self.tail_mass), self.config.rule
        target = self._cumulative_mass[column, self._starts[row]] + level - below
        panel = np.empty_like(row)
        for column_index in range(column.min(), column.max() + 1):
            panel[column == column_index] = (
                np.searchsorted(self._cumulative_mass[column_index], target[column == column_index]) - 1
            )
        panel = np.clip(panel, self._starts[row], self._starts[row + 1] - 1)
        half = (self.right[panel] - self.left[panel]) / 2
        target = (target - self._cumulative_mass[column, panel]) / half

        # Many quantiles may share a panel, whose polynomial is computed once.
        distinct, position = np.unique(column * len(self.left) + panel, return_inverse=True)
        distinct_columns, distinct_panels = np.divmod(distinct, len(self.left))
        density = clipped_exp(self.values[distinct_columns, :, distinct_panels].T.astype(float, order="C"))
        cumulative = rule.to_cumulative_integral @ density
        node = 1 + np.count_nonzero(cumulative[1:-1].take(position, 1) <= target, axis=0)
        low, high, start = rule.nodes[node - 1], rule.nodes[node], cumulative[node - 1, position]
        t = low + (high - low) * np.fmax((target - start) / (cumulative[node, position] - start), 0).clip(
            max=1
        )
        coefficients = (rule.to_integral_polynomial @ density).take(position, 1)
        for _ in range(self.config.degree // 4):  # Newton's method
            integral, slope = _evaluate_polynomial(coefficients, t)
            step = (integral - target) / slope
            t = np.minimum(np.maximum(np.where(np.isnan(step), t, t - step), low), high)

        u = self.left[panel] + half * (t + 1)
        if not ((level < below) | (1 - level < above)).any():
            return u
        first, last = self.transform.get_unconstrained_bounds(self.config.max_abs_u)
        decay = self.decay[:, column, row]
        u = np.where(level < below, first + np.log(level / below) / decay[0], u)
        return np.where(1 - level < above, last - np.log((1 - level) / above) / decay[1], u)

    def _locate_points(self, u: Array, row: Array) -> tuple[Array, Array]:
        """Return each point's panel, and its position there, which is outside [−1, 1] in a gap."""
        low, high = self._starts[row], self._starts[row + 1] - 1
        while (low < high).any():
            middle = (low + high + 1) // 2
            is_left = u < self.left[middle]
            low, high = np.where(is_left, low, middle), np.where(is_left, np.maximum(middle - 1, low), high)
        return low, 2 * (u - self.left[low]) / (self.right[low] - self.left[low]) - 1

    @np.errstate(all="ignore")
    def compute_cdf(self, theta: Array, column: int, row: Array) -> Array:
        """Return the probability below `theta` [point] in each `row` [point]."""
        u = self.transform.to_unconstrained(np.clip(theta, self.transform.low, self.transform.high))
        panel, position = self._locate_points(u, row)
        integral = self.config.rule.to_integral_series @ clipped_exp(
            self.values[column, :, panel].T.astype(float)
        )
        partial = chebval(np.clip(position, -1, 1), integral, tensor=False)
        (below, above), decay = self.tail_mass[:, column, row], self.decay[:, column, row]
        cdf = below + self._cumulative_mass[column, panel] - self._cumulative_mass[column, self._starts[row]]
        cdf += partial * (self.right[panel] - self.left[panel]) / 2
        first, last = self.transform.get_unconstrained_bounds(self.config.max_abs_u)
        cdf = np.where(u < first, np.nan_to_num(below * np.exp(decay[0] * (u - first))), cdf)
        cdf = np.where(u > last, 1 - np.nan_to_num(above * np.exp(decay[1] * (last - u))), cdf)
        return np.clip(cdf, 0, 1)

    @np.errstate(all="ignore")
    def interpolate_log_density(self, theta: Array, column: int, row: Array) -> Array:
        """Return the log density at `theta` [point] in each `row` [point], or NaN where unresolved."""
        panel, position = self._locate_points(self.transform.to_unconstrained(theta), row)
        values = self.values[column, :, panel].T.astype(float)
        series = self.config.rule.to_series @ values
        is_resolved = (np.abs(position) <= 1) & (values.min(axis=0) > _LOG_ZERO)
        is_resolved &= np.abs(series[-2:]).sum(axis=0) < self.config.max_error
        log_density = chebval(position, series, tensor=False) - self.transform.log_jacobian(theta)
        return np.where(is_resolved, log_density, np.nan)

    def interpolate_density(self, u: Array, column: int, row: Array) -> Array:
        """Return the density of u that was integrated, at `u` [point] in each `row` [point]."""
        panel, position = self._locate_points(u, row)
        series = self.config.rule.to_series @ clipped_exp(self.values[column, :, panel].T.astype(float))
        return chebval(np.clip(position, -1, 1), series, tensor=False) * (np.abs(position) <= 1 + 1e-6)

    def select_column(self, column: int) -> DensityBatch:
        arrays = {
            field.name: getattr(self, field.name).take(
                [column], 1 if field.name in ("tail_mass", "decay") else 0
            )
            for field in fields(self)[5:]
        }
        return replace(self, **arrays)

    @np.errstate(all="ignore")
    def compute_expectation(self, function: LogDensity) -> Array:
        """Return the mean of function(rows, θ) as [column, row], with NaN where it does not converge."""
        rule, first = self.config.rule, self._starts[:-1]
        values = function(
            self.panels.row, self.transform.to_constrained(compute_nodes(self.panels, rule.nodes))
        )
        density = np.exp(self.values, dtype=float)
        terms = np.where((density > 1e-9) | np.isfinite(values) & (density > 0), density * values, 0)
        half = (self.right - self.left) / 2
        total, size = (
            np.add.reduceat(rule.weights @ part * half, first, 1) for part in (terms, np.abs(terms))
        )
        outermost = np.maximum(np.abs(terms[:, 0, first]), np.abs(terms[:, -1, self._starts[1:] - 1]))
        return np.where(outermost <= 1e-3 * size, total, np.nan)

    @np.errstate(all="ignore")
    def evaluate_curves(self, row: int) -> tuple[Array, Array]:
        """Return θ [point] and the densities [column, point], fine enough to join with straight lines."""
        rule, span = self.config.rule, slice(self._starts[row], self._starts[row + 1])
        theta = self.transform.to_constrained(
            compute_nodes(Panels(None, self.left[span], self.right[span]), rule.fine_nodes).T.ravel()
        )
        values = self.values[..., span].mT.astype(float, order="C").reshape(-1, len(rule.nodes))
        fine = values @ rule.to_fine.T
        is_unresolved = np.abs(values @ rule.to_last_terms.T).sum(axis=1) > 0.02
        fine[is_unresolved] = values[is_unresolved] @ rule.to_fine_linear.T
        return theta, clipped_exp(fine.reshape(-1, len(theta)) - self.transform.log_jacobian(theta))
