"""The text of a grammar file, and the plain rules that it stands for."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from flowvision.engine.errors import InputError, unknown

if TYPE_CHECKING:
    from lark import Lark, Token, Tree

FORMAT_VERSION = 1
READERS = ("contour", "columns", "rows", "layout", "text")
MOST_REPEATS = 100
NOTATION = r"""
    start: (rule | directive)? (_BREAK (rule | directive)?)*
    directive: DIRECTIVE (WORD | NAME | "=" | ",")*
    rule: (WORD | NAME) (_ARROW | "=") choice (";" | ".")?
    choice: sequence (_BAR sequence)*
    sequence: _item*
    _item: _atom | repeat
    repeat: _atom COUNT
    _atom: WORD | NAME | QUOTED | "(" choice ")"
    DIRECTIVE: /%\w+/
    WORD: /\w+(-\w+)*/
    NAME: /<[^<>()\n]*\w[^<>()\n]*>/
    QUOTED: /"[^"\n]*"|'[^'\n]*'/
    COUNT: /[*+?]|\^\d+|\{ *\d+ *(, *\d* *)?\}/
    _ARROW: /-+>|=>|::?=|:|→|⟶/
    _BAR.2: /(\n\s*(#[^\n]*\n\s*)*)?\|/
    _BREAK: "\n"
    %ignore /[^\S\n]+|#[^\n]*/
"""
EMPTY = "ε"


class Rule(NamedTuple):
    """A non-terminal is a name in angle brackets. A helper, which stands for a repeat, is in round ones."""

    head: str
    body: tuple[str, ...]


def is_terminal(symbol: str) -> bool:
    return len(symbol) == 1 or symbol[0] not in "<("


@dataclass
class Notation:
    """What a file says. `first` is the first rule's name; `terminals` and `lines` say where each stands."""

    first: str
    rules: list[Rule] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    reader: str | None = None
    tolerance: int = 0
    patterns: dict[str, str] = field(default_factory=dict)
    terminals: dict[str, int] = field(default_factory=dict)
    lines: dict[Rule, int] = field(default_factory=dict)


@functools.cache
def _parser() -> Lark:
    from lark import Lark

    return Lark(NOTATION, parser="lalr", maybe_placeholders=False)


@functools.lru_cache(maxsize=256)
def read_notation(text: str) -> Notation:
    from lark import UnexpectedInput

    lines = text.splitlines()
    try:
        tree = _parser().parse("\n".join(lines) + "\n")
    except UnexpectedInput as error:
        line = lines[error.line - 1]
        met = repr(rest.split()[0]) if (rest := line[error.column - 1 :].strip()) else "end of the line"
        raise InputError(
            f"line {error.line}, column {error.column}: unexpected {met} in {line.strip()!r:.80}; "
            "a rule reads like <arm> -> b <arm> | a"
        ) from None
    return _Expander(tree).notation


def _fault(token: Token, problem: str) -> InputError:
    return InputError(f"line {token.line}: {problem}")


def _name(token: Token) -> str:
    return f"<{' '.join(token.strip('<>').split())}>"


class _Expander:
    """Writes out choices and repeats as plain rules, and checks them."""

    def __init__(self, tree: Tree[Any]) -> None:
        rules: list[Any] = [each.children for each in tree.children if each.data == "rule"]
        if not rules:
            raise InputError("there are no rules; a rule reads like <arm> -> b <arm> | a")
        self.notation, self.helpers = Notation(_name(rules[0][0])), 0
        self.heads = {_name(head) for head, _ in rules}
        for each in tree.children:
            if each.data == "directive":
                self.obey(*each.children)
        for head, choice in rules:
            self.line = head.line
            self.define(_name(head), choice)
        ending = shortest_sentences(self.notation.rules)
        for head, _ in reversed(rules):
            if _name(head) not in ending:
                raise _fault(head, f"{_name(head)} never comes to an end; give it a choice without itself")

    def obey(self, directive: Any, *words: Any) -> None:
        notation = self.notation
        forms = {
            "%version": ("[0-9]+", "a number"),
            "%reads": ("|".join(READERS), f"one of {', '.join(READERS)}"),
            "%tolerance": ("[0-9]+", "a number of symbols"),
            "%symbol": (r"\w [01]{2,32}", "a letter and what the sensors see, like a 10111"),
            "%classes": (".+", "the names of some rules"),
        }
        if directive not in forms:
            raise _fault(directive, unknown("setting", directive, forms))
        if not re.fullmatch(forms[directive][0], " ".join(words)):
            raise _fault(directive, f"{directive} takes {forms[directive][1]}")
        if directive == "%version" and int(words[0]) > FORMAT_VERSION:
            raise _fault(directive, f"this is version {words[0]} of the format; upgrade flowvision")
        if directive == "%reads":
            notation.reader = str(words[0])
        elif directive == "%tolerance":
            notation.tolerance = int(words[0])
        elif directive == "%classes":
            notation.classes += [self.defined(word) for word in words]
        elif directive == "%symbol":
            symbol, pattern = map(str, words)
            if any(len(other) != len(pattern) for other in notation.patterns):
                raise _fault(directive, "every symbol needs the same number of sensors")
            if notation.patterns.setdefault(pattern, symbol) != symbol:
                raise _fault(directive, f"{pattern} is already the symbol {notation.patterns[pattern]}")

    def defined(self, token: Token) -> str:
        if (name := _name(token)) not in self.heads:
            raise _fault(token, unknown("non-terminal", name, self.heads))
        return name

    def define(self, head: str, choice: Any) -> None:
        for sequence in choice.children:
            first = next(sequence.scan_values(lambda _: True), None)
            self.line = first.line if first else self.line
            self.notation.rules.append(rule := Rule(head, self.body(sequence)))
            self.notation.lines.setdefault(rule, self.line)

    def body(self, sequence: Any) -> tuple[str, ...]:
        body = tuple(symbol for item in sequence.children for symbol in self.symbols(item))
        if self.notation.reader == "layout" and len(body) % 2 == 0:
            raise InputError(
                f"line {self.line}: parts and relations must alternate, as in triangle on square"
            )
        return body

    def helper(self) -> str:
        self.helpers += 1
        return f"({self.helpers})"

    def symbols(self, item: Any) -> list[str]:
        if isinstance(item, str):
            return self.word(item)
        if item.data == "repeat":
            return self.repeat(*item.children)
        self.define(helper := self.helper(), item)
        return [helper]

    def word(self, token: Any) -> list[str]:
        """A word that names no rule is read letter by letter, so that A -> aB means what books mean by it."""
        if token.type == "NAME" or (token.type == "WORD" and _name(token) in self.heads):
            return [self.defined(token)]
        if self.notation.reader == "layout":
            symbols = [str(token)]
        elif token.type == "QUOTED":
            symbols = list(token[1:-1])
        elif re.search("[_-]", token) or any(c.isupper() and f"<{c}>" not in self.heads for c in token):
            problem = unknown("non-terminal", token, [name[1:-1] for name in self.heads])
            raise _fault(token, f"{problem} (a capital that is a symbol goes in quotes)")
        else:
            symbols = [f"<{c}>" if f"<{c}>" in self.heads else c for c in token if c != EMPTY]
        for symbol in filter(is_terminal, symbols):
            self.notation.terminals.setdefault(symbol, token.line)
        return symbols

    def repeat(self, item: Any, count: Token) -> list[str]:
        if self.notation.reader == "layout":
            raise _fault(count, "a layout repeats by recursion, as in <row> -> square | <row> left_of square")
        limits = {"*": "0,", "+": "1,", "?": "0,1"}.get(count, count).strip("^{}").split(",")
        least, most = int(limits[0]), int(limits[-1]) if limits[-1].strip() else None
        if not least <= (least if most is None else most) <= MOST_REPEATS:
            raise _fault(count, f"in {count}, give the lesser count first, and none above {MOST_REPEATS}")
        symbols = self.symbols(item)
        # In ab+, only the b repeats.
        before = symbols[:-1] if getattr(item, "type", None) == "WORD" else []
        unit, rest = symbols[len(before) :], list[str]()
        for _ in range(1 if most is None else most - least):
            helper = self.helper()
            again = [helper] if most is None else rest
            self.notation.rules += [Rule(helper, ()), Rule(helper, (*unit, *again))]
            rest = [helper]
        return [*before, *unit * least, *rest]


def shortest_sentences(rules: list[Rule] | tuple[Rule, ...]) -> dict[str, str]:
    """For each symbol from which some sentence follows, a shortest one."""
    shortest = {symbol: symbol for rule in rules for symbol in rule.body if is_terminal(symbol)}
    has_changed = True
    while has_changed:
        has_changed = False
        for head, body in rules:
            if all(symbol in shortest for symbol in body):
                sentence = "".join(shortest[symbol] for symbol in body)
                if head not in shortest or len(sentence) < len(shortest[head]):
                    shortest[head], has_changed = sentence, True
    return shortest
