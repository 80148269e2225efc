"""What each group says of space, given that the viewpoint is no accident (Lowe 5.1)."""

from __future__ import annotations

import numpy as np

from flowvision.engine.tables import records
from flowvision.engine.values import Array
from flowvision.vision.grouping import found
from flowvision.vision.grouping.elements import END, SEGMENT
from flowvision.vision.grouping.table import Groups
from flowvision.vision.inference.space.beliefs import EDGE, MARKING, SHADOW, UNKNOWN
from flowvision.vision.inference.space.ties import Tie, Way

IN_SPACE = {
    found.COLLINEARITY: (1, "collinear"),
    found.VIRTUAL_LINE: (1, "collinear"),
    found.CURVILINEARITY: (2, "on one arc"),
    found.L: (3, "meet"),
    found.Y: (3, "meet"),
    found.T: (4, "no nearer"),
    found.X: (5, "not both occluding"),
    found.PARALLELISM: (6, "parallel"),
    found.CONVERGENCE: (7, "parallel or meeting"),
    found.EQUAL_SPACING: (8, "equally spaced"),
}
VIRTUAL = 9
NAMES = [*dict.fromkeys(name for _, name in IN_SPACE.values())]
NAMES += ["coplanar and equally spaced", "behind", "on one surface", "wire in front", "behind a wire"]


class Relations(Groups):
    """A `relation` in space, from Lowe's `inference` of that number and the group that `image_relation` and
    the other columns describe. Where it has a direction, it says how `a` stands to `b`."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        columns = super().columns(rows_before)
        del columns["group"]
        relations = {"relation": np.array(NAMES)[self["in_space"]], "image_relation": columns["relation"]}
        return columns | relations | {"inference": self["inference"]}


def relations_of(groups: Groups, ties: list[Tie], curves: Array, outweighed: set[int]) -> Relations:
    """`curves` holds each curve's `kind`, `weight` and `side`. Relations that these outweigh are dropped."""
    inferences, names = np.zeros((2, len(found.RELATIONS)), np.int64)
    for relation, (inference, name) in IN_SPACE.items():
        inferences[relation], names[relation] = inference, NAMES.index(name)
    inferences, names = inferences[groups["relation"]], names[groups["relation"]]
    first, last = groups.member(0), groups.member(-1)
    across = (last["x0"] - first["x0"]) * (first["y1"] - first["y0"]) - (last["y0"] - first["y0"]) * (
        first["x1"] - first["x0"]
    )
    is_ladder = (
        (groups["relation"] == found.EQUAL_SPACING)
        & (groups["of"] == SEGMENT)
        & (abs(across) > 4 * first["length"])
    )
    names[is_ladder] = NAMES.index("coplanar and equally spaced")
    stands = inferences > 0
    stands[list(outweighed)] = False
    kinds = curves["kind"].tolist()
    for tie in (each for each in ties if kinds[each.one] != UNKNOWN or kinds[each.other] != UNKNOWN):
        one, other = curves[tie.one], curves[tie.other]
        if sharper := _sharpened(tie, one, other):
            names[tie.group] = NAMES.index(sharper)
        elif (
            inferences[tie.group] <= 3
            and tie.way is not Way.FORK
            and UNKNOWN != one["kind"] != other["kind"] != UNKNOWN
        ):
            stands[tie.group] &= tie.significance > min(one["weight"], other["weight"])
    inferences[groups["of"] >= END] = VIRTUAL
    fields = {name: groups[name] for name in groups.rows.dtype.names or ()}
    return Relations(records(**fields, inference=inferences, in_space=names), groups.items).where(stands)


def _sharpened(tie: Tie, one: Array, other: Array) -> str | None:
    """What the classes of the curves add to a T or an X."""
    kinds = one["kind"], other["kind"]
    if tie.way is Way.ENDS_ON and kinds[1] == EDGE and other["side"]:
        return "on one surface" if other["side"] == tie.side else "behind"
    if tie.way is Way.CROSSES and set(kinds) == {SHADOW, MARKING}:
        return "on one surface"
    if tie.way is Way.CROSSES and (sides := (bool(one["side"]), bool(other["side"]))) in ((0, 1), (1, 0)):
        return "wire in front" if sides[1] else "behind a wire"
    return None
