"""Measure, wrap and outline text, in ems. Glyph runs are cached, so a changing number needs no shaping."""

import functools
import re
import unicodedata
from typing import NamedTuple

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path

from powerpost.errors import PowerpostError, create_input_error
from powerpost.render.agg import text_to_path
from powerpost.render.bidi import has_right_to_left, order_runs, reverse_neutral_text
from powerpost.render.fonts import DEFAULT_MATH_FONT, FontFace, FontSet, load_font
from powerpost.text import GREEK, TextRun, join_runs, split_runs

_EM = text_to_path.FONT_SCALE
# A line may break after a space, and between Chinese or Japanese characters except before punctuation.
_BREAK = re.compile(r"(?<= )|(?<=[\u3001-\u9fff\uff01-\uff60])(?=[\u3041-\u30fa\u3400-\u9fff])")


class Outline(NamedTuple):
    path: Path
    width: float


class ShapedRun(NamedTuple):
    """Part of a line that has one font and one direction."""

    text: str  # TeX without its dollars if `face` is None
    face: FontFace | None
    x: float  # from the left end of the line
    outlines: tuple[Outline, ...]  # from left to right


class Typesetter:
    """All methods raise `PowerpostError`, without a key, for invalid maths or a missing glyph."""

    def __init__(self, fonts: FontSet) -> None:
        self.fonts = fonts
        self._select_faces = functools.cache(fonts.select_faces)
        self._split_by_face = functools.lru_cache(maxsize=1024)(self._split_by_face_uncached)
        self.measure_text = functools.lru_cache(maxsize=2048)(self._measure_text_uncached)
        self.get_path = functools.lru_cache(maxsize=256)(self._build_path)

    def shape_text(self, text: str, bold: bool = False) -> list[ShapedRun]:
        """Split one line of `text` into runs, ordered from left to right."""
        shaped, x = [], 0.0
        for run in order_runs(split_runs(re.sub(r"[\n\t]", " ", text))):
            parts = self._split_math(run.text, bold) if run.is_math else self._split_by_face(run.text, bold)
            for part, face in reversed(parts) if run.is_right_to_left else parts:
                outlines: tuple[Outline, ...]
                if face is None:
                    outlines = (_outline_math(part, self.get_math_properties()),)
                elif run.is_right_to_left:
                    part = part if has_right_to_left(part) else reverse_neutral_text(part)
                    outlines = (_outline_text(part, face),)
                else:
                    outlines = tuple(_outline_text(each, face) for each in re.split("([0-9])", part) if each)
                shaped.append(ShapedRun(part, face, x, outlines))
                x += sum(outline.width for outline in outlines)
        return shaped

    def get_math_properties(self, size: float = _EM) -> FontProperties:
        path = self._select_faces(bold=False, italic=False)[-1].path
        return FontProperties(fname=path, size=size, math_fontfamily=self.fonts.math_font)

    def wrap_text(self, text: str, max_width: float, *, bold: bool = False) -> list[str]:
        """Break `text` into lines of at most `max_width` ems. Words and maths are never broken."""
        if "\n" not in text and self.measure_text(text, bold) <= max_width:
            return [text] if text else []
        paragraphs = [[""]]  # each is a list of words, with their trailing spaces
        for run in split_runs(text):
            if run.is_math:
                paragraphs[-1][-1] += join_runs([run])
                continue
            for index, paragraph in enumerate(run.text.split("\n")):
                paragraphs += [[""]] if index else []
                first, *others = (join_runs([TextRun(word, False)]) for word in _BREAK.split(paragraph))
                paragraphs[-1][-1] += first
                paragraphs[-1] += others
        lines = []
        for first, *others in paragraphs:
            lines.append(first)
            for word in others:
                if word.strip() and self.measure_text((lines[-1] + word).strip(), bold) > max_width:
                    lines.append(word)
                else:
                    lines[-1] += word
        return [line.strip() for line in lines]

    def _measure_text_uncached(self, text: str, bold: bool = False) -> float:
        return sum(outline.width for run in self.shape_text(text, bold) for outline in run.outlines)

    def _build_path(self, text: str, bold: bool) -> Path:
        paths, x = [], 0.0
        for run in self.shape_text(text, bold):
            for outline in run.outlines:
                paths.append(Path(outline.path.vertices + np.array([x, 0]), outline.path.codes))
                x += outline.width
        return Path.make_compound_path(*paths)

    def _split_math(self, tex: str, bold: bool) -> list[tuple[str, FontFace | None]]:
        # A single letter is by far the most common maths, and mathtext's parser takes 0.1 s to start.
        letter = GREEK.get(tex[1:], tex) if tex.startswith("\\") else tex
        if len(letter) == 1 and letter.isalpha() and self.fonts.math_font == DEFAULT_MATH_FONT:
            faces = self._select_faces(bold=bold, italic=True)
            face = _find_face(letter, faces)
            return [(letter, face)] if face else self._split_by_face(letter, bold)
        for character in tex:
            if has_right_to_left(character) or not _find_face(character, self._get_bundled_faces()):
                raise create_input_error(
                    f"maths cannot contain {_describe_character(character)}; move it outside the dollar signs"
                )
        return [(tex, None)]

    def _is_greek_from_math_font(self, character: str) -> bool:
        """Return whether the maths font, which was chosen to match the user's, should supply `character`."""
        return (
            bool(self.fonts.faces)
            and self.fonts.math_font != DEFAULT_MATH_FONT
            and character in GREEK.values()
        )

    def _get_bundled_faces(self) -> list[FontFace]:
        return self._select_faces(bold=False, italic=False)[-1:]

    def _split_by_face_uncached(self, text: str, bold: bool) -> list[tuple[str, FontFace | None]]:
        faces = self._select_faces(bold=bold, italic=False)
        parts: list[tuple[str, FontFace | None]] = []
        for character in text:
            # Spaces, joiners and combining marks stay in the font of the preceding character.
            is_dependent = parts and unicodedata.category(character)[0] in "ZMC"
            previous = [parts[-1][1]] if is_dependent and parts[-1][1] else []
            if (face := _find_face(character, previous + faces)) is None:
                raise _create_glyph_error(character, faces)
            if face == faces[-1] and self._is_greek_from_math_font(character):
                parts.append((character, None))
            elif parts and parts[-1][1] == face:
                parts[-1] = (parts[-1][0] + character, face)
            else:
                parts.append((character, face))
        return parts


@functools.lru_cache(maxsize=8)
def get_typesetter(fonts: FontSet) -> Typesetter:
    """Return the shared typesetter of `fonts`, whose caches serve every figure in the process."""
    return Typesetter(fonts)


def _find_face(character: str, faces: list[FontFace]) -> FontFace | None:
    return next((face for face in faces if load_font(face).get_char_index(ord(character))), None)


def _describe_character(character: str) -> str:
    return f"U+{ord(character):04X}, {unicodedata.name(character, 'a control character')}"


def _create_glyph_error(character: str, faces: list[FontFace]) -> PowerpostError:
    families = ", ".join(dict.fromkeys(load_font(face).family_name for face in faces))
    return create_input_error(
        f"no font ({families}) has a glyph for {_describe_character(character)}; "
        "add a font that has it to `font`, under [style]"
    )


@functools.lru_cache(maxsize=2048)
def _outline_text(text: str, face: FontFace) -> Outline:
    font = load_font(face)
    font.set_size(_EM, 72)
    # The position of an extra space at the right end is the advance width.
    padded = f" {text}" if has_right_to_left(text) else f"{text} "
    (*glyphs, (_, advance, *_)), glyph_paths, _ = text_to_path.get_glyphs_with_font(font, padded)
    path = Path.make_compound_path(
        *(
            Path(glyph_paths[name][0] + np.array([x, y]), glyph_paths[name][1])
            for name, x, y, _ in glyphs
            if len(glyph_paths[name][0])
        )
    )
    return Outline(Path(np.asarray(path.vertices) / _EM, path.codes), advance / _EM)


@functools.lru_cache(maxsize=256)
def _outline_math(tex: str, properties: FontProperties) -> Outline:
    try:
        vertices, codes = text_to_path.get_text_path(properties, f"${tex}$", ismath=True)
        width, _, _ = text_to_path.get_text_width_height_descent(f"${tex}$", properties, ismath=True)
    except (ValueError, RecursionError) as error:
        reason = re.sub(r"^\w+Exception: |\s*\(at char.*", "", str(error).strip().splitlines()[-1])
        raise create_input_error(
            rf"cannot typeset ${tex[:60]}$ ({reason}); correct it, or write \$ for a plain dollar"
        ) from None
    path = Path(np.reshape(vertices, (-1, 2)) / _EM, codes) if len(codes) else Path.make_compound_path()
    return Outline(path, width / _EM)
