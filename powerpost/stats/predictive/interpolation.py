"""Adaptive sampling of curves that are costly to evaluate, on a dyadic grid."""

from collections.abc import Callable

import numpy as np

from powerpost.model.arrays import Array

_LEVEL_COUNT = 5
_COARSE_STRIDE = 2**_LEVEL_COUNT
GRID_SIZE = 12 * _COARSE_STRIDE + 1
_GUIDE_TOLERANCE = 0.002  # of the guides' range
_MIN_TOLERANCE = 1e-6  # of the band's range, for where it has no width


@np.errstate(all="ignore")
def find_bends(guides: Array, limits: tuple[float, float]) -> Array:
    """Return where interpolation misses one of `guides` [line, GRID_SIZE] within `limits`, as [GRID_SIZE].

    Guides are cheap curves that bend where a band may.
    """
    errors = np.zeros(guides.shape)
    for stride in 2 ** np.arange(_LEVEL_COUNT - 1):
        midpoints = np.s_[:, stride :: 2 * stride]
        errors[midpoints] = np.abs(_interpolate_midpoints(guides[:, :: 2 * stride]) - guides[midpoints])
    max_error = _GUIDE_TOLERANCE * np.ptp(guides.clip(*limits)) + 1e-14 * np.abs(guides)
    return ((errors > max_error) & (limits[0] <= guides) & (guides <= limits[1])).any(axis=0)


@np.errstate(all="ignore")
def sample_band(
    compute_band: Callable[[Array], Array], is_bent: Array, limits: tuple[float, float], tolerance: float
) -> Array:
    """Return a band on the whole grid as [edge, GRID_SIZE], interpolating wherever that is accurate.

    `compute_band` maps grid indices to [edge, index], from the lower edge to the upper. It is always called
    where `is_bent` [GRID_SIZE], which reveals features between knots.
    Knots are added until they are predicted to `tolerance` times the width; each addition at least halves the
    error. Errors beyond `limits` are ignored.
    """
    stride = _COARSE_STRIDE // 2
    band = compute_band(np.arange(0, GRID_SIZE, stride))
    is_inaccurate = _find_inaccurate(
        band[:, 1::2], _interpolate_midpoints(band[:, ::2]), band, limits, tolerance
    )
    while stride > 1:
        stride //= 2
        predicted = _interpolate_midpoints(band)
        is_needed = (
            is_inaccurate.repeat(2) | is_bent[stride :: 2 * stride] | ~np.isfinite(predicted).all(axis=0)
        )
        midpoints = predicted.copy()
        if is_needed.any():
            midpoints[:, is_needed] = compute_band(stride * (2 * np.flatnonzero(is_needed) + 1))
        band = np.insert(band, np.arange(1, band.shape[1]), midpoints, axis=1)
        is_inaccurate = _find_inaccurate(midpoints, predicted, band, limits, tolerance)
    return band


def _find_inaccurate(
    actual: Array, predicted: Array, band: Array, limits: tuple[float, float], tolerance: float
) -> Array:
    """Return where `predicted` misses `actual`, both [edge, midpoint], as [midpoint]."""
    actual, predicted = actual.clip(*limits), predicted.clip(*limits)
    max_error = np.maximum(tolerance * (actual[-1] - actual[0]), _MIN_TOLERANCE * np.ptp(band.clip(*limits)))
    return (np.abs(actual - predicted) > max_error).any(axis=0)


def _interpolate_midpoints(knots: Array) -> Array:
    """Return cubic estimates halfway between `knots` [row, knot], as [row, knot − 1]."""
    padded = np.column_stack([knots[:, :3] @ [3, -3, 1], knots, knots[:, -3:] @ [1, -3, 3]])  # parabolas
    return (9 * (padded[:, 1:-2] + padded[:, 2:-1]) - padded[:, :-3] - padded[:, 3:]) / 16
