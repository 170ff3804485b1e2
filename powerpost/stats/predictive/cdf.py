"""The CDF of a new observation, averaged over posterior draws."""

import functools
from collections.abc import Callable

import numpy as np

from powerpost.inference.protocols import WeightedDraws
from powerpost.model.arrays import Array, Columns, generate_low_discrepancy, select_rows
from powerpost.model.distribution import Distribution
from powerpost.model.family import Family, LocationScale
from powerpost.model.model import Model
from powerpost.stats.predictive.draws import bind_draws, split_indices

type PredictiveCdf = Callable[[Array, Array], Array]  # takes values, and their indices into the covariates

MIN_DENSE_COUNT = 6000
GRID_WIDTH = 8.4  # of a quadrature grid, in standard deviations
_MIN_TABULATED_COUNT = 300  # of draws, over which the table's rounding errors average out
_DROPPED_BIT_COUNT = 14  # of a float32, which leaves a relative error under 0.001
_CHUNK_SIZE = 16_384  # draws × points, which fit the processor's cache


@functools.lru_cache(maxsize=8)
def _tabulate_cdf(family: Family, *shapes: float) -> Array:
    """Return the standardized CDF at each float32, indexed by its leading bits. NaN gives 0."""
    keys = np.arange(2 ** (32 - _DROPPED_BIT_COUNT), dtype=np.uint32)
    scores = (keys << _DROPPED_BIT_COUNT | 1 << _DROPPED_BIT_COUNT - 1).view(np.float32)
    scores[np.array([np.inf, -np.inf], np.float32).view(np.uint32) >> _DROPPED_BIT_COUNT] = np.inf, -np.inf
    nodes = np.sinh(np.linspace(-90, 90, 19_999))
    return np.nan_to_num(np.interp(scores, nodes, family.compute_cdf(nodes, *shapes, 0.0, 1.0)))


def _evaluate_cdf(likelihood: Distribution, y: Array, values: Columns, draw_count: int) -> Array:
    """Return the CDF at `y` [point, 1 or draw], in a shape that broadcasts to [point, draw]."""
    if likelihood.discrete:
        below = np.floor(y)
        cdf = likelihood.compute_cdf(below, values)
        return np.fmax(cdf + (y - below) * (likelihood.compute_cdf(below + 1, values) - cdf), 0)
    component = likelihood.single_component
    if component and isinstance(component.family, LocationScale) and draw_count >= _MIN_TABULATED_COUNT:
        *shapes, location, scale = component.evaluate_arguments(values)
        if not any(map(np.ndim, shapes)):  # a lookup is 5 to 100 times faster than the special function
            scores = (y - location) / scale
            keys = scores.astype(np.float32).view(np.uint32) >> _DROPPED_BIT_COUNT
            return _tabulate_cdf(component.family, *map(float, shapes)).take(keys)
    # NaN comes from an argument that overflowed, whose mass lies beyond any finite value.
    return np.fmax(likelihood.compute_cdf(y, values), 0)


def create_predictive_cdf(
    model: Model, draws: WeightedDraws, covariates: Columns, line_scale: Array | None = None
) -> PredictiveCdf:
    """Create the mean CDF over `draws`. For counts, it is interpolated linearly.

    Where the noise is much less than `line_scale` [point], the CDF has a step at each row of a quadrature
    grid. A large grid is therefore dithered by one row's spacing, if the likelihood is unbounded.
    """
    count, dither = len(draws.weights), None
    if line_scale is not None and count >= MIN_DENSE_COUNT:
        first_draw = bind_draws(model, select_rows(draws.values, [0]), covariates)
        if np.all(model.likelihood.get_support(first_draw)[0] == -np.inf):
            dither = (generate_low_discrepancy(count) - 0.5) * GRID_WIDTH / np.sqrt(count)

    def compute_cdf(y: Array, points: Array) -> Array:
        y, points = np.broadcast_arrays(y, points)
        means = np.empty(y.size)
        for rows in split_indices(y.size, count, _CHUNK_SIZE):
            values = bind_draws(model, draws.values, select_rows(covariates, points.flat[rows]))
            column = y.flat[rows][:, None]
            if line_scale is not None and dither is not None:
                column = column + line_scale[points.flat[rows], None] * dither
            cdf = _evaluate_cdf(model.likelihood, column, values, count)
            means[rows] = cdf @ draws.weights if cdf.shape[1] == count else cdf[:, 0]
        return means.reshape(y.shape)

    return compute_cdf
