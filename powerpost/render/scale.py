"""The mapping between data values and pixel positions along an axis."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from powerpost.scene import Axis

_MAX_COORDINATE = 20_000  # Agg's coordinates overflow not far beyond this
_MAX_PADDING = 0.35  # of the axis length, at each end


class Scale(NamedTuple):
    axis: Axis
    low: float  # the axis limits, extended by `axis.room`
    high: float
    start: float  # the pixel positions of `low` and `high`
    end: float

    @classmethod
    def from_axis(cls, axis: Axis, start: float, end: float, unit: float) -> Self:
        before, after = (min(padding * unit / abs(end - start), _MAX_PADDING) for padding in axis.room)
        low, high = (math.log(value) if axis.scale == "log" else value for value in (axis.low, axis.high))
        length = (high - low) / (1 - before - after)
        low, high = (
            math.exp(value) if axis.scale == "log" else value
            for value in (low - before * length, high + after * length)
        )
        return cls(axis, low, high, start, end)

    def contains_value(self, values: Any) -> Any:
        return (self.low <= values) & (values <= self.high)

    def to_pixels(self, values: Any) -> Any:
        """Convert `values`, a number or an array of any shape."""
        if self.axis.scale == "log":
            fraction = (np.log(np.maximum(values, 1e-300)) - math.log(self.low)) / self._log_length
        else:
            fraction = (np.asarray(values, dtype=float) - self.low) / (self.high - self.low)
        pixels = self.start + fraction * (self.end - self.start)
        return np.minimum(np.maximum(pixels, -_MAX_COORDINATE), _MAX_COORDINATE)

    def to_values(self, pixels: Any) -> Any:
        """Invert `to_pixels`."""
        fraction = (pixels - self.start) / (self.end - self.start)
        if self.axis.scale == "log":
            return np.exp(np.clip(math.log(self.low) + fraction * self._log_length, -700, 700))
        return self.low + fraction * (self.high - self.low)

    @property
    def _log_length(self) -> float:
        return math.log(self.high) - math.log(self.low)
