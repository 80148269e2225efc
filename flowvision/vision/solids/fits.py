"""Judged poses with their visible edges, and which of them claim the same edges."""

from __future__ import annotations

import numpy as np

from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN, Table
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.solids.index import SolidIndex
from flowvision.vision.solids.poses import difference

# `information` is the inverse of the covariance of a step of `poses.advance`. Lengths are in pixels.
CANDIDATE = np.dtype(
    [
        *ANCHOR,
        *BOUNDS,
        *SPAN,
        ("model", "i8"),
        ("level", "i8"),
        ("pose", "f8", (3, 4)),
        ("information", "f8", (6, 6)),
    ]
    + [(name, "f8") for name in ("score", "significance", "residual", "tolerance", "merit")]
)
# A dash of a visible edge, about its middle and relative to the anchor, and how well the image matches it.
DASH = np.dtype([("middle", "c8"), ("half", "c8"), ("weight", "f4"), ("match", "f4"), ("edge", "i8")])
SHARED_EVIDENCE = 0.35
DISTINCT = 0.15  # Radii.
AS_GOOD = 0.93  # A rival with this share of the winner's merit is no worse.


class Fits(Table):
    """Refined and scored poses, each with its visible edges. One object may still have several."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {name: self[name] for name in ("model", "score", "significance", "residual")}

    def beaten_by(self, order: Array) -> Array:
        """For each pose, the standing one that claims the most of its support; itself, if it stands.

        Those in `order` compete, the first first.
        """
        assert self.items is not None
        return _compete(self.rows, self.items, order)

    def dashes(self) -> tuple[Array, Array, Array]:
        """All `DASH`es in the order of the rows, the row of each, and its middle in the image."""
        dashes, rows = self.compact().items, np.repeat(np.arange(len(self)), self["count"])
        assert dashes is not None
        return dashes, rows, dashes["middle"] + (self["ax"] + 1j * self["ay"])[rows]


def differ(one: np.void, other: np.void, index: SolidIndex) -> bool:
    solid = index.solids[one["model"]]
    poses = one["pose"].copy(), other["pose"].copy()
    return bool(
        one["model"] != other["model"] or difference(*poses, solid.symmetries, tuple(solid.axis)) > DISTINCT
    )


@kernel
def _compete(rows: Array, dashes: Array, order: Array) -> Array:
    beaten_by, standing, count = np.arange(len(rows)), np.empty(len(rows), np.int64), 0
    for number in order:
        own = rows[number]
        support = dashes[own.start : own.start + own.count : max(own.count // 96, 1)]
        is_claimed, total, claimed, most, strongest = np.zeros(len(support), np.bool_), 1e-9, 0.0, 0.0, number
        for dash in support:
            total += dash.weight * dash.match
        for winner in standing[:count]:
            other, shared = rows[winner], 0.0
            if (
                other.left >= own.right
                or own.left >= other.right
                or other.top >= own.bottom
                or own.top >= other.bottom
            ):
                continue
            shift, near = (
                complex(own.ax - other.ax, own.ay - other.ay),
                1.5 * max(own.tolerance, other.tolerance),
            )
            for index in range(len(support)):
                dash = support[index]
                if dash.match and _lies_on(
                    dash.middle + shift, dash.half, dashes[other.start : other.start + other.count], near
                ):
                    shared += dash.weight * dash.match
                    claimed += dash.weight * dash.match * (not is_claimed[index])
                    is_claimed[index] = True
            if shared > most:
                most, strongest = shared, winner
        if claimed > SHARED_EVIDENCE * total:
            beaten_by[number] = strongest
        else:
            standing[count], count = number, count + 1
    return beaten_by


@kernel
def _lies_on(place: complex, way: complex, dashes: Array, near: float) -> bool:
    for dash in dashes:
        apart = place - dash.middle
        if apart.real**2 + apart.imag**2 < near**2 + dash.half.real**2 + dash.half.imag**2:
            turn = way * dash.half.conjugate()
            if abs(turn.imag) < 0.5 * abs(turn.real):
                return True
    return False
