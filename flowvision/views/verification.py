"""The marks of candidates and detections, and why the best of the others were rejected."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.tables import Table, records
from flowvision.engine.values import Array
from flowvision.views.columns import mark_poses
from flowvision.views.declared import chart_of, explains, marks_of
from flowvision.views.inspection import Inspection
from flowvision.views.marks import GREEN, UNCONFIRMED, Marks, places_of
from flowvision.views.pictures import contact_sheet
from flowvision.vision.matching.index import ModelIndex
from flowvision.vision.matching.probe import MATCH_DISTANCE, WIDEST_REACH
from flowvision.vision.matching.views import FINE, points_of
from flowvision.vision.maths.pose import Pose, arm_to
from flowvision.vision.pixels.pyramid import as_floats, grey_levels, pyramid
from flowvision.vision.verification import fit
from flowvision.vision.verification.align import Crops
from flowvision.vision.verification.counts import keep_best
from flowvision.vision.verification.score import MATCHED, judge
from flowvision.vision.verification.select import select
from flowvision.vision.verification.verify import CANDIDATE, EVIDENCE, POSE, Candidates

SHOWN, PROBED = 12, 4
SAME_OBJECT = 0.15  # The distance between the centres of two poses of one object, over the side of their box.


class Rejected(Candidates):
    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {"model": self["label"], **{name: self[name] for name in ("reason", *POSE)}}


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


@chart_of.register
def _plot_crops(crops: Crops, axes: Any) -> None:
    axes.imshow(contact_sheet(crops.pictures()), "gray")
    axes.set_axis_off()


def _rejected(table: Table, index: ModelIndex, reasons: list[str]) -> Rejected:
    fields = {name: table[name] for name in CANDIDATE.names or () if name != "matrix"}
    return Rejected(
        records(**fields, label=index.labels[table["model"]], reason=np.array(reasons, str)), table.items
    )


def _centres(table: Table) -> tuple[Array, Array]:
    """Of the rows' boxes; and how near another must be to be taken for the same object."""
    centres = (places_of(table, "left", "top") + places_of(table, "right", "bottom")) / 2
    return centres, SAME_OBJECT * (table["right"] - table["left"])


def _best_apart(table: Table, merits: Array, taken: list[Table], count: int) -> Array:
    """The best rows, one for each place, and none where something is in `taken`."""
    centres, reaches = _centres(table)
    others, their_reaches = (np.concatenate(parts) for parts in zip(*map(_centres, taken), strict=True))
    is_free = np.ones(len(table), bool)
    chosen: list[int] = []
    while len(chosen) < count and is_free.any():
        row = np.flatnonzero(is_free)[merits[is_free].argmax()]
        is_free &= abs(centres - centres[row]) > np.minimum(reaches, reaches[row])
        if (abs(others - centres[row]) > np.maximum(their_reaches, reaches[row])).all():
            chosen.append(row)
    return np.array(chosen, int)


def _reason(row: Any, selection: Inspection) -> str:
    model = selection["index"].library.models[row["model"]]
    least = selection["min_score"] if np.isnan(model["min_score"]) else model["min_score"]
    if row["score"] < least:
        return f"score {row['score']:.2f} is below min_score {least:g}"
    if row["significance"] < (least := selection["min_significance"]):
        return f"significance {row['significance']:.1f} is below min_significance {least:g}"
    x0, y0, x1, y1 = np.where(np.isnan(model["region"]), selection["region"] or np.nan, model["region"])
    if row["x"] < x0 or row["x"] > x1 or row["y"] < y0 or row["y"] > y1:
        return "it lies outside the region"
    return "a better match has its edges, or overlaps it"


@explains(select)
def _explain_selection(selection: Inspection) -> Rejected:
    """The best candidates away from the detections; then the best hypotheses that became no candidate."""
    candidates, detections, index = selection["candidates"], selection.result(), selection["index"]
    best = candidates.take(_best_apart(candidates, candidates["score"], [detections], SHOWN)).compact()
    found = [_rejected(best, index, [_reason(row, selection) for row in best.rows])]
    if (
        len(best) < PROBED
        and (verification := selection.source("candidates"))
        and verification.op == "verify"
    ):
        hypotheses = verification["hypotheses"]
        rows = hypotheses.rows[_best_apart(hypotheses, hypotheses["support"], [candidates], PROBED)]
        margin = (fit.MARGIN + 2) << index.coarsest_level
        boxes = [Box(*box).grow(margin) for box in rows[["left", "top", "right", "bottom"]].tolist()]
        probe = functools.partial(_probed, index)
        for probed in verification.look("image", probe, list(zip(rows, boxes, strict=True))):
            reason = f"verify gave it up: {probed['coverage'][0]:.0%} of its outline has an edge"
            found.append(_rejected(probed, index, [reason]))
    rejected = Rejected.concatenate(found)
    return rejected.take(np.argsort(-rejected["score"], kind="stable"))


def _probed(index: ModelIndex, hypothesis: Any, image: Any) -> Candidates:
    """What the image says of a hypothesis as the vote left it."""
    view = index.library.views[hypothesis["view"]]
    level, outline = view["fine_level"], points_of(view, index.library.points, FINE)
    pose = Pose(*(hypothesis[name].item() for name in Pose._fields))
    levels = pyramid(grey_levels(image), int(level))
    scene = fit.scene_for(as_floats(levels[level]), level, hypothesis, view["unknowns"])
    fit.read_edges(scene, outline, 1, pose, WIDEST_REACH, 0.0)
    gain, verdicts = fit.gain_of(scene, outline, 1, MATCH_DISTANCE), np.empty(len(outline), np.uint8)
    size = float(view["size"] * abs(pose.turn) * 0.5**level)
    rows, evidence = np.zeros(1, CANDIDATE), np.empty(len(outline), EVIDENCE)
    rows["score"], rows["significance"] = judge(scene.readings, outline, size, gain, view, verdicts), np.nan
    for name in ("ax", "ay", "left", "top", "right", "bottom"):
        rows[name] = hypothesis[name]
    rows["x"], rows["y"], rows["scale"] = pose.shift.real, pose.shift.imag, abs(pose.turn)
    rows["angle"], rows["model"], rows["count"] = -np.angle(pose.turn, deg=True), view["model"], len(outline)
    rows["coverage"] = np.mean(verdicts == MATCHED)
    places = np.array([pose.shift + arm_to.py_func(pose, place) for place in outline["place"].tolist()])  # type: ignore[attr-defined]
    evidence["x"], evidence["y"] = places.real - rows["ax"], places.imag - rows["ay"]
    evidence["verdict"] = verdicts
    return Candidates(rows, evidence)


@explains(keep_best)
def _explain_count(keeping: Inspection) -> Rejected:
    detections, kept = keeping["detections"], keeping.result()
    cut = detections.where(~np.isin(places_of(detections), places_of(kept)))
    cut = cut.take(np.argsort(-cut["score"], kind="stable")[:SHOWN])
    fields = {name: cut[name] for name in cut.rows.dtype.names if cut[name].ndim == 1}
    return Rejected(
        records(**fields, reason=np.full(len(cut), "max_count keeps only better ones")), cut.items
    )
