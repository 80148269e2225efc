"""Poses of a model that fits the unit sphere: fitting them to edges, and comparing them."""

from __future__ import annotations

import math
from typing import NamedTuple

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined
from flowvision.vision.maths.solver import solve_damped
from flowvision.vision.maths.viewpoint import (
    Vector,
    column,
    image_pull,
    inner,
    plus,
    rotated,
    scaled,
    set_column,
    step_terms,
    take_step,
    vector,
)

NEAREST = 1.5  # Radii from the camera to the model's centre.


class Limits(NamedTuple):
    """Distances are in radii. The eye lies within the angle whose cosine is `least_cosine` of `facing`."""

    nearest: float
    farthest: float
    facing: Vector
    least_cosine: float


@inlined
def copy_pose(source: Array, target: Array) -> None:
    for index in range(4):
        set_column(target, index, column(source, index))


@inlined
def eye_of(pose: Array) -> Vector:
    """The camera's place in the model's coordinates."""
    shift = column(pose, 3)
    return -inner(column(pose, 0), shift), -inner(column(pose, 1), shift), -inner(column(pose, 2), shift)


@inlined
def allows(limits: Limits, eye: Vector, slack: float) -> bool:
    distance = math.sqrt(inner(eye, eye))
    is_in_range = max(limits.nearest * (1 - slack), NEAREST) <= distance <= limits.farthest * (1 + slack)
    return is_in_range and inner(eye, limits.facing) >= (limits.least_cosine - 2 * slack) * distance


@inlined
def seen(pose: Array, point: Vector, tangent: Vector) -> tuple[complex, complex]:
    """The place (x + iy) / z of a point on an edge, and the edge's direction there, of any length."""
    x, y, z = plus(rotated(pose, point), column(pose, 3), 1.0)
    along, place = rotated(pose, tangent), complex(x, y) * (1 / z)
    return place, complex(along[0], along[1]) - place * along[2]


@inlined
def match_terms(pose: Array, point: Vector, normal: complex, error: float) -> tuple[float, ...]:
    """The equation which asks that a point's place move by `error` along `normal`.

    The unknowns are a turn, a shift across the view and a share of the distance, all of like effect.
    """
    arm, shift = rotated(pose, point), column(pose, 3)
    pull = scaled(image_pull(plus(arm, shift, 1.0), normal), shift[2])
    return (*step_terms(arm, pull)[:5], inner(pull, shift), error * shift[2])


@borrowing
def advance(pose: Array, equations: Array, damping: float) -> bool:
    """Take the step that the equations ask for, and clear them. False if the pose has left the view."""
    solve_damped(equations, damping)
    turn = equations[0, 6], equations[1, 6], equations[2, 6]
    take_step(pose, turn, plus((equations[3, 6], equations[4, 6], 0.0), column(pose, 3), equations[5, 6]))
    for row in range(6):
        for entry in range(7):
            equations[row, entry] = 0.0
    return bool(pose[2, 3] > 1.1)


@inlined
def centres_apart(one: Array, other: Array) -> float:
    """The squared distance between two centres, in radii, with a change of distance as one of size."""
    swell = other[2, 3] / one[2, 3]
    across, down = other[0, 3] - swell * one[0, 3], other[1, 3] - swell * one[1, 3]
    return float((swell - 1) ** 2 + across**2 + down**2)


@borrowing
def difference(one: Array, other: Array, symmetries: Array, axis: Vector) -> float:
    """How far apart two poses put the model, in its radii. A change of distance counts as one of size."""
    shift, least = centres_apart(one, other), math.inf
    for symmetry in symmetries:
        turn = 0.0
        if inner(axis, axis):
            change = plus(rotated(one, axis), rotated(other, rotated(symmetry, axis)), -1.0)
            turn = inner(change, change)
        else:
            for index in range(3):
                change = plus(column(one, index), rotated(other, vector(symmetry[:, index])), -1.0)
                turn += inner(change, change) / 2
        least = min(least, turn)
    return math.sqrt(shift + least)
