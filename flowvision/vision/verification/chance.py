"""How many matches as good as one the image should hold by accident (Lowe 3.1)."""

import math
from typing import Any

from flowvision.engine.values import Array
from flowvision.vision.matching.probe import MATCH_DISTANCE
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.pose import Pose
from flowvision.vision.maths.significance import log_chance_of_hits, significance
from flowvision.vision.maths.solver import length
from flowvision.vision.verification import fit

INDEPENDENT_SPACING = 5.0  # Pixels along an outline, within which edges are taken to repeat each other.
LEAST_CHANCE = 0.06
BESIDE_POINTS = 64


@kernel
def significance_of(
    scene: fit.Scene, outline: Array, view: Any, pose: Pose, gain: float, places: float
) -> float:
    """From the last readings of `outline`. The chance of an edge is measured on the spot, beside the outline."""
    matched = fit.count_matches(scene, outline, 1, gain) / len(outline)
    stride, accidents = max(len(outline) // BESIDE_POINTS, 1), 0
    for aside in (-6.0, 6.0):
        fit.read_edges(scene, outline, stride, pose, 1, aside)
        accidents += fit.count_matches(scene, outline, stride, gain)
    chance = min(max(accidents * stride / (2 * len(outline)), LEAST_CHANCE), 0.9)
    zoom, step = length(pose.turn) * 0.5**scene.level, 2 * MATCH_DISTANCE
    worth = 0.0
    for point in outline:
        worth += point.worth
    tries = min(worth * zoom / INDEPENDENT_SPACING, len(outline))
    angles = max(2 * view.play * view.radius * zoom / step / view.symmetry, 1.0)
    scales = 1 + math.log(view.most_scale / view.least_scale) * view.radius * zoom / step
    poses = 2 * max(places / (step * 2**scene.level) ** 2, 1.0) * angles * scales
    return significance(log_chance_of_hits(matched * tries, tries, chance), poses)
