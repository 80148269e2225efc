"""A regular grammar from examples (Deguchi 3.4).

A state is the last few symbols that were read, so the grammar accepts whatever is made of pieces of the
examples: the k-testable languages of García and Vidal. A run of one symbol counts as one.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from flowvision.engine.errors import InputError
from flowvision.vision.syntax.automata import Automaton
from flowvision.vision.syntax.grammar import Grammar
from flowvision.vision.syntax.notation import FORMAT_VERSION

ENOUGH = 0.8  # The share of examples that the others should account for.
END = ""


def infer_grammar(
    examples: Iterable[str],
    counterexamples: Iterable[str] = (),
    *,
    memory: int | None = None,
    reads: Literal["contour", "columns", "rows", "text"] | None = None,
) -> Grammar:
    """A regular grammar that accepts all the examples and none of the counterexamples.

    It remembers `memory` runs of symbols, or more if the counterexamples demand it. By default that is the
    most with which four in five examples would be accepted had they been left out. `reads` is the reader
    that made the strings; those of contours are closed.
    """
    if isinstance(examples, str) or isinstance(counterexamples, str):
        raise InputError("give the examples as a list of strings, not as one string")
    wanted, unwanted = list(map(str, examples)), sorted(set(map(str, counterexamples)))
    if not wanted:
        raise InputError("there are no examples to infer a grammar from")
    if memory is not None and memory < 1:
        raise InputError(f"the memory is a number of symbols, at least 1, and cannot be {memory}")
    if reads == "contour":
        wanted = [_from_fixed_start(each) for each in wanted]
    longest = max(1, *map(len, wanted))
    if memory is None:
        shares = {each: _share_foreseen(wanted, each) for each in range(1, longest + 1)}
        memory = max(each for each, share in shares.items() if share >= min(ENOUGH, max(shares.values())))
    attempts = [(each, True) for each in range(min(memory, longest), longest + 1)]
    for length, joins_runs in [*attempts, *((each, False) for each in range(1, longest + 1))]:
        automaton = _automaton(wanted, length, joins_runs)
        if not (wrong := [each for each in unwanted if automaton.accepts(each, closed=reads == "contour")]):
            return _written(automaton.deterministic(), reads)
    raise InputError(f"{wrong[0]!r} is both an example and a counterexample")


def _runs(string: str) -> str:
    return "".join(symbol for symbol, _ in itertools.groupby(string))


def _from_fixed_start(string: str) -> str:
    """A closed string, begun at the same place whatever its starting point and the lengths of its runs."""
    starts = [place for place in range(len(string)) if string[place] != string[place - 1]]
    turned = [string[place:] + string[:place] for place in starts]
    return min(turned, key=lambda each: (_runs(each), each), default=string)


def _steps(string: str, memory: int) -> set[tuple[str, str]]:
    """Each state that a string passes through, with the symbol that comes next."""
    return {(string[max(i - memory, 0) : i], string[i : i + 1]) for i in range(len(string) + 1)}


def _share_foreseen(examples: list[str], memory: int) -> float:
    steps = [_steps(_runs(each), memory) for each in examples]
    counts = Counter(step for each in steps for step in each)
    return sum(all(counts[step] > 1 for step in each) for each in steps) / len(examples)


def _automaton(examples: list[str], memory: int, joins_runs: bool) -> Automaton:
    following = defaultdict(set)
    for example in examples:
        for state, symbol in _steps(_runs(example) if joins_runs else example, memory):
            following[state].add(symbol)
    repeating = {a for each in examples for a, b in itertools.pairwise(each) if a == b and joins_runs}

    def arcs_of(state: str) -> list[tuple[str, str]]:
        loop = [(state[-1], state)] if state[-1:] in repeating else []
        return loop + [(symbol, (state + symbol)[-memory:]) for symbol in following[state] - {END}]

    return Automaton.explore("", arcs_of, lambda state: END in following[state])


def _written(automaton: Automaton, reads: str | None) -> Grammar:
    def quoted(symbol: str) -> str:
        is_plain = symbol.isascii() and (symbol.islower() or symbol.isdigit())
        return symbol if is_plain else "'\"'" if symbol == '"' else f'"{symbol}"'

    lines = [f"%version {FORMAT_VERSION}", *([f"%reads {reads}"] if reads else [])]
    for state, leaving in enumerate(automaton.arcs):
        choices = [f"{quoted(symbol)} <s{target}>" for symbol, target in leaving]
        lines.append(f"<s{state}> -> {' | '.join(choices + ['ε'] * (state in automaton.finals))}")
    return Grammar("\n".join(lines) + "\n")
