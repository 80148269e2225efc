"""The turns and reflections that take a point pattern onto itself."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.places import as_pairs
from flowvision.vision.points.neighbours import search_tree

TOLERANCE = 0.01  # In spacings: enough for rounded coordinates.
SAMPLES = 16


class Symmetry(NamedTuple):
    """A point p of one pattern comes to lie at `turn * p + shift`, on the point `images[p]` of another."""

    turn: complex
    shift: complex
    images: Array


def congruences(places: Array, target: Array, spacing: float) -> list[Symmetry]:
    """Every rigid motion that puts one pattern on another of as many points."""
    arms, target_arms = places - places.mean(), target - target.mean()
    tree, reach, longest = search_tree(target_arms), TOLERANCE * spacing, arms[np.argmax(abs(arms))]
    found = []
    for arm in target_arms[abs(abs(target_arms) - abs(longest)) <= reach]:
        turn = arm / longest / abs(arm / longest)
        if tree.query(as_pairs(turn * arms[:SAMPLES]))[0].max() <= reach:
            distances, images = tree.query(as_pairs(turn * arms))
            if distances.max() <= reach and len(np.unique(images)) == len(images):
                found.append(Symmetry(turn, target.mean() - turn * places.mean(), images))
    return found
