"""The edge points and corners that vote, at the levels of the pyramid where the models are small."""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image
from flowvision.engine.tables import ANCHOR, Table
from flowvision.engine.values import Array
from flowvision.vision.curves.edges import SUBPIXEL, edge_halo, find_edge_points, point_columns
from flowvision.vision.curves.tracing import choose_links
from flowvision.vision.matching.corners import CORNER_REACH, find_corners
from flowvision.vision.maths.jit import kernel
from flowvision.vision.pixels.pyramid import grey_levels, pyramid

SIGMA = 0.8
CORNER_LOW = 1.7  # Times the least contrast of an edge point. Noise makes fainter edges too ragged.
# As an edge point, but `ax`, `ay` is the first full-size pixel under its pixel at `level`. A corner has an
# `opening`, negative if it is dark inside; its `gx`, `gy` is where it faces, and as long as it is strong.
FEATURE = np.dtype(
    [*ANCHOR, ("dx", "i2"), ("dy", "i2"), ("gx", "f4"), ("gy", "f4"), ("level", "i2"), ("opening", "i2")]
)
OPENING_UNIT = math.radians(0.01)
# The levels of edge points and those of corners, each as the bits of a number.
Levels = tuple[int, int]


class Features(Table):
    """Edge points and corners from several levels of a pyramid. An edge point's `opening` is 180."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        size = 1 << self["level"].astype(np.int32)
        x, y = (self[f"a{axis}"] + (self[f"d{axis}"] * SUBPIXEL + 0.5) * size - 0.5 for axis in "xy")
        opening = np.where(self["opening"], np.degrees(abs(self["opening"]) * OPENING_UNIT), 180)
        return point_columns(self.rows) | {"x": x, "y": y, "level": self["level"], "opening": opening}


def _feature_halo(levels: Levels) -> int:
    edges, corners = (bits.bit_length() - 1 for bits in levels)
    return max((edge_halo(SIGMA) + 1) << edges, (edge_halo(SIGMA) + 1 + CORNER_REACH) << max(corners, 0))


@node(halo=_feature_halo)
def find_features(
    image: Image,
    levels: Levels,
    *,
    low: Annotated[
        float, param("The least contrast of an edge, as a share of the value range", gt=0)
    ] = 0.012,
) -> Features:
    """Find edge points and corners at some levels of the image's pyramid; level n is 2^n times smaller."""
    edge_levels, corner_levels = levels
    parts = []
    for level, halving in enumerate(pyramid(grey_levels(image), max(levels).bit_length() - 1)):
        if edge_levels >> level & 1:
            parts.append(Features(_as_features(find_edge_points(halving, SIGMA, low), level)))
        if corner_levels >> level & 1:
            points = find_edge_points(halving, SIGMA, CORNER_LOW * low)
            corners = find_corners(points, choose_links(points))
            rows = _as_features(points.take(corners["point"]), level)
            rows["gx"], rows["gy"] = (
                corners["strength"] * part(corners["facing"]) for part in (np.real, np.imag)
            )
            rows["opening"] = corners["inside"] * np.maximum(corners["opening"] / OPENING_UNIT, 1)
            parts.append(Features(rows))
    return Features.concatenate(parts)


@kernel
def _as_features(points: Array, level: int) -> Array:
    features = np.empty(len(points), FEATURE)
    for index in range(len(points)):
        point, feature = points[index], features[index]
        feature.ax, feature.ay, feature.level = point.ax << level, point.ay << level, level
        feature.dx, feature.dy, feature.gx, feature.gy = point.dx, point.dy, point.gx, point.gy
        feature.opening = 0
    return features
