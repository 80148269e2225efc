"""The marks of candidates and detections."""

from __future__ import annotations

import numpy as np

from flowvision.views.columns import mark_poses
from flowvision.views.declared import marks_of
from flowvision.views.marks import GREEN, UNCONFIRMED, Marks, places_of
from flowvision.vision.verification.score import MATCHED
from flowvision.vision.verification.verify import Candidates


@marks_of.register
def _mark_candidates(candidates: Candidates, marks: Marks) -> None:
    """The outline is green where the image confirms it, and red elsewhere."""
    outlines, rows = candidates.compact().items, np.repeat(np.arange(len(candidates)), candidates["count"])
    assert outlines is not None
    places = places_of(outlines) + places_of(candidates, "ax", "ay")[rows]
    is_matched = outlines["verdict"] == MATCHED
    for chosen, colour in ((is_matched, GREEN), (~is_matched, UNCONFIRMED)):
        marks.dots(places[chosen], colour, 1.6, rows[chosen])
    names = candidates["label"] if "label" in (candidates.rows.dtype.names or ()) else None
    mark_poses(marks, candidates, (candidates["right"] - candidates["left"]) / 6, names)
