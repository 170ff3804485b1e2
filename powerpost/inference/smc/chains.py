"""Markov chains from a population, for a stage that importance sampling cannot estimate."""

import math
from collections.abc import Iterator

import numpy as np

from powerpost.inference.smc.accuracy import compute_standard_error, sum_replicates
from powerpost.inference.smc.proposal import Population, normalize_weights
from powerpost.inference.smc.stage import Stage
from powerpost.inference.smc.tempering import Sampler
from powerpost.model.arrays import Array, logsumexp

_STATE_COUNTS = (4, 8, 16, 32, 64, 128, 256)
_MAX_LOG_EVIDENCE_EXCESS = 5


def run_chains(
    sampler: Sampler, stage: Stage, population: Population, max_draw_count: int
) -> Iterator[tuple[Population, Array, float]]:
    """Yield ever longer chains' draws, each coordinate's first-to-last correlation, and the effective size.

    Each chain's states are adjacent, so that a replicate holds whole chains.
    """
    chain_count = min(2 ** math.ceil(math.log2(sampler.effort.particle_count)), max_draw_count // 8)
    points, _, log_densities = sampler.move_population(population, stage, chain_count)
    states = [(points, log_densities[None])]
    for state_count in (count for count in _STATE_COUNTS if count * chain_count <= max_draw_count):
        while len(states) <= state_count:
            states.append(sampler.move_particles(*states[-1], (stage,), np.ones(1)))
        points, log_densities = (np.stack(arrays, axis=-1) for arrays in zip(*states[1:], strict=True))
        signs = np.sign(points - np.median(points, axis=(1, 2), keepdims=True))
        effective_size = chain_count / max(signs.mean(axis=2).var(axis=1).max(), 1 / state_count)
        weights = np.full(log_densities.size, 1 / log_densities.size)
        draws = Population(points.reshape(len(points), -1), weights, log_densities.ravel())
        yield draws, (signs[:, :, 0] * signs[:, :, -1]).mean(axis=1), effective_size


def estimate_by_bridge(proposed: Array, sampled: Array) -> tuple[float, float]:
    """Return the log evidence and its standard error by Meng and Wong's bridge sampling.

    The arguments are log(density / proposal) at draws from the proposal, and at draws from the density.
    """
    log_evidence = float(np.median(sampled))
    for _ in range(100):
        numerators, denominators = (
            1 / (1 + np.exp(log_evidence - proposed)),
            1 / (1 + np.exp(sampled - log_evidence)),
        )
        log_evidence += (change := np.log(numerators.mean() / denominators.mean()))
        if not abs(change) > 1e-4:
            break
    errors = [
        compute_standard_error(sum_replicates(each)) / each.sum() for each in (numerators, denominators)
    ]
    # The unbiased importance estimate is rarely far above the truth, so an excess shows chains that lag.
    importance_weights = normalize_weights(np.maximum(proposed, -1e300))
    margin = _MAX_LOG_EVIDENCE_EXCESS * math.sqrt(importance_weights @ importance_weights)
    excess = logsumexp(proposed, 0) - math.log(len(proposed)) - log_evidence - margin
    return log_evidence, float(np.nan_to_num(np.maximum(np.hypot(*errors), excess), nan=np.inf))
