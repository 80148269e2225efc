"""PNG, JPEG, BMP and the other formats that can only be decoded whole."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.rasters import Patch
from flowvision.engine.sources import grey_patch
from flowvision.io.files import File

MOST_PIXELS = 2**30
SIDEWAYS = (5, 6, 7, 8)
_opening = threading.Lock()


def _open(opened: Any) -> Image.Image:
    # Pillow's own limit, which is global, would refuse scans that users really have.
    with _opening:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            picture = Image.open(opened)
        except UnidentifiedImageError:
            raise InputError("not an image in any known format") from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit
    if picture.width * picture.height > MOST_PIXELS:
        raise InputError(
            f"{picture.width} x {picture.height} is too large to decode whole; save it as a tiled TIFF"
        )
    return picture


class PhotoReader:
    def __init__(self, file: File) -> None:
        self.file = file
        self._decoded: Patch | None = None
        self._decoding = threading.Lock()
        with file.open() as opened:
            picture = _open(opened)
            # The further frames of a camera's MPO file are previews.
            if picture.format != "MPO" and getattr(picture, "is_animated", False):
                raise InputError("the file holds several frames; save each as an image of its own")
            # The base class reads only the header, where a PNG's own method would decode all pixels.
            self._orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
            is_sideways = (
                self._orientation in SIDEWAYS and picture.format != "TIFF"
            )  # Its size is already turned.
            self.frame = Box(0, 0, *(picture.size[::-1] if is_sideways else picture.size))

    def read(self, box: Box) -> Patch:
        with self._decoding:
            if self._decoded is None:
                self._decoded = self._decode()
        return self._decoded.crop(box)

    def _decode(self) -> Patch:
        with self.file.open() as opened:
            picture = _open(opened)
            if picture.format == "PNG" and ";16" in str(picture.tile[0].args) and self._orientation == 1:  # type: ignore[attr-defined]
                import imagecodecs

                # Pillow would cut 16-bit colour down to 8 bits.
                opened.seek(0)
                return grey_patch(imagecodecs.png_decode(opened.read()), self.frame)
            if self._orientation != 1:
                ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode[0] not in "IF":
                picture = (
                    picture.convert("RGBA").convert("LA")
                    if picture.has_transparency_data
                    else picture.convert("L")
                )
            pixels = np.asarray(picture)
            return grey_patch(
                pixels.astype(np.uint16) if picture.format == "PPM" and picture.mode == "I" else pixels,
                self.frame,
            )
