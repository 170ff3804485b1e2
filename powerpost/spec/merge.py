"""Merging one table over another, for `extends` and `[[curve]]`."""

import re
from typing import Any

from powerpost.model.expression import normalize_name
from powerpost.model.parser import NAME_PATTERN
from powerpost.spec.chain import RawTable
from powerpost.spec.schema import Spec

SOURCES = ("simulate", "values", "file")
_FILE_FORMAT_KEYS = {"decimal", "sheet", "header", "skip_rows", "missing"}
_SPACING_KEYS = {"range", "frames", "spacing"}
REMOVABLE_KEYS = ("animate", "panels", "curve", "slider", "annotation", "derived")


def merge_tables(base: RawTable, overrides: RawTable, table_name: str = "") -> RawTable:
    """Merge `overrides` into `base`, dropping the keys of `base` that they make meaningless."""
    if table_name in ("prior", "constants", "derived"):
        # A respelled name keeps its position, which decides its axis.
        spellings = {normalize_name(name): name for name in overrides}
        base = {spellings.get(normalize_name(name), name): value for name, value in base.items()}
    obsolete = _find_obsolete_keys(base, overrides, table_name)
    result = {key: value for key, value in base.items() if key not in obsolete}
    if table_name == "model" and "likelihood" in overrides and isinstance(base.get("prior"), dict):
        result["prior"] = _select_used_priors(base["prior"], overrides)
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merge_tables(result[key], value, key)
        elif value is False and not table_name and key in REMOVABLE_KEYS:
            result.pop(key, None)
        else:
            result[key] = value
    return result


def scan_names(expression: Any) -> set[str]:
    """Return the normalized variable names in `expression`, which may not be valid yet."""
    text = expression[:2000] if isinstance(expression, str) else ""
    return {normalize_name(name) for name in re.findall(rf"({NAME_PATTERN})(?!\w|\s*\(|\s*=(?!=))", text)}


def _select_used_priors(inherited: RawTable, overrides: RawTable) -> RawTable:
    """Keep the `inherited` priors that the new likelihood needs, directly or through other priors."""
    new_priors = overrides["prior"] if isinstance(overrides.get("prior"), dict) else {}
    priors = {normalize_name(name): prior for name, prior in [*inherited.items(), *new_priors.items()]}
    used, pending = set[str](), scan_names(overrides["likelihood"])
    while pending:
        used |= pending
        pending = {name for key in pending for name in scan_names(priors.get(key))} - used
    return {name: prior for name, prior in inherited.items() if normalize_name(name) in used}


def _find_obsolete_keys(base: RawTable, overrides: RawTable, table_name: str) -> set[str]:
    def is_changed(key: str, default: str) -> bool:
        return key in overrides and overrides[key] != base.get(key, default)

    match table_name:
        case "":
            sweeps = [overrides.get("animate"), overrides.get("panels")]
            sweeps += overrides["slider"] if isinstance(overrides.get("slider"), list) else []
            obsolete = set[str]()
            if any(isinstance(sweep, dict) and sweep.get("vary") == "power" for sweep in sweeps):
                obsolete.add("power")
            if "kind" in base and is_changed("kind", ""):
                obsolete |= {"show", "axes", "annotation"} | (base.keys() - Spec.model_fields.keys())
            if "draws" in overrides:
                obsolete |= {"model", "data"}
            return obsolete | ({"draws"} if "model" in overrides else set())
        case "data" if not overrides.keys().isdisjoint(SOURCES) and not base.keys().isdisjoint(SOURCES):
            if not any(source in overrides and source in base for source in SOURCES):
                return base.keys() - {"seed"}
            return {"counts"} | (_FILE_FORMAT_KEYS if is_changed("file", "") else set())
        case "animate" | "panels" if is_changed("vary", "n"):
            return {"values", "range", "spacing"} | (_SPACING_KEYS if "values" in overrides else set())
        case "animate" | "panels" if "values" in overrides:
            return _SPACING_KEYS
        case "animate" | "panels" if overrides.keys() & _SPACING_KEYS:
            return {"values"}
        case "output":
            return {"scale"} if "dpi" in overrides else {"dpi"} if "scale" in overrides else set()
        case _:
            return set()
