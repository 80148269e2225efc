"""Running a graph over its collections: the images, and any model sets."""

from __future__ import annotations

import functools
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any, Self

from flowvision.engine.blueprint import IMAGES, Blueprint, Ref, Step, worked_out_once
from flowvision.engine.cache import Cache, size_limit
from flowvision.engine.context import Context, key_for_users, step_key
from flowvision.engine.errors import GraphError, InputError, StorageError, describe
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.fingerprint import digest, package_digest
from flowvision.engine.history import write_history
from flowvision.engine.items import (
    Attempt,
    Extract,
    Item,
    ItemResult,
    UnusableModelsError,
    pair_inputs,
    run_batch,
)
from flowvision.engine.memo import Kept, Memo, lasting_steps, made_from
from flowvision.engine.node import DEFAULT_TILE
from flowvision.engine.options import Options
from flowvision.engine.outcome import Outcome
from flowvision.engine.parts import part_of
from flowvision.engine.places import absolute, own_name, remove_abandoned
from flowvision.engine.preconditions import check_needed
from flowvision.engine.runners import Runner, open_runner
from flowvision.engine.sources import Source, Unopened
from flowvision.engine.store import RECORD, Store
from flowvision.engine.task import Tally, extremes_name

SCRATCH_PREFIX = "flowvision-scratch-"
LONGEST_CHAIN = 300  # Values are pulled through a graph by recursion.
LARGEST_BATCH = 8
LARGEST_MODEL_BATCH = 64
LARGEST_BATCHED_PIXELS = 2**24


@worked_out_once
def _check_runnable(blueprint: Blueprint) -> None:
    check_needed(blueprint)
    for step in blueprint.needed_steps:
        if blueprint.depths[step.name] > LONGEST_CHAIN:
            raise GraphError(
                f"node '{step.name}' ends a chain of over {LONGEST_CHAIN} nodes; repeat steps inside one node"
            )


@worked_out_once
def _suitable_tile(blueprint: Blueprint) -> int:
    tiles = [step.node.tile for step in blueprint.needed_steps if step.node.split.is_tiled]
    return min(tiles, default=DEFAULT_TILE)


class Run:
    """A context manager that holds the workers, the cache's lease and the scratch folder."""

    def __init__(
        self, blueprint: Blueprint, sources: Mapping[str, Sequence[Source]], options: Options, memo: Memo
    ) -> None:
        self.blueprint, self.sources, self.options, self.memo = blueprint, sources, options, memo
        self.needed, self.steps = blueprint.needed(blueprint.outputs.values()), blueprint.needed_steps
        _check_runnable(blueprint)
        self.tally = Tally()
        self.items = pair_inputs(
            blueprint, {name: sources.get(name) for name in blueprint.inputs if name in self.needed}
        )
        if IMAGES in self.items:
            run = uuid.uuid4().hex
            images = [{name: each.for_run(run) for name, each in item.items()} for item in self.items[IMAGES]]
            self.items[IMAGES] = part_of(images, options)
        cache = None if options.cache is None else Store(absolute(os.fspath(options.cache)))
        # Workers share the cache, so it is the best place for their scratch data too.
        parent = cache.url if cache and options.scheduler is not None else tempfile.gettempdir()
        scratch = Store(f"{parent}/{SCRATCH_PREFIX}{own_name()}")
        forced = blueprint.downstream(step for name in options.force for step in blueprint.steps_called(name))
        forced |= {
            extremes_name(Ref(n, i)) for n in forced for i in range(len(blueprint.steps[n].node.outputs))
        }
        tile = options.tile or _suitable_tile(blueprint)
        self.context = Context(
            blueprint, tile, options.shards, cache, scratch, forced, options.keep_statistics
        )
        placements = [next(iter(item.values())).placement for item in self.items.get(IMAGES, ())]
        if any(placements):
            self.context.placed = ("unit", "crs") if any(p and p.crs for p in placements) else ("unit",)
        self.runner = Runner()
        self._unusable: dict[int, Exception] = {}
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            resources.callback(self._remove_scratch)
            if self.context.cache:
                cache, limit = Cache(self.context.cache.url), size_limit()
                resources.enter_context(cache.lease())
                resources.callback(lambda: cache.account(self._bytes_written(), limit))
                # Code is hashed once, here: on a worker, a user's function is only a copy.
                for step in self.steps:
                    self.context.recipe(step)
                write_history(self.context.cache, self.blueprint)
            self.runner = open_runner(self.options.workers, self.options.scheduler)
            resources.callback(self.runner.close)
            if self.runner.client:
                self._check_cluster()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _bytes_written(self) -> int:
        return sum(count for (_, measure), count in self.tally.items() if measure == "bytes")

    def _remove_scratch(self) -> None:
        # A cluster's workers write there only after this process has.
        if (scratch := self.context.scratch).is_written:
            folder = scratch.root.rpartition("/")[0]
            with suppress(OSError):
                scratch.filesystem.rm(folder, recursive=True)
            remove_abandoned(scratch.filesystem, f"{folder.rpartition('/')[0]}/{SCRATCH_PREFIX}")

    def _check_cluster(self) -> None:
        """Before any work: the workers run this code, and see the files that this process writes."""
        client, scratch, key = self.runner.client, self.context.scratch, digest("probe")
        scratch.put(key, RECORD, [True])
        probe = functools.partial(_probe, scratch, key)
        try:
            answers = {"a worker": next(self.runner.map(probe, [None])), **client.run(probe, None)}
        except ImportError as error:
            raise GraphError(f"the workers cannot import flowvision: {error}") from None
        for worker, (code, sees_store) in answers.items():
            if code != package_digest():
                raise GraphError(
                    f"{worker} has other versions of flowvision or its libraries; install the same"
                )
            if not sees_store:
                place = (
                    f"the cache {self.context.cache.url}"
                    if self.context.cache
                    else "this machine's temporary folder"
                )
                raise StorageError(
                    f"{worker} cannot see {place}; give --cache a folder or URL that all workers share"
                )

    def finish_shared_steps(self) -> None:
        """Compute the steps that run once, such as a model index."""
        self.finish_lasting_steps()
        for step in self.steps:
            if self.blueprint.axes[step.name] is None and step.name not in self.context.known:
                self.context.known[step.name], self.context.keys[step.name] = self._run_once(step)

    def finish_lasting_steps(self) -> dict[str, Kept]:
        """Compute or recall the steps that depend on no image. Of concurrent runs, one does the work."""
        finished = {}
        for name in lasting_steps(self.blueprint):
            step, origins = self.blueprint.steps[name], made_from(name, self.blueprint, self.sources)
            with self.memo.lock:
                if name not in self.context.forced and (kept := self.memo.recall(name, origins)):
                    self.tally[name, "cached"] += 1
                    self._count_as_cached(step)
                else:
                    kept = self.memo.kept[name] = Kept(origins, *self._run_once(step))
            finished[name] = kept
            self.context.known[name], self.context.keys[name] = kept.outcome, kept.key
        return finished

    def _run_once(self, step: Step) -> tuple[Outcome, str]:
        evaluation = self.shared_evaluation()
        pooled = step.pooled_wires
        if self.context.cache:
            self.shared_key(step, evaluation)
        if pooled and isinstance(evaluation.look_up(step), Outcome):
            self._count_as_cached(step)
        elif pooled:
            found = self._pool(pooled, _key_and_value_of, count=True)
            keys = {port: [(name, key) for name, (key, _) in pairs] for port, pairs in found.items()}
            evaluation.keys[step.name] = self._pooled_key(step, keys)
            for port, pairs in found.items():
                named = [(name, value) for name, (_, value) in pairs]
                is_named = step.node.arguments[port].pool is dict
                evaluation.workspace.pooled[port] = dict(named) if is_named else [value for _, value in named]
        evaluation.ensure(step.name)
        outcome, key = evaluation.workspace.outcomes[step.name], evaluation.key(step.name)
        assert isinstance(outcome, Outcome)
        key = key_for_users(outcome, key)
        evaluation.close([step.name])
        self.tally.add(evaluation.tally)
        return outcome, key

    def _count_as_cached(self, step: Step) -> None:
        """What a step pools need not be looked at if the step's own result is known."""
        for ref in step.pooled_wires.values():
            items = len(self.items[self.blueprint.axes[ref.name] or ""])
            self.tally.add({(name, "cached"): items for name in self.blueprint.steps_of_collection(ref)})

    def shared_evaluation(self) -> Evaluation:
        return Evaluation(self.context, {}, Runner())

    def shared_key(self, step: Step, evaluation: Evaluation) -> str:
        """The key of a step that runs once, from the content of the collections that it pools."""
        evaluation.keys[step.name] = self._pooled_key(step, self._pool(step.pooled_wires, _key_of))
        return evaluation.keys[step.name]

    def _pool(
        self, ports: dict[str, Ref], take: Callable[[Ref, Evaluation, int], Any], count: bool = False
    ) -> dict[str, list[tuple[str, Any]]]:
        """Something from each item of a collection, with its name. An unusable image is left out, and
        is reported when the images' own outputs are made."""
        pools = {}
        for port, ref in ports.items():
            axis = self.blueprint.axes[ref.name] or ""
            results = list(
                self.each(axis, functools.partial(take, ref), [ref] if count else [], keys_only=not count)
            )
            for result in results:
                if result.error:
                    self._unusable[result.number] = result.error
            if all(result.error for result in results):
                raise InputError(
                    f"no image can be used; {results[0].source.location}: {describe(self._unusable[0])}"
                )
            pools[port] = [(result.source.name, result.value) for result in results if not result.error]
        return pools

    def _pooled_key(self, step: Step, members: dict[str, list[tuple[str, str]]]) -> str:
        keys = {port: self.context.keys.get(ref.name, "") for port, ref in step.wires.items()}
        for port, pairs in members.items():
            keys[port] = digest(
                pairs if step.node.arguments[port].pool is dict else [key for _, key in pairs]
            )
        return step_key(self.context.recipe(step), step, keys)

    def each(
        self, axis: str, extract: Extract, refs: Sequence[Ref], keys_only: bool = False
    ) -> Iterator[ItemResult]:
        """Apply `extract` to every item of a collection, in order. `refs` are what it will ask for.

        Unusable models end the run, once all have been tried.
        """
        unusable = []
        for result in self.attempts(axis, extract, refs, keys_only):
            if result.error and axis != IMAGES:
                unusable.append((result.source.location, result.error))
            else:
                yield result
        if unusable:
            raise UnusableModelsError({place: describe(error) for place, error in unusable}) from unusable[0][
                1
            ]

    def attempts(
        self, axis: str, extract: Extract, refs: Sequence[Ref], keys_only: bool = False
    ) -> Iterator[ItemResult]:
        """Like `each`, but an unusable model too is only a result with an error.

        Small images go to the workers in batches. A large one, or one of too few to keep the workers
        busy, is driven from here and has its tiles and shards spread over them.
        """
        items, workers = self.items.get(axis, []), self.runner.workers
        needed = self.blueprint.steps_of_collection(*refs)
        if keys_only and axis != IMAGES:
            items = [{name: Unopened(source) for name, source in item.items()} for item in items]
        is_few = len(items) < 2 * workers
        largest = (
            0
            if is_few and self._has_shards(needed)
            else self.context.tile**2
            if is_few
            else LARGEST_BATCHED_PIXELS
        )
        size = max(
            min(len(items) // (4 * workers), LARGEST_BATCH if axis == IMAGES else LARGEST_MODEL_BATCH), 1
        )
        # A large array is not sent to a worker only to learn that it is large.
        numbered = [
            (n, None if any(each.held_pixels > largest for each in item.values()) else item)
            for n, item in enumerate(items)
        ]
        batches = [numbered[first : first + size] for first in range(0, len(items), size)]
        work = functools.partial(run_batch, self.context, extract, needed, largest)
        for batch, attempts in zip(batches, self.runner.map(work, batches), strict=True):
            for (number, _), batched in zip(batch, attempts, strict=True):
                item = items[number]
                with (
                    nullcontext(batched)
                    if batched
                    else self._driven(number, item, extract, needed) as attempt
                ):
                    error = attempt.error or (self._unusable.get(number) if axis == IMAGES else None)
                    yield ItemResult(number, next(iter(item.values())), attempt.value, error)
                self.tally.add(attempt.tally)
                if self.options.progress:
                    self.options.progress(axis, number + 1, len(items))

    def shard_count(self, step: Step) -> int:
        return self.context.shard_count(step, self.context.known)

    def _has_shards(self, names: Sequence[str]) -> bool:
        return self.runner.workers > 1 and any(
            self.shard_count(self.blueprint.steps[each]) > 1 for each in names
        )

    @contextmanager
    def _driven(self, number: int, item: Item, extract: Extract, needed: Sequence[str]) -> Iterator[Attempt]:
        if client := self.runner.client:
            folder = f"{self.context.scratch.url}/{uuid.uuid4().hex}"
            item = {
                name: source.shared(f"{folder}-{i}", client) for i, (name, source) in enumerate(item.items())
            }
        evaluation = Evaluation(self.context, item, self.runner, self.options.progress)
        evaluation.is_driven = True
        with Attempt(evaluation.tally) as attempt:
            attempt.value = extract(evaluation, number)
        try:
            yield attempt
        finally:
            evaluation.close([] if attempt.error else needed)


def _key_of(ref: Ref, evaluation: Evaluation, number: int) -> str:
    return evaluation.key(ref.name)


def _key_and_value_of(ref: Ref, evaluation: Evaluation, number: int) -> tuple[str, Any]:
    return evaluation.key(ref.name), evaluation.value(ref)


def _probe(store: Store, key: str, _: None) -> tuple[str, bool]:
    return package_digest(), store.get(key, RECORD) is not None
