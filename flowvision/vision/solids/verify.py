"""Testing each proposed pose against the image's own edges, with hidden lines removed (Lowe 7)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.node import node
from flowvision.engine.patterns import Gather
from flowvision.engine.rasters import Image
from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN, Table
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.significance import significance
from flowvision.vision.pixels.pyramid import grey_levels, pyramid
from flowvision.vision.solids import readings as edges
from flowvision.vision.solids.contest import Proposals
from flowvision.vision.solids.index import SolidIndex
from flowvision.vision.solids.judgement import credible_evidence, judge, match_of
from flowvision.vision.solids.poses import Limits, allows, copy_pose, eye_of
from flowvision.vision.solids.readings import READING, Scene
from flowvision.vision.solids.sight import look
from flowvision.vision.solids.wireframe import Wireframe

# `information` is the inverse of the covariance of a step of `poses.advance`. Lengths are in pixels.
CANDIDATE = np.dtype(
    [*ANCHOR, *BOUNDS, *SPAN, ("model", "i8"), ("pose", "f8", (3, 4)), ("information", "f8", (6, 6))]
    + [(name, "f8") for name in ("score", "significance", "residual", "tolerance", "merit")]
)
# A dash of a visible edge, about its middle and relative to the anchor, and how well the image matches it.
DASH = np.dtype([("middle", "c8"), ("half", "c8"), ("weight", "f4"), ("match", "f4"), ("edge", "i8")])
RADIUS = 64  # Pixels. A model is judged at the level where its radius is one to two times this.
SPACING = 3.0
HOPELESS = 0.35
BREAK_EVEN = 0.3  # The score at which more edges are no better.
WORTH_A_SECOND_LOOK, WORTH_POLISHING = -6.0, -3.0  # Significances.
AS_GOOD = 0.93  # A rival with this share of the winner's merit is no worse.


class Fits(Table):
    """Refined and scored poses, each with its visible edges. One object may still have several."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {name: self[name] for name in ("model", "score", "significance", "residual")}

    def dashes(self) -> tuple[Array, Array, Array]:
        """All `DASH`es in the order of the rows, the row of each, and its middle in the image."""
        dashes, rows = self.compact().items, np.repeat(np.arange(len(self)), self["count"])
        assert dashes is not None
        return dashes, rows, dashes["middle"] + (self["ax"] + 1j * self["ay"])[rows]


def _level_of(radius: float) -> int:
    return max(int(math.log2(radius / RADIUS)), 0)


@node(split=Gather(lambda index: edges.BLIND + 2 << _level_of(index.widest_radius) + 1))
def verify(hypotheses: Proposals, image: Image, index: SolidIndex, *, tile: Tile) -> Fits:
    """Refine each pose by Newton's method on the edges that it predicts, and score it (Lowe 7).

    `score` is the share of the visible edges that the image confirms. `significance` is -log10 of the number
    of so good matches that the image should hold by accident, over all models and poses.
    """
    found = [Fits(np.empty(0, CANDIDATE), np.empty(0, DASH))]
    if not len(hypotheses):
        return found[0]
    numbers = [_level_of(index.camera.focal / depth) for depth in hypotheses["pose"][:, 2, 3]]
    levels, wanted = (
        pyramid(grey_levels(image), max(numbers)),
        {*numbers, *(max(each - 2, 0) for each in numbers)},
    )
    scenes = {number: edges.scene_of(levels[number], number, index.lens) for number in wanted}
    blanks = np.zeros((len(hypotheses), 1), CANDIDATE)
    for name in "ax", "ay", "left", "top", "right", "bottom", "model":
        blanks[name] = hypotheses[name][:, None]
    for proposal, blank, number in zip(hypotheses.rows, blanks, numbers, strict=True):
        model, bounds = proposal["model"], Box(*proposal[["left", "top", "right", "bottom"]].item())
        solid, limits, places = index.solids[model], index.limits[model], tile.frame.area * len(index)
        coarse, sharp = (edges.confined(scenes[each], each, bounds) for each in (number, max(number - 2, 0)))
        poses, least_merit = [proposal["pose"]], -np.inf
        for pose in poses:
            row = blank.copy()
            row["pose"], row["merit"] = pose, least_merit
            if len(
                dashes := _verify(
                    coarse, sharp, number, solid.wire, limits, places, 6 - int(solid.axis.any()), row
                )
            ):
                found.append(Fits(row, dashes))
                if len(poses) == 1 and row["significance"] > 0:
                    # Only a small detail tells these apart, so each starts from the same close fit.
                    rotation, shift = np.split(row["pose"][0], [3], axis=1)
                    poses += [np.hstack([rotation @ turn, shift]) for turn in solid.near_symmetries]
                    least_merit = AS_GOOD * row["merit"][0]
    return Fits.concatenate(found)


@kernel
def _survey(scene: Scene, wire: Wireframe, pose: Array, spacing: float) -> tuple[Array, Array]:
    samples = look(wire, eye_of(pose), spacing * pose[2, 3] / scene.lens[0])
    readings = np.zeros(len(samples), READING)
    edges.predict(scene, samples, pose, readings)
    edges.count_company(readings, spacing)
    return samples, readings


@kernel
def _verify(
    scene: Scene,
    sharp: Scene,
    level: int,
    wire: Wireframe,
    limits: Limits,
    places: int,
    freedoms: int,
    rows: Array,
) -> Array:
    """Fill in the row, and return its dashes; none if the pose is lost, or below the `merit` that it had."""
    row, pose, equations, nothing = rows[0], rows[0].pose.copy(), np.zeros((6, 7)), np.empty(0, DASH)
    radius, zoom, least_merit = scene.lens[0] / pose[2, 3], 2.0**level, row.merit
    tolerance = max(1.0, radius / 80)
    poses = places / (zoom * tolerance) ** 2 * (radius / tolerance) ** (freedoms - 2)
    for spacing, reach in ((2 * SPACING, 3.5 * tolerance), (SPACING, 2.2 * tolerance)):
        samples, readings = _survey(scene, wire, pose, spacing)
        is_in_view = edges.fit(scene, samples, pose, (reach, 0.8 * reach, 0.65 * reach), readings, equations)
        if not (is_in_view and allows(limits, eye_of(pose), 0.0)):
            return nothing
        edges.read(scene, samples, pose, 1.5 * tolerance + 0.5, readings)
        verdict = judge(scene, samples, readings, tolerance, spacing)
        row.score, row.significance = verdict.score, significance(-credible_evidence(verdict), poses)
        if row.score < HOPELESS:
            return nothing
        if row.significance < WORTH_A_SECOND_LOOK:
            break
    dashes, perimeter = np.empty(len(samples), DASH), 0.0
    for index in range(len(samples)):
        reading, dash = readings[index], dashes[index]
        weight = samples[index].weight / (1 + reading.company)
        dash.middle = (reading.pixel + complex(0.5, 0.5)) * zoom - complex(row.ax + 0.5, row.ay + 0.5)
        dash.half, dash.edge = -1j * reading.normal * (spacing / 2 * zoom), samples[index].edge
        dash.weight, dash.match = (
            weight * reading.is_seen,
            match_of(reading.offset, reading.quality, tolerance),
        )
        perimeter += weight * spacing * zoom
    row.merit = (verdict.score * math.sqrt(verdict.tight) - BREAK_EVEN) * perimeter
    row.tolerance, row.count, row.residual = tolerance * zoom, len(dashes), tolerance * zoom
    if row.merit < least_merit:
        return nothing
    if row.significance >= WORTH_POLISHING:
        finer = sharp.lens[0] / scene.lens[0]
        _polish(sharp, wire, pose, tolerance * finer, zoom / finer, equations, row)
    copy_pose(pose, row.pose)
    return dashes


@kernel
def _polish(
    scene: Scene, wire: Wireframe, pose: Array, tolerance: float, zoom: float, equations: Array, row: Any
) -> None:
    """The limit shrinks to the scatter of the edges, so that what is not quite the model's has no say."""
    samples, readings = _survey(scene, wire, pose, max(2.0, scene.lens[0] / pose[2, 3] / 100))
    limit, residual, says = 1.5 * tolerance, 0.0, 0.0
    for _ in range(2):
        edges.fit(scene, samples, pose, (limit, limit, limit), readings, equations)
        squares = says = 1e-9
        for reading in readings:
            say = edges.say_of(reading, limit)
            squares, says = squares + say * reading.offset**2, says + say
        residual = math.sqrt(squares / says)
        limit = min(max(4.5 * residual, 0.5), limit)
    edges.gather_equations(samples, readings, pose, limit, equations)
    row.residual = residual * zoom
    variance = (max(residual, 0.02) * pose[2, 3] / scene.lens[0]) ** 2 * 8
    for one in range(6):
        for other in range(6):
            row.information[one, other] = equations[min(one, other), max(one, other)] / variance
