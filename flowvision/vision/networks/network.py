"""Things with properties, joined by named relations (Deguchi 9.1)."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from flowvision.engine.documents import Document
from flowvision.engine.errors import InputError, unknown
from flowvision.engine.places import replacing
from flowvision.engine.values import Array, Value

FORMAT_VERSION = 1
ANY_RELATION = ""
# These say how much a model's node or arc counts. All other properties must be met by the scene's.
NODE_SETTINGS, ARC_SETTINGS = ("weight", "required"), ("weight", "optional")
Properties = dict[str, Any]
Arc = tuple[str, str, str, Properties]


class Vocabulary(NamedTuple):
    """All that a node which builds networks can say: properties with their words, if they are no numbers."""

    properties: Mapping[str, Sequence[str | bool] | None]
    relations: Sequence[str]
    measures: Sequence[str]


class NumberedArcs(NamedTuple):
    """Each arc's ends as places among the nodes, and its relation as a place among the `words`."""

    words: list[str]
    sources: Array
    relations: Array
    targets: Array


@dataclass(frozen=True, eq=False)
class MeasuredArcs(Value, Sequence[Arc]):
    """Arcs that all have the same `measures`, held as columns: a page of print has a hundred thousand."""

    names: list[str]
    words: list[str]
    sources: Array
    relations: Array
    targets: Array
    measures: Array

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        measures = dict(zip(self.measures.dtype.names or (), self.measures[index].tolist(), strict=True))
        source, target = self.names[self.sources[index]], self.names[self.targets[index]]
        return source, self.words[self.relations[index]], target, measures


@dataclass(frozen=True, eq=False, init=False)
class Network(Document):
    """`nodes` gives each name's properties. An arc is `(source, relation, target)`, and may add properties.

    An arc `(source, target)` has no name. Relations in `symmetric` hold both ways. In a model, a property may
    be a list of choices or a range `{"min": 1, "max": 2}`.
    """

    nodes: dict[str, Properties]
    arcs: Sequence[Arc]
    symmetric: list[str]

    def __init__(
        self,
        nodes: Mapping[Any, Mapping[str, Any]],
        arcs: Iterable[Sequence[Any] | str] = (),
        symmetric: Iterable[str] = (),
    ) -> None:
        named = {str(name): _checked(f"the node '{name}'", each) for name, each in nodes.items()}
        if len(named) < len(nodes):
            raise InputError("two nodes have names that read the same")
        vars(self).update(
            nodes=named, arcs=[_arc(each, named) for each in arcs], symmetric=sorted(map(str, symmetric))
        )

    @classmethod
    def measured(cls, nodes: dict[str, Properties], arcs: MeasuredArcs) -> Self:
        """From what a node has measured, which needs no checks."""
        network = cls({})
        vars(network).update(nodes=nodes, arcs=arcs)
        return network

    @classmethod
    def is_one(cls, given: Any) -> bool:
        return super().is_one(given) or hasattr(given, "is_directed")

    @classmethod
    def of(cls, given: Any) -> Self:
        """A network, or a NetworkX graph, whose edges are named by their `relation` or their `label`."""
        if not hasattr(given, "is_directed"):
            return super().of(given)
        arcs = []
        for source, target, data in given.edges(data=True):
            rest = dict(data)
            relation = rest.pop("relation" if "relation" in rest else "label", ANY_RELATION)
            arcs.append((source, str(relation), target, rest))
        symmetric = () if given.is_directed() else {arc[1] for arc in arcs}
        return cls(dict(given.nodes(data=True)), arcs, symmetric)

    def to_networkx(self) -> Any:
        """A `MultiDiGraph`, in which a symmetric relation has an edge each way."""
        import networkx as nx

        graph = nx.MultiDiGraph()
        graph.add_nodes_from(self.nodes.items())
        for source, relation, target, properties in self.arcs:
            for ends in [(source, target), (target, source)][: 1 + (relation in self.symmetric)]:
                graph.add_edges_from([(*ends, {**properties, "relation": relation})])
        return graph

    def columns(self) -> dict[str, Array]:
        """A row for each arc, with the places of its ends if the nodes have them."""
        words, sources, relations, targets = self.numbered_arcs()
        names = np.array(list(self.nodes), str)
        columns = {
            "source": names[sources],
            "relation": np.array(words, str)[relations],
            "target": names[targets],
        }
        x, y = (self.numbers(axis, self.nodes) for axis in "xy")
        return columns | {"x0": x[sources], "y0": y[sources], "x1": x[targets], "y1": y[targets]}

    def numbered_arcs(self) -> NumberedArcs:
        if isinstance(arcs := self.arcs, MeasuredArcs):
            return NumberedArcs(arcs.words, arcs.sources, arcs.relations, arcs.targets)
        nodes = {name: number for number, name in enumerate(self.nodes)}
        words = {word: number for number, word in enumerate(dict.fromkeys(arc[1] for arc in arcs))}
        rows = [(nodes[source], words[relation], nodes[target]) for source, relation, target, _ in arcs]
        return NumberedArcs(list(words), *np.array(rows, np.int64).reshape(-1, 3).T)

    def arcs_meeting(self, numbers: Array, demanded: Properties) -> Array:
        """Whether each of these arcs has the demanded properties."""
        if not isinstance(arcs := self.arcs, MeasuredArcs):
            return np.array([meets(arcs[each][3], demanded) for each in numbers.tolist()], bool)
        is_met = np.ones(len(numbers), bool)
        for key, wanted in demanded.items():
            if key not in (arcs.measures.dtype.names or ()):
                return np.zeros(len(numbers), bool)
            values = arcs.measures[key][numbers]
            if isinstance(wanted, dict):
                is_met &= (wanted.get("min", -math.inf) <= values) & (values <= wanted.get("max", math.inf))
            else:
                is_met &= np.array([meets({key: each}, {key: wanted}) for each in values.tolist()], bool)
        return is_met

    def numbers(self, key: str, names: Iterable[str]) -> Array:
        """One property of these nodes; NaN where it is no number."""
        values = [self.nodes[name].get(key) for name in names]
        return np.array([value if is_number(value) else np.nan for value in values], float)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As TOML."""
        import tomli_w

        if Path(path).suffix.lower() == ".graphml":
            raise InputError(f"{path}: networks are saved as TOML; NetworkX writes GraphML of to_networkx()")
        arcs = [list(arc if arc[3] else arc[:3]) for arc in self.arcs]
        content = {"version": FORMAT_VERSION, "symmetric": self.symmetric, "arcs": arcs, "nodes": self.nodes}
        with replacing(Path(path)) as file:
            file.write(tomli_w.dumps(content).encode())

    def check_words(self, vocabulary: Vocabulary) -> None:
        """A misspelt word would never match, and nothing would say why."""
        for name, properties in self.nodes.items():
            for key, wanted in demands(properties, NODE_SETTINGS).items():
                if key not in vocabulary.properties:
                    known = [*vocabulary.properties, *NODE_SETTINGS]
                    raise InputError(f"the node '{name}': {unknown('property', key, known)}")
                _check_value(f"the node '{name}'", key, wanted, vocabulary.properties[key])
        for source, relation, target, properties in self.arcs:
            where = f"the arc '{source} {relation} {target}'"
            if relation not in (ANY_RELATION, *vocabulary.relations):
                raise InputError(f"{where}: {unknown('relation', relation, vocabulary.relations)}")
            for key, wanted in demands(properties, ARC_SETTINGS).items():
                if key not in vocabulary.measures:
                    known = [*vocabulary.measures, *ARC_SETTINGS]
                    raise InputError(f"{where}: {unknown('property', key, known)}")
                _check_value(where, key, wanted, None)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def demands(properties: Properties, settings: Sequence[str]) -> Properties:
    return {key: value for key, value in properties.items() if key not in settings}


def meets(properties: Properties, demanded: Properties) -> bool:
    for key, wanted in demanded.items():
        value: Any = properties.get(key)
        if isinstance(wanted, dict):
            if not (
                is_number(value) and wanted.get("min", -math.inf) <= value <= wanted.get("max", math.inf)
            ):
                return False
        elif value != wanted and not (isinstance(wanted, list) and value in wanted):
            return False
    return True


def _check_value(where: str, key: str, wanted: Any, words: Sequence[str | bool] | None) -> None:
    if words is None:
        if not isinstance(wanted, dict):
            raise InputError(f"{where}: {key} is measured, so give it a range like {{ min = 1, max = 2 }}")
        return
    for choice in wanted if isinstance(wanted, list) else [wanted]:
        if choice not in words:
            raise InputError(f"{where}: {unknown(key, str(choice), [str(each).lower() for each in words])}")


def _plain(where: str, value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, list | tuple):
        return [_plain(where, each) for each in value]
    if isinstance(value, Mapping):
        limits = {key: _plain(where, each) for key, each in value.items()}
        is_range = limits and limits.keys() <= {"min", "max"} and all(map(is_number, limits.values()))
        if not is_range or not limits.get("min", -math.inf) <= limits.get("max", math.inf):
            raise InputError(f"{where} is no range; write it like {{ min = 1, max = 2 }}")
        return limits
    if type(value) not in (str, bool, int, float):
        raise InputError(f"{where} must be a number, text, true or false, not {value!r:.40}")
    return value


def _checked(where: str, properties: Any) -> Properties:
    if not isinstance(properties, Mapping):
        raise InputError(f'{where} needs a table of properties, like {{ shape = "triangle" }}')
    return {str(key): _plain(f"{where}: {key}", value) for key, value in properties.items()}


def _arc(given: Any, nodes: Mapping[str, Any]) -> Arc:
    words = given.split() if isinstance(given, str) else [*given] if isinstance(given, Sequence) else []
    properties = words.pop() if words and isinstance(words[-1], Mapping) else {}
    if len(words) not in (2, 3):
        raise InputError(f'the arc {given!r:.60} must read like ["head", "touches", "handle"]')
    source, target, where = str(words[0]), str(words[-1]), f"the arc '{' '.join(map(str, words))}'"
    for end in (source, target):
        if end not in nodes:
            raise InputError(f"{where}: {unknown('node', end, nodes)}")
    return source, str(words[1]) if len(words) == 3 else ANY_RELATION, target, _checked(where, properties)
