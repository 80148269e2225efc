"""One pose for each object, with any other that explains it as well."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.patterns import Cells
from flowvision.engine.values import Array
from flowvision.vision.solids.fits import AS_GOOD, Fits, differ
from flowvision.vision.solids.index import SolidIndex
from flowvision.vision.solids.results import Poses, VisibleEdges, poses_of


class Selected(NamedTuple):
    poses: Poses
    edges: VisibleEdges
    alternatives: Poses


@node(split=Cells(lambda index: 3 * index.widest_radius))
def select_poses(
    candidates: Fits,
    index: SolidIndex,
    *,
    min_score: Annotated[float, param("The share of the visible edges that must show", ge=0, le=1)] = 0.4,
    min_significance: Annotated[float, param("At 2, one image in a hundred may hold an accident")] = 2.0,
) -> Selected:
    """Keep the poses that pass, dropping any whose edges largely belong to a better one.

    The better pose explains more edges. One that is as good, and not the same up to the model's symmetry, is
    listed among the `alternatives`, and makes the winner `ambiguous`.
    """
    candidates = candidates.where(passing(candidates, min_score, min_significance))
    rows, merits = candidates.rows, candidates["merit"]
    order = np.argsort(-merits, kind="stable")
    beaten_by = candidates.beaten_by(order)
    stands = beaten_by == np.arange(len(rows))
    others: list[int] = []
    for rival in order[(~stands & (merits >= AS_GOOD * merits[beaten_by]))[order]]:
        known = [beaten_by[rival], *(other for other in others if beaten_by[other] == beaten_by[rival])]
        if all(differ(rows[rival], rows[each], index) for each in known):
            others.append(rival)
    is_other = np.isin(np.arange(len(rows)), others)
    is_ambiguous = is_other | np.isin(np.arange(len(rows)), beaten_by[is_other])
    poses, alternatives = (
        poses_of(candidates.where(chosen).compact(), is_ambiguous[chosen], index)
        for chosen in (stands, is_other)
    )
    return Selected(poses, VisibleEdges(poses.rows, poses.items), alternatives)


def passing(candidates: Fits, min_score: float, min_significance: float) -> Array:
    return (candidates["score"] >= min_score) & (candidates["significance"] >= min_significance)
