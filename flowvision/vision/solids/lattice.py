"""Walls, shelves and façades are lattices of lines, in which the outline of a block is no surprise."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.edges import squared_contrast
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.solver import dot
from flowvision.vision.maths.viewpoint import Vector, inner, rotated, vector
from flowvision.vision.solids.judgement import match_of
from flowvision.vision.solids.readings import Scene

PARALLEL = 0.99  # A cosine in space.
ALIGNED = 0.07  # A sine in the image.
BY_CHANCE = 2 * ALIGNED / (math.pi / 2)  # The share of edge points that run along one of any two directions.
FAINTEST = 0.02
FLAT, QUITE_FLAT = 0.7, 0.95  # Shares of the matched edges that run in only two directions.
LINES = 4  # Each of a rectangle's sides might have been any of the lattice's.


@kernel
def lattice_discount(
    scene: Scene, samples: Array, readings: Array, pose: Array, tolerance: float, spacing: float
) -> float:
    """The significance that a match loses if its edges run in two directions, as many around it do too."""
    shares, matched = np.empty(len(samples)), 1e-9
    for index in range(len(samples)):
        match = match_of(readings[index].offset, readings[index].quality, tolerance)
        shares[index] = match * samples[index].weight / (1 + readings[index].company)
        matched += match * spacing
    total = shares.sum() + 1e-9
    first, second = _take_commonest(samples, shares), _take_commonest(samples, shares)
    flatness = min((1 - shares.sum() / total - FLAT) / (QUITE_FLAT - FLAT), 1.0)
    if flatness <= 0:
        return 0.0
    aligned = _aligned_points(scene, rotated(pose, first), rotated(pose, second))
    return LINES * flatness * math.log(max(aligned / matched, 1.0))


@kernel
def _take_commonest(samples: Array, shares: Array) -> Vector:
    """The direction with the largest share, whose samples then lose theirs."""
    most, commonest = 0.0, (0.0, 0.0, 0.0)
    for candidate in samples[:: len(samples) // 48 + 1]:
        way, share = vector(candidate.tangent), 0.0
        for index in range(len(samples)):
            share += shares[index] * (abs(inner(way, vector(samples[index].tangent))) > PARALLEL)
        if share > most:
            most, commonest = share, way
    for index in range(len(samples)):
        shares[index] *= abs(inner(commonest, vector(samples[index].tangent))) <= PARALLEL
    return commonest


@kernel
def _aligned_points(scene: Scene, first: Vector, second: Vector) -> float:
    """How many more edge points than by chance run towards the vanishing point of either direction."""
    (left, top, right, bottom), lens, excess = scene.box, scene.lens, 0.0
    for y in range(top, bottom):
        for number in scene.numbers[y - scene.top, left - scene.left : right - scene.left]:
            if number > 0 and squared_contrast(scene.points[number - 1]) > FAINTEST**2:
                point, is_aligned = scene.points[number - 1], False
                place = complex((point.ax - lens[2]) / lens[0], (y - lens[3]) / lens[1])
                for direction in first, second:
                    way = complex(direction[0], direction[1]) - place * direction[2]
                    across = dot(way, complex(point.gx, point.gy))
                    is_aligned |= across**2 < ALIGNED**2 * dot(way, way) * squared_contrast(point)
                excess += is_aligned - BY_CHANCE
    return excess
