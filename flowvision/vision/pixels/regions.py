"""Measuring connected regions from exact integer sums."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Fragments, Stitch
from flowvision.engine.rasters import Image, Mask
from flowvision.engine.tables import ANCHOR, BOUNDS, Labelled, Table
from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import kernel
from flowvision.vision.pixels.histogram import LARGE_TILE
from flowvision.vision.pixels.plain import plain_pixels
from flowvision.vision.pixels.runs import Runs, label_runs, seam_contacts

MinArea = Annotated[int, param("Drop regions of fewer pixels", ge=1)]
MaxArea = Annotated[int | None, param("Drop regions of more pixels", ge=1)]

BLOCK = 64
SHAPE_FIELDS = [(name, "f8") for name in ("xx", "xy", "yy", "angle", "major_axis", "minor_axis")]
INTENSITY_FIELDS = [(f"{name}_intensity", "f8") for name in ("mean", "min", "max")]
REGION = np.dtype(
    [*ANCHOR, ("area", "i8"), ("x", "f8"), ("y", "f8"), *BOUNDS, *SHAPE_FIELDS, *INTENSITY_FIELDS]
)
# Positions are summed from the anchor, so the sums do not depend on the tile. Grey values are summed
# in multiples of `unit`.
SUM_NAMES = ("area", "x", "y", "xx", "xy", "yy", "grey")
GREY_FIELDS = [("least", "f8"), ("most", "f8"), ("unit", "f8")]
SUMS = np.dtype([*ANCHOR, *BOUNDS, *((name, "i8") for name in SUM_NAMES), *GREY_FIELDS])
JOINED_SUMS = np.dtype([*ANCHOR, *BOUNDS, *((name, "f8") for name in SUM_NAMES), *GREY_FIELDS])


class Regions(Labelled):
    """One row per region, anchored at its first pixel. See `measure_regions` for the columns."""


def _join_sums(fragments: Table, starts: Array, min_area: int, max_area: int | None) -> Regions:
    joined = np.empty(len(starts), JOINED_SUMS)
    keys = np.minimum.reduceat(fragments.keys(), starts)
    joined["ax"], joined["ay"], joined["unit"] = keys & 0xFFFFFFFF, keys >> 32, fragments["unit"][starts]
    for name in ("left", "top", "least"):
        joined[name] = np.minimum.reduceat(fragments[name], starts)
    for name in ("right", "bottom", "most"):
        joined[name] = np.maximum.reduceat(fragments[name], starts)

    # Python's integers take over where the moments of a huge region would overflow 64 bits.
    span = max(
        (joined["right"] - joined["left"]).max(initial=0), (joined["bottom"] - joined["top"]).max(initial=0)
    )
    exact: Any = np.int64 if span < 2**15 else object
    sizes = np.diff(starts, append=len(fragments))
    dx, dy = ((fragments[axis] - np.repeat(joined[axis], sizes)).astype(exact) for axis in ("ax", "ay"))
    area, x, y, xx, xy, yy, grey = (fragments[name].astype(exact) for name in SUM_NAMES)
    moved_x, moved_y = x + area * dx, y + area * dy
    second = xx + (x + moved_x) * dx, xy + x * dy + moved_y * dx, yy + (y + moved_y) * dy
    for name, terms in zip(SUM_NAMES, (area, moved_x, moved_y, *second, grey), strict=True):
        joined[name] = np.add.reduceat(terms, starts)
    return regions_from_sums(joined, np.arange(0), min_area, max_area)


@node(split=Stitch(_join_sums), tile=LARGE_TILE, ordered=True)
def measure_regions(
    mask: Mask, image: Image | None = None, *, min_area: MinArea = 1, max_area: MaxArea = None, tile: Tile
) -> Fragments[Regions]:
    """Find the 8-connected regions of a mask, and measure them.

    `label` counts from 1 in raster order. `x`, `y` is the centroid. The box `left`, `top`, `right`,
    `bottom` excludes its last two sides. `xx`, `xy`, `yy` are the central second moments per pixel, and
    `angle`, `major_axis`, `minor_axis` the ellipse that has them. The intensities are those of `image`
    in its own units, or NaN without one.
    """
    runs = label_runs(mask)
    sums = sum_runs(runs, image, tile.window)
    on_seam, contacts = seam_contacts(runs, tile)
    return Fragments(
        regions_from_sums(sums, on_seam, min_area, max_area), Table(sums.take(on_seam)), contacts
    )


def sum_runs(runs: Runs, image: Image | None, window: Box) -> Array:
    """`SUMS` for each object, from runs in the coordinates of `window`."""
    sums = _sum_positions(runs, window.left, window.top)
    if image is not None and runs.objects:
        pixels, unit = plain_pixels(image), 1.0
        line = np.zeros(image.shape[1] + BLOCK, pixels.dtype)
        if pixels.dtype.kind == "f" or pixels.dtype.itemsize > 4:
            # In fixed point the order of the additions cannot matter.
            largest = max(map(abs, image.extremes))
            unit = 2.0 ** (math.frexp(max(largest, 1e-290) if math.isfinite(largest) else 1)[1] - 32)
            line = line.astype(np.float64)
        zero = np.int32(0) if line.itemsize <= 2 else np.int64(0)
        _sum_grey(runs, read_only(pixels), unit, line, zero, sums)
    return sums


@kernel
def _sum_positions(runs: Runs, left: int, top: int) -> Array:
    sums = np.zeros(runs.objects, SUMS)
    seen = 0
    for row in range(len(runs.offsets) - 1):
        for run in range(np.uint64(runs.offsets[row]), np.uint64(runs.offsets[row + 1])):
            region = sums[runs.labels[run]]
            start, stop, y = left + runs.ends[run, 0], left + runs.ends[run, 1], top + row
            if runs.labels[run] == seen:
                seen += 1
                region.ax, region.ay, region.left, region.top, region.right = start, y, start, y, stop
                region.least, region.most, region.unit = np.inf, -np.inf, np.nan
            region.left, region.right, region.bottom = min(region.left, start), max(region.right, stop), y + 1
            count, dx, dy = stop - start, start - region.ax, y - region.ay
            steps = (count * (count - 1)) >> 1
            sum_x = count * dx + steps
            region.area += count
            region.x += sum_x
            region.y += count * dy
            region.xx += dx * (sum_x + steps) + np.int64(np.uint64(steps * (2 * count - 1)) // np.uint64(3))
            region.xy += sum_x * dy
            region.yy += count * dy * dy
    return sums


@kernel
def _sum_grey(runs: Runs, pixels: Array, unit: float, line: Array, zero: Any, sums: Array) -> None:
    """A run is read in whole blocks, filled up with its first pixel, so that no loop has a ragged end.

    `line` has room for a row in units, and `zero` the narrowest type that holds a block's sum.
    """
    for row in range(len(runs.offsets) - 1):
        source = np.ascontiguousarray(pixels[row])
        if line.itemsize == 8:
            for x in range(len(source)):
                line[x] = source[x] * (1 / unit)
        else:
            for x in range(len(source)):
                line[x] = source[x]
        for run in range(np.uint64(runs.offsets[row]), np.uint64(runs.offsets[row + 1])):
            start, stop = np.uint64(runs.ends[run, 0]), np.uint64(runs.ends[run, 1])
            total, filler, least, most = np.int64(0), line[start], line[start], line[start]
            while start < stop:
                count, part = np.uint8(min(stop - start, np.uint64(BLOCK))), zero
                for x in range(np.uint64(BLOCK)):
                    value = line[start + x]
                    value = value if np.uint8(x) < count else filler
                    part = type(zero)(part + type(zero)(value))
                    least, most = min(least, value), max(most, value)
                total, start = total + part - (BLOCK - count) * np.int64(filler), start + np.uint64(BLOCK)
            region = sums[runs.labels[run]]
            region.grey += total
            region.least, region.most, region.unit = min(region.least, least), max(region.most, most), unit


def regions_from_sums(sums: Array, skipped: Array, min_area: int, max_area: int | None) -> Regions:
    regions = np.empty(len(sums), REGION)
    return Regions(regions[: _measure(sums, skipped, min_area, float(max_area or math.inf), regions)])


@kernel
def _measure(sums: Array, skipped: Array, min_area: int, max_area: float, regions: Array) -> int:
    """`skipped` is in rising order."""
    count = passed = 0
    for index in range(len(sums)):
        total, region = sums[index], regions[count]
        is_skipped = passed < len(skipped) and skipped[passed] == index
        passed += is_skipped
        if is_skipped or not min_area <= total.area <= max_area:
            continue
        count += 1
        region.ax, region.ay, region.area = total.ax, total.ay, total.area
        region.left = total.left
        region.top = total.top
        region.right = total.right
        region.bottom = total.bottom
        area = float(total.area)
        dx, dy = total.x / area, total.y / area
        xx, xy, yy = total.xx / area - dx * dx, total.xy / area - dx * dy, total.yy / area - dy * dy
        region.x, region.y, region.xx, region.xy, region.yy = total.ax + dx, total.ay + dy, xx, xy, yy
        spread = math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
        region.angle = math.degrees(math.atan2(0 - 2 * xy, xx - yy)) / 2 if spread else 0.0
        region.major_axis = 4 * math.sqrt(max((xx + yy) / 2 + spread, 0.0))
        region.minor_axis = 4 * math.sqrt(max((xx + yy) / 2 - spread, 0.0))
        region.mean_intensity = total.grey * total.unit / area
        region.min_intensity, region.max_intensity = total.least * total.unit, total.most * total.unit
    return count
