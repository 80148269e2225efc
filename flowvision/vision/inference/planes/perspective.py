"""Vanishing points and lines from figures of known kind (Deguchi 7).

Vanishing points are homogeneous, (x, y, w) for the pixel (x / w, y / w), so that lines may be parallel in
the image. A line (a, b, c) holds the pixels with a x + b y + c = 0. Both have unit length, and a vanishing
line is positive on the side where its plane is seen. Pixels are taken to be free of lens distortion.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from flowvision.engine.errors import InputError, unknown
from flowvision.engine.values import Array
from flowvision.vision.maths.camera import Camera
from flowvision.vision.maths.gradient_space import NEGLIGIBLE, null_vector, numbers


def unit(vectors: Array) -> Array:
    return np.array(vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)))


def _nonzero(vector: ArrayLike, what: str) -> Array:
    if not (checked := numbers(vector, (3,), what)).any():
        raise InputError(f"{what} cannot be zero")
    return checked


def _homogeneous(pixels: Array) -> Array:
    return np.concatenate([pixels, np.ones((*pixels.shape[:-1], 1))], axis=-1)


def _conditioned(pixels: Array) -> tuple[Array, Array]:
    """Homogeneous points about their centre and of size 1, and the matrix that takes them back."""
    centre = pixels.reshape(-1, 2).mean(axis=0)
    size = abs(pixels - centre).max() or 1.0
    return _homogeneous((pixels - centre) / size), np.array(
        [[size, 0, centre[0]], [0, size, centre[1]], [0, 0, 1]]
    )


def _as_point(point: Array) -> Array:
    return unit(point if tuple(point[::-1]) > (0, 0, 0) else -point)


def _facing(line: Array, pixels: Array) -> Array:
    sides = _homogeneous(pixels.reshape(-1, 2)) @ line
    if sides.min() * sides.max() <= 0:
        raise InputError("no plane shows this: its vanishing line would pass through the figure")
    return unit(line * np.sign(sides[0]))


def vanishing_point(segments: ArrayLike) -> Array:
    """Where two or more segments (x0, y0, x1, y1) that are parallel in space meet. Long ones count more."""
    ends, back = _conditioned(numbers(segments, (-2, 4), "the segments").reshape(-1, 2, 2))
    lines = np.cross(ends[:, 0], ends[:, 1])
    return _as_point(back @ null_vector(lines, "segments on one line have no vanishing point"))


def vanishing_line(points: ArrayLike, inside: ArrayLike) -> Array:
    """The line through two or more vanishing points of a plane. `inside` is any pixel of that plane."""
    checked = unit(np.array([_nonzero(each, "a point") for each in numbers(points, (-2, 3), "the points")]))
    line = null_vector(checked, "a vanishing line needs two different vanishing points")
    return _facing(line, numbers(inside, (2,), "the pixel inside"))


def direction_of_vanishing_point(point: ArrayLike, camera: Camera) -> Array:
    """The unit direction in space, with z >= 0, of the lines that vanish at this point."""
    return _as_point(np.linalg.solve(camera.matrix, _nonzero(point, "a vanishing point")))


def vanishing_point_of_direction(direction: ArrayLike, camera: Camera) -> Array:
    """Where lines with this direction in space vanish."""
    return _as_point(camera.matrix @ _nonzero(direction, "a direction"))


def normal_of_vanishing_line(line: ArrayLike, camera: Camera) -> Array:
    """The unit normal, facing the camera, of the plane with this vanishing line."""
    return -unit(camera.matrix.T @ _nonzero(line, "a vanishing line"))


def vanishing_line_of_normal(normal: ArrayLike, camera: Camera) -> Array:
    """The vanishing line of the planes with this normal."""
    return -unit(np.linalg.solve(camera.matrix.T, _nonzero(normal, "a normal")))


def focal_from_right_angle(first: ArrayLike, second: ArrayLike, centre: ArrayLike) -> float:
    """The focal length at which two vanishing points are at right angles, given the principal point."""
    one, other = _nonzero(first, "a vanishing point"), _nonzero(second, "a vanishing point")
    centre = numbers(centre, (2,), "the principal point")
    product = (one[:2] - one[2] * centre) @ (other[:2] - other[2] * centre)
    if product * one[2] * other[2] >= 0:
        raise InputError("no single focal length puts these vanishing points at right angles")
    return math.sqrt(-product / (one[2] * other[2]))


def spacing_map(points: ArrayLike, positions: ArrayLike | None = None) -> Array:
    """The matrix (3, 2) that takes (position, 1) on a line in space to its homogeneous pixel.

    `points` are three or more pixels of the line, at known `positions`; by default 0, 1, 2 and so on.
    """
    pixels, back = _conditioned(numbers(points, (-3, 2), "the points"))
    along, onto_unit = _positions(positions, len(pixels))
    axis = np.linalg.svd(pixels[:, :2], full_matrices=False)[2][0]
    seen = pixels[:, :2] @ axis
    steps = np.diff(seen[np.argsort(along[:, 0])])
    if steps.min() * steps.max() <= 0:
        raise InputError("the points must be distinct, and in the same order as their positions")
    line_map = null_vector(np.hstack([along, -seen[:, None] * along]), "give three distinct points")
    return np.array(
        back @ np.array([[axis[0], 0], [axis[1], 0], [0, 1]]) @ line_map.reshape(2, 2) @ onto_unit
    )


def _positions(positions: ArrayLike | None, count: int) -> tuple[Array, Array]:
    """Homogeneous positions from -1 to 1, and the matrix that makes them so."""
    given = np.arange(count) if positions is None else numbers(positions, (count,), "the positions")
    if len(set(given)) < count:
        raise InputError("the positions must all differ")
    onto_unit = np.array([[2, -given.min() - given.max()], [0, np.ptp(given)]]) / np.ptp(given)
    return _homogeneous(given[:, None]) @ onto_unit.T, onto_unit


def continue_spacing(points: ArrayLike, wanted: ArrayLike, positions: ArrayLike | None = None) -> Array:
    """The pixels (n, 2) at the `wanted` positions of a row, such as railway ties. See `spacing_map`."""
    mapping = spacing_map(points, positions)
    known = 0.0 if positions is None else np.ravel(positions)[0]
    found = _homogeneous(numbers(wanted, (-1,), "the wanted positions")[:, None]) @ mapping.T
    if (found[:, 2] / (mapping[2] @ [known, 1]) <= NEGLIGIBLE).any():
        raise InputError("a wanted position lies behind the camera")
    return np.array(found[:, :2] / found[:, 2:])


def vanishing_point_from_spacing(points: ArrayLike, positions: ArrayLike | None = None) -> Array:
    """The vanishing point of one line, from three or more of its points (Deguchi 7.35). See `spacing_map`."""
    return _as_point(spacing_map(points, positions)[:, 0])


def vanishing_line_from_spacing(segments: ArrayLike, positions: ArrayLike | None = None) -> Array:
    """The vanishing line of a plane, from three or more parallel lines on it (x0, y0, x1, y1).

    They are equally spaced and in order, unless their `positions` across the plane are given.
    """
    pixels = numbers(segments, (-3, 4), "the segments").reshape(-1, 2, 2)
    ends, back = _conditioned(pixels)
    along, _ = _positions(positions, len(ends))
    # The line at position t is t times the vanishing line plus the line at 0.
    equations = np.concatenate([along[:, None, :1] * ends, ends], axis=2).reshape(-1, 6)
    line = null_vector(equations, "give three distinct lines")[:3]
    return _facing(np.linalg.solve(back.T, line), pixels)


def vanishing_line_from_parallelogram(
    corners: ArrayLike, method: Literal["diagonals", "sides"] = "diagonals"
) -> Array:
    """The vanishing line of a plane, from the four corners of a parallelogram on it, in order around it.

    `sides` extends opposite sides until they meet (Deguchi 7.2). `diagonals` uses that the diagonals halve
    each other (7.4). In homogeneous coordinates the two agree, and both survive parallel sides.
    """
    pixels = numbers(corners, (4, 2), "the corners")
    sides = np.roll(pixels, -1, axis=0) - pixels
    turns = np.linalg.det(np.stack([sides, np.roll(sides, -1, axis=0)], axis=1))
    if turns.min() * turns.max() <= 0:
        raise InputError("the corners of a parallelogram must go round a convex figure, in order")
    if method == "sides":
        points = [vanishing_point(pixels[order].reshape(2, 4)) for order in ([0, 1, 3, 2], [1, 2, 0, 3])]
    elif method == "diagonals":
        crossing = vanishing_point(pixels[[0, 2, 1, 3]].reshape(2, 4))
        centre = crossing[:2] / crossing[2]
        points = [vanishing_point_from_spacing([pixels[i], centre, pixels[i + 2]]) for i in (0, 1)]
    else:
        raise InputError(unknown("method", method, ("diagonals", "sides")))
    return vanishing_line(points, pixels.mean(axis=0))


def vanishing_line_from_areas(centres: ArrayLike, areas: ArrayLike) -> Array:
    """The vanishing line of a plane, from three or more small figures on it that have the same true area.

    The cube root of an image area is proportional to the distance from that line (Deguchi 7.3).
    """
    pixels = numbers(centres, (-3, 2), "the centres")
    areas = numbers(areas, (len(pixels),), "the areas")
    if areas.min() <= 0:
        raise InputError("areas must be positive")
    places, back = _conditioned(pixels)
    line, _, rank, _ = np.linalg.lstsq(places / np.cbrt(areas)[:, None], np.ones(len(areas)), NEGLIGIBLE)
    if rank < 3:
        raise InputError("figures on one line do not fix a plane")
    return _facing(np.linalg.solve(back.T, line), pixels)


def cross_ratio_of_angles(centre: ArrayLike, points: ArrayLike) -> float:
    """sin AOC sin BOD / (sin BOC sin AOD), for the rays from O through four points A, B, C, D of a plane.

    No perspective changes it, and it is the cross ratio of the points where any line cuts the rays.
    """
    rays = numbers(points, (4, 2), "the points") - numbers(centre, (2,), "the centre")
    if not rays.any(axis=1).all():
        raise InputError("a point at the centre makes no ray")
    ac, bd, bc, ad = np.linalg.det(unit(rays)[[[0, 2], [1, 3], [1, 2], [0, 3]]])
    if min(abs(bc), abs(ad)) < NEGLIGIBLE:
        raise InputError("the cross ratio is infinite, because two of the rays lie on one line")
    return float(ac * bd / (bc * ad))
