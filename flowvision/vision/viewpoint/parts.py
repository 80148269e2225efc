"""What an articulated model is declared with, in Python or in a file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array

Axis = Literal["x", "y", "z", "-x", "-y", "-z"] | ArrayLike
AXES = {sign + name: float(sign + "1") * np.eye(3)[i] for i, name in enumerate("xyz") for sign in ("", "-")}


def numbers(what: str, given: Any, *shape: int) -> Array:
    """Finite floats of this shape, in which -1 stands for any length. Extra axes of length 1 are dropped."""
    try:
        array = np.array(given, float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers, not {given!r:.60}") from None
    is_list = bool(shape) and shape[0] == -1
    wanted, found = [n for n in shape if n != -1], [n for n in array.shape if n != 1]
    if found != wanted and not (is_list and (found[1:] == wanted or not array.size)):
        due = (
            f"have the shape ({', '.join(map(str, shape)).replace('-1', 'n')})" if shape else "be one number"
        )
        raise InputError(f"{what} must {due}, not {array.shape if array.ndim else given}")
    array = array.reshape(shape)
    if not np.isfinite(array).all():
        where = f"; see number {np.argwhere(~np.isfinite(array))[0, 0]}, counting from 0" if is_list else ""
        raise InputError(f"{what} must be finite{where}")
    return array


def direction(what: str, given: Axis) -> Array:
    if isinstance(given, str):
        if given not in AXES:
            raise InputError(f"{what} must be three numbers or one of {', '.join(AXES)}, not '{given}'")
        return np.array(AXES[given])
    axis = numbers(what, given, 3)
    if not axis.any():
        raise InputError(f"{what} has no length")
    return np.divide(axis, np.linalg.norm(axis))


@dataclass(frozen=True)
class Parameter:
    """An angle in degrees, or a length. `value` is the one at which the model is drawn."""

    value: float
    min: float | None = None
    max: float | None = None


@dataclass(frozen=True, eq=False)
class Joint:
    """It moves its part by `factor` times the change in the parameter."""

    parameter: str
    axis: Axis
    factor: float = 1.0


class Hinge(Joint):
    """Turns a part about the axis through its origin, by the right-hand rule."""


class Slide(Joint):
    """Shifts a part along the axis."""


class Stretch(Joint):
    """Scales a part along the axis, from its origin, in proportion to the parameter."""


@dataclass(frozen=True, eq=False)
class Part:
    """A rigid piece, in the coordinates of the whole model as it is drawn.

    `origin` is where it is attached. Its `joints` apply in order, and then its parent's. A parent's
    `Stretch` carries the part along with its origin, and does not deform it.
    """

    _: KW_ONLY
    parent: str | None = None
    origin: ArrayLike = (0.0, 0.0, 0.0)
    joints: Sequence[Joint] = ()
    points: Mapping[str, ArrayLike] = field(default_factory=dict)
    vertices: ArrayLike = ()
    faces: Any = ()

    def mirrored(self, across: Axis, parent: str | None = None) -> Part:
        """Its reflection in the plane through (0, 0, 0) with the normal `across`. It shares parameters."""
        normal = direction("the mirror's normal", across)
        mirror = np.eye(3) - 2 * np.outer(normal, normal)
        vertices = numbers("the vertices", self.vertices, -1, 3)
        joints = [
            replace(
                joint,
                axis=mirror @ direction("an axis", joint.axis) * (-1 if isinstance(joint, Hinge) else 1),
            )
            for joint in self.joints
        ]
        return Part(
            parent=parent or self.parent,
            origin=mirror @ numbers("the origin", self.origin, 3),
            joints=joints,
            points={
                name: mirror @ numbers(f"the point '{name}'", xyz, 3) for name, xyz in self.points.items()
            },
            vertices=vertices @ mirror,
            faces=triangles(self.faces, len(vertices))[:, ::-1],
        )


def triangles(faces: Any, vertex_count: int) -> Array:
    try:
        corners = np.asarray(faces)
    except ValueError:
        corners = np.zeros(1)
    if not corners.size:
        return np.empty((0, 3), np.int64)
    if corners.shape[1:] != (3,) or corners.dtype.kind not in "iu":
        raise InputError("each face must be three whole numbers; for polygons, use a mesh file")
    if not 0 <= corners.min() <= corners.max() < vertex_count:
        raise InputError(f"the faces must number the {vertex_count} vertices from 0")
    return corners.astype(np.int64)
