"""Which curves hang together in space, and which of these bodies lies in front (Lowe 5.1)."""

from __future__ import annotations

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
    layers = np.zeros(len(kinds), np.int64)
    found, outweighed = _layers(hiding)
    layers[list(found)] = list(found.values())
    return bodies, layers[bodies], outweighed


def _layers(hiding: dict[int, dict[int, list[Tie]]]) -> tuple[dict[int, int], set[int]]:
    """Walks from each body to those in front. A circle costs only the way back to its slightest step."""
    layers, outweighed = dict[int, int](), set[int]()
    for first in list(hiding):
        path = {} if first in layers else {first: iter(list(hiding[first]))}
        while path:
            body = next(reversed(path))
            near = next((each for each in path[body] if each not in layers), None)
            if near is None:
                layers[body] = max((layers[each] + 1 for each in hiding[body]), default=0)
                del path[body]
            elif near not in path:
                path[near] = iter(list(hiding[near]))
            else:
                circle = [*itertools.dropwhile(near.__ne__, path), near]
                far, near = min(
                    itertools.pairwise(circle),
                    key=lambda step: sum(tie.significance for tie in hiding[step[0]][step[1]]),
                )
                outweighed |= {tie.group for tie in hiding[far].pop(near)}
                while next(reversed(path)) != far:
                    path.popitem()
    return layers, outweighed
