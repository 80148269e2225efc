"""Deciding where lines end, although an edge detector loses them shortly before each junction."""

from __future__ import annotations

import heapq
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.inference.drawings.drawing import components
from flowvision.vision.inference.drawings.slack import Slack
from flowvision.vision.inference.planes.joining import crossings
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.places import as_pairs
from flowvision.vision.maths.solver import cross, dot

SHARPEST = 0.12  # The sine of the least angle at which two lines are taken to meet.
PATIENCE = (1.0, 2.5)  # Ends that find no partner try again, this many times as far.
INERTIA = 0.02  # The weight, beside a long line's 1, that holds a junction where it was proposed.
# A line keeps its `start`, `heading` and `length`; its `span` says how far along itself it now reaches.
LINE = np.dtype(
    [("start", "c16"), ("heading", "c16"), ("length", "f8"), ("span", "f8", 2), ("is_free", "u1", 2)]
)
PASSES = 2  # A line's role in a meeting, unless that is one of its ends, 0 or 1.


class _Meeting(NamedTuple):
    """Sorts by merit: more ends first, then the least that must be added to their lines."""

    rank: int
    cost: float
    members: list[list[int]]  # Lines, and their roles.


def inset(points: Array, frame: Box) -> Array:
    """How far inside the frame each point is."""
    across = np.minimum(points.real - frame.left, frame.right - 1 - points.real)
    return np.array(np.minimum(across, np.minimum(points.imag - frame.top, frame.bottom - 1 - points.imag)))


def meet(lines: Array, slack: Slack, frame: Box) -> tuple[Array, list[list[int]]]:
    """The junctions of lines (n, 2), and for each line those on it, in order. A free end is one too."""
    web = _Web(lines, slack, frame)
    for patience in PATIENCE:
        web.settle(patience)
    return web.finish()


@inlined
def _reach(sine: float, size: float, gap: float, patience: float) -> float:
    """The sharper a junction, the sooner blur merges its lines. A line may about double, no more."""
    return min(patience * gap * (0.5 + 0.5 / max(abs(sine), SHARPEST)), gap + size)


@inlined
def _crossing(line: Any, other: Any) -> float:
    """How far along a line it crosses another."""
    return cross(other.start - line.start, other.heading) / cross(line.heading, other.heading)


@inlined
def _beyond(line: Any, along: float) -> tuple[float, int]:
    """How far a place is beyond the line's nearer end, and which end that is."""
    before, after = line.span[0] - along, along - line.span[1]
    return max(before, after), int(after > before)


@kernel
def _close_pairs(lines: Array, slack: Slack, patience: float) -> Array:
    """Whether a line and a later one come near their crossing, and one of them could end there."""
    are_close = np.zeros((len(lines), len(lines)), np.bool_)
    for one in range(len(lines)):
        for other in range(one + 1, len(lines)):
            sine, can_end = cross(lines[one].heading, lines[other].heading), False
            is_near = abs(sine) > SHARPEST
            for own, far in ((one, other), (other, one)):
                if is_near:
                    beyond, end = _beyond(lines[own], _crossing(lines[own], lines[far]))
                    reach = _reach(sine, lines[own].length, slack.gap, patience)
                    is_near = beyond < (reach if lines[own].is_free[end] else slack.aside)
                    can_end |= bool(lines[own].is_free[end])
            are_close[one, other] = is_near and can_end
    return are_close


@borrowing
def _is_blocked(lines: Array, is_partner: Array, line: Any, end: int, goal: float, overshoot: float) -> bool:
    """Whether a line would have to cross one that is no partner, to get so far along itself."""
    for number in range(len(lines)):
        other = lines[number]
        along = _crossing(line, other)
        is_between = (along - line.span[end]) * (along - goal) < 0 and abs(along - goal) > overshoot
        if is_between and not is_partner[number] and other.span[0] < _crossing(other, line) < other.span[1]:
            return True
    return False


@kernel
def _members(lines: Array, place: complex, slack: Slack, patience: float) -> tuple[Array, float]:
    """The lines that could end at a place or pass through it, with their roles; and what the ends cost."""
    is_near, near, count = np.zeros(len(lines), np.bool_), np.empty(len(lines), np.int64), 0
    for number in range(len(lines)):
        line = lines[number]
        along, aside = dot(line.heading, place - line.start), abs(cross(line.heading, place - line.start))
        if _beyond(line, along)[0] < _reach(SHARPEST, line.length, slack.gap, patience):
            # A short line points less surely, so its aim widens faster beyond its ends.
            is_near[number] = aside < slack.aside * (1 + max(abs(along / line.length - 0.5) - 0.5, 0))
            near[count], count = number, count + is_near[number]
    members, found, cost = np.empty((count, 2), np.int64), 0, 0.0
    for number in near[:count]:
        line, sharpest = lines[number], 1.0
        along = dot(line.heading, place - line.start)
        beyond, end = _beyond(line, along)
        # The sharpest angle to another line that comes about as close.
        for each in near[:count]:
            other = lines[each]
            sine = abs(cross(line.heading, other.heading))
            short = _beyond(other, dot(other.heading, place - other.start))[0]
            sharpest = min(sharpest, sine) if sine > SHARPEST and short < 2 * beyond + slack.gap else sharpest
        if line.is_free[end] and beyond >= -slack.overshoot / max(sharpest, 2 * SHARPEST):
            is_within = beyond < _reach(sharpest, line.length, slack.gap, patience)
            if is_within and not _is_blocked(lines, is_near, line, end, along, slack.overshoot):
                members[found, 0], members[found, 1], found = number, end, found + 1
                cost += abs(beyond) * sharpest + abs(cross(line.heading, place - line.start))
        elif beyond < slack.aside:
            members[found, 0], members[found, 1], found = number, PASSES, found + 1
    return members[:found], cost


class _Web:
    def __init__(self, ends: Array, slack: Slack, frame: Box) -> None:
        self.slack, self.frame, self.ends, chords = slack, frame, ends, ends[:, 1] - ends[:, 0]
        self.lines = lines = np.zeros(len(ends), LINE)
        lines["start"], lines["heading"], lines["length"] = ends[:, 0], np.sign(chords), abs(chords)
        lines["span"][:, 1], lines["is_free"] = abs(chords), True
        self.starts, self.headings, self.lengths = (
            lines[each].tolist() for each in ("start", "heading", "length")
        )
        self.members: list[list[int]] = []
        self.points: list[complex] = []

    def settle(self, patience: float) -> None:
        """Take the best meeting again and again. One that an earlier choice has changed queues anew."""
        pairs = np.argwhere(_close_pairs(self.lines, self.slack, patience))
        places = crossings(*self.ends[pairs.T])[0]
        is_visible = inset(places, self.frame) > -self.slack.aside
        queue = [
            (found, pair, place)
            for pair, place in zip(pairs[is_visible].tolist(), places[is_visible].tolist(), strict=True)
            if (found := self._meeting(pair, place, patience))
        ]
        heapq.heapify(queue)
        while queue:
            queued, pair, place = heapq.heappop(queue)
            if (found := self._meeting(pair, place, patience)) == queued:
                self._accept(queued, place)
            elif found:
                heapq.heappush(queue, (found, pair, place))

    def _meeting(self, pair: list[int], place: complex, patience: float) -> _Meeting | None:
        found, cost = _members(self.lines, place, self.slack, patience)
        members = found.tolist()
        ending = sum(role != PASSES for _, role in members)
        return (
            _Meeting(-ending, cost, members)
            if ending and set(pair) <= {line for line, _ in members}
            else None
        )

    def _accept(self, meeting: _Meeting, place: complex) -> None:
        self.members.append([line for line, _ in meeting.members])
        self.points.append(point := self._fit(self.members[-1], place))
        for line, role in meeting.members:
            if role != PASSES:
                self.lines["is_free"][line, role] = False
                self.lines["span"][line, role] = self._along(line, point)

    def _along(self, line: int, point: complex) -> float:
        return float(((point - self.starts[line]) / self.headings[line]).real)

    def _fit(self, members: list[int], place: complex) -> complex:
        """The point nearest to these lines, or `place` where they leave it open. Long ones count more."""
        mean, skew, pull = INERTIA**2, 0j, 0j
        for line in members:
            normal = 1j * self.headings[line] * min(self.lengths[line] / (4 * self.slack.gap), 1)
            mean, skew = mean + abs(normal) ** 2 / 2, skew + normal**2 / 2
            pull += normal * ((self.starts[line] - place) * normal.conjugate()).real
        # The normal equations read: mean z + skew conj(z) = pull.
        return place + (mean * pull - skew * pull.conjugate()) / (mean**2 - abs(skew) ** 2)

    def finish(self) -> tuple[Array, list[list[int]]]:
        """Junctions and free ends that are too near to tell apart become one."""
        from scipy.spatial import KDTree

        lines = self.lines
        tips = (lines["start"][:, None] + lines["heading"][:, None] * lines["span"])[lines["is_free"] > 0]
        places = np.append(self.points, tips)
        members = self.members + np.nonzero(lines["is_free"])[0][:, None].tolist()
        close = KDTree(as_pairs(places)).query_pairs(self.slack.resolution)
        clusters = defaultdict(list)
        for each, number in enumerate(components(len(places), close).tolist()):
            clusters[number].append(each)
        stops, points = [list[int]() for _ in lines], list[complex]()
        for merged in clusters.values():
            own = sorted({line for each in merged for line in members[each]})
            for line in own:
                stops[line].append(len(points))
            points.append(self._fit(own, complex(sum(places[each] for each in merged)) / len(merged)))
        ordered = (
            sorted((self._along(line, points[at]), at) for at in each) for line, each in enumerate(stops)
        )
        return np.array(points, complex), [[at for _, at in each] for each in ordered]
