"""Coordinates that a class of transforms leaves unchanged (Deguchi 8.2 and 8.4).

A point is a complex number x + iy. A basis of points spans a frame, which is a map from coordinates to the
plane. A point's coordinates in that frame stay the same when it is transformed together with the basis.
"""

from typing import NamedTuple

from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import cross, dot


class PlaneMap(NamedTuple):
    """A homography. It takes x + iy to `(x * along_x + y * along_y + shift) / w`, where
    `w = dot(tilt, x + iy) + depth` is positive on the near side of the horizon."""

    along_x: complex
    along_y: complex
    shift: complex
    tilt: complex
    depth: float


@kernel
def cross_ratio(a: complex, b: complex, c: complex, d: complex) -> float:
    """(AC * BD) / (BC * AD) of four points on a line, with signed lengths. No perspective changes it."""
    above, below = (c - a) * (d - b), (c - b) * (d - a)
    return dot(above, below) / dot(below, below)


@inlined
def affine_frame(origin: complex, unit_x: complex, unit_y: complex) -> PlaneMap:
    """The frame in which the three points are (0, 0), (1, 0) and (0, 1)."""
    return PlaneMap(unit_x - origin, unit_y - origin, origin, 0j, 1.0)


@inlined
def similarity_frame(origin: complex, unit_x: complex) -> PlaneMap:
    """The frame with square axes in which the two points are (0, 0) and (1, 0)."""
    return affine_frame(origin, unit_x, origin + 1j * (unit_x - origin))


@inlined
def projective_frame(origin: complex, unit_x: complex, unit_y: complex, unit: complex) -> PlaneMap:
    """The frame in which the four points are (0, 0), (1, 0), (0, 1) and (1, 1).

    Opposite sides of their quadrilateral meet in the axes' points at infinity, Ix and Iy. A point's x is
    the cross ratio of Ix, `origin`, `unit_x` and the place where the line from Iy through the point cuts
    the x axis; and so for y (Deguchi 8.4.1). As a matrix, this also serves where sides are parallel.
    """
    to_x, to_y, gap = unit_x - unit, unit_y - unit, origin - unit_x + unit - unit_y
    tilt = complex(cross(gap, to_y), cross(to_x, gap)) * (1 / cross(to_x, to_y))
    return PlaneMap(
        unit_x - origin + tilt.real * unit_x, unit_y - origin + tilt.imag * unit_y, origin, tilt, 1.0
    )


@inlined
def depth_at(mapping: PlaneMap, point: complex) -> float:
    return dot(mapping.tilt, point) + mapping.depth


@inlined
def _times(mapping: PlaneMap, point: complex, depth: float) -> tuple[complex, float]:
    """The matrix times homogeneous coordinates."""
    above = point.real * mapping.along_x + point.imag * mapping.along_y + depth * mapping.shift
    return above, dot(mapping.tilt, point) + depth * mapping.depth


@inlined
def map_point(mapping: PlaneMap, point: complex) -> complex:
    above, depth = _times(mapping, point, 1.0)
    return above * (1 / depth)


@kernel
def compose(outer: PlaneMap, inner: PlaneMap) -> PlaneMap:
    along_x, tilt_x = _times(outer, inner.along_x, inner.tilt.real)
    along_y, tilt_y = _times(outer, inner.along_y, inner.tilt.imag)
    shift, depth = _times(outer, inner.shift, inner.depth)
    return PlaneMap(along_x, along_y, shift, complex(tilt_x, tilt_y), depth)


@kernel
def invert(mapping: PlaneMap) -> PlaneMap:
    """Of a frame, the map from points to their invariant coordinates."""
    along_x, along_y, shift, tilt, depth = mapping
    # The rows of the inverse are the cross products of the columns.
    first = -1j * (depth * along_y - tilt.imag * shift)
    second = -1j * (tilt.real * shift - depth * along_x)
    third = -1j * (tilt.imag * along_x - tilt.real * along_y)
    area = cross(along_x, along_y)
    factor = 1 / (dot(third, shift) + area * depth)
    return PlaneMap(
        complex(first.real, second.real) * factor,
        complex(first.imag, second.imag) * factor,
        complex(cross(along_y, shift), cross(shift, along_x)) * factor,
        third * factor,
        area * factor,
    )


@kernel
def local_stretch(mapping: PlaneMap, point: complex) -> tuple[complex, complex]:
    """`turn` and `skew`, such that a small step s at `point` becomes `turn * s + skew * conj(s)`.

    Lengths grow by between `abs(turn) - abs(skew)` and `abs(turn) + abs(skew)`.
    """
    image, half = map_point(mapping, point), 0.5 / depth_at(mapping, point)
    along_x, along_y = (
        mapping.along_x - mapping.tilt.real * image,
        mapping.along_y - mapping.tilt.imag * image,
    )
    return (along_x - 1j * along_y) * half, (along_x + 1j * along_y) * half
