"""A regression's bands: quantiles of its line and of a new observation, checked on more draws."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from powerpost.inference.draws.sample import sort_draws
from powerpost.inference.protocols import Posterior, WeightedDraws, is_sampled
from powerpost.model.arrays import Array, Columns, normal_cdf, select_rows
from powerpost.model.model import Model
from powerpost.stats.predictive.cdf import GRID_WIDTH, MIN_DENSE_COUNT, PredictiveCdf, create_predictive_cdf
from powerpost.stats.predictive.draws import (
    bind_draws,
    count_rows,
    iterate_draws,
    iterate_subsamples,
    require_exhausted,
    split_indices,
)
from powerpost.stats.predictive.replicates import sample_replicates
from powerpost.stats.predictive.roots import find_roots

type Limits = tuple[float, float]

UNLIMITED = (-np.inf, np.inf)
# Fractions of the band's width, between one set of draws and the next. The line's band is taken from the
# larger set, whose error is about a third of this difference; that for new data is from the smaller one.
_LINE_TOLERANCE = 0.01
_LINE_DRAW_FACTOR = 1.56  # lets a near-normal posterior converge on the first two sets
_NEW_DATA_TOLERANCE = 0.004
# An edge in a gap or a very heavy tail is ill-conditioned. With this many draws it may instead be within
# a normal score that is 0.5% of a normal 95% band's width.
_MIN_ILL_CONDITIONED_COUNT = 100_000
_SCORE_TOLERANCE = 0.02
_LOGIT_TOLERANCE = 3e-4
_SAMPLER_LOGIT_TOLERANCE = 5e-3  # about a twentieth of the Monte Carlo error
_SUBSAMPLE_LOGIT_TOLERANCE = 0.02
_NOISE_SAMPLE_SIZE = 100
_NORMAL_SLOPE = 4.0  # of the logit of a normal CDF in the tails, against asinh of the standard score
_MIN_SLOPE = 0.5
_CHUNK_SIZE = 32_768  # draws × points


@np.errstate(all="ignore")
def compute_lines(model: Model, draws: Columns, covariates: Columns) -> Array:
    """Return the likelihood's center at `covariates` [point] for each of `draws` [draw], as [point, draw]."""
    centers = model.likelihood.compute_center(bind_draws(model, draws, covariates))
    return np.broadcast_to(centers, (count_rows(covariates), count_rows(draws)))


@np.errstate(all="ignore")
def compute_credible_band(
    model: Model,
    posterior: Posterior,
    step: int,
    covariates: Columns,
    level: float,
    limits: Limits = UNLIMITED,
) -> Array:
    """Return the line's lower edge, median and upper edge at `covariates` [point], as [3, point].

    The error of an edge beyond `limits` is not checked.
    """
    levels = np.array([(1 - level) / 2, 0.5, (1 + level) / 2])
    band, points = np.full((3, count_rows(covariates)), np.nan), np.arange(count_rows(covariates))
    for draws in iterate_draws(posterior, step, min_count=400, factor=_LINE_DRAW_FACTOR):
        previous = band[:, points].clip(*limits)
        band[:, points] = _compute_line_quantiles(model, draws, select_rows(covariates, points), levels)
        edges = band[:, points].clip(*limits)
        tolerance = _LINE_TOLERANCE * (edges[2] - edges[0]) + 1e-12 * np.abs(edges[1])
        is_confirmed = (np.abs(edges - previous) <= tolerance) | (edges == previous) | np.isnan(edges)
        if not is_confirmed.all() and len(draws.weights) >= _MIN_ILL_CONDITIONED_COUNT:
            shifted = _shift_levels(levels, _SCORE_TOLERANCE * np.array([[-1], [1]])).ravel()
            bounds = _compute_line_quantiles(model, draws, select_rows(covariates, points), shifted)
            low, high = np.split(bounds.clip(*limits), 2)
            is_confirmed |= (low <= previous) & (previous <= high)
        if is_confirmed.all():
            return band
        if len(draws.weights) >= MIN_DENSE_COUNT:  # on fewer draws, single points agree by chance
            points = points[~is_confirmed.all(axis=0)]
    require_exhausted(posterior, step, draws, "the band for the line")
    return band


@np.errstate(all="ignore")
def compute_predictive_band(
    model: Model,
    posterior: Posterior,
    step: int,
    covariates: Columns,
    level: float,
    limits: Limits = UNLIMITED,
) -> Array:
    """Return a new observation's lower and upper edge at `covariates` [point], as [2, point].

    For counts, the edges invert the linearly interpolated CDF, so they are continuous in the covariates, and
    their ceilings are the quantiles. The error of an edge beyond `limits` is not checked.
    """
    levels = np.array([[(1 - level) / 2], [(1 + level) / 2]])
    band, points = np.full((2, count_rows(covariates)), np.nan), np.arange(count_rows(covariates))
    coarse_draws = next(iterate_subsamples(model, posterior, step))
    location, line_scale, noise_scale = _estimate_scales(model, coarse_draws, covariates)
    scale = np.hypot(line_scale, noise_scale)
    scale = np.where(np.isfinite(scale) & (scale > 0), scale, 1.0)
    if is_sampled(posterior, step):
        # A subsample supplies only the start and the slopes, so that frames do not jitter.
        solver = _QuantileSolver(create_predictive_cdf(model, coarse_draws, covariates), location, scale)
        band = solver.invert_cdf(levels, points, band, _SUBSAMPLE_LOGIT_TOLERANCE)
        slopes = solver.compute_slopes(points, band)
        compute_cdf = create_predictive_cdf(model, next(iterate_draws(posterior, step)), covariates)
        solver = _QuantileSolver(compute_cdf, location, scale)
        return solver.invert_cdf(levels, points, band, _SAMPLER_LOGIT_TOLERANCE, slopes)
    # Two sets of draws that are sparser than the noise could agree by chance.
    min_count = np.fmin((GRID_WIDTH * line_scale / (1.5 * noise_scale)) ** 2, MIN_DENSE_COUNT).max()
    for index, draws in enumerate(iterate_draws(posterior, step, int(min_count))):
        compute_cdf = create_predictive_cdf(model, draws, covariates, line_scale)
        if index:  # keep only the points whose edges these draws do not confirm
            edges = band[:, points]
            margin = _NEW_DATA_TOLERANCE * np.ptp(edges.clip(*limits), axis=0)
            # One edge at a time keeps the arrays small enough that a simple still does not import SciPy.
            below, above = (
                np.array([compute_cdf(edge + side * margin, points) for edge in edges]) for side in (-1, 1)
            )
            shift = _SCORE_TOLERANCE if len(draws.weights) >= _MIN_ILL_CONDITIONED_COUNT else 0
            is_confirmed = (
                ((below <= _shift_levels(levels, shift)) & (_shift_levels(levels, -shift) <= above))
                | (edges < limits[0])
                | (edges > limits[1])
            )
            if not len(points := points[~is_confirmed.all(axis=0)]):
                return band
        solver = _QuantileSolver(compute_cdf, location, scale)
        band[:, points] = solver.invert_cdf(levels, points, band[:, points], _LOGIT_TOLERANCE)
    require_exhausted(posterior, step, draws, "the band for new data")
    return band


def _shift_levels(levels: Array, shifts: Array) -> Array:
    """Return the probabilities whose normal scores are those of `levels` plus `shifts`, which broadcast."""
    return normal_cdf(np.vectorize(NormalDist().inv_cdf)(levels) + shifts)


def _compute_line_quantiles(model: Model, draws: WeightedDraws, covariates: Columns, levels: Array) -> Array:
    """Return the quantiles of the line as [level, point].

    Each averages the order statistics over a window of normal scores, which narrows as the draws increase.
    """
    half_width = min(0.1, 4 / np.sqrt(len(draws.weights)))
    probabilities = _shift_levels(levels[:, None], half_width * np.linspace(-1, 1, 15))
    quantiles = []
    for rows in split_indices(count_rows(covariates), len(draws.weights), _CHUNK_SIZE):
        lines = compute_lines(model, draws.values, select_rows(covariates, rows))
        quantiles += [
            np.interp(probabilities, cdf, values)
            for values, cdf in zip(*sort_draws(lines, draws.weights), strict=True)
        ]
    return np.mean(quantiles, axis=-1).T


def _estimate_scales(model: Model, draws: WeightedDraws, covariates: Columns) -> tuple[Array, Array, Array]:
    """Return the line's rough location and scale, and the scale of the noise, each as [point]."""
    low, median, high = _compute_line_quantiles(model, draws, covariates, np.array([0.16, 0.5, 0.84]))
    heaviest = select_rows(draws.values, draws.weights.argmax(keepdims=True))
    repeated = select_rows(heaviest, np.zeros(_NOISE_SAMPLE_SIZE, int))
    chunks = sample_replicates(model, repeated, _NOISE_SAMPLE_SIZE, covariates, count_rows(covariates))
    noise = np.quantile(np.hstack(list(chunks)), [0.16, 0.84], axis=1).T
    noise_scale = np.maximum(np.ptp(noise, axis=-1) / 2, 0.5 if model.likelihood.discrete else 0)
    return median, np.nan_to_num(np.minimum(high - median, median - low)), noise_scale


class _QuantileSolver(NamedTuple):
    """Works in asinh and logit coordinates, where a CDF is nearly linear and any tail is few steps away."""

    compute_cdf: PredictiveCdf
    location: Array  # [point]
    scale: Array  # [point]

    def _compute_positions(self, values: Array, points: Array) -> Array:
        return np.arcsinh((values - self.location[points]) / self.scale[points])

    def _compute_values(self, positions: Array, points: Array) -> Array:
        return self.location[points] + self.scale[points] * np.sinh(positions)

    def _compute_logits(self, positions: Array, points: Array) -> Array:
        cdf = self.compute_cdf(self._compute_values(positions, points), points)
        return _compute_logit(cdf.clip(1e-15, 1 - 1e-15))

    def compute_slopes(self, points: Array, values: Array) -> Array:
        """Return the logit's derivative with respect to position at `values` [level, point]."""
        positions = self._compute_positions(values, points) + np.array([-0.05, 0.05])[:, None, None]
        return np.diff(self._compute_logits(positions, points), axis=0)[0] / 0.1

    def invert_cdf(
        self, levels: Array, points: Array, estimates: Array, tolerance: float, slopes: Array = _NORMAL_SLOPE
    ) -> Array:
        """Return the quantiles at `levels` [level, 1] and `points` as [level, point]; infinity on overflow.

        The search starts from the finite `estimates` [level, point] with a Newton step for `slopes`, and ends
        when the logit of the CDF is within `tolerance`.
        """
        targets, points, slopes = np.broadcast_arrays(_compute_logit(levels), points, slopes)
        starts = self._compute_positions(estimates, points)
        roots = find_roots(
            lambda positions, indices: (
                self._compute_logits(positions, points.flat[indices]) - targets.flat[indices]
            ),
            np.where(np.isfinite(starts), starts, np.arcsinh(targets / 1.8)).ravel(),
            np.fmax(slopes, _MIN_SLOPE).ravel(),
            tolerance,
        )
        return self._compute_values(roots.reshape(points.shape), points)


def _compute_logit(probability: Array) -> Array:
    return np.log(probability / (1 - probability))
