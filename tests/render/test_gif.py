"""GIF files, decoded by Pillow and read block by block."""

import numpy as np
import pytest
from drawn import MISSPECIFIED, NORMAL, create_pipeline, draw_frames
from PIL import Image, ImageSequence

from powerpost.render.encoders.gif import open_gif
from powerpost.render.encoders.palette import Palette
from powerpost.render.encoders.video import VideoSpec, encode_frames
from powerpost.render.options import Timing
from powerpost.render.theme import parse_hex
from powerpost.themes import THEMES

SMALL = {"size": [321, 201], "scale": 1}


def decode_frames(path):
    with Image.open(path) as image:
        pairs = [(np.asarray(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(image)]
    return np.array([pixels for pixels, _ in pairs]), [delay for _, delay in pairs]


def parse_blocks(path):
    """Return the first sub-block of each extension, and whether each image has a local palette."""
    data = path.read_bytes()
    assert data[10] & 0x80, "there is no global palette"
    offset, extensions, local = 13 + 3 * (2 << (data[10] & 7)), [], []
    while data[offset] != 0x3B:
        if data[offset] == 0x21:
            extensions.append(data[offset + 3 : offset + 3 + data[offset + 2]])
            offset += 2
        else:
            local.append(bool(data[offset + 9] & 0x80))
            offset += 11 + local[-1] * 3 * (2 << (data[offset + 9] & 7))
        while data[offset]:
            offset += data[offset] + 1
        offset += 1
    assert offset == len(data) - 1
    return extensions, local


def write_animation(directory, theme="light", **animate):
    figure = create_pipeline(NORMAL, power=[1, 0.5], animate=animate, output=SMALL)
    figure.renderer.write_files({"gif": directory / "a.gif"}, theme)
    return figure, directory / "a.gif"


@pytest.mark.parametrize("theme", THEMES)
def test_size_background_and_one_palette(tmp_path, theme):
    _, path = write_animation(tmp_path, theme, frames=12)
    pixels, _ = decode_frames(path)
    assert pixels.shape == (12, 201, 321, 3)
    assert (pixels[:, [0, -1]] == parse_hex(THEMES[theme].colors["background"])).all()
    assert parse_blocks(path)[1] == [False] * 12
    with Image.open(path) as image:
        assert image.convert("RGBA").getextrema()[3] == (255, 255)


@pytest.mark.parametrize(
    ("count", "fps", "hold"),
    [(90, 30, 0), (30, 20, 1.5), (60, 60, 0), (48, 120, 0.5), (3, 0.5, 0), (1, 20, 2)],
)
def test_delays_add_up(tmp_path, count, fps, hold):
    _, delays = decode_frames(write_animation(tmp_path, frames=count, fps=fps, hold=hold)[1])
    assert sum(delays) == round(1000 * (count / fps + hold))
    assert min(delays) >= 20
    assert delays[-1] >= 1000 * hold
    assert len(delays) == count or fps > 50


@pytest.mark.parametrize("loop", [True, False])
def test_loop_block(tmp_path, loop):
    _, path = write_animation(tmp_path, frames=3, loop=loop)
    assert (b"NETSCAPE2.0" in parse_blocks(path)[0]) == loop
    with Image.open(path) as image:
        assert image.info.get("loop") == (0 if loop else None)


def test_a_drawn_color_always_gets_the_same_entry(tmp_path):
    """This excludes dithering and flicker."""
    figure, path = write_animation(tmp_path, frames=12)
    drawn, shown = (
        pixels.reshape(-1, 3) @ [1, 256, 65536] for pixels in (draw_frames(figure), decode_frames(path)[0])
    )
    assert len(np.unique(drawn << 24 | shown)) == len(np.unique(drawn))


def test_six_powers_keep_42_decibels(tmp_path):
    figure = create_pipeline(
        MISSPECIFIED,
        power=[0.01, 0.05, 0.1, 0.2, 0.5, 1],
        animate={"frames": 25},
        output={"size": [640, 480], "scale": 1},
    )
    figure.renderer.write_files({"gif": tmp_path / "a.gif"}, "light")
    errors = (draw_frames(figure).astype(np.float32) - decode_frames(tmp_path / "a.gif")[0]) ** 2
    assert 10 * np.log10(255**2 / errors.mean(axis=(1, 2, 3)).max()) >= 42


def test_a_color_first_seen_in_the_last_frame_is_exact(tmp_path):
    pixels = np.full((9, 40, 40, 4), 255, np.uint8)
    pixels[-1, 5:20, 5:20, :3] = (13, 201, 77)
    palette = Palette((255, 255, 255), [(0, 0, 0)], pixels[::4])
    video = VideoSpec(40, 40, (255, 255, 255), Timing(9, 10, 0, loop=True))
    encode_frames(video.compute_deltas(pixels), open_gif(tmp_path / "a.gif", video, palette))
    assert (decode_frames(tmp_path / "a.gif")[0] == pixels[..., :3]).all()


def test_file_over_github_limit_gets_a_note(tmp_path, monkeypatch):
    renderer = create_pipeline(NORMAL, animate={"frames": 3}, output=SMALL).renderer
    assert renderer.write_files({"gif": tmp_path / "a.gif"}, "light") == []
    monkeypatch.setattr("powerpost.render.encoders.gif.GITHUB_MAX_BYTES", 1000)
    (note,) = renderer.write_files({"gif": tmp_path / "a.gif"}, "light")
    assert "a.gif" in note and "GitHub" in note and "scale = 1" in note
