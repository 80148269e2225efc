"""The marks of perceptual groups."""

from __future__ import annotations

import numpy as np

from flowvision.engine.values import Array
from flowvision.views.columns import mark_curves
from flowvision.views.declared import marks_of
from flowvision.views.marks import BLUE, GREEN, ORANGE, PINK, VIOLET, WHITE, YELLOW, Marks, places_of
from flowvision.vision.grouping import found
from flowvision.vision.grouping.table import Groups, Members

JUNCTIONS = (found.L, found.Y, found.T, found.X)
# In the order of painting. Texture peaks have no colour, since they would cover all else.
COLOURS = {
    found.PROXIMITY: WHITE,
    found.PARALLELISM: BLUE,
    **dict.fromkeys((found.COLLINEARITY, found.CURVILINEARITY, found.VIRTUAL_LINE), ORANGE),
    found.CONVERGENCE: VIOLET,
    found.EQUAL_SPACING: YELLOW,
    found.CLOSURE: GREEN,
    found.SKEWED_SYMMETRY: PINK,
}


@marks_of.register
def _mark_groups(groups: Groups | Members, marks: Marks) -> None:
    """A colour for each relation, and a letter for each junction."""
    for relation, colour in COLOURS.items():
        if len(rows := np.flatnonzero(groups["relation"] == relation)):
            is_joined = relation in (found.VIRTUAL_LINE, found.EQUAL_SPACING)
            _mark_members(marks, groups, rows, colour, is_joined)
    rows = np.flatnonzero(np.isin(groups["relation"], JUNCTIONS))
    marks.texts(places_of(groups)[rows], found.RELATIONS[groups["relation"][rows]], size=11, rows=rows)


def _mark_members(marks: Marks, groups: Groups | Members, rows: Array, colour: str, is_joined: bool) -> None:
    members, counts = groups.take(rows).compact().items, groups["count"][rows]
    assert members is not None
    owners, is_curve = np.repeat(rows, counts), members["length"] > 0
    middles = (places_of(members, "x0", "y0") + places_of(members, "x1", "y1")) / 2
    mark_curves(marks, members[is_curve], colour, 1 if counts.max() == 2 else 2, owners[is_curve])
    marks.rings(middles[~is_curve], colour, 4, owners[~is_curve])
    joined = ~np.logical_or.reduceat(is_curve, np.cumsum(counts) - counts) | is_joined
    marks.paths(middles[np.repeat(joined, counts)], counts[joined], colour, 1, rows[joined])
