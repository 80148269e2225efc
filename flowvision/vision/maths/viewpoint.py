"""Rigid poses and their derivatives (Lowe 7.5), for every fit of a solid to an image.

A pose is the 3 x 4 array [R | t] of X_cam = R X + t. A step is a small rotation about the model's origin, in
the camera's axes, followed by a shift. Vectors are tuples, which cost no allocation.
"""

import math

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined

Vector = tuple[float, float, float]


@inlined
def vector(values: Array) -> Vector:
    return float(values[0]), float(values[1]), float(values[2])


@inlined
def plus(first: Vector, second: Vector, times: float) -> Vector:
    return first[0] + times * second[0], first[1] + times * second[1], first[2] + times * second[2]


@inlined
def inner(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@inlined
def outer(first: Vector, second: Vector) -> Vector:
    """The cross product."""
    return (
        first[1] * second[2] - first[2] * second[1],
        first[2] * second[0] - first[0] * second[2],
        first[0] * second[1] - first[1] * second[0],
    )


@inlined
def scaled(direction: Vector, factor: float) -> Vector:
    return factor * direction[0], factor * direction[1], factor * direction[2]


@inlined
def unit(direction: Vector) -> Vector:
    return scaled(direction, 1 / math.sqrt(inner(direction, direction)))


@inlined
def column(pose: Array, index: int) -> Vector:
    return pose[0, index], pose[1, index], pose[2, index]


@inlined
def set_column(pose: Array, index: int, values: Vector) -> None:
    pose[0, index], pose[1, index], pose[2, index] = values


@inlined
def rotated(pose: Array, point: Vector) -> Vector:
    return (
        inner(vector(pose[0]), point),
        inner(vector(pose[1]), point),
        inner(vector(pose[2]), point),
    )


@inlined
def turned(point: Vector, turn: Vector) -> Vector:
    """Rodrigues' formula, for the rotation vector `turn`."""
    angle = max(math.sqrt(inner(turn, turn)), 1e-30)
    sideways = outer(turn, point)
    once = plus(point, sideways, math.sin(angle) / angle)
    return plus(once, outer(turn, sideways), 2 * (math.sin(angle / 2) / angle) ** 2)


@inlined
def image_pull(point: Vector, normal: complex) -> Vector:
    """How the image (x/z, y/z) of a point in camera coordinates moves along `normal` as the point does."""
    nearness = 1 / point[2]
    outwards = (normal.real * point[0] + normal.imag * point[1]) * nearness
    return normal.real * nearness, normal.imag * nearness, -outwards * nearness


@inlined
def step_terms(arm: Vector, pull: Vector) -> tuple[float, float, float, float, float, float]:
    """An error's derivatives by a step. `arm` is R X, and `pull` the error's gradient at R X + t."""
    return outer(arm, pull) + pull


@borrowing
def take_step(pose: Array, turn: Vector, shift: Vector) -> None:
    for index in range(3):
        set_column(pose, index, turned(column(pose, index), turn))
    set_column(pose, 3, plus(column(pose, 3), shift, 1.0))
