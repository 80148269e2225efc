"""The marks of posed solids, and why the best of the other poses were rejected."""

from __future__ import annotations

import numpy as np

from flowvision.engine.tables import records
from flowvision.engine.values import Array
from flowvision.views.columns import caption
from flowvision.views.declared import explains, marks_of
from flowvision.views.inspection import Inspection
from flowvision.views.marks import GREEN, UNCONFIRMED, Marks, places_of
from flowvision.vision.solids.fits import Fits
from flowvision.vision.solids.results import CONFIRMED, Poses, VisibleEdges
from flowvision.vision.solids.select import passing, select_poses

SHOWN = 12


class Rejected(Fits):
    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {"model": self["label"], **{name: self[name] for name in ("reason", "score", "significance")}}


@marks_of.register
def _mark_fits(fits: Fits, marks: Marks) -> None:
    """The visible edges are green where the image confirms them, and red elsewhere."""
    dashes, rows, middles = fits.dashes()
    colours = np.where(dashes["match"] > CONFIRMED, GREEN, UNCONFIRMED)
    marks.lines(middles - dashes["half"], middles + dashes["half"], colours, rows=rows)
    if isinstance(fits, Poses):
        caption(marks, places_of(fits), fits["label"], fits["score"])


# Its rows, as users see them, are pieces of edges.
marks_of.register(VisibleEdges, marks_of.dispatch(object))


@explains(select_poses)
def _explain_selection(selection: Inspection) -> Rejected:
    candidates, limits = selection["candidates"], (selection["min_score"], selection["min_significance"])
    passes = passing(candidates, *limits)
    order = np.lexsort((-np.where(passes, candidates["merit"], candidates["significance"]), ~passes))
    beaten_by = candidates.beaten_by(order)
    best = candidates.where(~passes & (beaten_by == np.arange(len(candidates))))
    best = best.take(np.argsort(-best["significance"], kind="stable")[:SHOWN]).compact()
    reasons = [
        f"score {score:.2f} is below min_score {limits[0]:g}"
        if score < limits[0]
        else f"significance {significance:.1f} is below min_significance {limits[1]:g}"
        for score, significance in zip(best["score"], best["significance"], strict=True)
    ]
    fields = {name: best[name] for name in best.rows.dtype.names or () if best[name].ndim == 1}
    labels = np.array(selection["index"].names)[best["model"]]
    return Rejected(records(**fields, label=labels, reason=np.array(reasons, str)), best.items)
