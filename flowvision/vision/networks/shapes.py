"""Naming a part after the simple shape that fits it best."""

from __future__ import annotations

import cmath
import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.polygons import area_and_centre, convex_hull, perimeter, shared_area
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.networks.outlines import resampled

SHAPES = ("triangle", "rectangle", "quadrilateral", "ellipse", "blob")
# `length` is a rectangle's that has the same moments, and `angle` that of its long axis.
FORM = ("area", "x", "y", "length", "elongation", "angle")
SAMPLES = 96
SQUARE = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
CIRCLE = np.exp(2j * np.pi * np.arange(32) / 32)
# The share of a part's area that a shape may miss. A quadrilateral fits all that the simpler shapes do.
WORST_FIT, QUADRILATERAL_HANDICAP = 0.16, 0.05


@kernel
def form_of(ring: Array) -> tuple[int, float, float, float, float, float, float]:
    """The number of its shape, and its `FORM`."""
    (area, centre), points = area_and_centre(ring), resampled(ring, perimeter(ring) / SAMPLES)
    major, minor, way = _axes(points, centre)
    hull = convex_hull(ring)
    best, least = len(SHAPES) - 1, WORST_FIT
    # No convex shape comes near a part that leaves so much of its hull empty.
    if area > 0.5 * area_and_centre(hull)[0]:
        three, four = _weightiest(points)
        # A square's moments give no direction, and a burr tilts the least box, so both rectangles are tried.
        for shape, fit in (
            (0, convex_hull(_fitted_corners(points, three))),
            (1, _stretched(SQUARE, major, minor, way, centre)),
            (1, _least_box(hull)),
            (2, convex_hull(_fitted_corners(points, four))),
            (3, _stretched(CIRCLE, major, minor, way, centre)),
        ):
            misfit = _misfit(fit, ring, area) + QUADRILATERAL_HANDICAP * (shape == 2)
            if misfit < least:
                best, least = shape, misfit
    angle = (90 - math.degrees(cmath.phase(way))) % 180 - 90
    return best, area, centre.real, centre.imag, math.sqrt(12) * major, major / minor, angle


@kernel
def _axes(ring: Array, centre: complex) -> tuple[float, float, complex]:
    """The spread along the long and the short axis, and the long one's way: sums over a fan of triangles."""
    total, inertia, stretch, start = 0.0, 0.0, 0j, ring[-1] - centre
    for corner in ring:
        end = corner - centre
        area, both = cross(start, end), start + end
        total, inertia = total + area, inertia + area * (dot(start, start) + dot(end, end) + dot(both, both))
        stretch, start = stretch + area * (start * start + end * end + both * both), end
    major, minor = (inertia + length(stretch)) / (24 * total), (inertia - length(stretch)) / (24 * total)
    return math.sqrt(max(1e-6, major)), math.sqrt(max(1e-6, minor)), cmath.rect(1.0, cmath.phase(stretch) / 2)


@kernel
def _stretched(corners: Array, major: float, minor: float, way: complex, centre: complex) -> Array:
    ring = np.empty(len(corners), np.complex128)
    for at in range(len(corners)):
        ring[at] = centre + way * complex(major * corners[at].real, minor * corners[at].imag)
    return ring


@kernel
def _least_box(hull: Array) -> Array:
    least, half, centre, best, start = math.inf, 0j, 0j, 0j, hull[-1]
    for end in hull:
        way = (end - start) * (1 / length(end - start))
        first = last = height = 0.0
        for corner in hull:
            first, last = min(first, dot(way, corner - start)), max(last, dot(way, corner - start))
            height = max(height, cross(way, corner - start))
        if (last - first) * height < least:
            least, half, best = (last - first) * height, complex(last - first, height) * 0.5, way
            centre = start + way * (first + half)
        start = end
    return _stretched(SQUARE, half.real, half.imag, best, centre)


@kernel
def _misfit(fit: Array, ring: Array, area: float) -> float:
    """The share of the ring's area by which a polygon differs from it, once scaled to that area."""
    own, centre = area_and_centre(fit)
    if not own > 0:
        return math.inf
    for at in range(len(fit)):
        fit[at] = centre + math.sqrt(area / own) * (fit[at] - centre)
    return 2 - 2 * shared_area(fit, ring) / area


@kernel
def _weightiest(points: Array) -> tuple[Array, Array]:
    """The three and the four points that are left if those that matter least are dropped in turn."""
    size = len(points)
    kept, areas, four = np.arange(size), np.empty(size), np.empty(4, np.int64)

    def weigh(at: int, left: int) -> None:
        before, here = points[kept[at - 1 if at else left - 1]], points[kept[at]]
        areas[at] = cross(here - before, points[kept[at + 1 if at + 1 < left else 0]] - here)

    for at in range(size):
        weigh(at, size)
    for left in range(size - 1, 2, -1):
        for at in range(4):
            four[at] = kept[at]
        least, dropped = math.inf, 0
        for at in range(left + 1):
            if areas[at] < least:
                least, dropped = areas[at], at
        for place in range(np.uint64(dropped), np.uint64(left)):
            kept[place], areas[place] = kept[place + np.uint64(1)], areas[place + np.uint64(1)]
        for at in (dropped - 1 if dropped else left - 1, dropped if dropped < left else 0):
            weigh(at, left)
    return kept[:3], four


@kernel
def _fitted_corners(points: Array, kept: Array) -> Array:
    """Fit a line to each side between the kept points: blur has rounded the corners."""
    size, count = len(points), len(kept)
    middles, ways = np.empty(count, np.complex128), np.empty(count, np.complex128)
    for side in range(count):
        start, stop = kept[side], kept[side + 1] if side + 1 < count else kept[0] + size
        trim, total, squares = (stop - start) // 6, 0j, 0j
        for at in range(start + trim, stop + 1 - trim):
            offset = points[at if at < size else at - size] - points[start]
            total, squares = total + offset, squares + offset * offset
        mean = total * (1 / (stop + 1 - start - 2 * trim))
        middles[side] = points[start] + mean
        ways[side] = cmath.rect(1.0, cmath.phase(squares - mean * total) / 2)
    corners = np.empty(count, np.complex128)
    for side in range(count):
        sine = cross(ways[side], ways[side - 1])
        if abs(sine) < 0.02:
            for each in range(count):
                corners[each] = points[kept[each]]
            break
        corners[side] = middles[side] + ways[side] * (
            cross(middles[side - 1] - middles[side], ways[side - 1]) / sine
        )
    return corners
