"""Where pixels come from. A source is small, picklable, and opens itself wherever it is read."""

from __future__ import annotations

import numbers
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.fingerprint import digest
from flowvision.engine.placement import Placement, planar_names
from flowvision.engine.rasters import Patch, Raster, Template
from flowvision.engine.survey import WIDENING, is_widened
from flowvision.engine.values import Array

if TYPE_CHECKING:
    from flowvision.engine.store import Store

# ITU-R 601 luma in 16-bit fixed point; the weights sum to one, so grey stays as it is.
LUMA = (19595, 38470, 7471)
LUMA_BAND_PIXELS = 2**17
CHANNEL_NAMES = ("band", "bands", "c", "C", "channel", "channels", "color", "colour", "rgb", "rgba")
LONGEST_SIDE = 2**22
MOST_PIXELS = 2**40


class Source(ABC):
    """One image. `name` is what the results call it."""

    name: str
    held_pixels = 0  # Those that would travel with the source if it were sent to a worker.
    placement: Placement | None = None

    @property
    def location(self) -> str:
        """Where it is, for messages."""
        return self.name

    @property
    def label(self) -> str:
        """What the results call a model. Found without opening it."""
        return str(self.settings.get("label") or self.name)

    @property
    def settings(self) -> dict[str, Any]:
        """What becomes a model's `Template.settings`. The content digest must cover them."""
        return {}

    @abstractmethod
    def frame(self) -> Box:
        """The pixels that exist, found without decoding them."""

    @abstractmethod
    def read(self, box: Box) -> Patch:
        """Grey values and their validity."""

    def read_colours(self, box: Box) -> list[Array]:
        """Red, green and blue, if the grey values are made of them."""
        return []

    @abstractmethod
    def content_digest(self, memory: Store | None) -> str:
        """A hash of the content. A source may keep notes in `memory` that spare it reading again."""

    def fresh(self) -> Source:
        """A source for one evaluation, which takes with it whatever it opens and decodes."""
        return self

    def for_run(self, run: str) -> Source:
        """A source that may share what it learns with others of the run that has this unique name."""
        return self

    def shared(self, folder: str, client: Any) -> Source:
        """A source that any worker can read by itself, using a shared scratch `folder` if need be."""
        return self


class Unopened(Source):
    """Stands for a model while only its key is wanted, since it may have to be drawn to learn its size."""

    def __init__(self, source: Source) -> None:
        self.source, self.name = source, source.name

    @property
    def location(self) -> str:
        return self.source.location

    def frame(self) -> Box:
        return Box(0, 0, 1, 1)

    def read(self, box: Box) -> Patch:
        raise AssertionError("a key needs no pixels")

    def content_digest(self, memory: Store | None) -> str:
        return self.source.fresh().content_digest(memory)


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and hasattr(value, "__getitem__")


def image_frame(shape: tuple[int, ...], dtype: Any, name: str) -> Box:
    """The frame of an array of grey or colour pixels, which has its channels last."""
    if len(shape) not in (2, 3) or (len(shape) == 3 and not 1 <= shape[2] <= 4) or 0 in shape:
        raise InputError(
            f"{name} has the shape {shape}; an image is (height, width) or (height, width, 1 to 4 channels). "
            "Give several images as a list, or ask for its pages"
        )
    if np.dtype(dtype).kind not in "buif":
        raise InputError(f"{name} holds {dtype} values; an image holds real numbers")
    if max(shape) > LONGEST_SIDE or shape[0] * shape[1] > MOST_PIXELS:
        raise InputError(
            f"{name} is too large at {shape[1]} x {shape[0]}: an image may have {LONGEST_SIDE:,} pixels "
            f"a side and {MOST_PIXELS:,} in all"
        )
    return Box(0, 0, shape[1], shape[0])


def grey_patch(
    pixels: Array,
    box: Box,
    valid: Array | None = None,
    channel: int | None = None,
    no_data: float | None = None,
) -> Patch:
    """Colour becomes luma in the same dtype, unless one `channel` is wanted.

    A pixel is invalid if it is wholly transparent, or `no_data` in every channel that is used.
    """
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    alpha, masks = None, [] if valid is None else [valid]
    if pixels.ndim == 3:
        if pixels.shape[2] in (2, 4):
            alpha, pixels = np.ascontiguousarray(pixels[..., -1]), pixels[..., :-1]
            masks.append(alpha > 0)
        if channel is not None or pixels.shape[2] == 1:
            pixels = np.ascontiguousarray(pixels[..., channel or 0])
    if no_data is not None:
        masks.append(np.asarray(np.atleast_3d(pixels != no_data).any(axis=2)))
    valid = np.logical_and.reduce(masks) if masks else None
    return Patch.of(_luma(pixels) if pixels.ndim == 3 else pixels, box, valid, alpha)


def _luma(colour: Array) -> Array:
    """In bands that stay in the processor's cache."""
    grey, rows = np.empty(colour.shape[:2], colour.dtype), max(LUMA_BAND_PIXELS // max(colour.shape[1], 1), 1)
    for top in range(0, len(grey), rows):
        grey[top : top + rows] = _band_luma(colour[top : top + rows])
    return grey


def _band_luma(colour: Array) -> Array:
    whole = colour.dtype.kind != "f"
    wide = np.float64 if not whole else np.uint32 if colour.dtype in (np.uint8, np.uint16) else np.int64
    total = np.multiply(colour[..., 0], LUMA[0], dtype=wide, casting="unsafe")
    for channel in (1, 2):
        total += np.multiply(colour[..., channel], LUMA[channel], dtype=wide, casting="unsafe")
    grey: Array = ((total + 0x8000) >> 16 if whole else total / 0x10000).astype(colour.dtype)
    if colour.dtype == np.uint16:
        # Bytes that were widened to 16 bits give the grey that they gave before.
        each = is_widened(colour)
        if (widened := each[..., 0] & each[..., 1] & each[..., 2]).any():
            np.copyto(grey, ((total // WIDENING + 0x8000) >> 16) * WIDENING, "unsafe", widened)
    return grey


def no_data_of(attributes: Mapping[str, Any]) -> float | None:
    """The value that marks missing pixels, by the conventions of netCDF and rioxarray."""
    marks = (attributes.get(name) for name in ("_FillValue", "missing_value", "nodata"))
    return next((np.asarray(mark).item() for mark in marks if isinstance(mark, numbers.Real)), None)


class ArraySource(Source):
    """A NumPy, masked, Dask, Zarr or xarray array. `channel` picks one of its colours."""

    def __init__(
        self,
        array: Any,
        name: str = "array",
        settings: dict[str, Any] | None = None,
        channel: int | None = None,
        no_data: float | None = None,
    ) -> None:
        self._settings = array.settings if isinstance(array, Template) else settings or {}
        if hasattr(array, "dims"):
            last = [dimension for dimension in array.dims if dimension in CHANNEL_NAMES]
            planar = planar_names(array.dims) or ()
            no_data = no_data_of(array.attrs)
            self.placement = Placement.of_coordinates(array.coords, array.attrs)
            array = array.transpose(..., *planar, *last).variable
        elif isinstance(array, Raster):
            valid = getattr(array, "valid", None)
            array = array.pixels if valid is None else np.ma.masked_array(array.pixels, ~valid)
        self.array, self.name, self.channel, self.no_data = array, name, channel, no_data
        self._frame = image_frame(tuple(array.shape), array.dtype, name)
        self.held_pixels = self._frame.area

    @property
    def settings(self) -> dict[str, Any]:
        return self._settings

    def frame(self) -> Box:
        return self._frame

    def _samples(self, box: Box) -> tuple[Array, Array | None]:
        part = self.array[box.within(self._frame)]
        if getattr(part, "chunks", None) is not None:
            # This already runs in a task, so the array's own graph must not start a scheduler.
            part = part.compute(scheduler="synchronous")
        if np.ma.is_masked(part):
            return part.data, np.logical_not(np.atleast_3d(part.mask).any(axis=2))
        return np.asarray(part), None

    def read(self, box: Box) -> Patch:
        samples, valid = self._samples(box)
        return grey_patch(samples, box, valid, self.channel, self.no_data)

    def read_colours(self, box: Box) -> list[Array]:
        if self.channel is not None or tuple(self.array.shape[2:]) < (3,):
            return []
        return list(np.moveaxis(self._samples(box)[0], 2, 0)[:3])

    def content_digest(self, memory: Store | None) -> str:
        height, width = self._frame.shape
        content = xxhash.xxh3_128()
        band = max(2**26 // width, 1)
        for top in range(0, height, band):
            samples, valid = self._samples(Box(0, top, width, min(top + band, height)))
            content.update(np.ascontiguousarray(samples).data)
            content.update(b"all" if valid is None else np.packbits(valid).tobytes())
        layout = tuple(self.array.shape), samples.dtype.str, self.channel, self.no_data
        return digest(content.hexdigest(), layout, sorted(self.settings.items()))

    def shared(self, folder: str, client: Any) -> Source:
        import dask.array
        import zarr

        array: Any = getattr(self.array, "data", None) if hasattr(self.array, "dims") else self.array
        is_lazy = isinstance(array, dask.array.Array)
        if not is_lazy and (type(array) is not np.ndarray or array.nbytes < 2**24):
            return self
        chunks = (1024, 1024, *self.array.shape[2:])
        copy: Any = zarr.create_array(folder, shape=self.array.shape, dtype=self.array.dtype, chunks=chunks)
        if is_lazy:
            dask.array.store(dask.array.rechunk(array, chunks), copy, lock=False, scheduler=client)
        else:
            copy[...] = array
        source = ArraySource(copy, self.name, self.settings, self.channel, self.no_data)
        source.placement = self.placement
        return source
