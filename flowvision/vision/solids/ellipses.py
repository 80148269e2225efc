"""Ellipses that pairs of arcs suggest and further segments bear out."""

from __future__ import annotations

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.segments import Segments
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.solver import add_equation, cross, dot, length, solve_damped
from flowvision.vision.maths.spatial import BoxIndex, count_touching_before, index_boxes

POINTS = 5
SHORTEST_PIECE, SHORTEST_SEED, LEAST_SWEEP = 5.0, 11.0, 0.2
FARTHEST = 300  # Pixels from a seed to the other pieces.
MOST_PARTNERS = 16
LEAST_SHARE = 0.36  # Of the perimeter.
SMALLEST = 5.0  # Pixels, for the longer radius.
# The centre, the two radii as vectors, and the length and share of the perimeter that segments cover.
ELLIPSE = np.dtype(
    [("centre", "c16"), ("major", "c16"), ("minor", "c16"), ("covered", "f8"), ("share", "f8")]
)


class _Pieces(NamedTuple):
    """The longest first. A positive sweep turns from x towards y."""

    points: Array
    lengths: Array
    sweeps: Array


def ellipses_of(segments: Segments) -> Array:
    pieces = segments.where(segments["length"] >= SHORTEST_PIECE)
    if not len(pieces):
        return np.empty(0, ELLIPSE)
    pieces = pieces.take(np.argsort(-pieces["length"], kind="stable"))
    points, lengths = pieces.along(np.linspace(0.03, 0.97, POINTS)), pieces["length"].copy()
    return _ellipses(_Pieces(points, lengths, -pieces["curvature"] * lengths), index_boxes(pieces, 48))


@kernel
def _ellipses(pieces: _Pieces, boxes: BoxIndex) -> Array:
    points, lengths, sweeps = pieces
    size, count = len(lengths), 0
    found, trial, equations = np.zeros(size + 1, ELLIPSE), np.zeros(1, ELLIPSE), np.empty((5, 6))
    near, members = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)
    used_by = np.full(size, -1)
    for seed in range(size):
        if lengths[seed] < SHORTEST_SEED or abs(sweeps[seed]) < LEAST_SWEEP or used_by[seed] >= 0:
            continue
        middle, reach = points[seed, POINTS // 2], min(int(2.5 * lengths[seed] + 10), FARTHEST)
        x, y, nearby = int(middle.real), int(middle.imag), 0
        for other in near[
            : count_touching_before(boxes, (x - reach, y - reach, x + reach, y + reach), size, near)
        ]:
            near[nearby] = other
            nearby += other == seed or (_faces(pieces, seed, other) and _faces(pieces, other, seed))
        best, tried = found[count : count + 1], 0
        _sort(near[:nearby])
        for partner in near[:nearby]:
            if tried == MOST_PARTNERS or (best[0].covered and _lies_on(best[0], points[partner], 1.0)):
                continue
            members[0], members[1], tried = seed, partner, tried + 1
            fits = _grow(pieces, near[:nearby], members, equations, trial[0])
            if fits and trial[0].covered * trial[0].share > best[0].covered * best[0].share:
                best[0] = trial[0]
        if best[0].share >= LEAST_SHARE:
            for other in near[:nearby]:
                if _lies_on(best[0], points[other], 1.0):
                    used_by[other] = count
            count += 1
        else:
            best[0].covered = best[0].share = 0.0
    return found[:count]


@inlined
def _sort(numbers: Array) -> None:
    for end in range(1, len(numbers)):
        number, slot = numbers[end], end
        while slot and numbers[slot - 1] > number:
            numbers[slot], slot = numbers[slot - 1], slot - 1
        numbers[slot] = number


@inlined
def _faces(pieces: _Pieces, one: int, other: int) -> bool:
    """Whether the other piece lies within the tangents at both ends of this one, as on a convex curve."""
    own, target, sweep = pieces.points[one], pieces.points[other, POINTS // 2], pieces.sweeps[one]
    if not sweep:
        return pieces.lengths[one] < 1.5 * pieces.lengths[other]  # type: ignore[no-any-return]
    first, last = own[1] - own[0], own[POINTS - 1] - own[POINTS - 2]
    is_inside = (
        sweep * cross(first, target - own[0]) > 0 and sweep * cross(last, target - own[POINTS - 1]) > 0
    )
    return bool(
        is_inside and (abs(sweep) > 4 or sweep * cross(own[POINTS - 1] - own[0], target - own[0]) > 0)
    )


@borrowing
def _grow(pieces: _Pieces, near: Array, members: Array, equations: Array, ellipse: Any) -> bool:
    """Fit the first two members, then whatever lies on that, ever more strictly."""
    count = 2
    for slack in (2.2, 1.4, 1.0):
        if not _fit(pieces, members[:count], equations, ellipse):
            return False
        if not _lies_on(ellipse, pieces.points[members[0]], slack):
            return False
        count, ellipse.covered = 1, pieces.lengths[members[0]]
        for other in near:
            if other != members[0] and _lies_on(ellipse, pieces.points[other], slack):
                members[count], count = other, count + 1
                ellipse.covered += pieces.lengths[other]
        major, minor = length(ellipse.major), length(ellipse.minor)
        ellipse.share = ellipse.covered / (4 * major + 2.3 * minor * math.sqrt(minor / major))
        if ellipse.share < LEAST_SHARE * 0.6:
            return False
    return True


@inlined
def _lies_on(ellipse: Any, points: Array, slack: float) -> bool:
    major, minor = dot(ellipse.major, ellipse.major), dot(ellipse.minor, ellipse.minor)
    limit = slack**2 * (0.45 + 0.00025 * major)
    for point in points:
        x, y = (
            dot(ellipse.major, point - ellipse.centre) / major,
            dot(ellipse.minor, point - ellipse.centre) / minor,
        )
        if (x * x + y * y - 1) ** 2 > 4 * limit * (x * x / major + y * y / minor):
            return False
    return True


@borrowing
def _fit(pieces: _Pieces, members: Array, equations: Array, ellipse: Any) -> bool:
    """The conic (1 + a) x² + b xy + (1 - a) y² + c x + d y + e = 0. False unless it is an ellipse."""
    origin, scale = pieces.points[members[0], POINTS // 2], pieces.lengths[members[0]]
    for row in range(5):
        for entry in range(6):
            equations[row, entry] = 0.0
    for member in members:
        for point in pieces.points[member]:
            x, y = (point - origin).real / scale, (point - origin).imag / scale
            add_equation(equations, (x * x - y * y, x * y, x, y, 1.0, -x * x - y * y), pieces.lengths[member])
    solve_damped(equations, 1e-12)
    a, b, c, d, e = equations[0, 5], equations[1, 5], equations[2, 5], equations[3, 5], equations[4, 5]
    oval = length(complex(a, b / 2))
    if not oval < 0.96:
        return False
    centre = complex(b * d - 2 * (1 - a) * c, b * c - 2 * (1 + a) * d) / (4 * (1 - oval**2))
    level = -e - dot(complex(c, d), centre) / 2
    way = 1j * cmath.rect(1.0, math.atan2(b / 2, a) / 2)
    major, minor = math.sqrt(level / (1 - oval)) * scale, math.sqrt(level / (1 + oval)) * scale
    ellipse.centre, ellipse.major, ellipse.minor = origin + centre * scale, major * way, 1j * minor * way
    return bool(major >= SMALLEST)
