"""Pairs of elements that are close, in line, parallel or crossing beyond chance (Lowe 3.1)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.stretches import PRECISION
from flowvision.vision.grouping.elements import SEGMENT, locate, meeting
from flowvision.vision.grouping.found import (
    COLLINEARITY,
    CURVILINEARITY,
    PARALLELISM,
    PROXIMITY,
    Found,
    X,
    add_group,
    filled,
    room_for,
)
from flowvision.vision.grouping.surround import Scene, scale_of, survey
from flowvision.vision.maths.jit import borrowing, inlined
from flowvision.vision.maths.significance import log_chance_of_product, significance
from flowvision.vision.maths.solver import cross, dot, length

WIDEST_ANGLE = math.radians(15)
WIDEST_SINE = math.sin(WIDEST_ANGLE)
WIDEST_SIDESTEP = 4.0  # Pixels between segments that are in line, measured across them.
OVERLAP = 2 * PRECISION  # Lines reach so far past a corner, and so past each other.
OVERSHOOT = 3.0  # Pixels. A line that passes another by less ends on it, and does not cross it.
MOST_PER_PAIR = 6
NO = -math.inf


def find_pairs(scene: Scene, least: float, least_crossing: float = math.inf, kind: int = SEGMENT) -> Found:
    """Each element of this `kind`, whose densities are set on the way, with those before it in the scene."""
    capacity = 4 * len(scene.elements) + MOST_PER_PAIR
    while True:
        room = room_for(capacity, 2 * capacity, scene.elements)
        if (count := _find_pairs(scene, kind, least, least_crossing, room.rows, room.members)) >= 0:
            return filled(room, count)
        capacity *= 4


@borrowing
def _find_pairs(
    scene: Scene, kind: int, least: float, least_crossing: float, rows: Array, members: Array
) -> int:
    count = 0
    for a in range(len(scene.elements)):
        if scene.elements[a].kind != kind:
            continue
        partners = scene.found[: survey(scene, a)]
        count = _pair_with(
            scene.elements, a, partners, scene.reach, (least, least_crossing), rows, members, count
        )
        if count < 0:
            break
    return count


@borrowing
def _pair_with(
    elements: Array,
    a: int,
    partners: Array,
    reach: int,
    thresholds: tuple[float, float],
    rows: Array,
    members: Array,
    count: int,
) -> int:
    own, (least, least_crossing) = elements[a], thresholds
    # Most candidates fail on these bounds, which spares their logarithms.
    accidents, flank = 10.0**-least, scale_of(own, reach)
    farthest_squared = min(accidents / (2 * math.pi * own.end_density), float(reach) ** 2)
    for b in partners:
        if count + MOST_PER_PAIR >= len(rows):
            return -1
        other, before = elements[np.uint64(b)], count
        if _is_remote(own, other, reach, flank):
            continue
        for end in range(2):
            place = own.ends[end]
            to_start, to_end = other.ends[0] - place, other.ends[1] - place
            near = int(dot(to_end, to_end) < dot(to_start, to_start))
            squared_gap = min(dot(to_end, to_end), dot(to_start, to_start))
            if squared_gap >= reach**2:
                continue
            squared_gap = max(squared_gap, (2 * PRECISION) ** 2)
            if squared_gap <= farthest_squared:
                strength = significance(math.log10(math.pi * squared_gap * own.end_density), 2.0)
                count = add_group(rows, count, PROXIMITY, 2, place, strength)
                rows[count - 1].ends = end + 2 * near
            if dot(own.outward[end], other.outward[near]) > (0 if other.curvature else -0.9):
                continue
            strength = _continuation(own, end, other, near, reach, accidents)
            if strength >= least:
                relation = CURVILINEARITY if own.curvature or other.curvature else COLLINEARITY
                count = add_group(rows, count, relation, 2, place, strength)
                rows[count - 1].ends = end + 2 * near
        strength = _parallelism(own, other, flank, accidents)
        if strength >= least:
            count = add_group(rows, count, PARALLELISM, 2, own.middle, strength)
        elif _are_crossing(own, other):
            strength = significance(math.log10(2 / math.pi * own.length * own.length_density), 1.0)
            if strength >= least_crossing:
                step = meeting(own.middle, own.outward[1], other.middle, other.outward[1])
                count = add_group(rows, count, X, 2, own.middle + step * own.outward[1], strength)
        for added in range(before, count):
            members[2 * added], members[2 * added + 1] = a, b
    return count


@inlined
def _is_remote(own: Any, other: Any, reach: int, flank: float) -> bool:
    """A quick test, true of most: no end is near, and they neither cross nor run abreast."""
    to_start, to_end, way = other.ends[0] - own.middle, other.ends[1] - own.middle, other.outward[1]
    are_ends_far = min(dot(to_start, to_start), dot(to_end, to_end)) > (reach + own.length / 2) ** 2
    sine, aside = abs(cross(own.outward[1], way)), abs(cross(way, to_start))
    widest = flank if sine < WIDEST_SINE else sine * own.length / 2
    is_beyond = (
        (dot(way, to_start) > own.length / 2) | (dot(way, to_end) < -own.length / 2) | (aside > widest)
    )
    are_lines, are_arcs = (own.curvature == 0) & (other.curvature == 0), own.curvature * other.curvature != 0
    return bool(are_ends_far & (not are_arcs) & (is_beyond | (not are_lines)))


@inlined
def _angle(sine: float, shorter: Any) -> float:
    return max(math.asin(min(sine, 1.0)), PRECISION / max(shorter.length, PRECISION))


@borrowing
def _continuation(own: Any, end: int, other: Any, near: int, reach: int, accidents: float) -> float:
    """Whether the longer element, carried on past its end `near`, runs into this end."""
    along, aside, heading = locate(other, own.ends[end])
    gap, sine = along - other.length if near else -along, abs(cross(heading, own.outward[end]))
    if not (-OVERLAP <= gap < reach - OVERLAP and abs(aside) < WIDEST_SIDESTEP and sine < WIDEST_SINE):
        return NO
    closeness = max(gap + OVERLAP, 2 * PRECISION) / reach * max(abs(aside), PRECISION) / WIDEST_SIDESTEP
    closeness *= _angle(sine, own) / WIDEST_ANGLE
    trials = 2 * own.end_density * reach * 2 * WIDEST_SIDESTEP * WIDEST_ANGLE / math.pi
    return (
        significance(log_chance_of_product(closeness, 3), trials) if closeness * trials <= accidents else NO
    )


@borrowing
def _parallelism(own: Any, other: Any, reach: float, accidents: float) -> float:
    """Lines side by side, or arcs about one centre."""
    sine = abs(cross(own.outward[1], other.outward[1]))
    if own.curvature or other.curvature:
        sine = _sine_between_arcs(own, other)
    if sine >= WIDEST_SINE:
        return NO
    along, aside, _ = locate(other, own.middle)
    if not (0 <= along <= other.length and abs(aside) < reach):
        return NO
    closeness = max(abs(aside), PRECISION) / reach * _angle(sine, own) / WIDEST_ANGLE
    trials = own.length_density * 2 * reach * WIDEST_ANGLE / (math.pi / 2)
    return (
        significance(log_chance_of_product(closeness, 2), trials) if closeness * trials <= accidents else NO
    )


@borrowing
def _sine_between_arcs(own: Any, other: Any) -> float:
    """Of the widest angle between the headings, at the shorter arc's ends and middle; 1 for a line."""
    offset = own.centre - other.centre
    if not (own.curvature and other.curvature) or length(offset) * abs(other.curvature) > 1:
        return 1.0
    sine = 0.0
    for place in (own.ends[0], own.middle, own.ends[1]):
        arm, other_arm = place - own.centre, place - other.centre
        sine = max(sine, abs(cross(arm, other_arm)) / max(length(arm) * length(other_arm), 1e-9))
    # On most of a circle, three points may all miss the widest angle.
    return max(sine, length(offset) * abs(other.curvature)) if own.length * abs(own.curvature) > 3 else sine


@inlined
def _are_crossing(own: Any, other: Any) -> bool:
    for first, second in ((own, other), (other, own)):
        before = cross(second.outward[1], first.ends[0] - second.middle)
        after = cross(second.outward[1], first.ends[1] - second.middle)
        if (min(before, after) > -OVERSHOOT) | (max(before, after) < OVERSHOOT):
            return False
    return not (own.curvature or other.curvature)
