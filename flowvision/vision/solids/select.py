"""One pose for each object, with any other that explains it as well."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.patterns import Cells
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.solids.index import SolidIndex
from flowvision.vision.solids.poses import difference
from flowvision.vision.solids.results import Poses, VisibleEdges, poses_of
from flowvision.vision.solids.verify import AS_GOOD, Fits

SHARED_EVIDENCE = 0.35
DISTINCT = 0.15  # Radii.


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
    assert candidates.items is not None
    rows, merits = candidates.rows, candidates["merit"]
    order = np.argsort(-merits, kind="stable")
    beaten_by = compete(rows, candidates.items, order)
    stands = beaten_by == np.arange(len(rows))
    others: list[int] = []
    for rival in order[(~stands & (merits >= AS_GOOD * merits[beaten_by]))[order]]:
        known = [beaten_by[rival], *(other for other in others if beaten_by[other] == beaten_by[rival])]
        if all(_differ(rows[rival], rows[each], index) for each in known):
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


def _differ(one: np.void, other: np.void, index: SolidIndex) -> bool:
    solid = index.solids[one["model"]]
    poses = one["pose"].copy(), other["pose"].copy()
    return bool(
        one["model"] != other["model"] or difference(*poses, solid.symmetries, tuple(solid.axis)) > DISTINCT
    )


@kernel
def compete(rows: Array, dashes: Array, order: Array) -> Array:
    """For each pose, the standing one that claims the most of its support; itself, if it stands."""
    beaten_by, standing, count = np.arange(len(rows)), np.empty(len(rows), np.int64), 0
    for number in order:
        own = rows[number]
        support = dashes[own.start : own.start + own.count : max(own.count // 96, 1)]
        is_claimed, total, claimed, most, strongest = np.zeros(len(support), np.bool_), 1e-9, 0.0, 0.0, number
        for dash in support:
            total += dash.weight * dash.match
        for winner in standing[:count]:
            other, shared = rows[winner], 0.0
            if (
                other.left >= own.right
                or own.left >= other.right
                or other.top >= own.bottom
                or own.top >= other.bottom
            ):
                continue
            shift, near = (
                complex(own.ax - other.ax, own.ay - other.ay),
                1.5 * max(own.tolerance, other.tolerance),
            )
            for index in range(len(support)):
                dash = support[index]
                if dash.match and _lies_on(
                    dash.middle + shift, dash.half, dashes[other.start : other.start + other.count], near
                ):
                    shared += dash.weight * dash.match
                    claimed += dash.weight * dash.match * (not is_claimed[index])
                    is_claimed[index] = True
            if shared > most:
                most, strongest = shared, winner
        if claimed > SHARED_EVIDENCE * total:
            beaten_by[number] = strongest
        else:
            standing[count], count = number, count + 1
    return beaten_by


@kernel
def _lies_on(place: complex, way: complex, dashes: Array, near: float) -> bool:
    for dash in dashes:
        apart = place - dash.middle
        if apart.real**2 + apart.imag**2 < near**2 + dash.half.real**2 + dash.half.imag**2:
            turn = way * dash.half.conjugate()
            if abs(turn.imag) < 0.5 * abs(turn.real):
                return True
    return False
