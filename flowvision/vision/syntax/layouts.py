"""Two-dimensional grammars, whose rules join parts by relations such as above and inside (Deguchi 3.4)."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value
from flowvision.vision.maths.spatial import connect
from flowvision.vision.networks.matches import SIDES, Listing
from flowvision.vision.networks.parts import Parts
from flowvision.vision.networks.relations import BITS, PLACINGS, REACH, TOUCHES, Reach, near_pairs, placings
from flowvision.vision.networks.shapes import SHAPES
from flowvision.vision.syntax.grammar import Grammar
from flowvision.vision.syntax.notation import Rule, is_terminal

TERMINALS = (*SHAPES, "square", "circle", "bar", "hole", "part")
EVEN, BAR = 1.25, 4.0  # Elongations.
PartSet = frozenset[int]


@dataclass(frozen=True, eq=False)
class LayoutGrammars(Value):
    grammars: dict[str, Grammar]


class Layouts(Listing):
    """A row for each thing that was parsed, and each figure that was not. See `parse_layouts`."""


@node
def pool_layouts(grammars: dict[str, Grammar]) -> LayoutGrammars:
    """Check that a set of grammars read layouts, and know only the shapes and relations that there are."""
    for name, grammar in grammars.items():
        notation = grammar.notation
        if notation.reader != "layout":
            raise GraphError(f"the grammar '{name}' lacks %reads layout; for strings, use the graph parse")
        for rule, line in notation.lines.items():
            for place, word in enumerate(rule.body):
                what, words = ("relation", PLACINGS) if place % 2 else ("shape", TERMINALS)
                if word not in words and (place % 2 or is_terminal(word)):
                    raise GraphError(f"the grammar '{name}', line {line}: {unknown(what, word, words)}")
    return LayoutGrammars(grammars)


@node
def parse_layouts(
    parts: Parts,
    grammars: LayoutGrammars,
    *,
    tolerance: Annotated[
        int | None, param("The most parts that a parse leaves over; by default what the grammar says", ge=0)
    ] = None,
    reach: Reach = REACH,
    limit: Annotated[int, param("The most relations to test for one grammar and figure", ge=1)] = 5000,
) -> Layouts:
    """Find the sets of parts that two-dimensional grammars give, the largest first.

    `label` is the class, `model` its grammar's file, `parts` their numbers and `tree` the parse. `errors`
    counts the parts that are left over in its figures, which are sets of touching parts. A figure that no
    class takes has an empty label. A row is `proved` if the search ended within the limit.
    """
    scene, rows = _Scene(parts, reach), []
    for island, figures in scene.islands():
        found, is_proved = [], True
        for name, grammar in grammars.grammars.items():
            chart = _Chart(scene, grammar.notation.rules, limit * len(figures))
            is_proved &= chart.fill(island)
            allowed = grammar.notation.tolerance if tolerance is None else tolerance
            for label in grammar.classes:
                for own, tree in chart.whole[f"<{label}>"].items():
                    claimed = frozenset().union(*(scene.figure_of[part] for part in own))
                    if len(claimed - own) <= allowed:
                        shown = label if grammar.notation.classes else name
                        found.append(_Found(shown, name, own, claimed, tree))
        found.sort(key=lambda each: (-len(each.own), len(each.claimed), sorted(each.own)))
        found += [_Found("", "", figure, figure, "") for figure in figures]
        taken, readings = set[int](), defaultdict(list)
        for each in found:
            readings[each.own, bool(each.tree)].append(each)
        for best in found:
            if taken.isdisjoint(best.claimed):
                taken |= best.claimed
                rows.append((min(best.own), _row(scene, readings[best.own, bool(best.tree)], is_proved)))
    kinds = {"label": str, "model": str, "errors": int, "x": float, "y": float, **dict.fromkeys(SIDES, int)}
    layouts: Layouts = Layouts.of([row for _, row in sorted(rows)], **kinds, parts=str, tree=str, proved=bool)
    return layouts


class _Found(NamedTuple):
    """`claimed` adds the other parts of the figures that its `own` belong to."""

    label: str
    model: str
    own: PartSet
    claimed: PartSet
    tree: str


def _row(scene: _Scene, tied: list[_Found], is_proved: bool) -> tuple[Any, ...]:
    best, (labels, models, *_) = tied[0], zip(*tied, strict=True)
    names = ["|".join(dict.fromkeys(each)) for each in (labels, models)]
    lefts, tops, rights, bottoms = zip(*(scene.boxes[part] for part in best.own), strict=True)
    box, centre = (min(lefts), min(tops), max(rights), max(bottoms)), scene.centre(best.own)
    numbers = "|".join(str(part + 1) for part in sorted(best.own))
    errors = len(best.claimed - best.own) if best.tree else -1
    return *names, errors, centre.real, centre.imag, *box, numbers, best.tree, is_proved


class _Scene:
    def __init__(self, parts: Parts, reach: float) -> None:
        self.parts, corners, pairs = parts, parts.corners(), near_pairs(parts, reach)
        self.rings = [
            corners[start : start + count] for start, count in parts.rows[["start", "count"]].tolist()
        ]
        self.kinds = parts.rows[["shape", "hole", "elongation"]].tolist()
        self.boxes, self.areas = parts.rows[SIDES].tolist(), parts["area"].tolist()
        self.centres = (parts["x"] + 1j * parts["y"]).tolist()
        # For each part, those near it, each with the number of their pair.
        starts = np.searchsorted(pairs["one"], np.arange(len(parts) + 1)).tolist()
        others = pairs["other"].tolist()
        self.near = [dict(zip(others[a:b], range(a, b), strict=True)) for a, b in itertools.pairwise(starts)]
        self.gaps, self.relations = pairs["gap"].tolist(), pairs["relations"].tolist()
        ends = np.stack([pairs["one"], pairs["other"]], axis=1)
        self.around = defaultdict[int, list[int]](list)
        for inner, outer in ends[pairs["relations"] & BITS["inside"] != 0].tolist():
            self.around[inner].append(outer)
        self._islands = _connected(len(parts), ends)
        figures = map(frozenset, _connected(len(parts), ends[pairs["relations"] & TOUCHES != 0]))
        self.figure_of: dict[int, PartSet] = {part: figure for figure in figures for part in figure}
        self._shapes: dict[PartSet, Array] = {}
        self._placings: dict[tuple[PartSet, PartSet], int] = {}

    def islands(self) -> Iterator[tuple[list[int], list[PartSet]]]:
        """The sets of parts that are near to no others, each with its figures."""
        for island in self._islands:
            self._shapes, self._placings = {}, {}
            yield island, list(dict.fromkeys(self.figure_of[part] for part in island))

    def words(self, part: int) -> list[str]:
        shape, is_hole, elongation = self.kinds[part]
        words = ["part"] + ["hole"] * is_hole
        if shape in ("rectangle", "ellipse") and elongation <= EVEN:
            words.append("square" if shape == "rectangle" else "circle")
        if shape in ("rectangle", "quadrilateral", "ellipse") and elongation >= BAR:
            words.append("bar")
        return [shape, *words] + ["quadrilateral"] * (shape == "rectangle")

    def _outer(self, own: PartSet) -> list[int]:
        """The parts that lie in no other of them."""
        return [part for part in sorted(own) if own.isdisjoint(self.around.get(part, ()))]

    def centre(self, own: PartSet) -> complex:
        outer = self._outer(own)
        moment = sum(self.areas[part] * self.centres[part] for part in outer)
        return complex(moment / sum(self.areas[part] for part in outer))

    def shape(self, own: PartSet) -> Array:
        """One ring around all the parts, with bridges of no width between them."""
        if own not in self._shapes:
            rings = [self.rings[part] for part in self._outer(own)]
            self._shapes[own] = np.concatenate([each for ring in rings for each in (ring, rings[0][:1])])
        return self._shapes[own]

    def stands(self, one: PartSet, relation: str, other: PartSet) -> bool:
        """Some part of the one is near a part of the other."""
        if (one, other) not in self._placings:
            pairs = [self.near[part][each] for part in one for each in other if each in self.near[part]]
            if len(one) == len(other) == 1:
                return bool(self.relations[pairs[0]] & BITS[relation])
            gap = min(self.gaps[pair] for pair in pairs)
            self._placings[one, other], self._placings[other, one] = placings(
                self.shape(one), self.shape(other), gap
            )
        return bool(self._placings[one, other] & BITS[relation])


def _connected(count: int, pairs: Array) -> list[list[int]]:
    clusters = defaultdict(list)
    for part, cluster in enumerate(connect(count, pairs)[1].tolist()):
        clusters[cluster].append(part)
    return list(clusters.values())


class _Chart:
    """Every set of parts that each symbol gives, built up from the single parts.

    In `a r b s c`, `s` relates `a` and `b` together to `c`; so a rule's beginnings are symbols too.
    """

    def __init__(self, scene: _Scene, rules: list[Rule], limit: int) -> None:
        self.scene, self.limit = scene, limit
        self.heads: dict[Any, list[str]] = defaultdict(list)
        self.joins: dict[Any, dict[tuple[Any, str, str], None]] = defaultdict(dict)
        for head, body in rules:
            left: Any = body[0]
            for relation, right in zip(body[1::2], body[2::2], strict=True):
                join = left, relation, right
                self.joins[left][join] = self.joins[right][join] = None
                left = join
            self.heads[left].append(head)
        self.used = self.heads.keys() | self.joins.keys()
        self.whole: dict[Any, dict[PartSet, str]] = defaultdict(dict)
        self.holding: dict[tuple[Any, int], list[PartSet]] = defaultdict(list)

    def fill(self, island: list[int]) -> bool:
        """False if the limit was reached. Sets that were made by then still get their names."""
        waiting = deque[tuple[Any, PartSet, str]](
            (word, frozenset([part]), f"{word}:{part + 1}")
            for part in island
            for word in self.scene.words(part)
            if word in self.used
        )
        tests = 0
        while waiting:
            symbol, own, tree = waiting.popleft()
            if own in self.whole[symbol]:
                continue
            self.whole[symbol][own] = tree
            for head in self.heads[symbol]:
                waiting.append((head, own, f"{head[1:-1] * (head[0] == '<')}({tree})"))
            for join, left, right in self._meetings(symbol, own) if tests <= self.limit else ():
                tests += 1
                if tests <= self.limit and self.scene.stands(left, join[1], right):
                    text = f"{self.whole[join[0]][left]} {join[1]} {self.whole[join[2]][right]}"
                    waiting.append((join, left | right, text))
            for part in own:
                self.holding[symbol, part].append(own)
        return tests <= self.limit

    def _meetings(self, symbol: Any, own: PartSet) -> Iterator[tuple[Any, PartSet, PartSet]]:
        around = sorted({other for part in own for other in self.scene.near[part]} - own)
        for join in self.joins[symbol]:
            for mine, theirs in ((0, 2), (2, 0)):
                if join[mine] == symbol:
                    others = dict.fromkeys(
                        each for part in around for each in self.holding[join[theirs], part]
                    )
                    for other in filter(own.isdisjoint, others):
                        yield (join, own, other) if mine == 0 else (join, other, own)
