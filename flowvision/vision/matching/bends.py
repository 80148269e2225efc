"""Bends: stretches of a linked edge of one length, described by the directions of their five pieces."""

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.edges import position, squared_contrast
from flowvision.vision.curves.tracing import AHEAD, NONE
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.solver import cross, dot, length

# `chord` leads from the edge point `point` to the far end. `turns` are the pieces' angles to it.
BEND = np.dtype([("chord", "c8"), ("strength", "f4"), ("point", "i4"), ("turns", "i1", 5)], align=True)
PIECES, PIECE = 5, 7.0  # Pixels.
FEWEST_LINKS, MOST_LINKS = 24, 40
BEND_REACH = MOST_LINKS + 2
TURN_STEP = math.radians(1.1)
LEAST_TURN = round(math.radians(14) / TURN_STEP)  # A straighter stretch says nothing.
STRAIGHT = 0.992
SPARSENESS = 5  # One edge point in so many starts a bend.


@borrowing
def measure_bend(path: Array, piece: float, turns: Array) -> complex:
    """The chord of the bend at the start of a path, or 0 if it has none. Fills `turns`."""
    knot, walked, count, last = path[0], 0.0, 0, 0j
    chords = (0j, 0j, 0j, 0j, 0j)
    for index in range(1, len(path)):
        step = path[index] - path[index - 1]
        stride = length(step)
        walked += stride
        if walked >= piece:
            walked -= piece
            last = path[index] - step * (walked / stride)
            chords, knot, count = (chords[1], chords[2], chords[3], chords[4], last - knot), last, count + 1
            if count == PIECES:
                break
    chord, largest = last - path[0], 0
    if count < PIECES or not 2 * piece < length(chord) < STRAIGHT * PIECES * piece:
        return 0j
    # The ends turn the most, so they come first, where a key has the most bins.
    for lane, own in enumerate((chords[0], chords[4], chords[1], chords[3], chords[2])):
        turn = round(math.atan2(cross(chord, own), dot(chord, own)) / TURN_STEP)
        turns[lane], largest = min(max(turn, -119), 119), max(largest, abs(turn))
    return chord if largest >= LEAST_TURN else 0j


@inlined
def _starts_bend(x: int, y: int) -> bool:
    """Chosen by a hash of the pixel, so that no direction of edge is favoured and no tiling matters."""
    return ((x * 0x9E3779B1 ^ y * 0x85EBCA77) * 0x2545F491 >> 24 & 0xFFFF) * SPARSENESS < 0x10000


@kernel
def find_bends(points: Array, links: Array) -> Array:
    """`BEND`s in raster order. Each depends only on the edge points within `BEND_REACH`."""
    bends, count, path = np.empty(len(points) + 1, BEND), 0, np.empty(MOST_LINKS, np.complex128)
    for start in range(len(points)):
        if not _starts_bend(points[start].ax, points[start].ay):
            continue
        # Most chains are too short, which the links alone can tell.
        point, taken = links[start, AHEAD], 1
        while point != NONE and taken < FEWEST_LINKS:
            point, taken = links[np.uint32(point), AHEAD], taken + 1
        if point != NONE:
            point, taken, weakest = np.int32(start), 0, math.inf
            while point != NONE and taken < MOST_LINKS:
                edge = points[np.uint32(point)]
                path[taken], weakest = position(edge), min(weakest, squared_contrast(edge))
                point, taken = links[np.uint32(point), AHEAD], taken + 1
            bend = bends[count]
            bend.chord, bend.strength, bend.point = (
                measure_bend(path[:taken], PIECE, bend.turns),
                math.sqrt(weakest),
                start,
            )
            count += bend.chord != 0
    return bends[:count]
