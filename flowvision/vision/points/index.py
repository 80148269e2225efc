"""The hash tables of a library of point patterns (Deguchi 8.3.3)."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from flowvision.engine.items import UnusableModelsError
from flowvision.engine.node import node, param
from flowvision.engine.tables import join_records
from flowvision.engine.values import Array, Value, read_only
from flowvision.vision.matching.controls import Angles, Mirror, Scales, Slant, Transform
from flowvision.vision.matching.hashing import fill_buckets
from flowvision.vision.maths.invariants import invert
from flowvision.vision.maths.jit import kernel
from flowvision.vision.points.bases import (
    LARGEST_BASIS,
    bin_along,
    bin_code,
    list_bases,
    model_frame,
    place_voters,
    room_for_bases,
)
from flowvision.vision.points.limits import Limits, limits_of
from flowvision.vision.points.neighbours import distinct_points, levels_by_weight, neighbourhoods
from flowvision.vision.points.sets import PointModel

# A view is a model or its mirror image. `spacing` is its median distance between nearest points, `radius`
# their root mean square distance from their mean, and `pairs` the number of its pairs of voters.
VIEW = np.dtype(
    [
        *((name, "i8") for name in ("model", "mirrored", "first", "count", "first_around", "end_around")),
        ("pairs", "i8"),
        ("spacing", "f8"),
        ("radius", "f8"),
        ("slack", "f8"),
    ]
)
ENTRY = np.dtype([("key", "u4"), ("basis", "u4")])
BASIS = np.dtype([("view", "i4"), ("around", "i4"), ("points", "i4", LARGEST_BASIS)])

CHECKED_NEIGHBOURS = 12
# By the size of the basis: the nearest neighbours of a model's point that are hashed.
HASHED_NEIGHBOURS = {1: 8, 2: 7, 3: 7, 4: 8}
# A model with at most so many points beside a basis has so few pairs that single voters are entered too.
FEW_VOTERS = 2
# The bins shrink as the library grows, which keeps the accidental votes of a scene nearly constant.
WIDEST_WINDOW, PAIRS_AT_WIDEST, WINDOW_EXPONENT = 0.1, 1000, 0.22
# A voter is entered in the bins within half a bin of it, as far as this many entries go.
ENTRIES_IN_LIBRARY, FEWEST_ENTRIES_PER_VIEW = 2**20, 256
# A lattice has the same key everywhere, and a few of those places are enough to find it by.
MOST_REPEATS = 16
# A small or thin model must make do with poorer bases. Regular ones have voters on a window's very border.
SLACKS, ENOUGH_PAIRS = (1e-6, 0.5, 2.0), 12
PAIRS_PER_SHARD = 2**24


class Library(NamedTuple):
    """`places` are measured from their model's origin, in the scene's unit. Each row of `arounds` is a
    neighbourhood, in which a view's points are counted from its first."""

    views: Array
    places: Array
    arounds: Array


class HashTable(NamedTuple):
    """Some views with one `slack`, so that a scene's many poor bases meet only the few views that need them.

    Their `bases` are numbered through, from `first_bases`.
    """

    first_view: int
    slack: float
    first_bases: Array
    bases: Array
    offsets: Array
    entries: Array


@dataclass(frozen=True, eq=False)
class PointIndex(Value):
    """A library in the order of its names. `rows` gives the row in its model of each of `places`.

    `window` is the width, in invariant coordinates, within which a scene's voter meets a model's.
    """

    names: list[str]
    models: list[PointModel]
    views: Array
    places: Array
    arounds: Array
    rows: Array
    search: tuple[str, tuple[float, float], tuple[float, float], float]
    unit: float
    window: float

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_shards"}

    @property
    def suitable_shards(self) -> int:
        """Each shard looks up all of a scene's keys, which is most of the work; so few are best."""
        return -(-int(self.views["pairs"].sum()) // PAIRS_PER_SHARD)

    @property
    def library(self) -> Library:
        return Library(self.views, self.places, self.arounds)

    @property
    def limits(self) -> Limits:
        return limits_of(*self.search)

    @property
    def views_per_model(self) -> int:
        return len(self.views) // len(self)

    def _spread(self, pairs: Any) -> Any:
        """The bins, from 1 to 2, that a voter covers along each axis in a view with so many pairs."""
        entries = max(ENTRIES_IN_LIBRARY / len(self.views), FEWEST_ENTRIES_PER_VIEW)
        return np.clip((entries / pairs) ** 0.25, 1, 2)

    @functools.cached_property
    def bin_size(self) -> float:
        return self.window / float(self._spread(self.views["pairs"].mean()))

    @functools.cached_property
    def widest_slack(self) -> float:
        return float(self.views["slack"].max())

    @functools.cached_property
    def _shards(self) -> dict[tuple[int, int], list[HashTable]]:
        return {}

    def shard(self, start: int, stop: int) -> Shard:
        """Some of the models. Their tables are made where they are first used, and then kept."""
        if (start, stop) not in self._shards:
            views = range(start * self.views_per_model, stop * self.views_per_model)
            slacks = np.unique(self.views["slack"][views]).tolist()
            self._shards[start, stop] = [self._table(views, slack) for slack in slacks]
        return Shard(self, self._shards[start, stop])

    def _table(self, views: range, slack: float) -> HashTable:
        margins = (self._spread(self.views["pairs"][views]) - 1) / 2 * self.bin_size
        library, limits, parts, first_bases = self.library, self.limits, [], [0]
        for view, margin in zip(views, margins.tolist(), strict=True):
            first_bases.append(first_bases[-1])
            if self.views["slack"][view] == slack:
                bases, entries, _ = _enter_view(library, view, limits, _hashed(limits), self.bin_size, margin)
                entries["basis"] += first_bases[-1]
                first_bases[-1] += len(bases)
                parts.append((bases, entries))
        bases, entries = map(join_records, zip(*parts, strict=True))
        del parts
        # Most keys of a scene should meet an empty bucket, unless that takes much memory.
        slots = 1 << max(len(entries), min(16 * len(entries), 2**20)).bit_length()
        offsets, packed = fill_buckets(entries["key"] & (slots - 1), entries.view(np.uint64), slots)
        return HashTable(views.start, slack, np.array(first_bases), bases, offsets, packed.view(ENTRY))

    def columns(self) -> dict[str, Array]:
        views = self.views[:: self.views_per_model]
        spacing = views["spacing"] / self.unit
        return {"model": np.array(self.names), "points": views["count"], "spacing": spacing}


class Shard(NamedTuple):
    whole: PointIndex
    tables: list[HashTable]


def _hashed(limits: Limits) -> int:
    return HASHED_NEIGHBOURS[limits.basis_size]


@node
def index_points(
    models: dict[str, PointModel],
    *,
    transform: Transform = "similarity",
    scale: Scales = (1.0, 1.0),
    angle: Angles = (-180.0, 180.0),
    slant: Slant = 60.0,
    mirror: Mirror = False,
    unit: Annotated[float, param("The length of a model's unit in the scene's, at scale 1", gt=0)] = 1.0,
    window: Annotated[
        float | None,
        param("The width of a hash bin, in bases: wider bears more noise, and is slower", ge=1e-4, le=0.3),
    ] = None,
) -> PointIndex:
    """Enter point patterns in a hash table, under coordinates that the transform leaves unchanged."""
    names, search = sorted(models), (transform, scale, angle, slant)
    limits = limits_of(*search)
    views, places, arounds, rows, problems = [], [], [], [], {}
    first = first_around = 0
    for number, name in enumerate(names):
        own, own_rows, _ = distinct_points(models[name])
        if len(own) <= limits.basis_size:
            needed = f"the transform {transform} needs at least {limits.basis_size + 1}"
            problems[name] = f"it has {len(own)} distinct points, and {needed}"
            continue
        own *= unit
        around = neighbourhoods(own, levels_by_weight(models[name], own_rows), CHECKED_NEIGHBOURS)
        sizes = np.median(abs(own[around[-len(own) :, 1]] - own)), own.std()
        for mirrored in range(1 + mirror):
            views.append(
                (number, mirrored, first, len(own), first_around, first_around + len(around), 0, *sizes, 0)
            )
            places.append(-own.conj() if mirrored else own)
            rows.append(own_rows)
            first += len(own)
        arounds.append(around)
        first_around += len(around)
    if views:
        library = Library(np.array(views, VIEW), np.concatenate(places), np.concatenate(arounds))
        _count_pairs(library, limits)
        for number in np.unique(library.views["model"][library.views["pairs"] == 0]):
            problems[names[number]] = (
                f"too many of its points lie on or near one line for the transform {transform}; "
                "add points, or use a simpler transform"
            )
    if problems:
        raise UnusableModelsError(problems)
    crowding = max(library.views["pairs"].sum() / PAIRS_AT_WIDEST, 1)
    window = window or float(WIDEST_WINDOW * crowding**-WINDOW_EXPONENT)
    ordered = [models[name] for name in names]
    return PointIndex(names, ordered, *library, np.concatenate(rows), search, unit, window)


def _count_pairs(library: Library, limits: Limits) -> None:
    """Fill in each view's `pairs`, and the least `slack` that gives it enough."""
    views, library = library.views, Library(*map(read_only, library))
    for number, view in enumerate(views):
        for view["slack"] in SLACKS if limits.basis_size > 2 else SLACKS[:1]:
            view["pairs"] = _enter_view(library, number, limits, _hashed(limits), 0.0, 0.0)[2]
            if view["pairs"] >= ENOUGH_PAIRS:
                break


@kernel
def _enter_view(
    library: Library, number: int, limits: Limits, hashed: int, bin_size: float, margin: float
) -> tuple[Array, Array, int]:
    """A view's bases, their entries and its number of pairs of voters; at a `bin_size` of 0, only that."""
    view, size = library.views[number], limits.basis_size
    places = library.places[view.first : view.first + view.count]
    entries, bases = np.empty(view.pairs * (16 if margin else 1), ENTRY), np.empty(view.pairs, BASIS)
    repeats = np.zeros(4 * len(entries) + 1, np.uint8)
    listed, voters = room_for_bases(hashed, size), np.empty(hashed, np.complex128)
    codes, code_counts = np.empty((hashed, 4), np.uint32), np.empty(hashed, np.int64)
    singles = view.count - size <= FEW_VOTERS
    entry_count = basis_count = pairs = 0
    for row in range(view.first_around, view.end_around):
        around = library.arounds[row, : hashed + 1]
        for basis in listed[: list_bases(places, around, size, view.slack, listed)]:
            to_frame = invert(model_frame(places, basis, limits))
            count = place_voters(places, around, basis, size, to_frame, view.slack, voters)
            pairs += count * (count - 1) // 2 + count * singles
            entries_before = entry_count
            for one in range(count if bin_size else 0):
                code_counts[one] = _codes_near(voters[one], bin_size, margin, codes[one])
                for other in range(one + singles):
                    for code in codes[one, : code_counts[one]]:
                        for other_code in codes[other, : code_counts[other]]:
                            key = np.uint32(code + other_code)
                            if repeats[key % len(repeats)] < MOST_REPEATS and (
                                other < one or code == other_code
                            ):
                                repeats[key % len(repeats)] += 1
                                entries[entry_count].key, entries[entry_count].basis = key, basis_count
                                entry_count += 1
            if entry_count > entries_before:
                bases[basis_count]["view"], bases[basis_count].around = number, row
                for member in range(size):
                    bases[basis_count].points[member] = basis[member]
                basis_count += 1
    return bases[:basis_count].copy(), entries[:entry_count].copy(), pairs


@kernel
def _codes_near(voter: complex, bin_size: float, margin: float, codes: Array) -> int:
    """Fill `codes` with those of the bins, at most two by two, within `margin` of a voter, and count them."""
    left, top = bin_along(voter.real - margin, bin_size), bin_along(voter.imag - margin, bin_size)
    count = 0
    for column in range(left, min(bin_along(voter.real + margin, bin_size), left + 1) + 1):
        for row in range(top, min(bin_along(voter.imag + margin, bin_size), top + 1) + 1):
            codes[count] = bin_code(column, row)
            count += 1
    return count
