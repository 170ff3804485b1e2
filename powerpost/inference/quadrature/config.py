"""Tolerances and limits of the integrator, and the quadrature rule of each panel."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import chebyshev

from powerpost.model.arrays import Array

_CURVE_POINTS = 48


class ChebyshevRule:
    """Chebyshev-Lobatto nodes on [−1, 1], with matrices that act on the values there.

    The nodes include both ends, so every discontinuity lies inside a panel, and none between two.
    """

    def __init__(self, degree: int) -> None:
        self.nodes = -np.cos(np.pi * np.arange(degree + 1) / degree)
        self.to_series = np.linalg.inv(chebyshev.chebvander(self.nodes, degree))
        self.to_integral_series = chebyshev.chebint(self.to_series, lbnd=-1)
        self.to_cumulative_integral = chebyshev.chebvander(self.nodes, degree + 1) @ self.to_integral_series
        self.to_integral_polynomial = _create_power_basis(degree + 2) @ self.to_integral_series
        self.weights: Array = self.to_cumulative_integral[-1]
        self.to_last_terms = self.to_series[-2:]
        self.fine_nodes = np.linspace(-1, 1, _CURVE_POINTS + 1)
        self.to_fine = chebyshev.chebvander(self.fine_nodes, degree) @ self.to_series
        self.to_fine_linear = np.stack(
            [np.interp(self.fine_nodes, self.nodes, y) for y in np.eye(degree + 1)], 1
        )


def _create_power_basis(count: int) -> Array:
    """Return the matrix from `count` Chebyshev coefficients to those of the powers of t."""
    basis = np.eye(count)
    for order in range(2, count):
        basis[:, order] = 2 * np.roll(basis[:, order - 1], 1) - basis[:, order - 2]
    return basis


_create_rule = functools.cache(ChebyshevRule)


@dataclass(frozen=True)
class QuadratureConfig:
    degree: int  # even, so that a panel's middle node is an end of its halves
    tolerance: float  # the target error of each panel, relative to the total mass
    max_error: float  # the relative error above which a result is refused
    max_abs_u: float  # beyond this, the log density is extrapolated linearly
    log_cutoff: float  # mass this many nats below the total is ignored
    scan_points: tuple[float, ...]  # |u| of the initial scan
    candidate_count: int  # observations that add mode candidates to the scan
    max_panels: int
    batch_size: int  # densities per vectorized batch, which bounds the memory
    max_peak_excess: float = np.inf  # nats by which an unresolved peak may exceed its highest known point

    @property
    def rule(self) -> ChebyshevRule:
        return _create_rule(self.degree)


_WIDE_SCAN = (
    1e-8, 1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.25, 0.5, 0.8,
    1.2, 1.7, 2.3, 3, 4, 5.5, 7.5, 10, 14, 20, 40, 100,
)  # fmt: skip
_SPARSE_SCAN = (0.05, 0.5, 1.3, 2.5, 5, 11)

UNIVARIATE_CONFIG = QuadratureConfig(
    16,
    1e-7,
    2e-5,
    max_abs_u=300,
    log_cutoff=28,
    scan_points=_WIDE_SCAN,
    candidate_count=64,
    max_panels=800,
    batch_size=1280,
)
OUTER_CONFIG = QuadratureConfig(
    12,
    1e-4,
    1e-3,
    max_abs_u=25,
    log_cutoff=14,
    scan_points=_SPARSE_SCAN,
    candidate_count=12,
    max_panels=60,
    batch_size=24,
)
# A larger max_abs_u than the outer level's covers the conditional mass at the outer variable's extremes.
INNER_CONFIG = replace(OUTER_CONFIG, max_abs_u=100, candidate_count=8, batch_size=2500)

# By parameter count, a config for each level of nesting.
DEFAULT_CONFIGS = {1: (UNIVARIATE_CONFIG,), 2: (OUTER_CONFIG, INNER_CONFIG)}
COARSE_CONFIGS = {
    1: (replace(UNIVARIATE_CONFIG, tolerance=1e-5, max_error=0.02),),
    2: tuple(
        replace(config, tolerance=1e-3, max_error=0.02, log_cutoff=9, batch_size=3 * config.batch_size)
        for config in DEFAULT_CONFIGS[2]
    ),
}
_FINE_OUTER = replace(
    OUTER_CONFIG, tolerance=1e-5, batch_size=6, scan_points=_WIDE_SCAN[4:], candidate_count=48, max_panels=300
)
_FINE_INNER = replace(_FINE_OUTER, tolerance=3e-6, max_abs_u=INNER_CONFIG.max_abs_u, batch_size=500)
# Tried in order after an inaccurate result. A larger max_abs_u comes last, as it adds rounding error.
RETRY_CONFIGS: dict[int, list[tuple[QuadratureConfig, ...]]] = {
    1: [(replace(UNIVARIATE_CONFIG, candidate_count=2500, max_panels=12_000, batch_size=8),)],
    2: [
        (_FINE_OUTER, _FINE_INNER),
        (replace(_FINE_OUTER, max_abs_u=100), replace(_FINE_INNER, max_abs_u=300)),
    ],
}
