"""An outline as a string of local shapes (Deguchi 3.2.1).

Lengths are in breadths: twice the area over the perimeter, which for a shape made of limbs is their width.
So a string depends on neither the size nor the rotation of its shape.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.polygons import perimeter
from flowvision.vision.networks.masks import label
from flowvision.vision.networks.outlines import breadth_of, outline_of, resampled, turns_of

TIP, SIDE, NOTCH, DENT, BULGE = ALPHABET = "abcde"
STEPS = 12  # Samples in a breadth.
MOST_BREADTHS = 120  # A longer outline is described more coarsely, which bounds the work of parsing.
SMOOTHING, LEAST_SMOOTHING = 0.17, 1.5  # In breadths, and in pixels.
TIP_LENGTH, TIP_TURN = 2.0, math.radians(140)
NOTCH_TURN, NOTCH_DEPTH = math.radians(105), 0.5
LEAST_TURN, LEAST_BULGE = math.radians(18), math.radians(40)
FLAT = math.radians(22)  # A side turns less than this in a breadth.


def contour_string(mask: Array) -> str:
    """The object's outer outline, clockwise, from the start that comes first in the alphabet."""
    from scipy import ndimage

    outline = outline_of(label(~mask, mask.size)[0] == 0)
    breadth = max(breadth_of(outline), perimeter(outline) / MOST_BREADTHS)
    points = resampled(outline, breadth / STEPS)
    turns = turns_of(points, STEPS * min(max(SMOOTHING, LEAST_SMOOTHING / breadth), 0.5))

    # Begin at the sharpest convex place, so that no concavity lies across the ends.
    first = int(np.argmax(turns))
    points, turns = np.roll(points, -first), np.roll(turns, -first)
    bends = np.zeros(len(points), int)  # Each sample's bend, numbered from 1; 0 is a side.
    symbols = [SIDE]
    for start, stop in _concavities(turns):
        is_notch = (
            -turns[start:stop].sum() >= NOTCH_TURN and _depth(points, start, stop) >= NOTCH_DEPTH * breadth
        )
        bends[_core(-turns, np.arange(start, stop))] = len(symbols)
        symbols.append(NOTCH if is_notch else DENT)
    for places in _tips(turns, bends):
        bends[places] = len(symbols)
        symbols.append(TIP)
    is_curved = (ndimage.gaussian_filter1d(turns, STEPS / 4, mode="wrap") > FLAT / STEPS) & (bends == 0)
    for places in _stretches(is_curved):
        if is_curved[places[0]] and turns[places].sum() >= LEAST_BULGE:
            bends[places] = len(symbols)
            symbols.append(BULGE)
    string = "".join(
        symbols[bend] if (bend := bends[places[0]]) else SIDE * round(len(places) / STEPS)
        for places in _stretches(bends)
    )
    return min(string[place:] + string[:place] for place in range(len(string)))


def _stretches(values: Array) -> list[Array]:
    """The places of each run of equal values, round the ring."""
    starts = np.flatnonzero(values != np.roll(values, 1)).tolist() or [0]
    return [np.arange(*ends) % len(values) for ends in itertools.pairwise([*starts, starts[0] + len(values)])]


def _concavities(turns: Array) -> list[tuple[int, int]]:
    """The stretches over which the heading falls by a fair turn, without rising by one in between."""
    heading, found = [0.0, *np.cumsum(turns).tolist()], []
    high, low = 0, None
    for place, value in enumerate(heading):
        if low is None:
            high = place if value >= heading[high] else high
            low = place if value <= heading[high] - LEAST_TURN else None
        elif value < heading[low]:
            low = place
        elif value >= heading[low] + LEAST_TURN:
            found.append((high, low))
            high, low = place, None
    return found if low is None else [*found, (high, low)]


def _core(turns: Array, places: Array) -> Array:
    """A bend without the sides that lead to it: the shortest stretch that has most of its turn."""
    excess = np.r_[0, np.cumsum(turns[places] - min(FLAT / STEPS, turns[places].mean() / 2))]
    stop = int(np.argmax(excess - np.minimum.accumulate(excess)))
    return places[int(np.argmin(excess[: stop + 1])) : stop]


def _depth(points: Array, start: int, stop: int) -> float:
    """How far a concavity lies from the line across its mouth, which is a little beyond its ends."""
    before, after = points[start - STEPS // 2], points[(stop + STEPS // 2) % len(points)]
    return float(abs(points[start:stop] - (before + after) / 2).max())


def _tips(turns: Array, bends: Array) -> list[Array]:
    """Where the outline turns back on itself within a short way, the sharpest first."""
    windows = (np.arange(len(turns))[:, None] + np.arange(round(TIP_LENGTH * STEPS))) % len(turns)
    free, found = np.where(bends == 0, turns, 0), []
    while (totals := free[windows].sum(axis=1)).max() >= TIP_TURN:
        window = windows[np.argmax(totals)]
        places = _core(free, window)
        found.append(places[bends[places] == 0])
        free[window] = 0
    return found
