"""The quick check of a pose, against the edge points that voted for it."""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.matching.features import EDGE_FEATURE, place_of
from flowvision.vision.matching.views import ALLOW, twist
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.pose import SIMILARITY, Pose, add_line_match, arm_to, normal_at, step_pose
from flowvision.vision.maths.solver import dot, length, robust_weight

# A feature in the coordinates of its level.
EDGE = np.dtype(
    [("place", "c16"), ("normal", "c8"), ("x", "i4"), ("y", "i4"), ("angle", "i4"), ("power", "f4")]
)
TURN = 256  # The angles in keys are whole numbers of this many to the turn.
CAPTURE = 2  # Pixels from an edge within which a model point is drawn to it.
NUMBER_BITS = 28
CAPTURE_DIRECTION = math.cos(math.radians(35))
FIT_DISTANCE = 0.8
FIT_DIRECTION = math.cos(math.radians(22))
STEPS = 3
LEAST_SUPPORT = 0.5
SLANTED_SUPPORT = 0.2  # What a fit with more unknowns gains by accident, as a share of its support.
WORTH_SHARE = 0.7  # Of the least support.
MOST_DRIFT = 8  # Pixels. A pose that slid farther could leave the edges that its tile was given.
MOST_SWELL = 0.018  # Of a model's size.
SCALE_SLACK = 1.025  # Parts differ a little from their template, and lenses from the ideal.
ANGLE_SLACK = math.radians(15)  # The error of a pose that has only been voted for.
LEAST_INSIDE = 0.35  # Of an outline that the image border may cut.


class EdgeMap(NamedTuple):
    """`nearest[y - top, x - left]` holds the squared distance and the number of the edge nearest to a
    pixel."""

    edges: Array
    nearest: Array
    left: int
    top: int
    level: int
    frame: Box  # Of the whole image, at this level.


class Fit(NamedTuple):
    """`support` is the share of the coarse outline that fits. `contrast` is that of the edges under it, and
    `evenness` is 1 if that is the same all around."""

    pose: Pose
    support: float
    contrast: float
    evenness: float


@inlined
def angle_of(vector: complex) -> int:
    """A polynomial that errs by a quarter of a degree, and is several times faster than `atan2`."""
    across, down = abs(vector.real), abs(vector.imag)
    slope = min(across, down) / max(across, down, 1e-30)
    angle = slope * (TURN / 8 + 0.0435 * TURN * (1 - slope))
    angle = TURN / 4 - angle if down > across else angle
    angle = TURN / 2 - angle if vector.real < 0 else angle
    return int((TURN - angle if vector.imag < 0 else angle) + 0.5) & (TURN - 1)


@kernel
def map_edges(features: Array, level: int, frame: Box) -> EdgeMap:
    edges, count = np.empty(len(features) + 1, EDGE), 0
    left, right = 2**31, 0
    frame = Box(frame.left >> level, frame.top >> level, frame.right >> level, frame.bottom >> level)
    for feature in features:
        if feature.level == level and feature.kind == EDGE_FEATURE:
            edge, power = edges[count], feature.gx**2 + feature.gy**2
            edge.x, edge.y, edge.power = feature.ax >> level, feature.ay >> level, power
            edge.place = place_of(feature)
            edge.normal = complex(feature.gx, feature.gy) * (1 / math.sqrt(power))
            edge.angle = angle_of(edge.normal)
            left, right, count = min(left, edge.x), max(right, edge.x), count + 1
    if not count:
        return EdgeMap(edges[:0], np.zeros((0, 0), np.uint32), 0, 0, level, frame)
    top, side = edges[0].y, 2 * CAPTURE + 1
    nearest = np.full((edges[count - 1].y - top + side, right - left + side), 2**32 - 1, np.uint32)
    # A word holds the distance above the edge's number, so the least is the nearest, and then the first.
    for index in range(count):
        for dy in range(side):
            row, x = nearest[np.uint64(edges[index].y - top + dy)], np.uint64(edges[index].x - left)
            for dx in range(side):
                word = np.uint32(((dx - CAPTURE) ** 2 + (dy - CAPTURE) ** 2) << NUMBER_BITS | index)
                row[x + np.uint64(dx)] = min(row[x + np.uint64(dx)], word)
    return EdgeMap(edges[:count], nearest, left - CAPTURE, top - CAPTURE, level, frame)


@inlined
def _nearest(scene: EdgeMap, place: complex) -> int:
    x, y = (
        np.uint64(math.floor(place.real + 0.5) - scene.left),
        np.uint64(math.floor(place.imag + 0.5) - scene.top),
    )
    is_inside = x < np.uint64(scene.nearest.shape[1]) and y < np.uint64(scene.nearest.shape[0])
    word = np.int64(scene.nearest[y, x]) if is_inside else 2**32 - 1
    return word & (2**NUMBER_BITS - 1) if word >> NUMBER_BITS <= CAPTURE**2 + 1 else -1


@inlined
def _is_allowed(view: Any, pose: Pose, contrast: int) -> bool:
    if contrast == -view.contrast:
        return False
    phase = math.atan2(pose.turn.imag, pose.turn.real) if view.play < math.pi else view.phase
    return bool(abs(twist(phase - view.phase, view.turns)) <= view.play + ANGLE_SLACK)


@borrowing
def fit_coarsely(
    scene: EdgeMap,
    outline: Array,
    view: Any,
    pose: Pose,
    contrast: int,
    least: float,
    room: Array,
) -> Fit:
    """Draw a pose to the nearest edges.

    The pose is in the level's pixels, and `contrast` is -1 for a part that is reversed in brightness.
    It gives up with no support as soon as `least` is out of reach. `room` is zeros, and stays so.
    """
    failure = Fit(pose, 0.0, 0.0, 0.0)
    least += SLANTED_SUPPORT * (view.unknowns > SIMILARITY) * least
    if not _is_allowed(view, pose, contrast):
        return failure
    zoom, start, frame = 0.5**scene.level, pose.shift, scene.frame
    scales = view.least_scale * zoom / SCALE_SLACK, view.most_scale * zoom * SCALE_SLACK
    equations = room[: view.unknowns * (view.unknowns + 1)].reshape(view.unknowns, view.unknowns + 1)
    is_similar, is_cut = view.unknowns == SIMILARITY, view.border == ALLOW
    whole_worth = fitting_worth = 0.0
    last = STEPS + (not is_similar)
    for step in range(last + 1):
        scale, share = length(pose.turn), least * (0.9 if step == 0 else 1.0)
        facing, radius = pose.turn * (1 / scale), view.radius * scale
        fitting, counted, spare, total, squares = 0, len(outline), (1 - share) * len(outline), 0.0, 0.0
        for point in outline:
            arm = pose.turn * point.place if is_similar else arm_to(pose, point.place)
            place, normal = pose.shift + arm, facing * point.normal
            if step > 0 and not is_similar:
                normal = normal_at(pose, arm, point.normal)
            nearest = _nearest(scene, place)
            edge = scene.edges[max(nearest, 0)]
            agreement = contrast * dot(normal, edge.normal)
            is_near = (nearest >= 0) & (agreement >= CAPTURE_DIRECTION)
            spare -= not is_near
            if is_cut and not (
                frame.left <= place.real < frame.right - 1 and frame.top <= place.imag < frame.bottom - 1
            ):
                counted, spare = counted - 1, spare + share
            elif step == last:
                whole_worth += point.worth
            if spare < 0:
                equations[:] = 0
                return failure
            if not is_near:
                continue
            distance = dot(edge.place - place, edge.normal) - pose.swell
            if step < last:
                weight = robust_weight(distance, 3.5 - 2 * step / (last - 1))
                add_line_match(equations, arm * (1 / radius), edge.normal, distance, weight)
            elif agreement > FIT_DIRECTION and abs(distance) < FIT_DISTANCE:
                fitting, total, squares = fitting + 1, total + math.sqrt(edge.power), squares + edge.power
                fitting_worth += point.worth
        if step < last:
            pose = step_pose(equations, pose, radius, scales, MOST_SWELL * view.size * scale)
            if not length(pose.shift - start) <= MOST_DRIFT:
                return failure
    # Stripes can supply all the straight sides of a model.
    if (
        fitting_worth <= WORTH_SHARE * least * whole_worth
        or counted < LEAST_INSIDE * len(outline)
        or fitting < least * counted
    ):
        return failure
    return Fit(pose, fitting / counted, total / fitting, total * total / (fitting * squares))
