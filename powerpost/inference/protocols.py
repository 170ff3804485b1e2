"""The interfaces between inference backends and everything above them.

A `Posterior` is a path of posteriors, one for each step of a sweep, so its arrays end in an axis of steps.
Variables (parameters, vector elements and derived quantities) are addressed by their normalised name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from powerpost.model.arrays import Array, Columns
from powerpost.model.model import Model

# Takes each variable's values and their step indices, which broadcast together, and returns that shape.
type Statistic = Callable[[Columns, Array], Array]


@dataclass(frozen=True)
class Sweep:
    """The densities π(θ)^prior_power · f(first `size` rows | θ)^likelihood_power to fit in one batch."""

    sizes: Array  # [step]; at a fractional size, the newest row's likelihood has that fractional power
    likelihood_powers: Array  # [series, step]
    prior_powers: Array  # [series, step]


class WeightedDraws(NamedTuple):
    values: Columns  # [draw] for each variable
    weights: Array  # [draw], which sum to 1


class JointDensity(NamedTuple):
    """Two variables' density on a grid that may be curvilinear. Arrays are [row, column]."""

    x: Array
    y: Array
    log_density: Array
    thresholds: Array  # [level]: the log density above which each requested level's mass lies


class Marginal(Protocol):
    """One variable's distribution at every step. Properties are [step], and NaN where they do not exist."""

    def __hash__(self) -> int:
        """Hash by identity, so that results can be cached for each marginal."""
        return id(self)

    @property
    def support(self) -> tuple[float, float]: ...

    @property
    def mean(self) -> Array: ...

    @property
    def sd(self) -> Array: ...

    @property
    def median(self) -> Array: ...

    @property
    def peak_density(self) -> Array: ...

    @property
    def is_unbounded(self) -> Array:
        """Whether the density is infinite at an end of the support."""

    def compute_quantiles(self, levels: Sequence[float]) -> Array:
        """Return the quantiles at `levels` as [level, step]."""

    def compute_cdf(self, values: Array) -> Array:
        """Return the probability below each of `values`, which broadcast to [value, step]."""

    def compute_density(self, values: Array) -> Array:
        """Return the density at each of `values`, which broadcast to [value, step]."""

    def evaluate_curve(self, step: int) -> tuple[Array, Array]:
        """Return ascending points and their densities, fine enough to join with straight lines."""


class Posterior(Protocol):
    @property
    def log_evidence(self) -> Array | None:
        """[step], or None where the backend has no evidence."""

    @property
    def mode(self) -> Columns | None:
        """Each parameter's [step] value at the joint mode, or at the median where no mode is finite.

        None where the backend has no model to maximise.
        """

    @property
    def diagnostics(self) -> Sequence[Mapping[str, Any]]:
        """For each step: `method`, and `effective_sample_size` where the backend uses draws."""

    def get_marginal(self, name: str) -> Marginal: ...

    def get_draws(self, step: int, count: int) -> Columns:
        """Return `count` equally weighted, well-spread draws that move continuously with `step`."""

    def get_weighted_draws(self, step: int, count: int) -> WeightedDraws:
        """Return about `count` points that integrate smooth functions well, or all that the backend has."""

    def get_joint_density(self, names: tuple[str, str], step: int, levels: Sequence[float]) -> JointDensity:
        """Return the density of two variables, with the thresholds of its highest-density regions."""

    def compute_expectation(self, statistic: Statistic) -> Array:
        """Return the mean of `statistic` as [step], with NaN where it does not exist."""

    def compute_mean_log_likelihood(self) -> Array:
        """Return the mean of the untempered log likelihood of each step's rows, as [step]."""


def is_sampled(posterior: Posterior, step: int) -> bool:
    """Return whether the draws are a sampler's finite set, rather than a quadrature grid."""
    return "effective_sample_size" in posterior.diagnostics[step]


class InferenceBackend(Protocol):
    def supports_model(self, model: Model) -> bool: ...

    def fit_posteriors(self, model: Model, data: Columns, sweep: Sweep) -> Sequence[Posterior]:
        """Return a posterior for each series of `sweep`, or raise where its accuracy cannot be reached."""
