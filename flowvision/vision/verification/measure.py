"""The final pose of a match, its uncertainty, and what an inspector wants to know of it."""

import cmath
import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.probe import MATCH_DISTANCE, MATCH_SKEW, WIDEST_REACH
from flowvision.vision.matching.symmetry import CIRCLE
from flowvision.vision.matching.views import twist
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.pose import (
    ANGLE,
    DAMPING,
    SCALE,
    SIMILARITY,
    SWELL,
    SWELL_PRIOR,
    Pose,
    arm_to,
    spun,
)
from flowvision.vision.maths.solver import dot, length, solve_damped
from flowvision.vision.verification import fit

SHARP_SHARE = 0.4
CLEAN_SKEW = 0.12
MOST_BLUR = 2.5  # The variance, in square pixels, by which a scene's may differ from its template's.
HELD = 1e9  # The damping of an unknown that the search fixes.
CORRELATED_SPAN = 3.0  # Pixels along an edge over which probes share their noise.


@kernel
def _within_limits(view: Any, pose: Pose) -> Pose:
    scale, off = length(pose.turn), twist(cmath.phase(pose.turn) - view.phase, 1)
    play = 0.0 if view.symmetry == CIRCLE else view.play
    wanted = min(max(scale, view.least_asked), view.most_asked) if view.unknowns == SIMILARITY else scale
    return spun(pose, cmath.rect(wanted / scale, min(max(off, -play), play) - off))


@inlined
def _hold_fixed(equations: Array, view: Any) -> None:
    equations[SCALE, SCALE] += HELD * (view.least_asked == view.most_asked)
    equations[ANGLE, ANGLE] += HELD * (view.play == 0 or view.symmetry == CIRCLE)


@borrowing
def _allow_for_blur(readings: Array, outline: Array) -> None:
    """Take from the offsets what the best-fitting blur explains."""
    products, squares = 0.0, 1e-3
    for index in range(len(outline)):
        if fit.is_in_place(readings[index], 1.0):
            drift = outline[index].drift
            weight = 1 / (1 + (drift / fit.STEADY_DRIFT) ** 2)
            products, squares = (
                products + weight * drift * readings[index].offset,
                squares + weight * drift * drift,
            )
    blur = min(max(products / squares, -MOST_BLUR), MOST_BLUR)
    for index in range(len(outline)):
        readings[index].offset -= blur * outline[index].drift


@kernel
def polish(scene: fit.Scene, outline: Array, view: Any, pose: Pose, row: Any) -> Pose:
    """Refine a pose on the finest pixels and measure it again, unless they are too blurred or noisy."""
    share, nearer = 1.0, pose
    if scene.level < view.fine_level:
        share, nearer = fit.refine(scene, outline, 4, view, pose, 2)
    if share > SHARP_SHARE:
        fit.read_edges(scene, outline, 1, nearer, WIDEST_REACH, 0.0)
        _allow_for_blur(scene.readings, outline)
        share, polished = (
            fit.add_readings(scene, outline, 1, view, nearer, MATCH_DISTANCE),
            fit.step(scene, view, nearer),
        )
        if share > SHARP_SHARE:
            # Only the coarser level reaches far, but only this one sees small flaws.
            far = row.deviation if row.deviation > (WIDEST_REACH - 0.5) * 2**scene.level else 0.0
            measure_fit(scene, outline, view, nearer, row)
            row.deviation = max(row.deviation, far)
            return polished
    return pose


@kernel
def measure_fit(scene: fit.Scene, outline: Array, view: Any, pose: Pose, row: Any) -> None:
    """The residual, the largest deviation and the standard deviations, from the last readings of
    `outline`."""
    equations, unknowns = scene.equations, len(scene.equations)
    row.deviation = _largest_deviation(scene, outline, pose)
    fit.add_readings(scene, outline, 1, view, pose, MATCH_DISTANCE)
    squares, count = 0.0, 0
    for reading in scene.readings[: len(outline)]:
        if fit.is_in_place(reading, MATCH_DISTANCE):
            squares, count = squares + reading.offset**2, count + 1
    pixel, scale = 2.0**scene.level, length(pose.turn)
    row.residual = math.sqrt(squares / max(count, 1)) * pixel
    noise = row.residual * math.sqrt(
        max(CORRELATED_SPAN * pixel * len(outline) / (view.perimeter * scale), 1.0)
    )

    total, lever = equations[SWELL, SWELL], arm_to(pose, view.origin) * (1 / (view.radius * scale))
    equations[SWELL, SWELL] += SWELL_PRIOR * total
    _hold_fixed(equations, view)
    # How the origin's x and y, the scale and the angle change with each unknown.
    effects, spreads = np.zeros((4, unknowns)), np.zeros(4)
    for which in range(4):
        effects[which, which] = 1
    effects[0, SCALE], effects[0, ANGLE], effects[1, SCALE], effects[1, ANGLE] = (
        lever.real,
        -lever.imag,
        lever.imag,
        lever.real,
    )
    for which in range(4):
        solved = equations.copy()
        for unknown in range(unknowns):
            solved[unknown, unknowns] = effects[which, unknown]
        solve_damped(solved, DAMPING**2 * total + 1e-9)
        for unknown in range(unknowns):
            spreads[which] += effects[which, unknown] * solved[unknown, unknowns]
        spreads[which] = noise * math.sqrt(max(spreads[which], 0.0))
    row.sigma_x, row.sigma_y, row.sigma_scale = spreads[0], spreads[1], spreads[SCALE] / view.radius
    row.sigma_angle = math.degrees(spreads[ANGLE] / (view.radius * scale))
    equations[:] = 0


@borrowing
def _largest_deviation(scene: fit.Scene, outline: Array, pose: Pose) -> float:
    """The farthest, in full-size pixels, that a clean edge, or two neighbouring ones, lie from their
    place."""
    gain, largest, last = fit.gain_of(scene, outline, 1, MATCH_DISTANCE), 0.0, 0.0
    for index in range(len(outline)):
        reading = scene.readings[index]
        is_edge = reading.strength > 0.5 * gain * outline[index].strength and reading.skew < 2 * MATCH_SKEW
        offset = reading.offset * 2.0**scene.level + pose.swell if is_edge else 0.0
        if reading.skew < CLEAN_SKEW and 0.7 < reading.strength / (gain * outline[index].strength) < 1.4:
            largest = max(largest, abs(offset))
        elif offset * last > 0:
            largest = max(largest, min(abs(offset), abs(last)))
        last = offset
    return largest


@kernel
def report_pose(row: Any, view: Any, pose: Pose) -> None:
    """The matrix from the model's pixels, and its place, angle and scale at the model's origin."""
    fitted, pose = pose, _within_limits(view, pose)
    # What the limits take from the pose is a fault of the part.
    change = (
        length(fitted.turn) - length(pose.turn)
        if view.symmetry == CIRCLE
        else length(fitted.turn - pose.turn)
    )
    row.deviation += abs(change) * view.radius
    row.residual = math.hypot(row.residual, change * view.size / 2)
    depth = 1 + dot(pose.tilt, view.origin)
    origin = pose.shift + arm_to(pose, view.origin)
    across, down = view.warp[0] + view.warp[1], 1j * (view.warp[0] - view.warp[1])
    for column, axis in enumerate((across, down)):
        recedes = dot(pose.tilt, axis) / depth
        moved = (pose.turn * axis + pose.shear * axis.conjugate()) * (1 / depth) + pose.shift * recedes
        row.matrix[0, column], row.matrix[1, column], row.matrix[2, column] = moved.real, moved.imag, recedes
    row.matrix[0, 2], row.matrix[1, 2], row.matrix[2, 2] = origin.real, origin.imag, 1
    across = complex(row.matrix[0, 0], row.matrix[1, 0]) - origin * row.matrix[2, 0]
    down = complex(row.matrix[0, 1], row.matrix[1, 1]) - origin * row.matrix[2, 1]
    row.x, row.y, row.mirrored = origin.real, origin.imag, view.mirrored
    row.scale = math.sqrt(abs(across.real * down.imag - across.imag * down.real))
    row.angle = 0 - math.degrees(cmath.phase((1 - 2 * view.mirrored) * across - 1j * down))
    if view.unknowns == SIMILARITY:
        # What the search fixes is reported to the last digit.
        row.scale = min(max(row.scale, view.least_asked), view.most_asked)
        if view.play == 0 or view.symmetry == CIRCLE:
            row.angle = 0 - round(math.degrees(twist(view.phase, 1)), 9)
