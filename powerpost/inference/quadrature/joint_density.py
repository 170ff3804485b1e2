"""The density of two variables on a grid that is fine enough to contour."""

from collections.abc import Sequence

import numpy as np

from powerpost.errors import create_input_error
from powerpost.inference.protocols import JointDensity
from powerpost.inference.quadrature.draws import DrawCache, compute_weighted_quantiles
from powerpost.model.arrays import Array
from powerpost.model.model import Model

_SUBDIVISIONS = 3
_THRESHOLD_POINTS = 40  # along each parameter
_MAX_CELL_FRACTION = 1 / 9
_MAX_BEND = 2.5  # in cell heights; the stagger of the weighted draws accounts for up to 2
_MAX_FOLDED_MASS = 1e-3
_DIFFERENCE_STEP = 1e-6  # in u


@np.errstate(all="ignore")
def compute_joint_density(
    draws: DrawCache, column: int, row: int, names: tuple[str, str], levels: Sequence[float]
) -> JointDensity | None:
    """Return the density of the variables `names`, with the thresholds that enclose `levels`.

    Return None if the map from the parameters to them folds, so that no change of variables gives it.
    """
    model = draws.posteriors.model
    points, weights = draws.get_weighted_draws(column, row, _THRESHOLD_POINTS)
    is_identity = set(names) == set(model.keys) and len(model.keys) == 2
    if not is_identity:
        determinant = _compute_determinant(model, names, points) if len(model.keys) == 2 else 0.0
        positive, negative = (np.sum(weights * (sign * determinant > 0)) for sign in (1, -1))
        if positive + negative < 0.5:
            first, second = (model.variable_names[name] for name in names)
            message = f"{first} and {second} have no joint density, as one determines the other"
            raise create_input_error(f"{message}; select two variables that vary independently", "model")
        if min(positive, negative) > _MAX_FOLDED_MASS:
            return None

    def compute_log_density(theta: list[Array]) -> Array:
        log_density = draws.compute_log_density(column, row, theta)
        if is_identity:
            return log_density
        return np.fmax(log_density - np.log(np.abs(_compute_determinant(model, names, theta))), -np.inf)

    log_density = compute_log_density(points)
    thresholds = compute_weighted_quantiles(log_density, weights, 1 - np.array(levels))
    grid = _crop_grid(points, log_density > thresholds.min() - 1)
    if not _has_regular_cells(grid):
        grid = draws.get_grid(column, row)
        grid = _crop_grid(grid, compute_log_density(grid) > thresholds.min() - 1)
    grid = [_subdivide_rows(_subdivide_rows(values.T).T) for values in grid]
    log_density = np.clip(compute_log_density(grid), thresholds.min() - 30, thresholds.max() + 300)
    x, y = _evaluate_pair(model, names, grid)
    return JointDensity(x, y, log_density, thresholds)


def _evaluate_pair(model: Model, names: tuple[str, str], theta: list[Array]) -> Array:
    values = model.evaluate_variables(theta)
    return np.array([values[name] for name in names])


def _compute_determinant(model: Model, names: tuple[str, str], theta: list[Array]) -> Array:
    """Return the Jacobian determinant of `names` at `theta`, or 0 where it is within its rounding error."""
    derivatives = []
    for index, parameter in enumerate(model.parameters):
        u = parameter.transform.to_unconstrained(theta[index])
        above, below = (parameter.transform.to_constrained(u + sign * _DIFFERENCE_STEP) for sign in (1, -1))
        upper, lower = (
            _evaluate_pair(model, names, [value, theta[1 - index]][:: 1 - 2 * index])
            for value in (above, below)
        )
        derivatives.append((upper - lower) / (above - below))
    direct, cross = derivatives[0][0] * derivatives[1][1], derivatives[0][1] * derivatives[1][0]
    return np.where(np.abs(direct - cross) > 1e-6 * np.abs(direct), direct - cross, 0)


def _crop_grid(grid: list[Array], mask: Array) -> list[Array]:
    """Crop `grid` (each [row, column]) to one cell beyond the bounding box of `mask`."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis) | ~mask.any()) for axis in (1, 0))
    return [
        values[max(rows[0] - 1, 0) : rows[-1] + 2, max(columns[0] - 1, 0) : columns[-1] + 2]
        for values in grid
    ]


def _has_regular_cells(grid: list[Array]) -> bool:
    """Return whether no cell is wide, as between modes, and no grid line bends sharply, as in a funnel."""
    widths, heights = np.diff(grid[0][:, 0]), np.diff(grid[1])
    return bool(
        widths.max() < _MAX_CELL_FRACTION * widths.sum()
        and (heights.max(axis=1) < _MAX_CELL_FRACTION * heights.sum(axis=1)).all()
        and (np.abs(np.diff(grid[1][:, 1:], 2, axis=0)) < _MAX_BEND * heights[1:-1]).all()
    )


def _subdivide_rows(values: Array) -> Array:
    """Interpolate linearly between the rows of `values` [row, column]."""
    fractions = np.arange(_SUBDIVISIONS)[:, None] / _SUBDIVISIONS
    inner = values[:-1, None] + fractions * np.diff(values, axis=0)[:, None]
    return np.concatenate([inner.reshape(-1, values.shape[1]), values[-1:]])
