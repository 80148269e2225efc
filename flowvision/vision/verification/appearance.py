"""What the image shows between a model's edges."""

import cmath
import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.probe import patch_at
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.pose import Pose, arm_to, zoomed
from flowvision.vision.maths.solver import dot
from flowvision.vision.verification import fit

CLUTTER_SLOPE = 0.4  # Of the part's own edges.
FEWEST_GREYS = 12
# Greys that correlate above this make up for part of a score's shortfall.
ALIKE, MOST_CREDIT = 0.8, 0.3
# Below this they cost, even if the worst side of the model is taken to be hidden.
UNALIKE, COST, MOST_COST = 0.92, 1.0, 0.2
GREY_TRIES, MOST_ALIKE = 16, 0.98  # The independent greys of a template, and the most that is believed.
HIDDEN_FROM = 0.2  # Of the radius: beyond this line lies about a third of a model.


@kernel
def _correlation(inner: Array, greys: Array, away: complex, limit: float) -> float:
    """Of the model's greys with the image's, over the points that lie at most `limit` along `away`."""
    count = own = seen = own_squares = seen_squares = products = 0.0
    for index in range(len(inner)):
        one, other = np.float64(inner[index].grey), greys[index]
        if other == other and dot(away, inner[index].place) <= limit:
            count, own, seen, products = count + 1, own + one, seen + other, products + one * other
            own_squares, seen_squares = own_squares + one * one, seen_squares + other * other
    if count < FEWEST_GREYS:
        return ALIKE
    spreads = (count * own_squares - own * own) * (count * seen_squares - seen * seen)
    return (count * products - own * seen) / math.sqrt(max(spreads, 1e-9))


@kernel
def weigh_appearance(scene: fit.Scene, inner: Array, view: Any, pose: Pose, gain: float, row: Any) -> float:
    """Measure the clutter; and for a pictorial model, move the score by how well the greys agree.

    Returns the significance that the greys add.
    """
    pose, greys, blanks, cluttered = zoomed(pose, 0.5**scene.level), np.empty(len(inner)), 0, 0
    for index in range(len(inner)):
        point = inner[index]
        grey, slope = patch_at(scene.pixels, scene.window, pose.shift + arm_to(pose, point.place))
        greys[index] = scene.contrast * grey
        if point.strength > 0:
            blanks, cluttered = blanks + 1, cluttered + (slope > CLUTTER_SLOPE * gain * point.strength)
    row.clutter = cluttered / max(blanks, 1)
    if view.pictorial and len(inner) >= FEWEST_GREYS:
        best = whole = _correlation(inner, greys, 0j, 0.0)
        for side in range(8):
            best = max(
                best,
                _correlation(inner, greys, cmath.exp(2j * math.pi * side / 8), HIDDEN_FROM * view.radius),
            )
        row.score += (1 - row.score) * MOST_CREDIT * max(whole - ALIKE, 0.0) / (1 - ALIKE)
        row.score -= min(COST * max(UNALIKE - best, 0.0), MOST_COST)
        return GREY_TRIES / 2 * math.log10((1 - ALIKE**2) / (1 - min(max(whole, ALIKE), MOST_ALIKE) ** 2))
    return 0.0
