"""The other scales at which a chain is significant: the teeth of a rim, the arc that a zigzag follows."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.describing import cut_chain, describe_all, keep_significant
from flowvision.vision.curves.stretches import PRECISION, SPACING, Room, Scale, cut_path
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.solver import length

# One description counts beside another only if it has this many parts for one of the other's, and they fit
# this many times as closely. Otherwise they are two readings of one scale, and the less significant goes.
FEWEST_PARTS = 3
CLOSER = 2.0
LEAST_COVER = 0.6


@kernel
def other_scales(chains: Array, points: Array, room: Room, arcs: bool, least: float, rows: Array) -> int:
    """Fill `rows` with the finer and coarser descriptions. Returns their count, or -1 if room ran out."""
    count = 0
    for chain in chains:
        size = chain.count + chain.closed
        best = _significant(room, cut_chain(chain, points, room, arcs), size, least)
        for step in (-1, 1):
            stretches, level = best, 0
            while len(stretches):
                if step < 0:
                    stretches = _finer(stretches, room, size, arcs, least)
                else:
                    stretches = _coarser(stretches, room, size, arcs, least)
                if count + len(stretches) > len(rows):
                    return -1
                level += step
                count += describe_all(stretches, chain, room, level, rows[count:])
    return count


@kernel
def _significant(room: Room, chosen: int, points: int, least: float) -> Array:
    return room.chosen[: keep_significant(room.chosen[:chosen], points, least)].copy()


@kernel
def _is_made_of(whole: Array, parts: Array) -> int:
    """How many of `parts` make up the one stretch in `whole`; 0 unless they are a scale of their own."""
    first, last, count, covered, deviation = whole[0].first, whole[0].last, 0, 0, 0.0
    for part in parts:
        if 2 * first <= part.first + part.last <= 2 * last:
            count, covered = count + 1, covered + part.last - part.first
            deviation += part.deviation
    fewest = FEWEST_PARTS + 2 * (whole[0].radius > 0)  # Or any quadrilateral would pass for a circle.
    is_closer = CLOSER * deviation <= whole[0].deviation * count
    return count if count >= fewest and is_closer and covered >= LEAST_COVER * (last - first) else 0


@kernel
def _finer(stretches: Array, room: Room, size: int, arcs: bool, least: float) -> Array:
    """Parts stand only if together they cover the whole. So none was picked from all the chain's places,
    and each is judged against a walk of its own length."""
    found, count = np.empty(size, stretches.dtype), 0
    for index in range(len(stretches)):
        whole = stretches[index]
        if whole.deviation > PRECISION:
            scale = Scale(arcs, SPACING, max(whole.deviation / CLOSER, PRECISION))
            chosen = cut_path(room, whole.first, whole.last, scale)
            parts = _significant(room, chosen, (whole.last - whole.first) // chosen + 1, least)
            if _is_made_of(stretches[index:], parts):
                for part in parts:
                    found[count] = part
                    count += 1
    return found[:count]


@kernel
def _coarser(stretches: Array, room: Room, size: int, arcs: bool, least: float) -> Array:
    """Here the accident would be a walk whose steps are the parts."""
    if len(stretches) < FEWEST_PARTS:
        return stretches[:0]
    total = 0.0
    for stretch in stretches:
        total += length(room.path[stretch.last] - room.path[stretch.first])
    spacing = max(total / len(stretches), SPACING)
    chosen = cut_path(room, 0, size - 1, Scale(arcs, spacing, math.inf))
    found, count = _significant(room, chosen, math.ceil(size / spacing), least), 0
    for index in range(len(found)):
        if _is_made_of(found[index:], stretches):
            found[count] = found[index]
            count += 1
    return found[:count]
