"""Ellipses along the runs of segments that keep turning one way."""

from __future__ import annotations

import cmath
import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.segments import Segments
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.solver import add_equation, cross, dot, length, solve_damped

POINTS = 7
LONGEST_RUN = 14
LEAST_TURN = math.radians(115)
SMALLEST = 5.0  # Pixels, for the longer radius.
# The centre, the two radii as vectors, and the length of the segments that lie on it.
ELLIPSE = np.dtype([("centre", "c16"), ("major", "c16"), ("minor", "c16"), ("covered", "f8")])


def ellipses_of(segments: Segments) -> Array:
    """The segments of a chain stand in its order."""
    keys, sweeps = segments.keys(), -segments["curvature"] * segments["length"]
    points = segments.along(np.linspace(0, 1, POINTS))
    return _ellipses(np.ascontiguousarray(keys), points, np.ascontiguousarray(segments["length"]), sweeps)


@kernel
def _ellipses(chains: Array, points: Array, lengths: Array, sweeps: Array) -> Array:
    found, count, first = np.empty(len(chains) + 1, ELLIPSE), 0, 0
    equations = np.empty((5, 6))
    while first < len(chains):
        turn, covered, last, reached = sweeps[first], lengths[first], first, first
        while True:
            is_curved = abs(turn) > LEAST_TURN and covered > 3 * SMALLEST
            if is_curved and _fit(
                points[first : last + 1], lengths[first : last + 1], equations, found[count:]
            ):
                reached = last + 1
            elif is_curved and last > reached + 2:
                break
            last += 1
            if last == len(chains) or chains[last] != chains[first] or last - first == LONGEST_RUN:
                break
            before, after = points[last - 1], points[last]
            kink = cmath.phase((after[1] - after[0]) * (before[-1] - before[-2]).conjugate())
            added = kink + sweeps[last]
            if (
                abs(kink) > 1.1
                or length(after[0] - before[-1]) > 6
                or (added * turn < 0 and min(abs(added), abs(turn)) > 0.25)
            ):
                break
            turn, covered = turn + added, covered + lengths[last]
        count += reached > first
        first = max(reached, first + 1)
    return found[:count]


@kernel
def _fit(points: Array, lengths: Array, equations: Array, found: Array) -> bool:
    """The conic (1 + a) x² + b xy + (1 - a) y² + c x + d y + e = 0. It is stored if it is a close ellipse."""
    covered = lengths.sum()
    origin, unit = points[len(points) // 2, POINTS // 2], 1 / covered
    equations[:] = 0
    for piece in range(len(points)):
        for point in points[piece]:
            x, y = (point - origin).real * unit, (point - origin).imag * unit
            add_equation(equations, (x * x - y * y, x * y, x, y, 1.0, -x * x - y * y), lengths[piece])
    solve_damped(equations, 1e-12)
    a, b, c, d, e = equations[0, 5], equations[1, 5], equations[2, 5], equations[3, 5], equations[4, 5]
    oval = length(complex(a, b / 2))
    if not oval < 0.96:
        return False
    centre = complex(b * d - 2 * (1 - a) * c, b * c - 2 * (1 + a) * d) / (4 * (1 - oval**2))
    level = -e - dot(complex(c, d), centre) / 2
    way = 1j * cmath.rect(1.0, math.atan2(b / 2, a) / 2)
    major, minor = math.sqrt(level / (1 - oval)) * covered, math.sqrt(level / (1 + oval)) * covered
    if not (major >= SMALLEST and covered > 1.7 * major):
        return False
    centre, error = origin + centre * covered, 0.0
    for piece in range(len(points)):
        for point in points[piece]:
            x, y = dot(way, point - centre) / major, cross(way, point - centre) / minor
            error += (x * x + y * y - 1) ** 2 / (4 * ((x / major) ** 2 + (y / minor) ** 2)) * lengths[piece]
    if not math.sqrt(error / covered / POINTS) < 0.3 + 0.005 * major:
        return False
    row = found[0]
    row.centre, row.major, row.minor, row.covered = centre, major * way, 1j * minor * way, covered
    return True
