"""Virtual lines from a corner to what may be its shadow, before the light is known (Lowe 5.1)."""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns.cells import Cells
from flowvision.engine.tables import Table, spans
from flowvision.engine.values import Array
from flowvision.vision.curves.segments import Segments
from flowvision.vision.grouping.elements import meeting
from flowvision.vision.grouping.groups import SPAN
from flowvision.vision.grouping.surround import Scene
from flowvision.vision.inference.space.sketch import Sketch, sketch_of
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.solver import cross, length
from flowvision.vision.maths.spatial import count_touching_before

LongestShadow = Annotated[
    float, param("The farthest that a shadow lies from its edge, in pixels", gt=0, le=4000)
]
SHORTEST_SHADOW = 3.0
SHORTEST_ARM = 8.0
BLUNTEST = math.sin(math.radians(25))
GRAZING = math.sin(math.radians(10))  # An edge so near the direction of the light casts no shadow of its own.
ALIKE = math.radians(6)
EXIT = 0.6  # A step from dark to bright, of this share of a shadow's contrast, is too strong to lie in it.
MISS = 2.5  # Pixels by which a corner's ray may miss its shadow.
MOST_RAYS = 400  # For each cell.


class Rays(Table):
    """Virtual lines from a corner at `x`, `y` to a like corner at `to_x`, `to_y`, with their `significance`
    and the `contrast` of the supposed shadow. `is_whole` if an edge's other end has its shadow too."""


@node(split=Cells(lambda longest_shadow: SPAN + longest_shadow))
def pair_corners(segments: Segments, *, longest_shadow: LongestShadow = 200.0, tile: Tile) -> Rays:
    """Join each convex corner to those ahead of it that have the same shape, and are dark inside.

    If many of these virtual lines are parallel or converge, they are rays of light.
    """
    from scipy.spatial import KDTree

    sketch = sketch_of(segments, tile.window)
    vertices, arms = _corners(sketch)
    places, curves = sketch.ends["place"][vertices], sketch.curves.take(arms // 2)
    ways = -sketch.curves["outward"].ravel()[arms]
    # The second arm lies to the right of the first, and a curve is bright on its left.
    is_dark_inside = (arms % 2 == [0, 1]) | (curves["contrast"] == 0)
    is_dark_outside = (arms % 2 == [1, 0]) | (curves["contrast"] == 0)

    # In this space, corners are near if they are near in the image and their arms are alike.
    shapes = np.c_[places / longest_shadow, ways / (2 * ALIKE)].view(float)
    shadows = np.flatnonzero(is_dark_inside.all(axis=1))
    # A ray belongs to the cell of its caster.
    own, x, y = tile.core.opened(tile.frame), places.real + 0.5, places.imag + 0.5
    casters = np.flatnonzero((own.left <= x) & (x < own.right) & (own.top <= y) & (y < own.bottom))
    near = KDTree(shapes[casters]).sparse_distance_matrix(
        KDTree(shapes[shadows]), 1.0, np.inf, output_type="ndarray"
    )
    first, second = np.divmod(np.sort(near["i"] * len(shadows) + near["j"]), max(len(shadows), 1))
    caster, shadow = casters[first], shadows[second]
    distances = abs(places[shadow] - places[caster])
    is_apart = (distances >= SHORTEST_SHADOW) & (distances <= longest_shadow)
    caster, shadow, distances = caster[is_apart], shadow[is_apart], distances[is_apart]

    rays = (places[shadow] - places[caster]) / distances
    facing = (-rays[:, None] / ways[caster]).imag * [1, -1]
    casts = facing > GRAZING
    is_lit = (is_dark_outside[caster] | ~casts).all(axis=1) & casts.any(axis=1)
    # Where a real edge runs between the corners, they are the top and foot of a wall.
    is_lit &= ~((abs(facing) > GRAZING).all(axis=1) & _has_arm_along(sketch, vertices[caster], rays))

    errors = np.maximum(abs(np.angle(ways[shadow] / ways[caster])), 1 / curves["length"][shadow])
    density = np.maximum(curves["end_density"][shadow].max(axis=1), 1 / tile.window.area)
    strengths = -np.log10(density * np.pi * distances**2 * np.prod(errors / np.pi, axis=1) * 4)
    contrasts = curves["contrast"][shadow].min(axis=1)
    best = np.flatnonzero(
        is_lit & (errors < ALIKE + 1 / curves["length"][shadow]).all(axis=1) & (strengths > 0)
    )
    best = best[np.argsort(-strengths[best], kind="stable")]
    best = best[
        _stay_dark(
            sketch.scene, places[caster[best]], places[shadow[best]], ways[shadow[best]], contrasts[best]
        )
    ]
    start, end = places[caster[best]], places[shadow[best]]
    far_ends = sketch.tips.ravel()[arms ^ 1]
    misses = abs(far_ends[shadow[best]] - far_ends[caster[best]] - (end - start)[:, None])
    return Rays.at(
        start.real,
        start.imag,
        to_x=end.real,
        to_y=end.imag,
        significance=strengths[best],
        contrast=contrasts[best],
        is_whole=(casts[best] & (misses < MISS)).any(axis=1),
    )


@kernel
def _stay_dark(scene: Scene, starts: Array, ends: Array, ways: Array, contrasts: Array) -> Array:
    """Tries a line a little inside each corner, which is clear of the curves that meet there.

    It stops when it has enough.
    """
    stays, count = np.zeros(len(starts), np.bool_), 0
    for index in range(len(starts)):
        inwards = (ways[index, 0] + ways[index, 1]) * 3
        start, end = starts[index] + inwards, ends[index] + inwards
        left, top = math.floor(min(start.real, end.real)), math.floor(min(start.imag, end.imag))
        box = left, top, math.ceil(max(start.real, end.real)) + 1, math.ceil(max(start.imag, end.imag)) + 1
        near = scene.found[: count_touching_before(scene.boxes, box, len(scene.elements), scene.found)]
        stays[index] = not leaves_shadow(scene.elements, near, start, end, contrasts[index])
        count += stays[index]
        if count == MOST_RAYS:
            break
    return stays


@borrowing
def leaves_shadow(curves: Array, near: Array, start: complex, end: complex, contrast: float) -> bool:
    """Whether the way from an edge to its shadow steps into light before it gets there."""
    ray, distance = (end - start) * (1 / length(end - start)), length(end - start)
    for number in near:
        curve = curves[number]
        if curve.contrast > EXIT * contrast:
            for half in range(2):
                first, last = (curve.middle, curve.ends[1]) if half else (curve.ends[0], curve.middle)
                # The curve passes from the ray's left to its right, so is brighter on the far side.
                crosses = cross(ray, first - start) < 0 <= cross(ray, last - start)
                if (
                    crosses
                    and SHORTEST_SHADOW
                    < meeting(start, ray, first, last - first)
                    < 0.85 * distance - SHORTEST_SHADOW
                ):
                    return True
    return False


def _arms_at(sketch: Sketch, vertices: Array) -> tuple[Array, Array]:
    """Every end at each of these vertices, and which of them it is at."""
    order = np.argsort(sketch.ends["vertex"], kind="stable")
    counts = sketch.ends["count"][vertices]
    firsts = np.searchsorted(sketch.ends["vertex"][order], vertices)
    return order[spans(firsts, counts)], np.repeat(np.arange(len(vertices)), counts)


def _corners(sketch: Sketch) -> tuple[Array, Array]:
    """The vertex of each corner, and the two ends of lines that make it, from left to right."""
    curves, ways = sketch.curves, -sketch.curves["outward"].ravel()
    is_usable = np.repeat((curves["length"] >= SHORTEST_ARM) & (curves["curvature"] == 0), 2)
    second, first = _arms_at(sketch, sketch.ends["vertex"])
    is_corner = is_usable[first] & is_usable[second] & ((ways[second] / ways[first]).imag > BLUNTEST)
    arms = np.stack([first, second], axis=1)[is_corner]
    return sketch.ends["vertex"][arms[:, 0]], arms


def _has_arm_along(sketch: Sketch, vertices: Array, rays: Array) -> Array:
    arms, owners = _arms_at(sketch, vertices)
    is_along = (-sketch.curves["outward"].ravel()[arms] / rays[owners]).real > math.cos(ALIKE)
    return np.bincount(owners[is_along], minlength=len(vertices)) > 0
