"""An object as patches of even grey, and its holes."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.networks.ground import Ground

RIM = 2.5  # Pixels this near the outline are mixed with the ground.
SIGMA = 1.2
LEAST_STEP = 0.06  # Of the object's contrast.
NOISE_REACH = 3.0
LEAST_SEED = 10
ENCLOSED = 0.6  # The share of its border that a patch has with one that it lies in.
WIDEST_STROKE = 7.0


def patches_of(
    mask: Array, pixels: Array | None, ground: Ground | None, min_area: int
) -> list[tuple[Array, Array, bool]]:
    """For each patch: its pixels, those with the patches that lie in it, and whether it is a hole.

    `mask` has a blank margin. In a drawing of thin lines, only the faces between them are patches.
    """
    from scipy import ndimage

    holes = ndimage.label(~mask)[0]
    is_kept = np.bincount(holes.ravel()) >= min_area
    is_kept[[0, holes[0, 0]]] = False
    hole_masks = [holes == each for each in np.flatnonzero(is_kept)]
    solid = (holes != holes[0, 0]) & ~is_kept[holes]
    depth = ndimage.distance_transform_edt(solid)
    if 2 * depth.max() <= WIDEST_STROKE and is_kept[holes].sum() > solid.sum():
        distance, nearest = ndimage.distance_transform_edt(~is_kept[holes], return_indices=True)
        faces = np.where((holes != holes[0, 0]) & (distance <= depth.max() + 1), holes[tuple(nearest)], 0)
        return [(face, face, False) for face in (faces == each for each in np.flatnonzero(is_kept))]

    labels = solid.astype(int)
    if pixels is not None and ground is not None and (depth > RIM).any():
        labels = _split_by_grey(solid, depth > RIM, pixels.astype(float), ground, min_area)
    own = {label: labels == label for label in np.unique(labels[solid]).tolist()}
    whole = dict(own)
    for label in sorted(own, key=lambda each: own[each].sum()) if len(own) > 1 else ():
        # A door takes a bite out of a wall, but the wall is still a rectangle.
        around = np.bincount(labels[ndimage.binary_dilation(whole[label]) & ~whole[label]])
        if (outer := int(around.argmax())) and around[outer] >= ENCLOSED * around.sum():
            whole[outer] = whole[outer] | whole[label]
    return [(own[each], whole[each], False) for each in own] + [(each, each, True) for each in hole_masks]


def _split_by_grey(solid: Array, core: Array, pixels: Array, ground: Ground, min_area: int) -> Array:
    """Grow the flat places up to the edges between them, and join those that no real edge parts."""
    from scipy import ndimage
    from skimage.segmentation import watershed

    core = core & np.isfinite(pixels)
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
    labels[np.bincount(labels.ravel())[labels] < min_area] = 0
    return watershed(slope, labels, connectivity=2, mask=solid) if labels.any() else solid.astype(int)  # type: ignore[no-any-return]


def _joined(labels: Array, slope: Array, least: float) -> Array:
    from scipy.sparse import coo_array, csgraph

    count, borders, slopes = int(labels.max()) + 1, [], []
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        low, high = np.minimum(labels[one], labels[other]), np.maximum(labels[one], labels[other])
        is_border = (low > 0) & (low < high)
        borders.append(low[is_border].astype(np.int64) * count + high[is_border])
        slopes.append(np.maximum(slope[one], slope[other])[is_border])
    pairs, owners, lengths = np.unique(np.concatenate(borders), return_inverse=True, return_counts=True)
    weak = pairs[np.bincount(owners, np.concatenate(slopes)) < least * lengths]
    links = coo_array((np.ones(len(weak)), np.divmod(weak, count)), (count, count))
    return csgraph.connected_components(links, directed=False)[1][labels]  # type: ignore[no-any-return]
