"""PNG, JPEG, BMP and the other formats that can only be decoded whole."""

from __future__ import annotations

import functools
import io
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.placement import Placement
from flowvision.engine.rasters import Patch
from flowvision.engine.sources import grey_patch
from flowvision.engine.values import Array
from flowvision.io.files import File
from flowvision.io.formats.base import COLOURS, Page, check_planes, check_whole
from flowvision.io.formats.calibration import from_files_beside, from_resolution
from flowvision.io.formats.turning import upright

MPO_ENTRIES = 0xB002
NOT_PIXELS = "not an image but an SVG, which the graphs traced, traced_drawing and traced_vanishing take"
_opening = threading.Lock()


class WholeReader:
    """Decodes on first use, and keeps the grey values. `decode` is told whether colours are wanted."""

    def __init__(self, decode: Callable[[bool], Array], size: tuple[int, int], channel: int | None) -> None:
        self.decode, self.channel, self._frame = decode, channel, Box(0, 0, *size)
        self._decoded: Patch | None = None
        self._decoding = threading.Lock()

    def frame(self) -> Box:
        return self._frame

    def read(self, box: Box) -> Patch:
        with self._decoding:
            if self._decoded is None:
                samples = self.decode(self.channel is not None)
                self._decoded = grey_patch(samples, self._frame, channel=self.channel)
        return self._decoded.crop(box)


def _open(opened: Any) -> Image.Image:
    # Pillow's own limit, which is global, would refuse scans that users really have.
    with _opening:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(opened)
        except UnidentifiedImageError:
            opened.seek(0)
            is_svg = b"<svg" in opened.read(4096)
            raise InputError(NOT_PIXELS if is_svg else "not an image in any known format") from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def open_pages(file: File, opened: Any) -> list[Page]:
    picture = _open(opened)
    size, is_colour = picture.size, Image.getmodebase(picture.mode) != "L"
    check_whole("a picture", *size, 8 if is_colour and _is_deep(picture) else 4)
    # The base class reads only the header, where a PNG's own method would decode all pixels.
    exif = Image.Image.getexif(picture)
    placement = from_files_beside(file) or _scanned_size(picture, exif)
    frames = _frames(picture)
    spare = [picture] if len(frames) == 1 and isinstance(opened, io.BytesIO) else []

    def open_frame(number: int, level: int, channel: int | None) -> WholeReader:
        decode = functools.partial(decode_frame, file, number, spare=spare)
        return WholeReader(decode, size, channel if is_colour else None)

    channels, orientation = COLOURS if is_colour else ("",), exif.get(ExifTags.Base.Orientation)
    return [
        upright(Page(functools.partial(open_frame, k), channels, is_colour, placement), orientation, *size)
        for k in frames
    ]


def _frames(picture: Any) -> Sequence[int]:
    """A camera's JPEG may also hold previews and gain maps, or the other views of a stereo pair."""
    if picture.format == "MPO":
        kinds = (entry["Attribute"]["MPType"] for entry in picture.mpinfo[MPO_ENTRIES])
        return [number for number, kind in enumerate(kinds) if not number or kind.startswith("Multi-Frame")]
    check_planes(count := getattr(picture, "n_frames", 1))
    return range(count)


def _scanned_size(picture: Image.Image, exif: Image.Exif) -> Placement | None:
    """A camera's dots per inch say nothing of the scene. Pillow makes some up for any JPEG with EXIF."""
    if "dpi" not in picture.info or ExifTags.Base.ExposureTime in exif.get_ifd(ExifTags.IFD.Exif):
        return None
    return from_resolution(*map(float, picture.info["dpi"]))


def _is_deep(picture: Any) -> bool:
    """Whether Pillow might change the values, as it cuts 16-bit colour down to 8 bits."""
    if picture.format == "PNG":
        return ";16" in picture.tile[0].args
    if picture.format == "PPM":
        return picture.mode != "F" and isinstance(args := picture.tile[0].args, tuple) and args[-1] > 255
    return picture.format == "JPEG2000" and picture.mode in ("L", "I;16", "LA", "RGB", "RGBA")


def decode_frame(file: File, number: int, wants_colours: bool, spare: list[Any] | None = None) -> Array:
    """`spare` may hold the file, opened already. It can be used once."""
    with _opening:
        picture: Any = spare.pop() if spare else None
    picture = picture or _open(io.BytesIO(file.content()))
    if number:
        picture.seek(number)
    elif _is_deep(picture):
        return _decode_deep(picture, picture.fp.getvalue())
    if picture.mode[0] in "IF":
        return np.asarray(picture, np.uint16 if (picture.format, picture.mode) == ("PPM", "I") else None)
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        return np.asarray(picture if wants_colours else picture.convert("LA"))
    # Pillow has no direct way from some colour spaces to grey.
    picture = picture.convert("RGB") if wants_colours or picture.mode == "LAB" else picture
    return np.asarray(picture if wants_colours or picture.mode == "L" else picture.convert("L"))


def _decode_deep(picture: Any, content: bytes) -> Array:
    import imagecodecs

    if picture.format == "PNG":
        return np.asarray(imagecodecs.png_decode(content))
    if picture.format == "JPEG2000":
        return np.asarray(imagecodecs.jpeg2k_decode(content))
    shape, tile = (picture.height, picture.width, len(picture.getbands())), picture.tile[0]
    if tile.codec_name == "ppm_plain":
        return np.array(content[tile.offset :].split(), np.uint16).reshape(shape)
    return np.frombuffer(content, ">u2", np.prod(shape), tile.offset).reshape(shape)
