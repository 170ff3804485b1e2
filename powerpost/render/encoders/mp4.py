"""A streaming MP4 encoder. It uses PyAV, because imageio cannot tag the color space."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.video.frame import PictureType
from av.video.reformatter import ColorRange

from powerpost.render.encoders.background import start_thread
from powerpost.render.encoders.video import FrameConsumer, FrameDelta, VideoSpec, pack_color
from powerpost.render.options import CREATOR

# Line drawings need no look-ahead or fine motion search, which take most of x264's time. Key frames get a
# finer quantizer (ipratio), since they include the held frame. Without decimation, curves leave no trails.
_X264_PARAMETERS = ":".join(
    [
        "ipratio=3.5:pbratio=1.2:b-adapt=0:scenecut=0:weightp=0:weightb=0:subme=2:dct-decimate=0",
        "me=hex:partitions=i4x4,p8x8,b8x8",
        "trellis=1:psy=0",  # about 15% smaller at the same error in luma
        # x264 ignores chroma errors below a threshold that follows the chroma quantizer, which tints flat
        # colors. So that quantizer is 4 times finer, and the matrices below are coarser to match.
        "chroma-qp-offset=-12",
        "sync-lookahead=0",  # its queue of frames only takes memory
        "no-deblock=1",  # with the filter, sharp horizontal edges decode up to 56/255 off
        # The first step of a matrix is for the block's mean. Finer ones keep flat colors within 4/255.
        *(f"cqm4{kind}y=6{',16' * 15}:cqm4{kind}c=22{',96' * 15}" for kind in "ip"),
        f"cqm8=12{',16' * 63}",
    ]
)
_MAX_B_FRAMES = 3  # more make the file larger
_MAX_BUFFERED_PIXELS = 40_000_000  # in the B-frames that x264 holds; this bounds its memory
_MIN_QUANTIZER, _MAX_QUANTIZER = 21, 30
_LEVEL_MACROBLOCK_RATE = 983_040  # per second, at level 5.1
_CHUNK_SIZE = 1 << 20  # pixels converted at once; this bounds the temporary arrays
_BT709 = 1  # FFmpeg's code for its primaries, transfer function and matrix
_LUMA = np.array([0.2126, 0.7152, 0.0722, 0])
_CHROMA = np.column_stack([(np.eye(4)[2] - _LUMA) / 1.8556, (np.eye(4)[0] - _LUMA) / 1.5748])
# From the RGBA of a 2 × 2 block to its four Y, its U and its V, in the limited range.
_BLOCK_TO_YUV = np.hstack(
    [np.kron(np.eye(4), _LUMA[:, None]) * 219 / 255, np.tile(_CHROMA, (4, 1)) / 4 * 224 / 255]
).astype(np.float32)
_YUV_OFFSETS = np.array([16, 16, 16, 16, 128, 128], np.float32) + 0.5  # 0.5 makes truncation round


class _YuvBuffer:
    """A yuv420p frame, padded to an even size. Converting only changed blocks is several times faster."""

    def __init__(self, video: VideoSpec) -> None:
        self.width, self.height = video.width + video.width % 2, video.height + video.height % 2
        self._source_width, self._block_count = video.width, self.width * self.height // 4
        self._rgba = np.full((self._block_count, 4), pack_color(video.background))
        y, *_, u, v = _convert_blocks(self._rgba[:1])[0]
        self._planes = np.repeat([y, y, y, y, u, v], self._block_count)

    def convert_delta(self, delta: FrameDelta) -> list[tuple[Any, Any]]:
        """Return offsets into the planes and their new bytes, in chunks of shape [YYYYUV, block]."""
        starts = range(0, len(delta.positions), _CHUNK_SIZE)
        return [
            self._convert_pixels(*(each[start : start + _CHUNK_SIZE] for each in delta)) for start in starts
        ]

    def _convert_pixels(self, positions: Any, colors: Any) -> tuple[Any, Any]:
        rows = positions // self._source_width
        columns = positions - rows * self._source_width
        blocks = (rows >> 1) * (self.width // 2) + (columns >> 1)
        self._rgba.put(4 * blocks + 2 * (rows & 1) + (columns & 1), colors)
        blocks.sort()
        blocks = blocks[np.diff(blocks, prepend=-1) > 0].astype(np.int32)
        corners = 2 * blocks + blocks // (self.width // 2) * self.width
        offsets = [corners + offset for offset in (0, 1, self.width, self.width + 1)]
        offsets += [blocks + 4 * self._block_count, blocks + 5 * self._block_count]
        return np.array(offsets), _convert_blocks(self._rgba.take(blocks, axis=0)).T

    def update_frame(self, changes: list[tuple[Any, Any]]) -> av.VideoFrame:
        """Apply a result of `convert_delta`. The returned view must be encoded before the next update."""
        for offsets, values in changes:
            self._planes.put(offsets, values)
        return av.VideoFrame.from_numpy_buffer(self._planes.reshape(-1, self.width), format="yuv420p")


def _convert_blocks(blocks: Any) -> Any:
    """Convert packed RGBA of shape [block, 4] to bytes of shape [block, YYYYUV]."""
    return (blocks.view(np.uint8).astype(np.float32) @ _BLOCK_TO_YUV + _YUV_OFFSETS).astype(np.uint8)


def _select_quantizer(video: VideoSpec) -> int:
    """Quantize coarsely only where errors do not show: in large glyphs, and in frames that pass quickly."""
    coarseness = min(max(video.text_scale - 1, 0), video.timing.fps / 15, 1)
    return round(_MIN_QUANTIZER + coarseness * (_MAX_QUANTIZER - _MIN_QUANTIZER))


def _add_stream(container: Any, video: VideoSpec, buffer: _YuvBuffer, rate: Fraction) -> Any:
    b_frames = min(_MAX_B_FRAMES, max(_MAX_BUFFERED_PIXELS // (buffer.width * buffer.height) - 1, 0))
    # Early skips save a third of the time, but leave traces of a moving fill, up to 7/255.
    parameters = f"{_X264_PARAMETERS}:bframes={b_frames}:fast-pskip={int(not video.has_fills)}"
    options = {"preset": "superfast", "qp": str(_select_quantizer(video)), "x264-params": parameters}
    stream = container.add_stream("libx264", rate=rate, options=options)
    codec = stream.cctx
    codec.width, codec.height = buffer.width, buffer.height
    codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, 100 * rate.numerator)
    codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
    codec.color_range = ColorRange.MPEG
    codec.thread_count = 1  # drawing takes as long as encoding, so more would only add overhead
    return stream


@contextmanager
def open_mp4(path: Path, video: VideoSpec) -> Iterator[FrameConsumer]:
    rate, buffer = Fraction(video.timing.fps).limit_denominator(1000), _YuvBuffer(video)
    frame_duration = 100 * rate.denominator  # in the time base
    end = round(video.timing.seconds * rate * frame_duration)
    frame_count = math.ceil(end / frame_duration)
    options = {"movflags": "+faststart", "fflags": "+bitexact"}
    with av.open(os.fspath(path.absolute()), "w", format="mp4", options=options) as container:
        container.metadata["comment"] = CREATOR
        stream = _add_stream(container, video, buffer, rate)
        container.start_encoding()

        def write_packets(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = min(frame_duration, end - packet.pts)
                if packet.pts == 0:  # x264 puts its version in the first packet, as a unit of type 6
                    (packet,) = BitStreamFilterContext("filter_units=remove_types=6", stream).filter(packet)
                    packet.stream = stream
                container.mux(packet)

        def encode_frame(index: int, changes: list[tuple[Any, Any]]) -> None:
            frame = buffer.update_frame(changes)
            frame.pts = index * frame_duration
            if index == video.timing.frames - 1:  # the held frame must have no trace of the others
                frame.pict_type = PictureType.I
            elif index >= max(video.timing.frames, frame_count - 2):
                frame.pict_type = PictureType.P  # in display order, so that the last can be shortened
            write_packets(frame)

        with start_thread(video) as submit_call:
            yield lambda index, delta: submit_call(encode_frame, index, buffer.convert_delta(delta))
            # The hold repeats the last frame, since some players ignore one long frame.
            for index in range(video.timing.frames, frame_count):
                submit_call(encode_frame, index, [])
        write_packets(None)


def check_mp4_level(path: Path, video: VideoSpec) -> list[str]:
    """Return a note if `video` is past H.264 level 5.1, where the decoder of Windows stops."""
    macroblocks = math.ceil(video.width / 16) * math.ceil(video.height / 16)
    if video.width > 4096 or video.height > 2304:
        problem = f"is {video.width} × {video.height} pixels, and Windows decodes at most 4096 × 2304"
        return [f"{path.name} {problem}; use a smaller `size` or `scale`"]
    if video.timing.fps > (max_fps := _LEVEL_MACROBLOCK_RATE / macroblocks):
        problem = (
            f"has {video.timing.fps:g} frames a second, and Windows decodes at most {math.floor(max_fps)}"
        )
        return [f"{path.name} {problem} at this size; use a lower `fps`, `size` or `scale`"]
    return []
