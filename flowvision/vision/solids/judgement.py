"""How well the image bears out a posed model's edges, and how likely that is by accident."""

from __future__ import annotations

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.significance import log_chance_of_hits
from flowvision.vision.maths.solver import cross, dot
from flowvision.vision.solids.readings import Scene, nearest_edge

# Readings that lie in one line, or on a slight bend. `chance` sums what lines beside it would match.
RUN = np.dtype(
    [("pixel", "c16"), ("normal", "c16")]
    + [(name, "f8") for name in ("low", "high", "count", "weight", "hits", "chance")]
)
SIDESTEPS = (-9.0, -5.0, 5.0, 9.0)
INDEPENDENT = 4.0  # Pixels between points of an edge that say different things.
LEAST_CHANCE = 0.03
LINES_PER_CURVE = 3
SMOOTH = math.cos(math.radians(35))


class Verdict(NamedTuple):
    """`evidence` is -log10 of the chance of such a match among independent edges. The rest are shares.

    Of the matched edges: how `tight` they lie, and how they `overrun` the model's corners. Of all edges: the
    `score`, and those that are missing where others are `crossing`.
    """

    evidence: float
    score: float
    tight: float
    overrun: float
    crossing: float


@inlined
def match_of(offset: float, quality: float, tolerance: float) -> float:
    return quality * min(max(1.5 - abs(offset) / tolerance, 0.0), 1.0)


@inlined
def credible_evidence(verdict: Verdict) -> float:
    """Real edges are not independent: brickwork and façades hold many parallel lines and right angles.

    So the evidence counts in full only as far as the match looks like a solid before its background. The
    weights are those of a logistic regression between right and wrong poses, rounded.
    """
    like = 1.2 * verdict.score + 1.05 * verdict.tight - 1.55
    unlike = 1.5 * verdict.overrun + 6 * verdict.crossing
    return verdict.evidence * math.exp(min(like - unlike, 0.0))


@kernel
def judge(scene: Scene, samples: Array, readings: Array, tolerance: float, spacing: float) -> Verdict:
    runs, count = np.zeros(len(readings), RUN), 0
    total = matched = 1e-9
    tight = crossing = 0.0
    for index in range(len(readings)):
        reading = readings[index]
        share, own_tolerance = 1 / (1 + reading.company), tolerance * (1.5 if reading.company else 1.0)
        weight, match = (
            share * samples[index].weight,
            match_of(reading.offset, reading.quality, own_tolerance),
        )
        total += weight
        if not reading.is_seen:
            continue
        slot = _run_for(runs[:count], reading, spacing)
        run = runs[slot]
        if slot == count:
            run.pixel, run.normal, count = reading.pixel, reading.normal, count + 1
        along = cross(run.normal, reading.pixel - run.pixel)
        run.low, run.high = min(run.low, along), max(run.high, along)
        run.count, run.weight, run.hits = run.count + share, run.weight + weight, run.hits + share * match
        aside = SIDESTEPS[index % len(SIDESTEPS)] * tolerance
        run.chance += share * _match_at(
            scene, reading.pixel + aside * reading.normal, reading.normal, tolerance
        )
        if match:
            tight += weight * match * reading.quality * math.exp(-5 * (reading.offset / own_tolerance) ** 2)
            matched += weight * match
        if match < 0.9:
            crossing += weight * (1 - match) * _crossing(scene, reading)
    overrun = 0.0
    for run in runs[:count]:
        overrun += run.weight * run.hits / run.count * _overrun(scene, run, tolerance, spacing)
    evidence = _evidence(runs[:count], tolerance, spacing)
    return Verdict(evidence, matched / total, tight / matched, overrun / matched, crossing / total)


@inlined
def _run_for(runs: Array, reading: Any, spacing: float) -> int:
    for slot in range(len(runs) - 1, -1, -1):
        run = runs[slot]
        place = (reading.pixel - run.pixel) * run.normal.conjugate()
        is_in_line = abs(place.real) < 1.5 and abs(cross(run.normal, reading.normal)) < 0.4
        if is_in_line and run.low - 3 * spacing < place.imag < run.high + 3 * spacing:
            return slot
    return len(runs)


@inlined
def _match_at(scene: Scene, pixel: complex, normal: complex, tolerance: float) -> float:
    offset, quality, _ = nearest_edge(scene, pixel, normal, 1.5 * tolerance)
    return match_of(offset, quality, tolerance)


@inlined
def _crossing(scene: Scene, reading: Any) -> float:
    """How clearly an edge of the image runs through the model's, as nothing behind a solid can."""
    clearest = 0.0
    for angle in (-0.8, 0.0, 0.8):
        way = reading.normal * cmath.rect(1.0, angle)
        _, quality, contrast = nearest_edge(scene, reading.pixel + 3 * way, 1j * way, 1.6)
        if quality > clearest:
            _, other_quality, other_contrast = nearest_edge(scene, reading.pixel - 3 * way, 1j * way, 1.6)
            clearest = max(clearest, min(quality, other_quality) * (contrast * other_contrast > 0))
    return clearest


@inlined
def _overrun(scene: Scene, run: Any, tolerance: float, spacing: float) -> float:
    found = 0.0
    for step in range(4 * (run.hits > 0)):
        beyond = (spacing + 2 + 3 * step) * tolerance
        for along in (run.low - beyond, run.high + beyond):
            found += _match_at(scene, run.pixel + 1j * run.normal * along, run.normal, tolerance)
    return found / 8


@kernel
def _evidence(runs: Array, tolerance: float, spacing: float) -> float:
    """However long it is, a straight edge says no more than that one line has its place and direction.

    Likewise a smooth curve says no more than that there is such an ellipse: any coin is one.
    """
    tries = chance = 0.0
    for run in runs:
        tries, chance = tries + run.count, chance + run.chance
    chance, share = max(chance / max(tries, 1.0), LEAST_CHANCE), spacing / INDEPENDENT
    curves, evidences, counts = _curves(runs, 2.5 * spacing), np.zeros(len(runs)), np.zeros(len(runs))
    for index in range(len(runs)):
        run = runs[index]
        own_chance = (run.chance + 10 * chance) / (run.count + 10)
        own = -log_chance_of_hits(run.hits * share, run.count * share, own_chance)
        evidences[curves[index]] += min(own, _worth_of_line(run.count * spacing / tolerance))
        counts[curves[index]] += run.count
    evidence = 0.0
    for curve in range(len(runs)):
        evidence += min(
            evidences[curve], LINES_PER_CURVE * _worth_of_line(counts[curve] * spacing / tolerance)
        )
    return evidence


@inlined
def _worth_of_line(tolerances: float) -> float:
    return 1 + math.log10(max(tolerances, 1.0))


@inlined
def _curves(runs: Array, gap: float) -> Array:
    """For each run, the first of those that it joins end to end with little bend."""
    curves = np.arange(len(runs))
    for one in range(len(runs)):
        for other in range(one):
            if curves[one] != curves[other] and _continues(runs[one], runs[other], gap):
                kept, dropped = min(curves[one], curves[other]), max(curves[one], curves[other])
                for member in range(dropped, one + 1):
                    curves[member] = kept if curves[member] == dropped else curves[member]
    return curves


@inlined
def _continues(one: Any, other: Any, gap: float) -> bool:
    turn = dot(one.normal, other.normal)
    ends = (other.low, other.high) if turn > 0 else (other.high, other.low)
    before = one.pixel + 1j * one.normal * one.low - other.pixel - 1j * other.normal * ends[1]
    after = one.pixel + 1j * one.normal * one.high - other.pixel - 1j * other.normal * ends[0]
    # Where a straight edge runs into an arc, its run is much the longer.
    is_smooth = abs(turn) > SMOOTH and max(one.count, other.count) < 2 * min(one.count, other.count) + 3
    return is_smooth and min(dot(before, before), dot(after, after)) < gap * gap
