"""Bringing about the values of one image, a phase at a time."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from flowvision.engine.blueprint import Ref, Step
from flowvision.engine.boxes import Box, Grid
from flowvision.engine.codec import size_of
from flowvision.engine.context import Context, step_key
from flowvision.engine.documents import DocumentSource, document_digest
from flowvision.engine.errors import GraphError, InputError, StorageError
from flowvision.engine.node import node
from flowvision.engine.options import Progress
from flowvision.engine.outcome import Begun, Missing, Outcome, Summary, TiledOutcome
from flowvision.engine.parts import Restricted
from flowvision.engine.patterns import Reduce
from flowvision.engine.placement import Placement
from flowvision.engine.preconditions import check_image_size
from flowvision.engine.rasters import Patch, Raster
from flowvision.engine.runners import Runner
from flowvision.engine.shelf import MEMORY_BUDGET, Shelf
from flowvision.engine.sources import Source
from flowvision.engine.store import RECORD, Address
from flowvision.engine.survey import Survey
from flowvision.engine.tables import Table
from flowvision.engine.task import Tally, Task, Workspace, extremes_name, run_task

MOST_REPAIRS = 3


@node(split=Reduce(Survey.merge, halo=1))
def extremes(raster: Raster) -> Survey:
    return Survey.of(raster.pixels, raster.valid)


class Evaluation:
    """One image, one model, or (with no sources) the steps that run once.

    An image of one tile takes the same path as a large one; its pieces just never leave memory.
    """

    def __init__(
        self, context: Context, sources: dict[str, Source], runner: Runner, progress: Progress | None = None
    ) -> None:
        self.context, self.runner, self.progress = context, runner, progress
        self.tally = Tally()
        self.is_driven = False  # By the process that started the run, which can then stream the results.
        self.keys = dict(context.keys)
        self.steps = dict(context.blueprint.steps)
        self.label = next((source.name for source in sources.values()), "")
        self._documents = _documents_among(sources)
        sources = {name: source.fresh() for name, source in sources.items() if name not in self._documents}
        frames = {name: source.frame() for name, source in sources.items()}
        check_image_size(context.blueprint, sources)
        self.frame = next(iter(frames.values()), Box(0, 0, 1, 1))
        frames |= {name: outcome.frame for name, outcome in context.known.items() if outcome.frame}
        in_hand = runner.client is None and len(Grid(self.frame, context.tile)) == 1
        budget = math.inf if in_hand else 0 if runner.client else MEMORY_BUDGET
        shelf = Shelf(None if in_hand else context.cache, context.scratch, self.keys, budget)
        self.workspace = Workspace(
            context.blueprint, sources, shelf, dict(context.known), frames, context.forced, in_hand
        )
        self.entire: Evaluation | None = None
        if context.keep_statistics and any(isinstance(source, Restricted) for source in sources.values()):
            unrestricted = {name: getattr(source, "source", source) for name, source in sources.items()}
            self.entire = Evaluation(context, unrestricted | self._documents, runner, progress)
            self.entire.tally = self.tally
            self.workspace.is_part = True
        self._ready = {*sources, *context.known}
        self._resumed_tiles: dict[str, int] = {}
        self._repairs: Counter[str] = Counter()

    @property
    def widest_area(self) -> int:
        """The pixels that may have to be read."""
        return (self.entire or self).frame.area

    def placement(self, ref: Ref) -> Placement | None:
        """Where a finished value lies in the world. One that a node has resized has lost its place."""
        source = next(iter(self.workspace.sources.values()), None)
        if source is None or self.workspace.frames.get(ref.name, self.frame) != self.frame:
            return None
        # A window of a file learns of the file's placement only when that is opened.
        return (source.source if isinstance(source, Restricted) else source).placement

    def key(self, name: str) -> str:
        if name not in self.keys:
            if name in self._documents:
                self.keys[name] = document_digest(self.value(Ref(name)))
            elif name in self.workspace.sources:
                digesting = functools.partial(_digest, self.workspace.sources[name])
                (content,) = self.runner.map(digesting, [self.context.cache])
                self.keys[name] = content + " in its entire image" * bool(self.entire)
            elif self.entire and self.steps[name].node.split.is_statistic:
                self.entire.steps[name] = self.steps[name]
                self.keys[name] = self.entire.key(name)
            else:
                step = self.steps[name]
                inputs = {port: self.key(ref.name) for port, ref in step.wires.items()}
                self.keys[name] = step_key(self.context.recipe(step), step, inputs)
        return self.keys[name]

    def look_up(self, step: Step) -> Outcome | TiledOutcome | Begun | None:
        """What the cache says of a step."""
        cache = self.context.cache
        if cache is None or not self.context.is_cached(step) or step.name in self.context.forced:
            return None
        return cache.recall(self.key(step.name))  # type: ignore[no-any-return]

    def ensure(self, name: str) -> None:
        """Make a value available to tasks, running as little as possible."""
        if name in self._ready:
            return
        if name in self._documents:
            self._adopt(name, Outcome([self._documents[name].load()]))
            self._ready.add(name)
            return
        step = self.steps[name]
        if self.entire and step.node.split.is_statistic:
            self.entire.steps[name] = step
            self.entire.ensure(name)
            self._adopt(name, self.entire.workspace.outcomes[name])
        elif isinstance(found := self.look_up(step), Outcome | TiledOutcome):
            assert self.context.cache
            self.context.cache.touch(self.keys[name])
            self._adopt(name, found)
            if isinstance(found, TiledOutcome) and self.workspace.in_hand:
                self._take_in_hand(step)
        else:
            if found:
                self._resumed_tiles[name] = found.tile_size
            self._run(step)
        self._ready.add(name)

    def _adopt(self, name: str, outcome: Outcome | TiledOutcome) -> None:
        self.workspace.outcomes[name] = outcome
        if outcome.frame:
            self.workspace.frames[name] = outcome.frame

    def _take_in_hand(self, step: Step) -> None:
        """Read a value that a run with smaller tiles left in pieces."""
        shelf = self.workspace.shelf
        try:
            shelf.cache = self.context.cache
            values = [
                Task(self.workspace).whole(Ref(step.name, index)) for index in range(len(step.node.outputs))
            ]
        except Missing:
            values = None
        finally:
            shelf.cache = None
        if values is None:
            self._run(step)
        else:
            self._adopt(step.name, Outcome(values, self.workspace.frames[step.name]))

    def _run(self, step: Step) -> None:
        for port, ref in step.wires.items():
            if ref.name not in self._ready and port not in step.pooled_wires:
                self.ensure(ref.name)
        if step.node.split.is_tiled:
            self.workspace.frames[step.name] = self._common_frame(step)
        in_hand = self.workspace.in_hand
        if not in_hand and self.context.is_fused(step):
            return
        if self.context.cache and not in_hand:
            self._record(step, Begun(self._resumed_tiles.get(step.name, self.context.tile)))
        outcome = step.node.split.run(self, step)
        if isinstance(outcome, Outcome):
            self.tally[step.name, "size"] = size_of(outcome.values)
        self._adopt(step.name, outcome)
        if self.context.is_cached(step) or (self.context.cache and not in_hand):
            self._record(step, outcome)

    def _common_frame(self, step: Step) -> Box:
        frames = [self.workspace.frames[ref.name] for ref, _ in step.spatial_wires.values()]
        if len(set(frames)) != 1:
            sizes = ", ".join(
                f"'{port}' is {frame.shape[1]} x {frame.shape[0]}"
                for port, frame in zip(step.spatial_wires, frames, strict=True)
            )
            raise InputError(f"node '{step.name}' needs inputs of one size, but {sizes or 'it has none'}")
        return frames[0]

    def _record(self, step: Step, outcome: Outcome | TiledOutcome | Begun) -> None:
        assert self.context.cache
        # The label lets the cache be listed and verified without the types of users' values.
        label: list[Any] = [step.node.op, self.label, not isinstance(outcome, Begun), 0, 0, 0]
        if isinstance(outcome, TiledOutcome):
            label[3:] = outcome.tile_size, len(outcome.extents), outcome.pieces
        label += [self.tally[step.name, "seconds"], self.tally[step.name, "size"]]
        self.tally[step.name, "bytes"] += self.context.cache.put(
            self.key(step.name), RECORD, [label, outcome]
        )

    def grid(self, step: Step) -> Grid:
        tile = (
            self.context.tile
            if self.workspace.in_hand
            else self._resumed_tiles.get(step.name, self.context.tile)
        )
        return Grid(self.workspace.frames[step.name], tile)

    def shard_count(self, step: Step) -> int:
        return self.context.shard_count(step, self.workspace.outcomes)

    def map(
        self,
        step: Step | None,
        function: Callable[[Task, Any], Any],
        jobs: Sequence[Any],
        runner: Runner | None = None,
    ) -> Iterator[Any]:
        """One phase: `function(task, job)` for each job, with the results in order."""
        done = 0
        while done < len(jobs):
            missing = None
            task, runner = functools.partial(run_task, function, self.workspace), runner or self.runner
            # A step's jobs leave their pieces on the shelf, so their results are small.
            results = runner.map_in_groups(task, jobs[done:]) if step else runner.map(task, jobs[done:])
            for result, tally in results:
                if isinstance(result, Missing):
                    missing = result
                    break
                done += 1
                self.tally.add(tally)
                if self.progress and len(jobs) > 1:
                    self.progress(step.name if step else "output", done, len(jobs))
                yield result
            del results  # Ends the jobs still under way before the workspace changes.
            if missing:
                self._supply(missing)

    def _supply(self, missing: Missing) -> None:
        if missing.output is not None:
            ref = Ref(missing.step, missing.output)
            survey = Step(extremes_name(ref), extremes, {"raster": ref}, {})
            self.steps[survey.name] = survey
            self.ensure(survey.name)
            return
        self._repairs[missing.step] += 1
        if self._repairs[missing.step] > MOST_REPAIRS:
            raise StorageError(
                f"pieces of node '{missing.step}' keep vanishing from the cache or the scratch folder"
            )
        if isinstance(outcome := self.workspace.outcomes.get(missing.step), TiledOutcome):
            self._resumed_tiles[missing.step] = outcome.tile_size
        self._run(self.steps[missing.step])

    def tiled(
        self, step: Step, grid: Grid, layers: int, pieces: Iterable[tuple[Address, Summary | None]]
    ) -> Outcome | TiledOutcome:
        """The outcome of a step whose pieces are on the shelf."""
        if self.workspace.in_hand:
            memory = self.workspace.shelf.memory
            made = [memory.pop((step.name, address)) for address, _ in pieces]
            joined = [
                Patch.assemble(list(parts), grid.frame) if isinstance(parts[0], Patch) else Table.merge(parts)
                for parts in zip(*made, strict=True)
            ]
            return Outcome(joined, grid.frame)
        extents, count = np.zeros((layers, len(grid), len(step.node.outputs), 4), np.int32), 0
        for address, summary in pieces:
            assert summary is not None
            extents[address.layer, address.piece] = summary.extents
            # A tile with no rows may not know all the columns.
            if not count or extents[address.layer, address.piece].any():
                samples = summary.samples
            count += 1
        return TiledOutcome(grid.frame, grid.size, extents, samples, count)

    def value(self, ref: Ref) -> Any:
        """An entire value, as a node would get it."""
        self.ensure(ref.name)
        if self.context.blueprint.is_raster(ref):
            grid = self._stored_grid(ref)
            patches = list(self.map(None, functools.partial(_read_patch, ref, grid), range(len(grid))))
            return Task(self.workspace).as_raster(ref, Patch.assemble(patches, grid.frame))
        if isinstance(outcome := self.workspace.outcomes.get(ref.name), Outcome):
            return outcome.values[ref.output]
        grid, read = self._stored_grid(ref), functools.partial(_read_band, ref)
        if outcome is None:  # A fused step is computed as it is read.
            return Table.concatenate(list(self.map(None, read, grid.bands())))
        (table,) = self.map(None, read, [grid.frame], Runner())
        return table

    def blocks(self, ref: Ref) -> Iterator[Table]:
        """A table's rows in their final order, one band of tiles at a time."""
        self.ensure(ref.name)
        if isinstance(self.workspace.outcomes.get(ref.name), Outcome):
            yield self.value(ref)
        else:
            bands = self._stored_grid(ref).bands()
            yield from self.map(None, functools.partial(_read_band, ref), bands, Runner())

    def _stored_grid(self, ref: Ref) -> Grid:
        outcome = self.workspace.outcomes.get(ref.name)
        size = outcome.tile_size if isinstance(outcome, TiledOutcome) else self.context.tile
        return Grid(self.workspace.frames[ref.name], size)

    def close(self, needed: Iterable[str] = ()) -> None:
        """Count as cached what was `needed` but never had to run, and let go of all data."""
        tiles = len(Grid(self.frame, self.context.tile))
        for name in needed:
            self.tally[name, "tiles"] = tiles
            if name in self.steps and not self.tally[name, "computed"] and not self.tally[name, "cached"]:
                step = self.steps[name]
                self.tally[name, "cached"] += (tiles if step.node.split.is_tiled else 1) * self.shard_count(
                    step
                )
        self.workspace.shelf.clear(list(self.steps))
        if self.entire:
            self.entire.close()


def _documents_among(sources: dict[str, Source]) -> dict[str, DocumentSource]:
    """The inputs that are read whole. A window or a mask is for the images that go with them."""
    plain = {name: getattr(each, "source", each) for name, each in sources.items()}
    documents = {name: source for name, source in plain.items() if isinstance(source, DocumentSource)}
    if len(documents) == len(sources) and any(
        isinstance(source, Restricted) and (source.window or source.mask) for source in sources.values()
    ):
        raise GraphError("a window or a mask needs images, and this graph reads none")
    return documents


def _digest(source: Source, memory: Any) -> str:
    return source.content_digest(memory)


def _read_patch(ref: Ref, grid: Grid, task: Task, index: int) -> Patch:
    return task.patch(ref, grid[index])


def _read_band(ref: Ref, task: Task, band: Box) -> Table:
    return task.table(ref, band, owned=True)
