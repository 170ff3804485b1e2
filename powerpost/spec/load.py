"""From a file, or a table made in Python, to a validated spec."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from powerpost.errors import Diagnostic, PowerpostError
from powerpost.spec.chain import RawTable, load_chain, locate_diagnostic, map_paths
from powerpost.spec.data_table import DataTable
from powerpost.spec.documents import InputDigests, get_key_depth
from powerpost.spec.draws_table import DrawsTable
from powerpost.spec.merge import merge_tables
from powerpost.spec.schema import CurveTable, ModelTable, Spec
lazy from powerpost.spec.validation_errors import convert_validation_errors, find_intended_key

_MAX_DIAGNOSTICS = 30


@dataclass(frozen=True, eq=False)
class Variant:
    """A `[[curve]]` with its inherited tables filled in. A spec without any has one, with no index."""

    model: ModelTable
    data: DataTable
    overrides: CurveTable
    constants: Mapping[str, float]
    derived: Mapping[str, str]
    draws: DrawsTable | None
    index: int | None = None
    raw: RawTable = field(default_factory=dict)

    @contextmanager
    def attach_error_key(self) -> Iterator[None]:
        """Prefix the key of each error with this curve's, where the curve overrides that key."""

        def prefix_key(diagnostic: Diagnostic) -> Diagnostic:
            key = diagnostic.key
            if self.index is None or diagnostic.file or not key:
                return diagnostic
            is_overridden = get_key_depth(self.raw, key) >= min(len(key), 2)
            return replace(diagnostic, key=("curve", self.index, *key)) if is_overridden else diagnostic

        try:
            yield
        except PowerpostError as error:
            raise PowerpostError(map(prefix_key, error.problems)) from None


class SpecSource:
    """A spec's own document and those that it extends."""

    def __init__(self, origin: Path | RawTable) -> None:
        self.inputs = InputDigests()
        self._documents = list(load_chain(origin, self.inputs))

    def validate_spec(
        self, get_options: Callable[[str], type[Spec]], excluded_keys: Collection[str] = ()
    ) -> tuple[Spec, list[Variant]]:
        """Merge and validate the documents, against the schema that `get_options` returns for the kind."""
        raw: RawTable = {}
        for document in reversed(self._documents):
            raw = merge_tables(raw, map_paths(document))
        kind = raw.get("kind", "posterior")
        options, diagnostics = None, []
        with self.locate_errors():
            try:
                options = get_options(kind) if isinstance(kind, str) else None
            except PowerpostError as error:
                diagnostics = [] if "kind" in excluded_keys else list(error.problems)
            # Under an unknown kind, a key that resembles no common one may be that kind's own.
            raw = {
                name: value
                for name, value in raw.items()
                if name not in excluded_keys and (options or find_intended_key(name) in Spec.model_fields)
            }
            options = options or Spec
            try:
                spec = options.model_validate(raw)
            except ValidationError as error:
                diagnostics += convert_validation_errors(error, options)
            if diagnostics:
                raise PowerpostError(diagnostics)
        return spec, _build_variants(spec, raw)

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Give each error that lacks them the file and line of its key."""
        try:
            yield
        except PowerpostError as error:
            located = [locate_diagnostic(each, self._documents) for each in error.problems[:_MAX_DIAGNOSTICS]]
            if omitted_count := len(error.problems) - len(located):
                located.append(Diagnostic(f"and {omitted_count:,} more; fix these first", located[-1].file))
            raise PowerpostError(located) from None

    def sort_diagnostics(self, diagnostics: Iterable[Diagnostic]) -> PowerpostError:
        """Sort `diagnostics` by file (the spec, each base, then data files), then by line number."""
        files = [str(document.path) for document in self._documents]

        def get_position(diagnostic: Diagnostic) -> tuple[float, ...]:
            if diagnostic.file not in files:
                return (math.inf,)
            return files.index(str(diagnostic.file)), diagnostic.line or math.inf

        return PowerpostError(sorted(diagnostics, key=get_position))


def _build_variants(spec: Spec, raw: RawTable) -> list[Variant]:
    def inherit_table[T: (ModelTable, DataTable)](shared: T, name: str, overrides: RawTable) -> T:
        if not overrides.get(name):
            return shared
        return shared.model_validate(merge_tables(raw.get(name, {}), overrides[name], name))

    variants = [
        Variant(
            inherit_table(spec.model, "model", overrides),
            inherit_table(spec.data, "data", overrides),
            table,
            spec.constants | table.constants,
            spec.derived | table.derived,
            table.draws or spec.draws,
            index,
            overrides,
        )
        for index, (table, overrides) in enumerate(zip(spec.curve, raw.get("curve", []), strict=True))
    ]
    return variants or [
        Variant(spec.model, spec.data, CurveTable(), spec.constants, spec.derived, spec.draws)
    ]
