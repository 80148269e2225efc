"""The pinhole camera, with OpenCV's axes and lens model: x right, y down, z forward."""

from __future__ import annotations

import json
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
from flowvision.engine.errors import InputError, unknown
from flowvision.engine.node import param
from flowvision.engine.values import Array, Value
from flowvision.vision.maths.lens import LENS_SIZE

UNDISTORTION_STEPS = 20
Number = Annotated[float, pydantic.Field(strict=True, allow_inf_nan=False)]


class _Fields(pydantic.BaseModel):
    fx: Annotated[Number, pydantic.Field(gt=0)]
    fy: Annotated[Number, pydantic.Field(gt=0)]
    cx: Number
    cy: Number
    distortion: Annotated[tuple[Number, ...], pydantic.Field(max_length=5)] = ()
    width: pydantic.NonNegativeInt = 0
    height: pydantic.NonNegativeInt = 0


def _checked(fields: Mapping[str, Any]) -> dict[str, Any]:
    for key in sorted(fields.keys() - _Fields.model_fields.keys()):
        raise InputError(unknown("camera key", key, _Fields.model_fields))
    try:
        plain = {key: np.asarray(value, object).tolist() for key, value in fields.items()}
        return dict(_Fields.model_validate(plain))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        reason = "is missing" if problem["type"] == "missing" else f"is wrong: {problem['msg'].lower()}"
        raise InputError(f"the camera's '{problem['loc'][0]}' {reason}") from None


@dataclass(frozen=True)
class Camera(Value):
    """Focal lengths and the principal point, in pixels.

    `distortion` holds OpenCV's k1, k2, p1, p2, k3, or the first few. `width` and `height` are those of
    the images that it was calibrated for, or 0 if unknown.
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
        """A camera from a JSON file, or from a dict with the same keys."""
        if isinstance(source, Camera):
            return source
        if isinstance(source, str | os.PathLike):
            try:
                source = json.loads(Path(source).read_bytes())
            except OSError as error:
                raise InputError(f"cannot read the camera file: {error.strerror}") from None
            except ValueError as error:
                raise InputError(f"the camera file is not JSON: {error}") from None
        if not isinstance(source, Mapping):
            raise InputError("a camera is a JSON object or a dict with the keys fx, fy, cx and cy")
        return cls(**_checked(source))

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
        """A smaller frame passes, since it may be a window of the right image."""
        if 0 < self.width < frame.right or 0 < self.height < frame.bottom:
            raise InputError(
                f"the camera is for images of {self.width} x {self.height} pixels, but this one has "
                f"{frame.right} x {frame.bottom}; give the camera that took it"
            )

    def project(self, points: ArrayLike) -> Array:
        """The pixels (..., 2) of points (..., 3) in camera coordinates."""
        points = np.asarray(points, float)
        if not (points[..., 2] > 0).all():
            raise InputError("only points in front of the camera, with z > 0, have an image")
        place = (points[..., 0] + 1j * points[..., 1]) / points[..., 2]
        stretch, shift = self._lens(place)
        place = place * stretch + shift
        return np.stack([self.fx * place.real + self.cx, self.fy * place.imag + self.cy], axis=-1)

    def rays(self, pixels: ArrayLike) -> Array:
        """The points (..., 3) at z = 1 that project to these pixels (..., 2)."""
        pixels = np.asarray(pixels, float)
        place = seen = (pixels[..., 0] - self.cx) / self.fx + 1j * (pixels[..., 1] - self.cy) / self.fy
        if any(self.distortion):
            with np.errstate(all="ignore"):
                for _ in range(UNDISTORTION_STEPS):
                    stretch, shift = self._lens(place)
                    error = place * stretch + shift - seen
                    place = place - error / stretch
            if not (abs(error) * self.focal < 0.1).all():
                raise InputError("the camera's distortion cannot be undone this far from the image centre")
        return np.stack([place.real, place.imag, np.ones_like(place.real)], axis=-1)

    def _lens(self, place: Array) -> tuple[Array, Array]:
        """The radial factor and the tangential shift at x + iy."""
        k1, k2, p1, p2, k3 = (*self.distortion, 0, 0, 0, 0, 0)[:5]
        squared = place.real**2 + place.imag**2
        shift = 2 * squared * complex(p2, p1) + place**2 * complex(p2, -p1)
        return 1 + squared * (k1 + squared * (k2 + squared * k3)), shift


# The file is read when the parameter is set, so keys and saved graphs hold the numbers, not the path.
OptionalCamera = Annotated[
    Camera | None,
    pydantic.PlainValidator(lambda source: None if source is None else Camera.of(source)),
    param("The camera: a JSON file, or a table, with fx, fy, cx and cy"),
]
