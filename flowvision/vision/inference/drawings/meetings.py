"""Deciding where lines end, although an edge detector loses them shortly before each junction."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.inference.drawings.drawing import components
from flowvision.vision.inference.drawings.slack import Slack
from flowvision.vision.inference.planes.joining import crossings
from flowvision.vision.maths.places import as_pairs

SHARPEST = 0.12  # The sine of the least angle at which two lines are taken to meet.
PATIENCE = (1.0, 2.5)  # Ends that find no partner try again, this many times as far.
INERTIA = 0.02  # The weight, beside a long line's 1, that holds a junction where it was proposed.
FREE = -1


class _Meeting(NamedTuple):
    """Sorts by merit: more ends first, then the least that must be added to their lines."""

    rank: int
    cost: float
    ending: list[tuple[int, int]]  # Lines, and which of their ends.
    passing: list[int]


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


class _Web:
    """Lines keep their direction and place; `spans` says how far along itself each now reaches."""

    def __init__(self, lines: Array, slack: Slack, frame: Box) -> None:
        self.slack, self.starts, chords = slack, lines[:, 0], lines[:, 1] - lines[:, 0]
        self.headings, self.lengths = np.sign(chords), abs(chords)
        self.spans = np.stack([np.zeros(len(lines)), self.lengths], axis=1)
        self.owners = np.full((len(lines), 2), FREE)
        self.places, self.sines, self.along, _ = crossings(lines[:, None], lines[None])
        self.is_visible = inset(self.places, frame) > -slack.aside
        self.members: list[list[int]] = []
        self.points: list[complex] = []

    def _reach(self, sines: Array | float, lengths: Array, patience: float) -> Array:
        """The sharper a junction, the sooner blur merges its lines. A line may about double, no more."""
        blurred = patience * self.slack.gap * (0.5 + 0.5 / np.maximum(np.abs(sines), SHARPEST))
        return np.array(np.minimum(blurred, self.slack.gap + lengths))

    def _overshoot(self, sines: Array | float) -> Array:
        return np.array(self.slack.overshoot / np.maximum(np.abs(sines), 2 * SHARPEST))

    def settle(self, patience: float) -> None:
        """Take the best meeting again and again. One that an earlier choice has changed queues anew."""
        before, after = self.spans[:, :1] - self.along, self.along - self.spans[:, 1:]
        beyond, is_free = np.maximum(before, after), self.owners == FREE
        can_end = np.where(before > after, is_free[:, :1], is_free[:, 1:])
        is_near = beyond < np.where(
            can_end, self._reach(self.sines, self.lengths[:, None], patience), self.slack.aside
        )
        is_near &= (abs(self.sines) > SHARPEST) & self.is_visible
        pairs = np.argwhere(np.triu(is_near & is_near.T & (can_end | can_end.T))).tolist()
        queue = [(found, pair) for pair in pairs if (found := self._meeting(pair, patience))]
        heapq.heapify(queue)
        while queue:
            queued, pair = heapq.heappop(queue)
            if (found := self._meeting(pair, patience)) == queued:
                self._accept(queued, self.places[tuple(pair)])
            elif found:
                heapq.heappush(queue, (found, pair))

    def _meeting(self, pair: list[int], patience: float) -> _Meeting | None:
        """All the lines that could end at, or pass through, the crossing of two."""
        slack, (one, other) = self.slack, pair
        seen = (self.places[one, other] - self.starts) * self.headings.conjugate()
        # A short line points less surely, so its aim widens faster beyond its ends.
        aim = slack.aside * (1 + np.maximum(abs(seen.real / self.lengths - 0.5) - 0.5, 0))
        beyond = np.maximum(self.spans[:, 0] - seen.real, seen.real - self.spans[:, 1])
        near = np.flatnonzero(
            (abs(seen.imag) < aim) & (beyond < self._reach(SHARPEST, self.lengths, patience))
        )
        # Each line's sharpest angle to another that comes about as close.
        sines, beyond = abs(self.sines[near[:, None], near]), beyond[near]
        is_partner = (sines > SHARPEST) & (beyond < 2 * beyond[:, None] + slack.gap)
        sharpest = np.where(is_partner, sines, 1.0).min(axis=1)
        ends = (seen[near].real > self.spans[near].mean(axis=1)).astype(int)
        is_end = (self.owners[near, ends] == FREE) & (beyond >= -self._overshoot(sharpest))
        passing = near[~is_end & (beyond < slack.aside)].tolist()
        is_end &= beyond < self._reach(sharpest, self.lengths[near], patience)
        is_end[is_end] = ~self._are_blocked(near[is_end], ends[is_end], seen[near[is_end]].real, near)
        ending = list(zip(near[is_end].tolist(), ends[is_end].tolist(), strict=True))
        cost = float((abs(beyond) * sharpest + abs(seen[near].imag))[is_end].sum())
        if not ending or not {one, other} <= {*passing, *(line for line, _ in ending)}:
            return None
        return _Meeting(-len(ending), cost, ending, passing)

    def _are_blocked(self, lines: Array, ends: Array, goals: Array, partners: Array) -> Array:
        """Whether each line would have to cross one that is no partner, to get so far along itself."""
        along, across = self.along[lines], self.along[:, lines].T
        to_goal = along - goals[:, None]
        blocks = ((along - self.spans[lines, ends, None]) * to_goal < 0) & (
            abs(to_goal) > self.slack.overshoot
        )
        blocks &= (across > self.spans[:, 0]) & (across < self.spans[:, 1])
        blocks[:, partners] = False
        return np.array(blocks.any(axis=1))

    def _accept(self, meeting: _Meeting, place: complex) -> None:
        members = [line for line, _ in meeting.ending] + meeting.passing
        point = self._fit(members, place)
        for line, end in meeting.ending:
            self.owners[line, end] = len(self.points)
            self.spans[line, end] = self._along(line, point)
        self.members.append(members)
        self.points.append(point)

    def _along(self, line: int, points: complex | Array) -> Array:
        return np.array(((points - self.starts[line]) / self.headings[line]).real)

    def _fit(self, members: list[int], place: complex) -> complex:
        """The point nearest to these lines, or `place` where they leave it open. Long ones count more."""
        weights = np.minimum(self.lengths[members] / (4 * self.slack.gap), 1)
        normals = np.append(1j * self.headings[members] * weights, [INERTIA, 1j * INERTIA])
        offsets = (np.append(self.starts[members] - place, [0, 0]) * normals.conjugate()).real
        return place + complex(*np.linalg.lstsq(as_pairs(normals), offsets)[0])

    def finish(self) -> tuple[Array, list[list[int]]]:
        """Junctions and free ends that are too near to tell apart become one."""
        free_lines, free_ends = np.nonzero(self.owners == FREE)
        tips = self.starts[free_lines] + self.headings[free_lines] * self.spans[free_lines, free_ends]
        places, members = np.append(self.points, tips), self.members + free_lines[:, None].tolist()
        close = np.argwhere(abs(places[:, None] - places) < self.slack.resolution)
        numbers = components(len(places), close.tolist())
        stops: list[list[int]] = [[] for _ in self.starts]
        points = np.empty(numbers.max(initial=-1) + 1, complex)
        for number in range(len(points)):
            merged = np.flatnonzero(numbers == number)
            lines = sorted({line for each in merged for line in members[each]})
            points[number] = self._fit(lines, places[merged].mean())
            for line in lines:
                stops[line].append(number)
        return points, [
            np.array(each)[self._along(line, points[each]).argsort()].tolist()
            for line, each in enumerate(stops)
        ]
