"""The best matching of a model with a scene: by a search tree (Deguchi 9.2), or by cliques (9.3)."""

from __future__ import annotations

import heapq
from typing import Any, Literal, NamedTuple, get_args

from flowvision.engine.errors import InputError, unknown
from flowvision.vision.networks.association import Association, Rules, Scene, State, members
from flowvision.vision.networks.network import Network

Method = Literal["depth", "breadth", "best", "cliques"]
LIMIT = 200_000
TIE = 1e-9  # Of the model's weight: sums in another order differ by less.


class Matching(NamedTuple):
    """`pairs` gives each matched model node's scene node, and `score` their share of the model's weight.

    It is `proved` if the search ended within its limit of `steps`: then no matching is better.
    """

    pairs: dict[str, str]
    score: float
    proved: bool
    steps: int


class Searched(NamedTuple):
    best: list[State]
    proved: bool
    steps: int


def search(association: Association, available: int, method: Method, limit: int) -> Searched:
    """The best matching with the scene nodes in `available`, if there is one."""
    if method == "cliques":
        return _search_cliques(association, available, limit, None)
    return _search_tree(association, available, method, limit)


def _search_tree(association: Association, available: int, method: Method, limit: int) -> Searched:
    """A level pairs one model node with each of its choices, or leaves it missing. A step is one branch."""
    best, to_beat, steps = list[State](), 0.0, 0
    waiting = [((0.0, 0.0), 0, 0, association.root(available))]
    while waiting:
        _, _, depth, state = heapq.heappop(waiting)
        if state.bound <= to_beat or (node := association.next_node(state)) is None:
            continue
        for part in (*members(state.choices[node]), None):
            if state.bound <= to_beat:
                break
            if steps == limit:
                return Searched(best, False, steps)
            steps += 1
            branch = (
                association.narrow(state, node, 0) if part is None else association.pair(state, node, part)
            )
            if branch.gained > to_beat and association.is_matching(branch):
                best, to_beat = [branch], branch.gained + TIE * association.total
            if branch.bound > to_beat:
                ranks = {
                    "depth": (-depth, -branch.bound),
                    "breadth": (depth, 0),
                    "best": (-round(branch.bound / association.total, 9), -depth),
                }
                heapq.heappush(waiting, (ranks[method], steps, depth + 1, branch))
    return Searched(best, True, steps)


def _most_pairs(state: State) -> int:
    """A clique has each model node at most once, and each scene node."""
    parts = 0
    for choices in state.choices:
        parts |= choices
    return state.size + min(len(state.choices) - state.choices.count(0), parts.bit_count())


def _search_cliques(association: Association, available: int, limit: int, most: int | None) -> Searched:
    """Up to `most` of the largest cliques; or with None, the heaviest of them. A step adds a pair to one."""
    best, steps, stack = list[State](), 0, [association.root(available)]

    def could_count(size: int, weight: float) -> bool:
        if not best or size != best[0].size:
            return not best or size > best[0].size
        return len(best) < most if most else weight > best[0].gained + TIE * association.total

    while stack:
        state = stack.pop()
        if state.bound <= 0 or not could_count(_most_pairs(state), state.bound):
            continue
        if (node := association.next_node(state)) is None:
            continue
        if steps == limit:
            return Searched(best, False, steps)
        steps += 1
        part = next(members(state.choices[node]))
        grown = association.pair(state, node, part)
        stack += [association.narrow(state, node, state.choices[node] ^ (1 << part)), grown]
        if association.is_matching(grown) and could_count(grown.size, grown.gained):
            best = [*best, grown] if most and best and grown.size == best[0].size else [grown]
    return Searched(best, True, steps)


def _matchings(association: Association, searched: Searched) -> list[Matching]:
    ranked = sorted(searched.best, key=lambda state: -state.gained)
    found = [(association.pairs(state), score_of(association, state)) for state in ranked]
    return [Matching(*each, searched.proved, searched.steps) for each in found or [({}, 0.0)]]


def score_of(association: Association, state: State) -> float:
    return round(state.gained / association.total, 12)


def _associate(model: Any, scene: Any, limit: int, rules: dict[str, Any]) -> Association:
    if limit < 1:
        raise InputError(f"the limit is a number of steps, at least 1, and cannot be {limit}")
    return Association(Network.of(model), Scene(Network.of(scene)), Rules(**rules))


def best_matching(
    model: Any, scene: Any, *, method: Method = "depth", limit: int = LIMIT, **rules: Any
) -> Matching:
    """The best matching of two networks or NetworkX graphs. It has no pairs if none was found.

    The `rules` are `min_score`, `max_missing`, `connected` and `induced` of `match_networks`. None applies
    unless it is given.
    """
    if method not in get_args(Method):
        raise InputError(unknown("method", method, get_args(Method)))
    association = _associate(model, scene, limit, rules)
    return _matchings(association, search(association, association.scene.everything, method, limit))[0]


def largest_cliques(
    model: Any, scene: Any, *, most: int = 100, limit: int = LIMIT, **rules: Any
) -> list[Matching]:
    """Up to `most` of the matchings that have the most pairs, best score first. See `best_matching`."""
    association = _associate(model, scene, limit, rules)
    return _matchings(
        association, _search_cliques(association, association.scene.everything, limit, max(most, 1))
    )
