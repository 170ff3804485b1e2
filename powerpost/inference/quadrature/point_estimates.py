"""Maxima, as limits of power posteriors: a very high power leaves mass only at the highest peak.

Unlike a local optimizer, this handles kinks, discontinuities and lower modes.
"""

from typing import NamedTuple

import numpy as np

from powerpost.inference.quadrature.config import RETRY_CONFIGS
from powerpost.inference.quadrature.posteriors import PosteriorBatch
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model.arrays import Array

_EFFECTIVE_SIZE = {1: 1e10, 2: 1e7}  # power × sample size, by parameter count
_NEAR_MEDIAN = 0.4999999  # the median itself would fall between two equal peaks
_QUARTER_SD_BELOW = 0.4013
_MIN_RETRY_SIZE = 10
_MAX_LOG_DENSITY = 1e11  # a log density of this size is still accurate to four decimals


class MLEResult(NamedTuple):
    theta: Array  # [parameter, row]
    basis: Array  # [row, parameter, direction]: steps that lower the mean log likelihood by about 0.5
    exists: Array  # [row]: there is one maximum, and it is inside the prior's support


@np.errstate(all="ignore")
def find_mle(data: WeightedDataBatch, effective_size: Array = None) -> MLEResult:
    """Return each row's maximum-likelihood estimate. `effective_size` [row] is the power times the size."""
    model = data.model
    if effective_size is None:
        # At a higher power, a kinked likelihood has the curvature of one corner, not of the sample.
        effective_size = 10 * data.sizes if any(model.kinked) else _EFFECTIVE_SIZE[len(model.keys)]
    effective_size = np.broadcast_to(effective_size, len(data))
    powers = effective_size / np.maximum(data.sizes, 1e-9)
    concentrated = PosteriorBatch(data, powers, 0.0, coarse=True)
    result = _extract_estimate(concentrated, effective_size)
    # With few points there is often no maximum. With more, max_abs_u or rounding may hide it.
    magnitude = np.nan_to_num(np.abs(concentrated.get_marginal(0).log_mass[0]), posinf=0)
    if len(
        failed := np.flatnonzero(
            (~concentrated.is_accurate()[0] & (data.sizes >= _MIN_RETRY_SIZE))
            | (magnitude > 100 * _MAX_LOG_DENSITY)
        )
    ):
        reduction = np.clip(_MAX_LOG_DENSITY / magnitude[failed], 100 / effective_size[failed], 1)
        concentrated = PosteriorBatch(
            data.select_rows(failed),
            powers[failed] * reduction,
            0.0,
            coarse=True,
            configs=RETRY_CONFIGS[len(model.keys)][-1],
        )
        result.theta[:, failed], result.basis[failed], result.exists[failed] = _extract_estimate(
            concentrated, effective_size[failed] * reduction
        )
    return result


def _extract_estimate(concentrated: PosteriorBatch, effective_size: Array) -> MLEResult:
    data, model, rows = concentrated.data, concentrated.model, np.arange(len(effective_size))
    middle = _NEAR_MEDIAN
    levels = np.array([middle, _QUARTER_SD_BELOW, 0.1, 0.9])[:, None]
    first = concentrated.get_marginal(0).invert_cdf(levels, 0, rows)
    quantiles = [first]
    steps = [[first[0] - first[1]]]
    if concentrated.dimensions == 2:
        second = concentrated.compute_conditional_quantiles(0, rows, first[:2], levels[:, None])
        quantiles.append(second[:, 0])
        steps = [
            [first[0] - first[1], 0 * first[0]],
            [second[0, 0] - second[0, 1], second[0, 0] - second[1, 0]],
        ]

    exists = concentrated.is_accurate()[0] & (data.sizes > 0)
    for (center, near, low, high), parameter in zip(quantiles, model.parameters, strict=True):
        exists &= high - low < 100 * (center - near)
        exists &= np.minimum(center - parameter.transform.low, parameter.transform.high - center) > 20 * (
            center - near
        )
    basis = np.moveaxis(np.array(steps) * 4 * np.sqrt(effective_size), -1, 0)
    return MLEResult(np.array([values[0] for values in quantiles]), basis, exists)


@np.errstate(all="ignore")
def find_modes(posteriors: PosteriorBatch) -> Array:
    """Return the mode as [parameter, column, row], or the median where the density has no finite maximum."""
    exponent = np.clip(
        _MAX_LOG_DENSITY / (1 + np.abs(posteriors.log_evidence)), 100, _EFFECTIVE_SIZE[posteriors.dimensions]
    )
    concentrated = PosteriorBatch(posteriors.data, posteriors.powers * exponent, exponent, coarse=True)
    columns, rows = np.indices(posteriors.powers.shape)
    middle = [_NEAR_MEDIAN] * posteriors.dimensions
    mode, median = (
        np.array(concentrated.transform_uniforms(columns, rows, middle)),
        np.array(posteriors.transform_uniforms(columns, rows, middle)),
    )
    for values, parameter in zip(mode, posteriors.model.parameters, strict=True):
        values[:] = np.clip(values, *parameter.transform.get_constrained_bounds(300))
    is_unbounded = np.any(
        [posteriors.get_marginal(index).is_unbounded for index in range(posteriors.dimensions)], axis=0
    )
    # A funnel's density is infinite at its tip although neither marginal is.
    is_unbounded |= (concentrated.get_marginal(0).error == np.inf) & (posteriors.dimensions == 2)
    return np.where(is_unbounded | ~np.isfinite(mode).all(axis=0), median, mode)
