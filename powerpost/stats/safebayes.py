"""The SafeBayes loss, Σᵢ E[−log f(xᵢ | θ)] with each term under the posterior of the rows before it."""

from dataclasses import replace

import numpy as np
from numpy.polynomial import Polynomial

from powerpost.errors import create_input_error
from powerpost.inference.protocols import Sweep
from powerpost.inference.quadrature.coreset import compress_data
from powerpost.inference.quadrature.posteriors import PosteriorBatch
from powerpost.model.arrays import OBSERVED, Array, Columns, select_rows, split_range
from powerpost.model.model import Model
from powerpost.model.prefix_sums import PrefixSums
from powerpost.progress import track_progress
lazy from powerpost.inference.smc.accuracy import sum_replicates
lazy from powerpost.inference.smc.backend import SmcBackend
lazy from powerpost.inference.smc.base_points import REPLICATE_COUNT

_MIN_POWER = 1e-4
_PREFIXES_PER_BATCH = 1000
_BISECTION_COUNT = 2
_LOSS_TOLERANCE = 1e-6
_POWER_TOLERANCE = 0.05  # relative
_EXCESS_LOSS_TOLERANCE = 0.05  # in nats
_STANDARD_ERROR_COUNT = 3
_MAX_RUN_COUNT = 6
_DRAW_COUNT = 4000
_MAX_TAIL_SHAPE = 0.8


def select_safebayes_powers(model: Model, data: Columns, sizes: Array) -> tuple[Array, Array]:
    """Return the power that minimises the loss at each of `sizes`, and whether the loss depends on it."""
    count, sums = int(np.ceil(sizes.max())), PrefixSums(sizes)
    is_sampled = len(model.keys) > 2

    def compute_terms(log_powers: Array, seed: int = 0) -> Array:
        """Return [estimate, power, row]: the terms, followed by any jackknife estimates of them."""
        if is_sampled:
            return average_terms(model, data, count, np.exp(log_powers), seed)
        return compute_safebayes_terms(model, data, count, np.exp(log_powers))[None]

    log_powers = np.linspace(np.log(_MIN_POWER), 0, 17 if len(model.keys) == 1 else 9)
    terms = compute_terms(log_powers)
    # The first term is the same at every power. One that is infinite at every power is no more informative.
    is_informative = np.isfinite(terms[0]).any(axis=0) & (np.arange(count) > 0)

    def sum_terms(terms: Array) -> Array:
        is_infinite = sums.compute_sum(1.0 * (~np.isfinite(terms) & is_informative)) > 0
        finite_terms = np.where(np.isfinite(terms) & is_informative, terms, 0)
        return np.where(is_infinite, np.inf, sums.compute_sum(finite_terms))

    losses = sum_terms(terms)  # [estimate, power, size]
    is_applied = losses[0].max(axis=0) > losses[0].min(axis=0) + _LOSS_TOLERANCE
    losses, minima = losses[..., is_applied], np.zeros(len(sizes))
    if not is_applied.any():
        return np.exp(minima), is_applied
    for _ in range(_BISECTION_COUNT):
        best = losses[0].argmin(axis=0)
        gaps = np.unique(np.clip([best - 1, best], 0, len(log_powers) - 2))
        midpoints = (log_powers[gaps] + log_powers[gaps + 1]) / 2
        new_losses = sum_terms(compute_terms(midpoints))[..., is_applied]
        log_powers = np.insert(log_powers, gaps + 1, midpoints)
        losses = np.insert(losses, gaps + 1, new_losses, axis=1)

    run_counts = np.ones(len(log_powers))
    for seed in range(1, _MAX_RUN_COUNT + 1) if is_sampled else ():
        is_uncertain = np.array([_is_uncertain(log_powers, each) for each in np.moveaxis(losses, -1, 0)])
        if not is_uncertain.any():
            break
        if seed == _MAX_RUN_COUNT:
            size = sizes[is_applied][is_uncertain][-1]
            message = f"at n = {size:,g}, the Monte Carlo error of `safebayes` exceeds {_POWER_TOLERANCE:.0%}"
            remedy = 'use more informative priors, or "calibrated"'
            raise create_input_error(f"{message} after {seed} runs; {remedy}", "power")
        distances = np.arange(len(log_powers))[:, None] - losses[0].argmin(axis=0)[is_uncertain]
        is_near = (np.abs(distances) <= 2).any(axis=1)
        new_losses = sum_terms(compute_terms(log_powers[is_near], seed))[..., is_applied]
        weights = run_counts[is_near, None]
        losses[:, is_near] = (weights * losses[:, is_near] + new_losses) / (weights + 1)
        run_counts[is_near] += 1
    minima[is_applied] = [_find_minimum(log_powers, loss) for loss in losses[0].T]
    return np.exp(minima), is_applied


def _is_uncertain(log_powers: Array, losses: Array) -> bool:
    """Return whether the jackknife `losses` [estimate, power] leave the minimum outside both tolerances."""
    minima = np.array([_find_minimum(log_powers, each) for each in losses])
    error = _STANDARD_ERROR_COUNT * np.sqrt((len(minima) - 2) * minima[1:].var())
    # Where the loss is flat, a distant power predicts equally well.
    is_finite = np.isfinite(losses[0])
    excess = np.interp(
        [minima[0] - error, minima[0] + error], log_powers[is_finite], losses[0, is_finite]
    ).max()
    return bool(error > _POWER_TOLERANCE and excess - losses[0].min() > _EXCESS_LOSS_TOLERANCE)


def _find_minimum(log_powers: Array, losses: Array) -> float:
    """Minimise the polynomial through the finite `losses` [power] next to the lowest."""
    best = losses.argmin()
    distances = np.where(np.isfinite(losses), np.abs(np.arange(len(losses)) - best), np.inf)
    is_used, neighbors = distances <= 2, log_powers[distances <= 1]
    polynomial = Polynomial.fit(log_powers[is_used], losses[is_used], is_used.sum() - 1, domain=[-10, 0])
    candidates = np.linspace(neighbors[0], neighbors[-1], 1001)
    return float(candidates[polynomial(candidates).argmin()])


@np.errstate(all="ignore")
def compute_safebayes_terms(model: Model, data: Columns, count: int, powers: Array) -> Array:
    """Return the first `count` terms of the loss as [power, row], with NaN where one is infinite."""
    # A canonical order, with half-line parameters outermost, where a divergence at 0 shows in the tail.
    ordered = sorted(
        model.parameters, key=lambda parameter: (parameter.transform.low == -np.inf, parameter.key)
    )
    model = replace(model, parameters=tuple(ordered))
    early_rows, later_rows = np.split(np.arange(count), [_count_degenerate_prefixes(model, data, count)])
    terms = _integrate_terms(model, data, early_rows, powers, must_be_proper=False)
    if len(model.keys) == 2:
        # A divergence along a line can pass for finite in one order of integration, but not in both.
        reversed_model = replace(model, parameters=model.parameters[::-1])
        other_terms = _integrate_terms(reversed_model, data, early_rows, powers, must_be_proper=False)
        terms = np.where(np.isclose(other_terms, terms, rtol=0.05, atol=0.05), terms, np.nan)
    batches = track_progress("safebayes", split_range(len(later_rows), _PREFIXES_PER_BATCH))
    return np.hstack([terms, *(_integrate_terms(model, data, later_rows[span], powers) for span in batches)])


def _count_degenerate_prefixes(model: Model, data: Columns, count: int) -> int:
    """Count the prefixes with fewer distinct rows than parameters, where a scale can collapse to 0."""
    rows = np.stack([data[key][:count] for key in (OBSERVED, *model.covariates)])
    first_indices = np.sort(np.unique(rows, axis=1, return_index=True)[1])
    if model.likelihood.discrete:
        return min(count, len(model.keys))
    return int(np.append(first_indices + 1, [count] * len(model.keys))[len(model.keys) - 1])


def _integrate_terms(
    model: Model, data: Columns, rows: Array, powers: Array, *, must_be_proper: bool = True
) -> Array:
    """Return the terms for `rows` as [power, row]. Unless `must_be_proper`, a failed integral is NaN."""
    posteriors = PosteriorBatch(
        compress_data(model, data, rows.astype(float), powers[:, None]), powers[:, None]
    )
    if must_be_proper:
        posteriors = posteriors.verify_accuracy([0])

    def compute_loss(indices: Array, theta: list[Array]) -> Array:
        return -model.compute_log_likelihood(theta, select_rows(data, rows[indices]))

    return np.where(posteriors.is_accurate(), posteriors.compute_expectation(compute_loss), np.nan)


@np.errstate(all="ignore")
def average_terms(model: Model, data: Columns, count: int, powers: Array, seed: int) -> Array:
    """Return the first `count` terms, averaged over the sampler's draws, as [estimate, power, row].

    The first estimate uses all the draws, and each other omits one of the sampler's independent replicates.
    With the seed 0, a term that has no mean at power 1 is NaN at every power.
    """
    terms = np.empty((1 + REPLICATE_COUNT, len(powers), count))
    is_infinite = np.zeros(count, bool)
    for index, power in enumerate(track_progress("safebayes", powers)):
        sweep = Sweep(np.arange(count, dtype=float), np.full((1, count), power), np.ones((1, count)))
        [posterior] = SmcBackend(seed).fit_posteriors(model, data, sweep)
        for row in range(count):
            values, weights = posterior.get_weighted_draws(row, _DRAW_COUNT)
            point = select_rows(data, row)
            losses = -model.compute_log_likelihood([values[key] for key in model.keys], point) + 0 * weights
            totals = np.append(0, sum_replicates(np.where(weights > 0, losses * weights, 0)))
            masses = np.append(0, sum_replicates(weights))
            terms[:, index, row] = (totals.sum() - totals) / (masses.sum() - masses)
            if power == 1 and seed == 0:
                is_infinite[row] = not _estimate_tail_shape(losses, weights) < _MAX_TAIL_SHAPE
    return np.where(is_infinite, np.nan, terms)


def _estimate_tail_shape(values: Array, weights: Array) -> float:
    """Return Hill's estimate for the upper tail of weighted `values` [draw]. From 1, there is no mean."""
    median, threshold = np.quantile(values, [0.5, 0.98], weights=weights, method="inverted_cdf")
    is_tail = (values > threshold) & (weights > 0)
    if not is_tail.any():
        return 0.0
    # The added nat keeps a small, skewed loss from passing for a heavy tail.
    ratios = (values[is_tail] - median + 1) / (threshold - median + 1)
    return float(np.average(np.log(ratios), weights=weights[is_tail]))
