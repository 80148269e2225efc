"""The pinhole camera, with OpenCV's axes and lens model: x right, y down, z forward."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.node import param
from flowvision.engine.preconditions import Needed
from flowvision.engine.values import Array, Value
from flowvision.vision.maths.calibration import COEFFICIENTS, UNDISTORT_FIRST, camera_fields, read_calibration
from flowvision.vision.maths.lens import LENS_SIZE, pixels_of, places_of

Number = Annotated[float, pydantic.Field(strict=True, allow_inf_nan=False)]


class _Fields(pydantic.BaseModel):
    fx: Annotated[Number, pydantic.Field(gt=0)]
    fy: Annotated[Number, pydantic.Field(gt=0)]
    cx: Number
    cy: Number
    distortion: Annotated[tuple[Number, ...], pydantic.Field(max_length=len(COEFFICIENTS) + 2)] = ()
    width: pydantic.NonNegativeInt = 0
    height: pydantic.NonNegativeInt = 0


def _checked(fields: Mapping[str, Any]) -> dict[str, Any]:
    try:
        plain = {key: np.asarray(value, object).tolist() for key, value in fields.items()}
        checked = dict(_Fields.model_validate(plain))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        reason = "is missing" if problem["type"] == "missing" else f"is wrong: {problem['msg'].lower()}"
        raise InputError(f"the camera's '{problem['loc'][0]}' {reason}") from None
    if any(checked["distortion"][len(COEFFICIENTS) :]):
        raise InputError(
            "the camera's last two distortion coefficients tilt the sensor, which is not supported; "
            f"calibrate without CALIB_TILTED_MODEL, or {UNDISTORT_FIRST}"
        )
    return checked | {"distortion": checked["distortion"][: len(COEFFICIENTS)]}


@dataclass(frozen=True)
class Camera(Value):
    """Focal lengths and the principal point, in pixels.

    `distortion` holds OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, or the first few. `width`
    and `height` are those of the images that it was calibrated for, or 0 if unknown.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    width: int = 0
    height: int = 0

    def __post_init__(self) -> None:
        vars(self).update(_checked(vars(self)))

    @classmethod
    def of(cls, source: Camera | Mapping[str, Any] | str | os.PathLike[str]) -> Camera:
        """A camera from a JSON file, an OpenCV or ROS calibration file, or a dict with the same keys."""
        if isinstance(source, Camera):
            return source
        content = read_calibration(Path(source)) if isinstance(source, str | os.PathLike) else source
        return cls(**_checked(camera_fields(content)))

    @classmethod
    def assumed(cls, frame: Box, focal: float | None = None) -> Camera:
        """Square pixels about the frame's centre. The default lens spans 53° along the longer side."""
        focal = focal or float(max(frame.shape))
        return cls(focal, focal, (frame.left + frame.right - 1) / 2, (frame.top + frame.bottom - 1) / 2)

    @property
    def focal(self) -> float:
        return math.sqrt(self.fx * self.fy)

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def lens(self) -> Array:
        """The camera as kernels take it."""
        lens = np.zeros(LENS_SIZE)
        lens[: 4 + len(self.distortion)] = self.fx, self.fy, self.cx, self.cy, *self.distortion
        return lens

    def check_covers(self, frame: Box) -> None:
        """For nodes. A smaller frame passes, since it may be a window of the right image."""
        if 0 < self.width < frame.right or 0 < self.height < frame.bottom:
            self.check_image(frame)

    def check_image(self, whole: Box) -> None:
        """The engine calls this with the frame of each entire image, before it reads a pixel."""
        size = f"{whole.right} x {whole.bottom}"
        if self.width not in (0, whole.right) or self.height not in (0, whole.bottom):
            raise InputError(
                f"the camera is for images of {self.width} x {self.height} pixels, but this one has "
                f"{size}; give the camera that took it"
            )
        is_inside = 0 <= self.cx <= whole.right - 1 and 0 <= self.cy <= whole.bottom - 1
        if not (is_inside or self.width or self.height):
            raise InputError(
                f"the camera seems to be for another image size: its principal point ({self.cx:g}, "
                f"{self.cy:g}) lies outside this image of {size} pixels. Give the camera that took it or, "
                "if the image is a crop, add its width and height to the camera"
            )

    def project(self, points: ArrayLike) -> Array:
        """The pixels (..., 2) of points (..., 3) in camera coordinates."""
        points = np.asarray(points, float)
        if not (points[..., 2] > 0).all():
            raise InputError("only points in front of the camera, with z > 0, have an image")
        places = np.divide(points[..., :2], points[..., 2:3], order="C")
        return pixels_of(self.lens, places.ravel().view(complex)).view(float).reshape(places.shape)

    def rays(self, pixels: ArrayLike) -> Array:
        """The points (..., 3) at z = 1 that project to these pixels (..., 2)."""
        pixels = np.asarray(pixels, float)
        seen = np.ravel(pixels[..., 0] + 1j * pixels[..., 1])
        places = places_of(self.lens, seen)
        if not np.isfinite(seen).all():
            raise InputError("pixels must be finite numbers")
        if any(self.distortion) and not (abs(pixels_of(self.lens, places) - seen) < 0.1).all():
            raise InputError("the camera's distortion cannot be undone this far from the image centre")
        rays = np.stack([places.real, places.imag, np.ones(len(places))], axis=-1)
        return rays.reshape(*pixels.shape[:-1], 3)


# The file is read when the parameter is set, so keys and saved graphs hold the numbers, not the path.
_READ = pydantic.PlainValidator(lambda source: None if source is None else Camera.of(source))
_FORMS = "a JSON file or a table with fx, fy, cx and cy, or an OpenCV or ROS calibration file"
OptionalCamera = Annotated[Camera | None, _READ, param(f"The camera: {_FORMS}")]
# Declared without a default. A graph file may leave it open, but a run without it is refused.
RequiredCamera = Annotated[Camera, _READ, param(f"The camera: {_FORMS}"), Needed(f"the camera: {_FORMS}")]
