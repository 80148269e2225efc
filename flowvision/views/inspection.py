"""Reading what one image's nodes gave, at a bounded cost and without running anything dear again."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from flowvision.engine.blueprint import Ref, Step
from flowvision.engine.boxes import Box
from flowvision.engine.codec import size_of
from flowvision.engine.errors import FlowvisionError
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.outcome import Outcome, TiledOutcome
from flowvision.engine.rasters import Raster
from flowvision.engine.runners import Runner
from flowvision.engine.tables import Table
from flowvision.engine.task import Task
from flowvision.views.sheet import Detail

MOST_TABLE_BYTES = 16e6
MOST_TABLE_BYTES_IN_FULL = 500e6


class NotAtHandError(FlowvisionError):
    """A result would have to be computed again."""


def is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Table)


def _read_table(ref: Ref, task: Task, box: Box) -> Table:
    return task.table(ref, box, owned=False).compact()


def _on_raster(ref: Ref, function: Callable[[Any, Raster], Any], task: Task, job: tuple[Any, Box]) -> Any:
    return function(job[0], task.raster(ref, job[1].clip(task.workspace.frames[ref.name])))


class Reader:
    def __init__(self, evaluation: Evaluation, detail: Detail) -> None:
        self.evaluation, self.detail, self.workspace = evaluation, detail, evaluation.workspace
        self._wholes: dict[Ref, Table | None] = {}
        self._parts: dict[Ref, Table] = {}

    def ensure(self, name: str) -> None:
        """Bring a result from memory or the cache, or by running nodes that are too cheap to store."""
        evaluation, step = self.evaluation, self.evaluation.steps.get(name)
        is_known = step is None or name in self.workspace.outcomes or name in self.workspace.frames
        if step and not (
            is_known or self.detail.folder or isinstance(evaluation.look_up(step), Outcome | TiledOutcome)
        ):
            is_small = self.workspace.in_hand or self.is_small(evaluation.frame)
            if not (evaluation.context.is_fused(step) or (is_small and not step.node.store)):
                raise NotAtHandError("It is not in the cache. --report full computes it.")
            for ref in step.wires.values():
                self.ensure(ref.name)
        evaluation.ensure(name)

    def is_small(self, frame: Box) -> bool:
        return self.detail.windows_in(frame) == [frame]

    def windows(self, ref: Ref) -> list[Box]:
        return self.detail.windows_in(self.workspace.frames[ref.name])

    def part(self, ref: Ref) -> Table:
        """The rows that touch the windows."""
        if ref not in self._parts:
            parts = self.evaluation.map(None, functools.partial(_read_table, ref), self.windows(ref))
            self._parts[ref] = Table.concatenate(list(parts))
        return self._parts[ref]

    def whole(self, ref: Ref) -> Table | None:
        """A table, unless it is too large."""
        if ref not in self._wholes:
            self._wholes[ref] = self._read_whole(ref)
        return self._wholes[ref]

    def _read_whole(self, ref: Ref) -> Table | None:
        frame, outcome = self.workspace.frames[ref.name], self.workspace.outcomes.get(ref.name)
        if isinstance(outcome, Outcome):
            return outcome.values[ref.output]  # type: ignore[no-any-return]
        if self.is_small(frame):
            return self.part(ref)
        room = MOST_TABLE_BYTES_IN_FULL if self.detail.folder else MOST_TABLE_BYTES
        share = sum(box.area for box in self.windows(ref)) / frame.area
        if outcome is None or size_of(self.part(ref)) > room * share + 2**16:
            return None
        blocks = []
        for block in self.evaluation.blocks(ref):
            blocks.append(block)
            if (room := room - size_of(block)) < 0:
                return None
        return Table.concatenate(blocks)


class Inspection:
    """What one node was given and what it gave, for the function that explains its rejections.

    Of a very large image, all tables hold only the rows near the windows that are shown in full.
    """

    def __init__(self, reader: Reader, step: Step, is_whole: bool | None = None) -> None:
        self._reader, self._step = reader, step
        tables = [ref for ref, is_raster in step.spatial_wires.values() if not is_raster]
        for ref in tables:
            reader.ensure(ref.name)
        self.is_whole = all(reader.whole(ref) is not None for ref in tables) if is_whole is None else is_whole
        self.op = step.node.op

    def __getitem__(self, name: str) -> Any:
        """A parameter, a small input or a table."""
        return self._step.values[name] if name in self._step.values else self._value(self._step.wires[name])

    def result(self, output: int = 0) -> Any:
        return self._value(Ref(self._step.name, output))

    def source(self, port: str) -> Inspection | None:
        """The same for the node that feeds a port."""
        step = self._reader.evaluation.steps.get(self._step.wires[port].name)
        return Inspection(self._reader, step, self.is_whole) if step else None

    def look(self, port: str, function: Callable[[Any, Any], Any], jobs: list[tuple[Any, Box]]) -> list[Any]:
        """`function(thing, pixels)` for each thing with a box of a raster input, cut at its border."""
        self._reader.ensure((ref := self._step.wires[port]).name)
        return list(
            self._reader.evaluation.map(None, functools.partial(_on_raster, ref, function), jobs, Runner())
        )

    def _value(self, ref: Ref) -> Any:
        self._reader.ensure(ref.name)
        if is_table(self._reader.workspace.blueprint.kind(ref)):
            if not self.is_whole:
                return self._reader.part(ref)
            if (table := self._reader.whole(ref)) is not None:
                return table
        return self._reader.evaluation.value(ref)
