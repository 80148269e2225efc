"""Peaks in the histograms of orientation, size and contrast, which pick out similar elements (Lowe 3.2.2)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.grouping.found import ORIENTATION_PEAK, Found, add_group, filled, room_for
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.significance import log_chance_of_hits, significance

PATCH = 256  # Pixels. Histograms belong to squares fixed in the image.
BINS = 48  # A turn of 180 degrees, or twelve octaves.
PEAK_WIDTH = 3
NONE, REST = -1, BINS


class Texture(NamedTuple):
    """`classes` holds the middle bin of an element's peak, or REST beside a peak. It is NONE where a class
    makes up most of its patch, since picking that out would change little."""

    peaks: Found
    classes: Array


def find_peaks(elements: Array, values: Array, relation: int, least: float) -> Texture:
    """`values` are angles in radians, or positive sizes. Elements whose value is NaN take no part."""
    if relation == ORIENTATION_PEAK:
        bins = np.rint(values * (BINS / np.pi)) % BINS
    else:
        bins = np.clip(np.rint(4 * np.log2(np.where(values > 0, values, np.nan))), 0, BINS - 1)
    taking_part, places = np.flatnonzero(bins == bins), elements["middle"]
    patches = (np.floor(places.imag / PATCH) * 2**32 + np.floor(places.real / PATCH))[taking_part]
    order = np.argsort(patches, kind="stable")
    room, classes = room_for(len(elements), len(elements), elements), np.full(len(elements), NONE)
    sorted_bins = bins[taking_part[order]].astype(np.int64)
    count = _find(elements, taking_part[order], patches[order], sorted_bins, relation, least, room, classes)
    return Texture(filled(room, count), classes)


@kernel
def _find(
    elements: Array,
    order: Array,
    patches: Array,
    bins: Array,
    relation: int,
    least: float,
    room: Found,
    classes: Array,
) -> int:
    counts, first, count = np.empty(BINS, np.int64), 0, 0
    for end in range(1, len(order) + 1):
        if end < len(order) and patches[end] == patches[first]:
            continue
        counts[:] = 0
        for slot in range(first, end):
            counts[bins[slot]] += 1
        total = rest = end - first
        while rest:
            peak, strength = _highest_peak(counts, rest, relation == ORIENTATION_PEAK)
            if strength < least:
                break
            size, centre = 0, 0j
            for slot in range(first, end):
                if counts[bins[slot]] and (bins[slot] - peak + PEAK_WIDTH // 2) % BINS < PEAK_WIDTH:
                    room.members[room.rows[count].start + size] = order[slot]
                    size, centre = size + 1, centre + elements[order[slot]].middle
            for member in room.members[room.rows[count].start :][:size]:
                classes[member] = peak if 2 * size <= total else NONE
            count, rest = (
                add_group(room.rows, count, relation, size, centre * (1 / size), strength),
                rest - size,
            )
            for step in range(PEAK_WIDTH):
                counts[(peak - PEAK_WIDTH // 2 + step) % BINS] = 0
        if 2 * rest <= total:
            for slot in range(first, end):
                if counts[bins[slot]]:
                    classes[order[slot]] = REST
        first = end
    return count


@borrowing
def _highest_peak(counts: Array, total: int, is_angle: bool) -> tuple[int, float]:
    """Angles would be uniform by accident. Sizes have no such law, so a peak must outdo its fuller flank."""
    best, best_key, half = 0, (-np.inf, 0), PEAK_WIDTH // 2
    for peak in range(BINS):
        if not counts[peak]:
            continue
        inside = below = above = 0
        for step in range(PEAK_WIDTH):
            inside += counts[(peak - half + step) % BINS]
            below += counts[(peak - half - 1 - step) % BINS]
            above += counts[(peak + half + 1 + step) % BINS]
        if is_angle:
            chance = log_chance_of_hits(inside, total, PEAK_WIDTH / BINS)
        else:
            chance = log_chance_of_hits(inside, inside + max(below, above), 0.6)
        key = (significance(chance, BINS / PEAK_WIDTH), counts[peak])
        if key > best_key:
            best, best_key = peak, key
    return best, best_key[0]
