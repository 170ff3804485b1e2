"""TOML files, and the line on which each key stands."""

import functools
import io
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from powerpost import limits
from powerpost.errors import Key, PowerpostError, create_input_error
from powerpost.io.digests import compute_digest
lazy from powerpost.spec.lines import find_key_lines

_TOML_HINTS = (
    (r"[“”‘’]", 'use straight quotes (")'),
    (r'"[^"]*\\', "put text with a backslash in 'single quotes'"),
    (r"=\s*(True|False|TRUE|FALSE)", "write true or false in lower case"),
    (r"=\s*-?\d+,\d", "write numbers with a decimal point and no commas"),
    (r"[=\[,]\s*-?\.\d", "write a zero before the decimal point"),
    (r"^[^=\"']*[^\x00-\x7f\s][^=\"']*=", 'put a key that is not plain ASCII in quotes, as in prior."λ"'),
    (r"[^\S \t]", "replace the no-break space with a plain one"),
    (r"^\s*\w+\s*:", "write key = value, with an equals sign"),
    (r"=\s*(?!true|false)[^\W\d]", "put text in quotes"),
)
_PATH_HINTS = (
    (r"[\x00-\x1f]", "write / between directories, since a backslash in double quotes starts an escape"),
    (r"\b(https?|ftp|s3):/", "download the file, and give its path"),
)


class InputDigests(dict[Path, str]):
    """The digest of every file that was read, as it was then."""

    def read_file(self, path: Path, max_bytes: int, *key: str) -> bytes:
        try:
            if path.exists() and not path.is_file():
                raise create_input_error(f"{path} is not a file; check the path", *key)
            if (size := path.stat().st_size) > max_bytes:
                raise create_input_error(f"{path} is {size:,} bytes; the maximum is {max_bytes:,}", *key)
            content = path.read_bytes()
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            hints = (hint for pattern, hint in _PATH_HINTS if re.search(pattern, path.as_posix()))
            remedy = next(hints, "check the path, which is relative to the spec" if key else "check the path")
            raise create_input_error(f"cannot read {path} ({reason}); {remedy}", *key) from None
        self.setdefault(path, compute_digest(content))
        return content


@dataclass(frozen=True)
class Document:
    path: Path | None  # None for a spec made in Python
    text: str
    table: dict[str, Any]

    @classmethod
    def read_file(cls, path: Path, inputs: InputDigests, *key: str) -> Document:
        content = inputs.read_file(path, limits.SPEC_BYTES, *key)
        try:
            text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
            return cls(path, text, tomllib.loads(text))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise create_input_error(
                "this is not UTF-8 text; save the spec as UTF-8", file=str(path), line=line
            ) from None
        except tomllib.TOMLDecodeError as error:
            raise _create_syntax_error(error, path) from None
        except RecursionError, ValueError:
            raise create_input_error(
                "a value is too long or too deeply nested; simplify it", file=str(path)
            ) from None

    @functools.cached_property
    def _lines(self) -> dict[Key, int]:
        return find_key_lines(self.text)

    def find_line(self, key: Key) -> int:
        """Return the line of `key`, or of its parent where it is missing or an item of a list."""
        return self._lines[key] if key in self._lines else self.find_line(key[:-1])


def get_key_depth(table: Any, key: Key) -> int:
    """Count the leading parts of `key` that exist in `table`."""
    for depth, part in enumerate(key):
        in_list = isinstance(table, list) and isinstance(part, int) and part < len(table)
        if not (in_list or (isinstance(table, dict) and part in table)):
            return depth
        table = table[part]
    return len(key)


def _create_syntax_error(error: tomllib.TOMLDecodeError, path: Path) -> PowerpostError:
    line = error.doc.split("\n")[error.lineno - 1][:500]
    hints = (hint for pattern, hint in _TOML_HINTS if re.search(pattern, line))
    remedy = next(hints, "check the quotes, commas and brackets here")
    if re.search("overwrite|twice", error.msg):
        remedy = "give each key and table once"
    if "\0" in error.doc:
        remedy = "save the spec as UTF-8"
    return create_input_error(
        f"this is not valid TOML ({error.msg}); {remedy}", file=str(path), line=error.lineno
    )
