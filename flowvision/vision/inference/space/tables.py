"""What `infer_3d` returns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from flowvision.engine.tables import BOUNDS, Table
from flowvision.engine.values import Array
from flowvision.vision.inference.space.relations import Relations


class _Plain(Table):
    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {name: column for name, column in super().columns().items() if name not in dict(BOUNDS)}


class ClassedCurves(_Plain):
    """Each curve with its `kind` (edge, marking, shadow or unknown), the `weight` for the leading kind and
    that `against` it, and for an edge the `side` of its surface (1 left, -1 right, 0 unknown). Curves that
    hang together share `body_x`, `body_y`; a body's `layer` counts the bodies in front of it."""


class Evidences(_Plain):
    """Why the curve from `x0`, `y0` to `x1`, `y1` may be of a `kind`: the `reason`, Lowe's `inference`, its
    `weight`, and the junction or shadow `x`, `y` that it came by."""


class Shadows(_Plain):
    """The points `x0`, `y0` and `x1`, `y1` of an edge have their shadows at `shadow_x0` to `shadow_y1`, and
    so the heights `height0` and `height1`."""


class Surfaces(Table):
    """A row for each corner `x`, `y`, `z` of each `surface`, counter-clockwise on screen, with the surface's
    `height` at its middle, its `slope` in degrees, and the `weight` of the shadows that give them."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        corners = self.compact().items
        assert corners is not None
        return {
            "surface": np.repeat(np.arange(1, len(self) + 1) + rows_before, self["count"]),
            **{axis: corners[axis] for axis in "xyz"},
            **{name: np.repeat(self[name], self["count"]) for name in ("height", "slope", "weight")},
        }


class Inferred(NamedTuple):
    curves: ClassedCurves
    evidence: Evidences
    relations: Relations
    shadows: Shadows
    surfaces: Surfaces
