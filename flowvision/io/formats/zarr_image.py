"""A Zarr array, an OME-Zarr image, or a group that holds them, as xarray and others write it."""

from __future__ import annotations

import base64
import itertools
import math
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr

from flowvision.engine.errors import InputError
from flowvision.engine.placement import IDENTITY, Placement, planar_names, short_unit
from flowvision.engine.places import zarr_store
from flowvision.engine.sources import CHANNEL_NAMES, no_data_of
from flowvision.engine.values import Array
from flowvision.io.files import File
from flowvision.io.formats import OUTPUT_ATTRIBUTE
from flowvision.io.formats.arrays import array_pages, channel_names
from flowvision.io.formats.base import Page, check_whole


@dataclass
class Unpacked:
    """Whole numbers that stand for floats, by the conventions of netCDF."""

    array: Any
    no_data: float | None
    scale_factor: float = 1
    add_offset: float = 0
    dtype = np.dtype(float)

    @property
    def shape(self) -> Any:
        return self.array.shape

    def __getitem__(self, index: Any) -> Array:
        packed = self.array[index]
        return np.where(
            packed == self.no_data, np.nan, packed.astype(float) * self.scale_factor + self.add_offset
        )


def open_pages(file: File) -> list[Page]:
    node, parent = _open(file, file.path), None
    if isinstance(node, zarr.Group):
        return _group_pages(node)
    with suppress(FileNotFoundError):
        parent = _open(file, file.path.rpartition("/")[0])
    return _array_pages(node, parent if isinstance(parent, zarr.Group) else None)


def _open(file: File, path: str) -> Any:
    return zarr.open(zarr_store(path if file.is_local else file.filesystem.unstrip_protocol(path)), mode="r")


def _group_pages(group: Any) -> list[Page]:
    if (ome := group.attrs.get("ome", group.attrs)).get("multiscales"):
        return _ome_pages(group, ome)
    members = dict(group.members())
    coordinates = {name for each in members.values() for name in each.attrs.get("coordinates", "").split()}
    images = [
        name for name, each in members.items() if getattr(each, "ndim", 0) >= 2 and name not in coordinates
    ]
    if len(images) == 1:
        return _array_pages(members[images[0]], group)
    # Bio-Formats numbers the images of one file.
    series = sorted((name for name in members if name.isdigit()), key=int)
    if images or not series:
        names = f": {', '.join(sorted(images or members)[:9])}" * bool(members)
        raise InputError(f"the Zarr group holds {len(images)} images; give the path of one{names}")
    return [page for name in series for page in _group_pages(members[name])]


def _checked(array: Any) -> Any:
    *others, height, width = 1, 1, *sorted(array.chunks)
    check_whole("a chunk", width, height * math.prod(others), array.dtype.itemsize)
    return array


def _array_pages(array: Any, group: Any) -> list[Page]:
    attributes = dict(array.attrs)
    names = getattr(array.metadata, "dimension_names", None) or attributes.get("_ARRAY_DIMENSIONS", ())
    # In Zarr 2, xarray keeps the mark as the array's fill value; in Zarr 3, a float as text.
    if "_ARRAY_DIMENSIONS" in attributes and not (group and "multiscales" in group.attrs):
        attributes.setdefault("_FillValue", array.metadata.fill_value)
    if isinstance(mark := attributes.get("_FillValue"), str):
        (attributes["_FillValue"],) = struct.unpack("<d", base64.standard_b64decode(mark))
    wanted = [*names, attributes.get("grid_mapping"), *attributes.get("coordinates", "").split()]
    beside = {name: group[name] for name in wanted if group and name and name in group}
    labels = next((beside[name][...] for name in CHANNEL_NAMES if name in beside), ())
    placement = Placement.of_coordinates(beside, attributes) if planar_names(names) else None
    array, no_data = _checked(array), no_data_of(attributes)
    if packing := {name: attributes[name] for name in ("scale_factor", "add_offset") if name in attributes}:
        array, no_data = Unpacked(array, no_data, **packing), None
    return array_pages([array], names, channel_names(labels), no_data, placement=placement)


def _ome_pages(group: Any, ome: Any) -> list[Page]:
    image = ome["multiscales"][0]
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in image.get("axes", "tczyx")]
    names = ["c" if axis.get("type") == "channel" else axis["name"].lower() for axis in axes]
    y, x = map(names.index, planar_names(names) or names[-2:])
    unit = short_unit(axes[x].get("unit", ""))

    def placed(*holders: Any) -> Placement:
        placement = Placement(IDENTITY, unit)
        steps = [step for each in holders for step in each.get("coordinateTransformations", ())]
        for step in reversed(steps):
            scale, shift = step.get("scale", [1] * len(axes)), step.get("translation", [0] * len(axes))
            placement = placement.after((scale[x], 0, shift[x], 0, scale[y], shift[y]))
        return placement

    # People copy the first levels of a large pyramid, or write only those.
    first, *coarser = image["datasets"]
    datasets = [first, *itertools.takewhile(lambda each: each["path"] in group, coarser)]
    arrays = [_checked(group[each["path"]]) for each in datasets]
    placements = [placed(each, image) for each in datasets]
    full = placements[0]
    levels = tuple(full.inverse().after(each.matrix).matrix for each in placements)
    placement = full if unit or full.pixel_size != (1, 1) else None
    if OUTPUT_ATTRIBUTE in group.attrs and "crs" in group.attrs:
        placement = Placement.on_map(group.attrs["transform"], group.attrs["crs"], from_corner=True)
    channels = [each.get("label") or "" for each in ome.get("omero", {}).get("channels", ())]
    channels = channels if "c" in names and len(channels) == arrays[0].shape[names.index("c")] else []
    return array_pages(arrays, names, channels, placement=placement, levels=levels)
