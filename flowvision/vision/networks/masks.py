"""Operations on one object's mask. They cost a microsecond to start, where SciPy's cost up to a hundred.

Masks have a blank margin, so rows can be handled as one line of pixels. Labels are 32-bit, and 0 is none.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import kernel
from flowvision.vision.pixels.objects import Objects
from flowvision.vision.pixels.runs import root

MARGIN = 4
LEVELS = 1024  # That `flood` tells apart.


def each_mask(objects: Objects, margin: int = MARGIN) -> Iterator[tuple[Box, Array]]:
    """Each object's box with a margin, and its own pixels in that."""
    assert objects.items is not None
    names = ["left", "top", "right", "bottom", "start", "count"]
    for left, top, right, bottom, start, count in objects.rows[names].tolist():
        box = Box(left - margin, top - margin, right + margin, bottom + margin)
        yield box, _painted(objects.items, start, count, *box)


@kernel
def _painted(runs: Array, start: int, count: int, left: int, top: int, right: int, bottom: int) -> Array:
    mask = np.zeros((bottom - top, right - left), np.bool_)
    for run in runs[start : start + count]:
        mask[run.y - top, run.left - left : run.right - left] = True
    return mask


@functools.cache
def disc(radius: float) -> Array:
    """A footprint: the y and x of each of its pixels."""
    y, x = np.indices((2 * int(radius) + 1,) * 2) - int(radius)
    return read_only(np.ascontiguousarray(np.argwhere(np.hypot(x, y) <= radius) - int(radius)))


@functools.cache
def square(side: int) -> Array:
    return read_only(np.ascontiguousarray(np.argwhere(np.ones((side, side))) - side // 2))


@kernel
def eroded(mask: Array, footprint: Array) -> Array:
    kept = mask.copy()
    source, target = mask.reshape(mask.size).view(np.uint8), kept.reshape(mask.size).view(np.uint8)
    for at in range(len(footprint)):
        step = footprint[at, 0] * mask.shape[1] + footprint[at, 1]
        read, written = source[max(step, 0) :], target[max(-step, 0) :]
        for pixel in range(min(len(read), len(written))):
            written[pixel] &= read[pixel]
    return kept


def dilated(mask: Array, footprint: Array) -> Array:
    return ~eroded(~mask, footprint)


@kernel
def blurred(values: Array, sigma: float) -> Array:
    """32-bit floats, by a Gaussian that reaches no farther than the margin."""
    reach = min(math.ceil(3 * sigma), MARGIN)
    taps, total = np.empty(reach + 1), -1.0
    for tap in range(reach + 1):
        taps[tap] = math.exp(-0.5 * (tap / sigma) ** 2)
        total += 2 * taps[tap]
    source = values.reshape(values.size)
    for stride in (values.shape[1], 1):
        target, end = np.zeros(values.size, np.float32), values.size - reach * stride
        # In blocks, so that each tap finds its input in the processor's cache.
        for start in range(reach * stride, end, 2048):
            block = target[start : min(start + 2048, end)]
            for tap in range(reach + 1):
                before, after = source[start - tap * stride :], source[start + tap * stride :]
                weight = np.float32(taps[tap] / total / (1 if tap else 2))
                for pixel in range(len(block)):
                    block[pixel] += weight * (before[pixel] + after[pixel])
        source = target
    return source.reshape(values.shape)


def label(values: Array, min_area: int, diagonally: bool = False) -> tuple[Array, int]:
    """The connected sets of equal values but 0, in raster order, and their count.

    Those below `min_area` are dropped, unless they have the first pixel, which is in the margin.
    """
    return _label(values.astype(np.int32, copy=False), min_area, int(diagonally))


@kernel
def _label(values: Array, min_area: int, slack: int) -> tuple[Array, int]:
    (height, width), flat = values.shape, values.reshape(values.size)
    starts, stops = np.empty(flat.size, np.int64), np.empty(flat.size, np.int64)
    parents, runs, above = np.empty(flat.size, np.uint32), 0, 0
    for y in range(height):
        pixel, row_end, first_of_row = np.uint64(y * width), np.uint64((y + 1) * width), runs
        while pixel < row_end:
            start, value = np.int64(pixel), flat[pixel]
            while pixel < row_end and flat[pixel] == value:
                pixel += np.uint64(1)
            if not value:
                continue
            starts[runs], stops[runs], parents[runs] = start, pixel, runs
            while above < first_of_row and stops[above] + width + slack <= start:
                above += 1
            for other in range(above, first_of_row):
                if starts[other] + width - slack >= stops[runs]:
                    break
                if flat[starts[other]] == value:
                    upper, lower = root(parents, parents[other]), root(parents, parents[runs])
                    parents[max(upper, lower)] = min(upper, lower)
            runs += 1
    areas, labels, count = np.zeros(runs, np.int64), np.zeros(flat.size, np.int32), 0
    for run in range(runs):
        parents[run] = parents[parents[run]]
        areas[parents[run]] += stops[run] - starts[run]
    for run in range(runs):
        number = labels[starts[parents[run]]]
        if parents[run] == run and (areas[run] >= min_area or not starts[run]):
            number = count = count + 1
        labels[starts[run] : stops[run]] = number
    return labels.reshape(values.shape), count


def each_label(labels: Array, count: int) -> Iterator[tuple[int, Box, Array]]:
    """Each label that is in use, its box with a margin, and its pixels in that."""
    for number, (left, top, right, bottom) in enumerate(_boxes(labels, count).tolist()):
        if number and left < right:
            box = Box(left - MARGIN, top - MARGIN, right + MARGIN, bottom + MARGIN)
            yield number, box, crop(labels, box) == number


def crop(values: Array, box: Box) -> Array:
    return values[box.top : box.bottom, box.left : box.right]


@kernel
def _boxes(labels: Array, count: int) -> Array:
    height, width = labels.shape
    boxes = np.zeros((count + 1, 4), np.int64)
    for y in range(height):
        row, start = labels[y], 0
        for x in range(1, width):
            if row[x] != row[x - 1]:
                number = row[x - 1]
                if not boxes[number, 3]:
                    boxes[number, 0], boxes[number, 1] = start, y
                boxes[number, 0], boxes[number, 2] = min(boxes[number, 0], start), max(boxes[number, 2], x)
                boxes[number, 3], start = y + 1, x
    return boxes


def flood(labels: Array, allowed: Array, levels: Array) -> None:
    """The watershed: grow the labels over the allowed pixels, the lowest of 16-bit `levels` first."""
    is_open = allowed & (labels == 0)
    shores = np.flatnonzero(dilated(is_open, square(3)) & (labels != 0))
    _flood(labels.ravel(), is_open.ravel(), levels.ravel(), shores, labels.shape[1])


@kernel
def _flood(labels: Array, is_open: Array, levels: Array, shores: Array, width: int) -> None:
    """Each level has a queue, linked through the pixels that wait in it."""
    firsts, lasts = np.zeros(LEVELS, np.uint32), np.zeros(LEVELS, np.uint32)
    following, lowest = np.empty(len(labels), np.uint32), 0

    def wait(pixel: np.uint32) -> int:
        level = levels[pixel]
        if firsts[level]:
            following[lasts[level]] = pixel
        else:
            firsts[level] = pixel
        lasts[level], following[pixel] = pixel, 0
        return np.int64(level)  # type: ignore[return-value]

    for shore in shores:
        wait(np.uint32(shore))
    while lowest < LEVELS:
        pixel = firsts[lowest]
        if not pixel:
            lowest += 1
            continue
        firsts[lowest] = following[pixel]
        for step in (-width, -1, 1, width, -width - 1, -width + 1, width - 1, width + 1):
            other = np.uint32(pixel + step)
            if is_open[other]:
                is_open[other], labels[other] = False, labels[pixel]
                lowest = min(lowest, wait(other))


def quantile(values: Array, share: float = 0.5) -> float:
    """One of the values, which are left in another order."""
    values.partition(place := int(share * len(values)))
    return float(values[place])
