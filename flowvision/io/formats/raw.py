"""Uncompressed pixels at a known place in a file, such as `.npy`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.rasters import Patch
from flowvision.engine.sources import grey_patch, image_frame
from flowvision.engine.values import Array
from flowvision.io.files import File


class RawArray(NamedTuple):
    file: File
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def window(self, rows: slice, columns: slice) -> Array:
        """Only these rows are mapped, and only for a moment, so they never add up in memory."""
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        start, shape = self.offset + rows.start * row_bytes, (rows.stop - rows.start, *self.shape[1:])
        end = start + shape[0] * row_bytes
        if self.file.filesystem.size(self.file.path) < end:
            raise InputError("the file is cut short")
        if self.file.is_local:
            return np.array(np.memmap(self.file.path, self.dtype, "r", start, shape)[:, columns])
        data = self.file.filesystem.cat_file(self.file.path, start=start, end=end)
        return np.frombuffer(data, self.dtype).reshape(shape)[:, columns].copy()


class NpyReader:
    def __init__(self, file: File) -> None:
        with file.open() as opened:
            read_header = (
                npy.read_array_header_1_0 if npy.read_magic(opened) == (1, 0) else npy.read_array_header_2_0
            )
            shape, self._is_fortran, dtype = read_header(opened)
            self._raw = RawArray(file, opened.tell(), shape, dtype)
        self.frame = image_frame(shape, dtype, "the array")

    def read(self, box: Box) -> Patch:
        rows, columns = box.within(self.frame)
        if not self._is_fortran:
            return grey_patch(self._raw.window(rows, columns), box)
        height, width = self.frame.shape
        plane = self._raw._replace(shape=(width, height))
        starts = (
            plane.offset + np.arange(math.prod(self._raw.shape[2:])) * self.frame.area * plane.dtype.itemsize
        )
        planes = [plane._replace(offset=int(start)).window(columns, rows).T for start in starts]
        return grey_patch(np.stack(planes, axis=-1), box)
