"""Segments, chains and pictures from coordinates. A place is a complex number x + iy."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

import flowvision as fv
from flowvision.vision.curves.segments import SEGMENT


def segments(ends, contrast=0.0):
    """Lines from pairs of places."""
    start, end = np.reshape(np.asarray(ends, complex), (-1, 2)).T
    rows = np.zeros(len(start), SEGMENT)
    rows["x0"], rows["y0"], rows["x1"], rows["y1"] = start.real, start.imag, end.real, end.imag
    rows["length"], rows["contrast"], rows["cx"], rows["cy"] = abs(end - start), contrast, np.nan, np.nan
    for low, high, part in (("left", "right", np.real), ("top", "bottom", np.imag)):
        rows[low] = np.floor(np.minimum(part(start), part(end)))
        rows[high] = np.maximum(part(start), part(end)) + 2
    rows["ax"], rows["ay"] = rows["left"], rows["top"]
    return fv.Segments(rows)


def sides(corners):
    return np.stack([corners, np.roll(corners, -1)], axis=1)


def regular(count, turn=0.0):
    return np.exp(1j * (2 * np.pi * np.arange(count) / count + turn))


def whole(side):
    frame = fv.Box(0, 0, side, side)
    return fv.Tile(frame, frame, frame)


def painted(shape, polygons, ground=60, noise=2.0, seed=0):
    """Polygons as (corners, grey), later ones on top, with blur and noise."""
    fine = Image.new("L", (8 * shape[1], 8 * shape[0]), ground)
    for corners, grey in polygons:
        ImageDraw.Draw(fine).polygon(
            [(8 * z.real + 4, 8 * z.imag + 4) for z in np.asarray(corners, complex)], grey
        )
    image = ndimage.gaussian_filter(np.array(fine.reduce(8), float), 0.6)
    return (image + np.random.default_rng(seed).normal(0, noise, shape)).clip(0, 255).round().astype(np.uint8)
