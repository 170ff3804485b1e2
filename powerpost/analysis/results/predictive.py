"""What each series predicts about new data, grouped by the panel that shows it."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from powerpost.analysis.analysis import Analysis
from powerpost.analysis.fits import SeriesFit
from powerpost.analysis.results.covariate_slices import RegressionOptions
from powerpost.analysis.results.regression import Regression, select_key_steps
from powerpost.errors import create_input_error
from powerpost.model.arrays import Array
from powerpost.stats.predictive.density import compute_predictive_density
from powerpost.stats.predictive.draws import bind_draws
from powerpost.stats.predictive.replicates import sample_replicates

_SAMPLE_SHAPE = (32, 256)  # rows and draws of the sample that sets the axis limits


class PredictiveDistribution:
    """The fits of one data set, for models without covariates."""

    def __init__(self, fits: Sequence[SeriesFit]) -> None:
        self.fits, self._last_step = fits, len(fits[0].sizes) - 1
        models = [fit.get_problem(-1).model for fit in fits]
        self.is_discrete = models[0].likelihood.discrete
        self.has_fixed_support = not any(model.support_moves for model in models)
        if any(model.likelihood.discrete != self.is_discrete for model in models):
            raise create_input_error(
                "discrete and continuous likelihoods cannot share an axis; use only one of the two", "curve"
            )

    @functools.cached_property
    def samples(self) -> list[Array]:
        """New observations [observation] for each fit, at each step that the axis must suit."""
        row_count, draw_count = _SAMPLE_SHAPE
        samples = []
        for fit, step in itertools.product(self.fits, select_key_steps(self.fits[0])):
            draws = fit.posterior.get_draws(step, draw_count)
            chunks = sample_replicates(fit.get_problem(step).model, draws, draw_count, {}, row_count)
            samples.append(np.hstack(list(chunks)).ravel())
        return samples

    @functools.cached_property
    def support(self) -> tuple[float, float]:
        """The union of the likelihoods' supports at the last step."""
        bounds = []
        for fit in self.fits:
            model, draws = fit.get_problem(-1).model, fit.posterior.get_draws(self._last_step, 64)
            bounds.append(model.likelihood.get_support(bind_draws(model, draws, {})))
        return min(float(np.min(low)) for low, _ in bounds), max(float(np.max(high)) for _, high in bounds)

    def compute_densities(self, step: int, x: Array, cell_width: int) -> Array:
        """Return the densities at `x` [point] as [fit, point], averaged over `cell_width` counts."""
        return np.array(
            [
                compute_predictive_density(fit.get_problem(step).model, fit.posterior, step, x, cell_width)
                for fit in self.fits
            ]
        )

    @np.errstate(all="ignore")
    def compute_true_density(self, step: int, x: Array, cell_width: int) -> Array | None:
        """Return the true process's density at `x` [point], or None if it is unknown or not comparable."""
        process = self.fits[0].get_problem(step).data.process
        if process is None or process.covariates or process.distribution.discrete != self.is_discrete:
            return None
        return process.distribution.compute_cell_density(x, {}, cell_width)


class PredictiveResult:
    def __init__(self, analysis: Analysis) -> None:
        options = analysis.spec
        assert isinstance(options, RegressionOptions)
        groups: dict[object, list[SeriesFit]] = {}
        for fit in analysis.fits:
            problem = fit.get_problem(-1)
            overlays_groups = problem.model.covariates and problem.data.group is not None
            key = (
                (id(fit.series.variant.data), *problem.model.covariates) if overlays_groups else problem.data
            )
            groups.setdefault(key, []).append(fit)
        self.predictions = [
            Regression(options, fits)
            if fits[0].get_problem(-1).model.covariates
            else PredictiveDistribution(fits)
            for fits in groups.values()
        ]
        if not any(isinstance(prediction, Regression) for prediction in self.predictions):
            for option in sorted(options.model_fields_set & {"along", "at", "lines"}):
                raise create_input_error(
                    "the likelihood has no covariates, so it has no line; remove this", option
                )
