"""Describing chains by the lines and arcs that are least likely to be accidents (Lowe 4)."""

from __future__ import annotations

import cmath
import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.tables import ANCHOR, BOUNDS, Table
from flowvision.engine.values import Array
from flowvision.vision.curves.chains import Chains
from flowvision.vision.curves.edges import position, squared_contrast
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.significance import log_chance_of_fit, significance
from flowvision.vision.maths.solver import cross, dot, length

MEASURES = ("x0", "y0", "x1", "y1", "significance", "length", "contrast", "curvature", "cx", "cy")
SEGMENT = np.dtype([*ANCHOR, *BOUNDS, *((name, "f8") for name in MEASURES)])
# A stretch of a chain, from its point `first` to `last`, as a line (`radius` 0) or as an arc.
STRETCH = np.dtype(
    [(name, "i8") for name in ("first", "last", "split", "children")]
    + [(name, "f8") for name in ("evidence", "best", "total", "radius", "sweep")]
    + [("centre", "c16")]
)
FEWEST_POINTS = 4
PART_COST = 6.0  # The evidence that a part must bring before it adds to a total.
PRECISION = 0.5  # Pixels. A fit earns nothing by being closer than this.
SPACING = 2.0  # Pixels. Smoothing makes points that are nearer than this depend on each other.


class Segments(Table):
    """Lines and arcs from `x0`, `y0` to `x1`, `y1`, with the brighter side on the left.

    `curvature` is 0 for a line, and for an arc one over its radius, positive if it turns left. `cx`,
    `cy` is the centre of an arc, and NaN for a line.
    """

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {name: self[name] for name in MEASURES}


@node(split=Gather(), ordered=True)
def segment(
    chains: Chains,
    *,
    arcs: Annotated[bool, param("Describe curves by circular arcs too, not only by lines")] = True,
    min_significance: Annotated[float, param("Drop what is likelier than this to be an accident")] = 1.3,
    min_length: Annotated[float, param("Drop shorter segments, in pixels", ge=0)] = 0.0,
) -> Segments:
    """Cut chains into lines and arcs, at whatever scale is most significant (Lowe 4).

    A chain is split again and again where it strays farthest from its chord. A stretch stands if it is
    more significant than any part of it. `significance` is -log10 of the number of such fits that a
    wandering chain of the same length would hold.
    """
    assert chains.items is not None
    return Segments(_segment_chains(chains.rows, chains.items, arcs, min_significance, min_length))


@kernel
def _segment_chains(
    chains: Array, points: Array, arcs: bool, min_significance: float, min_length: float
) -> Array:
    longest = total = 0
    for chain in chains:
        longest, total = max(longest, chain.count), total + chain.count
    path, contrasts = np.empty(longest + 1, np.complex128), np.empty(longest + 1)
    tree, chosen = np.empty(2 * longest + 2, STRETCH), np.empty(longest + 1, STRETCH)
    pending = np.empty(longest + 2, np.int64)
    segments, count = np.empty(total // (FEWEST_POINTS - 1) + 1, SEGMENT), 0
    for chain in chains:
        own = points[chain.start : chain.start + chain.count]
        size, cut, found = len(own) + chain.closed, _farthest(own) if chain.closed else 0, 0
        if size < FEWEST_POINTS:
            continue
        for _ in range(2):
            _lay_out(own, cut, path[:size], contrasts)
            _grow_tree(path[:size], arcs, tree)
            found = _choose(path, arcs, tree, pending, chosen)
            # A closed chain that was not cut at a corner is cut once more, from a true break.
            leaving, arriving = path[3] - path[0], path[size - 1] - path[size - 4]
            if (
                not chain.closed
                or found == 1
                or dot(leaving, arriving) < 0.85 * length(leaving) * length(arriving)
            ):
                break
            cut = (cut + chosen[0].last) % len(own)
        kept = 0
        for stretch in chosen[:found]:
            # Lowe 4.3 tries stretches at every scale that overlap by half: about two per point.
            stretch.best = significance(-stretch.evidence, 2.0 * size)
            if stretch.best >= min_significance:
                chosen[kept] = stretch
                kept += 1
        for index in range(kept):
            row = segments[count]
            row.ax, row.ay, row.significance = chain.ax, chain.ay, chosen[index].best
            free = (
                chosen[index - 1].last if index else 0,
                chosen[index + 1].first if index + 1 < kept else size - 1,
            )
            _describe(chosen[index], path, free, contrasts, row)
            count += row.length >= min_length
    return segments[:count].copy()


@kernel
def _farthest(points: Array) -> int:
    """The point farthest from the first, which is a corner if the chain has any."""
    best, farthest = 0, 0.0
    for index in range(len(points)):
        offset = position(points[index]) - position(points[0])
        if dot(offset, offset) > farthest:
            best, farthest = index, dot(offset, offset)
    return best


@kernel
def _lay_out(points: Array, cut: int, path: Array, contrasts: Array) -> None:
    for step in range(len(path)):
        point = points[cut + step - len(points) * (cut + step >= len(points))]
        path[step], contrasts[step] = position(point), math.sqrt(squared_contrast(point))


@kernel
def _grow_tree(path: Array, arcs: bool, tree: Array) -> None:
    """Split recursively; then note in each stretch the best evidence in it or below it."""
    tree[0].first, tree[0].last = 0, len(path) - 1
    count, index = 1, 0
    while index < count:
        stretch = tree[index]
        _fit(path, arcs, stretch)
        stretch.children = 0
        if stretch.split:
            stretch.children, before, after = count, tree[count], tree[count + 1]
            before.first, before.last, after.first, after.last = (
                stretch.first,
                stretch.split,
                stretch.split,
                stretch.last,
            )
            count += 2
        index += 1
    for index in range(count - 1, -1, -1):
        stretch = tree[index]
        stretch.best, stretch.total = stretch.evidence, max(stretch.evidence - PART_COST, 0.0)
        if stretch.children:
            before, after = tree[stretch.children], tree[stretch.children + 1]
            # An arc must beat its parts together, or a hexagon would pass for a circle.
            if stretch.radius and before.total + after.total > stretch.total:
                stretch.best = stretch.evidence = 0.0
            stretch.best = max(stretch.best, before.best, after.best)
            stretch.total = max(stretch.total, before.total + after.total)


@kernel
def _choose(path: Array, arcs: bool, tree: Array, pending: Array, chosen: Array) -> int:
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
        while count > 1:
            before, after, joined = chosen[count - 2], chosen[count - 1], chosen[count]
            joined.first, joined.last = before.first, after.last
            _fit(path, arcs, joined)
            if joined.evidence <= max(before.evidence, after.evidence):
                break
            chosen[count - 2] = joined
            count -= 1
    return count


@kernel
def _fit(path: Array, arcs: bool, stretch: Any) -> None:
    """Set a stretch's better description, the evidence for it, and where to split it (0 for nowhere)."""
    stretch.evidence, stretch.radius, stretch.split = 0.0, 0.0, 0
    points = path[stretch.first : stretch.last + 1]
    if len(points) < FEWEST_POINTS:
        return
    chord = points[-1] - points[0]
    span, to_left, to_right, farthest, split = length(chord), 0.0, 0.0, -1.0, 1
    for index in range(1, len(points) - 1):
        offset = points[index] - points[0]
        # Where the ends nearly meet, the chord has no direction to speak of.
        aside = cross(chord, offset) / span if span > SPACING else length(offset)
        to_left, to_right = max(to_left, aside), max(to_right, -aside)
        if abs(aside) > farthest:
            farthest, split = abs(aside), index
    # The best parallel to the chord runs midway between the extremes.
    deviation = (to_left + to_right) / 2
    stretch.evidence = -log_chance_of_fit(span, max(deviation, PRECISION), SPACING, 2)
    if deviation > PRECISION:
        stretch.split = stretch.first + split
        if arcs and len(points) >= 2 * FEWEST_POINTS:
            _try_arc(points, stretch)


@kernel
def _scatter(points: Array) -> tuple[complex, float, complex, complex]:
    """The mean, and about it the sums of |z|^2, z^2 and z|z|^2."""
    mean, power, squares, cubes = 0j, 0.0, 0j, 0j
    for point in points:
        mean += point - points[0]
    mean = points[0] + mean * (1 / len(points))
    for point in points:
        offset = point - mean
        power, squares, cubes = (
            power + dot(offset, offset),
            squares + offset * offset,
            cubes + offset * dot(offset, offset),
        )
    return mean, power, squares, cubes


@kernel
def _try_arc(points: Array, stretch: Any) -> None:
    """Take the algebraic least-squares circle (Kasa's) if it is more significant than the line."""
    mean, power, squares, cubes = _scatter(points)
    determinant = power * power - dot(squares, squares)
    if determinant <= 1e-12 * power * power:
        return
    to_centre = (power * cubes - squares * cubes.conjugate()) * (1 / determinant)
    centre, radius = mean + to_centre, math.sqrt(dot(to_centre, to_centre) + power / len(points))
    inside = outside = turning = 0.0
    for index in range(len(points)):
        error = length(points[index] - centre) - radius
        inside, outside = max(inside, -error), max(outside, error)
        turning += cross(points[max(index - 1, 0)] - centre, points[index] - centre)
    sweep = cmath.phase((points[-1] - centre) * (points[0] - centre).conjugate())
    sweep += 2 * math.pi * round((turning / radius**2 - sweep) / (2 * math.pi))
    evidence = -log_chance_of_fit(abs(sweep) * radius, max((inside + outside) / 2, PRECISION), SPACING, 3)
    if evidence > stretch.evidence:
        stretch.evidence, stretch.centre, stretch.radius, stretch.sweep = evidence, centre, radius, sweep


@kernel
def _describe(stretch: Any, path: Array, free: tuple[int, int], contrasts: Array, row: Any) -> None:
    """A line also takes the points that lie on it, within `free`, where a corner rounds off."""
    points = path[stretch.first : stretch.last + 1]
    start, end = points[0], points[-1]
    if stretch.radius:
        centre, radius = stretch.centre, stretch.radius
        start = centre + (start - centre) * (radius / length(start - centre))
        end = centre + (end - centre) * (radius / length(end - centre))
        row.cx, row.cy = centre.real, centre.imag
        row.length, row.curvature = abs(stretch.sweep) * radius, -math.copysign(1 / radius, stretch.sweep)
    else:
        # The end points often round a corner, so they are left out of the fit.
        mean, _, squares, _ = _scatter(points[1:-1])
        direction = cmath.sqrt(squares * (1 / length(squares))) if squares else 1 + 0j
        first, last = stretch.first, stretch.last
        while first > free[0] and abs(cross(direction, path[first - 1] - mean)) < 2 * PRECISION:
            first -= 1
        while last < free[1] and abs(cross(direction, path[last + 1] - mean)) < 2 * PRECISION:
            last += 1
        start, end = path[first], path[last]
        start, end = (
            mean + direction * dot(start - mean, direction),
            mean + direction * dot(end - mean, direction),
        )
        row.length, row.curvature, row.cx, row.cy = length(end - start), 0.0, np.nan, np.nan
    row.x0, row.y0, row.x1, row.y1 = start.real, start.imag, end.real, end.imag
    left, right = min(row.x0, row.x1), max(row.x0, row.x1)
    top, bottom = min(row.y0, row.y1), max(row.y0, row.y1)
    contrast = 0.0
    for index in range(len(points)):
        x, y = points[index].real, points[index].imag
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
        contrast += contrasts[stretch.first + index]
    row.contrast = contrast / len(points)
    row.left, row.top, row.right, row.bottom = (
        math.floor(left),
        math.floor(top),
        math.ceil(right) + 1,
        math.ceil(bottom) + 1,
    )
