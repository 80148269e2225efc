"""The groups that serve as bases in a large library: pairs of corners, and bends.

Either has a place, a chord and five numbers that no similarity changes. For a pair they are where each
corner faces against the chord, their openings, and the log of the chord's length; for a bend, its turns.
"""

import math
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.matching.bends import MOST_LINKS, PIECE, PIECES, measure_bend
from flowvision.vision.matching.coarse import angle_of
from flowvision.vision.matching.features import BEND_FEATURE, CORNER_FEATURE, OPENING_STEP, place_of
from flowvision.vision.matching.views import FINE, points_of
from flowvision.vision.matching.words import PLAY, word_of
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.solver import dot, length

# The families of words: pairs whose corners are unlike or alike in being bright inside, and bends.
UNLIKE, ALIKE, BENT = range(3)
# `sign` changes with the contrast. In a scene, a group is anchored at its first feature.
SCENE_GROUP = np.dtype(
    [
        ("place", "c16"),
        ("chord", "c16"),
        ("word", "i8"),
        ("ax", "i4"),
        ("ay", "i4"),
        ("sign", "i4"),
        ("angle", "i4"),
    ]
)
# A model's has the reciprocal of its chord with the `angle` of that, and its `place` in chords.
MODEL_GROUP = np.dtype(
    [("place", "c8"), ("per_chord", "c8"), ("view", "i4"), ("sign", "i2"), ("angle", "i2")]
)
CORNER = np.dtype(
    [("place", "c16"), ("ax", "i4"), ("ay", "i4"), ("angle", "i4"), ("opening", "i4"), ("strength", "f8")]
)

NEAREST, FARTHEST = 9.0, 110.0  # Pixels between two corners, at their level.
# A corner pairs with the nearest of those that are no fainter: texture then hides no part (Lowe 3.1.4), and
# no pair is looked up twice.
PARTNERS = 10
LENGTH_STEP = 0.28 / PLAY  # The play of a length spans a view's band of scales.
BEND_SCALE_STEP, MOST_BEND_SCALES = 1.14, 3
BEND_SPACING = 3.2  # Pixels between the starts of a model's bends.
WIDEST_GAP = 5.0  # Pixels between two points of an unbroken outline.


@inlined
def _pair_word(chord: complex, angles: tuple[Any, Any], openings: tuple[Any, Any]) -> int:
    baseline, span = (
        angle_of(chord),
        int(0.5 * math.log(dot(chord, chord) / NEAREST**2) / LENGTH_STEP + 2 * PLAY),
    )
    numbers = angles[0] - baseline, angles[1] - baseline, abs(openings[0]), abs(openings[1]), span
    return word_of(ALIKE if openings[0] * openings[1] > 0 else UNLIKE, numbers)


@inlined
def _bend_word(turns: Any) -> int:
    return word_of(BENT, (turns[0] + 0, turns[1] + 0, turns[2] + 0, turns[3] + 0, turns[4] + 128))


@inlined
def _enter(group: Any, place: complex, chord: complex, view: int, sign: int) -> None:
    per_chord = chord.conjugate() * (1 / dot(chord, chord))
    group.place, group.per_chord, group["view"], group.sign = place * per_chord, per_chord, view, sign
    group.angle = angle_of(per_chord)


@kernel
def model_pairs(views: Array, members: Array, landmarks: Array) -> tuple[Array, Array]:
    """The word and `MODEL_GROUP` of each ordered pair of these views' landmarks."""
    room = 0
    for member in members:
        room += (views[member].corners[1] - views[member].corners[0]) ** 2
    words, groups, count = np.empty(room, np.int64), np.empty(room, MODEL_GROUP), 0
    slack = math.exp(PLAY * LENGTH_STEP)
    for member in members:
        view = views[member]
        own, zoom = landmarks[view.corners[0] : view.corners[1]], view.scale * 0.5**view.fine_level
        for basis in own:
            for partner in own:
                chord = np.complex128(partner.place - basis.place)
                if NEAREST / slack < length(chord) * zoom < FARTHEST * slack:
                    angles = angle_of(basis.facing), angle_of(partner.facing)
                    openings = round(basis.opening / OPENING_STEP), round(partner.opening / OPENING_STEP)
                    words[count] = _pair_word(chord * zoom, angles, openings)
                    _enter(
                        groups[count],
                        np.complex128(basis.place),
                        chord,
                        member,
                        1 if basis.opening > 0 else -1,
                    )
                    count += 1
    return words[:count], groups[:count]


@borrowing
def _path_from(outline: Array, start: int, way: int, gap: float, path: Array) -> int:
    """Follow a contour from one of its points, around its end if it is closed."""
    index, path[0] = start, outline[start].place
    for taken in range(1, len(path)):
        index += way
        if not (0 <= index < len(outline) and outline[index].contour == outline[start].contour):
            index -= way
            while 0 <= index - way < len(outline) and outline[index - way].contour == outline[start].contour:
                index -= way
        path[taken] = outline[index].place
        if index == start or length(path[taken] - path[taken - 1]) > gap:
            return taken
    return len(path)


@kernel
def model_bends(views: Array, members: Array, points: Array) -> tuple[Array, Array]:
    """The same for the bends that start in one sector of each view, at a few scales.

    Reversed contrast reverses a chain, so each bend is entered both ways.
    """
    room = 0
    for member in members:
        room += 2 * MOST_BEND_SCALES * len(points_of(views[member], points, FINE))
    words, groups, count = np.empty(room, np.int64), np.empty(room, MODEL_GROUP), 0
    path, turns = np.empty(2 * MOST_LINKS, np.complex128), np.empty(PIECES, np.int8)
    for member in members:
        view, last = views[member], complex(np.inf, 0)
        outline, pixel = points_of(view, points, FINE), 2.0**view.fine_level / view.scale
        band = view.most_scale / view.least_scale
        scales = min(math.floor(math.log(band) / math.log(BEND_SCALE_STEP)) + 1, MOST_BEND_SCALES)
        for start in range(len(outline)):
            place = np.complex128(outline[start].place)
            beyond_sector = (abs(math.atan2(place.imag, place.real)) - math.pi / view.turns) * length(place)
            if length(place - last) < BEND_SPACING * pixel or beyond_sector > BEND_SPACING * pixel:
                continue
            last = place
            for sign in (1, -1):
                taken = _path_from(outline, start, sign, WIDEST_GAP * pixel, path)
                for step in range(scales):
                    chord = measure_bend(
                        path[:taken], PIECE * pixel * band ** ((step + 0.5) / scales - 0.5), turns
                    )
                    if chord != 0:
                        words[count] = _bend_word(turns)
                        _enter(groups[count], place, chord, member, sign)
                        count += 1
    return words[:count], groups[:count]


@borrowing
def _partners_of(corners: Array, number: int, level: int, partners: Array, distances: Array) -> int:
    """Fills `partners`, nearest first. The corners are in raster order, so the search spreads by rows."""
    basis, count, limit = corners[number], 0, FARTHEST**2
    for way in (1, -1):
        other = number + way
        while 0 <= other < len(corners) and (abs(corners[other].ay - basis.ay >> level) - 1) ** 2 <= limit:
            chord = corners[other].place - basis.place
            distance = dot(chord, chord)
            if (distance < limit) & (distance >= NEAREST**2) & (corners[other].strength >= basis.strength):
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
def scene_groups(features: Array, level: int, core: Box) -> Array:
    """The `SCENE_GROUP`s of one level that are anchored in `core`. Those of one anchor are adjacent."""
    corners, corner_count, bends = np.empty(len(features), CORNER), 0, 0
    for feature in features:
        bends += feature.kind == BEND_FEATURE
        if feature.kind == CORNER_FEATURE and feature.level == level:
            corner, facing = corners[corner_count], complex(feature.gx, feature.gy)
            corner.ax, corner.ay, corner.place = feature.ax, feature.ay, place_of(feature)
            corner.angle, corner.opening, corner.strength = angle_of(facing), feature.form[0], length(facing)
            corner_count += 1
    corners, groups, count = corners[:corner_count], np.empty(corner_count * PARTNERS + bends, SCENE_GROUP), 0
    partners, distances, number = np.empty(PARTNERS, np.int64), np.empty(PARTNERS), -1
    for feature in features:
        if feature.level != level or feature.kind not in (CORNER_FEATURE, BEND_FEATURE):
            continue
        number, first = number + (feature.kind == CORNER_FEATURE), count
        if not (core.left <= feature.ax < core.right and core.top <= feature.ay < core.bottom):
            continue
        if feature.kind == BEND_FEATURE:
            group, count = groups[count], count + 1
            group.chord, group.word, group.sign = complex(feature.gx, feature.gy), _bend_word(feature.form), 1
        else:
            basis = corners[number]
            for index in partners[: _partners_of(corners, number, level, partners, distances)]:
                group, partner, count = groups[count], corners[index], count + 1
                group.chord, group.sign = partner.place - basis.place, 1 if basis.opening > 0 else -1
                angles = np.int64(basis.angle), np.int64(partner.angle)
                group.word = _pair_word(
                    group.chord, angles, (np.int64(basis.opening), np.int64(partner.opening))
                )
        for group in groups[first:count]:
            group.ax, group.ay, group.place = feature.ax, feature.ay, place_of(feature)
            group.angle = angle_of(group.chord)
    return groups[:count]
