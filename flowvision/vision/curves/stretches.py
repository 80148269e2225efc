"""Cutting a path of points into the lines and arcs that are least likely to be accidents (Lowe 4)."""

from __future__ import annotations

import cmath
import inspect
import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing
from flowvision.vision.maths.significance import log_chance_of_fit
from flowvision.vision.maths.solver import cross, dot, length

# A stretch of a path, from its point `first` to `last`, as a line (`radius` 0) or as an arc.
# `as_lines` is its least deviation when it is cut into lines.
STRETCH = np.dtype(
    [(name, "i8") for name in ("first", "last", "split", "children")]
    + [(name, "f8") for name in ("evidence", "best", "total", "deviation", "as_lines", "radius", "sweep")]
    + [("centre", "c16")]
)
FEWEST_POINTS = 4
PART_COST = 6.0  # The evidence that a part must bring before it adds to a total.
PRECISION = 0.5  # Pixels. A fit earns nothing by being closer than this.
LEAST_BOW = 0.75  # Pixels. A line between rounded corners strays this far, and is no arc.
LEAST_LINE = 3.0  # The evidence of a line of about ten pixels. Any curve is straight over less.
CLOSER_AS_LINES = 1.5
SPACING = 2.0  # Pixels. Smoothing makes points that are nearer than this depend on each other.


DEVIATION_STEP = 1 / 16
# By span in pixels, and by deviation in steps from PRECISION.
LINE_EVIDENCE = -np.fromfunction(
    np.vectorize(
        lambda span, step: inspect.unwrap(log_chance_of_fit)(
            span, PRECISION + step * DEVIATION_STEP, SPACING, 2
        )
    ),
    (64, 48),
)


class Scale(NamedTuple):
    """Points are independent `spacing` apart, and a fit that strays beyond `tolerance` is no fit."""

    arcs: bool
    spacing: float
    tolerance: float


class Room(NamedTuple):
    """Working space for one chain at a time."""

    path: Array
    contrasts: Array
    tree: Array
    pending: Array
    chosen: Array


def room_for(points: int) -> Room:
    size = points + 2
    tree, chosen = np.empty(2 * size, STRETCH), np.empty(size, STRETCH)
    return Room(np.empty(size, complex), np.empty(size), tree, np.empty(size, np.int64), chosen)


@borrowing
def cut_path(room: Room, first: int, last: int, scale: Scale) -> int:
    """Put the best description of these points in `room.chosen`, and count its stretches."""
    room.tree[0].first, room.tree[0].last = first, last
    _grow_tree(room.path, scale, room.tree)
    return _choose(room.path, scale, room.tree, room.pending, room.chosen)


@borrowing
def _grow_tree(path: Array, scale: Scale, tree: Array) -> None:
    """Split recursively; then note in each stretch the best evidence in it or below it."""
    count, index = 1, 0
    while index < count:
        stretch = tree[index]
        fit(path, scale, stretch)
        stretch.children = 0
        if stretch.split:
            stretch.children, before, after = count, tree[count], tree[count + 1]
            before.first, before.last = stretch.first, stretch.split
            after.first, after.last = stretch.split, stretch.last
            count += 2
        index += 1
    for index in range(count - 1, -1, -1):
        stretch = tree[index]
        stretch.best, stretch.total = stretch.evidence, max(stretch.evidence - PART_COST, 0.0)
        stretch.as_lines = math.inf if stretch.radius or stretch.evidence < LEAST_LINE else stretch.deviation
        if stretch.children:
            before, after = tree[stretch.children], tree[stretch.children + 1]
            # An arc must beat its parts together, or a hexagon would pass for a circle.
            if stretch.radius and (
                before.total + after.total > stretch.total or _is_bent(stretch, before, after)
            ):
                stretch.best = stretch.evidence = stretch.total = 0.0
            stretch.as_lines = min(stretch.as_lines, max(before.as_lines, after.as_lines))
            stretch.best = max(stretch.best, before.best, after.best)
            stretch.total = max(stretch.total, before.total + after.total)


@borrowing
def _is_bent(arc: Any, before: Any, after: Any) -> bool:
    """Whether lines fit so much more closely that this arc is really a blunt corner."""
    return bool(arc.deviation > max(PRECISION, CLOSER_AS_LINES * max(before.as_lines, after.as_lines)))


@borrowing
def _choose(path: Array, scale: Scale, tree: Array, pending: Array, chosen: Array) -> int:
    """The stretches that beat all their parts, in order, rejoining any that a split has cut in two."""
    pending[0], waiting, count = 0, 1, 0
    while waiting:
        waiting -= 1
        stretch = tree[pending[waiting]]
        if stretch.evidence < stretch.best:
            pending[waiting], pending[waiting + 1] = stretch.children + 1, stretch.children
            waiting += 2
            continue
        chosen[count] = stretch
        count += 1
        index = pending[waiting]
        # Two halves of one split have lost to one of them already, unless that was as an arc.
        if (
            count > 1
            and index % 2 == 0
            and not scale.arcs
            and chosen[count - 2].first == tree[index - 1].first
        ):
            continue
        while count > 1:
            before, after, joined = chosen[count - 2], chosen[count - 1], chosen[count]
            joined.first, joined.last = before.first, after.last
            fit(path, scale, joined)
            if joined.evidence <= max(before.evidence, after.evidence):
                break
            joined.as_lines = min(
                math.inf if joined.radius else joined.deviation, max(before.as_lines, after.as_lines)
            )
            if joined.radius and _is_bent(joined, before, after):
                break
            chosen[count - 2] = joined
            count -= 1
    return count


@borrowing
def line_evidence(span: float, deviation: float, spacing: float) -> float:
    """Short stretches are looked up, since their logarithms would take a third of all the time."""
    across = (deviation - PRECISION) / DEVIATION_STEP
    if spacing != SPACING or span >= LINE_EVIDENCE.shape[0] - 1 or across >= LINE_EVIDENCE.shape[1] - 1:
        return -log_chance_of_fit(span, deviation, spacing, 2)
    row, column, total = int(span), int(across), 0.0
    for down, weight in ((0, row + 1 - span), (1, span - row)):
        near, far = LINE_EVIDENCE[row + down, column], LINE_EVIDENCE[row + down, column + 1]
        total += weight * (near + (far - near) * (across - column))
    return total


@borrowing
def fit(path: Array, scale: Scale, stretch: Any) -> None:
    """Set a stretch's better description, the evidence for it, and where to split it (0 for nowhere)."""
    stretch.evidence, stretch.deviation, stretch.radius, stretch.split = 0.0, 0.0, 0.0, 0
    count = stretch.last + 1 - stretch.first
    if count < FEWEST_POINTS:
        return
    origin = path[stretch.first]
    chord = path[stretch.last] - origin
    span = length(chord)
    to_left = to_right = 0.0
    leftmost = rightmost = np.uint64(stretch.first + 1)
    direction = chord * (1 / span)
    for step in range(stretch.first + 1, stretch.last):
        index = np.uint64(step)
        # Where the ends nearly meet, the chord has no direction to speak of.
        aside = cross(direction, path[index] - origin) if span > SPACING else length(path[index] - origin)
        leftmost, to_left = index if aside > to_left else leftmost, max(to_left, aside)
        rightmost, to_right = index if aside < to_right else rightmost, min(to_right, aside)
    # The best parallel to the chord runs midway between the extremes.
    stretch.deviation = (to_left - to_right) / 2
    if stretch.deviation <= scale.tolerance:
        stretch.evidence = line_evidence(span, max(stretch.deviation, PRECISION), scale.spacing)
    if stretch.deviation > PRECISION and count >= 2 * scale.spacing:
        stretch.split = leftmost if to_left >= -to_right else rightmost
    if scale.arcs and count >= max(2 * scale.spacing, 2 * FEWEST_POINTS) and stretch.deviation > LEAST_BOW:
        _try_arc(path[stretch.first : stretch.last + 1], scale, stretch)


@borrowing
def _scatter(points: Array) -> tuple[complex, float, complex, complex]:
    """The mean, and about it the sums of |z|^2, z^2 and z|z|^2."""
    mean, power, squares, cubes = 0j, 0.0, 0j, 0j
    for point in points:
        mean += point - points[0]
    mean = points[0] + mean * (1 / len(points))
    for point in points:
        offset = point - mean
        power += dot(offset, offset)
        squares += offset * offset
        cubes += offset * dot(offset, offset)
    return mean, power, squares, cubes


@borrowing
def best_line(points: Array) -> tuple[complex, complex]:
    """A point and the direction of the least-squares line."""
    mean, _, squares, _ = _scatter(points)
    size = length(squares)
    # Halving the angle of `squares`, by whichever sum does not cancel.
    halved = squares + size if squares.real >= 0 else 1j * (size - squares)
    return mean, halved * (1 / length(halved)) if size else 1 + 0j


@borrowing
def _try_arc(points: Array, scale: Scale, stretch: Any) -> None:
    """Take the algebraic least-squares circle (Kasa's) if it is more significant than the line."""
    mean, power, squares, cubes = _scatter(points)
    determinant = power * power - dot(squares, squares)
    if determinant <= 1e-12 * power * power:
        return
    to_centre = (power * cubes - squares * cubes.conjugate()) * (1 / determinant)
    centre, radius = mean + to_centre, math.sqrt(dot(to_centre, to_centre) + power / len(points))
    nearest, farthest, turning, previous = math.inf, 0.0, 0.0, points[0] - centre
    for point in points:
        arm = point - centre
        nearest, farthest = min(nearest, dot(arm, arm)), max(farthest, dot(arm, arm))
        turning, previous = turning + cross(previous, arm), arm
    deviation = (math.sqrt(farthest) - math.sqrt(nearest)) / 2
    if deviation > scale.tolerance or deviation >= stretch.deviation:
        return
    sweep = cmath.phase((points[-1] - centre) * (points[0] - centre).conjugate())
    sweep += 2 * math.pi * round((turning / radius**2 - sweep) / (2 * math.pi))
    evidence = -log_chance_of_fit(abs(sweep) * radius, max(deviation, PRECISION), scale.spacing, 3)
    if evidence > stretch.evidence:
        stretch.evidence, stretch.deviation = evidence, deviation
        stretch.centre, stretch.radius, stretch.sweep = centre, radius, sweep
