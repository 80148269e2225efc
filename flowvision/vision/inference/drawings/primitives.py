"""Describing figures as boxes, wedges and hexagonal prisms (Roberts; Deguchi 4.3)."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value
from flowvision.vision.inference.drawings.drawing import BACKGROUND, STRAIGHT, Drawing, encloses
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.polygons import squared_distance
from flowvision.vision.maths.solver import cross, dot, length

# Each primitive is a prism. Here is its cap, in terms of the two sides that leave a corner.
CAPS = {
    "box": np.array([(0, 0), (1, 0), (1, 1), (0, 1)]),
    "wedge": np.array([(0, 0), (1, 0), (0, 1)]),
    "hexagonal prism": np.array([(0, 0), (1, 0), (2, 1), (2, 2), (1, 2), (0, 1)]),
}
SAMPLES = 8  # Along each line.
PERSPECTIVE = 0.12  # The share of its distance from the cue by which a corner may miss its prediction.
ALIGNED = 0.15  # The sine of the angle within which two lines run the same way.
LONGEST_RUN = 4  # Junctions along a straight line, any of which may end a primitive's edge.
MOST_PROPOSALS = 600  # For one figure. Those from its longest lines come first.
LEAST_NEW = 0.25  # The share of a primitive's edges that no earlier one may have explained.


@dataclass(frozen=True, eq=False)
class Primitives(Value):
    """A row per `primitive`: its `figure`, `kind` and `support`, and a corner `x, y` of its near cap.

    The three edges from that corner end at `x1, y1` and `x2, y2` on the cap, and at `x3, y3` behind it.
    `edges` holds the visible edges (n, 2) of each.
    """

    rows: Array
    edges: list[Array]

    def columns(self) -> dict[str, Array]:
        return {"primitive": np.arange(1, len(self.rows) + 1)} | {
            name: self.rows[name] for name in self.rows.dtype.names or ()
        }


class _Match(NamedTuple):
    kind: str
    corners: Array  # The near cap, then the far one.
    edges: Array
    support: float
    explains: Array  # The length that it explains around each sample of the figure's lines.


@node
def find_primitives(
    drawing: Drawing,
    *,
    min_support: Annotated[
        float, param("The share of its visible edges that must be drawn", gt=0, le=1)
    ] = 0.65,
) -> Primitives:
    """Cover each figure with stretched and sheared boxes, wedges and hexagonal prisms (Roberts).

    Three lines from a junction fix a primitive, which predicts its other corners and edges. It may not cover
    the background. The one that explains most is taken first, and then those that explain what is left.
    """
    rows, edges = [], []
    for figure in np.unique(drawing.figures):
        scene = _Figure(drawing, figure)
        proposals = itertools.islice(scene.proposals(), MOST_PROPOSALS)
        matches = [match for each in proposals if (match := scene.check(*each, min_support))]
        is_open = np.ones((len(scene.lines), SAMPLES), bool)
        while matches:
            best = max(matches, key=lambda match: match.explains[is_open].sum() * match.support)
            cue = best.corners[[0, 0, 0, 1], [0, 1, -1, 0]]
            rows.append((figure + 1, best.kind, best.support, *cue.view(float)))
            edges.append(best.edges)
            is_open &= best.explains == 0
            matches = [
                each
                for each in matches
                if each.explains[is_open].sum() > LEAST_NEW * abs(np.diff(each.edges)).sum()
            ]
    places = [(f"{axis}{end}", "f8") for end in ("", 1, 2, 3) for axis in "xy"]
    return Primitives(np.array(rows, [("figure", "i8"), ("kind", "U15"), ("support", "f8"), *places]), edges)


class _Figure:
    def __init__(self, drawing: Drawing, figure: int) -> None:
        self.drawing, self.junctions = drawing, np.flatnonzero(drawing.figures == figure)
        is_own = drawing.figures[drawing.origins] == figure
        self.lines, self.points = drawing.ends[is_own][::2].copy(), drawing.points[self.junctions]
        self.outline, self.reach = drawing.ends[is_own & (drawing.faces == BACKGROUND)], 2 * drawing.precision

    def _run(self, half: int) -> list[complex]:
        """The junctions along a half and its straight continuation."""
        drawing, onward = self.drawing, [half]
        stops: list[complex] = []
        while onward and len(stops) < LONGEST_RUN:
            back = onward[0] ^ 1
            stops.append(complex(drawing.ends[back, 0]))
            onward = [
                each
                for each in drawing.leaving[drawing.origins[back]]
                if drawing.sector(back, each) == STRAIGHT
            ]
        return stops

    def proposals(self) -> Iterator[tuple[str, Array]]:
        """Primitives' corners (2, n), from each three lines that leave a junction."""
        drawing = self.drawing
        for junction in sorted(
            self.junctions, key=lambda at: -abs(drawing.chords[drawing.leaving[at]]).min()
        ):
            origin = complex(drawing.points[junction])
            for halves in itertools.combinations(drawing.leaving[junction], 3):
                if any(drawing.sector(*pair) == STRAIGHT for pair in itertools.combinations(halves, 2)):
                    continue
                for stops, (kind, cap) in itertools.product(
                    itertools.product(*map(self._run, halves)), CAPS.items()
                ):
                    for turn in range(1 if kind == "box" else 3):
                        one, other, back = (stops[at - turn] - origin for at in range(3))
                        corners, seen = _predicted(cap, origin, one, other, back, self.points, self.reach)
                        # The cue brings four corners, so at least one more must be as predicted.
                        if seen > max(len(cap), 4):
                            yield from ((kind, corners), (kind, corners[::-1].copy()))

    def check(self, kind: str, corners: Array, min_support: float) -> _Match | None:
        edges, sides = _visible_edges(corners)
        if not len(edges):
            return None
        is_drawn = _along(edges, self.lines, self.reach)
        shares, lengths = is_drawn.sum(axis=1) / SAMPLES, abs(edges[:, 1] - edges[:, 0])
        if (support := float((shares * lengths).sum() / lengths.sum())) < min_support:
            return None
        # Each side of the cap must be drawn at one end or on its opposite, or half a box would be a wedge.
        ways = len(CAPS[kind]) // (1 if kind == "wedge" else 2)
        is_borne_out = len(set(sides[(sides >= 0) & (shares > 0.4)] % ways)) == ways
        samples = edges[:, :1] + np.diff(edges) * (np.arange(SAMPLES) + 0.5) / SAMPLES
        if not is_borne_out or not encloses(self.outline, samples[~is_drawn]).all():
            return None
        explains = _along(self.lines, edges, self.reach) * abs(np.diff(self.lines)) / SAMPLES
        return _Match(kind, corners, edges, support, explains)


@kernel
def _predicted(
    cap: Array, origin: complex, one: complex, other: complex, back: complex, points: Array, reach: float
) -> tuple[Array, int]:
    """The corners (2, n) that three edges imply, each moved to a point if one is near; and how many are."""
    corners, seen = np.empty((2, len(cap)), np.complex128), 0
    for end in range(2):
        for at in range(len(cap)):
            corner, nearest = origin + cap[at, 0] * one + cap[at, 1] * other + end * back, points[0]
            for point in points:
                nearest = (
                    point
                    if dot(point - corner, point - corner) < dot(nearest - corner, nearest - corner)
                    else nearest
                )
            is_seen = length(nearest - corner) <= reach + PERSPECTIVE * length(corner - origin)
            corners[end, at], seen = nearest if is_seen else corner, seen + is_seen
    return corners, seen


@kernel
def _visible_edges(corners: Array) -> tuple[Array, Array]:
    """A prism's edges (n, 2), and the side of the cap that each is, or -1. None if it is no proper prism."""
    near, far, size = corners[0], corners[1], corners.shape[1]
    edges, sides = np.empty((3 * size, 2), np.complex128), np.empty(3 * size, np.int64)
    shows, sense = np.empty(size, np.bool_), cross(near[1] - near[0], near[2] - near[1])
    for at in range(size):
        side, back = near[(at + 1) % size] - near[at], far[at] - near[at]
        # A side seen edge on would be an accident, but three edges of a box can pass for such a wedge.
        is_proper = abs(cross(side, back)) > ALIGNED / 2 * length(side) * length(back)
        for earlier in range(at):
            is_proper &= far[earlier] != far[at]
        if not is_proper or sense * cross(near[at] - near[at - 1], side) <= 0:
            return edges[:0], sides[:0]
        # A side shows if the prism runs outwards from it.
        shows[at] = cross(side, back) * sense < 0
    count = 0
    for first, last in ((0, 0), (1, 1), (0, 1)):
        for at in range(size):
            is_rim = first == last
            if not last or shows[at] or (not is_rim and shows[at - 1]):
                edges[count, 0], edges[count, 1] = corners[first, at], corners[last, (at + is_rim) % size]
                sides[count], count = at if is_rim else -1, count + 1
    return edges[:count], sides[:count]


@kernel
def _along(own: Array, others: Array, reach: float) -> Array:
    """Which samples of the lines `own` lie on one of the `others` that runs the same way."""
    is_along = np.zeros((len(own), SAMPLES), np.bool_)
    for line in range(len(own)):
        start, chord = own[line, 0], own[line, 1] - own[line, 0]
        widest = (reach + 0.02 * length(chord)) ** 2
        for other in range(len(others)):
            way = others[other, 1] - others[other, 0]
            if cross(chord, way) ** 2 < ALIGNED**2 * dot(chord, chord) * dot(way, way):
                for at in range(SAMPLES):
                    sample = start + chord * ((at + 0.5) / SAMPLES)
                    is_along[line, at] |= (
                        squared_distance(sample, others[other, 0], others[other, 1]) < widest
                    )
    return is_along
