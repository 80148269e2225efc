"""Fitting a rough pose to the strokes that it predicts. Most of a search is spent here."""

from __future__ import annotations

import numba
import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined, kernel, on_stack
from flowvision.vision.maths.solver import cross, dot, length, robust_weight
from flowvision.vision.maths.viewpoint import Vector
from flowvision.vision.solids.ballots import Ballots, level_for
from flowvision.vision.solids.describe import PROBES, Views
from flowvision.vision.solids.poses import advance, eye_of, match_terms, seen
from flowvision.vision.solids.viewsphere import view_from

LIMITS = (2.2, 1.5, 1.0, 0.7, 0.5)  # Cells, for each step of a fit.
PACE = (0.35, 0.65, 0.8, 0.95, 1.0)  # The share of the least support that a fit must have before each step.
# Each of a probe's numbers has a row of its own, so that the loops over probes are vectorised.
X, Y, WAY_X, WAY_Y, CELL, COST, ERROR = range(7)
ROOM = 7 * PROBES
UNIT = 2.0**18  # Sums are kept in whole numbers, which the compiler may add in any order.


@borrowing
def pull_in(ballots: Ballots, views: Views, pose: Array, equations: Array, least: float) -> float:
    """Fit the pose ever more strictly (Lowe 7.3), and return its support."""
    level, side = level_for(ballots, pose)
    for step in range(len(LIMITS)):
        probes = views.probes[view_from(eye_of(pose))]
        support = _pull(ballots, level, side, step, probes, pose, equations)
        if support < PACE[step] * least or not advance(pose, equations, 0.15 if step < 2 else 0.03):
            return 0.0
    return support


@kernel
def _pull(
    ballots: Ballots, level: int, side: float, step: int, probes: Array, pose: Array, equations: Array
) -> float:
    """Set the equations of one step, and return the support."""
    count, limit = PROBES if step else PROBES // 2, LIMITS[step] * side
    marks = numba.carray(on_stack(ROOM, np.float64), (7, PROBES))
    terms = numba.carray(on_stack(ROOM, np.float32), (7, PROBES))
    _project(ballots, level, side, probes, count, pose, marks)
    _find_strokes(ballots, side, limit, 0.3 - 0.04 * step, count, marks)
    support, strictness = np.int32(0), 1 / (1.2 + 0.4 * side)
    for index in range(count):
        normal, error = complex(-marks[WAY_Y, index], marks[WAY_X, index]), marks[ERROR, index]
        own = match_terms(pose, _column(probes, 0, index), normal, error * (1 / ballots.focal))
        is_matched = marks[COST, index] < limit
        root_of_weight = (1 - (marks[COST, index] * (1 / (1.2 * limit))) ** 2) * is_matched
        for term in range(7):
            terms[term, index] = own[term] * root_of_weight
        support = np.int32(support + np.int32(robust_weight(error * strictness, 1.0) * is_matched * UNIT))
    for row in range(6):
        for entry in range(row, 7):
            total = np.int32(0)
            for index in range(count):
                total = np.int32(total + np.int32(terms[row, index] * terms[entry, index] * np.float32(UNIT)))
            equations[row, entry] = total / UNIT
    return float(support / (UNIT * count))


@inlined
def _column(probes: Array, row: int, index: int) -> Vector:
    return (
        np.float64(probes[row, index]),
        np.float64(probes[row + 1, index]),
        np.float64(probes[row + 2, index]),
    )


@inlined
def _project(
    ballots: Ballots, level: int, side: float, probes: Array, count: int, pose: Array, marks: Array
) -> None:
    first, columns, rows = ballots.grids[level, 0], ballots.grids[level, 1], ballots.grids[level, 2]
    for index in range(count):
        place, way = seen(pose, _column(probes, 0, index), _column(probes, 3, index))
        place, way = place * ballots.focal - ballots.origin, way * (1 / (length(way) + 1e-20))
        marks[X, index], marks[Y, index] = place.real, place.imag
        marks[WAY_X, index], marks[WAY_Y, index] = way.real, way.imag
        x, y = np.floor(place.real * (1 / side)), np.floor(place.imag * (1 / side))
        is_inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
        marks[CELL, index] = first + (y * columns + x if is_inside else rows * columns)


@inlined
def _find_strokes(
    ballots: Ballots, side: float, limit: float, widest: float, count: int, marks: Array
) -> None:
    """Give each probe the way, cost and error of its cheapest stroke, within the sine `widest`."""
    for index in range(count):
        place, way = (
            complex(marks[X, index], marks[Y, index]),
            complex(marks[WAY_X, index], marks[WAY_Y, index]),
        )
        cell, cheapest, chosen = int(marks[CELL, index]), limit, np.uint32(0)
        for slot in range(
            np.uint64(ballots.starts[np.uint64(cell)]), np.uint64(ballots.starts[np.uint64(cell + 1)])
        ):
            number = np.uint32(ballots.members[slot])
            voter = ballots.voters[number]
            sine, apart = abs(cross(way, voter.way)), voter.middle - place
            beyond = max(abs(dot(voter.way, apart)) - voter.half - 1, 0.0)
            cost = abs(cross(voter.way, apart)) + beyond + sine * side
            cost += limit * ((sine - widest) * voter.half >= 0.5)
            cheapest, chosen = min(cheapest, cost), number if cost < cheapest else chosen
        voter = ballots.voters[chosen]
        marks[COST, index], marks[ERROR, index] = cheapest, cross(voter.way, voter.middle - place)
        marks[WAY_X, index], marks[WAY_Y, index] = voter.way.real, voter.way.imag
