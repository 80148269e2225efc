"""Values with one row per object."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from flowvision.engine.boxes import EVERYWHERE, Box
from flowvision.engine.errors import GraphError
from flowvision.engine.values import Array, Value

ANCHOR = [("ax", "i4"), ("ay", "i4")]
BOUNDS = [("left", "i4"), ("top", "i4"), ("right", "i4"), ("bottom", "i4")]
SPAN = [("start", "i8"), ("count", "i8")]


def records(**columns: Any) -> Array:
    """A structured array from equally long columns."""
    arrays = {name: np.asarray(column) for name, column in columns.items()}
    rows = np.empty(len(next(iter(arrays.values()))), [(name, array.dtype) for name, array in arrays.items()])
    for name, array in arrays.items():
        if array.dtype == object:
            raise GraphError(f"the column '{name}' must hold numbers or text; use NaN for what is missing")
        rows[name] = array
    return rows


def pixel_keys(x: Array, y: Array) -> Array:
    """One integer per pixel, rising in raster order."""
    return (y.astype(np.int64) << 32) + x  # type: ignore[no-any-return]


@functools.cache
def _starts_with_anchor(dtype: np.dtype[Any]) -> bool:
    return dtype.descr[:2] == [("ax", "<i4"), ("ay", "<i4")]


def _as_bytes(rows: Array) -> Array:
    """NumPy would copy structured rows field by field, ten times slower."""
    return rows.view(f"V{rows.itemsize}")


def join_records(arrays: Sequence[Array]) -> Array:
    dtype = arrays[0].dtype
    if any(array.dtype != dtype for array in arrays):
        return np.concatenate(arrays)
    return np.concatenate([_as_bytes(array) for array in arrays]).view(dtype)


def spans(starts: Array, counts: Array) -> Array:
    """The indices `start, start + 1, ...` of each span in turn."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Table(Value):
    """Rows that each belong to a pixel, their anchor, and are kept in its raster order.

    `rows` is a structured array with the fields `ANCHOR`. Rows that cover more than their anchor add
    `BOUNDS`, a box. Rows that own a run of `items`, such as a chain's points, add `SPAN`.
    """

    rows: Array
    items: Array | None = None
    rows_are_points: ClassVar[bool] = False  # A promise that no row has bounds.

    @classmethod
    def at(cls, x: Any, y: Any, **columns: Any) -> Self:
        """A table of things at the positions `x`, `y` in the whole image, with further columns."""
        ax, ay = (np.floor(np.asarray(axis) + 0.5).astype(np.int32) for axis in (x, y))
        return cls(records(ax=ax, ay=ay, x=x, y=y, **columns))

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        filled = [table for table in tables if len(table)] or tables[:1]
        if len(filled) == 1:
            return filled[0]
        rows = join_records([table.rows for table in filled])
        items = [table.items for table in filled if table.items is not None]
        if not items:
            return type(filled[0])(rows)
        offsets = np.cumsum([0, *map(len, items[:-1])])
        rows["start"] += np.repeat(offsets, [len(table) for table in filled])
        return type(filled[0])(rows, join_records(items))

    @classmethod
    def merge(cls, tables: Sequence[Self]) -> Self:
        """Tables that are each in raster order, as one."""
        filled = tables if len(tables) == 1 else [table for table in tables if len(table)] or tables[:1]
        if len(filled) == 1:
            return filled[0]
        if any(table.items is not None or table.rows.dtype != filled[0].rows.dtype for table in filled):
            return cls.concatenate(filled).in_order()
        # Plain rows can be most of a result, so each is copied once, straight to its place.
        order = np.argsort(np.concatenate([table.keys() for table in filled]), kind="stable")
        places, rows = np.empty_like(order), np.empty(len(order), filled[0].rows.dtype)
        places[order], first = np.arange(len(order)), 0
        for table in filled:
            _as_bytes(rows).put(places[first : first + len(table)], _as_bytes(table.rows))
            first += len(table)
        return type(filled[0])(rows)

    def in_order(self) -> Self:
        """In raster order. Rows with one anchor keep the order that they have."""
        if len(self) < 2:
            return self
        keys = self.keys()
        return self if (keys[:-1] <= keys[1:]).all() else self.take(np.argsort(keys, kind="stable"))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, field: str) -> Array:
        return self.rows[field]

    def keys(self) -> Array:
        if _starts_with_anchor(self.rows.dtype):
            return self.rows.getfield(np.dtype("<i8"))  # Side by side, the two are their key.
        return pixel_keys(self["ax"], self["ay"])

    def take(self, indices: Array) -> Self:
        """These rows. They go on sharing all the items."""
        return type(self)(self.rows.take(indices), self.items)

    def where(self, keep: Array) -> Self:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def compact(self) -> Self:
        """The same rows with only their own items, in row order."""
        if self.items is None:
            return self
        rows = self.rows.copy()
        rows["start"] = np.cumsum(rows["count"]) - rows["count"]
        return type(self)(rows, self.items.take(spans(self["start"], self["count"])))

    def bounds(self) -> tuple[Array, Array, Array, Array]:
        if {name for name, _ in BOUNDS}.issubset(self.rows.dtype.names or ()):
            return self["left"], self["top"], self["right"], self["bottom"]
        return self["ax"], self["ay"], self["ax"] + 1, self["ay"] + 1

    def extent(self) -> Box:
        """The box around every row's bounds and anchor."""
        if not len(self):
            return Box(0, 0, 0, 0)
        left, top, right, bottom = self.bounds()
        x, y = self["ax"], self["ay"]
        low = int(min(left.min(), x.min())), int(min(top.min(), y.min()))
        return Box(*low, int(max(right.max(), x.max() + 1)), int(max(bottom.max(), y.max() + 1)))

    def anchored_in(self, box: Box) -> Self:
        if box == EVERYWHERE:
            return self
        # Copied, because comparing them twice where they lie among the other fields takes longer.
        x, y = self["ax"].copy(), self["ay"].copy()
        return self.where((x >= box.left) & (x < box.right) & (y >= box.top) & (y < box.bottom))

    def touching(self, box: Box) -> Self:
        if box == EVERYWHERE:
            return self
        if self.rows_are_points:
            return self.anchored_in(box)
        left, top, right, bottom = self.bounds()
        return self.where((right > box.left) & (left < box.right) & (bottom > box.top) & (top < box.bottom))

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        """The columns that users see. `rows_before` lets a block of a long table number its rows."""
        internal = {name for name, _ in ANCHOR + SPAN * (self.items is not None)}
        return {name: self[name] for name in self.rows.dtype.names or () if name not in internal}


class Labelled(Table):
    """A table whose rows users see with a `label`, which counts from 1 in raster order."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {"label": np.arange(1, len(self) + 1) + rows_before, **super().columns()}
