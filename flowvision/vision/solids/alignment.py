"""The poses under which a model's basis looks like one of the scene's."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined
from flowvision.vision.maths.solver import dot, length
from flowvision.vision.maths.viewpoint import Vector, inner, outer, plus, scaled, set_column, unit, vector

Frame = tuple[Vector, Vector, Vector]


class Sighting(NamedTuple):
    """A basis as a camera would see it that turned to its origin and put its first edge along x.

    `axes` are that camera's. `first` is the x of the first edge's end, and `second` and `third` are places.
    """

    axes: Frame
    first: float
    second: complex
    third: complex


@inlined
def _turned_place(axes: Frame, place: complex) -> complex:
    ray = place.real, place.imag, 1.0
    return complex(inner(ray, axes[0]), inner(ray, axes[1])) * (1 / inner(ray, axes[2]))


@borrowing
def sighting_of(places: Array) -> Sighting:
    forward = unit((places[0].real, places[0].imag, 1.0))
    down = unit(outer(forward, (places[1].real, places[1].imag, 1.0)))
    axes = outer(down, forward), down, forward
    return Sighting(
        axes,
        _turned_place(axes, places[1]).real,
        _turned_place(axes, places[2]),
        _turned_place(axes, places[3]),
    )


@inlined
def _root(value: complex) -> complex:
    size = length(value)
    return complex(
        math.sqrt(max(size + value.real, 0.0) / 2),
        math.copysign(math.sqrt(max(size - value.real, 0.0) / 2), value.imag),
    )


@inlined
def wedge_step(sighting: Sighting, sizes: Vector, rises: complex) -> tuple[float, complex, complex]:
    """The images of a wedge's two axes, and how each rises from the image, all over its distance.

    Three points fix these but for the sign of the rises, if perspective is weak. Earlier `rises` correct for
    the perspective, and choose the sign.
    """
    first = sighting.first * (1 / sizes[0] + rises.real)
    second = (sighting.second * (1 + sizes[1] * rises.real + sizes[2] * rises.imag) - sizes[1] * first) * (
        1 / sizes[2]
    )
    found = _root(complex(dot(second, second) - first * first, -2 * first * second.real))
    return first, second, found if dot(found, rises) >= 0 else -found


@inlined
def wedge_frame(first: float, second: complex, rises: complex) -> tuple[Frame, float]:
    distance = 1 / math.sqrt(first * first + rises.real**2)
    along, across = (
        scaled((first, 0.0, rises.real), distance),
        scaled((second.real, second.imag, rises.imag), distance),
    )
    return (along, across, outer(along, across)), distance


@borrowing
def square_frame(sighting: Sighting, is_fork: bool, sign: float) -> tuple[Frame, Vector]:
    """The directions in space of a stem and two arms at right angles, in exact perspective (Lowe 5.1).

    Also their lengths over the distance of the origin, the first 0 if no such corner looks like this.
    """
    origin, stop = (0.0, 0.0, 1.0), (sighting.first, 0.0, 1.0)
    foot = origin if is_fork else stop
    ends = (sighting.second.real, sighting.second.imag, 1.0), (sighting.third.real, sighting.third.imag, 1.0)
    # An arm lies in the plane through the eye and its image, and is square to the stem, (1, 0, rise).
    one, other = outer(origin, ends[0]), outer(foot, ends[1])
    a, b, c = inner(one, other), -one[0] * other[2], one[1] * other[1]
    discriminant = b * b - 4 * a * c
    stem = unit((1.0, 0.0, (-b + sign * math.sqrt(max(discriminant, 0.0))) / (2 * a)))
    stem_length = _length_along(origin, stem, stop)
    second, third = unit(outer(stem, one)), unit(outer(stem, other))
    second_length = _length_along(origin, second, ends[0])
    third_length = _length_along(origin if is_fork else plus(origin, stem, stem_length), third, ends[1])
    second, third = (
        scaled(second, math.copysign(1.0, second_length)),
        scaled(third, math.copysign(1.0, third_length)),
    )
    is_possible = discriminant >= 0 and stem_length > 0 and abs(stem[0]) > 0.15
    return (stem, second, third), (stem_length if is_possible else 0.0, abs(second_length), abs(third_length))


@inlined
def _length_along(start: Vector, way: Vector, ray: Vector) -> float:
    """How far a line runs from `start` until it meets a ray in its plane."""
    normal = outer(way, ray)
    return inner(outer(ray, start), normal) / inner(normal, normal)


@inlined
def eye_for(basis: Any, frame: Frame, distance: float) -> Vector:
    eye = vector(basis.origin)
    for axis in range(3):
        eye = plus(eye, vector(basis.frame[axis]), -distance * frame[axis][2])
    return eye


@inlined
def _combined(frame: Frame, shares: Vector) -> Vector:
    return plus(plus(scaled(frame[0], shares[0]), frame[1], shares[1]), frame[2], shares[2])


@inlined
def set_pose(pose: Array, sighting: Sighting, basis: Any, frame: Frame, distance: float) -> None:
    shift = scaled(sighting.axes[2], distance)
    for axis in range(3):
        shares = basis.frame[0, axis], basis.frame[1, axis], basis.frame[2, axis]
        image = _combined(sighting.axes, _combined(frame, shares))
        set_column(pose, axis, image)
        shift = plus(shift, image, -basis.origin[axis])
    set_column(pose, 3, shift)
