"""From objects to strings, and from strings to classes."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from flowvision.engine.errors import GraphError
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.tables import Table, records
from flowvision.engine.values import Array, Value
from flowvision.vision.networks.masks import each_mask
from flowvision.vision.pixels.objects import Objects
from flowvision.vision.syntax.contours import ALPHABET, contour_string
from flowvision.vision.syntax.grammar import Grammar, bracketed
from flowvision.vision.syntax.scanning import NUMBERED, UNNAMED, Scanner

PLACE = ("ax", "ay", "left", "top", "right", "bottom")


@dataclass(frozen=True, eq=False)
class Language(Value):
    """Grammars by name, the `reader` that makes their strings, and its symbols for the sensors' patterns."""

    grammars: dict[str, Grammar]
    reader: str
    patterns: dict[str, str]


class Strings(Table):
    """A row for each `region`: its `symbols`, whether they are `closed` in a ring, and where it lies."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {"region": np.arange(1, len(self) + 1) + rows_before, **super().columns()}


class Parses(Strings):
    """Each string with its class. See `parse_strings` for the columns."""


@node
def pool_grammars(grammars: dict[str, Grammar]) -> Language:
    """Check that a set of grammars agree on how objects are read, and use only that reader's symbols."""
    readers = {grammar.notation.reader or "contour": name for name, grammar in grammars.items()}
    if len(readers) > 1:
        listed = " and ".join(f"'{name}' reads {reader}" for reader, name in readers.items())
        raise GraphError(f"the grammar {listed}; run them apart")
    (reader,), patterns = readers, dict[str, str]()
    for name, grammar in grammars.items():
        if reader == "layout":
            raise GraphError(f"the grammar '{name}' reads layouts; use the graph parse_layout")
        if reader == "contour" and grammar.notation.patterns:
            raise GraphError(f"the grammar '{name}' names sensors; add %reads columns or %reads rows")
        for pattern, symbol in grammar.notation.patterns.items():
            if patterns.setdefault(pattern, symbol) != symbol or len(set(map(len, patterns))) > 1:
                raise GraphError(f"the grammar '{name}' differs from another on %symbol {symbol} {pattern}")
    alphabet = ALPHABET if reader == "contour" else sorted({*(patterns or NUMBERED).values(), UNNAMED})
    for name, grammar in grammars.items() if reader != "text" else ():
        for symbol, line in grammar.notation.terminals.items():
            if symbol not in alphabet:
                raise GraphError(
                    f"the grammar '{name}', line {line}: '{symbol}' is no rule's name, nor is it a symbol "
                    f"of the {reader} reader, which has {' '.join(alphabet)}"
                )
    return Language(grammars, reader, patterns)


@node(split=Gather(), ordered=True)
def read_symbols(
    objects: Objects,
    language: Language | None = None,
    *,
    reader: Annotated[
        Literal["contour", "columns", "rows"], param("How to read objects if no grammars are there to say")
    ] = "contour",
) -> Strings:
    """Turn each object into a string: of its outline's local shapes, or of what a row of sensors sees.

    On an outline, `a` is the tip of a limb, `b` a length of straight side, `c` a deep notch, `d` a dent or
    a waist, and `e` a bulge or a corner. Sensors see `columns` from the left, or `rows` from the top.
    """
    way, patterns = (language.reader, language.patterns) if language else (reader, {})
    if way == "text":
        raise GraphError(
            "grammars that read text cannot read objects; give them %reads contour, columns or rows"
        )
    if way == "contour":
        strings = [contour_string(mask) for _, mask in each_mask(objects)]
    else:
        scanner = Scanner(patterns or NUMBERED)
        strings = [
            scanner.read(mask if way == "columns" else mask.T.copy()) for _, mask in each_mask(objects, 0)
        ]
    centres = _centroids(objects)
    return Strings(
        records(
            symbols=np.array(strings, str),
            closed=np.full(len(objects), way == "contour"),
            x=centres[0],
            y=centres[1],
            **{name: objects[name] for name in ("area", *PLACE)},
        )
    )


def _centroids(objects: Objects) -> list[Array]:
    runs, starts = objects.compact().items, np.cumsum(objects["count"]) - objects["count"]
    assert runs is not None
    lengths = (runs["right"] - runs["left"]).astype(np.int64)
    doubled = runs["left"].astype(np.int64) + runs["right"] - 1, 2 * runs["y"].astype(np.int64)
    return [np.add.reduceat(lengths * each, starts) / (2 * objects["area"]) for each in doubled]


@node(split=Gather(), ordered=True)
def parse_strings(
    strings: Strings,
    language: Language,
    *,
    tolerance: Annotated[
        int | None, param("The most wrong, missing or extra symbols; by default what the grammar says", ge=0)
    ] = None,
) -> Parses:
    """Give each string the class whose grammar accepts it with the fewest errors (Deguchi 3.2).

    `label` is the class and `model` its grammar's file; both are empty if none accepts the string. Classes
    that fit equally well are all named, as `2|8`. The symbols, read from the place `start`, are so many
    `errors` from the `sentence` whose parse is the `tree`.
    """

    @functools.cache
    def judge(string: str, closed: bool) -> tuple[Any, ...]:
        found = [
            (parse.label if grammar.notation.classes else name, name, parse)
            for name, grammar in language.grammars.items()
            for parse in grammar.parses(string, closed=closed, tolerance=tolerance)
        ]
        if not found:
            return "", "", -1, -1, "", ""
        best = min((parse for *_, parse in found), key=lambda parse: parse.errors)
        labels, models, _ = zip(*(each for each in found if each[2].errors == best.errors), strict=True)
        label, model = ("|".join(dict.fromkeys(names)) for names in (labels, models))
        return label, model, best.errors, best.start, best.sentence, bracketed(best.tree)

    verdicts = list(map(judge, strings["symbols"].tolist(), strings["closed"].tolist()))
    kinds = {"label": str, "model": str, "errors": int, "start": int, "sentence": str, "tree": str}
    new: dict[str, Array] = {
        name: np.array([each[i] for each in verdicts], kinds[name]) for i, name in enumerate(kinds)
    }
    old = {name: strings[name] for name in strings.rows.dtype.names or () if name not in new}
    return Parses(records(**{name: new.pop(name) for name in ("label", "model", "errors")}, **old, **new))
