"""One legend for all the panels of a frame."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from powerpost.plots.common.plot import Plot
from powerpost.scene import LegendEntry


def share_legend(plot: Plot, steps: Sequence[int]) -> tuple[list[LegendEntry], list[list[str]]]:
    """Return the legend that holds at all `steps`, and for each step the text that moves to its heading."""
    by_entry = list(zip(*(plot.build_legend(step) for step in steps), strict=True))
    if plot.parent and "curve" in plot.facets:  # the heading names the curve
        by_entry = [
            tuple(replace(entry, text=plot.series_noun, series="") for entry in entries)
            if _is_series_entry(entries[0])
            else entries
            for entries in by_entry
            if plot.series_noun or not _is_series_entry(entries[0])
        ]
    changing_count = sum(len({entry.text for entry in entries}) > 1 for entries in by_entry)
    legend, differences = [], [list[str]() for _ in steps]
    for entries in by_entry:
        first = entries[0]
        if all(entry.text == first.text for entry in entries):
            legend.append(first)
            continue
        phrases, fallback = [[entry.text] for entry in entries], first.layer.capitalize()
        if _is_series_entry(first):
            series = next(each for each in plot.analysis.series if each.id == first.series)
            phrases = [plot.analysis.get_series_phrases(series, step) for step in steps]
            fallback = _get_constant_prefix(series.name)
            fallback = fallback or (series.rule.name if series.rule else "")
        is_constant = [len(set(texts)) == 1 for texts in zip(*phrases, strict=True)]
        common = [text for text, constant in zip(phrases[0], is_constant, strict=True) if constant and text]
        legend.append(replace(first, text=", ".join(common) or fallback or "As headed"))
        prefix = common[:1] if changing_count > 1 else []
        for texts, difference in zip(phrases, differences, strict=True):
            changing = [
                text for text, constant in zip(texts, is_constant, strict=True) if text and not constant
            ]
            difference += [" ".join([*prefix, text]) for text in changing]
    return legend, differences


def merge_facet_legends(legends: Mapping[Plot, Sequence[LegendEntry]]) -> tuple[LegendEntry, ...]:
    """Keep one entry for each series and layer of the facets, except those that a heading names."""
    plot, *others = legends
    if not others:
        return tuple(legends[plot])
    merged: dict[tuple[str, str], LegendEntry] = {}
    for entry in itertools.chain(*legends.values()):
        first = merged.setdefault(key := (entry.series, entry.layer), entry)
        if first.style.color != entry.style.color:
            merged[key] = replace(first, style=replace(first.style, color="muted"))
    headed = {each.part for each in legends} - (set() if len(plot.analysis.series) == 1 else {"posterior"})
    return tuple(entry for entry in merged.values() if entry.layer not in headed)


def _is_series_entry(entry: LegendEntry) -> bool:
    return bool(entry.series) and entry.layer == "posterior"


def _get_constant_prefix(template: str) -> str:
    """Return the part of a label's `template` before its first field, unless that ends inside maths."""
    prefix = template.partition("{")[0]
    return "" if prefix.count("$") % 2 else prefix.rstrip(" ,:=(")
