"""The groups of a scene that may be views of a model's, and the strokes that vote on them (Lowe 6.1)."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Cells
from flowvision.engine.tables import ANCHOR, BOUNDS, Table, join_records, pixel_keys
from flowvision.engine.values import Array
from flowvision.vision.curves.segments import Segments
from flowvision.vision.grouping.table import Groups
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import length
from flowvision.vision.solids.bases import ELBOW, RING
from flowvision.vision.solids.ellipses import ellipses_of
from flowvision.vision.solids.strokes import NONE, heed, strokes_of
from flowvision.vision.solids.triads import TRIAD, triads_of

VOTER = 5
KINDS = np.array(["wedge", "ring", "barrel", "elbow", "fork", "stroke"])
# A basis has its origin, the end of its first edge, and a point on each further one. A voter has its two
# ends, and as `worth` the length of the curve that it is part of.
CUE = np.dtype([*ANCHOR, *BOUNDS, ("kind", "i8"), ("points", "c16", 4), ("worth", "f8"), ("scale", "i8")])
CELL = 128  # Pixels. Work is shared out among such squares.
BASES_PER_CELL = np.array([24, 6, 16, 40, 12])
SPAN = 768  # Pixels. A group with longer edges may be missed at the border of a cell.
COARSE = 4  # Large solids, whose edges are soft, are sought as if the image were this much smaller.
CHORD_SWEEP = 0.3  # Radians.
WEAR, STEP = 0.25, 0.25  # Of worth, which is a natural log.


class Cues(Table):
    """Groups of each `kind` with their `worth`, and their first edge from `x0`, `y0` to `x1`, `y1`."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        x, y = self["points"].real, self["points"].imag
        ends = {"x0": x[:, 0], "y0": y[:, 0], "x1": x[:, 1], "y1": y[:, 1]}
        return {"kind": KINDS[self["kind"]], **ends, "worth": self["worth"], "scale": self["scale"]}

    def voters(self, scale: int) -> Cues:
        return self.where((self["kind"] == VOTER) & (self["scale"] == scale))


@node(split=Cells(COARSE * SPAN // 2))
def find_cues(
    segments: Segments,
    coarse_segments: Segments,
    relations: Groups | None = None,
    *,
    effort: Annotated[
        float, param("How many of the scene's groups are tried; 2 tries twice as many", gt=0, le=100)
    ] = 1.0,
    tile: Tile,
) -> Cues:
    """Form the groups that fix a pose: corners, three edges that meet, ellipses and sides of cylinders.

    Each square of 128 pixels keeps those that are least likely to be accidents. `relations`, from `infer_3d`
    or `group`, favour lines that meet or are parallel. `coarse_segments` come from edges at a sigma of 4.
    """
    blurred = _cues(_shrunk(coarse_segments), None, effort)
    blurred["points"], blurred["scale"] = blurred["points"] * COARSE, COARSE
    near = tile.core.grow(SPAN // 2)  # The rest of the margin is for the coarse segments.
    sharp = _cues(segments.touching(near), None if relations is None else relations.touching(near), effort)
    rows = join_records([sharp, blurred])
    x, y = rows["points"].real, rows["points"].imag
    rows["ax"], rows["ay"] = np.floor(x[:, 0]), np.floor(y[:, 0])
    rows["left"], rows["top"], rows["right"], rows["bottom"] = np.floor(
        [x.min(1), y.min(1), x.max(1) + 1, y.max(1) + 1]
    )
    return Cues(rows)


def _shrunk(segments: Segments) -> Segments:
    rows = segments.rows.copy()
    for name in "x0", "y0", "x1", "y1", "cx", "cy", "length":
        rows[name] /= COARSE
    for name, _ in *ANCHOR, *BOUNDS:
        rows[name] = (rows[name] + (COARSE - 1) * (name in ("right", "bottom"))) // COARSE
    rows["curvature"] *= COARSE
    return Segments(rows)


def _cues(segments: Segments, relations: Groups | None, effort: float) -> Array:
    strokes = strokes_of(segments)
    if relations is not None:
        heed(strokes, relations)
    triads = join_records([triads_of(strokes), _rings(ellipses_of(segments))])
    triads = _best_by_cell(triads, strokes, np.ceil(effort * BASES_PER_CELL))
    bases, wholes = _rows(triads["kind"], triads["points"], triads["worth"]), strokes[strokes["is_joined"]]
    return join_records(
        [bases, _chords(segments), _rows(VOTER, wholes["ends"][:, [0, 1, 1, 1]], wholes["covered"])]
    )


def _rings(ellipses: Array) -> Array:
    rows = np.zeros(len(ellipses), TRIAD)
    rows["kind"], rows["strokes"], rows["worth"] = RING, NONE, np.log(ellipses["covered"] * ellipses["share"])
    radii = 0 * ellipses["major"], ellipses["major"], ellipses["minor"], ellipses["minor"]
    rows["points"] = ellipses["centre"][:, None] + np.stack(radii, axis=1)
    return rows


def _rows(kind: int | Array, points: Array, worth: Array) -> Array:
    rows = np.zeros(len(points), CUE)
    rows["kind"], rows["points"], rows["worth"], rows["scale"] = kind, points, worth, 1
    return rows


def _chords(segments: Segments) -> Array:
    sweeps = abs(segments["curvature"]) * segments["length"]
    counts = (
        np.ceil(
            np.minimum(
                np.maximum(sweeps / CHORD_SWEEP, np.sqrt(sweeps * segments["length"] / 4)),
                segments["length"] / 3,
            )
        )
        .astype(int)
        .clip(min=1)
    )
    pieces = segments.take(np.repeat(np.arange(len(segments)), counts))
    order = np.arange(len(pieces)) - np.repeat(np.cumsum(counts) - counts, counts)
    shares = (order[:, None] + [0, 1, 1, 1]) / np.repeat(counts, counts)[:, None]
    return _rows(VOTER, pieces.along(shares), pieces["length"])


def _best_by_cell(triads: Array, strokes: Array, limits: Array) -> Array:
    triads = triads.take(np.argsort(-triads["worth"], kind="stable"))
    x, y = (np.floor(axis / CELL).astype(np.int64) for axis in triads["points"][:, :1].copy().view(float).T)
    _, cells = np.unique(pixel_keys(x, y), return_inverse=True)
    # A stroke and its pieces are the same evidence. The last place stands for no stroke.
    sources = np.append(np.where(strokes["whole"] == NONE, np.arange(len(strokes)), strokes["whole"]), NONE)
    return triads.compress(_choose(triads, sources, cells, limits.astype(np.int64)))


@kernel
def _choose(triads: Array, sources: Array, cells: Array, limits: Array) -> Array:
    """The best first, but each use of a stroke lowers its worth, so that long lines do not take every place.

    Of groups that are all but the same, only the best counts.
    """
    counts, uses = np.zeros((len(cells), len(limits)), np.int32), np.zeros((len(sources), len(limits)))
    latest, previous = np.full((len(cells), len(limits)), NONE, np.int32), np.empty(len(cells), np.int32)
    is_chosen, waiting = np.zeros(len(cells), np.bool_), np.arange(len(cells))
    level = triads[0].worth if len(triads) else 0.0
    while len(waiting):
        level, kept = level - STEP, 0
        for index in waiting:
            own, cell = triads[index], cells[index]
            if counts[cell, own.kind] >= limits[own.kind]:
                continue
            worth = own.worth
            for stroke in own.strokes:
                worth -= uses[sources[stroke], own.kind]
            if worth < level:
                waiting[kept], kept = index, kept + 1
                continue
            rival, near = latest[cell, own.kind], 1.5 + 0.02 * length(own.points[1] - own.points[0])
            while rival != NONE and not _are_alike(own.points, triads[rival].points, own.kind, near):
                rival = previous[rival]
            if rival == NONE:
                previous[index], latest[cell, own.kind], is_chosen[index] = (
                    latest[cell, own.kind],
                    index,
                    True,
                )
                counts[cell, own.kind] += 1
                for stroke in own.strokes:
                    uses[sources[stroke], own.kind] += WEAR * (stroke != NONE)
        waiting = waiting[:kept]
    return is_chosen


@inlined
def _are_alike(one: Array, other: Array, kind: int, near: float) -> bool:
    if length(one[0] - other[0]) > near or length(one[1] - other[1]) > near:
        return False
    if kind < ELBOW:
        return length(one[2] - other[2]) < near
    foot = int(kind == ELBOW)
    turns = (
        (one[2] - one[0]) * (other[2] - other[0]).conjugate(),
        (one[3] - one[foot]) * (other[3] - other[foot]).conjugate(),
    )
    return bool(abs(turns[0].imag) < 0.05 * turns[0].real and abs(turns[1].imag) < 0.05 * turns[1].real)
