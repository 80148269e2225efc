"""Fixed cells and their surroundings in, whatever the tile size."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flowvision.engine.boxes import Grid
from flowvision.engine.outcome import Outcome, TiledOutcome
from flowvision.engine.patterns.local import Local
from flowvision.engine.store import Address

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.evaluation import Evaluation


@dataclass(frozen=True)
class Cells(Local):
    """Like `Local`, but on squares of `size` pixels that do not follow the run's tile size.

    The node always meets the same windows, so it is exact even if one row can affect another through any
    number of rows between them. Only what reaches farther than `halo` can show a cell's border.
    """

    size: int = 2048

    def run(self, evaluation: Evaluation, step: Step) -> Outcome | TiledOutcome:
        grid = Grid(evaluation.workspace.frames[step.name], self.size)
        jobs = [Address(grid.size, 1, 0, cell) for cell in range(len(grid))]
        summaries = evaluation.map(step, functools.partial(self._piece, step, grid), jobs)
        return evaluation.tiled(step, grid, 1, zip(jobs, summaries, strict=True))
