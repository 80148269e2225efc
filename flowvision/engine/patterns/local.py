"""A tile and its surroundings in; the engine crops what comes out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.patterns.base import Reach, pixels_of
from flowvision.engine.patterns.per_tile import PerTile
from flowvision.engine.rasters import Patch, Raster
from flowvision.engine.values import Array

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.node import Node
    from flowvision.engine.task import Task

MEMBERS_PER_SHARD = 64


@dataclass(frozen=True)
class Local(PerTile):
    """The node sees the pixels within `halo` of a tile, and the rows whose bounds come that near.

    Of what it returns, the tile keeps its own pixels and the rows anchored in it. The window is cut
    at the image border. A pixel within `halo` of an invalid one becomes invalid.

    `shards` names a port whose value has a length and a method `shard(start, stop)`. The node then runs
    on each shard, and must return the rows of one anchor in the order of the shard's members. The value
    may say how many shards suit it, as `suitable_shards`.
    """

    halo: Reach = 0
    shards: str | None = None

    def check(self, node: Node) -> None:
        super().check(node)
        self.check_reach(self.halo, node)
        if self.shards and self.shards not in node.arguments:
            raise GraphError(f"it is sharded by an {unknown('port', self.shards, node.arguments)}")
        if self.shards and Raster in node.forms:
            raise GraphError("a sharded node returns tables")

    def reach(self, arguments: dict[str, Any]) -> int:
        return pixels_of(self.halo, arguments)

    @property
    def sharded_port(self) -> str | None:
        return self.shards

    @property
    def can_fuse(self) -> bool:
        return not self.shards and not self.cell_size

    def shard_count(self, whole: Any, wanted: int | None) -> int:
        suitable = getattr(whole, "suitable_shards", -(-len(whole) // MEMBERS_PER_SHARD))
        return max(min(wanted or suitable, len(whole)), 1)

    def compute(self, task: Task, step: Step, core: Box, shard: int = 0, shards: int = 1) -> list[Any]:
        arguments = task.small_arguments(step)
        frame = task.workspace.frames[step.name]
        window = core if core == frame else core.grow(self.reach(arguments)).clip(frame)
        tile = Tile(core, window, frame)
        if self.shards:
            members = len(whole := arguments[self.shards])
            arguments[self.shards] = whole.shard(members * shard // shards, members * (shard + 1) // shards)
        arguments |= task.spatial_arguments(step, window, owned=False)
        returned = self.apply(task, step, arguments, tile)
        makes_raster = Raster in step.node.forms
        valid = inherited_validity(arguments.values(), self.reach(arguments)) if makes_raster else None
        return [
            part.crop(core) if isinstance(part, Patch) else part.anchored_in(core.opened(frame))
            for part in task.outputs(step, returned, window, valid)
        ]

    def apply(self, task: Task, step: Step, arguments: dict[str, Any], tile: Tile) -> Any:
        """Call the node. A pattern built on this one may adapt what goes in and comes out."""
        return task.call(step, arguments, tile)


def inherited_validity(inputs: Iterable[Any], halo: int) -> Array | None:
    masks = [each.valid for each in inputs if isinstance(each, Raster) and each.valid is not None]
    if not masks:
        return None
    valid: Array = np.logical_and.reduce(masks)
    if halo:
        from scipy import ndimage

        valid = ndimage.minimum_filter(valid, 2 * halo + 1, mode="nearest")
    return valid
