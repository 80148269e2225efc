"""Closed outlines, and the skewed symmetries of those that are polygons."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.stretches import PRECISION, SPACING, best_line
from flowvision.vision.grouping.elements import virtual_lines
from flowvision.vision.grouping.faces import sides_of, successors, trace_faces
from flowvision.vision.grouping.found import CLOSURE, SKEWED_SYMMETRY, Found, add_group, filled, room_for
from flowvision.vision.grouping.junctions import NONE, chance_at_vertex, is_ring
from flowvision.vision.grouping.pairs import OVERLAP, WIDEST_SINE
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.significance import log_chance_of_fit, log_chance_of_product, significance
from flowvision.vision.maths.solver import cross, dot, length

MOST_CORNERS = 48
ASYMMETRY = 0.02  # Of a polygon's width, beside two pixels: how far a corner may lie from its mirror image.


def bridged(ends: Array, links: Array) -> Array:
    """`ends`, with each pair in `links` made one vertex if both are still free. Earlier pairs go first."""
    ends = ends.copy()
    _bridge(ends, links)
    return ends


@borrowing
def _bridge(ends: Array, links: Array) -> None:
    for link in range(len(links)):
        one, other = ends[links[link, 0]], ends[links[link, 1]]
        if one.next == links[link, 0] and other.next == links[link, 1] and one.bar == other.bar == NONE:
            one.next, other.next, other.vertex, one.count = other.next, one.next, one.vertex, 2
            # Ends in line are as rare as ends that are near: the gap is a strip, not a disc.
            one.gap, one.place = math.sqrt(length(one.place - other.place)), (one.place + other.place) * 0.5


def find_closures(elements: Array, ends: Array, least: float) -> tuple[Found, Found]:
    """Closures list their members in order. A symmetry's are its axis, and the longest chord across that."""
    sides = sides_of(elements, ends)
    boundary, offsets, _ = trace_faces(sides, successors(sides, np.ones(len(sides), bool)))
    room = room_for(len(offsets) + len(elements), len(boundary) + len(elements), elements)
    mirrors, axes = room_for(len(boundary), 0, elements), np.empty((2 * len(boundary), 2), complex)
    count, symmetries = _judge_faces(
        elements, ends, sides, boundary, offsets, least, room, mirrors.rows, axes
    )
    starts, finishes = axes[: 2 * symmetries].T
    return filled(room, count), Found(
        mirrors.rows[:symmetries], np.arange(len(starts)), virtual_lines(starts, finishes)
    )


@kernel
def _judge_faces(
    elements: Array,
    ends: Array,
    sides: Array,
    boundary: Array,
    offsets: Array,
    least: float,
    room: Found,
    mirrors: Array,
    axes: Array,
) -> tuple[int, int]:
    rows, members, count, symmetries = room.rows, room.members, 0, 0
    corners, middles = np.empty(len(boundary), np.complex128), np.empty(MOST_CORNERS, np.complex128)
    for face in range(len(offsets) - 1):
        own, shortest = boundary[offsets[face] : offsets[face + 1]], 0
        for side in own:
            shortest = max(shortest, sides[side].element)
        product, size, corner_count, centre, is_polygon = 1.0, 0, 0, 0j, True
        for slot in range(len(own)):
            side, before = sides[own[slot]], sides[own[slot - 1]]
            centre += side.middle * (1 / len(own))
            if side.element == before.element:
                continue
            head, element = ends[side.vertex], elements[side.element]
            on_bar = (max(head.miss, PRECISION) + OVERLAP) * elements[shortest].length_density
            chance = on_bar if head.count == 1 else chance_at_vertex(head, elements[shortest].end_density)
            product, is_polygon = (
                max(product * min(chance, 1.0), 1e-300),
                is_polygon and not element.curvature,
            )
            members[rows[count].start + size], size = side.element, size + 1
            if abs(cross(element.outward[1], elements[before.element].outward[1])) > WIDEST_SINE / 1.5:
                corners[corner_count], corner_count = side.place, corner_count + 1
        strength = significance(log_chance_of_product(product, size), size)
        if size > 1 and strength >= least:
            count = add_group(rows, count, CLOSURE, size, centre, strength)
            if is_polygon and 4 <= corner_count <= MOST_CORNERS:
                symmetries = _add_symmetries(
                    corners[:corner_count], middles, least, mirrors, axes, symmetries
                )
    for index in range(len(elements)):
        ring = elements[index]
        if is_ring(ring):
            strength = significance(
                log_chance_of_fit(ring.length, 2 * PRECISION, SPACING, 3), 2 * ring.length
            )
            if strength >= least:
                members[rows[count].start] = index
                count = add_group(rows, count, CLOSURE, 1, ring.centre, strength)
    return count, symmetries


@borrowing
def _add_symmetries(
    corners: Array, middles: Array, least: float, rows: Array, axes: Array, count: int
) -> int:
    """Under a skewed symmetry the chords between paired corners are parallel, and their middles in line."""
    size = len(corners)
    for total in range(size):
        pairs, longest, width = 0, 0, 0.0
        for corner in range(size):
            partner = (total - corner) % size
            if corner <= partner:
                middles[pairs], pairs = (corners[corner] + corners[partner]) * 0.5, pairs + 1
                if length(corners[partner] - corners[corner]) > width:
                    longest, width = corner, length(corners[partner] - corners[corner])
        across = (corners[(total - longest) % size] - corners[longest]) * (1 / max(width, 1e-9))
        mean, way = best_line(middles[:pairs])
        breadth = width * abs(cross(way, across))
        if breadth < 4 * PRECISION:
            continue
        product, worst, low, high, asides = 1.0, 0.0, 0.0, 0.0, 0.0
        for corner in range(size):
            partner = (total - corner) % size
            if corner < partner and corner != longest:
                chord = corners[partner] - corners[corner]
                worst = max(worst, abs(cross(across, chord)))
                # The sides of an outline are likelier to be parallel than random lines, so a right angle is
                # taken to be half as wide.
                product *= min(max(abs(cross(across, chord)), PRECISION) / length(chord) / (math.pi / 4), 1.0)
        for middle in middles[:pairs]:
            asides = max(asides, abs(cross(way, middle - mean)))
            low, high = min(low, dot(way, middle - mean)), max(high, dot(way, middle - mean))
        product *= min(6 * max(asides, PRECISION / 2) / breadth, 1.0) ** (pairs - 2)
        strength = significance(log_chance_of_product(product, size - 3), 1.0)
        if strength >= least and max(worst, 2 * asides) <= 2 + ASYMMETRY * width:
            axes[2 * count, 0], axes[2 * count, 1] = mean + low * way, mean + high * way
            axes[2 * count + 1, 0], axes[2 * count + 1, 1] = (
                corners[longest],
                corners[longest] + width * across,
            )
            count = add_group(rows, count, SKEWED_SYMMETRY, 2, mean, strength)
    return count
