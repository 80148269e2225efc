"""Each detection's pixels, turned and scaled to lie as its model does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.errors import InputError
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.rasters import Image
from flowvision.engine.tables import Table, records
from flowvision.engine.values import Array
from flowvision.vision.verification.select import Detections

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.task import Task

SPLINE_REACH = 6  # A pixel farther off than this has under a thousandth of its effect.
NEAREST_DEPTH = 0.1  # A steep view's margin may reach the horizon.
MOST_PIXELS = 2**24
BITS = {np.dtype(np.uint8): 8, np.dtype(np.uint16): 16}


class Crops(Table):
    """An upright picture of each detection, in the same order. `detection` counts an image's from 1."""

    def pictures(self) -> list[Array]:
        """Floats in the image's own units, NaN where it has no data."""
        assert self.items is not None
        shapes = self.rows[["start", "count", "height", "width"]].tolist()
        return [self.items["pixel"][start : start + count].reshape(shape) for start, count, *shape in shapes]

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        shown = {name: self[name] for name in ("model", "x", "y", "angle", "width", "height")}
        return {"detection": np.arange(1, len(self) + 1) + rows_before, **shown}


def _grid(row: Any, margin: float, zoom: float) -> tuple[Array, Array]:
    """The model's coordinates of a crop's columns and rows. At a zoom of 1 they are its template's."""
    low, high = row["extent"].reshape(2, 2)
    sides = np.maximum(np.rint((high - low + 2 * margin) * zoom), 1)
    if sides.prod() > MOST_PIXELS:
        raise InputError(f"a crop would be {sides[0]:.0f} x {sides[1]:.0f} pixels; lower the zoom")
    across, down = (
        middle + (np.arange(side) - (side - 1) / 2) / zoom
        for middle, side in zip((low + high) / 2, sides, strict=True)
    )
    return across, down


def _project(matrix: Array, across: Array, down: Array) -> tuple[Array, Array]:
    x, y, depth = (a * across + b * down[:, None] + c for a, b, c in matrix)
    depth = np.maximum(depth, NEAREST_DEPTH)
    return x / depth, y / depth


def _blur(row: Any, zoom: float) -> float:
    """What keeps a crop that is smaller than the part from aliasing."""
    return 0.4 * float(np.sqrt(max((row["scale"] / zoom) ** 2 - 1, 0)))


def _footprint(row: Any, margin: float, zoom: float, frame: Box) -> Box:
    """The pixels that a crop is made from. No tile has a say in it, so a crop is the same for all."""
    x, y = _project(row["matrix"], *(axis[[0, -1]] for axis in _grid(row, margin, zoom)))
    box = Box(*(int(np.floor(side)) for side in (x.min(), y.min(), x.max() + 1, y.max() + 1)))
    return box.grow(SPLINE_REACH + int(4 * _blur(row, zoom))).clip(frame)


class _GatherFootprints(Gather):
    """A detection's bounds hold its outline, but its crop may reach any distance beyond."""

    def apply(self, task: Task, step: Step, arguments: dict[str, Any], tile: Tile) -> Any:
        settings = arguments["margin"], arguments["zoom"], tile.frame
        boxes = np.array([tile.window, *(_footprint(row, *settings) for row in arguments["detections"].rows)])
        window = Box(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())
        image = task.raster(step.wires["image"], window)
        return task.call(step, arguments | {"image": image}, Tile(tile.core, window, tile.frame))


@node(split=_GatherFootprints())
def align(
    detections: Detections,
    image: Image,
    *,
    margin: Annotated[float, param("The model's pixels to add on every side", ge=0, le=10_000)] = 0.0,
    zoom: Annotated[float, param("A crop's pixels to one of the model", gt=0, le=64)] = 1.0,
    tile: Tile,
) -> Crops:
    """Cut out each detection, with its turn, scale, slant and mirroring undone.

    A crop of a picture's detection matches its template pixel for pixel. Interpolation is by cubic splines.
    """
    pictures = [
        _resample(image.crop(_footprint(row, margin, zoom, tile.frame)), row, margin, zoom)
        for row in detections.rows
    ]
    heights, widths = np.array([each.shape for each in pictures], np.int64).reshape(-1, 2).T
    counts = heights * widths
    rows = records(
        **{name: detections[name] for name in ("ax", "ay", "x", "y", "angle")},
        model=detections["label"],
        start=np.cumsum(counts) - counts,
        count=counts,
        width=widths,
        height=heights,
        bits=np.full(len(counts), BITS.get(image.dtype, 0)),
    )
    pixels = np.concatenate([np.empty(0), *(each.ravel() for each in pictures)])
    return Crops(rows, records(pixel=pixels.astype(np.result_type(image.dtype, np.float32))))


def _resample(image: Image, row: Any, margin: float, zoom: float) -> Array:
    from scipy import ndimage

    x, y = _project(row["matrix"], *_grid(row, margin, zoom))
    places, grey = [y - image.box.top, x - image.box.left], image.pixels.astype(float)
    valid = np.ones(image.shape, bool) if image.valid is None else image.valid
    if not valid.all():
        # The nearest valid pixel stands in, so that a gap does not ring into its surroundings.
        grey = grey[tuple(ndimage.distance_transform_edt(~valid, None, False, True))]
    crop = ndimage.map_coordinates(ndimage.gaussian_filter(grey, _blur(row, zoom)), places, mode="nearest")
    return np.where(ndimage.map_coordinates(valid, places, order=0, mode="grid-constant"), crop, np.nan)
