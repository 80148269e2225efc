"""Newton's method from a starting state (Lowe 7.5), damped whenever a step would make the fit worse."""

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.solver import add_equation, solve_damped
from flowvision.vision.maths.viewpoint import column, inner, rotated, scaled, take_step, vector
from flowvision.vision.viewpoint.equations import VALUE_STEPS, VALUES, ZOOM, ZOOM_STEP, Problem, linearise

ROUGH_STEPS = 6
NEAR = 3.0  # Pixels. A start that is as good as this needs no rough steps.
SMALL_STEP = 0.15  # Radians, or a share of the distance. Rough steps end with one this small.
LARGEST_TURN = 0.8  # Radians. Beyond it the linear equations say little.
STILL = 1e-6  # Pixels. It has converged when a step would move the image less than this,
FLAT = 1e-9  # or lower the sum of squares by less than this share.
LEAST_DAMPING, MOST_DAMPING = 1e-12, 1e6


@borrowing
def _solve(problem: Problem, state: Array, rows: Array, damping: float, held: int, equations: Array) -> float:
    """Leaves the step in the last column of `equations`, and returns about what it should gain.

    The unknown numbered `held` stays as it is, as do those that are not free or press against a limit.
    """
    size = len(equations)
    for unknown in range(size):
        for other in range(size + 1):
            equations[unknown, other] = 0.0
    for row in range(len(rows)):
        add_equation(equations, rows[row], 1.0)
    for unknown in range(size):
        is_held = unknown == held or not problem.is_free[unknown] or equations[unknown, unknown] == 0
        if unknown >= VALUE_STEPS:
            index, push = unknown - VALUE_STEPS, equations[unknown, size]
            is_held = is_held or state[VALUES + index] == problem.limits[index, 1 if push > 0 else 0]
        equations[unknown, unknown] = 1e200 if is_held else equations[unknown, unknown] * (1 + damping)
    solve_damped(equations, 0.0)
    gain = 0.0
    for row in range(len(rows)):
        change = 0.0
        for unknown in range(size):
            change += rows[row, unknown] * equations[unknown, size]
        gain += change * rows[row, size]
    return gain


@kernel
def _stepped(problem: Problem, state: Array, equations: Array) -> tuple[Array, float]:
    """The state after the step, and the step's size."""
    state, step, back = state.copy(), equations[:, -1], problem.axes.T
    pose = state[:ZOOM].reshape(3, 4)
    turn, shift = rotated(back, vector(step)), rotated(back, vector(step[3:]))
    angle = math.sqrt(inner(turn, turn))
    size = max(angle, math.sqrt(inner(shift, shift) / inner(column(pose, 3), column(pose, 3))))
    share = min(1.0, LARGEST_TURN / angle, 0.7 / -step[ZOOM_STEP] if step[ZOOM_STEP] < 0 else 1.0)
    take_step(pose, scaled(turn, share), scaled(shift, share))
    state[ZOOM] *= 1 + share * step[ZOOM_STEP]
    for index in range(len(problem.limits)):
        if problem.is_free[VALUE_STEPS + index]:
            value = state[VALUES + index] + share * step[VALUE_STEPS + index]
            state[VALUES + index] = min(max(value, problem.limits[index, 0]), problem.limits[index, 1])
    return state, size


@kernel
def refine(
    problem: Problem, state: Array, chosen: Array, is_far: bool, most_steps: int
) -> tuple[Array, float, int, bool]:
    """The fitted state, its sum of squares, the steps tried, and whether it has converged."""
    size = len(problem.is_free)
    rows, equations = np.empty((2 * len(chosen), size + 1)), np.empty((size, size + 1))
    new_rows = np.empty_like(rows)
    cost, steps = linearise(problem, state, chosen, False, rows), 0
    if is_far and cost > len(chosen) * NEAR**2:
        new_state, stride = state, math.inf
        while steps < min(ROUGH_STEPS, most_steps) and stride > SMALL_STEP:
            linearise(problem, new_state, chosen, True, new_rows)
            # The zoom shows only in perspective, which means nothing until the pose is about right.
            _solve(problem, new_state, new_rows, 1e-9, -1 if steps else ZOOM_STEP, equations)
            new_state, stride = _stepped(problem, new_state, equations)
            steps += 1
        new_cost = linearise(problem, new_state, chosen, False, new_rows)
        if new_cost < cost:
            state, cost, rows, new_rows = new_state, new_cost, new_rows, rows
    damping = LEAST_DAMPING
    while True:
        gain = _solve(problem, state, rows, damping, -1, equations)
        has_converged = gain < FLAT * cost + len(chosen) * STILL**2 or damping > MOST_DAMPING
        if has_converged or steps >= most_steps:
            return state, cost, steps, has_converged
        new_state, _ = _stepped(problem, state, equations)
        new_cost = linearise(problem, new_state, chosen, False, new_rows)
        steps += 1
        if cost - new_cost < 0.25 * gain or math.isnan(new_cost):
            damping = max(8 * damping, 1e-5)
        elif cost - new_cost > 0.6 * gain:
            damping = max(damping / 10, LEAST_DAMPING)
        if new_cost < cost:
            state, cost, rows, new_rows = new_state, new_cost, new_rows, rows
