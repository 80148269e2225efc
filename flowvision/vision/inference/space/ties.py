"""How groups tie curves together, so that what is known of one says something of another."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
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
    assert groups.items is not None
    numbers = sketch.numbers_of(groups.items)
    is_tie = np.isin(groups["relation"], (COLLINEARITY, CURVILINEARITY, L, Y, T, X)) & (
        groups["of"] == SEGMENT
    )
    ends, outward = sketch.curves["ends"].tolist(), sketch.curves["outward"].tolist()

    def end_at(curve: int, place: complex) -> int:
        return int(abs(ends[curve][1] - place) < abs(ends[curve][0] - place))

    ties = []
    for group in np.flatnonzero(is_tie & (groups["significance"] > 0)).tolist():
        row = groups.rows[group]
        members, place = (
            numbers[row["start"] : row["start"] + row["count"]].tolist(),
            complex(row["x"], row["y"]),
        )
        for one, other, way in () if NONE in members else _pairs(int(row["relation"]), members):
            side = 1 if end_at(one, place) != end_at(other, place) else -1
            if way is Way.ENDS_ON:
                side = (
                    1
                    if (outward[one][end_at(one, place)] / _heading(sketch.curves[other], place)).imag > 0
                    else -1
                )
            ties.append(Tie(one, other, way, side, place, float(row["significance"]), group))
    return ties


def _heading(curve: Array, place: complex) -> complex:
    return complex(
        -1j * (place - curve["centre"]) * curve["curvature"] if curve["curvature"] else curve["outward"][1]
    )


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
