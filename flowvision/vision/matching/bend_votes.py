"""Voting by bends, which serve outlines that have few corners or that keep them all in one place."""

import math
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.matching.bends import MOST_LINKS, PIECE, PIECES, measure_bend
from flowvision.vision.matching.coarse import FAINTEST_EDGE, fit_coarsely
from flowvision.vision.matching.features import BEND_FEATURE, STRENGTH_STEP, place_of
from flowvision.vision.matching.hypotheses import HYPOTHESIS, record, with_room
from flowvision.vision.matching.views import FINE, points_of
from flowvision.vision.matching.words import Numbers, WordTable, crowd_of, key_of, look_up, word_of
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.pose import PROJECTIVE, similar_pose, zoomed
from flowvision.vision.maths.solver import length

ENTRY = np.dtype([("place", "c8"), ("chord", "c8"), ("view", "i4"), ("contrast", "i4")])
SCALE_STEP = 1.14
SPACING = 2.0  # Pixels between the starts of a model's bends.
WIDEST_GAP = 5.0  # Pixels between two points of an unbroken outline.


@inlined
def _numbers(turns: Array) -> Numbers:
    return np.int64(turns[0]) + 128, np.int64(turns[1]) + 128, np.int64(turns[2]) + 128, np.int64(turns[3]) + 128, np.int64(turns[4]) + 128  # type: ignore[return-value]


@kernel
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
def list_bends(views: Array, members: Array, points: Array) -> tuple[Array, Array, Array]:
    """The key, word and `ENTRY` of these views' bends, at a few scales. Reversed contrast reverses a chain."""
    room = 0
    for member in members:
        room += 6 * len(points_of(views[member], points, FINE))
    keys, words, entries, count = np.empty(room, np.int32), np.empty(room, np.int64), np.empty(room, ENTRY), 0
    path, turns = np.empty(2 * MOST_LINKS, np.complex128), np.empty(PIECES, np.int8)
    for member in members:
        view, last = views[member], complex(np.inf, 0)
        outline, pixel = points_of(view, points, FINE), 2.0**view.fine_level / view.scale
        band = view.most_scale / view.least_scale
        scales = min(math.floor(math.log(band) / math.log(SCALE_STEP)) + 1, 3)
        for start in range(len(outline)):
            if length(outline[start].place - last) < 0.9 * SPACING * pixel:
                continue
            last = outline[start].place
            for contrast in (1, -1):
                taken = _path_from(outline, start, contrast, WIDEST_GAP * pixel, path)
                for step in range(scales if contrast != -view.contrast else 0):
                    entry, piece = entries[count], PIECE * pixel * band ** ((step + 0.5) / scales - 0.5)
                    entry.chord = measure_bend(path[:taken], piece, turns)
                    entry.place, entry["view"], entry.contrast = last, member, contrast
                    keys[count], words[count] = key_of(False, _numbers(turns), 0, 0), word_of(_numbers(turns))
                    count += entry.chord != 0
    return keys[:count], words[:count], entries[:count]


@kernel
def vote_by_bends(
    features: Array,
    level: int,
    scenes: Any,
    table: WordTable,
    views: Array,
    points: Array,
    core: Box,
    min_support: float,
    rare: int,
) -> Array:
    """`HYPOTHESIS` rows from the bends in `core` that at most `rare` of the library's resemble."""
    found, count = np.empty(64, HYPOTHESIS), 0
    matches, room = np.empty(len(table.words) + 1, np.uint32), np.zeros(PROJECTIVE * (PROJECTIVE + 1))
    for bend in features:
        if bend.kind != BEND_FEATURE or bend.level != level:
            continue
        numbers = _numbers(bend.form)
        if not (core.left <= bend.ax < core.right and core.top <= bend.ay < core.bottom) or crowd_of(table, False, numbers) > rare:
            continue
        faintest = (FAINTEST_EDGE * STRENGTH_STEP * bend.form[PIECES]) ** 2
        for place in matches[: look_up(table.offsets, table.words, False, numbers, matches)]:
            entry = table.entries[place]
            view, turn = views[entry["view"]], complex(bend.gx, bend.gy) / entry.chord
            start = zoomed(similar_pose(place_of(bend) - turn * entry.place, turn), 0.5 ** (view.level - level))
            fit = fit_coarsely(scenes[view.level - level], points, view, start, np.int64(entry.contrast), faintest, min_support, room)
            if fit.support >= min_support:
                found = with_room(found, count + 1)
                record(found[count], bend.ax, bend.ay, entry["view"], view, fit, entry.contrast, 1)
                count += 1
    return found[:count]
