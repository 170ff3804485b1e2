"""A few reweighted points in place of a large data set that has no sufficient statistics.

The weights are fitted so that their log likelihood equals the exact one at probes drawn from the posterior.
The probes begin in a heavily tempered posterior, which covers every mode, and the power then rises. The
result is used only if it predicts new probes. Smaller coresets are tried first.
"""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from powerpost.inference.quadrature.features import needs_global_search
from powerpost.inference.quadrature.posteriors import PosteriorBatch
from powerpost.inference.quadrature.sorted_sums import AbsoluteDeviationTree
from powerpost.inference.quadrature.strata import (
    LARGE_COUNT,
    SMALL_COUNT,
    TINY_COUNT,
    split_by_sensitivity,
    split_by_value,
)
from powerpost.inference.quadrature.weighted_data import WeightedDataBatch
from powerpost.inference.threads import map_in_threads
from powerpost.model.arrays import (
    OBSERVED,
    Array,
    Columns,
    generate_low_discrepancy,
    multiply_log,
    normal_cdf,
    select_rows,
)
from powerpost.model.model import Model
from powerpost.model.prefix_sums import PrefixSums
from powerpost.progress import ProgressReporter
lazy from powerpost.inference.quadrature.global_search import search_modes

# By parameter count.
_MIN_SAMPLE_SIZE = {1: 2500, 2: 1000}  # above which a coreset is faster
_MIN_SWEPT_SAMPLE_SIZE = {1: 2500, 2: 64}  # likewise, as an effective size, where many rows share the cost
_TOLERANCE = {1: 3e-5, 2: 3e-4}  # nats
_MAX_NORMAL_SCORE = {1: 6.0, 2: 4.0}  # of the probes; a low, distant mode can still affect the moments

_MIN_SWEEP_LENGTH = 8
_MAX_EDGES = 8
_INITIAL_EFFECTIVE_SIZE, _GROWTH = 20.0, 60.0
_MAX_ATTEMPTS = {TINY_COUNT: 3, SMALL_COUNT: 3, LARGE_COUNT: 6}
_TEMPERED_TOLERANCE = 1e-2
_MAX_TEMPERED_RESIDUAL = 0.1  # nats; at the next power, `_GROWTH` times this is too little to hide a mode
_SEGMENT_LENGTH = 1 << 16


def compress_data(
    model: Model, data: Columns, sizes: Array, powers: Array, prior_powers: Array = 1.0
) -> WeightedDataBatch:
    """Return the smallest batch of weighted points that gives these posteriors.

    `sizes` is [row], and the powers broadcast to [column, row].
    """
    exact = WeightedDataBatch.from_data(model, data, sizes)
    if (
        exact.weights is not None
        or isinstance(exact.sorted_sum, AbsoluteDeviationTree)
        or data[OBSERVED].ndim > 1
    ):
        return exact
    powers, prior_powers, _ = np.broadcast_arrays(powers, prior_powers, sizes[None])
    limit = _MIN_SAMPLE_SIZE[len(model.keys)]
    is_large = sizes > limit
    if len(sizes) >= _MIN_SWEEP_LENGTH and not (any(model.kinked) or model.has_cliffs):
        is_large |= sizes * powers.min(axis=0).clip(max=1) > _MIN_SWEPT_SAMPLE_SIZE[len(model.keys)]
    if not is_large.any():
        return exact
    hints = search_modes(exact, powers, prior_powers) if needs_global_search(model) else None
    exact = replace(exact, hints=hints)
    if hints and any(len(each.select_rows(sizes > limit).edges) > _MAX_EDGES for each in hints.values()):
        return exact  # so few points cannot reproduce mass at many features

    # Sizes within a factor of two share points and probes, so the exact sums cost little more than one pass.
    octaves = np.floor(np.log2(sizes.max() / sizes.clip(min=1)))
    groups: list[_RowGroup] = []
    point_counts = [LARGE_COUNT] if hints else [SMALL_COUNT, LARGE_COUNT]
    if len(model.keys) == 2 and not (hints or model.covariates):
        point_counts.insert(0, TINY_COUNT)
    for point_count in point_counts:
        is_pending = is_large & (sizes > (limit if point_count == LARGE_COUNT else 2 * point_count))
        for group in groups:
            is_pending[group.rows] = False
        if is_pending.any():
            row_sets = [
                np.flatnonzero(is_pending & (octaves == each)) for each in np.unique(octaves[is_pending])
            ]
            create = functools.partial(_RowGroup.from_rows, exact, point_count)
            groups += _fit_groups(
                exact, map_in_threads(create, row_sets, "Sorting rows"), powers, prior_powers
            )
    coreset = _assemble_batch(exact, groups)
    return coreset if groups and coreset.lengths.max() <= limit else exact


def _assemble_batch(exact: WeightedDataBatch, groups: list[_RowGroup]) -> WeightedDataBatch:
    """Return `exact` with the groups' rows replaced. Other rows are valid only up to `_MIN_SAMPLE_SIZE`."""
    limit, row_count = _MIN_SAMPLE_SIZE[len(exact.model.keys)], sum(len(group.rows) for group in groups)
    columns = {key: np.tile(column[0, :limit], (row_count + 1, 1)) for key, column in exact.columns.items()}
    weights = np.zeros_like(columns[OBSERVED])
    weights[0] = 1
    sample, lengths = np.zeros(len(exact), int), exact.sizes.copy()
    for group in groups:
        samples, point_count = sample.max() + 1 + np.arange(len(group.rows)), group.weights.shape[1]
        sample[group.rows], lengths[group.rows] = samples, point_count
        weights[samples, :point_count] = group.weights
        for key, column in columns.items():
            column[samples, :point_count] = group.points[key]
    return WeightedDataBatch(
        exact.model, columns, sample, exact.sizes, lengths, weights, hints=exact.hints, exact=exact
    )


def _fit_groups(
    exact: WeightedDataBatch, groups: list[_RowGroup], powers: Array, prior_powers: Array
) -> list[_RowGroup]:
    """Fit the groups' weights, and return the groups that reach the tolerance."""
    full_sizes = exact.sizes * np.maximum(powers.max(axis=0), 1e-300)
    # A global search has already located the modes that tempering would reveal.
    stage_count = 0 if exact.hints else np.log(full_sizes.max() / _INITIAL_EFFECTIVE_SIZE) / np.log(_GROWTH)
    effective_sizes = _INITIAL_EFFECTIVE_SIZE * _GROWTH ** np.arange(stage_count)
    point_count = groups[0].weights.shape[1]
    term_count = sum(
        group.sizes.max()
        * (
            len(effective_sizes) * group.count_probes(len(powers), False)
            + 2 * group.count_probes(len(powers), True)
        )
        for group in groups
    )
    progress = ProgressReporter(f"Summarizing {exact.sizes.max():,.0f} rows", term_count)

    def refit_groups(pilot: PosteriorBatch, rows: Array, is_final: bool) -> list[float]:
        return [group.refit_with_probes(pilot, rows, is_final, progress) for group in groups]

    def create_pilot(rows: Array, pilot_powers: Array) -> PosteriorBatch:
        batch = _assemble_batch(exact, groups).select_rows(rows)
        return PosteriorBatch(batch, pilot_powers[:, rows], prior_powers[:, rows], coarse=True)

    for effective_size in effective_sizes:
        # While the tempering is heavy, one row's posterior serves for its whole group.
        rows = np.sort([group.rows[full_sizes[group.rows].argmax()] for group in groups])
        refit_groups(create_pilot(rows, powers * np.minimum(1, effective_size / full_sizes)), rows, False)

    accepted, is_converging = [], False
    for _ in range(_MAX_ATTEMPTS[point_count]):
        if not is_converging:
            rows = np.sort(np.concatenate([group.rows for group in groups]))
            pilot = create_pilot(rows, powers)
        errors = refit_groups(pilot, rows, True)
        accepted += [group for group, error in zip(groups, errors, strict=True) if error <= 1]
        groups = [group for group, error in zip(groups, errors, strict=True) if error > 1]
        if not groups:
            break
        is_converging = max(errors) < 100  # then the pilot already puts probes in the right region
    if point_count == TINY_COUNT:  # among so few points, a negative weight could create a distant mode
        accepted = [group for group in accepted if (group.weights >= 0).all()]
    return [group for group in accepted if point_count == LARGE_COUNT or group.fits_tempered_probes()]


@dataclass
class _RowGroup:
    model: Model
    data: Columns  # each [point]
    rows: Array
    sizes: Array  # [row]
    points: Columns  # each [coreset point]
    counts: Array  # [row, coreset point]: how many observations each point represents
    weights: Array
    # The points' terms [probe, coreset point] and the exact sums [probe, row], in units of a tolerance.
    equations: list[tuple[Array, Array]] = field(default_factory=list)
    tempered_equation_count: int = 0

    @classmethod
    def from_rows(cls, exact: WeightedDataBatch, point_count: int, rows: Array) -> _RowGroup:
        sizes = exact.sizes[rows]
        data = {key: column[0, : int(np.ceil(sizes.max()))] for key, column in exact.columns.items()}
        if exact.hints:
            members = split_by_sensitivity(exact.model, data, exact.hints, rows[sizes.argmin()])
        else:
            members = split_by_value(data, point_count)
        strata = np.empty(len(data[OBSERVED]), int)
        strata[np.concatenate(members)] = np.arange(point_count).repeat([len(each) for each in members])
        counts = PrefixSums(sizes).count_labels(strata[None], point_count)[0]
        points = select_rows(data, [each[len(each) // 2] for each in members])
        return cls(exact.model, data, rows, sizes, points, counts, counts)

    def count_probes(self, column_count: int, is_final: bool) -> int:
        return int(np.clip(2 * len(self.rows) * is_final, 24 * len(self.model.keys) + 2 * column_count, 200))

    @np.errstate(all="ignore")
    def refit_with_probes(
        self, pilot: PosteriorBatch, pilot_rows: Array, is_final: bool, progress: ProgressReporter
    ) -> float:
        """Refit with new probes, and return the previous weights' error there, in units of the tolerance."""
        count = self.count_probes(len(pilot.powers), is_final)
        piloted = np.flatnonzero(np.isin(self.rows, pilot_rows))
        probe_rows = np.resize(
            piloted[np.linspace(0, len(piloted) - 1, min(count, len(piloted))).round().astype(int)], count
        )
        row = np.searchsorted(pilot_rows, self.rows[probe_rows])
        column = (np.arange(count) + len(self.equations)) % len(pilot.powers)
        uniforms = np.stack(
            [generate_low_discrepancy(count * (len(self.equations) + 1), step) for step in (0.7549, 0.5698)]
        )
        theta = [
            value[:, None]
            for value in pilot.transform_uniforms(
                column, row, normal_cdf(_MAX_NORMAL_SCORE[pilot.dimensions] * (2 * uniforms[:, -count:] - 1))
            )
        ]

        power = pilot.powers[column, row]
        terms, exact = (
            self.model.compute_log_likelihood(theta, self.points),
            self._compute_exact_log_likelihood(theta, progress),
        )
        terms, exact = (np.where(power[:, None] > 0, part * power[:, None], 0) for part in (terms, exact))
        is_finite = np.isfinite(terms).all(axis=1) & np.isfinite(exact).all(axis=1)
        allowed = _TOLERANCE[pilot.dimensions] + 4e-15 * np.abs(exact)
        error = (np.abs(exact - terms @ self.weights.T) / allowed)[np.arange(count), probe_rows]

        tolerance = _TOLERANCE[pilot.dimensions] / 30 if is_final else _TEMPERED_TOLERANCE
        self.tempered_equation_count += not is_final
        self.equations.append((terms[is_finite] / tolerance, exact[is_finite] / tolerance))
        self._refit_weights()
        return float(np.nan_to_num(error, nan=np.inf).max())

    def _refit_weights(self) -> None:
        """Apply the smallest change to the counts that satisfies the equations, by ridge regression."""
        terms, exact = map(np.concatenate, zip(*self.equations, strict=True))
        unit = np.maximum(self.counts.max(axis=0), 1)
        left, singular_values, right = np.linalg.svd(terms * unit, full_matrices=False)
        inverse = right.T * (singular_values / (singular_values**2 + 1)) @ left.T
        self.weights = self.counts
        for _ in range(2):  # the second pass removes the first one's rounding
            self.weights = self.weights + (inverse @ (exact - terms @ self.weights.T)).T * unit

    def fits_tempered_probes(self) -> bool:
        return all(
            np.abs(exact - terms @ self.weights.T).max(initial=0) * _TEMPERED_TOLERANCE
            < _MAX_TEMPERED_RESIDUAL
            for terms, exact in self.equations[: self.tempered_equation_count]
        )

    def _compute_exact_log_likelihood(self, theta: list[Array], progress: ProgressReporter) -> Array:
        """Return the log likelihood of all of each row's data, as [probe, row]."""
        integer_sizes = self.sizes.astype(int)
        ends = np.union1d(integer_sizes, np.arange(0, integer_sizes.max(), _SEGMENT_LENGTH))

        def sum_segment(index: int) -> Array:
            data = {key: column[ends[index] : ends[index + 1]] for key, column in self.data.items()}
            segment = WeightedDataBatch.from_prefixes(self.model, data, np.diff(ends[index : index + 2]))
            total = segment.compute_log_likelihood(np.arange(1), theta)
            progress.add_progress(segment.sizes[0] * len(total))
            return total

        sums = np.hstack(map_in_threads(sum_segment, range(len(ends) - 1))).cumsum(axis=1)
        newest = select_rows(self.data, np.minimum(integer_sizes, len(self.data[OBSERVED]) - 1))
        partial = multiply_log(self.sizes - integer_sizes, self.model.compute_log_likelihood(theta, newest))
        return sums[:, np.searchsorted(ends, integer_sizes) - 1] + partial
