"""The draws of every fitted stage, within a memory budget."""

from functools import partial

from powerpost.inference.draws.sample import SampleSummary, summarize_sample
from powerpost.inference.smc.estimate import Estimate
from powerpost.inference.smc.stage import Stage
from powerpost.inference.threads import map_in_threads
from powerpost.model.arrays import Array

_MAX_CACHED_CELL_COUNT = 16_000_000


class DrawStore:
    """Caches one block of variables at every stage, and every variable at the latest stage.

    Once the variables do not all fit, each is summarized as its stage is added. That is quicker than
    regenerating every stage even once, and reading the variables in turn would do so for each block.
    """

    def __init__(self, keys: list[str]) -> None:
        self._rows = {key: row for row, key in enumerate(keys)}
        self._block_size = len(keys)
        self._draw_count = 0
        self.estimates: dict[Stage, Estimate] = {}
        self._blocks: dict[Stage, tuple[int, Array]] = {}
        self._latest: tuple[Stage, Array] | None = None
        self._summaries: dict[Stage, list[SampleSummary]] = {}

    def add_estimate(self, estimate: Estimate, values: Array) -> None:
        """Add `estimate` with its `values` [variable, draw]. All are added before any is read."""
        if replaced := self.estimates.get(estimate.stage):
            self._draw_count -= len(replaced.weights)
        self.estimates[estimate.stage] = estimate
        self._draw_count += values.shape[1]
        if self._summaries or values.shape[0] * self._draw_count > _MAX_CACHED_CELL_COUNT:
            earlier = {} if self._summaries else {stage: block for stage, (_, block) in self._blocks.items()}
            for stage, rows in (earlier | {estimate.stage: values}).items():
                summarize_row = partial(summarize_sample, weights=self.estimates[stage].weights)
                self._summaries[stage] = map_in_threads(summarize_row, rows)
        while self._block_size > 1 and self._block_size * self._draw_count > _MAX_CACHED_CELL_COUNT:
            self._block_size = self._block_size * 2 // 3
            for stage, (_, block) in self._blocks.items():
                self._blocks[stage] = 0, block[: self._block_size].copy()
        self._cache_values(estimate.stage, 0, values)

    def _cache_values(self, stage: Stage, block: int, values: Array) -> None:
        self._blocks[stage] = block, values[block * self._block_size :][: self._block_size].copy()
        self._latest = stage, values

    def get_values(self, key: str, stage: Stage) -> Array:
        block, offset = divmod(self._rows[key], self._block_size)
        if self._blocks[stage][0] != block:
            if self._latest and self._latest[0] == stage:
                return self._latest[1][self._rows[key]]
            self._cache_values(stage, block, self.estimates[stage].generate_values())
        return self._blocks[stage][1][offset]

    def summarize_variable(self, key: str, stage: Stage) -> SampleSummary:
        if self._summaries:
            return self._summaries[stage][self._rows[key]]
        return summarize_sample(self.get_values(key, stage), self.estimates[stage].weights)

    def get_moments(self, key: str, stage: Stage) -> Array:
        """Return the mean and the sd, with NaN for one that does not exist or cannot be estimated."""
        return self.estimates[stage].assessment.get_reliable_moments()[:, self._rows[key]]
