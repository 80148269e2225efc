"""A model that stands on a known plane has three freedoms: two shifts and a heading (Lowe 7.6)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.vision.viewpoint.parts import Axis, direction, numbers

HEADINGS = 8


@dataclass(frozen=True, eq=False)
class Ground:
    """A plane in camera coordinates: its upward `normal`, and any `point` on it.

    The model's axis `up` lies along the normal. `base` is its coordinate along `up` where it touches.
    """

    normal: Axis
    point: ArrayLike
    up: Axis = "z"
    base: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update(
            normal=direction("the ground's normal", self.normal),
            point=numbers("the ground's point", self.point, 3),
            up=direction("the model's up", self.up),
            base=float(numbers("the model's base", self.base)),
        )

    @classmethod
    def below(cls, height: float, pitch: float, up: Axis = "z", base: float = 0.0) -> Ground:
        """The floor `height` under a camera that looks down by `pitch` degrees and is not rolled."""
        if not height > 0:
            raise InputError(f"the camera's height above the ground must be positive, not {height}")
        normal = np.array([0, -math.cos(math.radians(pitch)), -math.sin(math.radians(pitch))])
        return cls(normal, -height * normal, up, base)

    @property
    def axes(self) -> Array:
        return _frame(self.normal)

    def headings(self) -> Array:
        """Rotations that stand the model up, facing all round."""
        return np.array([self._facing(2 * math.pi * step / HEADINGS) for step in range(HEADINGS)])

    def stand(self, rotation: Array, centre: Array, position: Array) -> Array:
        """The nearest pose on the ground, for a model whose point `centre` is at `position`."""
        level = self.axes @ rotation @ _frame(self.up).T
        heading = math.atan2(level[1, 0] - level[0, 1], level[0, 0] + level[1, 1])
        lift = np.dot(self.up, centre) - self.base - np.dot(self.normal, position - self.point)
        return np.column_stack([self._facing(heading), position + lift * self.axes[2]])

    def _facing(self, heading: float) -> Array:
        cosine, sine = math.cos(heading), math.sin(heading)
        turn = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
        return np.asarray(self.axes.T @ turn @ _frame(self.up))


def _frame(last: Axis) -> Array:
    """Three rows at right angles, right-handed."""
    frame = np.linalg.svd(np.reshape(last, (1, 3)))[2][::-1].copy()
    frame[2] = last
    frame[0] *= np.sign(np.linalg.det(frame))
    return frame
