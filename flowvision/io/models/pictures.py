"""Pictures of models as people save them: with transparency, or as silhouettes cut tight."""

from __future__ import annotations

from typing import Literal

import numpy as np

from flowvision.engine.rasters import Image, Patch
from flowvision.engine.values import Array

Alpha = Literal["auto", "mask", "outline"]

JUDGED_SIZE = 96  # Pictures are reduced to about this, where grain and noise are too fine for edges.
LEAST_CONTRAST = 0.05
LEAST_OWN_EDGES = 0.4  # As a share of the length of the transparency's boundary.


def interpret(patch: Patch, alpha: Alpha, may_pad: bool) -> tuple[Array, Array | None, int]:
    """The template's pixels, which of them are valid, and the margin that was added on every side."""
    pixels, valid = patch.pixels, patch.valid
    ground: float | None = None
    if pixels.dtype == bool or (pixels.dtype.kind in "iu" and pixels.max() == 1 and pixels.min() == 0):
        pixels = np.where(pixels, np.uint8(255), np.uint8(0))
    if patch.alpha is not None and patch.alpha.min() < patch.alpha.max():
        opacity = patch.alpha / np.float32(patch.alpha.max())
        black, white = Image(pixels, valid).value_range
        grey = np.nan_to_num((pixels - black) / (white - black))
        if alpha == "mask" or (alpha == "auto" and _has_own_edges(grey, opacity >= 0.5)):
            return pixels, (opacity >= 0.5) & (True if valid is None else valid), 0
        pixels, backing = _on_contrasting_ground(grey, opacity)
        valid, ground = None, backing if _border(opacity).any() else None
    elif valid is None:
        ground = _ground_of_tight_silhouette(pixels)
    if ground is None or not may_pad:
        return pixels, valid, 0
    margin = max(max(pixels.shape) // 16, 6)
    return np.pad(pixels, margin, constant_values=ground), None, margin


def _border(pixels: Array) -> Array:
    return np.concatenate(_sides(pixels))


def _sides(pixels: Array) -> list[Array]:
    return [pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]


def _has_own_edges(grey: Array, is_opaque: Array) -> bool:
    """Whether the opaque part can be matched without its boundary."""
    from scipy import ndimage

    rows, columns = np.nonzero(is_opaque)
    step = max(round(np.sqrt((np.ptp(rows) + 1) * (np.ptp(columns) + 1)) / JUDGED_SIZE), 1)
    inside = ndimage.minimum_filter(is_opaque, step)[::step, ::step]
    reduced = ndimage.uniform_filter(grey, step)[::step, ::step]
    slopes = np.abs([ndimage.gaussian_filter(reduced, 1, order, radius=2) for order in ((1, 0), (0, 1))])
    crests = [slope >= ndimage.maximum_filter1d(slope, 3, axis) for axis, slope in enumerate(slopes)]
    # A step of 1 has a slope of 0.35 after this blur.
    is_edge = np.where(slopes[0] > slopes[1], *crests) & (np.hypot(*slopes) > 0.35 * LEAST_CONTRAST)
    own = np.count_nonzero(is_edge & ndimage.minimum_filter(inside, 5))
    return bool(own > LEAST_OWN_EDGES * np.count_nonzero(inside & ~ndimage.minimum_filter(inside, 3)))


def _on_contrasting_ground(grey: Array, opacity: Array) -> tuple[Array, int]:
    from scipy import ndimage

    is_opaque = opacity >= 0.5
    rim = is_opaque & ~ndimage.minimum_filter(is_opaque, 5, mode="constant")
    ground = int(grey[rim].mean() < 0.5)
    return np.rint(255 * (ground + (grey - ground) * opacity)).astype(np.uint8), 255 * ground


def _ground_of_tight_silhouette(pixels: Array) -> float | None:
    """The ground's value, if this is pure black and white, and the shape touches the frame."""
    border = _border(pixels)
    if border.min() == border.max() or pixels.min() != 0 or (white := pixels.max()) not in (1, 255, 65535):
        return None
    from scipy import ndimage

    is_white = pixels > white / 2
    near_edge = ndimage.maximum_filter(is_white, 3) != ndimage.minimum_filter(is_white, 3)
    is_grey = (pixels != 0) & (pixels != white)
    # Antialiasing leaves grey along the edges, and along the frame where an edge runs there.
    if (is_grey & ~near_edge)[1:-1, 1:-1].any():
        return None
    spanning = {tone: _spans_frame(is_white == tone) for tone in (False, True)}
    corners = set(is_white[[0, 0, -1, -1], [0, -1, 0, -1]].tolist())
    if len(corners) == 1 and not (spanning[tone := corners.pop()] and _is_notch(is_white != tone)):
        return float(white * tone)
    if not any(spanning.values()):
        return None  # A piece of a larger pattern.
    # Where either could be the shape, white is, as in a mask.
    return 0.0 if spanning[True] else float(white)


def _spans_frame(shape: Array) -> bool:
    """Whether one piece touches all four sides, as a shape does that was cut to its bounding box."""
    from scipy import ndimage

    labels, _ = ndimage.label(shape, np.ones((3, 3)))
    return bool(set.intersection(*(set(side.tolist()) for side in _sides(labels))) - {0})


def _is_notch(shape: Array) -> bool:
    """Whether this may be a notch in a shape that fills the frame: it meets the frame at its full width."""
    from scipy import ndimage

    labels, _ = ndimage.label(shape)
    boxes = ndimage.find_objects(labels)
    return all(
        count >= 0.8 * (boxes[label - 1][axis].stop - boxes[label - 1][axis].start)
        for side, axis in zip(_sides(labels), (1, 1, 0, 0), strict=True)
        for label, count in zip(*np.unique(side[side > 0], return_counts=True), strict=True)
    )
