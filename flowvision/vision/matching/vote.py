"""Geometric hashing (Deguchi 8.3.4): each basis in the scene votes for bases of the models."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Local
from flowvision.vision.matching.coarse import CAPTURE, LEAST_SUPPORT, MOST_DRIFT, map_edges
from flowvision.vision.matching.edge_pairs import BASELINES, BLOCK, EDGE_REACH, vote_by_edges
from flowvision.vision.matching.features import Features
from flowvision.vision.matching.group_votes import vote_on_groups
from flowvision.vision.matching.groups import FARTHEST, scene_groups
from flowvision.vision.matching.hypotheses import HYPOTHESIS, Hypotheses, count_agreeing
from flowvision.vision.matching.index import ModelIndex, Shard

# Groups are checked at a finer level than edge pairs, where less of a partly hidden outline fits.
GROUP_SUPPORT = 0.9


def _voting_reach(index: ModelIndex) -> float:
    level_pixel, views = 1 << index.coarsest_level, index.library.views
    corners = (FARTHEST + 2) * 2 ** int(views["fine_level"].max(initial=0, where=views["by_corners"] > 0))
    # A pair's first guess of the scale may be a third too large.
    outline = 2.7 * index.widest_radius + (MOST_DRIFT + 4 * CAPTURE) * level_pixel
    return max(EDGE_REACH * level_pixel, corners, outline) + BLOCK * level_pixel


@node(split=Local(_voting_reach, shards="index"))
def hash_vote(
    features: Features,
    index: ModelIndex,
    *,
    min_support: Annotated[
        float, param("The share of a model's coarse outline that must fit", gt=0, le=1)
    ] = LEAST_SUPPORT,
    tile: Tile,
) -> Hypotheses:
    """Propose poses of the models by geometric hashing (Deguchi 8.3).

    A corner, or an edge point with its normal, forms a basis. Each like feature around it looks up the
    model bases that have such a neighbour, and votes for them. A winner gives a pose, which is kept if the
    model's coarse outline then fits the edges.
    """
    shard: Shard = index  # type: ignore[assignment]
    library, found = shard.library, [np.empty(0, HYPOTHESIS)]
    views, points = library.views, library.points
    levels = {*shard.by_edges, *(level + 1 for level in shard.by_groups)}
    scenes = {level: map_edges(features.rows, level, tile.frame) for level in levels}
    for level, table in shard.by_edges.items():
        found.append(vote_by_edges(scenes[level], table, views, points, tile.core, min_support, BASELINES))
    for level, entered in shard.by_groups.items():
        groups = scene_groups(features.rows, level, tile.core)
        found.append(
            vote_on_groups(
                groups, level, scenes[level + 1], entered, views, points, GROUP_SUPPORT * min_support
            )
        )
    hypotheses = Hypotheses.concatenate([Hypotheses(rows) for rows in found])
    return hypotheses.take(np.lexsort((hypotheses["view"], hypotheses.keys())))


@node(halo=lambda index: 2 * index.widest_radius + (MOST_DRIFT << index.coarsest_level))
def merge_hypotheses(hypotheses: Hypotheses, index: ModelIndex) -> Hypotheses:
    """Keep the best of the hypotheses that agree on a pose, up to the model's symmetry."""
    order = np.lexsort((hypotheses["shift"].imag, hypotheses["view"]))
    counts = count_agreeing(hypotheses.rows, order, index.library.views)
    rows = hypotheses.rows.take(np.flatnonzero(counts))
    rows["bases"] = counts[counts > 0]
    return Hypotheses(rows)
