"""Typesetting: maths, direction, fonts and wrapping."""

import re
from xml.etree import ElementTree

import numpy as np
import pypdf
import pytest
from drawn import NORMAL, assert_backends_match, create_pipeline, draw_frames, list_texts
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from scene_factory import create_renderer, create_scene

from powerpost.errors import PowerpostError
from powerpost.render.fonts import FontSet, load_font, resolve_fonts
from powerpost.render.typesetter import get_typesetter
from powerpost.scene import Axis
from powerpost.text import TextRun, format_constant, format_number, split_runs

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def cjk_font(tmp_path):
    """A font with square glyphs for three CJK characters, and no others but the space."""
    characters = {ord(character): f"uni{ord(character):04X}" for character in " 平均値"}
    glyphs = {}
    for name in [".notdef", *characters.values()]:
        pen = TTGlyphPen(None)
        if name != "uni0020":
            pen.moveTo((100, 0))
            for point in [(100, 700), (900, 700), (900, 0)]:
                pen.lineTo(point)
            pen.closePath()
        glyphs[name] = pen.glyph()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(characters)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Squares", "styleName": "Regular", "psName": "Squares"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "squares.ttf")
    return str(tmp_path / "squares.ttf")


@pytest.mark.parametrize("text", ["$5 or $10", "a_b is 100%", "US$ 5 and US$ 6", "x^2 & {{y}} \\ #", "$"])
def test_prices_and_stray_signs_stay_text(text):
    assert split_runs(text) == [TextRun(text, False)]
    scene = create_scene(title=text)
    renderer = create_renderer(scene, scale=2)
    assert list_texts(renderer.layout, scene)[0][0].text == text
    assert_backends_match(renderer, 0)


def test_maths_is_distinguished_from_prices():
    assert split_runs(r"\$5 for $\mu$") == [TextRun("$5 for ", False), TextRun(r"\mu", True)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"title": "データ"}, r"title.*KATAKANA LETTER DE.*`font`, under \[style\]"),
        ({"axes": {"xlabel": "$x_猫$"}}, r"axes\.xlabel.*U\+732B"),
        ({"axes": {"ylabel": "$x_{שלום}$"}}, r"axes\.ylabel.*HEBREW.*outside the dollar signs"),
        ({"curve": [{"label": r"$\frac{1}$"}]}, "label.*cannot typeset"),
    ],
)
def test_text_that_cannot_be_typeset_names_its_key(keys, message):
    with pytest.raises(PowerpostError, match=message):
        create_pipeline(NORMAL, keys).check_figure()


def test_numbers_have_no_rounding_noise():
    figure = create_pipeline(NORMAL, power=[0.1 + 0.2, 1e-7])
    assert [entry.text for entry in figure.scenes[0].legend[:2]] == ["γ = 0.3", "γ = 1×10⁻⁷"]
    assert (format_number(-0.0), format_number(-1234567.0)) == ("0", "−1,234,567")
    assert format_constant(2 / 3, 0.1) == "2/3"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"ממוצע הגובה $\mu$", ["μ", "ממוצע הגובה "]),
        (r"$\mu$ של 12 ילדים", [" של 12 ילדים", "μ"]),
        (r"שלום, $\gamma$ = 0.5", ["γ", " = 0.5", "שלום, "]),
        ("גובה (cm).", [".(", "cm", "גובה ("]),
        ("ערך f(x) כאן", [" כאן", "f(x)", "ערך "]),
        ("Mean of שלום עולם in $x^2$", ["Mean of ", "שלום עולם", " in ", "x^2"]),
    ],
)
def test_runs_are_in_visual_order(text, expected):
    assert [run.text for run in get_typesetter(FontSet()).shape_text(text)] == expected


@pytest.mark.parametrize(
    ("word", "expected"),
    [("אבג", "גבא"), ("طول", "\u0644\ufeee\ufec3")],  # Arabic: isolated lam, final waw, initial tah
)
def test_right_to_left_letters_are_reversed_and_joined_beside_maths(tmp_path, word, expected):
    scene = create_scene(
        x=Axis(0, 1, visible=False), y=Axis(0, 1, visible=False), heading=rf"{word} $\sqrt{{n}}$"
    )
    renderer = create_renderer(scene, scale=2)
    typesetter = renderer.layout.typesetter
    letters = [typesetter.get_path(letter, False).vertices for letter in expected]
    vertices = typesetter.shape_text(scene.panels[0].heading)[-1].outlines[0].path.vertices
    heights = np.concatenate([letter[:, 1] for letter in letters])
    assert vertices[:, 1] == pytest.approx(heights)
    assert_backends_match(renderer, 0)

    renderer.write_files({"svg": tmp_path / "a.svg", "pdf": tmp_path / "a.pdf"}, "light")
    glyph_ids = re.findall(r'href="#DejaVuSans-([0-9a-f]+)"', (tmp_path / "a.svg").read_text("utf-8"))
    font = load_font(typesetter.shape_text("a")[0].face)
    assert [int(each, 16) for each in glyph_ids[-3:]] == [font.get_char_index(ord(c)) for c in expected]
    assert word in pypdf.PdfReader(tmp_path / "a.pdf").pages[0].extract_text()


def test_fallback_font_serves_cjk_beside_maths_in_every_format(tmp_path, cjk_font):
    title = r"平均値 of $\hat\mu$"
    renderer = create_renderer(
        create_scene(title=title, y=Axis(0, 1, names=((0.5, title),))), fonts=(cjk_font,), scale=2
    )
    assert list(map(str, renderer.font_files)) == [cjk_font]
    assert renderer.layout.typesetter.measure_text("平均値") == pytest.approx(3)
    assert_backends_match(renderer, 0)
    renderer.write_files({"svg": tmp_path / "a.svg", "pdf": tmp_path / "a.pdf"}, "light")
    assert "平均値" in pypdf.PdfReader(tmp_path / "a.pdf").pages[0].extract_text()
    assert "Squares-" in (tmp_path / "a.svg").read_text("utf-8")
    with pytest.raises(PowerpostError, match=r"no font \(Squares, DejaVu Sans\).*U\+732B"):
        renderer.check_text("猫")


def test_text_without_spaces_wraps_between_cjk_characters(cjk_font):
    typesetter = get_typesetter(resolve_fonts([cjk_font], "dejavusans"))
    assert typesetter.wrap_text("平均値" * 3, 4.5) == ["平均値平", "均値平均", "値"]


def test_wrapping_keeps_maths_dollars_and_typed_breaks():
    lines = get_typesetter(FontSet()).wrap_text("one $a + b + c$ \\$5\ntwo three", 3)
    assert lines == ["one", "$a + b + c$", r"\$5", "two", "three"]


def test_installed_family_has_bold_and_italic_faces():
    typesetter = get_typesetter(resolve_fonts(["dejavu serif"], "dejavusans"))
    faces = [
        typesetter.shape_text(text, bold)[0].face
        for text, bold in [("a", False), ("a", True), ("$a$", False)]
    ]
    assert [face.path.rpartition("DejaVu")[2] for face in faces] == [
        "Serif.ttf",
        "Serif-Bold.ttf",
        "Serif-Italic.ttf",
    ]


def test_math_font_changes_the_glyphs():
    scene = create_scene(title=r"$\mu$")
    renderer = create_renderer(scene, math_font="cm", scale=2)
    assert (draw_frames(renderer) != draw_frames(create_renderer(scene, scale=2))).any()
    assert_backends_match(renderer, 0)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("DejaVu Sanz", 'did you mean "DejaVu Sans"'),
        ("missing.ttf", "is not a file"),
        ("text.ttf", "as a font"),
    ],
)
def test_unusable_font_names_its_key(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.ttf").write_text("not a font")
    with pytest.raises(PowerpostError, match=rf"style\.font: .*{message}"):
        resolve_fonts([name], "dejavusans")


def test_svg_and_pdf_text_is_searchable(tmp_path):
    scene = create_scene(title=r"Mean $\mu$ of 12 <b> & more", y=Axis(0, 1, "Density"))
    create_renderer(scene).write_files({"svg": tmp_path / "a.svg", "pdf": tmp_path / "a.pdf"}, "light")
    texts = {element.text for element in ElementTree.parse(tmp_path / "a.svg").iter(f"{SVG}text")}
    assert {"Mean μ of 12 <b> & more", "Density", "0.4"} <= texts
    extracted = pypdf.PdfReader(tmp_path / "a.pdf").pages[0].extract_text()
    assert "of 12 <b> & more" in extracted and "Density" in extracted


def test_missing_greek_comes_from_the_chosen_math_font(cjk_font):
    renderer = create_renderer(create_scene(title="γ = 1"), fonts=(cjk_font,), math_font="cm", scale=2)
    assert renderer.layout.typesetter.shape_text("γ = 1")[0][:2] == ("γ", None)
    assert_backends_match(renderer, 0)
