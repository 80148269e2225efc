"""Poses that the vote proposes, and merging those that agree."""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np

from flowvision.engine.tables import ANCHOR, BOUNDS, Table
from flowvision.engine.values import Array
from flowvision.vision.matching.coarse import CAPTURE, Fit
from flowvision.vision.matching.views import twist
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.pose import SIMILARITY, Pose, zoomed
from flowvision.vision.maths.solver import length

# A pose in the full-size image, anchored at the basis that proposed it. `votes` is the share of the
# possible ones, and `bases` counts the bases that came to the same pose. `skipped` counts the hypotheses
# of its cell that the bound on work left out.
HYPOTHESIS = np.dtype(
    [
        *ANCHOR,
        *BOUNDS,
        *((name, "c16") for name in ("shift", "turn", "shear", "tilt")),
        ("swell", "f8"),
        *((name, "i4") for name in ("view", "contrast", "bases", "skipped")),
        *((name, "f4") for name in ("votes", "support", "strength", "evenness", "probability")),
    ]
)
BOX_SLACK, SLANTED_BOX_SLACK = 1.1, 1.5
SAME_POSE = 1.5  # Pixels at the level of the coarse fit.


class Hypotheses(Table):
    """Poses that passed the quick check. `support` is the share of the coarse outline that fits."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        shift, turn = self["shift"], self["turn"]
        pose = {"x": shift.real, "y": shift.imag, "angle": -np.angle(turn, deg=True), "scale": abs(turn)}
        return {"view": self["view"], **pose, **{name: self[name] for name in ("support", "probability")}}


@inlined
def pose_of(row: Any) -> Pose:
    return Pose(row.shift, row.turn, row.swell, row.shear, row.tilt)


@kernel
def with_room(rows: Array, needed: int) -> Array:
    if needed <= len(rows):
        return rows
    larger = np.empty(2 * needed, HYPOTHESIS)
    for index in range(len(rows)):
        larger[index] = rows[index]
    return larger


@kernel
def record(
    row: Any, x: int, y: int, number: Any, view: Any, level: int, fit: Fit, contrast: int, votes: float
) -> None:
    """Its bounds are a square in which the model may still move a little."""
    row.shift, row.turn, row.swell, row.shear, row.tilt = zoomed(fit.pose, 2.0**level)
    row.ax, row.ay, row["view"], row.contrast, row.votes, row.bases = x, y, number, contrast, votes, 1
    row.support, row.strength, row.evenness = fit.support, fit.contrast, fit.evenness
    row.probability, row.skipped = np.nan, 0
    slack = BOX_SLACK if view.unknowns == SIMILARITY else SLANTED_BOX_SLACK
    radius = slack * view.radius * length(row.turn) + CAPTURE * 2**view.level
    row.left, row.right = (
        min(math.floor(row.shift.real - radius), x),
        max(math.ceil(row.shift.real + radius), x) + 1,
    )
    row.top, row.bottom = (
        min(math.floor(row.shift.imag - radius), y),
        max(math.ceil(row.shift.imag + radius), y) + 1,
    )


@inlined
def agree(one: Pose, other: Pose, view: Any, pixels: float) -> bool:
    """Whether two poses differ by less than some `pixels` at the view's level, up to its symmetry."""
    tolerance = pixels * 2**view.level
    if not length(other.shift - one.shift) < tolerance:
        return False
    ratio = other.turn * one.turn.conjugate()
    turned, scale = twist(cmath.phase(ratio), view.turns), length(one.turn)
    return bool(math.hypot(turned * scale, length(other.turn) - scale) * view.radius < tolerance)


@kernel
def count_agreeing(rows: Array, order: Array, views: Array) -> Array:
    """For each hypothesis, how many agree with it up to the model's symmetry; 0 if one of them is better.

    `order` sorts them by view, and then from the top down.
    """
    counts: Array = rows["bases"].copy()
    is_best = np.ones(len(rows), np.bool_)
    for place in range(len(order)):
        index = order[place]
        own, view = rows[index], views[rows[index]["view"]]
        tolerance = SAME_POSE * 2**view.level
        for rival in order[place + 1 :]:
            other = rows[rival]
            if other["view"] != own["view"] or other.shift.imag - own.shift.imag >= tolerance:
                break
            if other.contrast == own.contrast and agree(pose_of(own), pose_of(other), view, SAME_POSE):
                counts[index], counts[rival] = counts[index] + other.bases, counts[rival] + own.bases
                is_best[rival if (own.support, -index) > (other.support, -rival) else index] = False
    return counts * is_best
