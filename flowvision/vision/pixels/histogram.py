"""Histograms, and the threshold that they suggest."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.patterns import Reduce
from flowvision.engine.rasters import Image, Mask
from flowvision.engine.values import Array, Value, read_only
from flowvision.vision.maths.jit import kernel
from flowvision.vision.pixels.plain import in_kernel_type

LARGE_TILE = 4096  # For nodes so quick that on a smaller tile the engine's share would show.
FLOAT_BINS = 256
MOST_INTEGER_BINS = 2**20
OUTLIER_SPANS = 4  # A lone pixel nearer to the rest than this neither sways a level nor takes their bins.


@dataclass(frozen=True, eq=False)
class Histogram(Value):
    """How many valid pixels fall in each bin, and the value at the bin's centre."""

    values: Array
    counts: Array

    def columns(self) -> dict[str, Array]:
        return {"value": self.values, "count": self.counts}


@node(split=Reduce(lambda a, b: Histogram(a.values, a.counts + b.counts)), tile=LARGE_TILE)
def histogram(image: Image) -> Histogram:
    """Count the valid pixels by value.

    Integers get a bin each. Floats, and integers that span over a million values, get 256 equal bins
    between the image's extremes. A hot or dead pixel, far from all others, counts in the nearest bin.
    """
    pixels = image.pixels if image.valid is None else read_only(image.pixels[image.valid][None])
    if pixels.dtype == np.uint8:
        return Histogram(np.arange(256), _count_bytes(pixels))
    low, high = image.extremes if image.survey.is_widened else image.survey.without_outliers(OUTLIER_SPANS)
    if low >= high:
        return Histogram(np.array([low if low == high else 0.0]), np.array([pixels.size]))
    if pixels.dtype.kind != "f" and high - low < MOST_INTEGER_BINS:
        values = np.arange(int(low), int(high) + 1)
        return Histogram(values, _count_integers(pixels, *values[[0, -1]].astype(pixels.dtype)))
    pixels = in_kernel_type(pixels.astype(np.promote_types(pixels.dtype, np.float32), copy=False))
    # A range of a few last digits has no room for the bins.
    high = max(high, low + 4 * FLOAT_BINS * float(np.spacing(pixels.dtype.type(abs(low)))))
    edges = np.linspace(pixels.dtype.type(low), pixels.dtype.type(high), FLOAT_BINS + 1, dtype=pixels.dtype)
    return Histogram((edges[:-1] + edges[1:]) / 2, _count_between(read_only(pixels), edges))


@kernel
def _count_bytes(pixels: Array) -> Array:
    """Counting pairs of neighbours halves the work; and as they are alike, few of the counters are used."""
    pairs, counts = np.zeros((2, 256 * 256), np.uint32), np.zeros(256, np.int64)
    rows_between_carries = max(2**31 // max(pixels.shape[1], 1), 1)
    for y in range(len(pixels)):
        row = np.ascontiguousarray(pixels[y])
        whole = len(row) // 8 * 8
        for word in row[:whole].view(np.uint64):
            for pair in range(4):
                pairs[pair % 2, (word >> np.uint64(16 * pair)) & np.uint64(0xFFFF)] += np.uint32(1)
        for value in row[whole:]:
            counts[value] += 1
        if (y + 1) % rows_between_carries == 0 or y + 1 == len(pixels):
            for first in range(512):
                seconds, total = pairs.reshape(512, 256)[first], 0
                for second in range(256):
                    counts[second] += seconds[second]
                    total += seconds[second]
                    seconds[second] = 0
                counts[first % 256] += total
    return counts


@kernel
def _count_integers(pixels: Array, low: int, high: int) -> Array:
    counts = np.zeros(np.int64(high) - np.int64(low) + 1, np.int64)
    places = np.empty(pixels.shape[1], np.uint32)
    for y in range(len(pixels)):
        row = np.ascontiguousarray(pixels[y])
        for x in range(len(row)):
            places[x] = np.int64(min(max(row[x], low), high)) - np.int64(low)
        for place in places:
            counts[place] += 1
    return counts


@kernel
def _count_between(pixels: Array, edges: Array) -> Array:
    """A bin holds its lower edge, and the outer bins hold all that lies beyond them."""
    bins = len(edges) - 1
    counts, places = np.zeros(bins, np.int64), np.empty(pixels.shape[1], np.uint32)
    low, span = np.float64(edges[0]), np.float64(edges[-1]) - np.float64(edges[0])
    for y in range(len(pixels)):
        row = np.ascontiguousarray(pixels[y])
        for x in range(len(row)):
            # The nearest edge is sure in spite of rounding, and comparing with it is exact.
            places[x] = np.int32(min(max((row[x] - low) / span * bins + 0.5, 1.0), bins - 1.0))
        for x in range(len(row)):
            counts[np.uint32(places[x] - (row[x] < edges[places[x]]))] += 1
    return counts


@node
def otsu(histogram: Histogram) -> float:
    """The level that best parts a histogram in two, by the discriminant criterion (Deguchi 2.9.2).

    It maximises the variance between the pixels above the level and the rest. An image of one value
    gives that value.
    """
    from skimage.filters.thresholding import threshold_otsu

    if len(filled := np.flatnonzero(histogram.counts)) < 2:
        return float(histogram.values[filled[0]]) if len(filled) else 0.0
    used = slice(filled[0], filled[-1] + 1)
    return float(threshold_otsu(hist=(histogram.counts[used], histogram.values[used])))


@node(halo=0, store=False, tile=LARGE_TILE)
def threshold(
    image: Image,
    level: Annotated[float, param("The grey value that parts bright from dark, in the image's own units")],
    *,
    polarity: Annotated[
        Literal["bright", "dark"], param("Keep what is above the level, or the rest")
    ] = "bright",
) -> Mask:
    """Mark the pixels above a level, or those at or below it. Invalid pixels are never marked."""
    limit = level if image.dtype.kind == "f" else math.floor(level)
    marked = image.pixels > limit if polarity == "bright" else image.pixels <= limit
    return Mask(marked if image.valid is None else marked & image.valid, image.valid)
