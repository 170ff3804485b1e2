"""Outlines of highest-density regions, and of the newest observation's likelihood."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import contourpy
import numpy as np

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.fits import SeriesFit
from powerpost.inference.protocols import JointDensity
from powerpost.model.arrays import OBSERVED, Array, select_rows
lazy from powerpost.inference.draws.joint import estimate_joint_density

type Pair = tuple[str, str]

_LOG_DRAW_COUNT = 25_600
_LIKELIHOOD_GRID_SIZES = (64, 128, 256, 512, 1024)
_MAX_LIKELIHOOD_STEP = 0.25  # of the peak, between neighbouring grid points


class Regions(NamedTuple):
    outlines: list[Array]  # for each level, [2, point] with NaN between rings
    thresholds: Array  # [level] log densities


class JointResult:
    def __init__(self, analysis: Analysis) -> None:
        level = analysis.spec.level
        self.levels = [level, 0.5] if level > 0.6 else [level]
        self.get_regions = functools.cache(self._compute_regions)

    def _compute_regions(self, fit: SeriesFit, pair: Pair, step: int, is_log: tuple[bool, ...]) -> Regions:
        """Return the regions of highest density, which is that of the logarithm where `is_log`."""
        with fit.series.variant.attach_error_key():
            density = (
                self._estimate_log_density(fit, pair, step, is_log)
                if any(is_log)
                else fit.posterior.get_joint_density(pair, step, self.levels)
            )
        # The offset keeps a flat top, as under uniform priors, from breaking up on rounding errors.
        outlines = _trace_outlines(density.x, density.y, density.log_density, density.thresholds - 1e-6)
        return Regions(outlines, density.thresholds)

    @np.errstate(all="ignore")
    def _estimate_log_density(
        self, fit: SeriesFit, pair: Pair, step: int, is_log: tuple[bool, ...]
    ) -> JointDensity:
        values, weights = fit.posterior.get_weighted_draws(step, _LOG_DRAW_COUNT)
        samples, supports = [], []
        for key, is_log_axis in zip(pair, is_log, strict=True):
            sample, support = values[key], np.array(fit.posterior.get_marginal(key).support)
            samples.append(np.log10(np.maximum(sample, 1e-300)) if is_log_axis else sample)
            supports.append(tuple(np.log10(support) if is_log_axis else support))
        density = estimate_joint_density(
            samples[0], samples[1], weights, (supports[0], supports[1]), self.levels
        )
        x, y = (10**grid if flag else grid for grid, flag in zip(density[:2], is_log, strict=True))
        return density._replace(x=x, y=y)

    @np.errstate(all="ignore")
    def trace_newest_likelihood(
        self, fit: SeriesFit, pair: Pair, step: int, ranges: Sequence[tuple[float, float]], heights: Array
    ) -> list[Array]:
        """Return outlines [2, point] of where the newest row's likelihood exceeds each of `heights` [level].

        `pair` are the model's two parameters, and `heights` are fractions of the peak within their `ranges`.
        """
        problem, row = fit.get_problem(step), math.ceil(fit.sizes[step]) - 1
        if row < 0:
            return []
        model, data = problem.model, select_rows(problem.data.columns, [row])
        for size in _LIKELIHOOD_GRID_SIZES:  # the last is finer than the panel's pixels
            x, y = np.meshgrid(*(np.linspace(*bounds, size) for bounds in ranges))
            theta = [dict(zip(pair, (x, y), strict=True))[key] for key in model.keys]
            log_likelihood = model.likelihood.compute_log_density(
                data[OBSERVED], model.bind_values(theta, data)
            )
            log_likelihood = np.broadcast_to(
                np.nan_to_num(log_likelihood, nan=-1e300, neginf=-1e300), x.shape
            )
            relative = np.maximum(log_likelihood - log_likelihood.max(), -50)
            if (
                max(np.abs(np.diff(np.exp(relative), axis=axis)).max() for axis in (0, 1))
                < _MAX_LIKELIHOOD_STEP
            ):
                break
        return _trace_outlines(x, y, relative, np.log(heights))


def _trace_outlines(x: Array, y: Array, values: Array, thresholds: Array) -> list[Array]:
    """Return the outline [2, point] of where `values` [row, column] exceed each of `thresholds`."""
    generator: Any = contourpy.contour_generator(x, y, values, fill_type="ChunkCombinedOffset")
    outlines = []
    for threshold in thresholds:
        (points,), (offsets,) = generator.filled(threshold, np.inf)
        outlines.append(
            np.empty((2, 0))
            if points is None
            else np.insert(points, offsets[1:-1].astype(int), np.nan, axis=0).T
        )
    return outlines
