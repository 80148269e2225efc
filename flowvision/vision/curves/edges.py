"""Subpixel edge points: the ridges of the smoothed gradient's magnitude."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image
from flowvision.engine.tables import ANCHOR, Table
from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import inlined, kernel, trailing_zeros
from flowvision.vision.pixels.colour import colour_gradient
from flowvision.vision.pixels.pyramid import WHITE, Level, grey_levels, rescaled
from flowvision.vision.pixels.smoothing import gaussian_taps, smooth_row

SUBPIXEL = 2.0**-12
# A point lies (dx, dy) subpixels from its pixel. (gx, gy) points to the brighter side, and is as long as
# the sharp step that would give this gradient is high, as a share of the value range.
POINT = np.dtype([*ANCHOR, ("dx", "i2"), ("dy", "i2"), ("gx", "f4"), ("gy", "f4")])


def point_columns(points: Array) -> dict[str, Array]:
    return {
        "x": points["ax"] + points["dx"] * SUBPIXEL,
        "y": points["ay"] + points["dy"] * SUBPIXEL,
        "direction": np.degrees(np.arctan2(-points["gy"], points["gx"].copy())),
        "contrast": np.sqrt(points["gx"] ** 2 + points["gy"] ** 2),
    }


class EdgePoints(Table):
    """One row per edge pixel: `x`, `y`, the `direction` of the brighter side, and the `contrast`."""

    rows_are_points = True

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return point_columns(self.rows)


@inlined
def position(point: Any) -> complex:
    return complex(point.ax + point.dx * SUBPIXEL, point.ay + point.dy * SUBPIXEL)


@inlined
def squared_contrast(point: Any) -> float:
    return point.gx * point.gx + point.gy * point.gy  # type: ignore[no-any-return]


def _gaussian_taps(sigma: float) -> Array:
    return gaussian_taps(sigma, max(math.ceil(3 * sigma), 1))


def edge_halo(sigma: float) -> int:
    return len(_gaussian_taps(sigma)) + 1


@node(halo=edge_halo, store=False, ordered=True)
def detect_edges(
    image: Image,
    *,
    sigma: Annotated[float, param("The width of the smoothing, in pixels", ge=0.3, le=50)] = 1.0,
    low: Annotated[
        float, param("The least contrast of an edge point, as a share of the value range", gt=0)
    ] = 0.03,
    colour: Annotated[bool, param("Also find edges between colours of equal brightness")] = False,
) -> EdgePoints:
    """Find the points where the gradient peaks across an edge, to a fraction of a pixel.

    No point arises from the image border or from invalid pixels. `colour` needs the image as it was read,
    since what a node makes is grey.
    """
    level = grey_levels(image)
    if colour and level.grey.size and (colours := image.colours()):
        return EdgePoints(_colour_points(image, colours, _gaussian_taps(sigma), low))
    return EdgePoints(find_edge_points(level, sigma, low))


def _step_response(taps: Array) -> np.float32:
    return np.float32(WHITE * (taps[0] + taps[1]))


def _colour_points(image: Image, colours: list[Array], taps: Array, low: float) -> Array:
    across, down = np.empty((2, len(colours), *image.shape), np.float32)
    for channel, pixels in enumerate(colours):
        _gradients(read_only(rescaled(pixels, image)), taps, across[channel], down[channel])
    gx, gy = colour_gradient(across, down)
    power = np.pad(gx * gx + gy * gy, 1, constant_values=np.nan)
    response, (left, top, _, _) = _step_response(taps), image.box
    return read_only(_ridge_points(power, gx, gy, left, top, response, np.float32(low)).copy())


def find_edge_points(level: Level, sigma: float, low: float) -> Array:
    """`POINT`s in raster order."""
    if not level.grey.size:
        return read_only(np.empty(0, POINT))
    taps = _gaussian_taps(sigma)
    room = np.empty(level.grey.size // 6 + level.grey.shape[1], POINT)
    return read_only(
        _find_points(level.grey, level.left, level.top, taps, _step_response(taps), np.float32(low), room)
    )


@kernel
def _find_points(
    grey: Array, left: int, top: int, taps: Array, step_response: np.float32, low: np.float32, points: Array
) -> Array:
    """Rows stream through rings of three, so that each pass finds its input in the processor's cache."""
    height, width = grey.shape
    padded = np.empty(width + 2 * len(taps), np.float32)
    smooth = np.empty((3, width + 2), np.float32)
    across, down = np.empty((2, width), np.float32), np.empty((2, width), np.float32)
    # Nothing beats NaN, so there is no peak beside the border or an invalid pixel.
    power = np.full((4, width + 2), np.nan, np.float32)
    peaks = np.zeros((width + 63) // 64 * 64, np.uint8)
    count = 0
    for y in range(height + 2):
        if y < height:
            smooth_row(grey, y, taps, padded, smooth[y % 3])
        if 1 <= y <= height:
            row = y - 1
            above, below = smooth[max(row - 1, 0) % 3], smooth[min(row + 1, height - 1) % 3]
            _differentiate(above, smooth[row % 3], below, across[row % 2], down[row % 2], power[row % 3])
        if y >= 2:
            row = y - 2
            above, below = power[(row - 1) % 3 if row else 3], power[(row + 1) % 3 if row + 1 < height else 3]
            rows = above, power[row % 3], below, across[row % 2], down[row % 2]
            _mark_peaks(rows, (low * step_response) ** 2, peaks)
            if count + width > len(points):
                larger = np.empty(2 * len(points), POINT)
                for index in range(count):
                    larger[index] = points[index]
                points = larger
            count += _emit_peaks(rows, peaks.view(np.uint64), left, top + row, step_response, points[count:])
    return points[:count]


@kernel
def _gradients(grey: Array, taps: Array, across: Array, down: Array) -> None:
    height, width = grey.shape
    padded, power = np.empty(width + 2 * len(taps), np.float32), np.empty(width + 2, np.float32)
    smooth = np.empty((height, width + 2), np.float32)
    for y in range(height):
        smooth_row(grey, y, taps, padded, smooth[y])
    for y in range(height):
        above, below = smooth[max(y - 1, 0)], smooth[min(y + 1, height - 1)]
        _differentiate(above, smooth[y], below, across[y], down[y], power)


@kernel
def _ridge_points(
    power: Array, across: Array, down: Array, left: int, top: int, step_response: np.float32, low: np.float32
) -> Array:
    """`power` has a rim of NaN."""
    points, count = np.empty(across.size, POINT), 0
    peaks = np.zeros((across.shape[1] + 63) // 64 * 64, np.uint8)
    for y in range(len(across)):
        rows = power[y], power[y + 1], power[y + 2], across[y], down[y]
        _mark_peaks(rows, (low * step_response) ** 2, peaks)
        count += _emit_peaks(rows, peaks.view(np.uint64), left, top + y, step_response, points[count:])
    return points[:count]


@kernel
def _differentiate(
    above: Array, middle: Array, below: Array, across: Array, down: Array, power: Array
) -> None:
    for x in range(len(across)):
        gx, gy = middle[x + 2] - middle[x], below[x + 1] - above[x + 1]
        across[x], down[x], power[x + 1] = gx, gy, gx * gx + gy * gy


Rows = tuple[Array, Array, Array, Array, Array]


@inlined
def _neighbours(rows: Rows, x: int) -> tuple[bool, np.float32, np.float32]:
    """The squared gradients on either side, along the axis that is nearer the gradient's direction."""
    above, middle, below, across, down = rows
    is_across = abs(across[x]) >= abs(down[x])
    west, east, north, south = middle[x], middle[x + 2], above[x + 1], below[x + 1]
    return is_across, west if is_across else north, east if is_across else south


@kernel
def _mark_peaks(rows: Rows, least_power: np.float32, peaks: Array) -> None:
    middle = rows[1]
    for x in range(len(rows[3])):
        _, before, after = _neighbours(rows, x)
        peaks[x] = (middle[x + 1] >= least_power) & (middle[x + 1] > before) & (middle[x + 1] >= after)


@kernel
def _emit_peaks(rows: Rows, peaks: Array, left: int, y: int, step_response: np.float32, points: Array) -> int:
    count, to_contrast = np.uint64(0), np.float32(1) / step_response
    for block in range(len(peaks) // 8):
        remaining = np.uint64(0)
        for word in range(8):
            # Gathers the lowest bits of eight bytes into the top byte.
            gathered = (peaks[8 * block + word] * np.uint64(0x0102040810204080)) >> np.uint64(56)
            remaining |= gathered << np.uint64(8 * word)
        while remaining:
            x = (64 * block + trailing_zeros(remaining)) & 0x7FFFFFFF
            remaining &= remaining - np.uint64(1)
            is_across, before, after = _neighbours(rows, x)
            before, peak, after = np.sqrt(before), np.sqrt(rows[1][x + 1]), np.sqrt(after)
            bend = max((peak - before) + (peak - after), np.float32(1e-30))
            offset = np.int16(np.float32(0.5 / SUBPIXEL) * (after - before) / bend)
            point = points[count]
            point.ax, point.ay, point.dx, point.dy = left + x, y, offset * is_across, offset * (1 - is_across)
            point.gx, point.gy = rows[3][x] * to_contrast, rows[4][x] * to_contrast
            count += np.uint64(1)
    return int(count)
