"""The normal approximation at the joint mode of a posterior."""

import numpy as np

from powerpost.analysis.fits import SeriesFit
from powerpost.model.arrays import Array, select_prefix

_STEP_SIZE = 0.02  # of the first finite differences, in interquartile ranges
_MAX_REFINEMENTS = 4
_TOLERANCE = 0.01  # between the variances from two step sizes, relative
_MAX_NEWTON_STEP = 0.05  # in standard deviations; a point farther from the maximum is no mode
_CHUNK_SIZE = 1_000_000  # points times rows


@np.errstate(all="ignore")
def approximate_posterior(fit: SeriesFit) -> dict[str, tuple[Array, Array]]:
    """Return each variable's [step] mean and sd, with NaN where there is no smooth interior mode."""
    model, modes = fit.series.problem.model, fit.posterior.mode or {}
    names = list(model.variable_names)
    scales = np.array([np.diff(fit.get_interval(key, 0.5), axis=0)[0] for key in model.keys])
    means, sds = np.full((2, len(names), len(fit.sizes)), np.nan)
    for step, scale in enumerate(_STEP_SIZE * scales.T):
        mode = np.array([modes[key][step] for key in model.keys])
        covariance, scale = _refine_covariance(fit, step, mode, scale)
        if np.isfinite(covariance).all():
            # The delta method, for derived quantities.
            points = mode[:, None] + np.hstack([0 * scale[:, None], np.diag(scale), -np.diag(scale)])
            columns = fit.get_problem(step).model.evaluate_variables(points)
            values = np.array([columns[name] for name in names])
            jacobian = np.subtract(*np.hsplit(values[:, 1:], 2)) / (2 * scale)
            means[:, step], sds[:, step] = values[:, 0], np.diag(jacobian @ covariance @ jacobian.T) ** 0.5
    return dict(zip(names, zip(means, sds, strict=True), strict=True))


def _refine_covariance(fit: SeriesFit, step: int, mode: Array, step_sizes: Array) -> tuple[Array, Array]:
    """Shrink the [parameter] `step_sizes` until the covariance settles, or is NaN. Return both."""
    coarse = _compute_covariance(fit, step, mode, step_sizes)
    for _ in range(_MAX_REFINEMENTS):
        step_sizes = step_sizes / 4
        fine = _compute_covariance(fit, step, mode, step_sizes)
        if np.allclose(np.diag(coarse), np.diag(fine), rtol=_TOLERANCE, atol=0):
            return fine, step_sizes
        coarse = fine
    return coarse * np.nan, step_sizes


def _compute_covariance(fit: SeriesFit, step: int, mode: Array, step_sizes: Array) -> Array:
    """Return the inverse of minus the Hessian at `mode` [parameter], or NaN if that is no maximum."""
    count, basis = len(mode), np.eye(len(mode))
    rows, columns = np.triu_indices(count)
    sums, differences = basis[rows] + basis[columns], basis[rows] - basis[columns]
    offsets = np.concatenate([sums, -sums, differences, -differences]) * step_sizes
    logs = _compute_log_posterior(fit, step, (mode + offsets).T).reshape(4, -1)
    precision = np.zeros((count, count))
    precision[rows, columns] = precision[columns, rows] = (logs[2] + logs[3] - logs[0] - logs[1]) / 4
    gradient = (logs[0] - logs[1])[rows == columns] / 4
    if not (np.isfinite(precision).all() and np.linalg.eigvalsh(precision).min() > 1e-12):
        return np.full((count, count), np.nan)
    covariance = np.linalg.inv(precision)
    is_mode = gradient @ covariance @ gradient < _MAX_NEWTON_STEP**2
    return covariance * np.outer(step_sizes, step_sizes) * (1 if is_mode else np.nan)


def _compute_log_posterior(fit: SeriesFit, step: int, theta: Array) -> Array:
    """Return the unnormalized log density at `theta` [parameter, point]."""
    problem = fit.get_problem(step)
    model, (data, weights) = problem.model, select_prefix(problem.data.columns, fit.sizes[step])
    chunks = np.array_split(
        theta, min(theta.shape[1], 1 + theta.shape[1] * len(weights) // _CHUNK_SIZE), axis=1
    )
    log_likelihood = np.concatenate(
        [(model.compute_log_likelihood(chunk[..., None], data) * weights).sum(axis=-1) for chunk in chunks]
    )
    values = model.bind_values(theta, {})
    log_prior = sum(each.prior.compute_log_density(values[each.key], values) for each in model.parameters)
    if fit.spec.tempers_prior:
        return fit.powers[step] * log_prior + log_likelihood
    return log_prior + fit.powers[step] * log_likelihood
