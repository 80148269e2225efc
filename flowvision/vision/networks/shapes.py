"""Naming a part after the simple shape that fits it best."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.networks.outlines import resampled

SHAPES = ("triangle", "rectangle", "quadrilateral", "ellipse", "blob")
SAMPLES = 96
SIGNS = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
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
    from shapely import affinity

    centre = complex(outline.centroid.x, outline.centroid.y)
    points = resampled(outline, outline.length / SAMPLES) - centre
    spreads, axes = np.linalg.eigh(_moments(points))
    minor, major = np.sqrt(np.maximum(spreads, 1e-6))
    way = complex(*axes[:, 1])
    turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)

    def polygon(corners: Array) -> Any:
        return shapely.convex_hull(shapely.multipoints((corners + centre).view(float).reshape(-1, 2)))

    def misfit(fitted: Any) -> float:
        if not fitted.area:
            return math.inf
        scaled = affinity.scale(fitted, *[math.sqrt(outline.area / fitted.area)] * 2, origin="centroid")
        return float(shapely.symmetric_difference(scaled, outline).area / outline.area)

    fits = {
        "triangle": polygon(_fitted_corners(points, 3)),
        "rectangle": min(
            # A square's moments give no direction, and a burr tilts the least box.
            shapely.oriented_envelope(outline),
            polygon(way * (major * SIGNS.real + 1j * minor * SIGNS.imag)),
            key=misfit,
        ),
        "quadrilateral": polygon(_fitted_corners(points, 4)),
        "ellipse": polygon(2 * way * (major * np.cos(turn) + 1j * minor * np.sin(turn))),
    }
    misfits = {name: misfit(fit) + HANDICAPS[name] for name, fit in fits.items()} | {"blob": WORST_FIT}
    angle = (90 - math.degrees(np.angle(way))) % 180 - 90
    shape = min(misfits, key=misfits.__getitem__)
    return Form(shape, outline.area, centre.real, centre.imag, math.sqrt(12) * major, major / minor, angle)


def _moments(points: Array) -> Array:
    """The second moments per area of a polygon, about the origin: a sum over a fan of triangles."""
    onward = np.roll(points, -1)
    areas = (points.conj() * onward).imag
    terms = np.stack([points, onward, points + onward]).view(float).reshape(3, -1, 2)
    return np.einsum("n,kni,knj->ij", areas, terms, terms) / (12 * areas.sum())  # type: ignore[no-any-return]


def _fitted_corners(points: Array, count: int) -> Array:
    """Drop the points that matter least, then fit a line to each side: blur has rounded the corners."""
    kept = list(range(len(points)))
    places = points.tolist()

    def area(at: int) -> float:
        before, here, after = (places[kept[each % len(kept)]] for each in (at - 1, at, at + 1))
        return float(((here - before).conjugate() * (after - here)).imag)

    areas = [area(at) for at in range(len(kept))]
    while len(kept) > count:
        at = areas.index(min(areas))
        del kept[at], areas[at]
        areas[at - 1], areas[at % len(kept)] = area(at - 1), area(at)
    middles, ways = np.empty((2, count), complex)
    for side, (start, stop) in enumerate(zip(kept, [*kept[1:], kept[0] + len(points)], strict=True)):
        trim = (stop - start) // 6
        own = points.take(np.arange(start + trim, stop + 1 - trim), mode="wrap")
        middles[side] = own.mean()
        ways[side] = np.exp(0.5j * np.angle(((own - own.mean()) ** 2).sum()))
    sines = (ways.conj() * np.roll(ways, 1)).imag
    if abs(sines).min() < 0.02:
        return points[kept]
    return middles + ways * ((np.roll(middles, 1) - middles).conj() * np.roll(ways, 1)).imag / sines  # type: ignore[no-any-return]
