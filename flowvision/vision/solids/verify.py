"""Testing each proposed pose against the image's own edges, with hidden lines removed (Lowe 7)."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node
from flowvision.engine.patterns import Gather
from flowvision.engine.rasters import Image
from flowvision.engine.tables import join_records
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.significance import significance
from flowvision.vision.pixels.pyramid import grey_levels, pyramid
from flowvision.vision.solids import readings as edges
from flowvision.vision.solids.contest import ACROSS, Proposals
from flowvision.vision.solids.fits import AS_GOOD, CANDIDATE, DASH, Fits, differ
from flowvision.vision.solids.index import SolidIndex
from flowvision.vision.solids.judgement import credible_evidence, judge, match_of
from flowvision.vision.solids.lattice import lattice_discount
from flowvision.vision.solids.poses import Limits, allows, copy_pose, eye_of
from flowvision.vision.solids.readings import READING, Scene
from flowvision.vision.solids.sight import look
from flowvision.vision.solids.symmetry import about
from flowvision.vision.solids.wireframe import Wireframe

RADIUS = 64  # Pixels. A model is judged at the level where its radius is one to two times this.
SPACING = 3.0
HOPELESS, COMPLETE = 0.35, 0.8  # Scores.
TILT = 0.12  # Radians.
BREAK_EVEN = 0.3  # The score at which more edges are no better.
WORTH_A_SECOND_LOOK, WORTH_POLISHING, CERTAIN = -5.0, -3.0, 10.0  # Significances.


def _level_of(radius: float) -> int:
    return max(int(math.log2(radius / RADIUS)), 0)


@node(split=Gather(lambda index: edges.BLIND + 2 << _level_of(index.widest_radius) + 1, size=1024))
def verify(hypotheses: Proposals, image: Image, index: SolidIndex, *, tile: Tile) -> Fits:
    """Refine each pose by Newton's method on the edges that it predicts, and score it (Lowe 7).

    `score` is the share of the visible edges that the image confirms. `significance` is -log10 of the number
    of so good matches that the image should hold by accident, over all models and poses. A pose is dropped if
    another explains its edges better in every way.
    """
    rows = np.zeros(len(hypotheses), CANDIDATE)
    if not len(rows):
        return Fits(rows, np.empty(0, DASH))
    for name in "ax", "ay", "left", "top", "right", "bottom", "model", "pose":
        rows[name] = hypotheses[name]
    rows["level"] = [_level_of(radius) for radius in (index.camera.focal / rows["pose"][:, 2, 3]).tolist()]
    rows["merit"], levels = -np.inf, pyramid(grey_levels(image), int(rows["level"].max()))
    scene = functools.cache(lambda level: edges.scene_of(levels[level], level, index.lens))

    def judged(rows: Array) -> Fits:
        found = []
        for model, level in sorted(set(rows[["model", "level"]].tolist())):
            own = rows.compress((rows["model"] == model) & (rows["level"] == level))
            solid, places = index.solids[model], tile.frame.area * len(index)
            freedoms = 6 - int(solid.axis.any())
            dashes = _verify_all(scene(level), solid.wire, index.limits[model], places, freedoms, own)
            found.append(Fits(own.compress(own["count"] > 0), dashes))
        return Fits.concatenate(found)

    fits = _contenders(judged(rows), index)
    if len(turned := _turned(fits, index)):
        fits = _contenders(Fits.concatenate([fits, judged(turned)]), index)
    for number in np.flatnonzero(fits["significance"] >= WORTH_POLISHING):
        row = fits.rows[number : number + 1]
        level = max(row["level"].item() - 2, 0)
        _polish(scene(level), level, index.solids[row["model"].item()].wire, row)
    return fits


def _contenders(fits: Fits, index: SolidIndex) -> Fits:
    """Without those that could be neither an object's pose nor an alternative, whatever the thresholds."""
    rows, order = fits.rows, np.argsort(-fits["merit"], kind="stable")
    beaten_by = fits.beaten_by(order[fits["significance"][order] >= WORTH_POLISHING])
    is_outdone = (beaten_by != np.arange(len(rows))) & (rows["score"] <= rows["score"][beaten_by] + 0.02)
    is_outdone &= np.minimum(rows["significance"], CERTAIN) <= rows["significance"][beaten_by]
    for rival in np.flatnonzero(is_outdone & (rows["merit"] >= AS_GOOD * rows["merit"][beaten_by])):
        is_outdone[rival] = not differ(rows[rival], rows[beaten_by[rival]], index)
    return fits.where(~is_outdone)


def _turned(fits: Fits, index: SolidIndex) -> Array:
    """Further starts around the close fits.

    Only a small detail tells near symmetries apart. And a tilt changes a view so little that a winner with
    edges missing may have stopped short of the right one.
    """
    fits = fits.where(fits["significance"] >= 0)
    order, turned = np.argsort(-fits["merit"], kind="stable"), [fits.rows[:0]]
    beaten_by = fits.beaten_by(order)
    tried: dict[int, list[np.void]] = {winner: [] for winner in beaten_by}
    for number, row in zip(order, fits.rows.take(order), strict=True):
        rotation, is_wanting = row["pose"][:, :3], beaten_by[number] == number and row["score"] < COMPLETE
        turns = rotation @ index.solids[row["model"]].near_symmetries
        turns = np.concatenate([turns, _tilts() @ rotation]) if is_wanting else turns
        if len(turns) and all(differ(row, each, index) for each in tried[beaten_by[number]]):
            turned.append(own := np.repeat(row, len(turns)))
            own["pose"][..., :3], own["merit"] = turns, AS_GOOD * row["merit"]
            tried[beaten_by[number]].extend(own)
    return join_records(turned)


@functools.cache
def _tilts() -> Array:
    return about(ACROSS, TILT)


@kernel
def _verify_all(
    scene: Scene, wire: Wireframe, limits: Limits, places: int, freedoms: int, rows: Array
) -> Array:
    """Fill in the rows, and return their dashes. Those that are lost get none."""
    dashes, count = np.empty(0, DASH), 0
    for row in rows:
        own = _verify(edges.confined(scene, row.level, row), wire, limits, places, freedoms, row)
        row.start, row.count = count, len(own)
        if count + len(own) > len(dashes):
            known, dashes = dashes, np.empty(2 * (count + len(own)), DASH)
            for slot in range(count):
                dashes[slot] = known[slot]
        for dash in own:
            dashes[count], count = dash, count + 1
    return dashes[:count]


@kernel
def _survey(scene: Scene, wire: Wireframe, pose: Array, spacing: float) -> tuple[Array, Array]:
    samples, _ = look(wire, eye_of(pose), spacing * pose[2, 3] / scene.lens[0], np.empty((0, 3)))
    readings = np.zeros(len(samples), READING)
    edges.predict(scene, samples, pose, readings)
    edges.count_company(readings, spacing)
    return samples, readings


@kernel
def _verify(scene: Scene, wire: Wireframe, limits: Limits, places: int, freedoms: int, row: Any) -> Array:
    """The dashes of a pose; none if it is lost, or below the `merit` that it had."""
    pose, equations, nothing = row.pose.copy(), np.zeros((6, 7)), np.empty(0, DASH)
    radius, zoom, least_merit = scene.lens[0] / pose[2, 3], 2.0**row.level, row.merit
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
    if row.significance > 0:
        discount = lattice_discount(scene, samples, readings, pose, tolerance, spacing)
        row.significance = max(row.significance - discount, 0.0)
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
    row.tolerance = row.residual = tolerance * zoom
    copy_pose(pose, row.pose)
    return dashes if row.merit >= least_merit else nothing


@kernel
def _polish(scene: Scene, level: int, wire: Wireframe, rows: Array) -> None:
    """The limit shrinks to the scatter of the edges, so that what is not quite the model's has no say."""
    row, equations, zoom = rows[0], np.zeros((6, 7)), 2.0**level
    scene, pose = edges.confined(scene, level, row), row.pose.copy()
    samples, readings = _survey(scene, wire, pose, max(2.0, scene.lens[0] / pose[2, 3] / 100))
    limit, residual, says = 1.5 * row.tolerance / zoom, 0.0, 0.0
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
    copy_pose(pose, row.pose)
    variance = (max(residual, 0.02) * pose[2, 3] / scene.lens[0]) ** 2 * 8
    for one in range(6):
        for other in range(6):
            row.information[one, other] = equations[min(one, other), max(one, other)] / variance
