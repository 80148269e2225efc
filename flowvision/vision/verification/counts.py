"""Keeping only the best few detections of each model, which takes a look at the whole image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from flowvision.engine.node import node
from flowvision.engine.patterns import Reduce
from flowvision.engine.values import Value
from flowvision.vision.matching import controls
from flowvision.vision.matching.index import ModelIndex
from flowvision.vision.verification.select import Detections

# Sorts the best first; the place breaks ties.
Rank = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Cutoffs(Value):
    """For each label whose count is limited: that limit, and its best ranks."""

    best: dict[str, tuple[int, list[Rank]]]


def _ranks(detections: Detections) -> list[tuple[str, Rank]]:
    return [
        (label, (-score, y, x))
        for label, score, y, x in detections.rows[["label", "score", "y", "x"]].tolist()
    ]


def _merge(first: Cutoffs, second: Cutoffs) -> Cutoffs:
    best = dict(first.best)
    for label, (limit, ranks) in second.best.items():
        best[label] = limit, sorted(best.get(label, (0, []))[1] + ranks)[:limit]
    return Cutoffs(best)


@node(split=Reduce(_merge))
def find_cutoffs(
    detections: Detections, index: ModelIndex, *, max_count: controls.MaxCount = None
) -> Cutoffs:
    """Find each model's best `max_count` detections. Models that share a label share the least of their
    limits."""
    limits, best = index.library.models["max_count"], {}
    if max_count is not None or not np.isnan(limits).all():
        ranks = _ranks(detections)
        for label in {label for label, _ in ranks}:
            own = np.fmin.reduce(limits[index.labels == label])
            if limit := max_count if np.isnan(own) else int(own):
                best[label] = limit, sorted(rank for other, rank in ranks if other == label)[:limit]
    return Cutoffs(best)


@node(halo=0)
def keep_best(detections: Detections, cutoffs: Cutoffs) -> Detections:
    """Drop the detections beyond each model's greatest count."""
    if not (best := cutoffs.best):
        return detections
    is_kept = [label not in best or rank <= best[label][1][-1] for label, rank in _ranks(detections)]
    return detections.where(np.array(is_kept, bool)).compact()
