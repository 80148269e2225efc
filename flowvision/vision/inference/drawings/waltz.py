"""Waltz filtering, and a bounded search for every consistent choice (Deguchi 4.2)."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Domains = dict[int, frozenset[int]]


class Rule(NamedTuple):
    """Some variables, and the combinations of values that they may take."""

    variables: Sequence[int]
    allowed: Sequence[Sequence[int]]


class Network:
    """Rules over variables. It does at most `budget` checks of a rule, over all its searches."""

    def __init__(self, rules: Sequence[Rule], budget: int) -> None:
        self.rules, self.budget = rules, budget
        self.watchers: dict[int, list[int]] = defaultdict(list)
        for number, rule in enumerate(rules):
            for variable in rule.variables:
                self.watchers[variable].append(number)

    def filter(self, domains: Domains, changed: Iterable[int], active: set[int]) -> Domains | None:
        """Drop the values that some active rule has no use for, until all agree. None if one runs out."""
        domains, pending = dict(domains), deque(number for number in changed if number in active)
        while pending:
            self.budget -= 1
            variables, allowed = self.rules[current := pending.popleft()]
            own = [domains[variable] for variable in variables]
            left = [row for row in allowed if all(map(frozenset.__contains__, own, row))]
            if not left:
                return None
            for variable, values in zip(variables, zip(*left, strict=True), strict=True):
                if (kept := frozenset(values)) != domains[variable]:
                    domains[variable] = kept
                    watching = self.watchers[variable]
                    pending += [
                        each
                        for each in watching
                        if each in active and each != current and each not in pending
                    ]
        return domains

    def solve(
        self, domains: Domains, wanted: Sequence[int], most: int, active: set[int]
    ) -> tuple[list[list[int]], bool]:
        """Up to `most` choices for the `wanted` variables, low values first, and whether that is all."""
        solutions: list[list[int]] = []
        pending = [(domains, sorted(active))]
        while pending and self.budget > 0:
            if (narrowed := self.filter(*pending.pop(), active)) is None:
                continue
            if undecided := [variable for variable in wanted if len(narrowed[variable]) > 1]:
                variable = min(undecided, key=lambda each: len(narrowed[each]))
                values = sorted(narrowed[variable], reverse=True)
                pending += [
                    (narrowed | {variable: frozenset([each])}, self.watchers[variable]) for each in values
                ]
            elif len(solutions) == most:
                return solutions, False
            else:
                solutions.append([min(narrowed[variable]) for variable in wanted])
        return solutions, not pending

    def conflict(self, domains: Domains, wanted: Sequence[int]) -> list[int]:
        """Rules that cannot all hold, though they could without any one of them, budget permitting."""
        active = set(range(len(self.rules)))
        for number in range(len(self.rules)):
            if self.solve(domains, wanted, 0, active - {number})[1]:
                active.remove(number)
        return sorted(active)
