"""Draws in arrays with named dimensions: netCDF variables, a DataTree or a dict."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from powerpost.io.draws.store import POSTERIOR, Array, DrawsStore, StoredVariable, create_draws_error

SAMPLE_DIMENSIONS = ("chain", "draw")
_BLOCK_SIZE = 4_000_000  # the most values to hold at once


@dataclass(frozen=True)
class ArrayVariable:
    dimensions: Sequence[str]  # include "chain" and "draw", in any position
    shape: Sequence[int]
    read_block: Callable[[tuple[slice, ...]], Array]
    read_coordinates: Callable[[str], Any]  # a dimension's labels, or None where it has none
    chunk_shape: Sequence[int] | None = None  # of a compressed file, which is best read a chunk at a time

    @cached_property
    def _sample_axes(self) -> list[int]:
        return [self.dimensions.index(name) for name in SAMPLE_DIMENSIONS]

    @cached_property
    def _element_axes(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in self._sample_axes]

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self._sample_axes)

    @cached_property
    def labels(self) -> Sequence[str]:
        axes = []
        for axis in self._element_axes:
            coordinates = self.read_coordinates(self.dimensions[axis])
            labels = [] if coordinates is None else [str(each).removesuffix(".0") for each in coordinates]
            is_unique = len(set(labels)) == self.shape[axis]
            axes.append(labels if is_unique else list(map(str, range(self.shape[axis]))))
        return list(map(",".join, itertools.product(*axes)))

    def _read_slices(self, slices: Sequence[slice]) -> Array:
        """Return a block as [chain, draw, element]."""
        block = np.asarray(self.read_block(tuple(slices)), dtype=float)
        block = block.transpose(self._sample_axes + self._element_axes)
        return block.reshape(*block.shape[:2], -1)

    @cached_property
    def _all_elements(self) -> Array:
        return self._read_slices([slice(None)] * len(self.shape))

    def read_element(self, index: int) -> Array:
        if math.prod(self.shape) <= _BLOCK_SIZE:
            return self._all_elements[..., index]
        subscripts = np.unravel_index(index, [self.shape[axis] for axis in self._element_axes])
        selected = {
            axis: slice(each, each + 1) for axis, each in zip(self._element_axes, subscripts, strict=True)
        }
        return self._read_slices([selected.get(axis, slice(None)) for axis in range(len(self.shape))])[..., 0]

    def read_sum(self) -> Array:
        steps = list(self.chunk_shape or [1] * len(self.shape))
        for axis in reversed(range(len(steps))):  # extend the block by whole chunks, innermost axis first
            steps[axis] = min(steps[axis] * max(_BLOCK_SIZE // math.prod(steps), 1), self.shape[axis]) or 1
        total = np.zeros(self.sample_shape)
        for starts in itertools.product(*map(range, [0] * len(steps), self.shape, steps, strict=True)):
            slices = [slice(start, start + step) for start, step in zip(starts, steps, strict=True)]
            total[tuple(slices[axis] for axis in self._sample_axes)] += self._read_slices(slices).sum(axis=-1)
        return total


def create_array_store(label: str, groups: Mapping[str, Mapping[str, ArrayVariable]]) -> DrawsStore:
    """Create a store from the `groups` that have as many chains and draws as the posterior."""
    if not groups.get(POSTERIOR):
        raise create_draws_error(
            f"{label} has no `posterior` group with the dimensions `chain` and `draw`; "
            "use what the sampler returned, as in pm.sample().to_netcdf(path)"
        )
    first_name, first = next(iter(groups[POSTERIOR].items()))
    kept: dict[str, dict[str, StoredVariable]] = {}
    for group, members in groups.items():
        for name, variable in members.items():
            if variable.sample_shape == first.sample_shape:
                kept.setdefault(group, {})[name] = variable
            elif group in (POSTERIOR, "log_likelihood", "log_prior"):
                raise create_draws_error(
                    f"in {label}, (chains, draws) is {first.sample_shape} for `{first_name}` and "
                    f"{variable.sample_shape} for `{name}` in `{group}`; give every array the same draws"
                )
    return DrawsStore(label, kept, *first.sample_shape)


def is_draws_array(array: Any, dimensions: Sequence[str]) -> bool:
    return set(SAMPLE_DIMENSIONS) <= set(dimensions) and np.dtype(array.dtype).kind in "biuf"


def open_memory_draws(content: Any) -> DrawsStore:
    """Open a DataTree, a dict of arrays, or a dict of such dicts keyed by group."""
    if not isinstance(content, dict):
        nodes = {POSTERIOR: content} if content.data_vars else content.children
        groups = {
            group: {
                str(name): _wrap_data_array(array)
                for name, array in node.data_vars.items()
                if is_draws_array(array, array.dims)
            }
            for group, node in nodes.items()
        }
        return create_array_store("the DataTree", groups)
    is_nested = all(isinstance(each, Mapping) for each in content.values())
    arrays = {
        group: {str(name): _convert_array(name, value) for name, value in members.items()}
        for group, members in (content if is_nested else {POSTERIOR: content}).items()
    }
    shapes = {array.shape[:2] for array in arrays.get(POSTERIOR, {}).values()}
    # NumPyro's get_samples() merges the chains, so its arrays are [draw, ...].
    has_chains = all(len(shape) == 2 for shape in shapes) and any(shape[0] <= shape[1] for shape in shapes)
    groups = {
        group: {name: _wrap_array(array if has_chains else array[None]) for name, array in members.items()}
        for group, members in arrays.items()
    }
    return create_array_store("the dict of draws", groups)


def _convert_array(name: str, value: Any) -> Array:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.empty(())
    if not array.ndim or array.dtype.kind not in "biuf":
        raise create_draws_error(
            f"`{name}` is not an array of real numbers; give it the shape [chain, draw, …]"
        )
    return array


def _wrap_array(array: Array) -> ArrayVariable:
    array = array if array.ndim > 1 else array[None]
    dimensions = [*SAMPLE_DIMENSIONS, *map(str, range(array.ndim - 2))]
    return ArrayVariable(dimensions, array.shape, array.__getitem__, lambda _: None)


def _wrap_data_array(array: Any) -> ArrayVariable:
    return ArrayVariable(array.dims, array.shape, lambda slices: array[slices].values, array.indexes.get)
