"""The pixels of one TIFF directory in any layout, a window at a time."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.rasters import Patch
from flowvision.engine.sources import grey_patch, image_frame
from flowvision.engine.values import Array
from flowvision.io.files import File
from flowvision.io.formats.base import check_whole
from flowvision.io.formats.raw import RawArray

BAND_ROWS = 128  # Strips are decoded and kept in bands of at least this height.
KEPT_TILE_PIXELS = 2**25


class Directory:
    """All that is needed of a page once its file is closed. `start` is where uncompressed pixels begin."""

    def __init__(self, page: Any, start: int | None = None) -> None:
        self.key = key = page.keyframe  # Holds the tags that the pages of a series share.
        self.number, self.offsets, self.sizes = page.index, page.dataoffsets, page.databytecounts
        self.start = start or (self.offsets[0] if key.is_final else None)
        self.size = key.imagewidth, key.imagelength
        self.decode, self.colormap = key.decode, key.colormap
        self.no_data: float | None = None
        with suppress(TypeError, ValueError):
            self.no_data = (
                float(key.tags.valueof("GDAL_NODATA").replace(",", ".")) if 42113 in key.tags else None
            )
        self.mask: Directory | None = None


class TiffReader:
    """`samples` are those that `grey_patch` gets: one or three colours, and any opacity."""

    def __init__(
        self, file: File, directory: Directory, samples: Sequence[int] = (0,), channel: int | None = None
    ) -> None:
        self.file, self.directory, self.samples, self.channel = file, directory, list(samples), channel
        self.page = page = directory.key
        planes, _, height, width, depth = page.shaped
        self._frame = image_frame((height, width), page.dtype, "the TIFF")
        self.planes = self.samples if planes > 1 else [0]
        self.mask = directory.mask and TiffReader(file, directory.mask)
        self.raw: list[RawArray] = []
        if directory.start:
            dtype = page.dtype.newbyteorder(page.parent.byteorder)
            starts = (directory.start + plane * page.nbytes // planes for plane in self.planes)
            self.raw = [RawArray(file, start, (height, width, depth), dtype) for start in starts]
            self.raw[-1].check_length(height)
            return
        self.segment = (
            (page.tilelength, page.tilewidth) if page.is_tiled else (min(page.rowsperstrip, height), width)
        )
        self.block = (self.segment[0] * -(-BAND_ROWS // self.segment[0]), self.segment[1])
        self.grid = -(-height // self.segment[0]), -(-width // self.segment[1])
        check_whole(
            "a tile" if page.is_tiled else "a strip", *self.segment[::-1], depth * page.dtype.itemsize
        )
        if min(len(directory.offsets), len(directory.sizes)) < planes * self.grid[0] * self.grid[1]:
            raise InputError(f"the TIFF is damaged: it has too few tiles or strips for {width} x {height}")
        self._blocks: dict[tuple[int, int], Future[Patch]] = {}
        self._lock = threading.Lock()

    def frame(self) -> Box:
        return self._frame

    def read(self, box: Box) -> Patch:
        if self.raw:
            return self._grey([plane.window(*box.within(self._frame)) for plane in self.raw], box)
        height, width = self.block
        tops, lefts = (
            range(box.top // height * height, box.bottom, height),
            range(box.left // width * width, box.right, width),
        )
        # Tiles that lie side by side need the same strips, so two rows of tiles' worth are kept.
        kept_pixels = 2 * (len(tops) + 1) * height * self._frame.right
        kept = (min(kept_pixels, KEPT_TILE_PIXELS) if self.page.is_tiled else kept_pixels) // (height * width)
        blocks = [self._claim((top, left), kept) for top in tops for left in lefts]
        return Patch.assemble([block.result() for block in blocks], box)

    def _claim(self, corner: tuple[int, int], kept: int) -> Future[Patch]:
        """Decode a block, unless another thread has or is doing so."""
        mine: Future[Patch] = Future()
        with self._lock:
            block = self._blocks[corner] = self._blocks.pop(corner, mine)
            while len(self._blocks) > max(kept, 1):
                del self._blocks[next(iter(self._blocks))]
        if block is mine:
            try:
                mine.set_result(self._decode_block(*corner))
            except BaseException as error:
                mine.set_exception(error)
                raise
        return block

    def _decode_block(self, top: int, left: int) -> Patch:
        box = Box(left, top, left + self.block[1], top + self.block[0]).clip(self._frame)
        page, directory, (height, width), (rows, columns) = self.page, self.directory, self.segment, self.grid
        planes = np.zeros((len(self.planes), *box.shape, page.shaped[4]), page.dtype)
        with self.file.filesystem.open(self.file.path, "rb", cache_type="none") as opened:
            for pixels, plane in zip(planes, self.planes, strict=True):
                for y in range(top, box.bottom, height):
                    index, part = (
                        (plane * rows + y // height) * columns + left // width,
                        pixels[y - top :][:height],
                    )
                    if not directory.sizes[index]:
                        with np.errstate(all="ignore"):
                            part[...] = np.array(directory.no_data or 0).astype(page.dtype)
                        continue
                    opened.seek(directory.offsets[index])
                    if len(data := opened.read(directory.sizes[index])) < directory.sizes[index]:
                        raise InputError("the file is cut short")
                    part[...] = self._decode(data, index)[: len(part), : box.shape[1]]
        return self._grey(list(planes), box)

    def _decode(self, data: bytes, index: int) -> Any:
        page = self.page
        if page.compression == COMPRESSION.JPEG and page.shaped[0] > 1:
            # tifffile takes each plane for a colour picture.
            return imagecodecs.jpeg_decode(data, tables=page.jpegtables)[..., None]
        return self.directory.decode(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0][
            0
        ]

    def _grey(self, planes: list[Array], box: Box) -> Patch:
        page, no_data = self.page, self.directory.no_data
        pixels = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)
        if pixels.shape[2] > len(self.samples):
            pixels = pixels[..., self.samples]
        valid = self.mask.read(box).pixels != 0 if self.mask else None
        if page.photometric == PHOTOMETRIC.PALETTE:
            if no_data is not None:
                valid = (pixels[..., 0] != no_data) & (True if valid is None else valid)
            colormap = self.directory.colormap.T
            palette = (colormap >> 8 if colormap.max() > 255 else colormap).astype(np.uint8)
            colours = np.dstack([palette[pixels[..., 0].astype(np.intp)], pixels[..., 1:].astype(np.uint8)])
            return grey_patch(colours, box, valid, self.channel)
        if page.bitspersample < 8:
            factor = 255 // (2**page.bitspersample - 1)
            pixels, no_data = pixels.astype(np.uint8) * np.uint8(factor), no_data and no_data * factor
        if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
            pixels = _straight(pixels, 2 ** max(page.bitspersample, 8) - 1)
        patch = grey_patch(pixels, box, valid, self.channel, no_data)
        if page.photometric != PHOTOMETRIC.MINISWHITE:
            return patch
        white = {"u": 2 ** max(page.bitspersample, 8) - 1, "i": -1}.get(pixels.dtype.kind, 1)
        return Patch(white - patch.pixels, box, patch.valid, patch.alpha)


def _straight(pixels: Array, opaque: int) -> Array:
    """Colours that were multiplied by their opacity would darken towards a cut-out's rim."""
    alpha = pixels[..., -1:].astype(float)
    colours = pixels[..., :-1] / np.where(alpha > 0, alpha, 1)
    if pixels.dtype.kind != "f":
        colours = np.rint(colours.clip(0, 1) * opaque)
    return np.dstack([colours.astype(pixels.dtype), pixels[..., -1]])


@dataclass
class PagesAsRows:
    """An array with its channels last, of which tifffile has saved each row as a page."""

    file: File
    directories: list[Directory]
    shape: tuple[int, ...]
    dtype: Any

    def __getitem__(self, index: tuple[Any, ...]) -> Array:
        numbers = np.arange(len(self.directories)).reshape(self.shape[:-2])[index[:-2]]
        readers = (TiffReader(self.file, self.directories[number]) for number in numbers)
        return np.stack([reader.read(reader.frame()).pixels[index[-2:]].copy() for reader in readers])
