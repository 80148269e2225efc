"""The least, greatest and middle value under a footprint. Beyond the border, the last pixel repeats.

A footprint is symmetric and convex, so it is given by how far each of its rows reaches from the middle.
"""

import functools

import numpy as np

from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.pixels.plain import with_rim

# For more values than this, a histogram that slides is faster than sorting.
MOST_TO_SORT = {"uint8": 49, "uint16": 225}
NETWORK_BYTES = 2**15  # What the processor's nearest cache holds.


def extreme(pixels: Array, reaches: Array, is_greatest: bool) -> Array:
    """Dilation or erosion."""
    if pixels.dtype == bool:
        return extreme(pixels.view(np.uint8), reaches, is_greatest).view(bool)
    result = np.empty(pixels.shape, pixels.dtype)
    _extremes(_padded(pixels, reaches), reaches, is_greatest, result)
    return result


def median(pixels: Array, reaches: Array) -> Array:
    result, count = np.empty(pixels.shape, pixels.dtype), int((2 * reaches + 1).sum())
    if count > MOST_TO_SORT.get(pixels.dtype.name, count):
        _medians_by_counting(_padded(pixels, reaches), reaches, count, result)
    else:
        span = max(NETWORK_BYTES // count // 256, 1) * 256 // pixels.itemsize
        values = np.zeros((count, span), pixels.dtype)
        _medians_by_sorting(_padded(pixels, reaches), reaches, _median_network(count), values, result)
    return result


def _padded(pixels: Array, reaches: Array) -> Array:
    return with_rim(pixels, len(reaches) // 2, reaches.max())


@inlined
def _join(first: Array, second: Array, is_greatest: bool, joined: Array) -> None:
    if is_greatest:
        for x in range(len(joined)):
            joined[x] = first[x] if first[x] > second[x] else second[x]
    else:
        for x in range(len(joined)):
            joined[x] = first[x] if first[x] < second[x] else second[x]


@kernel
def _extremes(padded: Array, reaches: Array, is_greatest: bool, result: Array) -> None:
    """From the footprint's middle row outwards. What has been joined so far is widened as the rows narrow."""
    middle, width = len(reaches) // 2, result.shape[1]
    lines = np.empty((2, padded.shape[1]), padded.dtype)
    for y in range(len(result)):
        last = 0
        _join(padded[y + middle], padded[y + middle], is_greatest, lines[last])
        for away in range(1, middle + 2):
            reach = reaches[middle + away] if away <= middle else 0
            length, covered, due = width + 2 * reaches[middle + away - 1], 1, width + 2 * reach
            while length > due:
                step = min(covered, length - due)
                length, covered, last = length - step, covered + step, 1 - last
                _join(lines[1 - last], lines[1 - last, step:], is_greatest, lines[last, :length])
            for row in range(y + middle - away, y + middle + away + 1 if away <= middle else -1, 2 * away):
                last = 1 - last
                _join(
                    lines[1 - last], padded[row, reaches[middle] - reach :], is_greatest, lines[last, :length]
                )
        _join(lines[last], lines[last], is_greatest, result[y])


@functools.lru_cache(maxsize=8)
def _median_network(count: int) -> Array:
    """The exchanges of Batcher's merge sort that bear on the middle place."""
    rounds, top = [], 1 << (count - 1).bit_length() - 1
    for bit in (top >> shift for shift in range(top.bit_length())):
        for upper in (2 * top >> shift for shift in range((top // bit).bit_length())):
            distance, wanted = (bit, 0) if upper > top else (upper - bit, bit)
            lower = np.flatnonzero(np.arange(count - distance) & bit == wanted)
            rounds.append(np.stack([lower, lower + distance], axis=1).astype(np.uint32))
    matters, kept = np.arange(count) == count // 2, []
    for pairs in reversed(rounds):
        kept.append(pairs[matters[pairs].any(axis=1)])
        matters[kept[-1]] = True
    return read_only(np.concatenate(kept[::-1]))


@kernel
def _medians_by_sorting(padded: Array, reaches: Array, network: Array, values: Array, result: Array) -> None:
    """A stretch of pixels goes through the network side by side, with a row of `values` for each place."""
    widest, span = reaches.max(), values.shape[1]
    for y in range(len(result)):
        for left in range(0, result.shape[1], span):
            length, place = min(span, result.shape[1] - left), 0
            for row in range(len(reaches)):
                for column in range(widest - reaches[row], widest + reaches[row] + 1):
                    source, target = padded[y + row, left + column :], values[place]
                    for x in range(length):
                        target[x] = source[x]
                    place += 1
            for pair in range(len(network)):
                lower, upper = values[network[pair, 0]], values[network[pair, 1]]
                # Whole vectors, since a ragged end would take longer than all the rest.
                for x in range(min((length + 255) // 256 * 256, span)):
                    first, second = lower[x], upper[x]
                    lower[x], upper[x] = min(first, second), max(second, first)
            source, target = values[len(values) // 2], result[y, left:]
            for x in range(length):
                target[x] = source[x]


@kernel
def _medians_by_counting(padded: Array, reaches: Array, count: int, result: Array) -> None:
    """Huang's sliding histogram. `below` counts the values under `middle`."""
    widest, width, counts = reaches.max(), result.shape[1], np.zeros(256**padded.itemsize, np.int32)
    flat, rows = padded.ravel(), np.arange(len(reaches)) * padded.shape[1] + widest
    firsts, lasts = (rows - reaches).astype(np.uint64), (rows + reaches).astype(np.uint64)
    middle = np.uint64(0)
    for y in range(len(result)):
        start, below = np.uint64(y * padded.shape[1]), 0
        for row in range(len(reaches)):
            for value in flat[start + firsts[row] : start + lasts[row]]:
                counts[value] += 1
                below += value < middle
        for x in range(np.uint64(width)):
            for row in range(len(reaches)):
                value = flat[start + x + lasts[row]]
                counts[value] += 1
                below += value < middle
            while below > count // 2:
                middle -= np.uint64(1)
                below -= counts[middle]
            while below + counts[middle] <= count // 2:
                below += counts[middle]
                middle += np.uint64(1)
            result[y, x] = middle
            for row in range(len(reaches)):
                value = flat[start + x + firsts[row]]
                counts[value] -= 1
                below -= value < middle
        counts[:] = 0
