"""Readers of image files. A new format needs a reader here, and an entry in `open_reader`."""

from flowvision.io.files import File
from flowvision.io.formats.base import Reader

PHOTO_SUFFIXES = (".bmp", ".gif", ".jp2", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".webp")
SUFFIXES = (*PHOTO_SUFFIXES, ".btf", ".npy", ".svs", ".tf8", ".tif", ".tiff")
ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def open_reader(file: File) -> Reader:
    """By content, not by name. Each library is imported only when its format turns up."""
    if file.filesystem.isdir(file.path):
        from flowvision.io.formats.zarr_image import ZarrReader

        return ZarrReader(file)
    with file.open() as opened:
        start = opened.read(6)
    if start == b"\x93NUMPY":
        from flowvision.io.formats.raw import NpyReader

        return NpyReader(file)
    if start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        from flowvision.io.formats.tiff import open_tiff

        return open_tiff(file)
    from flowvision.io.formats.photo import PhotoReader

    return PhotoReader(file)
