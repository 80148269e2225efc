"""Starting poses from the matches alone.

That a model's point lies in its plane of sight is linear in R and t, for points and lines alike. With t
eliminated, all the matches reduce to one quadratic form in the nine entries of R, whose minima are then cheap
to find from rotations spread over all orientations.
"""

import itertools
import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.solver import add_equation, solve_damped
from flowvision.vision.maths.viewpoint import column, inner, outer, scaled, take_step, vector
from flowvision.vision.viewpoint.equations import VALUES, ZOOM, Problem, sight_plane, zoomed
from flowvision.vision.viewpoint.joints import articulate

DESCENT_STEPS = 25
SETTLED = 1e-4  # Radians.
SAME_ROTATION = 1 + 2 * math.cos(0.04)  # The trace of one rotation times another's inverse.


def _cube_rotations() -> Array:
    orders, signs = itertools.permutations(np.eye(3)), list(itertools.product((1, -1), repeat=3))
    matrices = np.array([np.multiply(order, sign) for order in orders for sign in signs])
    # Models and cameras are often square to each other, which would put a start on a saddle.
    askew = np.array([[2, -3, 6], [6, -2, -3], [3, 6, 2]]) / 7
    return np.ascontiguousarray(askew @ matrices[np.linalg.det(askew @ matrices) > 0])


SPREAD = _cube_rotations()


@kernel
def _quadratic_form(problem: Problem, guess: Array, chosen: Array) -> Array:
    """12 x 12, over t and then the columns of R. The last nine rows are the form for the best t; the first
    three give that t from R."""
    form, terms, no_slopes = np.zeros((12, 13)), np.zeros(13), np.empty((0, 3))
    lens = zoomed(problem.lens, guess[ZOOM])
    for match in chosen:
        for end in range(2):
            drawn, joint = vector(problem.ends[match, end]), problem.first_joints[match, end]
            point = articulate(drawn, joint, problem.joints, guess[VALUES:], no_slopes)
            plane = sight_plane(lens, problem.pixels[match, 0], problem.pixels[match, 1], end)
            for axis in range(3):
                terms[axis] = plane[axis]
                for index in range(3):
                    terms[3 + 3 * index + axis] = plane[axis] * point[index]
            add_equation(form, terms, 1.0)
    for row in range(12):
        for other in range(row):
            form[row, other] = form[other, row]
    for pivot in range(3):
        inverse = 1 / (form[pivot, pivot] + 1e-14 * len(chosen))
        for other in range(12):
            form[pivot, other] *= inverse
        for row in range(12):
            factor = form[row, pivot] if row != pivot else 0.0
            for other in range(12):
                form[row, other] -= factor * form[pivot, other]
    return form


@borrowing
def _descend(form: Array, pose: Array, terms: Array, equations: Array) -> float:
    """One Newton step of the rotation. Returns its angle."""
    for index in range(3):
        arm = column(pose, index)
        for axis in range(3):
            pull = 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)
            row = 3 * index + axis
            terms[row, 0], terms[row, 1], terms[row, 2] = outer(arm, pull)
            terms[row, 3] = -arm[axis]
        for other in range(4):
            equations[index, other] = 0.0
    for row in range(9):
        by_x = by_y = by_z = wanted = 0.0
        for other in range(9):
            weight = form[3 + row, 3 + other]
            by_x, by_y = by_x + weight * terms[other, 0], by_y + weight * terms[other, 1]
            by_z, wanted = by_z + weight * terms[other, 2], wanted + weight * terms[other, 3]
        for axis in range(3):
            equations[axis, 0] += terms[row, axis] * by_x
            equations[axis, 1] += terms[row, axis] * by_y
            equations[axis, 2] += terms[row, axis] * by_z
            equations[axis, 3] += terms[row, axis] * wanted
    solve_damped(equations, 1e-6 * (equations[0, 0] + equations[1, 1] + equations[2, 2]))
    turn = column(equations, 3)
    angle = math.sqrt(inner(turn, turn))
    take_step(pose, scaled(turn, min(1.0, 0.7 / angle)), (0.0, 0.0, 0.0))
    return angle


@borrowing
def _is_among(state: Array, states: Array) -> bool:
    for other in range(len(states)):
        trace = 0.0
        for row in range(0, ZOOM, 4):
            trace += inner(vector(state[row:]), vector(states[other, row:]))
        if trace > SAME_ROTATION:
            return True
    return False


@kernel
def rigid_starts(problem: Problem, guess: Array, chosen: Array, rotations: Array) -> Array:
    """States with the zoom and the parameters of `guess`, and each pose at which the form has a minimum."""
    form, terms, equations = _quadratic_form(problem, guess, chosen), np.empty((9, 4)), np.empty((3, 4))
    states, count = np.empty((len(rotations), len(guess))), 0
    for start in range(len(rotations)):
        state = states[count]
        pose = state[:ZOOM].reshape(3, 4)
        for index in range(len(guess)):
            is_rotation = index < ZOOM and index % 4 < 3
            state[index] = rotations[start, index // 4, index % 4] if is_rotation else guess[index]
        angle, is_known = math.inf, False
        for _ in range(DESCENT_STEPS):
            angle = _descend(form, pose, terms, equations)
            is_known = _is_among(state, states[:count])
            if is_known or not angle > SETTLED:
                break
        if not is_known and math.isfinite(angle):
            for axis in range(3):
                pose[axis, 3] = 0.0
                for entry in range(9):
                    pose[axis, 3] -= form[axis, 3 + entry] * pose[entry % 3, entry // 3]
            count += 1
    return states[:count]
