"""How two shapes lie to each other (Deguchi 3.4), and the network of an image's parts."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.tables import records
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.polygons import area_and_centre, gap_between, shared_area, sides_of
from flowvision.vision.maths.spatial import BoxIndex, find_touching, index_boxes
from flowvision.vision.networks.network import MeasuredArcs, Network, Vocabulary
from flowvision.vision.networks.parts import MEASURES, Parts
from flowvision.vision.networks.shapes import FORM, SHAPES

Reach = Annotated[
    float, param("Parts are near if their gap is at most this many lengths of the shorter", gt=0)
]
REACH = 3.0
SLACK, LEAST_SLACK = 0.03, 2.5  # Of the smaller shape's size, and in pixels: a gap that still touches.
OVERLAP = 0.5  # Of the narrower of two shapes, for one to be above the other.
COVERED = 0.9
ELONGATED = 1.5  # A rounder part has no axis.
ASKEW = 20.0
PLACINGS = (
    *("above", "on", "over", "left_of", "beside", "before", "inside", "inside_bottom", "amid"),
    *("touches", "near"),
)
RELATIONS = (*PLACINGS, "parallel", "across", "larger")
PAIR = np.dtype([("one", "i8"), ("other", "i8"), ("gap", "f8"), ("relations", "i8")])
CELL = 64
PART_WORDS = Vocabulary(
    {"shape": SHAPES, "hole": (False, True)} | dict.fromkeys(MEASURES),
    RELATIONS,
    ("gap", "distance", "ratio", "angle", "bearing"),
)
BITS = {name: 1 << number for number, name in enumerate(RELATIONS)}
NEAR, TOUCHES = BITS["near"], BITS["touches"]
AMID, AT_BOTTOM = BITS["inside"] | BITS["amid"], BITS["inside"] | BITS["inside_bottom"]
IN_LINE = (  # By axis, and then by whether the two touch.
    (BITS["above"] | BITS["over"], BITS["above"] | BITS["on"]),
    (BITS["left_of"] | BITS["before"], BITS["left_of"] | BITS["beside"]),
)


@borrowing
def _centre_in_strip(ring: Array, turn: complex, left: float, right: float) -> float:
    """The y of the centroid of what lies between two x, once the ring has been turned."""
    area, moment, start = 0.0, 0.0, ring[-1] * turn
    for corner in ring:
        end = corner * turn
        first, last = min(max(start.real, left), right), min(max(end.real, left), right)
        if first != last:
            slope = (end.imag - start.imag) / (end.real - start.real)
            one, other = start.imag + slope * (first - start.real), start.imag + slope * (last - start.real)
            area += (last - first) * (one + other) / 2
            moment += (last - first) * (one * one + one * other + other * other) / 6
        start = end
    return moment / area


@borrowing
def placings(one: Array, other: Array, gap: float) -> tuple[int, int]:
    """The `RELATIONS`, as bits, of a ring to another that is near it, and those of the other to it."""
    area, other_area = area_and_centre(one)[0], area_and_centre(other)[0]
    slack = max(SLACK * math.sqrt(min(area, other_area)), LEAST_SLACK)
    own, others, is_touching = sides_of(one), sides_of(other), int(gap <= slack)
    forth = back = NEAR | TOUCHES * is_touching
    if is_touching and shared_area(one, other) >= COVERED * min(area, other_area):
        if area < other_area:
            forth |= AT_BOTTOM if others[3] - own[3] <= slack else AMID
        if other_area < area:
            back |= AT_BOTTOM if own[3] - others[3] <= slack else AMID
        return forth, back
    for axis in range(2):
        low, high = max(own[axis], others[axis]), min(own[axis + 2], others[axis + 2])
        if high - low >= OVERLAP * min(own[axis + 2] - own[axis], others[axis + 2] - others[axis]):
            # Only what shares the strip counts: a chimney is on a roof whose ridge is higher.
            turn, left, right = (1j, -high, -low) if axis else (1 + 0j, low, high)
            lead = _centre_in_strip(other, turn, left, right) - _centre_in_strip(one, turn, left, right)
            forth |= IN_LINE[axis][is_touching] * (lead > 0)
            back |= IN_LINE[axis][is_touching] * (lead < 0)
    return forth, back


def near_pairs(parts: Parts, reach: float) -> Array:
    """A `PAIR` each way for the parts that are near one another, in their order."""
    pairs = _near_pairs(parts.rows, parts.corners(), index_boxes(parts, CELL), float(reach))
    return pairs.take(np.argsort(pairs["one"] * len(parts) + pairs["other"]))


@kernel
def _near_pairs(parts: Array, corners: Array, index: BoxIndex, reach: float) -> Array:
    pairs, count, found = np.empty(16 * len(parts), PAIR), 0, np.empty(len(parts), np.int64)
    for one in range(len(parts)):
        part, widest = parts[one], reach * parts[one].length
        ring, margin = corners[part.start : part.start + part.count], math.ceil(min(widest, 1e9)) + 2
        for other in find_touching(
            index, part.left - margin, part.top - margin, part.right + margin, part.bottom + margin, found
        ):
            # The shorter of the two decides.
            if (parts[other].length, other) <= (part.length, one):
                continue
            other_ring = corners[parts[other].start : parts[other].start + parts[other].count]
            gap = gap_between(ring, other_ring)
            if gap > widest:
                continue
            if count == len(pairs):
                pairs, earlier = np.empty(2 * count, PAIR), pairs
                for at in range(count):
                    pairs[at] = earlier[at]
            forth, back = pairs[count], pairs[count + 1]
            forth.one, forth.other, forth.gap = one, other, gap
            back.one, back.other, back.gap = other, one, gap
            forth.relations, back.relations = placings(ring, other_ring, gap)
            count += 2
    return pairs[:count]


def angle_between(one: Any, other: Any) -> Any:
    """Of two lines without direction: from 0 to 90 degrees."""
    return abs((one - other + 90) % 180 - 90)


@node
def relate_parts(parts: Parts, *, reach: Reach = REACH) -> Network:
    """Make the semantic network of an image's parts. A node has its part's number and columns.

    Parts that are `near` may also be `above`, `on`, `over`, `left_of`, `beside`, `before`, `inside`,
    `inside_bottom`, `amid`, `parallel`, `across` or `larger`, and one `touches` another.
    """
    pairs = near_pairs(parts, reach)
    one, other = ({name: parts[name].take(pairs[end]) for name in FORM} for end in ("one", "other"))
    across, up = other["x"] - one["x"], one["y"] - other["y"]
    measures = records(
        gap=pairs["gap"] / np.minimum(one["length"], other["length"]),
        distance=np.sqrt((across**2 + up**2) / (one["area"] + other["area"])),
        ratio=np.sqrt(other["area"] / one["area"]),
        angle=angle_between(one["angle"], other["angle"]),
        bearing=angle_between(one["angle"], np.degrees(np.arctan2(up, across))),
    )
    have_axes = np.minimum(one["elongation"], other["elongation"]) >= ELONGATED
    bits = pairs["relations"] | BITS["larger"] * (measures["ratio"] < 1)
    bits |= BITS["parallel"] * (have_axes & (measures["angle"] <= ASKEW))
    bits |= BITS["across"] * (have_axes & (measures["angle"] >= 90 - ASKEW))
    flags = np.unpackbits(bits.astype("<u2").view(np.uint8), bitorder="little")
    owners, relations = np.divmod(np.flatnonzero(flags.view(bool)), 16)

    columns = {name: column.tolist() for name, column in parts.columns().items()}
    names = list(map(str, columns.pop("part")))
    nodes = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    ends = pairs["one"].take(owners), relations, pairs["other"].take(owners)
    arcs = MeasuredArcs(names, list(RELATIONS), *ends, measures.take(owners))
    return Network.measured(dict(zip(names, nodes, strict=True)), arcs)
