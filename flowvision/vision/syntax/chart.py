"""The sentence of a context-free grammar that is nearest to a string, open or closed.

This is the Cocke-Younger-Kasami chart, holding for each stretch and symbol the fewest errors with which the
symbol gives the stretch. Stretches run on round a closed string, so one chart serves every starting point.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.syntax.automata import Nearest
from flowvision.vision.syntax.notation import Rule, is_terminal, shortest_sentences

FAR = 10_000  # More errors than are ever tolerated; twice this fits the chart's integers.
NOTHING = "()"


class Chart:
    """A grammar as `pairs` of symbols, and `links` by which one symbol gives all of another's stretch."""

    def __init__(self, rules: Sequence[Rule], start: str) -> None:
        import networkx as nx

        short = [Rule(NOTHING, ())]
        for number, (head, body) in enumerate(rules):
            while len(body) > 2:
                short.append(Rule(head, (body[0], rest := f"({number}:{len(body)})")))
                head, body = rest, body[1:]
            short.append(Rule(head, body or (NOTHING,)))
        shortest = shortest_sentences(short)
        self.symbols = sorted(shortest)
        self.shortest = [shortest[symbol] for symbol in self.symbols]
        index = {symbol: number for number, symbol in enumerate(self.symbols)}
        self.start = index[start]
        pairs = [[index[each] for each in (head, *body)] for head, body in short if len(body) == 2]
        self.pairs = np.array(pairs, np.int64).reshape(-1, 3)

        # Where one half of a pair takes the whole stretch, the other's shortest sentence is missing.
        steps = nx.DiGraph()
        steps.add_nodes_from(index.values())
        for head, body in short:
            for place, symbol in enumerate(body):
                before, after = (
                    "".join(map(shortest.__getitem__, s)) for s in (body[:place], body[place + 1 :])
                )
                step = index[head], index[symbol]
                if not steps.has_edge(*step) or len(before + after) < steps.edges[step]["weight"]:
                    steps.add_edge(*step, weight=len(before + after), before=before, after=after)
        self.surround = {}
        for upper, paths in nx.all_pairs_dijkstra_path(steps):
            for lower, path in paths.items():
                taken = [steps.edges[step] for step in itertools.pairwise(path)]
                self.surround[upper, lower] = (
                    "".join(step["before"] for step in taken),
                    "".join(step["after"] for step in reversed(taken)),
                )
        self.links = np.array([(*link, len("".join(both))) for link, both in self.surround.items()], np.int64)
        codes = [ord(each) if is_terminal(each) else -1 if each == NOTHING else -2 for each in self.symbols]
        self.codes = np.array(codes, np.int64)

    def nearest(self, string: str, closed: bool, tolerance: int) -> Nearest | None:
        if len(self.shortest[self.start]) > len(string) + tolerance:
            return None
        if not string:
            return Nearest(len(self.shortest[self.start]), 0, self.shortest[self.start])
        links = self.links[self.links[:, 2] <= min(tolerance, FAR)]
        own, errors = _fill(np.array(list(map(ord, string)), np.int64), closed, self.codes, self.pairs, links)
        start = int(np.argmin(errors[len(string), self.start, : len(string)]))
        if (fewest := int(errors[len(string), self.start, start])) > min(tolerance, FAR - 1):
            return None

        sentence, pending = "", list[str | tuple[int, int, int]]([(self.start, start, len(string))])
        while pending:
            if isinstance(entry := pending.pop(), str):
                sentence += entry
                continue
            upper, first, length = entry
            lowers, costs = links[links[:, 0] == upper, 1:].T
            symbol = int(lowers[np.argmin(own[length, lowers, first] + costs)])
            before, after = self.surround[upper, symbol]
            if self.codes[symbol] >= -1:
                sentence += before + self.shortest[symbol] + after
                continue
            lefts, rights = self.pairs[self.pairs[:, 0] == symbol, 1:].T
            cuts = np.arange(1, length)[:, None]
            totals = errors[cuts, lefts, first] + errors[length - cuts, rights, first + cuts]
            cut, pair = divmod(int(np.argmin(totals)) + len(lefts), len(lefts))
            second = (rights[pair], (first + cut) % len(string), length - cut)
            pending += [after, second, (lefts[pair], first, cut), before]
        return Nearest(fewest, start, sentence)


@kernel
def _fill(string: Array, closed: bool, codes: Array, pairs: Array, links: Array) -> tuple[Array, Array]:
    """The errors by length, symbol and first place: without links, and with them. Places are held twice."""
    count = len(string)
    own = np.full((count + 1, len(codes), count), FAR, np.int16)
    errors = np.full((count + 1, len(codes), 2 * count), FAR, np.int16)
    for length in range(1, count + 1):
        firsts = count if closed else count - length + 1
        for symbol in range(len(codes)):
            for first in range(firsts if codes[symbol] >= -1 else 0):
                # A terminal accounts for one symbol of a stretch that holds it; all others are errors.
                was_held = length > 1 and own[length - 1, symbol, first] < length - 1
                is_held = was_held or string[(first + length - 1) % count] == codes[symbol]
                own[length, symbol, first] = length - is_held
        for pair in range(len(pairs)):
            whole = own[length, pairs[pair, 0]]
            for cut in range(1, length):
                left, right = errors[cut, pairs[pair, 1]], errors[length - cut, pairs[pair, 2], cut:]
                for first in range(firsts):
                    whole[first] = min(whole[first], left[first] + right[first])
        for link in range(len(links)):
            upper, lower = errors[length, links[link, 0]], own[length, links[link, 1]]
            for first in range(firsts):
                upper[first] = upper[first + count] = min(upper[first], lower[first] + links[link, 2])
    return own, errors
