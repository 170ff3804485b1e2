"""Incremental drawing gives the same pixels as drawing each frame on a new canvas."""

import numpy as np
import pytest
from scene_factory import create_renderer, create_scene

from powerpost.render.agg_renderer import AggRenderer
from powerpost.render.encoders.video import VideoSpec, pack_color
from powerpost.scene import Area, Axis, Callout, Label, Line, Points, Rug, Rule, Span, Style


def create_random_scene(random, index):
    x, y = random.uniform(-0.2, 1.2, (2, 6))
    x[random.integers(6)] = np.nan
    style = Style("red", random.uniform(0.5, 20), opacity=0.7)
    marks = [
        Line(x, y, style),
        Area(x, y, style),
        Points(x, y, style, hollow=True),
        Points(y, x, style),
        Rug(y, style),
        Rule(y[0], style, r"$\frac{a}{b^2}$ gj"),
        Span(y[1], y[1] + 0.1, style, vertical=False),
        Label(y[2], y[3], "ÅÉ label"),
        Callout(y[4], y[5], "Here"),
    ]
    selected = (marks[choice] for choice in random.choice(len(marks), random.integers(3), replace=False))
    return create_scene(*selected, y=Axis(0, 1 + index // 12, f"y{index // 5}"), title=f"Frame {index // 3}")


@pytest.mark.parametrize("scale", [0.25, 1, 2.3])
def test_deltas_reproduce_every_frame(scale):
    random = np.random.default_rng(0)
    scenes = [create_random_scene(random, index) for index in range(60)]
    renderer = create_renderer(*scenes, width=333, height=257)
    layout, theme = renderer.layout, renderer.resolve_theme("dark")
    canvas = AggRenderer(layout, theme, scale)
    video = VideoSpec(canvas.width, canvas.height, theme.background, renderer.options.timing)
    deltas = video.compute_deltas(map(canvas.draw_scene, scenes))
    shown = np.full(canvas.width * canvas.height, pack_color(theme.background))
    for scene, delta in zip(scenes, deltas, strict=True):
        shown[delta.positions] = delta.colors
        expected = AggRenderer(layout, theme, scale).draw_scene(scene)
        # Static text is drawn first, which can change the rounding where two elements overlap.
        assert np.abs(shown.view(np.uint8).astype(int) - expected.ravel()).max() <= 2
