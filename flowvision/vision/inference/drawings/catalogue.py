"""The labels that a junction can have, derived by looking at every kind of vertex (Deguchi 4.1.3, 4.4).

Three planes through a vertex cut space into eight octants. Bodies fill some of them, and the eye is in
another. Nothing else matters to what is seen there, so trying every filling gives the whole catalogue.
"""

from __future__ import annotations

import cmath
import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.inference.drawings.drawing import NARROW, STRAIGHT, WIDE, Sectors, kind_of

# Labels of a directed line. The side is that of the occluding body, or of the shade.
CONVEX, CONCAVE, BODY_RIGHT, BODY_LEFT, SHADE_RIGHT, SHADE_LEFT, CRACK = range(7)
REVERSED = (CONVEX, CONCAVE, BODY_LEFT, BODY_RIGHT, SHADE_LEFT, SHADE_RIGHT, CRACK)
NAMES = ("convex", "concave", "occluding", "occluding", "shadow", "shadow", "crack")
SYMBOLS = "+-><)(c"
Labels = tuple[int, ...]
Entry = tuple[Sectors, Labels]

# The eye looks from (1, 1, 1). Here are the images of the three axes, with angles counter-clockwise.
AXES = np.exp(2j * np.pi * np.arange(3) / 3)
# Up to the symmetries of that view, these give every order of shadows and edges around a vertex.
LIGHTS = [
    np.multiply(signs, sizes)
    for signs in itertools.product((1, -1), repeat=3)
    for sizes in ((3, 4, 13), (3, 10, 13))
]
MOST_BODIES = 3


def labels_in_use(shadows: bool, cracks: bool) -> list[int]:
    return [CONVEX, CONCAVE, BODY_RIGHT, BODY_LEFT, *[SHADE_RIGHT, SHADE_LEFT] * shadows, *[CRACK] * cracks]


def junction_catalogue(shadows: bool = False, cracks: bool = False) -> dict[str, list[str]]:
    """The labellings of each kind of junction; by default the 18 of Huffman and Clowes.

    Each has a symbol per line, counter-clockwise from the widest gap. Looking out from the junction, `+` is
    convex and `-` concave; `>` occludes with its body on the right and `<` on the left; `)` has a shadow on
    its right and `(` on its left; `c` is a crack.
    """
    listed: dict[str, set[str]] = {}
    for sectors, entries in catalogue(shadows, cracks).items():
        if sectors[-1] == max(sectors):
            listed.setdefault(kind_of(sectors), set()).update(
                "".join(SYMBOLS[each] for each in labels) for labels in entries
            )
    return {kind: sorted(listed[kind]) for kind in sorted(listed)}


@functools.cache
def catalogue(shadows: bool, cracks: bool) -> dict[Sectors, list[Labels]]:
    """The labels of the lines that leave a junction, counter-clockwise, by the angles that follow each."""
    views = [_view(light) for light in (LIGHTS if shadows else [None])]
    entries = {_look(view, bodies) for bodies in _fillings(MOST_BODIES if cracks else 1) for view in views}
    entries = {entry for entry in entries if entry[0] not in ((), (STRAIGHT, STRAIGHT))}
    entries |= set(_away_from_vertices(shadows, cracks))
    entries |= {_mirrored(entry) for entry in entries}
    table: dict[Sectors, set[Labels]] = {}
    for sectors, labels in entries:
        for first in range(len(labels)):
            table.setdefault(sectors[first:] + sectors[:first], set()).add(labels[first:] + labels[:first])
    return {sectors: sorted(labels) for sectors, labels in table.items()}


def _mirrored(entry: Entry) -> Entry:
    sectors, labels = entry
    return (*sectors[-2::-1], sectors[-1]), tuple(REVERSED[label] for label in labels[::-1])


def _away_from_vertices(shadows: bool, cracks: bool) -> Iterator[Entry]:
    """Where an edge hides another line, and where a shadow turns a corner or falls across an edge."""
    tee = (NARROW, NARROW, STRAIGHT)
    for stem in labels_in_use(shadows, cracks):
        yield tee, (BODY_RIGHT, stem, BODY_LEFT)
    for shade in [SHADE_RIGHT, SHADE_LEFT] * shadows:
        yield (NARROW, WIDE), (shade, REVERSED[shade])
        for edge in (CONVEX, CONCAVE, BODY_LEFT):  # The far side is hidden, or turned from the light.
            yield tee, (edge, shade, REVERSED[edge])
        for edge in (CONVEX, CONCAVE, *[CRACK] * cracks):
            yield (NARROW,) * 4, (edge, shade, edge, REVERSED[shade])


def _octant(point: Array) -> int:
    """As one bit of a mask. The eye's is the lowest."""
    return 1 << int((point < 0) @ [1, 2, 4])


def _fillings(most: int) -> Iterator[tuple[int, ...]]:
    """Sets of bodies that do not overlap, each a mask of octants. A body may show just an edge or a face."""
    halves = [
        [sum(1 << each for each in range(8) if each >> axis & 1 == side) for side in (0, 1)]
        for axis in range(3)
    ]
    shapes = set()
    for first, second, third in itertools.permutations(halves):
        for a, b, c in itertools.product(first, second, third):
            shapes |= {a, a & b, a | b, a & b & c, a & (b | c), a | (b & c), a | b | c}
    visible = sorted(shape for shape in shapes if not shape & 1)
    for count in range(1, most + 1):
        for bodies in itertools.combinations(visible, count):
            if sum(bodies) == functools.reduce(int.__or__, bodies):
                yield bodies


class _Surface(NamedTuple):
    """Where a line of sight passes through a plane into `octant`. Any of `shaders` would shade it."""

    octant: int
    axis: int
    point: tuple[float, ...]
    shaders: int


View = list[tuple[float, list[_Surface], list[_Surface]]]


def _view(light: Array | None) -> View:
    """The angles at which a line may leave the vertex, with what is seen just to the right and left."""
    spokes = [*AXES, *([] if light is None else [(light * (1 - axis)) @ AXES for axis in np.eye(3)])]
    angles = sorted(cmath.phase(sign * spoke) for spoke in spokes for sign in (1, -1))
    return [(angle, _surfaces(angle - 1e-4, light), _surfaces(angle + 1e-4, light)) for angle in angles]


def _surfaces(angle: float, light: Array | None) -> list[_Surface]:
    """Nearest first."""
    place, surfaces = (AXES * cmath.rect(1, -angle)).real, []
    for axis in np.argsort(place).tolist():
        point, shaders = place - place[axis], 0
        if light is not None:
            distances = [0.0, *(each for each in -point / light if each > 0)]
            shaders = sum({_octant(point + (distance + 1e-7) * light) for distance in distances})
        surfaces.append(_Surface(_octant(point - 1e-7), axis, tuple(point.tolist()), shaders))
    return surfaces


def _look(view: View, bodies: tuple[int, ...]) -> Entry:
    filled, angles, labels = sum(bodies), [], []
    for angle, *sides in view:
        right, left = (next((each for each in side if each.octant & filled), None) for side in sides)
        if (label := _label(right, left, bodies)) is not None:
            angles.append(angle)
            labels.append(label)
    gaps = [
        (after - before) % math.tau - math.pi for before, after in itertools.pairwise(angles + angles[:1])
    ]
    return tuple(STRAIGHT if abs(gap) < 1e-9 else WIDE if gap > 0 else NARROW for gap in gaps), tuple(labels)


def _label(right: _Surface | None, left: _Surface | None, bodies: tuple[int, ...]) -> int | None:
    if right is None or left is None:
        return BODY_RIGHT if right else BODY_LEFT if left else None
    if abs(nearer := sum(right.point) - sum(left.point)) > 0.01:
        return BODY_RIGHT if nearer > 0 else BODY_LEFT
    if right.axis != left.axis:
        return CONVEX if left.point[right.axis] < 0 else CONCAVE
    if not any(body & right.octant and body & left.octant for body in bodies):
        return CRACK
    is_right_dark, is_left_dark = (bool(side.shaders & sum(bodies)) for side in (right, left))
    return None if is_right_dark == is_left_dark else SHADE_RIGHT if is_right_dark else SHADE_LEFT
