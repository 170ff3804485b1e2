"""The limit of the posterior as the number of observations from a known process grows."""

import functools
from dataclasses import dataclass

import numpy as np

from powerpost.errors import PowerpostError
from powerpost.inference.quadrature.point_estimates import find_mle
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model.arrays import OBSERVED, Array, Columns, select_rows
from powerpost.model.expression import evaluate_expression
from powerpost.model.model import Model
from powerpost.stats.information import SMOOTH_STEP, InformationMatrices, compute_information
from powerpost.stats.likelihood_surface import LikelihoodSurface, LocalFrame
from powerpost.stats.maximum_likelihood import (
    extract_frame,
    find_estimates,
    generate_starts,
    is_differentiable,
    supports_quadrature,
)
from powerpost.stats.process import DataGeneratingProcess
from powerpost.stats.process_quadrature import IntegrationError, ProcessNodes, ProcessQuadrature
lazy from powerpost.stats.optimization import climb_likelihood, refine_maximum

# For a kinked likelihood, by parameter count: midpoint cells, and the sample size that smooths over them.
_KINK_RESOLUTION = {1: (300_000, 1e5), 2: (3000, 1e4)}
_KINK_STEP = 5e-5
_CURVATURE_STEP = 0.01
_MAX_SCORE_TERM, _MAX_CURVATURE_TERM = 1e10, 1e4
_PILOT_SIZE = 1000
_PILOT_COUNT = 2
_MAX_HESSIAN_TERMS = 3e8


@dataclass(frozen=True)
class AsymptoticLimit:
    """Arrays are [parameter], and NaN for a parameter that the likelihood does not depend on."""

    theta: Array  # the pseudo-true values
    unit: Array  # roughly one observation's standard deviation
    is_well_specified: bool
    information: InformationMatrices | None  # None where there is no normal limit


@np.errstate(all="ignore")
def compute_asymptotic_limit(model: Model, process: DataGeneratingProcess) -> AsymptoticLimit | None:
    """Return None unless one value inside the priors' supports maximises the expected log likelihood.

    Raise `IntegrationError` where such a value may exist, but cannot be computed accurately.
    """
    if not model.keys:
        return None
    expectation = _ExpectedLikelihood(model, process)
    has_kinks = any(model.kinked) and process.distribution.discrete
    is_smooth = is_differentiable(model) and not has_kinks
    if supports_quadrature(model) and not (process.covariates and is_smooth):
        frame = expectation.maximize_by_quadrature()
        # A likelihood that is narrower than the gaps between nodes has a spurious peak at each.
        if frame and is_smooth and expectation.refine_nodes(frame):
            frame = expectation.maximize_by_newton()
    elif is_smooth:
        frame = expectation.maximize_by_newton()
    else:
        raise IntegrationError("the likelihood is not smooth and the model has over two parameters")
    limit = expectation.build_limit(frame) if frame else None
    # Without scores the covariates' rules are not refined, which only a true model's maximum tolerates.
    if limit and not (is_smooth or limit.is_well_specified) and process.simulated_covariates:
        raise IntegrationError("the likelihood is not smooth and the covariates are simulated")
    return limit


class _ExpectedLikelihood:
    def __init__(self, model: Model, process: DataGeneratingProcess) -> None:
        self._model, self._process = model, process
        self._quadrature = ProcessQuadrature(process)
        self._is_kinked = any(model.kinked)
        self._has_cuts = self._is_kinked and not process.distribution.discrete
        self._cached_nodes: ProcessNodes | None = None

    def _find_cuts(self, frame: LocalFrame, design: Columns) -> list[Array]:
        """Return the observations at which the likelihood has a kink, at every point of the stencil."""
        if not self._has_cuts:
            return []
        offsets = frame.build_stencil(frame.select_steps(_KINK_STEP, SMOOTH_STEP))
        return [
            evaluate_expression(node, self._model.bind_values(list(theta), design))
            for theta in (frame.theta, *(frame.theta + offsets), *(frame.theta - offsets))
            for node in self._model.likelihood.get_arguments("corners")
        ]

    def _get_nodes(self, frame: LocalFrame) -> ProcessNodes:
        if self._cached_nodes is None or self._has_cuts:
            find_cuts = functools.partial(self._find_cuts, frame)
            self._cached_nodes = self._quadrature.compute_nodes(find_cuts=find_cuts)
        if len(self._cached_nodes.weights) * frame.basis.shape[1] ** 2 > _MAX_HESSIAN_TERMS:
            raise IntegrationError
        return self._cached_nodes

    def _create_surface(self, nodes: ProcessNodes, *, include_far: bool = False) -> LikelihoodSurface:
        is_kept = ~nodes.is_far | include_far
        points = select_rows(nodes.points, is_kept)
        return LikelihoodSurface(self._model, points, nodes.weights[is_kept] / nodes.weights[is_kept].sum())

    def maximize_by_quadrature(self) -> LocalFrame | None:
        cells, strength = _KINK_RESOLUTION[len(self._model.keys)] if self._is_kinked else (0, None)
        nodes = self._quadrature.compute_nodes(cells)
        order = np.lexsort((-nodes.weights, nodes.is_far))
        points = select_rows(nodes.points, order)
        lengths = np.array([np.count_nonzero(~nodes.is_far), len(order)], dtype=float)
        result = find_mle(
            WeightedDataBatch.from_data(self._model, points, lengths, nodes.weights[order]), strength
        )
        frame = extract_frame(self._create_surface(nodes), result, 1)
        return frame if frame and result.exists[0] and _is_same_point(frame, result.theta[:, 0]) else None

    def _find_pilot_frames(self) -> list[LocalFrame]:
        """Return the global maxima of a few simulated samples, or none where maxima are tied."""
        row_count = max(map(len, self._process.listed_covariates.values()), default=1)
        size = max(_PILOT_SIZE, row_count if len(self._model.keys) > 2 else 0)
        process = self._process.select_rows(np.linspace(0, row_count, size, endpoint=False).astype(int))
        samples = process.sample_data(0, (_PILOT_COUNT, size))
        try:
            estimates = [*filter(None, find_estimates(self._model, samples, np.array([float(size)])))]
        except PowerpostError as error:
            raise IntegrationError(f"a simulated sample of {size:,} rows cannot be fitted") from error
        if not all(estimate.is_unique for estimate in estimates):
            return []
        if estimates:
            return [estimate.frame for estimate in estimates]
        # A rare outcome may be missing from the samples, though the process has a maximum.
        surface = self._create_surface(self._quadrature.compute_nodes())
        frame = climb_likelihood(surface, next(generate_starts(surface)))
        return [frame] if frame else []

    def refine_nodes(self, frame: LocalFrame) -> bool:
        """Refine the nodes until they integrate the derivatives at `frame`. Return whether they changed."""

        def compute_integrand(points: Columns) -> Array:
            surface = LikelihoodSurface(self._model, points, np.ones(len(points[OBSERVED])))
            scores = surface.compute_scores(frame, frame.select_steps(_KINK_STEP / 30, SMOOTH_STEP))
            center, offsets = surface.compute_terms(frame.theta), _CURVATURE_STEP * frame.basis.T
            # Rounding grows with the log likelihood, and no refinement would remove it.
            scores /= (1 + np.abs(center) / _MAX_SCORE_TERM) ** 2
            if self._is_kinked:  # the pointwise curvature is then a spike, which the cuts resolve
                return scores
            drops = 2 * center - sum(
                surface.compute_terms(frame.theta + each) for each in (offsets, -offsets)
            )
            return np.vstack([scores, drops / (1 + np.abs(center) / _MAX_CURVATURE_TERM) ** 2])

        if has_changed := self._quadrature.refine_panels(
            compute_integrand, functools.partial(self._find_cuts, frame)
        ):
            self._cached_nodes = None
        return has_changed

    def _converge_frame(self, frame: LocalFrame | None) -> LocalFrame | None:
        """Alternate Newton's method with refinement of the nodes, until neither changes."""
        has_maximum = False
        while frame and (self.refine_nodes(frame) or not has_maximum):
            frame = refine_maximum(
                lambda current: self._create_surface(self._get_nodes(current)), frame, _KINK_STEP, 25
            )
            has_maximum = True
        return frame

    def maximize_by_newton(self) -> LocalFrame | None:
        best = None
        for start in self._find_pilot_frames():
            if best and (np.abs(np.linalg.lstsq(best.basis, start.theta - best.theta)[0]) < 0.3).all():
                continue
            frame = self._converge_frame(start)
            if frame and best:
                surface = self._create_surface(self._get_nodes(best))
                best = frame if surface.compute_gains(best.theta, frame.theta[None])[0] > 0 else best
            best = best or frame
        if best is None:
            return None
        whole = self._create_surface(self._get_nodes(best), include_far=True)
        steps = best.select_steps(_KINK_STEP, SMOOTH_STEP)
        gradient = whole.compute_differences(best.theta, (best.basis * steps).T)[0] / steps
        return best if _is_same_point(best, best.theta + best.basis @ gradient) else None

    def build_limit(self, frame: LocalFrame) -> AsymptoticLimit | None:
        model, truth, nodes = self._model, self._process.distribution, self._get_nodes(frame)
        bulk = self._create_surface(nodes)
        values = model.bind_values(list(frame.theta), bulk.points)
        fitted = model.likelihood.compute_log_density(bulk.points[OBSERVED], values)
        if abs(nodes.weights.sum() - 1) > 0.01 or not np.isfinite(fitted).all():
            return None
        mismatch = bulk.weights @ np.abs(
            truth.compute_log_density(bulk.points[OBSERVED], bulk.points) - fitted
        )
        is_well_specified = bool(truth.discrete == model.likelihood.discrete and mismatch < 1e-3)
        theta = frame.identified_theta
        unit = np.where(np.isnan(theta), np.nan, np.linalg.norm(frame.basis, axis=1))
        if self._is_kinked and not self._has_cuts:  # the kinks of a discrete process survive the expectation
            return AsymptoticLimit(theta, unit, False, None)
        near = compute_information(bulk, frame, _KINK_STEP, nodes.groups[~nodes.is_far])
        whole = compute_information(
            self._create_surface(nodes, include_far=True), frame, _KINK_STEP, nodes.groups
        )
        is_regular = near and whole and np.allclose(near.k.diagonal(), whole.k.diagonal(), rtol=0.01)
        return AsymptoticLimit(theta, unit, is_well_specified, whole if is_regular else None)


def _is_same_point(frame: LocalFrame, theta: Array) -> bool:
    tolerance = 1e-3 * np.linalg.norm(frame.basis, axis=1) + 1e-6 * np.abs(frame.theta)
    return bool((np.abs(theta - frame.theta) <= tolerance).all())
