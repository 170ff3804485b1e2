"""Data as weighted points, as few as give the same likelihood, for many sizes or replicates at once."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from powerpost.inference.quadrature.hints import ModeHints
from powerpost.inference.quadrature.sorted_sums import AbsoluteDeviationTree, SparseMixture
from powerpost.model.arrays import OBSERVED, Array, Columns, multiply_log, split_range
from powerpost.model.expression import collect_names, is_affine
from powerpost.model.model import Model
from powerpost.model.prefix_sums import PrefixSums

_TERM_BATCH_SIZE = 200_000  # smaller batches make threads wait for the interpreter lock
_WINDOW_PENALTY = 100.0  # nats per observation
_SHORT_AXIS_LENGTH = 12
_MAX_DISTINCT_VALUES = 2048


@dataclass(frozen=True)
class WeightedDataBatch:
    """Row r is the first `lengths[r]` points of `columns[…][sample[r]]`."""

    model: Model
    columns: Columns  # each [sample, point]
    sample: Array
    sizes: Array  # the number of observations that each row represents
    lengths: Array
    weights: Array = None  # [sample, point]; without them each point counts once
    sorted_sum: AbsoluteDeviationTree | SparseMixture | None = None
    hints: dict[int, ModeHints] | None = None  # by parameter index; None without a global search
    exact: WeightedDataBatch | None = None  # the data that this is a coreset of

    @classmethod
    def from_prefixes(cls, model: Model, data: Columns, sizes: Array) -> WeightedDataBatch:
        """Create a row per sample and size, sizes fastest. Columns are [point] or [sample, point]."""
        columns = {key: np.atleast_2d(data[key]) for key in (OBSERVED, *model.covariates)}
        samples = np.arange(len(columns[OBSERVED]))
        lengths = np.tile(sizes, len(samples))
        return cls(model, columns, samples.repeat(len(sizes)), lengths, lengths)

    @classmethod
    def from_weights(cls, model: Model, columns: Columns, weights: Array) -> WeightedDataBatch:
        """Create a row for each row of `weights` [row, point], to whose shape the columns broadcast."""
        rows, points = weights.size // weights.shape[-1], weights.shape[-1]
        flat = {
            key: np.broadcast_to(part, weights.shape).reshape(rows, points) for key, part in columns.items()
        }
        weights = weights.reshape(rows, points)
        return cls(model, flat, np.arange(rows), weights.sum(axis=1), np.full(rows, points), weights)

    @classmethod
    @np.errstate(all="ignore")
    def from_data(cls, model: Model, data: Columns, sizes: Array, weights: Array = None) -> WeightedDataBatch:
        """Create the rows of `from_prefixes`, reduced to sufficient statistics or counts where possible."""
        raw = cls.from_prefixes(model, data, sizes)
        x = raw.columns[OBSERVED]
        if weights is not None:
            raw = replace(raw, sizes=PrefixSums(sizes).compute_sum(weights), weights=weights[None])
        if x.shape[1] <= 4:
            return raw
        prefixes = PrefixSums(sizes, weights)
        if points := _compute_sufficient_points(model, raw.columns, prefixes):
            shape = points[OBSERVED].shape
            point_weight = prefixes.compute_sum(np.ones(x.shape[1]))[:, None] / shape[-1]
            return cls.from_weights(model, points, np.broadcast_to(point_weight, shape))
        if weights is None and (mixture := SparseMixture.from_model(model, raw.columns, sizes)):
            return replace(raw, sorted_sum=mixture)
        if not model.covariates and len(distinct := np.unique(x)) <= min(
            x.shape[1] / 2, _MAX_DISTINCT_VALUES
        ):
            counts = prefixes.count_labels(np.searchsorted(distinct, x), len(distinct))
            return cls.from_weights(model, {OBSERVED: distinct}, counts)
        part = model.likelihood.single_component
        if part and part.family.kinked and not model.covariates and len(x) == 1 and weights is None:
            return replace(raw, sorted_sum=AbsoluteDeviationTree(x[0], sizes, part))
        return raw

    def __len__(self) -> int:
        return len(self.lengths)

    def select_rows(self, rows: Array) -> WeightedDataBatch:
        return replace(
            self,
            sample=self.sample[rows],
            sizes=self.sizes[rows],
            lengths=self.lengths[rows],
            hints=self.hints and {index: hints.select_rows(rows) for index, hints in self.hints.items()},
            exact=self.exact and self.exact.select_rows(rows),
        )

    def compute_totals(self) -> Array:
        """Return each row's weighted sum of observations."""
        columns, weights = self.get_points(np.arange(len(self)), slice(0, self.columns[OBSERVED].shape[1]))
        return np.vecdot(columns[OBSERVED], weights)

    def get_points(self, rows: Array, span: slice) -> tuple[Columns, Array]:
        """Return the columns and weights in `span`, each [row, point]."""
        weights = (self.lengths[rows, None] - np.arange(span.start, span.stop)).clip(0.0, 1.0)
        if self.weights is not None:
            weights = weights * self.weights[self.sample[rows], span]
        return {key: column[self.sample[rows], span] for key, column in self.columns.items()}, weights

    @np.errstate(all="ignore")
    def compute_log_kernel(
        self, powers: Array, prior_powers: Array, rows: Array, theta: list[Array], *, is_step: bool = False
    ) -> Array:
        """Return the unnormalized log posterior as [column, point, row], for powers [column, row]."""
        compute = self._compute_step_log_likelihood if is_step else self.compute_log_likelihood
        log_prior = multiply_log(prior_powers.take(rows, 1)[:, None], self.model.compute_log_prior(theta))
        return multiply_log(powers.take(rows, 1)[:, None], compute(rows, theta)) + log_prior

    def _compute_step_log_likelihood(self, rows: Array, theta: list[Array]) -> Array:
        """Evaluate panels' nodes [node, panel] of a step function, only at the ends where those agree."""
        ends = self.compute_log_likelihood(rows, [values[[0, -1]] for values in theta])
        total = ends[:1].repeat(max(map(len, theta)), axis=0)
        if (has_jump := ends[0] != ends[1]).any():
            total[:, has_jump] = self.compute_log_likelihood(
                rows[has_jump], [values[:, has_jump] for values in theta]
            )
        return total

    @np.errstate(all="ignore")
    def compute_log_likelihood(self, rows: Array, theta: Array) -> Array:
        """Return [point, row], to which shape each entry of `theta` broadcasts."""
        theta = [np.atleast_2d(value) for value in theta]
        theta = [value if value.shape[1] == len(rows) else value.repeat(len(rows), 1) for value in theta]
        total = np.zeros((max(map(len, theta), default=1), len(rows)))
        if self.sorted_sum:
            values = self.model.bind_values(theta, {})
            return np.fmax(
                self.sorted_sum.compute_log_likelihood(self.sizes[rows], values, total.shape), -np.inf
            )
        for batch, columns, weights in self._iterate_points(rows, max(_TERM_BATCH_SIZE // len(total), 256)):
            total[:, batch] += self._sum_terms([value[:, batch] for value in theta], columns, weights)
        for index, hints in self.hints.items() if self.exact and self.hints else ():
            # A coreset has spurious peaks at its heavy points, where the exact search found no mass.
            low, high = hints.window[:, rows]
            is_outside = ((theta[index] < low) | (theta[index] > high)) & (self.sample[rows] > 0)
            total -= is_outside * (_WINDOW_PENALTY * self.sizes[rows])
        return np.fmax(total, -np.inf, out=total)

    @functools.cached_property
    def has_short_rows(self) -> bool:
        return bool(0 < self.lengths.max(initial=0) <= _SHORT_AXIS_LENGTH)

    @functools.cached_property
    def _transposed_points(self) -> tuple[Columns, Array]:
        """All the columns and weights, as contiguous [point, row] arrays."""
        columns, weights = self.get_points(np.arange(len(self)), slice(0, int(np.ceil(self.lengths.max()))))
        return {key: column.T.copy() for key, column in columns.items()}, weights.T.copy()

    def _iterate_points(self, rows: Array, budget: int) -> Iterator[tuple[slice, Columns, Array]]:
        """Yield a slice of `rows`, with about `budget` of its points and their weights as [row, point]."""
        if self.has_short_rows:
            columns, weights = self._transposed_points
            for batch in split_range(len(rows), budget // len(weights)):
                points = {key: column.take(rows[batch], 1).T for key, column in columns.items()}
                yield batch, points, weights.take(rows[batch], 1).T
            return
        lengths, start = np.ceil(self.lengths[rows]).astype(int), 0
        while start < len(rows):
            max_lengths = np.maximum.accumulate(lengths[start : start + budget // max(lengths[start], 1) + 1])
            count = max(1, int(np.count_nonzero(max_lengths * np.arange(1, len(max_lengths) + 1) <= budget)))
            batch, length = slice(start, start + count), max_lengths[count - 1]
            # A repeated row is read once, and broadcasts.
            selected = rows[start : start + 1] if (rows[batch] == rows[start]).all() else rows[batch]
            for span in split_range(length, budget):
                yield batch, *self.get_points(selected, span)
            start += count

    def _sum_terms(self, theta: list[Array], columns: Columns, weights: Array) -> Array:
        # NumPy is fast only along a long last axis, so a short axis of points goes first.
        if weights.shape[1] <= _SHORT_AXIS_LENGTH:
            terms = self.model.compute_log_likelihood(
                theta, {key: np.ascontiguousarray(part.T)[:, None] for key, part in columns.items()}
            )
            weights, subscripts = np.ascontiguousarray(weights.T)[:, None], "mqp,mqp->qp"
        else:
            terms = self.model.compute_log_likelihood([value[..., None] for value in theta], columns)
            weights, subscripts = weights[None], "qpm,qpm->qp"
        total = np.einsum(subscripts, terms, weights)
        if np.isnan(total).any():  # a point of zero weight must not contribute its −inf
            total = np.einsum(subscripts, np.where(weights == 0, 0, terms), weights)
        return total


def _compute_sufficient_points(model: Model, columns: Columns, prefixes: PrefixSums) -> Columns | None:
    part = model.likelihood.single_component
    if part is None:
        return None
    if part.family.quadratic:
        loc, scale = part.arguments
        if is_affine(loc, model.covariates) and collect_names(scale).keys().isdisjoint(model.covariates):
            return dict(zip(columns, prefixes.compute_sigma_points(list(columns.values())), strict=True))
    points = None if model.covariates else part.family.compute_equivalent_points(columns[OBSERVED], prefixes)
    return None if points is None else {OBSERVED: points}
