import numpy as np

from powerpost.model.arrays import Array
from powerpost.model.family import REAL, Family


class Triangular(Family):
    arguments = {"low": REAL, "mode": REAL, "high": REAL}
    synonyms = {"lower": "low", "min": "low", "left": "low", "upper": "high", "max": "high", "right": "high"}
    locations = ("low", "mode", "high")
    bounds = ("low", "high")
    corners = ("mode",)
    spiky = True

    def compute_log_density(self, x: Array, low: Array, mode: Array, high: Array) -> Array:
        with np.errstate(all="ignore"):
            height = np.where(
                x == mode, 1, np.where(x < mode, (x - low) / (mode - low), (high - x) / (high - mode))
            )
            is_valid = (low <= x) & (x <= high) & (low <= mode) & (mode <= high) & (low < high)
            return np.where(is_valid, np.log(2 * height / (high - low)), -np.inf)

    def compute_center(self, low: Array, mode: Array, high: Array) -> Array:
        return (low + mode + high) / 3

    def get_support(self, low: Array, mode: Array, high: Array) -> tuple[Array, Array]:
        return low, high

    def compute_tail(self, x: Array, low: Array, mode: Array, high: Array, *, upper: bool) -> Array:
        if upper:
            x, low, mode, high = -x, -high, -mode, -low
        rising = (x - low) ** 2 / (mode - low)
        falling = mode - low + (x - mode) * (2 * high - x - mode) / (high - mode)
        return np.where(x < mode, rising, falling) / (high - low)

    def invert_tail(self, probability: Array, low: Array, mode: Array, high: Array, *, upper: bool) -> Array:
        if upper:
            return -self.invert_tail(probability, -high, -mode, -low, upper=False)
        excess = probability * (high - low) - (mode - low)
        root = np.sqrt((1 - probability) * (high - low) / (high - mode))
        return np.where(
            excess <= 0, low + np.sqrt(probability * (high - low) * (mode - low)), mode + excess / (1 + root)
        )
