"""Linking edge points into chains, with hysteresis."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from flowvision.engine.boxes import EVERYWHERE, Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Fragments, Stitch
from flowvision.engine.tables import Table, pixel_keys
from flowvision.engine.values import Array, read_only
from flowvision.vision.curves.edges import EdgePoints, point_columns
from flowvision.vision.curves.tracing import AHEAD, BEHIND, NONE, choose_links, trace


class Chains(Table):
    """Chains of edge points, each in the order that keeps the brighter side on the left.

    A chain is anchored at its first pixel in raster order, and a closed one starts there. Users see a
    row per point, with the number of its `chain` and whether that is `closed`.
    """

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        points = self.compact().items
        assert points is not None
        numbers = np.repeat(np.arange(1, len(self) + 1) + rows_before, self["count"])
        return {"chain": numbers, **point_columns(points), "closed": np.repeat(self["closed"], self["count"])}


def _join_chains(fragments: Table, starts: Array, high: float, min_points: int) -> Chains:
    fragments = fragments.compact()
    assert fragments.items is not None
    keys = pixel_keys(fragments.items["ax"], fragments.items["ay"])
    next_keys = np.roll(keys, -1)
    last = fragments["start"] + fragments["count"] - 1
    next_keys[last] = pixel_keys(fragments["next_x"], fragments["next_y"])
    order = np.argsort(keys)
    successors = np.where(next_keys[order] < 0, NONE, np.searchsorted(keys[order], next_keys[order]))
    links = np.full((len(keys), 2), NONE, np.int32)
    links[:, AHEAD] = successors
    links[successors[successors != NONE], BEHIND] = np.flatnonzero(successors != NONE)
    rows, points, _ = trace(read_only(fragments.items.take(order)), links, EVERYWHERE, high, min_points)
    return Chains(rows, points)


@node(split=Stitch(_join_chains, halo=2), ordered=True)
def link_edges(
    points: EdgePoints,
    *,
    high: Annotated[float, param("The contrast that some point of a chain must reach", ge=0)] = 0.06,
    min_points: Annotated[int, param("Drop chains of fewer points", ge=1)] = 5,
    tile: Tile,
) -> Fragments[Chains]:
    """Link neighbouring edge points into chains, and keep those that are strong somewhere.

    Two points link if each is the other's nearest along the edge, so chains never branch. A weak edge
    is followed for any distance from one strong point.
    """
    rows, linked, contacts = trace(points.rows, choose_links(points.rows), tile.core, high, min_points)
    chains = Chains(rows, linked)
    return Fragments(chains.where(~rows["open"]), chains.where(rows["open"]), contacts)


def chains_of(points: Array, high: float, min_points: int) -> Chains:
    """The chains of a whole, small image's points."""
    rows, linked, _ = trace(points, choose_links(points), EVERYWHERE, high, min_points)
    return Chains(rows, linked)
