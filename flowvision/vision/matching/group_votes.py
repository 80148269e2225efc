"""Voting on groups: a group's word finds the few like it in the library, and the edges vote on each.

The keys are so rich and a vote so cheap that a large library costs little more than a small one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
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
# Every other voter is asked first; the rest only if those leave a match at most so many votes short.
HALF, LEEWAY = VOTERS // 2, 2
# All that a vote needs of a view, in two cache lines: its sparse outline, in 127ths of its radius.
STENCIL = np.dtype(
    [(name, "i1", VOTERS) for name in ("x", "y", "angle")]
    + [(name, "f4") for name in ("unit", "least_scale", "most_scale", "radius")]
    + [(name, "i8") for name in ("contrast", "is_cut")]
)
BALLOT = np.dtype([("votes", "i4"), ("group", "u4"), ("entry", "u4")])
DIRECTIONS = 32  # The bits of a pixel in a map of edge directions.
DIRECTION_PLAY, HALF_DIRECTION = 1.5, TURN // (2 * DIRECTIONS)
APRON = 1024  # Pixels: more than a stencil spans.
SCALE_PLAY = 1.07
TURNOUT = 0.83  # Of the support that the coarse fit will ask for.
# A group is entered if its bin holds at most so many of the whole library's, or is among its view's rarest.
PAIR_CROWD, RAREST_PAIRS = 400, 55
BEND_CROWD, RAREST_BENDS = 280, 14
FEW_GROUPS = 12_000  # So few of a kind are all entered.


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
    is_rare = (crowds <= crowd) | (len(keys) <= FEW_GROUPS)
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
            point = outline[(2 * (voter % HALF) + voter // HALF) * len(outline) // VOTERS]
            stencil.x[voter], stencil.y[voter] = (
                round(point.place.real * 127 / view.radius),
                round(point.place.imag * 127 / view.radius),
            )
            stencil.angle[voter] = angle_of(point.normal) - TURN // 2
        stencil.least_scale, stencil.most_scale = (
            view.least_scale * zoom / SCALE_PLAY,
            view.most_scale * zoom * SCALE_PLAY,
        )
        stencil.unit, stencil.radius = view.radius / 127, view.radius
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
    directions: Array, scene: EdgeMap, stencil: Any, first: int, shift: complex, turn: complex, angle: int
) -> int:
    """Of half the voters, in 32 bits, which the compiler takes many at a time. The map's outermost pixels
    are empty."""
    cosine, sine = np.float32(turn.real) * stencil.unit, np.float32(turn.imag) * stencil.unit
    # Measured from a pixel above and left of all voters, so that truncation rounds and no tiling matters.
    left, top = math.floor(shift.real) - APRON, math.floor(shift.imag) - APRON
    x, y, votes = np.float32(shift.real + 0.5 - left), np.float32(shift.imag + 0.5 - top), np.uint32(0)
    left_column, top_row, zero = np.int32(left - scene.left), np.int32(top - scene.top), np.int32(0)
    height, width = scene.nearest.shape
    right, bottom = np.int32(width - 1), np.int32(height - 1)
    for number in range(HALF):
        voter = np.uint64(first + number)
        across, down = np.float32(stencil.x[voter]), np.float32(stencil.y[voter])
        column = min(max(np.int32(np.int32(x + cosine * across - sine * down) + left_column), zero), right)
        row = min(max(np.int32(np.int32(y + sine * across + cosine * down) + top_row), zero), bottom)
        bit = np.uint32(np.uint8(stencil.angle[voter] + angle)) >> np.uint32(3)
        votes = np.uint32(votes + (directions[np.uint32(row * width + column)] >> bit & np.uint32(1)))
    return np.int64(votes)  # type: ignore[return-value]


@inlined
def _pose_of(group: Any, entry: Any, zoom: float) -> tuple[complex, complex]:
    """The shift and turn that lay a model's group on a scene's, at a level `zoom` times as large."""
    shift = (group.place - group.chord * entry.place + complex(0.5, 0.5)) * zoom - complex(0.5, 0.5)
    return shift, group.chord * entry.per_chord * zoom


@inlined
def _share_inside(frame: Box, centre: complex, radius: float) -> float:
    """Of an outline that the image border may cut, at a guess."""
    x, y = centre.real, centre.imag
    clearance = min(x - frame.left, frame.right - x, y - frame.top, frame.bottom - y)
    return min(max(0.4 + 0.6 * clearance / radius, LEAST_INSIDE), 1.0)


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
    count = np.uint64(0)
    for number in range(len(groups)):
        for match in matches[: look_up(offsets, words, groups[number].word, matches)]:
            ballot, count = ballots[count], count + np.uint64(1)
            ballot.votes, ballot.group, ballot.entry = 0, number, match
    # Each round keeps some of the ballots, without a branch, so that the processor works on many at once.
    standing, count = ballots[:count], np.uint64(0)
    for ballot in standing:
        group, entry, kept = groups[ballot.group], entries[ballot.entry], ballots[count]
        stencil = stencils[np.uint32(entry["view"])]
        squared_scale = dot(group.chord, group.chord) * dot(entry.per_chord, entry.per_chord) * zoom**2
        kept.group, kept.entry = ballot.group, ballot.entry
        count += np.uint64(
            (squared_scale >= stencil.least_scale**2)
            & (squared_scale <= stencil.most_scale**2)
            & (entry.sign * group.sign != -stencil.contrast)
        )
    for first in range(0, VOTERS, HALF):
        standing, count = ballots[:count], np.uint64(0)
        for ballot in standing:
            group, entry, kept = groups[ballot.group], entries[ballot.entry], ballots[count]
            stencil, needed = stencils[np.uint32(entry["view"])], least
            shift, turn = _pose_of(group, entry, zoom)
            angle = group.angle + entry.angle + (entry.sign == group.sign) * (TURN // 2) + HALF_DIRECTION
            votes = ballot.votes + _count_votes(directions, scene, stencil, first, shift, turn, angle)
            if stencil.is_cut:
                needed *= _share_inside(scene.frame, shift, stencil.radius * length(turn))
            kept.votes, kept.group, kept.entry = votes, ballot.group, ballot.entry
            count += np.uint64(votes >= (needed if first else needed / 2 - LEEWAY))
    return np.int64(count)  # type: ignore[return-value]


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
