"""Expectations under a data-generating process: every listed row, by an adaptive rule for each covariate."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from powerpost.model.arrays import OBSERVED, Array, Columns, select_rows
from powerpost.model.distribution import Distribution
from powerpost.stats.distribution_nodes import compute_distribution_nodes
from powerpost.stats.process import DataGeneratingProcess

type CutFinder = Callable[[Columns], list[Array]]  # covariates [row] -> kink positions, each [row]
type Integrand = Callable[[Columns], Array]  # points [node] -> values [component, node]

_PANEL_NODES = 6
_ATOM_COUNT = 200_000  # a jump in the integrand is located to within one atom
_MIN_PROBABILITY = 1e-32
_FAR_TAIL_PROBABILITY = 1e-13  # of a node, given the covariates
_OBSERVATION_TOLERANCE = 3e-5
_MAX_DESIGN_ROWS = 250_000
_MAX_NODES = 10_000_000
_ROWS_PER_BATCH = 2000


class IntegrationError(Exception):
    """The expectation cannot be computed accurately. The message is a clause that gives the cause."""

    def __init__(self, cause: str = "its integral does not converge within the limit on nodes") -> None:
        super().__init__(f"the pseudo-true value cannot be computed, as {cause}")


class ProcessNodes(NamedTuple):
    points: Columns  # each [node], like the rest
    weights: Array
    groups: Array  # the index of the listed covariates' row
    is_far: Array  # in a far tail: where an expectation does not exist, leaving these out changes it


@dataclass(frozen=True, eq=False)
class _Panel:
    """A run of a covariate's ascending atoms, with their probabilities."""

    atoms: Array
    probabilities: Array
    is_far: bool = False
    is_discrete: bool = False

    @property
    def is_exact(self) -> bool:
        return self.is_discrete or len(self.atoms) <= 2 * _PANEL_NODES

    @functools.cached_property
    def rule(self) -> tuple[Array, Array]:
        """The Gauss-Lobatto nodes and weights of these atoms. The ends are nodes, so no jump is missed."""
        if self.is_exact:
            return self.atoms, self.probabilities
        mass = self.probabilities.sum()
        center = self.atoms @ self.probabilities / mass
        x = self.atoms - center
        vectors = np.sqrt(self.probabilities / mass)[None]
        for _ in range(_PANEL_NODES - 2):  # Lanczos iteration, orthogonalised twice
            vector = x * vectors[-1]
            for _ in range(2):
                vector -= vectors @ vector @ vectors
            vectors = np.vstack([vectors, vector / np.linalg.norm(vector)])
        jacobi = vectors * x @ vectors.T
        # One more row and column make both ends eigenvalues.
        identity = np.eye(len(jacobi))
        low, high = (np.linalg.solve(jacobi - end * identity, identity[-1])[-1] for end in x[[0, -1]])
        squared_coupling = (x[-1] - x[0]) / (low - high)
        jacobi = np.pad(jacobi, (0, 1))
        jacobi[-1, -2:] = math.sqrt(abs(squared_coupling)), x[0] + low * squared_coupling
        nodes, eigenvectors = np.linalg.eigh(jacobi)
        return np.clip(center + nodes, *self.atoms[[0, -1]]), mass * eigenvectors[0] ** 2

    def split_atoms(self) -> list[_Panel]:
        middle = self.rule[0][_PANEL_NODES // 2 - 1 : _PANEL_NODES // 2 + 1].mean()
        index = int(np.clip(np.searchsorted(self.atoms, middle), 1, len(self.atoms) - 1))
        return [_Panel(self.atoms[part], self.probabilities[part]) for part in (np.s_[:index], np.s_[index:])]


def _create_panels(distribution: Distribution) -> list[_Panel]:
    """Return one panel for the bulk of `distribution`, and one for each unbounded far tail."""
    values, _, weights = compute_distribution_nodes(distribution, {}, cells=_ATOM_COUNT)
    is_kept = weights > _MIN_PROBABILITY
    atoms, indices = np.unique(values[is_kept], return_inverse=True)
    probabilities = np.bincount(indices, weights[is_kept]) / weights.sum()
    if distribution.discrete:
        return [_Panel(atoms, probabilities, is_discrete=True)]
    start, tail_count = (
        np.searchsorted(np.cumsum(side), side[0] ** 0.6) if np.isinf(end) else 0
        for side, end in zip((probabilities, probabilities[::-1]), distribution.get_support({}), strict=True)
    )
    stop = len(atoms) - tail_count
    parts = ((np.s_[:start], True), (np.s_[start:stop], False), (np.s_[stop:], True))
    return [_Panel(atoms[part], probabilities[part], is_far) for part, is_far in parts if len(atoms[part])]


class _Design(NamedTuple):
    columns: Columns  # each [row], like the rest
    weights: Array
    groups: Array
    is_far: Array
    panel_indices: dict[str, Array]


class ProcessQuadrature:
    def __init__(self, process: DataGeneratingProcess) -> None:
        self._process = process
        self._panels = {key: _create_panels(source) for key, source in process.simulated_covariates.items()}
        self._subdivisions = 1  # of each panel of the observation
        self._listed: Columns = {}
        self._listed_weights = np.ones(1)
        if listed := process.listed_covariates:
            _, rows, counts = np.unique(
                np.stack(list(listed.values())), axis=1, return_index=True, return_counts=True
            )
            self._listed = select_rows(listed, rows)
            self._listed_weights = counts / counts.sum()

    def compute_nodes(self, cells: int = 0, find_cuts: CutFinder = lambda _: []) -> ProcessNodes:
        """Return the nodes. An integrand with kinks needs `find_cuts`, or about `cells` midpoint cells."""
        design = self._build_design(self._panels)
        points, rows, weights = self._expand_design(design, cells, find_cuts)
        is_far = design.is_far[rows] | (weights < _FAR_TAIL_PROBABILITY)
        return ProcessNodes(points, weights * design.weights[rows], design.groups[rows], is_far)

    def refine_panels(self, integrand: Integrand, find_cuts: CutFinder) -> bool:
        """Split panels until the mean and mean square of `integrand` converge. Return whether any split."""
        tolerance = 1e-6 if len(self._panels) == 1 else 2e-5
        has_split = self._refine_observations(integrand, find_cuts)
        for key, panels in self._panels.items():
            pending = [panel for panel in panels if not (panel.is_far or panel.is_exact)]
            accepted = [panel for panel in panels if panel not in pending]
            accepted_sums: Array = 0
            while pending:
                triples = [(panel, *panel.split_atoms()) for panel in pending]
                sums = self._integrate_panels(key, sum(triples, ()), integrand, find_cuts)
                coarse, fine = sums[..., ::3], sums[..., 1::3] + sums[..., 2::3]
                mean_squares = (accepted_sums + fine.sum(axis=-1))[1]
                scales = np.stack([np.sqrt(mean_squares), mean_squares])[..., None]
                is_split = (np.abs(coarse - fine) > tolerance * scales).any(axis=(0, 1))
                accepted_sums += fine[..., ~is_split].sum(axis=-1)
                pending = []
                for (panel, *halves), should_split in zip(triples, is_split, strict=True):
                    for part in halves if should_split else [panel]:
                        (pending if should_split and not part.is_exact else accepted).append(part)
                has_split |= bool(is_split.any())
            self._panels[key] = accepted
        return has_split

    def _refine_observations(self, integrand: Integrand, find_cuts: CutFinder) -> bool:
        """Subdivide the observation's panels until doubling them changes nothing. Return whether any was."""
        if self._process.distribution.discrete:
            return False
        design, initial = self._build_design(self._bulk_panels), self._subdivisions

        def compute_moments() -> Array:
            points, rows, weights = self._expand_design(design, 0, find_cuts)
            values = integrand(points)
            return np.stack([values, values**2]) @ (weights * design.weights[rows])

        coarse = compute_moments()
        while True:
            self._subdivisions *= 2
            fine = compute_moments()
            if not (
                np.abs(fine - coarse) > _OBSERVATION_TOLERANCE * np.stack([np.sqrt(fine[1]), fine[1]])
            ).any():
                self._subdivisions //= 2
                return self._subdivisions > initial
            coarse = fine

    @property
    def _bulk_panels(self) -> dict[str, list[_Panel]]:
        return {key: [panel for panel in panels if not panel.is_far] for key, panels in self._panels.items()}

    def _integrate_panels(
        self, key: str, panels: Sequence[_Panel], integrand: Integrand, find_cuts: CutFinder
    ) -> Array:
        """Return the integrals of `integrand` and its square over `panels`, as [2, component, panel]."""
        design = self._build_design({**self._bulk_panels, key: list(panels)})
        points, rows, weights = self._expand_design(design, 0, find_cuts)
        values, indices = integrand(points), design.panel_indices[key][rows]
        weights = weights * design.weights[rows]
        return np.array(
            [
                [np.bincount(indices, row * weights, len(panels)) for row in part]
                for part in (values, values**2)
            ]
        )

    def _build_design(self, panels: dict[str, list[_Panel]]) -> _Design:
        """Return the product of the listed rows and each covariate's rule."""
        counts = {key: [len(panel.rule[0]) for panel in group] for key, group in panels.items()}
        shape = (len(self._listed_weights), *map(sum, counts.values()))
        if math.prod(shape) > _MAX_DESIGN_ROWS:
            raise IntegrationError
        groups, *indices = np.indices(shape).reshape(len(shape), -1)
        columns = select_rows(self._listed, groups)
        weights, is_far, panel_indices = self._listed_weights[groups], np.zeros(len(groups), bool), {}
        for (key, group), index in zip(panels.items(), indices, strict=True):
            nodes, node_weights = np.hstack([panel.rule for panel in group])[:, index]
            columns[key], weights = nodes, weights * node_weights
            panel_indices[key] = np.arange(len(group)).repeat(counts[key])[index]
            is_far |= np.array([panel.is_far for panel in group])[panel_indices[key]]
        rows = np.flatnonzero(weights > _MIN_PROBABILITY)
        return _Design(
            select_rows(columns, rows),
            weights[rows],
            groups[rows],
            is_far[rows],
            select_rows(panel_indices, rows),
        )

    def _group_rows(self, design: _Design) -> Iterator[Array]:
        """Yield batches of rows whose distributions are of one magnitude, as they share a transform."""
        component = self._process.distribution.components[0]
        arguments = component.evaluate_arguments(design.columns)
        spread = np.abs(component.family.compute_spread(*arguments)) + 0 * design.weights
        ratio = 1 + np.abs(component.family.compute_center(*arguments)) / spread
        magnitudes = np.nan_to_num(np.round(np.log10([spread, ratio]) / 4)) * (not component.family.discrete)
        _, labels = np.unique(magnitudes, axis=1, return_inverse=True)
        for label in range(labels.max() + 1):
            rows = np.flatnonzero(labels == label)
            yield from np.array_split(rows, math.ceil(len(rows) / _ROWS_PER_BATCH))

    def _expand_design(
        self, design: _Design, cells: int, find_cuts: CutFinder
    ) -> tuple[Columns, Array, Array]:
        """Return the points for `design`, with the row and the conditional probability of each."""
        batches, row_count = [], len(design.weights)
        for batch in self._group_rows(design):
            columns = select_rows(design.columns, batch)
            values, rows, weights = compute_distribution_nodes(
                self._process.distribution, columns, len(batch), cells, find_cuts(columns), self._subdivisions
            )
            is_accurate = np.abs(np.bincount(rows, weights, len(batch)) - 1) < 1e-3
            if not (is_accurate | design.is_far[batch]).all() or len(values) * row_count > _MAX_NODES * len(
                batch
            ):
                raise IntegrationError
            batches.append((values, batch[rows], weights))
        values, rows, weights = map(np.concatenate, zip(*batches, strict=True))
        return {OBSERVED: values, **select_rows(design.columns, rows)}, rows, weights
