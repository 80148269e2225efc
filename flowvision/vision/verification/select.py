"""One detection per object."""

from __future__ import annotations

import functools
import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.values import Array
from flowvision.vision.matching import controls
from flowvision.vision.matching.index import ModelIndex
from flowvision.vision.matching.outline import HULL_SIDES, hull_of, is_in_hull
from flowvision.vision.matching.symmetry import CIRCLE
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.spatial import BoxIndex, find_touching, index_boxes
from flowvision.vision.verification.score import MATCHED
from flowvision.vision.verification.verify import CANDIDATE, Candidates

ROUNDS = 2
SAMPLES = 32
SHARED_EVIDENCE = 0.5
BREAK_EVEN = 0.45  # The score at which more outline is no better.
MIRROR_HANDICAP = 0.03  # A model that is its own mirror image is reported as not mirrored.
RESIDUAL_HANDICAP = 0.3  # Of two that score the same, the closer fit wins.
GRID = 24
_BYTES = np.dtype(f"V{CANDIDATE.itemsize}")


class Detections(Candidates):
    """The objects found: `model`, the place `x`, `y` of its origin, `angle`, `scale`, `score`,
    `significance`, further measures, and the matrix `h00` to `h21` from the model's pixels to the image's."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return super().columns() | {"model": self["label"], "symmetry": self["symmetry"]}


def _rivalry_reach(index: ModelIndex) -> float:
    """Each round lets an effect pass on through two more rivals, which overlap."""
    return 2 * ROUNDS * (2.5 * index.widest_radius + (8 << index.coarsest_level))


@node(halo=_rivalry_reach)
def select(
    candidates: Candidates,
    index: ModelIndex,
    *,
    min_score: controls.MinScore = 0.55,
    min_significance: Annotated[float, param("At 2, one image in a hundred may hold an accident")] = 2.0,
    max_overlap: Annotated[
        float, param("The share of a detection that a better one may cover", ge=0, le=1)
    ] = 1.0,
    region: controls.Region = None,
) -> Detections:
    """Keep the candidates that pass, dropping any whose edges mostly belong to a better one.

    Overlapping objects each have edges of their own, so only `max_overlap` drops them. The better candidate
    explains more outline, so a model that is part of another is not reported within it.
    """
    models = index.library.models
    least = models["min_score"][candidates["model"]]
    passed = candidates.where(
        (candidates["score"] >= np.where(np.isnan(least), min_score, least))
        & (candidates["significance"] >= min_significance)
    )
    assert passed.items is not None
    boxes = index_boxes(passed, math.ceil(index.widest_radius) + 16)
    doubts = (
        MIRROR_HANDICAP * passed["mirrored"] + RESIDUAL_HANDICAP * passed["residual"] / passed["tolerance"]
    )
    merits = (passed["score"] - BREAK_EVEN - doubts) * passed["perimeter"]
    merits = np.where(merits > 0, merits, passed["score"] - 1)
    is_kept = _winners(passed.rows, passed.items, boxes, merits, max_overlap)
    own = models["region"][passed["model"]]
    x0, y0, x1, y1 = np.where(np.isnan(own), region or np.nan, own).T
    is_kept &= ~((passed["x"] < x0) | (passed["x"] > x1) | (passed["y"] < y0) | (passed["y"] > y1))
    kept = passed.where(is_kept).compact()

    labels, described = index.labels[kept["model"]], models.take(kept["model"])
    rows = np.empty(len(kept), _detection(labels.dtype))
    rows.getfield(_BYTES)[...] = kept.rows.view(_BYTES)
    rows["label"], rows["extent"] = labels, described["extent"]
    rows["symmetry"] = described["symmetry"] % CIRCLE
    return Detections(rows, kept.items)


@functools.cache
def _detection(label: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype([*CANDIDATE.descr, ("extent", "f8", 4), ("symmetry", "i8"), ("label", label)])


@kernel
def _overlap(one: Any, other: Any, evidence: Array) -> float:
    """The share of the smaller one's convex hull that lies in the other's, counted on a grid."""
    hulls = []
    for row in (one, other):
        places = np.empty(row.count, np.complex128)
        for index in range(row.count):
            point = evidence[row.start + index]
            places[index] = complex(point.x + (row.ax - one.ax), point.y + (row.ay - one.ay))
        hulls.append(hull_of(places))
    largest, quarter = 0.0, HULL_SIDES // 4
    for own, rival in ((hulls[0], hulls[1]), (hulls[1], hulls[0])):
        corner, inside, shared = -complex(own[2 * quarter], own[3 * quarter]), 0, 0
        sides = complex(own[0], own[quarter]) - corner
        for cell in range(GRID * GRID):
            place = corner + complex(sides.real * (cell % GRID + 0.5), sides.imag * (cell // GRID + 0.5)) * (
                1 / GRID
            )
            if is_in_hull(own, place, 0.0):
                inside, shared = inside + 1, shared + is_in_hull(rival, place, 0.0)
        largest = max(largest, shared / max(inside, 1))
    return largest


@borrowing
def _explains(better: Any, worse: Any, evidence: Array) -> bool:
    """Whether most of the edges that support one candidate lie on the other's outline."""
    outline, support = (
        evidence[better.start : better.start + better.count],
        evidence[worse.start : worse.start + worse.count],
    )
    # The outline's points lie apart, so a point on it may be half a gap from the nearest.
    gap = 0.0
    for index in range(1, len(outline)):
        gap += min(
            math.hypot(outline[index].x - outline[index - 1].x, outline[index].y - outline[index - 1].y),
            8 * better.tolerance,
        )
    near = max(better.tolerance, worse.tolerance) ** 2 + (gap / len(outline) / 2) ** 2
    shared = tried = 0
    for point in support[:: max(len(support) // SAMPLES, 1)]:
        if point.verdict == MATCHED:
            x, y, tried = point.x + (worse.ax - better.ax), point.y + (worse.ay - better.ay), tried + 1
            for other in outline:
                if (other.x - x) ** 2 + (other.y - y) ** 2 < near:
                    shared += 1
                    break
    return shared > SHARED_EVIDENCE * tried


@kernel
def _winners(candidates: Array, evidence: Array, boxes: BoxIndex, merits: Array, max_overlap: float) -> Array:
    """Like a greedy choice, but in a fixed number of rounds, so that no chain of rivals crosses the image.

    A candidate that no living rival beats wins, and those that it beats are out.
    """
    has_won, is_out = np.zeros(len(candidates), np.bool_), np.zeros(len(candidates), np.bool_)
    found = np.empty(len(candidates), np.int64)
    for phase in range(2 * ROUNDS - 1):
        rivals = has_won.copy() if phase % 2 else ~is_out
        for index in range(len(candidates)):
            if has_won[index] or is_out[index]:
                continue
            own, is_beaten = candidates[index], False
            for rival in find_touching(boxes, own.left, own.top, own.right, own.bottom, found):
                other = candidates[rival]
                if not (rivals[rival] and (merits[rival], -rival) > (merits[index], -index)):
                    continue
                if _explains(other, own, evidence) or (
                    max_overlap < 1 and _overlap(other, own, evidence) > max_overlap
                ):
                    is_beaten = True
                    break
            if phase % 2:
                is_out[index] = is_beaten
            else:
                has_won[index] = not is_beaten
    return has_won
