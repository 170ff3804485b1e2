"""Roots of many increasing functions at once.

SciPy's elementwise solver would add 0.35 s of imports to a still, and about 8 ms to each frame.
"""

from collections.abc import Callable

import numpy as np

from powerpost.model.arrays import Array

_MAX_DOUBLINGS = 16
_SECOND_STEP = 0.02
_BRACKET_TOLERANCE = 1e-12


def find_roots(
    compute_residual: Callable[[Array, Array], Array], start: Array, slopes: Array, tolerance: float
) -> Array:
    """Return each function's root as [function], or ±infinity if it is far from `start` [function].

    `compute_residual` maps positions and the indices of their functions, both [item], to [item].
    The search takes a Newton step with the estimated `slopes` [function], and then doubles its step until it
    has a bracket. A root's residual is within `tolerance`.
    """
    newest, newest_residual = start.copy(), compute_residual(start, np.arange(len(start)))
    other, other_residual = newest.copy(), newest_residual.copy()
    active, steps = np.flatnonzero(np.abs(newest_residual) > tolerance), np.abs(newest_residual / slopes)
    for doubling in range(_MAX_DOUBLINGS):
        if not len(active):
            break
        other[active], other_residual[active] = newest[active], newest_residual[active]
        newest[active] -= np.copysign(steps[active], newest_residual[active])
        newest_residual[active] = residual = compute_residual(newest[active], active)
        active = active[(residual * other_residual[active] > 0) & (np.abs(residual) > tolerance)]
        steps = np.maximum(np.abs(newest_residual / slopes), _SECOND_STEP) * 2**doubling
    newest[active] = np.copysign(np.inf, -newest_residual[active])

    # The Illinois method, with a bisection at every fourth step so that flat stretches cannot stall it.
    active, iteration = np.flatnonzero(np.isfinite(newest)), 0
    while True:
        is_open = np.abs(newest - other)[active] > _BRACKET_TOLERANCE
        if not len(active := active[is_open & (np.abs(newest_residual[active]) > tolerance)]):
            return newest
        iteration += 1
        position, residual = newest[active], newest_residual[active]
        fraction = residual / (residual - other_residual[active]) if iteration % 4 else 0.5
        newest[active] += fraction * (other[active] - position)
        newest_residual[active] = compute_residual(newest[active], active)
        has_crossed = newest_residual[active] * residual < 0
        other[active] = np.where(has_crossed, position, other[active])
        other_residual[active] = np.where(has_crossed, residual, other_residual[active] / 2)
