"""The inference problems that a spec compares: each is one model with one data set."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from powerpost.analysis.data_loading import load_datasets
from powerpost.analysis.datasets import Dataset
from powerpost.analysis.models import build_model
from powerpost.analysis.variables import Variable
from powerpost.errors import Diagnostic, PowerpostError, create_input_error
from powerpost.inference.backends import fit_posteriors
from powerpost.inference.protocols import Posterior, Sweep
from powerpost.model.arrays import select_prefix
from powerpost.model.definition import LIKELIHOOD_KEY
from powerpost.model.expression import evaluate_expression, normalize_name
from powerpost.model.model import Model
from powerpost.spec.data_table import DataTable
from powerpost.spec.documents import InputDigests
from powerpost.spec.load import Variant
from powerpost.spec.merge import scan_names
from powerpost.spec.schema import Spec
from powerpost.spec.values import Formula
from powerpost.text import format_count
lazy from powerpost.stats.asymptotics import AsymptoticLimit, compute_asymptotic_limit
lazy from powerpost.stats.process_quadrature import IntegrationError


class InferenceProblem(ABC):
    has_model: bool  # false for imported draws, whose `model` raises an error that says so

    def __init__(self, data: Dataset, variant: Variant) -> None:
        self.data = data
        self.variant = variant  # the first that uses it

    @property
    @abstractmethod
    def model(self) -> Model: ...

    @property
    @abstractmethod
    def variables(self) -> list[Variable]: ...

    @abstractmethod
    def fit_posteriors(self, sweep: Sweep) -> Sequence[Posterior]: ...

    @abstractmethod
    def _replace_constants(self, constants: Mapping[str, float]) -> InferenceProblem: ...

    @property
    def power_bounds(self) -> tuple[float, float] | None:
        """The range of powers that can be fitted, where that is limited."""
        return None

    @property
    def constants(self) -> Mapping[str, float]:
        return {normalize_name(name): value for name, value in self.variant.constants.items()}

    @functools.cached_property
    def _limit_result(self) -> tuple[AsymptoticLimit | None, str | None]:
        if not (self.data.process and self.model.parameters):
            return None, None
        try:
            return compute_asymptotic_limit(self.model, self.data.process), None
        except IntegrationError as error:
            return None, str(error)

    @property
    def limit(self) -> AsymptoticLimit | None:
        return self._limit_result[0]

    @property
    def limit_error(self) -> str | None:
        """Why `limit` could not be computed. None where it was, or where none exists."""
        return self._limit_result[1]

    def count_trials(self, size: float) -> float | None:
        """Return the trials in the first `size` rows, or None unless the likelihood is binomial."""
        components = self.model.likelihood.components if self.has_model else ()
        if not components or any(component.name != "binomial" for component in components):
            return None
        columns, weights = select_prefix(self.data.columns, size)
        trials = evaluate_expression(components[0].arguments_by_name["n"], columns)
        return float(np.broadcast_to(trials, len(weights)) @ weights)

    def format_size(self, size: float) -> str:
        """Format "n = 12". A binomial's trials are stated too, since its n counts only rows."""
        if (trial_count := self.count_trials(size)) is None:
            return f"n = {format_count(size)}"
        trials = f"{format_count(trial_count)} {'trial' if trial_count == 1 else 'trials'}"
        rows = f"{format_count(size)} {'row' if size == 1 else 'rows'}"
        return trials if self.data.size == 1 else f"{trials} in {rows}"

    def bind_constants(self, values: Mapping[str, float]) -> InferenceProblem:
        """Return this problem with these `values`, by normalised name, for those constants that it has."""
        constants = {
            name: values.get(normalize_name(name), old) for name, old in self.variant.constants.items()
        }
        if constants == self.variant.constants:
            return self
        try:
            return self._replace_constants(constants)
        except PowerpostError as error:
            setting = ", ".join(f"{name} = {value:g}" for name, value in values.items())
            raise PowerpostError(
                replace(each, message=f"at {setting}, {each.message}") for each in error.problems
            ) from None


class ModelProblem(InferenceProblem):
    has_model = True

    def __init__(self, model: Model, data: Dataset, variant: Variant, loader: ProblemLoader) -> None:
        super().__init__(data, variant)
        self._model, self._loader = model, loader

    @property
    def model(self) -> Model:
        return self._model

    @functools.cached_property
    def variables(self) -> list[Variable]:
        group_effects = {each.key for each in self.model.parameters if each.vector and each.parents}
        return [
            Variable(key, name, key in self.model.derived, key in group_effects)
            for key, name in self.model.variable_names.items()
        ]

    def fit_posteriors(self, sweep: Sweep) -> Sequence[Posterior]:
        with self.variant.attach_error_key():
            return fit_posteriors(self.model, self.data.columns, sweep)

    def _replace_constants(self, constants: Mapping[str, float]) -> InferenceProblem:
        for problem in self._loader.load_problems(replace(self.variant, constants=constants)):
            if problem.data.group == self.data.group and problem.model.keys == self.model.keys:
                return problem
        raise create_input_error("a group or a level has no rows left; narrow the range", "data", "where")


class ProblemLoader:
    """Builds each distinct problem, and reads each distinct data set, once."""

    def __init__(self, inputs: InputDigests) -> None:
        self._inputs = inputs
        self._problems: dict[object, list[InferenceProblem]] = {}
        self._datasets: dict[object, list[Dataset]] = {}

    def load_problems(self, variant: Variant) -> list[InferenceProblem]:
        """Return a problem for each group of the variant's data."""
        key = (id(variant.model), id(variant.data), *variant.constants.items(), *variant.derived.items())
        if key not in self._problems:
            with variant.attach_error_key():
                model = build_model(variant.model, variant.constants, variant.derived)
                datasets = self._load_datasets(variant, model)
                self._problems[key] = [self._bind_data(model, each, variant) for each in datasets]
        return self._problems[key]

    def _load_datasets(self, variant: Variant, model: Model) -> list[Dataset]:
        used_names = _collect_data_names(variant.data)
        constants = {name: value for name, value in model.constants.items() if name in used_names}
        key = (id(variant.data), *model.covariates, tuple(model.categorical_columns), *constants.items())
        if key not in self._datasets:
            self._datasets[key] = load_datasets(variant.data, model, self._inputs, model.constants)
        return self._datasets[key]

    def _bind_data(self, model: Model, dataset: Dataset, variant: Variant) -> InferenceProblem:
        model = model.bind_levels(dataset.levels, dataset.columns)
        model.validate_data(dataset.columns, dataset.create_row_error)
        return ModelProblem(model, dataset, variant, self)


def _collect_data_names(table: DataTable) -> set[str]:
    """Return the names in the table's expressions, among which are the constants that change its data."""
    sources = [table.simulate, table.where, *table.covariates.values()]
    return set[str]().union(
        *(scan_names(each.text if isinstance(each, Formula) else each) for each in sources)
    )


def build_model_problems(
    spec: Spec, variants: list[Variant], inputs: InputDigests
) -> dict[Variant, list[InferenceProblem]]:
    """Return each variant's problems. Variants with the same tables share them."""
    loader, problems, diagnostics = ProblemLoader(inputs), {}, list[Diagnostic]()
    for variant in variants:
        try:
            problems[variant] = loader.load_problems(variant)
            if not (problems[variant][0].model.parameters or spec.allows_point_hypothesis):
                message = "this has no parameter; replace one of its numbers with a name, and add its prior"
                with variant.attach_error_key():
                    raise create_input_error(message, *LIKELIHOOD_KEY)
        except PowerpostError as error:
            diagnostics += error.problems
    if diagnostics:
        raise PowerpostError(diagnostics)
    return problems
