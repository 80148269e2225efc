"""Levels that part a histogram, besides Otsu's (Deguchi 2.9.2)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image, Labels
from flowvision.engine.values import Array, Value
from flowvision.vision.maths.normal import density_crossing
from flowvision.vision.pixels.histogram import LARGE_TILE, Histogram, otsu

MOST_STEPS = 2000
SMOOTHINGS = 48
PEAK_OVER_NOISE = 1.8
PEAK_OVER_HIGHEST = 0.02


@dataclass(frozen=True, eq=False)
class Levels(Value):
    """Rising grey values that part an image's classes of pixels."""

    level: Array


def _coarse(histogram: Histogram, most: int) -> tuple[Array, Array]:
    """The filled range in few bins: the greatest value in each, and its count."""
    filled = np.flatnonzero(histogram.counts)
    # Data that was stretched fills only every few bins; bins of a whole number of those have no ripple.
    pitch = max(int(np.gcd.reduce(np.diff(filled))), 1)
    values, counts = (
        each[filled[0] : filled[-1] + 1 : pitch] for each in (histogram.values, histogram.counts)
    )
    firsts = np.arange(0, len(values), -(-len(values) // most))
    return np.maximum.reduceat(values, firsts).astype(float), np.add.reduceat(counts, firsts)


def _is_trivial(histogram: Histogram) -> bool:
    return bool(np.count_nonzero(histogram.counts) <= 2)


def find_valley(histogram: Histogram) -> float | None:
    """scikit-image's `threshold_minimum` takes no saturated bin for a peak, but any stray pixel."""
    from scipy import ndimage, signal

    if _is_trivial(histogram):
        return float(otsu.function(histogram))
    values, counts = _coarse(histogram, 256)
    for sigma in np.geomspace(max(len(values) / 128, 0.5), len(values) / 4, SMOOTHINGS):
        # The roots of counts have the same noise at any height.
        roots = np.sqrt(ndimage.gaussian_filter1d(counts.astype(float), sigma, mode="constant"))
        least = max(PEAK_OVER_NOISE / np.sqrt(sigma), PEAK_OVER_HIGHEST * roots.max())
        peaks = signal.find_peaks(np.pad(roots, 1), prominence=least)[0] - 1
        if len(peaks) == 2:
            between = roots[slice(*peaks)]
            lowest = np.flatnonzero(between == between.min())
            return float(values[peaks[0] + lowest[len(lowest) // 2]])
    return None


@node
def valley_level(histogram: Histogram) -> float:
    """The lowest point between a histogram's two peaks, once it is smoothed until it has no more."""
    if (level := find_valley(histogram)) is None:
        raise InputError("the histogram has no two peaks, and so no valley; use Otsu's level")
    return level


@node
def two_gaussian_level(histogram: Histogram) -> float:
    """Where two normal densities cross, once their mixture is fitted to a histogram.

    The fit is the likeliest near Otsu's two classes, found by expectation and maximisation.
    """
    start: float = otsu.function(histogram)
    if _is_trivial(histogram):
        return start
    tops, counts = _coarse(histogram, 4096)
    filled = histogram.values[histogram.counts > 0]
    values, step = tops - (tops[0] - filled[0]) / 2, tops[1] - tops[0]
    is_upper = np.r_[False, values[1:-1] > start, True]
    shares, last = np.array([~is_upper, is_upper], float), np.zeros(2)
    for _ in range(MOST_STEPS):
        weights = (shares * counts).sum(axis=1)
        means = (shares * counts * values).sum(axis=1) / weights
        squares = (values - means[:, None]) ** 2
        # A bin's own width keeps a class from shrinking onto one value.
        variances = (shares * counts * squares).sum(axis=1) / weights + step**2 / 12
        if np.abs(means - last).max() < 1e-4 * step or weights.min() < 1:
            break
        scores = np.log(weights / np.sqrt(variances))[:, None] - squares / (2 * variances[:, None])
        shares, last = np.exp(scores - np.logaddexp(*scores)), means
    order = np.argsort(means)
    return float(np.clip(density_crossing(means[order], variances[order], weights[order]), *filled[[0, -1]]))


@node
def multi_otsu(
    histogram: Histogram, *, classes: Annotated[int, param("How many classes of grey", ge=2, le=64)] = 3
) -> Levels:
    """The levels that make the variance between several classes greatest.

    An image with fewer values than classes gives fewer levels. Over 1,024 bins are merged to that many.
    """
    if not histogram.counts.any():
        return Levels(np.empty(0))
    values, counts = _coarse(histogram, 1024)
    values, counts = values[counts > 0], counts[counts > 0]
    sizes = np.r_[0, np.cumsum(counts)]
    sums = np.r_[0, np.cumsum(counts * (values - np.average(values, weights=counts)))]
    # What the bins from one place up to another add to the variance, as one class.
    spans = sizes - sizes[:, None]
    merits = np.where(spans > 0, (sums - sums[:, None]) ** 2 / np.maximum(spans, 1), -np.inf)
    best, starts = merits[0], []
    for _ in range(min(classes, len(values)) - 1):
        starts.append((totals := best[:, None] + merits).argmax(axis=0))
        best = totals.max(axis=0)
    cuts = [len(values)]
    for start in reversed(starts):
        cuts.append(start[cuts[-1]])
    return Levels(values[np.array(cuts[:0:-1], int) - 1])


@node
def pick_level(
    levels: Levels, *, number: Annotated[int, param("From 0 for the lowest; -1 is the highest")] = -1
) -> float:
    """One of several levels, for `threshold`."""
    if not -len(levels.level) <= number < len(levels.level):
        raise InputError(f"there is no level {number} among the image's {len(levels.level)}")
    return float(levels.level[number])


@node(halo=0, store=False, tile=LARGE_TILE)
def apply_levels(image: Image, levels: Levels) -> Labels:
    """Give each pixel the number of levels that it is above."""
    classes = np.zeros(image.shape, np.uint8)
    for level in levels.level:
        classes += image.pixels > level
    return Labels(classes, image.valid)
