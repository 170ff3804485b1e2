"""What the global search tells the integrator about one parameter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from powerpost.model.arrays import Array


class ModeHints(NamedTuple):
    """Values of θ. Each array is [value, row], padded with NaN."""

    knots: Array  # points to add to the initial scan, with the highest mode first
    edges: Array  # points at which panels must end
    window: Array  # [2, row]: the interval outside which the mass is negligible
    span: Array  # [2, row]: the interval over which the parameter has features
    reference: Array  # [1, row]: the other parameter at the highest mode
    peripheral_mass: Array  # [1, row]: the fraction of the mass in `FeatureGrid.periphery`

    @classmethod
    def stack_rows(cls, rows: Sequence[ModeHints | None]) -> ModeHints:
        """Combine rows whose arrays are [value]. A row that is None has no hints."""
        arrays = []
        for position, min_length in enumerate((1, 0, 2, 2, 1, 1)):
            parts = [row[position] if row else () for row in rows]
            array = np.full((max(min_length, *map(len, parts)), len(rows)), np.nan)
            for row_index, part in enumerate(parts):
                array[: len(part), row_index] = part
            arrays.append(array)
        return cls(*arrays)

    def select_rows(self, rows: Array) -> ModeHints:
        """Return the hints of `rows`, without the padding that only other rows need."""
        knots, edges, *rest = (array[:, rows] for array in self)
        is_knot_used = ~np.isnan(knots).all(axis=1)
        is_knot_used[0] = True
        return ModeHints(knots[is_knot_used], edges[~np.isnan(edges).all(axis=1)], *rest)

    def add_knots(self, rows: Array, theta: Array) -> ModeHints:
        """Return the hints with more knots: `theta` [knot], each in its entry of `rows` [knot]."""
        order = np.argsort(rows, kind="stable")
        rank = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
        knots = np.full((rank.max() + 1, self.knots.shape[1]), np.nan)
        knots[rank, rows[order]] = theta[order]
        window = np.array(
            [
                np.minimum(self.window[0], np.fmin.reduce(knots, initial=np.inf)),
                np.maximum(self.window[1], np.fmax.reduce(knots, initial=-np.inf)),
            ]
        )
        return self._replace(knots=np.concatenate([self.knots, knots]), window=window)
