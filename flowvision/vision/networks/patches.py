"""An object as patches of even grey, and its holes."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.networks.masks import (
    LEVELS,
    MARGIN,
    blurred,
    crop,
    dilated,
    disc,
    each_label,
    eroded,
    flood,
    label,
    quantile,
    square,
)
from flowvision.vision.pixels.ground import Backdrop
from flowvision.vision.pixels.runs import root

RIM = 3.2  # Pixels this near the outline are mixed with the ground.
SIGMA = 1.2
LEAST_STEP = 0.06  # Of the object's contrast.
NOISE_REACH = 3.0
FLAT = 32  # The steepness up to which grey is even.
LEAST_SEED = 4
THINNEST = 5  # In pixels. A thinner patch beside others is the blur between them.
ENCLOSED = 0.6  # The share of its border that a patch has with one that it lies in.
HALF_STROKES = (1, 2, 3, 4.25)
OUTSIDE = 1  # The label of the first gap, which is the margin.


class Zone(NamedTuple):
    """In a `box` of the object's mask: its `own` pixels, and the `whole` with the patches that lie in it."""

    box: Box
    own: Array
    whole: Array
    is_hole: bool = False


def undivided(mask: Array) -> Zone:
    return Zone(Box(0, 0, mask.shape[1], mask.shape[0]), mask, mask)


def patches_of(mask: Array, pixels: Array | None, ground: Backdrop | None, min_area: int) -> list[Zone]:
    """In a drawing of thin lines, only the faces between them are patches."""
    holes, gaps = label(~mask, min_area)
    solid = holes == 0
    if gaps > OUTSIDE:
        holes[holes == OUTSIDE] = 0
        if faces := _faces(solid, holes, gaps):
            return faces

    zones, taken = [undivided(solid)], solid
    if pixels is not None and ground is not None and np.count_nonzero(core := eroded(solid, disc(RIM))):
        contrast = np.subtract(pixels, ground.grey, dtype=float)
        # In units of the object's own contrast, 32 bits hold any image.
        unit = quantile(abs(contrast[core]), 0.9) or 1.0
        contrast = np.multiply(contrast, (1 if ground.bright else -1) / unit, dtype=float).astype(np.float32)
        labels, count = _split_by_grey(solid, core, contrast, ground.noise / unit, min_area)
        labels, patches = _trimmed(labels, count, contrast, min_area)
        zones, taken = _with_enclosed(labels, patches), labels != 0
    for number, close_box, _ in each_label(holes, gaps) if gaps > OUTSIDE else ():
        # A hole takes back the rim that was trimmed from around it, and needs a margin beyond that.
        hole = crop(holes, box := close_box.grow(1)) == number
        free = ~crop(taken, box) & (crop(solid, box) | hole)
        hole = dilated(dilated(hole, square(3)) & free, square(3)) & free
        zones.append(Zone(box, hole, hole, True))
    return zones


def _faces(solid: Array, holes: Array, count: int) -> list[Zone]:
    """If the object is thin lines around its holes: those, grown to the middle of the lines."""
    if np.count_nonzero(holes) <= np.count_nonzero(solid):
        return []
    half = next((each for each in HALF_STROKES if not eroded(solid, disc(each)).any()), None)
    if half is None:
        return []
    flood(holes, solid & dilated(holes != 0, disc(half + 1)), np.zeros(solid.shape, np.uint16))
    return [Zone(box, face, face) for _, box, face in each_label(holes, count)]


def _split_by_grey(
    solid: Array, core: Array, contrast: Array, noise: float, min_area: int
) -> tuple[Array, int]:
    """Grow the flat places up to the edges between them, and join those that no real edge parts."""
    flat = max(
        NOISE_REACH * noise / (math.sqrt(8 * math.pi) * SIGMA**2),
        LEAST_STEP / (math.sqrt(2 * math.pi) * SIGMA),
    )
    # Differences between neighbours blur a little too.
    sigma, weights = math.sqrt(SIGMA**2 - 1 / 3), core.astype(np.float32)
    steepness = _steepness(blurred(contrast * weights, sigma), blurred(weights, sigma), FLAT / flat)
    labels, count = label(core & (steepness < FLAT), LEAST_SEED)
    if count > 1:
        flood(labels, solid, steepness)
        # A tip is dimmer than its limb, but has hardly any core.
        if _join(labels.ravel(), count, steepness.ravel(), core.ravel(), solid.shape[1], 0.7 * min_area) > 1:
            flood(labels, solid, steepness)
            return labels, count
    return solid.astype(np.int32), 1


@kernel
def _steepness(sums: Array, weights: Array, scale: float) -> Array:
    """Of the weighted mean, which carries the core's greys out over the rim; 0 where that does not reach."""
    size, width, means = sums.size, sums.shape[1], sums.reshape(sums.size)
    divisors, steepness = weights.reshape(size), np.zeros(size, np.uint16)
    for pixel in range(size):
        means[pixel] /= divisors[pixel]
    left, right, below, inner = means[width - 1 :], means[width + 1 :], means[2 * width :], steepness[width:]
    for pixel in range(len(below)):
        across, down = right[pixel] - left[pixel], below[pixel] - means[pixel]
        slope = np.float32(scale / 2) * np.sqrt(across * across + down * down)
        inner[pixel] = np.int32(min(slope, np.float32(LEVELS - 1)) if slope > 0 else np.float32(0))
    return steepness.reshape(sums.shape)


@kernel
def _join(labels: Array, count: int, steepness: Array, core: Array, width: int, least_core: float) -> int:
    """Join the labels whose border is nearly flat, drop those with little core, and count what is left."""
    # Each label has a linked list of its borders with lower ones.
    firsts, cores, borders = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64), 0
    room = 8 * count + 1  # Labels can meet at corners, so their graph is only nearly planar.
    following, others, excess = np.empty(room, np.int64), np.empty(room, np.int64), np.zeros(room)
    rights, belows = labels[1:], labels[width:]
    for pixel in range(len(belows)):
        own = labels[pixel]
        if core[pixel]:
            cores[own] += 1
        if not own or own == rights[pixel] == belows[pixel]:
            continue
        for neighbour in (pixel + 1, pixel + width):
            low, high = min(own, labels[neighbour]), max(own, labels[neighbour])
            if 0 < low < high:
                border = firsts[high]
                while border and others[border] != low:
                    border = following[border]
                if not border and borders + 1 < room:
                    border = borders = borders + 1
                    following[border], others[border], firsts[high] = firsts[high], low, border
                excess[border] += max(steepness[pixel], steepness[neighbour]) + 0.5 - 1.3 * FLAT
    parents, kept = np.empty(count + 1, np.uint32), 0
    for high in range(count + 1):
        parents[high], border = high, firsts[high]
        while border:
            one, other = root(parents, parents[high]), root(parents, parents[others[border]])
            if excess[border] < 0 and one != other:
                parents[max(one, other)] = min(one, other)
                cores[min(one, other)] += cores[max(one, other)]
            border = following[border]
    for own in range(1, count + 1):
        is_root = parents[own] == own
        parents[own] = own * (cores[own] >= least_core) if is_root else parents[parents[own]]
        kept += is_root and parents[own] > 0
    for pixel in range(len(labels)):
        labels[pixel] = parents[np.uint32(labels[pixel])]
    return kept


def _trimmed(
    labels: Array, count: int, contrast: Array, min_area: int
) -> tuple[Array, list[tuple[int, Box, Array]]]:
    """The level that finds a faint patch swells a strong one. Each ends where it has half its contrast."""
    contrast, lost = blurred(contrast, 0.7), np.zeros(labels.shape, bool)
    untrimmed = list(each_label(labels, count))
    for _, box, own in untrimmed:
        window, lost_here = crop(contrast, box), crop(lost, box)
        lost_here |= own & (window < quantile(window[own]) / 2)
    kept = labels * ~lost
    # More than a rim is a faint patch that was too small for a seed.
    if np.count_nonzero(thick := eroded(lost, square(THINNEST))):
        kept[dilated(thick, square(THINNEST))] = count + 1
    (trimmed, count), patches = label(kept, min_area, diagonally=True), []
    for number, box, own in each_label(trimmed, count):
        if np.count_nonzero(eroded(own, square(THINNEST - 1))):
            patches.append((number, box, own))
        else:
            crop(trimmed, box)[own] = 0
    return (trimmed, patches) if patches else (labels, untrimmed)


def _with_enclosed(labels: Array, patches: list[tuple[int, Box, Array]]) -> list[Zone]:
    """A door takes a bite out of a wall, but the wall is still a rectangle."""
    members, zones = defaultdict[int, list[Zone]](list), {}
    by_area = sorted(patches, key=lambda each: np.count_nonzero(each[2]))
    for number, box, own in by_area:
        whole = own.copy() if members[number] else own
        for member in members[number]:
            shared = member.box.clip(box.grow(-MARGIN))
            whole[shared.within(box)] |= member.whole[shared.within(member.box)]
        zones[number] = Zone(box, own, whole)
        if len(zones) < len(patches):
            around = np.bincount(crop(labels, box)[dilated(whole, disc(1)) & ~whole], minlength=1)
            if (outer := int(around.argmax())) and around[outer] >= ENCLOSED * around.sum():
                members[outer].append(zones[number])
    return [zones[number] for number, *_ in patches]
