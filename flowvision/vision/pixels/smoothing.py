"""Gaussian blur and differences, summed in one fixed order. Beyond the border, the last pixel repeats."""

import functools
from typing import Any

import numpy as np

from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.pixels.plain import with_rim

TRUNCATE = 4.0


@functools.lru_cache(maxsize=64)
def gaussian_taps(sigma: float, reach: int, dtype: Any = np.float32) -> Array:
    """The centre and one side."""
    taps = np.exp(-0.5 * (np.arange(reach + 1) / sigma) ** 2)
    return read_only((taps / (2 * taps.sum() - taps[0])).astype(dtype))


def blur_reach(sigma: float) -> int:
    return int(TRUNCATE * sigma + 0.5)


def blur(pixels: Array, sigma: float) -> Array:
    """As floats that are wide enough to hold the pixels."""
    taps = gaussian_taps(sigma, blur_reach(sigma), np.promote_types(pixels.dtype, np.float32))
    blurred = np.empty(pixels.shape, taps.dtype)
    _blur(read_only(np.ascontiguousarray(pixels)), taps, blurred)
    return blurred


@kernel
def _blur(pixels: Array, taps: Array, blurred: Array) -> None:
    width = pixels.shape[1]
    padded, smooth = np.empty(width + 2 * len(taps), taps.dtype), np.empty(width + 2, taps.dtype)
    for y in range(len(pixels)):
        smooth_row(pixels, y, taps, padded, smooth)
        row = blurred[y]
        for x in range(width):
            row[x] = smooth[x + 1]


@inlined
def _add_tap(total: Array, first: Array, second: Array, tap: Any) -> None:
    for x in range(len(total)):
        total[x] += tap * (type(tap)(first[x]) + type(tap)(second[x]))


@kernel
def smooth_row(grey: Array, y: int, taps: Array, padded: Array, smooth: Array) -> None:
    """Fills `smooth` for x from -1 to the width."""
    height, width = grey.shape
    margin = len(taps)
    column_sums, centre = padded[margin : margin + width], grey[y]
    for x in range(width):
        column_sums[x] = taps[0] * type(taps[0])(centre[x])
    for tap in range(1, margin):
        _add_tap(column_sums, grey[max(y - tap, 0)], grey[min(y + tap, height - 1)], taps[tap])
    for x in range(margin):
        padded[x], padded[margin + width + x] = column_sums[0], column_sums[width - 1]
    middle = padded[margin - 1 :]
    for x in range(width + 2):
        smooth[x] = taps[0] * middle[x]
    for tap in range(1, margin):
        _add_tap(smooth, padded[margin - 1 - tap :], padded[margin - 1 + tap :], taps[tap])


def gradient(pixels: Array, side: float, along: str) -> Array:
    """Central differences, averaged over three pixels of which each outer one has the share `side`.

    Along "both" axes, the root of their mean square.
    """
    result = np.empty(pixels.shape, np.promote_types(pixels.dtype, np.float32))
    side, centre, half = np.array([side, 1 - 2 * side, 0.5], result.dtype)
    _gradient(with_rim(pixels, 1, 1), side, centre, half, along != "y", along != "x", result)
    return result


def laplacian(pixels: Array) -> Array:
    result = np.empty(pixels.shape, np.promote_types(pixels.dtype, np.float32))
    _laplacian(with_rim(pixels, 1, 1), result.dtype.type(4), result)
    return result


@kernel
def _gradient(
    padded: Array, side: Any, centre: Any, half: Any, by_x: bool, by_y: bool, result: Array
) -> None:
    real = type(side)
    for y in range(len(result)):
        above, middle, below, row = padded[y], padded[y + 1], padded[y + 2], result[y]
        for x in range(len(row)):
            falling, rising = real(below[x + 2]) - real(above[x]), real(above[x + 2]) - real(below[x])
            across = side * (falling + rising) + centre * (real(middle[x + 2]) - real(middle[x]))
            down = side * (falling - rising) + centre * (real(below[x + 1]) - real(above[x + 1]))
            both = np.sqrt(half * (across * across + down * down))
            row[x] = both if by_x & by_y else across if by_x else down


@kernel
def _laplacian(padded: Array, four: Any, result: Array) -> None:
    real = type(four)
    for y in range(len(result)):
        above, middle, below, row = padded[y], padded[y + 1], padded[y + 2], result[y]
        for x in range(len(row)):
            around = (real(above[x + 1]) + real(below[x + 1])) + (real(middle[x]) + real(middle[x + 2]))
            row[x] = four * real(middle[x + 1]) - around
