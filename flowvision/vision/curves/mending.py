"""Joining chains that a sharp corner or a speck has broken."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns.cells import Cells
from flowvision.engine.tables import spans
from flowvision.engine.values import Array
from flowvision.vision.curves.chains import Chains
from flowvision.vision.curves.edges import point_columns
from flowvision.vision.curves.merging import SPAN, may_join
from flowvision.vision.curves.tracing import NONE
from flowvision.vision.maths.jit import kernel


@node(split=Cells(lambda gap: SPAN + 2 * gap))
def mend_chains(
    chains: Chains,
    *,
    gap: Annotated[float, param("The widest break to mend, in pixels", ge=0, le=100)] = 3.5,
    tile: Tile,
) -> Chains:
    """Continue each chain with one that starts where it ends, so that a toothed rim is one chain.

    Linking stops where an edge turns by more than a right angle. An end and a start join if each is the
    other's nearest.
    """
    from scipy.spatial import KDTree

    assert chains.items is not None
    loose = np.flatnonzero(~chains["closed"])
    if not len(loose):
        return chains
    heads, tails = (
        np.stack([columns["x"], columns["y"]], axis=1)
        for step in (0, chains["count"][loose] - 1)
        for columns in [point_columns(chains.items.take(chains["start"][loose] + step))]
    )
    (widths, ahead), (_, behind) = KDTree(heads).query(tails), KDTree(tails).query(heads)
    pairs = np.stack([loose, loose[ahead]], axis=1)[
        (widths <= gap) & (behind[ahead] == np.arange(len(loose)))
    ]
    pairs = pairs[may_join(chains, pairs, tile)]
    following = np.full(len(chains), NONE)
    following[pairs[:, 0]] = pairs[:, 1]
    order, starts = _follow(following)

    parts, rows = chains.take(order), chains.rows.take(np.minimum.reduceat(order, starts))
    for side, outermost in (
        ("left", np.minimum),
        ("top", np.minimum),
        ("right", np.maximum),
        ("bottom", np.maximum),
    ):
        rows[side] = outermost.reduceat(parts[side], starts)
    rows["count"] = np.add.reduceat(parts["count"], starts)
    rows["start"] = np.cumsum(rows["count"]) - rows["count"]
    rows["closed"] |= np.logical_and.reduceat(following[order] != NONE, starts)
    return Chains(rows, chains.items.take(spans(parts["start"], parts["count"])))


@kernel
def _follow(following: Array) -> tuple[Array, Array]:
    """All chains, run after run, and where each run starts. Rings start at their first chain."""
    is_followed, is_seen = np.zeros(len(following), np.bool_), np.zeros(len(following), np.bool_)
    for chain in following:
        if chain != NONE:
            is_followed[chain] = True
    order, starts, placed, runs = np.empty_like(following), np.empty_like(following), 0, 0
    for rings in (False, True):
        for chain in range(len(following)):
            if not is_seen[chain] and is_followed[chain] == rings:
                starts[runs], runs = placed, runs + 1
                while chain != NONE and not is_seen[chain]:
                    order[placed], is_seen[chain], placed, chain = chain, True, placed + 1, following[chain]
    return order, starts[:runs]
