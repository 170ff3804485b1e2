"""Exact posteriors of hierarchical models: closed forms given the hyperparameters, summed over a grid."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import special, stats

from powerpost.analysis.models import build_model
from powerpost.inference.protocols import Sweep
from powerpost.inference.smc.backend import SmcBackend
from powerpost.model.arrays import OBSERVED
from powerpost.spec.schema import ModelTable


class Reference(NamedTuple):
    mean: float
    sd: float
    cdf: object


def fit_model(likelihood, priors, data, sizes=None, powers=1.0, prior_powers=1.0, derived=None, using=None):
    model = build_model(ModelTable(likelihood=likelihood, prior=priors), None, derived)
    model = model.bind_levels({"g": tuple(map(str, range(12)))}, data)
    sizes, powers, prior_powers = np.broadcast_arrays(
        np.atleast_1d(len(data[OBSERVED]) if sizes is None else sizes).astype(float), powers, prior_powers
    )
    return (using or SmcBackend()).fit_posteriors(
        model, data, Sweep(sizes, powers[None], prior_powers[None])
    )[0]


def assert_accurate(posterior, references, log_evidence, step=0):
    """Assert the tolerances that are documented for up to 12 parameters."""
    assert posterior.log_evidence[step] == pytest.approx(log_evidence, abs=0.2)
    for name, (mean, sd, cdf) in references.items():
        marginal = posterior.get_marginal(name)
        assert (marginal.mean[step], marginal.sd[step]) == pytest.approx((mean, sd), abs=0.05 * sd), name
        ends = marginal.compute_quantiles([0.025, 0.975])[:, step]
        assert list(map(cdf, ends)) == pytest.approx([0.025, 0.975], abs=0.01), name


def create_grid(*priors, size=120, prior_power=1.0):
    """Return hyperparameter values [prior, node] and their log weights, from (scipy prior, low, high)."""
    axes = [np.linspace(np.log(low), np.log(high), size) for _, low, high in priors]
    values = np.exp(np.reshape(np.meshgrid(*axes, indexing="ij"), (len(priors), -1)))
    log_weights = sum(
        prior_power * prior.logpdf(value) + np.log(value * (axis[1] - axis[0]))
        for (prior, _, _), value, axis in zip(priors, values, axes, strict=True)
    )
    return values, log_weights


def summarize_grid(values, weights):
    nodes, indices = np.unique(values, return_inverse=True)
    masses, mean = np.bincount(indices, weights), weights @ values
    cumulative = np.cumsum(masses) - masses / 2
    return Reference(mean, np.sqrt(weights @ (values - mean) ** 2), lambda x: np.interp(x, nodes, cumulative))


def summarize_even_grid(axis, masses):
    """Summarize a smooth density from its `masses` on an evenly spaced `axis`, by sinc interpolation."""
    mean, frequency = masses @ axis, np.pi / (axis[1] - axis[0])
    sd = np.sqrt(masses @ (axis - mean) ** 2)
    return Reference(mean, sd, lambda x: 0.5 + masses @ special.sici(frequency * (x - axis))[0] / np.pi)


def summarize_mixture(components, weights):
    """`components` is a frozen scipy distribution with one set of arguments for each grid node."""
    mean = weights @ components.mean()
    variance = weights @ (components.var() + (components.mean() - mean) ** 2)
    return Reference(mean, np.sqrt(variance), lambda x: weights @ components.cdf(x))


def normalize_log_weights(log_weights):
    return special.softmax(log_weights), special.logsumexp(log_weights)


def integrate_linear_model(design, y, row_powers, noise, prior_covariances, prior_power=1.0):
    """Return the log evidence [node], and the coefficients' means and sds [coefficient, node].

    `noise` is [node, row or 1], and the coefficients' priors are normal with mean 0.
    """
    precisions = row_powers / noise**2
    posterior = np.einsum("nr,ri,rj->nij", precisions, design, design, optimize=True)
    posterior = posterior + prior_power * np.linalg.inv(prior_covariances)
    projection = (precisions * y) @ design
    means = np.linalg.solve(posterior, projection[..., None])[..., 0]
    log_evidence = (
        (row_powers * stats.norm.logpdf(y, 0, noise)).sum(axis=1)
        + (projection * means).sum(axis=1) / 2
        - np.linalg.slogdet(posterior / (2 * np.pi))[1] / 2
        - prior_power * np.linalg.slogdet(2 * np.pi * prior_covariances)[1] / 2
    )
    return log_evidence, means.T, np.sqrt(np.linalg.inv(posterior).diagonal(axis1=1, axis2=2)).T
