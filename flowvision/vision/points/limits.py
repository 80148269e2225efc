"""The poses that a search allows."""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

from flowvision.engine.errors import GraphError
from flowvision.vision.maths.invariants import PlaneMap, local_stretch
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.solver import cross, dot, length

# The points that fix a transform of each class (Deguchi 8.2, 8.4.2), and its free parameters.
CLASSES = {
    "translation": (1, 2),
    "rigid": (2, 3),
    "similarity": (2, 4),
    "affine": (3, 6),
    "projective": (4, 8),
}


class Limits(NamedTuple):
    """Angles lie within `half_span` radians of the unit vector `heading`."""

    basis_size: int
    freedoms: int
    least_scale: float
    most_scale: float
    heading: complex
    half_span: float
    least_aspect: float


def limits_of(transform: str, scale: tuple[float, float], angle: tuple[float, float], slant: float) -> Limits:
    basis_size, freedoms = CLASSES[transform]
    if freedoms < 4 and scale[0] != scale[1]:
        raise GraphError(f"a {transform} transform has one scale; for a range, use the transform similarity")
    if transform == "translation" and 0 < angle[1] - angle[0] < 360:
        raise GraphError("a translation has one angle; for a range, use the transform rigid")
    if transform == "translation" and angle[0] != angle[1]:
        angle = 0.0, 0.0
    if transform == "similarity" and scale[0] == scale[1]:
        freedoms = 3
    heading = cmath.rect(1, -math.radians(angle[0] + angle[1]) / 2)
    half_span = math.radians(angle[1] - angle[0]) / 2
    return Limits(basis_size, freedoms, *scale, heading, half_span, math.cos(math.radians(slant)))


@kernel
def deviation(limits: Limits, turn: complex) -> float:
    """The phase of a turn from the middle of the allowed angles."""
    return math.atan2(cross(limits.heading, turn), dot(limits.heading, turn))


@kernel
def allows(limits: Limits, mapping: PlaneMap, point: complex, slack: float) -> bool:
    """Whether a map is within the limits at a model's point, give or take the share `slack`.

    A slanted view has a range of scales by direction, of which one must be allowed.
    """
    turn, skew = local_stretch(mapping, point)
    longest, shortest = length(turn) + length(skew), length(turn) - length(skew)
    return (
        longest * (1 + slack) >= limits.least_scale
        and shortest <= limits.most_scale * (1 + slack)
        and shortest * (1 + slack) >= limits.least_aspect * longest
        and (limits.half_span >= math.pi or abs(deviation(limits, turn)) <= limits.half_span + slack)
    )
