"""A post and its markers. Nothing outside a pair of markers is ever changed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from markdown_it import MarkdownIt

from powerpost.errors import PowerpostError, create_input_error
from powerpost.io.digests import compute_digest

DIGEST_LENGTH = 16  # hexadecimal digits stored in a post
_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n|\r|\n")
_SYNTAXES = {".tex": "latex", ".ltx": "latex", ".html": "html", ".htm": "html", ".mdx": "mdx"}
_COMMENT_FORMATS = {"<": "<!-- {} -->", "{": "{{/* {} */}}", "%": "% {}"}  # by first character
# It begins with a setting or a comment, which distinguishes it from a horizontal rule.
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*[\r\n]+(?=[^<{\r\n]*[:=]|#|\1)(?P<body>.*?)(?<=[\r\n])\1", re.DOTALL
)
_MARKER = r"(?:(?P<close>/powerpost)|powerpost[^\S\r\n]*:(?P<name>[^\r\n]*?))"
# Each pattern also matches, and so skips, the spans in which a marker is only an example.
_HTML_TOKEN = re.compile(
    rf"(?:<!--|\{{\s*/\*)\s*{_MARKER}\s*(?:-->|\*/\s*\}})|<!--.*?-->"
    r"|<(?P<tag>pre|code|script|style|textarea)[\s>].*?</(?P=tag)\s*>"
    r"|\{%-?\s*(?P<liquid>highlight|comment)\b.*?\{%-?\s*end(?P=liquid)"
    r"|\{\{[<%]\s*highlight\b.*?\{\{[<%]\s*/\s*highlight",
    re.DOTALL | re.IGNORECASE,
)
_LATEX_TOKEN = re.compile(
    rf"(?<![^\r\n])[ \t]*%+[ \t]*{_MARKER}[^\S\r\n]*(?![^\r\n])|%[^\r\n]*"
    r"|\\begin\{(?P<code>[a-z]*verbatim\*?|lstlisting|minted|alltt|comment)\}.*?\\end\{(?P=code)\}"
    r"|\\verb\*?(?P<bar>[^a-z\s])[^\r\n]*?(?P=bar)|\\.",
    re.DOTALL | re.IGNORECASE,
)
_STAMP = re.compile(
    r"(?:<!--|\{/\*|%) generated for (?P<target>[\w-]+); inputs (?P<inputs>\w+); "
    r"checksum (?P<checksum>\w+)(?: -->| \*/\})?"
)


@dataclass(frozen=True)
class EmbedRegion:
    """The span between a pair of markers. Once filled, it ends with a stamp: a comment that holds digests."""

    name: str
    line: int
    start: int
    end: int
    text: str
    indent: str  # keeps the markup inside a list item or a quotation
    comment_format: str

    @property
    def stamp(self) -> dict[str, str] | None:
        """The `target`, the `inputs` digest and the `checksum` that were recorded."""
        matches = list(_STAMP.finditer(self.text))
        return matches[-1].groupdict() if matches else None

    @property
    def is_intact(self) -> bool:
        """Whether it is empty, or holds exactly what its checksum covers."""
        expected_checksum = self.stamp["checksum"] if self.stamp else _compute_checksum("")
        return _compute_checksum(self.text) == expected_checksum

    def add_stamp(self, markup: str, target_name: str, inputs_digest: str) -> str:
        fields = f"generated for {target_name}; inputs {inputs_digest}; checksum {_compute_checksum(markup)}"
        return f"{markup}\n{self.comment_format.format(fields)}"


def _compute_checksum(text: str) -> str:
    """Digest `text` without its stamp, white space and quotation marks (>), which editors may change."""
    return compute_digest(re.sub(r"[\s>]", "", _STAMP.sub("", text)).encode())[:DIGEST_LENGTH]


@dataclass(frozen=True)
class Post:
    path: Path
    text: str
    bom: str = ""

    @classmethod
    def read_file(cls, path: Path) -> Self:
        try:
            text = path.read_bytes().decode("utf-8")
        except OSError as error:
            message = f"cannot read it ({error.strerror}); check the path"
            raise create_input_error(message, file=str(path)) from error
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            message = "this is not UTF-8 text; save it as UTF-8"
            raise create_input_error(message, file=str(path), line=line) from error
        return cls(path, text.removeprefix(_BOM), _BOM if text.startswith(_BOM) else "")

    @property
    def syntax(self) -> str:
        return _SYNTAXES.get(self.path.suffix.lower(), "markdown")

    @property
    def front_matter(self) -> str | None:
        match = _FRONT_MATTER.match(self.text)
        return match["body"] if match else None

    def to_bytes(self) -> bytes:
        return (self.bom + self.text).encode()

    def find_regions(self) -> list[EmbedRegion]:
        text, indents = self._mask_code() if self.syntax in ("markdown", "mdx") else (self.text, {})
        regions = []
        opening = None
        for token in (_LATEX_TOKEN if self.syntax == "latex" else _HTML_TOKEN).finditer(text):
            if token["close"] and opening:
                regions.append(self._create_region(opening, token, indents))
                opening = None
            elif token["close"]:
                example = _get_comment_format(token).format("powerpost: NAME")
                raise self._create_error(f"this marker closes nothing; put `{example}` before it", token)
            elif token["name"] is not None:
                if opening:
                    break
                opening = token
        if opening:
            example = _get_comment_format(opening).format("/powerpost")
            raise self._create_error(
                f"this marker is never closed; put `{example}` on the next line", opening
            )
        return regions

    def fill_regions(self, markups: Sequence[str]) -> Self:
        """Return this post with one of `markups` in each region, in the line ends that it uses there."""
        text = self.text
        for region, markup in reversed(list(zip(self.find_regions(), markups, strict=True))):
            line_end = _LINE_END.search(self.text, region.start) or _LINE_END.search(self.text)
            lines = [(region.indent + line).rstrip(" \t") for line in markup.split("\n")]
            # A LaTeX marker is a whole line, with its own indent.
            lines = ["", *lines, "" if self.syntax == "latex" else region.indent]
            text = text[: region.start] + (line_end[0] if line_end else "\n").join(lines) + text[region.end :]
        return type(self)(self.path, text, self.bom)

    def _create_region(
        self, opening: re.Match[str], closing: re.Match[str], indents: dict[int, str]
    ) -> EmbedRegion:
        preceding_lines = _LINE_END.split(self.text[: opening.start()])
        marker_indent = re.split(r"[^ \t]", preceding_lines[-1] + opening[0])[0]
        return EmbedRegion(
            name=opening["name"].strip(),
            line=len(preceding_lines),
            start=opening.end(),
            end=closing.start(),
            text=self.text[opening.end() : closing.start()],
            indent=indents.get(len(preceding_lines), marker_indent),
            comment_format=_get_comment_format(opening),
        )

    def _create_error(self, message: str, marker: re.Match[str]) -> PowerpostError:
        line = len(_LINE_END.findall(self.text, 0, marker.start())) + 1
        return create_input_error(message, file=str(self.path), line=line)

    def _mask_code(self) -> tuple[str, dict[int, str]]:
        """Return the Markdown with all but HTML blocks and template tags masked, and indents by line."""
        front_matter = _FRONT_MATTER.match(self.text)
        body = _mask_text(front_matter[0]) + self.text[front_matter.end() :] if front_matter else self.text
        lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", body)
        masked_lines = list(map(_mask_text, lines))
        indents = {}
        # MDX has no indented code, and reads Markdown between its tags.
        parser = MarkdownIt().disable(["code", "html_block", "html_inline"] if self.syntax == "mdx" else [])
        tag_line = re.compile(r"([ \t>]*(?:(?:[-+*]|\d+[.)])[ \t]+[ \t>]*)*)(?:\{|<!--)")
        for token in parser.parse(body):
            span = range(*token.map or (0, 0))
            if token.type == "html_block":
                for index in span:
                    masked_lines[index] = lines[index]
                    indents[index + 1] = re.sub(r"[^>\t]", " ", lines[span.start].partition("<")[0])
            elif token.type == "inline":
                for child in token.children or ():
                    tag = _HTML_TOKEN.match(child.content) if child.type == "html_inline" else None
                    if tag and (tag["close"] or tag["name"] is not None):
                        line = next((index for index in span if tag[0] in lines[index]), span.start) + 1
                        message = "this marker is inside a paragraph; put it on a line of its own"
                        raise create_input_error(message, file=str(self.path), line=line)
                for index in span:
                    if match := tag_line.match(lines[index]):
                        masked_lines[index] = re.sub(r"`.*`", lambda code: _mask_text(code[0]), lines[index])
                        indents[index + 1] = re.sub(r"[^>\t]", " ", match[1])
        return "".join(masked_lines), indents


def _get_comment_format(marker: re.Match[str]) -> str:
    return _COMMENT_FORMATS[marker[0].lstrip()[0]]


def _mask_text(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)
