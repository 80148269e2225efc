"""Every instance of a set of models in a scene's network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.tables import BOUNDS
from flowvision.engine.values import Array, Value
from flowvision.vision.networks.association import UNPAIRED, Association, Rules, Scene, State
from flowvision.vision.networks.chance import Chance
from flowvision.vision.networks.models import Knowledge
from flowvision.vision.networks.network import Network
from flowvision.vision.networks.search import LIMIT, Method, score_of, search

SIDES = [name for name, _ in BOUNDS]


@dataclass(frozen=True, eq=False)
class Listing(Value):
    """Columns by name, for rows that belong to no pixel."""

    by_name: dict[str, Array]

    @classmethod
    def of(cls, rows: list[tuple[Any, ...]], **kinds: type) -> Any:
        return cls({name: np.array([row[i] for row in rows], kinds[name]) for i, name in enumerate(kinds)})

    def columns(self) -> dict[str, Array]:
        return self.by_name


class Matches(Listing):
    """A row for each instance. See `match_networks` for the columns."""


class Pairs(Listing):
    """For each `match`, which `part` of the scene, at `x`, `y`, is each `node` of the `model`."""


class Searches(Listing):
    """For each `model`: its `matches`, the `steps` taken, and whether it is `proved` to have no more."""


class Matched(NamedTuple):
    matches: Matches
    pairs: Pairs
    searches: Searches


@node
def match_networks(
    scene: Network,
    knowledge: Knowledge,
    *,
    method: Annotated[
        Method,
        param("A depth-, breadth- or best-first search tree, or the association graph's largest cliques"),
    ] = "depth",
    min_score: Annotated[float, param("The least share of a model's weight that is found", ge=0, le=1)] = 0.5,
    min_significance: Annotated[
        float | None, param("Drop matches that are less significant; by default none is dropped")
    ] = None,
    max_missing: Annotated[int | None, param("The most nodes of a model that may be missing", ge=0)] = None,
    connected: Annotated[bool, param("What is found must hang together by the model's arcs")] = True,
    induced: Annotated[bool, param("Matched nodes may have no relations but the model's")] = False,
    limit: Annotated[int, param("The most steps of one search", ge=1)] = LIMIT,
) -> Matched:
    """Find each instance of the models in a scene's network (Deguchi 9.2 and 9.3).

    `score` is the share of the model's weight that was matched, in so many `nodes`; `missing` names the
    others. A match is `proved` if its search ended within the limit, so that none is better. `x`, `y` is the
    mean of its scene nodes. Each of those serves one match; the one with the most nodes chooses first.

    `significance` is -log10 of the matches of so many nodes that would be expected if the scene's arcs were
    dealt out at random. A scene with few nodes can therefore give little of it.
    """
    models = knowledge.networks
    indexed, rules = Scene(scene), Rules(min_score, max_missing, connected, induced)
    finder = _Finder(
        {name: Association(each, indexed, rules) for name, each in models.items()}, method, limit
    )
    is_local = connected and all(len(each.pieces) == 1 for each in finder.associations.values())
    islands = indexed.islands() if is_local else [indexed.everything]
    found = [each for island in islands for each in finder.instances(island)]
    chances = {name: Chance(each, len(models)) for name, each in finder.associations.items()}
    if min_significance is not None:
        found = [each for each in found if chances[each[0]].significance(each[1]) >= min_significance]
    found.sort(key=lambda each: -score_of(finder.associations[each[0]], each[1]))

    matches, pairs = [], []
    for number, (name, state, proved) in enumerate(found, 1):
        association = finder.associations[name]
        paired = association.pairs(state)
        x, y, *sides = (scene.numbers(key, paired.values()) for key in ("x", "y", *SIDES))
        box = sides[0].min(), sides[1].min(), sides[2].max(), sides[3].max()
        missing = "|".join(each for each in association.names if each not in paired)
        merits = score_of(association, state), chances[name].significance(state)
        matches.append((number, name, x.mean(), y.mean(), *merits, len(paired), missing, proved, *box))
        pairs += [(number, name, *each) for each in zip(paired, paired.values(), x, y, strict=True)]
    counts = Counter(name for name, *_ in found)
    searches = [(name, counts[name], finder.steps[name], name not in finder.unproved) for name in models]
    kinds = dict.fromkeys(("x", "y", "score", "significance"), float) | {
        "nodes": int,
        "missing": str,
        "proved": bool,
    }
    return Matched(
        Matches.of(matches, match=int, model=str, **kinds, **dict.fromkeys(SIDES, float)),
        Pairs.of(pairs, match=int, model=str, node=str, part=str, x=float, y=float),
        Searches.of(searches, model=str, matches=int, steps=int, proved=bool),
    )


class _Finder:
    def __init__(self, associations: dict[str, Association], method: Method, limit: int) -> None:
        self.associations, self.method, self.limit = associations, method, limit
        self.steps, self.unproved = Counter[str](), set[str]()

    def instances(self, available: int) -> Iterator[tuple[str, State, bool]]:
        """The best of all models takes its scene nodes; those that wanted any of them search again."""
        offers, stale = dict[str, tuple[State, bool]](), list(self.associations)
        while True:
            for name in stale:
                offers.pop(name, None)
                searched = search(self.associations[name], available, self.method, self.limit)
                self.steps[name] += searched.steps
                self.unproved |= set() if searched.proved else {name}
                if searched.best:
                    offers[name] = searched.best[0], searched.proved
            if not offers:
                return
            winner = max(
                sorted(offers),
                key=lambda each: (offers[each][0].size, score_of(self.associations[each], offers[each][0])),
            )
            yield winner, *offers[winner]
            taken = set(offers[winner][0].partners) - {UNPAIRED}
            available &= ~sum(1 << part for part in taken)
            stale = [name for name, (state, _) in offers.items() if taken.intersection(state.partners)]
