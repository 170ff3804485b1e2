"""All the inference that a spec needs, computed on demand, and the text that quotes it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from powerpost.analysis.fits import ResultCache, SeriesFit, fit_series
from powerpost.analysis.problems import InferenceProblem, build_model_problems
from powerpost.analysis.series import Series, build_series
from powerpost.analysis.step_values import SweepDomain
from powerpost.analysis.sweep_grid import SweepAxis, SweepGrid, SweepValues
from powerpost.analysis.variables import Variable, select_default_variables, select_variables
from powerpost.errors import Key, PowerpostError, create_input_error
from powerpost.spec.documents import InputDigests
from powerpost.spec.load import Variant
from powerpost.spec.schema import Spec
lazy from powerpost.analysis.imported_problem import build_imported_problems
lazy from powerpost.analysis.placeholders import Fields, PlaceholderContext, fill_placeholders


@dataclass(frozen=True, eq=False)
class Analysis(ResultCache):
    spec: Spec
    series: list[Series]
    grid: SweepGrid

    @classmethod
    def from_spec(cls, spec: Spec, variants: list[Variant], inputs: InputDigests) -> Analysis:
        problems = build_problems(spec, variants, inputs)
        grid = build_grid(spec, [problem for group in problems.values() for problem in group])
        analysis = cls(spec, build_series(spec, problems, is_power_swept="power" in grid.values), grid)
        if spec.tempers_prior and any(each.rule for each in analysis.series):
            message = "a rule chooses the likelihood's power, not the prior's; write numbers"
            raise create_input_error(message, "power")
        analysis.variables  # noqa: B018 (validates `parameter`)
        return analysis

    @functools.cached_property
    def problems(self) -> list[InferenceProblem]:
        return list(dict.fromkeys(series.problem for series in self.series))

    @functools.cached_property
    def variables(self) -> list[Variable]:
        """The variables to show, across all the problems."""
        variables: list[Variable] = []
        for problem in self.problems:
            if self.spec.parameter is None:
                variables += select_default_variables(problem.variables)
            elif problem.variables:
                index = problem.variant.index
                owner = (
                    "the model" if index is None or len(self.problems) == 1 else f"curve {index + 1}'s model"
                )
                variables += select_variables(problem.variables, self.spec.parameter, owner)
        return list({variable.key: variable for variable in variables}.values())

    @functools.cached_property
    def fits(self) -> list[SeriesFit]:
        """For each series, its posterior at each step of `grid`."""
        return self.fit_series(self.series, self.grid.values)

    def fit_series(self, series: Sequence[Series], values: SweepValues) -> list[SeriesFit]:
        return fit_series(self.spec, series, values)

    def get_fit(self, series: Series) -> SeriesFit:
        return self.fits[self.series.index(series)]

    def format_template(
        self, template: str, step: int, key: Key, series_index: int = 0, fields: Fields | None = None
    ) -> str:
        """Fill the fields in the user's text at `key`. `fields` adds to the usual ones."""
        if "{" not in template:
            return template
        default = self.variables[0].key if self.spec.parameter and len(self.variables) == 1 else None
        context = PlaceholderContext(self.fits, series_index, step, default, fields or {})
        try:
            return fill_placeholders(template, context)
        except PowerpostError as error:
            raise PowerpostError(replace(each, key=each.key or key) for each in error.problems) from None

    def format_size(self, step: int, series: Series | None = None) -> str:
        """Format the amount of data at `step`, for one series or all. Empty where they disagree."""
        axis, texts = self.grid.get_axis("n"), set[str]()
        for fit in self.fits if series is None else [self.get_fit(series)]:
            size, problem = fit.sizes[step], fit.get_problem(step)
            if problem.data.size:
                texts.add(problem.format_size(axis.round_for_display(size) if axis else size))
        if len(texts) > 1 and axis:
            return f"n = {axis.format_value(self.grid.values['n'][step])}"
        return texts.pop() if len(texts) == 1 else ""

    def format_step(self, step: int, axes: Sequence[SweepAxis | None]) -> str:
        """Format the values that these `axes` of the grid have at `step`, such as "n = 12, γ = 0.5"."""

        def format_axis(axis: SweepAxis) -> str:
            if axis.variable == "n":
                return self.format_size(step)
            prefix = "prior " if axis.variable == "power" and self.spec.tempers_prior else ""
            return f"{prefix}{axis.symbol} = {axis.format_value(self.grid.values[axis.variable][step])}"

        return ", ".join(format_axis(axis) for axis in axes if axis)

    def get_series_name(self, series: Series, step: int) -> str:
        """Return what tells the series' problem from the others."""
        key = ("curve", series.variant.index or 0, "label")
        return self.format_template(series.name, step, key, self.series.index(series))

    def get_series_phrases(self, series: Series, step: int) -> list[str]:
        """Return the name, rule and power in the series' legend label. Any of them may be empty."""
        name, power, fit = self.get_series_name(series, step), series.power, self.get_fit(series)
        value = f"{'prior ' if self.spec.tempers_prior else ''}γ = {fit.format_power(step)}"
        siblings = [
            each for each in self.series if (each.variant, each.problem) == (series.variant, series.problem)
        ]
        is_labelled = bool(series.variant.overrides.label) and len(siblings) == 1
        if series.rule:
            if not fit.is_rule_applied[step]:
                return [name, "Rule not applied", "" if "{power" in series.name else value]
            if "{power" in series.name:
                return [name, "", ""]
            return [name, "" if is_labelled else series.rule.name, value]
        if "{power" in series.name or is_labelled or power is None:
            return [name or "Power posterior", "", ""]
        if all(each.power == 1 for each in self.series):
            return [name or "Posterior", "", ""]
        return [name or ("Standard" if power == 1 and len(self.series) <= 3 else ""), "", value]

    def get_series_label(self, series: Series, step: int) -> str:
        return ", ".join(filter(None, self.get_series_phrases(series, step)))


def build_problems(
    spec: Spec, variants: list[Variant], inputs: InputDigests
) -> dict[Variant, list[InferenceProblem]]:
    has_draws = any(variant.draws for variant in variants)
    return (build_imported_problems if has_draws else build_model_problems)(spec, variants, inputs)


def build_grid(
    spec: Spec, problems: Sequence[InferenceProblem], *, is_interactive: bool = False
) -> SweepGrid:
    def get_power_bounds() -> tuple[float, float] | None:
        bounds = [problem.power_bounds for problem in problems if problem.power_bounds]
        return (max(low for low, _ in bounds), min(high for _, high in bounds)) if bounds else None

    size = max(problem.data.size for problem in problems)
    constants = dict.fromkeys(name for problem in problems for name in problem.variant.constants)
    domain = SweepDomain(size, get_power_bounds, spec.simulates_each_size)
    return SweepGrid.from_spec(spec, domain, constants, is_interactive=is_interactive)
