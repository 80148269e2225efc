"""Uncompressed pixels at a known place in a file, such as `.npy`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.io.files import File
from flowvision.io.formats.arrays import array_pages
from flowvision.io.formats.base import Page


class RawArray(NamedTuple):
    file: File
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def check_length(self, rows: int) -> None:
        if self.file.filesystem.size(self.file.path) < self.offset + rows * self.row_bytes:
            raise InputError("the file is cut short")

    def window(self, rows: slice, columns: slice) -> Array:
        """Only these rows are mapped, and only for a moment, so they never add up in memory."""
        self.check_length(rows.stop)
        start, shape = self.offset + rows.start * self.row_bytes, (rows.stop - rows.start, *self.shape[1:])
        end = start + shape[0] * self.row_bytes
        if self.file.is_local:
            return np.array(np.memmap(self.file.path, self.dtype, "r", start, shape)[:, columns])
        data = self.file.filesystem.cat_file(self.file.path, start=start, end=end)
        return np.frombuffer(data, self.dtype).reshape(shape)[:, columns].copy()


class NpyArray:
    """Takes whole numbers for its leading axes, and then slices of rows and columns."""

    def __init__(self, raw: RawArray, is_fortran: bool) -> None:
        self.raw, self.is_fortran, self.shape, self.dtype = raw, is_fortran, raw.shape, raw.dtype

    def __getitem__(self, index: tuple[Any, ...]) -> Array:
        page = [each for each in index if not isinstance(each, slice)]
        (rows, columns), shape = index[len(page) :][:2], self.shape[len(page) :]
        if not self.is_fortran:
            before = int(np.ravel_multi_index(page, self.shape[: len(page)])) if page else 0
            offset = self.raw.offset + before * math.prod(shape) * self.dtype.itemsize
            return self.raw._replace(offset=offset, shape=shape).window(rows, columns)
        # The axes are stored in reverse, so each channel is a transposed image with all its pages innermost.
        plane = self.raw._replace(shape=self.shape[: len(page) + 2][::-1])
        step = plane.shape[0] * plane.row_bytes
        channels = [plane._replace(offset=plane.offset + k * step) for k in range(math.prod(shape[2:]))]
        windows = [each.window(columns, rows).T[tuple(page)] for each in channels]
        return np.stack(windows, axis=-1) if shape[2:] else windows[0]


def open_pages(file: File, opened: Any) -> list[Page]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(opened) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(opened)
    raw = RawArray(file, opened.tell(), shape, dtype)
    pages = array_pages([NpyArray(raw, is_fortran)])
    raw.check_length(shape[0])
    return pages
