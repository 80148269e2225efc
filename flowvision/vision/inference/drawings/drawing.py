"""A line drawing as a plane graph: junctions, lines, and the faces between them.

A point is the complex number x + iy. Left, right and counter-clockwise are as seen on screen. Each line
has two directed halves: `2 * line` runs from its first junction to its second, `2 * line + 1` back.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array, Value
from flowvision.vision.inference.planes.joining import crossings
from flowvision.vision.maths.gradient_space import numbers
from flowvision.vision.maths.places import as_complex, as_pairs
from flowvision.vision.maths.spatial import connect

BACKGROUND = 0
# The angle from one line of a junction to the next, against a half turn.
NARROW, STRAIGHT, WIDE = range(3)
Sectors = tuple[int, ...]


def kind_of(sectors: Sectors) -> str:
    """The usual name of a junction's shape."""
    shapes = {1: ("end",) * 3, 2: ("L",) * 3, 3: ("fork", "T", "arrow"), 4: ("X", "K", "peak")}
    return shapes.get(len(sectors), ("multi", "multi", "peak"))[max(sectors)]


def components(count: int, links: Iterable[Sequence[int]]) -> Array:
    """For each of `count` things, the number of its connected set. Sets are numbered by first member."""
    return connect(count, np.array(list(links), int).reshape(-1, 2))[1]


def signed_area(polygon: Array) -> float:
    """Positive if it runs counter-clockwise."""
    return float((polygon * np.roll(polygon, -1).conjugate()).imag.sum() / 2)


def encloses(edges: Array, points: Array) -> Array:
    """Whether each point lies inside the closed outlines that the edges (n, 2) make."""
    start, end = edges[:, :1] - points, edges[:, 1:] - points
    passes = (start.imag > 0) != (end.imag > 0)
    return np.array((passes & (((start.conjugate() * end).imag > 0) == (end.imag > 0))).sum(axis=0) % 2 == 1)


def proper_crossings(ends: Array) -> list[tuple[int, int, complex]]:
    """The pairs of segments that cross away from their ends, and where."""
    are_overlapping = np.triu(np.ones((len(ends), len(ends)), bool), 1)
    for first, last in (ends.real.T, ends.imag.T):
        low, high = np.minimum(first, last), np.maximum(first, last)
        are_overlapping &= (low[:, None] <= high) & (high[:, None] >= low)
    pairs, lengths = np.argwhere(are_overlapping), abs(ends[:, 1] - ends[:, 0])
    places, sines, *along = crossings(*ends[pairs.T])
    is_within = ((np.array(along) > 1e-6) & (along < lengths[pairs.T] - 1e-6)).all(axis=0)
    return [(*pairs[each].tolist(), places[each]) for each in np.flatnonzero(is_within & (abs(sines) > 1e-9))]


@dataclass(frozen=True, eq=False)
class Drawing(Value):
    """Junctions at `points`, and `lines` (n, 2) between them that do not cross.

    Users see a row per `junction`: its `figure`, `x, y`, `kind` and number of `lines`. A figure is a
    connected part of the drawing, with all that it encloses. Every number that users see counts from 1,
    except that face 0 is the background.

    `precision` is how far, in pixels, a junction may be from its true place. `is_cut` marks ends at the image
    border. `brighter` is 1 for a line whose left is the brighter, -1 for its right, and 0 if unknown.
    `is_whole` is false if a cap left out some of the image's segments.
    """

    points: Array
    lines: Array
    precision: float
    is_cut: Array
    brighter: Array
    is_whole: bool = True

    @classmethod
    def of(cls, points: ArrayLike, lines: ArrayLike, precision: float = 0.5) -> Drawing:
        """A drawing from points (n, 2), and pairs of indices into them. Lines meet only at their ends."""
        places = as_complex(numbers(points, (-2, 2), "the points"))
        pairs = numbers(lines, (-1, 2), "the lines")
        if set(pairs.ravel()) != set(range(len(places))):
            raise InputError(f"the lines must use each of the points 0 to {len(places) - 1}, and no other")
        pairs = pairs.astype(int)
        if len(set(places)) < len(places) or len({(a, b) for a, b in np.sort(pairs) if a != b}) < len(pairs):
            raise InputError("a point or a line is given twice, or a line has no length")
        if not 0 < precision < math.inf:
            raise InputError("the precision must be positive")
        for one, other, _ in proper_crossings(places[pairs]):
            raise InputError(f"the lines at {one} and {other} cross; cut them at a point there")
        offsets = (places - places[pairs[:, :1]]) / np.diff(places[pairs])
        is_touched = (abs(offsets.imag) < 1e-9) & (abs(offsets.real - 0.5) < 0.5 - 1e-9)
        for line, point in np.argwhere(is_touched):
            raise InputError(f"point {point} lies on the line at {line}; cut that line in two there")
        return cls(places, pairs, float(precision), np.zeros(len(places), bool), np.zeros(len(pairs), int))

    @functools.cached_property
    def origins(self) -> Array:
        """The junction at which each half starts."""
        return self.lines.ravel()

    @functools.cached_property
    def ends(self) -> Array:
        """Where each half starts and ends."""
        return self.points.take(np.hstack([self.lines, self.lines[:, ::-1]]).reshape(-1, 2))

    @functools.cached_property
    def chords(self) -> Array:
        return np.array(self.ends[:, 1] - self.ends[:, 0])

    @functools.cached_property
    def leaving(self) -> list[list[int]]:
        """The halves that leave each junction, counter-clockwise."""
        leaving: list[list[int]] = [[] for _ in self.points]
        for half in np.argsort(-np.angle(self.chords), kind="stable").tolist():
            leaving[self.origins[half]].append(half)
        return leaving

    @functools.cached_property
    def sectors(self) -> list[Sectors]:
        """For each junction, the angle after each of its halves."""
        return [tuple(map(self.sector, halves, halves[1:] + halves[:1])) for halves in self.leaving]

    def sector(self, half: int, following: int, doubt: float = 0.5) -> int:
        """The angle, counter-clockwise, between two halves that leave one junction.

        It is straight if the junction is within `doubt` precisions of the line between their far ends.
        """
        one, other = self.chords.item(half), self.chords.item(following)
        turn = one * other.conjugate()
        if turn.real < 0 and abs(turn.imag) <= doubt * self.precision * abs(one - other):
            return STRAIGHT
        return NARROW if turn.imag > 0 else WIDE

    @functools.cached_property
    def kinds(self) -> list[str]:
        return [
            "border" if cut else kind_of(each) for cut, each in zip(self.is_cut, self.sectors, strict=True)
        ]

    @functools.cached_property
    def following(self) -> Array:
        """The next half along the face on a half's left."""
        following = np.empty(len(self.origins), int)
        for halves in self.leaving:
            following[np.array(halves) ^ 1] = np.roll(halves, 1)
        return following

    @functools.cached_property
    def _loops(self) -> list[list[int]]:
        loops, is_walked = [], np.zeros(len(self.origins), bool)
        for half in range(len(is_walked)):
            loop = []
            while not is_walked[half]:
                is_walked[half] = True
                loop.append(half)
                half = int(self.following[half])
            loops += [loop] * bool(loop)
        return loops

    @functools.cached_property
    def outlines(self) -> list[list[int]]:
        """The halves around each face, counter-clockwise. The background has none."""
        return [[], *(loop for loop in self._loops if signed_area(self.ends[loop, 0]) > 1e-6)]

    @functools.cached_property
    def faces(self) -> Array:
        """The face on the left of each half."""
        faces, parts = np.full(len(self.origins), -1), components(len(self.points), self.lines.tolist())
        for face, outline in enumerate(self.outlines):
            faces[outline] = face
        # What remains are the outsides of connected parts. Each lies in the smallest face around it.
        outside = np.flatnonzero(faces < 0)
        faces[outside] = BACKGROUND
        for face in sorted(range(1, len(self.outlines)), key=lambda face: -self.area(face)):
            outline = self.outlines[face]
            is_apart = parts[self.origins[outside]] != parts[self.origins[outline[0]]]
            faces[outside[is_apart & encloses(self.ends[outline], self.ends[outside, 0])]] = face
        return faces

    def area(self, face: int) -> float:
        return signed_area(self.ends[self.outlines[face], 0])

    def inside(self, face: int) -> complex:
        """A point well inside a face, whatever its shape."""
        edges = self.ends[self.faces == face]
        chords = edges[:, 1] - edges[:, 0]
        steps = np.sqrt(self.area(face)) * np.array([[0.5], [0.3], [0.15], [0.05], [0.001]])
        tries = np.append(edges.mean(), edges.mean(axis=1) - 1j * np.sign(chords) * steps)
        along = np.clip(((tries[:, None] - edges[:, 0]) / chords).real, 0, 1)
        room = abs(edges[:, 0] + along * chords - tries[:, None]).min(axis=1)
        return complex(tries[(room * encloses(edges, tries)).argmax()])

    @functools.cached_property
    def figures(self) -> Array:
        """The figure of each junction, from 0."""
        links = [
            (self.origins[half], self.origins[self.outlines[face][0]])
            for half, face in enumerate(self.faces.tolist())
            if face != BACKGROUND
        ]
        return components(len(self.points), self.lines.tolist() + links)

    def columns(self) -> dict[str, Array]:
        return {
            "junction": np.arange(1, len(self.points) + 1),
            "figure": self.figures + 1,
            **dict(zip("xy", as_pairs(self.points).T, strict=True)),
            "kind": np.array(self.kinds, "U6"),
            "lines": np.bincount(self.origins, minlength=len(self.points)),
        }
