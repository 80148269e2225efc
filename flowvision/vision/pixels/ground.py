"""Telling figures from a plain ground, whether they are brighter or darker than it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Reduce
from flowvision.engine.rasters import Image, Mask
from flowvision.engine.values import Array, Value
from flowvision.vision.pixels.histogram import LARGE_TILE, Histogram, histogram, otsu
from flowvision.vision.pixels.plain import in_kernel_type
from flowvision.vision.pixels.smoothing import blur, blur_reach

FAINT = 0.4  # Of the way from the ground to Otsu's level.
NOISE_REACH = 3.5  # In standard deviations.
CLEAR = 3.0  # The same. A texture's tail gives a level nearer than this.


@dataclass(frozen=True, eq=False)
class Backdrop(Value):
    """The ground's `grey` and `noise`, and the `level` beyond which figures lie: above it if `bright`."""

    grey: float
    noise: float
    level: float
    bright: bool


def along_border(image: Image, tile: Tile, corners_only: bool = False) -> Image:
    """A tile's pixels on the border of the whole image, in one row."""
    frame, core = tile.frame, tile.core
    y, x = np.arange(core.top, core.bottom), np.arange(core.left, core.right)
    is_outer_row = (y == frame.top) | (y == frame.bottom - 1)
    is_outer_column = (x == frame.left) | (x == frame.right - 1)
    parts = [np.ix_(is_outer_row, is_outer_column)]
    if not corners_only:
        parts += [np.ix_(is_outer_row, ~is_outer_column), np.ix_(~is_outer_row, is_outer_column)]

    def row_of(values: Array) -> Array:
        return np.concatenate([values[part].ravel() for part in parts])[None]

    valid = None if image.valid is None else row_of(image.valid)
    return Image(row_of(image.pixels), valid, None, lambda: image.survey)


@node(split=Reduce(lambda a, b: Histogram(a.values, a.counts + b.counts)), tile=LARGE_TILE)
def border_histogram(image: Image, *, tile: Tile) -> Histogram:
    """Count the valid pixels along the image's border by value, in the bins of `histogram`."""
    counted: Histogram = histogram.function(along_border(image, tile))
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
    contrasts = sign * (values - grey)
    # Otsu's level is the foot of any gap in the histogram. There, blur would swell or shrink a crisp figure.
    following = next(iter(values[(values > middle) & (counts > 0)]), middle)
    near, far = sorted((sign * (middle - grey), sign * (float(following) - grey)))
    reach = max(near, far / 4) if faint else (near + far) / 2
    if near < noise:
        beyond = counts * (contrasts > NOISE_REACH * noise)
        reach = max(_median(contrasts, beyond) / 2, 2 * noise)
    if faint:
        reach = min(reach, max(FAINT * reach, 2 * noise))
    return Backdrop(grey, noise, grey + sign * reach, bool(is_bright))


@node
def figure_level(histogram: Histogram) -> float:
    """Otsu's level; or, if that only parts the ground's noise, one beyond which a few figures stand clear."""
    middle: float = otsu.function(histogram)
    ground: Backdrop = find_ground.function(histogram, histogram)
    is_in_noise = abs(middle - ground.grey) < ground.noise
    return ground.level if is_in_noise and abs(ground.level - ground.grey) >= CLEAR * ground.noise else middle


@node(halo=blur_reach, store=False)
def mark_figures(
    image: Image,
    ground: Backdrop,
    *,
    sigma: Annotated[float, param("The blur that quiets noise first, in pixels", ge=0, le=20)] = 0.7,
) -> Mask:
    """Mark the pixels that stand out from the ground. Invalid pixels count as ground."""
    pixels = in_kernel_type(image.pixels)
    contrast = np.subtract(pixels, ground.grey, dtype=np.promote_types(pixels.dtype, np.float32))
    if image.valid is not None:
        contrast[~image.valid] = 0
    if sigma:
        contrast = blur(contrast, sigma)
    reach = ground.level - ground.grey
    marked = contrast > reach if ground.bright else contrast <= reach
    return Mask(marked if image.valid is None else marked & image.valid, image.valid)
