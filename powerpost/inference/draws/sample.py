"""Summarize one variable's weighted draws by a table of quantiles, whose size is fixed."""

from dataclasses import dataclass

import numpy as np

from powerpost.inference.draws.pareto import fit_pareto
from powerpost.model.arrays import Array

# Evenly spaced in the middle, so that the usual levels are exact, and geometric in the tails.
_TAIL_LEVELS = np.geomspace(1e-7, 0.02, 160)[:-1]
LEVELS = np.concatenate([_TAIL_LEVELS, np.arange(16, 785) / 800, 1 - _TAIL_LEVELS[::-1]])

MEDIAN_WINDOW = 0.06  # a smoothed median fits the quantiles within this distance of level 0.5

_BANDS = LEVELS[:, None] + np.outer(np.gradient(LEVELS), np.arange(-3, 4) / 7)  # column 3 is `LEVELS`
_OFFSETS = np.sqrt(3) * np.linspace(-1, 1, 21)  # with a variance of about 1
_WINDOW_OFFSETS = np.linspace(-1, 1, 97)
_WINDOW_BASIS = np.linalg.qr(np.vander(_WINDOW_OFFSETS, 3))[0]  # orthonormal; it spans the parabolas
_MISFIT_RANGE = np.array([0.1, 0.2])  # in window lengths; the smoothing fades out between these
_MAX_SHAPE_FOR_MEAN = 0.7  # a mean exists below 1, but the estimated shape has an error of about 0.15
_MAX_SHAPE_FOR_SD = 0.5


@dataclass(frozen=True)
class SampleSummary:
    quantiles: Array  # at `LEVELS`
    band_means: Array  # of the quantiles around each level, which do not alias as the weights change
    effective_size: float
    median: float
    mean: float
    sd: float
    has_checked_moments: bool = False  # whether the backend has set those that do not exist to NaN

    def compute_quantiles(self, levels: Array) -> Array:
        return np.interp(levels, LEVELS, self.quantiles)

    def smooth_quantiles(self, levels: Array, variance: float) -> Array:
        """Average the quantile at each of `levels` over the sampling error of 1 / `variance` draws."""
        levels = levels.clip(LEVELS[0], LEVELS[-1])
        widths = np.sqrt(variance / (levels * (1 - levels))).clip(max=1)  # on the logit scale
        odds = levels / (1 - levels) * np.exp(_OFFSETS[:, None] * widths)
        return self.compute_quantiles(odds / (1 + odds)).mean(axis=0).clip(*self.quantiles[[0, -1]])

    @np.errstate(all="ignore")
    def smooth_median(self) -> float:
        """Return the median without the noise of single draws, from a parabola through nearby quantiles.

        It gives way to the plain median where the parabola fits badly, as at a jump.
        """
        window = self.compute_quantiles(0.5 + MEDIAN_WINDOW * _WINDOW_OFFSETS) - self.median
        margin, length = min(0.01, 0.5 / np.sqrt(self.effective_size)), window[-1] - window[0]
        low, high = self.compute_quantiles(np.array([0.5 - margin, 0.5 + margin]))
        if high - low > 0.5 * length:  # a gap between modes of equal mass
            return float(low + high) / 2
        parabola = _WINDOW_BASIS @ (window @ _WINDOW_BASIS)
        weight = np.interp(np.abs(window - parabola).max(), _MISFIT_RANGE * length, [1, 0])
        return float(np.clip(self.median + weight * parabola[len(window) // 2], low, high))

    def compute_cdf(self, values: Array) -> Array:
        """Return the probability strictly below each of `values`."""
        return np.interp(-values, -self.quantiles[::-1], LEVELS[::-1], left=1, right=0)

    @np.errstate(all="ignore")
    def compute_moments(self) -> tuple[float, float]:
        """Return the mean and sd, with NaN for one that the tails are too heavy to have."""
        count = int(np.clip(self.effective_size, 100, 10_000))
        sample = self.compute_quantiles((np.arange(count) + 0.5) / count)
        tail = np.sort(np.abs(sample - sample[count // 2]))[-int(3 * np.sqrt(count)) :]
        # A small distant mode also fits a large shape, but its farthest draws are all about equally far.
        is_spread = tail[-1] > 3 * tail[3 * len(tail) // 4]
        shape = fit_pareto(tail[1:] - tail[0])[0] if is_spread else 0
        return (
            np.nan if shape > _MAX_SHAPE_FOR_MEAN else self.mean,
            np.nan if shape > _MAX_SHAPE_FOR_SD else self.sd,
        )


def compute_effective_size(weights: Array) -> float:
    """Return the number of equally weighted draws that `weights` ([draw], summing to 1) are worth."""
    return float(1 / (weights @ weights))


def resample_indices(weights: Array, count: int, offset: float = 0.5) -> Array:
    """Return `count` ascending indices into `weights` [draw], by systematic resampling."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, (np.arange(count) + offset) * (cumulative[-1] / count))


def sort_draws(values: Array, weights: Array) -> tuple[Array, Array]:
    """Return `values` [..., draw] in ascending order, and the probability below each under `weights` [draw].

    Sorting keys whose lowest bits are the index is over twice as fast as `argsort`.
    """
    mask = (1 << (len(weights) - 1).bit_length()) - 1
    keys = np.ascontiguousarray(values, dtype=float).view(np.int64) & ~mask
    keys |= np.arange(len(weights))
    keys.view(float).sort()
    is_finite = np.isfinite(keys.view(float)[..., -1]).all()
    order = np.bitwise_and(keys, mask, out=keys)
    starts = np.arange(0, values.size, len(weights)).reshape(*values.shape[:-1], 1)
    ascending = values.take(order + starts, mode="clip")
    if not (is_finite and (ascending[..., :-1] <= ascending[..., 1:]).all()):
        order = np.argsort(values)  # some values are not finite, or differ only in the overwritten bits
        ascending = values.take(order + starts)
    weights = weights.take(order)
    return ascending, weights.cumsum(axis=-1) - weights / 2


@np.errstate(all="ignore")
def summarize_sample(values: Array, weights: Array) -> SampleSummary:
    """Summarize `values` with `weights`, which sum to 1. Both are [draw]."""
    if not weights.all():
        values, weights = values[weights > 0], weights[weights > 0]
    mean = weights @ values
    sd = np.sqrt(weights @ (values - mean) ** 2)
    values, levels = sort_draws(values, weights)
    bands = np.interp(_BANDS, levels, values.clip(-1e300, 1e300))
    if np.isnan(values[-1]):
        bands[:] = np.nan
    mean, sd = (float(each) if np.isfinite(each) else np.nan for each in (mean, sd))
    return SampleSummary(
        bands[:, 3].copy(),
        bands @ np.full(7, 1 / 7),
        compute_effective_size(weights),
        bands[len(LEVELS) // 2, 3],
        mean,
        sd,
    )
