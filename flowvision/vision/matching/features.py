"""The edge points that vote, at the coarse levels where the models are a few dozen pixels across."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image
from flowvision.engine.tables import ANCHOR, Table
from flowvision.engine.values import Array
from flowvision.vision.curves.edges import SUBPIXEL, edge_halo, find_edge_points, point_columns
from flowvision.vision.maths.jit import kernel
from flowvision.vision.pixels.pyramid import grey_levels, pyramid

SIGMA = 0.8
# As an edge point, but `ax`, `ay` is the first full-size pixel under its pixel at `level`.
FEATURE = np.dtype([*ANCHOR, ("dx", "i2"), ("dy", "i2"), ("gx", "f4"), ("gy", "f4"), ("level", "i4")])
Levels = tuple[int, ...]


class Features(Table):
    """Edge points from several levels of a pyramid."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        size = 1 << self["level"]
        x, y = (self[f"a{axis}"] + (self[f"d{axis}"] * SUBPIXEL + 0.5) * size - 0.5 for axis in "xy")
        return point_columns(self.rows) | {"x": x, "y": y, "level": self["level"]}


@node(halo=lambda levels: (edge_halo(SIGMA) + 1) << max(levels))
def find_features(
    image: Image,
    levels: Levels,
    *,
    low: Annotated[
        float, param("The least contrast of an edge, as a share of the value range", gt=0)
    ] = 0.012,
) -> Features:
    """Find edge points at some levels of the image's pyramid, where level n is 2^n times smaller."""
    halvings = pyramid(grey_levels(image), max(levels))
    parts = [Features(_as_features(find_edge_points(halvings[level], SIGMA, low), level)) for level in levels]
    return Features.concatenate(parts)


@kernel
def _as_features(points: Array, level: int) -> Array:
    features = np.empty(len(points), FEATURE)
    for index in range(len(points)):
        point, feature = points[index], features[index]
        feature.ax, feature.ay, feature.level = point.ax << level, point.ay << level, level
        feature.dx, feature.dy, feature.gx, feature.gy = point.dx, point.dy, point.gx, point.gy
    return features
