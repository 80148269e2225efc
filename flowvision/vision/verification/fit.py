"""Refining one pose on the grey pixels."""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.coarse import MOST_SWELL, SCALE_SLACK
from flowvision.vision.matching.probe import (
    MATCH_DISTANCE,
    MATCH_SKEW,
    READING,
    Window,
    new_profile,
    probe,
)
from flowvision.vision.matching.shapes import MOST_POINTS
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import (
    Pose,
    add_line_match,
    length,
    pose_equations,
    robust_weight,
    step_pose,
)
from flowvision.vision.pixels.pyramid import Level, to_level

FAINT = 0.2  # An edge counts from this share of the contrast that the rest of the part has.
LEAST_SLOPE = 0.25  # Grey levels per pixel.
MOST_READINGS = max(MOST_POINTS)


class Scene(NamedTuple):
    """The pixels that one hypothesis may read, and working space."""

    pixels: Level
    level: int
    window: Window
    contrast: int
    readings: Array
    profile: Array
    equations: Array


@kernel
def scene_for(pixels: Level, level: int, hypothesis: Any, margin: int) -> Scene:
    """The window follows from the hypothesis alone, so a tile's other pixels can have no effect."""
    height, width = pixels.grey.shape
    window = (
        max((hypothesis.left >> level) - margin, pixels.left),
        max((hypothesis.top >> level) - margin, pixels.top),
        min((hypothesis.right >> level) + margin, pixels.left + width),
        min((hypothesis.bottom >> level) + margin, pixels.top + height),
    )
    readings = np.empty(MOST_READINGS, READING)
    return Scene(pixels, level, window, hypothesis.contrast, readings, new_profile(), pose_equations())


@kernel
def read_edges(scene: Scene, points: Array, stride: int, pose: Pose, reach: int, aside: float) -> None:
    """Probe every `stride`-th point of a posed model, moved `aside` pixels along its normal."""
    centre, zoomed = to_level(pose.shift, scene.level), pose.turn * 0.5**scene.level
    facing, aside = pose.turn * (scene.contrast / length(pose.turn)), aside + pose.swell * 0.5**scene.level
    for index in range(0, len(points), stride):
        normal = facing * points[index].normal
        place = centre + zoomed * points[index].place + aside * normal
        probe(scene.pixels, scene.window, place, normal, reach, scene.profile, scene.readings[index])


@inlined
def is_in_place(reading: Any, distance: float) -> bool:
    return bool(
        reading.strength > LEAST_SLOPE and abs(reading.offset) < distance and reading.skew < MATCH_SKEW
    )


@kernel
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


@kernel
def count_matches(scene: Scene, points: Array, stride: int, gain: float) -> int:
    count = 0
    for index in range(0, len(points), stride):
        reading = scene.readings[index]
        count += (
            is_in_place(reading, MATCH_DISTANCE) and reading.strength > FAINT * gain * points[index].strength
        )
    return count


@kernel
def refine(scene: Scene, points: Array, stride: int, view: Any, pose: Pose, reach: int) -> tuple[float, Pose]:
    """One Newton step towards the edges within `reach`. Also returns the share of points that found one."""
    read_edges(scene, points, stride, pose, reach, 0.0)
    turn = pose.turn
    limit, scale = reach + 0.5, length(turn)
    gain, facing, used = gain_of(scene, points, stride, limit), turn * (scene.contrast / scale), 0
    to_radii, pixel = turn * (1 / (view.radius * scale)), 2.0**scene.level
    for index in range(0, len(points), stride):
        point, reading = points[index], scene.readings[index]
        share = reading.strength / (gain * point.strength)
        if is_in_place(reading, limit) and share > FAINT:
            weight = robust_weight(reading.offset, limit + 0.5) * min(share, 1.0)
            add_line_match(
                scene.equations, to_radii * point.place, facing * point.normal, reading.offset * pixel, weight
            )
            used += 1
    scales = view.least_scale / SCALE_SLACK, view.most_scale * SCALE_SLACK
    return used * stride / len(points), step_pose(
        scene.equations, pose, view.radius * scale, scales, MOST_SWELL * view.size * scale
    )
