"""Image files. A new format is a module here with a function `open_pages`, and a line in `FORMATS`."""

from __future__ import annotations

import importlib
import io
from typing import NamedTuple

from flowvision.engine.errors import InputError
from flowvision.io.files import File
from flowvision.io.formats.base import Page


class Format(NamedTuple):
    """`suffixes` pick the files of a folder. A file is told by how it starts, whatever its name."""

    module: str
    suffixes: str
    signatures: tuple[bytes, ...]


FORMATS = (
    Format("tiff", ".tif .tiff .btf .tf8 .svs", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    Format("raw", ".npy", (b"\x93NUMPY",)),
    Format("pdf", ".pdf", (b"%PDF-",)),
    Format("photo", ".png .jpg .jpeg .jfif .mpo .bmp .gif .webp .avif .jp2 .j2k .pbm .pgm .ppm .pnm", (b"",)),
)
SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes.split())
SIGNATURE_BYTES = 16
START_BYTES = 2**20  # Most photographs fit, and are then read only once.
OUTPUT_ATTRIBUTE = "flowvision_output"  # Marks the Zarr stores that runs write, with their format version.
OUTPUT_MARKER = ".flowvision-output"  # A file that marks their folders of pictures.
ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def open_pages(file: File, will_decode: bool = True) -> list[Page]:
    """No pixel is decoded. Each library is imported only when its format turns up."""
    if file.is_folder:
        from flowvision.io.formats import zarr_image

        return zarr_image.open_pages(file)
    wanted = START_BYTES if will_decode else SIGNATURE_BYTES
    with file.open(block_size=START_BYTES if will_decode else 2**16) as opened:
        start = opened.read(wanted)
        opened.seek(0)
        name = next(each.module for each in FORMATS if start.startswith(each.signatures))
        module = importlib.import_module(f"{__name__}.{name}")
        pages: list[Page] = module.open_pages(file, io.BytesIO(start) if len(start) < wanted else opened)
    if not pages:
        raise InputError("the file holds no image")
    return pages
