"""Properties common to every format, and those of PNG, SVG and PDF."""

import subprocess
import sys
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pypdf
import pytest
from drawn import NORMAL, create_pipeline, draw_frames
from PIL import Image

from powerpost.render.encoders.background import start_thread
from powerpost.render.encoders.video import VideoSpec
from powerpost.render.options import Timing
from powerpost.render.theme import parse_hex
from powerpost.themes import THEMES

FORMATS = ("png", "svg", "pdf", "gif", "mp4")
SMALL = {"size": [320, 200], "scale": 1}


@pytest.mark.parametrize(("size", "scale"), [([800, 450], 2), ([333, 211], 1), ([400, 300], 1.5)])
@pytest.mark.parametrize("theme", THEMES)
def test_png_is_the_drawn_frame_at_the_exact_size(tmp_path, size, scale, theme):
    figure = create_pipeline(NORMAL, output={"size": size, "scale": scale})
    figure.renderer.write_files({"png": tmp_path / "a.png"}, theme)
    with Image.open(tmp_path / "a.png") as image:
        assert (image.mode, image.size) == ("RGB", (size[0] * scale, size[1] * scale))
        assert image.getpixel((0, 0)) == parse_hex(THEMES[theme].colors["background"])
        assert (np.asarray(image) == draw_frames(figure, theme)[0]).all()


def test_two_processes_write_the_same_bytes(tmp_path):
    spec = NORMAL | {"title": r"$\hat\theta$ − γ", "animate": {"frames": 4}, "output": SMALL}
    names = [f"a.{format}" for format in FORMATS]
    runs = []
    for directory in (tmp_path / "first", tmp_path / "second"):
        directory.mkdir()
        code = f"import powerpost; powerpost.chart(**{spec!a}).save(*{names})"
        subprocess.run([sys.executable, "-c", code], cwd=directory, check=True)
        runs.append([(directory / name).read_bytes() for name in names])
    assert runs[0] == runs[1]
    for data in runs[0]:
        assert not [tag for tag in (b"Matplotlib", b"CreationDate", b"dc:date", b"Lavf") if tag in data]


def test_svg_is_vectors(tmp_path):
    create_pipeline(NORMAL).renderer.write_files({"svg": tmp_path / "a.svg"}, "dark")
    root = ElementTree.parse(tmp_path / "a.svg").getroot()
    tags = {element.tag.rpartition("}")[2] for element in root.iter()}
    assert "path" in tags and "image" not in tags
    assert (root.get("width"), root.get("height")) == ("600pt", "337.5pt")  # 800 × 450 CSS pixels
    assert "fill: #14171c" in next(root.iter("{http://www.w3.org/2000/svg}path")).get("style")


def test_pdf_has_a_vector_page_for_each_step_and_no_type_3_font(tmp_path):
    figure = create_pipeline(NORMAL, title=r"About $\sqrt{\mu}$", animate={"values": [0, 2, 5]})
    figure.renderer.write_files({"pdf": tmp_path / "a.pdf"}, "light")
    pages = pypdf.PdfReader(tmp_path / "a.pdf").pages
    for page, n in zip(pages, (0, 2, 5), strict=True):
        assert f"n = {n}" in page.extract_text()
        assert not page.images
        assert {font.get_object()["/Subtype"] for font in page["/Resources"]["/Font"].values()} == {"/Type0"}


def test_pixels_stream_to_the_encoders(tmp_path):
    def measure_peak_memory(count):
        figure = create_pipeline(NORMAL, animate={"frames": count}, output=SMALL)
        figure.check_figure()
        tracemalloc.start()
        try:
            figure.renderer.write_files({"gif": tmp_path / "a.gif", "mp4": tmp_path / "a.mp4"}, "light")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    measure_peak_memory(2)  # imports
    assert (
        measure_peak_memory(200) - measure_peak_memory(20) < 18 * 320 * 200 * 4
    )  # a tenth of the extra frames


@pytest.mark.parametrize("failing_index", [0, 999])
def test_an_encoders_error_stops_the_drawing(failing_index):
    drawn = []

    def encode_frame(index):
        if index == failing_index:
            raise OSError("full")

    with (
        pytest.raises(OSError, match="full"),
        start_thread(VideoSpec(8, 8, (0, 0, 0), Timing())) as submit_call,
    ):
        for index in range(1000):
            drawn.append(index)
            submit_call(encode_frame, index)
    assert len(drawn) < failing_index + 10
