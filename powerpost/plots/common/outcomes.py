"""The strip of binary or count outcomes above a panel."""

import math

from powerpost.errors import create_input_error
from powerpost.plots.common.plot import Plot
from powerpost.scene import OutcomeStrip
from powerpost.text import escape_text, format_count

PARTS = {"outcomes": "Binary or count data in a strip, with the running count. On where n runs up to 200."}
_MAX_OUTCOME_COUNT = 200
_MAX_SYMBOL_LENGTH = 3
_MAX_LABEL_LENGTH = 10  # longer labels would overflow a small panel


def build_outcome_strip(plot: Plot, step: int) -> OutcomeStrip | None:
    """Return the outcomes that have arrived by `step`, if the plot shows them."""
    fits, table = plot.analysis.fits, plot.spec.show.get("outcomes")
    problem = fits[0].get_problem(step)
    is_discrete = problem.has_model and problem.model.likelihood.discrete
    has_one_dataset = all(fit.get_problem(step).data is problem.data for fit in fits)
    is_short_run = "n" in plot.analysis.grid.values and problem.data.size <= _MAX_OUTCOME_COUNT
    if not plot.is_visible("outcomes", is_discrete and has_one_dataset and is_short_run):
        return None
    if not (is_discrete and problem.data.size):
        raise create_input_error("the strip needs binary or count data; remove this", "show", "outcomes")
    if not has_one_dataset:
        if "curve" in plot.facets:  # each facet has its own strip
            return None
        message = 'the curves have different data; write facet = "curve" under [panels], or remove this'
        raise create_input_error(message, "show", "outcomes")

    values = problem.data.x[: math.ceil(fits[0].sizes[step])]
    count, total = len(values), values.sum()
    color, names = (table and table.color) or "blue", table and table.names
    recent = values[-_MAX_OUTCOME_COUNT:]
    if all(component.name == "bernoulli" for component in problem.model.likelihood.components):
        symbols = names or ["0", "1"]
        if not names and (labels := problem.data.outcome_labels):
            symbols = _abbreviate_labels(labels) or symbols
            names = list(map(escape_text, labels)) if max(map(len, labels)) <= _MAX_LABEL_LENGTH else None
        outcomes = [(symbols[int(value)], color if value else "muted") for value in recent]
        summary = f"{total:,.0f} {names[1]}, {count - total:,.0f} {names[0]}" if names else ""
        summary = summary or f"{total:,.0f} of {count:,}"
    elif names:
        message = "`names` are for the 0 and 1 of a bernoulli likelihood; remove them"
        raise create_input_error(message, "show", "outcomes", "names")
    else:
        outcomes = [(format_count(value), color) for value in recent]
        trial_count = problem.count_trials(count)
        summary = f"Total {total:,.0f}" if trial_count is None else f"{total:,.0f} of {trial_count:,.0f}"
    summary = plot.resolve_label("outcomes", summary, step)
    return OutcomeStrip(tuple(outcomes), summary, count - len(recent), layer="outcomes")


def _abbreviate_labels(labels: tuple[str, str]) -> list[str] | None:
    """Return the shortest distinct prefixes of `labels`, or None if those exceed `_MAX_SYMBOL_LENGTH`."""
    for length in range(1, _MAX_SYMBOL_LENGTH + 1):
        if labels[0][:length] != labels[1][:length]:
            return [escape_text(label[:length]) for label in labels]
    return None
