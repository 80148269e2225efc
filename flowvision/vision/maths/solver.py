"""Newton's method for pose (Lowe 7.5), on the distances of points from lines (Lowe 7.7).

A 2D point is a complex number x + iy, and a pose maps the model's point p to `shift + turn * p`.
As y points down, an angle counter-clockwise on screen is minus the phase of `turn`.
"""

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel

# Keeps a parameter still where nothing constrains it, such as the angle of a circle.
DAMPING = 1e-3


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
def new_equations(parameters: int) -> Array:
    """Normal equations, with the right side in the last column."""
    return np.zeros((parameters, parameters + 1))


@inlined
def add_equation(equations: Array, terms: tuple[Any, ...], weight: float) -> None:
    """`terms` are an error's derivatives by each parameter, and last the change wanted in it."""
    for row in range(len(terms) - 1):
        for column in range(len(terms)):
            equations[row, column] += weight * terms[row] * terms[column]


@kernel
def solve_damped(equations: Array, damping: float) -> None:
    """Leaves the step in the last column. Parameters should be scaled to similar effect."""
    size = len(equations)
    for row in range(size):
        equations[row, row] += damping
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = equations[row, pivot] / equations[pivot, pivot]
                for column in range(pivot + 1, size + 1):
                    equations[row, column] -= factor * equations[pivot, column]
    for row in range(size):
        equations[row, size] /= equations[row, row]


@inlined
def add_line_match(equations: Array, arm: complex, normal: complex, distance: float, weight: float) -> None:
    """A point should move `distance` along `normal`. `arm` leads to it from the model's centre, in radii."""
    terms = np.float64(normal.real), np.float64(normal.imag), dot(normal, arm), cross(arm, normal), distance
    add_equation(equations, terms, weight)


@kernel
def step_similarity(
    equations: Array, shift: complex, turn: complex, radius: float, least: float, most: float
) -> tuple[complex, complex]:
    """The pose after one step, with its scale kept from `least` to `most`. Clears the equations.

    `radius` is the length, at the present scale, in which the arms were measured.
    """
    solve_damped(equations, DAMPING * (equations[0, 0] + equations[1, 1]) + 1e-9)
    shift += complex(equations[0, 4], equations[1, 4])
    turn *= complex(1 + equations[2, 4] / radius, equations[3, 4] / radius)
    equations[:] = 0
    scale = length(turn)
    return shift, turn * (min(max(scale, least), most) / scale)
