"""The quick check of a pose, against the edge points that voted for it."""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.edges import SUBPIXEL
from flowvision.vision.matching.keys import angle_of
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import Pose, add_line_match, dot, length, robust_weight, step_pose

# A feature in the coordinates of its level.
EDGE = np.dtype(
    [("place", "c16"), ("normal", "c8"), ("x", "i4"), ("y", "i4"), ("angle", "i4"), ("power", "f4")]
)
CAPTURE = 2  # Pixels from an edge within which a model point is drawn to it.
CAPTURE_DIRECTION = math.cos(math.radians(35))
FIT_DISTANCE = 0.8
FIT_DIRECTION = math.cos(math.radians(22))
STEPS = 3
MOST_DRIFT = 8  # Pixels. A pose that slid farther could leave the edges that its tile was given.
MOST_SWELL = 0.018  # Of a model's size.
SCALE_SLACK = 1.025  # Parts differ a little from their template, and lenses from the ideal.


class EdgeMap(NamedTuple):
    """`nearest[y - top, x - left]` is one more than the number of the edge near a pixel, or 0."""

    edges: Array
    nearest: Array
    left: int
    top: int


@kernel
def map_edges(features: Array, level: int) -> EdgeMap:
    edges, count = np.empty(len(features), EDGE), 0
    left, right = 2**31, 0
    for feature in features:
        if feature.level == level:
            edge, power = edges[count], feature.gx**2 + feature.gy**2
            edge.x, edge.y, edge.power = feature.ax >> level, feature.ay >> level, power
            edge.place = complex(edge.x + feature.dx * SUBPIXEL, edge.y + feature.dy * SUBPIXEL)
            edge.normal = complex(feature.gx, feature.gy) * (1 / math.sqrt(power))
            edge.angle = angle_of(edge.normal)
            left, right, count = min(left, edge.x), max(right, edge.x), count + 1
    if not count:
        return EdgeMap(edges[:0], np.zeros((0, 0), np.uint32), 0, 0)
    top, side = edges[0].y, 2 * CAPTURE + 1
    nearest = np.zeros((edges[count - 1].y - top + side, right - left + side), np.uint32)
    # From the outermost ring inwards, so that the nearest edge is written last.
    for squared_distance in (5, 4, 2, 1, 0):
        for dy in range(side):
            for dx in range(side):
                if (dx - CAPTURE) ** 2 + (dy - CAPTURE) ** 2 == squared_distance:
                    for index in range(count):
                        nearest[
                            np.uint64(edges[index].y - top + dy), np.uint64(edges[index].x - left + dx)
                        ] = index + 1
    return EdgeMap(edges[:count], nearest, left - CAPTURE, top - CAPTURE)


@inlined
def _nearest(scene: EdgeMap, place: complex) -> int:
    x, y = (
        np.uint64(math.floor(place.real + 0.5) - scene.left),
        np.uint64(math.floor(place.imag + 0.5) - scene.top),
    )
    is_inside = x < np.uint64(scene.nearest.shape[1]) and y < np.uint64(scene.nearest.shape[0])
    return np.int64(scene.nearest[y, x]) - 1 if is_inside else -1  # type: ignore[return-value]


@kernel
def fit_coarsely(
    scene: EdgeMap, points: Array, view: Any, pose: Pose, contrast: int, least: float, equations: Array
) -> tuple[float, Pose]:
    """Draw a pose to the nearest edges. Returns the share of points that then fit, and the pose.

    The pose is in the level's pixels, and `contrast` is -1 for a part that is reversed in brightness.
    It gives up with 0 as soon as `least` is out of reach.
    """
    zoom, fitting, start = 0.5**view.level, 0, pose.shift
    scales = view.least_scale * zoom / SCALE_SLACK, view.most_scale * zoom * SCALE_SLACK
    for step in range(STEPS + 1):
        scale = length(pose.turn)
        facing, radius = pose.turn * (contrast / scale), view.radius * scale
        fitting, spare = 0, (1 - least * (0.9 if step == 0 else 1.0)) * len(points)
        for point in points:
            arm = pose.turn * point.place
            nearest = _nearest(scene, pose.shift + arm)
            edge = scene.edges[max(nearest, 0)]
            agreement = dot(facing * point.normal, edge.normal)
            if nearest < 0 or agreement < CAPTURE_DIRECTION:
                spare -= 1
                if spare < 0:
                    equations[:] = 0
                    return 0.0, pose
                continue
            distance = dot(edge.place - pose.shift - arm, edge.normal) - pose.swell
            fitting += (agreement > FIT_DIRECTION) & (abs(distance) < FIT_DISTANCE)
            if step < STEPS:
                add_line_match(
                    equations, arm * (1 / radius), edge.normal, distance, robust_weight(distance, 3.5 - step)
                )
        if step < STEPS:
            pose = step_pose(equations, pose, radius, scales, MOST_SWELL * view.size * scale)
            if not length(pose.shift - start) <= MOST_DRIFT:
                return 0.0, pose
    return fitting / len(points), pose
