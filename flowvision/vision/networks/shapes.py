"""Naming a part after the simple shape that fits it best."""

from __future__ import annotations

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.solver import cross
from flowvision.vision.networks.outlines import resampled

SHAPES = ("triangle", "rectangle", "quadrilateral", "ellipse", "blob")
SAMPLES = 96
SIGNS = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
CIRCLE = np.exp(2j * np.pi * np.arange(48) / 48)
# The share of a part's area that a shape may miss. A quadrilateral fits all that the simpler shapes do.
HANDICAPS = {"triangle": 0.0, "rectangle": 0.0, "quadrilateral": 0.05, "ellipse": 0.0}
WORST_FIT = 0.16


class Form(NamedTuple):
    """`length` is a rectangle's that has the same moments, and `angle` that of its long axis."""

    shape: str
    area: float
    x: float
    y: float
    length: float
    elongation: float
    angle: float


def form_of(outline: Any) -> Form:
    import shapely

    centre = complex(*shapely.get_coordinates(outline.centroid)[0])
    points = resampled(outline, outline.length / SAMPLES) - centre
    spreads, axes = np.linalg.eigh(_moments(points))
    minor, major = np.sqrt(np.maximum(spreads, 1e-6))
    way = complex(*axes[:, 1])
    corners = [
        _fitted_corners(points, 3),
        _fitted_corners(points, 4),
        2 * way * (major * CIRCLE.real + 1j * minor * CIRCLE.imag),
        way * (major * SIGNS.real + 1j * minor * SIGNS.imag),
    ]
    paths = shapely.linestrings(
        (np.concatenate(corners) + centre).view(float).reshape(-1, 2),
        indices=np.repeat(range(len(corners)), [len(each) for each in corners]),
    )
    # A square's moments give no direction, and a burr tilts the least box, so both rectangles are tried.
    fits = np.append(shapely.convex_hull(paths), shapely.oriented_envelope(outline))
    triangle, quadrilateral, ellipse, *rectangles = _misfits(fits, outline)
    named = {
        "triangle": triangle,
        "rectangle": min(rectangles),
        "quadrilateral": quadrilateral,
        "ellipse": ellipse,
    }
    misfits = {name: misfit + HANDICAPS[name] for name, misfit in named.items()} | {"blob": WORST_FIT}
    angle = (90 - math.degrees(np.angle(way))) % 180 - 90
    shape = min(misfits, key=misfits.__getitem__)
    return Form(shape, outline.area, centre.real, centre.imag, math.sqrt(12) * major, major / minor, angle)


def _misfits(fits: Array, outline: Any) -> Array:
    """The share of the outline's area by which each polygon differs from it, once scaled to that area."""
    import shapely

    misfits, has_area = np.full(len(fits), math.inf), shapely.area(fits) > 0
    fits = fits[has_area]
    places, owners = shapely.get_coordinates(fits, return_index=True)
    centres = shapely.get_coordinates(shapely.centroid(fits))[owners]
    scales = np.sqrt(outline.area / shapely.area(fits))[owners, None]
    scaled = shapely.set_coordinates(fits, centres + scales * (places - centres))
    misfits[has_area] = 2 - 2 * shapely.area(shapely.intersection(scaled, outline)) / outline.area
    return misfits


def _moments(points: Array) -> Array:
    """The second moments per area of a polygon, about the origin: a sum over a fan of triangles."""
    onward = np.roll(points, -1)
    areas = (points.conj() * onward).imag
    terms = np.stack([points, onward, points + onward]).view(float).reshape(3, -1, 2)
    return np.einsum("n,kni,knj->ij", areas, terms, terms) / (12 * areas.sum())  # type: ignore[no-any-return]


@kernel
def _fitted_corners(points: Array, count: int) -> Array:
    """Drop the points that matter least, then fit a line to each side: blur has rounded the corners."""
    size = len(points)
    kept = np.arange(size)
    for left in range(size, count, -1):
        least, dropped = math.inf, 0
        for at in range(left):
            before, here = points[kept[at - 1 if at else left - 1]], points[kept[at]]
            area = cross(here - before, points[kept[at + 1 if at + 1 < left else 0]] - here)
            if area < least:
                least, dropped = area, at
        for at in range(dropped, left - 1):
            kept[at] = kept[at + 1]
    middles, ways, corners = (
        np.empty(count, np.complex128),
        np.empty(count, np.complex128),
        np.empty(count, np.complex128),
    )
    for side in range(count):
        start, stop = kept[side], kept[side + 1] if side + 1 < count else kept[0] + size
        trim, total, squares = (stop - start) // 6, 0j, 0j
        own = range(start + trim, stop + 1 - trim)
        for at in own:
            total += points[at % size]
        middles[side] = total / len(own)
        for at in own:
            squares += (points[at % size] - middles[side]) ** 2
        ways[side] = cmath.rect(1.0, cmath.phase(squares) / 2)
    for side in range(count):
        sine = cross(ways[side], ways[side - 1])
        if abs(sine) < 0.02:
            for each in range(count):
                corners[each] = points[kept[each]]
            break
        corners[side] = middles[side] + ways[side] * (
            cross(middles[side - 1] - middles[side], ways[side - 1]) / sine
        )
    return corners
