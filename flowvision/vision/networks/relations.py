"""How two shapes lie to each other (Deguchi 3.4), and the network of an image's parts."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.node import node, param
from flowvision.vision.networks.network import Network, Properties, Vocabulary
from flowvision.vision.networks.parts import MEASURES, Parts
from flowvision.vision.networks.shapes import SHAPES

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
PART_WORDS = Vocabulary(
    {"shape": SHAPES, "hole": (False, True)} | dict.fromkeys(MEASURES),
    (*PLACINGS, "parallel", "across", "larger"),
    ("gap", "distance", "ratio", "angle", "bearing"),
)


def placings(one: Any, other: Any) -> list[str]:
    """The relations in which one Shapely shape stands to another that is near it."""
    import shapely

    slack = max(SLACK * math.sqrt(min(one.area, other.area)), LEAST_SLACK)
    is_touching = one.distance(other) <= slack
    found = ["near", "touches"] if is_touching else ["near"]
    if is_touching and one.intersection(other).area >= COVERED * min(one.area, other.area):
        if one.area < other.area:
            found += ["inside", "inside_bottom" if other.bounds[3] - one.bounds[3] <= slack else "amid"]
        return found
    bounds = np.array([one.bounds, other.bounds])
    for axis, names in enumerate([("above", "over", "on"), ("left_of", "before", "beside")]):
        lows, highs = bounds[:, axis], bounds[:, axis + 2]
        if highs.min() - lows.max() >= OVERLAP * (highs - lows).min():
            # Only what shares the strip counts: a chimney is on a roof whose ridge is higher.
            strip = np.r_[bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)]
            strip[[axis, axis + 2]] = lows.max(), highs.min()
            centres = shapely.get_coordinates(shapely.centroid(shapely.clip_by_rect([one, other], *strip)))
            if len(centres) == 2 and centres[0, 1 - axis] < centres[1, 1 - axis]:
                found += [names[0], names[1 + is_touching]]
    return found


def near_pairs(parts: Parts, outlines: list[Any], reach: float) -> list[tuple[int, int]]:
    """Each pair once, the earlier part first."""
    import shapely

    if not outlines:
        return []
    ones, others = shapely.STRtree(outlines).query(outlines, "dwithin", reach * parts["length"])
    found = set(zip(ones.tolist(), others.tolist(), strict=True))
    return sorted(pair for pair in found if pair[0] < pair[1] and pair[::-1] in found)


def angle_between(one: float, other: float) -> float:
    """Of two lines without direction: from 0 to 90 degrees."""
    return abs((one - other + 90) % 180 - 90)


def _measures(one: Properties, other: Properties, gap: float) -> Properties:
    way = complex(other["x"] - one["x"], one["y"] - other["y"])
    return {
        "gap": gap / min(one["length"], other["length"]),
        "distance": abs(way) / math.sqrt(one["area"] + other["area"]),
        "ratio": math.sqrt(other["area"] / one["area"]),
        "angle": angle_between(one["angle"], other["angle"]),
        "bearing": angle_between(one["angle"], math.degrees(math.atan2(way.imag, way.real))),
    }


@node
def relate_parts(parts: Parts, *, reach: Reach = REACH) -> Network:
    """Make the semantic network of an image's parts. A node has its part's number and columns.

    Parts that are `near` may also be `above`, `on`, `over`, `left_of`, `beside`, `before`, `inside`,
    `inside_bottom`, `amid`, `parallel`, `across` or `larger`, and one `touches` another.
    """
    columns = {name: column.tolist() for name, column in parts.columns().items()}
    names = list(map(str, columns.pop("part")))
    nodes = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    outlines, arcs = parts.outlines(), []
    for pair in near_pairs(parts, outlines, reach):
        gap = outlines[pair[0]].distance(outlines[pair[1]])
        for one, other in (pair, pair[::-1]):
            measures = _measures(nodes[one], nodes[other], gap)
            relations = placings(outlines[one], outlines[other]) + ["larger"] * (measures["ratio"] < 1)
            if min(nodes[one]["elongation"], nodes[other]["elongation"]) >= ELONGATED:
                relations += ["parallel"] * (measures["angle"] <= ASKEW)
                relations += ["across"] * (measures["angle"] >= 90 - ASKEW)
            arcs += [(names[one], relation, names[other], measures) for relation in relations]
    return Network(dict(zip(names, nodes, strict=True)), arcs)
