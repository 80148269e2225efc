"""Corners: the places where a linked edge turns sharply between two steady arms."""

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.edges import position, squared_contrast
from flowvision.vision.curves.tracing import AHEAD, BEHIND, NONE
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import cross, dot, length

# `facing` leads from the tip in between the arms, which are `opening` radians apart. `inside` is 1 if it is
# brighter between them, else -1. `point` is the edge point at the tip.
CORNER = np.dtype(
    [
        ("place", "c16"),
        ("facing", "c8"),
        ("opening", "f4"),
        ("strength", "f4"),
        ("inside", "i4"),
        ("point", "i4"),
    ]
)
# An arm runs between these numbers of links from the tip, which blur has rounded.
ARM_START, ARM_END, SHORTEST_ARM = 2, 6, 4
LEAST_BEND = math.cos(math.radians(24))
WIDEST_OPENING = math.radians(148)
CORNER_REACH = ARM_END + 3


@inlined
def _follow(links: Array, point: Any, way: int, steps: int) -> tuple[int, int]:
    """The point so many links on, or the last before that; and the links taken."""
    for taken in range(steps):
        if links[point, way] == NONE:
            return point, taken
        point = np.int64(links[point, way])
    return point, steps


@kernel
def _straightness(points: Array, links: Array) -> Array:
    """The cosine of the turn across each point, over two links on either side."""
    cosines = np.ones(len(points) + 1, np.float32)  # The last serves the index NONE.
    for index in range(len(points)):
        ahead, behind = links[index, AHEAD], links[index, BEHIND]
        if ahead == NONE or behind == NONE:
            continue
        ahead, behind = links[np.uint32(ahead), AHEAD], links[np.uint32(behind), BEHIND]
        if ahead == NONE or behind == NONE:
            continue
        one, other = points[np.uint32(ahead)], points[np.uint32(behind)]
        agreement = one.gx * other.gx + one.gy * other.gy
        cosines[index] = agreement / np.sqrt(squared_contrast(one) * squared_contrast(other))
    return cosines


@kernel
def find_corners(points: Array, links: Array) -> Array:
    """`CORNER`s in raster order. Each depends only on the edge points within `CORNER_REACH`."""
    cosines, corners, count = _straightness(points, links), np.empty(len(points) // 2 + 1, CORNER), 0
    for tip in range(len(points)):
        if not cosines[tip] < LEAST_BEND:
            continue
        next_point, last_point = links[tip, AHEAD], links[tip, BEHIND]
        after, before = links[next_point, AHEAD], links[last_point, BEHIND]
        if cosines[tip] > min(cosines[next_point], cosines[after]):
            continue
        if cosines[tip] >= min(cosines[last_point], cosines[before]):
            continue
        end, ahead = _follow(links, np.int64(after), AHEAD, ARM_END - ARM_START)
        start, behind = _follow(links, np.int64(before), BEHIND, ARM_END - ARM_START)
        if min(ahead, behind) < SHORTEST_ARM - ARM_START:
            continue
        onwards, backwards = (
            position(points[end]) - position(points[after]),
            position(points[start]) - position(points[before]),
        )
        onwards, backwards = onwards * (1 / length(onwards)), backwards * (1 / length(backwards))
        opening = math.atan2(abs(cross(onwards, backwards)), dot(onwards, backwards))
        if not opening < WIDEST_OPENING:
            continue
        corner, facing = corners[count], onwards + backwards
        corner.facing, corner.opening, corner.point = facing * (1 / length(facing)), opening, tip
        corner.inside = 1 if dot(facing, complex(points[tip].gx, points[tip].gy)) > 0 else -1
        corner.place = position(points[tip])
        weakest, steadiness = np.inf, 1.0
        for member, arm in (
            (np.int64(after), onwards),
            (end, onwards),
            (np.int64(before), backwards),
            (start, backwards),
        ):
            power = squared_contrast(points[member])
            weakest = min(weakest, power)
            steadiness *= 1 - dot(arm, complex(points[member].gx, points[member].gy)) ** 2 / power
        corner.strength = math.sqrt(weakest) * steadiness**2 * (ahead + behind) / (2 * (ARM_END - ARM_START))
        count += 1
    return corners[:count]
