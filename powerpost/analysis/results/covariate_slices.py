"""Which covariate a regression is drawn along, and the values that the others take."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from powerpost.analysis.problems import InferenceProblem
from powerpost.errors import create_input_error, format_suggestion
from powerpost.model.arrays import OBSERVED, Array, Columns
from powerpost.model.distribution import Distribution
from powerpost.model.expression import Name, collect_names, normalize_name
from powerpost.spec.schema import Spec
from powerpost.spec.table import define_key
from powerpost.text import escape_text, format_number, format_symbol

_MAX_SLICE_COUNT = 200
_POOL_SIZE = 200  # covariate values to simulate where there are no rows


class RegressionOptions(Spec):
    along: str | None = define_key(
        "The covariate on a regression's horizontal axis. By default, the first continuous one."
    )
    at: dict[str, float | str | Annotated[list[float | str], Field(min_length=1)]] = define_key(
        "The other covariates' values, such as `at.age = 40`; a list gives a line for each. By default, each "
        "level of a group or of a two-valued covariate, and the mean of any other.",
        dict,
    )
    lines: int | None = define_key("How many sampled lines a regression shows; 8 by default.", ge=0, le=500)


@dataclass(frozen=True, eq=False)
class Slice:
    """One line's values of the covariates that are not on the axis."""

    values: Mapping[str, float]
    label: str  # the values that differ between slices
    group_values: Mapping[str, float]  # those of `values` that select this slice's rows

    def select_rows(self, columns: Columns) -> Array:
        """Return whether each row of `columns` belongs to this slice, as [row]."""
        matches = (columns[key] == value for key, value in self.group_values.items())
        return functools.reduce(np.logical_and, matches, np.ones(len(columns[OBSERVED]), bool))


class CovariateSlices:
    """`along` and `at`, resolved for `problems`, which have the same covariates."""

    def __init__(self, options: RegressionOptions, problems: Sequence[InferenceProblem]) -> None:
        self._model, self._data = problems[0].model, problems[0].data
        self.levels: Mapping[str, Sequence[str]] = self._data.levels
        self.trials = self._find_trials_column()
        self._names = {key: name for key, name in self._model.covariates.items() if key != self.trials}
        pools = [_get_covariate_pool(problem) for problem in problems]
        self.columns = {key: np.concatenate([pool[key] for pool in pools]) for key in self._names}
        self.along = self._resolve_name(options.along, "along") if options.along else self._choose_along()
        stated = {self._resolve_name(name, "at", name): (name, value) for name, value in options.at.items()}
        if self.along in stated:
            message = f"`{self._names[self.along]}` is on the horizontal axis, so it takes every value"
            raise create_input_error(f"{message}; remove this, or set `along`", "at", stated[self.along][0])
        others = [key for key in self._names if key != self.along]
        self._group_keys = [key for key in others if key in self.levels or self._count_distinct(key) == 2]
        choices = {
            key: np.unique(self.columns[key]).tolist()
            for key in self._group_keys
            if key in self.levels or not self._find_parent(key)
        }
        choices |= {key: self._parse_values(key, *entry) for key, entry in stated.items()}
        self.varied_names = " and ".join(self.get_name(key) for key in choices if len(choices[key]) > 1)
        free_keys = [key for key in others if key not in choices]
        # A group-level covariate takes its group's value, since no other occurs with that group.
        self._parents = {key: parent for key in free_keys if (parent := self._find_parent(key))}
        self.slices, self.note = self._build_slices(
            choices, [key for key in free_keys if key not in self._parents]
        )

    def get_name(self, key: str) -> str:
        """Return the display name of the covariate `key`: its column's, if the spec maps it to one."""
        name, column = self._names[key], self._data.names.get(key)
        return escape_text(column) if column and column != name else format_symbol(name)

    def bind_covariates(self, covariate_slice: Slice, x: Array) -> Columns:
        """Return every covariate of `covariate_slice` at the positions `x` [point], each as [point]."""
        values = {**covariate_slice.values, self.along: x} | ({self.trials: 1.0} if self.trials else {})
        for key, (parent, by_level) in self._parents.items():
            values[key] = by_level[np.asarray(values[parent], int)]
        return {
            key: np.broadcast_to(value, x.shape).astype(int if key in self.levels else float)
            for key, value in values.items()
        }

    def describe_values(self, covariate_slice: Slice) -> dict[str, float | str]:
        """Return the values of `covariate_slice` by covariate name, with levels as text."""
        return {
            self._names[key]: self.levels[key][int(value)] if key in self.levels else float(value)
            for key, value in covariate_slice.values.items()
        }

    def _find_trials_column(self) -> str | None:
        """Return a binomial's trials if they are a column beside a covariate. Proportions are then drawn."""
        component, covariates = self._model.likelihood.single_component, self._model.covariates
        if not component or component.name != "binomial" or len(covariates) < 2:
            return None
        trials, probability = (component.arguments_by_name[name] for name in ("n", "p"))
        is_column = isinstance(trials, Name) and trials.key in covariates.keys() - collect_names(probability)
        return trials.key if is_column and isinstance(trials, Name) else None

    def _resolve_name(self, name: str, *spec_key: str) -> str:
        if (key := normalize_name(name)) not in self._names:
            remedy = format_suggestion(name, self._names.values())
            raise create_input_error(f"the likelihood has no covariate `{name}`; {remedy}", *spec_key)
        return key

    def _count_distinct(self, key: str) -> int:
        return len(np.unique(self.columns[key]))

    def _choose_along(self) -> str:
        """Prefer a covariate that moves the line, then a numeric one, then one with over two values."""
        in_location = {
            key for node in self._model.likelihood.get_arguments("locations") for key in collect_names(node)
        }
        return min(
            self._names,
            key=lambda key: (key not in in_location, key in self.levels, self._count_distinct(key) <= 2),
        )

    def _parse_values(self, key: str, name: str, entry: Any) -> list[float]:
        values = []
        for value in entry if isinstance(entry, list) else [entry]:
            if levels := self.levels.get(key):
                text = value if isinstance(value, str) else f"{value:.15g}"
                if text not in levels:
                    remedy = format_suggestion(text, levels)
                    raise create_input_error(f"`{name}` has no level `{text}`; {remedy}", "at", name)
                value = levels.index(text)
            elif isinstance(value, str):
                raise create_input_error(
                    f'`{name}` is numeric, and "{value}" is text; write a number', "at", name
                )
            values.append(value)
        return list(dict.fromkeys(values))

    def _format_value(self, key: str, value: float) -> str:
        if key in self.levels:
            return f"{self.get_name(key)} = {escape_text(self.levels[key][int(value)])}"
        return f"{self.get_name(key)} = {format_number(value, 6)}"

    def _build_slices(self, choices: dict[str, list[float]], free_keys: list[str]) -> tuple[list[Slice], str]:
        """Return a slice for each combination of `choices`, and a note of the values that they share."""
        if (count := math.prod(map(len, choices.values()))) > _MAX_SLICE_COUNT:
            names = " and ".join(self._names[key] for key, values in choices.items() if len(values) > 1)
            message = f"the values of {names} make {count:,} lines; the maximum is {_MAX_SLICE_COUNT}"
            raise create_input_error(f"{message}; fix some of them under `at`", "at")
        means = {key: _round_mean(self.columns[key]) for key in free_keys}
        slices = []
        for combination in itertools.product(*choices.values()):
            values = dict(zip(choices, combination, strict=True))
            label = ", ".join(
                self._format_value(key, values[key]) for key in choices if len(choices[key]) > 1
            )
            groups = {
                key: value
                for key, value in values.items()
                if key in self._group_keys and value in self.columns[key]
            }
            slices.append(Slice(values | means, label, groups))
        shared = {key: values[0] for key, values in choices.items() if len(values) == 1} | means
        note = ", ".join(itertools.starmap(self._format_value, shared.items()))
        return slices, note and f"At {note}"

    def _find_parent(self, key: str) -> tuple[str, Array] | None:
        """Return a categorical covariate within whose levels `key` is constant, and its values [level]."""
        for parent in filter(self.levels.__contains__, self._names):
            codes, column = self.columns[parent].astype(int), self.columns[key]
            by_level = np.full(len(self.levels[parent]), column.mean())
            by_level[codes] = column
            if (by_level[codes] == column).all():
                return parent, by_level
        return None


def _get_covariate_pool(problem: InferenceProblem) -> Columns:
    """Return values [row] of each covariate: the data's, or without rows those that `n` excluded."""
    data = problem.data
    if data.size:
        return data.columns
    sources = data.process.covariates if data.process else data.covariate_pool
    pool: Columns = {
        key: source.draw_sample(np.random.default_rng(0), (_POOL_SIZE,), {})
        if isinstance(source, Distribution)
        else source
        for key, source in sources.items()
    }
    default = np.linspace(0, 1, 3)
    return {key: pool[key] if len(pool.get(key, ())) else default for key in problem.model.covariates}


def _round_mean(column: Array) -> float:
    """Return the mean of `column`, rounded to about a tenth of its sd so that it prints exactly."""
    if not (sd := column.std()):
        return float(column[0])
    return round(float(column.mean()), 1 - math.floor(math.log10(sd))) + 0.0
