"""Matches as users give them, checked and packed for the kernels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.vision.maths.camera import Camera
from flowvision.vision.viewpoint.articulated import ArticulatedModel
from flowvision.vision.viewpoint.equations import Problem
from flowvision.vision.viewpoint.ground import Ground
from flowvision.vision.viewpoint.joints import JOINT, NO_JOINT
from flowvision.vision.viewpoint.parts import numbers

# The model's features and the image's, or a dict from one to the other.
Pairs = tuple[Any, Any] | Mapping[Any, Any]
THINNEST = 1e-3  # Of their length: points that stray less from a line are collinear.


@dataclass(frozen=True)
class Matches:
    """`centre` and `radius` are those of the matched features. `names` are the model's parameters."""

    problem: Problem
    centre: Array
    radius: float
    camera: Camera
    ground: Ground | None
    names: list[str]
    is_angle: Array
    unknowns: int

    def __len__(self) -> int:
        return len(self.problem.ends)

    @property
    def fewest(self) -> int:
        """The matches that it takes to fix the unknowns."""
        return -(-self.unknowns // 2)

    @property
    def span(self) -> float:
        """The longer side of the box around the matches in the image."""
        return float(max(np.ptp(self.problem.pixels.real), np.ptp(self.problem.pixels.imag)))

    @property
    def value_units(self) -> Array:
        """For each parameter, a change that is as large as a turn of one radian."""
        return np.where(self.is_angle, math.degrees(1), self.radius)


def gather(
    camera: Camera,
    points: Pairs | None,
    lines: Pairs | None,
    model: ArticulatedModel | None,
    fixed: Mapping[str, float],
    solve_focal: bool,
    ground: Ground | None,
) -> Matches:
    kinds = [_read("points", points, model, ()), _read("lines", lines, model, (2,))]
    ends, first_joints, pixels = (np.concatenate(parts) for parts in zip(*kinds, strict=True))
    names = list(model.parameters) if model else []
    pose_is_free = [False, False, True, True, True, False] if ground else [True] * 6
    is_free = [*pose_is_free, bool(solve_focal), *(name not in fixed for name in names)]
    if 2 * len(ends) < sum(is_free):
        raise InputError(
            f"too few matches: {sum(is_free)} unknowns need at least {-(-sum(is_free) // 2)} points or "
            f"lines, but there are {len(ends)}"
        )
    centre = ends.sum(axis=(0, 1)) / (2 * len(ends))
    ends -= centre
    flat = ends.reshape(-1, 3)
    _, width, extent = np.linalg.eigvalsh(flat.T @ flat / len(flat)).tolist()
    if not extent > 1e-24 * centre @ centre or (pixels == pixels[0, 0]).all():
        raise InputError("the matches all lie at one place, in the model or in the image")
    if width < THINNEST**2 * extent and not ground and (first_joints == first_joints[0, 0]).all():
        raise InputError("the model's matched points are collinear, so it could turn about their line")
    joints = model.joints.copy() if model else np.empty(0, JOINT)
    joints["origin"] -= centre
    limits, is_angle = (model.limits, model.is_angle) if model else (np.empty((0, 2)), np.empty(0, bool))
    axes = ground.axes if ground else np.eye(3)
    problem = Problem(
        ends, first_joints, pixels, len(kinds[0][0]), joints, limits, camera.lens, axes, np.array(is_free)
    )
    return Matches(problem, centre, math.sqrt(extent), camera, ground, names, is_angle, sum(is_free))


def _read(
    kind: str, given: Pairs | None, model: ArticulatedModel | None, each: tuple[int, ...]
) -> tuple[Array, Array, Array]:
    """The ends, first joints and pixels of `Problem`. `each` is (2,) for lines."""
    if given is None:
        return np.empty((0, 2, 3)), np.empty((0, 2), np.int64), np.empty((0, 2), complex)
    if isinstance(given, Mapping):
        given = list(given), list(given.values())
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(f"give `{kind}` as a pair: the model's {kind}, and their matches in the image")
    first_joints: Array
    if model is None:
        ends = numbers(f"the model's {kind}", given[0], -1, *each, 3)
        first_joints = np.full(ends.shape[:-1], NO_JOINT, np.int64)
    else:
        features = np.array(given[0], object)
        if features.size and (not features.ndim or features.shape[1:] != each):
            what = "two names of points" if each else "the name of a point"
            raise InputError(f"with `model`, each of the {kind} is {what}; vertices' numbers serve too")
        ends, first_joints = model.locate(features.ravel().tolist())
    seen = given[1]
    with suppress(ValueError):
        if each and np.shape(seen)[-1:] == (4,):  # x0, y0, x1, y1
            seen = np.reshape(seen, (-1, 2, 2))
    width = 2 if each else 1
    pixels = numbers(f"the image's {kind}", seen, -1, *each, 2).view(complex).reshape(-1, width)
    ends, first_joints = ends.reshape(-1, width, 3), first_joints.reshape(-1, width)
    if len(ends) != len(pixels):
        raise InputError(
            f"the model has {len(ends)} {kind} but the image has {len(pixels)}; match them in order"
        )
    if not each:
        return ends.repeat(2, axis=1), first_joints.repeat(2, axis=1), pixels.repeat(2, axis=1)
    is_dot = (ends[:, 0] == ends[:, 1]).all(axis=1) & (first_joints[:, 0] == first_joints[:, 1])
    for index in np.flatnonzero(is_dot | (pixels[:, 0] == pixels[:, 1])):
        where = "model" if is_dot[index] else "image"
        raise InputError(f"the two ends of line {index}, counting from 0, are the same in the {where}")
    return ends, first_joints, pixels
