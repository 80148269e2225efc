"""What a format makes of a file: pages, from which a reader can be had for each channel and level."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.placement import IDENTITY, Matrix, Placement
from flowvision.engine.rasters import Patch

COLOURS = ("red", "green", "blue")
MOST_PLANES = 2**18
# What has to be decoded in one piece: a PNG, a page of a PDF, a TIFF's strip, a Zarr chunk.
MOST_WHOLE_PIXELS = 2**30
MOST_WHOLE_BYTES = 2**32


class Reader(Protocol):
    """Made from a file's header alone. Several threads may read at once; no file stays open."""

    def frame(self) -> Box: ...

    def read(self, box: Box) -> Patch: ...


@dataclass(frozen=True)
class Page:
    """`open(level, channel)` takes an index in `channels`, or None for the grey of a colour picture.

    If `is_colour`, the first three channels are red, green and blue. Others may have no name.
    Each of `levels` takes the pixels of a pyramid's level to those at full size, where `placement` holds.
    """

    open: Callable[[int, int | None], Reader]
    channels: tuple[str, ...] = ("",)
    is_colour: bool = False
    placement: Placement | None = None
    levels: tuple[Matrix, ...] = (IDENTITY,)
    doubt: str = ""  # Why this may be no page at all. It is then read only if pages are asked for.
    is_picture: bool = True  # As opposed to a page of text.


def check_whole(what: str, width: int, height: int, pixel_bytes: int = 1) -> None:
    if width * height > MOST_WHOLE_PIXELS or width * height * pixel_bytes > MOST_WHOLE_BYTES:
        raise InputError(
            f"{what} of {width} x {height} is too large to decode whole, which takes up to "
            f"{MOST_WHOLE_PIXELS:,} pixels and {MOST_WHOLE_BYTES >> 30} GiB; save it as a tiled TIFF"
        )


def check_planes(count: int) -> None:
    if count > MOST_PLANES:
        raise InputError(f"it has {count:,} pages and channels, and may have {MOST_PLANES:,}; split it")
