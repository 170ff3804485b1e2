"""Imported draws as an inference problem that has neither a model nor data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from powerpost.analysis.datasets import Dataset
from powerpost.analysis.imported import Component, ImportedDraws
from powerpost.analysis.imported_derived import parse_derived
from powerpost.analysis.problems import InferenceProblem
from powerpost.analysis.variables import Variable
from powerpost.errors import Diagnostic, PowerpostError, create_input_error
from powerpost.inference.draws.posterior import LazyMapping
from powerpost.inference.imported.chains import infer_support
from powerpost.inference.imported.posterior import ImportedPosterior
from powerpost.inference.protocols import Posterior, Sweep
from powerpost.model.arrays import OBSERVED, Array
from powerpost.model.expression import evaluate_expression, normalize_name
from powerpost.model.model import Model
from powerpost.spec.documents import InputDigests
from powerpost.spec.load import Variant
from powerpost.spec.schema import Spec

_SENSITIVITY_THRESHOLD = 0.05
_NO_DATA = Dataset({OBSERVED: np.empty(0)}, lambda _, message: create_input_error(message))


class ImportedProblem(InferenceProblem):
    has_model = False

    def __init__(self, spec: Spec, draws: ImportedDraws, variant: Variant) -> None:
        super().__init__(_NO_DATA, variant)
        self._spec, self.draws = spec, draws
        self._derived_names = {normalize_name(name): name for name in variant.derived}
        self._expressions = parse_derived(self.variables, variant.constants, variant.derived)
        keys = dict.fromkeys(variable.key for variable in self.variables)
        self._values = LazyMapping(keys, self._compute_values)
        self._supports = LazyMapping(keys, lambda key: infer_support(self._values[key]))

    @property
    def model(self) -> Model:
        message = f"this `{self._spec.kind}` figure needs the model or its evidence, and [draws] has neither"
        raise create_input_error(f"{message}; use posterior, joint, forest, ridgeline or intervals", "kind")

    @cached_property
    def variables(self) -> list[Variable]:
        derived = [Variable(key, name, True) for key, name in self._derived_names.items()]
        return [*self.draws.variables, *derived]

    @cached_property
    def power_bounds(self) -> tuple[float, float]:
        return self.draws.get_scaling(self._spec.temper).power_bounds

    def _replace_constants(self, constants: Mapping[str, float]) -> InferenceProblem:
        return ImportedProblem(self._spec, self.draws, replace(self.variant, constants=constants))

    def _compute_values(self, key: str) -> Array:
        if key not in self._expressions:
            return self.draws.values[key]
        with np.errstate(all="ignore"):
            values = evaluate_expression(self._expressions[key], self._values) + np.zeros(
                self.draws.draw_count
            )
        if count := np.count_nonzero(~np.isfinite(values)):
            message = f"this is not a finite number at {count:,} of the {len(values):,} draws; change it"
            raise create_input_error(message, "derived", self._derived_names[key])
        return values

    def fit_posteriors(self, sweep: Sweep) -> Sequence[Posterior]:
        """Return a posterior for each series. Only one of a series' two powers may differ from 1."""
        with self.variant.attach_error_key():
            return list(map(self._fit_posterior, sweep.likelihood_powers, sweep.prior_powers, strict=True))

    def _fit_posterior(self, likelihood_powers: Array, prior_powers: Array) -> Posterior:
        is_prior = (prior_powers != 1).any()
        powers = prior_powers if is_prior else likelihood_powers
        compute_weights = cache(partial(self.draws.compute_weights, "prior" if is_prior else "likelihood"))
        for power in (powers.min(), powers.max()):  # the shape grows with the distance from 1
            compute_weights(power)
        return ImportedPosterior(
            self._values,
            self._supports,
            len(powers),
            lambda step: compute_weights(powers[step]),
            lambda: self.draws.get_scaling("likelihood").log_density,
        )

    def compute_sensitivity(self, key: str) -> dict[str, Any]:
        """Return priorsense's diagnostic for the variable `key`. A part is None without its log density."""
        prior, likelihood = (
            self.draws.get_scaling(component).compute_sensitivity(self._values[key])
            if self.draws.has_component(component)
            else None
            for component in ("prior", "likelihood")
        )
        diagnosis = None
        if prior is not None and likelihood is not None and prior >= _SENSITIVITY_THRESHOLD:
            is_conflict = likelihood >= _SENSITIVITY_THRESHOLD
            diagnosis = (
                f"potential {'prior-data conflict' if is_conflict else 'strong prior / weak likelihood'}"
            )
        return {"prior": prior, "likelihood": likelihood, "diagnosis": diagnosis}

    @cached_property
    def source(self) -> dict[str, Any]:
        """What was read, and the range of powers that it supports, ready for JSON."""
        store, components = self.draws.store, tuple[Component, ...](["likelihood", "prior"])
        powers = {
            each: list(self.draws.get_scaling(each).power_bounds) if self.draws.has_component(each) else None
            for each in components
        }
        return {
            "file": store.label,
            "chains": store.chain_count,
            "draws": self.draws.draw_count,
            "powers": powers,
        }


def build_imported_problems(
    spec: Spec, variants: list[Variant], inputs: InputDigests
) -> dict[Variant, list[InferenceProblem]]:
    """Return a problem for each variant, all of which must have draws and nothing that needs a model."""
    problems: dict[object, InferenceProblem] = {}
    draws: dict[int, ImportedDraws] = {}
    result = {}
    for variant in variants:
        with variant.attach_error_key():
            _validate_variant(spec, variant)
            if variant.draws is None:
                raise create_input_error(
                    "this curve has no draws, though another has; add draws.file", "curve"
                )
            if id(variant.draws) not in draws:
                draws[id(variant.draws)] = ImportedDraws(variant.draws, inputs)
            key = (id(variant.draws), *variant.constants.items(), *variant.derived.items())
            if key not in problems:
                problems[key] = ImportedProblem(spec, draws[id(variant.draws)], variant)
            result[variant] = [problems[key]]
    return result


def _validate_variant(spec: Spec, variant: Variant) -> None:
    diagnostics = [
        Diagnostic(f"[draws] takes the place of [{name}]; remove one of them", key=(name,))
        for name, table in (("model", variant.model), ("data", variant.data))
        if table.model_fields_set
    ]
    if not all(isinstance(power, float) for power in variant.overrides.power or spec.power or ()):
        diagnostics.append(Diagnostic("a rule needs the model and its data; write numbers", key=("power",)))
    if diagnostics:
        raise PowerpostError(diagnostics)
