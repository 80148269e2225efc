"""Morphology, as scikit-image defines it, each operation with the halo that makes it exact across tiles.

Invalid pixels are ignored, as those beyond the border are, and they stay invalid.
"""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image, Mask, Raster
from flowvision.engine.values import Array
from flowvision.vision.pixels import ranks
from flowvision.vision.pixels.filters import Footprint, Radius, reaches_of
from flowvision.vision.pixels.plain import plain_pixels

STEPS = {
    "erode": ["erosion"],
    "dilate": ["dilation"],
    "open": ["erosion", "dilation"],
    "close": ["dilation", "erosion"],
    "white_tophat": ["erosion", "dilation"],
    "black_tophat": ["dilation", "erosion"],
}
Operation = Annotated[
    Literal["erode", "dilate", "open", "close", "white_tophat", "black_tophat"],
    param("A top hat is what opening removes, if white, or what closing adds"),
]


def _reach(operation: str, radius: int) -> int:
    return len(STEPS[operation]) * radius


def _morph(raster: Raster, operation: str, reaches: Array) -> Array:
    original = plain_pixels(raster)
    pixels, seen = original, original if raster.valid is None else original[raster.valid]
    for step in STEPS[operation]:
        if raster.valid is not None and seen.size:
            pixels = np.where(raster.valid, pixels, seen.max() if step == "erosion" else seen.min())
        # For these footprints, repeating the last pixel is the same as ignoring what lies beyond it.
        pixels = ranks.extreme(pixels, reaches, is_greatest=step == "dilation")
    if not operation.endswith("tophat"):
        return pixels
    if pixels.dtype == bool:
        return np.not_equal(pixels, original)
    difference: Array = original - pixels if operation == "white_tophat" else pixels - original
    # The difference of signed integers may need their sign's bit.
    return difference.view(f"u{difference.itemsize}") if difference.dtype.kind == "i" else difference


def _marked(mask: Mask, pixels: Array) -> Mask:
    return Mask(pixels if mask.valid is None else pixels & mask.valid, mask.valid)


@node(halo=_reach)
def morph_image(
    image: Image, *, operation: Operation = "open", radius: Radius = 1, footprint: Footprint = "disk"
) -> Image:
    """Grey morphology with a flat footprint."""
    return Image(_morph(image, operation, reaches_of(footprint, radius)), image.valid)


@node(halo=_reach)
def morph_mask(
    mask: Mask, *, operation: Operation = "open", radius: Radius = 1, footprint: Footprint = "disk"
) -> Mask:
    """Binary morphology."""
    return _marked(mask, _morph(mask, operation, reaches_of(footprint, radius)))


def _small_parts(pixels: Array, max_area: int, connectivity: int) -> Array:
    """A part that reaches from a tile to the end of its halo is too large, so a cut one is never small."""
    from skimage import measure

    labels = measure.label(pixels, connectivity=connectivity)
    small: Array = pixels & (np.bincount(labels.ravel()) <= max_area)[labels]
    return small


@node(halo=lambda max_area: max_area)
def remove_specks(
    mask: Mask, *, max_area: Annotated[int, param("The largest speck, in pixels", ge=1)] = 16
) -> Mask:
    """Clear small 8-connected regions."""
    pixels = mask.filled()
    return Mask(pixels & ~_small_parts(pixels, max_area, 2), mask.valid)


@node(halo=lambda max_area: max_area)
def fill_small_holes(
    mask: Mask, *, max_area: Annotated[int, param("The largest hole, in pixels", ge=1)] = 64
) -> Mask:
    """Fill small 4-connected parts of the ground."""
    pixels = mask.filled()
    return _marked(mask, pixels | _small_parts(~pixels, max_area, 1))


@node(halo=lambda passes: 2 * passes)
def thin_mask(
    mask: Mask, *, passes: Annotated[int, param("Each takes a pixel from every side", ge=1)] = 16
) -> Mask:
    """Thin strokes of up to twice `passes` in width to skeletons of one pixel."""
    from skimage import morphology

    return Mask(morphology.thin(mask.filled(), passes), mask.valid)
