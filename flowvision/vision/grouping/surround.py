"""The background against which an element's relations are judged (Lowe 3.1.4)."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.tables import Table
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined
from flowvision.vision.maths.spatial import BoxIndex, count_touching_before, index_boxes

SURROUND = 2  # Density is measured out to this many times the distance at which partners are sought.
LARGEST_SCALE = 96.0  # Pixels. A longer element looks no farther than one of this length.
INDEX_CELL = 48


class Scene(NamedTuple):
    """Elements, longest first, their index, room for what it finds, and the window that they are from."""

    elements: Array
    boxes: BoxIndex
    found: Array
    window: Box
    reach: int


def scene_of(elements: Array, window: Box, reach: int) -> Scene:
    index = index_boxes(Table(elements), INDEX_CELL)
    return Scene(elements, index, np.empty(len(elements) + 1, np.int64), window, reach)


@inlined
def scale_of(element: Any, reach: int) -> float:
    """How far to its side an element looks: farther if it is long, since scale is no evidence."""
    return max(float(reach), min(element.length, LARGEST_SCALE))


@borrowing
def survey(scene: Scene, a: int) -> int:
    """Put the longer elements like `a` around it in `scene.found`, count them, and set its densities."""
    elements, found, window = scene.elements, scene.found, scene.window
    own = elements[a]
    margin = math.ceil(SURROUND * scale_of(own, scene.reach))
    box = Box(
        max(own.left - margin, window.left),
        max(own.top - margin, window.top),
        min(own.right + margin, window.right),
        min(own.bottom + margin, window.bottom),
    )
    count = count_touching_before(scene.boxes, (box.left, box.top, box.right, box.bottom), a, found)
    kept, ends, total = 0, 0, 0.0
    for slot in range(count):
        other = elements[np.uint64(found[slot])]
        if other.family == own.family and other.level == own.level:
            inside = _is_in(other.ends[0], box) + _is_in(other.ends[1], box)
            # A short element lies half in the box, on average, if one end does.
            total += _length_in(other, box) if other.length > margin else other.length * inside / 2
            ends += inside
            found[kept] = found[slot]
            kept += 1
    area = max((box.right - box.left) * (box.bottom - box.top), 1)
    own.end_density, own.length_density = max(ends, 1) / area, max(total, own.length, 1.0) / area
    return kept


@inlined
def _is_in(place: complex, box: Box) -> int:
    x, y = place.real, place.imag
    return int((box.left <= x) & (x < box.right) & (box.top <= y) & (y < box.bottom))


@borrowing
def _length_in(element: Any, box: Box) -> float:
    """An arc counts as the two chords through its middle."""
    share = 0.0
    for end in range(2):
        start, step = element.middle, element.ends[end] - element.middle
        enters, leaves = 0.0, 1.0
        for origin, pace, low, high in (
            (start.real, step.real, box.left, box.right),
            (start.imag, step.imag, box.top, box.bottom),
        ):
            if pace:
                one, other = (low - origin) / pace, (high - origin) / pace
                enters, leaves = max(enters, min(one, other)), min(leaves, max(one, other))
        share += max(leaves - enters, 0.0) / 2
    return share * element.length  # type: ignore[no-any-return]


@borrowing
def survey_all(scene: Scene) -> None:
    for a in range(len(scene.elements)):
        survey(scene, a)
