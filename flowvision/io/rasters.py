"""Writing images, masks and labels as OME-Zarr 0.5, each tile from the worker that has it."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from flowvision.engine.blueprint import Ref
from flowvision.engine.boxes import Box, Grid
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.placement import IDENTITY, UNITS, Placement
from flowvision.engine.places import zarr_store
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
    corner = (1, 0, grid.frame.left, 0, 1, grid.frame.top)
    placement = (evaluation.placement(ref) or Placement(IDENTITY)).after(corner)
    across, down = placement.pixel_size
    # OME-Zarr's axes cannot run backwards or askew, so a map's position is noted apart.
    left, top = (grid.frame.left * across, grid.frame.top * down) if placement.crs else placement.apply(0, 0)
    on_map = {"crs": placement.crs, "transform": list(placement.corner_matrix)} if placement.crs else {}
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [down * 2**level, across * 2**level]},
                {"type": "translation", "translation": [float(top), float(left)]},
            ],
        }
        for level in levels
    ]
    unit = {"unit": UNITS[placement.unit][0]} if placement.unit in UNITS else {}
    axes = [{"name": name, "type": "space", **unit} for name in "yx"]
    ome: dict[str, Any] = {
        "version": "0.5",
        "multiscales": [{"name": ref.name, "axes": axes, "datasets": datasets}],
    }
    if issubclass(evaluation.context.blueprint.kind(ref), Labels):
        ome["image-label"] = {}
    group = zarr.create_group(
        zarr_store(url), attributes={"ome": ome, OUTPUT_ATTRIBUTE: 1, **on_map}, overwrite=True
    )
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
