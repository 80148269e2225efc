"""Cutting a silhouette into parts at its concave corners, by the shortest cuts first."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.networks.outlines import breadth_of, resampled, turns_of

# A cut needs a corner of the first turn, or joins two of the second.
CLEAR_TURN, FAINT_TURN = math.radians(45), math.radians(22)
SMOOTHING, LEAST_SMOOTHING = 0.05, 1.1  # In breadths, and in pixels.
STEPS = 2  # Samples in the length of the smoothing.
WIDEST_ANGLE = math.radians(95)  # Between a cut and the line that halves its corner.
DETOUR = 1.5  # A cut between two corners may be this much longer than those that continue their sides.
DEPTH, LEAST_DEPTH = 0.07, 1.5  # Of a corner: in lengths of its cut, and in pixels.
MOST_CORNERS = 64


def cut_at_corners(outline: Any, min_area: float) -> list[Any]:
    """Shapely polygons that together are the outline."""
    import shapely

    points = resampled(outline, max(SMOOTHING * breadth_of(outline), LEAST_SMOOTHING) / STEPS)
    count, reach = len(points), 3 * STEPS
    corners = _corners(-turns_of(points, STEPS), reach)
    if not corners or count < 4 * reach:
        return [outline]

    def polygon(ring: Array) -> Any:
        return shapely.Polygon(points[ring].view(float).reshape(-1, 2))

    def is_spent(place: int) -> bool:
        return any((place - end + reach) % count <= 2 * reach for cut in made for end in cut)

    rings, made = [np.arange(count)], list[tuple[int, int]]()
    for start, end in _cuts(points, corners, reach, polygon(rings[0])):
        place = next((i for i, ring in enumerate(rings) if start in ring and end in ring), None)
        if place is None or is_spent(start) or is_spent(end):
            continue
        ring = rings[place]
        low, high = np.searchsorted(ring, sorted((start, end)))
        halves = [ring[low : high + 1], np.r_[ring[: low + 1], ring[high:]]]
        if all(len(half) > 2 and polygon(half).area >= min_area for half in halves):
            rings[place : place + 1] = halves
            made.append((start, end))
    # A ragged side has corners too. Only now can it be seen whether a cut parts what would be convex anyway.
    for start, end in reversed(made):
        halves = [ring for ring in rings if start in ring and end in ring]
        hull = polygon(joined := np.union1d(*halves)).convex_hull.boundary
        depth = min(
            hull.distance(shapely.Point(points[each].real, points[each].imag))
            for each in (start, end)
            if each in corners
        )
        if depth < max(LEAST_DEPTH, DEPTH * abs(points[end] - points[start])):
            rings = [ring for ring in rings if not (start in ring and end in ring)] + [joined]
    pieces = shapely.make_valid([polygon(ring) for ring in rings], method="structure", keep_collapsed=False)
    return [max(shapely.get_parts(piece), key=lambda each: each.area) for piece in pieces]


def _corners(turns: Array, reach: int) -> dict[int, float]:
    """The sharpest concave places, each with its turn. The convex half of a step does not count."""
    from scipy.signal import find_peaks

    peaks = find_peaks(np.tile(turns, 3), height=0, distance=reach)[0] - len(turns)
    peaks = peaks[(peaks >= 0) & (peaks < len(turns))]
    around = turns.take(peaks[:, None] + np.arange(-reach, reach + 1), mode="wrap")
    bends = np.maximum(around, 0).sum(axis=1)
    sharpest = sorted(np.argsort(-bends, kind="stable")[:MOST_CORNERS])
    return {int(peaks[each]): bends[each] for each in sharpest if bends[each] >= FAINT_TURN}


def _cuts(points: Array, corners: dict[int, float], reach: int, whole: Any) -> list[tuple[int, int]]:
    """The cuts that join two corners, and then those that continue a side; short and sharp ones first."""
    import shapely

    inward, single, lengths, longest = {}, {}, {}, {}
    for corner in corners:
        near_before, before, near_after, after = points.take(
            corner + np.array([-1, -5, 1, 5]) * reach // 2, mode="wrap"
        )
        ways = [way / max(abs(way), 1e-9) for way in (near_before - before, near_after - after)]
        inward[corner] = 1j * (near_after - near_before)
        hits = [_first_hit(points, corner, way, reach) for way in ways]
        lengths[corner], single[corner] = min(hits)
        longest[corner] = max(hits)[0]

    pairs = []
    for start in corners:
        for end in (each for each in corners if each > start):
            way = points[end] - points[start]
            aside = max(abs(np.angle(way * inward[start].conj())), abs(np.angle(-way * inward[end].conj())))
            if aside <= WIDEST_ANGLE and abs(way) <= DETOUR * min(longest[start], longest[end]):
                pairs.append(
                    (abs(way) / min(corners[start], corners[end], 1.5 * CLEAR_TURN) ** 2, start, end)
                )
    alone = [(lengths[each], each, single[each]) for each in corners if corners[each] >= CLEAR_TURN]

    def is_inside(start: int, end: int) -> bool:
        line = points[start] + np.array([0.1, 0.9]) * (points[end] - points[start])
        return start != end and bool(whole.contains(shapely.LineString(line.view(float).reshape(2, 2))))

    shapely.prepare(whole)
    return [(start, end) for _, start, end in sorted(pairs) + sorted(alone) if is_inside(start, end)]


def _first_hit(points: Array, corner: int, way: complex, reach: int) -> tuple[float, int]:
    """How far a ray from a corner goes before it meets the outline, and where."""
    seen = np.roll((points - points[corner]) * np.conj(way), -corner)[reach:-reach]
    crossings = np.flatnonzero((seen.imag[:-1] * seen.imag[1:] <= 0) & (seen.real[:-1] > 0))
    hits = [(float(seen.real[each]), int(each + reach + corner) % len(points)) for each in crossings]
    return min(hits, default=(math.inf, corner))
