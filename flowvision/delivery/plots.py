"""Results on matplotlib's axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from flowvision.engine.blueprint import IMAGES, Ref
from flowvision.engine.errors import GraphError
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.lazy import Lazy
from flowvision.engine.rasters import Image, Labels, Mask, Patch, Raster
from flowvision.engine.run import Run
from flowvision.engine.sources import is_array
from flowvision.engine.boxes import Box
from flowvision.views.capture import SCREEN, Capture
from flowvision.views.declared import chart_of, has_chart
from flowvision.views.layers import show_value
from flowvision.views.pictures import Painter, step_for
from flowvision.views.sheet import Detail, Layer, extent_of

DETAIL = Detail(pixels=2**22, crops=0, windows=0, size=np.inf, lossless=True)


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
    run.tally.update(evaluation.tally)
    return _plotted(axes, capture.charted, sheet.layers[0], sheet.ground_of(sheet.layers[0]))


def _raster_layer(raster: Raster, title: str) -> Layer:
    step, frame = step_for(raster.box, DETAIL.pixels), raster.box
    pixels, valid = (
        raster.pixels[::step, ::step],
        None if raster.valid is None else raster.valid[::step, ::step],
    )
    patch = Patch.of(pixels, Box(0, 0, *pixels.shape[::-1]), valid)
    picture = Painter.of(Ref(title), type(raster), patch, lossless=True).picture(patch, frame, step)
    return Layer(title, title, "output", extent=extent_of(frame), pictures=[picture])


def _as_raster(array: Any, is_overlay: bool) -> Raster:
    """A DataArray's coordinates say where it lies. Over an image, whole numbers are labels."""
    pixels = np.asarray(array)
    kind = (
        Mask
        if pixels.dtype == bool
        else Labels
        if is_overlay and pixels.dtype.kind in "iu" and pixels.itemsize >= 4
        else Image
    )
    left, top = (int(getattr(array, "coords", {}).get(axis, [0])[0]) for axis in "xy")
    return kind(pixels, None, Box(left, top, left + pixels.shape[1], top + pixels.shape[0]))


def plot(result: Any, image: Any = None, ax: Any = None) -> Any:
    """Plot a result with matplotlib, over an `image` (a path or an array) if one is given. Returns the axes.

    The result is a lazy value, which brings its own image; what `compute` or `run` gave; or a node's value.
    """
    if isinstance(result, Lazy):
        return result.plot(ax)
    ground = None
    if image is not None:
        from flowvision.io.images import read

        ground = _raster_layer(
            _as_raster((image if isinstance(image, Lazy) else read(image)).compute(), False), "image"
        )
    if hasattr(result, "data_vars"):
        if len(set(np.ravel(result.get("image", ())).tolist())) > 1:
            raise GraphError("these rows are from several images; select those of one")
        result = {
            name: np.atleast_1d(each.values) for name, each in result.variables.items() if each.ndim < 2
        }
    title = str(getattr(result, "name", None) or "") if is_array(result) else ""
    if is_array(result) and result.ndim > 2:
        raise GraphError(f"a plot shows one raster, and this has the shape {result.shape}; select one")
    if is_array(result) and result.ndim == 2:
        layer = _raster_layer(
            result if isinstance(result, Raster) else _as_raster(result, bool(ground)), title
        )
    else:
        extent = ground and ground.extent
        unit = max(extent[2] - extent[0], extent[3] - extent[1]) / SCREEN if extent else 1.0
        show_value(layer := Layer(title, title, "output"), result, unit, DETAIL)
    return _plotted(ax, result, layer, ground)
