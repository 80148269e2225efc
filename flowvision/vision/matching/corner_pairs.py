"""Voting by pairs of corners, whose keys are so rich that a large library costs little more than a small one.

A key holds the opening of both corners, where each faces against the line between them, the log of that
line's length, and whether they are equally bright inside.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.curves.edges import SUBPIXEL
from flowvision.vision.matching.coarse import FAINTEST_EDGE, EdgeMap, angle_of, fit_coarsely
from flowvision.vision.matching.features import CORNER_FEATURE, OPENING_STEP, place_of
from flowvision.vision.matching.words import PLAY, Numbers, WordTable, crowd_of, key_of, look_up, word_of
from flowvision.vision.matching.hashing import entries_under, fill_buckets
from flowvision.vision.matching.hypotheses import HYPOTHESIS, record, with_room
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.pose import PROJECTIVE, similar_pose, zoomed
from flowvision.vision.maths.solver import dot, length

CORNER = np.dtype(
    [("place", "c16"), ("x", "i4"), ("y", "i4"), ("angle", "i4"), ("opening", "f4"), ("strength", "f4")]
)
BALLOT = np.dtype(
    [
        ("agreed", "c16"),
        ("weight", "f8"),
        ("basis", "i4"),
        ("votes", "i4"),
        ("contrast", "i4"),
        ("crowd", "i4"),
    ]
)

NEAREST, FARTHEST = 9.0, 80.0  # Pixels between the two corners, at their level.
# A corner pairs with the nearest of those that are not much fainter: texture then hides no part (Lowe 3.1.4).
PARTNERS, FAINTEST_PARTNER = 14, 0.5
LENGTH_STEP = 0.28 / PLAY  # The play of a length spans a view's band of scales.
PLACE_ERROR = 2.0  # Pixels.


@inlined
def _numbers(line: complex, angles: tuple[int, int], openings: tuple[float, float]) -> Numbers:
    baseline = angle_of(line)
    return (
        angles[0] - baseline,
        angles[1] - baseline,
        round(abs(openings[0]) / OPENING_STEP),
        round(abs(openings[1]) / OPENING_STEP),
        int(0.5 * math.log(dot(line, line) / NEAREST**2) / LENGTH_STEP + 2 * PLAY),
    )


@kernel
def list_pairs(views: Array, members: Array, landmarks: Array) -> tuple[Array, Array, Array]:
    """The key, word and landmarks of each ordered pair of these views' landmarks."""
    room = 0
    for member in members:
        room += (views[member].corners[1] - views[member].corners[0]) ** 2
    keys, words, pairs = np.empty(room, np.int32), np.empty(room, np.int64), np.empty((room, 2), np.uint32)
    count, slack = 0, math.exp(PLAY * LENGTH_STEP)
    for member in members:
        view = views[member]
        for first in range(view.corners[0], view.corners[1]):
            basis = landmarks[first]
            angle = angle_of(basis.facing)
            for second in range(view.corners[0], view.corners[1]):
                partner = landmarks[second]
                line = (partner.place - basis.place) * (view.scale * 0.5**view.fine_level)
                if NEAREST / slack < length(line) < FARTHEST * slack:
                    numbers = _numbers(
                        line, (angle, angle_of(partner.facing)), (basis.opening, partner.opening)
                    )
                    keys[count] = key_of(basis.opening * partner.opening > 0, numbers, 0, 0)
                    words[count], pairs[count, 0], pairs[count, 1] = word_of(numbers), first, second
                    count += 1
    return keys[:count], words[:count], pairs[:count]


@kernel
def _corners_at(features: Array, level: int) -> Array:
    corners, count = np.empty(len(features), CORNER), 0
    for feature in features:
        if feature.level == level and feature.kind == CORNER_FEATURE:
            corner, facing = corners[count], complex(feature.gx, feature.gy)
            corner.x, corner.y, corner.place = feature.ax, feature.ay, place_of(feature)
            corner.opening = feature.form[0] * OPENING_STEP
            corner.angle, corner.strength = angle_of(facing), length(facing)
            count += 1
    return corners[:count]


@kernel
def _partners_of(corners: Array, number: int, level: int, partners: Array, distances: Array) -> int:
    """Fills `partners`, nearest first. The corners are in raster order, so the search spreads by rows."""
    basis, count, limit = corners[number], 0, FARTHEST**2
    for way in (1, -1):
        other = number + way
        while 0 <= other < len(corners) and (abs(corners[other].y - basis.y >> level) - 1) ** 2 <= limit:
            line = corners[other].place - basis.place
            distance = dot(line, line)
            if NEAREST**2 <= distance < limit and corners[other].strength > FAINTEST_PARTNER * basis.strength:
                place = min(count, PARTNERS - 1)
                while place and distances[place - 1] > distance:
                    partners[place], distances[place], place = (
                        partners[place - 1],
                        distances[place - 1],
                        place - 1,
                    )
                partners[place], distances[place], count = other, distance, min(count + 1, PARTNERS)
                if count == PARTNERS:
                    limit = distances[PARTNERS - 1]
            other += way
    return count


@kernel
def vote_by_corners(
    features: Array,
    level: int,
    scenes: Any,
    table: WordTable,
    views: Array,
    points: Array,
    landmarks: Array,
    core: Box,
    min_support: float,
    rare: int,
) -> Array:
    """`HYPOTHESIS` rows from the bases in `core`. `scenes` holds an `EdgeMap` for this level and the next two.

    A single vote is followed up only if at most `rare` pairs of the library resemble its own.
    """
    corners, found, count = _corners_at(features, level), np.empty(64, HYPOTHESIS), 0
    partners, distances = np.empty(PARTNERS, np.int64), np.empty(PARTNERS)
    matches, room = np.empty(len(table.words) + 1, np.uint32), np.zeros(PROJECTIVE * (PROJECTIVE + 1))
    # The latest ballot of each landmark, which counts only if it names that landmark.
    ballots, latest = np.empty(len(table.words) + 1, BALLOT), np.zeros(len(landmarks), np.uint32)
    for number in range(len(corners)):
        basis, cast = corners[number], 0
        if not (core.left <= basis.x < core.right and core.top <= basis.y < core.bottom):
            continue
        for partner in partners[: _partners_of(corners, number, level, partners, distances)]:
            other = corners[partner]
            line, is_alike = other.place - basis.place, basis.opening * other.opening > 0
            numbers = _numbers(line, (basis.angle, other.angle), (basis.opening, other.opening))
            crowd = crowd_of(table, is_alike, numbers)
            for entry in matches[: look_up(table.offsets, table.words, is_alike, numbers, matches)]:
                first = table.entries[entry, 0]
                landmark, ballot = landmarks[first], ballots[latest[first]]
                own_line = np.complex128(landmarks[table.entries[entry, 1]].place - landmark.place)
                contrast = 1 if landmark.opening * basis.opening > 0 else -1
                is_known = latest[first] < cast and ballot.basis == first
                if not is_known or length(
                    ballot.agreed * own_line * (1 / ballot.weight) - line
                ) > PLACE_ERROR + 0.1 * length(line):
                    if is_known and ballot.votes > 1:
                        continue
                    if not is_known:
                        latest[first], cast = cast, cast + 1
                    ballot = ballots[latest[first]]
                    ballot.agreed, ballot.weight, ballot.votes, ballot.crowd = 0, 0, 0, crowd
                    ballot.basis, ballot.contrast = first, contrast
                ballot.agreed += line * own_line.conjugate()
                ballot.weight, ballot.votes = ballot.weight + dot(own_line, own_line), ballot.votes + 1
        for ballot in ballots[:cast]:
            if ballot.votes == 1 and ballot.crowd > rare:
                continue
            landmark, turn = landmarks[ballot.basis], ballot.agreed * (1 / ballot.weight)
            view, error = views[landmark["view"]], PLACE_ERROR / math.sqrt(ballot.weight)
            if (
                not view.least_scale <= (length(turn) + error) * 2**level
                or (length(turn) - error) * 2**level > view.most_scale
            ):
                continue
            start = zoomed(
                similar_pose(basis.place - turn * landmark.place, turn), 0.5 ** (view.level - level)
            )
            scene: EdgeMap = scenes[view.level - level]
            faintest = (FAINTEST_EDGE * basis.strength) ** 2
            fit = fit_coarsely(scene, points, view, start, np.int64(ballot.contrast), faintest, min_support, room)
            if fit.support >= min_support:
                found = with_room(found, count + 1)
                record(
                    found[count], basis.x, basis.y, landmark["view"], view, fit, ballot.contrast, ballot.votes
                )
                count += 1
    return found[:count]
