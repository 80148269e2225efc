"""One piece for each tile and shard, none of which depends on another."""

from __future__ import annotations

import functools
from abc import abstractmethod
from typing import TYPE_CHECKING, Any

from flowvision.engine.boxes import Box, Grid
from flowvision.engine.outcome import Outcome, Summary, TiledOutcome
from flowvision.engine.patterns.base import Pattern
from flowvision.engine.store import Address

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.evaluation import Evaluation
    from flowvision.engine.task import Task


class PerTile(Pattern):
    """A pattern of one phase. It says how to `compute` a piece; caching and resuming come with this class."""

    @abstractmethod
    def compute(self, task: Task, step: Step, core: Box, shard: int = 0, shards: int = 1) -> list[Any]: ...

    @property
    def cell_size(self) -> int | None:
        """The side of its pieces, if they do not follow the run's tile size."""
        return None

    def grid(self, evaluation: Evaluation, step: Step) -> Grid:
        frame = evaluation.workspace.frames[step.name]
        return Grid(frame, self.cell_size) if self.cell_size else evaluation.grid(step)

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
