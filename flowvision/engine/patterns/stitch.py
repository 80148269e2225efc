"""Objects that may cross any number of seams.

Each tile finishes the objects that lie inside it, and leaves fragments of the others. A tree of
merges sees only where fragments meet the seams. As soon as a merge holds all of an object, it
retires it: it notes the fragments for the tile that owns the object's anchor, which joins them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args, get_origin

import numpy as np

from flowvision.engine.boxes import Box, Grid, Tile
from flowvision.engine.errors import GraphError
from flowvision.engine.outcome import Outcome, Summary, TiledOutcome
from flowvision.engine.patterns.base import Pattern, Reach, pick, pixels_of
from flowvision.engine.runners import Runner
from flowvision.engine.store import Address
from flowvision.engine.tables import Table, join_records, pixel_keys, records
from flowvision.engine.values import Array, Value

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.evaluation import Evaluation
    from flowvision.engine.node import Node
    from flowvision.engine.task import Task

CONTACT = np.dtype([("row", "i8"), ("x", "i4"), ("y", "i4")])
BLOCK = 4  # A merge joins up to BLOCK x BLOCK of the level below.
INSIDE, JOINED = 0, 1  # The layers of the result.
OPEN = 0  # Layers of working data: this, then a seam and the retired objects for each level.

Result = TypeVar("Result", bound=Table)


@dataclass(frozen=True)
class Fragments(Generic[Result]):
    """What a stitching node finds in one tile.

    `finished` holds the objects that meet no seam, and `open` a row for each fragment of the others,
    anchored at its first pixel. `contacts` has the fields `row`, `x`, `y`: fragments that name the same
    point belong together. A point must lie within the halo, plus one, of each tile that names it.
    """

    finished: Result
    open: Table
    contacts: Array


@dataclass(frozen=True, eq=False)
class Seam(Value):
    """The unfinished objects of a block of tiles, numbered from 0."""

    members: Array  # object, tile, row, anchor
    contacts: Array  # object, x, y
    objects: int


@dataclass(frozen=True)
class Stitch(Pattern):
    """The node returns `Fragments`. `join(fragments, starts, ...)` makes whole objects of them.

    It is given the fragments of several objects, each object's from one of `starts` on but in any order,
    and any of the node's parameters that it names. An object's anchor is the first of its fragments'.
    """

    join: Callable[..., Table]
    halo: Reach = 0

    def output_type(self, returned: Any) -> Any:
        return get_args(returned)[0] if get_origin(returned) is Fragments else None

    def check(self, node: Node) -> None:
        if node.outputs[""] is None:
            raise GraphError("a stitching node returns Fragments of a table, such as Fragments[Table]")
        super().check(node)
        self.check_reach(self.halo, node)

    def run(self, evaluation: Evaluation, step: Step) -> Outcome | TiledOutcome:
        grid = evaluation.grid(step)
        cut = list(evaluation.map(step, functools.partial(self._cut, step, grid), range(len(grid))))
        pieces = [(Address(grid.size, 2, INSIDE, tile), summary) for tile, (summary, _) in enumerate(cut)]
        if jobs := [Address(grid.size, 2, JOINED, tile) for tile, (_, is_open) in enumerate(cut) if is_open]:
            # Seams are many small steps of Python, over which threads would only fight for the GIL.
            runner = evaluation.runner if evaluation.runner.client else Runner()
            for level in range(1, _depth(grid) + 1):
                merge = functools.partial(self._merge, step, grid, level)
                list(evaluation.map(step, merge, range(len(_blocks(grid, level))), runner))
            join = functools.partial(self._join, step, grid)
            pieces += zip(jobs, evaluation.map(step, join, jobs, runner), strict=True)
        return evaluation.tiled(step, grid, 2, pieces)

    def _cut(self, step: Step, grid: Grid, task: Task, index: int) -> tuple[Summary | None, bool]:
        addresses = (
            Address(grid.size, 2, INSIDE, index),
            Address(grid.size, 0, OPEN, index),
            _seam(grid, 0, index),
        )
        parts = [task.find(step, address) for address in addresses]
        is_cached = all(part is not None for part in parts)
        task.tally[step.name, "cached" if is_cached else "computed"] += 1
        if not is_cached:
            arguments, core = task.small_arguments(step), grid[index]
            tile = Tile(core, core.grow(pixels_of(self.halo, arguments)).clip(grid.frame), grid.frame)
            found = task.call(step, arguments | task.spatial_arguments(step, tile.window, owned=False), tile)
            finished = task.outputs(step, found.finished, None)
            if len(grid) == 1 and not len(found.open):
                task.keep(step, addresses[0], finished)
                return task.summary(finished), False
            parts = [finished, found.open.compact(), _seam_of(found, index)]
            for address, part in zip(addresses, parts, strict=True):
                task.keep(step, address, part)
        return task.summary(parts[0]), parts[2].objects > 0

    def _merge(self, step: Step, grid: Grid, level: int, task: Task, index: int) -> None:
        block = _blocks(grid, level)[index]
        seams = [
            task.fetch(step.name, _seam(grid, level - 1, i)) for i in _blocks(grid, level - 1).touching(block)
        ]
        margin = pixels_of(self.halo, task.small_arguments(step)) + 1
        seam, retired = _connect(seams, block.opened(grid.frame).grow(-margin))
        x, y = retired["anchor"] & 0xFFFFFFFF, retired["anchor"] >> 32
        owner = (y - grid.frame.top) // grid.size * grid.columns + (x - grid.frame.left) // grid.size
        task.keep(step, _retired(grid, level, index), (retired, owner))
        task.keep(step, _seam(grid, level, index), seam)

    def _join(self, step: Step, grid: Grid, task: Task, address: Address) -> Summary | None:
        owned = []
        for level in range(1, _depth(grid) + 1):
            (block,) = _blocks(grid, level).touching(grid[address.piece])
            retired, owner = task.fetch(step.name, _retired(grid, level, block))
            owned.append(retired[owner == address.piece])
        members = join_records(owned)
        members = members[np.argsort(members["tile"], kind="stable")]
        fragments = Table.concatenate(
            [
                task.fetch(step.name, Address(grid.size, 0, OPEN, tile))
                .take(members["row"][members["tile"] == tile])
                .compact()
                for tile in np.union1d(members["tile"], [address.piece]).tolist()
            ]
        )
        order = np.argsort(members["anchor"], kind="stable")
        starts = np.unique(members["anchor"][order], return_index=True)[1]
        named = pick(self.join, task.small_arguments(step), skip=2)
        piece = task.outputs(step, task.timed(step, self.join, fragments.take(order), starts, **named), None)
        task.keep(step, address, piece)
        return task.summary(piece)


def _blocks(grid: Grid, level: int) -> Grid:
    return Grid(grid.frame, grid.size * BLOCK**level)


def _depth(grid: Grid) -> int:
    return next(level for level in range(1, 64) if len(_blocks(grid, level)) == 1)


def _seam(grid: Grid, level: int, index: int) -> Address:
    return Address(grid.size, 0, 2 * level + 1, index)


def _retired(grid: Grid, level: int, index: int) -> Address:
    return Address(grid.size, 0, 2 * level, index)


def _seam_of(found: Fragments[Any], tile: int) -> Seam:
    rows = np.arange(len(found.open))
    members = records(object=rows, tile=np.full_like(rows, tile), row=rows, anchor=found.open.keys())
    contacts = records(
        object=found.contacts["row"].astype(np.int64), x=found.contacts["x"], y=found.contacts["y"]
    )
    return Seam(members, contacts, len(rows))


def _connect(seams: list[Seam], interior: Box) -> tuple[Seam, Array]:
    """Join seams. Returns the objects with a contact outside `interior`, and the members of the others,
    each with its object's anchor."""
    from scipy.sparse import coo_array, csgraph

    offsets = np.cumsum([0, *(seam.objects for seam in seams)])
    members, contacts = (
        np.concatenate([getattr(seam, part) for seam in seams]) for part in ("members", "contacts")
    )
    members["object"] += np.repeat(offsets[:-1], [len(seam.members) for seam in seams])
    contacts["object"] += np.repeat(offsets[:-1], [len(seam.contacts) for seam in seams])

    x, y = contacts["x"], contacts["y"]
    keys = pixel_keys(x, y)
    order = np.argsort(keys, kind="stable")
    meets = keys[order[1:]] == keys[order[:-1]]
    pairs = contacts["object"][order[1:][meets]], contacts["object"][order[:-1][meets]]
    links = coo_array((np.ones(len(pairs[0]), bool), pairs), shape=(offsets[-1], offsets[-1]))
    count, joined = csgraph.connected_components(links, directed=False)
    members["object"], contacts["object"] = joined[members["object"]], joined[contacts["object"]]

    anchors = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(anchors, members["object"], members["anchor"])
    members["anchor"] = anchors[members["object"]]

    contacts = contacts[
        (x < interior.left) | (x >= interior.right) | (y < interior.top) | (y >= interior.bottom)
    ]
    is_open = np.zeros(count, bool)
    is_open[contacts["object"]] = True
    retired, members = members[~is_open[members["object"]]], members[is_open[members["object"]]]
    renumbered = np.cumsum(is_open) - 1
    members["object"], contacts["object"] = renumbered[members["object"]], renumbered[contacts["object"]]
    return Seam(members, contacts, int(is_open.sum())), retired
