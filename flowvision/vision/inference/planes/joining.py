"""Straight lines from their pieces, and where lines cross. A point is the complex number x + iy."""

from __future__ import annotations

import cmath

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import cross, dot, length

SHALLOWEST = 0.3  # The sine of an angle beyond which even a tiny piece belongs to another line.


def crossings(some: Array, others: Array) -> tuple[Array, Array, Array, Array]:
    """Where segments (..., 2) cross once extended, the sine of their angle, and how far along each that is.

    Parallel ones cross very far away.
    """
    one, other = np.sign(some[..., 1] - some[..., 0]), np.sign(others[..., 1] - others[..., 0])
    sines, apart = (one.conjugate() * other).imag, (others[..., 0] - some[..., 0]).conjugate()
    divisor = np.where(abs(sines) < 1e-12, 1e-12, sines)
    along = (apart * other).imag / divisor
    return some[..., 0] + one * along, sines, along, (apart * one).imag / divisor


def join_collinear(ends: Array, gap: float, tolerance: float) -> Array:
    """Lines from segments, both as complex ends (n, 2) and longest first.

    A line takes a piece that begins within `gap` of it, if the ends of both stay within `tolerance` of
    their joint least-squares line. Which side of a piece is the brighter does not matter.
    """
    return _longest_first(_join(_longest_first(ends), float(gap), float(tolerance)))


def _longest_first(ends: Array) -> Array:
    return ends.take(np.argsort(-abs(ends[:, 1] - ends[:, 0]), kind="stable"), axis=0)


@inlined
def _moments(start: complex, end: complex) -> tuple[float, complex, complex]:
    """The integrals of 1, z and z^2 along a segment."""
    size = length(end - start)
    return size, (start + end) * (size / 2), (start * start + start * end + end * end) * (size / 3)


@kernel
def _join(ends: Array, gap: float, tolerance: float) -> Array:
    lines, count, is_taken = np.empty_like(ends), 0, np.zeros(len(ends), np.bool_)
    for seed in range(len(ends)):
        if is_taken[seed]:
            continue
        origin = ends[seed, 0]
        start, end = 0j, ends[seed, 1] - origin
        mass, first_moment, second_moment = _moments(start, end)
        is_growing = True
        while is_growing:
            is_growing, span = False, length(end - start)
            along = (end - start) * (1 / span)
            for piece in range(seed + 1, len(ends)):
                one, other = ends[piece, 0] - origin, ends[piece, 1] - origin
                if abs(cross(along, one - start)) > 8 * tolerance or is_taken[piece]:
                    continue
                near, far = dot(along, one - start), dot(along, other - start)
                if near > far:
                    one, other, near, far = other, one, far, near
                is_askew = abs(cross(along, other - one)) > SHALLOWEST * length(other - one)
                if near > span + gap or far < -gap or is_askew:
                    continue
                size, first, second = _moments(one, other)
                centre = (first_moment + first) * (1 / (mass + size))
                spread = second_moment + second - (first_moment + first) * centre
                axis = cmath.sqrt(spread * (1 / length(spread)))
                worst = 0.0
                for point in (start, end, one, other):
                    worst = max(worst, abs(cross(axis, point - centre)))
                if worst <= tolerance:
                    start = centre + axis * dot(axis, (one if near < 0 else start) - centre)
                    end = centre + axis * dot(axis, (other if far > span else end) - centre)
                    mass, first_moment, second_moment = (
                        mass + size,
                        first_moment + first,
                        second_moment + second,
                    )
                    is_taken[piece] = is_growing = True
                    break
        lines[count, 0], lines[count, 1] = origin + start, origin + end
        count += 1
    return lines[:count]
