"""Refining one pose on the grey pixels."""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.coarse import MOST_SWELL, SCALE_SLACK
from flowvision.vision.matching.probe import (
    FILTER_REACH,
    MATCH_DISTANCE,
    MATCH_SKEW,
    READING,
    WIDEST_REACH,
    Window,
    probe,
)
from flowvision.vision.matching.views import ALLOW, EXACT, MOST_POINTS
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.pose import Pose, add_line_match, arm_to, normal_at, step_pose, zoomed
from flowvision.vision.maths.solver import length, robust_weight
from flowvision.vision.pixels.pyramid import Level

FAINT = 0.2  # An edge counts from this share of the contrast that the rest of the part has.
LEAST_SLOPE = 0.25  # Grey levels per pixel.
STEADY_DRIFT = 0.15  # Pixels. A point that blur moves farther has less say.
MOST_READINGS = MOST_POINTS[EXACT]
MARGIN = WIDEST_REACH + FILTER_REACH + 2


class Scene(NamedTuple):
    """The pixels that one hypothesis may read, and working space."""

    pixels: Level
    level: int
    window: Window
    contrast: int
    readings: Array
    sites: Array
    equations: Array


@kernel
def scene_for(pixels: Level, level: int, hypothesis: Any, unknowns: int) -> Scene:
    """The window follows from the hypothesis alone, so a tile's other pixels can have no effect."""
    height, width = pixels.grey.shape
    window = (
        max((hypothesis.left >> level) - MARGIN, pixels.left),
        max((hypothesis.top >> level) - MARGIN, pixels.top),
        min((hypothesis.right >> level) + MARGIN, pixels.left + width),
        min((hypothesis.bottom >> level) + MARGIN, pixels.top + height),
    )
    readings = np.empty(MOST_READINGS, READING)
    return Scene(
        pixels,
        level,
        window,
        hypothesis.contrast,
        readings,
        np.empty((MOST_READINGS, 2), np.complex128),
        np.zeros((unknowns, unknowns + 1)),
    )


@borrowing
def read_edges(scene: Scene, points: Array, stride: int, pose: Pose, reach: int, aside: float) -> None:
    """Probe every `stride`-th point of a posed model, moved `aside` pixels along its normal."""
    pose, sites, count = zoomed(pose, 0.5**scene.level), scene.sites, -(-len(points) // stride)
    for site in range(count):
        point = points[site * stride]
        arm = arm_to(pose, point.place)
        normal = scene.contrast * normal_at(pose, arm, point.normal)
        sites[site, 0], sites[site, 1] = pose.shift + arm + (aside + pose.swell) * normal, normal
    probe(scene.pixels, scene.window, sites[:count], reach, scene.readings, stride)


@inlined
def is_in_place(reading: Any, distance: float) -> bool:
    return bool(
        reading.strength > LEAST_SLOPE and abs(reading.offset) < distance and reading.skew < MATCH_SKEW
    )


@borrowing
def gain_of(scene: Scene, points: Array, stride: int, distance: float) -> float:
    """The scene's contrast over the template's, over the points that fit. Roots tame the outliers."""
    total, count = 0.0, 0
    for index in range(0, len(points), stride):
        if is_in_place(scene.readings[index], distance):
            total, count = (
                total + math.sqrt(scene.readings[index].strength / points[index].strength),
                count + 1,
            )
    return (total / count) ** 2 if count else math.inf


@borrowing
def count_matches(scene: Scene, points: Array, stride: int, gain: float) -> int:
    count = 0
    for index in range(0, len(points), stride):
        reading = scene.readings[index]
        count += (
            is_in_place(reading, MATCH_DISTANCE) and reading.strength > FAINT * gain * points[index].strength
        )
    return count


@borrowing
def add_readings(scene: Scene, points: Array, stride: int, view: Any, pose: Pose, limit: float) -> float:
    """Fill the equations from the edges found within `limit`. Returns the share of the points that have
    one."""
    to_radii, used, counted = 1 / (view.radius * length(pose.turn)), 0, 0
    gain = gain_of(scene, points, stride, limit)
    for index in range(0, len(points), stride):
        point, reading = points[index], scene.readings[index]
        share = reading.strength / (gain * point.strength)
        counted += reading.seen or view.border != ALLOW
        if is_in_place(reading, limit) and share > FAINT:
            arm, weight = (
                arm_to(pose, point.place),
                robust_weight(reading.offset, limit + 0.5)
                * min(share, 1.0)
                / (1 + (point.drift / STEADY_DRIFT) ** 2),
            )
            normal = scene.contrast * normal_at(pose, arm, point.normal)
            add_line_match(scene.equations, arm * to_radii, normal, reading.offset * 2.0**scene.level, weight)
            used += 1
    return used / max(counted, 1)


@borrowing
def refine(scene: Scene, points: Array, stride: int, view: Any, pose: Pose, reach: int) -> tuple[float, Pose]:
    """One Newton step towards the edges within `reach`. Also returns the share of points that found one."""
    read_edges(scene, points, stride, pose, reach, 0.0)
    return add_readings(scene, points, stride, view, pose, reach + 0.5), step(scene, view, pose)


@inlined
def step(scene: Scene, view: Any, pose: Pose) -> Pose:
    scale, scales = length(pose.turn), (view.least_scale / SCALE_SLACK, view.most_scale * SCALE_SLACK)
    return step_pose(scene.equations, pose, view.radius * scale, scales, MOST_SWELL * view.size * scale)
