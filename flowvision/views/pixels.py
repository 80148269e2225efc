"""The marks of regions and objects."""

from __future__ import annotations

import numpy as np

from flowvision.views.columns import mark_bounds
from flowvision.views.declared import marks_of
from flowvision.views.marks import Marks
from flowvision.vision.pixels.objects import Objects

MOST_RUNS = 20_000


@marks_of.register
def _mark_objects(objects: Objects, marks: Marks) -> None:
    """Each is tinted, unless it is very large."""
    tinted = np.flatnonzero(objects["count"] <= MOST_RUNS)
    runs, rows = objects.take(tinted).compact().items, np.repeat(tinted, objects["count"][tinted])
    assert runs is not None
    tops = 1j * runs["y"] - (0.5 + 0.5j)
    marks.boxes(tops + runs["left"], tops + runs["right"] + 1j, rows, 0, rows)
    mark_bounds(marks, objects, np.arange(len(objects)))
