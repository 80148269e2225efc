"""Groups of two or three strokes that may be views of a model's bases, each with its worth as evidence."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from flowvision.engine.tables import Table
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.maths.spatial import BoxIndex, count_touching_before, index_boxes
from flowvision.vision.solids.bases import BARREL, ELBOW, FORK, WEDGE
from flowvision.vision.solids.strokes import CORNERS_PER_END, NONE, corners_of

# The points are the origin, the end of the first edge, and a point on each further one. A barrel has the
# middles of its two ends, and a corner of the first.
TRIAD = np.dtype([("kind", "i8"), ("points", "c16", 4), ("worth", "f8"), ("strokes", "i8", 3)])
APART = 0.12  # The sine between arms that are not taken for parallel.
BARRELS_PER_STROKE = 3
WIDEST_BARREL = 400


def triads_of(strokes: Array) -> Array:
    if not len(strokes):
        return np.empty(0, TRIAD)
    corners = corners_of(strokes)
    stops = np.empty((len(corners), 2), [("place", "c16"), ("doubt", "f8")])
    _find_stops(strokes, corners, stops)
    rows = np.empty(len(corners) * (CORNERS_PER_END * (4 + CORNERS_PER_END) + BARRELS_PER_STROKE) + 1, TRIAD)
    count = _form(strokes, corners, stops, rows)
    near = np.empty(len(strokes) + 1, np.int64)
    return rows[: count + _form_barrels(strokes, index_boxes(Table(strokes), 48), near, rows[count:])]


@borrowing
def _find_stops(strokes: Array, corners: Array, stops: Array) -> None:
    """Where each stroke's edge may end: where it is seen to, and at its best corner beyond that."""
    for tip in range(len(corners)):
        stroke, seen, beyond = strokes[tip // 2], stops[tip, 0], stops[tip, 1]
        seen.place = stroke.ends[tip % 2] + stroke.way * (2 * (tip % 2) - 1)
        seen.doubt, beyond.doubt = 0.7, np.inf
        for corner in corners[tip]:
            if corner.other == NONE:
                break
            doubt = corner.doubt / 2 + 0.3 * max(stroke.worth - strokes[corner.other // 2].worth, 0.0)
            stop = seen if length(corner.place - stroke.ends[tip % 2]) < 4 + 0.02 * stroke.length else beyond
            if doubt < stop.doubt:
                stop.place, stop.doubt = corner.place, doubt


@inlined
def _add(
    row: Any,
    kind: int,
    strokes: tuple[int, int, int],
    points: tuple[complex, complex, complex, complex],
    worth: float,
) -> int:
    row.kind, row.worth = kind, worth
    for index in range(4):
        row.points[index] = points[index]
    for index in range(3):
        row.strokes[index] = strokes[index]
    return int(worth > -np.inf and length(points[1] - points[0]) > 6)


@borrowing
def _form(strokes: Array, corners: Array, stops: Array, rows: Array) -> int:
    count = 0
    for tip in range(len(corners)):
        stem, far = strokes[tip // 2], tip ^ 1
        for rank in range(CORNERS_PER_END):
            corner = corners[tip, rank]
            if corner.other == NONE:
                break
            stem_number, arm_number = tip // 2, corner.other // 2
            arm, origin = strokes[arm_number], corner.place
            arm_end, worth = arm.ends[1 - corner.other % 2], stem.worth + arm.worth - corner.doubt
            sine = cross(stem.way, arm.way) * (1 - 2 * ((tip ^ corner.other) & 1))
            for one in stops[far, : 2 * (sine > 0)]:
                for other in stops[corner.other ^ 1]:
                    points, doubt = (origin, one.place, other.place, other.place), one.doubt + other.doubt
                    count += _add(
                        rows[count],
                        WEDGE,
                        (stem_number, arm_number, NONE),
                        points,
                        worth - doubt + math.log(sine) / 2,
                    )
            for partner in corners[far, : CORNERS_PER_END * (tip < far)]:
                if partner.other != NONE and abs(cross(arm.way, strokes[partner.other // 2].way)) > APART:
                    second, members = (
                        strokes[partner.other // 2],
                        (stem_number, arm_number, partner.other // 2),
                    )
                    points = origin, partner.place, arm_end, second.ends[1 - partner.other % 2]
                    count += _add(rows[count], ELBOW, members, points, worth + second.worth - partner.doubt)
            for partner in corners[tip, rank + 1 :]:
                if partner.other != NONE and length(partner.place - origin) < 3 + 0.02 * stem.length:
                    second, members = (
                        strokes[partner.other // 2],
                        (stem_number, arm_number, partner.other // 2),
                    )
                    if abs(cross(arm.way, second.way)) > APART:
                        stop = stops[far, int(stops[far, 1].doubt < stops[far, 0].doubt)]
                        second_end = second.ends[1 - partner.other % 2] + origin - partner.place
                        points, doubt = (origin, stop.place, arm_end, second_end), partner.doubt + stop.doubt
                        count += _add(rows[count], FORK, members, points, worth + second.worth - doubt)
    return count


@borrowing
def _form_barrels(strokes: Array, boxes: BoxIndex, near: Array, rows: Array) -> int:
    """The two sides of a cylinder are nearly parallel, and end opposite each other."""
    count = 0
    for number in range(len(strokes)):
        one, first = strokes[number], count
        if one.covered < 9:
            continue
        reach = min(7 * one.length, WIDEST_BARREL)
        x, y = int(reach * abs(one.way.imag)), int(reach * abs(one.way.real))
        box = one.left - x, one.top - y, one.right + x, one.bottom + y
        for partner in near[: count_touching_before(boxes, box, len(strokes), near)]:
            other = strokes[partner]
            if abs(cross(one.way, other.way)) > 0.2 or not other.length < one.length < 3 * other.length:
                continue
            flip = int(dot(one.way, other.way) < 0)
            way = one.way + other.way * (1 - 2 * flip)
            way *= 1 / length(way)
            start, end = ((one.ends[0] - other.ends[flip]) / way, (one.ends[1] - other.ends[1 - flip]) / way)
            width = abs(start.imag + end.imag) / 2
            if not (
                max(8, 0.06 * one.length) < width < reach
                and min(abs(start.real), abs(end.real)) < 3 + 0.08 * width
            ):
                continue
            doubt = math.log((1 + abs(start.real) / 3) * (1 + abs(end.real) / 3)) / 2 + 3 * abs(
                cross(one.way, other.way)
            )
            worth, slot = one.worth + other.worth - doubt, count
            if count - first == BARRELS_PER_STROKE:
                slot = first
                for rival in range(first, count):
                    slot = rival if rows[rival].worth < rows[slot].worth else slot
                if rows[slot].worth >= worth:
                    continue
            corner = one.ends[int(abs(end.real) < abs(start.real))]
            ends = one.ends[0] - 0.5j * way * start.imag, one.ends[1] - 0.5j * way * end.imag
            origin, stop = ends if corner == one.ends[0] else (ends[1], ends[0])
            _add(rows[slot], BARREL, (number, partner, NONE), (origin, stop, corner, corner), worth)
            count += slot == count
    return count
