"""Results on matplotlib's axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from flowvision.engine.blueprint import IMAGES, Ref
from flowvision.engine.boxes import Box
from flowvision.engine.errors import GraphError
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.lazy import Lazy
from flowvision.engine.rasters import Image, Labels, Mask, Patch, Raster
from flowvision.engine.run import Run
from flowvision.engine.sources import is_array
from flowvision.io.images import read
from flowvision.views.capture import Capture
from flowvision.views.declared import chart_of, has_chart
from flowvision.views.layers import show_value
from flowvision.views.pictures import Painter, contact_sheet, step_for
from flowvision.views.sheet import Detail, Layer, extent_of, unit_of

DETAIL = Detail(pixels=2**22, crops=0, windows=0, size=np.inf, is_plot=True)


def _axes(axes: Any) -> Any:
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(layout="constrained")[1]
    return axes


def _plotted(axes: Any, value: Any, layer: Layer, ground: Layer | None) -> Any:
    from flowvision.views.plotting import plot_layer

    if has_chart(value):
        chart_of(value, axes := _axes(axes))
    else:
        plot_layer(axes := _axes(axes), layer, ground)
    return axes


def plot_output(run: Run, ref: Ref, title: str, axes: Any) -> Any:
    """Compute one output, and plot it over its image. Of a large image only a reduced copy is held."""
    if run.blueprint.axes[ref.name] and len(items := run.items[IMAGES]) > 1:
        raise GraphError(f"a plot shows one image, and there are {len(items)}; choose one, or write a report")
    run.finish_shared_steps()
    item = run.items[IMAGES][0] if run.blueprint.axes[ref.name] else {}
    evaluation = Evaluation(run.context, item, run.runner, run.options.progress)
    capture = Capture(evaluation, DETAIL, {ref: title})
    evaluation.ensure(ref.name)
    sheet = capture.sheet()
    evaluation.close()
    run.tally.add(evaluation.tally)
    return _plotted(axes, capture.charted, sheet.layers[0], sheet.ground_of(sheet.layers[0]))


def _raster_layer(array: Any, is_overlay: bool) -> Layer:
    """A DataArray's coordinates say where it lies. Over an image, wide integers are labels."""
    left, top = (int(getattr(array, "coords", {}).get(axis, [0])[0]) for axis in "xy")
    frame = getattr(array, "box", None) or Box(left, top, left + array.shape[1], top + array.shape[0])
    step, title = step_for(frame, DETAIL.pixels), str(getattr(array, "name", None) or "")
    pixels = np.asarray((array.filled() if isinstance(array, Raster) else array)[::step, ::step])
    are_labels = is_overlay and pixels.dtype.kind in "iu" and pixels.itemsize >= 4
    kind = Mask if pixels.dtype == bool else Labels if are_labels or isinstance(array, Labels) else Image
    patch = Patch.of(pixels, Box(0, 0, *pixels.shape[::-1]))
    picture = Painter.of(Ref(title), kind, patch, lossless=True).picture(patch, frame, step)
    return Layer(title, title, "output", extent=extent_of(frame), pictures=[picture])


def _plain(dataset: Any) -> Any:
    """A Dataset's columns; or, if its rows are pictures, those."""
    if "pixels" in dataset and dataset["pixels"].ndim == 3:
        return contact_sheet(list(dataset["pixels"].values))
    if len(set(np.ravel(dataset.get("image", ())).tolist())) > 1:
        raise GraphError("these rows are from several images; select those of one")
    columns = {name: np.atleast_1d(each.values) for name, each in dataset.variables.items() if each.ndim < 2}
    return {
        name: each.astype(str) if each.dtype.kind in "OT" else each
        for name, each in columns.items()
        if name != "image"
    }


def plot(result: Any, image: Any = None, ax: Any = None) -> Any:
    """Plot a result with matplotlib, over an `image` (a path or an array) if one is given. Returns the axes.

    The result is a lazy value, which brings its own image; what `compute` or `run` gave; or a node's value.
    """
    if isinstance(result, Lazy):
        return result.plot(ax)
    result, ground = _plain(result) if hasattr(result, "data_vars") else result, None
    if is_array(result) and result.ndim > 2:
        raise GraphError(f"a plot shows one raster, and this has the shape {result.shape}; select one")
    if image is not None:
        ax = (image if isinstance(image, Lazy) else read(image)).plot(ax)
        (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
        ground = Layer("", "", "step", extent=(left, top, right, bottom))
    if is_array(result) and result.ndim == 2:
        layer = _raster_layer(result, is_overlay=bool(ground))
    else:
        show_value(
            layer := Layer("", "", "output"), result, unit_of(ground.extent if ground else None), DETAIL
        )
    if ground and (has_chart(result) or layer.marks.axes or (layer.total and not layer.marks.batches)):
        raise GraphError("this result has no place in the image; plot it without one")
    return _plotted(ax, result, layer, ground)
