"""Poses of one solid compete for a scene's strokes: many are polled, the best fitted, and a few kept."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.tables import ANCHOR, BOUNDS, Table
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.lens import pixel_of
from flowvision.vision.maths.viewpoint import (
    Vector,
    column,
    inner,
    plus,
    rotated,
    set_column,
    take_step,
    vector,
)
from flowvision.vision.solids.ballots import Ballots, count_votes
from flowvision.vision.solids.describe import Solid, Views
from flowvision.vision.solids.poses import Limits, allows, centres_apart, copy_pose, difference, eye_of
from flowvision.vision.solids.pulling import pull_in
from flowvision.vision.solids.viewsphere import view_from

# `pose` is that of the model in its unit sphere. It is anchored at the group that proposed it.
PROPOSAL = np.dtype(
    [*ANCHOR, *BOUNDS, ("model", "i8"), ("pose", "f8", (3, 4)), ("votes", "f8"), ("support", "f8")]
)
FITTED, KEPT = 80, 14
# A model with more groups than this fits more accidents, so up to so many times as many poses are kept.
FEW_GROUPS, MOST_ROOM = 200, 1.5
KEPT_PER_SHAKEN = 5
DOUBTFUL, RESERVED = 0.42, 8  # Poses with fewer votes than this cannot take so many of the places.
KEPT_PER_PLACE = 6  # Else the many near fits of one object would crowd out its neighbours.
# A turn out of the image changes a view least, so a fit may stop at the wrong one. The best are tried again.
ACROSS = np.array([(math.cos(turn), math.sin(turn), 0) for turn in np.arange(6) * math.pi / 3])
SHAKES = 0.27 * ACROSS
VOTES_PER_SUPPORT = 0.75  # A pose gains support as it is fitted.
SAME_POSE, SAME_PLACE = 0.12, 0.5  # Radii.
SLACK = 0.1
FULL_DETAIL = 50  # Pixels, for a model's radius. A smaller image has fewer details to vote with.
# A pose is passed over if it has less than this share of the votes of a fit at its place: before its own fit,
# and after. Votes are then multiplied by the support, so the first asks less than it seems to.
WORTH_FITTING, WORTH_KEEPING = 0.92, 0.7
BOX = 1.25  # The bounds leave room for the pose to move.


class Proposals(Table):
    """Poses that the scene's strokes bear out: the `model`, its centre `x`, `y`, and the `support`."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        centre = {"x": (self["left"] + self["right"]) / 2, "y": (self["top"] + self["bottom"]) / 2}
        return {"model": self["model"], **centre, "votes": self["votes"], "support": self["support"]}


class Contest(NamedTuple):
    """`best` is sorted by votes, but for its last row, which holds the anchor. `pose` is the one in hand."""

    ballots: Ballots
    views: Views
    limits: Limits
    symmetries: Array
    axis: Vector
    least_support: float
    most_kept: int
    best: Array
    pose: Array
    equations: Array


def contest_for(solid: Solid, limits: Limits, ballots: Ballots, least_support: float) -> Contest:
    times = min(max(len(solid.views.bases) / FEW_GROUPS, 1), MOST_ROOM)
    room = (
        round(KEPT * times),
        np.zeros(FITTED + 1, PROPOSAL),
        np.empty((3, 4)),
        np.zeros((6, 7)),
    )
    return Contest(ballots, solid.views, limits, solid.symmetries, tuple(solid.axis), least_support, *room)


@inlined
def _votes(contest: Contest, view: int, least: float) -> float:
    detail = math.sqrt(math.sqrt(min(contest.ballots.focal / (FULL_DETAIL * contest.pose[2, 3]), 1.0)))
    detail *= float(contest.views.varieties[view])
    return detail * count_votes(contest.ballots, contest.views.probes[view], contest.pose, least / detail)


@borrowing
def poll(contest: Contest, view: int) -> None:
    """Count the votes for the pose in hand, and file it if it is among the best."""
    best, pose, slot = contest.best, contest.pose, FITTED - 1
    if not pose[2, 3] > 1.1:
        return
    least = max(best[slot].votes, VOTES_PER_SUPPORT * contest.least_support)
    votes = _votes(contest, view, least)
    if votes <= least:
        return
    for rival in range(slot):
        if best[rival].votes and _are_close(best[rival].pose, pose):
            slot = rival
            break
    if best[slot].votes < votes:
        while slot and best[slot - 1].votes < votes:
            best[slot] = best[slot - 1]
            slot -= 1
        best[slot] = best[-1]
        best[slot].votes = votes
        copy_pose(pose, best[slot].pose)


@inlined
def _are_close(one: Array, other: Array) -> bool:
    apart = centres_apart(one, other)
    for index in range(2):
        change = plus(column(one, index), column(other, index), -1.0)
        apart += inner(change, change)
    return bool(apart < (SAME_POSE / 2) ** 2)


@borrowing
def settle(contest: Contest, turns: Array, found: Array, known: int) -> int:
    """Fit the polled poses, and the winner after each of the model's `turns`.

    The best are put after the `known` poses of earlier cells. Returns how many are then `found`.
    """
    best, kept, count = contest.best, found[known : known + contest.most_kept], 0
    for row in best[:-1]:
        if row.votes and WORTH_FITTING * _best_around(row.pose, found[: known + len(kept)]) < row.votes:
            _fit(contest, row, kept)
    best[0] = kept[0]
    for turn in turns[: len(turns) * _is_promising(contest, best[0], found[:known])]:
        best[1] = best[0]
        for index in range(3):
            set_column(best[1].pose, index, rotated(best[0].pose, column(turn, index)))
        _fit(contest, best[1], kept)
    for rank in range(len(kept) // KEPT_PER_SHAKEN):
        best[0] = kept[rank]
        for shake in SHAKES[: len(SHAKES) * _is_promising(contest, best[0], found[:known])]:
            best[1] = best[0]
            take_step(best[1].pose, vector(shake), (0.0, 0.0, 0.0))
            _fit(contest, best[1], kept)
    for row in best:
        row.votes = row.support = 0.0
    for row in kept:
        is_doubtful = count >= len(kept) - RESERVED and row.votes < DOUBTFUL
        if not is_doubtful and row.votes > WORTH_KEEPING * _best_around(row.pose, found[: known + count]):
            kept[count], count = row, count + 1
    for row in kept[count:]:
        row.votes = row.support = 0.0
    return known + count


@inlined
def _best_around(pose: Array, found: Array) -> float:
    """The most votes of any fit at the same place."""
    most = 0.0
    for row in found:
        if row.votes > most and centres_apart(row.pose, pose) < SAME_PLACE**2:
            most = row.votes
    return most


@inlined
def _is_promising(contest: Contest, row: Any, known: Array) -> bool:
    """Whether the poses around this one are worth a try, and have not had one."""
    for other in known:
        if difference(other.pose, row.pose, contest.symmetries, contest.axis) < SAME_POSE / 2:
            return False
    return bool(row.votes > WORTH_KEEPING * _best_around(row.pose, known))


@borrowing
def _fit(contest: Contest, row: Any, kept: Array) -> None:
    """Fit a pose, and file it among the best distinct ones."""
    pose, last = contest.pose, len(kept) - 1
    copy_pose(row.pose, pose)
    row.support = pull_in(contest.ballots, contest.views, pose, contest.equations, contest.least_support)
    if row.support < contest.least_support or not allows(contest.limits, eye_of(pose), SLACK / 2):
        return
    copy_pose(pose, row.pose)
    # Support alone would favour poses that lie along a grating or a wall's joints.
    row.votes = row.support * _votes(contest, view_from(eye_of(pose)), 0.0)
    rivals = 0
    for slot in range(len(kept)):
        rivals += kept[slot].votes > 0 and centres_apart(kept[slot].pose, pose) < SAME_PLACE**2
        last = min(last, slot) if rivals == KEPT_PER_PLACE else last
    for slot in range(len(kept) - 1, -1, -1):
        if (
            kept[slot].votes
            and difference(kept[slot].pose, pose, contest.symmetries, contest.axis) < SAME_POSE
        ):
            last = slot
    if kept[last].votes < row.votes:
        while last and kept[last - 1].votes < row.votes:
            kept[last] = kept[last - 1]
            last -= 1
        kept[last] = row


@kernel
def finish(contest: Contest, found: Array, model: int, lens: Array) -> Array:
    """Drop repeats and what a later cell has outdone, and give the rest their model and bounds."""
    is_best = np.ones(len(found), np.bool_)
    for one in range(len(found)):
        row = found[one]
        for other in range(one):
            is_as_far = abs(row.pose[2, 3] / found[other].pose[2, 3] - 1) < SAME_POSE
            if (
                is_as_far
                and difference(row.pose, found[other].pose, contest.symmetries, contest.axis) < SAME_POSE / 2
            ):
                is_best[one if row.support <= found[other].support else other] = False
        x, y, z = column(row.pose, 3)
        centre, stretch = pixel_of(lens, complex(x, y) / z), math.sqrt(x * x + y * y + z * z) / z
        radius = BOX * max(lens[0], lens[1]) * stretch / math.sqrt(max(z * z - 1, 0.5)) + 8
        row.left, row.right = (
            min(int(centre.real - radius), row.ax),
            max(int(centre.real + radius), row.ax + 1),
        )
        row.top, row.bottom = (
            min(int(centre.imag - radius), row.ay),
            max(int(centre.imag + radius), row.ay + 1),
        )
        row.model = model
    for one in range(len(found)):
        is_best[one] &= found[one].votes > WORTH_KEEPING * _best_around(found[one].pose, found)
    return found[is_best]
