"""The marks of point scenes, and why the best of the other candidates were rejected."""

from __future__ import annotations

import numpy as np

from flowvision.engine.tables import Table, records
from flowvision.engine.values import Array
from flowvision.views.declared import explains, marks_of
from flowvision.views.inspection import Inspection
from flowvision.views.marks import GREEN, UNCONFIRMED, WHITE, Marks, places_of
from flowvision.vision.points.neighbours import NOBODY
from flowvision.vision.points.select import SHARED_POINTS, select_points
from flowvision.vision.points.sets import Points
from flowvision.vision.points.vote import unplaced

SHOWN = 12
RADII = (1.2, 2, 3)


class RejectedPatterns(Table):
    """The items are where each model's points would be, and whether the scene has one there."""


@marks_of.register
def _mark_points(points: Points, marks: Marks) -> None:
    """Heavier ones are larger."""
    places = points.x + 1j * points.y
    if points.weight is None or not len(places):
        marks.dots(places, WHITE)
        return
    classes = np.digitize(points.weight, np.quantile(points.weight, [0.6, 0.9]), right=True)
    for number, radius in enumerate(RADII):
        marks.dots(places[classes == number], WHITE, radius, np.flatnonzero(classes == number))


@marks_of.register
def _mark_patterns(patterns: RejectedPatterns, marks: Marks) -> None:
    points, rows = patterns.compact().items, np.repeat(np.arange(len(patterns)), patterns["count"])
    assert points is not None
    marks.rings(places_of(points), np.where(points["supported"], GREEN, UNCONFIRMED), 6, rows)


def _reason(score: float, significance: float, selection: Inspection) -> str:
    if score < (least := selection["min_score"]):
        return f"score {score:.2f} is below min_score {least:g}"
    if significance < (least := selection["min_significance"]):
        return f"significance {significance:.1f} is below min_significance {least:g}"
    return "max_count keeps only better ones"


@explains(select_points)
def _explain_selection(selection: Inspection) -> RejectedPatterns:
    """The best candidates whose points mostly belong to no detection, nor to a better candidate."""
    candidates, scene, index = selection["candidates"], selection["scene"], selection["index"]
    is_taken = np.isin(scene.rows, selection.result(1)["scene_point"])
    chosen: list[int] = []
    points: list[Array] = [records(x=np.zeros(0), y=np.zeros(0), supported=np.zeros(0, bool))]
    for number in np.argsort(-candidates["significance"], kind="stable"):
        row = candidates.rows[number]
        partners = candidates.items["partner"][row["start"] : row["start"] + row["count"]]
        if len(chosen) < SHOWN and is_taken[own := partners[partners != NOBODY]].mean() < SHARED_POINTS:
            is_taken[own], first = True, index.views["first"][row["view"]]
            model = index.places[first : first + len(partners)]
            depths = (model * row["tilt"].conjugate()).real + row["depth"]
            places = (model.real * row["along_x"] + model.imag * row["along_y"] + row["shift"]) / depths
            places += scene.centre[0]
            points.append(records(x=places.real, y=places.imag, supported=partners != NOBODY))
            chosen.append(number)
    best = candidates.take(np.array(chosen, int))
    scores = best["matched"] / best["in_view"]
    reasons = [_reason(*pair, selection) for pair in zip(scores, best["significance"], strict=True)]
    rows = unplaced(
        model=np.array(index.names, str)[index.views["model"][best["view"]]],
        reason=np.array(reasons, str),
        score=scores,
        **{name: best[name] for name in ("significance", "matched", "in_view", "count")},
        start=np.cumsum(best["count"]) - best["count"],
    )
    return RejectedPatterns(rows, np.concatenate(points))
