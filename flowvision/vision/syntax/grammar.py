"""Grammars, and parsing a string by one (Deguchi 3.2)."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from flowvision.engine.documents import Document
from flowvision.engine.errors import InputError, unknown
from flowvision.engine.places import replacing
from flowvision.engine.values import Array, as_columns
from flowvision.vision.syntax.automata import Automaton, automaton_of
from flowvision.vision.syntax.chart import Chart
from flowvision.vision.syntax.notation import Notation, Rule, is_terminal, read_notation

if TYPE_CHECKING:
    from lark import Lark, Tree


class Parse(NamedTuple):
    """The string, read from the place `start`, is so many `errors` from the `sentence` of class `label`."""

    label: str
    errors: int
    start: int
    sentence: str
    tree: Tree[str]


@dataclass(frozen=True, eq=False)
class Grammar(Document):
    """Rewriting rules, as the text of a grammar file. An input of this type is a model set."""

    text: str
    is_model: ClassVar[bool] = True

    def __post_init__(self) -> None:
        read_notation(self.text)

    @property
    def notation(self) -> Notation:
        return read_notation(self.text)

    @property
    def classes(self) -> list[str]:
        """The start symbols: those that `%classes` names, or else the first rule's."""
        return [name[1:-1] for name in self.notation.classes or [self.notation.first]]

    def columns(self) -> dict[str, Array]:
        return as_columns({"text": self.text})

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path)) as file:
            file.write(self.text.encode())

    def automaton(self, label: str | None = None) -> Automaton:
        """The automaton of a regular grammar's class, by default its first. It need not be deterministic."""
        if label is not None and label not in self.classes:
            raise InputError(unknown("class", label, self.classes))
        machine = _machine(self.text, label := label or self.classes[0])
        if not isinstance(machine, Automaton):
            raise InputError(
                f"the rules of <{label}> are not regular, or are too large for an automaton; use parse(). "
                "In regular rules, a non-terminal recurs only at the start or only at the end"
            )
        return machine

    def parses(self, string: str, *, closed: bool = False, tolerance: int | None = None) -> list[Parse]:
        """A parse for each class that accepts the string, those with the fewest errors first.

        A `closed` string may be read from any place. Up to `tolerance` symbols may be wrong, missing or
        extra; by default, as many as the grammar says.
        """
        tolerance = self.notation.tolerance if tolerance is None else tolerance
        if tolerance < 0:
            raise InputError(f"the tolerance is a number of symbols, and cannot be {tolerance}")
        found = [
            Parse(label, *nearest, _tree(self.text, label, nearest.sentence))
            for label in self.classes
            if (nearest := _machine(self.text, label).nearest(string, closed, tolerance))
        ]
        return sorted(found, key=lambda parse: parse.errors)

    def parse(self, string: str, *, closed: bool = False, tolerance: int | None = None) -> Parse | None:
        """The first of `parses`, or None."""
        return next(iter(self.parses(string, closed=closed, tolerance=tolerance)), None)


def _rules_from(text: str, label: str) -> list[Rule]:
    import networkx as nx

    if (notation := read_notation(text)).reader == "layout":
        raise InputError("this grammar reads layouts, not strings; use the graph parse_layout")
    uses = nx.DiGraph((head, symbol) for head, body in notation.rules for symbol in (head, *body))
    used = nx.descendants(uses, f"<{label}>") | {f"<{label}>"}
    return [rule for rule in dict.fromkeys(notation.rules) if rule.head in used]


@functools.lru_cache(maxsize=1024)
def _machine(text: str, label: str) -> Automaton | Chart:
    rules = _rules_from(text, label)
    return automaton_of(rules, f"<{label}>") or Chart(rules, f"<{label}>")


@functools.lru_cache(maxsize=1024)
def _earley(text: str, label: str) -> tuple[Lark, dict[str, str]]:
    """Lark's parser, and what the names in its trees stand for. It leaves out those with an underscore."""
    from lark import Lark

    rules = _rules_from(text, label)
    heads = dict.fromkeys(rule.head for rule in rules)
    names = {head: f"{'_' * head.startswith('(')}rule{number}" for number, head in enumerate(heads)}

    def written(body: tuple[str, ...]) -> str:
        return " ".join(f'"{_code(each)}"' if is_terminal(each) else names[each] for each in body)

    lines = [
        f"{names[name]}: {' | '.join(written(body) for head, body in rules if head == name)}"
        for name in heads
    ]
    parser = Lark("\n".join(lines), start=names[f"<{label}>"], lexer="basic", keep_all_tokens=True)
    return parser, {name: head[1:-1] for head, name in names.items()}


def _code(symbol: str) -> str:
    """A spelling that needs no escapes in Lark's notation."""
    return f"{ord(symbol)};"


def _tree(text: str, label: str, sentence: str) -> Tree[str]:
    parser, meanings = _earley(text, label)
    tree: Tree[str] = parser.parse("".join(map(_code, sentence)))  # type: ignore[assignment]
    for branch in tree.iter_subtrees():
        branch.data = meanings[branch.data]
        branch.children = [chr(int(each[:-1])) if isinstance(each, str) else each for each in branch.children]
    return tree


def bracketed(tree: Tree[str]) -> str:
    """A tree on one line: arm(b arm(a))."""
    texts: dict[int, str] = {}
    for branch in tree.iter_subtrees():
        parts = [each if isinstance(each, str) else texts[id(each)] for each in branch.children]
        texts[id(branch)] = f"{branch.data}({' '.join(parts)})"
    return texts[id(tree)]
