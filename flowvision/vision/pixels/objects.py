"""Objects with their exact shapes, kept as runs of pixels and painted on demand."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.errors import InputError
from flowvision.engine.node import node
from flowvision.engine.patterns import Fragments, Gather, InOrder, Local, Stitch
from flowvision.engine.patterns.base import Reach, pixels_of
from flowvision.engine.rasters import Image, Labels, Mask
from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN, Labelled, Table, pixel_keys, records
from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import kernel
from flowvision.vision.pixels.regions import MaxArea, MinArea, Regions, regions_from_sums, sum_runs
from flowvision.vision.pixels.runs import Runs, label_runs, seam_contacts

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.node import Node
    from flowvision.engine.task import Task

RUN = np.dtype([("y", "i4"), ("left", "i4"), ("right", "i4")])
OBJECT = np.dtype([*ANCHOR, ("area", "i8"), *BOUNDS, *SPAN])


class Objects(Labelled):
    """Objects that do not overlap, each anchored at its first pixel: `label`, `area` and the box."""

    def paint(self, box: Box, values: Array | None = None) -> Array:
        """The pixels of `box`: each object's value on it and 0 elsewhere, or without values a mask."""
        assert self.items is not None
        values = np.ones(len(self), bool) if values is None else values
        canvas = np.zeros(box.shape, values.dtype)
        _paint(self.rows, self.items, read_only(np.ascontiguousarray(values)), box.left, box.top, canvas)
        return canvas

    def between(self, min_area: int, max_area: int | None) -> Objects:
        return self.where((self["area"] >= min_area) & (self["area"] <= (max_area or math.inf)))


class NumberedObjects(Objects):
    """Objects that know their `label`, in whichever tile they are seen."""


@kernel
def _paint(objects: Array, runs: Array, values: Array, left: int, top: int, canvas: Array) -> None:
    for index in range(len(objects)):
        for run in runs[objects[index].start : objects[index].start + objects[index].count]:
            if 0 <= run.y - top < len(canvas):
                canvas[run.y - top, max(run.left - left, 0) : max(run.right - left, 0)] = values[index]


def _objects_of(owners: Array, y: Array, left: Array, right: Array) -> Objects:
    """One object for each owner of some runs. Owners count from 0, and the runs are in raster order."""
    columns = (np.array(each, np.int64) for each in (owners, y, left, right))
    return Objects(*_sort_runs(np.bincount(owners), *columns))


@kernel
def _sort_runs(counts: Array, owners: Array, y: Array, left: Array, right: Array) -> tuple[Array, Array]:
    """Runs that abut become one, which leaves an unused place after the object's last."""
    rows, runs = np.zeros(len(counts), OBJECT), np.zeros(len(owners), RUN)
    for owner in range(1, len(rows)):
        rows[owner].start = rows[owner - 1].start + counts[owner - 1]
    for index in range(len(owners)):
        row = rows[owners[index]]
        if not row.count:
            row.ax, row.ay, row.left, row.top = left[index], y[index], left[index], y[index]
        last = runs[row.start + max(row.count - 1, 0)]
        if row.count and last.y == y[index] and last.right == left[index]:
            last.right = right[index]
        else:
            run = runs[row.start + row.count]
            run.y, run.left, run.right, row.count = y[index], left[index], right[index], row.count + 1
        row.left = min(row.left, left[index])
        row.right = max(row.right, right[index])
        row.bottom = y[index] + 1
        row.area += right[index] - left[index]
    return rows, runs


def objects_in(labels: Array, box: Box) -> Objects:
    """One object for each label but 0 of the pixels of `box`."""
    labels = np.pad(labels, ((0, 0), (1, 1)))
    changes = labels[:, 1:] != labels[:, :-1]
    y, left = np.nonzero(changes & (labels[:, 1:] != 0))
    right = np.nonzero(changes & (labels[:, :-1] != 0))[1]
    owners = np.unique(labels[y, left + 1], return_inverse=True)[1]
    return _objects_of(owners, y + box.top, left + box.left, right + box.left).in_order()


def join_objects(fragments: Table, starts: Array, min_area: int, max_area: int | None) -> Objects:
    runs = fragments.compact().items
    assert runs is not None
    owners = np.repeat(np.searchsorted(starts, np.arange(len(fragments)), "right") - 1, fragments["count"])
    runs = runs.take(order := np.argsort(pixel_keys(runs["left"], runs["y"]), kind="stable"))
    joined = _objects_of(owners[order], runs["y"], runs["left"], runs["right"])
    return joined.between(min_area, max_area).compact()


@node(split=Stitch(join_objects))
def find_objects(
    mask: Mask, *, min_area: MinArea = 1, max_area: MaxArea = None, tile: Tile
) -> Fragments[Objects]:
    """Find the 8-connected regions of a mask, with their shapes. To only measure, use `measure_regions`."""
    runs = label_runs(mask)
    y = np.repeat(np.arange(tile.core.top, tile.core.bottom), np.diff(runs.offsets))
    objects = _objects_of(runs.labels, y, *(runs.ends + tile.core.left).T)
    on_seam, contacts = seam_contacts(runs, tile)
    inside = objects.take(np.delete(np.arange(len(objects)), on_seam))
    return Fragments(inside.between(min_area, max_area), objects.take(on_seam), contacts)


@node(split=Gather())
def measure_objects(objects: Objects, image: Image | None = None, *, tile: Tile) -> Regions:
    """Measure objects as `measure_regions` does."""
    runs, box = objects.compact().items, objects.extent() if image is None else tile.window
    assert runs is not None
    order = np.argsort(pixel_keys(runs["left"], runs["y"]), kind="stable")
    ends = np.stack([runs["left"], runs["right"]], axis=1)[order] - np.int32(box.left)
    offsets = np.searchsorted(runs["y"][order], np.arange(box.top, box.bottom + 1))
    labels = np.repeat(np.arange(len(objects), dtype=np.uint32), objects["count"])[order]
    sums = sum_runs(Runs(read_only(ends), read_only(offsets), read_only(labels), len(objects)), image, box)
    return regions_from_sums(sums, np.arange(0), 1, None)


@node(split=InOrder())
def number_objects(objects: Objects, *, tile: Tile) -> NumberedObjects:
    """Number objects from 1 in raster order, as their tables do."""
    labels = np.arange(1, len(objects) + 1, dtype=np.uint32) + np.uint32(tile.rows_before)
    columns = {name: objects[name] for name in OBJECT.names or ()}
    return NumberedObjects(records(label=labels, **columns), objects.items)


@node(halo=0, store=False)
def paint_labels(objects: NumberedObjects, *, tile: Tile) -> Labels:
    """Give each pixel the label of the object that covers it, or 0."""
    return Labels(objects.paint(tile.window, objects["label"]))


@dataclass(frozen=True)
class Labeller(Local):
    """The node labels a window in any way that it likes, and the engine makes `Objects` of that.

    `halo` is the largest width or height of an object. A larger one is an error, never a wrong result.
    The node may look `context` pixels beyond an object to decide what belongs to it.
    """

    context: Reach = 0

    def output_type(self, returned: Any) -> Any:
        return Objects if returned is Labels else returned

    def check(self, node: Node) -> None:
        super().check(node)
        self.check_reach(self.context, node)

    def reach(self, arguments: dict[str, Any]) -> int:
        return super().reach(arguments) + pixels_of(self.context, arguments) + 1

    def apply(self, task: Task, step: Step, arguments: dict[str, Any], tile: Tile) -> Objects:
        objects = objects_in(np.asarray(task.call(step, arguments, tile)), tile.window)
        objects = objects.anchored_in(tile.core).compact()
        _check_size(objects, pixels_of(self.halo, arguments))
        return objects


def _check_size(objects: Table, largest: int) -> None:
    left, top, right, bottom = objects.bounds()
    if len(large := objects.where(np.maximum(right - left, bottom - top) > largest)):
        raise InputError(
            f"the object at x={large['ax'][0]}, y={large['ay'][0]} is over {largest} pixels across; "
            "raise the largest size that the labelling node allows"
        )
