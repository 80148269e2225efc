"""What is taken from each image, and how it becomes the rows that users see."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowvision.delivery.world import World
from flowvision.engine.blueprint import Ref
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.patterns.base import is_spatial
from flowvision.engine.run import Run
from flowvision.engine.sweep import Variant
from flowvision.engine.tables import Table
from flowvision.engine.values import Value, as_columns
from flowvision.io.tables import Columns, row_count

MEASURES = ("computed", "cached", "seconds", "size", "tiles")


@dataclass(frozen=True)
class NodeRecord:
    """`computed` and `cached` count pieces (images, tiles or shards); `seconds` adds up all workers.

    `size` is the bytes of the results that were computed. The node spreads over `items` (images or models)
    with `tiles` in all, and over `shards`.
    """

    name: str
    op: str
    computed: int
    cached: int
    seconds: float
    size: int
    tiles: int
    items: int
    shards: int


def node_records(run: Run) -> list[NodeRecord]:
    records = []
    for step in run.steps:
        axis = run.blueprint.axes[step.name]
        counts = [run.tally.get((step.name, each), 0) for each in MEASURES]
        counts += len(run.items[axis]) if axis else 1, run.shard_count(step)
        records.append(NodeRecord(step.name, step.node.op, *counts))
    return records


@dataclass(frozen=True)
class Blocks:
    """The parts of one image's value, and where that image lies."""

    parts: Iterable[Any]
    world: World

    def __iter__(self) -> Iterator[Any]:
        return iter(self.parts)


def world_of(evaluation: Evaluation, ref: Ref) -> World:
    is_per_image = evaluation.context.blueprint.axes[ref.name] is not None
    return World(evaluation.placement(ref), evaluation.context.placed if is_per_image else ())


def blocks_of(evaluation: Evaluation, ref: Ref) -> Blocks:
    """A table's blocks, or a small value as one block. They stream if they need not leave the process."""
    evaluation.ensure(ref.name)
    parts: Iterable[Any]
    if is_spatial(evaluation.context.blueprint.kind(ref)):
        parts = evaluation.blocks(ref) if evaluation.is_driven else list(evaluation.blocks(ref))
    else:
        parts = [evaluation.value(ref)]
    return Blocks(parts, world_of(evaluation, ref))


def swept_name(setting: str, columns: Iterable[str]) -> str:
    return f"swept_{setting}" if setting in columns else setting


def labelled_columns(
    blocks: Iterable[Any], image: str | None, variant: Variant
) -> Iterator[tuple[Any, Columns]]:
    """Each block with its columns: the image, the value's own, those in world units, the swept parameters."""
    rows_before, world = 0, blocks.world if isinstance(blocks, Blocks) else World()
    for block in blocks:
        if isinstance(block, Table):
            columns, rows_before = block.columns(rows_before), rows_before + len(block)
        elif isinstance(block, Value):
            columns = block.columns()
        else:
            columns = as_columns(block if isinstance(block, dict) else {"value": block})
        rows, columns = row_count(columns), columns | world.columns(columns)
        leading = {} if image is None else {"image": np.broadcast_to(np.array(image, object), rows)}
        swept = {
            swept_name(key, columns): np.broadcast_to(cell, rows) for key, cell in variant.choice.items()
        }
        yield block, leading | columns | swept
