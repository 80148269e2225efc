"""Damped, robust Newton steps (Lowe 7.5), and 2D vectors as complex numbers x + iy."""

import math
from typing import Any

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel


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


@inlined
def add_equation(equations: Array, terms: tuple[Any, ...] | Array, weight: float) -> None:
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
