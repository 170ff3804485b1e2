"""J, the negated Hessian of the mean log likelihood, and K, the covariance of the score."""

import itertools
from dataclasses import dataclass

import numpy as np

from powerpost.model.arrays import Array, Columns
from powerpost.model.model import Model
from powerpost.progress import track_progress
from powerpost.stats.likelihood_surface import LikelihoodSurface, LocalFrame
from powerpost.stats.maximum_likelihood import find_estimates, get_kink_step, is_differentiable, split_samples

SMOOTH_STEP = 3e-4  # in one observation's standard deviations
_ALTERNATIVE_STEPS = SMOOTH_STEP * 3.0 ** np.arange(-6, 10)


@dataclass(frozen=True)
class InformationMatrices:
    """J and K in the coordinates of `frame`, where both are well conditioned.

    Covariances are [parameter, parameter], and NaN for a parameter that the likelihood does not determine.
    """

    frame: LocalFrame
    j: Array  # [direction, direction], like `k`
    k: Array

    def _compute_covariances(self, jacobian: Array) -> tuple[Array, Array]:
        """Return J⁻¹ and J⁻¹KJ⁻¹ for quantities whose derivatives are `jacobian` [quantity, direction]."""
        influence = np.where(jacobian.any(axis=1), np.linalg.solve(self.j, jacobian.T), np.nan)
        return influence.T @ self.j @ influence, influence.T @ self.k @ influence

    @property
    def _parameter_jacobian(self) -> Array:
        return self.frame.basis * ~np.isnan(self.frame.identified_theta)[:, None]

    @property
    def posterior_variance(self) -> Array:
        """J⁻¹."""
        return self._compute_covariances(self._parameter_jacobian)[0]

    @property
    def sandwich_variance(self) -> Array:
        """J⁻¹KJ⁻¹."""
        return self._compute_covariances(self._parameter_jacobian)[1]

    def compute_variances(self, model: Model, name: str) -> tuple[float, float]:
        """Return the posterior and sandwich variances of a parameter or derived quantity (delta method)."""
        offsets, theta = 1e-5 * self.frame.basis.T, self.frame.identified_theta
        forward, backward = (model.evaluate_variables((theta + each).T)[name] for each in (offsets, -offsets))
        posterior, sandwich = self._compute_covariances((forward - backward)[None] / 2e-5)
        return posterior.item(), sandwich.item()

    @property
    def calibrating_power(self) -> float:
        """d / tr(J⁻¹K), which does not depend on the parameters' units."""
        return float(len(self.j) / np.trace(np.linalg.solve(self.j, self.k)))


def _select_smooth_step(surface: LikelihoodSurface, frame: LocalFrame, kink_step: float) -> float:
    """Return the step at which the curvature changes least: the default unless a bound is near."""

    def compute_curvatures(steps: Array) -> Array:
        return np.array(
            [surface.compute_curvatures(frame, frame.select_steps(kink_step, step)) for step in steps]
        )

    if np.abs(np.diff(compute_curvatures([SMOOTH_STEP, 3 * SMOOTH_STEP]), axis=0)).max() < 1e-5:
        return SMOOTH_STEP
    curvatures = compute_curvatures(_ALTERNATIVE_STEPS)
    changes = np.abs(np.diff(curvatures, axis=0)).max(axis=1) / np.abs(curvatures[1:]).max(axis=1)
    return float(_ALTERNATIVE_STEPS[np.nan_to_num(changes, nan=np.inf).argmin()])


@np.errstate(all="ignore")
def compute_information(
    surface: LikelihoodSurface, frame: LocalFrame, kink_step: float, groups: Array = None
) -> InformationMatrices | None:
    """Return J and K at `frame` by finite differences, or None unless both are finite and J is invertible.

    With `groups` [point], K is the mean of the score's covariance within each group.
    """
    if not is_differentiable(surface.model):
        return None
    step, weights = _select_smooth_step(surface, frame, kink_step), surface.weights
    _, j = surface.compute_derivatives(frame, frame.select_steps(kink_step, step))
    scores = surface.compute_scores(frame, frame.select_steps(min(kink_step / 30, 1e-5), step / 30))
    groups = np.zeros(len(weights), int) if groups is None else groups
    for row in scores:
        row -= (np.bincount(groups, row * weights) / np.bincount(groups, weights))[groups]
    k = scores * weights @ scores.T
    is_finite = np.isfinite(j).all() and np.isfinite(k).all()
    if not is_finite or np.linalg.eigvalsh(j)[0] < 1e-4 or np.trace(k) < 1e-9:
        return None
    return InformationMatrices(frame, j, k)


def estimate_information(model: Model, data: Columns, sizes: Array) -> list[InformationMatrices | None]:
    """Return J and K under the data's own distribution, for each sample and each of `sizes`, sizes fastest.

    Columns of `data` are [point] or [sample, point].
    """
    estimates = track_progress("J and K", find_estimates(model, data, sizes))
    return [
        estimate
        and compute_information(
            LikelihoodSurface.from_prefix(model, sample, size), estimate.frame, get_kink_step(size)
        )
        for estimate, (sample, size) in zip(
            estimates, itertools.product(split_samples(model, data), sizes), strict=True
        )
    ]
