"""An object as patches of even grey, and its holes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.maths.spatial import connect
from flowvision.vision.pixels.ground import Backdrop

RIM = 3.2  # Pixels this near the outline are mixed with the ground.
SIGMA = 1.2
LEAST_STEP = 0.06  # Of the object's contrast.
NOISE_REACH = 3.0
LEAST_SEED = 4
THINNEST = 5  # In pixels. A thinner patch beside others is the blur between them.
ENCLOSED = 0.6  # The share of its border that a patch has with one that it lies in.
WIDEST_STROKE = 8.5
MARGIN = 2


class Zone(NamedTuple):
    """In a `box` of the object's mask: its `own` pixels, and the `whole` with the patches that lie in it."""

    box: Box
    own: Array
    whole: Array
    is_hole: bool = False


def patches_of(mask: Array, pixels: Array | None, ground: Backdrop | None, min_area: int) -> Iterator[Zone]:
    """`mask` has a blank margin. In a drawing of thin lines, only the faces between them are patches."""
    from scipy import ndimage

    holes = ndimage.label(~mask)[0]
    filled = holes != holes[0, 0]
    holes[~filled | (np.bincount(holes.ravel())[holes] < min_area)] = 0
    solid = filled & (holes == 0)
    depth = ndimage.distance_transform_edt(solid)
    if 2 * depth.max() <= WIDEST_STROKE and np.count_nonzero(holes) > solid.sum():
        distance, nearest = ndimage.distance_transform_edt(holes == 0, return_indices=True)
        faces = np.where(filled & (distance <= depth.max() + 1), holes[tuple(nearest)], 0)
        yield from (Zone(box, face, face) for _, box, face in _each_label(faces))
        return

    labels = solid.astype(int)
    if pixels is not None and ground is not None and (depth > RIM).any():
        labels = _trimmed(
            _split_by_grey(solid, depth > RIM, pixels, ground, min_area), pixels, ground, min_area
        )
    yield from _with_enclosed(labels)
    for _, box, hole in _each_label(holes):
        # A hole takes back the rim that was trimmed from around it.
        hole = ndimage.binary_dilation(hole, np.ones((3, 3)), MARGIN, labels[box.within(_frame(labels))] == 0)
        yield Zone(box, hole, hole, True)


def _frame(labels: Array) -> Box:
    return Box(0, 0, labels.shape[1], labels.shape[0])


def _each_label(labels: Array) -> Iterator[tuple[int, Box, Array]]:
    from scipy import ndimage

    for label, place in enumerate(ndimage.find_objects(labels), 1):
        if place:
            box = (
                Box(place[1].start, place[0].start, place[1].stop, place[0].stop)
                .grow(MARGIN)
                .clip(_frame(labels))
            )
            yield label, box, labels[box.within(_frame(labels))] == label


def _with_enclosed(labels: Array) -> Iterator[Zone]:
    """A door takes a bite out of a wall, but the wall is still a rectangle."""
    from scipy import ndimage

    members, areas, patches = defaultdict[int, list[int]](list), np.bincount(labels.ravel()), {}
    for label, box, own in sorted(_each_label(labels), key=lambda each: areas[each[0]]):
        window = labels[box.within(_frame(labels))]
        patches[label] = Zone(box, own, whole := own | np.isin(window, members[label]))
        around = np.bincount(window[ndimage.binary_dilation(whole) & ~whole], minlength=1)
        if (outer := int(around.argmax())) and around[outer] >= ENCLOSED * around.sum():
            members[outer] += [label, *members[label]]
    return (patches[label] for label in sorted(patches))


def _split_by_grey(solid: Array, core: Array, pixels: Array, ground: Backdrop, min_area: int) -> Array:
    """Grow the flat places up to the edges between them, and join those that no real edge parts."""
    from scipy import ndimage
    from skimage.segmentation import watershed

    nearest = ndimage.distance_transform_edt(~core, return_distances=False, return_indices=True)
    slope = ndimage.gaussian_gradient_magnitude(pixels[tuple(nearest)], SIGMA)
    contrast = np.percentile(abs(pixels[core] - ground.grey), 90)
    flat = max(
        NOISE_REACH * ground.noise / (math.sqrt(8 * math.pi) * SIGMA**2),
        LEAST_STEP * contrast / (math.sqrt(2 * math.pi) * SIGMA),
    )
    seeds = ndimage.label(core & (slope <= flat))[0]
    seeds[np.bincount(seeds.ravel())[seeds] < LEAST_SEED] = 0
    if len(np.unique(seeds)) < 3:
        return solid.astype(int)
    labels = _joined(watershed(slope, seeds, connectivity=2, mask=solid), slope, 1.3 * flat)
    # A tip is dimmer than its limb, but has hardly any core.
    labels[np.bincount(labels.ravel(), core.ravel())[labels] < 0.7 * min_area] = 0
    return watershed(slope, labels, connectivity=2, mask=solid) if labels.any() else solid.astype(int)


def _trimmed(labels: Array, pixels: Array, ground: Backdrop, min_area: int) -> Array:
    """The level that finds a faint patch swells a strong one. Each ends where it has half its contrast."""
    from scipy import ndimage
    from skimage.measure import label

    contrast = ndimage.gaussian_filter(pixels - ground.grey, 0.7) * (1 if ground.bright else -1)
    halves = ndimage.median(contrast, labels, np.arange(labels.max() + 1)) / 2
    kept = np.where(contrast >= halves[labels], labels, 0)
    # More than a rim is a faint patch that was too small for a seed.
    kept[ndimage.binary_opening((labels > 0) & (kept == 0), np.ones((THINNEST, THINNEST)))] = len(halves)
    trimmed: Array = label(kept)
    is_thick = ndimage.minimum_filter(trimmed, THINNEST - 1) == ndimage.maximum_filter(trimmed, THINNEST - 1)
    trimmed[(np.bincount(trimmed.ravel())[trimmed] < min_area) | ~np.isin(trimmed, trimmed[is_thick])] = 0
    return trimmed if trimmed.any() else labels


def _joined(labels: Array, slope: Array, least: float) -> Array:
    count, borders, slopes = int(labels.max()) + 1, [], []
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        low, high = np.minimum(labels[one], labels[other]), np.maximum(labels[one], labels[other])
        is_border = (low > 0) & (low < high)
        borders.append(low[is_border].astype(np.int64) * count + high[is_border])
        slopes.append(np.maximum(slope[one], slope[other])[is_border])
    pairs, owners, lengths = np.unique(np.concatenate(borders), return_inverse=True, return_counts=True)
    weak = pairs[np.bincount(owners, np.concatenate(slopes)) < least * lengths]
    return np.take(connect(count, np.stack(np.divmod(weak, count), axis=1))[1], labels)
