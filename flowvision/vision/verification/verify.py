"""Testing each hypothesis against the full evidence of the image (Lowe 7)."""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node
from flowvision.engine.patterns import Gather
from flowvision.engine.rasters import Image
from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN, Table
from flowvision.engine.values import Array
from flowvision.vision.matching.index import ModelIndex
from flowvision.vision.matching.probe import FILTER_REACH, MATCH_DISTANCE, WIDEST_REACH
from flowvision.vision.matching.shapes import EXACT, FINE, TELLTALE
from flowvision.vision.matching.symmetry import CIRCLE
from flowvision.vision.matching.vote import Hypotheses
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.significance import log_chance_of_hits, significance
from flowvision.vision.maths.solver import Pose, length
from flowvision.vision.pixels.pyramid import Level, grey_levels, pyramid
from flowvision.vision.verification import fit
from flowvision.vision.verification.score import TOLERANCE, judge

POSE = ("x", "y", "angle", "scale", "score", "significance")
# `tolerance` is how near, in pixels, an edge had to be to count.
CANDIDATE = np.dtype(
    [*ANCHOR, *BOUNDS, *SPAN, ("model", "i8"), *((name, "f8") for name in (*POSE, "tolerance"))]
)
# A point of the posed outline, and what the image says of it.
EVIDENCE = np.dtype([("x", "f4"), ("y", "f4"), ("verdict", "u1")])
LEAST_SCORE = 0.3
MARGIN = WIDEST_REACH + FILTER_REACH + 2
QUICK_POINTS = 64
INDEPENDENT_SPACING = 5.0  # Pixels along an outline, within which edges are taken to repeat each other.
LEAST_CHANCE = 0.06


class Candidates(Table):
    """Refined and scored poses, each with its outline. One object may still have several."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {name: self[name] for name in ("model", *POSE)}


@node(split=Gather(lambda index: (MARGIN + 2) << index.coarsest_level))
def verify(hypotheses: Hypotheses, image: Image, index: ModelIndex, *, tile: Tile) -> Candidates:
    """Refine each pose by Newton's method on the edges that it predicts, and score it (Lowe 7).

    `score` is the share of the outline that the image confirms, less a penalty where it shows a different
    outline. `significance` is -log10 of the number of so good matches that the image should hold by
    accident, over all models and poses.
    """
    views, points = index.library.views, index.library.points
    fine_levels = views["fine_level"][hypotheses["view"]]
    found = [Candidates(np.empty(0, CANDIDATE), np.empty(0, EVIDENCE))]
    levels = pyramid(grey_levels(image), int(fine_levels.max())) if len(hypotheses) else []
    for level in np.unique(fine_levels).tolist():
        rows = hypotheses.where(fine_levels == level).rows
        found.append(
            Candidates(*_verify_all(rows, levels[level], level, levels[0], views, points, tile.frame.area))
        )
    return Candidates.concatenate(found)


@kernel
def _verify_all(
    hypotheses: Array, pixels: Level, level: int, full_size: Level, views: Array, points: Array, area: int
) -> tuple[Array, Array]:
    candidates, count = np.empty(len(hypotheses), CANDIDATE), 0
    evidence, used = np.empty(4 * fit.MOST_READINGS, EVIDENCE), 0
    verdicts = np.empty(fit.MOST_READINGS, np.uint8)
    for hypothesis in hypotheses:
        view, scene = views[hypothesis["view"]], fit.scene_for(pixels, level, hypothesis, MARGIN)
        outline = points[view.spans[FINE, 0] : view.spans[FINE, 1]]
        telltale = points[view.spans[TELLTALE, 0] : view.spans[TELLTALE, 1]]
        is_likely, pose = _settle(
            scene, outline, telltale, view, Pose(hypothesis.shift, hypothesis.turn, hypothesis.swell)
        )
        if not is_likely:
            continue
        fit.read_edges(scene, outline, 1, pose, WIDEST_REACH, 0.0)
        gain = fit.gain_of(scene, outline, 1, MATCH_DISTANCE)
        row = candidates[count]
        size = view.size * length(pose.turn)
        row.score = judge(scene.readings, outline, size * 0.5**level, gain, verdicts)
        if row.score < LEAST_SCORE:
            continue
        row.significance = _significance(scene, outline, view, pose, gain, area * len(views))
        exact = points[view.spans[EXACT, 0] : view.spans[EXACT, 1]]
        pose = _polish(fit.scene_for(full_size, 0, hypothesis, MARGIN), exact, view, pose)

        if used + len(outline) > len(evidence):
            evidence = np.concatenate((evidence, evidence))
        row.ax, row.ay, row.start, row.count = hypothesis.ax, hypothesis.ay, used, len(outline)
        row.left, row.top, row.right, row.bottom = (
            hypothesis.left,
            hypothesis.top,
            hypothesis.right,
            hypothesis.bottom,
        )
        row.model, row.tolerance = view.model, max(MATCH_DISTANCE, 2 * TOLERANCE * size)
        for index in range(len(outline)):
            place, point = pose.shift + pose.turn * outline[index].place, evidence[used + index]
            point.x, point.y, point.verdict = place.real - row.ax, place.imag - row.ay, verdicts[index]
        _report_pose(row, view, pose)
        count, used = count + 1, used + len(outline)
    return candidates[:count], evidence[:used]


@kernel
def _settle(scene: fit.Scene, outline: Array, telltale: Array, view: Any, pose: Pose) -> tuple[bool, Pose]:
    """Refine a pose from a few points first, and give up on a hopeless one."""
    stride = max(len(outline) // QUICK_POINTS, 1)
    for reach in (5, 4, 2):
        share, pose = fit.refine(scene, outline, stride, view, pose, reach)
        if share < LEAST_SCORE + 0.05:
            return False, pose
    if view.turns > view.symmetry:
        # The vote could not tell these turns apart, but finer detail can.
        gain, best, best_pose = fit.gain_of(scene, outline, stride, MATCH_DISTANCE), -1, pose
        for multiple in range(-(-view.turns // view.symmetry)):
            tried = Pose(pose.shift, pose.turn * cmath.exp(2j * math.pi * multiple / view.turns), pose.swell)
            fit.read_edges(scene, telltale, 1, tried, 1, 0.0)
            matches = fit.count_matches(scene, telltale, 1, gain)
            if matches > best:
                best, best_pose = matches, tried
        pose = best_pose
        for reach in (3, 2):
            _, pose = fit.refine(scene, outline, stride, view, pose, reach)
    # Of the angles that a symmetry makes equal, the one nearest 0.
    sector = 2 * math.pi / view.symmetry
    upright = pose.turn * cmath.exp(-1j * sector * math.floor(cmath.phase(pose.turn) / sector + 0.5))
    _, pose = fit.refine(scene, outline, 1, view, Pose(pose.shift, upright, pose.swell), 2)
    return True, pose


@kernel
def _polish(scene: fit.Scene, outline: Array, view: Any, pose: Pose) -> Pose:
    """Refine at full size, unless the scene is too blurred or noisy there."""
    for reach in (2, 1):
        share, moved = fit.refine(scene, outline, 1, view, pose, reach)
        if not share > 0.4:
            break
        pose = moved
    return pose


@kernel
def _significance(
    scene: fit.Scene, outline: Array, view: Any, pose: Pose, gain: float, places: float
) -> float:
    """The chance of a match by accident is measured on the spot, by probing beside the outline."""
    matched = fit.count_matches(scene, outline, 1, gain) / len(outline)
    stride, accidents = max(len(outline) // QUICK_POINTS, 1), 0
    for aside in (-6.0, 6.0):
        fit.read_edges(scene, outline, stride, pose, 1, aside)
        accidents += fit.count_matches(scene, outline, stride, gain)
    chance = min(max(accidents * stride / (2 * len(outline)), LEAST_CHANCE), 0.9)
    zoom, step = length(pose.turn) * 0.5**scene.level, 2 * MATCH_DISTANCE
    tries = min(view.information * zoom / INDEPENDENT_SPACING, len(outline))
    angles = max(2 * math.pi * view.radius * zoom / step / view.symmetry, 1.0)
    scales = 1 + math.log(view.most_scale / view.least_scale) * view.radius * zoom / step
    poses = 2 * max(places / (step * 2**scene.level) ** 2, 1.0) * angles * scales
    return significance(log_chance_of_hits(matched * tries, tries, chance), poses)


@kernel
def _report_pose(row: Any, view: Any, pose: Pose) -> None:
    row.angle = 0.0 if view.symmetry == CIRCLE else 0 - math.degrees(cmath.phase(pose.turn))
    row.scale = min(max(length(pose.turn), view.least_asked), view.most_asked)
    origin = pose.shift + cmath.rect(length(pose.turn), -math.radians(row.angle)) * view.origin
    row.x, row.y = origin.real, origin.imag
