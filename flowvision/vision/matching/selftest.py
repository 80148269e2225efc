"""Choosing a view's level and basis, by searching for it in turned, rescaled and noisy copies of itself.

Only a view that gives cause for doubt is put to this test.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from flowvision.engine.boxes import EVERYWHERE, Box
from flowvision.engine.values import Array, read_only
from flowvision.vision.matching.coarse import LEAST_SUPPORT, map_edges
from flowvision.vision.matching.description import Describer, Description
from flowvision.vision.matching.edge_pairs import BASELINES, edge_table, vote_by_edges
from flowvision.vision.matching.features import LOW, features_of
from flowvision.vision.matching.group_votes import group_table, vote_on_groups
from flowvision.vision.matching.groups import scene_groups
from flowvision.vision.matching.landmarks import noise
from flowvision.vision.matching.outline import render
from flowvision.vision.pixels.pyramid import Level

SMALLEST_FOR_GROUPS = 24
STEADY, AMPLE = 0.6, 1.0  # Asked of a view's corners.
INTRICATE = 7.5  # The length of an outline over its size. A disc has 3.6.
COPIES = ((0.45, -0.6), (-1.2, 0.6))  # Each one's turn, and its share of the band's half width.
NOISE = 1.0  # Grey levels.
MARGIN = 6
LEVEL_CHANGES = (0, -1, 1, -2, 2)
# The support that a clean copy must get, so that a real one has some to lose.
SURE_SUPPORT = 0.7


class Choice(NamedTuple):
    """How a view's level differs from the usual one, and which bases find it."""

    change: int
    by_edges: bool
    by_groups: bool


def _copies(describer: Describer, view: Array, level: int) -> Iterator[tuple[Level, complex, complex]]:
    """Each at `level`, with the shift and turn of the template's centre in it."""
    for phase, share in COPIES:
        turn, scale = cmath.exp(1j * phase), describer.scale * (view["most_scale"] / describer.scale) ** share
        picture = render(describer.original, describer.warp.then(turn), scale / 2**level)
        grey = np.pad(picture.pixels.grey, MARGIN, "edge")
        yield (
            Level(read_only(grey + NOISE * noise(grey.shape)), 0, 0),
            picture.middle + MARGIN * (1 + 1j),
            turn * scale / 2**level,
        )


def _finds(
    describer: Describer, described: Description, level: int, vote: Callable[[Level, Box], Array]
) -> bool:
    """Whether a vote on copies drawn at `level`, and taken for full-size images, proposes each."""
    view = described.views[0]
    for copy, middle, turn in _copies(describer, view, level):
        rows = vote(copy, Box(0, 0, *copy.grey.shape[::-1]))
        centre, tolerance = (
            middle + turn * (describer.origin - view["origin"]),
            2.5 * 2 ** (view["level"] - level),
        )
        order, radius = math.lcm(view["turns"], view["fine_turns"]), view["radius"] * abs(turn)
        twists = abs(np.angle(np.exp(1j * order * np.angle(rows["turn"] / turn)))) / order
        if not (
            (abs(rows["shift"] - centre) < tolerance)
            & (twists * radius < 2 * tolerance)
            & (rows["support"] > SURE_SUPPORT)
        ).any():
            return False
    return True


def _lowered(described: Description, levels: int) -> Array:
    """The view as if its part were smaller by some levels, and free of the search's limits."""
    views = described.views.copy()
    for name in ("level", "check_level", "fine_level"):
        views[name] -= levels
    for name in ("scale", "least_scale", "most_scale"):
        views[name] /= 2**levels
    views["play"], views["contrast"], views["by_corners"], views["by_bends"] = np.pi, 0, 1, 1
    return views


def _edges_find(describer: Describer, described: Description) -> bool:
    level = described.views["fine_level"].item()
    views, points = _lowered(described, level), described.points
    own, table = views["level"].item(), edge_table(views, points, np.zeros(1, np.int64))

    def vote(copy: Level, frame: Box) -> Array:
        scene = map_edges(features_of(copy, (1 << own, 0, 0), LOW).rows, own, frame)
        return vote_by_edges(
            scene, table, read_only(views), read_only(points), EVERYWHERE, LEAST_SUPPORT, BASELINES
        )

    return _finds(describer, described, level, vote)


def _groups_find(describer: Describer, described: Description) -> bool:
    level = described.views["fine_level"].item()
    views, points = read_only(_lowered(described, level)), read_only(described.points)
    table = group_table(views, points, read_only(described.landmarks), 0, np.ones(1, bool))

    def vote(copy: Level, frame: Box) -> Array:
        features = features_of(copy, (2, 1, 1), LOW).in_order().rows
        return vote_on_groups(
            scene_groups(features, 0, EVERYWHERE),
            0,
            map_edges(features, 1, frame),
            table,
            views,
            points,
            LEAST_SUPPORT,
        )

    return _finds(describer, described, level, vote)


def choose(describer: Describer, usual: Description) -> Choice:
    """`usual` is the view at its usual level."""
    view = usual.views[0]
    is_small = view["size"] * view["scale"] < SMALLEST_FOR_GROUPS
    has_corners = view["steadiness"] >= STEADY and view["ampleness"] >= AMPLE
    is_plain = view["perimeter"] < INTRICATE * view["size"] and view["level"] > view["fine_level"]
    if is_small or (has_corners and is_plain):
        return Choice(0, True, not is_small)
    # A photograph's edges are too broken for bends to be relied on.
    may_group = has_corners or not view["pictorial"]
    for change in LEVEL_CHANGES:
        if view["level"] + change < 0:
            continue
        described = describer.at(int(view["level"]) + change) if change else usual
        if described and _edges_find(describer, described):
            return Choice(change, True, may_group and _groups_find(describer, described))
    by_groups = _groups_find(describer, usual)
    return Choice(0, not by_groups, by_groups)
