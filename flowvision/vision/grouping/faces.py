"""The regions that curves enclose."""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.grouping.elements import locate
from flowvision.vision.grouping.junctions import NONE
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.solver import cross

# A piece of an element between two vertices, in one direction. The side `s ^ 1` is its reverse, and even
# sides run as their element does. `start` is how far along the element it begins.
SIDE = np.dtype(
    [
        ("element", "i8"),
        ("vertex", "i8"),
        ("start", "f8"),
        ("angle", "f8"),
        ("place", "c16"),
        ("middle", "c16"),
    ]
)


class Faces(NamedTuple):
    """Face `f` is bounded by `boundary[offsets[f] : offsets[f + 1]]`, sides that have it on their left."""

    boundary: Array
    offsets: Array
    areas: Array


def sides_of(elements: Array, ends: Array) -> Array:
    """Each element is cut where others end on it."""
    return _sides(elements, ends, np.flatnonzero(ends["bar"] != NONE))


@kernel
def _sides(elements: Array, ends: Array, stops: Array) -> Array:
    # For each element, a list of the stops on it, in their order along it.
    first, following, along = np.full(len(elements), NONE), np.full(len(stops), NONE), np.empty(len(stops))
    for stop in range(len(stops)):
        bar, before = ends[stops[stop]].bar, NONE
        along[stop], after = locate(elements[bar], ends[stops[stop]].place)[0], first[bar]
        while after != NONE and along[after] < along[stop]:
            before, after = after, following[after]
        following[stop] = after
        if before == NONE:
            first[bar] = stop
        else:
            following[before] = stop
    sides, count = np.empty(2 * (len(elements) + len(stops)), SIDE), 0
    for index in range(len(elements)):
        element, stop, vertex, start = elements[index], first[index], ends[2 * index].vertex, 0.0
        while True:
            onto = ends[2 * index + 1].vertex if stop == NONE else stops[stop]
            finish = element.length if stop == NONE else along[stop]
            ahead, back, bend = sides[count], sides[count + 1], -element.curvature
            ahead.vertex, ahead.start, back.vertex, back.start = vertex, start, onto, finish
            ahead.place, back.place = ends[vertex].place, ends[onto].place
            # Headings are taken a little way along, which parts curves that leave at a tangent.
            heading = math.atan2(-element.outward[0].imag, -element.outward[0].real)
            ahead.angle = (heading + bend * (start + 1)) % (2 * math.pi)
            back.angle = (heading + bend * (finish - 1) + math.pi) % (2 * math.pi)
            ahead.element, back.element, ahead.middle = index, index, (ahead.place + back.place) * 0.5
            if bend:
                turn = cmath.rect(1.0, bend * (start + finish) / 2)
                ahead.middle = element.centre + (element.ends[0] - element.centre) * turn
            back.middle, count = ahead.middle, count + 2
            if stop == NONE:
                break
            vertex, start, stop = onto, finish, following[stop]
    return sides


@kernel
def successors(sides: Array, is_used: Array) -> Array:
    """The side that follows each, by the sharpest left turn; its own reverse at a dead end."""
    vertices = 0
    for side in sides:
        vertices = max(vertices, side.vertex + 1)
    first, sibling = np.full(vertices, NONE), np.full(len(sides), NONE)
    for index in range(len(sides)):
        if is_used[index]:
            sibling[index], first[sides[index].vertex] = first[sides[index].vertex], index
    following = np.full(len(sides), NONE)
    for index in range(len(sides)):
        back, least = sides[index ^ 1], math.inf
        other = first[back.vertex] if is_used[index] else NONE
        while other != NONE:
            turn = sides[other].angle - back.angle
            if turn < 0 or (turn == 0 and other >= index ^ 1):
                turn += 2 * math.pi
            if turn < least:
                following[index], least = other, turn
            other = sibling[other]
    return following


def trace_faces(sides: Array, following: Array) -> Faces:
    """The bounded faces, without the dead ends that reach into them."""
    return Faces(*_trace(sides, following))


@kernel
def _trace(sides: Array, following: Array) -> tuple[Array, Array, Array]:
    boundary, offsets, areas = (
        np.empty(len(sides), np.int64),
        np.zeros(len(sides) + 1, np.int64),
        np.empty(len(sides)),
    )
    is_seen, count = np.zeros(len(sides), np.bool_), 0
    for seed in range(len(sides)):
        side = seed
        first = end = offsets[count]
        while following[side] != NONE and not is_seen[side]:
            if end > first and boundary[end - 1] == side ^ 1:
                end -= 1
            else:
                boundary[end], end = side, end + 1
            is_seen[side], side = True, following[side]
        while end - first > 1 and boundary[first] == boundary[end - 1] ^ 1:
            first, end = first + 1, end - 1
        area, origin = 0.0, sides[seed].place
        for slot in range(first, end):
            side = boundary[offsets[count] + slot - first] = boundary[slot]
            middle = sides[side].middle - origin
            area += cross(middle, sides[side].place - origin) + cross(sides[side ^ 1].place - origin, middle)
        if area > 2:
            areas[count], offsets[count + 1] = area / 2, offsets[count] + end - first
            count += 1
    return boundary[: offsets[count]], offsets[: count + 1], areas[:count]
