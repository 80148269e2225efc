"""A flat model's pose, and its refinement on the distances of points from lines (Lowe 7.7).

A pose maps the model's point p to `shift + (turn * p + shear * conj(p)) / (1 + dot(tilt, p))`.
As y points down, an angle counter-clockwise on screen is minus the phase of `turn`.
"""

from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined
from flowvision.vision.maths.solver import add_equation, cross, dot, length, solve_damped

# The unknowns, in order. A class of transforms is named by how many of them it has.
X, Y, SCALE, ANGLE, SWELL, STRETCH, SKEW, TILT_X, TILT_Y = range(9)
SIMILARITY, AFFINE, PROJECTIVE = 5, 7, 9
# Keeps an unknown still where nothing constrains it, such as the angle of a circle.
DAMPING = 1e-3
SWELL_PRIOR = 0.02
MOST_SHEAR = 0.14  # Of the scale. A steeper slant belongs to another view of the model.
MOST_TILT = 0.3  # The change of depth over the model's radius, as a share of its distance.


class Pose(NamedTuple):
    """`swell` moves every edge towards its brighter side, in pixels. Exposure, gamma and etching do that."""

    shift: complex
    turn: complex
    swell: float
    shear: complex
    tilt: complex


@inlined
def similar_pose(shift: complex, turn: complex) -> Pose:
    return Pose(shift, turn, 0.0, 0j, 0j)


@inlined
def zoomed(pose: Pose, zoom: float) -> Pose:
    """The same pose in an image that is `zoom` times as large."""
    shift = (pose.shift + complex(0.5, 0.5)) * zoom - complex(0.5, 0.5)
    return Pose(shift, pose.turn * zoom, pose.swell * zoom, pose.shear * zoom, pose.tilt)


@inlined
def spun(pose: Pose, turn: complex) -> Pose:
    """The pose that first turns and scales the model about its centre."""
    back = turn.conjugate()
    return Pose(pose.shift, pose.turn * turn, pose.swell, pose.shear * back, pose.tilt * back)


@inlined
def arm_to(pose: Pose, place: complex) -> complex:
    """From the model's centre to one of its points, in the image."""
    return (pose.turn * place + pose.shear * place.conjugate()) * (1 / (1 + dot(pose.tilt, place)))


@inlined
def normal_at(pose: Pose, arm: complex, normal: complex) -> complex:
    turned = pose.turn * normal - pose.shear * normal.conjugate() + 1j * arm * cross(normal, pose.tilt)
    return turned * (1 / length(turned))


@inlined
def add_line_match(equations: Array, arm: complex, normal: complex, distance: float, weight: float) -> None:
    """A point should move `distance` along `normal`. `arm` leads to it from the model's centre, in radii."""
    x, y, outwards, around = (
        np.float64(normal.real),
        np.float64(normal.imag),
        dot(normal, arm),
        cross(arm, normal),
    )
    if len(equations) == SIMILARITY:
        add_equation(equations, (x, y, outwards, around, 1.0, distance), weight)
        return
    sheared, tilted = arm * normal, arm * (-outwards if len(equations) == PROJECTIVE else 0.0)
    if len(equations) == AFFINE:
        add_equation(equations, (x, y, outwards, around, 1.0, sheared.real, sheared.imag, distance), weight)
    else:
        terms = (x, y, outwards, around, 1.0, sheared.real, sheared.imag, tilted.real, tilted.imag, distance)
        add_equation(equations, terms, weight)


@inlined
def _within(vector: complex, limit: float) -> complex:
    return vector * (limit / max(length(vector), limit))


@borrowing
def step_pose(
    equations: Array, pose: Pose, radius: float, scales: tuple[float, float], most_swell: float
) -> Pose:
    """The pose after one step, within its limits. Clears the equations.

    `radius` is the length, at the present scale, in which the arms were measured.
    """
    total, unknowns = equations[SWELL, SWELL], len(equations)
    # On a disc, swell and scale do the same; this leaves it to the scale.
    equations[SWELL, SWELL] += SWELL_PRIOR * total
    equations[SWELL, unknowns] -= SWELL_PRIOR * total * pose.swell
    solve_damped(equations, DAMPING * total + 1e-9)
    step = equations[:, unknowns]
    shift, swell = pose.shift + complex(step[X], step[Y]), pose.swell + step[SWELL]
    # The step is a small transform of the image, about the model's centre.
    grow = complex(1 + step[SCALE] / radius, step[ANGLE] / radius)
    turn, shear, tilt = grow * pose.turn, grow * pose.shear, pose.tilt
    if unknowns >= AFFINE:
        slide = complex(step[STRETCH], step[SKEW]) * (1 / radius)
        turn += slide * pose.shear.conjugate()
        shear = _within(shear + slide * pose.turn.conjugate(), MOST_SHEAR * length(turn))
    if unknowns == PROJECTIVE:
        lean = complex(step[TILT_X], step[TILT_Y]) * (1 / radius**2)
        tilt += lean * pose.turn.conjugate() + lean.conjugate() * pose.shear
        tilt = _within(tilt, MOST_TILT * length(pose.turn) / radius)
    equations[:] = 0
    scale = length(turn)
    limited = min(max(scale, scales[0]), scales[1]) / scale
    return Pose(shift, turn * limited, min(max(swell, -most_swell), most_swell), shear * limited, tilt)
