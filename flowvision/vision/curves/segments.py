"""Describing chains by lines and arcs (Lowe 4)."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.tables import Table
from flowvision.engine.values import Array
from flowvision.vision.curves.chains import Chains
from flowvision.vision.curves.describing import MEASURES, SEGMENT, cut_chain, describe_all, keep_significant
from flowvision.vision.curves.scales import other_scales
from flowvision.vision.curves.stretches import FEWEST_POINTS, PRECISION, Room, room_for
from flowvision.vision.maths.jit import borrowing

__all__ = ["PRECISION", "SEGMENT", "Segments", "segment"]


class Segments(Table):
    """Lines and arcs from `x0`, `y0` to `x1`, `y1`, with the brighter side on the left.

    `curvature` is 0 for a line, and for an arc one over its radius, positive if it turns left. `cx`,
    `cy` is the centre of an arc, and NaN for a line. The chain strays up to `deviation` pixels from it.
    `level` is 0 for a chain's most significant description, below 0 for finer and above for coarser ones.
    """

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {name: self[name] for name in (*MEASURES, "level")}

    def ends(self) -> Array:
        """Each row's start and end, as complex numbers x + iy."""
        return np.stack([self["x0"], self["y0"], self["x1"], self["y1"]], axis=1).view(complex)

    def tangents(self) -> Array:
        """The unit vectors that point outwards along each row at its start and at its end."""
        ends = self.ends()
        onwards = np.repeat(ends[:, 1:] - ends[:, :1], 2, axis=1)
        arcs = np.flatnonzero(self["curvature"])
        centres = self["cx"][arcs] + 1j * self["cy"][arcs]
        onwards[arcs] = -1j * (ends[arcs] - centres[:, None]) * self["curvature"][arcs, None]
        return onwards * (np.array([-1, 1]) / np.maximum(abs(onwards), 1e-300))  # type: ignore[no-any-return]

    def along(self, shares: Array) -> Array:
        """For each row, the places at these shares of the way from its start to its end."""
        start, end = self.ends().T[..., None]
        centre, sweep = (
            (self["cx"] + 1j * self["cy"])[:, None],
            (-self["curvature"] * self["length"])[:, None],
        )
        on_arc = centre + (start - centre) * np.exp(1j * sweep * shares)
        return np.where(sweep != 0, on_arc, start + (end - start) * shares)  # type: ignore[no-any-return]


@node(split=Gather(), ordered=True)
def segment(
    chains: Chains,
    *,
    arcs: Annotated[bool, param("Describe curves by circular arcs too, not only by lines")] = True,
    min_significance: Annotated[float, param("Drop what is likelier than this to be an accident")] = 1.3,
    min_length: Annotated[float, param("Drop shorter segments, in pixels", ge=0)] = 0.0,
    scales: Annotated[
        Literal["best", "all"], param("Only the most significant scale, or every one")
    ] = "best",
) -> Segments:
    """Cut chains into lines and arcs, at the scales at which they are significant (Lowe 4).

    A chain is split again and again where it strays farthest from its chord. A stretch stands if it is
    more significant than any part of it. `significance` is -log10 of the number of such fits that a
    wandering chain of the same length would hold. With all scales, a toothed rim gives both its teeth and
    its circle.
    """
    assert chains.items is not None
    room, capacity = (
        room_for(chains["count"].max(initial=0)),
        chains["count"].sum() // (FEWEST_POINTS - 1) + 1,
    )
    arguments = chains.rows, chains.items, room, arcs, min_significance
    rows = np.empty(capacity, SEGMENT)
    found = Segments(rows.take(np.arange(_best_scale(*arguments, rows))))
    if scales == "all":
        while (count := other_scales(*arguments, rows)) < 0:
            rows = np.empty(2 * len(rows), SEGMENT)
        found = Segments.merge([found, Segments(rows.take(np.arange(count)))])
    return found.where((found["length"] >= min_length) & (found["length"] > 0))


@borrowing
def _best_scale(chains: Array, points: Array, room: Room, arcs: bool, least: float, rows: Array) -> int:
    count = 0
    for chain in chains:
        found = room.chosen[: cut_chain(chain, points, room, arcs)]
        kept = found[: keep_significant(found, chain.count + chain.closed, least)]
        count += describe_all(kept, chain, room, 0, rows[count:])
    return count
