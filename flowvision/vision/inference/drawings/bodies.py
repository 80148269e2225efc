"""Grouping faces into bodies by Guzman's links (Deguchi 4.3)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flowvision.engine.node import node
from flowvision.engine.values import Array, Value
from flowvision.vision.inference.drawings.drawing import BACKGROUND, NARROW, STRAIGHT, Drawing, components

Link = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Bodies(Value):
    """A row per `face`: its `figure` and `body`, a point `x, y` inside it, and its `area`."""

    drawing: Drawing
    bodies: Array  # By face, with 0 for the background.

    def columns(self) -> dict[str, Array]:
        drawing, faces = self.drawing, range(1, len(self.bodies))
        places = np.array([drawing.inside(face) for face in faces], complex)
        return {
            "face": np.array(faces, int),
            "figure": drawing.figures[drawing.origins[[drawing.outlines[face][0] for face in faces]]] + 1,
            "body": self.bodies[1:],
            "x": places.real,
            "y": places.imag,
            "area": np.array([drawing.area(face) for face in faces], float),
        }


@node
def find_bodies(drawing: Drawing) -> Bodies:
    """Group faces into bodies, by the links that junctions make between them (Guzman).

    An arrow links the two faces beside its shaft, and two T's those beside a line that passes behind
    something. A fork links its three faces, but more weakly: it takes two such links to merge groups, or one
    if a lone face has no other. This needs no labelling, and is a heuristic that favours convex bodies.
    """
    links = [link for link in (*_junction_links(drawing), *_hidden_links(drawing)) if BACKGROUND not in link]
    joined: list[Link] = []
    while True:
        groups = components(len(drawing.outlines), joined)
        between = [
            (link, frozenset(groups[list(link)])) for link in links if groups[link[0]] != groups[link[1]]
        ]
        counts, sizes = Counter(pair for _, pair in between), np.bincount(groups)
        partners = Counter(group for pair in counts for group in pair)
        merging = [link for link, pair in between if counts[pair] > 1] or [
            link for link, pair in between if any(sizes[group] == partners[group] == 1 for group in pair)
        ]
        if not merging:
            return Bodies(drawing, groups)
        joined += merging


def _shafts(drawing: Drawing, junction: int) -> list[int]:
    """The halves with a narrow angle on either side."""
    sectors = drawing.sectors[junction]
    return [
        half for at, half in enumerate(drawing.leaving[junction]) if sectors[at - 1] == sectors[at] == NARROW
    ]


def _junction_links(drawing: Drawing) -> Iterator[Link]:
    for junction, kind in enumerate(drawing.kinds):
        halves = drawing.leaving[junction]
        if kind == "X":
            # Where stacked bodies are flush, only their common edge runs straight through.
            halves = [
                half for at, half in enumerate(halves) if drawing.sector(half, halves[at - 2]) == STRAIGHT
            ]
            halves *= len(halves) == 2
        elif kind in ("arrow", "peak"):
            # A shaft cannot occlude, so it is as sure as two links.
            yield from [
                (drawing.faces[half], drawing.faces[half ^ 1]) for half in _shafts(drawing, junction)
            ] * 2
            continue
        elif kind != "fork" or BACKGROUND in drawing.faces[halves]:
            continue
        for half in halves:
            # A line that ends in an L, in a barb or in the bar of a T is likely to occlude.
            if half ^ 1 in _shafts(drawing, drawing.origins[half ^ 1]):
                yield drawing.faces[half], drawing.faces[half ^ 1]


def _hidden_links(drawing: Drawing) -> Iterator[Link]:
    """From T's whose stems point away from each other on one line, each the other's nearest."""
    stems = np.array(
        [half for at, kind in enumerate(drawing.kinds) if kind == "T" for half in _shafts(drawing, at)], int
    )
    ends, lengths = drawing.ends[stems], abs(drawing.chords[stems])
    seen = (ends[None] - ends[:, None, :1]) / np.sign(drawing.chords[stems])[:, None, None]
    behind = -seen[..., 0].real
    is_in_line = (abs(seen.imag) < drawing.precision * (1 + abs(seen.real) / lengths[:, None, None])).all(
        axis=2
    )
    is_match = is_in_line & (behind > 0) & (seen[..., 1].real < seen[..., 0].real)
    gaps = np.where(is_match & is_match.T, behind, np.inf)
    for one, other in np.argwhere(np.triu(np.isfinite(gaps))):
        if gaps[one].argmin() == other and gaps[other].argmin() == one:
            for side in (0, 1):
                # The same face, seen twice, is as sure as two links.
                yield from [(drawing.faces[stems[one] ^ side], drawing.faces[stems[other] ^ side ^ 1])] * 2
