"""Groups as users and later stages see them."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.node import node
from flowvision.engine.patterns import Gather
from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN, Table
from flowvision.engine.values import Array
from flowvision.vision.grouping.elements import KINDS
from flowvision.vision.grouping.found import RELATIONS, Found
from flowvision.vision.maths.jit import borrowing

ENDS = ("x0", "y0", "x1", "y1")
MEMBER = np.dtype([(name, "f8") for name in (*ENDS, "length", "curvature", "cx", "cy")])
GROUP = np.dtype(
    [
        *ANCHOR,
        *BOUNDS,
        *SPAN,
        ("relation", "i4"),
        ("of", "i4"),
        ("x", "f8"),
        ("y", "f8"),
        ("significance", "f8"),
    ]
)


class Groups(Table):
    """The `relation`, where it is (`x`, `y`), its `significance`, and the ends of its first member (`a_x0` to
    `a_y1`) and of its last (`b_x0` to `b_y1`). In a pair, `a` is the shorter; in a T, the stem. A group has
    so many `members`, and is `of` segments, dots, ends or groups."""

    def member(self, position: int) -> Array:
        """Each group's first member (0), second (1) or last (-1)."""
        assert self.items is not None
        return self.items.take(self["start"] + position % self["count"])  # type: ignore[no-any-return]

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        roles = {"a": self.member(0), "b": self.member(-1)}
        return {
            "relation": RELATIONS[self["relation"]],
            **{name: self[name] for name in ("x", "y", "significance")},
            **{f"{role}_{end}": members[end] for role, members in roles.items() for end in ENDS},
            "members": self["count"],
            "of": KINDS[self["of"]],
            "group": np.arange(1, len(self) + 1) + rows_before,
        }


class Members(Table):
    """A row for each member of each `group`, in order: its ends, `length`, `curvature`, `cx`, `cy`."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        members = self.compact().items
        assert members is not None
        return {
            "group": np.repeat(np.arange(1, len(self) + 1) + rows_before, self["count"]),
            "relation": np.repeat(RELATIONS[self["relation"]], self["count"]),
            **{name: members[name] for name in MEMBER.names or ()},
        }


@node(split=Gather(), ordered=True)
def list_members(groups: Groups) -> Members:
    """List all the members of each group, under its number."""
    return Members(groups.rows, groups.items)


def tabulate(found: list[Found]) -> Groups:
    rows = np.empty(sum(len(each.rows) for each in found), GROUP)
    items, count, size = np.empty(sum(each.rows["count"].sum() for each in found), MEMBER), 0, 0
    for each in found:
        size, count = _copy(*each, rows[count:], items, size), count + len(each.rows)
    return Groups(rows, items)


@borrowing
def _copy(findings: Array, members: Array, elements: Array, rows: Array, items: Array, size: int) -> int:
    for index in range(len(findings)):
        finding, row = findings[index], rows[index]
        row.start, row.count, row.relation, row.of = size, finding.count, finding.relation, 0
        row.x, row.y, row.significance = finding.place.real, finding.place.imag, finding.significance
        row.left = row.top = 2**31 - 1
        row.right = row.bottom = -(2**31)
        for member in members[finding.start : finding.start + finding.count]:
            element, item, size = elements[member], items[size], size + 1
            item.x0, item.y0 = element.ends[0].real, element.ends[0].imag
            item.x1, item.y1 = element.ends[1].real, element.ends[1].imag
            item.cx, item.cy = element.centre.real, element.centre.imag
            item.curvature, item.length, row.of = element.curvature, element.length, max(row.of, element.kind)
            row.left, row.top = min(row.left, element.left), min(row.top, element.top)
            row.right, row.bottom = max(row.right, element.right), max(row.bottom, element.bottom)
        # A point of convergence may lie anywhere, but a group is anchored among its members.
        row.ax = math.floor(min(max(row.x, row.left), row.right - 1))
        row.ay = math.floor(min(max(row.y, row.top), row.bottom - 1))
    return size
