"""A global search for the modes of a posterior whose parameters have local, step or periodic features.

Each such parameter is scanned on a grid that resolves its features, with the other parameter integrated out
by Laplace's approximation. The integrator then starts from the modes that the scan found.
"""

from typing import NamedTuple

import numpy as np

from powerpost.inference.quadrature.config import DEFAULT_CONFIGS
from powerpost.inference.quadrature.feature_grid import FeatureGrid, create_feature_grid, thin_evenly
from powerpost.inference.quadrature.features import get_searched_features, is_piecewise_constant
from powerpost.inference.quadrature.hints import ModeHints
from powerpost.inference.quadrature.initial_mesh import place_knots
from powerpost.inference.quadrature.mesh import compute_row_maxima
from powerpost.inference.quadrature.mode_candidates import find_mode_candidates
from powerpost.inference.quadrature.mode_search import MAX_ITERATIONS, Peaks, find_local_maxima, find_peaks
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.inference.threads import map_in_threads
from powerpost.model.arrays import Array, Columns, select_rows

_LAPLACE_MARGIN = 8.0  # nats of error allowed for in the scan's heights
_PROFILE_TERM_BUDGET = 400_000  # grid points × data points, above which slices rank the grid first
_SLICE_TERM_BUDGET = 10_000_000
_SLICES = (-5.0, -2.5, -1.0, 0.3, 1.2)  # in the other parameter's u
_MAX_GRID_POINTS = 32_768
_MAX_EDGES = 2000
_MAX_COLUMNS = 4
_STEP_ITERATIONS = 6
_ANCHOR_COUNT = 6
_COUPLED_CANDIDATE_COUNT = 32


class _ScanResult(NamedTuple):
    hints: ModeHints  # of one row, without the last axis
    anchors: Array  # θ of the highest local maxima, whether or not they hold mass


def search_modes(data: WeightedDataBatch, powers: Array, prior_powers: Array) -> dict[int, ModeHints]:
    """Return hints by parameter index, for the parameters that need them. The powers are [column, row]."""
    indices = [index for index in range(len(data.model.keys)) if get_searched_features(data.model, index)]

    @np.errstate(all="ignore")
    def search_row(row: int) -> dict[int, ModeHints]:
        columns = np.flatnonzero(powers[:, row] * data.sizes[row] > 0)
        if not len(columns):
            return {}
        strength = powers[columns, row] / np.maximum(prior_powers[columns, row], 1e-300)
        columns = thin_evenly(columns[np.argsort(strength)], _MAX_COLUMNS)
        search = _RowSearch(data.select_rows([row]), powers[columns, row], prior_powers[columns, row])
        results: dict[int, _ScanResult] = {}
        for index in indices:
            anchors = results[1 - index].anchors if 1 - index in results else np.empty(0)
            results[index] = search.scan_parameter(index, anchors)
        if len(indices) == 2 and len(results[1].hints.span):  # the first scan lacked the second's modes
            results[0] = search.scan_parameter(0, results[1].anchors)
        return {index: result.hints for index, result in results.items()}

    rows = map_in_threads(search_row, range(len(data)), "Searching for modes")
    return {index: ModeHints.stack_rows([row.get(index) for row in rows]) for index in indices}


class _RowSearch:
    """The search for one data set. Points are in u, and heights are log densities of u."""

    def __init__(self, data: WeightedDataBatch, powers: Array, prior_powers: Array) -> None:
        self._data, self._model = data, data.model
        self._powers, self._prior_powers = powers[:, None], prior_powers[:, None]
        self._columns = np.arange(len(powers))
        self._configs = DEFAULT_CONFIGS[len(self._model.keys)]
        self._log_cutoff = self._configs[0].log_cutoff + _LAPLACE_MARGIN
        columns, weights = data.get_points(np.array([0]), slice(0, int(np.ceil(data.lengths[0]))))
        self._points = select_rows(columns, weights != 0)
        self._point_count = int(np.count_nonzero(weights))

    def scan_parameter(self, index: int, anchors: Array) -> _ScanResult:
        """Scan parameter `index`, given `anchors` [point]: values of the other that may be modes."""
        transform, config = self._model.parameters[index].transform, self._configs[0]
        u = place_knots(transform, np.empty((0, 1)), config)[:, 0]
        reference = 0.3
        grid = self._create_grid(index, reference)
        if len(self._model.keys) == 2:
            u = self._merge_points(u, thin_evenly(np.union1d(grid.smooth, grid.steps), 12))
        heights, others = self._compute_profile(index, u, anchors)
        scan = _Scan(u, heights, others)

        def extend_scan(points: Array) -> None:
            nonlocal scan
            points = np.setdiff1d(self._merge_points(scan.u, points), scan.u)
            if len(points):
                scan = scan.merge_scan(_Scan(points, *self._compute_profile(index, points, anchors)))

        if len(self._model.keys) == 2:
            reference = scan.best_other
            grid = self._create_grid(index, reference)
        for points in self._rank_points(index, reference, grid):
            extend_scan(points.ravel())
            if points.ndim == 2 and not scan.may_hold_mass(
                points[:, points.shape[1] // 2 :], self._log_cutoff
            ):
                break
        if scan.best_other != reference and len(self._model.keys) == 2:
            grid = self._create_grid(index, scan.best_other)
        while len(points := scan.find_boundary_points(np.union1d(grid.smooth, grid.steps), self._log_cutoff)):
            previous_count = len(scan.u)
            extend_scan(points)
            if len(scan.u) == previous_count:
                break

        peaks = find_peaks(
            lambda _, points: self._compute_profile(index, points.ravel(), anchors)[0].reshape(
                -1, *points.shape
            ),
            scan.u[:, None],
            scan.heights[..., None],
            self._columns,
            config.log_cutoff,
            has_jumps=bool(len(grid.steps)),
            max_iterations=self._count_iterations(index),
        )
        hints = self._create_hints(index, scan, peaks, grid)
        maxima = 1 + np.flatnonzero(find_local_maxima(scan.heights[-1:])[0])
        highest = maxima[np.argsort(-scan.heights[-1, maxima])[:_ANCHOR_COUNT]]
        return _ScanResult(hints, np.append(transform.to_constrained(scan.u[highest]), hints.knots[:1]))

    def _count_iterations(self, index: int) -> int:
        """Return the limit on refining a peak. More would converge on a jump and understate the width."""
        return (
            _STEP_ITERATIONS
            if is_piecewise_constant(self._model, self._model.keys[index])
            else MAX_ITERATIONS
        )

    @staticmethod
    def _merge_points(u: Array, points: Array) -> Array:
        """Add the `points` that lie inside the range of `u`, without near-duplicates of it."""
        points = points[(u[0] < points) & (points < u[-1])]
        above = np.searchsorted(u, points)
        distance = np.minimum(u[above] - points, points - u[above - 1])
        return np.union1d(u, points[distance > 1e-12 * np.abs(points) + 1e-15])

    def _bind_other(self, index: int, other: float) -> Columns:
        if len(self._model.keys) == 1:
            return self._points
        parameter = self._model.parameters[1 - index]
        return {**self._points, parameter.key: parameter.transform.to_constrained(np.array([other]))[0]}

    def _create_grid(self, index: int, other: float, max_count: int = _MAX_GRID_POINTS) -> FeatureGrid:
        parameter, features = self._model.parameters[index], get_searched_features(self._model, index)
        return create_feature_grid(parameter, features, self._bind_other(index, other), max_count)

    def _compute_log_density(self, index: int, u: Array, other: Array) -> Array:
        """Return [column, point, problem], where `u` and `other` broadcast to [point, problem]."""
        coordinates = [u, other][:: 1 - 2 * index][: len(self._model.keys)]
        transforms = [parameter.transform for parameter in self._model.parameters]
        theta = [each.to_constrained(values) for each, values in zip(transforms, coordinates, strict=True)]
        rows = np.zeros(np.broadcast(*theta).shape[1], int)
        log_jacobian = sum(each.log_jacobian(values) for each, values in zip(transforms, theta, strict=True))
        # Without a prior, the Jacobian would make a plateau's far end look like the mode.
        log_jacobian = np.where(self._prior_powers[..., None] > 0, log_jacobian, 0)
        log_kernel = self._data.compute_log_kernel(self._powers, self._prior_powers, rows, theta)
        return np.fmax(log_kernel + log_jacobian, -np.inf)

    def _evaluate_slice(self, index: int, u: Array, other: float) -> Array:
        """Return the log likelihood at `u` [point], with the other parameter fixed."""
        values = self._bind_other(index, other)
        theta = [
            parameter.transform.to_constrained(u)[None] if position == index else values[parameter.key]
            for position, parameter in enumerate(self._model.parameters)
        ]
        return self._data.compute_log_likelihood(np.zeros(len(u), int), theta)[0]

    def _compute_profile(self, index: int, u: Array, anchors: Array) -> tuple[Array, Array]:
        """Return the approximate marginal [column, point] at `u`, and the other's mode [point] there."""
        if len(self._model.keys) == 1:
            return self._compute_log_density(index, u[None], None)[:, 0], np.zeros(len(u))
        known, free = self._model.parameters[index], self._model.parameters[1 - index]
        candidates = find_mode_candidates(
            self._data,
            np.zeros(len(u), int),
            free,
            {known.key: known.transform.to_constrained(u)},
            _COUPLED_CANDIDATE_COUNT,
        )
        candidates = np.concatenate([candidates, anchors[:, None].repeat(len(u), axis=1)])
        knots = place_knots(free.transform, candidates, self._configs[0])[2:-2]
        peaks = find_peaks(
            lambda batch, other: self._compute_log_density(index, u[None, batch], other),
            knots,
            self._compute_log_density(index, u[None], knots),
            self._columns,
            0,
            has_jumps=self._model.has_jumps,
            has_cliffs=self._model.has_cliffs,
            max_iterations=self._count_iterations(1 - index),
        )
        log_mass = np.full((len(self._columns), len(peaks.u)), -np.inf)
        log_mass[peaks.search_index, np.arange(len(peaks.u))] = peaks.log_mass
        heights = compute_row_maxima(log_mass, peaks.row, len(u))
        is_best = (log_mass[-1] == heights[-1, peaks.row]) & (peaks.search_index == self._columns[-1])
        others = np.zeros(len(u))
        others[peaks.row[is_best]] = peaks.u[is_best]
        return heights, others

    def _rank_points(self, index: int, reference: float, grid: FeatureGrid) -> list[Array]:
        """Return all the points to profile as one [point] array, or else batches of [3, extremum] brackets.

        The batches hold the local extrema of slices through the likelihood, highest first.
        """
        max_count = max(512, _SLICE_TERM_BUDGET // self._point_count)
        slices = {reference: np.union1d(grid.smooth, thin_evenly(grid.steps, max_count))}
        if len(self._model.keys) == 1:
            return [slices[reference]]
        for other in _SLICES:
            other_grid = self._create_grid(index, other, max(len(grid.smooth), min(max_count, 2048)))
            slices[other] = np.union1d(other_grid.smooth, thin_evenly(other_grid.steps, max_count))
        points = np.unique(np.concatenate(list(slices.values())))
        if len(points) * self._point_count <= _PROFILE_TERM_BUDGET:
            return [points]

        brackets, ranks = [], []
        for other, u in slices.items():
            values = np.nan_to_num(self._evaluate_slice(index, u, other), neginf=-1e300)
            # Where the other parameter is an amplitude near zero, its sign is arbitrary.
            for signed in (values, -values) if other == reference else (values,):
                maxima = np.flatnonzero(find_local_maxima(signed[None])[0])
                brackets.append(u[maxima[np.argsort(-signed[maxima + 1])] + np.arange(3)[:, None]])
                ranks.append(np.arange(len(maxima)))
        ranked = np.hstack(brackets)[:, np.argsort(np.concatenate(ranks), kind="stable")]
        ranked = ranked[:, np.sort(np.unique(ranked[1], return_index=True)[1])]
        return [part for part in np.split(ranked, 16 * 2 ** np.arange(14), axis=1) if part.size]

    def _create_hints(self, index: int, scan: _Scan, peaks: Peaks, grid: FeatureGrid) -> ModeHints:
        transform = self._model.parameters[index].transform
        best = np.array([peaks.log_mass[peaks.search_index == column].max() for column in self._columns])
        relative_mass = peaks.log_mass - best[peaks.search_index]
        order = np.argsort(-relative_mass)[: np.count_nonzero(relative_mass > -self._log_cutoff)]
        u, widths = peaks.u[order], peaks.widths[:, order]
        gap = np.clip(np.searchsorted(scan.u, u) - 1, 0, len(scan.u) - 2)

        # Panel edges at the likelihood's extrema let bisection resolve each feature that has mass.
        is_significant = (scan.heights > best[:, None] - self._log_cutoff).any(axis=0)
        has_mass = is_significant[1:] | is_significant[:-1]
        points = grid.smooth[(scan.u[0] < grid.smooth) & (grid.smooth < scan.u[-1])]
        points = points[has_mass[np.searchsorted(scan.u, points) - 1]]
        differences = np.diff(self._evaluate_slice(index, points, scan.best_other))
        signs = np.sign(differences) * (np.abs(differences) * self._powers.max() > 1e-7)
        edges = points[1:-1][signs[1:] != signs[:-1]]
        if len(grid.steps) and len(self._model.keys) == 2:  # jumps that move with the other parameter
            edges = np.union1d(
                edges, scan.u[1:-1][find_local_maxima(scan.heights[:1])[0] & is_significant[1:-1]]
            )
        edges = edges[np.argsort(-np.interp(edges, scan.u, scan.heights[0]))[:_MAX_EDGES]]

        # A peak that is narrower than the scan also needs a knot. The highest get a bracket too.
        is_narrow = 4 * widths.min(axis=0) < np.diff(scan.u)[gap]
        knots = np.concatenate([u[:4], u[:4] - 3 * widths[0, :4], u[:4] + 3 * widths[1, :4]])
        knots = np.append(knots, u[4:][is_narrow[4:]][:_MAX_EDGES])

        has_mass[gap] = True
        padded = np.concatenate([[-np.inf], scan.u[1:-1], [np.inf]])
        gaps = np.flatnonzero(has_mass | ~has_mass.any())
        window = padded[[gaps[0], gaps[-1] + 1]]
        window[0] = min(window[0], (u - 10 * widths[0]).min(initial=np.inf))
        window[1] = max(window[1], (u + 10 * widths[1]).max(initial=-np.inf))

        all_points = np.union1d(grid.smooth, grid.steps)
        is_peripheral = np.isin(_find_nearest(grid.smooth, u), grid.periphery)
        masses = np.exp(relative_mass[order])
        values = self._bind_other(index, scan.best_other)
        return ModeHints(
            transform.to_constrained(knots),
            transform.to_constrained(edges),
            transform.to_constrained(window),
            transform.to_constrained(thin_evenly(all_points, 2)),
            np.array([values[key] for key in self._model.keys if key in values]),
            np.array([masses[is_peripheral].sum() / max(masses.sum(), 1)]),
        )


class _Scan(NamedTuple):
    u: Array  # [point], ascending
    heights: Array  # [column, point]
    others: Array  # [point]: the other parameter's conditional mode, in u

    @property
    def best_other(self) -> float:
        return float(self.others[self.heights[-1].argmax()])

    def merge_scan(self, scan: _Scan) -> _Scan:
        order = np.argsort(np.append(self.u, scan.u))
        return _Scan(*(np.concatenate(pair, axis=-1)[..., order] for pair in zip(self, scan, strict=True)))

    def may_hold_mass(self, brackets: Array, log_cutoff: float) -> bool:
        """Return whether a peak in one of the scanned `brackets` [3, bracket] may be near the highest."""
        heights = self.heights[:, np.searchsorted(self.u, brackets).clip(max=len(self.u) - 1)]
        bounds = heights.max(axis=1) + np.clip(heights[:, 1] - heights.min(axis=1), 0, None)
        return bool((bounds > self.heights.max(axis=1, keepdims=True) - log_cutoff).any())

    def find_boundary_points(self, grid: Array, log_cutoff: float) -> Array:
        """Return a few points of `grid` in each gap between a point with mass and one without."""
        has_mass = (self.heights > self.heights.max(axis=1, keepdims=True) - log_cutoff).any(axis=0)
        gaps = np.flatnonzero(has_mass[1:] != has_mass[:-1])
        starts, stops = np.searchsorted(grid, self.u[gaps], "right"), np.searchsorted(grid, self.u[gaps + 1])
        indices = starts + ((stops - starts) * np.array([[0.25], [0.5], [0.75]])).astype(int)
        return grid[indices[:, stops > starts].ravel()]


def _find_nearest(grid: Array, points: Array) -> Array:
    """Return the nearest value of the sorted `grid` to each of `points`, or `points` if it is empty."""
    if not len(grid):
        return points
    return grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, points)]
