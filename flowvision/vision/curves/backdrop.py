"""Leaving out the edges of a plain backdrop."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.rasters import Mask
from flowvision.vision.curves.edges import EdgePoints
from flowvision.vision.pixels.filters import reaches_of
from flowvision.vision.pixels.histogram import Histogram
from flowvision.vision.pixels.ranks import extreme

CORE = 0.4  # The narrowest range of greys that holds this share of the pixels is the heart of the backdrop.
WIDEST = 0.3  # Of the range of greys in the image. A wider backdrop is not plain.
MARGIN = 2


class Band(NamedTuple):
    low: float
    high: float


@node
def backdrop_levels(
    histogram: Histogram,
    *,
    spread: Annotated[float, param("The band's width, in widths of the histogram's peak", gt=0)] = 7.0,
) -> Band:
    """The greys between which a plain backdrop lies. If there is none, both levels are the same."""
    values, total = histogram.values.astype(float), np.cumsum(histogram.counts)
    ends = np.searchsorted(total, total - histogram.counts + CORE * total[-1])
    widths = values[ends[ends < len(values)]] - values[ends < len(values)]
    first, step = widths.argmin(), np.diff(values[:2]).sum()
    middle, half = values[first] + widths[first] / 2, spread * (widths[first] + step) / 2
    half *= 2 * half <= WIDEST * np.ptp(values[np.searchsorted(total, total[-1] * np.array([1e-3, 0.999]))])
    return Band(float(middle - half), float(middle + half))


@node(halo=MARGIN, store=False, ordered=True)
def mask_edges(points: EdgePoints, mask: Mask, other_mask: Mask | None = None, *, tile: Tile) -> EdgePoints:
    """Keep the edge points that lie within two pixels of a marked one, in either mask."""
    marked = mask.pixels if other_mask is None else mask.pixels | other_mask.pixels
    near = extreme(marked, reaches_of("square", MARGIN), is_greatest=True)
    points = points.anchored_in(tile.core)
    return points.where(near[points["ay"] - tile.window.top, points["ax"] - tile.window.left])
