"""The roots of a parameter's features, for a batch of integrals in which the other parameter is known."""

import numpy as np

from powerpost.inference.quadrature.features import Feature, FeatureKind, find_features
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model.arrays import OBSERVED, Array, Columns, split_range
from powerpost.model.model import Parameter

_MAX_BATCH_POINTS = 1 << 20


def _select_features(data: WeightedDataBatch, parameter: Parameter, known: Columns) -> list[Feature]:
    available = {parameter.key, *known, *data.columns}
    return [feature for feature in find_features(data.model, parameter.key) if feature.keys <= available]


@np.errstate(all="ignore")
def find_mode_candidates(
    data: WeightedDataBatch, rows: Array, parameter: Parameter, known: Columns, count: int
) -> Array:
    """Return roots as [point, row] from about `count` observations, with NaN where there is none.

    `known` holds the other parameter's values [row]. Local features that do not move with it are left to the
    global search.
    """
    features = [
        feature
        for feature in _select_features(data, parameter, known)
        if feature.kind is FeatureKind.SLOPED
        or (feature.kind is FeatureKind.LOCAL and not feature.keys.isdisjoint(known))
    ]
    values = {key: column[None] for key, column in known.items()}
    if not data.lengths[rows].any():
        features = [feature for feature in features if feature.keys.isdisjoint(data.columns)]
    elif features:
        distinct, index = np.unique(rows, return_inverse=True)
        values |= {
            key: column[:, index] for key, column in _select_observations(data, distinct, count).items()
        }
    roots = [np.atleast_2d(root) for feature in features for root in feature.find_roots(parameter, values)]
    return np.concatenate(
        [np.empty((0, len(rows))), *(np.broadcast_to(root, (len(root), len(rows))) for root in roots)]
    )


@np.errstate(all="ignore")
def find_jumps(
    data: WeightedDataBatch, rows: Array, parameter: Parameter, known: Columns, window: Array
) -> tuple[Array, Array]:
    """Return the likelihood's discontinuities inside `window` [2, row], as indices into `rows` and values."""
    features = [each for each in _select_features(data, parameter, known) if each.kind is FeatureKind.STEP]
    length = int(np.ceil(data.lengths[rows].max()))
    indices, values = [np.empty(0, int)], [np.empty(0)]
    batch_size = _MAX_BATCH_POINTS // max(length, 1) + 1
    for batch in split_range(len(rows) if features and length else 0, batch_size):
        columns, weights = data.get_points(rows[batch], slice(0, length))
        columns = {**columns, **{key: column[batch, None] for key, column in known.items()}}
        low, high = window[:, batch, None]
        for roots in (root for feature in features for root in feature.find_roots(parameter, columns)):
            is_inside = (low <= roots) & (roots <= high) & (weights != 0)
            indices.append(batch.start + np.nonzero(is_inside)[0])
            values.append(np.broadcast_to(roots, is_inside.shape)[is_inside])
    return np.concatenate(indices), np.concatenate(values)


def _select_observations(data: WeightedDataBatch, rows: Array, count: int) -> Columns:
    """Return each row's smallest and largest observations, and others between them, as [count, row]."""
    length = int(np.ceil(data.lengths[rows].max()))
    if length * len(rows) > _MAX_BATCH_POINTS and len(rows) > 1:  # one at a time, to bound the memory
        parts = [_select_observations(data, row, count) for row in rows[:, None]]
        shape = (min(count, length), 1)
        return {key: np.hstack([np.resize(part[key], shape) for part in parts]) for key in data.columns}
    columns, weights = data.get_points(rows, slice(0, max(length, 1)))
    is_present = weights != 0
    columns = {**columns, OBSERVED: np.where(is_present, columns[OBSERVED], np.nan)}
    if length > count:
        order, weights = np.argsort(columns[OBSERVED], axis=1), np.abs(weights)
        # Half by weight and half by rank, so that neither a heavy point nor a lone one is passed over.
        weight = is_present * (weights / weights.sum(1, keepdims=True) + 1 / is_present.sum(1, keepdims=True))
        cumulative, levels = (
            np.take_along_axis(weight, order, 1).cumsum(axis=1),
            np.linspace(0, 2 - 1e-9, count),
        )
        ranks = np.array([np.searchsorted(part, levels) for part in cumulative])
        indices = np.take_along_axis(order, np.minimum(ranks, length - 1), 1)
        columns = {key: np.take_along_axis(column, indices, 1) for key, column in columns.items()}
    return {key: column.T for key, column in columns.items()}
