"""Telling figures from a plain ground, whether they are brighter or darker than it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Reduce
from flowvision.engine.rasters import Image, Mask
from flowvision.engine.values import Array, Value
from flowvision.vision.pixels.histogram import Histogram, histogram, otsu

FAINT = 0.4  # Of the way from the ground to Otsu's level.
NOISE_REACH = 3.5  # In standard deviations.


@dataclass(frozen=True, eq=False)
class Backdrop(Value):
    """The ground's `grey` and `noise`, and the `level` beyond which figures lie: above it if `bright`."""

    grey: float
    noise: float
    level: float
    bright: bool


@node(split=Reduce(lambda a, b: Histogram(a.values, a.counts + b.counts)))
def border_histogram(image: Image, *, tile: Tile) -> Histogram:
    """Count the valid pixels along the image's border by value, in the bins of `histogram`."""
    on_border = np.ones(image.shape, bool)
    if (inner := tile.frame.grow(-1).clip(tile.window)).area:
        on_border[inner.within(tile.window)] = False
    valid = on_border if image.valid is None else on_border & image.valid
    counted: Histogram = histogram.function(Image(image.pixels, valid, image.box, lambda: image.survey))
    return counted


def _median(values: Array, counts: Array) -> float:
    order = np.argsort(values, kind="stable")
    return float(values[order][np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2)])


@node
def find_ground(
    histogram: Histogram,
    border: Histogram,
    *,
    polarity: Annotated[
        Literal["auto", "bright", "dark"],
        param("The figures; by default, the ground is what the border shows"),
    ] = "auto",
    level: Annotated[
        float | None, param("The grey value that parts figures from ground; by default it is found")
    ] = None,
    faint: Annotated[bool, param("Put the level near the ground, for figures of several greys")] = False,
) -> Backdrop:
    """Find the ground's grey, and the level that parts figures from it.

    That is Otsu's level, unless the figures are so few that it would only part the ground's noise.
    """
    values, counts = histogram.values.astype(float), histogram.counts
    middle = otsu.function(histogram) if level is None else level
    ground = border.counts if border.counts.any() else counts
    grey = _median(values, ground)
    is_bright = polarity == "bright"
    if polarity == "auto":
        is_bright = (counts * (values - grey) ** 3).sum() >= 0 if level is None else grey <= level
    elif is_bright != (grey <= middle):
        # Figures cover the border, or the ground's noise reaches across the level.
        ground = counts * ((values <= middle) == is_bright)
        grey = _median(values, ground)
    noise = 1.48 * _median(abs(values - grey), ground)
    if level is not None:
        return Backdrop(grey, noise, level, bool(is_bright))

    sign = 1 if is_bright else -1
    contrasts, reach = sign * (values - grey), sign * (middle - grey)
    if reach < noise:
        beyond = counts * (contrasts > NOISE_REACH * noise)
        reach = max(_median(contrasts, beyond) / 2, 2 * noise)
    if faint:
        reach = min(reach, max(FAINT * reach, 2 * noise))
    return Backdrop(grey, noise, grey + sign * reach, bool(is_bright))


@node(halo=lambda sigma: math.ceil(4 * sigma), store=False)
def mark_figures(
    image: Image,
    ground: Backdrop,
    *,
    sigma: Annotated[float, param("The blur that quiets noise first, in pixels", ge=0, le=20)] = 0.7,
) -> Mask:
    """Mark the pixels that stand out from the ground. Invalid pixels count as ground."""
    from scipy import ndimage

    valid = True if image.valid is None else image.valid
    contrast = ndimage.gaussian_filter(np.where(valid, image.pixels.astype(float) - ground.grey, 0), sigma)
    reach = ground.level - ground.grey
    return Mask((contrast > reach if ground.bright else contrast <= reach) & valid, image.valid)
