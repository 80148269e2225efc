"""The kernels that link edge points and follow the links.

Walking a chain point by point jumps through memory, and is slower than what is done here.
Points are only ever visited in raster order: each extends the stretch of a neighbour that came before it.
Only the stretches, which are far fewer, are walked.
"""

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.patterns.stitch import CONTACT
from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN
from flowvision.engine.values import Array
from flowvision.vision.curves.edges import POINT, SUBPIXEL, squared_contrast
from flowvision.vision.maths.jit import borrowing, kernel

NONE = -1
AHEAD, BEHIND = 0, 1
# `next_x`, `next_y` is the pixel at which an open fragment of a chain goes on in another tile.
CHAIN = np.dtype(
    [*ANCHOR, *BOUNDS, *SPAN, ("next_x", "i4"), ("next_y", "i4"), ("closed", "?"), ("open", "?")]
)
# A part of a chain that grew from one point, `first`, ahead and behind: how far, and the points that are
# linked to its two ends. `slot` is where `first` goes in the output; what lies behind it moves by `wrap`.
STRETCH = np.dtype(
    [(name, "i4") for name in ("first", "left", "right", "bottom", "slot", "wrap", "is_free")]
    + [("strongest", "f4"), ("reach", "i4", (2,)), ("beyond", "i4", (2,))]
)
BATCH = 512
NO_OFFER = np.uint64(2**64 - 1)
OUTSIDE = 0  # The stretch of all points that are not in the core.


def choose_links(points: Array) -> Array:
    """Each point's successor and predecessor, or NONE. `points` are in raster order."""
    # NumPy allocates the large arrays here: unlike Numba it asks for huge pages, which halves the time.
    links = np.empty((len(points), 2), np.int32)
    _choose_links(points, links)
    return links


@kernel
def _choose_links(points: Array, links: Array) -> None:
    """Batches of points pass through three loops, none of which branches on what it finds."""
    count = len(points)
    if not count:
        return
    # Columns and points are remembered only while a neighbour may follow, so rings do for both.
    left, right = 2**31, 0
    for point in points:
        left, right = min(left, point.ax), max(right, point.ax)
    width = right - left + 3
    ring = 1
    while ring < min(5 * width + BATCH, count):
        ring *= 2
    latest, row_of = np.zeros((2, width), np.uint32), np.full((2, width), -(2**31), np.int32)
    pairs, best = np.empty((4 * BATCH + 1, 2), np.uint32), np.empty((ring, 2), np.uint64)
    settled = 0
    for first in range(0, count, BATCH):
        last = min(first + BATCH, count)
        found = _list_neighbours(points, first, last, left, latest, row_of, pairs)
        for index in range(first, last):
            best[index & (ring - 1), AHEAD] = best[index & (ring - 1), BEHIND] = NO_OFFER
        _exchange_offers(points, pairs[:found], best)
        # A point's partners have had all their offers once two more rows are whole.
        due = count if last == count else max(last - 3 * width, 0)
        _keep_mutual(best, settled, due, links)
        settled = due


@borrowing
def _list_neighbours(
    points: Array, first: int, last: int, left: int, latest: Array, row_of: Array, pairs: Array
) -> int:
    """Each point with each earlier one that touches it. For the last two rows, `latest` has the latest point
    in each column, and `row_of` the row that it is from."""
    found = np.uint64(0)
    for index in range(np.uint64(first), np.uint64(last)):
        x, y = (points[index].ax - left) & 0x7FFFFFFF, points[index].ay
        here, above = y & 1, (y + 1) & 1
        for step in range(3):
            pairs[found, 0], pairs[found, 1] = index, latest[above, x + step]
            found += np.uint64(row_of[above, x + step] == y - 1)
        pairs[found, 0], pairs[found, 1] = index, latest[here, x]
        found += np.uint64(row_of[here, x] == y)
        latest[here, x + 1], row_of[here, x + 1] = index, y
    return np.int64(found)  # type: ignore[return-value]


@borrowing
def _exchange_offers(points: Array, pairs: Array, best: Array) -> None:
    """Distance and partner share a word, so the nearest wins and the earliest breaks a tie."""
    wrap = np.uint64(len(best) - 1)
    for pair in range(len(pairs)):
        index, partner = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        point, other = points[index], points[partner]
        dx = (point.ax - other.ax) * int(1 / SUBPIXEL) + point.dx - other.dx
        dy = (point.ay - other.ay) * int(1 / SUBPIXEL) + point.dy - other.dy
        ahead = np.float32(dy) * point.gx - np.float32(dx) * point.gy
        other_ahead = np.float32(dy) * other.gx - np.float32(dx) * other.gy
        agree = (ahead * other_ahead > 0) & (point.gx * other.gx + point.gy * other.gy > 0)
        distance = (np.uint64(dx * dx + dy * dy) << np.uint64(32)) | (np.uint64(agree) - np.uint64(1))
        side = np.uint64(ahead > 0)
        best[index & wrap, side] = min(best[index & wrap, side], distance | partner)
        side = np.uint64(1) - side
        best[partner & wrap, side] = min(best[partner & wrap, side], distance | index)


@borrowing
def _keep_mutual(best: Array, first: int, last: int, links: Array) -> None:
    wrap = np.uint64(len(best) - 1)
    for index in range(np.uint64(first), np.uint64(last)):
        for way in range(2):
            chosen = np.uint32(best[index & wrap, way])
            is_mutual = np.uint32(best[chosen & wrap, 1 - way]) == index
            links[index, way] = np.int32(chosen) | (np.int32(is_mutual) - 1)


@kernel
def _grow_stretches(points: Array, links: Array, core: Box, stretches: Array, places: Array) -> int:
    """Counts the stretches. `places` gets each point's stretch, and its signed distance from the first."""
    count = np.uint32(1)
    places[NONE, 0], stretches[OUTSIDE].slot, stretches[OUTSIDE].is_free = OUTSIDE, NONE, False
    for index in range(np.uint32(len(points))):
        point = points[index]
        places[index, 0] = OUTSIDE
        if not (
            (core.left <= point.ax)
            & (point.ax < core.right)
            & (core.top <= point.ay)
            & (point.ay < core.bottom)
        ):
            continue
        # NONE is huge when unsigned, so a later or missing neighbour becomes the point itself.
        ahead = places[np.minimum(np.uint32(links[index, AHEAD]), index), 0]
        behind = places[np.minimum(np.uint32(links[index, BEHIND]), index), 0]
        side = np.uint32(behind == OUTSIDE)
        number = np.uint32(ahead if side else behind)
        if number == OUTSIDE:
            stretch = stretches[count]
            stretch.first, stretch.left, stretch.right, stretch.bottom = index, point.ax, point.ax, point.ay
            stretch.strongest = squared_contrast(point)
            stretch.slot = NONE
            stretch.wrap = 0
            stretch.is_free = True
            for end in (AHEAD, BEHIND):
                stretch.reach[end], stretch.beyond[end] = 0, links[index, end]
            places[index, 0], places[index, 1] = count, 0
            count += np.uint32(1)
        else:
            stretch = stretches[number]
            stretch.left = min(stretch.left, point.ax)
            stretch.right = max(stretch.right, point.ax)
            stretch.bottom = point.ay
            stretch.strongest = max(stretch.strongest, squared_contrast(point))
            stretch.reach[side] += 1
            stretch.beyond[side] = links[index, side]
            places[index, 0], places[index, 1] = number, stretch.reach[side] * (1 - 2 * np.int32(side))
    return int(count)


def trace(points: Array, links: Array, core: Box, high: float, min_points: int) -> tuple[Array, Array, Array]:
    """Follow the links inside `core`. Returns chains, their points, and the contacts of the open ones.

    A link that leaves the core is named by the pixel that it leads to.
    """
    # One more place serves the index NONE, and one more point takes those that are dropped.
    stretches, places = np.empty(len(points) + 1, STRETCH), np.empty((len(points) + 1, 2), np.int32)
    stretches = stretches[: _grow_stretches(points, links, core, stretches, places)]
    rows, contacts, count = _walk_stretches(points, links, stretches, places, high, min_points)
    _put_in_order(points, stretches, places, ordered := np.empty(count + 1, POINT))
    return rows, ordered[:count], contacts


@kernel
def _walk_stretches(
    points: Array, links: Array, stretches: Array, places: Array, high: float, min_points: int
) -> tuple[Array, Array, int]:
    rows, contacts = np.empty(len(stretches), CHAIN), np.empty(2 * len(stretches), CONTACT)
    path = np.empty(2 * len(stretches) + 1, np.uint32)
    row_count = point_count = contact_count = open_count = 0
    for anchor in range(1, len(stretches)):
        if not stretches[anchor].is_free:
            continue
        # Ahead first, so that a closed chain starts at its anchor.
        first = end = len(stretches)
        number, after, before = anchor, NONE, stretches[anchor].beyond[BEHIND]
        while stretches[number].is_free:
            path[end], stretches[number].is_free, after = number, False, stretches[number].beyond[AHEAD]
            number, end = places[after, 0], end + 1
        is_closed, number = number == anchor, places[before, 0]
        while stretches[number].is_free:
            path[first - 1] = number
            stretches[number].is_free = False
            before = stretches[number].beyond[BEHIND]
            number, first = places[before, 0], first - 1
        is_open = not is_closed and (after != NONE or before != NONE)

        size, strongest, left, right, bottom = 0, np.float32(0), 2**31, 0, 0
        for step in range(first, end):
            stretch = stretches[path[step]]
            size += stretch.reach[AHEAD] + stretch.reach[BEHIND] + 1
            strongest = max(strongest, stretch.strongest)
            left = min(left, stretch.left)
            right = max(right, stretch.right)
            bottom = max(bottom, stretch.bottom)
        if not is_open and (size < min_points or strongest < high * high):
            continue
        stretches[anchor].wrap = size * is_closed
        slot = point_count - stretches[anchor].reach[BEHIND] * is_closed
        for step in range(first, end):
            stretch = stretches[path[step]]
            stretch.slot = slot + stretch.reach[BEHIND]
            slot = stretch.slot + stretch.reach[AHEAD] + 1

        row, top = rows[row_count], points[stretches[anchor].first]
        row.ax, row.ay, row.start, row.count = top.ax, top.ay, point_count, size
        row.left, row.top, row.right, row.bottom = left, top.ay, right + 1, bottom + 1
        row.closed, row.open, row.next_x, row.next_y = is_closed, is_open, NONE, NONE
        row_count, point_count = row_count + 1, point_count + size
        if is_open:
            if after != NONE:
                row.next_x, row.next_y = points[after].ax, points[after].ay
            for target in (np.int64(after), np.int64(links[before, AHEAD]) if before != NONE else NONE):
                if target != NONE:
                    contact = contacts[contact_count]
                    contact.row, contact.x, contact.y = open_count, points[target].ax, points[target].ay
                    contact_count += 1
            open_count += 1
    return rows[:row_count].copy(), contacts[:contact_count].copy(), point_count


@kernel
def _put_in_order(points: Array, stretches: Array, places: Array, ordered: Array) -> None:
    for index in range(len(points)):
        stretch, distance = stretches[np.uint32(places[index, 0])], places[index, 1]
        slot = stretch.slot + distance + stretch.wrap * (distance < 0)
        ordered[np.uint64(len(ordered) - 1 if stretch.slot == NONE else slot)] = points[index]
