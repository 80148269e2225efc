"""Two equations for each match of a point or a line, linear in the corrections (Lowe 7.5 to 7.7).

A state is one array: the pose [R | t] of the centred model, the zoom that multiplies the focal length, and
the model's parameters. The unknowns are a turn and a shift in the problem's axes, the zoom's relative change,
and the parameters' changes.
"""

from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.lens import distortion_slopes, pixel_of, place_of
from flowvision.vision.maths.solver import dot, length
from flowvision.vision.maths.viewpoint import (
    Vector,
    column,
    image_pull,
    inner,
    outer,
    plus,
    rotated,
    scaled,
    step_terms,
    vector,
)
from flowvision.vision.viewpoint.joints import articulate

ZOOM, VALUES = 12, 13  # In a state.
ZOOM_STEP, VALUE_STEPS = 6, 7  # Among the unknowns.
UNSEEN = 1e9  # The error of what lies behind the camera, or past the fold of its lens model.
NO_PULL = (0.0, 0.0, 0.0)


class Problem(NamedTuple):
    """A point is held as a line whose two ends are the same."""

    ends: Array  # (n, 2, 3), in the model as drawn, about their centre.
    first_joints: Array  # (n, 2)
    pixels: Array  # (n, 2), complex.
    first_line: int  # The points come before it.
    joints: Array
    limits: Array  # (parameters, 2)
    lens: Array
    axes: Array  # Rows. On the ground, the last is its normal.
    is_free: Array  # For each unknown.


@kernel
def zoomed(lens: Array, zoom: float) -> Array:
    lens = lens.copy()
    lens[0] *= zoom
    lens[1] *= zoom
    return lens


@borrowing
def sight_plane(lens: Array, first: complex, second: complex, end: int) -> Vector:
    """The normal of a plane through the camera in which this end of the model's feature must lie."""
    place = place_of(lens, first)
    across = 1j if end else 1 + 0j
    if first != second:
        across = 1j * (place_of(lens, second) - place)
        across *= 1 / length(across)
    return across.real, across.imag, -dot(across, place)


@inlined
def _in_pixels(lens: Array, place: complex, along: complex, seen: complex) -> tuple[float, float, complex]:
    """How far a place is from the pixel `seen`, across the direction `along`, and the derivatives of that
    by the zoom and by the place."""
    first, second = distortion_slopes(lens, place)
    if first.real <= 0 or dot(first, first) <= dot(second, second):
        return UNSEEN, 0.0, 0j
    pixel, normal = pixel_of(lens, place), 1j * along
    pull = complex(lens[0] * normal.real, lens[1] * normal.imag)
    by_place = first.conjugate() * pull + second * pull.conjugate()
    return dot(normal, pixel - seen), dot(normal, pixel - complex(lens[2], lens[3])), by_place


@borrowing
def _line_error(
    lens: Array, start: Vector, stop: Vector, seen: complex
) -> tuple[float, float, Vector, Vector]:
    """The distance of a segment's end from the model line's image, and its derivatives by the zoom and by
    the model line's ends. The noise is in the segment, so this is what must be least, however short it is."""
    plane = outer(start, stop)
    slant = length(complex(plane[0], plane[1])) + 1e-300
    across, place = complex(plane[0] / slant, plane[1] / slant), place_of(lens, seen)
    foot = place - across * (dot(across, place) + plane[2] / slant)
    ray = foot.real, foot.imag, 1.0
    if not inner(plane, outer(ray, plus(stop, start, -1.0))) > 0:
        return UNSEEN, 0.0, NO_PULL, NO_PULL
    first, second = distortion_slopes(lens, foot)
    along = first * (1j * across) + second * (1j * across).conjugate()
    along = complex(lens[0] * along.real, lens[1] * along.imag)
    error, by_zoom, by_place = _in_pixels(lens, foot, along * (1 / length(along)), seen)
    gain = -dot(by_place, across) / slant
    return error, by_zoom, scaled(outer(stop, ray), gain), scaled(outer(ray, start), gain)


@kernel
def linearise(problem: Problem, state: Array, chosen: Array, is_rough: bool, rows: Array) -> float:
    """Fills two `rows` for each chosen match, as `add_equation` takes them. Returns the sum of squares.

    A rough error is the distance of a model's point from its plane of sight, in about pixels. It is linear
    in the shift and has no pole at z = 0, so it leads in from much farther away than the true error.
    """
    pose, values, lens = state[:ZOOM].reshape(3, 4), state[VALUES:], zoomed(problem.lens, state[ZOOM])
    ends, first_joints, joints, axes = problem.ends, problem.first_joints, problem.joints, problem.axes
    start_slopes, stop_slopes = np.zeros((len(values), 3)), np.zeros((len(values), 3))
    total = 0.0
    for slot in range(len(chosen)):
        match = chosen[slot]
        is_line, first, second = (
            match >= problem.first_line,
            problem.pixels[match, 0],
            problem.pixels[match, 1],
        )
        start_arm = stop_arm = rotated(
            pose, articulate(vector(ends[match, 0]), first_joints[match, 0], joints, values, start_slopes)
        )
        if is_line:
            stop_arm = rotated(
                pose, articulate(vector(ends[match, 1]), first_joints[match, 1], joints, values, stop_slopes)
            )
        start, stop = plus(start_arm, column(pose, 3), 1.0), plus(stop_arm, column(pose, 3), 1.0)
        for end in range(2):
            error, by_zoom, start_pull, stop_pull = UNSEEN, 0.0, NO_PULL, NO_PULL
            if is_rough:
                point = stop if end else start
                pull = scaled(sight_plane(lens, first, second, end), lens[0] / np.sqrt(inner(point, point)))
                error, by_zoom = inner(pull, point), pull[0] * point[0] + pull[1] * point[1]
                start_pull, stop_pull = (NO_PULL, pull) if end and is_line else (pull, NO_PULL)
            elif is_line:
                error, by_zoom, start_pull, stop_pull = _line_error(
                    lens, start, stop, second if end else first
                )
            elif start[2] > 0:
                place = complex(start[0] / start[2], start[1] / start[2])
                error, by_zoom, by_place = _in_pixels(lens, place, 1j if end else 1 + 0j, first)
                start_pull = image_pull(start, by_place)
            row = 2 * slot + end
            turn = plus(step_terms(start_arm, start_pull)[:3], step_terms(stop_arm, stop_pull)[:3], 1.0)
            rows[row, 0], rows[row, 1], rows[row, 2] = rotated(axes, turn)
            rows[row, 3], rows[row, 4], rows[row, 5] = rotated(axes, plus(start_pull, stop_pull, 1.0))
            rows[row, ZOOM_STEP], rows[row, VALUE_STEPS + len(values)] = by_zoom, -error
            for index in range(len(values)):
                rows[row, VALUE_STEPS + index] = inner(
                    start_pull, rotated(pose, vector(start_slopes[index]))
                ) + inner(stop_pull, rotated(pose, vector(stop_slopes[index])))
            total += error * error
    return total


@kernel
def squared_errors(problem: Problem, states: Array) -> Array:
    """For each state and match, the sum of its two squared errors."""
    count = len(problem.ends)
    every, rows = np.arange(count), np.empty((2 * count, len(problem.is_free) + 1))
    squares = np.empty((len(states), count))
    for index in range(len(states)):
        linearise(problem, states[index], every, False, rows)
        for match in range(count):
            squares[index, match] = rows[2 * match, -1] ** 2 + rows[2 * match + 1, -1] ** 2
    return squares
