"""A tile and its surroundings in; the engine crops what comes out."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from flowvision.engine.boxes import Box, Grid, Tile
from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.outcome import Outcome, Summary, TiledOutcome
from flowvision.engine.patterns.base import Pattern, Reach, pixels_of
from flowvision.engine.rasters import Patch, Raster
from flowvision.engine.store import Address
from flowvision.engine.values import Array

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.evaluation import Evaluation
    from flowvision.engine.node import Node
    from flowvision.engine.task import Task

MEMBERS_PER_SHARD = 64


@dataclass(frozen=True)
class Local(Pattern):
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
        if self.shards and any(issubclass(kind, Raster) for kind in node.outputs.values()):
            raise GraphError("a sharded node returns tables")

    def reach(self, arguments: dict[str, Any]) -> int:
        return pixels_of(self.halo, arguments)

    def shard_count(self, whole: Any, wanted: int | None) -> int:
        suitable = getattr(whole, "suitable_shards", -(-len(whole) // MEMBERS_PER_SHARD))
        return max(min(wanted or suitable, len(whole)), 1)

    def grid(self, evaluation: Evaluation, step: Step) -> Grid:
        return evaluation.grid(step)

    def run(self, evaluation: Evaluation, step: Step) -> Outcome | TiledOutcome:
        grid, layers = self.grid(evaluation, step), evaluation.shard_count(step)
        if evaluation.workspace.in_hand and layers == 1 and len(grid) == 1:
            # The one piece is the whole value, and need not go by way of the shelf.
            (values,) = evaluation.map(step, lambda task, core: self.compute(task, step, core), [grid.frame])
            evaluation.tally[step.name, "computed"] += 1
            return Outcome(values, grid.frame)
        jobs = [
            Address(grid.size, layers, layer, tile) for tile in range(len(grid)) for layer in range(layers)
        ]
        summaries = evaluation.map(step, functools.partial(self._piece, step, grid), jobs)
        return evaluation.tiled(step, grid, layers, zip(jobs, summaries, strict=True))

    def _piece(self, step: Step, grid: Grid, task: Task, address: Address) -> Summary | None:
        make = functools.partial(self.compute, task, step, grid[address.piece], address.layer, address.layers)
        return task.summary(task.piece(step, address, make))

    def compute(self, task: Task, step: Step, core: Box, shard: int = 0, shards: int = 1) -> list[Any]:
        arguments = task.small_arguments(step)
        frame, halo = task.workspace.frames[step.name], self.reach(arguments)
        tile = Tile(core, core.grow(halo).clip(frame), frame)
        if self.shards:
            members = len(whole := arguments[self.shards])
            arguments[self.shards] = whole.shard(members * shard // shards, members * (shard + 1) // shards)
        arguments |= task.spatial_arguments(step, tile.window, owned=False)
        returned = self.apply(task, step, arguments, tile)
        makes_raster = any(issubclass(kind, Raster) for kind in step.node.outputs.values())
        valid = inherited_validity(arguments.values(), halo) if makes_raster else None
        return [
            part.crop(core) if isinstance(part, Patch) else part.anchored_in(core.opened(frame))
            for part in task.outputs(step, returned, tile.window, valid)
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
