"""LaTeX papers and beamer slides."""

import re
from functools import cached_property
from pathlib import Path

from powerpost.publish.figure import Figure
from powerpost.publish.targets.base import Target, list_ancestors, read_text
lazy from powerpost.publish.targets import tex

_DOCUMENT_CLASS = re.compile(r"\\documentclass\s*(?:\[[^\]]*\])?\s*\{([^}]*)\}")
_INCLUSION = re.compile(
    r"\\(?P<command>(?:sub)?(?:import|inputfrom|includefrom))\*?\s*\{(?P<directory>[^}]*)\}\s*\{(?P<file>[^}]*)\}"
    r"|\\(?:input|include|subfile)(?:\s*\{(?P<braced>[^}]*)\}|\s+(?P<bare>[^\s\\{}]+))"
)
_ROOT_COMMENT = re.compile(r"(?im)^%\s*!\s*TEX\s+root\s*=\s*(.*\S)")


class Latex(Target):
    name = "latex"
    engine = "LaTeX"
    syntaxes = ("latex",)
    still_formats = animation_formats = frozenset({"pdf"})

    @cached_property
    def main_document(self) -> Path:
        """The document that includes the post, at any depth. LaTeX resolves every path from its directory."""
        path = self.post_directory / self.post.path.name
        if _find_document_class(path) is not None:
            return path
        if (match := _ROOT_COMMENT.search(self.post.text)) and (self.post_directory / match[1]).is_file():
            return (self.post_directory / match[1]).resolve()
        ancestors = list_ancestors(self.post_directory)
        searches = [*((each, "*.tex") for each in ancestors), *((each, "*/*.tex") for each in ancestors[:3])]
        for candidate in (
            each for directory, pattern in searches for each in sorted(directory.glob(pattern))
        ):
            is_main = _find_document_class(candidate) not in (None, "subfiles")
            if is_main and path.resolve() in _list_included(candidate):
                return candidate
        self.notes.add("found no document that includes it; if there is one, add `% !TEX root = PATH`")
        return path

    def resolve_site_url(self, asset: Path) -> str:
        path = self.compute_relative_path(asset, self.main_document.parent)
        if match := re.search(r'[%#{}\\"]', path):
            raise self.create_error(
                f"LaTeX cannot load {path}; rename the spec or directory to remove `{match[0]}`"
            )
        return path

    def render_markup(self, figure: Figure) -> str:
        lines = [r"\centering", *self.render_graphics(figure)]
        if figure.caption:
            caption = tex.format_caption(figure.caption)
            # beamer loads the AMS packages itself, and its frames reject a definition's #1.
            lines += [] if isinstance(self, Beamer) else tex.define_fallback_commands(caption)
            lines.append(rf"\caption{{{caption}}}")
            lines.append(rf"\label{{fig:{re.sub(r'[^A-Za-z0-9_.-]', '-', figure.name)}}}")
        return "\n".join([r"\begin{figure}", *(f"  {line}" for line in lines), r"\end{figure}"])

    def render_graphics(self, figure: Figure) -> list[str]:
        page = f"page={len(figure.steps)}, " if figure.steps else ""
        options = rf"{page}width=\linewidth, alt={{{tex.escape_text(figure.alt)}}}"
        return [rf"\includegraphics[{options}]{{{figure.get_url('pdf', figure.paper_theme)}}}"]


class Beamer(Latex):
    name = engine = "beamer"

    def matches_document(self) -> bool:
        has_frames = re.search(r"(?m)^\s*\\begin\{frame\}", self.post.text)
        return bool(has_frames or _find_document_class(self.main_document) == "beamer")

    def render_graphics(self, figure: Figure) -> list[str]:
        """Include an overlay for each step. A handout gets only the last."""
        size = r"width=\linewidth, height=0.65\textheight, keepaspectratio"
        path = figure.get_url("pdf")
        *earlier_pages, last_page = range(1, max(1, len(figure.steps)) + 1)
        overlays = [(f"<{page}|handout:0>", page, figure.steps[page - 1]) for page in earlier_pages]
        overlays.append((f"<{last_page}->" if earlier_pages else "", last_page, figure.alt))
        return [
            rf"\includegraphics{slides}[page={page}, {size}, alt={{{tex.escape_text(alt)}}}]{{{path}}}%"
            for slides, page, alt in overlays
        ]


def _find_document_class(path: Path) -> str | None:
    match = _DOCUMENT_CLASS.search(_read_source(path))
    return match[1] if match else None


def _read_source(path: Path) -> str:
    """Return the text of `path` without comments."""
    return re.sub(r"(?<!\\)%.*", "", read_text(path))


def _list_included(main_document: Path) -> set[Path]:
    """Return every file that `main_document` includes, directly or not."""
    included: set[Path] = set()
    pending_paths = [main_document]
    while pending_paths:
        path = pending_paths.pop()
        for match in _INCLUSION.finditer(_read_source(path)):
            name = Path(
                match["directory"] or "",
                (match["file"] or match["braced"] or match["bare"] or "").strip(' "'),
            )
            # The import and subfiles packages also search the including file's directory.
            candidates = (
                base / f"{name}{suffix}"
                for base in (main_document.parent, path.parent)
                for suffix in (".tex", "")
            )
            child = next((each.resolve() for each in candidates if each.is_file()), None)
            if child and child not in included:
                included.add(child)
                pending_paths.append(child)
    return included
