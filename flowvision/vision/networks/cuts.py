"""Cutting a silhouette into parts at its concave corners, by the shortest cuts first.

Cuts join points of the resampled outline. `across` holds the other end at each end of a cut, and else -1.
"""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.polygons import area_and_centre, contains, convex_hull, squared_distance
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.networks.outlines import breadth_of, resampled, turns_of

# A cut needs a corner of the first turn, or joins two of the second.
CLEAR_TURN, FAINT_TURN = math.radians(45), math.radians(22)
SMOOTHING, LEAST_SMOOTHING = 0.05, 1.1  # In breadths, and in pixels.
STEPS = 2  # Samples in the length of the smoothing.
REACH = 3 * STEPS  # Of a corner, in samples.
WIDEST_COSINE = math.cos(math.radians(95))  # Between a cut and the line that halves its corner.
DETOUR = 1.5  # A cut between two corners may be this much longer than those that continue their sides.
DEPTH, LEAST_DEPTH = 0.07, 1.5  # Of a corner: in lengths of its cut, and in pixels.
INSET = 1.0  # In pixels.
MOST_CORNERS = 64
LATER = 1e9  # Than any cut between two corners.
CUT = np.dtype([("cost", "f8"), ("start", "i8"), ("end", "i8")])


def cut_at_corners(outline: Array, min_area: float) -> list[Array]:
    """Rings that together are the outline."""
    points = resampled(outline, max(SMOOTHING * breadth_of(outline), LEAST_SMOOTHING) / STEPS)
    if len(points) < 4 * REACH:
        return [outline]
    bends = _bends(turns_of(points, float(STEPS)))
    across, starts = _make_cuts(points, bends, _possible_cuts(points, bends), float(min_area))
    return [_piece(points, across, start) for start in starts.tolist()] or [outline]


@kernel
def _bends(turns: Array) -> Array:
    """The turn at the sharpest concave places, and else 0. The convex half of a step does not count."""
    count, corners = len(turns), 0
    bends = np.zeros(count)

    def is_peak(at: int) -> bool:
        return bool(turns[at] < turns[at - 1] and turns[at] <= turns[at + 1 if at + 1 < count else 0])

    for at in range(count):
        if turns[at] <= 0 and is_peak(at):
            for step in range(-REACH, REACH + 1):
                other = (at + step) % count
                if abs(step) < REACH and (turns[other], other) < (turns[at], at) and is_peak(other):
                    bends[at] = -math.inf
                bends[at] += max(-turns[other], 0.0)
            bends[at] = bends[at] if bends[at] >= FAINT_TURN else 0.0
            corners += bends[at] > 0
    if corners <= MOST_CORNERS:
        return bends
    sharpest = np.zeros(count)
    for _ in range(MOST_CORNERS):
        best = 0
        for at in range(count):
            best = at if bends[at] > bends[best] else best
        sharpest[best], bends[best] = bends[best], 0
    return sharpest


@borrowing
def _first_hit(points: Array, corner: int, origin: complex, way: complex) -> tuple[float, int]:
    """How far a ray from beside a corner goes before it meets the outline, and where."""
    count, way = len(points), way * (1 / max(length(way), 1e-9))
    nearest, hit, at = math.inf, corner, (corner + REACH) % count
    aside = cross(way, points[at] - origin)
    for _ in range(count - 2 * REACH - 1):
        onward = at + 1 if at + 1 < count else 0
        then = cross(way, points[onward] - origin)
        if aside * then <= 0 and 0 < dot(way, points[at] - origin) < nearest:
            nearest, hit = dot(way, points[at] - origin), at
        at, aside = onward, then
    return nearest, hit


@kernel
def _possible_cuts(points: Array, bends: Array) -> Array:
    """Those that join two corners cost less than those that continue a side; short and sharp ones least."""
    size, corners, count = len(points), 0, 0
    places, longest = np.empty(MOST_CORNERS, np.int64), np.empty(MOST_CORNERS)
    inward, cuts = np.empty(MOST_CORNERS, np.complex128), np.empty(MOST_CORNERS**2, CUT)
    for end in range(size):
        if not bends[end]:
            continue
        before, after = points[end - REACH // 2], points[(end + REACH // 2) % size]
        inward[corners] = 1j * (after - before) * (1 / max(length(after - before), 1e-9))
        # From the outline itself, a ray that continues a side would graze the rounded corner.
        origin = points[end] + INSET * inward[corners]
        one, one_hit = _first_hit(points, end, origin, before - points[end - 5 * REACH // 2])
        other, other_hit = _first_hit(points, end, origin, after - points[(end + 5 * REACH // 2) % size])
        places[corners], longest[corners] = end, max(one, other)
        if bends[end] >= CLEAR_TURN:
            cuts[count].cost, cuts[count].start = LATER + min(one, other), end
            cuts[count].end, count = one_hit if one <= other else other_hit, count + 1
        for earlier in range(corners):
            start = places[earlier]
            way = points[end] - points[start]
            is_inward = min(dot(way, inward[earlier]), -dot(way, inward[corners])) >= WIDEST_COSINE * length(
                way
            )
            if is_inward and length(way) <= DETOUR * min(longest[earlier], longest[corners]):
                cuts[count].cost = length(way) / min(bends[start], bends[end], 1.5 * CLEAR_TURN) ** 2
                cuts[count].start, cuts[count].end, count = start, end, count + 1
        corners += 1
    return cuts[:count]


@borrowing
def _is_free(points: Array, across: Array, start: int, end: int) -> bool:
    """Whether a cut keeps clear of the others, and runs inside the outline."""
    size, low, high = len(points), min(start, end), max(start, end)
    for step in range(-REACH, REACH + 1):
        if across[(start + step) % size] >= 0 or across[(end + step) % size] >= 0:
            return False
    for at in range(low, high):
        if across[at] >= 0 and not low < across[at] < high:
            return False
    way, before = points[end] - points[start], points[-1] - points[start]
    for point in points:
        here = point - points[start]
        is_astride = (cross(way, before) > 0) != (cross(way, here) > 0)
        if is_astride and 0.1 < cross(before, here) / cross(way, here - before) < 0.9:
            return False
        before = here
    return high - low > 1 and contains(points, points[start] + way * 0.5)


@kernel
def _piece(points: Array, across: Array, start: int) -> Array:
    """The piece that has the stretch of the outline which begins at `start`."""
    ring, count, at = np.empty(len(points), np.complex128), 0, start
    while not count or at != start:
        ring[count], count = points[at], count + 1
        at = at + 1 if at + 1 < len(points) else 0
        if across[at] >= 0:
            ring[count], count, at = points[at], count + 1, across[at]
    return ring[:count]


@borrowing
def _depth_in(hull: Array, place: complex) -> float:
    squared, start = math.inf, hull[-1]
    for end in hull:
        squared, start = min(squared, squared_distance(place, start, end)), end
    return math.sqrt(squared)


@kernel
def _make_cuts(points: Array, bends: Array, cuts: Array, min_area: float) -> tuple[Array, Array]:
    """`across`, and a start for each piece; none if nothing is cut."""
    across, made, count = np.full(len(points), -1), np.empty(MOST_CORNERS + 1, np.int64), 0
    for _ in range(len(cuts)):
        best = 0
        for at in range(len(cuts)):
            best = at if cuts[at].cost < cuts[best].cost else best
        start, end, cost = cuts[best].start, cuts[best].end, cuts[best].cost
        cuts[best].cost = math.inf
        if cost < math.inf and _is_free(points, across, start, end):
            across[start], across[end] = end, start
            for side in (start, end):
                if across[side] >= 0 and area_and_centre(_piece(points, across, side))[0] < min_area:
                    across[start] = across[end] = -1
            made[count], count = start, count + (across[start] >= 0)
    # A ragged side has corners too. Only now can it be seen whether a cut parts what would be convex anyway.
    for at in range(count - 1, -1, -1):
        start, end, depth = made[at], across[made[at]], math.inf
        across[start] = across[end] = -1
        hull = convex_hull(_piece(points, across, start))
        for side in (start, end):
            depth = min(depth, _depth_in(hull, points[side])) if bends[side] else depth
        if depth >= max(LEAST_DEPTH, DEPTH * length(points[end] - points[start])):
            across[start], across[end] = end, start
    # One piece lies after the earlier end of each cut, and the last after the last end of all.
    count = last = 0
    for at in range(len(points)):
        if across[at] > at:
            made[count], count, last = at, count + 1, max(last, across[at])
    made[count] = last
    return across, made[: count + (count > 0)]
