"""PNG, JPEG, BMP and the other formats that can only be decoded whole."""

from __future__ import annotations

import io
import threading
from contextlib import nullcontext
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.rasters import Patch
from flowvision.engine.sources import grey_patch
from flowvision.engine.values import Array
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
    def __init__(self, file: File, content: bytes | None = None) -> None:
        """`content` is the whole file, if that has been read already."""
        self.file = file
        self._decoded: Patch | None = None
        self._decoding = threading.Lock()
        with file.open() if content is None else nullcontext(io.BytesIO(content)) as opened:
            picture = _open(opened)
            # The further frames of a camera's MPO file are previews.
            if picture.format != "MPO" and getattr(picture, "is_animated", False):
                raise InputError("the file holds several frames; save each as an image of its own")
            # The base class reads only the header, where a PNG's own method would decode all pixels.
            self._orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
        is_sideways = (
            self._orientation in SIDEWAYS and picture.format != "TIFF"
        )  # Its size is turned already.
        self.frame = Box(0, 0, *(picture.size[::-1] if is_sideways else picture.size))
        self._picture = None if content is None else picture

    def read(self, box: Box) -> Patch:
        with self._decoding:
            if self._decoded is None:
                with self.file.open() if self._picture is None else nullcontext() as opened:
                    picture, self._picture = self._picture or _open(opened), None
                    self._decoded = grey_patch(self._decode(picture), self.frame)
        return self._decoded.crop(box)

    def _decode(self, picture: Any) -> Array:
        if picture.format == "PNG" and ";16" in picture.tile[0].args and self._orientation == 1:
            import imagecodecs

            # Pillow would cut 16-bit colour down to 8 bits.
            picture.fp.seek(0)
            return np.asarray(imagecodecs.png_decode(picture.fp.read()))
        if self._orientation != 1:
            ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode[0] in "IF":
            return np.asarray(picture, np.uint16 if (picture.format, picture.mode) == ("PPM", "I") else None)
        return np.asarray(
            picture.convert("RGBA").convert("LA") if picture.has_transparency_data else picture.convert("L")
        )
