"""A solved viewpoint, as users get it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from flowvision.engine.values import Array
from flowvision.vision.maths.camera import Camera
from flowvision.vision.viewpoint.equations import VALUES, ZOOM, ZOOM_STEP
from flowvision.vision.viewpoint.evidence import Evidence

POSE_NAMES = ("rx", "ry", "rz", "tx", "ty", "tz")


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """The pose X_cam = R X + t, and all else that was solved with it.

    `errors` and `inliers` have an entry for each point and then for each line. An error is the distance in
    pixels from a point to its match, or the root of the summed squares of both ends' distances from a line;
    `residual` is their RMS over the inliers. `covariance` is over `unknowns`. `alternatives` are other
    viewpoints that explain the inliers as well as this one, within their noise.
    """

    R: Array = field(repr=False)
    rotation_vector: Array
    t: Array
    parameters: dict[str, float]
    camera: Camera = field(repr=False)
    residual: float
    significance: float = field(repr=False)
    errors: Array = field(repr=False)
    inliers: Array = field(repr=False)
    unknowns: tuple[str, ...] = field(repr=False)
    covariance: Array = field(repr=False)
    iterations: int
    converged: bool
    ambiguous: bool = False
    alternatives: tuple[Viewpoint, ...] = field(default=(), repr=False)

    @property
    def focal(self) -> float:
        return self.camera.focal

    @property
    def deviations(self) -> dict[str, float]:
        """The standard deviation of each unknown."""
        return dict(zip(self.unknowns, np.sqrt(self.covariance.diagonal().clip(0)).tolist(), strict=True))

    def project(self, points: ArrayLike) -> Array:
        """The pixels (..., 2) of points (..., 3) in the model's coordinates."""
        return self.camera.project(np.asarray(points, float) @ self.R.T + self.t)


def _crossing(x: float, y: float, z: float) -> Array:
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def vector_per_turn(turn: Array) -> Array:
    """How a rotation vector follows a small further turn about the camera's axes."""
    angle, crossing = max(math.hypot(*turn), 1e-6), _crossing(*turn)
    bend = (1 - angle / 2 / math.tan(angle / 2)) / angle**2
    change: Array = np.eye(3) - crossing / 2 + bend * crossing @ crossing
    return change


def rotation_vector_of(rotation: Array) -> Array:
    """By way of the quaternion, which stays exact at half a turn. SciPy's takes as long as the whole fit."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    multiples = [
        (1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        (zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
        (xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
        (yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
    ]
    cosine, *axis = multiples[max(range(4), key=lambda index: multiples[index][index])]
    sine = math.hypot(*axis) or 1e-300
    return np.multiply(axis, math.copysign(2 * math.atan2(sine, abs(cosine)) / sine, cosine))


def describe(evidence: Evidence, noise: float, significance: float) -> Viewpoint:
    matches, fit, camera = evidence.matches, evidence.fit, evidence.matches.camera
    is_free, pose = matches.problem.is_free, fit.state[:ZOOM].reshape(3, 4)
    rotation, arm = pose[:, :3].copy(), pose[:, :3] @ matches.centre
    if is_free[ZOOM_STEP]:
        camera = replace(camera, fx=camera.fx * fit.state[ZOOM], fy=camera.fy * fit.state[ZOOM])
    turn = rotation_vector_of(rotation)

    # From a small turn about the centre, in the problem's axes, to changes in what is reported.
    change, back = np.eye(len(is_free)), matches.problem.axes.T
    change[:3, :3] = vector_per_turn(turn) @ back
    change[3:6, :3], change[3:6, 3:6], change[ZOOM_STEP, ZOOM_STEP] = (
        _crossing(*arm) @ back,
        back,
        camera.focal,
    )
    is_reported = is_free.copy()
    is_reported[:ZOOM_STEP] = True
    change = change[is_reported][:, is_free] * (noise * evidence.units)

    values = fit.state[VALUES:].tolist()
    names = [*POSE_NAMES, "focal", *matches.names]
    return Viewpoint(
        R=rotation,
        rotation_vector=turn,
        t=pose[:, 3] - arm,
        parameters=dict(zip(matches.names, values, strict=True)),
        camera=camera,
        residual=math.sqrt(2 * fit.cost / (evidence.freedom + matches.unknowns)),
        significance=significance,
        errors=np.sqrt(evidence.squares),
        inliers=evidence.is_inlier,
        unknowns=tuple(name for name, reported in zip(names, is_reported, strict=True) if reported),
        covariance=change @ evidence.spread @ change.T,
        iterations=fit.iterations,
        converged=fit.has_converged,
    )
