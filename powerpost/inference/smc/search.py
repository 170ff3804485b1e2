"""A search for a mode that tempering missed, such as a narrow peak under a wide prior."""

import itertools
from collections.abc import Callable

import numpy as np

from powerpost.inference.draws.sample import resample_indices
from powerpost.inference.smc.estimate import Estimate
from powerpost.inference.smc.mixture import fit_single_component
from powerpost.inference.smc.mode import minimize_loss
from powerpost.inference.smc.proposal import Population
from powerpost.inference.smc.stage import Stage
from powerpost.inference.smc.tempering import Sampler
from powerpost.model.arrays import Array

_SCAN_COST = 20_000_000
_SCAN_SIZE_RANGE = (512, 16_384)
_SYMMETRY_SCAN_SIZE_RANGE = (4096, 32_768)
_MAX_SWAP_COUNT = 3
_MODE_PARTICLE_COUNT = 512
_MAX_MOVE_ROUND_COUNT = 25
_MAX_LOG_DENSITY_DEFICIT = 3.0  # below the least dense 1% of the known draws
_MIN_LOG_MASS = -7.0  # of a new mode, relative to the known posterior


def _scan_coordinates(sampler: Sampler, draws: Population, data_values: Array) -> Array:
    """Return known draws, each with one parameter replaced by a prior draw or by one of `data_values`."""
    target, rng = sampler.target, sampler.rng
    count = int(np.clip(_SCAN_COST / (target.cost * len(target.core)), *_SCAN_SIZE_RANGE))
    points = draws.points[:, rng.permutation(resample_indices(draws.weights, count))]
    values = target.constrain_points(points)[0]
    # Away from a peak its amplitude follows the prior, which may be far wider than the data allow.
    for column in values.values():
        column *= np.where(rng.random(count) < 0.5 / len(values), 1e-4 ** rng.random(count), 1)
    prior_draws, scans = target.model.sample_prior(rng, count), []
    for parameter in target.core:
        low, high = target.model.supports[parameter.key]
        replacements = prior_draws[parameter.key]
        if len(allowed := data_values[(low < data_values) & (data_values < high)]):
            replacements[count // 3 :] = np.resize(rng.permutation(allowed), count - count // 3)
        scans.append(target.unconstrain_values(values | {parameter.key: replacements}, count))
    return np.hstack(scans)


def _scan_symmetries(sampler: Sampler, draws: Population) -> Array:
    """Return known draws after random swaps and reflections of several parameters, or of whole vectors.

    These reach the modes of label switching and of sign flips. A third of them also redraw one parameter
    from its prior, such as a phase that must shift when its amplitude changes sign.
    """
    target, rng = sampler.target, sampler.rng
    count = int(np.clip(_SCAN_COST / target.cost, *_SYMMETRY_SCAN_SIZE_RANGE))
    points = draws.points[:, rng.permutation(resample_indices(draws.weights, count))]
    values, supports = target.constrain_points(points)[0], target.model.supports
    keys_by_name: dict[str, list[str]] = {}
    for parameter in target.parameters:
        keys_by_name.setdefault(parameter.vector or parameter.key, []).append(parameter.key)
    groups = list(keys_by_name.values())
    pairs = [
        list(zip(first, second, strict=True))
        for first, second in itertools.combinations(groups, 2)
        if len(first) == len(second) and (np.isinf(supports[first[0]]) == np.isinf(supports[second[0]])).all()
    ]
    swap_counts = rng.integers(_MAX_SWAP_COUNT + 1, size=count)
    for swap in range(_MAX_SWAP_COUNT if pairs else 0):
        choices = np.where(swap < swap_counts, rng.integers(len(pairs), size=count), -1)
        for choice, pair in enumerate(pairs):
            selected = np.flatnonzero(choices == choice)
            for first, second in pair:
                values[first][selected], values[second][selected] = (
                    values[second][selected],
                    values[first][selected],
                )
    reflection_rates = rng.choice([0, min(0.5, 2 / len(groups)), 0.5, 1], count, p=[0.3, 0.35, 0.3, 0.05])
    for keys in groups:
        is_reflected = rng.random(count) < reflection_rates
        for key in keys:
            low, high = supports[key]
            centers = [0.0] if low < 0 < high else []
            centers += [(low + high) / 2] if np.isfinite(high - low) else []
            if centers:
                values[key] = np.where(
                    is_reflected, 2 * rng.choice(centers, count) - values[key], values[key]
                )
    prior_draws = target.model.sample_prior(rng, count)
    redrawn = rng.integers(3 * len(target.core), size=count)
    for index, key in enumerate(each.key for each in target.core):
        values[key] = np.where(redrawn == index, prior_draws[key], values[key])
    return target.unconstrain_values(values, count)


def _measure_widths(compute_loss: Callable[[Array], Array], point: Array) -> Array:
    """Return how far each coordinate of `point` [coordinate, 1] can move before the loss changes by 1."""
    steps = (np.abs(point) + 1e-3) * np.geomspace(1e-12, 1, 25)
    offsets = (np.eye(len(point))[:, :, None] * steps).reshape(len(point), -1)
    changes = np.abs(compute_loss(point + offsets) - compute_loss(point)).reshape(steps.shape)
    return np.where(changes < 1, steps[:, -1:], steps).min(axis=1, keepdims=True)


def _sample_mode(sampler: Sampler, stage: Stage, start: Array) -> Population:
    """Maximize the density from `start` [coordinate, 1], and move a cluster there until its mass settles."""

    def compute_loss(points: Array) -> Array:
        return -sampler.target.compute_log_density(points, [stage])[0]

    if not sampler.target.leaves:  # their density has no maximum, as it grows when their scale tends to 0
        start = minimize_loss(compute_loss, start, np.diagflat(_measure_widths(compute_loss, start)))
    count = max(_MODE_PARTICLE_COUNT, 10 * len(start))
    widths = _measure_widths(compute_loss, start) / (3 * len(start))
    points = start + widths * sampler.rng.standard_normal((len(start), count))
    log_densities = -compute_loss(points)
    weights = (log_densities > -np.inf) / np.count_nonzero(log_densities > -np.inf)
    population, previous_scores = Population(points, weights, log_densities), [-np.inf] * 2
    for _ in range(_MAX_MOVE_ROUND_COUNT):
        sampler.fit_proposal(population, component_factor=0)
        population = sampler.move_population(population, stage, count)
        previous_scores.append(estimate_log_mass(population))
        if previous_scores[-1] < previous_scores[-3] + 0.2:
            break
    return population


def estimate_log_mass(population: Population) -> float:
    """Estimate the log integral over the region of `population`: closely for one mode, else from above."""
    points, weights, log_densities = population
    return float(
        weights @ (log_densities - fit_single_component(points, weights).compute_log_density(points))
    )


def find_missed_mode(
    sampler: Sampler, estimate: Estimate, draws: Population, data_values: Array
) -> Population | None:
    """Return particles from a mode with appreciable mass that `estimate` does not cover, if one is found."""
    heaviest = draws.points[:, np.argmax(draws.weights), None]  # which may have hit such a mode by chance
    points = np.hstack(
        [_scan_coordinates(sampler, draws, data_values), _scan_symmetries(sampler, draws), heaviest]
    )
    log_densities = sampler.target.compute_log_density(points, [estimate.stage])[0]
    sampler.report_progress()
    threshold = np.quantile(draws.select_particles(1000).log_densities, 0.01) - _MAX_LOG_DENSITY_DEFICIT
    points, log_densities = points[:, log_densities > threshold], log_densities[log_densities > threshold]
    is_uncovered = estimate.find_uncovered(points, log_densities)
    if not is_uncovered.any():
        return None
    start = points[:, np.argmax(np.where(is_uncovered, log_densities, -np.inf)), None]
    population = _sample_mode(sampler, estimate.stage, start)
    is_new = estimate.find_uncovered(population.points, population.log_densities).mean() > 0.5
    return (
        population
        if is_new and estimate_log_mass(population) > estimate.log_evidence + _MIN_LOG_MASS
        else None
    )
