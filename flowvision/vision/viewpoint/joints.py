"""Where a model's parameters put its points, and the derivatives of that (Lowe 7.6)."""

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.viewpoint import Vector, inner, outer, plus, scaled, turned, vector

HINGE, SLIDE, STRETCH = range(3)
NO_JOINT = -1
# A joint moves a point by `rate * (value - drawn)`: radians, a length, or a share of its reach along the
# axis. It then hands the point to the joint `next`, on the way to the model's base.
JOINT = np.dtype(
    [(name, np.int64) for name in ("kind", "parameter", "next")]
    + [("rate", float), ("drawn", float), ("origin", float, 3), ("axis", float, 3)]
)


@borrowing
def articulate(point: Vector, index: int, joints: Array, values: Array, slopes: Array) -> Vector:
    """The point, after the joint `index` and those that follow. `slopes` gets a row for each parameter."""
    for parameter in range(len(slopes)):
        slopes[parameter, 0] = slopes[parameter, 1] = slopes[parameter, 2] = 0.0
    while index != NO_JOINT:
        joint = joints[index]
        origin, axis = vector(joint["origin"]), vector(joint["axis"])
        amount = joint["rate"] * (values[joint["parameter"]] - joint["drawn"])
        arm = plus(point, origin, -1.0)
        if joint["kind"] == HINGE:
            arm = turned(arm, scaled(axis, amount))
            point, motion = plus(origin, arm, 1.0), outer(axis, arm)
        else:
            motion = scaled(axis, inner(arm, axis) if joint["kind"] == STRETCH else 1.0)
            point = plus(point, motion, amount)
        for parameter in range(len(slopes)):
            slope = vector(slopes[parameter])
            if joint["kind"] == HINGE and inner(slope, slope) > 0:
                slope = turned(slope, scaled(axis, amount))
            elif joint["kind"] == STRETCH:
                slope = plus(slope, axis, amount * inner(slope, axis))
            if parameter == joint["parameter"]:
                slope = plus(slope, motion, joint["rate"])
            slopes[parameter, 0], slopes[parameter, 1], slopes[parameter, 2] = slope
        index = joint["next"]
    return point


@kernel
def articulate_all(points: Array, first_joints: Array, joints: Array, values: Array) -> Array:
    moved, no_slopes = np.empty_like(points), np.empty((0, 3))
    for index in range(len(points)):
        point = articulate(vector(points[index]), first_joints[index], joints, values, no_slopes)
        moved[index, 0], moved[index, 1], moved[index, 2] = point
    return moved
