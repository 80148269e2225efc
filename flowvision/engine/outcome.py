"""What is known of a step once it has run, and the signals that something known is missing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box, Grid
from flowvision.engine.rasters import Patch
from flowvision.engine.store import Address
from flowvision.engine.tables import Table
from flowvision.engine.values import Array, Value


@dataclass(frozen=True, eq=False)
class Outcome(Value):
    """A step's outputs, held whole. `frame` is the image that they lie in, if they lie in one."""

    values: list[Any]
    frame: Box | None = None


@dataclass(frozen=True, eq=False)
class Summary(Value):
    """What a task reports of the piece that it made: per output, its extent and an empty sample."""

    extents: list[Box]
    samples: list[Any]

    @classmethod
    def of(cls, piece: list[Patch | Table]) -> Summary:
        extents = [part.box if isinstance(part, Patch) else part.extent() for part in piece]
        samples = [None if isinstance(part, Patch) else part.take(np.arange(0)).compact() for part in piece]
        return cls(extents, samples)


@dataclass(frozen=True, eq=False)
class TiledOutcome(Value):
    """A step's outputs, left in pieces on the shelf.

    A table may come in layers, such as one per shard. `extents[layer, tile, output]` is the box that
    a piece covers, so that a reader opens only those that it needs.
    """

    frame: Box
    tile_size: int
    extents: Array
    samples: list[Any]
    pieces: int

    @property
    def grid(self) -> Grid:
        return Grid(self.frame, self.tile_size)

    def addresses(self, output: int, box: Box) -> list[Address]:
        left, top, right, bottom = np.moveaxis(self.extents[:, :, output], -1, 0)
        wanted = (
            (right > left) & (right > box.left) & (left < box.right) & (bottom > box.top) & (top < box.bottom)
        )
        layers = len(self.extents)
        return [Address(self.tile_size, layers, layer, tile) for layer, tile in np.argwhere(wanted).tolist()]


@dataclass(frozen=True, eq=False)
class Begun(Value):
    """Stands in the cache for a step that has not finished, so that a later run resumes on its grid."""

    tile_size: int


class Missing(BaseException):
    """A task needs something that only the driver can bring about; it is then run again.

    It is no `Exception`, so that it passes through a node's own error handling.
    """

    def __init__(self, step: str, output: int | None = None) -> None:
        """A lost or damaged piece of `step`; or, with `output`, the extremes of that raster."""
        super().__init__(step, output)
        self.step = step
        self.output = output
