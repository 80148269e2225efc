"""Splitting touching objects. It is also the example of a labeller with a largest object size."""

from typing import Annotated

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.node import node, param
from flowvision.engine.rasters import Labels, Mask
from flowvision.engine.values import Array
from flowvision.vision.pixels.objects import Labeller, check_size, find_objects


@node(split=Labeller(lambda largest: largest))
def split_touching(
    mask: Mask,
    *,
    largest: Annotated[int, param("The greatest width or height of a clump, in pixels", ge=1)] = 256,
    depth: Annotated[float, param("How much narrower, in radius, a neck must be to be cut", gt=0)] = 1.0,
    tile: Tile,
) -> Labels:
    """Split clumps of rounded objects at their necks, by the watershed of the distance to the outline."""
    whole = Tile(tile.window, tile.window, tile.window)
    clumps = find_objects.function(mask, tile=whole).finished.touching(tile.core)
    check_size(clumps, largest)
    labels, count = np.zeros(mask.shape, np.int32), 0
    # Each clump is flooded alone: the order in which ties are met must not depend on its neighbours.
    for index in range(len(clumps)):
        clump = clumps.take(np.array([index]))
        box = Box(*(int(side[0]) for side in clump.bounds()))
        parts = _flood(clump.paint(box.grow(1)), depth)[1:-1, 1:-1]
        labels[box.within(tile.window)][parts > 0] = parts[parts > 0] + count
        count += parts.max()
    return Labels(labels)


def _flood(clump: Array, depth: float) -> Array:
    from scipy import ndimage
    from skimage import morphology, segmentation

    if min(clump.shape) <= 2 * depth + 2:
        return clump.astype(np.int32)
    distance = ndimage.distance_transform_edt(clump)
    # Peaks that are parted by a dip of less than `depth` become one plateau.
    summits = morphology.local_maxima(morphology.reconstruction(distance - depth, distance))
    markers, count = ndimage.label(summits & clump, np.ones((3, 3)))
    if count < 2:
        return clump.astype(np.int32)
    parts: Array = segmentation.watershed(-distance, markers, connectivity=2, mask=clump)
    return parts
