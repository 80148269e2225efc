"""Segments as a planar graph."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.curves.segments import Segments
from flowvision.vision.grouping.elements import from_segments, locate, meeting
from flowvision.vision.grouping.junctions import NONE, SHORTFALL, find_junctions
from flowvision.vision.grouping.pairs import OVERSHOOT
from flowvision.vision.grouping.surround import Scene, scene_of, survey_all
from flowvision.vision.grouping.table import ENDS
from flowvision.vision.maths.jit import borrowing
from flowvision.vision.maths.spatial import count_touching_before

FARTHEST_RUN = 24.0
REACH = 24  # Sets the least neighbourhood in which densities are measured.


class Sketch(NamedTuple):
    """Curves are numbered as the scene's elements. `tips` are their ends, moved to the junctions."""

    scene: Scene
    ends: Array
    tips: Array

    @property
    def curves(self) -> Array:
        return self.scene.elements

    def numbers_of(self, members: Array) -> Array:
        """Which curve each member of a group is, or NONE."""
        wanted = np.stack([members[name] for name in ENDS], axis=1)
        keys, sought = (
            np.ascontiguousarray(each).view("V32").ravel().tolist() for each in (self.curves["ends"], wanted)
        )
        numbers = dict(zip(keys, range(len(keys)), strict=True))
        return np.array([numbers.get(each, NONE) for each in sought], np.int64)


@borrowing
def run_on(scene: Scene, ends: Array) -> None:
    """Carry each free end on to the nearest vertex or curve ahead: edges fade where two shades are alike."""
    curves = scene.elements
    for index in range(len(ends)):
        end, own = ends[index], curves[index // 2]
        if end.next != index or end.bar != NONE:
            continue
        origin, way, nearest = end.place, own.outward[index % 2], min(own.length, FARTHEST_RUN)
        x, y, radius = math.floor(origin.real), math.floor(origin.imag), math.ceil(nearest) + 2
        box = x - radius, y - radius, x + radius, y + radius
        for other in scene.found[: count_touching_before(scene.boxes, box, len(curves), scene.found)]:
            for side in range(2 * (other != index // 2)):
                vertex = ends[2 * other + side].vertex
                offset = (ends[vertex].place - origin) * way.conjugate()
                # A vertex is preferred to the curves that meet in it.
                if abs(offset.imag) < OVERSHOOT and -OVERSHOOT < offset.real < nearest + SHORTFALL * (
                    end.bar != NONE
                ):
                    end.vertex, end.bar, nearest = vertex, NONE, offset.real - SHORTFALL
            _, aside, heading = locate(curves[other], origin)
            step = meeting(origin, way, origin - 1j * heading * aside, heading)
            if other != index // 2 and 0 < step < nearest:
                along, aside, _ = locate(curves[other], origin + step * way)
                if 0 < along < curves[other].length and abs(aside) < OVERSHOOT:
                    end.vertex, end.bar, end.place, nearest = index, other, origin + step * way, step
        if end.vertex != index:
            end.next, ends[end.vertex].next = ends[end.vertex].next, index


def sketch_of(segments: Segments, window: Box) -> Sketch:
    scene = scene_of(from_segments(segments.where(segments["level"] == 0)), window, REACH)
    survey_all(scene)
    ends = find_junctions(scene).ends
    return Sketch(scene, ends, ends["place"][ends["vertex"]].reshape(-1, 2))
