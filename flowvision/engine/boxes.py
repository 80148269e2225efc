"""Rectangles of pixels, and the grid that cuts an image into tiles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

FAR = 2**31 - 1


class Box(NamedTuple):
    """The pixels with `left <= x < right` and `top <= y < bottom`."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return max(self.bottom - self.top, 0) * max(self.right - self.left, 0)

    def grow(self, margin: int) -> Box:
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def clip(self, other: Box) -> Box:
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(left, top, min(self.right, other.right), min(self.bottom, other.bottom))

    def corner(self, size: int) -> Box:
        return Box(self.left, self.top, self.left + size, self.top + size).clip(self)

    def covers(self, other: Box) -> bool:
        return self.clip(other) == other

    def within(self, outer: Box) -> tuple[slice, slice]:
        """Where this box lies in an array that holds `outer`."""
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        return rows, slice(self.left - outer.left, self.right - outer.left)

    def opened(self, frame: Box) -> Box:
        """This box, reaching without end past each side of `frame` that it touches."""
        if self == frame:
            return EVERYWHERE
        return Box(
            self.left if self.left > frame.left else -FAR,
            self.top if self.top > frame.top else -FAR,
            self.right if self.right < frame.right else FAR,
            self.bottom if self.bottom < frame.bottom else FAR,
        )


EVERYWHERE = Box(-FAR, -FAR, FAR, FAR)


@dataclass(frozen=True)
class Grid:
    """Square tiles over a frame, numbered in raster order."""

    frame: Box
    size: int

    @property
    def columns(self) -> int:
        return -(-self.frame.shape[1] // self.size)

    @property
    def rows(self) -> int:
        return -(-self.frame.shape[0] // self.size)

    def __len__(self) -> int:
        return self.rows * self.columns

    def __getitem__(self, index: int) -> Box:
        if not 0 <= index < len(self):
            raise IndexError(index)
        row, column = divmod(index, self.columns)
        left, top = self.frame.left + column * self.size, self.frame.top + row * self.size
        return Box(left, top, left + self.size, top + self.size).clip(self.frame)

    def touching(self, box: Box) -> list[int]:
        """The tiles that share a pixel with `box`."""
        rows, columns = box.clip(self.frame).within(self.frame)
        return [
            row * self.columns + column
            for row in range(rows.start // self.size, -(-rows.stop // self.size))
            for column in range(columns.start // self.size, -(-columns.stop // self.size))
        ]

    def bands(self) -> list[Box]:
        """Each whole row of tiles."""
        return [self[row * self.columns]._replace(right=self.frame.right) for row in range(self.rows)]


@dataclass(frozen=True)
class Tile:
    """Where a node is being run. A node receives it by having an argument of this type.

    `core` is the part that the node answers for, `window` the part that it is shown, and `frame`
    the whole image. `rows_before` counts the rows that precede it, in a node split `InOrder`.
    """

    core: Box
    window: Box
    frame: Box
    rows_before: int = 0
