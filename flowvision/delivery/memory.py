"""A run's outputs as xarray objects."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from flowvision.delivery.crops import stack_crops
from flowvision.delivery.rows import (
    Blocks,
    NodeRecord,
    labelled_columns,
    node_records,
    swept_name,
    world_of,
)
from flowvision.delivery.world import World, attributes
from flowvision.engine.blueprint import IMAGES, Ref
from flowvision.engine.boxes import Box
from flowvision.engine.errors import FlowvisionError, GraphError, describe
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.outcome import Missing
from flowvision.engine.rasters import Raster
from flowvision.engine.run import Run
from flowvision.engine.runners import Runner
from flowvision.engine.sweep import Variant
from flowvision.engine.task import Task
from flowvision.engine.values import Array, Value
from flowvision.io.tables import join_columns, row_count
from flowvision.views.diagram import run_diagram
from flowvision.views.drawing import Drawable
from flowvision.vision.verification.align import Crops

if TYPE_CHECKING:
    import xarray

# The image's name (None for what is made once), the variant, and the value.
Part = tuple[str | None, Variant, Any]
_supplying = threading.Lock()


class Result(Mapping[str, Any], Drawable):
    """The outputs by name: a table is an `xarray.Dataset` along `row`; a raster or number a `DataArray`.

    `nodes` says what was computed and what was cached, and `failed` maps images to their errors.
    """

    def __init__(
        self,
        parts: dict[str, list[Part]],
        nodes: list[NodeRecord],
        failed: dict[str, Exception],
        worlds: dict[str, list[World]],
    ) -> None:
        """`worlds` go with `parts`."""
        self._parts, self.nodes, self.failed, self._worlds = parts, nodes, failed, worlds
        self._converted: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._converted:
            parts, worlds = self._parts[name], self._worlds[name]
            is_table = not parts or isinstance(parts[0][2], Value | dict)
            self._converted[name] = _placed(
                _dataset(parts, worlds) if is_table else _data_array(name, parts), worlds
            )
        return self._converted[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __repr__(self) -> str:
        return f"<Result with {', '.join(self)}>"


class FailedImagesError(FlowvisionError):
    """Some images of a collection could not be processed. `result` holds those that could."""

    def __init__(self, result: Result) -> None:
        causes = [f"{name}: {describe(error)}" for name, error in list(result.failed.items())[:5]]
        super().__init__(
            f"{len(result.failed)} of the images failed; the others are in this error's result. "
            + "; ".join(causes)
        )
        self.result = result


def _take(refs: list[Ref], evaluation: Evaluation, number: int) -> list[Any]:
    return [(evaluation.value(ref), world_of(evaluation, ref)) for ref in refs]


def collect(run: Run, variants: list[Variant]) -> Result:
    parts: dict[str, list[Part]] = {variant.output: [] for variant in variants}
    worlds: dict[str, list[World]] = {output: [] for output in parts}
    failed = {}
    run.finish_shared_steps()
    own = [variant for variant in variants if run.blueprint.axes[variant.ref.name]]
    refs = [variant.ref for variant in own]
    for item in run.each(IMAGES, functools.partial(_take, refs), refs):
        if item.error and len(run.items[IMAGES]) == 1:
            item.error.add_note(f"on {item.source.location}")
            raise item.error
        if item.error:
            failed[item.source.name] = item.error
            continue
        for variant, (value, world) in zip(own, item.value, strict=True):
            parts[variant.output].append((item.source.name, variant, value))
            worlds[variant.output].append(world)
    for variant in variants:
        if variant not in own:
            parts[variant.output].append((None, variant, run.shared_evaluation().value(variant.ref)))
            worlds[variant.output].append(World())
    result = Result(parts, node_records(run), failed, worlds)
    result.diagram = functools.partial(run_diagram, run.blueprint, result.nodes, variants)
    if failed:
        raise FailedImagesError(result) from next(iter(failed.values()))
    return result


def _placed(result: Any, worlds: list[World]) -> Any:
    """With the placement that its images share as attributes; a raster also gets it as coordinates."""
    if not (stated := attributes({world.placement for world in worlds})):
        return result
    placement = worlds[0].placement
    if placement and placement.is_upright and {"x", "y"} <= set(result.dims):
        units = {"units": placement.unit}
        across, down = (
            placement.apply(result["x"].values, 0.0)[0],
            placement.apply(0.0, result["y"].values)[1],
        )
        result = result.assign_coords(world_x=("x", across, units), world_y=("y", down, units))
    return result.assign_attrs(stated)


def _dataset(parts: list[Part], worlds: list[World]) -> xarray.Dataset:
    import xarray

    if not parts:
        return xarray.Dataset()
    columns = join_columns(
        [
            each
            for (image, variant, value), world in zip(parts, worlds, strict=True)
            for _, each in labelled_columns(Blocks([value], world), image, variant)
        ]
    )
    variables: dict[Any, Any] = {
        name: xarray.Variable("row", column, fastpath=True) for name, column in columns.items()
    }
    swept = list(columns)[len(columns) - len(parts[0][1].choice) :]
    sizes: dict[Any, int] = {"row": row_count(columns)} if columns else {}
    if isinstance(parts[0][2], Crops):
        variables["pixels"] = xarray.Variable(("row", "v", "u"), stack_crops([value for *_, value in parts]))
        sizes |= variables["pixels"].sizes
    # The constructor would align and copy every column, which takes as long as the search of a small frame.
    return xarray.Dataset._construct_direct(variables, set(swept), sizes)


def _raster_array(pixels: Any, frame: Box, name: str) -> xarray.DataArray:
    import xarray

    coordinates = {"y": np.arange(frame.top, frame.bottom), "x": np.arange(frame.left, frame.right)}
    return xarray.DataArray(pixels, coordinates, ("y", "x"), name)


def _data_array(name: str, parts: list[Part]) -> xarray.DataArray:
    """Several images, and each swept parameter, add a dimension. Smaller images are padded."""
    import xarray

    def one(value: Any) -> xarray.DataArray:
        if isinstance(value, Raster):
            return _raster_array(value.filled(), value.box, name)
        array = xarray.DataArray(np.asarray(value), name=name)
        return array.assign_coords({axis: np.arange(size) for axis, size in array.sizes.items()})

    def stack(entries: list[tuple[dict[str, Any], Any]], dimensions: list[str]) -> xarray.DataArray:
        if not dimensions:
            return one(entries[0][1])
        along: dict[Any, list[tuple[dict[str, Any], Any]]] = {}
        for entry in entries:
            along.setdefault(entry[0][dimensions[0]], []).append(entry)
        arrays = [stack(each, dimensions[1:]) for each in along.values()]
        dimension = swept_name(dimensions[0], ("x", "y", name)) if dimensions[0] != "image" else "image"
        padding = np.nan if arrays[0].dtype.kind == "f" else arrays[0].dtype.type(0)
        joined = xarray.concat(arrays, dimension, join="outer", fill_value=padding)
        return joined.assign_coords({dimension: list(along)})

    entries = [({"image": image, **variant.choice}, value) for image, variant, value in parts]
    is_collection = len({image for image, _, _ in parts}) > 1
    return stack(entries, ["image"] * is_collection + list(parts[0][1].choice))


class _Windows:
    """A raster as something that Dask can slice."""

    ndim = 2

    def __init__(self, evaluation: Evaluation, ref: Ref, dtype: Any) -> None:
        self.evaluation, self.ref, self.dtype = evaluation, ref, dtype
        self.frame = evaluation.workspace.frames[ref.name]
        self.shape = self.frame.shape

    def __getitem__(self, window: tuple[slice, slice]) -> Array:
        (top, bottom, _), (left, right, _) = (
            part.indices(side) for part, side in zip(window, self.shape, strict=True)
        )
        box = Box(
            self.frame.left + left, self.frame.top + top, self.frame.left + right, self.frame.top + bottom
        )
        if not box.area:
            return np.empty(box.shape, self.dtype)
        try:
            return _filled(self.ref, Task(self.evaluation.workspace), box)
        except Missing:
            # The evaluation supplies what only some windows need, or what has left the cache.
            with _supplying:
                (pixels,) = self.evaluation.map(None, functools.partial(_filled, self.ref), [box])
            return np.asarray(pixels)


def _filled(ref: Ref, task: Task, box: Box) -> Array:
    return task.raster(ref, box).filled()


def _dtype_of(ref: Ref, task: Task, box: Box) -> Any:
    return task.raster(ref, box).dtype


def lazy_raster(run: Run, ref: Ref) -> xarray.DataArray:
    """Global values, such as a level, are computed now; each chunk of pixels when it is used."""
    import dask.array

    if not run.blueprint.is_raster(ref) or len(run.items.get(IMAGES, ())) != 1:
        raise GraphError("only a raster of one image can stay lazy; use compute() for anything else")
    with ExitStack() as resources:
        resources.enter_context(run).finish_shared_steps()
        evaluation = Evaluation(run.context, run.items[IMAGES][0], run.runner)
        evaluation.ensure(ref.name)
        frame = evaluation.workspace.frames[ref.name]
        (dtype,) = evaluation.map(None, functools.partial(_dtype_of, ref), [frame.corner(64)])
        for each in filter(None, (evaluation, evaluation.entire)):
            each.runner = Runner()  # Chunks are computed by Dask's workers, in any process.
        windows = _Windows(evaluation, ref, dtype)
        weakref.finalize(windows, resources.pop_all().close)
    pixels = dask.array.from_array(
        windows,
        run.context.tile,
        name=False,
        fancy=False,
        getitem=_Windows.__getitem__,
        meta=np.empty((0, 0), dtype),
    )
    return _placed(_raster_array(pixels, frame, ref.name), [world_of(evaluation, ref)])  # type: ignore[no-any-return]
