"""The checks on a batch of posteriors, with the retries and refusals that follow from them."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from powerpost.errors import PowerpostError, create_input_error
from powerpost.inference.quadrature.config import RETRY_CONFIGS
from powerpost.inference.quadrature.features import find_features
from powerpost.inference.quadrature.hints import ModeHints
from powerpost.inference.quadrature.mode_candidates import find_mode_candidates
from powerpost.inference.quadrature.mode_search import find_peaks
from powerpost.model.arrays import Array, Columns, generate_low_discrepancy

if TYPE_CHECKING:
    from powerpost.inference.quadrature.posteriors import PosteriorBatch

_MULTIMODAL_PANEL_COUNT = 120  # a mesh with more has many peaks, so the candidates may have missed some
_MAX_EVIDENCE_DIFFERENCE = 5e-4  # between the two orders of integration
_MAX_MODE_RETRIES = 2
_TERM_BUDGET = 10_000_000
_MIN_POINTS, _MAX_POINTS = 32, 1024


def verify_accuracy(posteriors: PosteriorBatch, indices: list[int]) -> PosteriorBatch:
    """Return `posteriors`, refitted if necessary. Raise if a marginal in `indices` is inaccurate."""
    _validate_scan_coverage(posteriors)
    best, error = posteriors, _find_error(posteriors, indices)
    for configs in RETRY_CONFIGS[posteriors.dimensions]:
        if not error and (best.is_coarse or not any(_needs_retry(best, index) for index in indices)):
            break
        retry = posteriors.create_retry(configs=configs)
        if not _find_error(retry, indices):
            best, error = retry, None
    if error:
        raise error
    return best if best.is_coarse else _verify_modes(best, indices)


def _validate_scan_coverage(posteriors: PosteriorBatch) -> None:
    for index, hints in (posteriors.data.hints or {}).items():
        if len(rows := np.flatnonzero(hints.peripheral_mass[0] > 1e-3)):
            name, size = posteriors.model.parameters[index].name, posteriors.data.sizes[rows[0]]
            raise create_input_error(
                f"the posterior of {name} at n = {size:,.10g} has mass over more oscillations of sin or cos "
                f"than can be resolved; bound the prior of {name}, for example at the Nyquist frequency",
                "model",
            )


def _verify_modes(posteriors: PosteriorBatch, indices: list[int]) -> PosteriorBatch:
    """Refit from any modes that the independent search finds, until it finds none."""
    for attempt in range(_MAX_MODE_RETRIES + 1):
        missed = {index: _find_missed_modes(posteriors, index) for index in indices}
        missed = {index: modes for index, modes in missed.items() if len(modes[0])}
        if not missed:
            break
        data, hints = posteriors.data, dict(posteriors.data.hints or {})
        for index, (rows, theta) in missed.items():
            if attempt == _MAX_MODE_RETRIES:
                raise create_input_error(
                    f"the posterior of {posteriors.model.parameters[index].name} at n = "
                    f"{data.sizes[rows[0]]:,.10g} has a mode at {theta[0]:.6g} that cannot be resolved; "
                    "use a narrower prior",
                    "model",
                )
            hints[index] = (hints.get(index) or ModeHints.stack_rows([None] * len(data))).add_knots(
                rows, theta
            )
        posteriors = posteriors.create_retry(replace(data.exact or data, hints=hints))
        if error := _find_error(posteriors, indices):
            raise error
    return posteriors


def _needs_retry(posteriors: PosteriorBatch, index: int) -> bool:
    density, data = posteriors.get_marginal(index), posteriors.data
    is_multimodal = (density.panel_counts > _MULTIMODAL_PANEL_COUNT) & (
        data.lengths > density.config.candidate_count
    )
    may_miss_modes = is_multimodal.any() and not any(posteriors.model.kinked) and not data.hints
    return bool(density.is_moment_unresolved.any() or may_miss_modes)


def _find_error(posteriors: PosteriorBatch, indices: list[int]) -> PowerpostError | None:
    posteriors.integrate_marginals(indices)
    get_marginal = posteriors.get_marginal
    # An improper marginal explains why the other is inaccurate, so it is reported first.
    for index in sorted(indices, key=lambda index: np.isfinite(get_marginal(index).error).all()):
        density, name = get_marginal(index), posteriors.model.parameters[index].name
        # A tempered prior's tail can diverge under a likelihood that is small there but does not vanish.
        diverges = (posteriors.prior_powers < 1) & (density.decay <= 0).any(axis=0)
        is_accurate = posteriors.is_accurate(index) & ~diverges
        if len(posteriors.integrated_indices) == 2:
            is_accurate &= (
                np.abs(get_marginal(0).log_mass - get_marginal(1).log_mass) < _MAX_EVIDENCE_DIFFERENCE
            )
        if is_accurate.all():
            continue
        position = column, row = tuple(np.argwhere(~is_accurate)[0])
        prior_power = posteriors.prior_powers[column, row]
        power = (
            f"power {posteriors.powers[column, row]:.4g}"
            if prior_power == 1
            else f"prior power {prior_power:.4g}"
        )
        context = f"at n = {posteriors.data.sizes[row]:,.10g} and {power}"
        if density.log_mass[position] == -np.inf:
            message = f"no value of {name} that the prior allows could give the data {context}"
            remedy = "widen the prior or change the likelihood"
        elif density.error[position] == np.inf or diverges[position]:
            message = f"the posterior of {name} {context} is improper, or its tails do not converge"
            remedy = "start from more data, or use a more informative prior on the data's scale"
        else:
            message = f"the posterior of {name} {context} cannot be computed accurately"
            remedy = "centre and rescale the data, or use a less extreme prior or power"
        return create_input_error(f"{message}; {remedy}", "model")
    return None


@np.errstate(all="ignore")
def _find_missed_modes(posteriors: PosteriorBatch, index: int) -> tuple[Array, Array]:
    """Return the rows and values [mode] of parameter `index` at which its mesh lacks mass that is there.

    This second search shares no scan point with the first. Quasi-random points cover the prior and the range
    of the features, on the exact data where the parameter was searched. Each peak that they lead to is
    compared with the mesh's density.
    """
    model, data, density = posteriors.model, posteriors.data, posteriors.get_marginal(index)
    parameter, config, rows = model.parameters[index], density.config, np.arange(len(data))
    transform, no_modes = parameter.transform, (np.empty(0, int), np.empty(0))
    if not find_features(model, parameter.key):
        return no_modes
    others: list[Array] = [None]
    if posteriors.dimensions == 2:
        typical = np.full(len(rows), model.parameters[1 - index].transform.typical_value)
        others = [_locate_other(posteriors, index), typical]

    if data.hints and index in data.hints:
        span, exact = data.hints[index].span, posteriors.create_retry(data.exact)
        count = int(np.clip(_TERM_BUDGET / max(exact.data.lengths.sum(), 1), _MIN_POINTS, _MAX_POINTS))
    elif data.lengths.max() > config.candidate_count:
        known: Columns = {} if others[0] is None else {model.keys[1 - index]: others[0]}
        roots = find_mode_candidates(data, rows, parameter, known, 2)
        span, exact, count = np.array([np.fmin.reduce(roots), np.fmax.reduce(roots)]), posteriors, _MIN_POINTS
        others = others[:1]
    else:
        return no_modes  # the first scan visited every observation

    low, high = np.nan_to_num(transform.to_unconstrained(span), nan=0, posinf=6, neginf=-6)
    low, high = low - 1e-3, high + 1e-3
    fractions = generate_low_discrepancy(count)[:, None]
    prior_points = (10 * generate_low_discrepancy(count // 4, 0.7549) - 5)[:, None].repeat(len(rows), axis=1)
    knots = np.sort(np.concatenate([low + (high - low) * fractions, prior_points]), axis=0)

    missed, batches = [no_modes], np.array_split(knots, -(-len(knots) // 64))
    for other in others:

        def compute_log_density(batch: Array, u: Array, other: Array = other) -> Array:
            theta = transform.to_constrained(u)
            log_jacobian, point = transform.log_jacobian(theta), [theta]
            if other is not None:
                point.insert(1 - index, other[None, batch])
                log_jacobian = log_jacobian + model.parameters[1 - index].transform.log_jacobian(other[batch])
            return np.fmax(exact.compute_log_kernel(batch, point) + log_jacobian, -np.inf)

        values = np.concatenate([compute_log_density(rows, part) for part in batches], axis=1)
        columns = np.array(posteriors.search_columns)
        peaks = find_peaks(compute_log_density, knots, values, columns, 0, has_jumps=model.has_jumps)
        theta = transform.to_constrained(peaks.u)
        for search_index, column in enumerate(columns):
            is_significant = peaks.log_mass - density.log_mass[column, peaks.row] > -config.log_cutoff
            chosen = np.flatnonzero((peaks.search_index == search_index) & is_significant)
            fitted = density.interpolate_density(peaks.u[chosen], column, peaks.row[chosen])
            # The slice is at most about the marginal, so only a peak well above the mesh needs integrating.
            slice_density = np.exp(peaks.height[chosen] - density.log_mass[column, peaks.row[chosen]])
            is_suspect = (fitted < slice_density) & (fitted * peaks.widths[:, chosen].min(axis=0) < 0.05)
            chosen, fitted = chosen[is_suspect], fitted[is_suspect]
            if not len(chosen):
                continue
            row = peaks.row[chosen]
            log_density = exact.compute_marginal_log_kernel(index, row, theta[chosen])[column]
            actual = np.exp(
                log_density + transform.log_jacobian(theta[chosen]) - density.log_mass[column, row]
            )
            is_missed = (actual > 2 * fitted) & (
                actual * peaks.widths[:, chosen].min(axis=0) > config.max_error
            )
            missed.append((row[is_missed], theta[chosen][is_missed]))
    return np.concatenate([part[0] for part in missed]), np.concatenate([part[1] for part in missed])


def _locate_other(posteriors: PosteriorBatch, index: int) -> Array:
    """Return a value [row] of the other parameter that is probable under the strongest column."""
    column, rows = posteriors.search_columns[-1], np.arange(len(posteriors.data))
    if 1 - index in posteriors.integrated_indices:
        return posteriors.get_marginal(1 - index).invert_cdf(0.4, column, rows)
    return posteriors.transform_uniforms(column, rows, [0.4, 0.4])[1 - index]
