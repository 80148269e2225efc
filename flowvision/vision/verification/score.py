"""Weighing the evidence for a pose.

An absent edge may just be hidden, and costs only its credit. But an edge that follows the model and then
veers away speaks against it, and so does a contour of which nothing shows. That is how a nut differs from
a washer, although it would be a very unlikely accident of one.
"""

import cmath
import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.probe import MATCH_DISTANCE, MATCH_SKEW
from flowvision.vision.matching.views import ALLOW
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.solver import dot
from flowvision.vision.verification.fit import FAINT, LEAST_SLOPE, is_in_place

# What the image says of a point of the model.
ABSENT, MATCHED, REVERSED, CROSSED, VEERING = range(5)
CREDITS = np.array([0.0, 1.0, 0.5, -0.1, -1.5])
# A contour with this share of the points is charged in full below this mean credit, and not from twice it.
LARGE_CONTOUR, MISSING_BELOW, MISSING_CONTOUR_COST = 0.15, 0.2, 0.5
STRONG = 0.5  # Of the contrast that is expected there.

# An edge gets full credit within a limit of distance and one of angle, and none from a multiple of either.
TOLERANCE, FADED_DISTANCE = 0.021, 3.0  # Of the model's size.
CLEAN_SKEW, FADED_SKEW = math.tan(math.radians(8)), 1.6
WEAKEST_DIRECTION_SLACK = 0.22
# With this share of the outline absent, this much of all penalties is waived; with half of it, none.
PLAINLY_HIDDEN, EXCUSED = 0.2, 0.7


@kernel
def judge(readings: Array, points: Array, size: float, gain: float, view: Any, verdicts: Array) -> float:
    """Give each point its verdict, and return the score. `size` is the model's, in the readings' pixels."""
    distance_limit, skew_limit = (
        max(TOLERANCE * size, MATCH_DISTANCE / 2),
        _skew_limit(readings[: len(points)]),
    )
    credits = np.empty(len(points))
    for index in range(len(points)):
        reading, expected = readings[index], gain * points[index].strength
        nearness = (FADED_DISTANCE - abs(reading.offset) / distance_limit) / (FADED_DISTANCE - 1)
        fit = min(nearness, (FADED_SKEW - reading.skew / skew_limit) / (FADED_SKEW - 1), 1.0)
        verdict = ABSENT
        if fit > 0 and reading.strength > max(FAINT * expected, LEAST_SLOPE):
            verdict = MATCHED
        elif reading.reversed > max(STRONG * expected, LEAST_SLOPE):
            verdict = REVERSED
        elif reading.strength > STRONG * expected and reading.skew > skew_limit:
            verdict = CROSSED
        verdicts[index], credits[index] = verdict, fit if verdict == MATCHED else CREDITS[verdict]
    _mark_veering(readings, points, verdicts, credits)
    # The greys of a pictorial model tell what hides it from what differs from it.
    excused = 0.0 if view.pictorial else EXCUSED
    if view.border == ALLOW:
        points, count = points.copy(), 0
        for index in range(len(points)):
            points[count], credits[count] = points[index], credits[index]
            count += readings[index].seen
        return _overall(points[:count], credits, excused)
    return _overall(points.copy(), credits, excused)


@kernel
def _overall(points: Array, credits: Array, excused: float) -> float:
    """Where something plainly lies over a part, what speaks against the model may be that thing's doing."""
    charges, hidden, others = _missing_contours(points, credits), 0.0, 1e-9
    for index in range(len(points)):
        hidden, others = hidden + (credits[index] == 0) * (1 - charges[index]), others + 1 - charges[index]
    blame = 1 - excused * min(max(2 * hidden / others / PLAINLY_HIDDEN - 1, 0.0), 1.0)
    for index in range(len(points)):
        credits[index] -= MISSING_CONTOUR_COST * charges[index]
        credits[index] *= blame if credits[index] < 0 else 1.0
    return max(_balanced_mean(points, credits), 0.0)


@kernel
def _skew_limit(readings: Array) -> float:
    """Tight in a clean image and wide in a noisy one. Noise shows as change from one point to the next."""
    change, count = 0.0, 0
    for index in range(1, len(readings)):
        before, reading = readings[index - 1], readings[index]
        if is_in_place(before, MATCH_DISTANCE) and is_in_place(reading, MATCH_DISTANCE):
            change, count = change + abs(reading.skew - before.skew), count + 1
    return min(CLEAN_SKEW + 2 * change / max(count, 1), MATCH_SKEW)


@kernel
def _mark_veering(readings: Array, points: Array, verdicts: Array, credits: Array) -> None:
    """Follow each matched edge both ways. An occluder's edge, unlike the part's own, begins with a jump."""
    for step in (1, -1):
        for index in range(1, len(points)) if step > 0 else range(len(points) - 2, -1, -1):
            last = index - step
            is_led = verdicts[last] == MATCHED or verdicts[last] == VEERING
            if is_led and verdicts[index] == CROSSED and points[index].contour == points[last].contour:
                jump, change = (
                    readings[index].offset - readings[last].offset,
                    readings[index].strength / readings[last].strength,
                )
                if abs(jump) < 1.2 and 0.8 < change < 1.25:
                    verdicts[index], credits[index] = VEERING, CREDITS[VEERING]


@kernel
def _missing_contours(points: Array, credits: Array) -> Array:
    """1 for the points of a large figure of which nothing shows. Texture alone earns a figure a little
    credit, so this fades out gradually."""
    missing, figures = np.zeros(len(points)), 1
    for point in points:
        figures = max(figures, (point.figure & 0xFFFF) + 1)
    totals, counts = np.zeros(figures), np.zeros(figures)
    for index in range(len(points)):
        own = points[index].figure & 0xFFFF
        totals[own], counts[own] = totals[own] + credits[index], counts[own] + 1
    for index in range(len(points)):
        own = points[index].figure & 0xFFFF
        if counts[own] > LARGE_CONTOUR * len(points):
            missing[index] = min(max(2 - totals[own] / counts[own] / MISSING_BELOW, 0.0), 1.0)
    return missing


@kernel
def _balanced_mean(points: Array, credits: Array) -> float:
    """The mean credit, unless the edges that face some one direction fare much worse: stripes and
    brickwork can supply all the long sides of a model, but not its ends."""
    total, facing, credited_facing = 0.0, 0j, 0j
    for index in range(len(points)):
        axis = points[index].normal * points[index].normal
        total, facing, credited_facing = (
            total + credits[index],
            facing + axis,
            credited_facing + credits[index] * axis,
        )
    mean = total / len(points)
    for direction in range(8):
        axis = cmath.exp(2j * math.pi * direction / 8)
        # A little of every point counts, for a direction that hardly any edge faces.
        share = (1.1 * total + dot(credited_facing, axis)) / (1.1 * len(points) + dot(facing, axis))
        mean = min(mean, share + WEAKEST_DIRECTION_SLACK)
    return mean
