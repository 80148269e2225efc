"""Grey levels on one common scale, and their halvings."""

from typing import NamedTuple

import numpy as np

from flowvision.engine.rasters import Image
from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import kernel

WHITE = 255


class Level(NamedTuple):
    """Pixel (0, 0) of `grey` is pixel (`left`, `top`) of the whole image at this level."""

    grey: Array
    left: int
    top: int


def grey_levels(image: Image) -> Level:
    """The image from 0 for black to `WHITE`, as bytes if it is stored so, else with NaN where invalid.

    A wholly invalid image has no pixels left, so it costs nothing further.
    """
    grey = image.pixels
    if image.valid is not None and not image.valid.any():
        grey = np.empty((0, 0), np.float32)
    elif grey.dtype != np.uint8 or image.valid is not None:
        grey = rescaled(grey, image)
    elif grey[::64].max(initial=0) <= 1 and grey.any() and image.value_range[1] == 1:
        grey = grey * np.uint8(WHITE)
    return Level(read_only(np.ascontiguousarray(grey)), image.box.left, image.box.top)


def rescaled(pixels: Array, image: Image) -> Array:
    """An image's grey, or one of its colours, as floats from 0 to `WHITE` with NaN where it is invalid."""
    low, high = image.value_range
    above = np.subtract(pixels, low, dtype=np.promote_types(pixels.dtype, np.float32))
    # Whole factors, as for 0 to 1 and for 16 bits, bring bytes back exactly.
    scaled = above * WHITE if high - low == 1 else above / ((high - low) / WHITE)
    grey: Array = scaled.astype(np.float32, copy=False)
    if image.valid is not None:
        grey[~image.valid] = np.nan
    return grey


def as_floats(level: Level) -> Level:
    return level._replace(grey=read_only(level.grey.astype(np.float32, copy=False)))


def pyramid(base: Level, coarsest: int) -> list[Level]:
    """Levels 0 to `coarsest`. Each pixel averages the 2 x 2 below it that start at even coordinates."""
    levels = [base]
    for _ in range(coarsest):
        grey, left, top = levels[-1]
        levels.append(Level(read_only(_halve(grey, left % 2, top % 2)), (left + 1) // 2, (top + 1) // 2))
    return levels


@kernel
def _halve(grey: Array, skip_x: int, skip_y: int) -> Array:
    half = np.empty((max(grey.shape[0] - skip_y, 0) // 2, max(grey.shape[1] - skip_x, 0) // 2), np.float32)
    for y in range(half.shape[0]):
        upper, lower, row = grey[2 * y + skip_y, skip_x:], grey[2 * y + skip_y + 1, skip_x:], half[y]
        for x in range(len(row)):
            above = np.float32(upper[2 * x]) + np.float32(upper[2 * x + 1])
            row[x] = (above + (np.float32(lower[2 * x]) + np.float32(lower[2 * x + 1]))) * np.float32(0.25)
        for x in range(len(row) if grey.itemsize > 1 else 0):
            if row[x] != row[x]:
                # A dead pixel must not blind all that lies around it at a coarse level.
                total, count = np.float32(0), 0
                for value in (upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]):
                    if value == value:
                        total, count = total + np.float32(value), count + 1
                if count >= 2:
                    row[x] = total / count
    return half
