"""A model's groups: the few edges that fix a pose once they are matched (Lowe 6.2)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined

# A WEDGE is a corner with the far ends of both its edges. An ELBOW and a FORK have three edges at right
# angles: a stem, with an arm at each of its ends or with both at its start. A RING is a circle, and a BARREL
# the wall of a cylinder, from the middle of one end along its axis.
WEDGE, RING, BARREL, ELBOW, FORK = range(5)
# Elbows and forks are filed by their handedness too.
KEYS = 7
# The rows of `frame` are the first edge's direction, and two more. In a wedge or a ring, `sizes` are the
# first edge's length and the place of the second's end in that frame; in a barrel, the length, 0 and the
# radius; else, the lengths of the stem and the arms.
BASIS = np.dtype(
    [("key", "i8"), ("origin", "f8", 3), ("frame", "f8", (3, 3)), ("sizes", "f8", 3), ("edges", "i8", 3)]
)
MOST_LINES, SHORTEST_LINE = 120, 0.06
MOST_PER_KEY = 500
MOST_RINGS, SPINS = 8, 36
TOUCHING, SQUARE, SHARPEST = 0.012, math.sin(math.radians(3)), math.sin(math.radians(14))


class _Corner(NamedTuple):
    """Where a line, at its start (0) or its end (1), meets another, or would but for a chamfer or fillet."""

    line: int
    end: int
    place: Array
    other: int
    other_end: int


@inlined
def key_of(kind: int, is_left_handed: bool) -> int:
    return kind + 2 * is_left_handed


def prominent(lines: Array, rings: Array) -> tuple[Array, Array]:
    lengths = np.linalg.norm(lines["end"] - lines["start"], axis=1)
    largest = rings["radius"].max(initial=0)
    return lines[lengths >= SHORTEST_LINE][:MOST_LINES], rings[rings["radius"] >= largest / 3][:MOST_RINGS]


def bases_of(lines: Array, rings: Array, walls: Array, symmetries: Array, axis: Array) -> Array:
    """Sorted by key, with one of each set that the symmetries make alike."""
    ends = np.stack([lines["start"], lines["end"]], axis=1)
    corners = _corners(ends)
    bases = np.array([*_straight(ends, corners), *_round(rings, walls, len(lines), axis)], BASIS)
    chosen = []
    for key in range(KEYS):
        own = _distinct(bases[bases["key"] == key], symmetries)
        chosen.append(own[np.argsort(-_worth(own), kind="stable")[:MOST_PER_KEY]])
    return np.concatenate(chosen)


def _worth(bases: Array) -> Array:
    first, second, third = bases["sizes"].T
    worths: Array = first * np.where(bases["key"] < ELBOW, third, np.sqrt(abs(second * third)))
    return worths


def _corners(ends: Array) -> list[_Corner]:
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    ways = (ends[:, 1] - ends[:, 0]) / lengths[:, None]
    normals, apart = np.cross(ways[:, None], ways), ends[:, 0] - ends[:, None, 0]
    sines = np.maximum(np.linalg.norm(normals, axis=2), 1e-9)
    along = (np.cross(apart, ways) * normals).sum(axis=2) / sines**2
    end = along > lengths[:, None] / 2
    gap = np.where(end, along - lengths[:, None], -along)
    reaches = (gap > -TOUCHING) & (gap < np.minimum(0.5 * lengths[:, None], 0.25))
    meets = (sines > SHARPEST) & (abs((apart * normals).sum(axis=2)) < TOUCHING * sines) & reaches & reaches.T
    return [
        _Corner(
            one,
            int(end[one, other]),
            ends[one, 0] + along[one, other] * ways[one],
            other,
            int(end[other, one]),
        )
        for one, other in np.argwhere(meets).tolist()
    ]


def _straight(ends: Array, corners: list[_Corner]) -> Iterator[tuple[object, ...]]:
    at: dict[tuple[int, int], list[_Corner]] = {}
    for corner in corners:
        at.setdefault((corner.line, corner.end), []).append(corner)
    stops = {}
    for line, end in itertools.product(range(len(ends)), range(2)):
        places = [ends[line, end]]
        for corner in at.get((line, end), ()):
            if min(math.dist(corner.place, place) for place in places) > 4 * TOUCHING:
                places.append(corner.place)
        stops[line, end] = places[:2]

    def arm(corner: _Corner) -> tuple[Array, float]:
        reach = ends[corner.other, 1 - corner.other_end] - corner.place
        return reach / math.hypot(*reach), math.hypot(*reach)

    for corner in corners:
        (second, second_length), origin = arm(corner), corner.place
        far_stops = stops[corner.line, 1 - corner.end]
        first = (far_stops[0] - origin) / math.dist(far_stops[0], origin)
        cosine = float(first @ second)
        sine = math.sqrt(1 - cosine**2)
        across = (second - cosine * first) / sine
        normal = np.cross(first, across)
        for one, other in itertools.product(far_stops, stops[corner.other, 1 - corner.other_end]):
            sizes = math.dist(one, origin), cosine * math.dist(other, origin), sine * math.dist(other, origin)
            yield WEDGE, origin, (first, across, normal), sizes, (corner.line, corner.other, corner.other)
        if abs(cosine) > SQUARE:
            continue
        for end in range(2):
            for partner in at.get((corner.line, end), ()):
                third, third_length = arm(partner)
                side, is_fork = float(third @ normal), end == corner.end
                if abs(side) < math.sqrt(1 - SQUARE**2) or (
                    is_fork and math.dist(partner.place, origin) > TOUCHING
                ):
                    continue
                frame, edges = (
                    (first, across, normal * np.sign(side)),
                    (corner.line, corner.other, partner.other),
                )
                for stop in far_stops if is_fork else [partner.place]:
                    sizes = math.dist(stop, origin), second_length, third_length
                    key = key_of.py_func(FORK if is_fork else ELBOW, side < 0)  # type: ignore[attr-defined]
                    yield key, origin, frame, sizes, edges


def plane_of(axis: Array) -> tuple[Array, Array]:
    """Two unit vectors that make a right-handed frame with the axis."""
    first = np.cross(axis, np.eye(3)[abs(axis).argmin()])
    first /= np.linalg.norm(first)
    return first, np.cross(axis, first)


def _round(rings: Array, walls: Array, first_number: int, spindle: Array) -> Iterator[tuple[object, ...]]:
    """An ellipse leaves the turn about its axis open, so a ring is entered at every turn, from either side.

    `walls` holds the length of the cylinder that stands on each side of each ring, or 0.
    """
    for number, ring in enumerate(rings, first_number):
        for axis, wall in zip((ring["axis"], -ring["axis"]), walls[number - first_number], strict=True):
            one, other = plane_of(axis)
            for angle in np.linspace(0, 2 * math.pi, 1 if spindle.any() else SPINS, endpoint=False):
                first = math.cos(angle) * one + math.sin(angle) * other
                frame = first, np.cross(axis, first), axis
                yield RING, ring["centre"], frame, (ring["radius"], 0, ring["radius"]), (number,) * 3
                if wall:
                    yield BARREL, ring["centre"], (axis, *frame[:2]), (wall, 0, ring["radius"]), (number,) * 3


def _distinct(bases: Array, symmetries: Array) -> Array:
    from scipy.spatial import KDTree

    def signature(rotation: Array) -> Array:
        turned = np.concatenate([bases["origin"][:, None], bases["frame"][:, :2] / 3], axis=1) @ rotation.T
        return np.column_stack([turned.reshape(-1, 9), bases["sizes"]])

    tree, is_kept = KDTree(signature(np.eye(3))), np.ones(len(bases), bool)
    for rotation in symmetries[1:]:
        _, twins = tree.query(signature(rotation), distance_upper_bound=0.03)
        is_kept &= twins >= np.arange(len(bases))
    return bases.compress(is_kept)
