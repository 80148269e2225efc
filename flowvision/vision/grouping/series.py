"""Neighbouring points that are close, in a row, on an arc or equally spaced (Lowe 3.2.1)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.curves.stretches import PRECISION
from flowvision.vision.grouping.elements import DOT
from flowvision.vision.grouping.found import (
    CURVILINEARITY,
    EQUAL_SPACING,
    PROXIMITY,
    VIRTUAL_LINE,
    Found,
    add_group,
    filled,
    room_for,
)
from flowvision.vision.grouping.pairs import WIDEST_SINE
from flowvision.vision.grouping.spacing import SIMILAR
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.significance import log_chance_of_product, significance
from flowvision.vision.maths.solver import cross, dot, length

NEIGHBOURS = 6
SEEDS = 4  # A series is sought only from a point to so many of its nearest neighbours.
FARTHEST = 256.0  # Pixels between neighbours.
LIKELIEST = 0.5  # No step is taken that so many points would offer by accident.
SLOPPIEST = 5.0
WIDEST_STRAY = 0.12  # Radians from the predicted direction, and the share by which a step may be uneven.
WIDEST_BEND = math.radians(50)
GENTLEST_BEND = math.radians(4)
UNEQUAL = 2.5  # The greatest ratio of successive steps.
# The area in which a point would have as small a product of its stride and its distance from the curve.
AREA_PER_PRODUCT = 4 * math.log(UNEQUAL)
NONE = -1


def find_series(points: Array, window: Box, least: float) -> Found:
    """Members are in order. Only points of one family are neighbours."""
    from scipy.spatial import KDTree

    places = np.stack([points["middle"].real, points["middle"].imag, points["family"] * 2 * FARTHEST], axis=1)
    tree = KDTree(places, balanced_tree=False, compact_nodes=False)
    distances, neighbours = tree.query(places, NEIGHBOURS + 1, distance_upper_bound=FARTHEST)
    neighbours = neighbours[:, 1:].copy()
    neighbours[neighbours == len(points)] = NONE
    counts, radii = (neighbours != NONE).sum(axis=1), np.clip(distances[:, -1], PRECISION, FARTHEST)
    # The share of the neighbourhood that lies in the image is taken from the square around it.
    x, y = places[:, 0], places[:, 1]
    width = np.minimum(x + radii, window.right) - np.maximum(x - radii, window.left)
    height = np.minimum(y + radii, window.bottom) - np.maximum(y - radii, window.top)
    points["end_density"] = np.maximum(counts, 1) / (np.pi / 4 * np.maximum(width * height, radii**2))
    capacity = 4 * len(points) + 8
    while True:
        room = room_for(capacity, 4 * capacity, points)
        if (count := _find(points, neighbours, least, room.rows, room.members)) >= 0:
            return filled(room, count)
        capacity *= 4


@kernel
def _find(points: Array, neighbours: Array, least: float, rows: Array, members: Array) -> int:
    path, count = np.empty(len(points) + 1, np.int64), 0
    for relation in (VIRTUAL_LINE, EQUAL_SPACING, CURVILINEARITY):
        is_walked = np.zeros(neighbours.shape, np.bool_)
        count = _walk_all(points, neighbours, relation, least, is_walked, path, rows, members, count)
        if (
            count < 0
            or count + len(points) >= len(rows)
            or rows[count].start + 2 * len(points) > len(members)
        ):
            return -1
    for a in range(len(points)):
        b = neighbours[a, 0]
        if points[a].kind == DOT and b > a and neighbours[b, 0] == a:
            gap = max(length(points[a].middle - points[b].middle), 2 * PRECISION)
            strength = significance(math.log10(math.pi * gap**2 * points[a].end_density), 1.0)
            if strength >= least:
                members[rows[count].start], members[rows[count].start + 1] = a, b
                count = add_group(rows, count, PROXIMITY, 2, points[a].middle, strength)
    return count


@borrowing
def _walk_all(
    points: Array,
    neighbours: Array,
    relation: int,
    least: float,
    is_walked: Array,
    path: Array,
    rows: Array,
    members: Array,
    count: int,
) -> int:
    for seed in range(len(points)):
        for rank in range(SEEDS):
            path[0], path[1] = seed, neighbours[seed, rank]
            if path[1] == NONE or is_walked[seed, rank] or not _may_step(points[seed], points[path[1]]):
                continue
            size, strength = _walk(points, neighbours, relation, path)
            if strength < least - 1:
                continue
            # The seed may lie mid-row, or be a stray beyond its end, so the row is walked back.
            path[0], path[1] = path[size - 1], path[size - 2]
            size, strength = _walk(points, neighbours, relation, path)
            if strength < least:
                continue
            if count + 1 >= len(rows) or rows[count].start + size > len(members):
                return -1
            for slot in range(size):
                members[rows[count].start + slot] = point = path[slot]
                # Steps that skip a member would only find this row again.
                for other in path[max(slot - NEIGHBOURS, 0) : min(slot + NEIGHBOURS + 1, size)]:
                    for each in range(NEIGHBOURS):
                        is_walked[point, each] |= neighbours[point, each] == other
            count = add_group(rows, count, relation, size, points[path[size // 2]].middle, strength)
    return count


@inlined
def _may_step(one: Any, other: Any) -> bool:
    """The ends of lines do not line up along those lines; that is the lines' own collinearity."""
    step = other.middle - one.middle
    least = WIDEST_SINE**2 * dot(step, step)
    for way in (one.outward[1], other.outward[1]):
        if way and cross(way, step) ** 2 < least:
            return False
    is_similar = max(one.girth, other.girth) <= SIMILAR * min(one.girth, other.girth)
    return bool(is_similar) and dot(step, step) > (4 * PRECISION) ** 2


@borrowing
def _walk(points: Array, neighbours: Array, relation: int, path: Array) -> tuple[int, float]:
    """Extend the first two points of `path`. Returns the most significant length, and its significance."""
    size, product, best_size, best = 2, 1.0, 2, -math.inf
    ratio, bending, turned, worst = 1.0, 0.0, 0.0, 0.0
    while size < len(path) - 1 and abs(turned) < 2 * math.pi:
        here, chosen, chosen_bend = points[path[size - 1]], NONE, 0.0
        # A precise series takes no sloppy step, which would only add a stray point to its end.
        least = min(LIKELIEST, SLOPPIEST * worst) if size > 4 else LIKELIEST
        last = here.middle - points[path[size - 2]].middle
        # A row keeps to the line from its start, lest it drift.
        way = last if relation == CURVILINEARITY else here.middle - points[path[0]].middle
        pace, way = length(last), way * (1 / length(way))
        for rank in range(NEIGHBOURS):
            candidate = neighbours[path[size - 1], rank]
            if candidate == NONE:
                break
            step = (points[candidate].middle - here.middle) * way.conjugate()
            widest = 1.2 if relation == CURVILINEARITY else WIDEST_STRAY
            if abs(step.imag) > widest * step.real or candidate == path[0]:
                continue
            stride = length(step)
            if not pace / UNEQUAL <= stride <= pace * UNEQUAL or not _may_step(here, points[candidate]):
                continue
            bend = 0.0
            if relation == EQUAL_SPACING:
                error = length(step - pace * ratio)
                area = (
                    math.pi * max(error, 1.5 * PRECISION) ** 2
                    if error <= 2 * WIDEST_STRAY * pace
                    else math.inf
                )
            elif relation == VIRTUAL_LINE:
                area = AREA_PER_PRODUCT * max(abs(step.imag), PRECISION) * stride
            else:
                bend = math.atan2(step.imag, step.real)
                error = abs(bend - bending * (pace + stride))
                area = AREA_PER_PRODUCT * max(error * stride, PRECISION) * stride
                area = area if error <= WIDEST_STRAY else math.inf
                if size == 2:  # Any three points lie on a circle, so the nearest is taken.
                    area = 0.0 if GENTLEST_BEND < abs(bend) < WIDEST_BEND and chosen == NONE else math.inf
            accidents = area * here.end_density
            if accidents < least:
                chosen, least, chosen_bend = candidate, accidents, bend
        if chosen == NONE:
            break
        stride, path[size], size = length(points[chosen].middle - here.middle), chosen, size + 1
        ratio, worst = (ratio + stride / pace) / 2, max(worst, least)
        bending, turned = (
            bending + (chosen_bend / (pace + stride) - bending) / (size - 2),
            turned + chosen_bend,
        )
        steps = size - 2 - (relation == CURVILINEARITY)
        if steps:
            # Beyond this the significance is past all doubt, and the product would underflow.
            product = max(product * least / LIKELIEST, 1e-200)
            chance = log_chance_of_product(product, min(steps, 50)) + steps * math.log10(LIKELIEST)
            strength = significance(chance, SEEDS * steps * (steps + 1) / 2)
            if strength > best:
                best_size, best = size, strength
    return best_size, best
