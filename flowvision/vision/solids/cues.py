"""The groups of a scene that may be views of a model's, and the strokes that vote on them (Lowe 6.1)."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.patterns import Cells
from flowvision.engine.tables import ANCHOR, BOUNDS, Table, join_records, pixel_keys
from flowvision.engine.values import Array
from flowvision.vision.curves.segments import Segments
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.solver import cross, length
from flowvision.vision.solids.bases import ELBOW, FORK, RING, WEDGE
from flowvision.vision.solids.ellipses import ellipses_of
from flowvision.vision.solids.strokes import CORNERS_PER_END, NONE, corners_of, strokes_of

VOTER = 4
KINDS = np.array(["wedge", "ring", "elbow", "fork", "stroke"])
# A basis has its origin, the end of its first edge, and a point on each further one. A voter has its two ends,
# and as `worth` the length of the curve that it is part of.
CUE = np.dtype([*ANCHOR, *BOUNDS, ("kind", "i8"), ("points", "c16", 4), ("worth", "f8")])
CELL = 128  # Pixels. Work is shared out among such squares.
BASES_PER_CELL = np.array([24, 6, 40, 12])
SPAN = 768  # Pixels. A group with longer edges may be missed at the border of a cell.
CHORD_SWEEP = 0.3  # Radians.
APART = 0.12  # The sine between arms that are not taken for parallel.


class Cues(Table):
    """Groups of each `kind` with their `worth`, from their origin `x0`, `y0` along their first edge to `x1`, `y1`."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        x, y = self["points"].real, self["points"].imag
        ends = {"x0": x[:, 0], "y0": y[:, 0], "x1": x[:, 1], "y1": y[:, 1]}
        return {"kind": KINDS[self["kind"]], **ends, "worth": self["worth"]}


@node(split=Cells(SPAN))
def find_cues(
    segments: Segments,
    *,
    effort: Annotated[
        float, param("How many of the scene's groups are tried; 2 tries twice as many", gt=0, le=100)
    ] = 1.0,
) -> Cues:
    """Form the groups that fix a pose: corners with both edges, three edges that meet, and ellipses.

    Each square of 128 pixels keeps those that are least likely to be accidents.
    """
    strokes, ellipses = strokes_of(segments), ellipses_of(segments)
    centre, major, minor = ellipses["centre"], ellipses["major"], ellipses["minor"]
    rings = _rows(
        RING,
        np.stack([centre, centre + major, centre + minor, centre + minor], axis=1),
        np.log(ellipses["covered"]),
    )
    bases = join_records([_straight(strokes, corners_of(strokes)), rings])
    bases = bases.take(_best_by_cell(bases, np.ceil(effort * BASES_PER_CELL)))
    wholes = strokes[strokes["is_joined"]]
    rows = join_records(
        [bases, _chords(segments), _rows(VOTER, wholes["ends"][:, [0, 1, 1, 1]], wholes["covered"])]
    )
    x, y = rows["points"].real, rows["points"].imag
    rows["ax"], rows["ay"] = np.floor(x[:, 0]), np.floor(y[:, 0])
    rows["left"], rows["top"], rows["right"], rows["bottom"] = np.floor(
        [x.min(1), y.min(1), x.max(1) + 1, y.max(1) + 1]
    )
    return Cues(rows)


def _rows(kind: int, points: Array, worth: Array) -> Array:
    rows = np.zeros(len(points), CUE)
    rows["kind"], rows["points"], rows["worth"] = kind, points, worth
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


def _best_by_cell(bases: Array, limits: Array) -> Array:
    """Of bases that are all but the same, only the best counts."""
    order = np.argsort(-bases["worth"], kind="stable")
    points, kinds = bases["points"][order], bases["kind"][order]
    cells = pixel_keys(
        *(np.floor(axis / CELL).astype(np.int64) for axis in (points[:, 0].real, points[:, 0].imag))
    )
    _, cells = np.unique(cells, return_inverse=True)
    return order[_choose(points, kinds, cells, limits.astype(np.int64))]  # type: ignore[no-any-return]


@kernel
def _choose(points: Array, kinds: Array, cells: Array, limits: Array) -> Array:
    counts = np.zeros((len(cells), len(limits)), np.int64)
    latest, previous = np.full((len(cells), len(limits)), NONE), np.empty(len(cells), np.int64)
    is_chosen = np.zeros(len(cells), np.bool_)
    for index in range(len(cells)):
        cell, kind, own = cells[index], kinds[index], points[index]
        if counts[cell, kind] >= limits[kind]:
            continue
        rival, near = latest[cell, kind], 1.5 + 0.02 * length(own[1] - own[0])
        while rival != NONE and not _are_alike(own, points[rival], kind, near):
            rival = previous[rival]
        if rival == NONE:
            previous[index], latest[cell, kind], is_chosen[index] = latest[cell, kind], index, True
            counts[cell, kind] += 1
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
    return abs(turns[0].imag) < 0.05 * turns[0].real and abs(turns[1].imag) < 0.05 * turns[1].real


def _straight(strokes: Array, corners: Array) -> Array:
    stops = np.empty((len(corners), 2), [("place", "c16"), ("doubt", "f8")])
    _find_stops(strokes, corners, stops)
    rows = np.empty(len(corners) * CORNERS_PER_END * (4 + CORNERS_PER_END), CUE)
    return rows[: _form(strokes, corners, stops, rows)]


@borrowing
def _find_stops(strokes: Array, corners: Array, stops: Array) -> None:
    """Where each stroke's edge may end: where it is seen to, and at its best corner beyond that."""
    for tip in range(len(corners)):
        stroke = strokes[tip // 2]
        seen, beyond = stops[tip, 0], stops[tip, 1]
        seen.place, seen.doubt, beyond.doubt = (
            stroke.ends[tip % 2] + stroke.way * (2 * (tip % 2) - 1),
            0.7,
            np.inf,
        )
        for corner in corners[tip]:
            if corner.other == NONE:
                break
            doubt = corner.doubt / 2 + 0.3 * max(stroke.worth - strokes[corner.other // 2].worth, 0.0)
            stop = seen if length(corner.place - stroke.ends[tip % 2]) < 4 + 0.02 * stroke.length else beyond
            if doubt < stop.doubt:
                stop.place, stop.doubt = corner.place, doubt


@inlined
def _add(row: Any, kind: int, points: tuple[complex, complex, complex, complex], worth: float) -> int:
    row.kind, row.worth = kind, worth
    for index in range(4):
        row.points[index] = points[index]
    return int(worth > -np.inf and length(points[1] - points[0]) > 8)


@borrowing
def _form(strokes: Array, corners: Array, stops: Array, rows: Array) -> int:
    count = 0
    for tip in range(len(corners)):
        stem, far = strokes[tip // 2], tip ^ 1
        for rank in range(CORNERS_PER_END):
            corner = corners[tip, rank]
            if corner.other == NONE:
                break
            arm, origin = strokes[corner.other // 2], corner.place
            arm_end, worth = arm.ends[1 - corner.other % 2], stem.worth + arm.worth - corner.doubt
            sine = cross(stem.way, arm.way) * (1 - 2 * ((tip ^ corner.other) & 1))
            if sine > 0:
                for one in stops[far]:
                    for other in stops[corner.other ^ 1]:
                        points = origin, one.place, other.place, other.place
                        count += _add(
                            rows[count], WEDGE, points, worth - one.doubt - other.doubt + 0.5 * math.log(sine)
                        )
            for partner in corners[far] if tip < far else corners[far, :0]:
                if partner.other != NONE and abs(cross(arm.way, strokes[partner.other // 2].way)) > APART:
                    second = strokes[partner.other // 2]
                    points = origin, partner.place, arm_end, second.ends[1 - partner.other % 2]
                    count += _add(rows[count], ELBOW, points, worth + second.worth - partner.doubt)
            for partner in corners[tip, rank + 1 :]:
                if partner.other != NONE and length(partner.place - origin) < 3 + 0.02 * stem.length:
                    second = strokes[partner.other // 2]
                    if abs(cross(arm.way, second.way)) > APART:
                        stop = stops[far, int(stops[far, 1].doubt < stops[far, 0].doubt)]
                        points = (
                            origin,
                            stop.place,
                            arm_end,
                            second.ends[1 - partner.other % 2] + origin - partner.place,
                        )
                        count += _add(
                            rows[count], FORK, points, worth + second.worth - partner.doubt - stop.doubt
                        )
    return count
