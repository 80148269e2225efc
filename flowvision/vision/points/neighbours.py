"""The points around each point, from which bases and voters are drawn."""

from __future__ import annotations

from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.places import as_pairs
from flowvision.vision.points.sets import Points

NOBODY = -1
THINNING = 3
FEWEST_IN_LEVEL = 8


def distinct_points(points: Points) -> tuple[Array, Array, complex]:
    """The places from the centre of their bounding box, the row of each, and that centre.

    They are sorted by y and then x, so that the order of the rows has no effect. Of points in one place,
    the heaviest stands for all.
    """
    if not len(points.x):
        return np.zeros(0, complex), np.zeros(0, np.int64), 0j
    centre = complex(points.x.min() + points.x.max(), points.y.min() + points.y.max()) / 2
    places = points.x + 1j * points.y - centre
    rows = np.lexsort((*([] if points.weight is None else [-points.weight]), places.real, places.imag))
    rows = rows[np.append(True, np.diff(places[rows]) != 0)]
    return places[rows], rows, centre


def search_tree(places: Array) -> Any:
    from scipy.spatial import cKDTree

    return cKDTree(as_pairs(places))


def nearest_others(places: Array, count: int) -> tuple[Array, Array]:
    """A row for each point: itself and up to `count` others, nearest first. Distances, then indices."""
    ranks = range(1, min(count + 1, max(len(places), 1)) + 1)
    return search_tree(places).query(as_pairs(places), ranks)  # type: ignore[no-any-return]


def levels_by_weight(points: Points, rows: Array) -> list[Array]:
    """Ever larger choices of the heaviest of these rows, as indices into them, and last all.

    In one of them, a scene is about as dense as a model, however many fainter points either has.
    """
    levels = [np.arange(len(rows))]
    if points.weight is not None:
        weights = points.weight[rows]
        ranked, count = np.sort(weights), len(rows)
        while (count := count // THINNING) >= FEWEST_IN_LEVEL:
            heavy = np.flatnonzero(weights >= ranked[-count])
            if 2 * len(heavy) <= len(levels[0]):
                levels.insert(0, heavy)
    return levels


def neighbourhoods(places: Array, levels: list[Array], count: int) -> Array:
    """A row for each point of each level: the point, and its `count` nearest there, or `NOBODY`."""
    found = np.full((sum(map(len, levels)), count + 1), NOBODY, np.int32)
    first = 0
    for level in levels:
        near = level[nearest_others(places[level], count)[1]]
        found[first : first + len(level), : near.shape[1]] = near
        first += len(level)
    return found
