"""scikit-image's filters, each with the halo that makes it exact across tiles.

Results are in the image's own units. Beyond the border, the last pixel repeats.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image
from flowvision.engine.values import Array

TRUNCATE = 4.0
Sigma = Annotated[float, param("The Gaussian's standard deviation, in pixels", gt=0)]
Radius = Annotated[int, param("How far the footprint reaches from its centre, in pixels", ge=1)]
Footprint = Annotated[Literal["disk", "square", "diamond", "row", "column"], param("The footprint's shape")]


def footprint_of(shape: Footprint, radius: int) -> Array:
    from skimage import morphology

    side = 2 * radius + 1
    boxes = {"square": (side, side), "row": (1, side), "column": (side, 1)}
    return np.ones(boxes[shape], bool) if shape in boxes else getattr(morphology, shape)(radius, bool)


def _reach(sigma: float) -> int:
    return int(TRUNCATE * sigma + 0.5)


def _floats(image: Image) -> Array:
    """Wide enough to hold the pixels, and 0 where they are invalid."""
    pixels = image.pixels.astype(np.promote_types(image.dtype, np.float32))
    return pixels if image.valid is None else np.where(image.valid, pixels, 0)


def _blurred(image: Image, sigma: float) -> Array:
    """Near invalid pixels, the weighted mean of the valid ones."""
    from scipy import ndimage
    from skimage import filters

    blurred: Array = filters.gaussian(_floats(image), sigma, truncate=TRUNCATE)
    if image.valid is not None:
        weights = filters.gaussian(image.valid.astype(blurred.dtype), sigma, truncate=TRUNCATE)
        # Elsewhere the weights are 1 only nearly, and a tile without gaps must give the same bits.
        is_near = ~ndimage.minimum_filter(image.valid, 2 * _reach(sigma) + 1, mode="nearest")
        np.divide(blurred, weights, blurred, where=is_near & image.valid)
    return blurred


@node(halo=_reach)
def gaussian_filter(image: Image, *, sigma: Sigma = 1.0) -> Image:
    """Blur. Invalid pixels do not count, and stay invalid."""
    return Image(_blurred(image, sigma), image.valid)


@node(halo=lambda sigma, ratio: _reach(sigma * ratio))
def band_pass_filter(
    image: Image,
    *,
    sigma: Sigma = 1.0,
    ratio: Annotated[float, param("How many times wider the second Gaussian is", gt=1)] = 1.6,
) -> Image:
    """The difference of two Gaussian blurs, in which bright spots are positive."""
    return Image(_blurred(image, sigma) - _blurred(image, sigma * ratio), image.valid)


@node(halo=_reach)
def unsharp_filter(
    image: Image, *, sigma: Sigma = 1.0, amount: Annotated[float, param("How much detail is added")] = 1.0
) -> Image:
    """Sharpen, by adding the difference from a blurred copy. Nothing is clipped."""
    pixels = _floats(image)
    return Image(pixels + amount * (pixels - _blurred(image, sigma)), image.valid)


@node(halo=lambda radius: radius)
def median_filter(image: Image, *, radius: Radius = 1, footprint: Footprint = "square") -> Image:
    """The median around each pixel. One within `radius` of an invalid pixel becomes invalid."""
    from skimage import filters

    pixels = _floats(image) if image.dtype.kind == "f" else image.pixels
    median: Image = filters.median(pixels, footprint_of(footprint, radius))
    return median


@node(halo=1)
def gradient_filter(
    image: Image,
    *,
    operator: Annotated[Literal["sobel", "scharr", "prewitt"], param("The 3 x 3 weights")] = "sobel",
    along: Annotated[Literal["both", "x", "y"], param("One axis, signed, or the magnitude")] = "both",
) -> Image:
    """The gradient, on scikit-image's scale. A pixel beside an invalid one becomes invalid."""
    from skimage import filters

    axis: Any = {"both": None, "x": 1, "y": 0}[along]
    gradient: Image = getattr(filters, operator)(_floats(image), axis=axis)
    return gradient


@node(halo=1)
def laplace_filter(image: Image) -> Image:
    """Four times each pixel, less its four neighbours. A pixel beside an invalid one becomes invalid."""
    from skimage import filters

    laplacian: Image = filters.laplace(_floats(image))
    return laplacian
