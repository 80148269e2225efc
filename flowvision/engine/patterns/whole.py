"""No splitting: the node sees entire values."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, ClassVar

from flowvision.engine.boxes import FAR, Box, Grid, Tile
from flowvision.engine.errors import GraphError
from flowvision.engine.outcome import Outcome, TiledOutcome
from flowvision.engine.patterns.base import Pattern, is_spatial
from flowvision.engine.patterns.local import inherited_validity
from flowvision.engine.rasters import Patch, Raster
from flowvision.engine.store import Address

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.evaluation import Evaluation
    from flowvision.engine.node import Node
    from flowvision.engine.task import Task

ONE_PIECE = Address(FAR, 1, 0, 0)


class Whole(Pattern):
    """The default. Memory follows the size of the inputs, so it suits small values and small images."""

    is_tiled: ClassVar[bool] = False

    def check(self, node: Node) -> None:
        if len({is_spatial(kind) for kind in node.outputs.values()}) > 1:
            raise GraphError("its outputs mix small values with rasters or tables; make two nodes")

    def run(self, evaluation: Evaluation, step: Step) -> Outcome | TiledOutcome:
        ((result, frame),) = evaluation.map(step, functools.partial(self._compute, step), [None])
        if frame is None:
            return Outcome(result)
        return evaluation.tiled(step, Grid(frame, FAR), 1, [(ONE_PIECE, result)])

    def _compute(self, step: Step, task: Task, _: None) -> tuple[Any, Box | None]:
        arguments, frames = task.small_arguments(step), []
        for port, (ref, is_raster) in step.spatial_wires.items():
            frames.append(frame := task.workspace.frames[ref.name])
            arguments[port] = task.raster(ref, frame) if is_raster else task.table(ref, frame, owned=True)
        pools = [
            pool.values() if isinstance(pool, dict) else pool
            for pool in map(arguments.get, step.pooled_wires)
        ]
        pooled = [each for pool in pools for each in pool or () if isinstance(each, Raster)]
        frames += [raster.box for raster in pooled]
        place = frames[0] if frames else None
        returned = task.call(step, arguments, place and Tile(place, place, place))
        task.tally[step.name, "computed"] += 1
        if not is_spatial(kind := next(iter(step.node.outputs.values()))):
            return task.outputs(step, returned, None), None
        # A raster of another size is a new image, with its own coordinates.
        first = returned if "" in step.node.outputs else returned[0]
        same = len(set(frames)) == 1 and issubclass(kind, Raster) and first.shape == frames[0].shape
        outputs = task.outputs(
            step,
            returned,
            place if same else None,
            inherited_validity([*arguments.values(), *pooled], 0) if same else None,
        )
        task.keep(step, ONE_PIECE, outputs)
        frame = next((part.box for part in outputs if isinstance(part, Patch)), place or Box(0, 0, 1, 1))
        return task.summary(outputs), frame
