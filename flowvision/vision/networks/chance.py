"""How many matches like a given one a scene would hold by accident.

The accident is a scene with the same nodes and the same arcs, in which the arcs were dealt out at random.
"""

from __future__ import annotations

import functools
import math
import operator

import numpy as np

from flowvision.vision.networks.association import UNPAIRED, Association, State, islands_of


class Chance:
    def __init__(self, association: Association, models: int) -> None:
        self.association, self.models = association, models
        self._significances: dict[tuple[int, ...], float] = {}

    def significance(self, state: State) -> float:
        nodes = tuple(node for node, part in enumerate(state.partners) if part != UNPAIRED)
        if nodes not in self._significances:
            self._significances[nodes] = -self._log_expected(nodes)
        return self._significances[nodes]

    def _log_expected(self, nodes: tuple[int, ...]) -> float:
        association, scene = self.association, self.association.scene
        size, count = len(association.names), len(scene.names)
        # Any model, any number of its nodes, any choice of those, and any partners for them.
        ways = self.models * size * math.comb(size, len(nodes))
        log_expected = math.log10(
            ways * math.prod(association.candidates[each].bit_count() for each in nodes)
        )
        needed = {(min(arc[:2]), max(arc[:2])) for arc in association.arcs if not arc.is_optional}
        joined = sorted(pair for pair in needed if set(pair) <= set(nodes))
        if not joined:
            return log_expected
        for pair in joined:
            log_expected += math.log10(self._pairs_fitting(*pair) / scene.linked_pairs)
        # The neighbours of a part are often neighbours too, so it is no surprise that a loop closes.
        in_tree = size - len(islands_of(size, np.array(joined)))
        return log_expected + in_tree * math.log10(scene.linked_pairs / (count * (count - 1)))

    def _pairs_fitting(self, node: int, other: int) -> int:
        """How many pairs of scene nodes have all the arcs that these two need."""
        leads = [
            ends for arc, far, ends in self.association.leads[node] if far == other and not arc.is_optional
        ]
        return sum(
            functools.reduce(operator.and_, (ends.get(part, 0) for ends in leads)).bit_count()
            for part in leads[0]
        )
