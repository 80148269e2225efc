"""One detection per object."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.tables import BOUNDS, SPAN, records
from flowvision.engine.values import Array
from flowvision.vision.matching.index import ModelIndex
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.spatial import BoxIndex, find_touching, index_boxes
from flowvision.vision.verification.score import MATCHED
from flowvision.vision.verification.verify import POSE, Candidates

ROUNDS = 2
SAMPLES = 32
SHARED_EVIDENCE = 0.5


class Detections(Candidates):
    """The objects found: `model`, the place `x`, `y` of its template's centre, `angle`, `scale`, `score`
    and `significance`."""


def _rivalry_reach(index: ModelIndex) -> float:
    """Each round lets an effect pass on through two more rivals, which overlap."""
    return 2 * ROUNDS * (2.5 * index.widest_radius + (8 << index.coarsest_level))


@node(halo=_rivalry_reach)
def select(
    candidates: Candidates,
    index: ModelIndex,
    *,
    min_score: Annotated[float, param("The least score of a detection", ge=0.3, le=1)] = 0.6,
    min_significance: Annotated[float, param("At 2, one image in a hundred may hold an accident")] = 2.0,
) -> Detections:
    """Keep the candidates that pass, dropping any whose edges mostly belong to a better one.

    Overlapping objects are all kept, since each has edges of its own.
    """
    passed = candidates.where(
        (candidates["score"] >= min_score) & (candidates["significance"] >= min_significance)
    )
    assert passed.items is not None
    boxes = index_boxes(passed, math.ceil(index.widest_radius) + 16)
    kept = passed.where(_winners(passed.rows, passed.items, boxes)).compact()
    fields = {name: kept[name] for name in ("ax", "ay", *(name for name, _ in BOUNDS + SPAN), *POSE)}
    return Detections(records(**fields, model=np.array(index.names)[kept["model"]]), kept.items)


@kernel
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
def _winners(candidates: Array, evidence: Array, boxes: BoxIndex) -> Array:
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
                is_better = (other.score, other.significance, -rival) > (own.score, own.significance, -index)
                if rivals[rival] and is_better and _explains(other, own, evidence):
                    is_beaten = True
                    break
            if phase % 2:
                is_out[index] = is_beaten
            else:
                has_won[index] = not is_beaten
    return has_won
