"""Measures of polygons. A ring is its corners x + iy, clockwise on screen; the first may be repeated last."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.solver import cross, dot, length

Sides = tuple[float, float, float, float]  # Left, top, right and bottom.


@borrowing
def area_and_centre(ring: Array) -> tuple[float, complex]:
    doubled, total, start = 0.0, 0j, 0j
    for corner in ring:
        end = corner - ring[0]
        doubled, total, start = doubled + cross(start, end), total + cross(start, end) * (start + end), end
    return doubled / 2, ring[0] + total * (1 / (3 * doubled) if doubled else 0.0)


@borrowing
def perimeter(ring: Array) -> float:
    total, start = 0.0, ring[-1]
    for end in ring:
        total, start = total + length(end - start), end
    return total


@borrowing
def sides_of(ring: Array) -> Sides:
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    for corner in ring:
        left, right = min(left, corner.real), max(right, corner.real)
        top, bottom = min(top, corner.imag), max(bottom, corner.imag)
    return left, top, right, bottom


@inlined
def x_at(start: complex, end: complex, y: float) -> float:
    return start.real + (end.real - start.real) * (y - start.imag) / (end.imag - start.imag)


@borrowing
def contains(ring: Array, place: complex) -> bool:
    is_inside, start = False, ring[-1]
    for end in ring:
        if (start.imag > place.imag) != (end.imag > place.imag):
            is_inside ^= x_at(start, end, place.imag) > place.real
        start = end
    return is_inside


@borrowing
def shared_area(one: Array, other: Array) -> float:
    """A polygon is a signed sum of the strips to the left of its sides, and two strips are easily met."""
    total, start, origin = 0.0, one[-1], one[0].real
    for end in one:
        top, bottom, first = min(start.imag, end.imag), max(start.imag, end.imag), other[-1]
        for last in other:
            high, low = max(top, min(first.imag, last.imag)), min(bottom, max(first.imag, last.imag))
            if high < low:
                upper, lower = x_at(start, end, high), x_at(start, end, low)
                above, below = upper - x_at(first, last, high), lower - x_at(first, last, low)
                if above * below < 0:
                    excess = max(above, below) ** 2 / abs(above - below)
                else:
                    excess = max(above + below, 0.0)
                strip = (low - high) * (upper + lower - 2 * origin - excess) / 2
                total += strip if (end.imag > start.imag) == (last.imag > first.imag) else -strip
            first = last
        start = end
    return total


@inlined
def squared_distance(place: complex, start: complex, end: complex) -> float:
    """From a place to a segment."""
    way, offset = end - start, place - start
    share = min(max(dot(offset, way) * (1 / (dot(way, way) + 1e-30)), 0.0), 1.0)
    x, y = offset.real - share * way.real, offset.imag - share * way.imag
    return x * x + y * y


@borrowing
def _nearest_corner(ring: Array, other: Array, squared: float) -> float:
    """The squared distance from the other's corners to the ring, or `squared` if that is less."""
    left, top, right, bottom = sides_of(other)
    start = ring[-1]
    for end in ring:
        x = max(left - max(start.real, end.real), min(start.real, end.real) - right, 0.0)
        y = max(top - max(start.imag, end.imag), min(start.imag, end.imag) - bottom, 0.0)
        if x * x + y * y < squared:
            for corner in other:
                squared = min(squared, squared_distance(corner, start, end))
        start = end
    return squared


@borrowing
def gap_between(one: Array, other: Array) -> float:
    """Of two rings that lie apart, side by side, or one in the other."""
    near, far = one[0], other[0]
    for corner in one:
        near = corner if dot(corner - far, corner - far) < dot(near - far, near - far) else near
    for corner in other:
        far = corner if dot(corner - near, corner - near) < dot(far - near, far - near) else far
    if contains(one, far) or contains(other, near):
        return 0.0
    return math.sqrt(_nearest_corner(one, other, _nearest_corner(other, one, dot(far - near, far - near))))


@kernel
def convex_hull(ring: Array) -> Array:
    """By wrapping: hulls of outlines have few corners."""
    hull, first = np.empty(len(ring), np.complex128), ring[0]
    for corner in ring:
        first = corner if (corner.real, corner.imag) < (first.real, first.imag) else first
    here = first
    for count in range(len(ring)):
        hull[count], way = here, 0j
        onward = here
        for corner in ring:
            turn = cross(way, corner - here)
            if turn < -1e-9 or (turn <= 1e-9 and dot(way, corner - onward) >= 0):
                onward, way = corner, corner - here
        if onward == first:
            return hull[: count + 1]
        here = onward
    return hull


@kernel
def simplified(ring: Array, tolerance: float) -> Array:
    """Douglas and Peucker's corners, with the first repeated last."""
    size = len(ring)
    kept, ends = np.empty(size + 1, np.complex128), np.empty(size + 1, np.int64)
    kept[0], ends[0], count, waiting, start = ring[0], size, 1, 1, 0
    while waiting:
        end = ends[waiting - 1]
        # Whatever the tolerance, the ring and its halves are split, so that it keeps an area.
        farthest, worst = 0, 0.0 if 4 * (end - start) > size else tolerance**2
        last = ring[end % size]
        for at in range(start + 1, end):
            squared = squared_distance(ring[at], ring[start], last)
            if squared > worst:
                farthest, worst = at, squared
        if farthest:
            ends[waiting], waiting = farthest, waiting + 1
        else:
            kept[count], count, waiting, start = last, count + 1, waiting - 1, end
    return kept[:count]


@kernel
def pixels_inside(ring: Array, mask: Array) -> tuple[int, int, Array]:
    """The left and the top of the ring's box, and in that the pixels of the mask that lie in the ring."""
    left, top, right, bottom = sides_of(ring)
    x0, y0, start = math.ceil(left), math.ceil(top), ring[-1]
    inside = np.zeros((math.ceil(bottom) - y0, math.ceil(right) - x0 + 1), np.bool_)
    for end in ring:
        for y in range(math.ceil(min(start.imag, end.imag)), math.ceil(max(start.imag, end.imag))):
            inside[y - y0, min(max(math.ceil(x_at(start, end, y)) - x0, 0), inside.shape[1] - 1)] ^= True
        start = end
    for y in range(len(inside)):
        is_inside, row, own = False, inside[y], mask[y0 + y, x0:]
        for x in range(len(row)):
            is_inside ^= row[x]
            row[x] = is_inside & own[x]
    return x0, y0, inside
