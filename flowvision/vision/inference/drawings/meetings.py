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

SHARPEST = 0.12  # The sine of the least angle at which two lines are taken to meet.
PATIENCE = (1.0, 2.5)  # Ends that find no partner try again, this many times as far.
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

    def _reach(self, sines: Array | float, patience: float) -> Array:
        """The sharper a junction, the sooner blur merges its lines."""
        return np.array(patience * self.slack.gap * (0.5 + 0.5 / np.maximum(abs(sines), SHARPEST)))

    def settle(self, patience: float) -> None:
        """Take the best meeting again and again. One that an earlier choice has changed queues anew."""
        beyond = np.maximum(self.spans[:, :1] - self.along, self.along - self.spans[:, 1:])
        is_near = (
            (beyond < self._reach(self.sines, patience)) & (abs(self.sines) > SHARPEST) & self.is_visible
        )
        pairs = np.argwhere(np.triu(is_near & is_near.T)).tolist()
        queue = [(found, pair) for pair in pairs if (found := self._meeting(*pair, patience))]
        heapq.heapify(queue)
        while queue:
            queued, pair = heapq.heappop(queue)
            if (found := self._meeting(*pair, patience)) == queued:
                self._accept(queued)
            elif found:
                heapq.heappush(queue, (found, pair))

    def _meeting(self, one: int, other: int, patience: float) -> _Meeting | None:
        """All the lines that could end at, or pass through, the crossing of two."""
        slack = self.slack
        seen = (self.places[one, other] - self.starts) * self.headings.conjugate()
        # A short line points less surely, so its aim widens faster beyond its ends.
        aim = slack.aside * (1 + np.maximum(abs(seen.real / self.lengths - 0.5) - 0.5, 0))
        beyond = np.maximum(self.spans[:, 0] - seen.real, seen.real - self.spans[:, 1])
        near = np.flatnonzero((abs(seen.imag) < aim) & (beyond < self._reach(SHARPEST, patience)))
        ending, passing, cost = [], [], 0.0
        for line in near.tolist():
            end = int(seen[line].real > self.spans[line].mean())
            sines = abs(self.sines[line, near[beyond[near] < 2 * beyond[line] + slack.gap]])
            sharpest = sines[sines > SHARPEST].min(initial=1.0)
            if self.owners[line, end] != FREE or beyond[line] < -slack.overshoot / max(
                sharpest, 2 * SHARPEST
            ):
                passing += [line] * bool(beyond[line] < slack.aside)
            elif beyond[line] < min(
                self._reach(sharpest, patience), slack.gap + self.lengths[line]
            ) and not self._is_blocked(line, end, seen[line].real, near):
                ending.append((line, end))
                cost += abs(beyond[line]) * sharpest + abs(seen[line].imag)
        if not ending or not {one, other} <= {*passing, *(line for line, _ in ending)}:
            return None
        return _Meeting(-len(ending), cost, ending, passing)

    def _is_blocked(self, line: int, end: int, goal: float, partners: Array) -> bool:
        """Whether a line would have to cross another to get there."""
        low, high = sorted((self.spans[line, end], goal))
        along, across = self.along[line], self.along[:, line]
        blocks = (along > low) & (along < high) & (abs(along - goal) > self.slack.overshoot)
        blocks &= (across > self.spans[:, 0]) & (across < self.spans[:, 1])
        blocks[partners] = False
        return bool(blocks.any())

    def _accept(self, meeting: _Meeting) -> None:
        members = [line for line, _ in meeting.ending] + meeting.passing
        point = self._fit(members)
        for line, end in meeting.ending:
            self.owners[line, end] = len(self.points)
            self.spans[line, end] = self._along(line, point)
        self.members.append(members)
        self.points.append(point)

    def _along(self, line: int, points: complex | Array) -> Array:
        return np.array(((points - self.starts[line]) / self.headings[line]).real)

    def _fit(self, members: list[int]) -> complex:
        """The point nearest to these lines. Long ones count more."""
        normals = 1j * self.headings[members] * np.minimum(self.lengths[members], 4 * self.slack.gap)
        offsets = (self.starts[members] * normals.conjugate()).real
        return complex(*np.linalg.lstsq(np.stack([normals.real, normals.imag], axis=1), offsets)[0])

    def finish(self) -> tuple[Array, list[list[int]]]:
        """Junctions too near to tell apart become one."""
        places = np.array(self.points, complex)
        close = np.argwhere(abs(places[:, None] - places) < self.slack.resolution)
        merged: dict[int, set[int]] = {}
        for number, members in zip(
            components(len(places), close.tolist()).tolist(), self.members, strict=True
        ):
            merged.setdefault(number, set()).update(members)
        points = [self._fit(sorted(members)) for members in merged.values()]
        stops: list[list[int]] = [[] for _ in self.starts]
        for number, lines in merged.items():
            for line in lines:
                stops[line].append(number)
        for line, end in np.argwhere(self.owners == FREE).tolist():
            stops[line].append(len(points))
            points.append(self.starts[line] + self.headings[line] * self.spans[line, end])
        found = np.array(points, complex)
        return found, [
            np.array(each)[self._along(line, found[each]).argsort()].tolist()
            for line, each in enumerate(stops)
        ]
