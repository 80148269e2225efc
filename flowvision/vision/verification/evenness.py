"""What the image shows beside a plain model's edges."""

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.probe import is_clear_of_sides, sample
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.pose import Pose, arm_to, normal_at, zoomed
from flowvision.vision.maths.solver import length
from flowvision.vision.verification import fit
from flowvision.vision.verification.score import MATCHED

# The greys so many pixels beside an outline deviate by less than `UNEVEN` of its contrast in one accident
# out of ten. Each tenfold change of that deviation is worth some significance, within limits.
BESIDE, BESIDE_POINTS, UNEVEN = 2.5, 48, 0.04
SMALLEST_EVEN = 16  # Pixels across a model. A smaller one has no room for such greys.
EVENNESS_WORTH, MOST_FOR_EVENNESS, MOST_AGAINST = 6.0, 1.0, 2.0
FEWEST_GREYS = 12


@borrowing
def _median(values: Array) -> float:
    """By counting, which is quick for a few values, and much quicker to compile than a sort."""
    median = math.inf
    for value in values:
        below = 0
        for index in range(len(values)):
            below += values[index] <= value
        if 2 * below >= len(values):
            median = min(median, value)
    return median


@kernel
def weigh_evenness(scene: fit.Scene, outline: Array, view: Any, pose: Pose, verdicts: Array) -> float:
    """The significance that a plain model gains or loses by the greys beside its matched edges.

    Either the part or its ground has one tone all around, but an accident borders on many things.
    """
    if view.pictorial or view.size * length(pose.turn) < SMALLEST_EVEN:
        return 0.0
    pose, (grey, left, top), window = zoomed(pose, 0.5**scene.level), scene.pixels, scene.window
    sides, count, contrast = np.empty((2, 2 * BESIDE_POINTS)), 0, 0.0
    for index in range(0, len(outline), max(len(outline) // BESIDE_POINTS, 1)):
        arm = arm_to(pose, outline[index].place)
        place, aside = pose.shift + arm, BESIDE * normal_at(pose, arm, outline[index].normal)
        if verdicts[index] == MATCHED and is_clear_of_sides(window, place, BESIDE):
            for side, there in enumerate((place + aside, place - aside)):
                sides[side, count] = sample(grey.ravel(), grey.shape[1], there.real, there.imag, left, top)
            step = abs(sides[0, count] - sides[1, count])
            if step > 0:  # Not so where a pixel is invalid.
                count, contrast = count + 1, contrast + step
    if count < FEWEST_GREYS:
        return 0.0
    deviation = math.inf
    for side in range(2):
        greys = sides[side, :count]
        usual = _median(greys)
        for index in range(count):
            greys[index] = abs(greys[index] - usual)
        deviation = min(deviation, _median(greys) * count / contrast)
    return min(
        max(EVENNESS_WORTH * math.log10(UNEVEN / max(deviation, 1e-9)), -MOST_AGAINST), MOST_FOR_EVENNESS
    )
