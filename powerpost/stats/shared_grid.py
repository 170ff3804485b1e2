"""One grid for all the replicates of a two-parameter model, whose posteriors lie near the same limit."""

import numpy as np

from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model.arrays import Array, clipped_exp, split_range
from powerpost.stats.asymptotics import AsymptoticLimit

_CENTRAL_SPACING = 0.6  # in standard deviations of the narrowest posterior
_HALF_WIDTH = 10  # in standard deviations of the widest
_MAX_HALF_CELLS = 60
_MAX_SUBGRID_IMBALANCE = 0.02
_VALUES_PER_BATCH = 100_000


@np.errstate(all="ignore")
def estimate_target_cdf(
    batch: WeightedDataBatch, powers: Array, limit: AsymptoticLimit, index: int
) -> tuple[Array, Array] | None:
    """Return the probability below parameter `index`'s pseudo-true value, and a bound on its error.

    Both are [power, sample], like `powers`. The error is NaN or infinite where the grid does not resolve the
    posterior. The result is None for a model that the grid does not suit.
    """
    model = batch.model
    is_smooth = model.likelihood.single_component and not (model.has_cliffs or any(model.kinked))
    if len(model.keys) != 2 or not is_smooth or (grid := _build_grid(batch, powers, limit, index)) is None:
        return None
    theta, log_weights = grid
    columns, middle = [values.reshape(-1, 1) for values in theta], len(log_weights) // 2
    cdf, error = np.empty((2, *powers.shape))
    for span in split_range(len(batch), max(1, _VALUES_PER_BATCH // log_weights.size)):
        rows = np.arange(span.start, span.stop)
        log_likelihood = batch.compute_log_likelihood(rows, columns).T.copy().reshape(-1, *log_weights.shape)
        for column, row_powers in enumerate(powers[:, rows]):
            log_masses = row_powers[:, None, None] * log_likelihood + log_weights
            masses = clipped_exp(log_masses - log_masses.max(axis=(1, 2), keepdims=True))
            outer, inner = masses.sum(axis=2), masses.sum(axis=1)
            outer, inner = (each / each.sum(axis=1, keepdims=True) for each in (outer, inner))
            # The midpoint rule up to the target, which is a cell edge, with two Euler-Maclaurin terms.
            near = outer[:, middle - 2 : middle + 2]
            last_term = -17 / 5760 * (near @ [-1, 3, -3, 1])
            cdf[column, rows] = outer[:, :middle].sum(axis=1) + (near[:, 2] - near[:, 1]) / 24 + last_term
            imbalance = sum(np.abs(each[:, ::2].sum(axis=1) - 0.5) for each in (outer, inner))
            edge_mass = sum(each[:, [0, -1]].sum(axis=1) for each in (outer, inner))
            bound = 2 * np.abs(last_term) + imbalance / 20 + 50 * edge_mass + 1e-4
            error[column, rows] = np.where(imbalance < _MAX_SUBGRID_IMBALANCE, bound, np.inf)
    return cdf, error


def _build_grid(
    batch: WeightedDataBatch, powers: Array, limit: AsymptoticLimit, index: int
) -> tuple[list[Array], Array] | None:
    """Return each parameter's values and the log prior mass of each cell, as [row, column].

    Parameter `index` is constant along a row, and the other follows its limiting conditional mean.
    """
    if limit.information is None or not powers.min() > 0:
        return None
    parameters, order = batch.model.parameters, [index, 1 - index]
    transforms, target = [parameters[each].transform for each in order], limit.theta[order]
    slopes = np.exp(
        [transform.log_jacobian(value) for transform, value in zip(transforms, target, strict=True)]
    )
    posterior, sandwich = (
        covariance[np.ix_(order, order)] / np.outer(slopes, slopes) / batch.sizes[0]
        for covariance in (limit.information.posterior_variance, limit.information.sandwich_variance)
    )
    factor = np.linalg.cholesky(posterior / powers.max())
    # The spacing is nearly even as far as the estimates scatter, and grows beyond that.
    scatters = np.sqrt(np.linalg.solve(factor, np.linalg.solve(factor, sandwich).T).diagonal())
    positions, log_spacings = [], []
    for even_width in 3 * np.maximum(scatters, 1):
        step = _CENTRAL_SPACING / even_width
        half_width = even_width + _HALF_WIDTH * np.sqrt(powers.max() / powers.min())
        if (half_count := np.ceil(np.arcsinh(half_width / even_width) / step)) > _MAX_HALF_CELLS:
            return None
        t = step * (np.arange(-half_count, half_count) + 0.5)
        positions.append(even_width * np.sinh(t))
        log_spacings.append(np.log(np.cosh(t)))
    offsets = np.tensordot(factor, np.meshgrid(*positions, indexing="ij"), 1)
    values = [
        transform.to_constrained(transform.to_unconstrained(center) + offset)
        for transform, center, offset in zip(transforms, target, offsets, strict=True)
    ]
    log_jacobian = sum(
        transform.log_jacobian(each) for transform, each in zip(transforms, values, strict=True)
    )
    theta = [values[each] for each in order]
    log_weights = batch.model.compute_log_prior(theta) + log_jacobian + np.add.outer(*log_spacings)
    return theta, np.fmax(log_weights, -np.inf)
