"""Maximum-likelihood estimates: by quadrature for one or two parameters, otherwise from several starts."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from powerpost.inference.backends import fit_posteriors
from powerpost.inference.protocols import Sweep
from powerpost.inference.quadrature.coreset import compress_data
from powerpost.inference.quadrature.point_estimates import MLEResult, find_mle
from powerpost.model.arrays import OBSERVED, Array, Columns
from powerpost.model.model import Model
from powerpost.progress import track_progress
from powerpost.stats.likelihood_surface import LikelihoodSurface, LocalFrame
lazy from powerpost.inference.smc.target import Target, create_likelihood
lazy from powerpost.stats.optimization import (
    climb_likelihood,
    constrain_parameters,
    refine_maximum,
    remove_aliased_directions,
)

_CANDIDATE_COUNT = 256
_START_COUNT = 10
_DRAW_COUNT = 512
_DRAW_START_COUNT = 4
_EQUAL_LOG_LIKELIHOOD = 1e-6  # for each observation
_MIN_TIE_SIZE = 10


class Estimate(NamedTuple):
    frame: LocalFrame
    is_unique: bool = True  # false where another maximum is as high, as in a symmetric mixture


def supports_quadrature(model: Model) -> bool:
    """Return whether the likelihood alone can be integrated over the parameters by quadrature."""
    return len(model.keys) <= 2 and model.likelihood.names.keys() >= set(model.keys)


def get_kink_step(size: float) -> float:
    """Return the finite-difference step that smooths over the kinks of `size` observations."""
    return float(max(size, 1) ** -0.2)


def extract_frame(surface: LikelihoodSurface, result: MLEResult, row: int) -> LocalFrame | None:
    """Return the frame at `row` of `result`, or None unless that row has a single maximum."""
    if not result.exists[row]:
        return None
    frame = LocalFrame(result.theta[:, row], result.basis[row], np.array(surface.model.kinked))
    # A basis measured across two tied maxima is far too long for either.
    steps = frame.select_steps(0.1, 1e-5)
    rounding_error = 1e-15 * (np.abs(surface.compute_terms(frame.theta)) @ surface.weights) / steps**2
    is_tied = (surface.compute_curvatures(frame, steps) > 1e3 + rounding_error).any()
    return None if is_tied and is_differentiable(surface.model) else frame


def is_differentiable(model: Model) -> bool:
    """Return whether the log likelihood is continuous in the parameters, and so has a score."""
    return not (model.support_moves or model.has_jumps)


def split_samples(model: Model, data: Columns) -> list[Columns]:
    """Return each sample of `data`, whose columns are [point] or [sample, point]."""
    columns = {key: np.atleast_2d(data[key]) for key in (OBSERVED, *model.covariates)}
    return [dict(zip(columns, rows, strict=True)) for rows in zip(*columns.values(), strict=True)]


def find_estimates(model: Model, data: Columns, sizes: Array) -> list[Estimate | None]:
    """Return an estimate for each sample and each of `sizes`, sizes fastest, or None where there is none.

    Columns of `data` are [point] or [sample, point].
    """
    samples = split_samples(model, data)
    if not supports_quadrature(model):
        return [estimate for sample in samples for estimate in _optimize_prefixes(model, sample, sizes)]

    result = find_mle(compress_data(model, data, sizes, 1.0, 0.0))
    estimates: list[Estimate | None] = []
    for row, (sample, size) in enumerate(itertools.product(samples, sizes)):
        surface, start = LikelihoodSurface.from_prefix(model, sample, size), result.theta[:, row]
        if frame := extract_frame(surface, result, row):
            estimates.append(Estimate(frame))
        elif size >= _MIN_TIE_SIZE and (frame := _find_local_maximum(surface, start, size)):
            # With tied maxima, the quadrature's point is at one of them.
            is_highest = _compute_gain(surface, frame.theta, start) < 1e-3
            estimates.append(Estimate(frame, is_unique=False) if is_highest else None)
        else:
            estimates.append(None)
    return estimates


def _compute_gain(surface: LikelihoodSurface, start: Array, end: Array) -> float:
    return float(surface.compute_gains(start, end[None])[0])


def _climb_identified(surface: LikelihoodSurface, start: Array) -> LocalFrame | None:
    frame = climb_likelihood(surface, start)
    return frame and remove_aliased_directions(surface, frame)


def _find_local_maximum(surface: LikelihoodSurface, start: Array, size: float) -> LocalFrame | None:
    frame = _climb_identified(surface, start)
    return frame and refine_maximum(lambda _: surface, frame, get_kink_step(size))


def _optimize_prefixes(model: Model, data: Columns, sizes: Array) -> list[Estimate | None]:
    """Search at the largest size, and follow that maximum down through the smaller ones.

    Where the likelihood can have separated modes, each size's posterior supplies further starts.
    """
    distinct_sizes = np.unique(sizes[sizes >= 2])
    posterior = None
    if len(distinct_sizes) and Target(model, create_likelihood(model, data, None)).is_irregular:
        powers = np.ones((1, len(distinct_sizes)))
        [posterior] = fit_posteriors(model, data, Sweep(distinct_sizes, powers, powers))
    estimates: dict[float, Estimate | None] = {}
    previous = None
    for step in track_progress("maximum likelihood", range(len(distinct_sizes))[::-1]):
        size, estimate = distinct_sizes[step], None
        surface = LikelihoodSurface.from_prefix(model, data, size)
        if posterior:
            starts = [previous.frame.theta] if previous else generate_starts(surface)
            estimate = _search_from_draws(surface, size, posterior.get_draws(step, _DRAW_COUNT), starts)
            if estimate and previous and not previous.is_unique:
                estimate = estimate._replace(is_unique=False)
        elif previous is None:
            estimate = search_maximum(surface, size, generate_starts(surface), is_unimodal=True)
        elif frame := _find_local_maximum(surface, previous.frame.theta, size):
            estimate = previous._replace(frame=frame)
        estimates[size], previous = estimate, estimate or previous
        if previous is None:  # a subset of these rows identifies no more than they do
            break
    return [estimates.get(size) for size in sizes]


def _search_from_draws(
    surface: LikelihoodSurface, size: float, draws: Columns, other_starts: Iterable[Array]
) -> Estimate | None:
    """Search from the likeliest of `draws` and a few others. Reject a maximum that any draw exceeds."""
    points = np.column_stack([draws[key] for key in surface.model.keys])
    likeliest = points[np.nan_to_num(surface.compute_gains(points[0], points), nan=-np.inf).argmax()]
    starts = [likeliest, *points[:: _DRAW_COUNT // _DRAW_START_COUNT], *other_starts]
    estimate = search_maximum(surface, size, starts, is_unimodal=False)
    # Half a nat allows for a kinked maximum, which is smoothed.
    is_highest = estimate and size * _compute_gain(surface, estimate.frame.theta, likeliest) < 0.5
    return estimate if is_highest else None


@np.errstate(all="ignore")
def generate_starts(surface: LikelihoodSurface) -> Iterator[Array]:
    """Yield the `_START_COUNT` likeliest of a seeded scatter over the priors' ranges, each [parameter]."""
    rng = np.random.default_rng(0)
    shape = (_CANDIDATE_COUNT, len(surface.model.keys))
    candidates = constrain_parameters(surface.model, rng.normal(size=shape) * rng.uniform(size=(shape[0], 1)))
    values = np.array([surface.compute_terms(theta) @ surface.weights for theta in candidates])
    yield from candidates[np.argsort(-np.nan_to_num(values, nan=-np.inf))[:_START_COUNT]]


def search_maximum(
    surface: LikelihoodSurface, size: float, starts: Iterable[Array], *, is_unimodal: bool
) -> Estimate | None:
    """Return the highest strict maximum that BFGS reaches from `starts`, each [parameter]."""
    is_mixture = surface.model.likelihood.single_component is None
    frames: list[LocalFrame] = []
    heights: list[float] = []
    for start in starts:
        if frame := _climb_identified(surface, start):
            frames.append(frame)
            heights.append(surface.compute_terms(frame.theta) @ surface.weights)
            if is_unimodal and len(heights) == 3 and np.ptp(heights) < 1e-4:
                break

    best, failed_height = None, np.inf
    for index in np.argsort(heights)[::-1]:
        if best and heights[index] < surface.compute_terms(best.theta) @ surface.weights - 1e-4:
            break
        if abs(heights[index] - failed_height) < 1e-4 or (best and _is_near(best, frames[index].theta)):
            continue
        frame = refine_maximum(lambda _: surface, frames[index], get_kink_step(size))
        if frame is None:
            # A mixture's likelihood is unbounded where a scale is 0, so its best inner maximum counts.
            if not (is_mixture or best):
                return None
            failed_height = heights[index]
        elif best is None:
            best = frame
        elif not _is_near(best, frame.theta):
            gain = _compute_gain(surface, best.theta, frame.theta)
            if abs(gain) < _EQUAL_LOG_LIKELIHOOD:
                return Estimate(best, is_unique=False)
            best = frame if gain > 0 else best
    return Estimate(best) if best else None


def _is_near(frame: LocalFrame, theta: Array) -> bool:
    """Return whether `theta` is within a tenth of one observation's standard deviation of `frame`."""
    units = np.linalg.norm(frame.basis, axis=1)
    return bool((np.abs(theta - frame.theta) <= 0.1 * units)[~np.isnan(frame.identified_theta)].all())
