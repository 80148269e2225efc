"""Voting on groups: a group's word finds the few like it in the library, and the edges vote on each.

The keys are so rich and a vote so cheap that a large library costs little more than a small one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.tables import join_records
from flowvision.engine.values import Array
from flowvision.vision.matching.coarse import LEAST_INSIDE, TURN, EdgeMap, angle_of, fit_coarsely
from flowvision.vision.matching.groups import model_bends, model_pairs
from flowvision.vision.matching.hashing import fill_buckets
from flowvision.vision.matching.hypotheses import HYPOTHESIS, record, with_room
from flowvision.vision.matching.views import ALLOW, MOST_POINTS, SPARSE, points_of
from flowvision.vision.matching.words import KEYS, keys_of, look_up
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.pose import PROJECTIVE, similar_pose
from flowvision.vision.maths.solver import dot, length

VOTERS = MOST_POINTS[SPARSE]
# All that a vote needs of a view, in two cache lines: its sparse outline, in 127ths of its radius.
STENCIL = np.dtype(
    [(name, "i1", VOTERS) for name in ("x", "y", "angle")]
    + [(name, "f4") for name in ("unit", "least_scale", "most_scale", "radius")]
    + [(name, "i8") for name in ("contrast", "is_cut")]
)
DIRECTIONS = 32  # The bits of a pixel in a map of edge directions.
DIRECTION_PLAY = 1.5
FIXED = 12  # Bits after the point.
SCALE_PLAY = 1.07
TURNOUT = 0.9  # Of the support that the coarse fit will ask for.
# A bend is entered if its bin holds at most so many of the whole library's, or is among its view's rarest.
CROWD, RAREST = 300, 24


class GroupTable(NamedTuple):
    """The groups of some views at one level, in the order of their keys."""

    offsets: Array
    words: Array
    groups: Array
    stencils: Array


def group_table(views: Array, points: Array, landmarks: Array, level: int, is_own: Array) -> GroupTable:
    """For the views of one shard. Which bends are rare follows from the whole library."""
    at_level = views["fine_level"] == level
    words, groups = model_pairs(views, np.flatnonzero(views["by_corners"] & at_level & is_own), landmarks)
    bent = np.flatnonzero(views["by_bends"] & at_level)
    bend_words, bends = model_bends(views, bent, points)
    keys, owners = keys_of(bend_words), bends["view"]
    crowds = np.bincount(keys)[keys]
    order = np.lexsort((crowds, owners))
    # The slants of one model crowd the same bins.
    slants = max(len(bent) / max(len(np.unique(views["model"][bent])), 1) / 2, 1)
    is_rare = (np.arange(len(order)) - np.searchsorted(owners, owners) < RAREST) | (
        crowds[order] <= CROWD * math.sqrt(slants)
    )
    kept = np.sort(order[is_rare & is_own[owners]])
    words, groups = np.concatenate([words, bend_words[kept]]), join_records([groups, bends.take(kept)])
    offsets, order = fill_buckets(keys_of(words), np.arange(len(words), dtype=np.uint32), KEYS)
    return GroupTable(offsets, words.take(order), groups.take(order), _stencils(views, points))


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
    offsets, words, entries, stencils = table
    found, count, room = np.empty(64, HYPOTHESIS), 0, np.zeros(PROJECTIVE * (PROJECTIVE + 1))
    if not len(scene.edges):
        return found[:0]
    (height, width), directions = scene.nearest.shape, _map_directions(scene).ravel()
    zoom, frame, left, top = (
        0.5 ** (scene.level - level),
        scene.frame,
        scene.left << FIXED,
        scene.top << FIXED,
    )
    matches, leaders, led = np.empty(len(words) + 1, np.uint32), np.empty(len(views), np.int64), 0
    # For each view: its most votes from the present anchor, and the two groups that won them.
    ballots = np.zeros((len(views), 3), np.int64)
    for number in range(len(groups)):
        group = groups[number]
        heading = angle_of(group.chord) + TURN // 2 + TURN // (2 * DIRECTIONS)
        for match in range(look_up(offsets, words, group.word, matches)):
            entry = entries[matches[match]]
            stencil, contrast = stencils[np.uint32(entry["view"])], entry.sign * group.sign
            shift, turn = _pose_of(group, entry, zoom)
            squared_scale, needed = dot(turn, turn), TURNOUT * min_support * VOTERS
            if (
                (squared_scale < stencil.least_scale**2)
                | (squared_scale > stencil.most_scale**2)
                | (contrast == -stencil.contrast)
            ):
                continue
            x, y = (
                math.floor((shift.real + 0.5) * 2**FIXED) - left,
                math.floor((shift.imag + 0.5) * 2**FIXED) - top,
            )
            votes = _count_votes(
                directions,
                width,
                height,
                stencil,
                x,
                y,
                turn,
                heading + entry.angle + (contrast < 0) * (TURN // 2),
            )
            if stencil.is_cut:
                clearance = min(
                    shift.real - frame.left,
                    frame.right - shift.real,
                    shift.imag - frame.top,
                    frame.bottom - shift.imag,
                )
                needed *= min(max(0.4 + 0.6 * clearance / (stencil.radius * length(turn)), LEAST_INSIDE), 1.0)
            if votes >= needed and votes > ballots[entry["view"], 0]:
                if not ballots[entry["view"], 0]:
                    leaders[led], led = entry["view"], led + 1
                ballots[entry["view"], 0], ballots[entry["view"], 1], ballots[entry["view"], 2] = (
                    votes,
                    number,
                    matches[match],
                )
        if (
            number + 1 < len(groups)
            and groups[number + 1].ax == group.ax
            and groups[number + 1].ay == group.ay
        ):
            continue
        while led:
            led -= 1
            member = leaders[led]
            view, votes, own, entry = (
                views[member],
                ballots[member, 0],
                groups[ballots[member, 1]],
                entries[ballots[member, 2]],
            )
            contrast, ballots[member, 0] = entry.sign * own.sign, 0
            start = similar_pose(*_pose_of(own, entry, zoom))
            fit = fit_coarsely(
                scene, points_of(view, points, SPARSE), view, start, contrast, min_support, room
            )
            if fit.support >= min_support:
                found = with_room(found, count + 1)
                record(found[count], own.ax, own.ay, member, view, scene.level, fit, contrast, votes / VOTERS)
                count += 1
    return found[:count]
