"""From a chain to its stretches, and from a stretch to the row that users see."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from flowvision.engine.tables import ANCHOR, BOUNDS
from flowvision.engine.values import Array
from flowvision.vision.curves.edges import position, squared_contrast
from flowvision.vision.curves.stretches import (
    FEWEST_POINTS,
    PRECISION,
    SPACING,
    Room,
    Scale,
    best_line,
    cut_path,
)
from flowvision.vision.maths.jit import borrowing
from flowvision.vision.maths.significance import significance
from flowvision.vision.maths.solver import cross, dot, length

MEASURES = (
    "x0",
    "y0",
    "x1",
    "y1",
    "significance",
    "length",
    "contrast",
    "curvature",
    "cx",
    "cy",
    "deviation",
)
SEGMENT = np.dtype([*ANCHOR, *BOUNDS, *((name, "f8") for name in MEASURES), ("level", "i8")])


@borrowing
def cut_chain(chain: Any, points: Array, room: Room, arcs: bool) -> int:
    """Lay a chain out in `room`, and count the stretches that describe it best."""
    own, path = points[chain.start : chain.start + chain.count], room.path
    size, cut, found = len(own) + chain.closed, _farthest(own) if chain.closed else 0, 0
    if size < FEWEST_POINTS:
        return 0
    for _ in range(2):
        for step in range(size):
            point = own[cut + step - len(own) * (cut + step >= len(own))]
            path[step], room.contrasts[step] = position(point), math.sqrt(squared_contrast(point))
        found = cut_path(room, 0, size - 1, Scale(arcs, SPACING, math.inf))
        # A closed chain that was not cut at a corner is cut once more, from a true break.
        leaving, arriving = path[3] - path[0], path[size - 1] - path[size - 4]
        if (
            not chain.closed
            or found == 1
            or dot(leaving, arriving) < 0.85 * length(leaving) * length(arriving)
        ):
            break
        cut = (cut + room.chosen[0].last) % len(own)
    return found


@borrowing
def _farthest(points: Array) -> int:
    """The point farthest from the first, which is a corner if the chain has any."""
    best, farthest = 0, 0.0
    for index in range(len(points)):
        offset = position(points[index]) - position(points[0])
        if dot(offset, offset) > farthest:
            best, farthest = index, dot(offset, offset)
    return best


@borrowing
def keep_significant(stretches: Array, points: float, least: float) -> int:
    """Move to the front, and count, those that a wandering path of so many points would rarely hold.

    Their significance is left in `best`.
    """
    # Lowe 4.3 tries stretches at every scale that overlap by half: about two per point.
    kept, without_evidence = 0, significance(0.0, 2.0 * points)
    for stretch in stretches:
        stretch.best = stretch.evidence + without_evidence
        if stretch.best >= least and stretch.last + 1 - stretch.first >= FEWEST_POINTS:
            stretches[kept] = stretch
            kept += 1
    return kept


@borrowing
def describe(stretch: Any, path: Array, free: tuple[int, int], contrasts: Array, row: Any) -> None:
    """A line also takes the points that lie on it, within `free`, where a corner rounds off."""
    points = path[stretch.first : stretch.last + 1]
    start, end = points[0], points[-1]
    if stretch.radius:
        centre, radius = stretch.centre, stretch.radius
        start = centre + (start - centre) * (radius / length(start - centre))
        end = centre + (end - centre) * (radius / length(end - centre))
        row.cx, row.cy = centre.real, centre.imag
        row.length, row.curvature = abs(stretch.sweep) * radius, -math.copysign(1 / radius, stretch.sweep)
    else:
        # The end points often round a corner, so they are left out of the fit.
        mean, direction = best_line(points[1:-1])
        first, last = stretch.first, stretch.last
        while first > free[0] and abs(cross(direction, path[first - 1] - mean)) < 2 * PRECISION:
            first -= 1
        while last < free[1] and abs(cross(direction, path[last + 1] - mean)) < 2 * PRECISION:
            last += 1
        start = mean + direction * dot(path[first] - mean, direction)
        end = mean + direction * dot(path[last] - mean, direction)
        row.length, row.curvature, row.cx, row.cy = length(end - start), 0.0, np.nan, np.nan
    row.x0, row.y0, row.x1, row.y1 = start.real, start.imag, end.real, end.imag
    left, right = min(row.x0, row.x1), max(row.x0, row.x1)
    top, bottom = min(row.y0, row.y1), max(row.y0, row.y1)
    contrast = 0.0
    for index in range(np.uint64(stretch.first), np.uint64(stretch.last + 1)):
        x, y = path[index].real, path[index].imag
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
        contrast += contrasts[index]
    row.significance, row.contrast, row.deviation = stretch.best, contrast / len(points), stretch.deviation
    row.left, row.top = math.floor(left), math.floor(top)
    row.right, row.bottom = math.ceil(right) + 1, math.ceil(bottom) + 1


@borrowing
def describe_all(stretches: Array, chain: Any, room: Room, level: int, rows: Array) -> int:
    """Consecutive stretches of a chain as rows."""
    for index in range(len(stretches)):
        stretch, row = stretches[index], rows[index]
        first = stretches[index - 1].last if index else 0
        last = stretches[index + 1].first if index + 1 < len(stretches) else chain.count + chain.closed - 1
        row.ax, row.ay, row.level = chain.ax, chain.ay, level
        describe(stretch, room.path, (first, last), room.contrasts, row)
    return len(stretches)
