"""Arrays of any number of dimensions as pages, by the names of their axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.placement import planar_names
from flowvision.engine.sources import CHANNEL_NAMES, ArraySource, image_frame
from flowvision.engine.values import Array
from flowvision.io.formats.base import COLOURS, Page, check_planes

COLOUR_NAMES = ({"", "1", "r", "red"}, {"", "2", "g", "green"}, {"", "3", "b", "blue"})


class Slab:
    """Some axes of a stored array, in another order. Nothing is read until it is sliced."""

    def __init__(self, array: Any, index: tuple[int | slice, ...], axes: list[int]) -> None:
        self.array, self.index, self.axes, self.dtype = array, index, axes, array.dtype
        self.shape = tuple(array.shape[axis] for axis in axes)

    def __getitem__(self, window: tuple[slice, slice]) -> Array:
        chosen = dict(zip(self.axes, window, strict=False))
        part = self.array[tuple(chosen.get(axis, whole) for axis, whole in enumerate(self.index))]
        turned: Array = np.transpose(part, _ranks(self.axes))
        return turned


def _ranks(axes: list[int]) -> list[int]:
    return [sorted(axes).index(axis) for axis in axes]


def _cut(array: Any, fixed: dict[int, int], axes: list[int]) -> Any:
    index = tuple(fixed.get(axis, slice(None)) for axis in range(len(array.shape)))
    if not fixed and axes == sorted(axes):
        return array
    if hasattr(array, "dims"):
        return array[index].transpose(*(array.dims[axis] for axis in axes))
    return array[index].transpose(_ranks(axes)) if hasattr(array, "transpose") else Slab(array, index, axes)


def array_pages(
    arrays: Sequence[Any],
    dimensions: Sequence[Any] = (),
    channels: Sequence[str] = (),
    no_data: float | None = None,
    **facts: Any,
) -> list[Page]:
    """`arrays` are the levels of a pyramid, and `facts` further fields of `Page`.

    Every axis but y, x and the channels counts pages, the last one fastest.
    """
    shape, dtype, names = tuple(arrays[0].shape), arrays[0].dtype, list(dimensions)
    if len(shape) < 2 or 0 in shape:
        raise InputError(f"the array has the shape {shape}; an image has a height and a width")
    across = next((axis for axis, name in enumerate(names) if name in CHANNEL_NAMES), None)
    is_named = across is not None
    if named := planar_names(names):
        plane = [names.index(name) for name in named]
    else:
        across = len(shape) - 1 if across is None and len(shape) > 2 and shape[-1] <= 4 else across
        plane = [axis for axis in range(len(shape)) if axis != across][-2:]
    image_frame(tuple(shape[axis] for axis in plane), dtype, "the array")
    others = [axis for axis in range(len(shape)) if axis not in (*plane, across)]
    count, pages = 1 if across is None else shape[across], math.prod(shape[axis] for axis in others)
    check_planes(count * pages)
    # Along a named axis, a second or fourth channel is more likely data than opacity.
    is_picture = not is_named or (
        (count == 3 or (count == 4 and dtype == np.uint8 and names[across or 0] not in ("c", "C")))
        and all(name.lower() in usual for name, usual in zip(channels, COLOUR_NAMES, strict=False))
    )
    is_colour = is_picture and count >= 3
    if pages > 1 and not named and not is_named:
        facts["doubt"] = (
            f"the array has the shape {shape}; ask for all its pages if it is a stack of images, "
            "or name its dimensions with xarray"
        )

    def open_page(place: tuple[int, ...], level: int, channel: int | None) -> ArraySource:
        fixed, axes = dict(zip(others, place, strict=True)), plane
        if across is not None and is_picture:
            axes = [*plane, across]
        elif across is not None:
            fixed[across] = channel or 0
        return ArraySource(
            _cut(arrays[level], fixed, axes), channel=channel if is_colour else None, no_data=no_data
        )

    shown = COLOURS if is_colour else ("",) if is_picture else tuple(channels) or ("",) * count
    return [
        Page(functools.partial(open_page, place), shown, is_colour, **facts)
        for place in np.ndindex(*(shape[axis] for axis in others))
    ]


def channel_names(labels: Any) -> list[str]:
    """Numbers are no names: channels are counted from 1, whatever their coordinate."""
    return [each if isinstance(each, str) else "" for each in np.atleast_1d(labels).tolist()]
