"""The views of a model: the bands of scale, slants and mirror images that together cover a search.

Within one view, a model's pose is nearly a similarity, so keys that only a similarity preserves serve
affine and projective searches too.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined
from flowvision.vision.maths.pose import AFFINE, PROJECTIVE, SIMILARITY

WIDEST_BAND = 1.5  # The ratio of scales that one view serves.
SLANT_STEP = 0.19  # Between rings of views, in the log of the foreshortening.
UNKNOWNS = {"affine": AFFINE, "projective": PROJECTIVE}
CONTRASTS = {"either": 0, "same": 1, "reversed": -1}
BORDERS = EXCLUDE, PENALISE, ALLOW = range(3)

# The sets of points that a view holds, and the most of each. Telltale points show which way a nearly
# symmetric model is turned, and keyed points the same for its finest detail. Ends show how far a slender
# model has slid. Inner points lie between the edges.
BASES, PARTNERS, COARSE, SPARSE, FINE, EXACT, TELLTALE, KEYED, ENDS, INNER = range(10)
MOST_POINTS = (160, 1024, 48, 32, 256, 512, 16, 16, 16, 256)

VIEW = np.dtype(
    [
        (name, "i4")
        for name in (
            "model",
            "level",  # Where edge points are bases.
            "check_level",  # Where edge points vote on groups.
            "fine_level",  # Where groups are found, and poses are scored.
            "exact_level",  # Where poses are polished.
            "turns",  # The order of symmetry at `level`.
            "fine_turns",  # The same at `fine_level`.
            "symmetry",  # The same for every detail.
            "unknowns",
            "contrast",  # The one that is allowed, or 0.
            "border",
            "mirrored",
            "pictorial",  # The template is all picture, not a part on a plain ground.
            "edges_find",  # What the self-test says.
            "groups_find",
            "by_edges",
            "by_corners",
            "by_bends",
        )
    ]
    + [
        (name, "f8")
        for name in (
            "scale",
            "least_scale",
            "most_scale",
            "least_asked",
            "most_asked",
            "phase",  # The middle of the range of angles, and half its width.
            "play",
            "radius",
            "size",
            "perimeter",
            "squareness",  # 1 if all its edges run one way, or two at a right angle.
            "steadiness",  # The share of its corners that passed the self-test.
            "ampleness",  # The good pairs of them that are left when the worst place is hidden.
        )
    ]
    # A model's point p, from its origin, lies at `origin + warp[0] * p + warp[1] * conj(p)` in the view.
    + [
        ("origin", "c16"),
        ("slide", "c16"),
        ("warp", "c16", 2),
        ("spans", "i8", (len(MOST_POINTS), 2)),
        ("corners", "i8", 2),
    ]
)


class Warp(NamedTuple):
    """The linear map `turn * p + shear * conj(p)`."""

    turn: complex
    shear: complex = 0j

    def __call__(self, places: Any) -> Any:
        return self.turn * places + self.shear * np.conj(places)

    def then(self, turn: complex) -> Warp:
        return Warp(turn * self.turn, turn * self.shear)

    @property
    def inverse(self) -> Warp:
        area = abs(self.turn) ** 2 - abs(self.shear) ** 2
        return Warp(self.turn.conjugate() / area, -self.shear / area)


def _slants(steepest: float) -> Iterator[tuple[float, complex]]:
    """Half the log of a foreshortening, and twice its direction: rings of 1, 6, 12 and so on."""
    yield 0.0, 0j
    extent = -math.log(math.cos(math.radians(steepest)))
    rings = math.ceil(extent / SLANT_STEP - 0.45)
    for ring in range(1, rings + 1):
        for place in range(6 * ring):
            yield ring * extent / (rings + 0.4) / 2, cmath.exp(2j * math.pi * (place + ring / 2) / (6 * ring))


def plan_views(asked: Any) -> Array:
    """`VIEW`s with their limits and warps, for `ModelSettings` that leave nothing open."""
    (least, most), angles = asked.scale, asked.angle
    if asked.transform in ("translation", "rigid") and least != most:
        raise InputError(f"a {asked.transform} transform has one scale; for a range, choose similarity")
    if asked.transform == "translation" and angles[0] != angles[1]:
        if angles[1] - angles[0] < 360:
            raise InputError("a translation has one angle; for a range, choose rigid")
        angles = 0.0, 0.0
    planned = []
    for mirrored in range(1 + bool(asked.mirror)):
        for strain, direction in _slants(asked.slant if asked.transform in UNKNOWNS else 0):
            warp = complex(math.cosh(strain)), math.sinh(strain) * direction
            # Slant alone makes a part smaller.
            lowest = least * math.exp(-strain - (SLANT_STEP / 4) * (asked.transform in UNKNOWNS))
            bands = max(math.ceil(math.log(most / lowest, WIDEST_BAND) - 1e-9), 1)
            limits = [lowest * (most / lowest) ** (band / bands) for band in range(bands + 1)]
            warp = (-warp[1], -warp[0]) if mirrored else warp
            planned += [(mirrored, warp, lowest, *limits[band : band + 2]) for band in range(bands)]
    views = np.zeros(len(planned), VIEW)
    for name, column in zip(
        ("mirrored", "warp", "least_asked", "least_scale", "most_scale"),
        zip(*planned, strict=True),
        strict=True,
    ):
        views[name] = column
    views["scale"], views["most_asked"] = np.sqrt(views["least_scale"] * views["most_scale"]), most
    views["phase"], views["play"] = -math.radians(sum(angles) / 2), math.radians(angles[1] - angles[0]) / 2
    views["unknowns"], views["contrast"] = (
        UNKNOWNS.get(str(asked.transform), SIMILARITY),
        CONTRASTS[asked.polarity],
    )
    views["border"] = ("exclude", "penalise", "allow").index(str(asked.border))
    return views


@inlined
def points_of(view: Any, points: Array, which: int) -> Array:
    return points[view.spans[which, 0] : view.spans[which, 1]]


@inlined
def twist(phase: float, order: int) -> float:
    """The smallest turn that a symmetry of this order makes equal to `phase`."""
    sector = 2 * math.pi / order
    return phase - sector * math.floor(phase / sector + 0.5)
