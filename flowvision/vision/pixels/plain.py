"""Pixels as kernels take them."""

import numpy as np

from flowvision.engine.rasters import Raster
from flowvision.engine.values import Array, read_only

STAND_INS = {np.dtype(np.float16): np.float32, np.dtype(np.longdouble): np.float64}


def in_kernel_type(pixels: Array) -> Array:
    return pixels.astype(STAND_INS.get(pixels.dtype, pixels.dtype), copy=False)


def plain_pixels(raster: Raster) -> Array:
    """0 where they are invalid."""
    pixels = in_kernel_type(raster.pixels)
    return pixels if raster.valid is None else np.where(raster.valid, pixels, pixels.dtype.type(0))


def with_rim(pixels: Array, rows: int, columns: int) -> Array:
    """Row by row, with the last pixels repeated so many times on each side."""
    return read_only(np.ascontiguousarray(np.pad(pixels, ((rows, rows), (columns, columns)), "edge")))
