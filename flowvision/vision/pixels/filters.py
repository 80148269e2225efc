"""Ordinary filters, as scikit-image defines them, each with the halo that makes it exact across tiles.

Results are in the image's own units. Beyond the border, the last pixel repeats.
"""

from __future__ import annotations

from typing import Annotated, Literal, cast

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image
from flowvision.engine.values import Array
from flowvision.vision.pixels import ranks
from flowvision.vision.pixels.plain import plain_pixels
from flowvision.vision.pixels.smoothing import blur, blur_reach, gradient, laplacian

SIDE_SHARES = {"sobel": 1 / 4, "scharr": 3 / 16, "prewitt": 1 / 3}
Sigma = Annotated[float, param("The Gaussian's standard deviation, in pixels", gt=0)]
Radius = Annotated[int, param("How far the footprint reaches from its centre, in pixels", ge=1)]
Footprint = Annotated[Literal["disk", "square", "diamond", "row", "column"], param("The footprint's shape")]


def reaches_of(shape: Footprint, radius: int) -> Array:
    """How far each row of a footprint reaches from its middle."""
    away = abs(np.arange(-radius, radius + 1))
    return {
        "disk": np.sqrt(radius**2 - away**2).astype(np.int64),
        "square": np.full_like(away, radius),
        "diamond": radius - away,
        "row": np.array([radius]),
        "column": np.zeros_like(away),
    }[shape]


def _blurred(image: Image, sigma: float) -> Array:
    """Near invalid pixels, the weighted mean of the valid ones."""
    blurred = blur(plain_pixels(image), sigma)
    if image.valid is not None:
        weights = blur(image.valid.astype(blurred.dtype), sigma)
        # Elsewhere the weights are 1 only nearly, and a tile without gaps must give the same bits.
        is_near = ~ranks.extreme(image.valid, reaches_of("square", blur_reach(sigma)), is_greatest=False)
        np.divide(blurred, weights, blurred, where=is_near & image.valid)
    return blurred


@node(halo=blur_reach)
def gaussian_filter(image: Image, *, sigma: Sigma = 1.0) -> Image:
    """Blur. Invalid pixels do not count, and stay invalid."""
    return Image(_blurred(image, sigma), image.valid)


@node(halo=lambda sigma, ratio: blur_reach(sigma * ratio))
def band_pass_filter(
    image: Image,
    *,
    sigma: Sigma = 1.0,
    ratio: Annotated[float, param("How many times wider the second Gaussian is", gt=1)] = 1.6,
) -> Image:
    """The difference of two Gaussian blurs, in which bright spots are positive."""
    fine = _blurred(image, sigma)
    return Image(np.subtract(fine, _blurred(image, sigma * ratio), fine), image.valid)


@node(halo=blur_reach)
def unsharp_filter(
    image: Image, *, sigma: Sigma = 1.0, amount: Annotated[float, param("How much detail is added")] = 1.0
) -> Image:
    """Sharpen, by adding the difference from a blurred copy. Nothing is clipped."""
    pixels, detail = plain_pixels(image), _blurred(image, sigma)
    np.subtract(pixels, detail, detail)
    detail *= amount
    return Image(np.add(pixels, detail, detail), image.valid)


@node(halo=lambda radius: radius)
def median_filter(image: Image, *, radius: Radius = 1, footprint: Footprint = "square") -> Image:
    """The median around each pixel. One within `radius` of an invalid pixel becomes invalid."""
    return cast(Image, ranks.median(plain_pixels(image), reaches_of(footprint, radius)))


@node(halo=1)
def gradient_filter(
    image: Image,
    *,
    operator: Annotated[Literal["sobel", "scharr", "prewitt"], param("The 3 x 3 weights")] = "sobel",
    along: Annotated[Literal["both", "x", "y"], param("One axis, signed, or the magnitude")] = "both",
) -> Image:
    """The gradient, on scikit-image's scale. A pixel beside an invalid one becomes invalid."""
    return cast(Image, gradient(plain_pixels(image), SIDE_SHARES[operator], along))


@node(halo=1)
def laplace_filter(image: Image) -> Image:
    """Four times each pixel, less its four neighbours. A pixel beside an invalid one becomes invalid."""
    return cast(Image, laplacian(plain_pixels(image)))
