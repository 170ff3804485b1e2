"""A spec's chain of `extends`, and the files that it names. Nothing here loads NumPy or pydantic."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from powerpost import limits
from powerpost.errors import Diagnostic, PowerpostError, create_input_error
from powerpost.spec.documents import Document, InputDigests, get_key_depth
from powerpost.themes import is_font_file

type RawTable = dict[str, Any]

_PATH_KEYS = (("data", "file"), ("draws", "file"), ("style", "font"))


class SpecScan(NamedTuple):
    """What can be told of a spec without validating it."""

    documents: list[Document]  # the spec, then each base, as far as they load
    files: set[Path]  # every file that they are or name, whether or not it exists
    is_animation: bool


def load_chain(origin: Path | RawTable, inputs: InputDigests) -> Iterator[Document]:
    """Yield the document of `origin`, then each base that it extends."""
    documents = [
        Document.read_file(origin, inputs) if isinstance(origin, Path) else Document(None, "", origin)
    ]
    yield documents[0]
    while isinstance(name := documents[-1].table.get("extends"), str):
        try:
            path = resolve_path(documents[-1], name)
            base = Document.read_file(path, inputs, "extends")
            if any(document.path and document.path.samefile(path) for document in documents):
                message = f"{path} leads back to this spec, in a cycle; remove one `extends`"
                raise create_input_error(message, "extends")
            if len(documents) >= limits.BASES:
                message = f"the chain has {len(documents) + 1} specs or more; the maximum is {limits.BASES}"
                raise create_input_error(message, "extends")
        except PowerpostError as error:
            raise PowerpostError(locate_diagnostic(each, documents[-1:]) for each in error.problems) from None
        documents.append(base)
        yield base


def scan_spec(path: Path) -> SpecScan:
    """Follow the chain of the spec at `path` up to its first error."""
    documents: list[Document] = []
    files = {path}

    def record_file(file: Path) -> str:
        files.add(file)
        return ""

    with suppress(PowerpostError):
        for document in load_chain(path, InputDigests()):
            documents.append(document)
            map_paths(document, record_file)
            if isinstance(name := document.table.get("extends"), str):
                files.add(resolve_path(document, name))
    animate = next((each.table["animate"] for each in documents if "animate" in each.table), False)
    return SpecScan(documents, files, animate is not False)


def locate_diagnostic(diagnostic: Diagnostic, documents: list[Document]) -> Diagnostic:
    """Give `diagnostic` the file and line of the first document that has most of its key."""
    document = max(documents, key=lambda each: get_key_depth(each.table, diagnostic.key))
    if diagnostic.file or document.path is None:
        return diagnostic
    return replace(diagnostic, file=str(document.path), line=document.find_line(diagnostic.key))


def resolve_path(document: Document, name: str) -> Path:
    """Resolve `name` against `document`. A backslash separates directories, as in specs typed on Windows."""
    directory = document.path.parent if document.path else Path()
    return directory / os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111


def map_paths(document: Document, convert: Callable[[Path], str] = Path.as_posix) -> RawTable:
    """Return the table of `document`, with each file that it names resolved and passed through `convert`."""

    def map_value(value: Any, key: str) -> Any:
        if isinstance(value, list):
            return [map_value(item, key) for item in value]
        is_path = isinstance(value, str) and (key != "font" or is_font_file(value))
        return convert(resolve_path(document, value)) if is_path else value

    def map_table(table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        for name, key in _PATH_KEYS:
            if isinstance(table.get(name), dict) and key in table[name]:
                table = table | {name: table[name] | {key: map_value(table[name][key], key)}}
        curves = table.get("curve")
        return table | {"curve": list(map(map_table, curves))} if isinstance(curves, list) else table

    return cast("RawTable", map_table(document.table))
