"""Every way to label the lines of a drawing that the junction catalogue allows (Deguchi 4.2, 4.4)."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value
from flowvision.vision.inference.drawings.catalogue import (
    BODY_LEFT,
    BODY_RIGHT,
    CONCAVE,
    CRACK,
    NAMES,
    REVERSED,
    SHADE_LEFT,
    SHADE_RIGHT,
    catalogue,
    labels_in_use,
)
from flowvision.vision.inference.drawings.drawing import BACKGROUND, NARROW, STRAIGHT, WIDE, Drawing
from flowvision.vision.inference.drawings.waltz import Network, Rule

CHECKS_PER_ANSWER = 400  # The search's budget grows with the number of labellings that are asked for.
LEAST_CHECKS = 20_000
DOUBTS = (0.25, 1.0)  # In precisions: a line that bends by less is straight, and by more is not.
LIT, DARK = 0, 1
# A line's label with the light on its left and right. Edges may part light from dark, or not.
LIGHTING = [
    (SHADE_LEFT, DARK, LIT),
    (SHADE_RIGHT, LIT, DARK),
    (CRACK, LIT, LIT),
    (CRACK, DARK, DARK),
    *itertools.product(labels_in_use(False, False), (LIT, DARK), (LIT, DARK)),
]


@dataclass(frozen=True, eq=False)
class Figure(Value):
    """The answers for one figure: `labels` has a row per labelling and a column for each of `lines`.

    `is_complete` is false if a bound stopped the search. If there is no answer, `junctions` cannot all be
    labelled, or `faces` cannot all be flat. `rejected` counts the labellings that could not be built, and
    is None until that has been tested.
    """

    lines: Array
    labels: Array
    is_complete: bool
    junctions: list[int]
    faces: list[int]
    rejected: int | None = None


@dataclass(frozen=True, eq=False)
class Labellings(Value):
    """A row per `figure`, `labelling` and `line`, with its `label` and the faces on its `left` and `right`.

    An occluding line runs from `x0, y0` to `x1, y1` with its body on the right, and a shadow with the shade
    on the right. The labellings that join the most faces come first.
    """

    drawing: Drawing
    figures: list[Figure]
    tolerance: float | None = None  # With which they were built, in pixels.

    def columns(self) -> dict[str, Array]:
        parts = [
            np.broadcast_arrays(number, np.arange(len(each.labels))[:, None], each.lines, each.labels)
            for number, each in enumerate(self.figures)
        ]
        figure, labelling, line, label = np.hstack(
            [np.empty((4, 0), int), *(np.reshape(each, (4, -1)) for each in parts)]
        )
        half = 2 * line + np.isin(label, (BODY_LEFT, SHADE_LEFT))
        start, end = self.drawing.ends[half].T
        return {
            "figure": figure + 1,
            "labelling": labelling + 1,
            "line": line + 1,
            "label": np.array(NAMES)[label],
            "x0": start.real,
            "y0": start.imag,
            "x1": end.real,
            "y1": end.imag,
            "left": self.drawing.faces[half],
            "right": self.drawing.faces[half ^ 1],
        }


@node
def label_lines(
    drawing: Drawing,
    *,
    resting: Annotated[bool, param("Bodies may touch the background, along concave lines")] = False,
    shadows: Annotated[bool, param("Lines may be the borders of cast shadows; implies resting")] = False,
    cracks: Annotated[bool, param("Bodies may touch each other, flush along cracks")] = False,
    limit: Annotated[int, param("List at most this many labellings of a figure", ge=1, le=100_000)] = 200,
) -> Labellings:
    """List the ways to label each line convex, concave or occluding, by Waltz filtering and search.

    Every junction must be in the catalogue of Huffman and Clowes, or in Waltz's wider one. A figure's outline
    occludes the background, unless the image border cuts the figure.
    """
    world = _World(drawing, resting or shadows, shadows, cracks)
    return Labellings(drawing, [world.label(figure, limit) for figure in np.unique(drawing.figures)])


def is_cut(drawing: Drawing, lines: Array) -> bool:
    """Whether a figure runs off the image, which leaves some of its faces open to the background."""
    return bool(drawing.is_cut[drawing.lines[lines]].any())


@dataclass(frozen=True)
class _World:
    """The variables are the lines, and with shadows the light on each face, at -1 - face."""

    drawing: Drawing
    resting: bool
    shadows: bool
    cracks: bool

    def label(self, figure: int, limit: int) -> Figure:
        """A bend may be too slight to see. Where a T does not fit, it is read as an arrow or a fork too."""
        first = found = self._label(figure, limit, bent := set[int]())
        while straight := {at for at in found.junctions if self.drawing.kinds[at] == "T"} - bent:
            found = self._label(figure, limit, bent := bent | straight)
        return found if len(found.labels) else first

    def _label(self, figure: int, limit: int, bent: set[int]) -> Figure:
        drawing = self.drawing
        lines = np.flatnonzero(drawing.figures[drawing.lines[:, 0]] == figure)
        junctions = np.flatnonzero((drawing.figures == figure) & ~drawing.is_cut).tolist()
        rules = [self._junction_rule(each, each in bent) for each in junctions]
        is_open = is_cut(drawing, lines)
        if unknown := [junction for junction, rule in zip(junctions, rules, strict=True) if not rule.allowed]:
            return Figure(lines, np.empty((0, len(lines)), int), True, unknown, [])
        wanted = lines.tolist()
        domains = {line: self._candidates(line, is_open) for line in wanted}
        for line in wanted * self.shadows:
            sides = drawing.faces[2 * line : 2 * line + 2].tolist()
            if not (is_open and BACKGROUND in sides):
                domains |= {-1 - face: frozenset((LIT, DARK)) for face in sides}
                rules.append(Rule([line, *(-1 - face for face in sides)], LIGHTING))
        network = Network(rules, LEAST_CHECKS + CHECKS_PER_ANSWER * limit)
        answers, is_complete = network.solve(domains, wanted, limit, set(range(len(rules))))
        conflict = network.conflict(domains, wanted) if is_complete and not answers else []
        answers.sort(key=lambda labels: sum(label > CONCAVE for label in labels))
        at_fault = [junctions[number] for number in conflict if number < len(junctions)]
        return Figure(lines, np.array(answers, int).reshape(-1, len(lines)), is_complete, at_fault, [])

    def _junction_rule(self, junction: int, may_bend: bool) -> Rule:
        halves = self.drawing.leaving[junction]
        # A junction that is nearly a T is read both ways.
        pairs = list(itertools.pairwise(halves + halves[:1]))
        readings = {tuple(self.drawing.sector(*pair, doubt) for pair in pairs) for doubt in DOUBTS}
        table = catalogue(self.shadows, self.cracks)
        entries = {entry for each in readings for entry in table.get(each, [])}
        # The light may put a shadow in line with an edge, however general the view is.
        bendings = ([NARROW, WIDE] if each == STRAIGHT else [each] for each in self.drawing.sectors[junction])
        for sectors in itertools.product(*bendings) if self.shadows or may_bend else ():
            entries |= {
                each for each in table.get(sectors, []) if may_bend or {SHADE_LEFT, SHADE_RIGHT} & set(each)
            }
        allowed = [
            [REVERSED[label] if half % 2 else label for half, label in zip(halves, entry, strict=True)]
            for entry in sorted(entries)
        ]
        return Rule([half // 2 for half in halves], allowed)

    def _candidates(self, line: int, is_open: bool) -> frozenset[int]:
        labels = set(labels_in_use(self.shadows, self.cracks))
        left, right = self.drawing.faces[2 * line : 2 * line + 2]
        if not is_open and BACKGROUND in (left, right):
            inward = (BODY_RIGHT, SHADE_RIGHT) if left == BACKGROUND else (BODY_LEFT, SHADE_LEFT)
            labels &= {*inward, *[CONCAVE] * self.resting}
        if brighter := self.drawing.brighter[line]:
            labels.discard(SHADE_LEFT if brighter > 0 else SHADE_RIGHT)
        return frozenset(labels)
