"""An object as what a row of sensors sees while it passes (Deguchi 3.3)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel

TICKS_PER_STROKE = 1.5  # So a stroke is seen once or twice.
MOST_TICKS = 200
UNNAMED = "?"
# Where no symbols are named, five sensors spell a number in base 32.
NUMBERED = {f"{number:05b}": np.base_repr(number, 32).lower() for number in range(32)}


class Scanner:
    """The outer sensors lie half a stroke inside the object, and the others evenly between them.

    The clock follows the width of the strokes, so the size of the object does not matter.
    """

    def __init__(self, symbols: Mapping[str, str]) -> None:
        """`symbols` names the sensors' patterns."""
        self.patterns = np.array([[each == "1" for each in pattern] for pattern in symbols])
        self.symbols = list(dict.fromkeys([UNNAMED, *symbols.values()]))
        self.numbers = np.array([self.symbols.index(each) for each in symbols.values()])

    def read(self, mask: Array) -> str:
        """The columns of a mask that fits its object closely, from the left."""
        stroke = _stroke_width(mask)
        seen = _sensed(mask, stroke, self.patterns.shape[1])
        return "".join(
            [self.symbols[each] for each in _clocked(seen, stroke, self.patterns, self.numbers).tolist()]
        )


@kernel
def _stroke_width(mask: Array) -> float:
    """The median over the pixels of the shorter of the two runs that each is in."""
    height, width = mask.shape
    across, counts, area = np.empty((height, width), np.int32), np.zeros(width + 1, np.int64), 0
    for y in range(height):
        start = 0
        for x in range(width + 1):
            if x == width or not mask[y, x]:
                for each in range(start, x):
                    across[y, each] = x - start
                area, start = area + x - start, x + 1
    tops = np.zeros(width, np.int64)
    for y in range(height + 1):
        for x in range(width):
            if y == height or not mask[y, x]:
                for each in range(tops[x], y):
                    counts[min(across[each, x], y - tops[x])] += 1
                tops[x] = y + 1
    stroke, shorter = 0.0, 0
    for length in range(width + 1):
        for middle in ((area - 1) // 2, area // 2):
            stroke += length / 2 * (shorter <= middle < shorter + counts[length])
        shorter += counts[length]
    return stroke


@kernel
def _solid_range(sums: Array, stroke: float) -> tuple[int, int]:
    """Ragged edges stand out from the strokes that the sensors are to be centred on."""
    first, stop = 0, len(sums)
    while first < stop and sums[first] < 0.7 * stroke:
        first += 1
    while first < stop and sums[stop - 1] < 0.7 * stroke:
        stop -= 1
    return (first, stop) if first < stop else (0, len(sums))


@kernel
def _sensed(mask: Array, stroke: float, sensors: int) -> Array:
    """Whether each sensor is covered, for each column."""
    rows, columns = np.zeros(mask.shape[0], np.int64), np.zeros(mask.shape[1], np.int64)
    for y in range(len(rows)):
        for x in range(len(columns)):
            rows[y] += mask[y, x]
            columns[x] += mask[y, x]
    (top, bottom), (left, right) = _solid_range(rows, stroke), _solid_range(columns, stroke)
    height, seen = bottom - top, np.empty((right - left, sensors), np.bool_)
    inset = min(stroke, height / sensors) / 2
    for sensor in range(sensors):
        centre = inset + sensor * ((height - 2 * inset) / max(sensors - 1, 1))
        first, stop = top + int(centre - inset / 2), min(top + int(centre + inset / 2) + 1, bottom)
        for x in range(left, right):
            covered = 0
            for y in range(first, stop):
                covered += mask[y, x]
            seen[x - left, sensor] = 2 * covered > stop - first
    return seen


@kernel
def _clocked(seen: Array, stroke: float, patterns: Array, numbers: Array) -> Array:
    """The number of the commonest symbol in each tick, where 0 is the unnamed one."""
    width, sensors = seen.shape
    symbols = np.zeros(width, np.int64)
    for x in range(width):
        for pattern in range(len(patterns)):
            sensor = 0
            while sensor < sensors and patterns[pattern, sensor] == seen[x, sensor]:
                sensor += 1
            symbols[x] = numbers[pattern] if sensor == sensors else symbols[x]
    ticks = min(max(round(width * TICKS_PER_STROKE / stroke), 1), width, MOST_TICKS)
    string = np.empty(ticks, np.int64)
    for tick in range(ticks):
        passing, most = symbols[tick * width // ticks : (tick + 1) * width // ticks], 0.0
        for symbol in passing:
            # The edges of the strokes do not all pass at once; what is seen in between is no symbol.
            count = 0.0 if symbol else -0.5
            for other in passing:
                count += other == symbol
            if count > most:
                string[tick], most = symbol, count
    return string
