"""The rows of a long table that are worth showing, chosen as its blocks go by."""

from __future__ import annotations

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.tables import Table
from flowvision.engine.values import Array
from flowvision.io.tables import row_count
from flowvision.views.declared import has_marks

MERITS = ("score", "significance", "probability", "area")
MOST_SHAPES = 20_000
GOLDEN = 0.6180339887


def _merits(table: Table, numbers: Array) -> Array:
    """What has no merit and no size is taken evenly from all over."""
    names = table.rows.dtype.names or ()
    for name in MERITS:
        if name in names and table[name].dtype.kind in "fi" and table[name].ndim == 1:
            return np.nan_to_num(table[name].astype(float), nan=-np.inf)  # type: ignore[no-any-return]
    left, top, right, bottom = table.bounds()
    return (right - left + bottom - top) + numbers * GOLDEN % 1  # type: ignore[no-any-return]


def _best(merits: Array, count: int) -> Array:
    """Their indices, best first."""
    chosen = np.argpartition(-merits, count)[:count] if len(merits) > count else np.arange(len(merits))
    return chosen[np.argsort(-merits[chosen], kind="stable")]


class Sample:
    """Half of it is the best rows; then come those in the `windows`, and then the next best.

    `numbers` are the rows' places in the whole table. Their order is by merit if not all can be listed.
    """

    def __init__(self, places: int, listed: int, windows: list[Box]) -> None:
        self.places, self.listed, self.windows = places, listed, windows
        self.table: Table | None = None
        self.numbers, self.total = np.arange(0), 0

    def add(self, block: Table) -> Table:
        """Returns the block, for whatever else wants it."""
        table, numbers = block, np.arange(len(block)) + self.total
        self.total += len(block)
        if self.table is not None:
            if len(table) > MOST_SHAPES:
                table, numbers = self._trimmed(table, numbers)
            table, numbers = Table.concatenate([self.table, table]), np.r_[self.numbers, numbers]
        self.table, self.numbers = self._trimmed(table, numbers)
        return block

    def _trimmed(self, table: Table, numbers: Array) -> tuple[Table, Array]:
        most = self.places if table.rows_are_points else min(MOST_SHAPES, self.places // 2)
        weights = (
            np.ones(len(table), int) if table.items is None else table["count"].clip(1, self.places // 50)
        )
        if len(table) <= self.listed and weights.sum() <= self.places:
            return table, numbers
        merits, x, y = _merits(table, numbers), table["ax"], table["ay"]
        best = _best(merits, most)
        if len(best) < len(table) or weights.sum() > self.places:
            is_near, (top, bottom) = np.zeros(len(table), bool), (y.min(), y.max())
            for box in self.windows:
                if box.top <= bottom and box.bottom > top:
                    is_near |= (y >= box.top) & (y < box.bottom) & (x >= box.left) & (x < box.right)
            near = np.flatnonzero(is_near)
            half = min(np.searchsorted(np.cumsum(weights[best]), self.places // 2), most // 2)
            best = np.r_[best[:half], near[_best(merits[near], most)], best[half:]]
            best = best[np.sort(np.unique(best, return_index=True)[1])][:most]
            best = best[: np.searchsorted(np.cumsum(weights[best]), self.places, "right")]
        return table.take(best).compact(), numbers[best]


def _is_ragged(table: Table, columns: dict[str, Array]) -> bool:
    return table.items is None or table["count"].sum() != row_count(columns)


def listed_columns(table: Table, numbers: Array | None) -> dict[str, Array]:
    """A row for each of the table's, which have these `numbers` in a longer one, or unknown ones.

    Where users see more rows, such as one for each point of a chain, a row's first stands for all. But a
    type without a declaration is drawn from the rows that users see, and so lists those.
    """
    columns = table.columns()
    if row_count(columns) != len(table):
        if not has_marks(table):
            return columns
        ones = (
            [table.take(np.array([row])) for row in range(len(table))] if _is_ragged(table, columns) else []
        )
        counts = np.array([row_count(one.columns()) for one in ones]) if ones else table["count"]
        firsts = np.minimum(np.cumsum(counts) - counts, counts.sum() - 1)
        columns = {name: column[firsts] for name, column in columns.items()} if counts.any() else {}
        columns["rows"] = counts
    # A column that numbers the rows is known by its changing with the count of earlier ones.
    first = table.take(np.arange(min(len(table), 1)))
    for (name, one), other in zip(first.columns(0).items(), first.columns(1).values(), strict=True):
        if name in columns and one.dtype.kind in "iu" and (one != other).any():
            if numbers is None:
                del columns[name]
            else:
                columns[name] = columns[name] + (numbers - np.arange(len(table)))
    return columns
