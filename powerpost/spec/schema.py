"""The top-level keys of a spec."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from powerpost import limits
from powerpost.spec.data_table import DataTable
from powerpost.spec.draws_table import DrawsTable
from powerpost.spec.figure_tables import AnnotationTable, AxesTable, PartTable
from powerpost.spec.output_table import OutputTable, StyleTable
from powerpost.spec.sweep_tables import AnimateTable, PanelsTable, SliderTable
from powerpost.spec.table import Table, define_key
from powerpost.spec.values import Color, FilePath, FormulaValue, OneOrMore, Powers, Text


class ModelTable(Table):
    likelihood: FormulaValue | None = define_key(
        'The distribution of one observation, such as `"normal(loc=mu, scale=1)"`.'
    )
    prior: dict[str, FormulaValue] = define_key(
        'A prior for each parameter, such as `prior.mu = "normal(0, 1)"`.', dict
    )


def _expand_part(value: object) -> object:
    if not isinstance(value, bool | dict):
        raise ValueError('this is neither a switch nor a style; write true, false or {color = "red"}')
    return {"visible": value} if isinstance(value, bool) else value


class CurveTable(Table):
    power: Powers | None = define_key("This curve's own power, or a list of them.")
    model: ModelTable | None = define_key("Keys that replace those under `[model]`.")
    data: DataTable | None = define_key("Keys that replace those under `[data]`.")
    draws: DrawsTable | None = define_key("A table that replaces `[draws]`.")
    constants: dict[str, float] = define_key("Values that replace those under `[constants]`.", dict)
    derived: dict[str, str] = define_key("Expressions that replace those under `[derived]`.", dict)
    interval: Literal["central", "hdi"] | None = define_key("This curve's own sort of interval.")
    label: Text | None = define_key("Its name in the legend.")
    color: Color | None = define_key("A theme colour, a CSS name, or hex.")
    dash: Literal["solid", "dashed", "dotted"] | None = define_key("The line's pattern.")
    width: float | None = define_key("The line's width, in CSS pixels.", gt=0, le=20)


class Spec(Table):
    """The keys that every kind takes. A kind with more subclasses this."""

    kind: str = define_key("What to draw.", "posterior")
    extends: FilePath | None = define_key("Another spec to start from, relative to this one.")
    title: Text | None = define_key('Drawn above the figure; `""` for none.')
    counter: Text | None = define_key('The note at the top right, in place of n or γ; `""` for none.')
    caption: Text = define_key("Shown under the figure in posts and the gallery.", "")
    alt: Text | None = define_key("Alt text. By default it is written from the computed numbers.")
    power: Powers | None = define_key(
        "A number, a rule, or a list of them with a curve for each. The default is 1."
    )
    level: float = define_key("The probability inside credible intervals.", 0.95, ge=0.01, le=0.9999)
    interval: Literal["central", "hdi"] = define_key(
        "Equal-tailed intervals, or highest-density ones, which may have several pieces.", "central"
    )
    temper: Literal["likelihood", "prior"] = define_key("What the power raises.", "likelihood")
    parameter: Annotated[list[str], OneOrMore] | None = define_key(
        "What to show: parameters, elements, whole vectors or derived quantities.", min_length=1
    )
    model: ModelTable = define_key("The likelihood and priors.", ModelTable)
    data: DataTable = define_key("The observations. Without any, the posterior is the prior.", DataTable)
    draws: DrawsTable | None = define_key("A fit from another sampler, in place of `model` and `data`.")
    constants: dict[str, float] = define_key(
        "Named numbers for any expression, which `vary` and `along` can sweep.", dict
    )
    derived: dict[str, str] = define_key(
        'Expressions of the parameters, such as `ratio = "exp(b)"`, which are drawn and quoted like them.',
        dict,
    )
    curve: list[CurveTable] = define_key("Set-ups to compare.", list, max_length=limits.CURVES)
    animate: AnimateTable | None = define_key("Makes the figure an animation.")
    panels: PanelsTable | None = define_key("Lays steps or facets out as small multiples.")
    slider: list[SliderTable] = define_key("The sliders of the `html` format.", list)
    annotation: list[AnnotationTable] = define_key("Labelled lines, regions and points.", list, max_length=50)
    axes: AxesTable = define_key("Limits and labels.", AxesTable)
    show: dict[
        str, Annotated[PartTable, BeforeValidator(_expand_part, json_schema_input_type=bool | PartTable)]
    ] = define_key("Switches or restyles the kind's named parts.", dict)
    style: StyleTable = define_key("Fonts and colours.", StyleTable)
    output: OutputTable = define_key("The files to write.", OutputTable)

    @property
    def tempers_prior(self) -> bool:
        return self.temper == "prior"

    @property
    def allows_point_hypothesis(self) -> bool:
        """True where a model may have no parameters."""
        return False

    @property
    def max_series_count(self) -> int:
        return limits.CURVES if self.powers_are_curves else limits.POWERS

    @property
    def simulates_each_size(self) -> bool:
        """True where every n is a fresh experiment, so that steps along n are whole and few."""
        return False

    @property
    def powers_are_curves(self) -> bool:
        """False where the powers are positions along an axis."""
        return True
