"""The outlines of objects, as rings of points."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.polygons import area_and_centre, perimeter
from flowvision.vision.maths.solver import cross, dot, length

BLUR = (0.022, 0.228, 0.5, 0.228, 0.022)  # A Gaussian of 0.8 pixels.


@borrowing
def _cover(pixels: Array, place: int, width: int) -> float:
    total = 0.0
    for y in range(5):
        row, part = place + (y - 2) * width - 2, 0.0
        for x in range(5):
            part += BLUR[x] * pixels[np.uint64(row + x)]
        total += BLUR[y] * part
    return total


@kernel
def outline_of(mask: Array) -> Array:
    """The outer outline of the 8-connected object in a mask, without the pixels' steps.

    It has a point between each pixel of the object and its blank neighbour, where the blurred mask is a half.
    The mask needs a margin of three pixels.
    """
    width, pixels = mask.shape[1], mask.reshape(mask.size)
    first, outward = 0, (-width, 1, width, -1)
    while not pixels[first]:
        first += 1
    ring = np.empty(0, np.complex128)
    for is_filling in (False, True):
        here, side, count = first, 0, 0
        while not count or here != first or side:
            if is_filling:
                # Each pixel stays on its own side: blurring alone would close slits and cut threads.
                inner = max(_cover(pixels, here, width), 0.55)
                outer = min(_cover(pixels, here + outward[side], width), 0.45)
                way = (-1j, 1 + 0j, 1j, -1 + 0j)[side]
                ring[count] = complex(here % width, here // width) + (inner - 0.5) / (inner - outer) * way
            count, ahead = count + 1, here + outward[(side + 1) & 3]
            if pixels[ahead + outward[side]]:
                here, side = ahead + outward[side], (side + 3) & 3
            elif pixels[ahead]:
                here = ahead
            else:
                side = (side + 1) & 3
        if not is_filling:
            ring = np.empty(count, np.complex128)
    return ring


@borrowing
def breadth_of(ring: Array) -> float:
    """Twice the area over the perimeter, which for a shape made of limbs is their width."""
    return 2 * area_and_centre(ring)[0] / perimeter(ring)


@kernel
def resampled(ring: Array, spacing: float) -> Array:
    """Evenly spaced points on a ring."""
    whole = perimeter(ring)
    points = np.empty(max(round(whole / spacing), 8), np.complex128)
    corner, passed, way = 0, 0.0, ring[1] - ring[0]
    side = length(way)
    for at in range(len(points)):
        along = at * whole / len(points)
        while passed + side <= along and corner + 1 < len(ring):
            corner, passed = corner + 1, passed + side
            way = ring[corner + 1 if corner + 1 < len(ring) else 0] - ring[corner]
            side = length(way)
        points[at] = ring[corner] + way * ((along - passed) / side)
    return points


@kernel
def turns_of(points: Array, sigma: float) -> Array:
    """The angle by which the smoothed ring turns at each point; positive where it is convex."""
    count, reach = len(points), int(4 * sigma + 0.5)
    steps, ways = np.empty(count + 2 * reach, np.complex128), np.zeros(count, np.complex128)
    place = -reach % count
    for at in range(len(steps)):
        onward = place + 1 if place + 1 < count else 0
        steps[at], place = points[onward] - points[place], onward
    totals = ways.view(np.float64)
    for tap in range(2 * reach + 1):
        weight, shifted = math.exp(-0.5 * ((tap - reach) / sigma) ** 2), steps[tap:].view(np.float64)
        for at in range(len(totals)):
            totals[at] += weight * shifted[at]
    turns, before = np.empty(count), ways[-1]
    for at in range(count):
        turns[at], before = math.atan2(cross(before, ways[at]), dot(before, ways[at])), ways[at]
    return turns
