"""The network of an image's perceptual groups."""

from __future__ import annotations

import itertools
import math

from flowvision.engine.node import node
from flowvision.vision.grouping import found
from flowvision.vision.grouping.table import ENDS, Groups
from flowvision.vision.networks.network import Network, Properties, Vocabulary
from flowvision.vision.networks.relations import angle_between

# The members of the later relations are no curves of the image, or have no order.
LINKING = found.RELATIONS[: found.SKEWED_SYMMETRY].tolist()
GROUP_WORDS = Vocabulary(
    {"shape": ("line", "arc", "point")} | dict.fromkeys(("x", "y", "length", "angle", "curvature", *ENDS)),
    LINKING,
    ("ratio", "angle", "significance"),
)


@node
def relate_groups(groups: Groups) -> Network:
    """Make a semantic network whose nodes are the groups' members: a line, an arc or a point in `shape`.

    Each group's relation joins its members both ways; in a series or a closure, only neighbours. A `T` leads
    from the stem to the bar. An arc has the `ratio` of the lengths, their `angle`, and the `significance`.
    """
    assert groups.items is not None
    names, nodes, arcs = dict[tuple[float, ...], str](), dict[str, Properties](), []
    for group in groups.rows[groups["relation"] < len(LINKING)]:
        own = []
        for member in groups.items[group["start"] :][: group["count"]]:
            x0, y0, x1, y1 = ends = member[list(ENDS)].tolist()
            own.append(names.setdefault((*ends, member["length"]), str(len(names) + 1)))
            nodes[own[-1]] = {
                "shape": "point" if not member["length"] else "arc" if member["curvature"] else "line",
                "x": (x0 + x1) / 2,
                "y": (y0 + y1) / 2,
                "length": float(member["length"]),
                "angle": (math.degrees(math.atan2(y0 - y1, x1 - x0)) + 90) % 180 - 90,
                "curvature": abs(float(member["curvature"])),
            } | dict(zip(ENDS, ends, strict=True))
        for source, target in _linked(own, int(group["relation"])):
            one, other = nodes[source], nodes[target]
            measures = {
                "ratio": max(other["length"], 1) / max(one["length"], 1),
                "angle": angle_between(one["angle"], other["angle"]),
                "significance": float(group["significance"]),
            }
            arcs.append((source, LINKING[group["relation"]], target, measures))
    return Network(nodes, arcs)


def _linked(members: list[str], relation: int) -> list[tuple[str, str]]:
    if relation == found.T:
        return [(members[0], bar) for bar in members[1:]]
    if relation in (found.Y, found.X, found.CONVERGENCE):
        pairs = list(itertools.combinations(members, 2))
    else:
        pairs = list(itertools.pairwise(members + members[:1] * (relation == found.CLOSURE)))
    return sorted({way for pair in pairs for way in (pair, pair[::-1]) if pair[0] != pair[1]})
