"""Splitting touching objects."""

from typing import Annotated

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Fragments, Stitch
from flowvision.engine.rasters import Mask
from flowvision.engine.tables import Table
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.pixels.objects import Objects, find_objects, join_objects, objects_in
from flowvision.vision.pixels.runs import root


def _join_and_split(fragments: Table, starts: Array, largest: int | None, depth: float) -> Objects:
    return _split(join_objects(fragments, starts, 1, None), largest, depth)


@node(split=Stitch(_join_and_split))
def split_touching(
    mask: Mask,
    *,
    largest: Annotated[
        int | None, param("Leave clumps whole that are wider or taller, in pixels", ge=1)
    ] = None,
    depth: Annotated[float, param("How much narrower, in radius, a neck must be to be cut", gt=0)] = 1.0,
    tile: Tile,
) -> Fragments[Objects]:
    """Split clumps of rounded objects at their necks, by the watershed of the distance to the outline.

    Memory follows the box of the largest clump that is split.
    """
    clumps = find_objects.function(mask, tile=tile)
    return Fragments(_split(clumps.finished, largest, depth), clumps.open, clumps.contacts)


def _split(clumps: Objects, largest: int | None, depth: float) -> Objects:
    from scipy import ndimage

    left, top, right, bottom = clumps.bounds()
    is_whole = np.maximum(right - left, bottom - top) > (largest or np.inf)
    if is_whole.all():
        return clumps
    flooded = clumps.where(~is_whole)
    box = flooded.extent().grow(1)
    squares = _squared_distances(
        ndimage.distance_transform_edt(flooded.paint(box), return_distances=False, return_indices=True)
    )
    labels = _flood(squares, *_sort_by_height(squares), box.shape[1], float(depth))
    return Objects.merge([clumps.where(is_whole).compact(), objects_in(labels.reshape(box.shape), box)])


@kernel
def _squared_distances(nearest: Array) -> Array:
    _, height, width = nearest.shape
    squares = np.empty(height * width, np.int32)
    for y in range(height):
        for x in range(width):
            dx, dy = nearest[1, y, x] - x, nearest[0, y, x] - y
            squares[y * width + x] = dx * dx + dy * dy
    return squares


@kernel
def _sort_by_height(heights: Array) -> tuple[Array, Array]:
    """The pixels above 0, those of one height in raster order, and where each height ends among them."""
    highest = 0
    for height in heights:
        highest = max(highest, height)
    ends = np.zeros(highest + 2, np.int64)
    for height in heights:
        ends[height + 1] += height > 0
    for level in range(highest + 1):
        ends[level + 1] += ends[level]
    order = np.empty(ends[-1], np.int64)
    for pixel in range(len(heights)):
        if heights[pixel]:
            order[ends[heights[pixel]]] = pixel
            ends[heights[pixel]] += 1
    return order, ends[:-1]


@kernel
def _flood(squares: Array, order: Array, ends: Array, width: int, depth: float) -> Array:
    """Label the pixels from the peaks down. A plateau is shared out from its rim, breadth first.

    A peak that rises no more than `depth` above its pass joins its neighbour. Ties go by the order within
    a clump, so other clumps make no difference.
    """
    around = (-width, -1, 1, width, -width - 1, -width + 1, width - 1, width + 1)
    labels, queue = np.zeros(len(squares), np.uint32), np.empty(len(order), np.int64)
    parents, peaks = np.empty(len(order) + 1, np.uint32), np.empty(len(order) + 1)
    basins = 0
    for level in range(len(ends) - 1, 0, -1):
        pixels, distance = order[ends[level - 1] : ends[level]], np.sqrt(level)
        done = queued = 0
        for pixel in pixels:
            highest = pixel
            for step in around:
                highest = pixel + step if squares[pixel + step] > squares[highest] else highest
            if highest != pixel:
                labels[pixel], queue[queued] = labels[highest], pixel
                queued += 1
        seed = 0
        while done < len(pixels):
            if done == queued:  # What is left of this level has no higher neighbour.
                while labels[pixels[seed]]:
                    seed += 1
                basins += 1
                parents[basins], peaks[basins] = basins, distance
                labels[pixels[seed]], queue[queued] = basins, pixels[seed]
                queued += 1
            pixel, done = queue[done], done + 1
            for step in around:
                if not labels[pixel + step] and squares[pixel + step] == level:
                    labels[pixel + step], queue[queued] = labels[pixel], pixel + step
                    queued += 1
                elif labels[pixel + step] and labels[pixel + step] != labels[pixel]:
                    _join_if_shallow(parents, peaks, labels[pixel], labels[pixel + step], distance + depth)
    for pixel in order:
        labels[pixel] = root(parents, labels[pixel])
    return labels


@inlined
def _join_if_shallow(parents: Array, peaks: Array, one: np.uint32, other: np.uint32, least: float) -> None:
    one, other = root(parents, one), root(parents, other)
    # Basins are numbered from the highest peak down.
    if peaks[max(one, other)] <= least:
        parents[max(one, other)] = min(one, other)
