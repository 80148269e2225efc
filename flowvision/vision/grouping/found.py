"""Groups while they are being found: a row each, and a run of members."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from flowvision.engine.tables import SPAN, spans
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel

RELATIONS = np.array(
    [
        *("proximity", "collinearity", "parallelism", "curvilinearity", "L", "Y", "T", "X"),
        *("convergence", "equal_spacing", "virtual_line", "closure", "skewed_symmetry"),
        *("orientation_peak", "size_peak", "contrast_peak"),
    ]
)
PROXIMITY, COLLINEARITY, PARALLELISM, CURVILINEARITY, L, Y, T, X = range(8)
CONVERGENCE, EQUAL_SPACING, VIRTUAL_LINE, CLOSURE, SKEWED_SYMMETRY = range(8, 13)
ORIENTATION_PEAK, SIZE_PEAK, CONTRAST_PEAK = range(13, 16)
# In a pair that meets end to end, `ends` says which: 1 for the first member's last, 2 for the second's.
FINDING = np.dtype([*SPAN, ("relation", "i8"), ("ends", "i8"), ("place", "c16"), ("significance", "f8")])


class Found(NamedTuple):
    """Each row's span of `members` indexes `elements`."""

    rows: Array
    members: Array
    elements: Array

    def where(self, keep: Array) -> Found:
        return self._replace(rows=self.rows.compress(keep))

    def member(self, position: int) -> Array:
        """The index of each group's first member (0), second (1) or last (-1)."""
        return self.members[self.rows["start"] + position % self.rows["count"]]  # type: ignore[no-any-return]

    def listed(self) -> Array:
        """The indices of all members, group after group."""
        return self.members[spans(self.rows["start"], self.rows["count"])]

    def without_repeats(self, by_relation: bool = True) -> Found:
        """Drop a group if one more significant, by default of its own relation, has most of its members."""
        order = np.argsort(-self.rows["significance"], kind="stable")
        return self.where(_are_new(self.rows, order, self.members, len(self.elements), by_relation))


def room_for(groups: int, members: int, elements: Array) -> Found:
    rows = np.empty(groups + 1, FINDING)
    rows["start"][0] = 0
    return Found(rows, np.empty(members, np.int64), elements)


def filled(room: Found, count: int) -> Found:
    return Found(room.rows[:count], room.members[: room.rows["start"][count]], room.elements)


@borrowing
def add_group(rows: Array, count: int, relation: int, size: int, place: complex, significance: float) -> int:
    """Enter the group whose members have been written from `rows[count].start` on. Returns the new count."""
    row = rows[count]
    row.relation, row.count, row.ends, row.place, row.significance = relation, size, 0, place, significance
    rows[count + 1].start = row.start + size
    return count + 1


@kernel
def _are_new(rows: Array, order: Array, members: Array, elements: int, by_relation: bool) -> Array:
    is_new, shared = np.zeros(len(rows), np.bool_), np.zeros(len(rows), np.int64)
    # A linked list for each element, through the slots of `members`, of the kept groups that it is in.
    latest, earlier, group_of = np.full(elements, -1), np.empty_like(members), np.empty_like(members)
    for group in order:
        row, most = rows[group], 0
        for is_counting in (True, False):
            for member in members[row.start : row.start + row.count]:
                slot = latest[member]
                while slot >= 0:
                    other = group_of[slot]
                    is_rival = rows[other].relation == row.relation or not by_relation
                    shared[other] = (shared[other] + is_rival) * is_counting
                    most, slot = max(most, shared[other]), earlier[slot]
        if 2 * most <= row.count:
            is_new[group] = True
            for slot in range(row.start, row.start + row.count):
                earlier[slot], group_of[slot], latest[members[slot]] = latest[members[slot]], group, slot
    return is_new
