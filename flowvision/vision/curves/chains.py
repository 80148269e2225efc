"""Linking edge points into chains, with hysteresis."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from flowvision.engine.boxes import EVERYWHERE, Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Fragments, Stitch
from flowvision.engine.patterns.stitch import CONTACT
from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN, Table, pixel_keys
from flowvision.engine.values import Array, read_only
from flowvision.vision.curves.edges import POINT, SUBPIXEL, EdgePoints, point_columns, squared_contrast
from flowvision.vision.maths.jit import inlined, kernel, trailing_zeros

NONE = -1
# `next_x`, `next_y` is the pixel at which a fragment of a chain goes on in another tile.
CHAIN = np.dtype(
    [*ANCHOR, *BOUNDS, *SPAN, ("next_x", "i4"), ("next_y", "i4"), ("closed", "?"), ("open", "?")]
)


class Chains(Table):
    """Chains of edge points, each in the order that keeps the brighter side on the left.

    A chain is anchored at its first pixel in raster order, and a closed one starts there. Users see a
    row per point, with the number of its `chain` and whether that is `closed`.
    """

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        points = self.compact().items
        assert points is not None
        numbers = np.repeat(np.arange(1, len(self) + 1) + rows_before, self["count"])
        return {"chain": numbers, **point_columns(points), "closed": np.repeat(self["closed"], self["count"])}


def _join_chains(fragments: Table, starts: Array, high: float, min_points: int) -> Chains:
    fragments = fragments.compact()
    assert fragments.items is not None
    keys = pixel_keys(fragments.items["ax"], fragments.items["ay"])
    next_keys = np.roll(keys, -1)
    last = fragments["start"] + fragments["count"] - 1
    next_keys[last] = pixel_keys(fragments["next_x"], fragments["next_y"])
    order = np.argsort(keys)
    successors = np.where(next_keys[order] < 0, NONE, np.searchsorted(keys[order], next_keys[order]))
    links = np.full((len(keys), 2), NONE, np.int32)
    links[:, 0] = successors
    links[successors[successors != NONE], 1] = np.flatnonzero(successors != NONE)
    rows, points, _ = _trace(
        read_only(fragments.items.take(order)), links, tuple(EVERYWHERE), high, min_points
    )
    return Chains(rows, points)


@node(split=Stitch(_join_chains, halo=2))
def link_edges(
    points: EdgePoints,
    *,
    high: Annotated[float, param("The contrast that some point of a chain must reach", ge=0)] = 0.06,
    min_points: Annotated[int, param("Drop chains of fewer points", ge=1)] = 5,
    tile: Tile,
) -> Fragments[Chains]:
    """Link neighbouring edge points into chains, and keep those that are strong somewhere.

    Two points link if each is the other's nearest along the edge, so chains never branch. A weak edge
    is followed for any distance from one strong point.
    """
    rows, linked, contacts = _trace(points.rows, _link(points.rows), tuple(tile.core), high, min_points)
    chains = Chains(rows, linked)
    return Fragments(chains.where(~rows["open"]), chains.where(rows["open"]), contacts)


def chains_of(points: Array, high: float, min_points: int) -> Chains:
    """The chains of a whole, small image's points."""
    rows, linked, _ = _trace(points, _link(points), tuple(EVERYWHERE), high, min_points)
    return Chains(rows, linked)


@inlined
def _offer(best: Array, point: np.uint64, side: np.uint64, distance: np.uint64, partner: np.uint64) -> None:
    """Distance and partner share a word, so the nearest wins and the earliest breaks a tie."""
    best[point, side] = min(best[point, side], (distance << np.uint64(32)) | partner)


@kernel
def _link(points: Array) -> Array:
    """Each point's successor and predecessor, or NONE. `points` are in raster order."""
    count = len(points)
    best = np.full((count, 2), 2**63 - 1, np.uint64)
    left, right = 2**31, 0
    for point in points:
        left, right = min(left, point.ax), max(right, point.ax)
    # For the last two rows: the latest point in each column, and the row that it is from.
    latest = np.zeros((2, max(right - left, 0) + 3), np.uint32)
    row_of = np.full((2, max(right - left, 0) + 3), -2, np.int32)
    for index in range(np.uint64(count)):
        point = points[index]
        x, y = (point.ax - left) & 0x7FFFFFFF, point.ay
        here, above = y & 1, (y + 1) & 1
        earlier = (row_of[above, x] == y - 1) + 2 * (row_of[above, x + 1] == y - 1)
        earlier += 4 * (row_of[above, x + 2] == y - 1) + 8 * (row_of[here, x] == y)
        latest[here, x + 1], row_of[here, x + 1] = index, y
        while earlier:
            place = trailing_zeros(np.uint64(earlier)) & 3
            earlier &= earlier - 1
            partner = np.uint64(latest[(above + (place == 3)) & 1, x + (place * (place != 3) & 3)])
            other = points[partner]
            dx = (point.ax - other.ax) * int(1 / SUBPIXEL) + point.dx - other.dx
            dy = (point.ay - other.ay) * int(1 / SUBPIXEL) + point.dy - other.dy
            ahead = np.float32(dy) * point.gx - np.float32(dx) * point.gy
            other_ahead = np.float32(dy) * other.gx - np.float32(dx) * other.gy
            if (ahead * other_ahead > 0) & (point.gx * other.gx + point.gy * other.gy > 0):
                distance, side = np.uint64(dx * dx + dy * dy), np.uint64(ahead > 0)
                _offer(best, index, side, distance, partner)
                _offer(best, partner, np.uint64(1) - side, distance, index)
    links = np.empty((count, 2), np.int32)
    for index in range(np.uint64(count)):
        for side in range(2):
            chosen = np.uint64(np.uint32(best[index, side]))
            answer = np.uint64(np.uint32(best[min(chosen, np.uint64(count - 1)), 1 - side]))
            links[index, side] = np.int32(chosen) if answer == index else NONE
    return links


@kernel
def _trace(
    points: Array, links: Array, core: tuple[int, int, int, int], high: float, min_points: int
) -> tuple[Array, Array, Array]:
    """Follow the links inside `core`. Returns chains, their points, and the contacts of the open ones.

    A link that leaves the core is named by the pixel that it leads to.
    """
    count = len(points)
    is_free = np.empty(count + 1, np.bool_)
    for index in range(count):
        point = points[index]
        is_free[index] = (
            (core[0] <= point.ax) & (point.ax < core[2]) & (core[1] <= point.ay) & (point.ay < core[3])
        )
    is_free[NONE] = False
    on_seam = 2 * (count - np.count_nonzero(is_free))
    rows, linked = np.empty(count // min_points + 2 * on_seam, CHAIN), np.empty(count, POINT)
    contacts, path = np.empty(2 * on_seam, CONTACT), np.empty(2 * count + 1, np.uint32)
    row_count = point_count = contact_count = open_count = 0
    for anchor in range(count):
        if not is_free[anchor]:
            continue
        # Forwards first, so that a closed chain starts at its anchor.
        first = end = count
        after, before = anchor, links[anchor, 1]
        while is_free[after]:
            path[np.uint64(end)], is_free[after], after = after, False, links[np.uint64(after), 0]
            end += 1
        while is_free[before]:
            first -= 1
            path[np.uint64(first)], is_free[before], before = before, False, links[np.uint64(before), 1]
        is_closed = after == anchor
        is_open = not is_closed and (after != NONE or before != NONE)
        if end - first < min_points and not is_open:
            continue

        strongest, left, right, bottom = np.float32(0), 2**31, 0, 0
        for step in range(np.uint64(end - first)):
            point = points[path[np.uint64(first) + step]]
            linked[np.uint64(point_count) + step] = point
            strongest = max(strongest, squared_contrast(point))
            left, right, bottom = min(left, point.ax), max(right, point.ax), max(bottom, point.ay)
        if strongest < high * high and not is_open:
            continue
        row = rows[row_count]
        row.ax, row.ay, row.start, row.count = points[anchor].ax, points[anchor].ay, point_count, end - first
        row.left, row.top, row.right, row.bottom = left, row.ay, right + 1, bottom + 1
        row.closed, row.open, row.next_x, row.next_y = is_closed, is_open, NONE, NONE
        row_count, point_count = row_count + 1, point_count + end - first
        if is_open:
            if after != NONE:
                row.next_x, row.next_y = points[after].ax, points[after].ay
            for target in (np.int64(after), np.int64(path[first]) if before != NONE else NONE):
                if target != NONE:
                    contact = contacts[contact_count]
                    contact.row, contact.x, contact.y = open_count, points[target].ax, points[target].ay
                    contact_count += 1
            open_count += 1
    return rows[:row_count], linked[:point_count], contacts[:contact_count]
