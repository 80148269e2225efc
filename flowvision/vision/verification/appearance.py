"""What the image shows between a model's edges."""

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.probe import patch_at
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.pose import Pose, arm_to, zoomed
from flowvision.vision.maths.solver import add_equation, length, solve_damped
from flowvision.vision.verification import fit

CLUTTER_SLOPE = 0.4  # Of the part's own edges.
FEWEST_GREYS = 12
# Greys that correlate above this make up for part of a score's shortfall.
ALIKE, MOST_CREDIT = 0.8, 0.3
# A correlation may fall so far below 1, or less for a model whose edges all run two ways: windows and bricks
# have many near likenesses. Beyond that it costs, in proportion to the score's shortfall too, since light
# alone may change a whole part's greys.
ALLOWED, LESS_IF_SQUARE, MOST_SQUARE, COST, MOST_COST = 0.08, 0.07, 0.75, 40.0, 3.0
# Leaving out a third is an excuse if it removes most of the mismatch; less so for a square model.
PLAINLY_HIDDEN, HIDDEN_IF_SQUARE = 2.4, 1.5
# Beyond this share of its radius, a template may show its part's surroundings. Within, it has less contrast.
MIDDLE, MIDDLE_WEIGHT = 0.6, 0.8
GREY_AREA, MOST_GREYS = 120.0, 32.0  # The square pixels to an independent grey, and the most of those.
MOST_ALIKE = 0.98  # The highest correlation that is believed.
# Discs that hide about a third of a model, as centre and radius in its own radius: inside it, and at its
# sides.
HIDING = np.array(
    [(0, 0.45)]
    + [(far * 1j ** (turn / 2), wide) for turn in range(8) for far, wide in ((0.35, 0.48), (3.2, 3.0))]
)


@kernel
def _correlation(inner: Array, greys: Array, centre: complex, near: float, far: float) -> float:
    """Of the model's greys with the image's, from `near` to `far` around a centre. A ramp of light is taken
    from both."""
    sums = np.zeros((5, 6))
    for index in range(len(inner)):
        place, own, seen = np.complex128(inner[index].place), np.float64(inner[index].grey), greys[index]
        if seen == seen and near <= length(place - centre) < far:
            add_equation(sums, (1.0, place.real, place.imag, own, seen, 0.0), 1.0)
    if sums[0, 0] < FEWEST_GREYS:
        return ALIKE
    # Elimination leaves in each row what the terms before it do not explain.
    solve_damped(sums, 1e-6)
    own_squares, products, unexplained = sums[3, 3], sums[3, 4], sums[4, 4]
    return float(products / math.sqrt(max(products**2 + own_squares * unexplained, 1e-9)))


@kernel
def _mismatch(inner: Array, greys: Array, view: Any, whole: float) -> float:
    """By how much more than allowed the greys differ, unless in the surroundings or under something."""
    squareness = min(view.squareness, MOST_SQUARE)
    allowed, least = ALLOWED - LESS_IF_SQUARE * squareness, 1 - whole
    if least > allowed:
        least = min(least, MIDDLE_WEIGHT * (1 - _correlation(inner, greys, 0j, 0.0, MIDDLE * view.radius)))
    for disc in HIDING if least > allowed else HIDING[:0]:
        rest = 1 - _correlation(inner, greys, disc[0] * view.radius, disc[1].real * view.radius, math.inf)
        least = min(least, rest * max(PLAINLY_HIDDEN * rest / (1 - whole), HIDDEN_IF_SQUARE * squareness))
    return max(least - allowed, 0.0)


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
        whole = _correlation(inner, greys, 0j, 0.0, math.inf)
        credit = MOST_CREDIT * max(whole - ALIKE, 0.0) / (1 - ALIKE)
        row.score += (1 - row.score) * (credit - min(COST * _mismatch(inner, greys, view, whole), MOST_COST))
        tries = min((view.size * length(pose.turn)) ** 2 / GREY_AREA, MOST_GREYS)
        return tries / 2 * math.log10((1 - ALIKE**2) / (1 - min(max(whole, ALIKE), MOST_ALIKE) ** 2))
    return 0.0
