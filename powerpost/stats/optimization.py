"""Local maximisation of a likelihood with any number of parameters, on any scale."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
lazy import scipy.linalg
lazy import scipy.optimize

from powerpost.model.arrays import Array
from powerpost.model.model import Model
from powerpost.stats.likelihood_surface import LikelihoodSurface, LocalFrame

_TRIAL_STEPS = 10.0 ** np.arange(-13, 4)  # in unconstrained coordinates
_TARGET_DROP = 0.01  # the second difference over a tenth of one observation's standard deviation
_NEWTON_STEP = 1e-3
_STEP_FRACTIONS = 0.5 ** np.arange(12)
_MAX_BFGS_RESTARTS = 6
_ALIAS_TOLERANCE = 1e-6


def constrain_parameters(model: Model, unconstrained: Array) -> Array:
    """Map `unconstrained` [row, parameter] into the priors' supports."""
    columns = zip(model.parameters, unconstrained.T, strict=True)
    return np.stack([parameter.transform.to_constrained(column) for parameter, column in columns], axis=1)


def _unconstrain_parameters(model: Model, theta: Array) -> Array:
    pairs = zip(model.parameters, theta, strict=True)
    return np.array([parameter.transform.to_unconstrained(value) for parameter, value in pairs])


def _estimate_scales(surface: LikelihoodSurface, position: Array) -> Array:
    """Return about one observation's standard deviation along each coordinate of `position` [parameter].

    The scale is 0 for a parameter that the likelihood does not depend on.
    """
    model, count = surface.model, len(position)
    offsets = (_TRIAL_STEPS[:, None, None] * np.eye(count)).reshape(-1, count)
    candidates = constrain_parameters(model, position + np.vstack([offsets, -offsets]))
    gains = surface.compute_gains(constrain_parameters(model, position[None])[0], candidates)
    gains = gains.reshape(2, -1, count)
    drops = np.nan_to_num(np.abs(gains.sum(axis=0)), nan=np.inf, posinf=np.inf)
    is_large = drops > _TARGET_DROP / 10
    is_large[-1] = True
    index = is_large.argmax(axis=0)
    scales = _TRIAL_STEPS[index] / np.sqrt(np.clip(drops[index, np.arange(count)], _TARGET_DROP / 10, 1))
    return np.where((gains != 0).any(axis=(0, 1)), scales, 0)


@np.errstate(all="ignore")
def climb_likelihood(surface: LikelihoodSurface, start: Array) -> LocalFrame | None:
    """Run BFGS from `start` [parameter], rescaling at each restart. Return None where it cannot start."""
    model = surface.model
    position = _unconstrain_parameters(model, start)

    def evaluate_objective(z: Array, origin: Array, directions: Array) -> tuple[float, Array]:
        step, center = 1e-5, origin + z @ directions
        offsets = np.vstack([0 * origin, step * directions, -step * directions])
        theta = constrain_parameters(model, np.vstack([origin, center + offsets]))
        gains = surface.compute_gains(theta[0], theta[1:])
        forward, backward = np.split(gains[1:], 2)
        if not np.isfinite(gains).all():
            return 1e100, np.zeros(len(z))
        return -gains[0], (backward - forward) / (2 * step)

    if not np.isfinite(position).all() or not np.isfinite(surface.compute_terms(start)).all():
        return None
    for _ in range(_MAX_BFGS_RESTARTS):
        scales = _estimate_scales(surface, position)
        directions = np.diag(scales)[scales > 0]
        if not len(directions):
            return None
        arguments = (position, directions)
        result = scipy.optimize.minimize(
            evaluate_objective, np.zeros(len(directions)), arguments, "BFGS", True
        )
        position = position + result.x @ directions
        if result.fun > -1e-6:
            break

    theta = constrain_parameters(model, position[None])[0]
    pairs = zip(model.parameters, theta, strict=True)
    scales = scales * np.exp([parameter.transform.log_jacobian(value) for parameter, value in pairs])
    # Kinked directions come first, so that a lower triangular change of basis keeps the others smooth.
    is_kinked = np.array(model.kinked)
    order = [index for index in np.argsort(~is_kinked, kind="stable") if scales[index] > 0]
    return LocalFrame(theta, np.diag(scales)[:, order], is_kinked[order]) if order else None


@np.errstate(all="ignore")
def remove_aliased_directions(surface: LikelihoodSurface, frame: LocalFrame) -> LocalFrame:
    """Fix one parameter for each shift of indexed effects that changes no row, as in `a[site] + c[year]`."""
    if not any(each.vector for each in surface.model.parameters):
        return frame
    count = frame.basis.shape[1]
    # The offset moves the point off any kink.
    theta = frame.theta + frame.basis @ np.random.default_rng(0).uniform(-0.01, 0.01, count)
    scores = surface.compute_scores(replace(frame, theta=theta), np.full(count, 1e-5))
    if not np.isfinite(scores).all():
        return frame
    eigenvalues, axes = np.linalg.eigh(scores * surface.weights @ scores.T)
    null_space = axes[:, eigenvalues < _ALIAS_TOLERANCE**2 * eigenvalues[-1]]
    center = surface.compute_terms(theta)
    if not 0 < null_space.shape[1] < count or not all(
        np.abs(surface.compute_terms(theta + shift) - center).max() < _ALIAS_TOLERANCE
        for shift in (frame.basis @ np.hstack([null_space, -null_space])).T
    ):
        return frame
    is_kept = np.ones(count, bool)
    is_kept[scipy.linalg.qr(null_space.T, mode="r", pivoting=True)[1][: null_space.shape[1]]] = False
    is_aliased = frame.basis[:, np.linalg.norm(null_space, axis=1) > 1e-4].any(axis=1)
    return LocalFrame(frame.theta, frame.basis[:, is_kept], frame.is_kinked[is_kept], is_aliased)


@np.errstate(all="ignore")
def refine_maximum(
    build_surface: Callable[[LocalFrame], LikelihoodSurface],
    frame: LocalFrame,
    kink_step: float,
    max_iterations: int = 10,
) -> LocalFrame | None:
    """Run Newton's method from `frame`, and return a frame at the maximum in which the Hessian is near −I.

    Return None unless it converges to a strict maximum inside the priors' supports.
    """
    steps = frame.select_steps(kink_step, _NEWTON_STEP)
    # At a kink the central difference does not vanish; it is of the order of the squared step.
    tolerance = max(1e-8, kink_step**5 * frame.is_kinked.any())
    for _ in range(max_iterations):
        surface = build_surface(frame)
        gradient, hessian = surface.compute_derivatives(frame, steps)
        if not np.isfinite(hessian).all():
            frame = replace(frame, basis=frame.basis / 10)
            continue
        curvatures, axes = np.linalg.eigh(hessian)
        covariance = (
            axes / np.clip(np.abs(curvatures), 1e-6 * np.abs(curvatures).max() + 1e-12, None) @ axes.T
        )
        step = covariance @ gradient
        candidates = frame.theta + np.outer(_STEP_FRACTIONS, frame.basis @ step)
        gains = np.nan_to_num(surface.compute_gains(frame.theta, candidates), nan=-np.inf)
        theta = candidates[gains.argmax()] if gains.max() > 0 else frame.theta
        is_stationary = gradient @ step < tolerance or (
            frame.is_kinked.any() and gains.max() < tolerance / 100
        )
        if is_stationary and curvatures[0] > 0.5 and curvatures[-1] < 2:
            # Along a curved ridge or a plateau, the curvature depends on the step.
            ratios = surface.compute_curvatures(frame, 3 * steps) / hessian.diagonal()
            is_quadratic = (frame.is_kinked | (np.abs(ratios - 1) < 0.05)).all()
            is_interior = np.isfinite(_unconstrain_parameters(surface.model, theta)).all()
            return replace(frame, theta=theta) if is_quadratic and is_interior else None
        frame = replace(frame, theta=theta, basis=frame.basis @ np.linalg.cholesky(covariance))
    return None
