"""The posterior probabilities that annotations quote."""

import numpy as np

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.results.priors import Priors
from powerpost.model.arrays import Array

type Position = float | tuple[float, float]


def get_field_names(position: Position) -> tuple[str, ...]:
    return ("inside",) if isinstance(position, tuple) else ("below", "above", "bayes_factor")


def compute_field(analysis: Analysis, fit: SeriesFit, variable: str, position: Position, field: str) -> Array:
    """Return `field` for a line or region at `position`, as [step]. NaN if `fit` lacks the variable."""
    if not fit.has_variable(variable):
        return np.full(len(fit.sizes), np.nan)
    if field == "bayes_factor" and not isinstance(position, tuple):
        return analysis.get_result(Priors).compute_bayes_factor(fit, variable, position)
    ends = np.reshape(position, (-1, 1))
    cdf = fit.posterior.get_marginal(variable).compute_cdf(np.where(np.isinf(ends), 0, ends))
    cdf = np.where(np.isinf(ends), ends > 0, cdf)
    return {"inside": cdf[-1] - cdf[0], "below": cdf[0], "above": 1 - cdf[0]}[field].clip(0, 1)
