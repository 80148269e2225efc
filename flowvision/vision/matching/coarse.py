"""The quick check of a pose, against the edge points that voted for it."""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.matching.features import EDGE_FEATURE, place_of
from flowvision.vision.matching.views import ALLOW, COARSE, MOST_POINTS, twist
from flowvision.vision.maths.jit import borrowing, inlined, kernel, on_stack
from flowvision.vision.maths.pose import SIMILARITY, Pose, add_line_match, arm_to, normal_at, step_pose
from flowvision.vision.maths.solver import dot, length, robust_weight

# A feature in the coordinates of its level.
EDGE = np.dtype(
    [("place", "c16"), ("normal", "c8"), ("x", "i4"), ("y", "i4"), ("angle", "i4"), ("power", "f4")]
)
TURN = 256  # The angles in keys are whole numbers of this many to the turn.
CAPTURE = 2  # Pixels from an edge within which a model point is drawn to it.
NUMBER_BITS = 28
# How near, in pixels and in direction, an edge must be to count: in the end, and at each step before.
FIT_DISTANCES = (0.8, 1.0, 1.3, math.inf)
FIT_DIRECTIONS = tuple(math.cos(math.radians(angle)) for angle in (22, 24, 27, 35))
CAPTURE_DIRECTION = FIT_DIRECTIONS[-1]
MOST_MATCHES = MOST_POINTS[COARSE] + 1
STEPS = 3
# A part may be lighter than its ground on one side and darker on the other. Edges of the other contrast count
# for this much, beyond the share of an outline that has them by accident.
OPPOSED_SHARE, OPPOSED_BY_ACCIDENT = 0.7, 0.1
LEEWAY = 2.5  # The points by which a quarter of an outline, or several, may fall short.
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
def _nearest(scene: EdgeMap, place: complex) -> tuple[bool, Any]:
    """Whether an edge is near, and its number or else 0. None is near the corner of the map."""
    x, y = (
        np.uint64(math.floor(place.real + 0.5) - scene.left),
        np.uint64(math.floor(place.imag + 0.5) - scene.top),
    )
    is_inside = np.uint64((x < np.uint64(scene.nearest.shape[1])) & (y < np.uint64(scene.nearest.shape[0])))
    word = scene.nearest[y * is_inside, x * is_inside]
    is_near = word >> NUMBER_BITS <= CAPTURE**2 + 1
    return is_near, np.uint32((word & (2**NUMBER_BITS - 1)) * is_near)


@inlined
def _is_allowed(view: Any, pose: Pose, contrast: int) -> bool:
    if contrast == -view.contrast:
        return False
    phase = math.atan2(pose.turn.imag, pose.turn.real) if view.play < math.pi else view.phase
    return bool(abs(twist(phase - view.phase, view.turns)) <= view.play + ANGLE_SLACK)


@inlined
def _is_inside(frame: Box, place: complex) -> bool:
    return frame.left <= place.real < frame.right - 1 and frame.top <= place.imag < frame.bottom - 1


@inlined
def _match(
    scene: EdgeMap, outline: Array, view: Any, pose: Pose, contrast: int, to_go: int, least: float, found: Any
) -> tuple[float, int]:
    """The support of a pose that has some steps `to_go`, or 0 if it is below `least`. Fills and counts
    `found`: each point's arm, edge and distance; in the end, only of those that fit."""
    (arms, edges, distances), count = found, 0
    reach, direction = FIT_DISTANCES[min(to_go, STEPS)], FIT_DIRECTIONS[min(to_go, STEPS)]
    is_similar, facing = pose.shear == 0 and pose.tilt == 0, pose.turn * (contrast / length(pose.turn))
    opposed_share = 0.0 if view.pictorial or view.contrast else OPPOSED_SHARE
    fitting, opposed, counted, whole_worth, fitting_worth = 0, 0, 0, 0.0, 0.0
    for quarter in (0, 2, 1, 3):
        # Whether a point has an edge cannot be foreseen, so nothing here branches on that.
        for index in range(quarter, len(outline), 4):
            point = outline[np.uint64(index)]
            arm = pose.turn * point.place if is_similar else arm_to(pose, point.place)
            normal = facing * point.normal if is_similar else contrast * normal_at(pose, arm, point.normal)
            is_near, nearest = _nearest(scene, pose.shift + arm)
            edge = scene.edges[nearest]
            distance = dot(edge.place - (pose.shift + arm), edge.normal) - pose.swell
            agreement, is_close = dot(normal, edge.normal), is_near & (abs(distance) < reach)
            fits = is_close & (agreement >= direction)
            arms[count], edges[count], distances[count] = arm, nearest, distance
            count += is_near & (agreement >= CAPTURE_DIRECTION) if to_go else fits
            fitting, fitting_worth = fitting + fits, fitting_worth + fits * point.worth
            opposed += is_close & (-agreement >= direction)
            if view.border != ALLOW or _is_inside(scene.frame, pose.shift + arm):
                counted, whole_worth = counted + 1, whole_worth + point.worth
        if fitting + opposed_share * opposed < least * counted - LEEWAY:
            return 0.0, 0
    support = fitting + min(opposed_share * max(opposed - OPPOSED_BY_ACCIDENT * counted, 0), fitting / 2)
    # Stripes can supply all the straight sides of a model.
    is_plain = fitting_worth * support <= WORTH_SHARE * least * whole_worth * fitting
    if is_plain or support < least * counted or counted < LEAST_INSIDE * len(outline):
        return 0.0, 0
    return support / counted, count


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
    zoom, start, last = 0.5**scene.level, pose.shift, STEPS + (view.unknowns > SIMILARITY)
    scales = view.least_scale * zoom / SCALE_SLACK, view.most_scale * zoom * SCALE_SLACK
    equations = room[: view.unknowns * (view.unknowns + 1)].reshape(view.unknowns, view.unknowns + 1)
    arms, edges = on_stack(MOST_MATCHES, np.complex128), on_stack(MOST_MATCHES, np.uint32)
    distances = on_stack(MOST_MATCHES, np.float64)
    for step in range(last + 1):
        needed, scale = least * (0.9 if step == 0 else 1.0), length(pose.turn)
        support, count = _match(
            scene, outline, view, pose, contrast, last - step, needed, (arms, edges, distances)
        )
        if not support:
            return failure
        if step < last:
            radius, limit = view.radius * scale, 3.5 - 2 * step / (last - 1)
            for match in range(count):
                normal, weight = scene.edges[edges[match]].normal, robust_weight(distances[match], limit)
                add_line_match(equations, arms[match] * (1 / radius), normal, distances[match], weight)
            pose = step_pose(equations, pose, radius, scales, MOST_SWELL * view.size * scale)
            if not length(pose.shift - start) <= MOST_DRIFT:
                return failure
    total = squares = 0.0
    for match in range(count):
        power = scene.edges[edges[match]].power
        total, squares = total + math.sqrt(power), squares + power
    return Fit(pose, support, total / count, total * total / (count * squares))
