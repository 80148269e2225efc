"""Sauvola and Pietikäinen's level, which follows the grey values around each pixel."""

from __future__ import annotations

from typing import Annotated, cast

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image, Mask
from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import kernel
from flowvision.vision.pixels.pyramid import WHITE, grey_levels
from flowvision.vision.pixels.uneven import MarkPolarity

STEPS = 4  # To a grey level. Sums of whole numbers are the same from wherever they start.


@node(halo=lambda radius: radius)
def sauvola_threshold(
    image: Image,
    *,
    radius: Annotated[int, param("The window reaches this many pixels each way", ge=1, le=500)] = 25,
    k: Annotated[float, param("How far below the mean the level lies where nothing varies", ge=0)] = 0.2,
    polarity: MarkPolarity = "dark",
) -> Mask:
    """Mark the pixels at or below Sauvola's level, which follows the mean and deviation around each."""
    marked = np.zeros(image.shape, bool)
    if not (grey := grey_levels(image).grey).size:
        return Mask(marked, image.valid)
    steps = (
        np.rint(STEPS * np.fmax(grey, 0).clip(max=WHITE))
        if grey.dtype.kind == "f"
        else np.uint16(STEPS) * grey
    )
    steps = (steps if polarity == "dark" else STEPS * WHITE - steps).astype(np.uint16, copy=False)
    _mark(read_only(np.pad(steps, radius, "reflect")), radius, k, marked)
    return cast(Mask, marked)


@kernel
def _mark(padded: Array, radius: int, k: float, marked: Array) -> None:
    side, width = 2 * radius + 1, padded.shape[1]
    sums, squares = np.zeros(width, np.int32), np.zeros(width, np.int32)  # Down each column of the window.
    totals, square_totals = np.zeros(width + 1, np.int64), np.zeros(width + 1, np.int64)
    for y in range(len(padded)):
        _add_row(padded[y], 1, sums, squares)
        top = y + 1 - side
        if top < 0:
            continue
        total = square_total = 0
        for x in range(width):
            total, square_total = total + sums[x], square_total + squares[x]
            totals[x + 1], square_totals[x + 1] = total, square_total
        ahead = totals[side:]
        squares_ahead = square_totals[side:]
        own = padded[y - radius, radius:]
        row = marked[top]
        for x in range(len(row)):
            mean = (ahead[x] - totals[x]) / side**2
            variance = max((squares_ahead[x] - square_totals[x]) / side**2 - mean * mean, 0.0)
            row[x] = own[x] <= mean * (1 + k * (np.sqrt(variance) * (2 / (STEPS * WHITE)) - 1))
        _add_row(padded[top], -1, sums, squares)


@kernel
def _add_row(row: Array, sign: int, sums: Array, squares: Array) -> None:
    for x in range(len(row)):
        sums[x] += sign * row[x]
        squares[x] += sign * row[x] * np.int32(row[x])
