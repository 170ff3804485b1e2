"""The `Marginal` interface for a derived quantity of one or two parameters."""

import functools
from collections.abc import Sequence

import numpy as np

from powerpost.errors import create_input_error
from powerpost.inference.quadrature.features import Feature, FeatureKind
from powerpost.inference.quadrature.posteriors import PosteriorBatch
from powerpost.inference.quadrature.pushforward import CdfTable, tabulate_cdf
from powerpost.inference.tabulated import TabulatedMarginal
from powerpost.inference.threads import map_in_threads
from powerpost.model.arrays import Array
from powerpost.model.expression import Call, Node, collect_names, evaluate_expression, walk_expression
from powerpost.model.model import Model

_MAX_CDF_ERROR = 2e-3
_DIFFERENCE_STRIDE = {1: 1, 2: 2}  # in knots, by the number of parameters read
_OVERFLOW = 1e150
_POLE_DISTANCES = np.array([1e-5, 1e-8])  # in u


class DerivedMarginal(TabulatedMarginal):
    """The derived quantity `key` under a `PosteriorBatch` of one column."""

    def __init__(self, posteriors: PosteriorBatch, key: str) -> None:
        model = posteriors.model
        self._posteriors, self._node, self._name = posteriors, model.derived[key], model.variable_names[key]
        names = collect_names(self._node)
        self._indices = [index for index, each in enumerate(model.keys) if each in names] or [0]
        self.support, self.step_count = model.supports[key], len(posteriors.data)
        self._tables = map_in_threads(self._tabulate_row, range(self.step_count), f"Deriving {self._name}")

    def _tabulate_row(self, row: int) -> CdfTable:
        keys = [self._posteriors.model.keys[index] for index in self._indices]

        def evaluate_quantity(theta: Array) -> Array:
            values = evaluate_expression(self._node, dict(zip(keys, theta, strict=True)))
            return np.broadcast_to(np.asarray(values), theta.shape[1:])

        table = tabulate_cdf(self._posteriors, row, self._indices, evaluate_quantity)
        if not table.error <= _MAX_CDF_ERROR:
            raise create_input_error(
                f"the distribution of {self._name} at n = {self._posteriors.data.sizes[row]:,.10g} has an "
                f"error of {table.error:.2g} in probability; the maximum is {_MAX_CDF_ERROR}; "
                "use narrower priors, or make it a parameter",
                "model",
            )
        return table

    @functools.cached_property
    def _moments(self) -> tuple[Array, Array]:
        low, center, high = self.compute_quantiles([0.025, 0.5, 0.975])
        scale = np.where(
            high - low > 1e-9 * np.abs(center) + 1e-250, (high - low) / 4, np.abs(center) + (center == 0)
        )
        return _compute_moments(self._posteriors, self._node, center, scale)

    @functools.cached_property
    def median(self) -> Array:
        return self.compute_quantiles([0.5 - 1e-6, 0.5 + 1e-6]).mean(axis=0)

    @functools.cached_property
    @np.errstate(all="ignore")
    def is_unbounded(self) -> Array:
        """Whether the density still rises steeply between the 2% and 0.2% quantiles of either tail."""
        levels = np.array([0.001, 0.003, 0.01, 0.03])
        widths = [np.diff(self.compute_quantiles(each), axis=0)[::2] for each in (levels, 1 - levels)]
        return np.any([np.abs(outer) * 10 * 1.3 <= np.abs(inner) for outer, inner in widths], axis=0)

    def compute_quantiles(self, levels: Sequence[float] | Array) -> Array:
        quantiles = np.array([np.interp(levels, table.cdf, table.values) for table in self._tables]).T
        return np.where(np.abs(quantiles) < 1e-290, 0, quantiles)

    def compute_cdf(self, values: Array) -> Array:
        return self._map_steps(values, lambda step, x: np.interp(x, *self._tables[step][:2], 0, 1))

    def evaluate_curve(self, step: int) -> tuple[Array, Array]:
        return self._curves[step]

    @functools.cached_property
    def _curves(self) -> list[tuple[Array, Array]]:
        """For each step, points and densities from central differences of the CDF."""
        curves = []
        for values, cdf, _ in self._tables:
            stride = min(2 * _DIFFERENCE_STRIDE[len(self._indices)], len(values) - 1)
            with np.errstate(over="ignore"):
                density = (cdf[stride:] - cdf[:-stride]) / (values[stride:] - values[:-stride])
            points = np.concatenate([values[:1], values[stride:] / 2 + values[:-stride] / 2, values[-1:]])
            curves.append((points, np.pad(density, 1, mode="edge")))
        return curves


@np.errstate(all="ignore")
def _compute_moments(
    posteriors: PosteriorBatch, node: Node, center: Array, scale: Array
) -> tuple[Array, Array]:
    """Return the mean and sd [row] of `node` in column 0, or NaN, given its typical `center` and `scale`.

    Each moment is the ratio of two evidences, one with a positive weight in the integrand, so that the mesh
    follows that integrand and detects its divergence.
    """
    model = posteriors.model
    pole_order = _find_pole_orders(posteriors, node)
    if (pole_order > 0.99).all():
        return np.full_like(center, np.nan), np.full_like(center, np.nan)

    def compute_log_weights(rows: Array, theta: list[Array]) -> Array:
        z = (evaluate_expression(node, model.bind_values(theta, {})) - center[rows]) / scale[rows]
        z = np.nan_to_num(np.asarray(z)).clip(-_OVERFLOW, _OVERFLOW)
        log_square, angle = np.log1p(z * z), np.arcsinh(z)
        marker = np.abs(z) == _OVERFLOW  # the last two columns differ from earlier ones only at overflow
        return np.stack(
            [0 * z, angle, -angle, log_square, angle + marker, marker - angle, log_square + marker]
        )

    outer = next((index for index, key in enumerate(model.keys) if key in collect_names(node)), 0)
    density = posteriors.create_weighted(compute_log_weights, 7).get_marginal(outer)
    means = np.exp(density.log_mass - density.log_mass[0])
    converges = (density.error <= density.config.max_error) & (density.decay > 0.01).all(axis=0)
    converges[1:4] &= np.abs(means[4:] / means[1:4] - 1) < 1e-4
    has_mean = converges[:3].all(axis=0) & (pole_order < 0.99)
    has_sd = has_mean & converges[3] & (pole_order < 0.49)
    mean = (means[1] - means[2]) / 2  # exp(asinh z) − exp(−asinh z) = 2z
    sd = np.sqrt(np.maximum(means[3] - 1 - mean**2, 0))
    return np.where(has_mean, center + scale * mean, np.nan), np.where(has_sd, scale * sd, np.nan)


def _find_pole_neighbors(model: Model, node: Node) -> list[Array]:
    """Return θ as [parameter, side, distance] beside each zero of a denominator inside the support."""
    neighbors = []
    for call in walk_expression(node):
        if not isinstance(call, Call) or call.name not in ("/", "^"):
            continue
        denominator = call.operands[call.name == "/"]
        for index, parameter in enumerate(model.parameters):
            if parameter.key not in collect_names(denominator):
                continue
            feature = Feature.from_node(FeatureKind.LOCAL, denominator, parameter.key)
            probes = np.array(
                [each.transform.get_probe_points()[[1, 3, 10, 12]] for each in model.parameters]
            )
            roots = feature.find_roots(parameter, model.bind_values(probes, {}))
            roots = parameter.transform.to_unconstrained(roots.reshape(len(roots), -1) * np.ones(4))
            for branch, probe in np.argwhere(np.isfinite(roots)):
                theta = probes[:, probe, None, None] * np.ones((2, 2))
                u = roots[branch, probe] + np.array([[-1], [1]]) * _POLE_DISTANCES
                theta[index] = parameter.transform.to_constrained(u)
                neighbors.append(theta)
    return neighbors


def _find_pole_orders(posteriors: PosteriorBatch, node: Node) -> Array:
    """Return the highest α [row] such that `node` grows like distance^−α at a point of positive density."""
    model, rows = posteriors.model, np.arange(len(posteriors.data))
    orders = np.zeros(len(rows))
    for theta in _find_pole_neighbors(model, node):
        magnitude = np.abs(evaluate_expression(node, model.bind_values(theta, {})))
        growth = np.log(magnitude[:, 1] / magnitude[:, 0]) / np.log(_POLE_DISTANCES[0] / _POLE_DISTANCES[1])
        growth = np.where(np.isinf(magnitude[:, 1]), np.inf, np.nan_to_num(growth))
        is_possible = posteriors.compute_log_kernel(rows, list(theta[:, :, 1:]))[0] > -np.inf
        orders = np.maximum(orders, np.where(is_possible, growth[:, None], 0).max(axis=0))
    return orders
