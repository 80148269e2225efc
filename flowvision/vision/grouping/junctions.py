"""The points where curves end together or on another curve: L, Y, T and X (Lowe 5.1)."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.stretches import PRECISION
from flowvision.vision.grouping.elements import locate, meeting
from flowvision.vision.grouping.found import Found, L, T, X, Y, add_group, filled, room_for
from flowvision.vision.grouping.pairs import OVERLAP, OVERSHOOT, WIDEST_ANGLE, WIDEST_SINE
from flowvision.vision.grouping.surround import Scene
from flowvision.vision.maths.jit import borrowing, inlined
from flowvision.vision.maths.significance import significance
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.maths.spatial import count_touching_before

SHORTFALL = 8  # Pixels. Smoothing stops an edge up to so far before a sharp junction.
SIDESTEP = 1.8  # How far a junction may lie beside a curve that ends in it.
NONE = -1
# One for each end `e`, of the element `e // 2`. The ends of a vertex form a ring through `next`, and
# `vertex` names the one that describes it: its `place`, its `count` of ends, and any `bar` that runs through.
# `gap` is the farthest that the other ends lie from the shortest element's, and `miss` that from the bar.
END = np.dtype(
    [(name, "i8") for name in ("vertex", "next", "count", "bar")]
    + [("place", "c16"), ("gap", "f8"), ("miss", "f8")]
)


class Junctions(NamedTuple):
    """In a T the stem comes first; in an X, ends that continue each other stand side by side."""

    found: Found
    ends: Array


def find_junctions(scene: Scene) -> Junctions:
    """Every junction, however slight its significance. The elements' densities must have been set."""
    ends = np.empty(2 * len(scene.elements), END)
    count, gaps = 2 * len(ends) + 1, np.empty(0)
    while count > len(gaps):
        meetings, gaps = np.empty((count, 2), np.int64), np.empty(count)
        count = _meetings(scene, meetings, gaps)
    _join_ends(scene.elements, meetings.take(np.argsort(gaps[:count]), axis=0), ends)
    _find_bars(scene, ends)
    room = room_for(len(ends), 2 * len(ends), scene.elements)
    return Junctions(filled(room, _classify(scene.elements, ends, room.rows, room.members)), ends)


@inlined
def _shortfall(element: Any) -> float:
    return min(float(SHORTFALL), 0.5 * element.length)


@inlined
def is_ring(element: Any) -> bool:
    """Whether an arc goes all the way round."""
    return bool(2 * math.pi / abs(element.curvature) - element.length < min(SHORTFALL, element.length / 8))


@borrowing
def _reaches(element: Any, end: int, place: complex) -> bool:
    offset = (place - element.ends[end]) * element.outward[end].conjugate()
    return bool(-OVERSHOOT <= offset.real <= _shortfall(element) and abs(offset.imag) <= SIDESTEP)


@borrowing
def _around(scene: Scene, place: complex, radius: int, before: int) -> int:
    x, y = math.floor(place.real), math.floor(place.imag)
    box = x - radius, y - radius, x + radius + 2, y + radius + 2
    return count_touching_before(scene.boxes, box, before, scene.found)


@borrowing
def _meetings(scene: Scene, pairs: Array, gaps: Array) -> int:
    """Count the pairs of ends that are near enough to meet. Note as many as fit, with their squared gaps."""
    elements, count = scene.elements, 0
    for end in range(2 * len(elements)):
        own = elements[end // 2]
        place, radius = own.ends[end % 2], _shortfall(own) + SHORTFALL / 2
        for b in scene.found[: _around(scene, place, math.ceil(radius), end // 2)]:
            for side in range(2):
                offset = elements[b].ends[side] - place
                is_near = dot(offset, offset) <= radius**2 and elements[b].level == own.level
                if is_near and _may_meet(own, end % 2, elements[b], side):
                    if count < len(gaps):
                        pairs[count, 0], pairs[count, 1], gaps[count] = end, 2 * b + side, dot(offset, offset)
                    count += 1
    return count


@inlined
def _may_meet(one: Any, end: int, other: Any, side: int) -> bool:
    """Whether the strips in which the two may find their junction overlap."""
    for first, first_end, second, second_end in ((one, end, other, side), (other, side, one, end)):
        back = first.outward[first_end].conjugate()
        offset, way = (
            (second.ends[second_end] - first.ends[first_end]) * back,
            second.outward[second_end] * back,
        )
        near, far = offset.imag - OVERSHOOT * way.imag, offset.imag + _shortfall(second) * way.imag
        if (min(near, far) > 2 * SIDESTEP) | (max(near, far) < -2 * SIDESTEP):
            return False
    return True


@borrowing
def _join_ends(elements: Array, meetings: Array, ends: Array) -> None:
    """Nearest first, as long as one point suits all the ends of a vertex."""
    for index in range(len(ends)):
        end = ends[index]
        end.vertex, end.next, end.count, end.bar, end.gap, end.miss = index, index, 1, NONE, 0.0, 0.0
        end.place = elements[index // 2].ends[index % 2]
    for index in range(0, len(ends), 2):
        if is_ring(elements[index // 2]):
            start, end = ends[index], ends[index + 1]
            start.vertex, start.next, end.next, end.count = index + 1, index + 1, index, 2
    for turn in range(len(meetings)):
        one, other = ends[meetings[turn, 0]].vertex, ends[meetings[turn, 1]].vertex
        if one == other:
            continue
        # Swapping successors makes one ring of two, and doing so again parts them.
        ends[one].next, ends[other].next = ends[other].next, ends[one].next
        count, vertex = ends[one].count + ends[other].count, max(one, other)
        place, index, suits = _nearest_to_all(elements, ends, one, count), one, True
        for _ in range(count):
            opposite = ends[index ^ 1].vertex
            suits &= (
                _reaches(elements[index // 2], index % 2, place) & (opposite != one) & (opposite != other)
            )
            index = ends[index].next
        if not suits:
            ends[one].next, ends[other].next = ends[other].next, ends[one].next
            continue
        head, shortest = ends[vertex], elements[vertex // 2].ends[vertex % 2]
        head.place, head.count, head.gap = place, count, 0.0
        for _ in range(count):
            ends[index].vertex = vertex
            head.gap = max(head.gap, length(elements[index // 2].ends[index % 2] - shortest))
            index = ends[index].next


@borrowing
def _nearest_to_all(elements: Array, ends: Array, index: int, count: int) -> complex:
    """The least-squares point of the tangents, drawn faintly to the ends in case they are all in line."""
    origin, weight, squares, pull = elements[index // 2].ends[index % 2], 0.0, 0j, 0j
    for _ in range(count):
        element = elements[index // 2]
        offset, square = element.ends[index % 2] - origin, element.outward[index % 2] ** 2
        weight, squares, pull = (
            weight + 1.004,
            squares + square,
            pull + 1.004 * offset - square * offset.conjugate(),
        )
        index = ends[index].next
    return origin + (weight * pull + squares * pull.conjugate()) * (1 / (weight**2 - dot(squares, squares)))  # type: ignore[no-any-return]


@borrowing
def _find_bars(scene: Scene, ends: Array) -> None:
    """A lone end runs on to the first curve ahead; a vertex must lie on it already."""
    elements = scene.elements
    for index in range(len(ends)):
        head, own = ends[index], elements[index // 2]
        if head.vertex != index:
            continue
        origin, way, nearest = head.place, own.outward[index % 2], math.inf
        radius = math.ceil(_shortfall(own)) if head.count == 1 else 2
        for b in scene.found[: _around(scene, origin, radius, len(elements))]:
            bar = elements[b]
            if bar.level != own.level or index in (ends[2 * b].vertex, ends[2 * b + 1].vertex):
                continue
            _, aside, heading = locate(bar, origin)
            if abs(aside) > SHORTFALL or abs(cross(way, heading)) < WIDEST_SINE:
                continue
            foot = origin - 1j * heading * aside
            step = meeting(origin, way, foot, heading) if head.count == 1 else abs(aside)
            place = origin + step * way if head.count == 1 else foot
            is_near = -OVERSHOOT <= step <= (_shortfall(own) if head.count == 1 else SIDESTEP)
            if is_near and abs(step) < nearest and OVERLAP < locate(bar, place)[0] < bar.length - OVERLAP:
                head.bar, head.place, nearest = b, place, abs(step)
                head.miss = abs(aside) * (1 if step >= 0 else 2)


@borrowing
def chance_on_bar(head: Any, stem: Any, bar: Any) -> float:
    """How many ends would fall so near the other curve by accident, for the shorter of the two."""
    strip = max(head.miss, PRECISION) + OVERLAP
    return strip * (2 * stem.length_density if stem.length <= bar.length else bar.end_density * bar.length)  # type: ignore[no-any-return]


@borrowing
def chance_at_vertex(head: Any, density: float) -> float:
    """How many ends would lie so near a given one by accident."""
    return math.pi * max(head.gap, 2 * PRECISION) ** 2 * density


@borrowing
def _classify(elements: Array, ends: Array, rows: Array, members: Array) -> int:
    count = 0
    for vertex in range(len(ends)):
        head, has_bar = ends[vertex], ends[vertex].bar != NONE
        if head.vertex != vertex or head.count + has_bar < 2:
            continue
        own, index = members[rows[count].start :], vertex
        for slot in range(head.count):
            own[slot], index = index, ends[index].next
        # Ends that continue each other move to the back, in pairs.
        alone, slot = head.count, 0
        while slot < alone:
            way = elements[own[slot] // 2].outward[own[slot] % 2]
            for later in range(slot + 1, alone):
                if dot(way, elements[own[later] // 2].outward[own[later] % 2]) < -math.cos(
                    WIDEST_ANGLE / 1.5
                ):
                    own[later], own[alone - 1] = own[alone - 1], own[later]
                    own[slot], own[alone - 2] = own[alone - 2], own[slot]
                    alone, slot = alone - 2, slot - 1
                    break
            slot += 1
        for slot in range(head.count):
            own[slot] //= 2
        own[head.count] = head.bar
        arms = head.count + 2 * has_bar
        if arms == 2 and (not alone or own[0] == own[1]):
            continue
        relation = L if arms == 2 else T if (arms, alone) == (3, 1) else X if (arms, alone) == (4, 0) else Y
        shortest = elements[vertex // 2]
        log_chance = (head.count - 1) * math.log10(chance_at_vertex(head, shortest.end_density))
        log_chance -= math.lgamma(head.count) / math.log(10)
        if has_bar:
            log_chance += math.log10(chance_on_bar(head, shortest, elements[head.bar]))
        count = add_group(
            rows, count, relation, head.count + has_bar, head.place, significance(log_chance, 2.0)
        )
    return count
