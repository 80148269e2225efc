"""Finite automata, deterministic or not, and those of regular grammars (Deguchi 3.3)."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from flowvision.vision.syntax.notation import Rule, is_terminal

State = TypeVar("State", bound=Hashable)
MOST_STATES = 20_000  # Rules that use one another many times over can need exponentially many.


class Nearest(NamedTuple):
    """The `sentence` is so many `errors` from the string, if that is read from the place `start`."""

    errors: int
    start: int
    sentence: str


@dataclass(frozen=True)
class Automaton:
    """States count from 0, the start. `arcs` holds each state's symbols with the states that they lead to."""

    arcs: tuple[tuple[tuple[str, int], ...], ...]
    finals: frozenset[int]

    @classmethod
    def explore(
        cls,
        start: State,
        arcs_of: Callable[[State], Iterable[tuple[str, State]]],
        is_final: Callable[[State], bool],
    ) -> Automaton:
        """The automaton of all the states that can be reached."""
        states, numbers, arcs = [start], {start: 0}, []
        for state in states:
            leaving = sorted(arcs_of(state), key=lambda arc: arc[0])
            for _, target in leaving:
                if numbers.setdefault(target, len(states)) == len(states):
                    states.append(target)
            arcs.append(tuple(sorted({(symbol, numbers[target]) for symbol, target in leaving})))
        return cls(tuple(arcs), frozenset(numbers[state] for state in states if is_final(state)))

    @property
    def is_deterministic(self) -> bool:
        return all(len(dict(leaving)) == len(leaving) for leaving in self.arcs)

    def accepts(self, string: str, *, closed: bool = False, tolerance: int = 0) -> bool:
        return self.nearest(string, closed, tolerance) is not None

    def deterministic(self) -> Automaton:
        """The deterministic automaton with the fewest states that accepts the same strings."""

        def subset_arcs(subset: frozenset[int]) -> Iterator[tuple[str, frozenset[int]]]:
            leaving = sorted(arc for state in subset for arc in self.arcs[state])
            for symbol, arcs in itertools.groupby(leaving, key=lambda arc: arc[0]):
                yield symbol, frozenset(target for _, target in arcs)

        full = Automaton.explore(frozenset([0]), subset_arcs, lambda subset: bool(subset & self.finals))
        # Moore's method: part the states until those of one kind lead to the same kinds.
        kinds, count = [int(state in full.finals) for state in range(len(full.arcs))], 0
        while count != (count := len(set(kinds))):
            firsts: dict[Hashable, int] = {}
            kinds = [
                firsts.setdefault((kinds[state], *((s, kinds[target]) for s, target in leaving)), state)
                for state, leaving in enumerate(full.arcs)
            ]
        return Automaton.explore(
            0, lambda state: [(s, kinds[target]) for s, target in full.arcs[state]], full.finals.__contains__
        )

    def nearest(self, string: str, closed: bool, tolerance: int) -> Nearest | None:
        """All paths are followed at once, each until it has more errors than the tolerance."""
        best = None
        for start in range(len(string) if closed and string else 1):
            paths = self._with_omissions({0: (0, "")}, tolerance)
            for seen in string[start:] + string[:start]:
                if not (paths := self._with_omissions(self._advance(paths, seen, tolerance), tolerance)):
                    break
            if ended := [path for state, path in paths.items() if state in self.finals]:
                errors, sentence = min(ended)
                best, tolerance = Nearest(errors, start, sentence), errors - 1
            if tolerance < 0:
                break
        return best

    def _advance(
        self, paths: dict[int, tuple[int, str]], seen: str, tolerance: int
    ) -> dict[int, tuple[int, str]]:
        onward: dict[int, tuple[int, str]] = {}
        for state, (errors, sentence) in paths.items():
            # An extra symbol leaves the state as it is.
            for symbol, target in (*self.arcs[state], ("", state)):
                if (total := errors + (symbol != seen)) < onward.get(target, (tolerance + 1,))[0]:
                    onward[target] = total, sentence + symbol
        return onward

    def _with_omissions(
        self, paths: dict[int, tuple[int, str]], tolerance: int
    ) -> dict[int, tuple[int, str]]:
        for level in range(min(tolerance, max((e for e, _ in paths.values()), default=0) + len(self.arcs))):
            for state, (errors, sentence) in list(paths.items()):
                for symbol, target in self.arcs[state] if errors == level else ():
                    if target not in paths or errors + 1 < paths[target][0]:
                        paths[target] = errors + 1, sentence + symbol
        return paths


class _NotRegularError(Exception):
    pass


def automaton_of(rules: Sequence[Rule], start: str) -> Automaton | None:
    """None unless each set of rules that use one another does so only first, or only last, in its bodies."""
    import networkx as nx

    uses = nx.DiGraph((head, symbol) for head, body in rules for symbol in (head, *body))
    circles = {name: circle for circle in nx.strongly_connected_components(uses) for name in circle}
    arcs: list[list[tuple[str, int]]] = [[], []]
    jumps = nx.DiGraph()
    pending: list[tuple[int, tuple[str, ...], int]] = [(0, (start,), 1)]

    def new_state() -> int:
        if len(arcs) > MOST_STATES:
            raise _NotRegularError
        arcs.append([])
        return len(arcs) - 1

    def unfold(source: int, name: str, target: int) -> None:
        """Nederhof's construction: a state for each member of the circle."""
        circle = circles[name]
        own = [rule for rule in rules if rule.head in circle]
        states = {head: new_state() for head in dict.fromkeys(rule.head for rule in own)}
        if not any(circle.intersection(body[:-1]) for _, body in own):
            jumps.add_edge(source, states[name])
            for head, body in own:
                goes_on = body and body[-1] in circle
                pending.append(
                    (states[head], body[:-1], states[body[-1]]) if goes_on else (states[head], body, target)
                )
        elif not any(circle.intersection(body[1:]) for _, body in own):
            jumps.add_edge(states[name], target)
            for head, body in own:
                follows = body and body[0] in circle
                pending.append(
                    (states[body[0]], body[1:], states[head]) if follows else (source, body, states[head])
                )
        else:
            raise _NotRegularError

    try:
        while pending:
            source, body, target = pending.pop()
            if not body:
                jumps.add_edge(source, target)
            elif len(body) > 1:
                pending += [(source, body[:1], middle := new_state()), (middle, body[1:], target)]
            elif is_terminal(body[0]):
                arcs[source].append((body[0], target))
            else:
                unfold(source, body[0], target)
    except _NotRegularError:
        return None

    @functools.cache
    def reached(state: int) -> list[int]:
        return sorted({state} | (nx.descendants(jumps, state) if state in jumps else set()))

    return Automaton.explore(
        0, lambda state: [arc for each in reached(state) for arc in arcs[each]], lambda s: 1 in reached(s)
    )
