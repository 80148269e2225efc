"""The outlines of objects, as polygons."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.pixels.objects import Objects

BLUR, MARGIN = 0.8, 3


def each_mask(objects: Objects) -> Iterator[tuple[Box, Array]]:
    """Each object's box, and its own pixels in it."""
    for index in range(len(objects)):
        one = objects.take(np.array([index]))
        yield (box := one.extent()), one.paint(box)


def centroid(box: Box, mask: Array) -> tuple[float, float]:
    y, x = np.nonzero(mask)
    return box.left + x.mean(), box.top + y.mean()


def outline_of(mask: Array) -> Any:
    """The outer outline of the object in a mask, as a Shapely polygon without the pixels' steps."""
    import shapely
    from scipy import ndimage
    from skimage.measure import find_contours

    solid = ndimage.binary_fill_holes(np.pad(mask, MARGIN)).astype(np.float32)
    blurred = ndimage.gaussian_filter(solid, BLUR)
    # Each pixel stays on its own side: blurring alone would close slits and cut threads.
    field = np.where(solid, np.maximum(blurred, 0.55), np.minimum(blurred, 0.45))
    contours = find_contours(field, 0.5, fully_connected="high")
    return max((shapely.Polygon(each[:, ::-1] - MARGIN) for each in contours), key=lambda each: each.area)


def breadth_of(outline: Any) -> float:
    """Twice the area over the perimeter, which for a shape made of limbs is their width."""
    return float(2 * outline.area / outline.length)


def resampled(outline: Any, spacing: float) -> Array:
    """Evenly spaced points x + iy on a polygon, clockwise on screen."""
    import shapely

    corners = shapely.get_coordinates(shapely.orient_polygons(outline).exterior) @ [1, 1j]
    along = np.r_[0, np.cumsum(abs(np.diff(corners)))]
    count = max(round(along[-1] / spacing), 8)
    return np.interp(np.arange(count) * along[-1] / count, along, corners)  # type: ignore[no-any-return]


def turns_of(points: Array, sigma: float) -> Array:
    """The angle by which the smoothed outline turns at each point; positive where it is convex."""
    from scipy import ndimage

    steps = ndimage.gaussian_filter1d(np.roll(points, -1) - points, sigma, mode="wrap")
    return np.angle(steps * np.roll(steps, 1).conj())  # type: ignore[no-any-return]
