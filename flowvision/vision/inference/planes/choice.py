"""A capped choice of rows, so that a node can reason about a whole image of any size."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Reduce
from flowvision.engine.tables import join_records, records
from flowvision.engine.values import Array, Value
from flowvision.vision.curves.segments import Segments
from flowvision.vision.pixels.regions import Regions

Limit = Annotated[int, param("Keep at most this many", ge=1, le=5000)]


@dataclass(frozen=True, eq=False)
class Choice(Value):
    """The first `limit` rows by `rank`, of the `total` that the image in `frame` has."""

    rows: Array
    limit: int
    total: int
    frame: Box

    def capped(self) -> Self:
        """The other fields break ties, so the order in which rows arrive does not matter."""
        order = np.lexsort([self.rows[name] for name in reversed(self.rows.dtype.names or ())])
        return replace(self, rows=self.rows.take(order[: self.limit]))

    def merge(self, other: Self) -> Self:
        return replace(
            self, rows=join_records([self.rows, other.rows]), total=self.total + other.total
        ).capped()

    def columns(self) -> dict[str, Array]:
        return {name: self.rows[name] for name in (self.rows.dtype.names or ())[1:]}


class SegmentChoice(Choice):
    """Straight segments, best first: `x0, y0, x1, y1`, with the brighter side on the left; `strength`."""

    @property
    def ends(self) -> Array:
        """Indexed by segment, end and axis."""
        return np.stack([self.rows[name] for name in ("x0", "y0", "x1", "y1")], axis=1).reshape(-1, 2, 2)


class RegionChoice(Choice):
    """Whole regions in a fixed, scattered order: `x, y, area`."""


@node(split=Reduce(Choice.merge))
def choose_segments(
    segments: Segments,
    *,
    limit: Limit = 1000,
    by: Annotated[Literal["length", "strength"], param("Which segments come first")] = "length",
    tile: Tile,
) -> SegmentChoice:
    """Keep the longest, or the strongest, straight segments of the whole image. Arcs are left out.

    Strength is contrast times the root of length, which is how far a segment stands out from noise.
    """
    lines = segments.where((segments["curvature"] == 0) & (segments["length"] > 0))
    strength = np.nan_to_num(lines["contrast"], nan=1.0) * np.sqrt(lines["length"])
    ends = {name: lines[name] for name in ("x0", "y0", "x1", "y1")}
    rows = records(rank=-(strength if by == "strength" else lines["length"]), **ends, strength=strength)
    return SegmentChoice(rows, limit, len(rows), tile.frame).capped()


@node(split=Reduce(Choice.merge))
def choose_regions(regions: Regions, *, limit: Limit = 1000, tile: Tile) -> RegionChoice:
    """Keep an even sample of the regions that the image border does not cut."""
    left, top, right, bottom = regions.bounds()
    frame = tile.frame
    whole = regions.where(
        (left > frame.left) & (top > frame.top) & (right < frame.right) & (bottom < frame.bottom)
    )
    # Fibonacci hashing of the anchor favours no place and no size.
    rank = whole.keys().astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    rows = records(rank=rank, x=whole["x"], y=whole["y"], area=whole["area"])
    return RegionChoice(rows, limit, len(rows), frame).capped()
