"""Matching a scene's groups against the models', and letting its strokes vote on each pose (Lowe 6)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numba
import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Cells
from flowvision.engine.tables import join_records, pixel_keys
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined, kernel, on_stack
from flowvision.vision.maths.lens import places_of
from flowvision.vision.maths.viewpoint import column, inner, outer, set_column, vector
from flowvision.vision.solids import alignment
from flowvision.vision.solids.alignment import Frame, Sighting
from flowvision.vision.solids.ballots import Ballots, file_strokes
from flowvision.vision.solids.bases import BARREL, ELBOW, FORK, key_of
from flowvision.vision.solids.contest import (
    PROPOSAL,
    SLACK,
    Contest,
    Proposals,
    contest_for,
    finish,
    poll,
    settle,
)
from flowvision.vision.solids.cues import CELL, COARSE, VOTER, Cues
from flowvision.vision.solids.index import SolidIndex
from flowvision.vision.solids.poses import allows
from flowvision.vision.solids.viewsphere import view_from

TILTS = np.exp(1j * np.radians(np.arange(-66, 67, 11)))  # Of a barrel's axis from the image.
LONGEST = 1.35  # An edge may be seen only in part, but not longer than this many times its length.
BATCH = 64
ROOM = 10 * BATCH
RADII = {1: (1.0, 400.0), COARSE: (150.0, np.inf)}  # Of the solids that are sought at each scale, in pixels.
MinSupport = Annotated[float, param("The share of a model's visible edges that strokes must fit", gt=0, le=1)]
BY_CELLS = Cells(lambda index: 2 * index.widest_radius + CELL, shards="index", size=1024)


@node(split=BY_CELLS)
def hash_vote(features: Cues, index: SolidIndex, *, min_support: MinSupport = 0.42, tile: Tile) -> Proposals:
    """Propose poses of solids (Lowe 6 and 7.3).

    Each group of the scene looks up the models' groups of its kind that could be seen so. Each such match
    gives a pose, and the strokes that lie along the edges that it predicts vote for it. In each square of 128
    pixels, the poses with the most votes are fitted to those strokes.
    """
    index.camera.check_covers(tile.frame)
    bases = features.where(features["kind"] != VOTER).anchored_in(tile.core.opened(tile.frame))
    found = [np.empty(0, PROPOSAL)]
    for scale, radii in RADII.items():
        near = tile.core.grow(int(2 * min(radii[1], index.widest_radius)) + CELL)
        own, voters = bases.where(bases["scale"] == scale), features.voters(scale).touching(near)
        if len(own) and len(voters):
            ballots = file_strokes(voters, index.lens, index.camera.focal, tile.core)
            found += _propose(own, ballots, index, radii, min_support)
    return Proposals(join_records(found))


def _propose(
    bases: Cues, ballots: Ballots, index: SolidIndex, radii: tuple[float, float], least: float
) -> Iterator[Array]:
    side = CELL * bases["scale"]
    cells = pixel_keys(bases["ax"] // side, bases["ay"] // side)
    order = np.lexsort((-bases["worth"], cells))
    starts = np.append(np.unique(cells[order], return_index=True)[1], len(order))
    rows = bases.rows.take(order)
    places, (farthest, nearest) = (
        places_of(index.lens, rows["points"].flatten()).reshape(-1, 4),
        index.camera.focal / np.array(radii),
    )
    for number, (solid, limits) in enumerate(zip(index.solids, index.limits, strict=True), index.first):
        limits = limits._replace(
            nearest=max(limits.nearest, nearest), farthest=min(limits.farthest, farthest)
        )
        contest = contest_for(solid, limits, ballots, least)
        yield finish(
            contest, _search(rows, places, starts, contest, solid.near_symmetries), number, index.lens
        )


@kernel
def _search(cues: Array, places: Array, starts: Array, contest: Contest, near_symmetries: Array) -> Array:
    found, count, anchor = np.zeros(len(starts) * contest.most_kept, PROPOSAL), 0, contest.best[-1]
    for cell in range(len(starts) - 1):
        for number in range(starts[cell], starts[cell + 1]):
            kind, sighting = cues[number].kind, alignment.sighting_of(places[number])
            anchor.ax, anchor.ay = cues[number].ax, cues[number].ay
            if kind == BARREL:
                _match_barrel(sighting, contest)
            elif kind < ELBOW:
                _match_flat(kind, sighting, contest)
            else:
                _match_square(kind, sighting, contest)
        count = settle(contest, near_symmetries, found, count)
    return found[:count]


@inlined
def _filed_under(contest: Contest, key: int) -> slice:
    return slice(contest.views.starts[key], contest.views.starts[key + 1])


@borrowing
def _match_barrel(sighting: Sighting, contest: Contest) -> None:
    for basis in contest.views.bases[_filed_under(contest, BARREL)]:
        distance = basis.sizes[2] / abs(sighting.second.imag)
        shown = sighting.first * distance / basis.sizes[0]
        implied = complex(shown, math.sqrt(max(1 - shown * shown, 0.0)))
        for step in range(len(TILTS) + 2 * (0.3 < shown < 1)):
            tilt = TILTS[step] if step < len(TILTS) else implied if step % 2 else implied.conjugate()
            if 0.5 < shown / tilt.real < LONGEST:
                frame = (tilt.real, 0.0, tilt.imag), (0.0, 1.0, 0.0), (-tilt.imag, 0.0, tilt.real)
                _try(sighting, basis, frame, distance, contest)


@kernel
def _match_flat(kind: int, sighting: Sighting, contest: Contest) -> None:
    """A batch of frames is worked out before any is tried, so that the square roots are vectorised."""
    bases, frames = (
        contest.views.bases[_filed_under(contest, kind)],
        numba.carray(on_stack(ROOM, np.float64), (10, BATCH)),
    )
    for first in range(0, len(bases), BATCH // 2):
        count = min(BATCH, 2 * (len(bases) - first))
        for slot in range(count):
            set_column(frames[7:], slot, vector(bases[first + slot // 2].sizes))
        for slot in range(count):
            sizes = frames[7, slot], frames[8, slot], frames[9, slot]
            rough = alignment.wedge_step(sighting, sizes, 0j)[2]
            closer = alignment.wedge_step(sighting, sizes, rough * (1.0 - 2 * (slot & 1)))[2]
            along, across, rises = alignment.wedge_step(sighting, sizes, closer)
            frame, frames[6, slot] = alignment.wedge_frame(along, across, rises)
            frames[0, slot], frames[1, slot], frames[2, slot] = frame[0]
            frames[3, slot], frames[4, slot], frames[5, slot] = frame[1]
        for slot in range(count):
            one, other = column(frames, slot), column(frames[3:], slot)
            normal = outer(one, other)
            if abs(normal[2]) > 0.12:
                _try(sighting, bases[first + slot // 2], (one, other, normal), frames[6, slot], contest)


@borrowing
def _match_square(kind: int, sighting: Sighting, contest: Contest) -> None:
    for sign in (1.0, -1.0):
        frame, lengths = alignment.square_frame(sighting, kind == FORK, sign)
        if lengths[0] > 0:
            key = key_of(kind, inner(outer(frame[0], frame[1]), frame[2]) < 0)
            for basis in contest.views.bases[_filed_under(contest, key)]:
                distance = basis.sizes[0] / lengths[0]
                if max(lengths[1] / basis.sizes[1], lengths[2] / basis.sizes[2]) * distance < LONGEST:
                    _try(sighting, basis, frame, distance, contest)


@inlined
def _view(basis: Any, frame: Frame, distance: float, contest: Contest, slack: float) -> int:
    """The view that this match implies, or -1 if it is not allowed or hides an edge of the basis."""
    eye = alignment.eye_for(basis, frame, distance)
    if not allows(contest.limits, eye, slack):
        return -1
    view = view_from(eye)
    shows = contest.views.shows[view]
    return view if shows[basis.edges[0]] & shows[basis.edges[1]] & shows[basis.edges[2]] else -1


@inlined
def _try(sighting: Sighting, basis: Any, frame: Frame, distance: float, contest: Contest) -> None:
    view = _view(basis, frame, distance, contest, SLACK)
    if view >= 0:
        alignment.set_pose(contest.pose, sighting, basis, frame, distance)
        poll(contest, view)
