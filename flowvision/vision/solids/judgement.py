"""How well the image bears out a posed model's edges, and how likely that is by accident."""

from __future__ import annotations

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.significance import log_chance_of_hits
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.solids.readings import Scene, nearest_edge

# Readings that lie in one line, or on a slight bend. `chance` sums what lines beside it would match.
RUN = np.dtype(
    [("pixel", "c16"), ("normal", "c16")]
    + [(name, "f8") for name in ("low", "high", "count", "weight", "hits", "chance", "turn")]
    + [("curve", "i8")]
)
SIDESTEPS = (-9.0, -5.0, 5.0, 9.0)
INDEPENDENT = 4.0  # Pixels between points of an edge that say different things.
LEAST_CHANCE = 0.03
LINES_PER_ELLIPSE = 3
SMOOTH, SMOOTH_IF_SHORT = math.cos(math.radians(35)), math.cos(math.radians(55))
SHORT_RUN = 6  # Readings. A small circle turns far from one run to the next.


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
    _join(runs[:count], 2.5 * spacing)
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
    for end in range(2 * (run.hits > 0)):
        for step in range(4):
            beyond = 1j * run.normal * (2 * end - 1) * (spacing + 2 + 3 * step) * tolerance
            found += _match_at(scene, _end(run, end) + beyond, run.normal, tolerance)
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
    sums = np.zeros((len(runs), 3))
    for run in runs:
        own_chance = (run.chance + 10 * chance) / (run.count + 10)
        own = -log_chance_of_hits(run.hits * share, run.count * share, own_chance)
        sums[run.curve, 0] += min(own, _worth_of_line(run.count * spacing / tolerance))
        sums[run.curve, 1] += run.count * spacing / tolerance
        sums[run.curve, 2] += run.turn
    evidence = 0.0
    for curve in sums:
        # Ellipses that touch are joined, and their matched parts may then turn more than once.
        ellipses = max(curve[2] / (2 * math.pi), 1.0)
        evidence += min(curve[0], ellipses * LINES_PER_ELLIPSE * _worth_of_line(curve[1] / ellipses))
    return evidence


@inlined
def _worth_of_line(tolerances: float) -> float:
    return 1 + math.log10(max(tolerances, 1.0))


@kernel
def _join(runs: Array, gap: float) -> None:
    """Give runs that meet end to end with little bend one `curve`, the first of them."""
    for one in range(len(runs)):
        run = runs[one]
        run.curve = one
        for other in runs[:one]:
            turn, sine = dot(run.normal, other.normal), abs(cross(run.normal, other.normal))
            # Where a straight edge runs into an arc, its matched run is much the longer.
            is_even = max(run.hits, other.hits) < 2 * min(run.count, other.count) + 3
            least = SMOOTH if max(run.count, other.count) > SHORT_RUN else SMOOTH_IF_SHORT
            for end in range(2 * (is_even and abs(turn) > least)):
                other_end = 1 - end if turn > 0 else end
                if run.curve != other.curve and length(_end(run, end) - _end(other, other_end)) < gap:
                    kept, dropped = min(run.curve, other.curve), max(run.curve, other.curve)
                    run.turn += math.asin(sine) * run.hits / run.count * other.hits / other.count
                    for member in runs[dropped : one + 1]:
                        member.curve = kept if member.curve == dropped else member.curve


@inlined
def _end(run: Any, end: int) -> complex:
    return complex(run.pixel + 1j * run.normal * (run.high if end else run.low))
