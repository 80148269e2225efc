"""Upright crops as image files, and as one array."""

from __future__ import annotations

import numpy as np

from flowvision.delivery.draft import Draft, file_name
from flowvision.engine.values import Array
from flowvision.io.tables import Columns
from flowvision.vision.verification.align import Crops


def write_crops(crops: Crops, columns: Columns, draft: Draft, folder: str) -> Columns:
    """The columns, with each crop's `file`: a PNG as deep as the image, or else a TIFF of floats."""
    import imagecodecs

    names = []
    for picture, row, number in zip(crops.pictures(), crops.rows, columns["detection"], strict=True):
        names.append(f"{folder}/{number:04}-{file_name(row['model'])}.{'png' if row['bits'] else 'tif'}")
        if row["bits"]:
            white, valid = 2 ** int(row["bits"]) - 1, ~np.isnan(picture)
            grey = np.rint(np.nan_to_num(picture)).clip(0, white)
            pixels = grey if valid.all() else np.dstack([grey, white * valid])
            content = imagecodecs.png_encode(pixels.astype(f"uint{row['bits']}"))
        else:
            content = imagecodecs.tiff_encode(picture)
        draft.write(names[-1], bytes(content))
    return columns | {"file": np.array(names, str)}


def stack_crops(tables: list[Crops]) -> Array:
    """One picture for each row. Smaller ones are padded with NaN, below and to the right."""
    pictures = [picture for table in tables for picture in table.pictures()]
    shape = np.max([(0, 0), *(picture.shape for picture in pictures)], axis=0)
    stack = np.full((len(pictures), *shape), np.nan, np.result_type(np.float32, *{p.dtype for p in pictures}))
    for layer, picture in zip(stack, pictures, strict=True):
        layer[: picture.shape[0], : picture.shape[1]] = picture
    return stack
