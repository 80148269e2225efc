"""Cutting a silhouette into parts at its concave corners, by the shortest cuts first."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.networks.outlines import breadth_of, resampled, turns_of

LEAST_TURN = math.radians(40)
SMOOTHING, LEAST_SMOOTHING = 0.05, 1.3  # In breadths, and in pixels.
STEPS = 2  # Samples in the length of the smoothing.
WIDEST_ANGLE = math.radians(80)  # Between a cut and the line that halves its corner.
DETOUR = 2.0  # A cut between two corners may be this much longer than a cut from just one of them.
MOST_CORNERS = 64


def cut_at_corners(outline: Any, min_area: float) -> list[Any]:
    """Shapely polygons that together are the outline."""
    import shapely
    from scipy import ndimage, signal

    points = resampled(outline, max(SMOOTHING * breadth_of(outline), LEAST_SMOOTHING) / STEPS)
    count, reach = len(points), 3 * STEPS
    bends = -ndimage.convolve1d(turns_of(points, STEPS), np.ones(2 * reach + 1), mode="wrap")
    sharpness = np.tile(-turns_of(points, STEPS), 3)
    peaks = signal.find_peaks(sharpness, distance=reach)[0] - count
    corners = [peak for peak in peaks.tolist() if 0 <= peak < count and bends[peak] >= LEAST_TURN]
    if not corners or count < 4 * reach:
        return [outline]
    corners = sorted(sorted(corners, key=lambda corner: -bends[corner])[:MOST_CORNERS])

    def polygon(ring: Array) -> Any:
        return shapely.Polygon(points[ring].view(float).reshape(-1, 2))

    rings, spent = [np.arange(count)], set[int]()
    for start, end in _cuts(points, corners, reach, polygon(rings[0])):
        place = next((i for i, ring in enumerate(rings) if start in ring and end in ring), None)
        if place is None or {start, end} & spent:
            continue
        ring = rings[place]
        low, high = np.searchsorted(ring, sorted((start, end)))
        halves = [ring[low : high + 1], np.r_[ring[: low + 1], ring[high:]]]
        if all(len(half) > 2 and polygon(half).area >= min_area for half in halves):
            rings[place : place + 1] = halves
            spent |= {start, end}
    pieces = shapely.make_valid([polygon(ring) for ring in rings], method="structure", keep_collapsed=False)
    return [max(shapely.get_parts(piece), key=lambda each: each.area) for piece in pieces]


def _cuts(points: Array, corners: list[int], reach: int, whole: Any) -> list[tuple[int, int]]:
    """The cuts that join two corners, and then those that continue a side; each kind by rising length."""
    import shapely

    inward, single, lengths = {}, {}, {}
    for corner in corners:
        near_before, before, near_after, after = points.take(
            corner + np.array([-1, -3, 1, 3]) * reach // 2, mode="wrap"
        )
        ways = [way / max(abs(way), 1e-9) for way in (near_before - before, near_after - after)]
        inward[corner] = 1j * (ways[0] - ways[1])
        hits = [_first_hit(points, corner, way, reach) for way in ways]
        lengths[corner], single[corner] = min(hits)

    pairs = []
    for start in corners:
        for end in (each for each in corners if each > start):
            way = points[end] - points[start]
            aside = max(abs(np.angle(way * inward[start].conj())), abs(np.angle(-way * inward[end].conj())))
            if aside <= WIDEST_ANGLE and abs(way) <= DETOUR * min(lengths[start], lengths[end]):
                pairs.append((abs(way), start, end))
    alone = [(lengths[each], each, single[each]) for each in corners if math.isfinite(lengths[each])]

    def is_inside(start: int, end: int) -> bool:
        line = points[start] + np.array([0.1, 0.9]) * (points[end] - points[start])
        return bool(whole.contains(shapely.LineString(line.view(float).reshape(2, 2))))

    shapely.prepare(whole)
    return [(start, end) for _, start, end in sorted(pairs) + sorted(alone) if is_inside(start, end)]


def _first_hit(points: Array, corner: int, way: complex, reach: int) -> tuple[float, int]:
    """How far a ray from a corner goes before it meets the outline, and where."""
    seen = np.roll((points - points[corner]) * np.conj(way), -corner)[reach:-reach]
    crossings = np.flatnonzero((seen.imag[:-1] * seen.imag[1:] <= 0) & (seen.real[:-1] > 0))
    hits = [(float(seen.real[each]), int(each + reach + corner) % len(points)) for each in crossings]
    return min(hits, default=(math.inf, corner))
