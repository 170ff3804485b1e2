"""Kernel density estimates from binned masses, in one or two dimensions. Lengths are in grid cells.

Each function takes a batch: `masses` is [density, cell] or [density, cell, cell], and each density sums to 1.
Bandwidths are [axis, density], and effective sizes are [density].
"""

import functools

import numpy as np

from powerpost.model.arrays import Array

_MIN_BANDWIDTH = 1.0
_WIDE_SCALES = {1: 0.7, 2: 1.1}  # by dimensions: a contour in a sparse tail shows noise more than a curve
_BLEND_SCORES = {1: 3, 2: 10}  # by dimensions: the score at which both estimates have equal weight


def select_bandwidths(masses: Array, effective_sizes: Array) -> Array:
    """Return a Gaussian kernel's width along each axis of `masses`.

    It is the optimal width for the normal distribution that is as rough as `masses`, so separate modes stay
    separate. The iteration count is fixed, so that the result is continuous in `masses`.
    """
    dimensions, size = masses.ndim - 1, masses.shape[1]
    # Mirroring keeps a density's jump at a bound from counting as roughness.
    mirrored = np.pad(masses, [(0, 0), *[(0, size)] * dimensions], mode="symmetric")
    spectrum = np.fft.rfftn(mirrored, axes=range(1, masses.ndim))[:, :size][..., :size]
    spectrum = (spectrum.real**2 + spectrum.imag**2) / (2 * size) ** dimensions
    squares = (np.pi * np.arange(size) / size) ** 2
    scales = limits = _compute_sds(masses)
    for _ in range(8):
        pilot = np.maximum(1.2 * effective_sizes ** (-1 / (6 + dimensions)) * scales, _MIN_BANDWIDTH)
        filters = np.exp(np.maximum(-squares * pilot[..., None] ** 2, -80).astype(np.float32))
        filters[..., 0] /= 2  # the zero frequency has no mirror image
        curvatures = filters * squares**2
        # Each axis's curvature applies to the spectrum summed over the other axis.
        profiles = (
            spectrum
            if dimensions == 1
            else [np.matvec(spectrum, filters[1]), np.vecmat(filters[0], spectrum)]
        )
        roughness = np.maximum(np.vecdot(curvatures, profiles), 1e-60)
        # For a normal, each entry of `products` is its own sd^4 times the product of all the sds.
        products = 3 / (4 * (2 * np.sqrt(np.pi)) ** dimensions * roughness)
        variances = np.sqrt(products / products.prod(axis=0) ** (1 / (4 + dimensions))) - pilot**2
        scales = np.sqrt(variances.clip((scales / 4) ** 2, limits**2))
    return _scale_bandwidths(scales, effective_sizes)


def _scale_bandwidths(sds: Array, effective_sizes: Array) -> Array:
    return np.maximum(0.85 * effective_sizes ** (-1 / (8 + len(sds))) * sds, _MIN_BANDWIDTH)


def _compute_sds(masses: Array) -> Array:
    weights = masses[None] if masses.ndim == 2 else np.array([masses.sum(axis=2), masses.sum(axis=1)])
    cells = np.arange(masses.shape[1])
    return np.sqrt(np.vecdot(weights, (cells - (weights @ cells)[..., None]) ** 2)) + _MIN_BANDWIDTH


def smooth_masses(masses: Array, bandwidths: Array, effective_sizes: Array) -> Array:
    """Return smoothed `masses`, which are positive.

    A sharp peak needs narrow `bandwidths`, which leave the tails ragged. A wider kernel takes over
    wherever the two estimates differ by no more than sampling noise.
    """
    narrow = _estimate_masses(masses, bandwidths)
    wide_bandwidths = _scale_bandwidths(_WIDE_SCALES[len(bandwidths)] * _compute_sds(masses), effective_sizes)
    wide_bandwidths = wide_bandwidths.clip(bandwidths, 4 * bandwidths)
    selected = (wide_bandwidths >= 1.005 * bandwidths).any(axis=0)
    if not selected.any():
        return narrow
    bandwidths, wide_bandwidths = bandwidths[:, selected], wide_bandwidths[:, selected]
    wide = _estimate_masses(masses[selected], wide_bandwidths)
    differences = narrow[selected] - wide
    precisions = effective_sizes[selected] * np.prod(2 * np.sqrt(np.pi) * bandwidths, axis=0)
    # Noise alone gives scores under 1 on average.
    scores = ((differences**2 / np.maximum(narrow[selected], wide)).T * precisions).T
    for widths in np.sqrt(bandwidths * wide_bandwidths):
        scores = _Kernel(masses.shape, widths).fit_constant(scores)
    shares = scores**2 / (scores**2 + _BLEND_SCORES[len(bandwidths)] ** 2)
    narrow[selected] = _normalize_masses(wide + differences * shares)
    return narrow


def _normalize_masses(masses: Array) -> Array:
    return masses / masses.sum(axis=(1, 2)[: masses.ndim - 1], keepdims=True)


def _estimate_masses(masses: Array, bandwidths: Array) -> Array:
    """Smooth `masses`, and then their ratio to the result, which removes most of the bias at peaks."""
    first, *others = (_Kernel(masses.shape, widths) for widths in bandwidths)
    estimate = np.ones_like(masses)
    for _ in range(2):
        mean, linear = first.fit_line(masses / estimate)
        for kernel in others:
            mean, linear = kernel.fit_constant(mean), kernel.fit_line(linear)[1]
        peaks = mean.max(axis=(1, 2)[: len(bandwidths)], keepdims=True)
        mean = np.maximum(mean, 1e-13 * peaks)  # above the rounding error of the FFT
        # This equals `linear` to first order, and is never negative.
        estimate *= mean * np.exp((linear / mean - 1).clip(-5, 2).astype(np.float32))
    return _normalize_masses(estimate)


class _Kernel:
    """Local regression along axis 1, which then becomes the last axis. A line is unbiased at the ends."""

    def __init__(self, shape: tuple[int, ...], bandwidths: Array) -> None:
        """Take the `shape` of the batch, and `bandwidths` [density]."""
        self._size = shape[1]
        self._offsets = np.arange(self._size) / bandwidths.reshape(-1, *[1] * (len(shape) - 1))
        self._weights = np.exp(-np.minimum(self._offsets**2 / 2, 200))
        self._spectrum, self._mass = self._transform_kernel(0), self._sum_kernel(0)

    def _transform_kernel(self, order: int) -> Array:
        """Return the spectrum of the kernel times the offset to the power `order`, which is 0 or 1."""
        half = np.fft.rfft(self._weights * self._offsets**order, 2 * self._size)
        return 2j * half.imag if order else 2 * half.real - 1

    def _sum_kernel(self, order: int) -> Array:
        """Return, at each cell, the sum over the grid of the kernel times the offset to the power `order`."""
        sums = np.cumsum(self._weights * self._offsets**order, axis=-1)
        return sums + (-1) ** order * sums[..., ::-1] - (order == 0)

    @functools.cached_property
    def _line_terms(self) -> tuple[Array, Array, Array]:
        """The first-order spectrum, and the factors of the two convolutions in a line's intercept."""
        first, second = self._sum_kernel(1), self._sum_kernel(2)
        determinant = self._mass * second - first**2
        return self._transform_kernel(1), second / determinant, first / determinant

    def _convolve_values(self, values: Array, *spectra: Array) -> list[Array]:
        transformed = np.fft.rfft(values.swapaxes(1, -1), 2 * self._size)
        return [np.fft.irfft(transformed * each)[..., : self._size] for each in spectra]

    def fit_constant(self, values: Array) -> Array:
        return self._convolve_values(values, self._spectrum)[0] / self._mass

    def fit_line(self, values: Array) -> tuple[Array, Array]:
        """Return the local constant fit and the local linear fit."""
        tilt_spectrum, total_factor, tilt_factor = self._line_terms
        total, tilt = self._convolve_values(values, self._spectrum, tilt_spectrum)
        return total / self._mass, total * total_factor - tilt * tilt_factor
