"""Labelling a mask as horizontal runs of pixels."""

from typing import NamedTuple

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.patterns.stitch import CONTACT
from flowvision.engine.rasters import Mask
from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import count_ones, inlined, kernel, trailing_zeros


class Runs(NamedTuple):
    """Runs in raster order, in the coordinates of a tile. Those of row y start at `offsets[y]`."""

    ends: Array  # Each run's first x, and the x after its last.
    offsets: Array
    labels: Array  # From 0, in the raster order of each object's first pixel.
    objects: int


def label_runs(mask: Mask) -> Runs:
    """The 8-connected objects of a mask."""
    height, width = mask.shape
    # A spare bit ends the runs that reach the right border.
    bits = np.zeros((height, width // 64 * 8 + 8), np.uint8)
    marked = mask.pixels if mask.valid is None else mask.pixels & mask.valid
    bits[:, : -(-width // 8)] = np.packbits(marked, axis=1, bitorder="little")
    ends, offsets = _find_runs(bits.view(np.uint64))
    labels, objects = _connect_runs(ends, offsets)
    return Runs(read_only(ends), read_only(offsets), read_only(labels), objects)


@inlined
def _changes(word: np.uint64, previous: np.uint64) -> np.uint64:
    return word ^ ((word << np.uint64(1)) | (previous >> np.uint64(63)))


@kernel
def _find_runs(words: Array) -> tuple[Array, Array]:
    flat, changes = words.ravel(), count_ones(_changes(words[0, 0], np.uint64(0)))
    later = flat[1:]
    for index in range(len(later)):
        changes += count_ones(_changes(later[index], flat[index]))
    ends = np.empty(changes, np.int32)
    offsets = np.zeros(len(words) + 1, np.int64)
    count = np.uint64(0)
    for y in range(len(words)):
        previous = np.uint64(0)
        for column in range(words.shape[1]):
            remaining, previous = _changes(words[y, column], previous), words[y, column]
            while remaining:
                ends[count] = 64 * column + trailing_zeros(remaining)
                count += np.uint64(1)
                remaining &= remaining - np.uint64(1)
        offsets[y + 1] = count >> np.uint64(1)
    return ends.reshape(-1, 2), offsets


@inlined
def root(parents: Array, label: np.uint32) -> np.uint32:
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label


@kernel
def _connect_runs(ends: Array, offsets: Array) -> tuple[Array, int]:
    """Union-find in which the earliest run of an object stays its root."""
    parents = np.empty(len(ends), np.uint32)
    one = np.uint64(1)
    for run in range(len(ends)):
        parents[run] = run
    for y in range(1, len(offsets) - 1):
        above, below = np.uint64(offsets[y - 1]), np.uint64(offsets[y])
        above_end, below_end = below, np.uint64(offsets[y + 1])
        while above < above_end and below < below_end:
            above_stop, below_stop = ends[above, 1], ends[below, 1]
            if (ends[above, 0] <= below_stop) & (ends[below, 0] <= above_stop):
                upper, lower = root(parents, parents[above]), root(parents, parents[below])
                parents[max(upper, lower)] = parents[below] = min(upper, lower)
            above += one * np.uint64(above_stop <= below_stop)
            below += one * np.uint64(below_stop <= above_stop)
    objects = 0
    for run in range(len(parents)):
        is_root = parents[run] == run
        parents[run] = objects if is_root else parents[parents[run]]
        objects += is_root
    return parents, objects


def seam_contacts(runs: Runs, tile: Tile) -> tuple[Array, Array]:
    """The labels of the objects that meet a seam, and their contacts, whose rows count those objects.

    Two pixels are 8-connected if they share a corner, so the contacts are the corners on the seams.
    """
    core, frame = tile.core, tile.frame
    sides = core.left > frame.left, core.top > frame.top, core.right < frame.right, core.bottom < frame.bottom
    return _corners_on_seams(runs, sides, core.left, core.top, core.shape[1])


@kernel
def _corners_on_seams(
    runs: Runs, seams: tuple[bool, bool, bool, bool], left: int, top: int, width: int
) -> tuple[Array, Array]:
    height = len(runs.offsets) - 1
    contacts = np.empty(4 * height + 2 * width + 4, CONTACT)
    count = 0

    def add(run: int, x: int, y: int) -> None:
        nonlocal count
        contacts[count].row, contacts[count].x, contacts[count].y = runs.labels[run], left + x, top + y
        count += 1

    for y in range(height):
        first, last = runs.offsets[y], runs.offsets[y + 1] - 1
        for corner in (y, y + 1):
            if first <= last and seams[0] and runs.ends[first, 0] == 0:
                add(first, 0, corner)
            if first <= last and seams[2] and runs.ends[last, 1] == width:
                add(last, width, corner)
            if (corner == 0 and seams[1]) or (corner == height and seams[3]):
                for run in range(first, last + 1):
                    for x in range(runs.ends[run, 0], runs.ends[run, 1] + 1):
                        add(run, x, corner)
    rows = np.zeros(runs.objects, np.int64)
    for contact in contacts[:count]:
        rows[contact.row] = 1
    labels = np.nonzero(rows)[0]
    for row in range(len(labels)):
        rows[labels[row]] = row
    for contact in contacts[:count]:
        contact.row = rows[contact.row]
    return labels, contacts[:count]
