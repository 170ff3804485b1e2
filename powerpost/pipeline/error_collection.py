"""A spec's other errors, once one has stopped it, so that they are all reported together."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

from powerpost.analysis.analysis import build_grid, build_problems
from powerpost.analysis.data_loading import validate_data_table
from powerpost.analysis.models import build_model
from powerpost.errors import Diagnostic, PowerpostError
from powerpost.plots import get_plot_class
from powerpost.spec.load import SpecSource
from powerpost.spec.validation_errors import find_intended_key

_MODEL_KEYS = ("model", "constants", "derived")


def collect_all_errors(error: PowerpostError, source: SpecSource) -> PowerpostError:
    """Add to `error` the errors of the tables that depend on no invalid one, and so do not follow from it."""
    diagnostics = list(error.problems)
    try:
        spec, variants = source.validate_spec(
            lambda name: get_plot_class(name).options, _find_invalid_keys(diagnostics)
        )
    except PowerpostError:
        return error

    def are_valid(*keys: str) -> bool:
        return _find_invalid_keys(diagnostics).isdisjoint(["extends", "draws", *keys])

    @contextmanager
    def collect_errors() -> Iterator[None]:
        try:
            with source.locate_errors():
                yield
        except PowerpostError as other:
            diagnostics.extend(other.problems)

    if are_valid("kind"):
        with collect_errors():
            get_plot_class(spec.kind).check_parts(spec)
    if are_valid("curve", "data", *_MODEL_KEYS):
        with collect_errors():
            build_grid(spec, [*itertools.chain(*build_problems(spec, variants, source.inputs).values())])
    is_model_valid = are_valid(*_MODEL_KEYS)
    if not spec.draws and are_valid("curve") and is_model_valid != are_valid("data"):
        for variant in {id(each.model if is_model_valid else each.data): each for each in variants}.values():
            with collect_errors(), variant.attach_error_key():
                if is_model_valid:
                    build_model(variant.model, variant.constants, variant.derived)
                else:
                    validate_data_table(variant.data, source.inputs)
    return source.sort_diagnostics(diagnostics)


def _find_invalid_keys(diagnostics: list[Diagnostic]) -> set[str]:
    """Return the top-level keys with errors, and those they were meant for. A data file's have no key."""
    names = {str(each.key[0]) if each.key else "data" for each in diagnostics}
    return names | set(map(find_intended_key, names))
