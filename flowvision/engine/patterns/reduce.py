"""A partial result per tile, merged in a tree."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from flowvision.engine.boxes import Grid, Tile
from flowvision.engine.outcome import Outcome
from flowvision.engine.patterns.base import Pattern, Reach, pixels_of
from flowvision.engine.store import Address

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.evaluation import Evaluation
    from flowvision.engine.node import Node
    from flowvision.engine.task import Task

FAN_IN = 32


@dataclass(frozen=True)
class Reduce(Pattern):
    """The node sees a tile's own pixels and rows. `merge(a, b)` joins two of its results.

    The answer is the same for every tiling only if `merge` is exact: count, or take extremes.
    With a `halo`, it sees its surroundings too, and must itself count only what lies in the tile's core.
    """

    merge: Callable[[Any, Any], Any]
    halo: Reach = 0
    is_statistic: ClassVar[bool] = True

    def check(self, node: Node) -> None:
        super().check(node)
        self.check_reach(self.halo, node)

    def run(self, evaluation: Evaluation, step: Step) -> Outcome:
        grid = evaluation.grid(step)
        results = list(evaluation.map(step, functools.partial(self._partial, step, grid), range(len(grid))))
        level = 0
        while (count := len(results)) > 1:
            level += 1
            jobs = [range(first, min(first + FAN_IN, count)) for first in range(0, count, FAN_IN)]
            merge = functools.partial(self._merge, step, grid, level, len(jobs) == 1)
            results = list(evaluation.map(step, merge, jobs))
        return Outcome(results[0])

    def _partial(self, step: Step, grid: Grid, task: Task, index: int) -> Any:
        def make() -> list[Any]:
            arguments = task.small_arguments(step)
            halo = pixels_of(self.halo, arguments)
            tile = Tile(grid[index], grid[index].grow(halo).clip(grid.frame), grid.frame)
            arguments |= task.spatial_arguments(step, tile.window, owned=not halo)
            return task.outputs(step, task.call(step, arguments, tile), None)

        partial = task.piece(step, Address(grid.size, 0, 0, index), make)
        return partial if len(grid) == 1 else None

    def _merge(self, step: Step, grid: Grid, level: int, is_root: bool, task: Task, children: range) -> Any:
        pieces = (task.fetch(step.name, Address(grid.size, 0, level - 1, child)) for child in children)
        partials = (piece[0] if "" in step.node.outputs else step.node.returned(*piece) for piece in pieces)
        merged = task.outputs(step, task.timed(step, functools.reduce, self.merge, partials), None)
        if is_root:
            return merged
        task.keep(step, Address(grid.size, 0, level, children.start // FAN_IN), merged)
        return None
