"""Quasi-random points that every stage shares, so that neighboring stages have correlated errors."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
lazy import scipy.special

from powerpost.inference.smc.mixture import compute_radial_scales, invert_component_cdf
from powerpost.inference.smc.target import Target
from powerpost.model.arrays import Array

REPLICATE_COUNT = 16  # consecutive, independently randomized blocks, whose scatter measures the error
_MAX_LATTICE_DIMENSION = 12
_CANDIDATE_COUNT = 32
_MAX_SCALAR_LOOP_SIZE = 200_000  # below this, a Python loop is cheaper than importing SciPy


class BasePoints(NamedTuple):
    selectors: Array  # [point]: uniform, to choose a mixture component
    core: Array  # [core coordinate, point]: draws from a standardized component
    scores: Array  # [leaf, point]
    normals: Array  # [variate, draw]: for the latent parameters, with two draws for each point


def _search_lattice_generator(dimension: int, size: int, rng: np.random.Generator) -> Array:
    """Choose a rank-1 lattice's generating vector one component at a time, by its worst-case error."""
    indices, products = np.arange(size), np.ones(size)
    kernel = 1 + 3 * ((indices / size) ** 2 - indices / size + 1 / 6)
    generator = []
    for _ in range(dimension):
        candidates = 2 * rng.integers(size // 2, size=_CANDIDATE_COUNT) + 1
        factors = kernel[np.outer(candidates, indices) & (size - 1)]
        best = np.argmin(factors @ products)
        products *= factors[best]
        generator.append(candidates[best])
    return np.array(generator)


def generate_uniforms(dimension: int, count: int, seed: int) -> Array:
    """Return [dimension, count] points, where `count` is a power of two.

    Each replicate is a randomly shifted lattice in the first dimensions, and a Latin hypercube in the others.
    A Sobol sequence of this length measured worse than random points in 50 dimensions.
    """
    rng, size = np.random.default_rng(seed), count // REPLICATE_COUNT
    generator = _search_lattice_generator(min(dimension, _MAX_LATTICE_DIMENSION), size, rng)
    cells = np.tile(np.arange(size), (dimension, REPLICATE_COUNT, 1))
    cells[: len(generator)] *= generator[:, None, None]
    cells[len(generator) :] = rng.permuted(cells[len(generator) :], axis=-1)
    points = (cells / size + rng.random((dimension, REPLICATE_COUNT, 1))) % 1
    return np.clip(points, 1e-12, 1 - 1e-12).reshape(dimension, count)


def compute_normal_scores(uniforms: Array) -> Array:
    if uniforms.size > _MAX_SCALAR_LOOP_SIZE:
        return scipy.special.ndtri(uniforms)
    return np.vectorize(NormalDist().inv_cdf, otypes=[float])(uniforms)


def pair_antithetic(normals: Array) -> Array:
    """Follow each column of `normals` with its negation."""
    return np.stack([normals, -normals], axis=-1).reshape(len(normals), 2 * normals.shape[1])


def generate_base_points(target: Target, draw_count: int, seed: int) -> BasePoints:
    core_count, point_dimension = len(target.core), len(target.parameters)
    has_radius = core_count > 1  # one coordinate is inverted directly, which keeps it evenly spread
    dimension = 1 + has_radius + point_dimension + target.likelihood.normal_count
    uniforms = generate_uniforms(dimension, draw_count // 2, seed)
    selectors, normals = uniforms[0], compute_normal_scores(uniforms[1 + has_radius :])
    if has_radius:
        normals[:core_count] *= compute_radial_scales(uniforms[1], core_count)
    else:
        normals[:core_count] = invert_component_cdf(uniforms[1 : 1 + core_count])
    points, latent_normals = np.split(normals, [point_dimension])
    if not len(latent_normals):
        selectors, points = np.repeat(selectors, 2), pair_antithetic(points)
    latent_normals = pair_antithetic(latent_normals.astype(np.float32))  # the largest array that is cached
    return BasePoints(selectors, points[:core_count].copy(), points[core_count:].copy(), latent_normals)
