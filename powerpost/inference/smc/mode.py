"""The joint mode of a stage's density, from its draws."""

from collections.abc import Callable

import numpy as np
lazy import scipy.optimize

from powerpost.inference.smc.mixture import fit_single_component
from powerpost.inference.smc.stage import Stage
from powerpost.inference.smc.target import Target
from powerpost.model.arrays import Array, Columns

_DIFFERENCE_STEP = 1e-4
_MAX_STANDARD_SCORE = 8.0  # farther from the draws, the search is approaching a bound or a singularity
_START_CANDIDATE_COUNT = 256


def minimize_loss(compute_loss: Callable[[Array], Array], start: Array, factor: Array) -> Array:
    """Return a local minimum from `start`, both [coordinate, 1]. The columns of `factor` are typical steps.

    `compute_loss` maps [coordinate, point] to [point].
    """
    identity = np.eye(len(start))
    steps = _DIFFERENCE_STEP * np.column_stack([np.zeros(len(start)), identity, -identity])

    def compute_loss_and_gradient(whitened: Array) -> tuple[float, Array]:
        losses = np.minimum(compute_loss(start + factor @ (whitened[:, None] + steps)), 1e100)
        return losses[0], np.subtract(*losses[1:].reshape(2, -1)) / (2 * _DIFFERENCE_STEP)

    result = scipy.optimize.minimize(
        compute_loss_and_gradient, np.zeros(len(start)), jac=True, method="BFGS", options={"maxiter": 200}
    )
    return start + factor @ result.x[:, None]


@np.errstate(all="ignore")
def find_mode(target: Target, stage: Stage, values: Columns, weights: Array) -> Columns | None:
    """Return each parameter's value at the mode, or None if the density has no interior maximum.

    `target` has no latent parameters, and `values` holds each parameter's weighted draws.
    """
    points = target.unconstrain_values(values, len(weights))
    is_kept = (weights > 1e-6 / len(weights)) & np.isfinite(points).all(axis=0)
    points, weights = points[:, is_kept], weights[is_kept] / weights[is_kept].sum()
    fitted = fit_single_component(points, weights)
    factor = fitted.factors[0]

    def compute_loss(candidates: Array) -> Array:
        loss = target.constrain_points(candidates)[1] - target.compute_log_density(candidates, [stage])[0]
        return np.nan_to_num(loss, nan=np.inf)

    candidates = points[:, :: len(weights) // _START_CANDIDATE_COUNT + 1]
    start = candidates[:, np.argmin(compute_loss(candidates)), None]
    mode = minimize_loss(compute_loss, start, factor)
    if not (
        np.abs(mode - fitted.means[0])[:, 0] < _MAX_STANDARD_SCORE * np.linalg.norm(factor, axis=1)
    ).all():
        return None
    return {key: value[0] for key, value in target.constrain_points(mode)[0].items()}
