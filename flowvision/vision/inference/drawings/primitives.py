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

# Each primitive is a prism. Here is its cap, in terms of the two sides that leave a corner.
CAPS = {
    "box": np.array([(0, 0), (1, 0), (1, 1), (0, 1)]),
    "wedge": np.array([(0, 0), (1, 0), (0, 1)]),
    "hexagonal prism": np.array([(0, 0), (1, 0), (2, 1), (2, 2), (1, 2), (0, 1)]),
}
SAMPLES = (np.arange(8) + 0.5) / 8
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
        matches = [
            match
            for each in itertools.islice(scene.proposals(), MOST_PROPOSALS)
            if (match := scene.check(*each)) and match.support >= min_support
        ]
        is_open = np.ones(scene.samples.shape, bool)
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


def _sampled(lines: Array) -> Array:
    return np.array(lines[:, :1] + np.diff(lines) * SAMPLES)


class _Figure:
    def __init__(self, drawing: Drawing, figure: int) -> None:
        self.drawing, self.junctions = drawing, np.flatnonzero(drawing.figures == figure)
        is_own = drawing.figures[drawing.origins] == figure
        self.lines, self.outline = (
            drawing.ends[is_own][::2],
            drawing.ends[is_own & (drawing.faces == BACKGROUND)],
        )
        self.samples, self.reach = _sampled(self.lines), 2 * drawing.precision

    def _run(self, half: int) -> list[complex]:
        """The junctions along a half and its straight continuation."""
        drawing, onward = self.drawing, [half]
        stops: list[complex] = []
        while onward and len(stops) < LONGEST_RUN:
            back = onward[0] ^ 1
            stops.append(drawing.ends[back, 0])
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
            origin = drawing.points[junction]
            for halves in itertools.combinations(drawing.leaving[junction], 3):
                if any(drawing.sector(*pair) == STRAIGHT for pair in itertools.combinations(halves, 2)):
                    continue
                for stops, (kind, cap) in itertools.product(
                    itertools.product(*map(self._run, halves)), CAPS.items()
                ):
                    for turn in range(1 if kind == "box" else 3):
                        arms = np.roll(stops, turn) - origin
                        corners = origin + cap @ arms[:2] + np.array([[0], [arms[2]]])
                        apart = abs(corners[..., None] - drawing.points[self.junctions])
                        is_seen = apart.min(axis=2) <= self.reach + PERSPECTIVE * abs(corners - origin)
                        # The cue brings four corners, so at least one more must be as predicted.
                        if is_seen.sum() > max(len(cap), 4):
                            snapped = np.where(
                                is_seen, drawing.points[self.junctions[apart.argmin(axis=2)]], corners
                            )
                            yield from ((kind, snapped), (kind, snapped[::-1]))

    def check(self, kind: str, corners: Array) -> _Match | None:
        near, far = corners
        sides = np.roll(near, -1) - near
        turns = (sides.conjugate() * np.roll(sides, -1)).imag
        if turns.min() * turns.max() <= 0 or (near == far).any() or len(set(far)) < len(far):
            return None
        # A side seen edge on would be an accident, but three edges of a box can pass for such a wedge.
        if abs(np.sign(sides / (far - near)).imag).min() < ALIGNED / 2:
            return None
        # A side shows if the prism runs outwards from it.
        shows = (sides.conjugate() * (far - near)).imag * turns < 0
        rims = [np.stack([cap, np.roll(cap, -1)], axis=1) for cap in corners]
        edges = np.vstack([rims[0], rims[1][shows], corners.T[shows | np.roll(shows, 1)]])
        samples = _sampled(edges)
        is_drawn = self._along(samples, edges, self.lines)
        # Each side of the cap must be drawn at one end or on its opposite, or half a box would be a wedge.
        numbers = np.arange(len(near)) % (len(near) if len(near) % 2 else len(near) // 2)
        side_numbers = np.append(numbers, numbers[shows])
        is_borne_out = set(side_numbers[is_drawn[: len(side_numbers)].mean(axis=1) > 0.4]) == set(numbers)
        if not is_borne_out or not encloses(self.outline, samples[~is_drawn]).all():
            return None
        lengths = abs(np.diff(edges))[:, 0]
        explains = self._along(self.samples, self.lines, edges) * abs(np.diff(self.lines)) / len(SAMPLES)
        return _Match(
            kind, corners, edges, float(np.average(is_drawn.mean(axis=1), weights=lengths)), explains
        )

    def _along(self, samples: Array, own: Array, others: Array) -> Array:
        """Which samples of the lines `own` lie on one of the `others` that runs the same way."""
        chords = others[:, 1] - others[:, 0]
        seen = (samples[..., None] - others[:, 0]) / chords
        is_near = (
            abs((seen - seen.real.clip(0, 1)) * chords) < self.reach + 0.02 * abs(np.diff(own))[..., None]
        )
        return np.array((is_near & (abs(np.sign(np.diff(own) / chords).imag) < ALIGNED)[:, None]).any(axis=2))
