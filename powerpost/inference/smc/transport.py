"""Equally weighted draws that change continuously with a weighted sample."""

import numpy as np

from powerpost.inference.smc.mixture import fit_single_component
from powerpost.model.arrays import Array

_LOCAL_FRACTION = 0.25  # of the sample, in the neighborhood that estimates a conditional distribution


def transport_uniforms(points: Array, weights: Array, uniforms: Array) -> Array:
    """Map `uniforms` [coordinate, draw] through the conditional quantiles of weighted `points`.

    This is the Knothe–Rosenblatt map of the whitened sample. Resampling would jump as the weights change.
    """
    is_kept = (weights > 1e-6 / len(weights)) & np.isfinite(points).all(axis=0)
    points, weights = points[:, is_kept], weights[is_kept] / weights[is_kept].sum()
    fitted = fit_single_component(points, weights)
    whitened = np.linalg.inv(fitted.factors[0]) @ (points - fitted.means[0])
    draws = np.empty_like(uniforms)
    squared_distances = np.zeros(
        (1, len(weights)), dtype=np.float32
    )  # [draw, point] after the first coordinate
    for index, coordinate in enumerate(whitened):
        if index:
            known = (np.arcsinh(each[index - 1]).astype(np.float32) for each in (draws, whitened))
            squared_distances = squared_distances + np.subtract.outer(*known) ** 2
        order = np.argsort(coordinate)
        # A normal kernel of this variance in `index` dimensions keeps `_LOCAL_FRACTION` of a normal sample.
        variance = (1 - _LOCAL_FRACTION ** (2 / max(index, 1))) ** -0.5 - 1
        excesses = squared_distances[:, order] - squared_distances.min(axis=1, keepdims=True)
        cumulative = np.cumsum(np.exp(np.maximum(excesses / (-2 * variance), -60)) * weights[order], axis=1)
        ranks = np.count_nonzero(cumulative[:, :-1] < uniforms[index, :, None] * cumulative[:, -1:], axis=1)
        draws[index] = coordinate[order[ranks]]
    return fitted.means[0] + fitted.factors[0] @ draws
