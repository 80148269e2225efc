"""The marks of edge points, chains and segments."""

from __future__ import annotations

import numpy as np

from flowvision.engine.values import Array
from flowvision.views.columns import mark_curves
from flowvision.views.declared import marks_of
from flowvision.views.marks import GREY, WHITE, Marks
from flowvision.vision.curves.chains import Chains
from flowvision.vision.curves.edges import SUBPIXEL, EdgePoints
from flowvision.vision.curves.segments import Segments
from flowvision.vision.curves.traced import Traced


def _places(points: Array) -> Array:
    return (points["ax"] + points["dx"] * SUBPIXEL) + 1j * (points["ay"] + points["dy"] * SUBPIXEL)  # type: ignore[no-any-return]


@marks_of.register
def _mark_points(points: EdgePoints, marks: Marks) -> None:
    marks.dots(_places(points.rows), radius=1)


@marks_of.register
def _mark_chains(chains: Chains, marks: Marks) -> None:
    points = chains.compact().items
    assert points is not None
    marks.paths(_places(points), chains["count"], np.arange(len(chains)), 1.5)


@marks_of.register
def _mark_segments(segments: Segments, marks: Marks) -> None:
    """Descriptions at other scales than the best are thin: white if coarser."""
    coarser, finer, best = (np.flatnonzero(np.sign(segments["level"]) == sign) for sign in (1, -1, 0))
    for rows, colour, width in ((coarser, WHITE, 1), (finer, finer, 1), (best, best, 2)):
        if len(rows):
            mark_curves(marks, segments.take(rows), colour, width, rows)


@marks_of.register
def _mark_traced(traced: Traced, marks: Marks) -> None:
    marks.paths(traced.places, traced.counts, GREY, 1, None)
