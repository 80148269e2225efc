"""Testing each hypothesis against the full evidence of the image (Lowe 7)."""

from __future__ import annotations

from typing import Any

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node
from flowvision.engine.patterns import Gather
from flowvision.engine.rasters import Image
from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN, Table, join_records
from flowvision.engine.values import Array
from flowvision.vision.matching.coarse import LEAST_INSIDE
from flowvision.vision.matching.hypotheses import Hypotheses, pose_of
from flowvision.vision.matching.index import ModelIndex
from flowvision.vision.matching.probe import MATCH_DISTANCE, WIDEST_REACH
from flowvision.vision.matching.views import EXACT, EXCLUDE, FINE, INNER, MOST_POINTS, points_of
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.pose import Pose, arm_to
from flowvision.vision.maths.solver import length
from flowvision.vision.pixels.pyramid import Level, as_floats, grey_levels, pyramid
from flowvision.vision.verification import fit, measure
from flowvision.vision.verification.appearance import weigh_appearance
from flowvision.vision.verification.chance import chance_beside, significance_of
from flowvision.vision.verification.evenness import weigh_evenness
from flowvision.vision.verification.reversals import with_reversals
from flowvision.vision.verification.score import MATCHED, TOLERANCE, judge
from flowvision.vision.verification.settle import settle

POSE = ("x", "y", "angle", "scale", "score", "significance")
MEASURES = (
    "residual",
    "sigma_x",
    "sigma_y",
    "sigma_angle",
    "sigma_scale",
    "coverage",
    "clutter",
    "deviation",
)
# `tolerance` is how near, in pixels, an edge had to be to count. `perimeter` is the outline's in the image.
CANDIDATE = np.dtype(
    [
        *ANCHOR,
        *BOUNDS,
        *SPAN,
        *((name, "i4") for name in ("model", "view", "mirrored", "contrast")),
        *((name, "f8") for name in (*POSE, *MEASURES, "tolerance", "perimeter")),
        ("matrix", "f8", (3, 3)),
    ]
)
# A point of the posed outline, and what the image says of it.
EVIDENCE = np.dtype([("x", "f4"), ("y", "f4"), ("verdict", "u1")])
LEAST_SCORE, WORTH_POLISHING = 0.3, 0.45


class Candidates(Table):
    """Refined and scored poses, each with its outline. One object may still have several."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        matrix = {f"h{at // 3}{at % 3}": self["matrix"][:, at // 3, at % 3] for at in range(8)}
        kind = {"mirrored": self["mirrored"] > 0, "reversed": self["contrast"] < 0}
        return {name: self[name] for name in ("model", *POSE, *MEASURES)} | kind | matrix


@node(split=Gather(lambda index: (fit.MARGIN + 2) << index.coarsest_level))
def verify(hypotheses: Hypotheses, image: Image, index: ModelIndex, *, tile: Tile) -> Candidates:
    """Refine each pose by Newton's method on the edges that it predicts, and score it (Lowe 7).

    `score` is the share of the outline that the image confirms, less a penalty where it shows a different
    outline. `significance` is -log10 of the number of so good matches that the image should hold by
    accident, over all models and poses.
    """
    views, points = index.library.views, index.library.points
    fine, exact = (views[name][hypotheses["view"]] for name in ("fine_level", "exact_level"))
    found = [Candidates(np.empty(0, CANDIDATE), np.empty(0, EVIDENCE))]
    levels = pyramid(grey_levels(image), int(fine.max())) if len(hypotheses) else []
    # One type of pixel halves the time that the kernels take to compile.
    levels[:1] = [as_floats(level) for level in levels[:1]]
    for one, other in sorted(set(zip(fine.tolist(), exact.tolist(), strict=True))):
        rows = hypotheses.where((fine == one) & (exact == other)).rows
        rows, evidence = _verify_all(rows, levels[one], levels[other], views, points, tile.frame.area)
        # The copy frees the room that was kept for all hypotheses.
        found.append(Candidates(rows, join_records([evidence])))
    return Candidates.concatenate(found)


@kernel
def _verify_all(
    hypotheses: Array, fine: Level, exact: Level, views: Array, points: Array, area: int
) -> tuple[Array, Array]:
    candidates, count = np.empty(len(hypotheses), CANDIDATE), 0
    evidence, used = np.empty(len(hypotheses) * MOST_POINTS[FINE], EVIDENCE), 0
    verdicts = np.empty(fit.MOST_READINGS, np.uint8)
    for hypothesis in hypotheses:
        view, row = views[hypothesis["view"]], candidates[count]
        scene, outline = (
            fit.scene_for(fine, view.fine_level, hypothesis, view.unknowns),
            points_of(view, points, FINE),
        )
        sharp = fit.scene_for(exact, view.exact_level, hypothesis, view.unknowns)
        is_likely, pose = settle(scene, sharp, points, view, pose_of(hypothesis), area * len(views))
        if not (is_likely and _weigh(scene, points, view, pose, area * len(views), verdicts, row)):
            continue
        if row.score >= WORTH_POLISHING:
            pose = measure.polish(sharp, points_of(view, points, EXACT), view, pose, row)
        measure.report_pose(row, view, pose)

        row.ax, row.ay, row.start, row.count = hypothesis.ax, hypothesis.ay, used, len(outline)
        row.left, row.top, row.right, row.bottom = (
            hypothesis.left,
            hypothesis.top,
            hypothesis.right,
            hypothesis.bottom,
        )
        row.model, row["view"], row.contrast = view.model, hypothesis["view"], hypothesis.contrast
        for index in range(len(outline)):
            place, point = pose.shift + arm_to(pose, outline[index].place), evidence[used + index]
            point.x, point.y, point.verdict = place.real - row.ax, place.imag - row.ay, verdicts[index]
        count, used = count + 1, used + len(outline)
    return candidates[:count], evidence[:used]


@kernel
def _weigh(
    scene: fit.Scene, points: Array, view: Any, pose: Pose, places: int, verdicts: Array, row: Any
) -> bool:
    """Score a settled pose. False if it is no candidate."""
    outline, size = points_of(view, points, FINE), view.size * length(pose.turn)
    fit.read_edges(scene, outline, 1, pose, WIDEST_REACH, 0.0)
    seen, cost = with_reversals(scene, outline, 1, view)
    if cost:
        fit.read_edges(scene, seen, 1, pose, WIDEST_REACH, 0.0)
    inside = 0
    for reading in scene.readings[: len(outline)]:
        inside += reading.seen
    if inside < len(outline) * (1.0 if view.border == EXCLUDE else LEAST_INSIDE):
        return False
    gain = fit.gain_of(scene, outline, 1, MATCH_DISTANCE)
    row.score = judge(scene.readings, seen, size * 0.5**scene.level, gain, view, verdicts)
    if row.score < LEAST_SCORE:
        return False
    matched = 0
    for verdict in verdicts[: len(outline)]:
        matched += verdict == MATCHED
    row.coverage, row.perimeter = matched / len(outline), view.perimeter * length(pose.turn)
    row.tolerance = max(MATCH_DISTANCE, 2 * TOLERANCE * size)
    from_greys = weigh_appearance(scene, points_of(view, points, INNER), view, pose, gain, row)
    from_greys += weigh_evenness(scene, outline, view, pose, verdicts)
    measure.measure_fit(scene, seen, view, pose, row)
    chance = chance_beside(scene, seen, pose, gain)
    row.significance = (
        from_greys - cost + significance_of(scene, outline, 1, view, pose, gain, chance, places)
    )
    return bool(row.score >= LEAST_SCORE)
