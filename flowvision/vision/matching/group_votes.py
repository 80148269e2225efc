"""Voting on groups: a group's word finds the few like it in the library, and the edges vote on each.

The keys are so rich and a vote so cheap that a large library costs little more than a small one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.tables import join_records
from flowvision.engine.values import Array
from flowvision.vision.matching.coarse import LEAST_INSIDE, TURN, EdgeMap, angle_of, fit_coarsely
from flowvision.vision.matching.groups import PARTNERS, model_bends, model_pairs
from flowvision.vision.matching.hashing import fill_buckets
from flowvision.vision.matching.hypotheses import HYPOTHESIS, record, with_room
from flowvision.vision.matching.views import ALLOW, MOST_POINTS, SPARSE, points_of
from flowvision.vision.matching.words import KEYS, keys_of, look_up
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.pose import PROJECTIVE, similar_pose
from flowvision.vision.maths.solver import dot, length

VOTERS = MOST_POINTS[SPARSE]
# All that a vote needs of a view, in two cache lines: its sparse outline, in 127ths of its radius.
STENCIL = np.dtype(
    [(name, "i1", VOTERS) for name in ("x", "y", "angle")]
    + [(name, "f4") for name in ("unit", "least_scale", "most_scale", "radius")]
    + [(name, "i8") for name in ("contrast", "is_cut")]
)
BALLOT = np.dtype([("votes", "i4"), ("group", "i4"), ("entry", "u4")])
DIRECTIONS = 32  # The bits of a pixel in a map of edge directions.
DIRECTION_PLAY = 1.5
FIXED = 12  # Bits after the point.
SCALE_PLAY = 1.07
TURNOUT = 0.9  # Of the support that the coarse fit will ask for.
# A group is entered if its bin holds at most so many of the whole library's, or is among its view's rarest.
PAIR_CROWD, RAREST_PAIRS = 130, 55
BEND_CROWD, RAREST_BENDS = 300, 24


class GroupTable(NamedTuple):
    """The groups of some views at one level, in the order of their keys."""

    offsets: Array
    words: Array
    groups: Array
    stencils: Array
    most_matches: int  # Of one look-up.


def _rare(listed: tuple[Array, Array], crowd: float, rarest: int, is_own: Array) -> tuple[Array, Array]:
    """A shard's groups whose bin holds at most a `crowd` of the library's, or that are a view's `rarest`."""
    words, groups = listed
    keys, owners = keys_of(words), groups["view"]
    crowds = np.bincount(keys)[keys]
    is_rare = crowds <= crowd
    if not is_rare.all():
        order = np.argsort((owners.astype(np.int64) << 32) + crowds, kind="stable")
        is_rare[order[np.arange(len(order)) - np.searchsorted(owners, owners) < rarest]] = True
    kept = np.flatnonzero(is_rare & is_own[owners])
    return words.take(kept), groups.take(kept)


def group_table(views: Array, points: Array, landmarks: Array, level: int, is_own: Array) -> GroupTable:
    """For the views of one shard. Which groups are rare follows from the whole library."""
    paired, bent = (
        np.flatnonzero(views[kind] & (views["fine_level"] == level)) for kind in ("by_corners", "by_bends")
    )
    # The slants of one model crowd the same bins.
    slants = math.sqrt(max(len(paired) / len(np.unique(views["model"][paired])) / 2, 1))
    pair_words, pairs = _rare(
        model_pairs(views, paired, landmarks), PAIR_CROWD * slants, RAREST_PAIRS, is_own
    )
    bend_words, bends = _rare(model_bends(views, bent, points), BEND_CROWD * slants, RAREST_BENDS, is_own)
    words, groups = np.concatenate([pair_words, bend_words]), join_records([pairs, bends])
    offsets, order = fill_buckets(keys_of(words), np.arange(len(words), dtype=np.uint32), KEYS)
    most_matches = min(32 * int(np.diff(offsets).max()), len(words))
    return GroupTable(offsets, words.take(order), groups.take(order), _stencils(views, points), most_matches)


@kernel
def _stencils(views: Array, points: Array) -> Array:
    stencils = np.zeros(len(views), STENCIL)
    for number in range(len(views)):
        view, stencil = views[number], stencils[number]
        outline, zoom = points_of(view, points, SPARSE), 0.5**view.check_level
        for voter in range(VOTERS):
            point = outline[voter * len(outline) // VOTERS]
            stencil.x[voter], stencil.y[voter] = (
                round(point.place.real * 127 / view.radius),
                round(point.place.imag * 127 / view.radius),
            )
            stencil.angle[voter] = angle_of(point.normal) - TURN // 2
        stencil.least_scale, stencil.most_scale = (
            view.least_scale * zoom / SCALE_PLAY,
            view.most_scale * zoom * SCALE_PLAY,
        )
        stencil.unit, stencil.radius = view.radius / 127 * 2**FIXED, view.radius
        stencil.contrast, stencil.is_cut = view.contrast, view.border == ALLOW
    return stencils


@kernel
def _map_directions(scene: EdgeMap) -> Array:
    """Beside `scene.nearest`: each pixel's bits are the directions of the edges on it or next to it."""
    directions = np.zeros(scene.nearest.shape, np.uint32)
    for edge in scene.edges:
        middle, bits = edge.angle * (DIRECTIONS / TURN), np.uint32(0)
        for direction in range(
            math.ceil(middle - DIRECTION_PLAY - 0.5), math.floor(middle + DIRECTION_PLAY + 0.5) + 1
        ):
            bits |= np.uint32(1 << direction % DIRECTIONS)
        x, y = edge.x - scene.left, edge.y - scene.top
        for dx, dy in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)):
            directions[np.uint64(y + dy), np.uint64(x + dx)] |= bits
    return directions


@inlined
def _count_votes(
    directions: Array, width: int, height: int, stencil: Any, x: int, y: int, turn: complex, angle: int
) -> int:
    """In 32-bit integers, which the compiler takes many at a time. The map's outermost pixels are empty."""
    cosine, sine, votes = np.int32(turn.real * stencil.unit), np.int32(turn.imag * stencil.unit), np.uint32(0)
    centre_x, centre_y, zero, point = np.int32(x), np.int32(y), np.int32(0), np.int32(FIXED)
    right, bottom = np.int32(width - 1), np.int32(height - 1)
    for voter in range(VOTERS):
        across, down = np.int32(stencil.x[voter]), np.int32(stencil.y[voter])
        column = min(max(np.int32(np.int32(centre_x + cosine * across - sine * down) >> point), zero), right)
        row = min(max(np.int32(np.int32(centre_y + sine * across + cosine * down) >> point), zero), bottom)
        bit = np.uint32(np.uint8(stencil.angle[voter] + angle)) >> np.uint32(3)
        votes = np.uint32(votes + (directions[np.uint32(row * width + column)] >> bit & np.uint32(1)))
    return np.int64(votes)  # type: ignore[return-value]


@inlined
def _pose_of(group: Any, entry: Any, zoom: float) -> tuple[complex, complex]:
    """The shift and turn that lay a model's group on a scene's, at a level `zoom` times as large."""
    shift = (group.place - group.chord * entry.place + complex(0.5, 0.5)) * zoom - complex(0.5, 0.5)
    return shift, group.chord * entry.per_chord * zoom


@borrowing
def _poll(
    groups: Array,
    zoom: float,
    scene: EdgeMap,
    directions: Array,
    table: GroupTable,
    least: float,
    matches: Array,
    ballots: Array,
) -> int:
    """Fill `ballots` with the matches of some groups that win at least `least` votes, and count them."""
    offsets, words, entries, stencils, _ = table
    (height, width), frame, count = scene.nearest.shape, scene.frame, 0
    for number in range(len(groups)):
        group, kept = groups[number], np.uint64(0)
        squared_chord = dot(group.chord, group.chord) * zoom**2
        # Without a branch, so that the processor fetches many entries at once.
        for match in range(look_up(offsets, words, group.word, matches)):
            entry = entries[matches[match]]
            stencil, squared_scale = (
                stencils[np.uint32(entry["view"])],
                squared_chord * dot(entry.per_chord, entry.per_chord),
            )
            matches[kept] = matches[match]
            kept += np.uint64(
                (squared_scale >= stencil.least_scale**2)
                & (squared_scale <= stencil.most_scale**2)
                & (entry.sign * group.sign != -stencil.contrast)
            )
        heading = angle_of(group.chord) + TURN // 2 + TURN // (2 * DIRECTIONS) if kept else 0
        for match in range(kept):
            entry = entries[matches[match]]
            stencil, needed = stencils[np.uint32(entry["view"])], least
            shift, turn = _pose_of(group, entry, zoom)
            x, y = (
                int((shift.real + 0.5) * 2**FIXED) - (scene.left << FIXED),
                int((shift.imag + 0.5) * 2**FIXED) - (scene.top << FIXED),
            )
            angle = heading + entry.angle + (entry.sign != group.sign) * (TURN // 2)
            votes = _count_votes(directions, width, height, stencil, x, y, turn, angle)
            if stencil.is_cut:
                clearance = min(
                    shift.real - frame.left,
                    frame.right - shift.real,
                    shift.imag - frame.top,
                    frame.bottom - shift.imag,
                )
                needed *= min(max(0.4 + 0.6 * clearance / (stencil.radius * length(turn)), LEAST_INSIDE), 1.0)
            if votes >= needed:
                ballot, count = ballots[count], count + 1
                ballot.votes, ballot.group, ballot.entry = votes, number, matches[match]
    return count


@kernel
def vote_on_groups(
    groups: Array,
    level: int,
    scene: EdgeMap,
    table: GroupTable,
    views: Array,
    points: Array,
    min_support: float,
) -> Array:
    """`HYPOTHESIS` rows: for each anchor, at most one per view. `scene` is at the views' `check_level`."""
    found, count, room = np.empty(64, HYPOTHESIS), 0, np.zeros(PROJECTIVE * (PROJECTIVE + 1))
    directions, zoom, entries = _map_directions(scene).ravel(), 0.5 ** (scene.level - level), table.groups
    matches, ballots = (
        np.empty(table.most_matches + 1, np.uint32),
        np.empty((PARTNERS + 1) * table.most_matches, BALLOT),
    )
    most_votes, first = np.zeros(len(views), np.int64), 0
    for end in range(1, len(groups) + 1 if len(directions) else 0):
        if end < len(groups) and groups[end].ax == groups[first].ax and groups[end].ay == groups[first].ay:
            continue
        own, first = groups[first:end], end
        cast = ballots[
            : _poll(own, zoom, scene, directions, table, TURNOUT * min_support * VOTERS, matches, ballots)
        ]
        for ballot in cast:
            member = entries[ballot.entry]["view"]
            most_votes[member] = max(most_votes[member], ballot.votes)
        for ballot in cast:
            group, entry = own[ballot.group], entries[ballot.entry]
            member, contrast = np.int64(entry["view"]), entry.sign * group.sign
            if ballot.votes != most_votes[member]:
                continue
            view, start, most_votes[member] = views[member], similar_pose(*_pose_of(group, entry, zoom)), 0
            fit = fit_coarsely(
                scene, points_of(view, points, SPARSE), view, start, contrast, min_support, room
            )
            if fit.support:
                found = with_room(found, count + 1)
                record(
                    found[count],
                    group.ax,
                    group.ay,
                    member,
                    view,
                    scene.level,
                    fit,
                    contrast,
                    ballot.votes / VOTERS,
                )
                count += 1
    return found[:count]
