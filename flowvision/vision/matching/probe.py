"""Looking for an edge where a model predicts one: a short grey profile along its normal."""

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import length
from flowvision.vision.pixels.pyramid import Level

# A place on a model's outline, relative to its centre and in its view's pixels. `strength` is what a
# probe reads there in the template itself. `worth` is the length of outline that it stands for, in which
# a straight stretch counts for less: those are common in images. `drift` is how far a blur of one pixel
# moves it. Only inner points have a `grey`.
OUTLINE = np.dtype(
    [
        ("place", "c8"),
        ("normal", "c8"),
        ("strength", "f4"),
        ("worth", "f4"),
        ("grey", "f4"),
        ("drift", "f4"),
        ("contour", "i4"),
    ]
)
# The edge that a probe found: how far along the normal, how steep, and the tangent of its angle to the
# predicted edge. `reversed` is the steepness of an edge of the other contrast at the predicted place.
READING = np.dtype([("offset", "f4"), ("strength", "f4"), ("skew", "f4"), ("reversed", "f4"), ("seen", "i4")])

WIDEST_REACH = 6
FILTER_REACH = 3
MATCH_DISTANCE = 1.5
MATCH_SKEW = math.tan(math.radians(20))
Window = tuple[int, int, int, int]


@kernel
def new_profile() -> Array:
    return np.empty((3, 2 * (WIDEST_REACH + FILTER_REACH) + 1), np.float32)


@inlined
def sample(pixels: Array, width: np.uint64, x: float, y: float, left: int, top: int) -> np.float32:
    """Positions are in the whole image, so that the weights do not depend on the tile."""
    column, row = np.int64(x), np.int64(y)
    across, down = np.float32(x - column), np.float32(y - row)
    first, one = np.uint64(row - top) * width + np.uint64(column - left), np.uint64(1)
    upper, lower = np.float32(pixels[first]), np.float32(pixels[first + width])
    upper += across * (np.float32(pixels[first + one]) - upper)
    lower += across * (np.float32(pixels[first + width + one]) - lower)
    return upper + down * (lower - upper)


@inlined
def patch_at(level: Level, window: Window, place: complex) -> tuple[float, float]:
    """The grey around a place, and its steepness on the scale of a probe's. NaN near the window's sides."""
    x, y = place.real, place.imag
    if not (window[0] + 2 <= x < window[2] - 3 and window[1] + 2 <= y < window[3] - 3):
        return math.nan, math.nan
    pixels, width = level.grey.ravel(), np.uint64(level.grey.shape[1])
    grey, slope = np.float64(0), np.complex128(0)
    for corner in (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j):
        there = sample(pixels, width, x + 1.2 * corner.real, y + 1.2 * corner.imag, level.left, level.top)
        grey, slope = grey + there / 4, slope + there * corner
    return grey, length(slope) / 4.5


@kernel
def probe(
    level: Level, window: Window, place: complex, normal: complex, reach: int, profile: Array, reading: Any
) -> None:
    """Find the edge that brightens along `normal` within `reach` pixels; a nearer one may be weaker.

    The pixels at the sides of `window` continue outwards; a place outside it is not `seen`.
    """
    reading.offset = reading.strength = reading.skew = reading.reversed = 0
    left, top, right, bottom = float(window[0]), float(window[1]), window[2] - 1.001, window[3] - 1.001
    reading.seen = left - 0.5 <= place.real <= right + 0.5 and top - 0.5 <= place.imag <= bottom + 0.5
    if not reading.seen or right < left or bottom < top:
        return
    pixels, width = level.grey.ravel(), np.uint64(level.grey.shape[1])
    centre = reach + FILTER_REACH
    is_clear = (
        left + centre + 1 <= place.real <= right - centre - 1
        and top + centre + 1 <= place.imag <= bottom - centre - 1
    )
    for step in range(2 * centre + 1):
        x, y = place.real + (step - centre) * normal.real, place.imag + (step - centre) * normal.imag
        one_x, one_y, other_x, other_y = x - normal.imag, y + normal.real, x + normal.imag, y - normal.real
        if not is_clear:
            one_x, one_y = min(max(one_x, left), right), min(max(one_y, top), bottom)
            other_x, other_y = min(max(other_x, left), right), min(max(other_y, top), bottom)
        one = sample(pixels, width, one_x, one_y, level.left, level.top)
        other = sample(pixels, width, other_x, other_y, level.left, level.top)
        profile[0, step], profile[1, step] = one + other, one - other
    for step in range(2 * centre - 3):
        rise = 2 * (profile[0, step + 3] - profile[0, step + 1]) + (profile[0, step + 4] - profile[0, step])
        profile[2, step + 2] = rise * np.float32(1 / 16)

    best = 0.0
    for first in range(2 * reach + 1):
        before, slope, after = profile[2, first + 2], profile[2, first + 3], profile[2, first + 4]
        sign = np.float32(1 if slope > 0 else -1)
        if sign * slope > sign * before and sign * slope >= sign * after:
            offset = first - reach + 0.5 * (after - before) / (2 * slope - before - after)
            sideways = profile[1, first + 1] + profile[1, first + 5] + 4 * profile[1, first + 3]
            sideways += 3 * (profile[1, first + 2] + profile[1, first + 4])
            skew, merit = abs(sideways / (24 * slope)), slope / (1 + 0.5 * offset * offset)
            if slope < 0 and abs(offset) < MATCH_DISTANCE and skew < MATCH_SKEW:
                reading.reversed = -slope
            elif skew < 1 and merit > best:
                best, reading.offset, reading.strength, reading.skew = merit, offset, slope, skew
