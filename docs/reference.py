"""Write spec.md, the spec reference, from the code. `make docs` runs it."""

import inspect
import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from powerpost import limits, plots
from powerpost.analysis import placeholders
from powerpost.model import families
from powerpost.spec import data_table, draws_table, figure_tables, output_table, schema, sweep_tables

_LIMITS = {
    "ROWS": "Observations",
    "DATA_BYTES": "Bytes in a data file",
    "SPEC_BYTES": "Bytes in a spec",
    "FRAMES": "Frames, times panels",
    "SLIDERS": "Sliders, counting `[animate]`",
    "SLIDER_STEPS": "Combinations of the sliders' steps, times panels",
    "PIXELS": "Pixels a side, after `scale`",
    "CURVES": "Curves",
    "PANELS": "Panels",
    "EXPRESSION_LENGTH": "Characters in an expression",
    "TEXT_LENGTH": "Characters in a title, caption or label",
    "BASES": "Specs in a chain of `extends`",
    "PARAMETERS": "Parameters, counting each element of a vector",
    "SIMULATED_COVARIATES": "Simulated covariates",
    "REPLICATES": "Replicates",
    "SIMULATED_POINTS": "Points in all the replicates",
    "SAFEBAYES_POINTS": "Observations for `safebayes`, with one parameter and with two",
    "POWERS": "Powers along an axis",
    "POWER": "The largest power",
}


def format_table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def format_code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def describe_keys(model: type[BaseModel], excluded: Collection[str] = ()) -> dict[str, str]:
    """Map each key to the text that follows its name: its type, default and description."""
    json_schema = model.model_json_schema()
    descriptions = {}
    for name, field in model.model_fields.items():
        if name in excluded:
            continue
        entry = json_schema["properties"][name]
        details = [_format_type(entry, json_schema.get("$defs", {}))]
        if entry.get("default") not in (None, ""):
            details.append(f"default `{json.dumps(entry['default'])}`")
        descriptions[name] = f" ({'; '.join(details)}): {field.description}"
    return descriptions


def format_list(descriptions: Mapping[str, str]) -> str:
    return "\n".join(f"- `{name}`{text}" for name, text in descriptions.items())


def format_keys(model: type[BaseModel], excluded: Collection[str] = ()) -> str:
    return format_list(describe_keys(model, excluded))


def _format_type(entry: dict[str, Any], definitions: dict[str, Any]) -> str:
    if "$ref" in entry:
        return _format_type(definitions[entry["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in entry:
        return " or ".join(filter(None, (_format_type(each, definitions) for each in entry["anyOf"])))
    if isinstance(entry.get("type"), list):
        return " or ".join(_format_type({"type": name}, definitions) for name in entry["type"])
    if "enum" in entry:
        return format_code(map(json.dumps, entry["enum"]))
    words = {"string": "text", "array": "list", "object": "table", "null": ""}
    json_type = entry.get("type", "object")
    type_name = words.get(json_type, json_type)
    if "minimum" in entry and "maximum" in entry:
        return f"{type_name}, {entry['minimum']:,.15g}–{entry['maximum']:,.15g}"
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}
    bounds = [f"{sign} {entry[name]:,.15g}" for name, sign in signs.items() if name in entry]
    return f"{type_name} {' and '.join(bounds)}".strip()


def _describe_family(name: str) -> str:
    family = families.get_family(name)
    keywords = (
        "/".join([own, *(synonym for synonym, target in family.synonyms.items() if target == own)])
        for own in family.arguments
    )
    notes = ["Discrete."] * family.discrete + (type(family).__doc__ or "").split()
    for own in dict.fromkeys(family.reciprocals.values()):
        reciprocals = "/".join(keyword for keyword, target in family.reciprocals.items() if target == own)
        notes.append(f"Also `{reciprocals}`, the reciprocal of `{own}`.")
    return f"- `{name}({', '.join(keywords)})`" + (f": {' '.join(notes)}" if notes else "")


def _describe_kinds() -> str:
    """List each kind's keys and parts, referring back to any that an earlier kind describes identically."""
    first_kinds: dict[tuple[str, str], str] = {}
    blocks = []
    for kind in dict.fromkeys(["posterior", "predictive", *plots.NAMES]):
        plot = plots.get_plot_class(kind)
        entries = describe_keys(plot.options, excluded=schema.Spec.model_fields)
        entries |= {f"show.{part}": f": {text}" for part, text in plot.parts.items()}
        names_by_kind: dict[str, list[str]] = {kind: []}
        for name, text in entries.items():
            names_by_kind.setdefault(first_kinds.setdefault((name, text), kind), []).append(name)
        lines = [format_list({name: entries[name] for name in names_by_kind.pop(kind)})]
        lines += [f"- As for `{other}`: {format_code(names)}." for other, names in names_by_kind.items()]
        blocks += [f"### `{kind}`", inspect.getdoc(plot) or "", "\n".join(lines).strip()]
    return "\n\n".join(blocks)


def _describe_limit(name: str, value: float | tuple[int, ...]) -> list[str]:
    amounts = value if isinstance(value, tuple) else [value]
    return [_LIMITS[name], " and ".join(f"{amount:,.0f}" for amount in amounts)]


def build_page() -> str:
    tables = {"model", "data", "draws", "constants", "derived", "curve", "animate", "panels", "slider"}
    tables |= {"annotation", "axes", "show", "style", "output"}
    fields = (f"{{{name}}}" for name in placeholders.NAMES)
    step_keys = sweep_tables.StepsTable.model_fields
    line_keys = ("color", "width", "dash", "opacity")
    override_keys = ("power", "interval", "model", "data", "draws", "constants", "derived")
    limit_rows = [_describe_limit(name, value) for name, value in vars(limits).items() if name.isupper()]
    return rf"""<!-- Generated by docs/reference.py: edit that, and run `make docs`. -->
# Spec reference

One TOML file is one figure, and its outputs take the file's stem. Only `[model]`, or `[draws]`, is required.

```toml
[model]
likelihood = "normal(loc=mu, scale=1)"
prior.mu = "normal(0, 1)"

[data]
values = [1.2, 0.4, 2.1, 1.7]
```

An unknown key is an error, types are strict, and paths are relative to the spec that names them.

## Top-level keys

These go above the first `[table]`. A power is a number or a [rule](power-posteriors.md#choosing-the-power).

{format_keys(schema.Spec, excluded=tables)}

## `[model]`

[Models](models.md) covers expressions, mixtures, hierarchies, `[constants]` and `[derived]`.

{format_keys(schema.ModelTable)}

### Families

Slashes separate a keyword's synonyms. Positional arguments follow this order, but a spelling that other tools
read differently, such as `gamma(3, 2)`, is refused. Any continuous family can be a prior.

{"\n".join(map(_describe_family, families.NAMES))}

## `[data]`

The data come from one of `simulate`, `values` and [`file`](data-files.md). Without any, the posterior is the
prior.

```toml
[model]
likelihood = "normal(loc=mu * x, scale=1)"

[data]
simulate = "normal(loc=0.5 * x, scale=1)"
covariates.x = "uniform(-1, 1)"
n = 20
```

{format_keys(data_table.DataTable)}

## `[draws]`

See [Imported draws](imported-draws.md).

{format_keys(draws_table.DrawsTable)}

## `[[curve]]`

Each curve inherits the rest of the spec, and can override any of these: {format_code(override_keys)}.
Its tables merge with the spec's key by key, except `draws`.

```toml
[[curve]]
label = "Tight prior"

[[curve]]
label = "Wide prior"
model.prior.mu = "normal(0, 10)"
```

{format_keys(schema.CurveTable, excluded=override_keys)}

## `[animate]`, `[panels]` and `[[slider]]`

These work for any kind, and a spec may have several if they vary different things. When the power varies, any
under `power` are fixed curves. Between two observations the newer one has a fractional weight, so every frame
is an exact posterior; for whole steps only, list `values`.

{format_keys(sweep_tables.StepsTable)}

`[animate]` also takes:

{format_keys(sweep_tables.AnimateTable, excluded=step_keys)}

`[panels]` also takes:

{format_keys(sweep_tables.PanelsTable, excluded=step_keys)}

`[[slider]]` also takes:

{format_keys(sweep_tables.SliderTable, excluded=step_keys)}

## `[[annotation]]`

Besides the style keys of [`[show]`](#show) ({format_code(line_keys)}), it takes:

{format_keys(figure_tables.AnnotationTable, excluded=line_keys)}

## `[axes]`

With several parameters, `x`, `y`, `xlabel` and `ylabel` apply to the first one's panel, in the order of the
priors, or to a `joint`'s contours.

{format_keys(figure_tables.AxesTable)}

## `[show]`

Each [kind](#kinds) has named parts. Switch one with `true` or `false`, or restyle it.

```toml
[show]
data = false
prior = {{ color = "blue", dash = "dotted" }}
```

{format_keys(figure_tables.PartTable)}

## `[style]`

See [Styling](styling.md).

{format_keys(output_table.StyleTable)}

## `[output]`

{format_keys(output_table.OutputTable)}

## `extends`

A spec starts from the one that it `extends`, and its own keys win one by one. A file whose name begins with
`_` is only a base, and is not rendered. These inherited keys are dropped, here and in a `[[curve]]`:

| The spec gives | It drops |
| --- | --- |
| A `kind` other than the one that the base names | `[show]`, `[axes]`, annotations and that kind's keys |
| `vary = "power"` | `power` |
| A `likelihood` | The priors that it does not need, directly or through other priors |
| `[draws]`, or `[model]` | `[model]` and `[data]`, or `[draws]` |
| Another data `file` | `decimal`, `sheet`, `header`, `skip_rows` and `missing` |
| `dpi`, or `scale` | The other |
| Another sort of data source | All of `[data]` but `seed` |
| New `values` under `[data]` | `counts` |
| Another `vary` | `values`, `range` and `spacing` |
| Steps as `values` | `range`, `spacing` and `frames`; and any of those drops `values` |
| `false` for `animate`, `panels`, `curve`, `slider`, `annotation` or `derived` | That table |

## Text

Titles, captions, alt text and labels take maths between dollars. Put such text in 'single quotes', so that
TOML leaves its backslashes alone. They can also quote computed values:

```toml
power = [1, 0.5]
caption = "With {{n}} points the mean is {{mean:.2f}}, or {{2.mu.mean:.2f}} at power {{2.power}}."
```

The fields are {format_code(fields)} and any constant's name.
`{{lower}}` and `{{upper}}` are the interval's ends, `{{trials}}` counts a binomial's trials, and
`{{truth}}` is the true or pseudo-true value.

A field is about the first curve (in a curve's label, that curve), unless a curve's number comes before it.
With several parameters, name one, as in `{{a[Aitkin].mean}}`, or set `parameter`. Write `{{{{word}}}}` for
literal braces.

## Kinds

A kind's keys go at the top level. [Figures](figures.md) explains what the kinds show.

{_describe_kinds()}

## Limits

{format_table(["What", "At most"], limit_rows)}
"""


if __name__ == "__main__":
    Path(__file__).with_name("spec.md").write_text(build_page(), encoding="utf-8", newline="\n")
