"""An outline as a string of local shapes (Deguchi 3.2.1).

Lengths are in breadths: twice the area over the perimeter, which for a shape made of limbs is their width.
So a string depends on neither the size nor the rotation of its shape.
"""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.polygons import perimeter
from flowvision.vision.maths.solver import length
from flowvision.vision.networks.masks import label
from flowvision.vision.networks.outlines import breadth_of, outline_of, resampled, turns_of

ALPHABET = "abcde"
TIP, SIDE, NOTCH, DENT, BULGE = ALPHABET.encode()
STEPS = 12  # Samples in a breadth.
MOST_BREADTHS = 120  # A longer outline is described more coarsely, which bounds the work of parsing.
SMOOTHING, LEAST_SMOOTHING = 0.17, 1.5  # In breadths, and in pixels.
TIP_SAMPLES, TIP_TURN = 2 * STEPS, math.radians(140)
NOTCH_TURN, NOTCH_DEPTH = math.radians(105), 0.5
LEAST_TURN, LEAST_BULGE = math.radians(18), math.radians(40)
FLAT = math.radians(22)  # A side turns less than this in a breadth.
TAPS = np.exp(-0.5 * (4 * np.arange(-STEPS, STEPS + 1) / STEPS) ** 2)
TAPS /= TAPS.sum()


def contour_string(mask: Array) -> str:
    """The object's outer outline, clockwise, from the start that comes first in the alphabet."""
    outline = outline_of(label(~mask, mask.size)[0] == 0)
    breadth = max(breadth_of(outline), perimeter(outline) / MOST_BREADTHS)
    points = resampled(outline, breadth / STEPS)
    turns = turns_of(points, STEPS * min(max(SMOOTHING, LEAST_SMOOTHING / breadth), 0.5))

    # Begin at the sharpest convex place, so that no concavity lies across the ends.
    order = np.arange(first := turns.argmax(), first + len(turns))
    points, turns = points.take(order, mode="wrap"), turns.take(order, mode="wrap")
    # Each sample's bend, numbered from 1, or 0 on a side; and each bend's symbol.
    bends, symbols = np.zeros(len(turns), np.int64), np.empty(2 * len(turns), np.uint8)
    count = _mark_concavities(points, turns, breadth, bends, symbols)
    _mark_bulges(turns, bends, symbols, _mark_tips(turns, bends, symbols, count))
    string = _spelled(bends, symbols).tobytes().decode()
    return min(string[place:] + string[:place] for place in range(len(string)))


@borrowing
def _core(turns: Array, sign: float, start: int, stop: int) -> tuple[int, int]:
    """A bend without the sides that lead to it: the shortest stretch that has most of its turn."""
    total = 0.0
    for at in range(start, stop):
        total += sign * turns[at % len(turns)]
    usual, excess, most = min(FLAT / STEPS, total / (stop - start) / 2), 0.0, 0.0
    lowest = first = last = start
    for at in range(start, stop):
        excess += sign * turns[at % len(turns)] - usual
        if excess < 0:
            excess, lowest = 0.0, at + 1
        elif excess > most:
            most, first, last = excess, lowest, at + 1
    return first, last


@borrowing
def _depth(points: Array, start: int, stop: int) -> float:
    """How far a concavity lies from the line across its mouth, which is a little beyond its ends."""
    mouth, depth = (points[start - STEPS // 2] + points[(stop + STEPS // 2) % len(points)]) * 0.5, 0.0
    for at in range(start, stop):
        depth = max(depth, length(points[at] - mouth))
    return depth


@borrowing
def _mark_concavities(points: Array, turns: Array, breadth: float, bends: Array, symbols: Array) -> int:
    """The stretches over which the heading falls by a fair turn, without rising by one in between."""
    count = start = stop = 0
    heading = highest = lowest = 0.0
    for at in range(1, len(turns) + 2):
        heading = heading + turns[at - 1] if at <= len(turns) else math.inf
        if heading < lowest:
            lowest, stop = heading, at
        is_concave = lowest <= highest - LEAST_TURN
        if is_concave and heading >= lowest + LEAST_TURN:
            is_notch = highest - lowest >= NOTCH_TURN and _depth(points, start, stop) >= NOTCH_DEPTH * breadth
            count, (first, last) = count + 1, _core(turns, -1.0, start, stop)
            bends[first:last], symbols[count] = count, NOTCH if is_notch else DENT
        elif is_concave or heading < highest:
            continue
        start, highest, lowest = at, heading, heading
    return count


@kernel
def _mark_tips(turns: Array, bends: Array, symbols: Array, concavities: int) -> int:
    """Where the outline turns back on itself within a short way, the sharpest first."""
    size, count, free = len(turns), concavities, np.empty(len(turns))
    for at in range(size):
        free[at] = 0 if bends[at] else turns[at]
    while True:
        sharpest, most, total = -1, TIP_TURN, 0.0
        for at in range(size + TIP_SAMPLES - 1):
            total += free[at % size] - (free[at - TIP_SAMPLES] if at >= TIP_SAMPLES else 0.0)
            if total > most and at >= TIP_SAMPLES - 1:
                sharpest, most = at + 1 - TIP_SAMPLES, total
        if sharpest < 0:
            return count
        count, (first, last) = count + 1, _core(free, 1.0, sharpest, sharpest + TIP_SAMPLES)
        symbols[count] = TIP
        for at in range(sharpest, sharpest + TIP_SAMPLES):
            free[at % size] = 0
            if first <= at < last and not 0 < bends[at % size] <= concavities:
                bends[at % size] = count


@kernel
def _stretches(values: Array) -> Array:
    """Where each run of equal values starts, round the ring, and then where the last one stops."""
    starts, count = np.zeros(len(values) + 1, np.int64), 0
    for at in range(len(values)):
        if values[at] != values[at - 1]:
            starts[count], count = at, count + 1
    starts[max(count, 1)] = starts[0] + len(values)
    return starts[: max(count, 1) + 1]


@kernel
def _mark_bulges(turns: Array, bends: Array, symbols: Array, count: int) -> None:
    size, is_curved = len(turns), np.zeros(len(turns), np.int64)
    for at in range(size):
        smooth = 0.0
        for tap in range(0 if bends[at] else len(TAPS)):
            smooth += TAPS[tap] * turns[(at + tap - STEPS) % size]
        is_curved[at] = smooth > FLAT / STEPS
    starts = _stretches(is_curved)
    for stretch in range(len(starts) - 1):
        places, total = range(starts[stretch], starts[stretch + 1]), 0.0
        for at in places:
            total += turns[at % size] * is_curved[at % size]
        if total >= LEAST_BULGE:
            count += 1
            symbols[count] = BULGE
            for at in places:
                bends[at % size] = count


@kernel
def _spelled(bends: Array, symbols: Array) -> Array:
    string, count, starts = np.empty(len(bends), np.uint8), 0, _stretches(bends)
    for stretch in range(len(starts) - 1):
        bend = bends[starts[stretch]]
        for _ in range(1 if bend else round((starts[stretch + 1] - starts[stretch]) / STEPS)):
            string[count], count = symbols[bend] if bend else SIDE, count + 1
    return string[:count]
