"""The least-squares transform between matched points, in any class, with its uncertainty.

A step is a small homography of the scene, about the middle of the matched points. Its parameters are
shift (2), turn, scale, skew (2) and tilt (2), and each class frees the first few of them.
"""

import math
from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.invariants import (
    PlaneMap,
    compose,
    invert,
    local_stretch,
    map_point,
)
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import add_equation, dot, length, solve_damped
from flowvision.vision.points.bases import LARGEST_BASIS
from flowvision.vision.points.limits import Limits, deviation
from flowvision.vision.points.neighbours import NOBODY

PARAMETERS = 8
DAMPING = 1e-12
FROZEN = 1e30
MOST_STEPS = 8
SETTLED = 1e-4


class Fit(NamedTuple):
    """The matched scene points have the mean `centre` and the spread `radius`; the model's have `middle`."""

    mapping: PlaneMap
    centre: complex
    radius: float
    middle: complex


@kernel
def fit_equations() -> Array:
    return np.zeros((PARAMETERS, PARAMETERS + 1))


@inlined
def _motions(fit: Fit, place: complex) -> tuple[complex, ...]:
    """How each parameter moves a place of the scene, in radii."""
    arm = (place - fit.centre) * (1 / fit.radius)
    skewed = arm.conjugate()
    return 1 + 0j, 1j, 1j * arm, arm, skewed, 1j * skewed, -arm.real * arm, -arm.imag * arm


@kernel
def _stepped(fit: Fit, step: Array, limits: Limits) -> PlaneMap:
    turn, skew = complex(1 + step[3], step[2]), complex(step[4], step[5])
    if limits.basis_size <= 2:
        total = turn * fit.mapping.along_x * (1 / fit.mapping.depth)
        scale = min(max(length(total), limits.least_scale), limits.most_scale)
        phase = min(max(deviation(limits, total), -limits.half_span), limits.half_span)
        turn *= limits.heading * complex(math.cos(phase), math.sin(phase)) * total.conjugate()
        turn, skew = turn * (scale / dot(total, total)), 0j
    tilt = complex(step[6], step[7]) if limits.basis_size == 4 else 0j
    change = PlaneMap(turn + skew, 1j * (turn - skew), complex(step[0], step[1]), tilt, 1.0)
    frame = PlaneMap(fit.radius + 0j, fit.radius * 1j, fit.centre, 0j, 1.0)
    return compose(compose(frame, change), compose(invert(frame), fit.mapping))


@kernel
def fit_matches(
    start: PlaneMap, model: Array, scene: Array, partners: Array, limits: Limits, equations: Array
) -> Fit:
    """`partners` has the scene's point for each of the model's. Leaves `equations` fit for `leverage`."""
    centre, middle, count, spread = 0j, 0j, 0, 0.0
    for point in range(len(model)):
        if partners[point] != NOBODY:
            centre, middle, count = centre + scene[partners[point]], middle + model[point], count + 1
    centre, middle = centre * (1 / count), middle * (1 / count)
    for partner in partners:
        if partner != NOBODY:
            spread += dot(scene[partner] - centre, scene[partner] - centre)
    fit = Fit(start, centre, math.sqrt(spread / count) or 1.0, middle)
    step = np.empty(PARAMETERS)
    for steps_taken in range(MOST_STEPS):
        equations[:] = 0
        for point in range(len(model)):
            if partners[point] != NOBODY:
                place = map_point(fit.mapping, model[point])
                a, b, c, d, e, f, g, h = _motions(fit, place)
                miss = (scene[partners[point]] - place) * (1 / fit.radius)
                for axis in (1 + 0j, 1j):
                    terms = dot(a, axis), dot(b, axis), dot(c, axis), dot(d, axis), dot(e, axis), dot(f, axis)
                    add_equation(equations, (*terms, dot(g, axis), dot(h, axis), dot(miss, axis)), 1.0)
        for parameter in range(limits.freedoms, PARAMETERS):
            equations[parameter, parameter] += FROZEN
        solve_damped(equations, DAMPING)
        largest = 0.0
        for parameter in range(PARAMETERS):
            step[parameter] = equations[parameter, PARAMETERS]
            largest = max(largest, abs(step[parameter]))
        fit = Fit(_stepped(fit, step, limits), centre, fit.radius, middle)
        # Only a tilt makes the problem nonlinear, and only a limit on turn or scale leaves the shift amiss.
        if largest < SETTLED or limits.basis_size == 3 or (limits.basis_size < 3 and steps_taken):
            break
    return fit


@inlined
def _variance(equations: Array, gradient: Array, freedoms: int) -> float:
    """Of a function of the parameters, for unit noise. Solving has left the equations triangular."""
    total = 0.0
    for row in range(freedoms):
        share = gradient[row] * (1 / equations[row, row])
        total += dot(share, gradient[row])
        for column in range(row + 1, freedoms):
            gradient[column] -= equations[row, column] * share
    return total


@inlined
def leverage(fit: Fit, place: complex, equations: Array, freedoms: int, gradient: Array) -> float:
    """The variance of a predicted place, as a multiple of a point's own. `gradient` is working space."""
    motions = _motions(fit, place)
    for parameter in range(freedoms):
        gradient[parameter] = motions[parameter]
    return _variance(equations, gradient, freedoms) / 2


@kernel
def scale_at(mapping: PlaneMap, point: complex) -> float:
    """The root of the factor by which areas grow."""
    turn, skew = local_stretch(mapping, point)
    return math.sqrt(abs(dot(turn, turn) - dot(skew, skew)))


@kernel
def _pose(mapping: PlaneMap) -> tuple[float, float, float, float]:
    place, turn = map_point(mapping, 0j), local_stretch(mapping, 0j)[0]
    return place.real, place.imag, math.degrees(math.atan2(0 - turn.imag, turn.real)), scale_at(mapping, 0j)


@kernel
def pose_and_errors(fit: Fit, equations: Array, limits: Limits) -> Array:
    """Two rows: x, y, angle and scale at the model's origin, and their standard errors for unit noise."""
    nudge, pose = 1e-6, _pose(fit.mapping)
    free = Limits(LARGEST_BASIS, PARAMETERS, 0.0, 0.0, 1 + 0j, 0.0, 0.0)
    gradients, result = np.zeros((4, PARAMETERS), np.complex128), np.empty((2, 4))
    for parameter in range(limits.freedoms):
        step = np.zeros(PARAMETERS)
        step[parameter] = nudge
        moved = _pose(_stepped(fit, step, free))
        for part in range(4):
            change = moved[part] - pose[part]
            gradients[part, parameter] = ((change + 180) % 360 - 180 if part == 2 else change) / nudge
    for part in range(4):
        result[0, part] = pose[part]
        result[1, part] = math.sqrt(_variance(equations, gradients[part], limits.freedoms)) / fit.radius
    return result
