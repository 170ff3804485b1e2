"""Renderers for scenes that are written by hand, with no spec or inference."""

from dataclasses import replace

import numpy as np

from powerpost.render.options import RenderOptions, Timing
from powerpost.render.renderer import FigureRenderer
from powerpost.scene import Axis, Line, Panel, Scene, Style

X_AXIS, Y_AXIS = Axis(0, 1, "x"), Axis(0, 1, "y")


class SceneList(list):
    @property
    def outlines(self):
        return [
            replace(scene, panels=tuple(replace(each, marks=()) for each in scene.panels)) for scene in self
        ]


def create_scene(*marks, x=X_AXIS, y=Y_AXIS, title="", legend=(), **panel_fields):
    return Scene(title, "", legend, (Panel(x, y, marks, **panel_fields),))


def create_renderer(*scenes, **options):
    defaults = {"scale": 1, "timing": Timing(len(scenes), 10)}
    return FigureRenderer(SceneList(scenes), RenderOptions(**defaults | options))


def create_bell_curve(center, width, height=0.9, color="ink", **identity):
    x = np.linspace(0, 1, 200)
    return Line(x, height * np.exp(-(((x - center) / width) ** 2) / 2), Style(color), **identity)
