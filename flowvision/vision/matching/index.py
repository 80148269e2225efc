"""The hash tables of a model library (Deguchi 8.3.3)."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowvision.engine.node import node
from flowvision.engine.tables import join_records
from flowvision.engine.values import Array, Value
from flowvision.vision.matching import keys
from flowvision.vision.matching.features import Levels
from flowvision.vision.matching.shapes import Shape, stack_views
from flowvision.vision.maths.jit import kernel


class HashTable(NamedTuple):
    """The views that are voted for at one level. Their bases are numbered through, from `first_bases`.

    A key's `slots` lie from its offset to the next key's. Adding the length bin of the scene's pair to a
    slot gives the ballot box of that basis at the scale that the pair implies.
    """

    views: Array
    first_bases: Array
    partners: Array
    offsets: Array
    slots: Array
    spread: int


@dataclass(frozen=True, eq=False)
class ModelIndex(Value):
    """A library in the order of its names, so that the order in which models were given has no effect."""

    names: list[str]
    library: Shape

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict[str, object]:
        return {"names": self.names, "library": self.library}

    @functools.cached_property
    def _shards(self) -> dict[tuple[int, int], Shard]:
        return {}

    def shard(self, start: int, stop: int) -> Shard:
        """Some of the models. Their tables are made where they are first used, and then kept."""
        if (start, stop) not in self._shards:
            views = self.library.views
            own = (views["model"] >= start) & (views["model"] < stop)
            levels = np.unique(views["level"][own]).tolist()
            tables = {level: self._table(np.flatnonzero(own & (views["level"] == level))) for level in levels}
            self._shards[start, stop] = Shard(self.library, tables)
        return self._shards[start, stop]

    def _table(self, views: Array) -> HashTable:
        entries, partners = (
            [part[view] for view in views] for part in (self.library.entries, self.library.partners)
        )
        first_bases, first_entries = (np.cumsum([0, *map(len, part)]) for part in (partners, entries))
        spread = int(self.library.views["spread"].max())
        offsets, slots = _fill_buckets(np.concatenate(entries), first_entries, first_bases, spread)
        return HashTable(views, first_bases, np.concatenate(partners), offsets, slots, spread)

    @functools.cached_property
    def widest_radius(self) -> float:
        """In a scene's pixels."""
        views = self.library.views
        return float((views["radius"] * views["most_scale"]).max())

    @functools.cached_property
    def coarsest_level(self) -> int:
        return int(self.library.views["level"].max())

    def columns(self) -> dict[str, Array]:
        views = self.library.views
        shown = ("least_scale", "most_scale", "level", "symmetry", "radius")
        return {"model": np.array(self.names)[views["model"]], **{name: views[name] for name in shown}}


class Shard(NamedTuple):
    library: Shape
    tables: dict[int, HashTable]


@node
def index_models(shapes: dict[str, Shape]) -> ModelIndex:
    """Gather the described models into one library."""
    names = sorted(shapes)
    ordered = [shapes[name] for name in names]
    views = stack_views([shape.views for shape in ordered], [shape.points for shape in ordered])
    views["model"] = np.repeat(np.arange(len(names)), [len(shape.views) for shape in ordered])
    entries = [each for shape in ordered for each in shape.entries]
    partners = [each for shape in ordered for each in shape.partners]
    return ModelIndex(
        names, Shape(views, join_records([shape.points for shape in ordered]), entries, partners)
    )


@node
def voting_levels(index: ModelIndex) -> Levels:
    """The pyramid levels that a library needs. Image features are reused for as long as these stay."""
    return tuple(np.unique(index.library.views["level"]).tolist())


@kernel
def _fill_buckets(
    entries: Array, first_entries: Array, first_bases: Array, spread: int
) -> tuple[Array, Array]:
    offsets, slots = np.zeros(keys.KEYS + 2, np.uint32), np.empty(len(entries), np.int32)
    for is_filling in (False, True):
        for view in range(len(first_bases) - 1):
            bases = first_bases[view + 1] - first_bases[view]
            for entry in entries[first_entries[view] : first_entries[view + 1]]:
                key, basis = divmod(entry, bases)
                if is_filling:
                    stored_bin = key % keys.STORED_BINS - keys.SCALE_SPREAD
                    slots[offsets[key + 1]] = (
                        (first_bases[view] + basis) * (2 * spread + 1) + spread - stored_bin
                    )
                offsets[key + 2 - is_filling] += 1
        if not is_filling:
            for key in range(1, len(offsets)):
                offsets[key] += offsets[key - 1]
    return offsets, slots
