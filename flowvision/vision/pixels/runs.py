"""Labelling a mask as horizontal runs of pixels."""

from typing import NamedTuple

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.patterns.stitch import CONTACT
from flowvision.engine.rasters import Mask
from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import borrowing, count_ones, inlined, kernel, trailing_zeros

AT_ONCE = 4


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
    ends, offsets, labels, objects = _label_bits(bits.view(np.uint64))
    return Runs(read_only(ends), read_only(offsets), read_only(labels), objects)


@inlined
def _changes(word: np.uint64, previous: np.uint64) -> np.uint64:
    return word ^ ((word << np.uint64(1)) | (previous >> np.uint64(63)))


@kernel
def _label_bits(words: Array) -> tuple[Array, Array, Array, int]:
    """Union-find in which the earliest run of an object stays its root."""
    flat, total = words.ravel(), count_ones(_changes(words[0, 0], np.uint64(0)))
    later = flat[1:]
    for index in range(len(later)):
        total += count_ones(_changes(later[index], flat[index]))
    ends, parents = np.empty(total + AT_ONCE, np.int32), np.empty(total // 2 + 1, np.uint32)
    offsets = np.zeros(len(words) + 1, np.int64)
    # For the row above and this one, by word: where the pixels change, and how many changes came before.
    changes, before = np.zeros((2, words.shape[1]), np.uint64), np.zeros((2, words.shape[1]), np.uint64)
    for y in range(len(words)):
        here, above = y & 1, (y + 1) & 1
        offsets[y + 1] = _list_changes(words[y], 2 * offsets[y], changes[here], before[here], ends) >> 1
        _connect_row(ends, offsets[y], offsets[y + 1], changes[above], before[above], parents)
    objects = 0
    for run in range(total // 2):
        is_root = parents[run] == run
        parents[run] = objects if is_root else parents[parents[run]]
        objects += is_root
    return ends[:total].reshape(-1, 2), offsets, parents[:-1], objects


@borrowing
def _list_changes(row: Array, first: int, changes: Array, before: Array, ends: Array) -> int:
    count, previous = np.uint64(first), np.uint64(0)
    for column in range(len(row)):
        remaining, previous = _changes(row[column], previous), row[column]
        changes[column], before[column], place = remaining, count, count
        count += np.uint64(count_ones(remaining))
        # Several at a time, needed or not: the processor cannot foresee how many a word has.
        while True:
            for step in range(np.uint64(AT_ONCE)):
                ends[place + step] = 64 * column + trailing_zeros(remaining)
                remaining &= remaining - np.uint64(1)
            place += np.uint64(AT_ONCE)
            if not remaining:
                break
    return np.int64(count)  # type: ignore[return-value]


@borrowing
def _connect_row(ends: Array, first: int, last: int, changes: Array, before: Array, parents: Array) -> None:
    """Counting the changes of the row above up to a run's two ends gives the runs that it touches."""
    one, low_bits = np.uint64(1), np.uint64(63)
    for run in range(np.uint64(first), np.uint64(last)):
        start, stop = np.uint64(np.uint32(ends[run << one])), np.uint64(np.uint32(ends[(run << one) + one]))
        near, far = start >> np.uint64(6), stop >> np.uint64(6)
        passed = before[near] + np.uint64(count_ones(changes[near] & ((one << (start & low_bits)) - one)))
        reached = before[far] + np.uint64(count_ones(changes[far] << (low_bits - (stop & low_bits))))
        above, above_end = passed >> one, (reached + one) >> one
        parents[run] = run
        parents[run] = parents[above if above < above_end else run]
        for other in range(above + one, above_end):
            upper, lower = root(parents, parents[other]), root(parents, parents[run])
            parents[max(upper, lower)] = parents[run] = min(upper, lower)


@inlined
def root(parents: Array, label: np.uint32) -> np.uint32:
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label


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
