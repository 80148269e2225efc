"""Which nodes of a model and a scene may pair, and which pairs go together (Deguchi 9.3.1).

This is the association graph, worked out only as far as a search asks. A set of scene nodes is the bits of
an integer.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.vision.maths.spatial import connect
from flowvision.vision.networks.network import (
    ANY_RELATION,
    ARC_SETTINGS,
    NODE_SETTINGS,
    Network,
    Properties,
    demands,
    is_number,
    meets,
)

UNPAIRED = -1


@dataclass(frozen=True)
class Rules:
    """What counts as a matching. See `match_networks`."""

    min_score: float = 0.0
    max_missing: int | None = None
    connected: bool = False
    induced: bool = False


class State(NamedTuple):
    """Each model node's partner and remaining `choices`, the weight `gained`, and a `bound` on all gains."""

    partners: tuple[int, ...]
    choices: tuple[int, ...]
    gained: float
    bound: float

    @property
    def size(self) -> int:
        return len(self.partners) - self.partners.count(UNPAIRED)


class Arc(NamedTuple):
    source: int
    target: int
    relation: str
    demanded: Properties
    weight: float
    is_optional: bool
    is_symmetric: bool


def members(bits: int) -> Iterator[int]:
    while bits:
        yield (lowest := bits & -bits).bit_length() - 1
        bits ^= lowest


def check_model(model: Network) -> None:
    if not model.nodes:
        raise InputError("a model needs at least one node")
    named = [(f"the node '{name}'", properties, "optional") for name, properties in model.nodes.items()]
    for source, relation, target, properties in model.arcs:
        named.append((f"the arc '{source} {relation} {target}'", properties, "required"))
        if source == target:
            raise InputError(f"{named[-1][0]} joins a node to itself; make it a property of the node")
    for where, properties, misplaced in named:
        if misplaced in properties:
            raise InputError(f"{where}: nodes may be marked required, and arcs optional, not the reverse")
        if not (is_number(weight := properties.get("weight", 1)) and 0 < weight < math.inf):
            raise InputError(f"{where}: the weight must be a number above 0, not {weight!r}")
        for switch in ("required", "optional"):
            if not isinstance(properties.get(switch, False), bool):
                raise InputError(f"{where}: {switch} is true or false, not {properties[switch]!r}")


class Scene:
    """A network with its nodes numbered, and a link for each way in which each arc holds."""

    def __init__(self, network: Network) -> None:
        self.network, self.names = network, list(network.nodes)
        self.everything = (1 << len(self.names)) - 1
        self.words, sources, relations, targets = network.numbered_arcs()
        both_ways = np.flatnonzero(np.isin(self.words, network.symmetric)[relations])
        self.arcs = np.r_[np.arange(len(sources)), both_ways]
        self.sources, self.targets = np.r_[sources, targets[both_ways]], np.r_[targets, sources[both_ways]]
        self.relations = relations[self.arcs]

    def fitting(self, arc: Arc) -> Array:
        """The links that may stand for a model's arc."""
        is_named = np.array([arc.relation in (ANY_RELATION, word) for word in self.words], bool)
        links = np.flatnonzero(is_named[self.relations])
        return links[self.network.arcs_meeting(self.arcs[links], arc.demanded)]

    def ends(self, links: Array, forwards: bool, backwards: bool) -> dict[int, int]:
        """For each node, those that the links lead to."""
        ends, sources, targets = defaultdict[int, int](int), self.sources[links], self.targets[links]
        for starts, stops in [(sources, targets)] * forwards + [(targets, sources)] * backwards:
            for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
                ends[start] |= 1 << stop
        return ends

    @functools.cached_property
    def linked_pairs(self) -> int:
        """How many ordered pairs of nodes have an arc between them, either way."""
        low, high = np.minimum(self.sources, self.targets), np.maximum(self.sources, self.targets)
        keys = np.sort((low * len(self.names) + high)[low < high])
        return 2 * int(np.count_nonzero(np.diff(keys, prepend=-1)))

    def islands(self) -> list[int]:
        return islands_of(len(self.names), np.stack([self.sources, self.targets], axis=1))


def islands_of(count: int, pairs: Array) -> list[int]:
    islands = defaultdict[int, int](int)
    for node, island in enumerate(connect(count, pairs)[1].tolist()):
        islands[island] |= 1 << node
    return sorted(islands.values())


class Association:
    def __init__(self, model: Network, scene: Scene, rules: Rules) -> None:
        check_model(model)
        self.scene, self.rules, self.names = scene, rules, list(model.nodes)
        number, nodes = {name: index for index, name in enumerate(self.names)}, model.nodes.values()
        self.weights = [float(each.get("weight", 1)) for each in nodes]
        self.required = [index for index, each in enumerate(nodes) if each.get("required")]
        self.arcs = [
            Arc(
                number[source],
                number[target],
                relation,
                demands(properties, ARC_SETTINGS),
                float(properties.get("weight", 1)),
                properties.get("optional", False),
                relation in model.symmetric,
            )
            for source, relation, target, properties in model.arcs
        ]
        self.total = sum(self.weights) + sum(arc.weight for arc in self.arcs)
        self.candidates = [
            sum(1 << part for part, each in enumerate(scene.network.nodes.values()) if meets(each, demanded))
            for demanded in (demands(node, NODE_SETTINGS) for node in nodes)
        ]
        self.neighbours = [0] * len(self.names)
        for arc in self.arcs:
            self.neighbours[arc.source] |= (not arc.is_optional) << arc.target
            self.neighbours[arc.target] |= (not arc.is_optional) << arc.source
        needed = [arc[:2] for arc in self.arcs if not arc.is_optional]
        self.pieces = islands_of(len(self.names), np.array(needed, int).reshape(-1, 2))
        self.links = [scene.fitting(arc) for arc in self.arcs]
        # For each node and each of its arcs: the arc, its other node, and where that may be for each partner.
        self.leads: list[list[tuple[Arc, int, dict[int, int]]]] = [[] for _ in self.names]
        for arc, links in zip(self.arcs, self.links, strict=True):
            self.leads[arc.source].append((arc, arc.target, scene.ends(links, True, arc.is_symmetric)))
            self.leads[arc.target].append((arc, arc.source, scene.ends(links, arc.is_symmetric, True)))
        self._consequences: dict[tuple[int, int], tuple[list[int], list[tuple[int, int, float]]]] = {}
        self._strangers: dict[tuple[int, int], dict[int, int]] = {}

    def root(self, available: int) -> State:
        return self._state((UNPAIRED,) * len(self.names), tuple(c & available for c in self.candidates), 0)

    def pair(self, state: State, node: int, part: int) -> State:
        allowed, gains = self.consequences(node, part)
        gained = state.gained + self.weights[node]
        for other, ends, weight in gains:
            if state.partners[other] != UNPAIRED and ends >> state.partners[other] & 1:
                gained += weight
        partners = (*state.partners[:node], part, *state.partners[node + 1 :])
        return self._state(
            partners, tuple(a & b for a, b in zip(state.choices, allowed, strict=True)), gained
        )

    def narrow(self, state: State, node: int, choices: int) -> State:
        """With no choices, the node is missing."""
        return self._state(
            state.partners, (*state.choices[:node], choices, *state.choices[node + 1 :]), state.gained
        )

    def next_node(self, state: State) -> int | None:
        """Of those that may be paired next, the one with the fewest choices."""
        open_nodes = [node for node, choices in enumerate(state.choices) if choices]
        if self.rules.connected:
            paired = sum(1 << node for node, part in enumerate(state.partners) if part != UNPAIRED)
            unbegun = sum(piece for piece in self.pieces if not piece & paired)
            open_nodes = [
                node for node in open_nodes if self.neighbours[node] & paired or unbegun >> node & 1
            ]
        return min(open_nodes, key=lambda node: state.choices[node].bit_count(), default=None)

    def is_matching(self, state: State) -> bool:
        """Whether it keeps the rules if all the nodes that are still open stay missing."""
        is_there = [part != UNPAIRED for part in state.partners]
        return any(is_there) and self._is_enough(is_there, state.gained)

    def _is_enough(self, is_there: list[bool], weight: float) -> bool:
        return (
            weight >= (self.rules.min_score - 1e-9) * self.total
            and all(is_there[node] for node in self.required)
            and (self.rules.max_missing is None or is_there.count(False) <= self.rules.max_missing)
        )

    def _state(self, partners: tuple[int, ...], choices: tuple[int, ...], gained: float) -> State:
        may_be = [bool(each) or part != UNPAIRED for each, part in zip(choices, partners, strict=True)]
        bound = gained + sum(weight for weight, each in zip(self.weights, choices, strict=True) if each)
        for source, target, _, _, weight, _, _ in self.arcs:
            if (choices[source] or choices[target]) and may_be[source] and may_be[target]:
                bound += weight
        return State(partners, choices, gained, bound if self._is_enough(may_be, bound) else -math.inf)

    def consequences(self, node: int, part: int) -> tuple[list[int], list[tuple[int, int, float]]]:
        """The partners that a pair leaves to each model node; and those that earn each arc's weight."""
        if (node, part) in self._consequences:
            return self._consequences[node, part]
        allowed, gains = [~(1 << part)] * len(self.names), []
        allowed[node] = 0
        for arc, other, leads in self.leads[node]:
            gains.append((other, ends := leads.get(part, 0), arc.weight))
            allowed[other] &= -1 if arc.is_optional else ends
        for other in range(len(allowed)) if self.rules.induced else ():
            allowed[other] &= ~self._unexplained(node, other).get(part, 0)
        self._consequences[node, part] = allowed, gains
        return allowed, gains

    def _unexplained(self, node: int, other: int) -> dict[int, int]:
        """For each partner of a node, the scene nodes with a relation to it that the other node lacks."""
        if (node, other) not in self._strangers:
            scene, found = self.scene, self._strangers.setdefault((node, other), defaultdict(int))
            ends = zip(scene.sources.tolist(), scene.relations.tolist(), scene.targets.tolist(), strict=True)
            links, explained = list(ends), set()
            for arc, fitting in zip(self.arcs, self.links, strict=True):
                for link in fitting.tolist() if {node, other} == {arc.source, arc.target} else ():
                    source, relation, target = links[link]
                    is_mutual = scene.words[relation] in scene.network.symmetric
                    for is_outgoing in {node == arc.source, (node == arc.source) != arc.is_symmetric}:
                        own, end = (source, target) if is_outgoing else (target, source)
                        explained |= {
                            (own, end, relation, way) for way in (is_outgoing, is_outgoing != is_mutual)
                        }
            for source, relation, target in links:
                for own, end, is_outgoing in ((source, target, True), (target, source, False)):
                    found[own] |= ((own, end, relation, is_outgoing) not in explained) << end
        return self._strangers[node, other]

    def pairs(self, state: State) -> dict[str, str]:
        named = zip(self.names, state.partners, strict=True)
        return {name: self.scene.names[part] for name, part in named if part != UNPAIRED}


def association_graph(model: Any, scene: Any, *, induced: bool = False) -> Any:
    """A NetworkX graph of the pairs `(model node, scene node)` that agree, joined where they go together."""
    import networkx as nx

    association = Association(Network.of(model), Scene(Network.of(scene)), Rules(induced=induced))
    graph, nodes, parts = nx.Graph(), association.names, association.scene.names
    for node, candidates in enumerate(association.candidates):
        for part in members(candidates):
            graph.add_node(pair := (nodes[node], parts[part]))
            for other, allowed in enumerate(association.consequences(node, part)[0]):
                ends = members(allowed & association.candidates[other])
                graph.add_edges_from((pair, (nodes[other], parts[end])) for end in ends)
    return graph
