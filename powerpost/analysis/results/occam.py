"""Bishop's widths of a one-parameter model's prior and posterior."""

import functools
from typing import NamedTuple

import numpy as np

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.results.evidence import decompose_evidence
from powerpost.inference.protocols import Marginal
from powerpost.inference.quadrature.backend import create_distribution_marginal
from powerpost.model.arrays import Array


class Box(NamedTuple):
    """A box of area one, as tall as a density is at the posterior's mode. Arrays are [step]."""

    left: Array
    right: Array
    width: Array  # which may overflow, unlike the ends


class OccamWidths(NamedTuple):
    priors: list[Marginal]  # for each step, a marginal of one step
    posterior: Marginal
    mode: Array  # [step]
    prior_box: Box
    posterior_box: Box


@np.errstate(over="ignore")
def compute_widths(analysis: Analysis) -> list[OccamWidths]:
    """Return the widths of each series."""
    create_prior, widths = functools.cache(create_distribution_marginal), []
    for fit in analysis.fits:
        terms, (key,) = decompose_evidence(fit), fit.series.problem.model.keys
        priors = [create_prior(problem.model.parameters[0].prior) for problem in fit.problems]
        assert fit.posterior.mode is not None
        mode, supports = fit.posterior.mode[key], np.array([prior.support for prior in priors]).T
        medians = np.concatenate([prior.median for prior in priors])
        prior_box = _center_box(medians, np.exp(terms.log_prior_width), supports)
        posterior_box = _center_box(mode, np.exp(terms.log_prior_width + terms.penalty), supports)
        widths.append(OccamWidths(priors, fit.posterior.get_marginal(key), mode, prior_box, posterior_box))
    return widths


def _center_box(center: Array, width: Array, supports: Array) -> Box:
    """Center a box of `width` [step] on `center` [step], shifted to lie within `supports` [2, step]."""
    finite_width = np.minimum(width, 1e100)
    left: Array = np.minimum(center - finite_width / 2, supports[1] - finite_width)
    left = np.maximum(left, supports[0])
    return Box(left, left + finite_width, width)
