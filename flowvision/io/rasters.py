"""Writing images, masks and labels as OME-Zarr 0.5, each tile from the worker that has it."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from flowvision.engine.blueprint import Ref
from flowvision.engine.boxes import Box, Grid
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.rasters import Labels
from flowvision.engine.task import Task
from flowvision.engine.values import Array
from flowvision.io.formats import OUTPUT_ATTRIBUTE

BLOCK = 2048  # Each block fills whole chunks at every level, so no two tasks write one chunk.
LARGEST_CHUNK = 1024
MOST_LEVELS = 6


def write_raster(evaluation: Evaluation, ref: Ref, url: str) -> None:
    """Coarser levels take every second pixel, so masks and labels keep their values."""
    import zarr

    evaluation.ensure(ref.name)
    grid = Grid(evaluation.workspace.frames[ref.name], BLOCK)
    (dtype,) = evaluation.map(None, functools.partial(_dtype, ref), [grid.frame.corner(64)])
    levels = [level for level in range(MOST_LEVELS) if not level or max(grid.frame.shape) >> level >= 512]
    corner = [float(grid.frame.top), float(grid.frame.left)]
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [2.0**level] * 2},
                {"type": "translation", "translation": corner},
            ],
        }
        for level in levels
    ]
    axes = [{"name": name, "type": "space"} for name in "yx"]
    ome: dict[str, Any] = {
        "version": "0.5",
        "multiscales": [{"name": ref.name, "axes": axes, "datasets": datasets}],
    }
    if issubclass(evaluation.context.blueprint.kind(ref), Labels):
        ome["image-label"] = {}
    group = zarr.create_group(url, attributes={"ome": ome, OUTPUT_ATTRIBUTE: 1}, overwrite=True)
    arrays = [
        group.create_array(
            str(level),
            shape=tuple(-(-side // 2**level) for side in grid.frame.shape),
            dtype=dtype,
            chunks=(min(BLOCK >> level, LARGEST_CHUNK),) * 2,
            dimension_names=["y", "x"],
            config={"write_empty_chunks": True},
        )
        for level in levels
    ]
    for _ in evaluation.map(None, functools.partial(_write_block, ref, grid, arrays), range(len(grid))):
        pass


def _pixels(ref: Ref, task: Task, box: Box) -> Array:
    pixels = task.raster(ref, box).filled()
    return pixels.view(np.uint8) if pixels.dtype == bool else pixels


def _dtype(ref: Ref, task: Task, box: Box) -> Any:
    return _pixels(ref, task, box).dtype


def _write_block(ref: Ref, grid: Grid, arrays: list[Any], task: Task, index: int) -> None:
    pixels, (rows, columns) = _pixels(ref, task, grid[index]), grid[index].within(grid.frame)
    for level, array in enumerate(arrays):
        part = pixels[:: 2**level, :: 2**level]
        top, left = rows.start >> level, columns.start >> level
        array[top : top + part.shape[0], left : left + part.shape[1]] = part
