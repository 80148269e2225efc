"""Readers of image files. A new format needs a reader here, and an entry in `open_reader`."""

from flowvision.io.files import File
from flowvision.io.formats.base import Reader

PHOTO_SUFFIXES = (".bmp", ".gif", ".jp2", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".webp")
SUFFIXES = (*PHOTO_SUFFIXES, ".btf", ".npy", ".svs", ".tf8", ".tif", ".tiff")
START_BYTES = 2**20  # Most photographs fit, and are then read only once.
OUTPUT_ATTRIBUTE = "flowvision_output"  # Marks the Zarr stores that runs write, with their format version.
OUTPUT_MARKER = ".flowvision-output"  # A file that marks their folders of pictures.
ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def open_reader(file: File) -> Reader:
    """By content, not by name. Each library is imported only when its format turns up."""
    if file.is_folder:
        from flowvision.io.formats.zarr_image import ZarrReader

        return ZarrReader(file)
    with file.open() as opened:
        start = opened.read(START_BYTES)
    if start.startswith(b"\x93NUMPY"):
        from flowvision.io.formats.raw import NpyReader

        return NpyReader(file)
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        from flowvision.io.formats.tiff import open_tiff

        return open_tiff(file)
    from flowvision.io.formats.photo import PhotoReader

    return PhotoReader(file, start if len(start) < START_BYTES else None)
