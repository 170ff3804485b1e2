"""The `Marginal` interface over a `DensityBatch`, and the batch of a known distribution."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from powerpost.inference.quadrature.config import UNIVARIATE_CONFIG, QuadratureConfig
from powerpost.inference.quadrature.density import DensityBatch
from powerpost.inference.quadrature.mesh import build_mesh
from powerpost.model.arrays import Array, Columns, select_rows
from powerpost.model.distribution import Distribution
from powerpost.model.transforms import create_transform

# Takes a column, rows [P] and values [P], and returns the normalized log density [P].
type ExactLogDensity = Callable[[int, Array, Array], Array]


class MarginalCache:
    """Results that are computed for all the columns of a `DensityBatch` at once."""

    def __init__(self, density: DensityBatch, compute_log_density: ExactLogDensity) -> None:
        self.density, self.compute_log_density = density, compute_log_density
        self.get_quantiles = functools.lru_cache(maxsize=32)(density.compute_quantiles)
        self.get_curves = functools.lru_cache(maxsize=4)(density.evaluate_curves)


class QuadratureMarginal:
    """One column of a `DensityBatch`, whose rows are the steps."""

    def __init__(self, cache: MarginalCache, column: int) -> None:
        self.cache, self.column, density = cache, column, cache.density
        self.support = density.transform.low, density.transform.high
        self.mean, self.sd = density.mean[column], density.sd[column]
        self.peak_density, self.is_unbounded = density.peak[column], density.is_unbounded[column]

    @property
    def median(self) -> Array:
        return self.cache.density.median[self.column]

    def compute_quantiles(self, levels: Sequence[float]) -> Array:
        return self.cache.get_quantiles(tuple(levels))[:, self.column].copy()

    def compute_cdf(self, values: Array) -> Array:
        values, rows = self._broadcast_with_rows(values)
        return self.cache.density.compute_cdf(values.ravel(), self.column, rows.ravel()).reshape(rows.shape)

    @np.errstate(all="ignore")
    def compute_density(self, values: Array) -> Array:
        """Interpolate the mesh where that is accurate, and evaluate the density itself elsewhere."""
        values, rows = self._broadcast_with_rows(values)
        density, (low, high) = self.cache.density, self.support
        inside = (low <= values) & (values <= high) & np.isfinite(values)
        # An end of the support takes the limit from inside.
        first, last = density.transform.get_constrained_bounds(density.config.max_abs_u)
        theta = np.where(values == low, first, np.where(values == high, last, values))[inside]
        log_density = density.interpolate_log_density(theta, self.column, rows[inside])
        if (is_missing := np.isnan(log_density)).any():
            log_density[is_missing] = self.cache.compute_log_density(
                self.column, rows[inside][is_missing], theta[is_missing]
            )
        result = np.zeros(rows.shape)
        result[inside] = np.exp(np.fmax(log_density, -np.inf))
        for side, end in enumerate(self.support):
            decay = density.decay[side, self.column, rows]
            at_end = inside & (values == end)
            result[at_end & (decay < 1 - 1e-3)] = np.inf
            result[at_end & (decay > 1 + 1e-3)] = 0
        return result

    def evaluate_curve(self, step: int) -> tuple[Array, Array]:
        theta, densities = self.cache.get_curves(step)
        return theta, densities[self.column]

    def _broadcast_with_rows(self, values: Array) -> tuple[Array, ...]:
        row_count = len(self.cache.density.panel_counts)
        return np.broadcast_arrays(np.asarray(values, float), np.arange(row_count)[None])


def integrate_distribution(
    distribution: Distribution,
    design: Columns | None = None,
    count: int = 1,
    config: QuadratureConfig = UNIVARIATE_CONFIG,
) -> DensityBatch:
    """Return a density for each of the `count` rows of the covariates in `design`."""
    columns = design or {}

    def compute_log_density_at(rows: Array, x: Array) -> Array:
        return distribution.compute_log_density(x, select_rows(columns, rows))[None]

    centers = [
        np.broadcast_to(part.family.compute_center(*part.evaluate_arguments(columns)), count)
        for part in distribution.components
    ]
    transform = create_transform(distribution, columns)
    return DensityBatch.from_mesh(
        build_mesh(compute_log_density_at, transform, np.array(centers), config, moments=4), transform, config
    )
