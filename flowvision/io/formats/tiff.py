"""TIFF in any layout, a window at a time. Of a pyramid, the full-size level is read."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.rasters import Patch
from flowvision.engine.sources import grey_patch, image_frame
from flowvision.engine.values import Array
from flowvision.io.files import File
from flowvision.io.formats.base import Reader
from flowvision.io.formats.photo import PhotoReader
from flowvision.io.formats.raw import RawArray

BAND_ROWS = 128  # Strips are decoded and kept in bands of at least this height.
KEPT_TILE_PIXELS = 2**25


def open_tiff(file: File) -> Reader:
    with file.open() as opened, tifffile.TiffFile(opened) as tiff:
        if not tiff.series:
            raise InputError("the TIFF holds no image")
        page = tiff.series[0].keyframe
        others = [each for each in tiff.series[1:] if each.kind != "svs" and not each.keyframe.is_reduced]
        if (pages := tiff.series[0].size // page.size * page.imagedepth + len(others)) > 1:
            raise InputError(f"the TIFF holds {pages} pages or channels; save each as an image of its own")
        is_direct = page.photometric <= PHOTOMETRIC.PALETTE or page.compression == tifffile.COMPRESSION.JPEG
        # Pillow turns a rotated scan upright and converts the rarer colour spaces.
        return TiffReader(file, page) if is_direct and page.tags.valueof(274, 1) == 1 else PhotoReader(file)


class TiffReader:
    def __init__(self, file: File, page: Any) -> None:
        self.file, self.page = file, page
        self.planes, _, height, width, samples = page.shaped
        self.frame = image_frame((height, width), page.dtype, "the TIFF")
        has_alpha = any(extra != EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples[:1])
        colours = (
            1
            if page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE)
            else 3
        )
        if page.samplesperpixel > colours + 1 or (colours == 1 and page.samplesperpixel > 1 + has_alpha):
            raise InputError(
                f"the TIFF holds {page.samplesperpixel} channels; save each as an image of its own"
            )
        self.channels = colours + has_alpha
        self.raw: list[RawArray] = []
        if page.is_final:
            dtype = page.dtype.newbyteorder(page.parent.byteorder)
            starts = (
                page.dataoffsets[0] + plane * page.nbytes // self.planes for plane in range(self.planes)
            )
            self.raw = [RawArray(file, start, (height, width, samples), dtype) for start in starts]
        # These are read from the file on first use, and it is about to close.
        self.decode, self.colormap = page.decode, page.colormap
        self.no_data = page.nodata if "GDAL_NODATA" in page.tags else None
        self.segment = (
            (page.tilelength, page.tilewidth) if page.is_tiled else (min(page.rowsperstrip, height), width)
        )
        self.block = (self.segment[0] * -(-BAND_ROWS // self.segment[0]), self.segment[1])
        self._blocks: dict[tuple[int, int], Future[Patch]] = {}
        self._lock = threading.Lock()

    def read(self, box: Box) -> Patch:
        if self.raw:
            planes = [plane.window(*box.within(self.frame)) for plane in self.raw]
            return self._grey(planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2), box)
        height, width = self.block
        tops, lefts = (
            range(box.top // height * height, box.bottom, height),
            range(box.left // width * width, box.right, width),
        )
        # Tiles that lie side by side need the same strips, so two rows of tiles' worth are kept.
        kept_pixels = 2 * (len(tops) + 1) * height * self.frame.right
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
        box = Box(left, top, left + self.block[1], top + self.block[0]).clip(self.frame)
        page, (height, width) = self.page, self.segment
        rows, columns = -(-self.frame.bottom // height), -(-self.frame.right // width)
        pixels = np.full((self.planes, *box.shape, page.shaped[4]), self.no_data or 0, page.dtype)
        with self.file.filesystem.open(self.file.path, "rb", cache_type="none") as opened:
            for plane in range(self.planes):
                for y in range(top, box.bottom, height):
                    index = (plane * rows + y // height) * columns + left // width
                    if page.databytecounts[index]:
                        opened.seek(page.dataoffsets[index])
                        if len(data := opened.read(page.databytecounts[index])) < page.databytecounts[index]:
                            raise InputError("the file is cut short")
                        decoded = self.decode(
                            data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader
                        )[0][0]
                        pixels[plane, y - top : y - top + height] = decoded[: box.bottom - y, : box.shape[1]]
        return self._grey(np.moveaxis(pixels, 0, 2).reshape(*box.shape, -1), box)

    def _grey(self, pixels: Array, box: Box) -> Patch:
        page, pixels = self.page, pixels[..., : self.channels]
        valid = None if self.no_data is None else (pixels != self.no_data).any(axis=2)
        if page.photometric == PHOTOMETRIC.PALETTE:
            colours = self.colormap.T >> 8 if self.colormap.max() > 255 else self.colormap.T
            return grey_patch(colours.astype(np.uint8)[pixels[..., 0].astype(np.intp)], box, valid)
        if page.bitspersample < 8:
            pixels = pixels.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
        patch = grey_patch(pixels, box, valid)
        if page.photometric != PHOTOMETRIC.MINISWHITE:
            return patch
        white = (
            2 ** max(page.bitspersample, 8) - 1
            if pixels.dtype.kind == "u"
            else -1
            if pixels.dtype.kind == "i"
            else 1
        )
        return Patch(white - patch.pixels, box, patch.valid, patch.alpha)
