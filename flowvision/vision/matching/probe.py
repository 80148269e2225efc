"""Looking for an edge where a model predicts one: a short grey profile along its normal."""

import math
from typing import Any

import numpy as np
from numba import carray

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel, on_stack
from flowvision.vision.maths.solver import length
from flowvision.vision.pixels.pyramid import Level

# A place on a model's outline, relative to its centre and in its view's pixels. `strength` is what a
# probe reads there in the template itself. `worth` is the length of outline that it stands for, in which
# lines and arcs count for less. `drift` is how far a blur of one pixel
# moves it. Only inner points have a `grey`. Contours that continue each other are of one `figure`.
OUTLINE = np.dtype(
    [
        ("place", "c8"),
        ("normal", "c8"),
        ("strength", "f4"),
        ("worth", "f4"),
        ("grey", "f4"),
        ("drift", "f4"),
        ("contour", "i2"),
        ("figure", "i2"),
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
Float = np.float32

BATCH = 64
APRON = WIDEST_REACH + FILTER_REACH + 3
STEPS = 2 * (WIDEST_REACH + FILTER_REACH) + 1
# The rows of a batch's working space: each site, its window and its best edge; then its profile.
X, Y, ACROSS, DOWN, PART_U, PART_V, LEFT, RIGHT, TOP, BOTTOM, MERIT, OFFSET, SLOPE, SKEW, REVERSED, GREYS = (
    range(16)
)
SLOPES = GREYS + 2 * STEPS
WORK = (SLOPES + STEPS) * BATCH


@inlined
def _blend(pixels: Array, first: Any, width: Any, across: np.float32, down: np.float32) -> np.float32:
    upper, lower, one = pixels[first], pixels[first + width], np.uint64(1)
    upper += across * (pixels[first + one] - upper)
    lower += across * (pixels[first + width + one] - lower)
    return upper + down * (lower - upper)  # type: ignore[no-any-return]


@inlined
def sample(pixels: Array, width: int, x: float, y: float, left: int, top: int) -> np.float32:
    """Positions are in the whole image, so that the weights do not depend on the tile."""
    column, row = int(x), int(y)
    return _blend(
        pixels,
        np.uint32((row - top) * width + column - left),
        np.uint32(width),
        Float(x - column),
        Float(y - row),
    )


@inlined
def is_clear_of_sides(window: Window, place: complex, reach: float) -> bool:
    """Whether all within `reach` of a place can be sampled."""
    x, y = place.real, place.imag
    return window[0] + reach <= x < window[2] - 1 - reach and window[1] + reach <= y < window[3] - 1 - reach


@inlined
def patch_at(level: Level, window: Window, place: complex) -> tuple[float, float]:
    """The grey around a place, and its steepness on the scale of a probe's. NaN near the window's sides."""
    x, y = place.real, place.imag
    if not is_clear_of_sides(window, place, 2.0):
        return math.nan, math.nan
    pixels, width = level.grey.ravel(), level.grey.shape[1]
    grey, slope = np.float64(0), np.complex128(0)
    for corner in (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j):
        there = sample(pixels, width, x + 1.2 * corner.real, y + 1.2 * corner.imag, level.left, level.top)
        grey, slope = grey + there / 4, slope + there * corner
    return grey, length(slope) / 4.5


@kernel
def probe(level: Level, window: Window, sites: Array, reach: int, readings: Array, stride: int) -> None:
    """At each of `sites`, a place and a normal, find the edge that brightens along the normal within `reach`
    pixels; a nearer one may be weaker. The results go to every `stride`-th of `readings`.

    The pixels at the sides of `window` continue outwards; a place outside it is not `seen`. The innermost
    loops run over a batch of sites, which the processor takes many at a time.
    """
    work = carray(on_stack(WORK, np.float32), (WORK // BATCH, BATCH))
    corners, firsts = carray(on_stack(BATCH, np.int32), BATCH), carray(on_stack(BATCH, np.int32), BATCH)
    pixels, width, centre = level.grey.ravel(), np.int32(level.grey.shape[1]), reach + FILTER_REACH
    left, top, right, bottom = float(window[0]), float(window[1]), window[2] - 1.001, window[3] - 1.001
    has_room, zero, half, one, two = left <= right and top <= bottom, Float(0), Float(0.5), Float(1), Float(2)
    for start in range(0, len(sites), BATCH):
        count = min(len(sites) - start, BATCH)
        lanes = (count + 15) // 16 * 16 * has_room
        for lane in range(lanes):
            place, normal = sites[start + min(lane, count - 1), 0], sites[start + min(lane, count - 1), 1]
            # Measured from a nearby pixel, so that single precision serves and no tiling matters.
            x, y = min(max(place.real, left), right), min(max(place.imag, top), bottom)
            column, row = int(x) - APRON, int(y) - APRON
            work[X, lane], work[Y, lane] = (
                min(max(place.real - column, 0), 2 * APRON),
                min(max(place.imag - row, 0), 2 * APRON),
            )
            work[ACROSS, lane], work[DOWN, lane] = normal.real, normal.imag
            corners[lane] = (row - level.top) * width + column - level.left
            work[LEFT, lane], work[RIGHT, lane], work[TOP, lane], work[BOTTOM, lane] = (
                left - column,
                right - column,
                top - row,
                bottom - row,
            )
            work[MERIT, lane] = work[OFFSET, lane] = work[SLOPE, lane] = work[SKEW, lane] = work[
                REVERSED, lane
            ] = 0
        for step in range(2 * (2 * centre + 1)):
            along, aside = Float(step // 2 - centre), Float(1 - 2 * (step % 2))
            for lane in range(lanes):
                u = work[X, lane] + along * work[ACROSS, lane] - aside * work[DOWN, lane]
                v = work[Y, lane] + along * work[DOWN, lane] + aside * work[ACROSS, lane]
                u, v = (
                    min(max(u, work[LEFT, lane]), work[RIGHT, lane]),
                    min(max(v, work[TOP, lane]), work[BOTTOM, lane]),
                )
                whole_u, whole_v = np.int32(u), np.int32(v)
                firsts[lane] = corners[lane] + whole_v * width + whole_u
                work[PART_U, lane], work[PART_V, lane] = u - Float(whole_u), v - Float(whole_v)
            for lane in range(count * has_room):
                work[GREYS + step, lane] = _blend(
                    pixels, np.uint32(firsts[lane]), np.uint32(width), work[PART_U, lane], work[PART_V, lane]
                )
        # From here on, a step's first row holds the sum of its two greys, and its second their difference.
        for step in range(GREYS, GREYS + 2 * (2 * centre + 1), 2):
            for lane in range(lanes):
                near, far = work[step, lane], work[step + 1, lane]
                work[step, lane], work[step + 1, lane] = near + far, near - far
        for step in range(2 * centre - 3):
            at = GREYS + 2 * step
            for lane in range(lanes):
                rise = two * (work[at + 6, lane] - work[at + 2, lane]) + (work[at + 8, lane] - work[at, lane])
                work[SLOPES + step, lane] = rise * Float(1 / 16)
        for step in range(2 * reach + 1):
            at = GREYS + 2 * step + 3
            for lane in range(lanes):
                before, slope, after = (
                    work[SLOPES + step, lane],
                    work[SLOPES + step + 1, lane],
                    work[SLOPES + step + 2, lane],
                )
                offset = Float(step - reach) + half * (after - before) / (two * slope - before - after)
                sideways = (
                    work[at, lane]
                    + work[at + 8, lane]
                    + Float(4) * work[at + 4, lane]
                    + Float(3) * (work[at + 2, lane] + work[at + 6, lane])
                )
                skew, merit = abs(sideways / (Float(24) * slope)), slope / (one + half * offset * offset)
                is_trough = (slope < zero) & (slope < before) & (slope <= after)
                is_reversed = is_trough & (abs(offset) < Float(MATCH_DISTANCE)) & (skew < Float(MATCH_SKEW))
                is_best = (slope > before) & (slope >= after) & (skew < one) & (merit > work[MERIT, lane])
                if is_reversed:
                    work[REVERSED, lane] = -slope
                if is_best:
                    work[MERIT, lane], work[OFFSET, lane], work[SLOPE, lane], work[SKEW, lane] = (
                        merit,
                        offset,
                        slope,
                        skew,
                    )
        for lane in range(count):
            place, reading = sites[start + lane, 0], readings[(start + lane) * stride]
            reading.seen = left - 0.5 <= place.real <= right + 0.5 and top - 0.5 <= place.imag <= bottom + 0.5
            reading.offset = reading.strength = reading.skew = reading.reversed = 0
            if reading.seen and has_room:
                reading.offset, reading.strength = work[OFFSET, lane], work[SLOPE, lane]
                reading.skew, reading.reversed = work[SKEW, lane], work[REVERSED, lane]
