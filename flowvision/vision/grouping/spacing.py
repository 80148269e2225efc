"""Segments that follow one another, side by side or end to end, and those of them that are equally spaced."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.stretches import PRECISION
from flowvision.vision.grouping.elements import meeting
from flowvision.vision.grouping.found import EQUAL_SPACING, VIRTUAL_LINE, Found, add_group, filled, room_for
from flowvision.vision.grouping.junctions import NONE
from flowvision.vision.grouping.surround import Scene, scale_of
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.significance import log_chance_of_product, significance
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.maths.spatial import count_touching_before

ABREAST = math.sin(math.radians(6))
SIMILAR = 2.0  # The greatest ratio of the lengths of neighbours.
DRIFT = 0.2  # Perspective may change the spacing by this share from one step to the next,
UNEVEN = 0.06  # and a step may miss what the last two predict by this share, beside a pixel.
STRAY = 2.5  # Pixels from a virtual line.


def find_ladders(scene: Scene, least: float) -> Found:
    """Equally spaced parallel lines, in order."""
    neighbours, gaps = np.full(2 * len(scene.elements), NONE), np.full(2 * len(scene.elements), np.inf)
    _neighbours_abreast(scene, neighbours, gaps)
    return _follow(scene.elements, neighbours, gaps, np.empty(0), least)


def find_dashes(elements: Array, links: Array, strengths: Array, least: float) -> Found:
    """Three or more segments in line make a virtual line. `links` are pairs of ends, best first."""
    neighbours, gaps, linked = (
        np.full(2 * len(elements), NONE),
        np.zeros(2 * len(elements)),
        np.zeros(2 * len(elements)),
    )
    _link(elements, links, strengths, neighbours, gaps, linked)
    return _follow(elements, neighbours, gaps, linked, least)


def _follow(elements: Array, neighbours: Array, gaps: Array, strengths: Array, least: float) -> Found:
    room = room_for(2 * len(elements), 4 * len(elements), elements)
    return filled(room, _walk_rows(elements, neighbours, gaps, strengths, least, room.rows, room.members))


@borrowing
def _link(
    elements: Array, links: Array, strengths: Array, neighbours: Array, gaps: Array, linked: Array
) -> None:
    for link in range(len(links)):
        one, other = links[link, 0], links[link, 1]
        if neighbours[one] == neighbours[other] == NONE:
            neighbours[one], neighbours[other] = other, one
            gaps[one] = gaps[other] = length(elements[one // 2].middle - elements[other // 2].middle)
            linked[one] = linked[other] = strengths[link]


@borrowing
def _neighbours_abreast(scene: Scene, neighbours: Array, gaps: Array) -> None:
    """For each flank of a line (`2 * line + is_right`), the facing flank of the nearest one like it."""
    elements, found = scene.elements, scene.found
    for a in range(len(elements)):
        own = elements[a]
        if own.curvature:
            continue
        way, reach = own.outward[1], scale_of(own, scene.reach)
        x, y = math.floor(own.middle.real), math.floor(own.middle.imag)
        wide, high = math.ceil(reach * abs(way.imag)) + 2, math.ceil(reach * abs(way.real)) + 2
        for b in found[
            : count_touching_before(scene.boxes, (x - wide, y - high, x + wide, y + high), a, found)
        ]:
            other = elements[b]
            if (abs(cross(way, other.outward[1])) > ABREAST) | (other.length > SIMILAR * own.length):
                continue
            # A stripe's two edges run opposite ways, and each way has a spacing of its own.
            is_turned = dot(way, other.outward[1]) < 0
            if other.curvature or other.level != own.level or (is_turned and own.contrast):
                continue
            gap = meeting(own.middle, 1j * way, other.middle, other.outward[1])
            if 2 < abs(gap) < reach and abs(dot(other.middle - own.middle, way)) < other.length / 2:
                flank, facing = 2 * a + (gap > 0), 2 * b + ((gap > 0) == is_turned)
                for one, opposite in ((flank, facing), (facing, flank)):
                    if abs(gap) < gaps[one]:
                        neighbours[one], gaps[one] = opposite, abs(gap)


@kernel
def _walk_rows(
    elements: Array,
    neighbours: Array,
    gaps: Array,
    strengths: Array,
    least: float,
    rows: Array,
    members: Array,
) -> int:
    """A row runs through sides that are each other's neighbour. It leaves by `path[i]`."""
    path, is_seen, count = np.empty(len(elements), np.int64), np.zeros(len(elements), np.bool_), 0
    for seed in range(len(neighbours)):
        if is_seen[seed // 2] or (neighbours[seed] != NONE and neighbours[neighbours[seed]] == seed):
            continue
        side, size = seed ^ 1, 0
        while True:
            path[size], size, is_seen[side // 2] = side, size + 1, True
            if neighbours[side] == NONE or neighbours[neighbours[side]] != side:
                break
            side = neighbours[side] ^ 1
        if size >= 3:
            count = _add_even_runs(elements, path[:size], gaps, least, rows, members, count)
            if len(strengths):
                count = _add_straight_runs(elements, path[:size], strengths, least, rows, members, count)
    return count


@borrowing
def _add_run(
    elements: Array, run: Array, relation: int, strength: float, rows: Array, members: Array, count: int
) -> int:
    for slot in range(len(run)):
        members[rows[count].start + slot] = run[slot] // 2
    place = (elements[run[0] // 2].middle + elements[run[-1] // 2].middle) * 0.5
    return add_group(rows, count, relation, len(run), place, strength)


@borrowing
def _add_even_runs(
    elements: Array, path: Array, gaps: Array, least: float, rows: Array, members: Array, count: int
) -> int:
    """The lines are known to be parallel or in line, so the accident would be random gaps between them."""
    first = 0
    while first + 2 < len(path):
        last, product, ratio = first + 1, 1.0, 1.0
        while last + 1 < len(path):
            before, gap = gaps[path[last - 1]], gaps[path[last]]
            error = min(abs(gap - before), abs(gap - before * ratio))
            if error > 1 + (DRIFT if last == first + 1 else UNEVEN) * before:
                break
            ways = 1 if last == first + 1 else 2
            product = max(product * min(ways * 1.5 * max(error, PRECISION) / before, 1.0), 1e-300)
            last, ratio = last + 1, gap / before
        strength = significance(log_chance_of_product(product, last - first - 1), 1.0)
        if last > first + 1 and strength >= least:
            count = _add_run(elements, path[first : last + 1], EQUAL_SPACING, strength, rows, members, count)
            first = last
        else:
            first += 1
    return count


@borrowing
def _add_straight_runs(
    elements: Array, path: Array, strengths: Array, least: float, rows: Array, members: Array, count: int
) -> int:
    first = 0
    while first + 2 < len(path):
        start, last, product = elements[path[first] // 2].ends[1 - path[first] % 2], first, 1.0
        while last + 1 < len(path):
            chord, worst = elements[path[last + 1] // 2].ends[path[last + 1] % 2] - start, 0.0
            for side in path[first : last + 1]:
                worst = max(worst, abs(cross(chord, elements[side // 2].ends[side % 2] - start)))
            if worst > STRAY * length(chord):
                break
            last, product = last + 1, max(product * 10.0 ** -strengths[path[last]], 1e-300)
        strength = significance(log_chance_of_product(product, last - first), 1.0)
        if last > first + 1 and strength >= least:
            count = _add_run(elements, path[first : last + 1], VIRTUAL_LINE, strength, rows, members, count)
        first = max(last, first + 1)
    return count
