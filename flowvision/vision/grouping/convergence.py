"""Three or more lines that point at one place (Lowe 5.1)."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.stretches import PRECISION
from flowvision.vision.grouping.elements import meeting
from flowvision.vision.grouping.found import CONVERGENCE, Found, add_group, filled, room_for
from flowvision.vision.grouping.junctions import SHORTFALL
from flowvision.vision.grouping.surround import Scene, survey
from flowvision.vision.maths.jit import borrowing
from flowvision.vision.maths.significance import log_chance_of_hits, significance
from flowvision.vision.maths.solver import cross, dot

SHORTEST = 24.0  # Pixels. A shorter line points nowhere in particular.
MOST_PARTNERS = 12
DISTINCT = math.sin(math.radians(2.5))  # Lines nearer in direction, such as a bar's two edges, count once.
FINEST_AIM = math.radians(0.4)


def find_convergences(scene: Scene, least: float) -> Found:
    """The place of a group is the point; its first member is its shortest."""
    long = int((scene.elements["length"] >= SHORTEST).sum())
    room = room_for(long, (long + 1) * (MOST_PARTNERS + 1), scene.elements)
    partners, aimed = np.empty((2, MOST_PARTNERS + 1), np.int64)
    return filled(room, _find(scene, long, least, partners, aimed, room.rows, room.members)).without_repeats()


@borrowing
def _find(
    scene: Scene, long: int, least: float, partners: Array, aimed: Array, rows: Array, members: Array
) -> int:
    elements, count = scene.elements, 0
    for a in range(long):
        if elements[a].curvature:
            continue
        size = 0
        for b in scene.found[: survey(scene, a)]:
            if not elements[b].curvature:
                # Insertion keeps the longest.
                slot, size = size, min(size + 1, MOST_PARTNERS)
                while slot and partners[slot - 1] > b:
                    partners[slot], slot = partners[slot - 1], slot - 1
                partners[slot] = b
        count = _best_point(elements, a, partners[:size], aimed, least, rows, members, count)
    return count


@borrowing
def _best_point(
    elements: Array,
    a: int,
    partners: Array,
    aimed: Array,
    least: float,
    rows: Array,
    members: Array,
    count: int,
) -> int:
    own, best, best_size, best_point = elements[a], least, 0, 0j
    aim = max(PRECISION / own.length, FINEST_AIM)
    for b in partners:
        other = elements[b]
        if abs(cross(own.outward[1], other.outward[1])) < 2 * DISTINCT:
            continue
        step = meeting(own.middle, own.outward[1], other.middle, other.outward[1])
        if abs(step) < own.length / 2 + SHORTFALL:
            continue  # That would be a junction.
        point, size = own.middle + step * own.outward[1], 2
        aimed[0], aimed[1] = a, b
        for c in partners:
            way, offset = elements[c].outward[1], point - elements[c].middle
            if cross(way, offset) ** 2 <= aim**2 * dot(offset, offset):
                is_new = True
                for slot in range(size):
                    is_new &= abs(cross(way, elements[aimed[slot]].outward[1])) >= DISTINCT
                aimed[size], size = c, size + is_new
        if size > max(best_size, 2):
            chance = log_chance_of_hits(size - 2, len(partners) - 1, 2 * aim / math.pi)
            strength = significance(chance, len(partners))
            if strength >= best:
                best, best_size, best_point = strength, size, point
                for slot in range(size):
                    members[rows[count].start + slot] = aimed[slot]
    return add_group(rows, count, CONVERGENCE, best_size, best_point, best) if best_size else count
