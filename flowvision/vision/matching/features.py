"""The edge points, corners and bends that vote, at the levels of the pyramid where the models are small."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image
from flowvision.engine.tables import Table
from flowvision.engine.values import Array, read_only
from flowvision.vision.curves.edges import POINT, SUBPIXEL, edge_halo, find_edge_points, point_columns
from flowvision.vision.curves.tracing import choose_links
from flowvision.vision.matching.bends import BEND_REACH, PIECES, find_bends
from flowvision.vision.matching.corners import CORNER_REACH, find_corners
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.pixels.pyramid import Level, grey_levels, pyramid

SIGMA, GROUP_SIGMA = 0.8, 1.0
GROUP_LOW = 2  # Times the least contrast of an edge point. Noise makes fainter edges too ragged.
FULL_SIZE_LOW = 2.5  # The same for edge points at level 0, where no halving has thinned the noise.
LOW = 0.012
DIM_SCENE = 4  # Edges may be fainter in a scene that spans less than one in so many of its values.
KINDS = np.array(["edge", "corner", "bend"])
EDGE_FEATURE, CORNER_FEATURE, BEND_FEATURE = range(3)
# As an edge point, but `ax`, `ay` is the first full-size pixel under its pixel at `level`.
# A corner's `gx`, `gy` is where it faces, and as long as it is strong; its `form` is its opening, negative
# if it is dark inside. A bend's `gx`, `gy` is its chord; its `form` is its turns and then its strength.
FEATURE = np.dtype([*POINT.descr, ("level", "i1"), ("kind", "i1"), ("form", "i1", PIECES + 1)])
OPENING_STEP, STRENGTH_STEP = math.radians(1.6), 1 / 127
# The levels at which each kind of feature is wanted, as the bits of a number.
Levels = tuple[int, int, int]


class Features(Table):
    """Edge points, corners and bends from several levels of a pyramid."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        size = 1 << self["level"].astype(np.int32)
        x, y = (self[f"a{axis}"] + (self[f"d{axis}"] * SUBPIXEL + 0.5) * size - 0.5 for axis in "xy")
        columns = point_columns(self.rows)
        contrast = np.where(
            self["kind"] == BEND_FEATURE, self["form"][:, PIECES] * STRENGTH_STEP, columns["contrast"]
        )
        return columns | {
            "x": x,
            "y": y,
            "contrast": contrast,
            "level": self["level"],
            "kind": KINDS[self["kind"]],
        }


@inlined
def place_of(feature: Any) -> complex:
    """In the pixels of its level."""
    x, y = feature.ax >> feature.level, feature.ay >> feature.level
    return complex(x + feature.dx * SUBPIXEL, y + feature.dy * SUBPIXEL)


def _feature_halo(levels: Levels) -> int:
    reaches = zip((0, CORNER_REACH, BEND_REACH), levels, strict=True)
    return max(
        (edge_halo(GROUP_SIGMA) + 1 + reach) << bits.bit_length() - 1 for reach, bits in reaches if bits
    )


@node(halo=_feature_halo)
def find_features(
    image: Image,
    levels: Levels,
    *,
    low: Annotated[float, param("The least contrast of an edge, as a share of the value range", gt=0)] = LOW,
) -> Features:
    """Find edge points, corners and bends at some levels of the image's pyramid; level n is 2^n times
    smaller."""
    # A sensor of many bits shows faint edges clearly, though a scene may use little of its range.
    if image.dtype.itemsize > 1 and not image.survey.is_widened:
        (darkest, brightest), (black, white) = image.survey.without_outliers(), image.value_range
        low *= min(max(DIM_SCENE * (brightest - darkest) / (white - black), 1 / 64), 1)
    return features_of(grey_levels(image), levels, low)


def features_of(base: Level, levels: Levels, low: float) -> Features:
    parts = []
    for level, halving in enumerate(pyramid(base, max(levels).bit_length() - 1)):
        wants_edges, wants_corners, wants_bends = (bits >> level & 1 for bits in levels)
        if wants_edges:
            parts.append(
                _as_features(
                    find_edge_points(halving, SIGMA, low if level else FULL_SIZE_LOW * low),
                    level,
                    EDGE_FEATURE,
                )
            )
        if wants_corners:
            points = find_edge_points(halving, GROUP_SIGMA, GROUP_LOW * low)
            links = choose_links(points)
            corners = find_corners(points, links)
            parts.append(
                rows := _as_features(read_only(points.take(corners["point"])), level, CORNER_FEATURE)
            )
            rows["gx"], rows["gy"] = (
                corners["facing"].real * corners["strength"],
                corners["facing"].imag * corners["strength"],
            )
            rows["form"][:, 0] = corners["inside"] * np.maximum(corners["opening"] / OPENING_STEP, 1)
            if wants_bends:
                bends = find_bends(points, links)
                parts.append(
                    rows := _as_features(read_only(points.take(bends["point"])), level, BEND_FEATURE)
                )
                rows["gx"], rows["gy"], rows["form"][:, :PIECES] = (
                    bends["chord"].real,
                    bends["chord"].imag,
                    bends["turns"],
                )
                rows["form"][:, PIECES] = np.minimum(bends["strength"], 1) / STRENGTH_STEP
    return Features.concatenate([Features(rows) for rows in parts])


@kernel
def _as_features(points: Array, level: int, kind: int) -> Array:
    features = np.zeros(len(points), FEATURE)
    for index in range(len(points)):
        point, feature = points[index], features[index]
        feature.ax, feature.ay, feature.level, feature.kind = (
            point.ax << level,
            point.ay << level,
            level,
            kind,
        )
        feature.dx, feature.dy, feature.gx, feature.gy = point.dx, point.dy, point.gx, point.gy
    return features
