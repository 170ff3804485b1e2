"""Place a panel's labels clear of its curves and of each other, at offsets that hold through an animation."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from powerpost.render.label_search import (
    TEXT_VARIANTS,
    Candidates,
    OccupancyMap,
    find_overlaps,
    generate_candidates,
)
from powerpost.render.marks import LabelRequest, PanelContent
from powerpost.render.primitives import CENTER_TO_BASELINE, Box, PathPrimitive, Primitive, TextPrimitive
from powerpost.render.typesetter import Typesetter
from powerpost.scene import Style

_FONT_SIZE = 14
_LINE_HEIGHT, _HALF_HEIGHT, _MAX_LINE_WIDTH = 1.2, 0.55, 30  # in ems
_RIGHT_OVERHANG = 10  # a label may pass the panel's right edge by this much
_CLEARANCE = 2
_CELL_COST, _CONTACT_COST, _TEXT_OVERLAP_COST = 1.0, 8.0, 1000.0
_ARROW_SAMPLES = np.linspace(0.05, 0.95, 20)  # fractions of the way from the label to its anchor
# The most constrained labels choose first.
_PRIORITIES = {
    "above": 0,
    "below": 0,
    "x_span": 0,
    "y_span": 0,
    "x_rule": 1,
    "y_rule": 1,
    "point": 2,
    "arrow": 2,
}


class _TextBlock(NamedTuple):
    lines: tuple[str, ...]
    size: float
    width: float
    height: float


class _PlacedLabel(NamedTuple):
    request: LabelRequest
    block: _TextBlock
    box: Box
    align: float


class _Frame:
    """One frame's content, and the boxes that the labels placed so far take up."""

    def __init__(self, content: PanelContent, box: Box, unit: float) -> None:
        self._content, self._box, self._unit = content, box, unit
        self.requests = {label.key: label for label in content.labels if label.placement != "fixed"}
        self.placed: list[_PlacedLabel] = []
        # Labels keep off every anchor point, and later off every arrow.
        self.reserved = [
            Box(label.x, label.y, label.x, label.y).add_margin(4 * unit)
            for label in content.labels
            if label.placement in ("arrow", "point")
        ]

    @functools.cached_property
    def occupancy(self) -> OccupancyMap:
        return OccupancyMap(self._content.paths, self._box, self._unit)

    @property
    def text_boxes(self) -> list[Box]:
        return [label.box for label in self.placed]


class LabelPlacer:
    def __init__(
        self,
        box: Box,
        unit: float,
        typesetter: Typesetter,
        get_samples: Callable[[], Iterable[PanelContent]],
    ) -> None:
        """`get_samples` gives the panel's content in evenly spaced frames, ending with the last."""
        self._box, self._unit, self._typesetter, self._get_samples = box, unit, typesetter, get_samples
        self._bounds = box._replace(right=box.right + _RIGHT_OVERHANG * unit)
        self._get_blocks = functools.lru_cache(maxsize=256)(self._create_blocks)

    def build_primitives(self, content: PanelContent) -> list[Primitive]:
        """Return the paths of `content`, with rules interrupted behind labels, then its labels and arrows."""
        if not content.labels:
            return list(content.paths)
        frame = self._create_frame(content)
        for key in _sort_keys(frame.requests):
            request, candidate = frame.requests[key], self._plan.get(key)
            # A frame that was not sampled can have a new label, or two that have moved onto each other.
            if (
                candidate is None
                or find_overlaps(self._compute_boxes(request, candidate), frame.text_boxes)[0]
            ):
                candidate = self._get_candidates(request).select_index(
                    self._compute_costs(frame, request).argmin()
                )
            self._place_label(frame, request, candidate)
        paths = list(content.paths)
        for index in content.rule_indices:
            paths[index] = _interrupt_rule(paths[index], frame.text_boxes, _CLEARANCE * self._unit)
        lines = [Path(path.points) for path in paths if path.kind == "line"]
        return [*paths, *(each for label in frame.placed for each in self._draw_label(label, lines))]

    @functools.cached_property
    def _plan(self) -> dict[Any, Candidates]:
        """For each label, the one candidate with the least cost over the sampled frames."""
        frames = [self._create_frame(content) for content in self._get_samples()]
        plan = {}
        for key in _sort_keys({key: None for frame in frames for key in frame.requests}):
            present = [frame for frame in frames if key in frame.requests]
            costs = np.array([self._compute_costs(frame, frame.requests[key]) for frame in present])
            # The last frame is held, and is also the still. The maximum rejects a brief collision.
            total = costs.mean(axis=0) + costs.max(axis=0) / 2 + costs[-1]
            plan[key] = self._get_candidates(present[0].requests[key]).select_index(total.argmin())
            for frame in present:
                self._place_label(frame, frame.requests[key], plan[key])
        return plan

    def _create_frame(self, content: PanelContent) -> _Frame:
        frame = _Frame(content, self._box, self._unit)
        for request in content.labels:
            if request.placement == "fixed":
                self._place_fixed(frame, request)
        return frame

    def _place_fixed(self, frame: _Frame, request: LabelRequest) -> None:
        """Move the label by whole lines until it overlaps no other text, or omit it."""
        block, bounds = self._create_block((request.text,), request.bold), self._bounds
        left = max(bounds.left, min(request.x - request.align * block.width, bounds.right - block.width))
        for line_shift in (0, 1, -1, 2, -2, 3, -3, 4, 5, 6):
            top = request.y + (1.05 * line_shift - 0.5) * block.height
            top = min(max(top, bounds.top), bounds.bottom - block.height)
            box = Box(left, top, left + block.width, top + block.height)
            if not any(map(box.intersects_box, frame.text_boxes)):
                frame.placed.append(_PlacedLabel(request, block, box, request.align))
                return

    def _create_block(self, lines: Sequence[str], bold: bool, scale: float = 1) -> _TextBlock:
        """Measure `lines`, shrinking them if they are wider than the panel."""
        ems = max(self._typesetter.measure_text(line, bold) for line in lines)
        size = min(scale * _FONT_SIZE * self._unit, self._bounds.width / max(ems, 1e-3))
        return _TextBlock(
            tuple(lines), size, ems * size, (2 * _HALF_HEIGHT + (len(lines) - 1) * _LINE_HEIGHT) * size
        )

    def _create_blocks(self, text: str, bold: bool) -> list[_TextBlock]:
        """Return `text` in each of `TEXT_VARIANTS`, in lines that fit the panel."""
        max_width = min(self._box.width / (_FONT_SIZE * self._unit), _MAX_LINE_WIDTH)
        full_width = min(self._typesetter.measure_text(text, bold), max_width)
        return [
            self._create_block(
                self._typesetter.wrap_text(text, max(fraction * full_width, min(4, max_width)), bold=bold),
                bold,
                scale,
            )
            for fraction, scale, _ in TEXT_VARIANTS
        ]

    def _get_candidates(self, request: LabelRequest) -> Candidates:
        return generate_candidates(request.placement, self._box.width, self._box.height, self._unit)

    def _compute_boxes(self, request: LabelRequest, candidates: Candidates) -> Any:
        """Return the label's boxes at `candidates`, kept inside the panel, with shape [candidate, 4]."""
        blocks, bounds = self._get_blocks(request.text, request.bold), self._bounds
        width, height = np.array([(block.width, block.height) for block in blocks])[candidates.variant].T
        left = (
            request.x + candidates.dx + candidates.side_x * request.half_extent - candidates.align_x * width
        )
        top = (
            request.y + candidates.dy + candidates.side_y * request.half_extent - candidates.align_y * height
        )
        left = np.maximum(np.minimum(left, bounds.right - width), bounds.left)
        top = np.maximum(np.minimum(top, bounds.bottom - height - _CLEARANCE * self._unit), bounds.top)
        return np.column_stack([left, top, left + width, top + height])

    def _compute_costs(self, frame: _Frame, request: LabelRequest) -> Any:
        """Return the cost of each candidate of `request` in `frame`, with shape [candidate]."""
        candidates = self._get_candidates(request)
        boxes = self._compute_boxes(request, candidates)
        outward = np.array([-1, -1, 1, 1]) * _CLEARANCE * self._unit
        occupied = frame.occupancy.count_occupied(boxes + outward / 2)
        costs = candidates.penalty + _CELL_COST * occupied + _CONTACT_COST * np.minimum(occupied, 1)
        costs += 0.5 * np.minimum(frame.occupancy.count_occupied(boxes + 2 * outward) / 8, 1)
        costs += _TEXT_OVERLAP_COST * find_overlaps(boxes + outward * (4, 1, 4, 1), frame.text_boxes)
        costs += _TEXT_OVERLAP_COST / 10 * find_overlaps(boxes, frame.reserved)
        if request.placement == "arrow":
            probes = _sample_arrows(request, boxes, self._unit)
            # An arrow usually ends on a curve, so its last samples are exempt.
            costs += 0.2 * frame.occupancy.count_occupied(probes).reshape(len(boxes), -1)[:, :-4].sum(axis=1)
            is_crossing = find_overlaps(probes, frame.text_boxes).reshape(len(boxes), -1).any(axis=1)
            lengths = np.hypot(*(_find_arrow_starts(request, boxes) - (request.x, request.y)).T)
            costs += _TEXT_OVERLAP_COST / 10 * (is_crossing | (lengths < 18 * self._unit))
        return costs

    def _place_label(self, frame: _Frame, request: LabelRequest, candidate: Candidates) -> None:
        boxes = self._compute_boxes(request, candidate)
        block = self._get_blocks(request.text, request.bold)[candidate.variant[0]]
        align = round(2 * float(candidate.align_x[0])) / 2
        frame.placed.append(_PlacedLabel(request, block, Box(*boxes[0].tolist()), align))
        if request.placement == "arrow":
            frame.reserved += [Box(*probe) for probe in _sample_arrows(request, boxes, self._unit).tolist()]

    def _draw_label(self, label: _PlacedLabel, lines: list[Path]) -> Iterator[Primitive]:
        request, block, box = label.request, label.block, label.box
        if request.placement == "arrow":
            for path in _build_arrow(request, box.add_margin(_CLEARANCE * self._unit), self._unit):
                yield path._replace(series=request.series, layer=request.layer)
        extent = Bbox.from_extents(*box)
        is_crossed = any(line.intersects_bbox(extent, filled=False) for line in lines)
        for index, line in enumerate(block.lines):
            slack = block.width - self._typesetter.measure_text(line, request.bold) * block.size
            yield TextPrimitive(
                box.left + label.align * slack,
                box.top + (_HALF_HEIGHT + CENTER_TO_BASELINE + index * _LINE_HEIGHT) * block.size,
                line,
                block.size,
                request.color,
                request.bold,
                halo=is_crossed,
                series=request.series,
                layer=request.layer,
            )


def _sort_keys(keys: Iterable[tuple[str, str, str, int]]) -> list[tuple[str, str, str, int]]:
    return sorted(keys, key=lambda key: (_PRIORITIES.get(key[0], 3), key))


def _find_arrow_starts(request: LabelRequest, boxes: Any) -> Any:
    """Return the point of each of `boxes` nearest to the anchor, with shape [box, 2]."""
    return np.clip((request.x, request.y), boxes[:, :2], boxes[:, 2:])


def _sample_arrows(request: LabelRequest, boxes: Any, unit: float) -> Any:
    """Return small boxes along the arrow from each of `boxes`, with shape [box × sample, 4]."""
    starts = _find_arrow_starts(request, boxes)[:, None]
    points = (starts + _ARROW_SAMPLES[:, None] * ((request.x, request.y) - starts)).reshape(-1, 2)
    return np.hstack([points - 2 * unit, points + 2 * unit])


def _build_arrow(request: LabelRequest, box: Box, unit: float) -> Iterator[PathPrimitive]:
    start, anchor = _find_arrow_starts(request, np.array([box]))[0], np.array([request.x, request.y])
    if (length := math.dist(start, anchor)) < 12 * unit:
        return
    along = (anchor - start) / length * unit
    across, tip = np.array([-along[1], along[0]]), anchor - 4 * along
    base = tip - 8 * along
    yield PathPrimitive("line", np.array([start, base + along]), Style(request.color, 1.2))
    yield PathPrimitive(
        "area", np.array([tip, base + 3.2 * across, base - 3.2 * across]), Style(request.color)
    )


def _interrupt_rule(rule: PathPrimitive, boxes: Sequence[Box], margin: float) -> PathPrimitive:
    """Remove the parts of a horizontal or vertical `rule` that pass through any of `boxes`."""
    start, end = sorted(rule.points)
    along = 1 if start[0] == end[0] else 0
    position, padded = start[1 - along], [box.add_margin(margin) for box in boxes]
    gaps = sorted(
        (box[along], box[along + 2]) for box in padded if box[1 - along] < position < box[3 - along]
    )
    if not gaps:
        return rule
    coordinates, cursor = [], start[along]
    for gap_start, gap_end in [*gaps, (end[along], math.inf)]:
        if cursor < gap_start:
            coordinates += [cursor, gap_start, math.nan]
        cursor = max(cursor, gap_end)
    points = np.full((len(coordinates) or 1, 2), position)
    points[:, along] = coordinates or math.nan
    return rule._replace(points=points)
