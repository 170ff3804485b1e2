"""The `InferenceBackend` for models with at most two parameters."""

import functools
from collections.abc import Sequence

import numpy as np

from powerpost.errors import create_input_error
from powerpost.inference.protocols import JointDensity, Marginal, Posterior, Statistic, Sweep, WeightedDraws
from powerpost.inference.quadrature.coreset import compress_data
from powerpost.inference.quadrature.marginals import MarginalCache, QuadratureMarginal, integrate_distribution
from powerpost.inference.quadrature.point_estimates import find_modes
from powerpost.inference.quadrature.posteriors import PosteriorBatch
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.model.arrays import OBSERVED, Array, Columns
from powerpost.model.distribution import Distribution
from powerpost.model.model import Model
lazy from powerpost.inference.draws.joint import estimate_joint_density
lazy from powerpost.inference.quadrature.derived import DerivedMarginal
lazy from powerpost.inference.quadrature.draws import DrawCache
lazy from powerpost.inference.quadrature.joint_density import compute_joint_density
lazy from powerpost.inference.quadrature.point_hypothesis import fit_point_hypothesis

MAX_PARAMETERS = 2
_FOLDED_DRAW_COUNT = 160_000


class QuadratureBackend:
    def supports_model(self, model: Model) -> bool:
        return len(model.parameters) <= MAX_PARAMETERS

    def fit_posteriors(self, model: Model, data: Columns, sweep: Sweep) -> Sequence[Posterior]:
        if not model.parameters:
            return fit_point_hypothesis(model, data, sweep)
        powers = sweep.likelihood_powers, sweep.prior_powers
        batch = PosteriorBatch(compress_data(model, data, sweep.sizes, *powers), *powers).verify_accuracy()
        cache = _FitCache(batch)
        return [QuadraturePosterior(cache, column) for column in range(len(batch.powers))]


def create_distribution_marginal(distribution: Distribution) -> Marginal:
    """Return a continuous distribution with constant arguments as a `Marginal` of one step."""
    cache = MarginalCache(
        integrate_distribution(distribution),
        lambda _column, _rows, x: distribution.compute_log_density(x, {}),
    )
    return QuadratureMarginal(cache, 0)


class _FitCache:
    """Results that are computed for all the series of a sweep at once."""

    def __init__(self, batch: PosteriorBatch) -> None:
        self.batch = batch
        self.get_modes = functools.cache(lambda: find_modes(batch))
        self.get_marginal = functools.cache(
            lambda index: MarginalCache(
                batch.get_marginal(index), functools.partial(batch.compute_marginal_log_density, index)
            )
        )
        self.get_derived_marginal = functools.cache(
            lambda key, column: DerivedMarginal(batch.select_column(column), key)
        )
        self.get_mean_log_likelihood = functools.cache(
            lambda: batch.compute_expectation(batch.data.compute_log_likelihood)
        )

    @functools.cached_property
    def draws(self) -> DrawCache:
        return DrawCache(self.batch)


class QuadraturePosterior:
    """One column of a `PosteriorBatch`, whose rows are the steps."""

    def __init__(self, cache: _FitCache, column: int) -> None:
        self._cache, self._column, self._model = cache, column, cache.batch.model
        self.log_evidence = cache.batch.log_evidence[column]
        self.diagnostics = [{"method": "quadrature"}] * len(cache.batch.data)

    @property
    def mode(self) -> Columns:
        return dict(zip(self._model.keys, self._cache.get_modes()[:, self._column], strict=True))

    def get_marginal(self, name: str) -> Marginal:
        if name in self._model.derived:
            return self._cache.get_derived_marginal(name, self._column)
        return QuadratureMarginal(self._cache.get_marginal(self._model.keys.index(name)), self._column)

    def get_draws(self, step: int, count: int) -> Columns:
        return self._model.evaluate_variables(self._cache.draws.get_draws(self._column, step, count))

    def get_weighted_draws(self, step: int, count: int) -> WeightedDraws:
        size = max(2, round(count ** (1 / len(self._model.keys))))
        theta, weights = self._cache.draws.get_weighted_draws(self._column, step, size)
        return WeightedDraws(
            self._model.evaluate_variables([values.ravel() for values in theta]), weights.ravel()
        )

    def get_joint_density(self, names: tuple[str, str], step: int, levels: Sequence[float]) -> JointDensity:
        if density := compute_joint_density(self._cache.draws, self._column, step, names, levels):
            return density
        values, weights = self.get_weighted_draws(step, _FOLDED_DRAW_COUNT)
        first, second = (self.get_marginal(name).support for name in names)
        return estimate_joint_density(values[names[0]], values[names[1]], weights, (first, second), levels)

    def compute_expectation(self, statistic: Statistic) -> Array:
        return self._cache.batch.select_column(self._column).compute_expectation(
            lambda rows, theta: statistic(self._model.evaluate_variables(theta), rows)
        )[0]

    def compute_mean_log_likelihood(self) -> Array:
        return self._cache.get_mean_log_likelihood()[self._column]

    @np.errstate(all="ignore")
    def compute_predictive_density(self, step: int, x: Array) -> Array:
        """Return the evidence with each of `x` [point] as one more observation, over the evidence without it.

        This is slow, but holds where the posterior is too wide, relative to the noise, to average over draws.
        The model must have no covariates.
        """
        posteriors, column = self._cache.batch, self._column
        data, model = posteriors.data, posteriors.model
        typical = model.bind_values(
            posteriors.transform_uniforms(column, step, [0.5] * posteriors.dimensions), {}
        )
        is_possible = (
            np.any([part.is_in_support(x, typical) for part in model.likelihood.components], axis=0)
            | model.support_moves
        )
        columns, weights = data.get_points(np.array([step]), slice(0, int(np.ceil(data.lengths[step]))))
        new_points = x[is_possible, None]
        points = np.hstack([columns[OBSERVED].repeat(len(new_points), 0), new_points])
        weights = np.broadcast_to(np.append(posteriors.powers[column, step] * weights, 1), points.shape)
        extended = PosteriorBatch(
            WeightedDataBatch.from_weights(model, {OBSERVED: points}, weights),
            1.0,
            posteriors.prior_powers[column, step],
            coarse=True,
        )
        log_mass = extended.get_marginal(0).log_mass[0]
        if not (extended.is_accurate()[0] | (log_mass == -np.inf)).all():
            message = f"the predictive at n = {data.sizes[step]:,.10g} cannot be computed accurately"
            raise create_input_error(f"{message}; use a narrower prior, or start from more data", "model")
        density = np.zeros(len(x))
        density[is_possible] = np.exp(log_mass - posteriors.log_evidence[column, step])
        return density
