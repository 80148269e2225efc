"""Which curves hang together in space, and which of these bodies lies in front (Lowe 5.1)."""

from __future__ import annotations

import graphlib
import itertools
from collections import defaultdict

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.inference.space.beliefs import MARKING, SHADOW
from flowvision.vision.inference.space.ties import Tie, Way
from flowvision.vision.maths.spatial import connect


def order_in_depth(ties: list[Tie], kinds: Array) -> tuple[Array, Array, set[int]]:
    """For each curve the longest of its body, and that body's layer; and the groups that were outweighed.

    Layer 0 is hidden by nothing. Where the order runs in a circle, its slightest step is given up.
    """
    is_shadow = kinds == SHADOW
    ties = [tie for tie in ties if tie.way is not Way.CROSSES and is_shadow[tie.one] == is_shadow[tie.other]]
    is_step = [tie.way is Way.ENDS_ON and kinds[tie.one] not in (MARKING, SHADOW) for tie in ties]
    joins = [(tie.one, tie.other) for tie, step in zip(ties, is_step, strict=True) if not step]
    _, bodies = connect(len(kinds), np.array(joins, np.int64).reshape(-1, 2))
    bodies = np.unique(bodies, return_index=True)[1][bodies]

    hiding: dict[int, dict[int, list[Tie]]] = defaultdict(dict)
    for tie in itertools.compress(ties, is_step):
        if bodies[tie.one] != bodies[tie.other]:
            hiding[int(bodies[tie.one])].setdefault(int(bodies[tie.other]), []).append(tie)
    outweighed = set()
    while True:
        try:
            order = list(graphlib.TopologicalSorter(hiding).static_order())
            break
        except graphlib.CycleError as cycle:
            steps = itertools.pairwise(cycle.args[1])
            near, far = min(steps, key=lambda step: sum(tie.significance for tie in hiding[step[1]][step[0]]))
            outweighed |= {tie.group for tie in hiding[far].pop(near)}
    layers = np.zeros(len(kinds), np.int64)
    for body in order:
        layers[body] = max((layers[near] + 1 for near in hiding.get(body, ())), default=0)
    return bodies, layers[bodies], outweighed
