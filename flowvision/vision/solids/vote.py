"""Matching a scene's groups against the models', and letting its strokes vote on each pose (Lowe 6)."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Cells
from flowvision.engine.tables import ANCHOR, BOUNDS, Table, join_records, pixel_keys
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.lens import pixel_of, place_of
from flowvision.vision.maths.viewpoint import Vector, column, inner, outer, plus, rotated, set_column, take_step, vector
from flowvision.vision.solids import alignment
from flowvision.vision.solids.alignment import Frame, Sighting
from flowvision.vision.solids.ballots import Ballots, count_votes, file_strokes, pull_in
from flowvision.vision.solids.bases import BARREL, ELBOW, FORK
from flowvision.vision.solids.cues import CELL, VOTER, Cues
from flowvision.vision.solids.describe import Views
from flowvision.vision.solids.index import SolidIndex
from flowvision.vision.solids.poses import Limits, allows, difference, eye_of
from flowvision.vision.solids.viewsphere import view_from

# `pose` is that of the model in its unit sphere. It is anchored at the group that proposed it.
PROPOSAL = np.dtype(
    [*ANCHOR, *BOUNDS, ("model", "i8"), ("pose", "f8", (3, 4)), ("votes", "f8"), ("support", "f8")]
)
VOTES_PER_SUPPORT = 0.75  # A pose gains support as it is fitted.
FITTED_PER_CELL, KEPT_PER_CELL = 80, 6
# A turn out of the image changes a view least, so a fit may stop at the wrong one. The best are tried again.
SHAKEN_PER_CELL = 2
SHAKES = 0.27 * np.array([(math.cos(turn), math.sin(turn), 0) for turn in np.arange(6) * math.pi / 3])
SAME_POSE = 0.12  # Radii.
SLACK = 0.1
FULL_DETAIL = 50  # Pixels, for a model's radius.
TILTS = np.exp(1j * np.radians(np.arange(-66, 67, 11)))  # Of a barrel's axis from the image.
BOX = 1.25  # The bounds leave room for the pose to move.


class Proposals(Table):
    """Poses that the scene's strokes bear out: the `model`, its centre `x`, `y`, and the `support`."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        centre = {"x": (self["left"] + self["right"]) / 2, "y": (self["top"] + self["bottom"]) / 2}
        return {"model": self["model"], **centre, "votes": self["votes"], "support": self["support"]}


@node(split=Cells(lambda index: 2 * index.widest_radius + CELL, shards="index", size=1024))
def hash_vote(
    features: Cues,
    index: SolidIndex,
    *,
    min_support: Annotated[
        float, param("The share of a model's visible edges that strokes must fit", gt=0, le=1)
    ] = 0.42,
    tile: Tile,
) -> Proposals:
    """Propose poses of solids (Lowe 6 and 7.3).

    Each group of the scene looks up the models' groups of its kind that could be seen so. Each such match gives
    a pose, and the strokes that lie along the edges that it predicts vote for it. In each square of 128 pixels,
    the poses with the most votes are fitted to those strokes.
    """
    index.camera.check_covers(tile.frame)
    voters = features.where(features["kind"] == VOTER)
    bases = features.where(features["kind"] != VOTER).anchored_in(tile.core.opened(tile.frame))
    found = [np.empty(0, PROPOSAL)]
    if len(bases):
        ballots = file_strokes(
            _places(index.lens, voters["points"][:, :2].copy()), voters["worth"], index.camera.focal
        )
        cells = pixel_keys(bases["ax"] // CELL, bases["ay"] // CELL)
        order = np.lexsort((-bases["worth"], cells))
        starts = np.append(np.unique(cells[order], return_index=True)[1], len(order))
        rows = bases.rows.take(order)
        places = _places(index.lens, rows["points"].copy())
        for number, (solid, limits) in enumerate(zip(index.solids, index.limits, strict=True), index.first):
            found.append(
                _search(
                    rows,
                    places,
                    starts,
                    ballots,
                    solid.views,
                    limits,
                    solid.symmetries,
                    solid.near_symmetries,
                    tuple(solid.axis),
                    min_support,
                )
            )
            found[-1]["model"] = number
            _set_bounds(found[-1], index.lens)
    return Proposals(join_records(found))


@kernel
def _places(lens: Array, pixels: Array) -> Array:
    for row in pixels:
        for index in range(len(row)):
            row[index] = place_of(lens, row[index])
    return pixels


@kernel
def _set_bounds(rows: Array, lens: Array) -> None:
    for row in rows:
        x, y, z = row.pose[0, 3], row.pose[1, 3], row.pose[2, 3]
        centre = pixel_of(lens, complex(x, y) / z)
        radius = (
            BOX
            * max(lens[0], lens[1])
            * math.sqrt(x * x + y * y + z * z)
            / (z * math.sqrt(max(z * z - 1, 0.5)))
            + 8
        )
        row.left, row.right = (
            min(int(centre.real - radius), row.ax),
            max(int(centre.real + radius), row.ax + 1),
        )
        row.top, row.bottom = (
            min(int(centre.imag - radius), row.ay),
            max(int(centre.imag + radius), row.ay + 1),
        )


@kernel
def _search(
    cues: Array,
    places: Array,
    starts: Array,
    ballots: Ballots,
    views: Views,
    limits: Limits,
    symmetries: Array,
    near_symmetries: Array,
    axis: Vector,
    least: float,
) -> Array:
    found, count = np.zeros(len(starts) * KEPT_PER_CELL, PROPOSAL), 0
    best, pose, equations = np.zeros(FITTED_PER_CELL + 1, PROPOSAL), np.empty((3, 4)), np.zeros((6, 7))
    for cell in range(len(starts) - 1):
        for row in best:
            row.votes = row.support = 0.0
        for number in range(starts[cell], starts[cell + 1]):
            best[-1].ax, best[-1].ay = cues[number].ax, cues[number].ay
            _match(
                cues[number].kind, alignment.sighting_of(places[number]), ballots, views, limits, pose, best, least * VOTES_PER_SUPPORT
            )
        kept = found[count : count + KEPT_PER_CELL]
        for row in best[:-1]:
            if row.votes:
                _settle(row, ballots, views, limits, symmetries, axis, least, pose, equations, kept)
        best[0] = kept[0]
        for turn in near_symmetries[: len(near_symmetries) * (kept[0].support > 0)]:
            best[1] = best[0]
            for index in range(3):
                set_column(best[1].pose, index, rotated(best[0].pose, column(turn, index)))
            _settle(best[1], ballots, views, limits, symmetries, axis, least, pose, equations, kept)
        for rank in range(SHAKEN_PER_CELL):
            best[0] = kept[rank]
            for shake in SHAKES[: len(SHAKES) * (best[0].support > 0)]:
                best[1] = best[0]
                take_step(best[1].pose, vector(shake), (0.0, 0.0, 0.0))
                _settle(best[1], ballots, views, limits, symmetries, axis, least, pose, equations, kept)
        for row in kept:
            count += row.support > 0
    is_best = np.ones(count, np.bool_)
    for one in range(count):
        for other in range(one):
            if (
                abs(found[one].pose[2, 3] / found[other].pose[2, 3] - 1) < SAME_POSE
                and difference(found[one].pose, found[other].pose, symmetries, axis) < SAME_POSE / 2
            ):
                is_best[one if found[one].support <= found[other].support else other] = False
    return found[:count][is_best]


@borrowing
def _settle(
    row: Any,
    ballots: Ballots,
    views: Views,
    limits: Limits,
    symmetries: Array,
    axis: Vector,
    least: float,
    pose: Array,
    equations: Array,
    kept: Array,
) -> None:
    """Fit a pose, and file it among the best distinct ones."""
    _copy(row.pose, pose)
    row.support = pull_in(ballots, views, pose, equations, least)
    if row.support < least or not allows(limits, eye_of(pose), SLACK / 2):
        return
    _copy(pose, row.pose)
    last = len(kept) - 1
    for slot in range(len(kept) - 1, -1, -1):
        if kept[slot].support and difference(kept[slot].pose, row.pose, symmetries, axis) < SAME_POSE:
            last = slot
    if kept[last].support < row.support:
        while last and kept[last - 1].support < row.support:
            kept[last] = kept[last - 1]
            last -= 1
        kept[last] = row


@inlined
def _are_close(one: Array, other: Array) -> bool:
    swell = other[2, 3] / one[2, 3]
    apart = (swell - 1) ** 2 + (other[0, 3] - swell * one[0, 3]) ** 2 + (other[1, 3] - swell * one[1, 3]) ** 2
    for index in range(2):
        change = plus(column(one, index), column(other, index), -1.0)
        apart += inner(change, change)
    return bool(apart < (SAME_POSE / 2) ** 2)


@inlined
def _copy(source: Array, target: Array) -> None:
    for index in range(4):
        set_column(target, index, column(source, index))


@borrowing
def _match(
    kind: int, sighting: Sighting, ballots: Ballots, views: Views, limits: Limits, pose: Array, best: Array, least: float
) -> None:
    if kind == BARREL:
        for basis in views.bases[views.starts[kind] : views.starts[kind + 1]]:
            distance = basis.sizes[2] / abs(sighting.second.imag)
            for tilt in TILTS:
                # A side may be seen only in part, but not much longer than it is.
                if 0.5 < sighting.first * distance / (basis.sizes[0] * tilt.real) < 1.35:
                    frame = (tilt.real, 0.0, tilt.imag), (0.0, 1.0, 0.0), (-tilt.imag, 0.0, tilt.real)
                    _poll(sighting, basis, frame, distance, ballots, views, limits, pose, best, least)
        return
    if kind < ELBOW:
        for basis in views.bases[views.starts[kind] : views.starts[kind + 1]]:
            sizes = vector(basis.sizes)
            first, second, rough = alignment.wedge_step(sighting, sizes, 0j)
            for sign in (1.0, -1.0):
                frame, distance = alignment.wedge_frame(first, second, sign * rough)
                if abs(frame[2][2]) > 0.12 and _view(basis, frame, distance, views, limits, 3 * SLACK) >= 0:
                    closer = alignment.wedge_step(sighting, sizes, sign * rough)
                    closer = alignment.wedge_step(sighting, sizes, closer[2])
                    frame, distance = alignment.wedge_frame(*closer)
                    _poll(sighting, basis, frame, distance, ballots, views, limits, pose, best, least)
        return
    for sign in (1.0, -1.0):
        frame, lengths = alignment.square_frame(sighting, kind == FORK, sign)
        if lengths[0] > 0:
            key = kind + 2 * (inner(outer(frame[0], frame[1]), frame[2]) < 0)
            for basis in views.bases[views.starts[key] : views.starts[key + 1]]:
                distance = basis.sizes[0] / lengths[0]
                # An arm may be seen only in part, but not longer than it is.
                if max(lengths[1] / basis.sizes[1], lengths[2] / basis.sizes[2]) * distance < 1.35:
                    _poll(sighting, basis, frame, distance, ballots, views, limits, pose, best, least)


@inlined
def _view(basis: Any, frame: Frame, distance: float, views: Views, limits: Limits, slack: float) -> int:
    """The view that this match implies, or -1 if it is not allowed or hides an edge of the basis."""
    eye = alignment.eye_for(basis, frame, distance)
    if not allows(limits, eye, slack):
        return -1
    view = view_from(eye)
    shows = views.shows[view]
    return view if shows[basis.edges[0]] & shows[basis.edges[1]] & shows[basis.edges[2]] else -1


@borrowing
def _poll(
    sighting: Sighting,
    basis: Any,
    frame: Frame,
    distance: float,
    ballots: Ballots,
    views: Views,
    limits: Limits,
    pose: Array,
    best: Array,
    least: float,
) -> None:
    """`best` is sorted by votes, but for its last row, which holds the anchor."""
    view, slot = _view(basis, frame, distance, views, limits, SLACK), len(best) - 2
    if view < 0:
        return
    alignment.set_pose(pose, sighting, basis, frame, distance)
    least = max(best[slot].votes, least)
    # A small image has fewer details to vote with.
    detail = math.sqrt(math.sqrt(min(ballots.focal / (FULL_DETAIL * pose[2, 3]), 1.0)))
    votes = detail * count_votes(ballots, views.probes[view], pose, least / detail) if pose[2, 3] > 1.1 else 0.0
    if votes > least:
        for rival in range(slot):
            if best[rival].votes and _are_close(best[rival].pose, pose):
                slot = rival
                break
        if best[slot].votes >= votes:
            return
        while slot and best[slot - 1].votes < votes:
            best[slot] = best[slot - 1]
            slot -= 1
        best[slot] = best[-1]
        best[slot].votes = votes
        _copy(pose, best[slot].pose)
