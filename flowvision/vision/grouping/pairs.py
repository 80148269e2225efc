"""Pairs of segments that are close, collinear or parallel beyond chance (Lowe 3.1)."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.node import node, param
from flowvision.engine.tables import ANCHOR, Table, records
from flowvision.engine.values import Array
from flowvision.vision.curves.segments import PRECISION, Segments
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.significance import log_chance_of_product, significance
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.maths.spatial import BoxIndex, find_touching, index_boxes

RELATIONS = np.array(["proximity", "collinearity", "parallelism"])
PROXIMITY, COLLINEARITY, PARALLELISM = range(3)
PAIR = np.dtype([("relation", "i8"), ("a", "i8"), ("b", "i8"), ("place", "c16"), ("significance", "f8")])
WIDEST_ANGLE = math.radians(15)
WIDEST_SIDESTEP = 4.0  # Pixels between collinear segments, measured across them.
SURROUND = 2  # Density is measured out to this many times the reach (Lowe 3.1.4).


class Groups(Table):
    """Pairs of segments: the `relation`, where it is (`x`, `y`), its `significance`, and the ends of the
    shorter segment (`a_x0` to `a_y1`) and of the longer (`b_x0` to `b_y1`)."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return super().columns() | {"relation": RELATIONS[self["relation"]]}


@node(halo=lambda reach: SURROUND * reach + 3)
def group(
    segments: Segments,
    *,
    reach: Annotated[int, param("The widest gap within a pair, in pixels", ge=4, le=1000)] = 24,
    min_significance: Annotated[float, param("Drop what is likelier than this to be an accident")] = 1.3,
    tile: Tile,
) -> Groups:
    """Pair segments whose ends are close, or that are collinear or parallel (Lowe 3).

    `significance` is -log10 of the number of such partners that the shorter segment would have by
    accident, if the segments around it that are at least as long lay at random. Arcs pair by proximity.
    """
    index = index_boxes(segments, 2 * reach)
    core = tile.core.opened(tile.frame)
    pairs = _find_pairs(segments.rows, index, reach, min_significance, core, tile.frame)
    x, y = pairs["place"].real, pairs["place"].imag
    ends = {f"{role}_{end}": segments[end][pairs[role]] for role in "ab" for end in ("x0", "y0", "x1", "y1")}
    anchors = {name: np.floor(axis).astype(kind) for (name, kind), axis in zip(ANCHOR, (x, y), strict=True)}
    return Groups(
        records(**anchors, relation=pairs["relation"], x=x, y=y, significance=pairs["significance"], **ends)
    )


@inlined
def _ends(segment: Any) -> tuple[complex, complex]:
    return complex(segment.x0, segment.y0), complex(segment.x1, segment.y1)


@kernel
def _find_pairs(segments: Array, index: BoxIndex, reach: int, least: float, core: Box, frame: Box) -> Array:
    """Each segment looks for longer partners around its two ends and its middle."""
    pairs, count = np.empty(len(segments) + 1, PAIR), 0
    found = np.empty(len(segments), np.int64)
    for a in range(len(segments)):
        start, end = _ends(segments[a])
        for spot in range(3 if segments[a].curvature == 0 else 2):
            place, behind = ((start, end), (end, start), ((start + end) * 0.5, start))[spot]
            x, y = math.floor(place.real), math.floor(place.imag)
            if not (core.left <= x < core.right and core.top <= y < core.bottom):
                continue
            radius = SURROUND * reach
            box = Box(
                max(x - radius, frame.left),
                max(y - radius, frame.top),
                min(x + radius, frame.right),
                min(y + radius, frame.bottom),
            )
            partners = _longer(
                segments, a, find_touching(index, box.left, box.top, box.right, box.bottom, found)
            )
            if count + 2 * len(partners) > len(pairs):
                pairs = np.concatenate((pairs, np.empty(len(pairs) + 2 * len(partners), PAIR)))
            density = (
                _length_density(segments, partners, box)
                if spot == 2
                else _end_density(segments, partners, box)
            )
            for b in partners:
                for relation in range(PARALLELISM, PARALLELISM + 1) if spot == 2 else range(PARALLELISM):
                    pair = pairs[count]
                    pair.significance = _judge(
                        relation, segments[a], place, behind, segments[b], density, reach
                    )
                    pair.relation, pair.a, pair.b, pair.place = relation, a, b, place
                    count += pair.significance >= least
    return pairs[:count]


@kernel
def _longer(segments: Array, a: int, candidates: Array) -> Array:
    count = 0
    for b in candidates:
        if (segments[b].length, b) > (segments[a].length, a):
            candidates[count] = b
            count += 1
    return candidates[:count]


@inlined
def _area(box: Box) -> int:
    return max((box.right - box.left) * (box.bottom - box.top), 1)


@kernel
def _end_density(segments: Array, partners: Array, box: Box) -> float:
    ends = 0
    for b in partners:
        for end in _ends(segments[b]):
            ends += box.left <= end.real < box.right and box.top <= end.imag < box.bottom
    return max(ends, 1) / _area(box)


@kernel
def _length_density(segments: Array, partners: Array, box: Box) -> float:
    total = 0.0
    for b in partners:
        start, end = _ends(segments[b])
        enters, leaves = 0.0, 1.0
        for origin, step, low, high in (
            (start.real, (end - start).real, box.left, box.right),
            (start.imag, (end - start).imag, box.top, box.bottom),
        ):
            if step:
                one, other = (low - origin) / step, (high - origin) / step
                enters, leaves = max(enters, min(one, other)), min(leaves, max(one, other))
        total += max(leaves - enters, 0.0) * length(end - start)
    return max(total, 1.0) / _area(box)


@kernel
def _judge(
    relation: int, a: Any, place: complex, behind: complex, b: Any, density: float, reach: int
) -> float:
    """The significance of one relation, or minus infinity if it does not hold at all."""
    near, far = _ends(b)
    if length(far - place) < length(near - place):
        near, far = far, near
    if relation == PROXIMITY:
        gap = max(length(near - place), 2 * PRECISION)
        return (
            significance(2 * math.log10(gap / reach), 2 * density * math.pi * reach**2)
            if gap < reach
            else -math.inf
        )

    if a.curvature or b.curvature:
        return -math.inf
    outwards, onwards = (place - behind) * (1 / length(place - behind)), (far - near) * (1 / b.length)
    angle = max(math.asin(min(abs(cross(outwards, onwards)), 1.0)), PRECISION / a.length)
    along, aside = dot(place - near, onwards), max(abs(cross(onwards, place - near)), PRECISION)
    if angle >= WIDEST_ANGLE:
        return -math.inf
    if relation == PARALLELISM:
        if not (0 <= along <= b.length and aside < reach):
            return -math.inf
        trials = density * 2 * reach * WIDEST_ANGLE / (math.pi / 2)
        return significance(log_chance_of_product(aside / reach * angle / WIDEST_ANGLE, 2), trials)

    if dot(outwards, onwards) < 0 or not (-reach < along <= 0 and aside < WIDEST_SIDESTEP):
        return -math.inf
    closeness = max(-along, 2 * PRECISION) / reach * aside / WIDEST_SIDESTEP * angle / WIDEST_ANGLE
    trials = 2 * density * reach * 2 * WIDEST_SIDESTEP * WIDEST_ANGLE / math.pi
    return significance(log_chance_of_product(closeness, 3), trials)
