"""Small specs, and functions that inspect what they draw."""

import itertools

import numpy as np
from scipy.ndimage import uniform_filter

from powerpost.pipeline import Pipeline
from powerpost.render.agg_renderer import AggRenderer
from powerpost.render.primitives import Box, TextPrimitive
from powerpost.render.settings import use_matplotlib_settings

NORMAL = {
    "model": {"likelihood": "normal(loc=mu, scale=1)", "prior": {"mu": "normal(0, 1)"}},
    "data": {"values": [1.9, 0.4, 2.2, 1.1, 1.4]},
}
MISSPECIFIED = {
    "model": {"likelihood": "exponential(rate=lambda)", "prior": {"lambda": "gamma(shape=1, rate=1)"}},
    "data": {"simulate": "gamma(shape=3, rate=2)", "n": 2000, "seed": 1},
}
LINE_X = np.linspace(-1, 1, 9)
LINE_Y = np.array([-0.9, -0.5, -0.6, -0.3, -0.4, -0.1, 0.1, -0.1, 0.3])
LINE = {
    "model": {"likelihood": "normal(a + b*x, 0.2)", "prior": {"a": "normal(0, 1)", "b": "normal(0, 1)"}},
    "data": {"values": LINE_Y.tolist(), "covariates": {"x": LINE_X.tolist()}},
}


def create_pipeline(*tables, **keys):
    return Pipeline({name: value for table in (*tables, keys) for name, value in table.items()})


def find_marks(panel, mark_type):
    return [mark for mark in panel.marks if isinstance(mark, mark_type)]


def get_renderer(figure):
    """Return the `FigureRenderer` of a pipeline, or `figure` itself if it is one."""
    return getattr(figure, "renderer", figure)


def draw_frames(figure, theme="light", indices=None):
    """Draw frames with the Agg backend, into an array of shape [frame, row, column, RGB]."""
    renderer = get_renderer(figure)
    layout = renderer.layout
    canvas = AggRenderer(layout, renderer.resolve_theme(theme), renderer.options.scale)
    indices = range(len(layout.scenes)) if indices is None else indices
    return np.array([canvas.draw_scene(layout.scenes[index])[..., :3].copy() for index in indices])


def list_texts(layout, scene):
    """Return each text primitive of `scene`, with the bounding box of its glyphs."""
    drawing, texts = layout.build_drawing(scene), []
    for primitive in [*drawing.decorations, *drawing.marks]:
        if isinstance(primitive, TextPrimitive) and primitive.text.strip():
            path = layout.typesetter.get_path(primitive.text, primitive.bold)
            glyphs = path.vertices[path.codes != path.CLOSEPOLY] @ (1, 1j) * primitive.size
            glyphs *= 1j ** (primitive.rotation // 90)
            x, y = primitive.x + glyphs.real, primitive.y - glyphs.imag
            texts.append((primitive, Box(x.min(), y.min(), x.max(), y.max())))
    return texts


def find_text_overlaps(figure, scenes):
    """Return the pairs of texts that overlap, and the texts that leave the figure."""
    layout, overlaps = get_renderer(figure).layout, []
    for scene in scenes:
        texts = list_texts(layout, scene)
        for index, (primitive, box) in enumerate(texts):
            if min(box) < 0 or box.right > layout.width or box.bottom > layout.height:
                overlaps.append((primitive.text, "the edge"))
            overlaps += [
                (primitive.text, other.text) for other, extent in texts[:index] if box.intersects_box(extent)
            ]
    return overlaps


def find_crossed_labels(figure, scenes):
    """Return the texts that a line passes through, by testing points every half pixel along each line."""
    layout, crossed = get_renderer(figure).layout, []
    for scene in scenes:
        samples = [np.empty((0, 2))]
        for primitive in layout.build_drawing(scene).marks:
            if getattr(primitive, "kind", "") == "line":
                points = np.asarray(primitive.points, dtype=float)
                clip = primitive.clip or Box(0, 0, layout.width, layout.height)
                for start, end in itertools.pairwise(points):
                    if np.isfinite(length := np.hypot(*(end - start))):
                        line = np.linspace(start, end, int(2 * length) + 2)
                        samples.append(line[((clip[:2] <= line) & (line <= clip[2:])).all(axis=1)])
        points = np.concatenate(samples)
        for primitive, box in list_texts(layout, scene):
            if ((box[:2] < points) & (points < box[2:])).all(axis=1).any():
                crossed.append(primitive.text)
    return crossed


def assert_backends_match(figure, index, theme="light"):
    """Compare frame `index` from the Agg backend with a full redraw of its matplotlib figure."""
    (pixels,) = draw_frames(figure, theme, [index]).astype(np.float32)
    canvas = get_renderer(figure).create_figure(index, theme).canvas
    with use_matplotlib_settings():
        canvas.draw()
    # Antialiasing only moves color by a pixel, which cancels over a small window. A missing mark does not.
    difference = uniform_filter(pixels - np.asarray(canvas.buffer_rgba())[..., :3], (13, 13, 1))
    assert np.abs(difference).max() < 255 / 13 * 1.25
    assert np.abs(difference).mean() < 0.2
