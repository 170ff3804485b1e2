"""Load the datasets that a `[data]` table describes."""

from collections.abc import Mapping

import numpy as np

from powerpost import limits
from powerpost.analysis.datasets import Dataset
from powerpost.errors import Diagnostic, PowerpostError, attach_error_key, create_input_error
from powerpost.model.arrays import Array
from powerpost.model.definition import BUILTIN_CONSTANTS
from powerpost.model.distribution import Distribution
from powerpost.model.expression import normalize_name
from powerpost.model.levels import collect_categorical_columns, resolve_categorical
from powerpost.model.model import Model
from powerpost.model.notation import parse_distribution
from powerpost.spec.data_table import DataFrame, DataTable
from powerpost.spec.documents import InputDigests
from powerpost.spec.merge import SOURCES
from powerpost.spec.values import Formula
from powerpost.stats.process import DataGeneratingProcess
lazy from powerpost.analysis.table_sources import open_source, read_datasets
lazy from powerpost.io.tables.conversion import convert_levels
lazy from powerpost.io.tables.table import ReadOptions
lazy from powerpost.model.condition import Condition, parse_condition

_REQUIRED_SOURCES = {
    "counts": ("values",),
    **dict.fromkeys(("sheet", "header", "skip_rows"), ("file",)),
    **dict.fromkeys(("column", "decimal"), ("file", "frame")),
    **dict.fromkeys(("success", "where", "group", "missing"), ("file", "values")),
}


def load_datasets(
    table: DataTable, model: Model, inputs: InputDigests, constants: Mapping[str, float]
) -> list[Dataset]:
    """Load one dataset for each level of `group`, with the columns that `model` uses."""
    condition = _parse_where(table, constants)
    given = {normalize_name(name): name for name in table.covariates}
    covariates = {key: name for key, name in model.covariates.items() if key not in constants}
    constants = {key: value for key, value in BUILTIN_CONSTANTS.items() if key not in given} | {**constants}
    truth = table.simulate.distribution.bind_constants(constants) if table.simulate else None
    used = covariates | (truth.names if truth else {})
    optional = model.optional_columns
    known = {*used, *optional, *(condition.columns if condition else ()), normalize_name(str(table.group))}
    diagnostics = _find_key_conflicts(table) + [
        Diagnostic(
            f"no formula uses `{name}` as a covariate; remove it, or check its spelling",
            key=("data", "covariates", name),
        )
        for key, name in given.items()
        if key not in known
    ]
    has_columns = table.file is not None or isinstance(table.values, DataFrame)
    alternative = "give its values under [data] covariates"
    for key in [key for key in used if key not in given and not has_columns]:
        if key in covariates:
            diagnostics.append(model.definition.describe_missing_prior(key, alternative))
        else:
            message = (
                f"the true process needs a number in place of `{used[key]}`; write one, or {alternative}"
            )
            diagnostics.append(Diagnostic(message, key=("data", "simulate")))
    if diagnostics:
        raise PowerpostError(diagnostics)
    categorical = set(model.categorical_columns)
    if truth:
        return [_simulate_dataset(table, truth, categorical, constants)]
    try:
        return read_datasets(table, inputs, covariates, optional, categorical, condition)
    except PowerpostError as error:
        implicit = {("data", "covariates", key) for key in covariates.keys() - given.keys()}
        raise PowerpostError(
            model.definition.describe_missing_prior(
                str(each.key[-1]), f"name a column ({each.message.partition(';')[0]})"
            )
            if each.key in implicit
            else each
            for each in error.problems
        ) from None


def validate_data_table(table: DataTable, inputs: InputDigests) -> None:
    """Validate what does not depend on a model, which alone tells covariates from observations."""
    if diagnostics := _find_key_conflicts(table):
        raise PowerpostError(diagnostics)
    condition = _parse_where(table, {})
    if table.file is not None and (table.column is None or condition):  # `where` may name constants
        open_source(table, inputs, {})
    elif table.file is not None:
        read_datasets(table, inputs, {}, {}, set(), None)


def _parse_where(table: DataTable, constants: Mapping[str, float]) -> Condition | None:
    with attach_error_key("data", "where"):
        return None if table.where is None else parse_condition(table.where).bind_constants(constants)


def _find_key_conflicts(table: DataTable) -> list[Diagnostic]:
    sources = [source for source in SOURCES if getattr(table, source) is not None]
    messages = {key: f"`{key}` and `{sources[0]}` both give the data; keep one source" for key in sources[1:]}
    available = {*sources, "frame"} if isinstance(table.values, DataFrame) else set(sources)
    for key, required in _REQUIRED_SOURCES.items():
        if getattr(table, key) is not None and available.isdisjoint(required):
            names = " or ".join(f"`{source}`" for source in required if source in SOURCES)
            messages[key] = f"this goes with {names}; add that, or remove this"
    if table.n and not sources:
        messages["n"] = "there are no data to take these from; add `simulate`, `values` or `file`"
    if (total := sum(table.counts or [])) > limits.ROWS:
        messages["counts"] = f"these add up to {total:,}, over the limit of {limits.ROWS:,}; use fewer"
    return [Diagnostic(message, key=("data", key)) for key, message in messages.items()]


def _simulate_dataset(
    table: DataTable, truth: Distribution, categorical: set[str], constants: Mapping[str, float]
) -> Dataset:
    lengths = [len(source) for source in table.covariates.values() if isinstance(source, np.ndarray | list)]
    if (size := table.n if table.n is not None else next(iter(lengths), None)) is None:
        raise create_input_error(
            "the number of points to simulate is missing; add, say, n = 100", "data", "simulate"
        )
    if (count := len(table.covariates) - len(lengths)) > limits.SIMULATED_COVARIATES:
        message = f"{count} simulated covariates exceed the limit of {limits.SIMULATED_COVARIATES}; use fewer"
        raise create_input_error(message, "data", "covariates")
    categorical = categorical.union(*map(collect_categorical_columns, truth.expressions))
    sources: dict[str, Distribution | Array] = {}
    pool: dict[str, Array] = {}
    levels: dict[str, tuple[str, ...]] = {}
    for name, source in table.covariates.items():
        key = normalize_name(name)
        with attach_error_key("data", "covariates", name):
            if isinstance(source, np.ndarray | list):
                pool[key], column_levels = _convert_listed_covariate(source, size, key in categorical)
                sources[key] = pool[key][:size]
                levels |= {key: column_levels} if key in categorical else {}
            elif key in categorical:
                raise create_input_error("a column of levels cannot be simulated; give it as a list")
            else:
                sources[key] = _bind_covariate_distribution(source, constants)

    def create_row_error(row: int, message: str) -> PowerpostError:
        return create_input_error(
            f"at simulated point {row + 1:,}, {message}; change this or the likelihood", "data", "simulate"
        )

    with attach_error_key("data", "simulate"):
        truth = truth.rewrite_expressions(lambda node: resolve_categorical(node, levels))
    process = DataGeneratingProcess(truth, sources)
    columns = process.sample_data(table.seed, (size,))
    return Dataset(columns, create_row_error, table.seed, process, levels=levels, covariate_pool=pool)


def _convert_listed_covariate(
    source: Array | list[str], size: int, is_categorical: bool
) -> tuple[Array, tuple[str, ...]]:
    if isinstance(source, list) and not is_categorical:
        raise create_input_error("this holds text; use it as an index, or compare it with quoted text")
    values, levels = (
        convert_levels(source, ReadOptions("", {})) if is_categorical else (np.asarray(source), ())
    )
    if len(values) < size:
        raise create_input_error(
            f"this needs {size:,} values, and has {len(values):,}; give one for each point"
        )
    if (is_missing := np.isnan(values)).any():
        raise create_input_error(f"item {is_missing.argmax() + 1:,} is missing; give a value for each point")
    return values.astype(int) if is_categorical else values, levels


def _bind_covariate_distribution(source: Formula | str | int, constants: Mapping[str, float]) -> Distribution:
    if not isinstance(source, Formula):
        parse_distribution(str(source)[: limits.EXPRESSION_LENGTH])  # raises the syntax error
        message = f"expression length is {len(str(source)):,} characters"
        raise create_input_error(f"{message}; the maximum is {limits.EXPRESSION_LENGTH:,}")
    distribution = source.distribution.bind_constants(constants)
    if name := next(iter(distribution.names.values()), None):
        raise create_input_error(f"this takes only numbers and constants; replace `{name}`")
    return distribution
