"""A weighted mean log likelihood as a function of the parameters, and its finite differences."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from powerpost.model.arrays import OBSERVED, Array, Columns, select_prefix, split_range
from powerpost.model.model import Model

_TERMS_PER_BATCH = 200_000


@dataclass(frozen=True)
class LocalFrame:
    """The coordinates z of θ = `theta` + `basis`·z, in which one observation has a standard deviation near 1.

    Parameters that the likelihood does not depend on have a zero row in `basis`. A direction that is not
    kinked moves no parameter along which the likelihood has kinks.
    """

    theta: Array  # [parameter]
    basis: Array  # [parameter, direction]
    is_kinked: Array  # [direction]
    is_aliased: Array = False  # [parameter]: whether a change in it can be offset exactly by the others

    @property
    def identified_theta(self) -> Array:
        """`theta`, with NaN for each parameter that the likelihood does not determine."""
        return np.where(self.basis.any(axis=1) & np.logical_not(self.is_aliased), self.theta, np.nan)

    def select_steps(self, kink_step: float, smooth_step: float) -> Array:
        """Return each direction's finite-difference step, as [direction]."""
        return np.where(self.is_kinked, kink_step, smooth_step)

    def build_stencil(self, steps: Array) -> Array:
        """Return offsets [offset, parameter]: `steps` along each direction, then along each pair."""
        singles = (self.basis * steps).T
        first, second = np.triu_indices(len(steps), 1)
        return np.vstack([singles, singles[first] + singles[second]])


@dataclass(frozen=True)
class LikelihoodSurface:
    model: Model
    points: Columns  # each [point]
    weights: Array  # [point], which sum to 1

    @classmethod
    def from_prefix(cls, model: Model, data: Columns, size: float) -> LikelihoodSurface:
        """Use the first `size` rows of `data`. At a fractional size, the last row has that weight."""
        points, weights = select_prefix({key: data[key] for key in (OBSERVED, *model.covariates)}, size)
        return cls(model, points, weights / weights.sum())

    @np.errstate(all="ignore")
    def compute_terms(self, theta: Array) -> Array:
        """Return the pointwise log likelihood [..., point] at `theta` [..., parameter]."""
        terms = self.model.compute_log_likelihood(list(np.moveaxis(theta, -1, 0)[..., None]), self.points)
        return np.broadcast_to(terms, (*theta.shape[:-1], len(self.weights)))

    def _split_batches(self, rows: Array) -> Iterator[Array]:
        return (rows[span] for span in split_range(len(rows), max(1, _TERMS_PER_BATCH // len(self.weights))))

    @np.errstate(all="ignore")
    def compute_gains(self, theta: Array, candidates: Array) -> Array:
        """Return the rise in mean log likelihood from `theta` to each of `candidates` [candidate, parameter].

        Subtracting before summing keeps the digits that a large mean would cost.
        """
        center = self.compute_terms(theta)
        batches = self._split_batches(candidates)
        return np.concatenate([(self.compute_terms(batch) - center) @ self.weights for batch in batches])

    @np.errstate(all="ignore")
    def compute_differences(self, theta: Array, offsets: Array) -> tuple[Array, Array]:
        """Return the central first and negated second differences along `offsets` [offset, parameter]."""
        forward, backward = np.split(self.compute_gains(theta, theta + np.vstack([offsets, -offsets])), 2)
        return (forward - backward) / 2, -(forward + backward)

    @np.errstate(all="ignore")
    def compute_curvatures(self, frame: LocalFrame, steps: Array) -> Array:
        """Return the diagonal of the negated Hessian in `frame`, as [direction]."""
        return self.compute_differences(frame.theta, (frame.basis * steps).T)[1] / steps**2

    @np.errstate(all="ignore")
    def compute_derivatives(self, frame: LocalFrame, steps: Array) -> tuple[Array, Array]:
        """Return the gradient [direction] and the negated Hessian [direction, direction] in `frame`."""
        count = len(steps)
        slopes, drops = self.compute_differences(frame.theta, frame.build_stencil(steps))
        first, second = np.triu_indices(count, 1)
        hessian = np.diag(drops[:count])
        hessian[first, second] = hessian[second, first] = (drops[count:] - drops[first] - drops[second]) / 2
        return slopes[:count] / steps, hessian / np.outer(steps, steps)

    @np.errstate(all="ignore")
    def compute_scores(self, frame: LocalFrame, steps: Array) -> Array:
        """Return each point's gradient in `frame`, as [direction, point]."""
        differences = [
            self.compute_terms(frame.theta + batch) - self.compute_terms(frame.theta - batch)
            for batch in self._split_batches((frame.basis * steps).T)
        ]
        scores = np.concatenate(differences) / (2 * steps[:, None])
        scores[:, np.abs(self.compute_terms(frame.theta)) > 1e20] = 0  # the difference is only rounding
        return scores
