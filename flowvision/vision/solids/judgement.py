"""How well the image bears out a posed model's edges, and how likely that is by accident."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.significance import log_chance_of_hits
from flowvision.vision.maths.solver import cross, dot
from flowvision.vision.solids.readings import Scene, nearest_edge

# Readings that lie in one line, or on a slight bend. `chance` sums what lines beside it would match.
RUN = np.dtype(
    [("pixel", "c16"), ("normal", "c16")]
    + [(name, "f8") for name in ("low", "high", "count", "weight", "hits", "chance", "beyond")]
)
SIDESTEPS = (-9.0, -5.0, 5.0, 9.0)
INDEPENDENT = 4.0  # Pixels between points of an edge that say different things.


@inlined
def match_of(offset: float, quality: float, tolerance: float) -> float:
    return quality * min(max(1.5 - abs(offset) / tolerance, 0.0), 1.0)


@kernel
def runs_of(scene: Scene, samples: Array, readings: Array, tolerance: float, spacing: float) -> Array:
    runs, count = np.zeros(len(readings), RUN), 0
    for index in range(len(readings)):
        reading, slot = readings[index], count - 1
        if not reading.is_seen:
            continue
        while slot >= 0:
            run = runs[slot]
            along = cross(run.normal, reading.pixel - run.pixel)
            is_in_line = (
                abs(dot(run.normal, reading.pixel - run.pixel)) < 1.5
                and abs(cross(run.normal, reading.normal)) < 0.4
            )
            if is_in_line and run.low - 3 * spacing < along < run.high + 3 * spacing:
                break
            slot -= 1
        if slot < 0:
            slot, count = count, count + 1
            runs[slot].pixel, runs[slot].normal = reading.pixel, reading.normal
        run, share = runs[slot], 1 / (1 + reading.company)
        along = cross(run.normal, reading.pixel - run.pixel)
        run.low, run.high = min(run.low, along), max(run.high, along)
        run.count += share
        run.weight += share * samples[index].weight
        run.hits += share * match_of(
            reading.offset, reading.quality, tolerance * (1.5 if reading.company else 1.0)
        )
        beside = reading.pixel + SIDESTEPS[index % len(SIDESTEPS)] * tolerance * reading.normal
        offset, quality, _ = nearest_edge(scene, beside, reading.normal, 1.5 * tolerance)
        run.chance += share * match_of(offset, quality, tolerance)
    for run in runs[:count]:
        for side in (-1.0, 1.0):
            for step in range(4):
                along = (run.high if side > 0 else run.low) + side * (spacing + 2 + 3 * step) * tolerance
                offset, quality, _ = nearest_edge(
                    scene, run.pixel + 1j * run.normal * along, run.normal, 1.5 * tolerance
                )
                run.beyond += match_of(offset, quality, tolerance) / 4
    return runs[:count]


@kernel
def judge(runs: Array, tolerance: float, spacing: float) -> tuple[float, float]:
    """The score, and the log of the chance of so good a match at one pose."""
    weight = hits = tries = chance = log_chance = 0.0
    for run in runs:
        weight, hits = weight + run.weight, hits + run.weight * run.hits / run.count
        tries, chance = tries + run.count, chance + run.chance
    chance = max(chance / max(tries, 1.0), 0.03)
    for run in runs:
        share, pixels = spacing / INDEPENDENT, run.count * spacing
        own = log_chance_of_hits(
            run.hits * share, run.count * share, (run.chance + 10 * chance) / (run.count + 10)
        )
        log_chance += max(own, -1 - math.log10(max(pixels / tolerance, 1.0)))
    return hits / max(weight, 1e-9), log_chance
