"""How groups tie curves together, so that what is known of one says something of another."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from flowvision.vision.grouping.elements import SEGMENT
from flowvision.vision.grouping.found import COLLINEARITY, CURVILINEARITY, L, T, X, Y
from flowvision.vision.grouping.junctions import NONE
from flowvision.vision.grouping.table import Groups
from flowvision.vision.inference.space.sketch import Sketch


class Way(Enum):
    IN_LINE = auto()
    ON_ARC = auto()
    CORNER = auto()
    FORK = auto()
    ENDS_ON = auto()
    CROSSES = auto()


class Tie(NamedTuple):
    """From the row `group`. For curves that meet end to end, `side` is 1 if they run the same way, and -1
    if not. Where `one` ends on `other`, it is the side of `other` that it lies on: 1 for the left."""

    one: int
    other: int
    way: Way
    side: int
    place: complex
    significance: float
    group: int


def ties_of(sketch: Sketch, groups: Groups) -> list[Tie]:
    is_tie = np.isin(groups["relation"], (COLLINEARITY, CURVILINEARITY, L, Y, T, X)) & (
        groups["of"] == SEGMENT
    )
    chosen = np.flatnonzero(is_tie & (groups["significance"] > 0))
    tying = groups.take(chosen).compact()
    assert tying.items is not None
    numbers, pairs = sketch.numbers_of(tying.items).tolist(), []
    for row, (start, count, relation) in enumerate(tying.rows[["start", "count", "relation"]].tolist()):
        if NONE not in (members := numbers[start : start + count]):
            pairs += [(*pair, row) for pair in _pairs(relation, members)]
    if not pairs:
        return []
    ones, others, ways, rows = map(list, zip(*pairs, strict=True))
    places = tying["x"][rows] + 1j * tying["y"][rows]
    one = sketch.curves.take(ones)
    other = sketch.curves.take(others)
    own_end, other_end = (abs(each["ends"] - places[:, None]).argmin(axis=1) for each in (one, other))
    heading = np.where(
        other["curvature"], -1j * (places - other["centre"]) * other["curvature"], other["outward"][:, 1]
    )
    is_on_left = (one["outward"][np.arange(len(one)), own_end] * heading.conjugate()).imag > 0
    sides = np.where(np.where([way is Way.ENDS_ON for way in ways], is_on_left, own_end != other_end), 1, -1)
    columns = sides, places, tying["significance"][rows], chosen[rows]
    return list(map(Tie, ones, others, ways, *(each.tolist() for each in columns)))


def _pairs(relation: int, members: list[int]) -> Iterator[tuple[int, int, Way]]:
    if relation == Y:
        yield from ((one, other, Way.FORK) for one, other in itertools.combinations(members, 2))
    elif relation in (T, X):
        # A curve that runs through the junction is one member, or two that are next to each other.
        first = 2 if relation == X and len(members) > 2 else 1
        arms, others = members[:first], members[first:]
        yield from ((*curve, Way.IN_LINE) for curve in map(tuple, (arms, others)) if len(curve) == 2)
        yield from (
            (one, other, Way.ENDS_ON if relation == T else Way.CROSSES) for one in arms for other in others
        )
    else:
        yield (
            members[0],
            members[1],
            {L: Way.CORNER, COLLINEARITY: Way.IN_LINE, CURVILINEARITY: Way.ON_ARC}[relation],
        )
