"""One picture in grey, colour and 16 bits, and ways to write and read it."""

import warnings

import numpy as np
import rasterio
from PIL import Image

import flowvision as fv
from flowvision.io.images import find_images
from tests.scenes import blobs

GREY = blobs((300, 170))
RGB = np.stack([GREY, GREY[::-1], GREY[:, ::-1]], axis=-1)
LUMA = np.array(Image.fromarray(RGB).convert("L"))
DEEP = GREY.astype(np.uint16) * 251
UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}


def pixels(given, cache=None, **choice):
    return fv.read(given, **choice).compute(tile=70, cache=cache).values


def names(given):
    return [source.name for source in find_images(given)]


def counted(given):
    return int(fv.histogram(fv.read(given)).compute(tile=70, workers=1)["count"].sum())


def with_gdal(path, bands, mask=None, overviews=(), descriptions=(), **options):
    bands = bands.reshape(-1, *bands.shape[-2:])
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with warnings.catch_warnings(), rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(path, "w", dtype=bands.dtype, **shape, **options) as file:
            file.write(bands)
            if mask is not None:
                file.write_mask(mask)
            if overviews:
                file.build_overviews(list(overviews))
            if descriptions:
                file.descriptions = descriptions
    return path
