"""MP4 files, decoded and read box by box."""

from pathlib import Path

import av
import numpy as np
import pytest
from drawn import MISSPECIFIED, NORMAL, create_pipeline, draw_frames
from scipy.ndimage import maximum_filter, minimum_filter

from powerpost.render.encoders.mp4 import check_mp4_level, open_mp4
from powerpost.render.encoders.video import VideoSpec, encode_frames
from powerpost.render.options import Timing
from powerpost.render.theme import Theme, parse_hex
from powerpost.themes import COLOR_ROLES, THEMES


def decode_frames(path):
    """Decode to RGB with the BT.709 equations, so that no converter's defaults hide a wrong matrix."""
    frames = []
    with av.open(path) as container:
        for frame in container.decode(video=0):
            planes = frame.to_ndarray().astype(np.float32).ravel()
            size = frame.width * frame.height
            y = (planes[:size].reshape(frame.height, -1) - 16) * 255 / 219
            chroma = (planes[size:].reshape(2, frame.height // 2, -1) - 128) * 255 / 224
            u, v = chroma.repeat(2, axis=1).repeat(2, axis=2)
            frames.append(np.stack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], axis=-1))
    return np.clip(frames, 0, 255)


def write_animation(directory, size=(320, 200), theme="light", **animate):
    figure = create_pipeline(NORMAL, power=[1, 0.5], animate=animate, output={"size": list(size), "scale": 1})
    figure.renderer.write_files({"mp4": directory / "a.mp4"}, theme)
    return figure, directory / "a.mp4"


def test_stream_is_h264_yuv420p_with_faststart(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no system ffmpeg
    _, path = write_animation(tmp_path, frames=4)
    with av.open(path) as container:
        codec = container.streams.video[0].cctx
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 320, 200)
        assert (codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range) == (1, 1, 1, 1)
    data, offset, order = path.read_bytes(), 0, []
    while offset < len(data):
        order.append(data[offset + 4 : offset + 8])
        offset += int.from_bytes(data[offset : offset + 4])
    assert order.index(b"moov") < order.index(b"mdat")
    assert b"x264" not in data and b"Lav" not in data


@pytest.mark.parametrize("name", THEMES)
def test_flat_colors_survive_encoding(tmp_path, name):
    theme = Theme(THEMES[name])
    colors = np.array([theme.background, *map(theme.get_rgb, COLOR_ROLES)], np.uint8)
    strip = np.insert(colors, 3, 255, axis=1)
    pixels = np.array([np.roll(strip, shift, axis=0)[None].repeat(48, 0).repeat(48, 1) for shift in range(9)])
    video = VideoSpec(48 * 9, 48, theme.background, Timing(9, 20, 0, loop=True))
    encode_frames(video.compute_deltas(pixels), open_mp4(tmp_path / "a.mp4", video))
    assert np.abs(decode_frames(tmp_path / "a.mp4") - pixels[..., :3])[:, 24, 24::48].max() <= 4


def test_moving_curves_leave_no_artifacts_in_the_held_frame(tmp_path):
    figure, path = write_animation(tmp_path, (640, 360), frames=30, hold=0.2)
    drawn = draw_frames(figure)[-1]
    is_flat = (maximum_filter(drawn, (17, 17, 1)) == minimum_filter(drawn, (17, 17, 1))).all(axis=-1)
    assert np.abs(decode_frames(path)[-1] - drawn)[is_flat].max() <= 4


@pytest.mark.parametrize("theme", THEMES)
def test_an_odd_size_is_padded_with_the_background(tmp_path, theme):
    figure, path = write_animation(tmp_path, (321, 201), theme, frames=6, hold=0)
    pixels = decode_frames(path)
    assert pixels.shape == (6, 202, 322, 3)
    assert np.abs(pixels[:, -1] - parse_hex(THEMES[theme].colors["background"])).max() <= 4
    assert np.abs(pixels[:, :, -1] - parse_hex(THEMES[theme].colors["background"])).max() <= 4
    assert np.abs(pixels[:, :-1, :-1] - draw_frames(figure, theme)).mean() < 2.5  # in place, not resampled


@pytest.mark.parametrize(
    ("count", "fps", "hold"), [(90, 30, 0), (30, 20, 1.5), (10, 29.97, 0.33), (3, 0.5, 1.5), (1, 20, 0)]
)
def test_duration_includes_the_hold(tmp_path, count, fps, hold):
    with av.open(write_animation(tmp_path, frames=count, fps=fps, hold=hold)[1]) as container:
        assert container.duration / av.time_base == pytest.approx(count / fps + hold, abs=0.01)


@pytest.mark.parametrize(
    ("width", "height", "fps", "expected"),
    [
        (4096, 2304, 26, None),
        (1600, 900, 120, None),
        (4098, 2304, 20, "at most 4096 × 2304"),
        (1000, 2400, 20, "at most 4096 × 2304"),
        (3840, 2160, 60, "at most 30 at this size"),
    ],
)
def test_video_past_the_windows_decoder_gets_a_note(width, height, fps, expected):
    notes = check_mp4_level(Path("a.mp4"), VideoSpec(width, height, (0, 0, 0), Timing(2, fps)))
    assert [expected in note for note in notes] == ([True] if expected else [])


def test_six_powers_keep_44_decibels_in_luma(tmp_path):
    animate = {"frames": 16, "range": [10, 160], "spacing": "linear", "fps": 20, "hold": 0}
    figure = create_pipeline(MISSPECIFIED, power=[0.01, 0.05, 0.1, 0.2, 0.5, 1], animate=animate)
    figure.write_files({"mp4": tmp_path / "a.mp4"}, "light")
    with av.open(tmp_path / "a.mp4") as container:
        for frame, drawn in zip(container.decode(video=0), draw_frames(figure), strict=True):
            error = (frame.to_ndarray()[:900] - 16.0) * 255 / 219 - drawn @ [0.2126, 0.7152, 0.0722]
            assert 10 * np.log10(255**2 / np.mean(error**2)) >= 44


def test_a_shrinking_fill_leaves_no_trace_in_later_frames(tmp_path):
    rows, columns = np.ogrid[-120:120, -160:160]
    distances, radii = np.hypot(rows * 1.4, columns), np.geomspace(170, 12, 24)
    pixels = np.full((len(radii), 240, 320, 4), 255, np.uint8)
    for frame, radius in zip(pixels, radii, strict=True):
        frame[distances < radius, :3] = (27, 30, 36)
        frame[distances < radius - 4, :3] = (217, 228, 242)
    video = VideoSpec(320, 240, (255, 255, 255), Timing(len(radii), 20, 0, loop=True))
    encode_frames(video.compute_deltas(pixels), open_mp4(tmp_path / "a.mp4", video))
    is_background = distances > radii[:, None, None] + 40
    assert np.abs(decode_frames(tmp_path / "a.mp4") - 255)[is_background].max() <= 1


def test_moving_lines_leave_under_ten_stray_pixels_in_a_million(tmp_path):
    animate = {"frames": 24, "range": [10, 400], "hold": 0}
    output = {"size": [400, 250]}
    figure = create_pipeline(MISSPECIFIED, power=[0.01, 0.05, 0.2, 1], animate=animate, output=output)
    figure.write_files({"mp4": tmp_path / "a.mp4"}, "light")
    drawn = draw_frames(figure)
    is_background = minimum_filter(drawn.min(axis=-1), (1, 41, 41)) == 255
    errors = np.abs(decode_frames(tmp_path / "a.mp4") - 255)[is_background].max(axis=-1)
    assert np.mean(errors > 4) < 1e-5
