"""How many matches as good as one the image should hold by accident (Lowe 3.1).

An accidental edge lies anywhere near the outline, but a true one lies on it. So edges are counted in
classes of distance, each point by its `worth`.
"""

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.probe import MATCH_DISTANCE
from flowvision.vision.matching.views import ALLOW
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.pose import AFFINE, PROJECTIVE, Pose
from flowvision.vision.maths.significance import log_chance_of_hits, significance
from flowvision.vision.maths.solver import length
from flowvision.vision.verification import fit

DISTANCES = (0.12, 0.3, 0.75, MATCH_DISTANCE)
INDEPENDENT_SPACING = 5.5  # Pixels along an outline, within which edges are taken to repeat each other.
END_TRIES = 3.0  # What even the shortest outline is worth.
LEAST_CHANCE = 0.1  # Of an edge near a point. Images hold shapes, even where they look empty.
BESIDE, BESIDE_POINTS = 6.0, 48
OWN_EDGES = 0.05  # About this share of the probes beside an outline meet the object's other edges.
SWELL_COST = 5.0
# The cost of each class's further unknowns, which a fit spends on making an accident look good. Under
# perspective, any four sides fit any other four.
AFFINE_POSES, PROJECTIVE_POSES = 300.0, 3e4


@kernel
def chance_beside(scene: fit.Scene, outline: Array, pose: Pose, gain: float) -> float:
    """The chance of an edge, measured on the spot. The readings stay as they were."""
    stride, accidents, kept = max(len(outline) // BESIDE_POINTS, 1), 0, scene.readings[: len(outline)].copy()
    for aside in (-BESIDE, BESIDE):
        fit.read_edges(scene, outline, stride, pose, 1, aside)
        accidents += fit.count_matches(scene, outline, stride, gain)
    for index in range(len(outline)):
        scene.readings[index] = kept[index]
    return min(max(accidents * stride / (2 * len(outline)) - OWN_EDGES, LEAST_CHANCE), 0.9)


@kernel
def _log_chance(
    scene: fit.Scene,
    outline: Array,
    stride: int,
    view: Any,
    zoom: float,
    gain: float,
    chance: float,
    swell: float,
) -> float:
    hits, worth = np.zeros(len(DISTANCES)), 0.0
    for index in range(0, len(outline), stride):
        reading, point = scene.readings[index], outline[index]
        worth += point.worth * (reading.seen or view.border != ALLOW)
        if fit.is_in_place(reading, math.inf) and reading.strength > fit.FAINT * gain * point.strength:
            for number in range(len(DISTANCES)):
                if abs(reading.offset + swell) < DISTANCES[number]:
                    hits[number] += point.worth
                    break
    tries = min(worth * stride * zoom / INDEPENDENT_SPACING + END_TRIES, len(outline))
    # Class by class, among the tries that no nearer class has taken.
    log_chance, per_worth, nearer = 0.0, tries / max(worth, 1e-9), 0.0
    for number in range(len(DISTANCES)):
        within = chance * DISTANCES[number] / MATCH_DISTANCE
        log_chance += log_chance_of_hits(hits[number] * per_worth, tries, (within - nearer) / (1 - nearer))
        tries, nearer = max(tries - hits[number] * per_worth, 0.0), within
    return log_chance


@kernel
def significance_of(
    scene: fit.Scene,
    outline: Array,
    stride: int,
    view: Any,
    pose: Pose,
    gain: float,
    chance: float,
    places: int,
) -> float:
    """From the last readings of `outline`. `places` counts the image's pixels for each view of the
    library."""
    zoom, swell = length(pose.turn) * 0.5**scene.level, pose.swell * 0.5**scene.level
    # An outline that had to swell is either less exact, or one of more that could have been tried.
    log_chance = min(
        _log_chance(scene, outline, stride, view, zoom, gain, chance, swell),
        _log_chance(scene, outline, stride, view, zoom, gain, chance, 0.0) + SWELL_COST,
    )
    steps = view.radius * zoom / MATCH_DISTANCE
    angles = max(2 * view.play * steps / view.symmetry, 1.0)
    scales = 1 + math.log(view.most_scale / view.least_scale) * steps
    shifts = max(places / (MATCH_DISTANCE * 2**scene.level) ** 2, 1.0)
    slants = (
        PROJECTIVE_POSES if view.unknowns == PROJECTIVE else AFFINE_POSES if view.unknowns == AFFINE else 1.0
    )
    return significance(log_chance, 2 * shifts * angles * scales * slants)
