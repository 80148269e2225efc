"""Newton's method for pose (Lowe 7.5), on the distances of points from lines (Lowe 7.7).

A 2D point is a complex number x + iy, and a pose maps the model's point p to `shift + turn * p`.
As y points down, an angle counter-clockwise on screen is minus the phase of `turn`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel

# Keeps a parameter still where nothing constrains it, such as the angle of a circle.
DAMPING = 1e-3
SWELL_PRIOR = 0.02


class Pose(NamedTuple):
    """`swell` moves every edge towards its brighter side, in pixels. Exposure, gamma and etching do that."""

    shift: complex
    turn: complex
    swell: float


@inlined
def dot(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


@inlined
def cross(first: complex, second: complex) -> float:
    return first.real * second.imag - first.imag * second.real


@inlined
def length(vector: complex) -> float:
    """Several times faster than `abs`, which guards against overflow."""
    return math.sqrt(dot(vector, vector))


@inlined
def robust_weight(error: float, limit: float) -> float:
    """Tukey's biweight: an error of `limit` or more has no say."""
    return max(1 - (error / limit) ** 2, 0.0) ** 2


@kernel
def pose_equations() -> Array:
    """Normal equations for the five numbers of a pose, with the right side in the last column."""
    return np.zeros((5, 6))


@inlined
def add_equation(equations: Array, terms: tuple[Any, ...], weight: float) -> None:
    """`terms` are an error's derivatives by each parameter, and last the change wanted in it.

    Only the upper triangle is filled.
    """
    for row in range(len(terms) - 1):
        for column in range(row, len(terms)):
            equations[row, column] += weight * terms[row] * terms[column]


@kernel
def solve_damped(equations: Array, damping: float) -> None:
    """Leaves the step in the last column. Parameters should be scaled to similar effect."""
    size = len(equations)
    for row in range(size):
        equations[row, row] += damping
    for pivot in range(size):
        inverse = 1 / equations[pivot, pivot]
        for row in range(pivot + 1, size):
            factor = equations[pivot, row] * inverse
            for column in range(row, size + 1):
                equations[row, column] -= factor * equations[pivot, column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            equations[row, size] -= equations[row, column] * equations[column, size]
        equations[row, size] /= equations[row, row]


@inlined
def add_line_match(equations: Array, arm: complex, normal: complex, distance: float, weight: float) -> None:
    """A point should move `distance` along `normal`. `arm` leads to it from the model's centre, in radii."""
    x, y = np.float64(normal.real), np.float64(normal.imag)
    add_equation(equations, (x, y, dot(normal, arm), cross(arm, normal), 1.0, distance), weight)


@kernel
def step_pose(
    equations: Array, pose: Pose, radius: float, scales: tuple[float, float], most_swell: float
) -> Pose:
    """The pose after one step, with its scale and swell within limits. Clears the equations.

    `radius` is the length, at the present scale, in which the arms were measured.
    """
    total = equations[4, 4]
    # On a disc, swell and scale do the same; this leaves it to the scale.
    equations[4, 4] += SWELL_PRIOR * total
    equations[4, 5] -= SWELL_PRIOR * total * pose.swell
    solve_damped(equations, DAMPING * total + 1e-9)
    shift = pose.shift + complex(equations[0, 5], equations[1, 5])
    turn = pose.turn * complex(1 + equations[2, 5] / radius, equations[3, 5] / radius)
    swell, scale = pose.swell + equations[4, 5], length(turn)
    equations[:] = 0
    turn *= min(max(scale, scales[0]), scales[1]) / scale
    return Pose(shift, turn, min(max(swell, -most_swell), most_swell))
