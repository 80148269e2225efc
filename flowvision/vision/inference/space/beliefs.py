"""Classing curves as edges, markings or shadows, by passing evidence along their ties (Lowe 5.1 and 5.2)."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from flowvision.vision.inference.space.ties import Tie, Way

CLASSES = np.array(["unknown", "edge", "marking", "shadow", "marking or shadow"])
UNKNOWN, EDGE, MARKING, SHADOW, FLAT = range(len(CLASSES))
# Why a curve is of a class, and the number of that inference in Lowe 5.1.
REASONS = {
    "in line": 1,
    "on one arc": 2,
    "shares a corner": 3,
    "in a fork": 3,
    "bounds a surface": 3,
    "hides an edge": 4,
    "ends a shadow": 4,
    "ends at its surface's edge": 4,
    "crosses a shadow": 5,
    "casts a shadow": 10,
    "is cast": 10,
    "follows a ray": 10,
}
ONWARDS = {Way.IN_LINE: "in line", Way.ON_ARC: "on one arc", Way.CORNER: "shares a corner"}
DECAY = 0.6  # What is left of evidence after one step, over a tie that is surely no accident.
FAINTEST = 0.2
MARGIN = 1.2  # A class stands if it has this many times the weight of the next.
FORK_WEIGHT = 1.0
SURE_FORK = 4.0  # The significance at which a fork has its full weight. Under half of it, it has none.


class Evidence(NamedTuple):
    """`source` numbers the observation that this stems from; `side` is that of an edge's surface, 1 for its
    left, or 0; `place` is the junction or the shadow that it came by."""

    weight: float
    curve: int
    kind: int
    source: int
    reason: str
    side: int
    place: complex


class Beliefs:
    """Evidence is taken in from the weightiest down, and passed on only while its class leads at that curve.

    An observation counts once at a curve, however many ways it gets there, so loops add nothing.
    """

    def __init__(self, curves: int, ties: list[Tie]) -> None:
        self.evidence: list[Evidence] = []
        self.weights, self.sides = np.zeros((curves, len(CLASSES))), np.zeros(curves)
        self._counted: set[tuple[int, int, int]] = set()
        self._rays: set[int] = set()
        self._ties: dict[int, list[Tie]] = defaultdict(list)
        for tie in ties:
            self._ties[tie.one].append(tie)
            self._ties[tie.other].append(tie)

    def learn(self, observations: Iterable[Evidence]) -> None:
        waiting = [(-each.weight, order, each) for order, each in enumerate(observations)]
        order = len(waiting)
        heapq.heapify(waiting)
        while waiting:
            evidence = heapq.heappop(waiting)[2]
            if (key := (evidence.curve, evidence.kind, evidence.source)) in self._counted:
                continue
            self._counted.add(key)
            self.evidence.append(evidence)
            self.weights[evidence.curve, evidence.kind] += evidence.weight
            self.sides[evidence.curve] += evidence.side * evidence.weight
            if evidence.reason == "follows a ray":
                self._rays.add(evidence.curve)
            kind = self.verdict(evidence.curve)[0]
            if kind == evidence.kind or (kind, evidence.kind) == (MARKING, FLAT):
                for further in self._consequences(evidence):
                    heapq.heappush(waiting, (-further.weight, order := order + 1, further))

    def verdict(self, curve: int) -> tuple[int, float, float]:
        """The class, the weight for the leading class, and that for the next."""
        _, edge, marking, shadow, flat = self.weights[curve].tolist()
        # What is only known not to be an edge is a marking, unless there is word of a shadow.
        marking, shadow = (marking, shadow + flat) if shadow > marking else (marking + flat, shadow)
        _, (against, _), (weight, kind) = sorted([(edge, EDGE), (marking, MARKING), (shadow, SHADOW)])
        return kind if weight > MARGIN * against else UNKNOWN, weight, against

    def _consequences(self, known: Evidence) -> Iterator[Evidence]:
        if known.kind == SHADOW and known.curve in self._rays:
            return  # It leads back to the caster, where the shadow ends.
        for tie in self._ties[known.curve]:
            weight = known.weight * DECAY * (1 - 10**-tie.significance)
            if weight >= FAINTEST and (inferred := _infer(known, tie)):
                kind, reason, side = inferred
                curve = tie.one + tie.other - known.curve
                yield Evidence(weight, curve, kind, known.source, reason, side, tie.place)


def _infer(known: Evidence, tie: Tie) -> tuple[int, str, int] | None:
    """The class of the curve at the other end of a tie, the reason, and the side of its surface."""
    if tie.way in ONWARDS:
        return known.kind, ONWARDS[tie.way], known.side * tie.side
    if tie.way is Way.CROSSES and known.kind == SHADOW:
        return MARKING, "crosses a shadow", 0
    if tie.way is Way.ENDS_ON and known.curve == tie.one:
        return {EDGE: (EDGE, "hides an edge", -tie.side), SHADOW: (EDGE, "ends a shadow", 0)}.get(known.kind)
    if tie.way is Way.ENDS_ON and known.kind == EDGE and known.side == tie.side:
        return FLAT, "ends at its surface's edge", 0
    return None


def from_forks(ties: list[Tie], first_source: int) -> Iterator[Evidence]:
    """Three curves that end together are most often the edges of a solid's corner. It is slight evidence."""
    for tie in ties:
        if tie.way is Way.FORK and tie.significance >= SURE_FORK / 2:
            weight = FORK_WEIGHT * min(tie.significance / SURE_FORK, 1)
            for curve in (tie.one, tie.other):
                yield Evidence(weight, curve, EDGE, first_source + tie.group, "in a fork", 0, tie.place)
