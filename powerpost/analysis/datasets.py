"""A data set, as the models and the plots read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from powerpost.model.arrays import OBSERVED, Array, Columns
from powerpost.model.validation import RowErrorFactory
from powerpost.stats.process import DataGeneratingProcess


@dataclass(frozen=True, eq=False)
class Dataset:
    columns: Columns  # [row]; a categorical column holds integer codes into its `levels`
    create_row_error: RowErrorFactory
    seed: int = 0
    process: DataGeneratingProcess | None = None
    skipped: int = 0  # rows with a missing value
    names: Mapping[str, str] = field(default_factory=dict)  # of the columns that the spec names
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the same in every group
    group: str | None = None
    source: Mapping[str, Any] = field(default_factory=dict)  # what was read from a file or a data frame
    row_ids: Array | None = None  # [row]: the line, row or item number; None for simulated data
    covariate_pool: Columns = field(default_factory=dict)  # the covariates, including rows past `n`
    outcome_labels: tuple[str, str] | None = None  # for 0 and 1, where the observations were text

    @property
    def x(self) -> Array:
        return self.columns[OBSERVED]

    @property
    def name(self) -> str:
        return self.names.get(OBSERVED, "")

    @property
    def size(self) -> int:
        return len(self.x)


def format_source(source: Mapping[str, Any]) -> str:
    """Format `Dataset.source` as one line."""
    parts = [source["file"] or "the data frame"]
    parts += [f"{key} {source[key]!r}" for key in ("sheet", "column", "group") if source[key] is not None]
    text = f"{', '.join(parts)}: {source['rows_used']:,} rows used"
    if source["lines"]:
        unit = "lines" if source["file"] and source["sheet"] is None else "rows"
        text += " ({} {:,} to {:,}), with values from {:g} to {:g}".format(
            unit, *source["lines"], *source["range"]
        )
    return f"{text}; {source['rows_skipped']:,} skipped"
