"""The part of a spec that the gallery may publish: no unused data, no base's comments, no absolute path."""

import re
from typing import Any

lazy import tomlkit

from powerpost.spec.chain import RawTable
from powerpost.spec.documents import Document
from powerpost.spec.merge import merge_tables

_ABSOLUTE_PATH = re.compile(r"\s*(?:[/\\~]|[A-Za-z]:[/\\])")
_PATH_KEYS = ("extends", "file", "font")
_WITHHELD = "… (not listed, as the figure does not use all of them)"


def create_listings(documents: list[Document], summary: dict[str, Any]) -> dict[str, str]:
    """Return TOML text by heading. `documents` are the spec and its bases; `summary` gives the rows used."""
    if not documents or documents[0].path is None:
        return {}
    spec, name = documents[0], documents[0].path.name
    merged: RawTable = {}
    for document in reversed(documents):
        merged = merge_tables(merged, document.table)
    sizes = [posterior.get("n") or 0 for posterior in summary["posteriors"]]
    public = _redact_paths(_withhold_unused_data(merged, max(sizes, default=0) + summary.get("skipped", 0)))
    if not _is_subset(spec.table, public):
        return {name: tomlkit.dumps({key: value for key, value in public.items() if key != "extends"})}
    inherited = _subtract_table(public, spec.table)
    return {name: spec.text} | ({"Inherited keys": tomlkit.dumps(inherited)} if inherited else {})


def _withhold_unused_data(spec: RawTable, used_row_count: float) -> RawTable:
    """Drop the keys of `[data]` that no curve inherits, and withhold the lists that none uses in full."""
    shared_data = spec.get("data", {})
    curves = spec.get("curve") or [{}]
    effective_tables = [merge_tables(shared_data, curve.get("data", {}), "data") for curve in curves]
    expressions = str([spec.get("derived"), *(table.get("model") for table in (spec, *curves))])
    used_lists = []
    for data in effective_tables:
        covariates = data.get("covariates", {})
        candidates = [data.get("values"), data.get("counts")]
        candidates += [
            covariates[key] for key in covariates if re.search(rf"\b{re.escape(key)}\b", expressions)
        ]
        lists = [each for each in candidates if isinstance(each, list)]
        row_count: int = sum(data.get("counts") or [max(map(len, lists), default=0)])
        row_limit = min(used_row_count, data["n"]) if "n" in data else used_row_count
        if "where" not in data and row_count <= row_limit:
            used_lists += lists

    def withhold_lists(data: RawTable) -> RawTable:
        def withhold_value(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: withhold_value(item) for key, item in value.items()}
            return _WITHHELD if isinstance(value, list) and value not in used_lists else value

        return data | {
            key: withhold_value(data[key]) for key in ("values", "counts", "covariates") if key in data
        }

    result = dict(spec)
    if "data" in spec:
        result["data"] = {
            key: value
            for key, value in withhold_lists(shared_data).items()
            if key == "covariates" or any(data.get(key) == shared_data[key] for data in effective_tables)
        }
    if spec.get("curve"):
        result["curve"] = [
            curve | {"data": withhold_lists(curve["data"])} if "data" in curve else curve for curve in curves
        ]
    return result


def _redact_paths(value: Any, key: str = "") -> Any:
    """Reduce each absolute path to its file name, since its directories may identify the author."""
    if isinstance(value, dict):
        return {name: _redact_paths(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_redact_paths(item, key) for item in value]
    if isinstance(value, str) and key in _PATH_KEYS and _ABSOLUTE_PATH.match(value):
        return "…/" + re.split(r"[/\\]", value)[-1]
    return value


def _is_subset(table: RawTable, other: RawTable) -> bool:
    return all(
        _is_subset(value, other.get(key, {})) if isinstance(value, dict) else other.get(key, False) == value
        for key, value in table.items()
    )


def _subtract_table(table: RawTable, other: RawTable) -> RawTable:
    """Return the entries of `table` whose keys `other` does not set."""
    difference = {}
    for key, value in table.items():
        if key not in other:
            difference[key] = value
        elif isinstance(value, dict) and (remainder := _subtract_table(value, other[key])):
            difference[key] = remainder
    return difference
