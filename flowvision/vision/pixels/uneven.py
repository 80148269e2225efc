"""Thresholds for uneven light."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image
from flowvision.vision.pixels.histogram import Histogram, otsu
from flowvision.vision.pixels.levels import find_valley, two_gaussian_level
from flowvision.vision.pixels.pyramid import grey_levels
from flowvision.vision.pixels.shading import divide_by_ground

GROUND = 224  # Leaves room for the noise above it.
BOLD = 4  # How many times wider than the others a very dark mark may be.
NOISE_DEVIATIONS = 4
QUARTILE = 0.6745  # Of the normal distribution.
METHODS = {"otsu": otsu.function, "valley": find_valley, "two_gaussians": two_gaussian_level.function}
MarkPolarity = Annotated[
    Literal["dark", "bright"], param("Whether marks are darker or brighter than the ground")
]


def _radius(widest: int) -> int:
    """In cells of 4 pixels."""
    return -(-widest // 8)


@node(halo=lambda widest: 8 * BOLD * _radius(widest) + 16, store=False)
def flatten_light(
    image: Image,
    *,
    widest: Annotated[int, param("The width of the thickest stroke or spot, in pixels", ge=1)] = 32,
    polarity: MarkPolarity = "dark",
) -> Image:
    """Divide an image by the brightness of its ground, which is what remains when the marks are closed over.

    The result is bytes, with dark marks on an even ground of 224. What is wider than `widest` is ground,
    unless it is under half as bright as its surroundings and at most four times that wide.
    """
    if not (grey := grey_levels(image)).grey.size:
        return Image(np.zeros(image.shape, np.uint8), image.valid)
    return Image(
        divide_by_ground(grey, _radius(widest), BOLD * _radius(widest), polarity == "bright", GROUND),
        image.valid,
    )


@node
def mark_level(
    histogram: Histogram,
    *,
    method: Annotated[
        Literal["otsu", "valley", "two_gaussians"], param("How the histogram is parted")
    ] = "otsu",
    min_contrast: Annotated[
        float, param("The least share by which a mark is darker than the ground", ge=0, le=1)
    ] = 0.06,
) -> float:
    """The level of dark marks on an even ground. It keeps clear of the noise, so a blank page stays blank."""
    totals = np.cumsum(histogram.counts)
    places = np.searchsorted(totals, [totals[-1] / 2, totals[-1] * 0.75])
    median, upper = histogram.values[places].astype(float)
    clearance = max(NOISE_DEVIATIONS * (upper - median) / QUARTILE, min_contrast * median)
    level = METHODS[method](histogram)
    # Faint or sparse marks make no peak of their own.
    return float(min(otsu.function(histogram) if level is None else level, median - clearance))
