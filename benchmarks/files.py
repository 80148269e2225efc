"""Reading files, against each format's own library."""

import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
import zarr
from PIL import Image

import flowvision as fv
from benchmarks.common import grey, mosaic, seconds, show


def _write(folder, image):
    tifffile.imwrite(folder / "lzw-strips.tif", image, rowsperstrip=8, compression="lzw")
    tifffile.imwrite(folder / "zstd-tiles.tif", image, tile=(256, 256), compression="zstd")
    tifffile.imwrite(folder / "16-pages.tif", image.reshape(16, 256, -1), compression="zlib")
    Image.fromarray(image).save(folder / "grey.png")
    Image.fromarray(np.dstack([image] * 3)).save(folder / "colour.jpg")
    zarr.create_array(folder / "chunks.zarr", data=image, chunks=(512, 512))


def _bare(path):
    if path.suffix == ".tif":
        return tifffile.imread(path, maxworkers=1)
    return zarr.open_array(path)[...] if path.is_dir() else grey(path)


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), image := mosaic(data, 4096))
        for path in sorted(Path(folder).iterdir()):
            ours, peer = (
                image.size / 1e6 / seconds(read, clock=time.process_time)
                for read in (lambda p=path: fv.read(p).compute(workers=1), lambda p=path: _bare(p))
            )
            show(f"{path.name}, 4096²", f"{ours:.0f} Mpx/s", f"{peer:.0f} Mpx/s")
