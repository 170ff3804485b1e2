"""Power posteriors for many data sets and powers at once. Two parameters nest the integrator in itself."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from powerpost.inference.quadrature.config import COARSE_CONFIGS, DEFAULT_CONFIGS, QuadratureConfig
from powerpost.inference.quadrature.density import DensityBatch
from powerpost.inference.quadrature.features import is_piecewise_constant, needs_global_search
from powerpost.inference.quadrature.initial_mesh import RequiredEdges
from powerpost.inference.quadrature.mesh import Mesh, build_mesh, concatenate_groups
from powerpost.inference.quadrature.mode_candidates import find_jumps, find_mode_candidates
from powerpost.inference.quadrature.mode_search import LogDensity
from powerpost.inference.quadrature.verification import verify_accuracy
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.inference.threads import map_in_threads
from powerpost.model.arrays import Array, split_range
lazy from powerpost.inference.quadrature.global_search import search_modes

type Statistic = Callable[[Array, list[Array]], Array]  # rows [P], θ (each [Q, P]) -> [Q, P]


_MAX_SEARCHED_PEAK_EXCESS = 10.0
_CHEAP_BATCH_FACTOR = 5


def _stack_mass_and_error(mesh: Mesh, *_: Array) -> Array:
    return np.concatenate([mesh.log_mass, mesh.error])


class PosteriorBatch:
    """π(θ)^prior_power · f(x | θ)^power for each column and row. The powers broadcast to [column, row].

    A `coarse` batch only locates the mass: it has no moments and a looser tolerance. `configs`, one for each
    level of nesting, replace the defaults.
    """

    def __init__(
        self,
        data: WeightedDataBatch,
        powers: Array,
        prior_powers: Array = 1.0,
        *,
        coarse: bool = False,
        moments: bool = True,
        configs: tuple[QuadratureConfig, ...] = (),
    ) -> None:
        self.model = data.model
        shape = np.broadcast_shapes(np.shape(powers), np.shape(prior_powers), (1, len(data)))
        self.powers: Array = np.broadcast_to(powers, shape)
        self.prior_powers: Array = np.broadcast_to(prior_powers, shape)
        if data.hints is None and needs_global_search(self.model):
            data = replace(data, hints=search_modes(data, self.powers, self.prior_powers))
        self.data = data
        self.dimensions = len(self.model.parameters)
        defaults = (COARSE_CONFIGS if coarse else DEFAULT_CONFIGS)[self.dimensions]
        configs, self._max_error = configs or defaults, defaults[0].max_error
        self._config, self._inner_config, self.is_coarse = configs[0], configs[-1], coarse
        self._moments = 2 if moments and not coarse else 0
        strength = (self.powers + self.prior_powers).sum(axis=1)
        self.search_columns = tuple(dict.fromkeys([int(strength.argmin()), int(strength.argmax())]))
        self._marginals: dict[int, DensityBatch] = {}
        self._compute_log_weights: Statistic | None = None

    def create_retry(
        self, data: WeightedDataBatch | None = None, configs: tuple[QuadratureConfig, ...] = ()
    ) -> PosteriorBatch:
        """Return the same posteriors, not yet integrated, with other `data` or `configs`."""
        batch = copy.copy(self)
        batch._marginals = {}
        if data is not None:
            batch.data = data if data.hints is not None else replace(data, hints=self.data.hints)
        if configs:
            batch._config, batch._inner_config = configs[0], configs[-1]
        return batch

    def create_weighted(self, compute_log_weights: Statistic, column_count: int) -> PosteriorBatch:
        """Return column 0 times each of the weights, whose logs are [column, point, row]."""
        batch = self.create_retry()
        batch.powers, batch.prior_powers = (
            each[[0] * column_count] for each in (self.powers, self.prior_powers)
        )
        batch.search_columns, batch._moments = tuple(range(min(column_count, 4))), 0
        batch._compute_log_weights = compute_log_weights
        return batch

    @property
    def integrated_indices(self) -> list[int]:
        return list(self._marginals)

    def get_marginal(self, index: int) -> DensityBatch:
        if index not in self._marginals:
            self.integrate_marginals([index])
        return self._marginals[index]

    def integrate_marginals(self, indices: Iterable[int]) -> None:
        """Integrate those of the marginals in `indices` that are missing, in parallel."""
        missing = [index for index in indices if index not in self._marginals]
        columns, count = self.powers.shape
        # Nested integrals over a few points are dominated by the overhead of each batch.
        is_cheap = self.dimensions == 2 and self.data.has_short_rows
        size = self._config.batch_size * (_CHEAP_BATCH_FACTOR if is_cheap else 1)
        batches = np.array_split(np.arange(count), min(count, -(-count * columns // size)))
        tasks = list(itertools.product(missing, batches))
        parts = map_in_threads(lambda task: self._integrate_batch(*task), tasks, "Integrating posteriors")
        for index, own_parts in zip(
            missing, itertools.batched(parts, len(batches), strict=True), strict=True
        ):
            self._marginals[index] = DensityBatch.concatenate_rows(own_parts)

    def select_column(self, column: int) -> PosteriorBatch:
        """Return the posteriors of one column, with the marginals that are already integrated."""
        batch = copy.copy(self)
        batch.powers, batch.prior_powers = self.powers[[column]], self.prior_powers[[column]]
        batch.search_columns = (0,)
        batch._marginals = {
            index: density.select_column(column) for index, density in self._marginals.items()
        }
        return batch

    def compute_marginal_log_density(self, index: int, column: int, rows: Array, theta: Array) -> Array:
        """Return the normalized log density of parameter `index` at `theta` [point] in `rows` [point]."""
        log_kernel = self.compute_marginal_log_kernel(index, rows, theta)[column]
        return log_kernel - self.get_marginal(index).log_mass[column, rows]

    def compute_marginal_log_kernel(self, index: int, rows: Array, theta: Array) -> Array:
        """Return the unnormalized log marginal as [column, point], at `theta` [point] in `rows` [point]."""
        if self.dimensions == 1:
            return self.compute_log_kernel(rows, [theta[None]])[:, 0]
        return self._reduce_conditionals(index, rows, theta[None], _stack_mass_and_error)[
            : len(self.powers), 0
        ]

    @property
    def log_evidence(self) -> Array:
        # The prior integrates to exactly 1.
        is_prior = ((self.powers == 0) | (self.data.sizes == 0)) & (self.prior_powers == 1)
        return np.where(is_prior, 0.0, self.get_marginal(0).log_mass)

    def is_accurate(self, index: int = 0) -> Array:
        density = self.get_marginal(index)
        return (density.error <= self._max_error) & np.isfinite(density.log_mass)

    def verify_accuracy(self, indices: Iterable[int] | None = None) -> PosteriorBatch:
        """Return these posteriors, refitted if necessary. Raise if a marginal in `indices` is inaccurate."""
        return verify_accuracy(self, list(range(self.dimensions) if indices is None else indices))

    def compute_log_kernel(self, rows: Array, theta: list[Array], *, is_step: bool = False) -> Array:
        """Return the unnormalized log density as [column, point, row], at `theta` (each [point, row])."""
        log_kernel = self.data.compute_log_kernel(
            self.powers, self.prior_powers, rows, theta, is_step=is_step
        )
        if self._compute_log_weights is None:
            return log_kernel
        return log_kernel + self._compute_log_weights(rows, theta)

    def _build_mesh(
        self, index: int, rows: Array, given: Array = None, marginal: LogDensity | None = None
    ) -> Mesh:
        """Integrate over parameter `index`: its `marginal`, or the kernel with the other at `given` [row]."""

        def compute_log_kernel(batch: Array, theta: Array, *, is_step: bool = False) -> Array:
            point = [theta] if given is None else [theta, given[None, batch]][:: 1 - 2 * index]
            return self.compute_log_kernel(rows[batch], point, is_step=is_step)

        known = {} if given is None else {self.model.keys[1 - index]: given}
        config = self._inner_config if known else self._config
        is_step = marginal is None and is_piecewise_constant(self.model, self.model.keys[index])
        parameter, required = self.model.parameters[index], None
        candidates = find_mode_candidates(self.data, rows, parameter, known, config.candidate_count)
        if self.data.hints and index in self.data.hints:
            hints = self.data.hints[index].select_rows(rows)
            candidates = np.concatenate([candidates, hints.knots])
            edge, edge_rows = np.nonzero(~np.isnan(hints.edges))
            jump_rows, jumps = find_jumps(self.data, rows, parameter, known, hints.window)
            required = RequiredEdges(
                np.append(edge_rows, jump_rows),
                np.append(hints.edges[edge, edge_rows], jumps),
                np.arange(len(edge) + len(jumps)) >= len(edge),
            )
            config = replace(
                config, max_panels=config.max_panels * (1 if known else 10) + 8 * len(hints.knots)
            )
        if self.dimensions == 2 and self.data.hints and (not known or index in self.data.hints):
            # Far from the searched modes, inner integrals are noisy, and their spikes are not peaks.
            config = replace(config, max_peak_excess=_MAX_SEARCHED_PEAK_EXCESS)
        return build_mesh(
            marginal or compute_log_kernel,
            parameter.transform,
            candidates,
            config,
            0 if known else self._moments,
            self.search_columns,
            has_cliffs=self.model.has_cliffs,
            required=required,
            node_function=functools.partial(compute_log_kernel, is_step=True) if is_step else None,
        )

    def _integrate_batch(self, index: int, rows: Array) -> DensityBatch:
        parameter, config = self.model.parameters[index], self._config
        inner: list[list[Array]] = []

        def compute_log_marginal(batch: Array, theta: Array) -> Array:
            mass_and_error = self._reduce_conditionals(index, rows[batch], theta, _stack_mass_and_error)
            # At a funnel's tip the marginal is infinite but may be integrable, so evaluate beside it.
            point, position = np.nonzero((mass_and_error[len(self.powers) :] == np.inf).any(axis=0))
            if len(point):
                shifted = theta[None, point, position] * (1 + 1e-13) + 1e-20 * (theta[point, position] == 0)
                mass_and_error[:, point, position] = self._reduce_conditionals(
                    index, rows[batch[position]], shifted, _stack_mass_and_error
                )[:, 0]
            inner.append(
                [np.tile(batch, len(theta)), theta.ravel(), *mass_and_error.reshape(2, -1, theta.size)]
            )
            return mass_and_error[: len(self.powers)]

        mesh = self._build_mesh(index, rows, marginal=compute_log_marginal if self.dimensions == 2 else None)
        density = DensityBatch.from_mesh(mesh, parameter.transform, config)
        return density.propagate_inner_error(*concatenate_groups(inner)) if inner else density

    def _reduce_conditionals(
        self, index: int, rows: Array, theta: Array, reduce: Callable[[Mesh, Array, Array], Array]
    ) -> Array:
        """Reduce the conditional mesh at each `theta` [point, row] to [column, point, row]."""
        flat_rows, given = rows.repeat(len(theta)), theta.T.ravel()
        size = max(200, self._inner_config.batch_size // len(self.powers))
        batches = [(flat_rows[span], given[span]) for span in split_range(len(given), size)]
        results = [reduce(self._build_mesh(1 - index, *batch), *batch) for batch in batches]
        return np.concatenate(results, axis=1).reshape(-1, len(rows), len(theta)).mT

    def compute_expectation(self, statistic: Statistic) -> Array:
        """Return the posterior mean of `statistic` as [column, row], with NaN where it does not exist."""
        if self.dimensions == 1:
            return self.get_marginal(0).compute_expectation(lambda rows, theta: statistic(rows, [theta]))

        def compute_conditional_mean(mesh: Mesh, rows: Array, given: Array) -> Array:
            density = DensityBatch.from_mesh(mesh, self.model.parameters[1].transform, self._inner_config)
            return density.compute_expectation(
                lambda batch, theta: statistic(rows[batch], [given[None, batch], theta])
            )

        return self.get_marginal(0).compute_expectation(
            lambda rows, theta: self._reduce_conditionals(0, rows, theta, compute_conditional_mean)
        )

    def compute_conditional_quantiles(
        self, columns: Array, rows: Array, first: Array, levels: Array
    ) -> Array:
        """Return the second parameter's quantiles, given the `first`. `levels` may have leading axes."""
        columns, rows, first = np.broadcast_arrays(columns, rows, first)
        transform = self.model.parameters[1].transform
        density = DensityBatch.from_mesh(
            self._build_mesh(1, rows.ravel(), first.ravel()), transform, self._inner_config
        )
        return density.invert_cdf(levels, columns, np.arange(first.size).reshape(first.shape))

    def transform_uniforms(self, columns: Array, rows: Array, levels: Array) -> list[Array]:
        """Map uniform `levels`, an array per parameter, to θ by Rosenblatt's transform.

        Fixed levels give points that move continuously with the posterior.
        """
        first = self.get_marginal(0).invert_cdf(levels[0], columns, rows)
        if self.dimensions == 1:
            return [first]
        return [first, self.compute_conditional_quantiles(columns, rows, first, levels[1])]
