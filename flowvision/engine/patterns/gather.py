"""Whole objects in, at the tile that owns their anchor."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_origin

import numpy as np

from flowvision.engine.boxes import Box, Grid, Tile
from flowvision.engine.errors import GraphError
from flowvision.engine.outcome import Outcome, TiledOutcome
from flowvision.engine.patterns.base import Pattern, Reach, is_spatial, pixels_of
from flowvision.engine.patterns.per_tile import PerTile
from flowvision.engine.rasters import Raster
from flowvision.engine.store import Address
from flowvision.engine.tables import Labelled, Table, records

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Ref, Step
    from flowvision.engine.evaluation import Evaluation
    from flowvision.engine.node import Node
    from flowvision.engine.task import Task


def _check_one_table(node: Node) -> None:
    tables = [
        each for each in node.arguments.values() if is_spatial(each.kind) and issubclass(each.kind, Table)
    ]
    if len(tables) != 1 or any(form is not Table for form in node.forms):
        raise GraphError("a node that is given whole objects takes one table, and returns tables")


def _table_wire(step: Step) -> tuple[str, Ref]:
    return next((port, ref) for port, (ref, is_raster) in step.spatial_wires.items() if not is_raster)


@dataclass(frozen=True)
class Gather(PerTile):
    """The node sees some rows of one table, and any pixels within `margin` of their bounds.

    It must treat each row on its own, and give each result the anchor of the row that it came from. With
    a `size`, it always sees all rows of a square of so many pixels together, and may compare them.
    """

    margin: Reach = 0
    size: int | None = None

    def check(self, node: Node) -> None:
        super().check(node)
        self.check_reach(self.margin, node)
        _check_one_table(node)

    @property
    def cell_size(self) -> int | None:
        return self.size

    def compute(self, task: Task, step: Step, core: Box, shard: int = 0, shards: int = 1) -> list[Any]:
        arguments, frame = task.small_arguments(step), task.workspace.frames[step.name]
        port, ref = _table_wire(step)
        rasters = {name: wire for name, (wire, is_raster) in step.spatial_wires.items() if is_raster}
        # Rows stand alone, so the layers need not be merged first; results are fewer and cheaper to merge.
        layers = task.layers(ref, core, owned=True)
        filled = [rows for rows in layers if len(rows)] or layers[:1]
        layers = [Table.merge(layers)] if rasters or self.size else filled
        results = []
        for rows in layers:
            window = core
            if rasters:
                window = rows.extent().grow(pixels_of(self.margin, arguments)).clip(frame)
                if not len(rows) or not window.area:
                    window = core.corner(1)
                arguments |= {name: task.raster(wire, window) for name, wire in rasters.items()}
            returned = self.apply(task, step, arguments | {port: rows}, Tile(core, window, frame))
            results.append(task.outputs(step, returned, None))
        outputs = [Table.merge(parts) for parts in zip(*results, strict=True)]
        if any(len(table.anchored_in(core.opened(frame))) < len(table) for table in outputs):
            raise GraphError(
                f"node '{step.name}' moved an anchor; a gathering node keeps each row's ax and ay"
            )
        return outputs

    def apply(self, task: Task, step: Step, arguments: dict[str, Any], tile: Tile) -> Any:
        """Call the node. A pattern built on this one may adapt what goes in and comes out."""
        return task.call(step, arguments, tile)


class PerObject(Gather):
    """The node sees a table of one row, and the pixels within `margin` of that row's bounds.

    It returns a dict of numbers or text, which becomes that object's row in a `Labelled` table.
    """

    def output_type(self, returned: Any) -> Any:
        return Labelled if dict in (returned, get_origin(returned)) else returned

    def apply(self, task: Task, step: Step, arguments: dict[str, Any], tile: Tile) -> Table:
        port, _ = _table_wire(step)
        table, margin, results = arguments[port], pixels_of(self.margin, arguments), []
        for index in range(len(table)):
            one = table.take(np.array([index]))
            window = one.extent().grow(margin).clip(tile.frame)
            crops = {name: each.crop(window) for name, each in arguments.items() if isinstance(each, Raster)}
            results.append(task.call(step, arguments | crops | {port: one}, Tile(window, window, tile.frame)))
        columns = {name: [result[name] for result in results] for name in (results[0] if results else ())}
        return Labelled(records(ax=table["ax"], ay=table["ay"], **columns))


class InOrder(Pattern):
    """The node sees consecutive rows of one table, and `Tile.rows_before` says how many precede them.

    It keeps each row's anchor. This is how objects get the numbers that the output gives them.
    """

    def check(self, node: Node) -> None:
        super().check(node)
        _check_one_table(node)

    def run(self, evaluation: Evaluation, step: Step) -> Outcome | TiledOutcome:
        grid = evaluation.grid(step)
        counts = evaluation.map(step, functools.partial(self._count, step), grid.bands()[:-1])
        jobs = list(zip(grid.bands(), itertools.accumulate(counts, initial=0), strict=True))
        bands = evaluation.map(step, functools.partial(self._band, step, grid), jobs)
        return evaluation.tiled(step, grid, 1, itertools.chain.from_iterable(bands))

    def _count(self, step: Step, task: Task, band: Box) -> int:
        return sum(map(len, task.layers(_table_wire(step)[1], band, owned=True)))

    def _band(self, step: Step, grid: Grid, task: Task, job: tuple[Box, int]) -> list[tuple[Address, Any]]:
        band, rows_before = job
        arguments = task.small_arguments(step) | task.spatial_arguments(step, band, owned=True)
        outputs = task.outputs(
            step, task.call(step, arguments, Tile(band, band, grid.frame, rows_before)), None
        )
        summaries = []
        for tile in grid.touching(band):
            piece = [table.anchored_in(grid[tile].opened(grid.frame)).compact() for table in outputs]
            task.keep(step, address := Address(grid.size, 1, 0, tile), piece)
            task.tally[step.name, "computed"] += 1
            summaries.append((address, task.summary(piece)))
        return summaries
