"""A Zarr array, a group that holds one, or the full-size level of an OME-Zarr image."""

from __future__ import annotations

from typing import Any

import numpy as np
import zarr

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.rasters import Patch
from flowvision.engine.sources import CHANNEL_NAMES, grey_patch, image_frame
from flowvision.io.files import File


def _find_array(node: Any) -> tuple[Any, list[str]]:
    """The array, and the names of its axes if it gives them."""
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
        return node, list(names or ())  # type: ignore[arg-type]
    if scales := node.attrs.get("ome", node.attrs).get("multiscales"):
        axes = [axis["name"] if isinstance(axis, dict) else axis for axis in scales[0].get("axes", "tczyx")]
        return node[scales[0]["datasets"][0]["path"]], axes
    found = [child for name, child in node.members() if getattr(child, "ndim", 0) >= 2 or name.isdigit()]
    if len(found) != 1:
        raise InputError(f"the Zarr group holds {len(found)} images; give the path of one")
    return _find_array(found[0])


class ZarrReader:
    def __init__(self, file: File) -> None:
        self.array, names = _find_array(zarr.open(file.url, mode="r"))
        shape = self.array.shape
        if {"y", "x"} <= set(names):
            self.axes = [names.index("y"), names.index("x")]
            # Three channels are taken for colour; any other number would be mixed without meaning.
            self.axes += [
                axis for axis, name in enumerate(names) if name in CHANNEL_NAMES and shape[axis] == 3
            ]
        else:
            leading = next((axis for axis, size in enumerate(shape[:-2]) if size > 1), max(len(shape) - 2, 0))
            self.axes = list(range(leading if len(shape) > 3 or shape[-1:] > (4,) else 0, len(shape)))
        for axis, size in enumerate(shape):
            if axis not in self.axes and size > 1:
                raise InputError(
                    f"the image has {size} planes along '{names[axis]}'; save each as an image of its own"
                )
        self.frame = image_frame(tuple(shape[axis] for axis in self.axes), self.array.dtype, "the Zarr array")

    def read(self, box: Box) -> Patch:
        chosen = dict(zip(self.axes, (*box.within(self.frame), slice(None)), strict=False))
        pixels = self.array[tuple(chosen.get(axis, 0) for axis in range(self.array.ndim))]
        return grey_patch(pixels.transpose(np.argsort(np.argsort(self.axes))), box)
