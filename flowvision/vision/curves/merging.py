"""Joining segments that continue each other across gaps (Lowe 4.3)."""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns.cells import Cells
from flowvision.engine.tables import Table
from flowvision.engine.values import Array
from flowvision.vision.curves.describing import SEGMENT, describe
from flowvision.vision.curves.segments import Segments
from flowvision.vision.curves.stretches import PRECISION, SPACING, STRETCH, Scale, fit
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.significance import log_chance_of_fit, significance
from flowvision.vision.maths.spatial import connect

SPAN = 512  # Pixels. Only a curve that is larger than this is cut at the border of a cell.
WIDEST_TURN = math.radians(35)  # Between a segment's end and the way across the gap.
SAMPLES = 17
FREE = -1


@node(split=Cells(lambda reach: SPAN + 2 * reach))
def merge_segments(
    segments: Segments,
    *,
    reach: Annotated[int, param("The widest gap to bridge, in pixels", ge=0, le=1000)] = 24,
    arcs: Annotated[bool, param("Let lines join into an arc")] = True,
    tile: Tile,
) -> Segments:
    """Replace segments that lie on one line or arc by that curve, across gaps and occlusions (Lowe 4.3).

    The narrowest gaps go first. Two curves join if one fits both about as closely as each was fitted, and
    is more significant than either. Their brighter sides must agree, and no gap is longer than the longer.
    """
    # A segment's anchor is its chain's, which may lie in a cell that does not see the segment.
    rows, gaps = segments.rows.copy(), _gaps(segments, reach)
    rows["ax"], rows["ay"] = np.floor(rows["x0"]), np.floor(rows["y0"])
    gaps = gaps[may_join(Table(rows), gaps // 2, tile)]
    samples = segments.along(np.linspace(0, 1, SAMPLES))
    remains = _merge(rows, samples, np.ascontiguousarray(gaps), arcs)
    return Segments(rows.compress(remains))


def _gaps(segments: Segments, reach: int) -> Array:
    """Pairs of ends that face each other, nearest first. End `e` belongs to the segment `e // 2`."""
    from scipy.spatial import KDTree

    ends, tangents = segments.ends().ravel(), segments.tangents().ravel()
    pairs = KDTree(np.c_[ends.real, ends.imag]).query_pairs(reach, output_type="ndarray")
    one, other = pairs.T
    gap, least = ends[other] - ends[one], math.cos(WIDEST_TURN)
    is_ahead = np.minimum((gap / tangents[one]).real, -(gap / tangents[other]).real) >= least * abs(gap) - 2
    is_facing = (tangents[one] / tangents[other]).real < -math.cos(2 * WIDEST_TURN)
    # Traced curves have no contrast, and so no direction.
    agrees = (one % 2 != other % 2) | (segments["contrast"][one // 2] == 0)
    is_peer = (one // 2 != other // 2) & (segments["level"][one // 2] == segments["level"][other // 2])
    order = np.lexsort((other, one, abs(gap)))
    return pairs[order[(is_ahead & is_facing & agrees & is_peer)[order]]]  # type: ignore[no-any-return]


def may_join(table: Table, pairs: Array, tile: Tile) -> Array:
    """Cells agree on a cluster that each sees whole. Of a larger one, each joins only its own rows."""
    count, cluster = connect(len(table), pairs)
    sides = np.full((4, count), np.inf)
    for side, bound, sign in zip(sides, table.bounds(), (1, 1, -1, -1), strict=True):
        np.minimum.at(side, cluster, sign * bound.astype(float))
    is_small = (-sides[2:] - sides[:2]).max(axis=0) <= SPAN
    core, x, y = tile.core.opened(tile.frame), table["ax"], table["ay"]
    is_own = (core.left <= x) & (x < core.right) & (core.top <= y) & (y < core.bottom)
    return (is_own | is_small[cluster])[pairs].all(axis=1)  # type: ignore[no-any-return]


@kernel
def _merge(rows: Array, samples: Array, gaps: Array, arcs: bool) -> Array:
    """A merged curve takes the row of the segment that it starts with. Returns which rows remain."""
    parts, remains = rows.copy(), np.ones(len(rows), np.bool_)
    across = np.full(2 * len(rows), FREE)
    # For each free end: the other end of its curve, and the row that describes the curve.
    far, owner = np.arange(2 * len(rows)) ^ 1, np.arange(2 * len(rows)) // 2
    path, contrasts = np.empty(samples.size, np.complex128), np.empty(samples.size)
    stretch, joined = np.empty(1, STRETCH), np.empty(1, SEGMENT)
    for gap in range(len(gaps)):
        one, other = gaps[gap, 0], gaps[gap, 1]
        if across[one] != FREE or across[other] != FREE or far[one] == other:
            continue
        before, after = rows[owner[one]], rows[owner[other]]
        width = abs(samples[one // 2, -(one % 2)] - samples[other // 2, -(other % 2)])
        if width > max(before.length, after.length):
            continue
        across[one], across[other] = other, one
        start, finish = (far[other], far[one]) if far[one] % 2 else (far[one], far[other])
        end, size, covered = start, 0, 0.0
        while end != FREE:
            for step in range(SAMPLES):
                path[size] = samples[end // 2, SAMPLES - 1 - step if end % 2 else step]
                contrasts[size] = parts[end // 2].contrast
                size += 1
            end, covered = across[end ^ 1], covered + parts[end // 2].length
        whole = stretch[0]
        whole.first, whole.last = 0, size - 1
        tolerance = max(before.deviation, after.deviation, PRECISION) + PRECISION / 2
        fit(path, Scale(arcs, SPACING, min(tolerance, 2 * PRECISION + parts[one // 2].deviation)), whole)
        # The gaps are no evidence.
        chance = log_chance_of_fit(
            covered, max(whole.deviation, PRECISION), SPACING, 3 if whole.radius else 2
        )
        whole.best = significance(chance, 2 * covered)
        # Two lines that meet in a blunt corner lie near an arc too, though not as near as to themselves.
        is_bent = whole.radius and whole.deviation > max(before.deviation, after.deviation) + PRECISION / 4
        if not whole.evidence or is_bent or whole.best <= max(before.significance, after.significance):
            across[one] = across[other] = FREE
            continue
        curve, first = joined[0], parts[start // 2]
        describe(whole, path, (0, size - 1), contrasts, curve)
        curve.ax, curve.ay, curve.level = first.ax, first.ay, first.level
        curve.deviation = max(curve.deviation, before.deviation, after.deviation)
        remains[owner[one]] = remains[owner[other]] = False
        rows[start // 2], remains[start // 2] = curve, True
        far[start], far[finish], owner[start], owner[finish] = finish, start, start // 2, start // 2
    return remains
