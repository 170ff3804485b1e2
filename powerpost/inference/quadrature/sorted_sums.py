"""Exact log likelihoods of sorted observations, which cost less than a sum over all of them."""

import numpy as np

from powerpost.model.arrays import LOG_2PI, OBSERVED, Array, Columns, clipped_exp, multiply_log
from powerpost.model.distribution import Component
from powerpost.model.expression import collect_names, evaluate_expression
from powerpost.model.model import Model
from powerpost.model.prefix_sums import PrefixSums

_LOG_CUTOFF = 21.0  # a term of the component this far below the background's changes the sum by under 1e-9
_TERM_BATCH_SIZE = 15_000


class SparseMixture:
    """A normal component over a fixed background, summed only over the observations near that component."""

    def __init__(self, x: Array, sizes: Array, peak: Component, background: Component) -> None:
        self._peak, self._background = peak, background
        log_background = background.compute_log_density(x, {})
        self._sizes = np.unique(sizes)
        self._background_sums = PrefixSums(self._sizes).compute_sum(log_background)
        self._order = np.argsort(x)
        self._x, self._log_background = x[self._order], log_background[self._order]
        self.min_log_background = log_background.min()

    @classmethod
    def from_model(cls, model: Model, data: Columns, sizes: Array) -> SparseMixture | None:
        """Return the accelerator for `data` [1, point], or None if the model does not have this form."""
        components = model.likelihood.components
        if len(components) != 2 or model.covariates or len(data[OBSERVED]) != 1:
            return None
        for peak, background in (components, components[::-1]):
            if peak.family.quadratic and not any(map(collect_names, background.arguments)):
                mixture = cls(data[OBSERVED][0], sizes, peak, background)
                return mixture if np.isfinite(mixture.min_log_background) else None
        return None

    def compute_log_likelihood(self, sizes: Array, values: Columns, shape: tuple[int, ...]) -> Array:
        """Return `shape` [point, row], to which `values` broadcast. `sizes` [row] are the constructor's."""
        loc, scale = self._peak.evaluate_arguments(values)
        weight, background_weight = (
            evaluate_expression(each.weight, values) for each in (self._peak, self._background)
        )
        log_background_weight = np.log(np.maximum(background_weight, 1e-300))
        offset = np.log(weight) - log_background_weight - np.log(scale) - LOG_2PI / 2
        radius = scale * np.sqrt(2 * np.maximum(offset - self.min_log_background + _LOG_CUTOFF, 0))
        loc, scale, offset, radius, flat_sizes = (
            np.broadcast_to(part, shape).ravel() for part in (loc, scale, offset, radius, sizes)
        )
        starts = np.searchsorted(self._x, loc - radius)
        counts = np.searchsorted(self._x, loc + radius, "right") - starts

        excess, nonempty = np.where(np.isnan(loc + radius), np.nan, 0.0), np.flatnonzero(counts > 0)
        boundaries = np.flatnonzero(np.diff(counts[nonempty].cumsum() // _TERM_BATCH_SIZE)) + 1
        for batch in np.split(nonempty, boundaries) if len(nonempty) else ():
            lengths = counts[batch]
            first = lengths.cumsum() - lengths
            index = np.arange(lengths.sum()) + (starts[batch] - first).repeat(lengths)
            z = (self._x[index] - loc[batch].repeat(lengths)) / scale[batch].repeat(lengths)
            log_ratio = offset[batch].repeat(lengths) - 0.5 * z * z - self._log_background[index]
            terms = np.maximum(log_ratio, 0) + np.log(1 + clipped_exp(-np.abs(log_ratio)))
            if sizes.min() < len(self._x):
                terms *= np.clip(flat_sizes[batch].repeat(lengths) - self._order[index], 0, 1)
            excess[batch] = np.add.reduceat(terms, first)
        background = self._background_sums[np.searchsorted(self._sizes, sizes)]
        return excess.reshape(shape) + background + multiply_log(sizes, log_background_weight)


class AbsoluteDeviationTree:
    """For a family that is linear in |x − loc|: Σ|x − loc| over the first n points, in O(log² n) time.

    It is a Fenwick tree over the segments between `sizes`. Each node holds sorted values and prefix sums.
    """

    def __init__(self, x: Array, sizes: Array, component: Component) -> None:
        self._component = component
        self._origin = np.median(x[:1000])  # centering avoids cancellation in the sums
        self._x, self._ends = x - self._origin, np.unique([0, *sizes.astype(int)])
        self._sorted_ranges = {}
        for node in range(1, len(self._ends)):
            values = np.sort(self._x[self._ends[node & (node - 1)] : self._ends[node]])
            self._sorted_ranges[node] = values, np.cumulative_sum(values, include_initial=True)

    def compute_log_likelihood(self, sizes: Array, values: Columns, shape: tuple[int, ...]) -> Array:
        """Return `shape` [point, row], to which `values` broadcast. `sizes` [row] are the constructor's."""
        loc, scale = self._component.evaluate_arguments(values)
        centers, integer_sizes = np.broadcast_to(loc - self._origin, shape), sizes.astype(int)
        total = (sizes - integer_sizes) * np.abs(
            self._x[np.minimum(integer_sizes, len(self._x) - 1)] - centers
        )
        for end in np.unique(integer_sizes):
            rows, node = integer_sizes == end, int(np.searchsorted(self._ends, end))
            row_centers = centers[:, rows]
            while node:
                values, sums = self._sorted_ranges[node]
                below_count = np.searchsorted(values, row_centers)
                total[:, rows] += (2 * below_count - len(values)) * row_centers + (
                    sums[-1] - 2 * sums[below_count]
                )
                node &= node - 1
        mean_distance = total / np.maximum(sizes, 1e-300)
        return multiply_log(sizes, self._component.family.compute_log_density(mean_distance, 0, scale))
