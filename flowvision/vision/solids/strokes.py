"""Straight strokes: a scene's lines, alone and joined across gaps, and the corners where they meet."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from flowvision.engine.tables import BOUNDS, Table
from flowvision.engine.values import Array
from flowvision.vision.curves.segments import Segments
from flowvision.vision.grouping.found import PARALLELISM, L, Y
from flowvision.vision.grouping.table import Groups
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.maths.spatial import BoxIndex, count_touching_before, index_boxes

# `covered` is the length that its segments cover, and `worth` its log, less for a faint one.
# `firm` is the evidence that each end is a corner in space.
STROKE = np.dtype(
    [("ax", "i4"), ("ay", "i4"), *BOUNDS, ("ends", "c16", 2), ("way", "c16"), ("firm", "f8", 2)]
    + [(name, "f8") for name in ("length", "covered", "contrast", "worth")]
    + [("whole", "i4"), ("is_joined", "?")],
    align=True,
)
# For each end of each stroke, the best few others that it meets. `doubt` grows with the gaps.
CORNER = np.dtype([("place", "c16"), ("other", "i8"), ("doubt", "f8")])
CORNERS_PER_END = 4
NONE = -1
SHORTEST, SHORTEST_PIECE = 6.5, 4.0
WIDEST_GAP = 160.0
SHARPEST = math.sin(math.radians(10))
MEETING, PARALLEL = 0.15, 0.1  # The worth of each unit of a relation's significance.
SLIGHT_BOW = 0.02  # An arc that strays less than this share of its length from its chord may be a line.


def strokes_of(segments: Segments) -> Array:
    """The longest first. A segment that is part of a longer stroke names that one as its `whole`."""
    lengths = segments["length"]
    bow = abs(segments["curvature"]) * lengths**2 / 8
    lines = segments.where((bow <= np.maximum(SLIGHT_BOW * lengths, 0.8)) & (lengths >= SHORTEST_PIECE))
    lines = lines.take(np.argsort(-lines["length"], kind="stable"))
    pieces = _strokes(lines.ends(), lines["length"], lines["contrast"])
    wholes = _join(pieces, index_boxes(Table(pieces), 32))
    strokes = np.concatenate([_strokes(wholes[:, :2], wholes[:, 2].real, wholes[:, 2].imag), pieces])
    strokes["is_joined"] = np.arange(len(strokes)) < len(wholes)
    strokes["whole"][: len(wholes)] = NONE
    return strokes.compress(strokes["is_joined"] | (strokes["length"] >= SHORTEST))


def heed(strokes: Array, relations: Groups) -> None:
    """Ends that meet in space are likelier a solid's corners, and parallel lines its edges (Lowe 6.1)."""
    from scipy.spatial import KDTree

    if not (len(strokes) and len(relations)):
        return
    tips = KDTree(strokes["ends"].copy().view(float).reshape(-1, 2), balanced_tree=False)
    meeting = relations.where(np.isin(relations["relation"], (L, Y)))
    parallel = relations.where(relations["relation"] == PARALLELISM)
    ends = np.concatenate([parallel.member(0), parallel.member(-1)])
    firm, paired = np.zeros((2, 2 * len(strokes) + 1))
    for weights, x, y, significances, reach in (
        (firm, meeting["x"], meeting["y"], meeting["significance"], 5),
        (paired, ends["x0"], ends["y0"], np.tile(parallel["significance"], 2), 2),
    ):
        _, near = tips.query(np.column_stack([x, y]), k=4, distance_upper_bound=reach)
        np.maximum.at(weights, near, significances[:, None].clip(0, 3))
    strokes["firm"] = MEETING * firm[:-1].reshape(-1, 2)
    strokes["worth"] += PARALLEL * paired[:-1].reshape(-1, 2).max(axis=1)


def _strokes(ends: Array, covered: Array, contrast: Array) -> Array:
    strokes = np.empty(len(ends), STROKE)
    strokes["ends"], strokes["covered"], strokes["contrast"] = ends, covered, contrast
    strokes["length"] = abs(ends[:, 1] - ends[:, 0])
    strokes["way"] = (ends[:, 1] - ends[:, 0]) / np.maximum(strokes["length"], 1e-9)
    strokes["worth"] = np.log(covered) + 0.35 * np.log(np.clip(contrast, 0.005, 0.12) / 0.12)
    strokes["whole"], strokes["firm"] = NONE, 0
    strokes["ax"], strokes["ay"] = np.floor(ends[:, 0].real), np.floor(ends[:, 0].imag)
    strokes["left"], strokes["right"] = (np.floor(np.sort(ends.real)) + np.arange(2)).T
    strokes["top"], strokes["bottom"] = (np.floor(np.sort(ends.imag)) + np.arange(2)).T
    return strokes


@inlined
def _box(first: complex, second: complex, margin: float) -> tuple[int, int, int, int]:
    return (
        int(min(first.real, second.real) - margin - 1),
        int(min(first.imag, second.imag) - margin - 1),
        int(max(first.real, second.real) + margin + 1),
        int(max(first.imag, second.imag) + margin + 1),
    )


@kernel
def _join(pieces: Array, boxes: BoxIndex) -> Array:
    """Each piece grows along its line, whichever side is brighter: an outline passes before light and dark.

    Returns the ends of what has grown, and its covered length and contrast as one complex number.
    """
    wholes, count, found = np.empty((len(pieces), 3), np.complex128), 0, np.empty(len(pieces) + 1, np.int64)
    for seed in range(len(pieces)):
        own = pieces[seed]
        if own.whole != NONE or own.length < SHORTEST - 2:
            continue
        own.whole, start, end, way = count, own.ends[0], own.ends[1], own.way
        covered, contrast = own.length, own.contrast * own.length
        centre = (start + end) / 2
        moment = (end - start) ** 2 * own.length / 12
        while True:
            reach, best, narrowest = min(4 + 0.7 * covered, WIDEST_GAP), NONE, np.inf
            box = _box(start - reach * way, end + reach * way, 2.0)
            for index in found[: count_touching_before(boxes, box, len(pieces), found)]:
                other = pieces[index]
                if other.whole != NONE or abs(cross(way, other.way)) > 0.06 + 1.5 / other.length:
                    continue
                first, second = (
                    (other.ends[0] - start) * way.conjugate(),
                    (other.ends[1] - start) * way.conjugate(),
                )
                gap = max(min(first.real, second.real) - length(end - start), -max(first.real, second.real))
                slack = 0.9 + 0.006 * covered + 1.2 * (gap + other.length) / covered
                is_in_line = max(abs(first.imag), abs(second.imag)) < min(slack, 2.2 + 0.006 * covered)
                if is_in_line and -3 < gap < min(reach, 4 + 2.5 * other.length, narrowest):
                    best, narrowest = index, gap
            if best == NONE:
                break
            other = pieces[best]
            other.whole, middle = count, (other.ends[0] + other.ends[1]) / 2
            share = other.length / (covered + other.length)
            moment += (other.way * other.length) ** 2 * other.length / 12 + (
                middle - centre
            ) ** 2 * covered * share
            centre += (middle - centre) * share
            covered, contrast = covered + other.length, contrast + other.contrast * other.length
            fitted = np.sqrt(moment)
            way = fitted * (math.copysign(1.0, dot(fitted, way)) / length(fitted))
            spans = (
                dot(start - centre, way),
                dot(end - centre, way),
                dot(other.ends[0] - centre, way),
                dot(other.ends[1] - centre, way),
            )
            start, end = centre + min(spans) * way, centre + max(spans) * way
        if covered > own.length:
            wholes[count, 0], wholes[count, 1], wholes[count, 2] = (
                start,
                end,
                complex(covered, contrast / covered),
            )
            count += 1
        else:
            own.whole = NONE
    return wholes[:count]


def corners_of(strokes: Array) -> Array:
    """`CORNER`s by stroke and end, the best first. `other` is twice a stroke plus its end, or `NONE`."""
    corners = np.zeros((2 * len(strokes), CORNERS_PER_END), CORNER)
    corners["other"], corners["doubt"] = NONE, np.inf
    reaches = np.ceil(_reach.py_func(strokes["covered"])).astype(np.int32)  # type: ignore[attr-defined]
    tips = np.repeat(strokes[["ax", "ay", "left", "top", "right", "bottom"]], 2)
    ends, margins = strokes["ends"].ravel(), np.array([[-5], [6]])
    onwards = ends + (strokes["way"] * reaches)[:, None].dot([[-1, 1]]).ravel()
    tips["left"], tips["right"] = np.sort([ends.real, onwards.real], axis=0) + margins
    tips["top"], tips["bottom"] = np.sort([ends.imag, onwards.imag], axis=0) + margins
    _meet(strokes, index_boxes(Table(tips), 32), corners, np.empty(len(tips) + 1, np.int64))
    return corners


@inlined
def _reach(covered: Any) -> Any:
    return np.minimum(5 + 0.7 * covered, WIDEST_GAP)


@inlined
def _doubt(stroke: Any, end: int, place: complex) -> float:
    gap = dot(place - stroke.ends[end], stroke.way) * (2 * end - 1)
    if not -min(4.0 + 0.04 * stroke.length, 0.3 * stroke.length) < gap < _reach(stroke.covered):
        return np.inf
    return math.log(1 + max(abs(gap) - 2, 0.0) / (2 + 0.2 * stroke.covered)) - float(stroke.firm[end])


@borrowing
def _meet(strokes: Array, tips: BoxIndex, corners: Array, found: Array) -> None:
    for tip in range(len(corners)):
        own, box = strokes[tip // 2], tips.boxes[tip]
        for partner in found[: count_touching_before(tips, (box[0], box[1], box[2], box[3]), tip, found)]:
            other = strokes[partner // 2]
            sine = cross(own.way, other.way)
            if abs(sine) < SHARPEST:
                continue
            place = own.ends[0] + own.way * (cross(other.ends[0] - own.ends[0], other.way) / sine)
            doubt = _doubt(own, tip % 2, place) + _doubt(other, partner % 2, place)
            if doubt < np.inf:
                _offer(corners[tip], place, partner, doubt, strokes)
                _offer(corners[partner], place, tip, doubt, strokes)


@borrowing
def _offer(best: Array, place: complex, tip: int, doubt: float, strokes: Array) -> None:
    """Keep the corners with the worthiest strokes, but not both a whole and its piece."""
    other, last = strokes[tip // 2], len(best) - 1
    merit = other.worth - doubt
    for slot in range(len(best)):
        if best[slot].other != NONE:
            known = strokes[best[slot].other // 2]
            if (
                length(best[slot].place - place) < 3
                and dot(known.way, other.way) * (1 - 2 * ((best[slot].other ^ tip) & 1)) > 0.99
            ):
                last = slot
    if best[last].other != NONE and strokes[best[last].other // 2].worth - best[last].doubt >= merit:
        return
    while last and (
        best[last - 1].other == NONE
        or strokes[best[last - 1].other // 2].worth - best[last - 1].doubt < merit
    ):
        best[last] = best[last - 1]
        last -= 1
    best[last].place, best[last].other, best[last].doubt = place, tip, doubt
