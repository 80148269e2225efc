"""A scene of points, arranged for the questions that verification asks of it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.node import node
from flowvision.engine.values import Array, Value, read_only
from flowvision.vision.maths.jit import inlined
from flowvision.vision.maths.solver import dot
from flowvision.vision.points.neighbours import NOBODY, distinct_points, levels_by_weight, nearest_others
from flowvision.vision.points.sets import Points

# The field of view is taken to be the smallest polygon around the points whose sides face these ways.
FIELD_SIDES = 16
FIELD_NORMALS = np.exp(2j * np.pi * np.arange(FIELD_SIDES) / FIELD_SIDES)
# A density is the greater of those in the discs that reach to these neighbours.
DENSITY_RANKS = (5, 12)
# Smaller discs would mostly add noise. They count in a scene of small clusters: one in which twice as many
# points have such a neighbour unusually near as chance would give.
CLUSTER_RANKS, UNUSUAL = (1, 2, 3), 0.15
FINEST_DECIMALS = 6


class Layout(NamedTuple):
    """`places` lie in horizontal strips of equally many, each sorted by x, which suits any clustering.

    `ranked_densities` count only points of about as much weight or more, where the points have weights.
    `field` has the distance of each side of the field of view. `grain` is the step to which the coordinates
    were rounded, or 0.
    """

    places: Array
    densities: Array
    ranked_densities: Array
    strip_tops: Array
    strip_size: int
    field: Array
    grain: float


@dataclass(frozen=True, eq=False)
class PointScene(Value):
    """The layout of some points, measured from `centre`, and the row in `points` of each of its places."""

    points: Points
    rows: Array
    centre: Array
    layout_parts: tuple[Any, ...]  # A named tuple cannot be stored.

    @property
    def layout(self) -> Layout:
        return Layout._make(read_only(part) if np.ndim(part) else part for part in self.layout_parts)

    def columns(self) -> dict[str, Array]:
        x, y = self.points.x[self.rows], self.points.y[self.rows]
        return {"x": x, "y": y, "density": self.layout.densities}


@node(store=False)
def survey_points(points: Points) -> PointScene:
    """Find a scene's field of view and the density around each point, which says how easy a match is."""
    places, rows, centre = distinct_points(points)
    strip_size = 2 * math.isqrt(len(places)) + 1
    strip_tops = places.imag[::strip_size].copy()
    order = np.lexsort((places.real, np.arange(len(places)) // strip_size))
    places, rows = places[order], rows[order]
    field = np.array([(places * normal.conjugate()).real.max(initial=-np.inf) for normal in FIELD_NORMALS])
    densities, levels = _densities(places), levels_by_weight(points, rows)
    ranked = densities.copy()
    for level in reversed(levels[:-1]):
        ranked[level] = _densities(places[level])
    # An accident may come from any level.
    layout = places, densities, ranked * len(levels), strip_tops, strip_size, field, _grain(points)
    return PointScene(points, rows, np.array([centre]), layout)


def _densities(places: Array) -> Array:
    from scipy.special import gammaincinv

    if len(places) < 2:
        return np.ones(len(places))
    areas = np.pi * nearest_others(places, max(DENSITY_RANKS))[0] ** 2
    ranks = np.minimum(DENSITY_RANKS, len(places) - 1)
    densities: Array = ((ranks - 0.5) / areas[:, ranks]).max(axis=1)
    broad = ranks[-1] / areas[:, ranks[-1]]
    for rank in CLUSTER_RANKS[: len(places) - 1]:
        is_near = broad * areas[:, rank] < gammaincinv(rank, UNUSUAL)
        if is_near.mean() > 2 * UNUSUAL:
            densities = np.maximum(densities, is_near * (rank - 0.5) / areas[:, rank])
    return densities


def _grain(points: Points) -> float:
    """Rounded points, such as whole pixels, often coincide exactly by accident."""
    coordinates = np.append(points.x, points.y)
    for decimals in range(FINEST_DECIMALS + 1):
        if np.allclose(coordinates.round(decimals), coordinates, rtol=1e-15, atol=0):
            return 10.0**-decimals
    return 0.0


@inlined
def is_in_field(field: Array, place: complex, margin: float) -> bool:
    beyond = -np.inf
    for side in range(FIELD_SIDES):
        beyond = max(beyond, dot(FIELD_NORMALS[side], place) - field[side])
    return bool(beyond <= margin)


@inlined
def nearest_point(scene: Layout, place: complex, reach: float) -> tuple[int, float, int]:
    """The nearest point within reach or `NOBODY`, its squared distance, and the steps that it took."""
    places, tops = scene.places, scene.strip_tops
    strip, span = 0, len(tops)
    while span > 1:
        strip += span // 2 * (tops[strip + span // 2] < place.imag - reach)
        span -= span // 2
    nearest, least, steps = NOBODY, reach * reach, 0
    while strip < len(tops) and tops[strip] <= place.imag + reach:
        point, end = strip * scene.strip_size, min((strip + 1) * scene.strip_size, len(places))
        span = end - point
        while span > 1:
            point += span // 2 * (places[point + span // 2].real < place.real - reach)
            span -= span // 2
        while point < end and places[point].real <= place.real + reach:
            offset = places[point] - place
            if dot(offset, offset) < least:
                nearest, least = point, dot(offset, offset)
            point, steps = point + 1, steps + 1
        strip, steps = strip + 1, steps + 4
    return nearest, least, steps
